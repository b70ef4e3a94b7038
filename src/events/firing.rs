//! The user's events: which of them fire at an instant, whether they accumulate, and firing one.

use std::ops::Range;

use super::conditions::Review;
use super::engine::Engine;
use super::journal::{self, Note, Trigger};
use super::repeats::Repetition;
use super::review;
use super::rounds::{self, may_fire};
use super::scan::{Mark, ROUNDING_MARGIN};
use super::side::Recoil;
use super::state::{Jump, Oddity, RunState};
use super::system::System;
use super::transition::Cause;
use super::trigger::Triggered;
use super::watch::{Approach, Role};
use crate::error::Result;
use crate::model::Direction;
use crate::numeric::Time;

/// Events that pile up are Zeno once the next interval would be within this many times the uncertainty of a crossing.
/// The next crossing would begin within the band, and be lost. The margin covers a forecast that is good to an octave.
const LEAST_INTERVAL: f64 = 8.0;

/// Lines up the events that fire: for some marks, for the timers that are due, and for the conditions that have turned
/// true. Returns false if they accumulate.
pub(super) fn queue<S: System>(
    engine: &mut Engine<S>,
    marks: Range<usize>,
    timers_at: Option<Time>,
    has_impact: bool,
) -> Result<bool> {
    let Engine { system, run, triggered, journal, .. } = engine;
    triggered.clear();
    let (state, scale) = (&mut run.state, run.segment.scale.abs());
    for mark in &mut run.scanner.marks[marks] {
        let (approach, event) = match (mark.approach, system.watches()[mark.watch].role) {
            (Some(approach), Role::Event(event, _)) => (approach, event),
            (Some(Approach::Escaped(recoil)), _) => {
                note_escape(system, state, mark.watch, recoil);
                continue;
            }
            _ => continue,
        };
        // Bounces that die out are the surface's to end, so an event must not take its rebound for its own.
        mark.rate = if has_impact { 0.0 } else { mark.rate };
        let (repeats, may_fire) = (state.sides[mark.watch].repeats, may_fire(system, state, event)?);
        if let (Some(journal), Some(crossing)) = (&mut *journal, mark.crossing()) {
            journal.write(Note::Crossed(crossing), None);
            let (trigger, has_just_cooled) = (Trigger::Zero(mark.watch), state.has_just_cooled(event));
            journal.write(Note::Triggered { event, trigger, may_fire, has_just_cooled }, None);
        }
        let accumulates = match approach {
            // The last of some dying hops is lost in rounding, and with it the sign that a condition like `v < 0` asks for.
            _ if !may_fire => {
                has_sunk(mark)
                    && repeats.is_piling_up(state.time)
                    && !state.is_cooling(event)
                    && !state.has_dying_bounces(system.watches())
            }
            Approach::Escaped(Recoil::Halted) => {
                state.note_oddity(event, Oddity::PassedThrough);
                false
            }
            Approach::Escaped(_) => repeats.is_piling_up(state.time),
            _ => {
                let is_rising = f64::from(mark.state.sign) * state.way > 0.0;
                let direction = if is_rising { Direction::Rising } else { Direction::Falling };
                triggered.push(Triggered::new(system, state, event, Some(direction), false)?);
                note_firing(system, state, mark, scale)
            }
        };
        if accumulates {
            // Whatever has fired since this event last did is part of the same cycle.
            let is_involved = |watch: usize| match (state.sides[watch].repeats.last_fired, repeats.last_fired) {
                (Some(fired), Some(previous)) => state.way * fired.since(previous) >= 0.0,
                _ => watch == mark.watch,
            };
            let events = (0..state.sides.len()).filter(|&watch| system.watches()[watch].role.is_event());
            state.zeno = events.filter(|&watch| is_involved(watch)).collect();
        }
    }
    if !state.zeno.is_empty() {
        return Ok(false);
    }
    let is_review_due = state.review != Review::Done;
    if is_review_due {
        review::look(engine)?;
    }
    timers_at.map_or(Ok(()), |time| rounds::trigger_timers(engine, time))?;
    if is_review_due {
        review::conclude(engine, Review::Done);
    }
    rounds::line_up(engine, false);
    timers_at.map_or(Ok(()), |_| rounds::count(engine)).map(|()| true)
}

/// The threshold of some conditions is passed after all, though an assignment had stopped the motion there or turned it
/// back. They never turned false, so they cannot fire again.
fn note_escape(system: &impl System, state: &mut RunState, watch: usize, recoil: Recoil) {
    for &event in system.conditions_on(watch) {
        if state.counts[event] == 0 || state.has_dying_bounces(system.watches()) {
            continue;
        } else if recoil == Recoil::Halted {
            state.note_oddity(event, Oddity::PassedThrough);
        } else {
            state.zeno = vec![watch];
        }
    }
}

fn has_sunk(mark: &Mark) -> bool {
    matches!(mark.approach, Some(Approach::Immediate | Approach::Sinking))
}

/// Returns whether the event has accumulated.
fn note_firing(system: &impl System, state: &mut RunState, mark: &Mark, scale: f64) -> bool {
    let (now, repeats) = (state.time, &mut state.sides[mark.watch].repeats);
    let is_lost = repeats.is_about_to_blur(now, LEAST_INTERVAL * mark.uncertainty * scale);
    if repeats.note_firing(now) {
        state.last_progress = now;
    }
    let (is_stuck, is_hopeless) = (repeats.has_reached(Repetition::Stuck), repeats.has_reached(Repetition::Hopeless));
    is_hopeless || (has_sunk(mark) || is_lost || is_stuck) && !state.has_dying_bounces(system.watches())
}

/// Fires the first of the pending events. Returns whether it stops the run.
pub(super) fn fire<S: System>(engine: &mut Engine<S>, event: usize) -> Result<bool> {
    let stops = engine.system.stops(event, &engine.run)?;
    let is_delayed = engine.system.is_delayed(event);
    let cooldown = if is_delayed { 0.0 } else { engine.system.cooldown(event, &engine.run.values)? };
    engine.remember_state();
    if S::IS_OPAQUE {
        engine.run.note_jump(Jump::Mode);
    }
    if stops {
        journal::note(&mut engine.journal, Note::Fired { event, stops });
    } else {
        let cause = if engine.system.only_tallies(event) { Cause::Tally } else { Cause::Event };
        engine.transit_as(Note::Fired { event, stops }, cause, |system, draft| system.fire(event, draft))?;
        note_skipped_events(engine, event);
    }
    let state = &mut engine.run.state;
    state.pending_events.pop_front();
    state.start_cooldown(event, cooldown);
    Ok(stops)
}

/// Notes each event whose function has just been carried across zero by the assignments of another.
fn note_skipped_events<S: System>(engine: &mut Engine<S>, by: usize) {
    let Engine { system, run, transition, moved, .. } = engine;
    let Some(before) = transition.replaced_values() else { return };
    moved.clear();
    system.moved_by(by, moved);
    for &watch in &*moved {
        let role @ Role::Event(event, _) = system.watches()[watch].role else { continue };
        let [old, new] = [before, &run.values].map(|values| system.function(watch, values));
        let is_carried = event != by && old * new.signum() < 0.0 && role.wants(new.signum() as i8, run.way);
        if is_carried
            && old.abs() > 2.0 * run.sides[watch].carried_error
            && new.abs() > ROUNDING_MARGIN * system.rounding(watch, &run.values)
            && may_fire(system, run, event).unwrap_or(false)
        {
            run.state.note_oddity(event, Oddity::JumpedOver { by });
        }
    }
}
