//! The conditions of `becomes` events, read from the latches.

use super::context::Context;
use super::{latches, rules};
use crate::error::Result;
use crate::events::{Draft, Jump, ROUNDING_MARGIN, Truth};
use crate::lower::Switch;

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
    keep_in_front_of_gaps(cx, draft);
    truths.resize(equations.condition_events.len(), Truth::default());
    read(cx, draft, |index, holds| truths[index] = Truth { now: holds, from_now_on: holds })?;
    arrivals.retain(|&watch| {
        let (switch, error) = (equations.switch_of(watch), draft.run.sides[watch].carried_error);
        switch.is_some_and(|it| is_near_zero(cx, it, error, draft) || draft.values().is_set(it.sliding))
    });
    if arrivals.is_empty() {
        return Ok(());
    }
    let arrived = || arrivals.iter().filter_map(|&watch| equations.switch_of(watch));
    // Functions that jump at these switches follow them. That also returns one that crosses late to its side.
    arrived().for_each(|switch| draft.set_mode(switch.latch, 0));
    latches::update(cx, false, draft);
    arrived().for_each(|switch| draft.set_mode(switch.latch, 0));
    // Others are on zero with them, as `mod(x, 1)` is where its `floor` steps.
    for switch in equations.switches.iter().filter(|switch| !switch.triggers.is_empty()) {
        let shares_zero = |leader: &Switch| {
            latches::coincidence(cx, &switch.program, &leader.program, draft.values()).is_some()
                || switch.program.inputs().any(|input| input == leader.latch.0) && is_near_zero(cx, switch, 0.0, draft)
        };
        if draft.values().is_set(switch.latch) && arrived().any(shares_zero) {
            draft.set_mode(switch.latch, 0);
        }
    }
    keep_in_front_of_gaps(cx, draft);
    read(cx, draft, |index, holds| truths[index].now = holds)
}

/// Whether a switch's function is within its rounding error of zero, and a `carried` error.
fn is_near_zero(cx: &mut Context<'_>, switch: &Switch, carried: f64, draft: &Draft<'_>) -> bool {
    let mut function = cx.run(&switch.program, draft.values());
    function.output(0).abs() <= 2.0 * (ROUNDING_MARGIN * function.differentiate(0) + carried)
}

/// A switch that coincides with a closed gap changes sides before the surface acts. But no body is behind a surface that
/// holds it, and none is in front of one that it rests on.
fn keep_in_front_of_gaps(cx: &mut Context<'_>, draft: &mut Draft<'_>) {
    let (equations, sides) = (cx.equations, &draft.run.sides);
    for (surface, side) in equations.surfaces.iter().zip(sides) {
        let rests = draft.values().is_set(surface.resting);
        if !(rests || side.is_near_zero() && side.state.sign > 0) {
            continue;
        }
        let rests = rests && draft.run.jump != Jump::Set;
        for (switch, side) in equations.switches.iter().zip(&sides[equations.switch_watch(0)..]) {
            let latch = draft.values().of(switch.latch);
            let is_doubtful = latch != 0.0 && !switch.triggers.is_empty() && (rests || !side.state.is_clear);
            let ratio =
                is_doubtful.then(|| latches::coincidence(cx, &switch.program, &surface.program, draft.values()));
            if ratio.flatten().is_some_and(|ratio| rests || ratio * latch < 0.0) {
                draft.set_mode(switch.latch, 0);
            }
        }
    }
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
