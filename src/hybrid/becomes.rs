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
    keep_in_front_of_gaps(cx, arrivals, draft);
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
    keep_in_front_of_gaps(cx, arrivals, draft);
    read(cx, draft, |index, holds| truths[index].now = holds)
}

/// Whether a switch's function is within its rounding error of zero, and a `carried` error.
fn is_near_zero(cx: &mut Context<'_>, switch: &Switch, carried: f64, draft: &Draft<'_>) -> bool {
    let mut function = cx.run(&switch.program, draft.values());
    function.output(0).abs() <= 2.0 * (ROUNDING_MARGIN * function.differentiate(0) + carried)
}

/// A switch that coincides with a closed gap changes sides before the surface acts. But no body is behind a surface that
/// holds it, and none is in front of one that it rests on. One whose last hops are lost in rounding is still in front.
fn keep_in_front_of_gaps(cx: &mut Context<'_>, arrivals: &[usize], draft: &mut Draft<'_>) {
    let (equations, run) = (cx.equations, draft.run);
    for (surface, gap) in equations.surfaces.iter().zip(&run.sides) {
        let rests = draft.values().is_set(surface.resting);
        if !(rests || gap.is_near_zero() && gap.state.sign > 0) {
            continue;
        }
        let (hops, rests) = (!rests && gap.repeats.is_piling_up(run.time), rests && run.jump != Jump::Set);
        for (switch, watch) in equations.switches.iter().zip(equations.switch_watch(0)..) {
            let is_doubtful = !switch.triggers.is_empty() && (rests || !run.sides[watch].state.is_clear);
            let ratio =
                is_doubtful.then(|| latches::coincidence(cx, &switch.program, &surface.program, draft.values()));
            match ratio.flatten() {
                Some(ratio) if hops && !arrivals.contains(&watch) => draft.set_mode(switch.latch, ratio.signum()),
                Some(ratio) if rests || ratio * draft.values().of(switch.latch) < 0.0 => {
                    draft.set_mode(switch.latch, 0)
                }
                _ => {}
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
