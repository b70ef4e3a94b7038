//! One iteration of the simplified Newton method, on the changes of the states at the nodes.

use super::allowance::Allowance;
use super::collocation::{Collocation, END};
use super::jacobian::{StiffField, irregular};
use super::matrices::Matrices;
use super::modes::Modes;
use crate::numeric::Batch;
use crate::step::stepper::Start;

/// A relative change that alters the roundings of any rate, and whose square is nothing.
const JIGGLE: f64 = 1024.0 * f64::EPSILON;

/// The polynomials of a step, as far as they are known.
#[derive(Clone, Debug, Default)]
pub(super) struct Stages {
    /// The step in time, with its sign.
    pub step: f64,
    times: Batch,
    pub changes: Vec<Batch>,
    /// The states at the points where they were last evaluated, and their rates there.
    pub states: Vec<Batch>,
    pub rates: Vec<Batch>,
    /// For each state, the last correction of its changes.
    corrections: Vec<Batch>,
    pub progress: Vec<Progress>,
    /// The right sides of the linear systems.
    modes: Vec<Modes>,
}

/// How far one state is from converging.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// The size of its last correction.
    pub correction: f64,
    /// What all further ones would add up to, if they went on shrinking as the last did. This is Aitken's estimate. It
    /// is made for each state, since a slope that is far too steep gives small corrections that never shrink.
    pub remainder: f64,
}

impl Stages {
    /// Begins with polynomials that are constant.
    #[inline(always)]
    pub fn begin(&mut self, method: &Collocation, field: &mut impl StiffField, start: &Start<'_>, step: f64) {
        let state_count = field.state_count();
        self.step = step * start.way;
        self.times = Batch::from_fn(|point| start.time_within(method.points.0[point] * self.step));
        field.set_times(&self.times);
        for list in [&mut self.changes, &mut self.corrections, &mut self.states, &mut self.rates] {
            list.clear();
            list.resize(state_count, Batch::default());
        }
        self.progress.resize(state_count, Progress::default());
        self.modes.resize(state_count, Modes::default());
    }

    pub fn time(&self, point: usize) -> f64 {
        self.times.0[point]
    }

    /// Evaluates the rates at the points. Fails with a state whose rate is not finite at one.
    #[inline(always)]
    pub fn evaluate(&mut self, field: &mut impl StiffField, start: &Start<'_>) -> Result<(), usize> {
        for ((state, &change), &value) in self.states.iter_mut().zip(&self.changes).zip(start.values) {
            *state = Batch::splat(value) + change;
        }
        field.rates_at_points(&self.times, &self.states, &mut self.rates);
        let is_undefined = |rates: &Batch| !rates.sum().is_finite();
        self.rates.iter().position(is_undefined).map_or(Ok(()), Err)
    }

    /// Samples of the rounding errors of the rates, times the step, with the signs that they really have. They are second
    /// differences around the points last evaluated, over a distance in which the rates are straight.
    #[cold]
    pub fn sample_noise(&self, field: &mut impl StiffField) -> Vec<Modes> {
        let grown = |(state, &values): (usize, &Batch)| {
            values
                * Batch::from_fn(|point| {
                    1.0 + JIGGLE * irregular((Batch::POINTS * state + point).wrapping_pow(2)).abs()
                })
        };
        let above: Vec<Batch> = self.states.iter().enumerate().map(grown).collect();
        let below: Vec<Batch> = self.states.iter().zip(&above).map(|(&at, &above)| at - (above - at)).collect();
        let [above, below] = [above, below].map(|states| {
            let mut rates = vec![Batch::default(); states.len()];
            field.rates_at_points(&self.times, &states, &mut rates);
            rates
        });
        let difference = |state: usize| (above[state] - self.rates[state]) + (below[state] - self.rates[state]);
        (0..self.rates.len()).map(|state| (difference(state) * Batch::splat(self.step)).into()).collect()
    }

    /// The defect of a state at each point, times the step.
    #[inline(always)]
    pub fn defects(&self, method: &Collocation, state: usize) -> Batch {
        self.rates[state] * Batch::splat(self.step) - self.changes[state].transformed(&method.differentiation)
    }

    /// Corrects the changes, by the rates last evaluated. Fails with a state for which that has no solution.
    #[inline(always)]
    pub fn correct(
        &mut self,
        method: &Collocation,
        matrices: &Matrices,
        initial: &[f64],
        allowance: &mut Allowance,
    ) -> Result<(), usize> {
        let count = self.changes.len();
        for state in 0..count {
            self.modes[state] = self.defects(method, state).transformed(&method.to_modes).into();
        }
        matrices.solve(&mut self.modes);
        for (state, &initial) in initial[..count].iter().enumerate() {
            let correction = Batch::from(self.modes[state]).transformed(&method.from_modes);
            let changes = self.changes[state] + correction;
            if !(initial + changes.0[END]).is_finite() {
                return Err(state);
            }
            let (size, difference) = (correction.largest(), (correction - self.corrections[state]).largest());
            self.progress[state] = Progress { correction: size, remainder: size * (size / difference) };
            (self.changes[state], self.corrections[state]) = (changes, correction);
            allowance.set_size(state, initial.abs() + changes.largest());
        }
        Ok(())
    }
}
