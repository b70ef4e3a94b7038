//! The stages of one step, and what is made of them: the end state, its error, and the dense output.

use super::super::{Field, Quantity, Start};
use super::Defect;
use super::tableau::{MOST_STAGES, Tableau, Weights};
use crate::numeric::{NEGLIGIBLE, Segment};

/// A state's size includes its change over this many steps, so that steps do not dip where it passes through zero.
const STEPS_IN_SIZE: f64 = 4.0;

/// The degree of the highest dense output.
const HIGHEST_DEGREE: usize = 7;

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
    /// Evaluates the first stage, which serves every attempt from this start.
    #[inline]
    pub fn begin(&mut self, field: &mut impl Field, start: &Start<'_>) {
        let count = field.state_count();
        if self.end.len() != count {
            self.rates.resize(MOST_STAGES * count, 0.0);
            [&mut self.point, &mut self.change, &mut self.end].into_iter().for_each(|list| list.resize(count, 0.0));
        }
        field.rates(start.time.rounded(), &start.values[..count], &mut self.rates[..count]);
    }

    pub fn first_rates(&self) -> &[f64] {
        &self.rates[..self.end.len()]
    }

    /// Evaluates the stages that a step and its error need.
    #[inline]
    pub fn attempt<T: Tableau>(&mut self, field: &mut impl Field, start: &Start<'_>, step: f64) {
        self.step = step * start.way;
        let Self { rates, point, change, end, step } = self;
        evaluate::<T, false>(field, start, *step, rates, point, [change, end]);
    }

    /// The error of the step, leaving out the states for which `is_noise` says that it is only rounding error. That
    /// is given a state and the error of its mean rate.
    #[inline]
    pub fn defect<T: Tableau>(
        &self,
        initial: &[f64],
        tolerance: f64,
        mut is_noise: impl FnMut(usize, f64) -> bool,
    ) -> Defect {
        let count = initial.len();
        let rates = Rates { all: &self.rates[..MOST_STAGES * count], state_count: count };
        let (mut fine, mut coarse, mut culprit, mut poison) = (0.0, 0.0, 0, 0.0);
        for (state, (&value, &change)) in initial.iter().zip(&self.change[..count]).enumerate() {
            let weight = self.step.abs() / allowance(tolerance, value, change);
            let error = rates.excess(T::ERROR, state).abs();
            poison += 0.0 * (error + (value + change));
            if error * weight > fine {
                if is_noise(state, error) {
                    continue;
                }
                (fine, culprit) = (error * weight, state);
            }
            let coarse_error = rates.excess(T::COARSE_ERROR, state).abs() * weight;
            coarse = if coarse_error > coarse { coarse_error } else { coarse };
        }
        if poison != 0.0 {
            return Defect::undefined(Quantity::State(self.first_undefined(T::ERROR.len())));
        }
        // The ratio of the two estimates extrapolates to the error of the method itself.
        let square = fine * fine;
        let square = square * (square / (square + 0.01 * coarse * coarse + NEGLIGIBLE));
        Defect::new(Quantity::State(culprit), square, 2.0 * T::ORDER)
    }

    /// The state that was first to turn NaN or infinite, before it spread to the others.
    #[cold]
    fn first_undefined(&self, stages: usize) -> usize {
        let count = self.end.len();
        self.rates[..stages * count].iter().chain(&self.end).position(|value| !value.is_finite()).unwrap_or(0) % count
    }

    /// Writes the step as a straight line, for a run that reads only its end.
    #[inline]
    pub fn write_chord(&self, initial: &[f64], segment: &mut Segment) {
        segment.write_states(|state| [initial[state], self.change[state]]);
        segment.end.clone_from(&self.end);
    }

    /// Evaluates the remaining stages and writes the dense output. Fails with a state for which it is undefined.
    pub fn write_dense<T: Tableau>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &mut Segment,
    ) -> Result<(), Quantity> {
        let Self { rates, point, change, end, step } = self;
        evaluate::<T, true>(field, start, *step, rates, point, [change, end]);
        let count = field.state_count();
        if !self.rates[T::ERROR.len() * count..T::NODES.len() * count].iter().all(|rate| rate.is_finite()) {
            return Err(Quantity::State(self.first_undefined(T::NODES.len())));
        }
        let rates = Rates { all: &self.rates[..MOST_STAGES * count], state_count: count };
        segment.write_states(|state| dense_output::<T>(&rates, state, start.values[state], self.step));
        segment.end.clone_from(&self.end);
        Ok(())
    }

    /// The step times the fastest rate of decay. The error weights cancel all that is smooth, both in the stages'
    /// rates and in their states, and what is left of the first is this multiple of what is left of the second.
    pub fn stiffness<T: Tableau>(&self, tolerance: f64) -> f64 {
        let rates = Rates { all: &self.rates, state_count: self.end.len() };
        let (mut of_rates, mut of_states) = (0.0_f64, 0.0_f64);
        for (state, (&end, &change)) in self.end.iter().zip(&self.change).enumerate() {
            let weight = self.step.abs() / allowance(tolerance, end, change);
            let moves = T::ERROR.iter().zip(T::COUPLING).map(|(error, row)| error * rates.excess(row, state));
            of_rates = of_rates.max(weight * rates.excess(T::ERROR, state).abs());
            of_states = of_states.max(weight * moves.sum::<f64>().abs());
        }
        // A step whose error is far below the tolerance is limited by something else.
        if of_rates > 1e-3 { of_rates / of_states } else { 0.0 }
    }
}

#[inline(always)]
fn allowance(tolerance: f64, value: f64, change: f64) -> f64 {
    tolerance * (value.abs() + STEPS_IN_SIZE * change.abs()) + NEGLIGIBLE
}

/// Evaluates the stages of the step, or the further ones of its dense output. The buffers are separate arguments so
/// that the compiler knows them to be distinct, and keeps a small system in registers.
#[inline(never)]
fn evaluate<T: Tableau, const FOR_DENSE_OUTPUT: bool>(
    field: &mut impl Field,
    start: &Start<'_>,
    step: f64,
    rates: &mut [f64],
    point: &mut [f64],
    [change, end]: [&mut [f64]; 2],
) {
    let count = field.state_count();
    let (initial, rates, point) = (&start.values[..count], &mut rates[..MOST_STAGES * count], &mut point[..count]);
    let (change, end) = (&mut change[..count], &mut end[..count]);
    let (first, last) = if FOR_DENSE_OUTPUT { (T::ERROR.len(), T::NODES.len()) } else { (1, T::ERROR.len()) };
    for_each_stage!(first..last, |stage| {
        let known = Rates { all: rates, state_count: count };
        if stage == T::END {
            point.copy_from_slice(end);
        } else {
            for state in 0..count {
                point[state] = initial[state] + step * known.sum(T::COUPLING[stage], state);
            }
        }
        field.rates(start.time_within(T::NODES[stage] * step), point, &mut rates[stage * count..][..count]);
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
