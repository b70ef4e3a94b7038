//! The conditions of `becomes` events, read from the latches.

use super::context::Context;
use super::{latches, rules};
use crate::error::Result;
use crate::events::{Draft, Jump, ROUNDING_MARGIN, Truth};

/// See [`Events::evaluate_conditions`](crate::events::Events::evaluate_conditions).
pub(super) fn evaluate(
    cx: &mut Context<'_>,
    draft: &mut Draft<'_>,
    arrivals: &mut Vec<usize>,
    truths: &mut Vec<Truth>,
) -> Result<()> {
    let equations = cx.equations;
    if draft.run.jump != Jump::None {
        latches::update(cx, false, draft);
    }
    truths.resize(equations.condition_events.len(), Truth::default());
    read(cx, draft, |index, holds| truths[index] = Truth { now: holds, from_now_on: holds })?;
    arrivals.retain(|&watch| {
        let Some(switch) = equations.switch_of(watch) else { return false };
        let mut function = cx.run(&switch.program, draft.values());
        let error = ROUNDING_MARGIN * function.differentiate(0) + draft.run.sides[watch].carried_error;
        function.output(0).abs() <= 2.0 * error || draft.values().is_set(switch.sliding)
    });
    if arrivals.is_empty() {
        return Ok(());
    }
    let put_on_zero = |draft: &mut Draft<'_>| {
        arrivals.iter().filter_map(|&it| equations.switch_of(it)).for_each(|switch| draft.set_mode(switch.latch, 0));
    };
    // Functions that jump at these switches follow them. That also returns one that crosses late to its side.
    put_on_zero(draft);
    latches::update(cx, false, draft);
    put_on_zero(draft);
    read(cx, draft, |index, holds| truths[index].now = holds)
}

fn read(cx: &mut Context<'_>, draft: &Draft<'_>, mut note: impl FnMut(usize, bool)) -> Result<()> {
    let equations = cx.equations;
    let conditions = cx.run(&equations.conditions, draft.values());
    conditions.outputs().zip(&equations.condition_events).enumerate().try_for_each(|(index, (holds, &event))| {
        note(index, holds == 1.0);
        if holds.is_nan() {
            Err(rules::undefined(&conditions, "condition", &equations.names.events[event]))
        } else {
            Ok(())
        }
    })
}
