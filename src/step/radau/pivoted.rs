//! The matrix of each shift by itself, in `faer`'s sparse LU with partial pivoting.
//!
//! Pivots are chosen by size, and the states may be in any units, or lie hundreds of digits apart. So each row is first
//! divided by the size of its terms, which keeps every state's own digits: Skeel, "Scaling for numerical stability in
//! Gaussian elimination", Journal of the ACM 26 (1979).

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::perm::Perm;
use faer::sparse::linalg::colamd;
use faer::sparse::linalg::lu::simplicial::{self, SimplicialLu};
use faer::sparse::{SparseColMat, Triplet};
use faer::{Conj, MatMut, Par, c64};

use super::jacobian::{FITS_IN_MEMORY, Jacobian, compress};
use super::modes::Modes;
use crate::numeric::LANES;

#[derive(Clone, Debug)]
pub(super) struct Pivoted {
    /// What each row is multiplied by.
    row_scales: Vec<f64>,
    columns: Perm<u32>,
    /// For each shift, the factors and the order of their rows.
    factors: [(SimplicialLu<u32, c64>, Perm<u32>); LANES],
}

impl Pivoted {
    /// Factors `shifts - step * jacobian`, for states of these `sizes`. A matrix that is singular solves to NaN.
    #[cold]
    pub fn new(jacobian: &Jacobian, step: f64, shifts: Modes, sizes: &[f64]) -> Self {
        let count = sizes.len();
        let mut row_scales: Vec<f64> = sizes.iter().map(|size| shifts.first_size() * size).collect();
        jacobian.entries().for_each(|(row, column, slope)| row_scales[row] += (step * slope * sizes[column]).abs());
        row_scales.iter_mut().for_each(|scale| *scale = scale.recip());

        let pattern = compress(jacobian.places.iter().copied(), count);
        let needs = colamd::order_scratch::<u32>(count, count, pattern.row_idx().len())
            .or(simplicial::factorize_simplicial_numeric_lu_scratch::<u32, c64>(count, count));
        let scratch = &mut MemBuffer::new(needs);
        let columns = permutation(count, |forward, inverse| {
            colamd::order(forward, inverse, pattern.as_ref(), colamd::Control::default(), MemStack::new(scratch))
                .expect(FITS_IN_MEMORY)
        });
        let factors = std::array::from_fn(|lane| {
            let slopes = jacobian.entries().map(|(row, column, slope)| (row, column, c64::from(-step * slope)));
            let entries = slopes.chain((0..count).map(|state| (state, state, shifts.lane(lane))));
            let scaled = entries.map(|(row, col, entry)| Triplet::new(row as u32, col as u32, entry * row_scales[row]));
            let matrix =
                SparseColMat::try_new_from_triplets(count, count, &Vec::from_iter(scaled)).expect(FITS_IN_MEMORY);
            let (mut lu, stack) = (SimplicialLu::new(), MemStack::new(scratch));
            // With a full diagonal there is a candidate for every pivot.
            let rows = permutation(count, |forward, inverse| {
                simplicial::factorize_simplicial_numeric_lu(
                    forward,
                    inverse,
                    &mut lu,
                    matrix.as_ref(),
                    columns.as_ref(),
                    stack,
                )
                .expect(FITS_IN_MEMORY)
            });
            (lu, rows)
        });
        Self { row_scales, columns, factors }
    }

    /// Replaces a right side by the solution.
    #[cold]
    pub fn solve(&self, vector: &mut [Modes]) {
        let count = vector.len();
        let scratch = &mut MemBuffer::new(simplicial::solve_in_place_scratch::<u32, c64>(count, 1, Par::Seq));
        for (lane, (lu, rows)) in self.factors.iter().enumerate() {
            let mut side: Vec<c64> =
                vector.iter().zip(&self.row_scales).map(|(it, scale)| it.lane(lane) * scale).collect();
            let column = MatMut::from_column_major_slice_mut(&mut side, count, 1);
            lu.solve_in_place_with_conj(
                rows.as_ref(),
                self.columns.as_ref(),
                Conj::No,
                column,
                Par::Seq,
                MemStack::new(scratch),
            );
            vector.iter_mut().zip(side).for_each(|(entry, solution)| entry.set_lane(lane, solution));
        }
    }
}

fn permutation(count: usize, write: impl FnOnce(&mut [u32], &mut [u32])) -> Perm<u32> {
    let [mut forward, mut inverse] = [(); 2].map(|()| vec![0; count].into_boxed_slice());
    write(&mut forward, &mut inverse);
    Perm::new_checked(forward, inverse, count)
}
