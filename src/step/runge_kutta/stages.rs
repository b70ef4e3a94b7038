//! The stages of one step, and what is made of them: the end state, its error, and the dense output.

use super::tableau::{MOST_STAGES, Tableau, Weights};
use crate::numeric::{NEGLIGIBLE, Segment, rough_log2};
use crate::step::field::{Field, Quantity};
use crate::step::sampling::ErrorEstimate;
use crate::step::stepper::Start;

/// The degree of the highest dense output.
const HIGHEST_DEGREE: usize = 7;

/// The weight of DOP853's third-order error estimate beside its fifth-order one, squared, as Hairer, Nørsett and Wanner
/// give it.
const COARSE_WEIGHT: f64 = 0.01;

/// The base-2 logarithm of the least ratio of DOP853's two estimates that is believed, over the square root of the
/// coarser one. Smooth motion gives two to eight times this. A finer estimate that is small by chance would otherwise
/// pass a step that is several times too long.
const LOG_LEAST_RATIO: f64 = -2.3;

/// The weights of a state's value, and of its change over the step, in its size. For an oscillation the two parts are
/// then alike, so the size stays near the amplitude, and steps do not dip where the state passes through zero.
const SIZE_WEIGHTS: [f64; 2] = [0.25, 4.0];

/// An error below this share of the tolerance holds back no step, so nobody needs to know whether it is noise.
const INSIGNIFICANT: f64 = 1.0 / 256.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Stages {
    /// The rates of all states, stage after stage.
    rates: Vec<f64>,
    /// The state at which a stage is evaluated.
    point: Vec<f64>,
    /// The change of each state over the step.
    change: Vec<f64>,
    end: Vec<f64>,
    /// The step in time, with its sign.
    step: f64,
    /// The time of the stage at the end, if the next step may take that over as its first.
    end_time: Option<f64>,
}

/// Calls a function for each stage in a range, with the stage as a constant.
macro_rules! for_each_stage {
    ($range:expr, |$stage:ident| $body:expr) => {
        for_each_stage!($range, $stage, $body, 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($range:expr, $stage:ident, $body:expr, $($number:literal)*) => {$(
        if $range.contains(&$number) {
            let $stage: usize = $number;
            $body;
        }
    )*};
}

/// A view of the stages in which the number of states is a constant wherever the field's is.
struct Rates<'a> {
    all: &'a [f64],
    state_count: usize,
}

impl Rates<'_> {
    #[inline(always)]
    fn get(&self, stage: usize, state: usize) -> f64 {
        self.all[stage * self.state_count + state]
    }

    #[inline(always)]
    fn sum(&self, weights: Weights, state: usize) -> f64 {
        let mut sum = -0.0;
        for_each_stage!(1..weights.len() + 1, |count| if weights[count - 1] != 0.0 {
            sum += weights[count - 1] * self.get(count - 1, state)
        });
        sum
    }

    /// The weighted sum of the differences from the first stage. Large weights then cancel without rounding error,
    /// and a constant rate is integrated exactly.
    #[inline(always)]
    fn excess(&self, weights: Weights, state: usize) -> f64 {
        let (first, mut sum) = (self.get(0, state), -0.0);
        for_each_stage!(1..weights.len(), |stage| if weights[stage] != 0.0 {
            sum += weights[stage] * (self.get(stage, state) - first)
        });
        sum
    }
}

impl Stages {
    /// Finds the first stage, which serves every attempt from this start. The last step's end serves only where it is
    /// the same function of the very same numbers, so that no result depends on having it.
    #[inline(always)]
    pub fn begin<T: Tableau>(&mut self, field: &mut impl Field, start: &Start<'_>) {
        let count = field.state_count();
        if self.end.len() != count {
            self.rates.resize(MOST_STAGES * count, 0.0);
            [&mut self.point, &mut self.change, &mut self.end].into_iter().for_each(|list| list.resize(count, 0.0));
        }
        let (time, initial) = (start.time.rounded(), &start.values[..count]);
        let is_unmoved = initial.iter().zip(&self.end[..count]).all(|(a, b)| a.to_bits() == b.to_bits());
        if self.end_time.take() == Some(time) && is_unmoved && start.follows_own_step && !start.follows_jump {
            self.rates.copy_within(T::END * count..(T::END + 1) * count, 0);
        } else {
            field.rates(time, initial, &mut self.rates[..count]);
        }
    }

    pub fn first_rates(&self) -> &[f64] {
        &self.rates[..self.end.len()]
    }

