//! Each step drifts off the contacts and slides by its error. This projects the state back, before the next.

use super::context::Context;
use super::surface::touch;
use super::{friction, sliding};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Draft, Jump, ROUNDING_MARGIN, SideChange};
use crate::model::Values;

pub(super) fn remove(cx: &mut Context<'_>, draft: &mut Draft<'_>) -> Result<()> {
    let key = &cx.current.mode.key;
    for &index in &cx.current.mode.grips.sticking.0 {
        cx.equations
            .friction(index)
            .map_or(Ok(()), |(it, _)| friction::stop_slip(cx, index, it, draft.values_mut()))?;
    }
    key.resting.iter().try_for_each(|&index| return_to_contact(cx, index, draft.values_mut()))?;
    (0..key.sliding.len()).for_each(|place| return_to_slide(cx, place, draft.values_mut()));
    check_slides_are_unique(cx, draft.values())?;
    if let Some(index) = friction::jammed(cx, draft.values(), 0.0) {
        return Err(friction::paradox(cx.equations.watch_name(index)));
    }
    if draft.run.jump != Jump::None {
        widen_by_correction(cx, draft);
    }
    Ok(())
}

/// Corrects the gap, and then its rate.
fn return_to_contact(cx: &mut Context<'_>, index: usize, values: &mut Values) -> Result<()> {
    let surface = &cx.equations.surfaces[index];
    let touch = touch(cx, index, values)?;
    let (shift, state) = (-touch.gap / touch.mobility, values.state_mut());
    // Correcting what is only rounding would shake a body whose own position is finer than that of the other.
    if !surface.is_limit && shift.is_finite() && ROUNDING_MARGIN * touch.gap.abs() > touch.gap_error {
        for (&position, &(_, component)) in surface.coordinates.iter().zip(&touch.row.direction) {
            state[position] += shift * component;
        }
    }
    touch.row.enforce(state);
    Ok(())
}

/// Where the sides hardly differ, a Newton step would fling the state far away, and is undone.
fn return_to_slide(cx: &mut Context<'_>, place: usize, values: &mut Values) {
    let mode = &cx.current.mode;
    values.state().clone_into(&mut cx.buffers.point);
    let (row, rounding) = sliding::row(cx, mode, place, values);
    let allowed = row.residual.abs() + rounding;
    row.enforce(values.state_mut());
    let is_closer = cx.run(&cx.equations.switches[mode.key.sliding[place]].program, values).output(0).abs() <= allowed;
    if !is_closer {
        values.state_mut().copy_from_slice(&cx.buffers.point);
    }
}

fn check_slides_are_unique(cx: &mut Context<'_>, values: &Values) -> Result<()> {
    let (equations, mode) = (cx.equations, &cx.current.mode);
    for (switch, sides) in &mode.jumping_switches {
        let sides = cx.run(sides, values);
        if sides.outputs().any(|side| side != sides.output(0) && side.is_finite()) {
            let name = equations.watch_name(equations.switch_watch(*switch));
            let message = format!("the switch `{name}` jumps across a slide, in too many ways to follow both sides");
            return Err(Error::new(ErrorKind::Ambiguous, message));
        }
    }
    for interaction in &mode.interactions {
        let mut evaluation = cx.run(&interaction.excess, values);
        let folded = f64::EPSILON * evaluation.outputs().skip(1).map(f64::abs).sum::<f64>();
        if evaluation.output(0).abs() > ROUNDING_MARGIN * (evaluation.differentiate(0) + folded) {
            return Err(sliding::not_unique(equations, &interaction.switches));
        }
    }
    Ok(())
}

/// The correction may push a watch that has just crossed back across zero, and that must not count as a crossing.
fn widen_by_correction(cx: &mut Context<'_>, draft: &mut Draft<'_>) {
    let (run, watches, buffers) = (draft.run, &cx.current.mode.watches, &mut *cx.buffers);
    buffers.samples.clear();
    buffers.samples.extend(watches.run(&run.values, &mut buffers.registers).outputs());
    let corrected = watches.run(draft.values(), &mut buffers.registers);
    for (watch, (after, before)) in corrected.outputs().zip(&buffers.samples).enumerate() {
        let (side, shift) = (&run.sides[watch], (after - before).abs());
        if after * f64::from(side.state.sign) < 0.0 && shift.is_finite() {
            draft.change_side(watch, SideChange::Widen(side.carried_error + shift));
        }
    }
}
