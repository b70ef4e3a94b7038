//! What the crossing of a switch or an invariant does to the mode.

use super::context::Context;
use super::{contact, friction, latches, singular, sliding};
use crate::error::Result;
use crate::events::{Approach, Crossing, Draft, SideChange};
use crate::lower::Watched;
use crate::record::ChangeKind;

pub(super) fn cross(cx: &mut Context<'_>, crossing: Crossing, draft: &mut Draft<'_>) -> Result<()> {
    match cx.equations.watched[crossing.watch] {
        // The contact force would have to pull.
        Watched::Surface(index) => contact::end(cx, index, draft),
        Watched::Grip(index) => friction::cross(cx, index, draft)?,
        Watched::Switch(index) => match cx.current.mode.key.sliding.binary_search(&index) {
            Ok(place) => sliding::let_go(cx, place, draft),
            Err(_) => change_branch(cx, index, crossing, draft)?,
        },
        Watched::Range(index) if cx.equations.switches[index].knots.is_some() => next_knot(cx, index, crossing, draft)?,
        // Updating the latches before the next step moves the `floor` on.
        Watched::Range(_) | Watched::Crossing(_) => draft.change_side(crossing.watch, SideChange::LeaveTo(1)),
    }
    Ok(())
}

/// The argument of a table has come to the far end of its piece. That knot becomes the centre, and is crossed.
fn next_knot(cx: &mut Context<'_>, index: usize, range: Crossing, draft: &mut Draft<'_>) -> Result<()> {
    let (switch, watch) = (&cx.equations.switches[index], cx.equations.switch_watch(index));
    let side = draft.values().of(switch.latch);
    draft.restart_watch(range.watch, 1, 0.0);
    let Some(centre) = switch.centre.filter(|_| side != 0.0 && range.approach != Approach::Jumped) else {
        return Ok(());
    };
    draft.set_mode(centre, draft.values().of(centre) + side);
    draft.set_mode(switch.latch, -side);
    draft.change_side(watch, SideChange::Carry(draft.run.sides[range.watch].carried_error));
    change_branch(cx, index, Crossing { watch, sign: side as i8, approach: Approach::Clear }, draft)
}

/// A switch that the new branch sends straight back begins to slide instead.
fn change_branch(cx: &mut Context<'_>, index: usize, crossing: Crossing, draft: &mut Draft<'_>) -> Result<()> {
    let (switch, latch) = (&cx.equations.switches[index], draft.values().of(cx.equations.switches[index].latch));
    if crossing.approach == Approach::Clear {
        draft.change_side(crossing.watch, SideChange::Arrive);
    }
    // The branch for equality is tried first. If it does not keep the function on zero, that crosses again at once.
    let is_arrival = crossing.approach == Approach::Clear && latch != 0.0;
    let crossing = if is_arrival && switch.has_equality { Crossing { sign: 0, ..crossing } } else { crossing };
    let is_sent_back = crossing.sign != 0 && matches!(crossing.approach, Approach::Immediate | Approach::Sinking);
    if is_sent_back && sliding::try_to_begin(cx, &[index], draft) {
        return Ok(());
    }
    if switch.guards_singularity && crossing.sign != 0 && cx.modes.is_some() {
        draft.set_mode(switch.latch, crossing.sign);
        let [value, rate] = singular::value_and_rate(cx, index, draft.values());
        singular::check_for_pole(cx, index, (value / rate).abs(), draft)?;
        if singular::slides_if_sent_back(cx, index, crossing.sign, draft) {
            return Ok(());
        }
    }
    latches::set_with_ties(cx, index, crossing.sign, draft);
    // Stopping on zero, or going on from there, at the instant of a crossing is part of that one change.
    if latch * f64::from(crossing.sign) != 0.0 || draft.run.sides[crossing.watch].repeats.count == 0 {
        cx.report_switch(ChangeKind::Switched, index, draft);
    }
    Ok(())
}
