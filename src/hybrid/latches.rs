//! Keeps each switch's latch on the side that its function is on.
//!
//! Switches that are written differently but coincide, as `floor(x)` and `x < 3` do at 3, cross and slide as one. Such
//! a switch is *tied* to a slide while its latch is 0 and the two have the same tangent plane. It is still watched, so
//! one that only touched the slide soon leaves again.

use super::context::{Buffers, Context};
use super::friction;
use crate::events::{Draft, Jump, ROUNDING_MARGIN, Repetition, SideChange};
use crate::expr::{Id, Program};
use crate::lower::{Equations, FLOOR_RANGE, ModeKey, Tie};
use crate::model::Values;
use crate::numeric::{NEGLIGIBLE, ulp};
use crate::record::ChangeKind;

/// Gradients are parallel if each component agrees to this share: far above rounding, and far below any real angle.
const PARALLEL: f64 = 1e-9;

/// A `floor` whose argument is further than this from its whole number takes another. It lies between one half, where
/// the next number is nearer, and the end of the range, where a step stops for that.
const RECENTRE_BEYOND: f64 = 0.8 * FLOOR_RANGE;

/// Puts a switch that is on zero on one side.
pub(super) fn set(equations: &Equations, switch: usize, sign: i8, draft: &mut Draft<'_>) {
    draft.set_mode(equations.switches[switch].latch, sign);
    draft.change_side(equations.switch_watch(switch), SideChange::LeaveTo(sign));
}

/// Sets every latch from the state alone.
pub(super) fn begin(cx: &mut Context<'_>, draft: &mut Draft<'_>) {
    for switch in &cx.equations.switches {
        draft.set_mode(switch.latch, 0);
        draft.set_mode(switch.sliding, false);
    }
    let ranges = cx.equations.switch_watch(cx.equations.switches.len())..cx.equations.watched.len();
    ranges.for_each(|watch| draft.change_side(watch, SideChange::LeaveTo(1)));
    update(cx, false, draft);
}

/// Brings the latches in line with the state after a jump. Inner switches come first, so one pass is enough.
pub(super) fn update(cx: &mut Context<'_>, reports: bool, draft: &mut Draft<'_>) {
    for (index, switch) in cx.equations.switches.iter().enumerate() {
        let (run, watch) = (draft.run, cx.equations.switch_watch(index));
        let (side, is_sliding) = (&run.sides[watch], draft.values().is_set(switch.sliding));
        let is_held = is_sliding || cx.current.mode.held_switches.contains(&index);
        let drift = if is_held { cx.run(&switch.program, &run.anchor).output(0).abs() } else { side.carried_error };
        let shift = switch.centre.and_then(|_| recentre(cx, index, draft));
        let mut evaluation = cx.run(&switch.program, draft.values());
        let (value, is_active, is_recentred) = (evaluation.output(0), evaluation.output(1) == 1.0, shift.is_some());
        if !is_recentred && (value * draft.values().of(switch.latch) > 0.0 || !value.is_finite()) {
            continue;
        }
        // A centre that has only moved ahead of the argument has passed no whole number.
        let is_news = reports && is_active && shift.is_none_or(|shift| shift.abs() > 1.0 || value * shift >= 0.0);
        let error = ROUNDING_MARGIN * evaluation.differentiate(0);
        let has_just_crossed = side.repeats.last_fired == Some(run.time) && run.jump != Jump::Set;
        let sign = match value.abs() <= error + drift {
            true if is_recentred || is_sliding && !is_active => 0,
            true if !is_sliding && !side.is_near_zero() && !has_just_crossed && has_landed(cx, index, value, draft) => {
                0
            }
            true => continue,
            false => value.signum() as i8,
        };
        draft.set_mode(switch.latch, sign);
        draft.set_mode(switch.sliding, false);
        draft.restart_watch(watch, sign, 0.0);
        if is_sliding || is_news {
            cx.report_switch(if is_sliding { ChangeKind::SlidingEnded } else { ChangeKind::Switched }, index, draft);
        }
    }
}

/// Moves the centre of a `floor` or a table, if it is too far from the argument. Returns by how much.
pub(super) fn recentre(cx: &mut Context<'_>, index: usize, draft: &mut Draft<'_>) -> Option<f64> {
    let (equations, switch) = (cx.equations, &cx.equations.switches[index]);
    let (slot, evaluation) = (switch.centre?, cx.run(&switch.program, draft.values()));
    let (centre, value) = (draft.values().of(slot), Some(evaluation.output(0)).filter(|it| it.is_finite())?);
    let shift = match &switch.knots {
        None => (value.abs() > RECENTRE_BEYOND).then(|| value.round())?,
        Some(knots) => {
            let (argument, next) = (evaluation.output(2), knots.table.knot(centre + value.signum()));
            let has_reached_next =
                next != knots.table.knot(centre) && value.signum() * (argument - next) >= -2.0 * ulp(next);
            has_reached_next.then(|| draft.restart_watch(equations.range_watch(index), 1, 0.0))?;
            knots.table.nearest_knot(argument) - centre
        }
    };
    draft.set_mode(slot, centre + shift);
    Some(shift)
}

