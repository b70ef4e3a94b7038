//! Sliding along a switch that both sides push toward: how it begins and ends.
//!
//! The motion is a mixture of its two sides, with the weight that keeps the switch's function at zero (Filippov,
//! *Differential Equations with Discontinuous Righthand Sides*, 1988).

use super::context::{Buffers, Context};
use super::latches;
use crate::constraint::{ConstraintSet, Row};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{Draft, ROUNDING_MARGIN, Repetition, SideChange};
use crate::lower::{Equations, Mode, Watched};
use crate::model::Values;
use crate::record::ChangeKind;

/// The weight of a slide's positive side, and what it says.
struct Balance {
    weight: f64,
    /// How the weight changes the rate of the switch's function, along the run. Negative where the sides push inward.
    pivot: f64,
    is_attracting: bool,
    is_in_range: bool,
}

fn balance(cx: &mut Context<'_>, mode: &Mode, place: usize, values: &Values, way: f64) -> Balance {
    let mut balance = cx.run(&mode.slides[place].balance, values);
    let (weight, pivot) = (balance.output(0), way * balance.output(1));
    let is_attracting = -pivot > ROUNDING_MARGIN * balance.differentiate(1);
    let error = ROUNDING_MARGIN * (balance.differentiate(0) + f64::EPSILON);
    Balance { weight, pivot, is_attracting, is_in_range: (-error..=1.0 + error).contains(&weight) }
}

/// A sliding switch may move the state only as the difference of its two sides does. Also returns its rounding error.
pub(super) fn row<'a>(cx: &'a mut Context<'_>, mode: &Mode, place: usize, values: &[f64]) -> (&'a Row<f64>, f64) {
    let (slide, Buffers { registers, row, .. }) = (&mode.slides[place], &mut *cx.buffers);
    row.direction.clear();
    row.direction.extend(slide.pushed.iter().copied().zip(slide.push.run(values, registers).outputs()));
    let mut function = cx.equations.switches[mode.key.sliding[place]].program.run(values, registers);
    let rounding = function.differentiate(0);
    row.residual = function.output(0);
    row.gradient.clear();
    row.gradient.extend(function.gradient());
    (row, rounding)
}

/// Begins to slide along these switches, if both sides of each push toward it. Returns whether they do.
pub(super) fn try_to_begin(cx: &mut Context<'_>, switches: &[usize], draft: &mut Draft<'_>) -> bool {
    let Some(modes) = cx.modes else { return false };
    let candidate = cx.with_key(|cx, key| {
        latches::read_key(cx, draft.values(), switches, |_| true, key);
        modes.get(cx.equations, key)
    });
    let mode = &candidate.mode;
    let holds = |(place, index): (usize, &usize)| {
        let balance = balance(cx, mode, place, draft.values(), draft.run.way);
        balance.is_attracting && (balance.is_in_range || !switches.contains(index))
    };
    if !mode.key.sliding.iter().enumerate().all(holds) {
        return false;
    }
    // Switches that have spiralled in are only near their intersection. One that has just crossed is on zero, and moving
    // the state by its rounding error would pass for a jump that disturbs a contact.
    let has_spiralled =
        |&index: &usize| draft.run.sides[cx.equations.switch_watch(index)].repeats.has_reached(Repetition::Suspect);
    if mode.slides.len() > 1 && (switches.len() > 1 || switches.iter().any(has_spiralled)) {
        let rows = (0..mode.slides.len()).map(|place| row(cx, mode, place, draft.values()).0.clone()).collect();
        ConstraintSet { rows }.enforce(draft.values_mut().state_mut());
    }
    for &index in switches {
        let switch = &cx.equations.switches[index];
        if !draft.values().is_set(switch.sliding) {
            cx.report_switch(ChangeKind::SlidingBegan, index, draft);
        }
        draft.set_mode(switch.latch, 0);
        draft.set_mode(switch.sliding, true);
        draft.restart_watch(cx.equations.switch_watch(index), 1, 0.0);
    }
    true
}

/// Switches that spiral in on their intersection slide along it. Returns false if they are Zeno instead.
pub(super) fn begin_together(cx: &mut Context<'_>, watches: &[usize], draft: &mut Draft<'_>) -> Result<bool> {
    let switch = |&watch: &usize| match cx.equations.watched.get(watch) {
        Some(&Watched::Switch(index)) => Some(index),
        _ => None,
    };
    let switches: Vec<usize> = watches.iter().filter_map(switch).collect();
    let has_tried = watches.iter().any(|&watch| draft.run.sides[watch].repeats.has_passed(Repetition::Accumulated));
    if !has_tried && !switches.is_empty() && try_to_begin(cx, &switches, draft) {
        return Ok(true);
    }
    match &cx.current.mode.key.sliding[..] {
        [] => Ok(false),
        sliding => Err(not_unique(cx.equations, sliding.iter().filter(|it| !switches.contains(it)).chain(&switches))),
    }
}

pub(super) fn not_unique<'a>(equations: &Equations, switches: impl IntoIterator<Item = &'a usize>) -> Error {
    let names = name_list(switches.into_iter().map(|&index| equations.watch_name(equations.switch_watch(index))));
    Error::new(ErrorKind::Ambiguous, format!("sliding along the switches {names} at once has no unique answer"))
}

/// Ends a slide whose weight has left its range, on the side that the weight was nearer to.
pub(super) fn let_go(cx: &mut Context<'_>, place: usize, draft: &mut Draft<'_>) {
    let mode = &cx.current.mode;
    let weight = cx.run(&mode.slides[place].balance, &draft.run.anchor).output(0);
    end(cx, mode.key.sliding[place], if weight > 0.5 { 1 } else { -1 }, draft);
}

/// Ends a slide whose sides no longer push inward after a jump, as when friction is set to zero or a contact takes
/// over. Returns whether there was one.
pub(super) fn end_if_repelling(cx: &mut Context<'_>, draft: &mut Draft<'_>) -> bool {
    let mode = &cx.current.mode;
    for (place, &index) in mode.key.sliding.iter().enumerate() {
        let Balance { weight, pivot, is_attracting, .. } = balance(cx, mode, place, draft.values(), draft.run.way);
        if !is_attracting {
            // Outside 0 to 1, both sides push the same way. The signs give which, even where the pivot is zero.
            let sign = if (0.0..=1.0).contains(&weight) { 0.0 } else { -weight.signum() * pivot.signum() };
            end(cx, index, sign as i8, draft);
            return true;
        }
    }
    false
}

fn end(cx: &mut Context<'_>, index: usize, sign: i8, draft: &mut Draft<'_>) {
    let switch = &cx.equations.switches[index];
    let drift = cx.run(&switch.program, draft.values()).output(0);
    draft.set_mode(switch.sliding, false);
    latches::set_with_ties(cx, index, sign, draft);
    draft.change_side(cx.equations.switch_watch(index), SideChange::Carry(2.0 * drift.abs()));
    cx.report_switch(ChangeKind::SlidingEnded, index, draft);
}
