//! What a closing gap comes to, and the bounce.

use super::context::Context;
use super::hops::{LEAST_HOP, find_least_speeds};
use super::surface::{Touch, tangent, touch};
use super::{contact, friction};
use crate::constraint::{Row, coulomb};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Approach, ClosedGap, Crossing, Draft, GapVerdict, Impact, Repetition, RunState, SideChange};
use crate::numeric::SPEED_RESOLUTION;
use crate::record::Impulse;

pub(super) fn cross_gap(cx: &mut Context<'_>, crossing: Crossing, draft: &mut Draft<'_>) -> Result<GapVerdict> {
    let (equations, index, run) = (cx.equations, crossing.watch, draft.run);
    let (surface, name) = (&equations.surfaces[index], equations.watch_name(index));
    let has_died_out =
        crossing.approach == Approach::Sinking || run.sides[index].repeats.has_reached(Repetition::Stuck);
    let must_rest = surface.is_limit || has_died_out;
    let is_slow = must_rest || crossing.approach == Approach::Immediate;
    let allows_rest =
        is_slow && surface.allows_contact.as_ref().is_none_or(|it| cx.run(it, &run.values).output(0) == 1.0);
    if !allows_rest && !cx.rules().is_enabled(surface.event, run)? {
        return Ok(GapVerdict::Passes);
    }
    // The chain of impacts will look at its speed.
    if crossing.approach == Approach::Clear && !must_rest {
        return Ok(GapVerdict::Strikes);
    }
    let touch = touch(cx, index, &run.values)?;
    touch.check_normal(name)?;
    if crossing.approach == Approach::Jumped {
        return check_depth(cx, index, draft).map(|()| GapVerdict::Rests);
    }
    let (speed, mut gap) = (-run.way * touch.row.residual, [ClosedGap { watch: index, ..ClosedGap::default() }]);
    let is_at_rest = must_rest || touch.approach(run.way) <= 0.0;
    match is_at_rest || find_least_speeds(cx, run, &mut gap).map(|()| speed <= gap[0].least_speed)? {
        true => contact::begin(cx, index, draft).map(|()| GapVerdict::Rests),
        false => Ok(GapVerdict::Strikes),
    }
}

/// A body may be found behind a surface by the errors of its position: from the step, from a switch in the gap that it
/// overshot, or from being put back on another surface. It then carries that error. Any deeper, and the run fails.
fn check_depth(cx: &mut Context<'_>, index: usize, draft: &mut Draft<'_>) -> Result<()> {
    let (equations, run, mut position_error) = (cx.equations, draft.run, 0.0_f64);
    for &other in equations.surfaces[index].velocity.iter().flat_map(|&state| &equations.pushers[state]) {
        let touch = touch(cx, other, &run.values)?;
        position_error = position_error.max(touch.position_error(&run.sides[other]));
    }
    let touch = touch(cx, index, &run.values)?;
    if -touch.gap <= LEAST_HOP * position_error * touch.slope() + touch.rate_error * run.history.proposed {
        draft.change_side(index, SideChange::Widen(-2.0 * touch.gap));
        return Ok(());
    }
    let name = equations.watch_name(index);
    let message = format!("the body is behind the surface `{name}`, whose gap is {:?}", touch.gap);
    Err(Error::new(ErrorKind::Penetration, message).about(name))
}

/// Keeps the surfaces that the body is in front of, adds those that it rests on, and leaves out those that cannot bounce.
pub(super) fn closed_gaps(cx: &mut Context<'_>, run: &RunState, gaps: &mut Vec<ClosedGap>) -> Result<()> {
    let equations = cx.equations;
    gaps.retain(|gap| gap.watch < equations.surfaces.len() && run.sides[gap.watch].state.sign > 0);
    gaps.extend(equations.resting(&run.values).map(|watch| ClosedGap { watch, ..ClosedGap::default() }));
    gaps.sort_unstable_by_key(|gap| gap.watch);
    gaps.dedup_by_key(|gap| gap.watch);
    let mut rules = cx.rules();
    for place in (0..gaps.len()).rev() {
        let surface = &equations.surfaces[gaps[place].watch];
        if surface.is_limit || !rules.is_enabled(surface.event, run)? {
            gaps.remove(place);
        }
    }
    // A body on one surface shows by itself when its hops are too small: they no longer leave the band.
    if gaps.len() > 1 { find_least_speeds(cx, run, gaps) } else { Ok(()) }
}

/// Whether the rate of a gap is too small to tell from what rounding has left of the chain.
fn is_still(touch: &Touch<'_>, gap: &ClosedGap, run: &RunState) -> bool {
    touch.row.residual.abs() <= gap.least_speed
        || touch.approach(run.way).abs() <= SPEED_RESOLUTION * run.impacts.hardest
}