    /// Evaluates the stages that a step and its error need.
    #[inline]
    pub fn attempt<T: Tableau>(&mut self, field: &mut impl Field, start: &Start<'_>, step: f64) {
        self.step = step * start.way;
        // Where the run pauses, the equations may be changed unseen.
        self.end_time = (step < start.room).then(|| start.time.plus(self.step).rounded());
        self.evaluate::<T, false>(field, start);
    }

    #[inline(always)]
    fn evaluate<T: Tableau, const FOR_DENSE_OUTPUT: bool>(&mut self, field: &mut impl Field, start: &Start<'_>) {
        let Self { rates, point, change, end, step, end_time } = self;
        let end_time = end_time.unwrap_or_else(|| start.time_within(*step));
        evaluate::<T, FOR_DENSE_OUTPUT>(field, start, (*step, end_time), rates, point, change, end);
    }

    /// The error of the step, leaving out the states for which `is_noise` says that it is only rounding error. That
    /// is given a state and the error of its mean rate.
    #[inline(always)]
    pub fn estimate<T: Tableau>(
        &self,
        initial: &[f64],
        [tolerance, absolute]: [f64; 2],
        mut is_noise: impl FnMut(usize, f64) -> bool,
    ) -> ErrorEstimate {
        let count = initial.len();
        let rates = Rates { all: &self.rates[..MOST_STAGES * count], state_count: count };
        // Sums of squares, which vary more smoothly from step to step than the largest error does.
        let (mut fine, mut coarse, mut largest, mut culprit) = (0.0, 0.0, 0.0, 0);
        for (state, (&value, &change)) in initial.iter().zip(&self.change[..count]).enumerate() {
            let weight = self.step.abs() / (allowance(tolerance, value, change) + absolute);
            let error = rates.excess(T::ERROR, state).abs();
            if error * weight > INSIGNIFICANT && is_noise(state, error) {
                continue;
            }
            if error * weight > largest {
                (largest, culprit) = (error * weight, state);
            }
            // The second term is zero, or NaN if the next step could not begin where this one ends.
            fine += (error * weight).powi(2) + 0.0 * (value + change + rates.get(T::END, state));
            coarse += (rates.excess(T::COARSE_ERROR, state) * weight).powi(2);
        }
        // The ratio of the two estimates extrapolates to the error of the method itself.
        let both = fine + COARSE_WEIGHT * coarse + NEGLIGIBLE;
        if !both.is_finite() {
            return ErrorEstimate::undefined(Quantity::State(self.first_undefined(T::END + 1).unwrap_or(culprit)));
        }
        let (log_fine, log_both) = (0.5 * rough_log2(fine), 0.5 * rough_log2(both));
        let least_ratio = (LOG_LEAST_RATIO + 0.5 * (log_both + rough_log2(tolerance))).min(0.0);
        ErrorEstimate::new(Quantity::State(culprit), log_both + 2.0 * (log_fine - log_both).max(least_ratio), T::ORDER)
    }

    /// The state that was first to turn NaN or infinite, before it spread to the others.
    fn first_undefined(&self, stages: usize) -> Option<usize> {
        let count = self.end.len();
        Some(self.rates[..stages * count].iter().chain(&self.end).position(|value| !value.is_finite())? % count)
    }

    /// Writes the end of the step alone.
    #[inline(always)]
    pub fn write_end(&self, field: &impl Field, segment: &mut Segment) {
        segment.end.clear();
        segment.end.extend_from_slice(&self.end[..field.state_count()]);
    }

    /// Writes a straight line in place of a dense output.
    #[cold]
    pub fn write_chord(&self, start: &Start<'_>, segment: &mut Segment) {
        segment.write_states(|state| -> [f64; HIGHEST_DEGREE + 1] {
            std::array::from_fn(|power| [start.values[state], self.change[state], 0.0][power.min(2)])
        });
    }

    /// Evaluates the remaining stages and writes the dense output. Fails with a state for which it is undefined.
    pub fn write_dense<T: Tableau>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &mut Segment,
    ) -> Result<(), Quantity> {
        self.evaluate::<T, true>(field, start);
        let count = field.state_count();
        if let Some(state) = self.first_undefined(T::NODES.len()) {
            return Err(Quantity::State(state));
        }
        let rates = Rates { all: &self.rates[..MOST_STAGES * count], state_count: count };
        segment.write_states(|state| dense_output::<T>(&rates, state, start.values[state], self.step));
        Ok(())
    }

    /// The step times the fastest rate of decay. The last two stages are at the same time, and their states differ
    /// mostly by that mode, so the difference of their rates measures it.
    pub fn stiffness<T: Tableau>(&self, start: &Start<'_>) -> f64 {
        let rates = Rates { all: &self.rates, state_count: self.end.len() };
        let (mut of_rates, mut of_states) = (0.0_f64, 0.0_f64);
        for (state, (&end, &change)) in self.end.iter().zip(&self.change).enumerate() {
            let size = allowance(1.0, end, change);
            let before_last = start.values[state] + self.step * rates.sum(T::COUPLING[T::END - 1], state);
            of_rates = of_rates.max((rates.get(T::END, state) - rates.get(T::END - 1, state)).abs() / size);
            of_states = of_states.max((end - before_last).abs() / size);
        }
        self.step.abs() * of_rates / of_states.max(f64::EPSILON)
    }
}

