//! Gaussian elimination of the matrices of all shifts at once, one in each SIMD lane.
//!
//! The lanes must share their pivots, so those are the diagonal, in the order that `faer` finds to fill in least. No unit
//! changes what that computes. It is what solvers of chemical kinetics do: Sandu, Potra, Carmichael and Damian, "Efficient
//! implementation of fully implicit methods for atmospheric chemical kinetics", Journal of Computational Physics 129
//! (1996). Unlike them, this notices when it loses digits.

use faer::Side;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};

use super::jacobian::{FITS_IN_MEMORY, compress};
use super::modes::Modes;
use crate::numeric::{LANES, Pack};

/// The most by which the terms that are taken from a pivot may exceed both it and the entry that it was: ten digits.
const MOST_GROWTH: f64 = 1e10;

/// The places of the factors' entries. They are the same in both factors, but for transposing.
#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    /// The states in the order of their elimination.
    pivots: Vec<Pivot>,
    /// For each pivot in turn, the later states that it is coupled to, in that order.
    coupled: Vec<u32>,
    /// For each state, its place among the pivots.
    ranks: Vec<u32>,
    /// Where each slope of the Jacobian goes among the [`Factors::entries`].
    slots: Vec<u32>,
}

#[derive(Clone, Debug)]
struct Pivot {
    state: usize,
    couplings: std::ops::Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Factors {
    /// One over each state's pivot. Then for each coupling, the entry below the pivot and the one beside it.
    entries: Vec<Modes>,
    /// For each state, the squared sizes of its entry on the diagonal, and of the terms that have been taken from it.
    sizes: Vec<[Pack; 2]>,
}

impl Plan {
    /// For a Jacobian with slopes at these rows and columns.
    #[cold]
    pub fn new(places: &[[u32; 2]], size: usize) -> Self {
        let symmetric = compress(places.iter().map(|&[row, column]| [row.min(column), row.max(column)]), size);
        let params = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SIMPLICIAL,
            ..Default::default()
        };
        let symbolic = factorize_symbolic_cholesky(symmetric.as_ref(), Side::Upper, SymmetricOrdering::Amd, params)
            .expect(FITS_IN_MEMORY);
        let (SymbolicCholeskyRaw::Simplicial(lower), Some(order)) = (symbolic.raw(), symbolic.perm()) else {
            unreachable!("these are what was asked for")
        };
        let (states, ranks) = order.arrays();
        let mut plan = Self { ranks: ranks.to_vec(), ..Self::default() };
        for (rank, &state) in states.iter().enumerate() {
            let first = plan.coupled.len();
            plan.coupled.extend(lower.factor().row_idx_of_col(rank).filter(|&row| row > rank).map(|row| states[row]));
            plan.pivots.push(Pivot { state: state as usize, couplings: first..plan.coupled.len() });
        }
        plan.slots = places.iter().map(|&place| plan.slot(place) as u32).collect();
        plan
    }

    fn slot(&self, [row, column]: [u32; 2]) -> usize {
        if row == column {
            return row as usize;
        }
        let ranks = [row, column].map(|state| self.ranks[state as usize]);
        let couplings = self.pivots[ranks[0].min(ranks[1]) as usize].couplings.clone();
        let is_earlier = |&state: &u32| self.ranks[state as usize] < ranks[0].max(ranks[1]);
        let coupling = couplings.start + self.coupled[couplings].partition_point(is_earlier);
        self.pivots.len() + 2 * coupling + usize::from(ranks[0] < ranks[1])
    }

    /// Factors `shifts - step * Jacobian`. Returns whether the factors have kept enough digits.
    #[inline(always)]
    pub fn factor(&self, slopes: &[f64], step: f64, shifts: Modes, factors: &mut Factors) -> bool {
        let Factors { entries, sizes } = factors;
        entries.clear();
        entries.resize(self.pivots.len(), shifts);
        entries.resize(self.pivots.len() + 2 * self.coupled.len(), Modes::default());
        for (&slot, slope) in self.slots.iter().zip(slopes) {
            entries[slot as usize].re = entries[slot as usize].re - Pack([step * slope; LANES]);
        }
        let (diagonal, couplings) = entries.split_at_mut(self.pivots.len());
        let couplings = couplings.as_chunks_mut::<2>().0;
        sizes.resize(diagonal.len(), Default::default());
        for (sizes, entry) in sizes.iter_mut().zip(&*diagonal) {
            *sizes = [entry.norm_squared(), Pack::default()];
        }
        let mut worst = Pack::default();
        for Pivot { state, couplings: range } in &self.pivots {
            let (inverse, size, [original, taken]) =
                (diagonal[*state].recip(), diagonal[*state].norm_squared(), sizes[*state]);
            // The last term is about 1, unless the pivot is zero or its square overflows. Then it is NaN.
            worst = worst + taken / (original + size) + size * inverse.norm_squared();
            diagonal[*state] = inverse;
            for [below, _] in &mut couplings[range.clone()] {
                *below = *below * inverse;
            }
            for first in range.clone() {
                let ([below, beside], target) = (couplings[first], self.coupled[first] as usize);
                let term = below * beside;
                (diagonal[target], sizes[target][1]) =
                    (diagonal[target] - term, sizes[target][1] + term.norm_squared());
                // The later pivot is coupled to all that come after it here, and in the same order.
                let mut place = self.pivots[self.ranks[target] as usize].couplings.start;
                for second in first + 1..range.end {
                    while self.coupled[place] != self.coupled[second] {
                        place += 1;
                    }
                    let ([lower, upper], [other_below, other_beside]) = (couplings[place], couplings[second]);
                    couplings[place] = [lower - other_below * beside, upper - below * other_beside];
                }
            }
        }
        worst.0.iter().sum::<f64>() < MOST_GROWTH * MOST_GROWTH
    }

    /// Replaces a right side by the solution.
    #[inline(always)]
    pub fn solve(&self, factors: &Factors, vector: &mut [Modes]) {
        let (inverses, couplings) = factors.entries.split_at(self.pivots.len());
        let couplings = couplings.as_chunks::<2>().0;
        for Pivot { state, couplings: range } in &self.pivots {
            let known = vector[*state];
            for (&later, &[below, _]) in self.coupled[range.clone()].iter().zip(&couplings[range.clone()]) {
                vector[later as usize] = vector[later as usize] - below * known;
            }
        }
        for Pivot { state, couplings: range } in self.pivots.iter().rev() {
            let mut rest = vector[*state];
            for (&later, &[_, beside]) in self.coupled[range.clone()].iter().zip(&couplings[range.clone()]) {
                rest = rest - beside * vector[later as usize];
            }
            vector[*state] = rest * inverses[*state];
        }
    }
}
