//! Friction at resting contacts: which stick, which slip, and which way.
//!
//! As with the contacts themselves, a guess is tried and then corrected. A slip that comes to zero sticks, and a contact
//! that needs more friction than it has breaks away.

use super::context::Context;
use super::hops::find_least_speeds;
use super::on_zero;
use super::surface::{linked_contacts, normal_speeds, tangent, touch};
use crate::constraint::{ConstraintSet, DEPENDENT, Row};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{ClosedGap, Draft, ROUNDING_MARGIN, Repetition, RunState};
use crate::lower::{Equations, Friction, Grip, ModeKey};
use crate::model::Values;
use crate::record::{ChangeKind, Subject};

/// A contact that friction leaves less than this share of its mobility is the likely cause if the steps fail.
const NEARLY_JAMMED: f64 = 1e-3;

/// The last hops before rest, and the impulse that ends them, leave a slip of up to this many times their own speed.
const SLIP_OF_A_HOP: f64 = 16.0;

/// The rough surfaces that are rested on.
fn contacts<'a>(equations: &'a Equations, values: &Values) -> impl Iterator<Item = usize> + use<'a> {
    let rests = |index: &&usize| values.is_set(equations.surfaces[**index].resting);
    Vec::from_iter(equations.rough_surfaces.iter().filter(rests).copied()).into_iter()
}

