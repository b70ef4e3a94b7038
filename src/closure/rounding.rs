//! The rounding error of an opaque function, found by nudging its arguments.
//!
//! A nudge of the last digits shows how far the rounding of the arguments moves the result. If it moves nothing, the
//! function may have lost digits inside, as `exp(x) - 1` does near 0, so the nudge grows until the result does move.
//! Each is made both ways and the lesser effect counts, since a true discontinuity lies on one side only.

use crate::step::{Field, Quantity, Start};

const SMALLEST_NUDGE: f64 = 2.0 * f64::EPSILON;

/// Stairs wider than this share of a state are taken to be meant, as those of a table are.
const LARGEST_NUDGE: f64 = 1.0 / 65536.0;

const NUDGE_GROWTH: f64 = 8.0;

/// What is known of all the rates, or of all the watches, at one point. One evaluation serves them all.
#[derive(Clone, Debug, Default)]
pub(super) struct Probe {
    /// Whether it is of the watches, and the time. None if nothing is known.
    subject: Option<(bool, f64)>,
    state: Vec<f64>,
    /// The times that the step may reach. A closure need not be defined beyond the end of the run.
    times: [f64; 2],
    next_nudge: f64,
    /// Each is 0 until a nudge has moved its function.
    errors: Vec<f64>,
    nudged_state: Vec<f64>,
    /// The results at the point, and after a nudge each way.
    results: [Vec<f64>; 3],
}

impl Probe {
    /// Forgets what is known, since the functions may have changed.
    #[inline]
    pub fn begin_step(&mut self, start: &Start<'_>) {
        let (first, last) = (start.time.rounded(), start.time_within(start.way * start.room));
        (self.subject, self.times) = (None, [first.min(last), first.max(last)]);
    }

    pub fn rounding(&mut self, field: &mut impl Field, quantity: Quantity, time: f64, state: &[f64]) -> f64 {
        let (Quantity::State(index) | Quantity::Watch(index)) = quantity;
        let subject = Some((matches!(quantity, Quantity::Watch(_)), time));
        if self.subject != subject || self.state != state {
            let count = field.state_count().max(field.watch_count());
            (self.subject, self.next_nudge) = (subject, SMALLEST_NUDGE);
            state.clone_into(&mut self.state);
            for list in self.results.iter_mut().chain([&mut self.errors]) {
                list.clear();
                list.resize(count, 0.0);
            }
            field.value(quantity, time, state, &mut self.results[0]);
        }
        while self.errors[index] == 0.0 && self.next_nudge <= LARGEST_NUDGE {
            self.nudge(field, quantity, time);
            self.next_nudge *= NUDGE_GROWTH;
        }
        self.errors[index].abs()
    }

    /// Nudges with one pattern of signs for each binary digit of the arguments' indices. Any two arguments then move
    /// together in one pattern and apart in another, so neither a sum nor a difference hides.
    fn nudge(&mut self, field: &mut impl Field, quantity: Quantity, time: f64) {
        let (count, times) = (self.state.len(), self.times[0]..=self.times[1]);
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
            for (index, error) in self.errors.iter_mut().enumerate().filter(|(_, error)| **error >= 0.0) {
                let effect = (up[index] - here[index]).abs().min((down[index] - here[index]).abs());
                *error = if effect.is_finite() { error.max(effect) } else { *error };
            }
        }
        // The sign marks an error as settled, so that larger nudges for other functions leave it alone.
        self.errors.iter_mut().filter(|error| **error > 0.0).for_each(|error| *error = -*error);
    }
}
