//! Switches whose functions stay on zero, as `min(t, 1) - 1` does from 1 on. Their side is then 0.

use super::context::{Buffers, Context};
use crate::events::{ROUNDING_MARGIN, Side};
use crate::lower::Watched;
use crate::model::Values;
use crate::numeric::{SPEED_RESOLUTION, TINY};

/// The ratio of two distances from zero at which a rate is compared: enough for a power law to show.
const SPACING: f64 = 1e6;

/// A rate that vanishes as the distance to this power or less takes a state to zero in finite time. The limit is 1.
const HIGHEST_ARRIVING_POWER: f64 = 0.97;

/// The switch that a watch is the function of, unless that slides and the watch is its weight.
fn switch(cx: &Context<'_>, watch: usize, values: &Values) -> Option<usize> {
    let &Watched::Switch(index) = cx.equations.watched.get(watch)? else { return None };
    (!values.is_set(cx.equations.switches[index].sliding)).then_some(index)
}

/// The derivative in time of a watch at some values, once they are edited. It is 0 where its terms cancel.
pub(super) fn rate(cx: &mut Context<'_>, watch: usize, values: &Values, edit: impl FnOnce(&mut [f64])) -> f64 {
    let (mode, Buffers { registers, samples: rates, point, .. }) = (&cx.current.mode, &mut *cx.buffers);
    values[..].clone_into(point);
    edit(point);
    let Some(program) = mode.watch_program(cx.equations, watch) else { return f64::NAN };
    rates.clear();
    rates.extend(mode.rates.run(point, registers).outputs().chain([1.0]));
    let mut function = program.run(point, registers);
    function.differentiate(0);
    let terms =
        || function.gradient().filter(|it| it.1 != 0.0).filter_map(|(input, slope)| Some(slope * rates.get(input)?));
    let (rate, size): (f64, f64) = (terms().sum(), terms().map(f64::abs).sum());
    if rate.abs() <= SPEED_RESOLUTION * size && size.is_finite() { 0.0 } else { rate }
}

/// Whether a watch is the function of a switch, and stands still at these values.
pub(super) fn is_still(cx: &mut Context<'_>, watch: usize, values: &Values) -> bool {
    switch(cx, watch, values).is_some() && rate(cx, watch, values, |_| ()) == 0.0
}

/// Whether a switch's function that stands still on zero is truly there, and stays under the branch for zero.
///
/// One that has crossed is there. One that has only come ever closer, as `1 - x` does under `x' = 1 - x`, is not,
/// even when no float can tell.
pub(super) fn rests(cx: &mut Context<'_>, watch: usize, values: &Values, side: &Side, follows_jump: bool) -> bool {
    let Some(index) = switch(cx, watch, values) else { return false };
    let switch = &cx.equations.switches[index];
    if cx.current.mode.held_switches.contains(&index) {
        return true;
    }
    if rate(cx, watch, values, |point| point[switch.latch.0] = 0.0) != 0.0 {
        return false;
    }
    if !side.state.is_clear {
        return true;
    }
    let Some((state, shift)) = shift(cx, index, values, SPACING) else { return follows_jump };
    let shift = f64::from(side.state.sign) * shift;
    let [near, far] = [1.0, SPACING].map(|distance| rate(cx, watch, values, |point| point[state] += distance * shift));
    if far == 0.0 { follows_jump } else { (far / near).log(SPACING) <= HIGHEST_ARRIVING_POWER }
}

/// The state that a switch's function depends on most, and the change of it that raises the function by some `bands`.
pub(super) fn shift(cx: &mut Context<'_>, switch: usize, values: &Values, bands: f64) -> Option<(usize, f64)> {
    let mut function = cx.run(&cx.equations.switches[switch].program, values);
    let rise = (bands * ROUNDING_MARGIN * function.differentiate(0)).max(TINY);
    let slopes = function.gradient().filter(|&(input, slope)| input < values.state().len() && slope != 0.0);
    slopes.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).map(|(state, slope)| (state, rise / slope))
}
