//! The speed below which a hop is lost in the rounding of the positions.

use super::context::Context;
use super::surface::touch;
use crate::error::Result;
use crate::events::{ClosedGap, RunState};
use crate::lower::ModeKey;

/// A hop is lost in rounding unless it is this many times the error of the gap. Putting a body back on one surface
/// moves it by that error, which gives it the energy for a hop of a few times as much on the next.
pub(super) const LEAST_HOP: f64 = 64.0;

/// Surfaces that meet one body resolve its hops no better than the coarsest of them does, and the strongest force on
/// any of them may press on all. Otherwise a ball could rattle for ever in a corner, or under another.
pub(super) fn find_least_speeds(cx: &mut Context<'_>, run: &RunState, gaps: &mut [ClosedGap]) -> Result<()> {
    let Some(free) = cx.modes.map(|modes| modes.get(cx.equations, &ModeKey::default())) else { return Ok(()) };
    let (mut rates, mut worst) = (std::mem::take(&mut cx.buffers.samples), std::mem::take(&mut cx.buffers.point));
    rates.clear();
    rates.extend(cx.run(&free.mode.rates, &run.values).outputs());
    // For each velocity, the greatest error of position and the greatest acceleration along any normal that it is in.
    worst.clear();
    worst.resize(2 * rates.len(), 0.0);
    let (errors, accelerations) = worst.split_at_mut(rates.len());
    for gap in &mut *gaps {
        let touch = touch(cx, gap.watch, &run.values)?;
        let slope = touch.slope();
        let acceleration = touch.row.gradient.iter().map(|&(state, normal)| (normal * rates[state]).abs()).sum::<f64>();
        for &(state, _) in &touch.row.gradient {
            errors[state] = errors[state].max(touch.position_error(&run.sides[gap.watch]));
            accelerations[state] = accelerations[state].max(acceleration / slope);
        }
        gap.least_speed = slope;
    }
    for gap in gaps {
        let most =
            |of: &[f64]| cx.equations.surfaces[gap.watch].velocity.iter().fold(0.0, |most, &it| of[it].max(most));
        let speed = gap.least_speed * (2.0 * LEAST_HOP * most(errors)).sqrt() * most(accelerations).sqrt();
        gap.least_speed = if speed.is_finite() { speed } else { 0.0 };
    }
    (cx.buffers.samples, cx.buffers.point) = (rates, worst);
    Ok(())
}
