//! When shortening the step is of no more use, and why. `rates` are those at the start of the step.

use crate::numeric::NEGLIGIBLE;
use crate::step::field::{Field, Quantity};
use crate::step::stall::Stall;
use crate::step::stepper::{COLLAPSE_RATIO, Start, StepHistory};

/// Beyond this, the sums of the stages overflow however short the step.
const LARGEST: f64 = f64::MAX / 4096.0;

/// Fails if a step shorter than the one just rejected would be of no use.
#[cold]
pub(super) fn check_progress(
    field: &mut impl Field,
    start: &Start<'_>,
    rates: &[f64],
    history: &StepHistory,
    [first_try, rejected]: [f64; 2],
    culprit: Quantity,
) -> Result<(), Stall> {
    let longest = if start.follows_jump { 0.0 } else { history.longest };
    if let Some(state) = rates.iter().position(|rate| !rate.is_finite()) {
        Err(Stall::Undefined(Quantity::State(state)))
    } else if let Some(state) = (0..rates.len()).find(|&i| rates[i].abs().max(start.values[i].abs()) > LARGEST) {
        Err(Stall::Unbounded(Quantity::State(state)))
    } else if rejected < NEGLIGIBLE {
        Err(Stall::NotSmooth(culprit))
    } else if rejected < f64::EPSILON * longest
        || rejected < longest.max(first_try) / COLLAPSE_RATIO
            && turns_on_last_digits(culprit, field, start, rates, rejected)
    {
        // The trouble lies within the rejected step, so an escape need not go far beyond it.
        Err(Stall::Collapsed(culprit, rejected / 4.0))
    } else {
        Ok(())
    }
}

/// A state that still grows noticeably over a step that has shrunk to nothing is on its way to a pole.
#[cold]
pub(super) fn explain_dwindling(start: &Start<'_>, rates: &[f64], step: f64, culprit: Quantity) -> Stall {
    const NOTICEABLE: f64 = 1e-6;
    let grows = |state: usize| rates[state] * step * start.way / start.values[state] > NOTICEABLE;
    match culprit {
        Quantity::State(state) if grows(state) => Stall::Unbounded(culprit),
        _ => Stall::Collapsed(culprit, 4.0 * step),
    }
}

/// Whether a quantity's change over a step comes mostly from the last digits of the time or of a state, as it does at
/// a pole or a discontinuity. No shorter step can resolve that.
fn turns_on_last_digits(
    quantity: Quantity,
    field: &mut impl Field,
    start: &Start<'_>,
    rates: &[f64],
    step: f64,
) -> bool {
    const FEW_ULPS: f64 = 256.0 * f64::EPSILON;
    let mut results = vec![0.0; field.state_count().max(field.watch_count())];
    // Along the tangent, with everything held still that would move by less than this share of itself.
    let [here, moved, held] = [f64::INFINITY, 0.0, FEW_ULPS].map(|least: f64| {
        let advance = |value: f64, rate: f64| {
            let change = rate * step * start.way;
            if change.abs() > least * value.abs() { value + change } else { value }
        };
        let state: Vec<f64> = start.values.iter().zip(rates).map(|(&value, &rate)| advance(value, rate)).collect();
        field.value(quantity, advance(start.time.rounded(), 1.0), &state, &mut results)
    });
    held.is_finite() && (!moved.is_finite() || (held - here).abs() < 0.5 * (moved - here).abs())
}
