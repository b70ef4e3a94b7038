//! From a trigger to a firing: conditions, cooldowns and delays, and the rounds of one instant.
//!
//! The events that are triggered together make a round, which runs in the order of their declaration. What that round
//! triggers waits for the next.

use super::engine::Engine;
use super::fault;
use super::journal::{self, Note, Trigger};
use super::state::RunState;
use super::system::System;
use super::timers::{Due, coincide};
use super::trigger::Triggered;
use crate::error::Result;
use crate::numeric::Time;

/// A cascade is endless once one event has been in this many rounds of an instant. A loop that counts something out may
/// take hundreds, and this many are still logged in a moment.
const MOST_ROUNDS: u32 = 10_000;

pub(super) fn may_fire(system: &mut impl System, state: &RunState, event: usize) -> Result<bool> {
    Ok(!state.is_cooling(event) && system.is_enabled(event, state)?)
}

/// Notes an event that is due, if it may fire.
pub(super) fn trigger<S: System>(engine: &mut Engine<S>, event: usize, trigger: Trigger) -> Result<()> {
    let Engine { system, run, triggered, journal, .. } = engine;
    let may_fire = may_fire(system, run, event)?;
    journal::note(journal, Note::Triggered { event, trigger, may_fire, has_just_cooled: run.has_just_cooled(event) });
    if may_fire {
        triggered.push(Triggered::new(system, run, event, None, matches!(trigger, Trigger::Condition { .. }))?);
    }
    Ok(())
}

/// Adds all that is due at a time to what has been triggered. On failure the queue stays as it was.
pub(super) fn trigger_timers<S: System>(engine: &mut Engine<S>, time: Time) -> Result<()> {
    let mut taken = std::mem::take(&mut engine.taken);
    engine.run.state.timers.take_due(time, &mut taken);
    let result = taken.iter().try_for_each(|&(_, due)| match due {
        Due::Timer(timer) => trigger(engine, engine.run.timers.event_of(timer), Trigger::Timer(timer)),
        Due::Scheduled(event) => trigger(engine, event, Trigger::Scheduled),
        Due::Delayed(event, direction) => {
            engine.triggered.push(Triggered { event, direction, delay: None, cooldown: 0.0 });
            Ok(())
        }
    });
    let state = &mut engine.run.state;
    for (time, due) in taken.drain(..) {
        match due {
            _ if result.is_err() => state.timers.book(time, due),
            Due::Timer(timer) => state.timers.book_next(timer, time),
            Due::Scheduled(_) | Due::Delayed(..) => {}
        }
        state.last_progress = state.time;
    }
    engine.taken = taken;
    result
}

/// Starts the cooldowns and delays of what has been triggered, and puts the rest in this round or the next.
#[inline]
pub(super) fn line_up<S: System>(engine: &mut Engine<S>, is_for_next_round: bool) {
    let state = &mut engine.run.state;
    for Triggered { event, direction, delay, cooldown } in engine.triggered.drain(..) {
        state.start_cooldown(event, cooldown);
        match delay.map(|delay| state.time.plus(state.way * delay)) {
            Some(end) if !coincide(end, state.time) => state.timers.book(end, Due::Delayed(event, direction)),
            None if !is_for_next_round => state.pending_events.push_back((event, direction)),
            _ => state.next_round.push((event, direction)),
        }
    }
    state.pending_events.make_contiguous().sort_unstable_by_key(|&(event, _)| event);
}

pub(super) fn begin_next<S: System>(engine: &mut Engine<S>) -> Result<()> {
    let state = &mut engine.run.state;
    state.next_round.sort_unstable_by_key(|&(event, _)| event);
    // A condition fires once in a round, however often it has turned true. Otherwise each round could double the last.
    state.next_round.dedup_by(|a, b| a.0 == b.0 && engine.system.condition_events().binary_search(&a.0).is_ok());
    state.pending_events.extend(state.next_round.drain(..));
    count(engine)
}

/// Counts the round that is about to run, and fails if it belongs to an endless cascade.
pub(super) fn count<S: System>(engine: &mut Engine<S>) -> Result<()> {
    let RunState { cascade, pending_events, time, .. } = &mut engine.run.state;
    if std::mem::replace(&mut cascade.instant, *time) != *time {
        cascade.rounds.clear();
    }
    let mut is_endless = false;
    for firings in pending_events.make_contiguous().chunk_by(|a, b| a.0 == b.0) {
        let event = firings[0].0;
        let place = cascade.rounds.binary_search_by_key(&event, |entry| entry.0).unwrap_or_else(|place| {
            cascade.rounds.insert(place, (event, 0));
            place
        });
        cascade.rounds[place].1 += 1;
        is_endless |= cascade.rounds[place].1 > MOST_ROUNDS;
    }
    if !is_endless {
        return Ok(());
    }
    pending_events.clear();
    let in_cycle = cascade.rounds.drain(..).filter(|&(_, rounds)| rounds > MOST_ROUNDS / 100);
    Err(fault::endless_cascade(in_cycle.map(|(event, _)| &*engine.system.event_names()[event])))
}
