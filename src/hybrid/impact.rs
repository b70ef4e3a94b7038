//! What a closing gap comes to, and Newton's law of impact.

use super::contact;
use super::context::Context;
use super::rules::Rules;
use super::surface::{Touch, touch};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Approach, Crossing, Draft, GapVerdict, Impact, Repetition, RunState, SideChange};
use crate::numeric::SPEED_RESOLUTION;

pub(super) fn cross_gap(cx: &mut Context<'_>, crossing: Crossing, draft: &mut Draft<'_>) -> Result<GapVerdict> {
    let (equations, index, run) = (cx.equations, crossing.watch, draft.run);
    let (surface, name) = (&equations.surfaces[index], equations.watch_name(index));
    if !(Rules { equations, registers: &mut cx.buffers.registers }).is_enabled(surface.event, &run.values)? {
        return Ok(GapVerdict::Passes);
    }
    let has_died_out =
        crossing.approach == Approach::Sinking || run.sides[index].repeats.has_reached(Repetition::Stuck);
    let must_rest = surface.is_limit || has_died_out;
    // The chain of impacts will look at its speed.
    if crossing.approach == Approach::Clear && !must_rest {
        return Ok(GapVerdict::Strikes);
    }
    let touch = touch(cx, index, &run.values)?;
    touch.check_normal(name)?;
    if crossing.approach == Approach::Jumped {
        let message = format!("the body is behind the surface `{name}`, whose gap is {:?}", touch.gap);
        return Err(Error::new(ErrorKind::Penetration, message).about(name));
    }
    match must_rest || touch.approach(run.way) <= 0.0 {
        true => contact::begin(cx, index, true, draft).map(|()| GapVerdict::Rests),
        false => Ok(GapVerdict::Strikes),
    }
}

/// Keeps the surfaces that the body is in front of, adds those that it rests on, and leaves out those that cannot bounce.
pub(super) fn closed_gaps(mut rules: Rules<'_>, run: &RunState, gaps: &mut Vec<(usize, bool)>) -> Result<()> {
    let equations = rules.equations;
    gaps.retain(|&(watch, _)| watch < equations.surfaces.len() && run.sides[watch].state.sign > 0);
    gaps.extend(equations.resting(&run.values).map(|index| (index, false)));
    gaps.sort_unstable();
    gaps.dedup();
    for place in (0..gaps.len()).rev() {
        let surface = &equations.surfaces[gaps[place].0];
        if surface.is_limit || !rules.is_enabled(surface.event, &run.values)? {
            gaps.remove(place);
        }
    }
    Ok(())
}

/// None unless the gap is closed and approaches.
pub(super) fn strike(cx: &mut Context<'_>, index: usize, draft: &mut Draft<'_>) -> Option<Result<Impact>> {
    let (run, name) = (draft.run, cx.equations.watch_name(index));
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
    let is_still = touch.approach(run.way) <= SPEED_RESOLUTION * run.impacts.hardest;
    (!is_open && !is_still).then(|| bounce(&touch, name, draft))
}

/// Reverses the rate of the gap, and scales it by the restitution.
fn bounce(touch: &Touch<'_>, name: &str, draft: &mut Draft<'_>) -> Result<Impact> {
    let way = draft.run.way;
    let rebound = if way > 0.0 { touch.restitution } else { touch.restitution.recip() };
    let impulse = -(1.0 + rebound) * touch.row.residual / touch.mobility;
    if !impulse.is_finite() {
        let (kind, fault) = match rebound.is_finite() {
            true => (ErrorKind::Singular, "has no normal here"),
            false => (ErrorKind::Invalid, "has restitution 0, which a backward run cannot undo"),
        };
        return Err(Error::new(kind, format!("the surface `{name}` {fault}")).about(name));
    }
    touch.row.push(impulse, draft.values_mut().state_mut());
    Ok(Impact { approach: touch.approach(way), loses_energy: rebound < 1.0, rebounds: rebound > SPEED_RESOLUTION })
}

/// A surface that was struck and is not being left is being rested on.
pub(super) fn end_chain(cx: &mut Context<'_>, has_collapsed: bool, draft: &mut Draft<'_>) -> Result<()> {
    let (run, chain) = (draft.run, &draft.run.impacts);
    let struck = || chain.closed.iter().filter(|gap| gap.1).map(|gap| gap.0);
    for index in struck().take_while(|_| chain.has_lost_energy) {
        let touch = touch(cx, index, draft.values())?;
        let is_still = has_collapsed || touch.approach(run.way).abs() <= SPEED_RESOLUTION * chain.hardest;
        if is_still && touch.is_closed(&run.sides[index]) {
            contact::begin(cx, index, false, draft)?;
        }
    }
    // Surfaces that strike one body together resolve its hops no better than the coarsest of them does. Otherwise a
    // ball could rattle for ever on a floor at 0, under one at height 1 that falls without its position changing.
    let surfaces = &cx.equations.surfaces;
    for (index, other) in struck().flat_map(|index| struck().map(move |other| (index, other))) {
        if index != other && surfaces[index].shares_a_body_with(&surfaces[other]) {
            let least_hop = touch(cx, other, draft.values()).map(|other| other.gap_error / other.mobility.sqrt())?;
            let error = least_hop * touch(cx, index, draft.values())?.mobility.sqrt();
            draft.change_side(index, SideChange::Widen(error));
        }
    }
    Ok(())
}