/// The error that a state may have after one step.
#[inline(always)]
fn allowance(tolerance: f64, value: f64, change: f64) -> f64 {
    tolerance * (SIZE_WEIGHTS[0] * value.abs() + SIZE_WEIGHTS[1] * change.abs()) + NEGLIGIBLE
}

/// Evaluates the stages of the step, or the further ones of its dense output. The buffers are separate arguments so
/// that the compiler knows them to be distinct, and keeps a small system in registers.
#[inline(never)]
fn evaluate<T: Tableau, const FOR_DENSE_OUTPUT: bool>(
    field: &mut impl Field,
    start: &Start<'_>,
    (step, end_time): (f64, f64),
    rates: &mut [f64],
    point: &mut [f64],
    change: &mut [f64],
    end: &mut [f64],
) {
    let count = field.state_count();
    let (initial, rates, point) = (&start.values[..count], &mut rates[..MOST_STAGES * count], &mut point[..count]);
    let (change, end) = (&mut change[..count], &mut end[..count]);
    let (first, last) = if FOR_DENSE_OUTPUT { (T::END + 1, T::NODES.len()) } else { (1, T::END + 1) };
    for_each_stage!(first..last, |stage| {
        let known = Rates { all: rates, state_count: count };
        if stage == T::END {
            point.copy_from_slice(end);
        } else {
            for state in 0..count {
                // The weights are large and cancel. Rounded one by one into the state, they could move it the wrong way.
                let (earlier, latest) = (&T::COUPLING[stage][..stage - 1], step * T::COUPLING[stage][stage - 1]);
                point[state] =
                    initial[state] + (step * known.sum(earlier, state) + latest * known.get(stage - 1, state));
            }
        }
        let time = if stage == T::END { end_time } else { start.time_within(T::NODES[stage] * step) };
        field.rates(time, point, &mut rates[stage * count..][..count]);
        if stage + 1 == T::END {
            let known = Rates { all: rates, state_count: count };
            for state in 0..count {
                change[state] = step * (known.get(0, state) + known.excess(T::COUPLING[T::END], state));
                end[state] = initial[state] + change[state];
            }
        }
    });
}

/// The coefficients of one state in the offset `x`. The dense output is the tangent at the start, plus
/// `x^2 (a + (1 - x) (b + (1 - x) (c + x (d + (1 - x) (e + x f)))))`.
#[inline(always)]
fn dense_output<T: Tableau>(rates: &Rates<'_>, state: usize, value: f64, step: f64) -> [f64; HIGHEST_DEGREE + 1] {
    let a = rates.excess(T::COUPLING[T::END], state);
    let b = 2.0 * a - (rates.get(T::END, state) - rates.get(0, state));
    let term = |index: usize| if index < T::DENSE.len() { rates.excess(T::DENSE[index], state) } else { 0.0 };
    let [c, d, e, f] = [term(0), term(1), term(2), term(3)];
    let (linear, square) = (d + e, f - e);
    let powers =
        [a + b + c, linear - b - 2.0 * c, c - 2.0 * linear + square, linear - 2.0 * square - f, square + 2.0 * f, -f];
    let mut coefficients = [0.0; HIGHEST_DEGREE + 1];
    (coefficients[0], coefficients[1]) = (value, step * rates.get(0, state));
    coefficients[2..].iter_mut().zip(powers).for_each(|(coefficient, power)| *coefficient = step * power);
    coefficients
}

#[cfg(test)]
mod tests {
    use super::super::tableau::{Dop853, Dopri5};
    use super::*;

    fn assert_consistent<T: Tableau>() {
        for (row, node) in T::COUPLING.iter().zip(T::NODES) {
            assert!((row.iter().sum::<f64>() - node).abs() < 1e-14, "the row {row:?} does not add up to {node}");
        }
        // Summing differences from the first stage relies on this.
        for row in T::DENSE.iter().chain([&T::ERROR, &T::COARSE_ERROR]) {
            assert!(row.iter().sum::<f64>().abs() < 1e-12, "the row {row:?} does not cancel");
        }
    }

    #[test]
    fn the_rows_of_each_tableau_add_up() {
        assert_consistent::<Dopri5>();
        assert_consistent::<Dop853>();
    }
}