/// Whether a switch that is within rounding of zero has come there unseen: by a jump, or in a branch that was not taken.
fn has_landed(cx: &mut Context<'_>, index: usize, value: f64, draft: &Draft<'_>) -> bool {
    let (equations, switch) = (cx.equations, &cx.equations.switches[index]);
    let has_new_contact = !equations.resting(draft.values()).eq(cx.current.mode.key.resting.iter().copied());
    let before = cx.run(&switch.program, &draft.run.anchor);
    before.output(0) != value || before.output(1) != 1.0 || has_new_contact
}

/// Writes the key of the mode with the flags among some values, and with some `more` slides. Of the switches that
/// coincide with a slide, those are tied whose latch `qualifies`.
#[inline]
pub(super) fn read_key(
    cx: &mut Context<'_>,
    values: &Values,
    more: &[usize],
    qualifies: fn(f64) -> bool,
    key: &mut ModeKey,
) {
    let switches = &cx.equations.switches;
    key.resting.clear();
    key.resting.extend(cx.equations.resting(values));
    friction::read_key(cx.equations, values, key);
    key.sliding.clear();
    key.sliding
        .extend((0..switches.len()).filter(|index| values.is_set(switches[*index].sliding) || more.contains(index)));
    key.ties.clear();
    for &leader in &key.sliding {
        let is_free = |index: &usize| qualifies(values.of(switches[*index].latch)) && !key.sliding.contains(index);
        key.ties.extend((0..switches.len()).filter(is_free).filter_map(|index| tie(cx, index, leader, values)));
    }
}

/// After a jump, puts the latch of each switch that coincides with a slide on zero, unless it keeps leaving.
pub(super) fn tie_to_slides(cx: &mut Context<'_>, draft: &mut Draft<'_>) {
    cx.with_key(|cx, key| {
        read_key(cx, draft.values(), &[], |_| true, key);
        for &Tie { switch, .. } in &key.ties {
            if !draft.run.sides[cx.equations.switch_watch(switch)].repeats.has_reached(Repetition::Stuck) {
                set(cx.equations, switch, 0, draft);
            }
        }
    });
}

/// Puts a switch on one side, and those that coincide with it too. Those in a branch not taken would not notice.
pub(super) fn set_with_ties(cx: &mut Context<'_>, leader: usize, sign: i8, draft: &mut Draft<'_>) {
    set(cx.equations, leader, sign, draft);
    for (index, switch) in cx.equations.switches.iter().enumerate().filter(|&(index, _)| index != leader) {
        let may_be_unwatched = switch.active != Id::ONE || !draft.values().is_set(switch.latch);
        if may_be_unwatched
            && !draft.values().is_set(switch.sliding)
            && let Some(tie) = tie(cx, index, leader, draft.values())
        {
            set(cx.equations, index, if tie.is_opposite { -sign } else { sign }, draft);
        }
    }
}

fn tie(cx: &mut Context<'_>, switch: usize, leader: usize, values: &Values) -> Option<Tie> {
    let [own, other] = [switch, leader].map(|index| &cx.equations.switches[index].program);
    coincidence(cx, own, other, values).map(|ratio| Tie { switch, leader, is_opposite: ratio < 0.0 })
}

/// If two functions have the same zero and the same tangent plane here, the ratio of the first to the second.
pub(super) fn coincidence(cx: &mut Context<'_>, first: &Program, second: &Program, values: &Values) -> Option<f64> {
    let time = cx.equations.slots.time();
    let Buffers { registers, row, point, .. } = &mut *cx.buffers;
    let moves = |&(input, slope): &(usize, f64)| input <= time && slope != 0.0;
    let mut own = first.run(values, registers);
    let (value, rounding, slopes) = (own.output(0), own.differentiate(0), &mut row.gradient);
    slopes.clear();
    slopes.extend(own.gradient().filter(moves));

    let mut other = second.run(values, registers);
    let other_rounding = other.differentiate(0);
    // Every program lists its inputs in the same order.
    let others = || other.gradient().filter(moves);
    let &(input, slope) = slopes.first()?;
    let ratio = slope / others().next()?.1;
    let is_parallel = others().map(|entry| entry.0).eq(slopes.iter().map(|entry| entry.0))
        && others().zip(&*slopes).all(|(a, b)| (ratio * a.1 / b.1 - 1.0).abs() <= PARALLEL);
    let band = ROUNDING_MARGIN * (rounding + ratio.abs() * other_rounding);
    if !(is_parallel && (value - ratio * other.output(0)).abs() <= band) {
        return None;
    }
    // The slope of a function that only touches zero is rounding error. A few bands away it has one sign on both sides.
    values[..].clone_into(point);
    let [below, above] = [-4.0, 4.0].map(|bands| {
        point[input] = values[input] + bands * (value.abs() + band + NEGLIGIBLE) / slope;
        first.run(point, registers).output(0)
    });
    (below < 0.0 && above > 0.0).then_some(ratio)
}