/// None unless the gap is closed and approaches.
pub(super) fn strike(cx: &mut Context<'_>, gap: ClosedGap, draft: &mut Draft<'_>) -> Option<Result<Impact>> {
    let (equations, run, index, name) = (cx.equations, draft.run, gap.watch, cx.equations.watch_name(gap.watch));
    let is_resting = run.values.is_set(cx.equations.surfaces[index].resting);
    // The drift of a contact is no approach.
    if is_resting && !contact::is_disturbed(cx, index, draft) {
        return None;
    }
    let touch = match touch(cx, index, &run.values).and_then(|touch| touch.check_normal(name).map(|()| touch)) {
        Ok(touch) => touch,
        Err(error) => return Some(Err(error)),
    };
    // A callback may have moved the body away.
    let is_open = !is_resting && !touch.is_closed(&run.sides[index]);
    let is_leaving = touch.approach(run.way) < 0.0;
    if is_open || is_leaving || is_still(&touch, &gap, run) {
        return None;
    }
    let surface = &equations.surfaces[index];
    let impact = match surface.friction.as_deref() {
        None => bounce(&touch, None, name, draft),
        Some(rough) => {
            let mut row = std::mem::take(&mut cx.buffers.tangent);
            let impact = friction::check_forward(equations, index, run)
                .and_then(|()| tangent(cx, index, rough, &run.values, &mut row))
                .and_then(|_| bounce(&self::touch(cx, index, &run.values)?, Some(&row), name, draft));
            cx.buffers.tangent = row;
            impact
        }
    };
    let is_plain = equations.rules[surface.event].assigned.is_empty();
    Some(impact.and_then(
        |impact| if is_plain { Ok(impact) } else { cx.rules().assign(surface.event, draft).map(|()| impact) },
    ))
}

/// Reverses the rate of the gap, and scales it by the restitution. A rough surface comes with the row of its slip.
fn bounce(touch: &Touch<'_>, tangent: Option<&Row<f64>>, name: &str, draft: &mut Draft<'_>) -> Result<Impact> {
    let way = draft.run.way;
    let rebound = if way > 0.0 { touch.restitution } else { touch.restitution.recip() };
    let raise = -(1.0 + rebound) * touch.row.residual;
    let mut impulse = Impulse { normal: raise / touch.mobility, friction: 0.0 };
    if !impulse.normal.is_finite() {
        let (kind, fault) = match rebound.is_finite() {
            true => (ErrorKind::Singular, "has no normal here"),
            false => (ErrorKind::Invalid, "has restitution 0, which a backward run cannot undo"),
        };
        return Err(Error::new(kind, format!("the surface `{name}` {fault}")).about(name));
    }
    if let Some(tangent) = tangent {
        [impulse.normal, impulse.friction] =
            coulomb::impulses(touch.row, tangent, raise, touch.friction).ok_or_else(|| friction::paradox(name))?;
        tangent.push(impulse.friction, draft.values_mut().state_mut());
    }
    touch.row.push(impulse.normal, draft.values_mut().state_mut());
    Ok(Impact {
        impulse,
        approach: touch.approach(way),
        loss: (1.0 - rebound).max(0.0),
        rebounds: rebound > SPEED_RESOLUTION,
    })
}

/// Lays the bodies on the gaps that are still. An elastic chain leaves them as they are, unless one of those approaches.
pub(super) fn end_chain(cx: &mut Context<'_>, has_collapsed: bool, draft: &mut Draft<'_>) -> Result<()> {
    let (run, chain) = (draft.run, &draft.run.impacts);
    let (mut still, mut must_settle) = (std::mem::take(&mut cx.buffers.surfaces), false);
    still.clear();
    for gap in &chain.closed {
        let is_resting = run.values.is_set(cx.equations.surfaces[gap.watch].resting);
        let (touch, side) = (touch(cx, gap.watch, &run.values)?, &run.sides[gap.watch]);
        // In a collapse a gap may go a pass without an impact, while its neighbours take their turn.
        let is_active = has_collapsed && gap.last_struck.is_some_and(|pass| pass + 1 >= chain.passes);
        let approaches = touch.approach(run.way) > SPEED_RESOLUTION * chain.hardest;
        let is_involved = is_resting || approaches || gap.last_struck.is_some();
        if is_involved
            && (is_resting || touch.is_closed(side))
            && (is_active || approaches || is_still(&touch, gap, run))
        {
            must_settle |= approaches || gap.loss > 0.0;
            still.push(gap.watch);
        }
        if gap.least_speed > 0.0 && gap.last_struck.is_some() {
            draft.change_side(gap.watch, SideChange::Widen(side.coarsest_error));
        }
    }
    let settled = if must_settle { contact::settle(cx, &still, draft) } else { Ok(()) };
    cx.buffers.surfaces = still;
    settled
}
