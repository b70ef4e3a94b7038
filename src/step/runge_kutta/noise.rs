//! Tells the rounding error of the rates from the error of the method.
//!
//! A rate that is a small difference of large terms is noisy, and no step is short enough to make that noise small
//! beside a state that is itself near zero. The noise also passes on to every state that such a one feeds.

use super::stages::Stages;
use super::tableau::Tableau;
use crate::step::field::{Field, Quantity};
use crate::step::sampling::ErrorEstimate;
use crate::step::stepper::Start;

/// An error in a mean rate within this multiple of the rate's rounding error is noise. The weights of the error
/// estimate add up to about half of this.
const NOISE_MARGIN: f64 = 8.0;

/// Each rounding error costs about an evaluation of all the rates, so the search gives up after this many states whose
/// errors are real.
const MOST_MISSES: u32 = 16;

/// Working space.
#[derive(Clone, Debug, Default)]
pub(super) struct Noise {
    /// For each state, the error in its mean rate that the noise in its arguments explains.
    inherited: Vec<f64>,
    /// The same with its own rounding error, if that explains its error, and otherwise 0.
    explained: Vec<f64>,
    /// The middle of the tangent, its end, and that point moved by the noise.
    halfway: Vec<f64>,
    ahead: Vec<f64>,
    moved: Vec<f64>,
    rates: [Vec<f64>; 2],
}

impl Noise {
    /// The error of an attempt, without the states whose errors are only noise. Rounding error is large right beside a
    /// pole, so both ends of the step must agree on it. A start at which every term is zero shows none, and the middle
    /// stands in for it.
    #[cold]
    pub fn discount<T: Tableau>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        stages: &Stages,
        step: f64,
        tolerances: [f64; 2],
    ) -> ErrorEstimate {
        let (initial, end_time) = (&start.values[..field.state_count()], start.time_within(step * start.way));
        for list in self.rates.iter_mut().chain([&mut self.inherited, &mut self.explained]) {
            list.clear();
            list.resize(initial.len(), 0.0);
        }
        for (point, length) in [(&mut self.halfway, 0.5 * step * start.way), (&mut self.ahead, step * start.way)] {
            point.clear();
            point.extend(initial.iter().zip(stages.first_rates()).map(|(value, rate)| value + length * rate));
        }
        if !field.is_opaque() {
            self.nudge(field, [start.time.rounded(), end_time], initial);
        }
        loop {
            let (mut misses, mut has_found_more) = (0, false);
            let estimate = stages.estimate::<T>(initial, tolerances, |state, error| {
                if self.explained[state] == 0.0 && misses < MOST_MISSES {
                    let mut noise_at = |time, values| {
                        NOISE_MARGIN * field.rounding(Quantity::State(state), time, values) + self.inherited[state]
                    };
                    let mut first = noise_at(start.time.rounded(), initial);
                    if first == 0.0 {
                        first = noise_at(start.time_within(0.5 * step * start.way), &self.halfway);
                    }
                    match if error > first { first } else { first.min(noise_at(end_time, &self.ahead)) } {
                        noise if error <= noise => (self.explained[state], has_found_more) = (noise, true),
                        _ => misses += 1,
                    }
                }
                self.explained[state] > 0.0
            });
            if !has_found_more || !estimate.is_near_limit() {
                return estimate;
            }
            self.pass_on(field, end_time, step);
        }
    }

    /// Finds how far the rates move with the last digit of every argument. A model's own bound on that can underflow, as
    /// in `1/(1 + exp(500))`.
    fn nudge(&mut self, field: &mut impl Field, times: [f64; 2], initial: &[f64]) {
        self.inherited.fill(f64::INFINITY);
        for (time, state) in times.into_iter().zip([initial, &self.ahead]) {
            self.moved.clear();
            self.moved.extend(state.iter().map(|value| value * (1.0 + f64::EPSILON)));
            let effects = effects(field, [(time, state), (time.next_up(), &self.moved)], &mut self.rates);
            self.inherited.iter_mut().zip(effects).for_each(|(least, effect)| *least = least.min(effect));
        }
    }

    /// Finds how far the rates move when each noisy state moves by its noise.
    fn pass_on(&mut self, field: &mut impl Field, time: f64, step: f64) {
        self.moved.clear();
        self.moved.extend(self.ahead.iter().zip(&self.explained).map(|(value, noise)| value + step * noise));
        let effects = effects(field, [(time, &self.ahead), (time, &self.moved)], &mut self.rates);
        self.inherited.iter_mut().zip(effects).for_each(|(most, effect)| *most = most.max(effect));
    }
}

/// For each rate, the error that its change from one point to another would explain.
fn effects<'a, F: Field>(
    field: &mut F,
    points: [(f64, &[f64]); 2],
    rates: &'a mut [Vec<f64>; 2],
) -> impl Iterator<Item = f64> + use<'a, F> {
    points.into_iter().zip(rates.iter_mut()).for_each(|((time, state), rates)| field.rates(time, state, rates));
    let changes = rates[0].iter().zip(&rates[1]).map(|(before, after)| NOISE_MARGIN * (after - before).abs());
    changes.map(|change| if change.is_finite() { change } else { 0.0 })
}
