//! Branches that are singular at their switch: choosing one that is defined, and not skipping a pole on the way in.

use super::context::{Buffers, Context};
use super::{latches, on_zero, sliding};
use crate::error::Result;
use crate::events::{Draft, describe};
use crate::lower::ModeField;
use crate::model::Values;
use crate::numeric::TINY;
use crate::record::ChangeKind;
use crate::step::{Stall, Start};

/// Within its rounding error a switch keeps its latch, though that branch may be undefined there. This sets each by
/// the exact sign of its function, and one that stands on zero already by where it is going.
pub(super) fn latch_by_exact_signs(cx: &mut Context<'_>, draft: &mut Draft<'_>) {
    for (index, switch) in cx.equations.switches.iter().enumerate() {
        if !switch.guards_singularity || draft.values().is_set(switch.sliding) {
            continue;
        }
        let has_new_centre = latches::recentre(cx, index, draft).is_some();
        let (latch, [value, rate]) = (draft.values().of(switch.latch), value_and_rate(cx, index, draft.values()));
        let sign: i8 = match value {
            0.0 if latch != 0.0 => 0,
            0.0 if rate * draft.run.way > 0.0 => 1,
            _ if value > 0.0 => 1,
            _ if value <= 0.0 => -1,
            _ => continue,
        };
        let is_undefined =
            value == 0.0 && largest_rate(cx, draft.values(), |point| point[switch.latch.0] = sign.into()).is_none();
        let sides = if latch < 0.0 { [-1, 1] } else { [1, -1] };
        let sign =
            sides.into_iter().find(|&side| is_undefined && step_off_zero(cx, index, side, draft)).unwrap_or(sign);
        if latch != f64::from(sign) || has_new_centre {
            draft.set_mode(switch.latch, sign);
            if slides_if_sent_back(cx, index, sign, draft) {
                continue;
            }
            latches::set(cx.equations, index, sign, draft);
            cx.report_switch(ChangeKind::Switched, index, draft);
        }
    }
}

/// For a switch that is latched on a `side` where it is clear of zero already. Being sent back from there would look like
/// one more crossing, so the slide begins now. Returns whether it has.
pub(super) fn slides_if_sent_back(cx: &mut Context<'_>, index: usize, side: i8, draft: &mut Draft<'_>) -> bool {
    let [_, rate] = value_and_rate(cx, index, draft.values());
    cx.modes.is_some() && rate * draft.run.way * f64::from(side) < 0.0 && sliding::try_to_begin(cx, &[index], draft)
}

/// Where no branch has a value on zero itself, as with `v/abs(v)`, moves a state to one side by less than its rounding
/// matters. Returns whether the rates have a limit there, and otherwise changes nothing.
fn step_off_zero(cx: &mut Context<'_>, index: usize, side: i8, draft: &mut Draft<'_>) -> bool {
    let switch = &cx.equations.switches[index];
    let Some((state, shift)) = on_zero::shift(cx, index, draft.values(), 1.0) else { return false };
    let shift = f64::from(side) * shift;
    let [near, far] = [1.0, 2.0].map(|distance| {
        largest_rate(cx, draft.values(), |point| {
            (point[state], point[switch.latch.0]) = (point[state] + distance * shift, side.into())
        })
    });
    // Half as far from a pole, even a logarithm's, a rate is larger by more than this.
    let has_limit = near.zip(far).is_some_and(|(near, far)| near <= 1.001 * far);
    if has_limit {
        draft.set_state(state, draft.values().state()[state] + shift);
        draft.restart_watch(cx.equations.switch_watch(index), side, 2.0 * TINY);
    }
    has_limit
}

/// The size of the largest rate at some values, once they are edited. None if any is undefined.
fn largest_rate(cx: &mut Context<'_>, values: &Values, edit: impl FnOnce(&mut [f64])) -> Option<f64> {
    let Buffers { registers, point, .. } = &mut *cx.buffers;
    values[..].clone_into(point);
    edit(point);
    cx.current
        .mode
        .rates
        .run(point, registers)
        .outputs()
        .try_fold(0.0, |most, rate| rate.is_finite().then(|| rate.abs().max(most)))
}

/// A switch's function, and its derivative in time.
pub(super) fn value_and_rate(cx: &mut Context<'_>, switch: usize, values: &Values) -> [f64; 2] {
    let Buffers { registers, samples: rates, .. } = &mut *cx.buffers;
    rates.clear();
    rates.extend(cx.current.mode.rates.run(values, registers).outputs().chain([1.0]));
    let mut function = cx.equations.switches[switch].program.run(values, registers);
    function.differentiate(0);
    [function.output(0), function.gradient().filter_map(|(input, slope)| Some(slope * rates.get(input)?)).sum()]
}

/// Fails if the branch that begins a `delay` past a switch has a pole there, which the delay would skip.
#[cold]
pub(super) fn check_for_pole(cx: &mut Context<'_>, switch: usize, delay: f64, draft: &Draft<'_>) -> Result<()> {
    let Buffers { pole_test, pole_field: buffers, .. } = &mut *cx.buffers;
    let start = Start::after_jump(draft.run.time, draft.values(), draft.run.way);
    let field = &mut ModeField { equations: cx.equations, mode: &cx.current.mode, start: start.values, buffers };
    let verdict = pole_test.check(field, &start, &draft.run.history, delay);
    verdict.map_err(|stall| match (stall, stall.explain()) {
        (Stall::Pole(quantity), _) => describe(
            cx.current,
            quantity,
            &format!("has a pole at the switch `{}`", cx.equations.watch_name(cx.equations.switch_watch(switch))),
        ),
        (_, (quantity, predicate)) => describe(cx.current, quantity, predicate),
    })
}
