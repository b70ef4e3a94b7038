//! Opening a segment, and moving along it.

use super::engine::{Advance, Engine};
use super::fault;
use super::state::{Jump, OpenSegment};
use super::system::System;
use super::transition::Cause;
use super::waypoint::Waypoint;
use crate::error::{ErrorKind, Result};
use crate::numeric::Time;
use crate::step::{Quantity, Stall, Start};

/// Opens a segment from where the run is, in another mode if the equations of this one are undefined here.
#[inline]
pub(super) fn open<S: System>(engine: &mut Engine<S>, target: Time) -> Result<()> {
    let mut may_retry = true;
    loop {
        let result = prepare(engine, target).and_then(|()| propose(engine));
        let Err(error) = result else {
            engine.run.state.jump = Jump::None;
            engine.run.state.steps += 1;
            return Ok(());
        };
        if !(std::mem::take(&mut may_retry) && error.kind() == ErrorKind::Singular && change_mode(engine)?) {
            return Err(error.at(engine.run.time.rounded()));
        }
    }
}

/// Returns whether there is another mode to try.
#[cold]
fn change_mode<S: System>(engine: &mut Engine<S>) -> Result<bool> {
    engine.transit(Cause::Guard, |system, draft| {
        system.leave_undefined_mode(draft);
        Ok(draft.values() != &draft.run.values)
    })
}

/// Makes the state and the mode agree.
#[inline]
pub(super) fn correct<S: System>(engine: &mut Engine<S>) -> Result<()> {
    if engine.run.jump != Jump::None && engine.system.has_guards() {
        engine.transit(Cause::Correction, S::follow_jump)?;
    }
    if engine.system.is_constrained() {
        engine.transit(Cause::Correction, S::remove_drift)?;
    }
    Ok(())
}

/// Opens a segment that is yet to be proposed.
#[inline]
fn prepare<S: System>(engine: &mut Engine<S>, target: Time) -> Result<()> {
    engine.corrected.take().unwrap_or_else(|| correct(engine))?;
    let state = &mut engine.run.state;
    state.anchor.clone_from(&state.values);
    if state.history.needs_peaks() {
        state.peaks.resize(state.values.state().len(), 0.0);
        state.peaks.iter_mut().zip(state.values.state()).for_each(|(peak, value)| *peak = peak.max(value.abs()));
    }
    state.smooth_steps = if state.jump == Jump::Set { 0 } else { state.smooth_steps.saturating_add(1) };
    let room = state.way * target.since(state.time);
    state.open = Some(OpenSegment {
        origin: state.time,
        history_before: state.history,
        jump_before: state.jump,
        room: (room > 0.0).then_some(room),
        has_interior: engine.needs_interior,
        offset: 0.0,
        marks_passed: 0,
    });
    Ok(())
}

/// Has the method propose the open segment, from the anchor and the history, and scans it. If that fails, none is open.
#[inline]
pub(super) fn propose<S: System>(engine: &mut Engine<S>) -> Result<()> {
    let Engine { system, run, workspace, has_own_step, .. } = engine;
    let (state, segment) = (&mut run.state, &mut run.segment);
    let Some(open) = &state.open else { return Ok(()) };
    let start = Start {
        time: open.origin,
        values: &state.anchor,
        peaks: &state.peaks,
        way: state.way,
        room: open.room.unwrap_or(f64::INFINITY),
        follows_jump: open.jump_before != Jump::None,
        follows_own_step: std::mem::replace(has_own_step, true),
        needs_interior: open.has_interior,
    };
    let proposed = match workspace {
        Some(shared) => {
            system.propose(&start, &mut state.history, &mut shared.segment).map(|()| shared.copy_to(segment))
        }
        None => system.propose(&start, &mut state.history, segment),
    };
    let undefined = |watch: usize| Stall::Undefined(Quantity::Watch(watch));
    let scanned = proposed.and_then(|()| run.scanner.scan(segment, state, open, system).map_err(undefined));
    if let Err(stall) = scanned {
        (state.history, state.open) = (open.history_before, None);
        return Err(fault::stalled(system, stall));
    }
    if segment.is_sampled {
        run.scanner.refine(segment.length, |watch, bracket| system.refine_root(&start, segment, watch, bracket));
    }
    Ok(())
}

/// Moves the run along the open segment, past the marks at which nothing fires.
#[inline]
pub(super) fn move_to<S: System>(engine: &mut Engine<S>, waypoint: Waypoint) -> Result<Advance> {
    let (state, segment) = (&mut engine.run.state, &engine.run.segment);
    let Some(open) = &mut state.open else { return Ok(Advance::Reached) };
    let (from_offset, from_time) = (open.offset, state.time.rounded());
    if !segment.write_state(waypoint.offset, state.values.state_mut()) {
        let overflowed = state.values.state().iter().position(|value| !value.is_finite()).unwrap_or(0);
        state.values.state_mut().copy_from_slice(state.anchor.state());
        if open.offset > 0.0 {
            segment.write_state(open.offset, state.values.state_mut());
        }
        return Err(fault::stalled(&engine.system, Stall::Unbounded(Quantity::State(overflowed))).at(from_time));
    }
    state.time = waypoint.time.unwrap_or_else(|| open.origin.plus(waypoint.offset * segment.scale));
    state.values.set_time(state.time.rounded());
    let marks = &engine.run.scanner.marks[open.marks_passed..waypoint.marks_end];
    open.marks_passed += marks.iter().take_while(|mark| mark.approach.is_none()).count();
    open.offset = waypoint.offset;
    Ok(Advance::Moved { from_offset, from_time })
}
