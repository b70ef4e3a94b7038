//! Resting contact: how it begins and ends. A surface's index is also that of its watch.

use super::context::Context;
use super::surface::touch;
use crate::constraint::{ConstraintSet, Floats};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{Draft, SideChange};
use crate::lower::Equations;
use crate::model::Values;
use crate::record::{ChangeKind, Subject};

/// A normal that others account for to within this share of its square adds no constraint of its own. That leaves four
/// digits of the remainder, and limits the ratio of masses in contact to its inverse.
const DEPENDENT: f64 = 1e-12;

/// Each solve for the normal speeds gains at least those four digits, so four would do. This is twice that.
const MOST_SOLVES: usize = 8;

/// A switch is passed by its own rounding error, which at a steep kink is up to this many of the gap's.
const KINK_MARGIN: f64 = 64.0;

/// Lays the body on a surface, taking away what is left of its normal speed. `is_sinking` says that it would otherwise
/// go through, so that if the normal depends on those of other contacts, one of them must give way.
pub(super) fn begin(cx: &mut Context<'_>, index: usize, is_sinking: bool, draft: &mut Draft<'_>) -> Result<()> {
    release_disturbed(cx, draft);
    let others = linked_contacts(cx.equations, index, draft.values());
    if others.is_empty() {
        touch(cx, index, draft.values())?.row.enforce(draft.values_mut().state_mut());
    } else if !join(cx, index, others, is_sinking, draft)? {
        return Ok(());
    }
    let surface = &cx.equations.surfaces[index];
    if !draft.values().is_set(surface.resting) {
        draft.set_mode(surface.resting, true);
        draft.restart_watch(index, 1, 0.0);
        draft.report(ChangeKind::ContactBegan, Subject::Surface(surface.event));
    }
    draft.note_settled_contacts();
    Ok(())
}

/// The resting contacts that share a velocity with a surface, directly or through each other.
fn linked_contacts(equations: &Equations, index: usize, values: &Values) -> Vec<usize> {
    let mut linked: Vec<usize> = Vec::new();
    let (surfaces, mut from, mut next) = (&equations.surfaces, Some(index), 0);
    while let Some(current) = from {
        for other in equations.resting(values).filter(|&other| other != index) {
            if surfaces[other].shares_a_body_with(&surfaces[current]) && !linked.contains(&other) {
                linked.push(other);
            }
        }
        (from, next) = (linked.get(next).copied(), next + 1);
    }
    linked
}

/// The rows for the normal speeds on some surfaces, and whether all of those are zero to rounding.
fn normal_speeds(cx: &mut Context<'_>, surfaces: &[usize], values: &Values) -> Result<(ConstraintSet<f64>, bool)> {
    let (mut rows, mut are_zero) = (Vec::new(), true);
    for &index in surfaces {
        let touch = touch(cx, index, values)?;
        are_zero &= touch.row.residual.abs() <= touch.rate_error;
        rows.push(touch.row.clone());
    }
    Ok((ConstraintSet { rows }, are_zero))
}

/// Brings a surface to rest together with other contacts. Returns whether it becomes a contact of its own.
fn join(
    cx: &mut Context<'_>,
    index: usize,
    mut others: Vec<usize>,
    is_sinking: bool,
    draft: &mut Draft<'_>,
) -> Result<bool> {
    let equations = cx.equations;
    let ambiguous = |others: &[usize], fault: &str| {
        let names = name_list(others.iter().chain([&index]).map(|&surface| equations.watch_name(surface)));
        Error::new(ErrorKind::Ambiguous, format!("the surfaces {names} {fault}"))
    };
    // The new normal is split into multiples of the others, and a remainder.
    let (set, new) = (normal_speeds(cx, &others, draft.values())?.0, touch(cx, index, draft.values())?);
    let shares = set.cancel(&mut Floats, set.rows.iter().map(|row| -row.response_to(new.row))).multipliers;
    if !shares.iter().all(|share| share.is_finite()) {
        return Err(ambiguous(&others, "have no unique contact forces"));
    }
    let explained: f64 = set.rows.iter().zip(&shares).map(|(row, share)| share * new.row.response_to(row)).sum();
    if new.mobility - explained <= DEPENDENT * new.mobility {
        if !is_sinking {
            return Ok(false);
        }
        let size = |place: usize| shares[place] * set.rows[place].response_to(&set.rows[place]).sqrt();
        let yielding = (0..others.len()).find(|&place| size(place) > DEPENDENT.sqrt() * new.mobility.sqrt());
        let yielding = yielding.ok_or_else(|| ambiguous(&others, "crush the body between them"))?;
        end(cx, others.remove(yielding), draft);
    }
    others.push(index);
    for solves in 0..MOST_SOLVES {
        match normal_speeds(cx, &others, draft.values())? {
            (_, true) if solves > 0 => break,
            (set, _) => set.enforce(draft.values_mut().state_mut()),
        }
    }
    Ok(true)
}

pub(super) fn end(cx: &mut Context<'_>, index: usize, draft: &mut Draft<'_>) {
    let surface = &cx.equations.surfaces[index];
    // Drift during the contact is not penetration, but a `set` since then may be.
    let drift = cx.run(&surface.program, draft.settled_values()).output(0);
    draft.set_mode(surface.resting, false);
    draft.restart_watch(index, 1, 2.0 * drift.abs());
    draft.report(ChangeKind::ContactEnded, Subject::Surface(surface.event));
}

/// Ends each contact whose gap or normal speed a jump has changed, or whose condition no longer holds.
pub(super) fn release_disturbed(cx: &mut Context<'_>, draft: &mut Draft<'_>) {
    let any_rests = cx.equations.resting(draft.values()).next().is_some();
    for (index, surface) in cx.equations.surfaces.iter().enumerate().take_while(|_| any_rests) {
        if !draft.values().is_set(surface.resting) {
            continue;
        }
        if surface.holds_contact.as_ref().is_some_and(|holds| cx.run(holds, draft.values()).output(0) == 0.0) {
            end(cx, index, draft);
            draft.change_side(index, SideChange::LeaveTo(-1));
        } else if is_disturbed(cx, index, draft) {
            end(cx, index, draft);
        }
    }
}

/// Whether the jumps of this instant have changed the gap or its rate by more than rounding.
pub(super) fn is_disturbed(cx: &mut Context<'_>, index: usize, draft: &Draft<'_>) -> bool {
    let [Some(before), Some(after)] = [draft.settled_values(), draft.values()].map(|values| {
        let touch = touch(cx, index, values).ok()?;
        Some([(touch.gap, touch.gap_error), (touch.row.residual, touch.rate_error)])
    }) else {
        return false;
    };
    before.iter().zip(after).any(|(before, after)| (after.0 - before.0).abs() > before.1 + after.1)
}

/// Where a gap has changed its branch, the new one may start a little behind, and that must not count as penetration.
pub(super) fn widen_at_kinks(cx: &mut Context<'_>, draft: &mut Draft<'_>) -> Result<()> {
    for (index, surface) in cx.equations.surfaces.iter().enumerate() {
        if surface.has_switches && !draft.values().is_set(surface.resting) {
            let old_error = touch(cx, index, &draft.run.anchor)?.gap_error;
            let touch = touch(cx, index, draft.values())?;
            if -touch.gap <= KINK_MARGIN * (old_error + touch.gap_error) + touch.rate_error * draft.run.history.used {
                draft.change_side(index, SideChange::Widen(-2.0 * touch.gap));
            }
        }
    }
    Ok(())
}