/// Lends the row of a surface's slip, with its rounding error.
pub(super) fn with_tangent<T>(
    cx: &mut Context<'_>,
    index: usize,
    friction: &Friction,
    values: &Values,
    work: impl FnOnce(&mut Context<'_>, &Row<f64>, f64) -> T,
) -> Result<T> {
    let mut row = std::mem::take(&mut cx.buffers.tangent);
    let result = tangent(cx, index, friction, values, &mut row).map(|error| work(cx, &row, error));
    cx.buffers.tangent = row;
    result
}

/// A slip, and its rounding error.
fn slip(cx: &mut Context<'_>, index: usize, friction: &Friction, values: &Values) -> Result<[f64; 2]> {
    with_tangent(cx, index, friction, values, |_, row, error| [row.residual, error])
}

/// Takes the slip away, by an impulse along it.
pub(super) fn stop_slip(cx: &mut Context<'_>, index: usize, friction: &Friction, values: &mut Values) -> Result<()> {
    let mut row = std::mem::take(&mut cx.buffers.tangent);
    let result = tangent(cx, index, friction, values, &mut row).map(|_| row.enforce(values.state_mut()));
    cx.buffers.tangent = row;
    result
}

fn set_grip(equations: &Equations, index: usize, grip: Grip, side: f64, error: f64, draft: &mut Draft<'_>) {
    let Some((friction, watch)) = equations.friction(index) else { return };
    draft.set_mode(friction.grip, grip as u8);
    draft.set_mode(friction.side, side);
    draft.restart_watch(watch, 1, error);
}

/// Forgets the grip of a contact that has ended.
pub(super) fn release(equations: &Equations, index: usize, draft: &mut Draft<'_>) {
    set_grip(equations, index, Grip::Slips, 0.0, 0.0, draft);
    equations.friction(index).inspect(|(friction, _)| draft.set_mode(friction.logged, 0));
}

pub(super) fn check_forward(equations: &Equations, index: usize, run: &RunState) -> Result<()> {
    let name = equations.watch_name(index);
    let message = || format!("the surface `{name}` has friction, which a backward run cannot undo");
    if run.way < 0.0 { Err(Error::invalid(message()).about(name)) } else { Ok(()) }
}

/// The speed that is lost as bodies are laid on some surfaces, as the root of an energy. A slip below it means nothing.
pub(super) fn speed_resolution(cx: &mut Context<'_>, surfaces: &[usize], draft: &Draft<'_>) -> Result<f64> {
    if cx.equations.rough_surfaces.is_empty() {
        return Ok(0.0);
    }
    let mut gaps = Vec::from_iter(surfaces.iter().map(|&watch| ClosedGap { watch, ..ClosedGap::default() }));
    find_least_speeds(cx, draft.run, &mut gaps)?;
    gaps.into_iter().try_fold(0.0, |most: f64, gap| {
        let touch = touch(cx, gap.watch, draft.values())?;
        Ok(most.max(SLIP_OF_A_HOP * gap.least_speed.max(touch.row.residual.abs()) / touch.mobility.sqrt()))
    })
}

/// Takes the grip from the slip, for each contact that is new or whose slip a jump has changed.
pub(super) fn follow_disturbances(cx: &mut Context<'_>, resolution: f64, draft: &mut Draft<'_>) -> Result<()> {
    let equations = cx.equations;
    for index in contacts(equations, draft.values()) {
        let Some((friction, _)) = equations.friction(index) else { continue };
        check_forward(equations, index, draft.run)?;
        let is_new = !draft.values().is_set(friction.grip) && !draft.values().is_set(friction.side);
        let ([before, old_error], [now, error]) =
            (slip(cx, index, friction, draft.settled_values())?, slip(cx, index, friction, draft.values())?);
        let least =
            with_tangent(cx, index, friction, draft.values(), |_, row, _| resolution * row.response_to(row).sqrt())?;
        match now.abs() > error + old_error + least {
            _ if !is_new && (now - before).abs() <= error + old_error => {}
            true => set_grip(equations, index, Grip::Slips, now.signum(), 0.0, draft),
            false => set_grip(equations, index, Grip::Sticks, 0.0, 0.0, draft),
        }
    }
    Ok(())
}

/// A slip has come to zero, or the friction that held it there has reached its limit.
pub(super) fn cross(cx: &mut Context<'_>, index: usize, draft: &mut Draft<'_>) -> Result<()> {
    if !draft.values().is_set(cx.equations.surfaces[index].resting) {
        return Ok(());
    }
    match cx.current.mode.key.grip(index) {
        Grip::Sticks => {
            let mode = &cx.current.mode;
            let place = mode.grips.sticking.0.iter().position(|&other| other == index).unwrap_or_default();
            let force = cx.run(&mode.grips.sticking.1, draft.values()).output(place);
            break_away(cx, index, force, draft)
        }
        Grip::Slips | Grip::IsHeld => {
            set_grip(cx.equations, index, Grip::Sticks, 0.0, 0.0, draft);
            Ok(())
        }
    }
}

/// Lets a contact slip against the `force` that can no longer hold it.
fn break_away(cx: &mut Context<'_>, index: usize, force: f64, draft: &mut Draft<'_>) -> Result<()> {
    let Some((friction, _)) = cx.equations.friction(index) else { return Ok(()) };
    let [drift, _] = slip(cx, index, friction, draft.values())?;
    set_grip(cx.equations, index, Grip::Slips, -force.signum(), 2.0 * drift.abs(), draft);
    Ok(())
}

/// Corrects the first grip of the current mode that plainly cannot last. Returns whether there was one.
///
/// The next step would show most of these too, but the log would have changes that never were.
pub(super) fn correct_one(cx: &mut Context<'_>, draft: &mut Draft<'_>) -> Result<bool> {
    let (equations, mode) = (cx.equations, &cx.current.mode);
    for (place, &index) in mode.grips.sticking.0.iter().enumerate() {
        let mut is_negative = |watch: usize| {
            mode.watch_program(equations, watch).is_some_and(|program| {
                let mut value = cx.run(program, draft.values());
                -value.output(0) > ROUNDING_MARGIN * value.differentiate(0)
            })
        };
        // A contact that must pull in order to stick may still push as it slips.
        if equations.friction(index).is_some_and(|(_, watch)| is_negative(watch)) || is_negative(index) {
            let force = cx.run(&mode.grips.sticking.1, draft.values()).output(place);
            return break_away(cx, index, force, draft).map(|()| true);
        }
    }
    for &index in &mode.grips.slipping.0 {
        let Some((friction, watch)) = equations.friction(index) else { continue };
        let [slip, error] = slip(cx, index, friction, draft.values())?;
        let is_still = slip.abs() <= error + draft.run.sides[watch].carried_error;
        let pushes = cx.run(&mode.watches, draft.values()).output(index) > 0.0;
        if is_still && pushes && on_zero::rate(cx, watch, draft.values(), |_| ()) < 0.0 {
            set_grip(equations, index, Grip::Sticks, 0.0, 0.0, draft);
            return Ok(true);
        }
    }
    Ok(false)
}

/// Leaves the rows of the mode independent: a contact whose slip the others hold at zero gets no row of its own.
pub(super) fn share_out(cx: &mut Context<'_>, draft: &mut Draft<'_>) -> Result<()> {
    let (equations, mut done) = (cx.equations, Vec::new());
    for first in contacts(equations, draft.values()) {
        if done.contains(&first) {
            continue;
        }
        let mut group = linked_contacts(equations, &[first], draft.values());
        group.push(first);
        group.sort_unstable();
        let mut basis = normal_speeds(cx, &group, draft.values())?.0;
        // Those that stick keep their rows first, and then those that have given no friction yet may take one.
        let rank = |&index: &usize| {
            let (friction, _) = equations.friction(index)?;
            Some((draft.values().is_set(friction.side), Grip::of(draft.values().of(friction.grip)) != Grip::Sticks))
        };
        let contested = group.iter().position(|&index| draft.run.sides[index].repeats.has_reached(Repetition::Suspect));
        group.sort_by_key(rank);
        group.iter().try_for_each(|&index| fit_into(cx, index, &mut basis, contested, draft))?;
        // This takes away what was too small to count as a slip.
        if basis.rows.len() > group.len() {
            basis.enforce(draft.values_mut().state_mut());
        }
        done.extend(group);
    }
    Ok(())
}

/// Settles the grip of one contact, given the rows so far, and adds its own if it sticks.
///
/// The `contested` row is that of a contact that keeps beginning and ending: its gap sinks while this one sticks, and it
/// pulls while this one gives no friction. Friction that presses on that gap gives it something to push against.
fn fit_into(
    cx: &mut Context<'_>,
    index: usize,
    basis: &mut ConstraintSet<f64>,
    contested: Option<usize>,
    draft: &mut Draft<'_>,
) -> Result<()> {
    let Some((friction, watch)) = cx.equations.friction(index) else { return Ok(()) };
    let (old, side) = (Grip::of(draft.values().of(friction.grip)), draft.values().of(friction.side));
    let (row, error) = with_tangent(cx, index, friction, draft.values(), |_, row, error| (row.clone(), error))?;
    let ((shares, explained), own) = (basis.decompose(&row), row.response_to(&row));
    // The drift of the other rows is no slip.
    let implied: f64 = shares.iter().zip(&basis.rows).map(|(share, other)| share * other.residual).sum();
    let noise = error + draft.run.sides[watch].carried_error + DEPENDENT.sqrt() * implied.abs();
    let is_still = old != Grip::Slips || (row.residual - implied).abs() <= noise;
    let grip = match own - explained <= DEPENDENT * own {
        true if is_still => Grip::IsHeld,
        false if side == 0.0 => Grip::Sticks,
        _ => Grip::Slips,
    };
    if grip != old {
        let pressing = contested.map(|place| shares[place]).filter(|_| grip == Grip::IsHeld && side == 0.0);
        let side = pressing.filter(|share| share * share > DEPENDENT).map_or(side, f64::signum);
        set_grip(cx.equations, index, grip, side, 2.0 * row.residual.abs(), draft);
    }
    basis.rows.extend((grip == Grip::Sticks).then_some(row));
    Ok(())
}

pub(super) fn read_key(equations: &Equations, values: &Values, key: &mut ModeKey) {
    key.gripping.clear();
    for &index in &equations.rough_surfaces {
        let grip = equations.friction(index).map_or(Grip::Slips, |(friction, _)| Grip::of(values.of(friction.grip)));
        key.gripping
            .extend((grip != Grip::Slips && values.is_set(equations.surfaces[index].resting)).then_some((index, grip)));
    }
}

/// Logs each contact that has begun to stick or to slip.
pub(super) fn report(equations: &Equations, draft: &mut Draft<'_>) {
    for index in contacts(equations, draft.values()) {
        let Some((friction, _)) = equations.friction(index) else { continue };
        let (now, kind) = match draft.values().is_set(friction.grip) {
            true => (1.0, ChangeKind::StickBegan),
            false => (-1.0, ChangeKind::SlipBegan),
        };
        if draft.values().of(friction.logged) != now {
            draft.set_mode(friction.logged, now);
            draft.report(kind, Subject::Surface(equations.surfaces[index].event));
        }
    }
}

pub(super) fn paradox(name: &str) -> Error {
    let message = format!(
        "friction on the surface `{name}` drives the body into it, so the laws of contact have no solution or several \
         (Painlevé's paradox); lower the friction, or model the contact as a spring"
    );
    Error::new(ErrorKind::Ambiguous, message).about(name)
}

/// The first contact that slips, and that friction leaves no more than a share of its mobility.
///
/// One whose slip is still zero does not count: that may only be a guess, which the next step corrects.
pub(super) fn jammed(cx: &mut Context<'_>, values: &Values, share: f64) -> Option<usize> {
    let (equations, (surfaces, shares)) = (cx.equations, &cx.current.mode.grips.slipping);
    (0..surfaces.len()).find_map(|place| {
        let (index, friction) = (surfaces[place], equations.friction(surfaces[place])?.0);
        (cx.run(shares, values).output(place) <= share).then_some(())?;
        let [slip, error] = slip(cx, index, friction, values).ok()?;
        (slip * values.of(friction.side) > error).then_some(index)
    })
}

/// The error for a contact whose force has grown without bound.
pub(super) fn nearly_jammed(cx: &mut Context<'_>, values: &Values) -> Option<Error> {
    jammed(cx, values, NEARLY_JAMMED).map(|index| paradox(cx.equations.watch_name(index)))
}

/// Fails if a run begins with a body that slides along a closed gap, and that could either lift off or be jammed in it.
pub(super) fn check_start(cx: &mut Context<'_>, values: &Values) -> Result<()> {
    let equations = cx.equations;
    for &index in &equations.rough_surfaces {
        let Some((friction, _)) = equations.friction(index) else { continue };
        let is_allowed =
            equations.surfaces[index].allows_contact.as_ref().is_none_or(|it| cx.run(it, values).output(0) == 1.0);
        let is_jammed = with_tangent(cx, index, friction, values, |cx, tangent, error| {
            touch(cx, index, values).is_ok_and(|touch| {
                let inward = touch.friction * tangent.residual.signum() * touch.row.response_to(tangent);
                let slides =
                    touch.gap.abs() <= touch.gap_error && touch.approach(1.0) == 0.0 && tangent.residual.abs() > error;
                slides && inward >= touch.mobility
            })
        });
        if is_jammed? && is_allowed {
            return Err(paradox(equations.watch_name(index)));
        }
    }
    Ok(())
}
