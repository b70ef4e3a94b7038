//! States that hover around an equilibrium which they should have reached.
//!
//! A rate with an infinite slope at its zero, such as the flow `sign(a - b)*sqrt(abs(a - b))` between two tanks, brings
//! its states there in finite time. A method cannot land on that point. It stalls a few digits short, or overshoots back
//! and forth in tiny steps. So the point is searched for, within the error that one step may make anyway.

use super::field::Field;
use super::stepper::Start;
use super::tangent::LAST_DIGITS;
use crate::numeric::{NEGLIGIBLE, ulp};

/// The hovering is up to this many times as wide as the tolerance.
const REACH: f64 = 8.0;

/// The search evaluates all rates for each move of each state, so it is not made for more states than this.
const MOST_STATES: usize = 64;

/// Working space.
#[derive(Clone, Debug)]
pub(super) struct RestSearch {
    /// The states that a step barely moves.
    hovering: Vec<usize>,
    /// The point of least motion so far, and the next to try.
    points: [Vec<f64>; 2],
    /// At the start, and at the point last tried.
    rates: [Vec<f64>; 2],
}

impl RestSearch {
    pub fn new([states, watches]: [usize; 2]) -> Self {
        let hovering = Vec::with_capacity(states.min(MOST_STATES));
        let [points, rates] = [states, states + watches].map(|length| [vec![0.0; length], vec![0.0; length]]);
        Self { hovering, points, rates }
    }

    /// The states at a point close to the start, toward which they move, and where all those that differ have a rate of
    /// exactly zero. Only states that a `step` barely moves are considered.
    #[cold]
    pub fn find(&mut self, field: &mut impl Field, start: &Start<'_>, step: f64, tolerance: f64) -> Option<&[f64]> {
        let Self { hovering, points: [best, trial], rates: [first_rates, rates] } = self;
        let (time, origin) = (start.time.rounded(), &start.values[..field.state_count()]);
        field.evaluate(time, origin, first_rates);
        let reach = |state: usize| (REACH * tolerance).max(LAST_DIGITS) * origin[state].abs();
        let hovers =
            |&state: &usize| reach(state) > NEGLIGIBLE && (first_rates[state] * step).abs() <= REACH * reach(state);
        hovering.clear();
        hovering.extend((0..origin.len()).filter(hovers).take(MOST_STATES));
        if hovering.iter().all(|&state| first_rates[state] == 0.0) {
            return None;
        }

        // A pattern search for the least motion. Each state moves alone, and all together, by ever shorter strides.
        origin.clone_into(best);
        let motion = |rates: &[f64]| hovering.iter().map(|&state| (rates[state] / origin[state]).abs()).sum::<f64>();
        let (mut least, mut share) = (motion(first_rates), 1.0);
        while least > 0.0 && hovering.iter().any(|&state| 2.0 * share * reach(state) >= ulp(origin[state])) {
            let (before, groups) = (least, hovering.chunks(1).chain([&hovering[..]]));
            for (group, way) in groups.flat_map(|group| [(group, 1.0), (group, -1.0)]) {
                trial.clone_from(best);
                group.iter().for_each(|&state| trial[state] += way * share * reach(state));
                if group.iter().all(|&state| (trial[state] - origin[state]).abs() <= reach(state)) {
                    field.evaluate(time, trial, rates);
                    if motion(rates) < least {
                        least = motion(rates);
                        std::mem::swap(best, trial);
                    }
                }
            }
            share *= if least < before { 1.0 } else { 0.5 };
        }

        // A state that is merely slow has no rest nearby, and stays where it was.
        field.evaluate(time, best, rates);
        hovering.iter().filter(|&&state| rates[state] != 0.0).for_each(|&state| best[state] = origin[state]);
        field.evaluate(time, best, rates);
        let moved = || hovering.iter().filter(|&&state| best[state] != origin[state]);
        let approach = |&i: &usize| start.way * first_rates[i] / origin[i] * ((best[i] - origin[i]) / origin[i]);
        (moved().map(approach).sum::<f64>() > 0.0 && moved().all(|&state| rates[state] == 0.0)).then_some(&best[..])
    }
}
