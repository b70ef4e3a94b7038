//! The rounding error of an opaque function, found by nudging its arguments.
//!
//! A nudge of the last digits shows how far the rounding of the arguments moves the result. If it moves nothing, the
//! function may have lost digits inside, as `exp(x) - 1` does near 0, so the nudge grows until the result does move.
//! Each is made both ways and the lesser effect counts, since a true discontinuity lies on one side only.

use std::ops::RangeInclusive;

use crate::step::{Field, Quantity, Start};

const SMALLEST_NUDGE: f64 = 2.0 * f64::EPSILON;

/// Stairs wider than this share of a state are taken to be meant, as those of a table are.
const LARGEST_NUDGE: f64 = 1.0 / 65536.0;

const NUDGE_GROWTH: f64 = 8.0;

#[derive(Clone, Debug, Default)]
pub(super) struct RoundingProbe {
    /// The latest first. A stepper asks about two points in turn.
    points: [Point; 2],
    /// The times that the step may reach. A closure need not be defined beyond the end of the run.
    times: [f64; 2],
}

/// What is known of all the rates, or of all the watches, at one point. One evaluation serves them all.
#[derive(Clone, Debug, Default)]
struct Point {
    /// Whether it is of the watches, and the time. None if nothing is known.
    subject: Option<(bool, f64)>,
    state: Vec<f64>,
    next_nudge: f64,
    /// Each is 0 until a nudge has moved its function.
    errors: Vec<f64>,
    /// The greatest effects of the nudge that is being made.
    effects: Vec<f64>,
    nudged_state: Vec<f64>,
    /// The results at the point, and after a nudge each way.
    results: [Vec<f64>; 3],
}

impl RoundingProbe {
    /// Forgets what is known, since the functions may have changed.
    #[inline]
    pub fn begin_step(&mut self, start: &Start<'_>) {
        self.times = [start.time.rounded(), start.time_within(start.way * start.room)];
        self.points.iter_mut().for_each(|point| point.subject = None);
    }

    pub fn rounding(&mut self, field: &mut impl Field, quantity: Quantity, time: f64, state: &[f64]) -> f64 {
        let (Quantity::State(index) | Quantity::Watch(index)) = quantity;
        let subject = Some((matches!(quantity, Quantity::Watch(_)), time));
        let is_known = |point: &Point| point.subject == subject && point.state == state;
        if !is_known(&self.points[0]) {
            self.points.swap(0, 1);
        }
        let (point, [first, last]) = (&mut self.points[0], self.times);
        if !is_known(point) {
            (point.subject, point.next_nudge) = (subject, SMALLEST_NUDGE);
            state.clone_into(&mut point.state);
            for list in point.results.iter_mut().chain([&mut point.errors, &mut point.effects]) {
                list.clear();
                list.resize(field.state_count().max(field.watch_count()), 0.0);
            }
            field.value(quantity, time, state, &mut point.results[0]);
        }
        while point.errors[index] == 0.0 && point.next_nudge <= LARGEST_NUDGE {
            point.nudge(field, quantity, time, first.min(last)..=first.max(last));
            point.next_nudge *= NUDGE_GROWTH;
        }
        point.errors[index]
    }
}

impl Point {
    /// Nudges with one pattern of signs for each binary digit of the arguments' indices. Any two arguments then move
    /// together in one pattern and apart in another, so neither a sum nor a difference hides.
    fn nudge(&mut self, field: &mut impl Field, quantity: Quantity, time: f64, times: RangeInclusive<f64>) {
        let count = self.state.len();
        let is_in_step = |time: &f64| times.contains(time);
        for digit in 0..=usize::BITS - count.leading_zeros() {
            for (slot, way) in [(1, 1.0), (2, -1.0)] {
                let sign = |index: usize| if index >> digit & 1 == 0 { way } else { -way };
                let nudged = self.state.iter().enumerate().map(|(i, value)| value + value * sign(i) * self.next_nudge);
                self.nudged_state.clear();
                self.nudged_state.extend(nudged);
                let shift = time * sign(count) * SMALLEST_NUDGE;
                let time = [time + shift, time - shift].into_iter().find(is_in_step).unwrap_or(time);
                field.value(quantity, time, &self.nudged_state, &mut self.results[slot]);
            }
            let [here, up, down] = &self.results;
            for (index, greatest) in self.effects.iter_mut().enumerate() {
                let effect = (up[index] - here[index]).abs().min((down[index] - here[index]).abs());
                *greatest = if effect.is_finite() { greatest.max(effect) } else { *greatest };
            }
        }
        let unmoved = self.errors.iter_mut().zip(&self.effects).filter(|(error, _)| **error == 0.0);
        unmoved.for_each(|(error, &effect)| *error = effect);
    }
}
