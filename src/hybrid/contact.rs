//! Resting contact: how it begins and ends. A surface's index is also that of its watch.

use super::context::Context;
use super::surface::{linked_contacts, normal_speeds, touch};
use super::{friction, latches};
use crate::constraint::{ConstraintSet, DEPENDENT, Floats};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{Draft, SideChange};
use crate::record::{ChangeKind, Subject};

/// Each solve for the normal speeds gains at least four digits, as [`DEPENDENT`] leaves them, so four would do. This is twice that.
const MOST_SOLVES: usize = 8;

/// Lays a body on a surface that it would otherwise sink into. If the normal depends on those of other contacts, one of
/// them must give way.
pub(super) fn begin(cx: &mut Context<'_>, index: usize, draft: &mut Draft<'_>) -> Result<()> {
    release_disturbed(cx, draft);
    let others = linked_contacts(cx.equations, &[index], draft.values());
    if !others.is_empty() {
        // The new normal is split into multiples of the others, and a remainder.
        let equations = cx.equations;
        let (set, new) = (normal_speeds(cx, &others, draft.values())?.0, touch(cx, index, draft.values())?);
        let (shares, explained) = set.decompose(new.row);
        if new.mobility - explained <= DEPENDENT * new.mobility {
            let size = |place: usize| shares[place] * set.rows[place].response_to(&set.rows[place]).sqrt();
            let Some(place) = (0..others.len()).find(|&place| size(place) > (DEPENDENT * new.mobility).sqrt()) else {
                let names = name_list(others.iter().chain([&index]).map(|&surface| equations.watch_name(surface)));
                return Err(Error::new(
                    ErrorKind::Ambiguous,
                    format!("the surfaces {names} crush the body between them"),
                ));
            };
            end(cx, others[place], draft);
        }
    }
    stop_on(cx, &[index], draft)
}

/// Lays bodies on all of some closed gaps, of which any may be contacts already, and lets go of other disturbed ones.
pub(super) fn settle(cx: &mut Context<'_>, surfaces: &[usize], draft: &mut Draft<'_>) -> Result<()> {
    // Once the contacts are settled, what the impacts have done to a slide could no longer be told from its drift.
    if !cx.current.mode.key.sliding.is_empty() {
        latches::update(cx, true, draft);
    }
    release_disturbed_except(cx, surfaces, draft);
    stop_on(cx, surfaces, draft)
}

/// Takes away the normal speeds on some surfaces and on the contacts linked to them, with one impulse each. A surface
/// whose normal depends on those before it needs none, and becomes no contact.
fn stop_on(cx: &mut Context<'_>, surfaces: &[usize], draft: &mut Draft<'_>) -> Result<()> {
    let (equations, mut all) = (cx.equations, linked_contacts(cx.equations, surfaces, draft.values()));
    let resolution = friction::speed_resolution(cx, surfaces, draft)?;
    if let ([], &[index]) = (&all[..], surfaces) {
        touch(cx, index, draft.values())?.row.enforce(draft.values_mut().state_mut());
    } else {
        all.extend(surfaces);
        all.sort_by_key(|&index| !draft.values().is_set(equations.surfaces[index].resting));
        while let Some(place) = first_dependent(&normal_speeds(cx, &all, draft.values())?.0) {
            let index = all.remove(place);
            if draft.values().is_set(equations.surfaces[index].resting) {
                end(cx, index, draft);
            }
        }
        for solves in 0..MOST_SOLVES {
            match normal_speeds(cx, &all, draft.values())? {
                (_, true) if solves > 0 => break,
                (set, _) => set.enforce(draft.values_mut().state_mut()),
            }
        }
    }
    for &index in surfaces.iter().filter(|index| all.is_empty() || all.contains(index)) {
        let surface = &equations.surfaces[index];
        if !draft.values().is_set(surface.resting) {
            draft.set_mode(surface.resting, true);
            draft.restart_watch(index, 1, 0.0);
            draft.report(ChangeKind::ContactBegan, Subject::Surface(surface.event));
        }
    }
    friction::follow_disturbances(cx, resolution, draft)?;
    draft.note_settled_contacts();
    Ok(())
}

fn first_dependent(set: &ConstraintSet<f64>) -> Option<usize> {
    let pivots = set.solve(&mut Floats).pivots;
    set.rows.iter().zip(pivots).position(|(row, pivot)| pivot <= DEPENDENT * row.response_to(row))
}

pub(super) fn end(cx: &mut Context<'_>, index: usize, draft: &mut Draft<'_>) {
    let surface = &cx.equations.surfaces[index];
    // Drift during the contact is not penetration, but a `set` since then may be.
    let drift = cx.run(&surface.program, draft.settled_values()).output(0);
    draft.set_mode(surface.resting, false);
    draft.restart_watch(index, 1, 2.0 * drift.abs());
    friction::release(cx.equations, index, draft);
    draft.report(ChangeKind::ContactEnded, Subject::Surface(surface.event));
}

/// Ends each contact whose gap or normal speed a jump has changed, or whose condition no longer holds.
pub(super) fn release_disturbed(cx: &mut Context<'_>, draft: &mut Draft<'_>) {
    release_disturbed_except(cx, &[], draft);
}

fn release_disturbed_except(cx: &mut Context<'_>, kept: &[usize], draft: &mut Draft<'_>) {
    let any_rests = cx.equations.resting(draft.values()).next().is_some();
    for (index, surface) in cx.equations.surfaces.iter().enumerate().take_while(|_| any_rests) {
        if !draft.values().is_set(surface.resting) || kept.contains(&index) {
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
