//! The sparse matrices `shift - step * Jacobian`, for all shifts.
//!
//! [`elimination`](super::elimination) factors them together, some ten times as fast as one by one. Where that loses
//! digits, as on a spring that swings a million times within the step, they are [`pivoted`](super::pivoted).

use super::elimination::{Factors, Plan};
use super::jacobian::Jacobian;
use super::modes::Modes;
use super::pivoted::Pivoted;

#[derive(Clone, Debug, Default)]
pub(super) struct Matrices {
    /// The number of states and the places of the slopes that the plan is for.
    pattern: (usize, Vec<[u32; 2]>),
    plan: Plan,
    factors: Factors,
    pivoted: Option<Box<Pivoted>>,
}

impl Matrices {
    /// The step has its sign, and the `sizes` are those of the states.
    #[inline(always)]
    pub fn factor(&mut self, jacobian: &Jacobian, step: f64, shifts: Modes, sizes: &[f64]) {
        if (self.pattern.0, &self.pattern.1) != (sizes.len(), &jacobian.places) {
            self.pattern = (sizes.len(), jacobian.places.clone());
            self.plan = Plan::new(&jacobian.places, sizes.len());
        }
        let is_sound = self.plan.factor(&jacobian.slopes, step, shifts, &mut self.factors);
        self.pivoted = (!is_sound).then(|| Pivoted::new(jacobian, step, shifts, sizes).into());
    }

    /// Replaces a right side by the solution, which is NaN for a matrix that is singular.
    #[inline(always)]
    pub fn solve(&self, vector: &mut [Modes]) {
        match &self.pivoted {
            Some(pivoted) => pivoted.solve(vector),
            None => self.plan.solve(&self.factors, vector),
        }
    }
}

#[cfg(test)]
mod tests {
    use faer::c64;

    use super::*;
    use crate::numeric::{LANES, Pack};

    const SHIFTS: Modes = Modes { re: Pack([2.0, 3.0, 1.0, 5.0]), im: Pack([0.0, 1.0, 4.0, -2.0]) };

    /// Solves for the right side of a known solution. Returns the largest relative error, and whether it was pivoted.
    fn round_trip(jacobian: &Jacobian, sizes: &[f64]) -> (f64, bool) {
        let want: Vec<_> = sizes.iter().zip(1..).map(|(size, i)| Modes::splat(*size, size / f64::from(i))).collect();
        let mut vector: Vec<_> = want.iter().map(|&value| SHIFTS * value).collect();
        for (row, column, slope) in jacobian.entries() {
            vector[row] = vector[row] - Modes::splat(slope, 0.0) * want[column];
        }
        let mut matrices = Matrices::default();
        matrices.factor(jacobian, 1.0, SHIFTS, sizes);
        matrices.solve(&mut vector);
        let error = |state: usize, lane| c64::l1_norm(&(vector[state] - want[state]).lane(lane)) / sizes[state];
        let errors = (0..sizes.len()).flat_map(|state| (0..LANES).map(move |lane| error(state, lane)));
        (errors.max_by(f64::total_cmp).unwrap(), matrices.pivoted.is_some())
    }

    #[test]
    fn sparse_systems_are_solved_in_any_units() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let count = random.usize(1..30);
            let sizes: Vec<_> = (0..count).map(|_| 10f64.powi(random.i32(-100..100))).collect();
            let mut jacobian = Jacobian::default();
            for _ in 0..random.usize(0..4 * count) {
                let (row, column, flow) = (random.usize(..count), random.usize(..count), 100.0 * random.f64());
                jacobian.add(row, column, flow * sizes[row] / sizes[column]);
                jacobian.add(column, column, -flow);
            }
            let (error, is_pivoted) = round_trip(&jacobian, &sizes);
            assert!(error < 1e-12 && !is_pivoted, "{error:e} for {jacobian:?}");
        }
    }

    #[test]
    fn a_zero_on_the_diagonal_is_pivoted() {
        let mut jacobian = Jacobian::default();
        [(0, 0, 2.0), (0, 1, 1e-50), (1, 0, 3e50), (1, 1, 2.0)]
            .into_iter()
            .for_each(|(i, j, it)| jacobian.add(i, j, it));
        let (error, is_pivoted) = round_trip(&jacobian, &[1.0, 1e50]);
        assert!(error < 1e-14 && is_pivoted, "{error:e}");
    }
}
