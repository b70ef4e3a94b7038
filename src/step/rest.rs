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

/// The states at a point close to the start, toward which they move, and where all those that differ have a rate of
/// exactly zero. Only states that a `step` barely moves are considered.
#[cold]
pub(super) fn find_rest(field: &mut impl Field, start: &Start<'_>, step: f64, tolerance: f64) -> Option<Vec<f64>> {
    let (time, origin, mut first_rates) = (start.time.rounded(), &start.values[..field.state_count()], Vec::new());
    field.evaluate(time, origin, &mut first_rates);
    let reach = |state: usize| (REACH * tolerance).max(LAST_DIGITS) * origin[state].abs();
    let hovers =
        |&state: &usize| reach(state) > NEGLIGIBLE && (first_rates[state] * step).abs() <= REACH * reach(state);
    let is_moving = |&state: &usize| first_rates[state] != 0.0;
    let hovering: Vec<usize> = (0..origin.len()).filter(hovers).take(MOST_STATES).collect();
    if !hovering.iter().any(is_moving) {
        return None;
    }

    // A pattern search for the least motion. Each state moves alone, and all together, by ever shorter strides.
    let (mut best, mut trial, mut rates) = (origin.to_vec(), Vec::new(), Vec::new());
    let motion = |rates: &[f64]| hovering.iter().map(|&state| (rates[state] / origin[state]).abs()).sum::<f64>();
    let (mut least, mut share) = (motion(&first_rates), 1.0);
    while least > 0.0 && hovering.iter().any(|&state| 2.0 * share * reach(state) >= ulp(origin[state])) {
        let before = least;
        for (group, way) in hovering.chunks(1).chain([&hovering[..]]).flat_map(|group| [(group, 1.0), (group, -1.0)]) {
            trial.clone_from(&best);
            group.iter().for_each(|&state| trial[state] += way * share * reach(state));
            if group.iter().all(|&state| (trial[state] - origin[state]).abs() <= reach(state)) {
                field.evaluate(time, &trial, &mut rates);
                if motion(&rates) < least {
                    (least, best, trial) = (motion(&rates), trial, best);
                }
            }
        }
        share *= if least < before { 1.0 } else { 0.5 };
    }

    // A state that is merely slow has no rest nearby, and stays where it was.
    field.evaluate(time, &best, &mut rates);
    hovering.iter().filter(|&&state| rates[state] != 0.0).for_each(|&state| best[state] = origin[state]);
    field.evaluate(time, &best, &mut rates);
    let moved = || hovering.iter().filter(|&&state| best[state] != origin[state]);
    let approach: f64 =
        moved().map(|&i| start.way * first_rates[i] / origin[i] * ((best[i] - origin[i]) / origin[i])).sum();
    (approach > 0.0 && moved().all(|&state| rates[state] == 0.0)).then_some(best)
}
