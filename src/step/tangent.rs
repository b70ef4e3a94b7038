//! The equations along the straight line that leaves a step's start.
//!
//! Next to a singular point no method has a polynomial to offer. Over the very short times in question there, the
//! tangent is as good as the true motion.

use super::field::{Field, Quantity};
use super::stepper::Start;
use crate::numeric::ulp;

/// A move by less than this share of a value changes only its last digits. A function that is singular there is then
/// seen as a staircase, with too few stairs for a Runge-Kutta step.
pub(super) const LAST_DIGITS: f64 = 32.0 * f64::EPSILON;

/// The nudge by which the limit of a 0/0 is found. It leaves half of the digits of the numerator and the denominator.
const NUDGE: f64 = 1.5e-8;

/// The two sides of a 0/0 have one limit if they agree to this share. It only has to give the line a direction.
const AGREEMENT: f64 = 1e-3;

#[derive(Clone, Debug, Default)]
pub(super) struct Tangent {
    /// The rates and then the watches, at the start.
    pub here: Vec<f64>,
    /// The direction of the line. These are the rates, where they are finite.
    pub slopes: Vec<f64>,
    /// The latest point on the line, and the rates and the watches there.
    pub state: Vec<f64>,
    pub time: f64,
    pub there: Vec<f64>,
}

impl Tangent {
    pub fn with_room([states, watches]: [usize; 2]) -> Self {
        let [here, slopes, state, there] = [states + watches, states, states, states + watches].map(Vec::with_capacity);
        Self { here, slopes, state, time: 0.0, there }
    }

    /// Finds the line. Where a rate is not finite, its limit serves as the slope, or else zero.
    pub fn begin(&mut self, field: &mut impl Field, start: &Start<'_>) {
        let (time, state) = (start.time.rounded(), &start.values[..field.state_count()]);
        field.evaluate(time, state, &mut self.here);
        self.here[..state.len()].clone_into(&mut self.slopes);
        if self.slopes.iter().all(|slope| slope.is_finite()) {
            return;
        }
        for way in [1.0, -1.0] {
            let nudge = |(&value, rate): (&f64, &f64)| match rate.is_finite() {
                true => value,
                false => value + way * NUDGE * if value == 0.0 { 1.0 } else { value },
            };
            self.state.clear();
            self.state.extend(state.iter().zip(&self.here).map(nudge));
            field.evaluate(time, &self.state, &mut self.there);
            for index in (0..state.len()).filter(|&index| !self.here[index].is_finite()) {
                let (first, rate) = (self.slopes[index], self.there[index]);
                let is_limit = way > 0.0 || (rate - first).abs() < AGREEMENT * rate.abs();
                self.slopes[index] = if is_limit { rate } else { 0.0 };
            }
        }
    }

    /// The first quantity that is not finite at the start.
    pub fn undefined(&self) -> Option<Quantity> {
        Some(Quantity::at(self.here.iter().position(|value| !value.is_finite())?, self.slopes.len()))
    }

    /// Evaluates the equations after a duration along the run, or before the start if it is negative.
    pub fn sample(&mut self, field: &mut impl Field, start: &Start<'_>, duration: f64) {
        self.move_by(start, duration, 0.0);
        self.evaluate(field);
    }

    /// The same, with the time and each state held still if it would move by no more than a `share` of itself.
    pub fn sample_coarsely(&mut self, field: &mut impl Field, start: &Start<'_>, duration: f64, share: f64) {
        self.move_by(start, duration, share);
        self.evaluate(field);
    }

    /// Whether a quantity's change over a step comes mostly from the time, or from states, that move by no more than a
    /// `share` of themselves. At a pole or a jump that holds for ever smaller shares, down to the [`LAST_DIGITS`].
    pub fn turns_on_small_moves(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        quantity: Quantity,
        step: f64,
        share: f64,
    ) -> bool {
        let (place, time) = (quantity.place(field.state_count()), start.time.rounded());
        let barely_moves = |(value, slope): (&f64, &f64)| *slope != 0.0 && (slope * step).abs() <= share * value.abs();
        if !start.values.iter().zip(&self.slopes).chain([(&time, &1.0)]).any(barely_moves) {
            return false;
        }
        self.sample_coarsely(field, start, step, share);
        let coarse_change = self.there[place] - self.here[place];
        self.move_by(start, step, 0.0);
        self.time = time + start.way * step.max(ulp(time)).min(start.room);
        self.evaluate(field);
        let change = self.there[place] - self.here[place];
        coarse_change.is_finite() && (!change.is_finite() || coarse_change.abs() < 0.5 * change.abs())
    }

    /// The value at which a state's rate turns to exactly zero, if that happens within a duration along the line.
    pub fn equilibrium(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        state: usize,
        duration: f64,
    ) -> Option<f64> {
        let (mut before, mut beyond) = (0.0, duration);
        for _ in 0..f64::MANTISSA_DIGITS {
            let middle = 0.5 * (before + beyond);
            self.sample(field, start, middle);
            *(if self.there[state] * self.slopes[state].signum() > 0.0 { &mut before } else { &mut beyond }) = middle;
        }
        self.sample(field, start, beyond);
        (self.there[state] == 0.0).then_some(self.state[state])
    }

    /// Whether a state goes no further after a duration along the line, if all that would pass zero stop there.
    pub fn stays_on_zero(&mut self, field: &mut impl Field, start: &Start<'_>, state: usize, duration: f64) -> bool {
        self.move_by(start, duration, 0.0);
        let ends = self.state.iter_mut().zip(start.values);
        ends.filter(|(end, value)| **end * value.signum() < 0.0).for_each(|(end, _)| *end = 0.0);
        self.state[state] = 0.0;
        self.evaluate(field);
        self.there[state] * self.slopes[state].signum() <= 0.0
    }

    fn evaluate(&mut self, field: &mut impl Field) {
        field.evaluate(self.time, &self.state, &mut self.there);
    }

    /// Goes along the line, but holds still whatever would move by no more than a share of itself.
    fn move_by(&mut self, start: &Start<'_>, duration: f64, least_share: f64) {
        let duration = duration * start.way;
        let moves = |value: f64, change: f64| change.abs() > least_share * value.abs();
        let advance =
            |(&value, slope): (&f64, &f64)| value + if moves(value, duration * slope) { duration * slope } else { 0.0 };
        self.state.clear();
        self.state.extend(start.values.iter().zip(&self.slopes).map(advance));
        self.time = start.time_within(if moves(start.time.rounded(), duration) { duration } else { 0.0 });
    }
}
