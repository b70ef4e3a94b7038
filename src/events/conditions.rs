//! Events that fire when a condition turns true.
//!
//! A condition is a function of the mode, so it can change only where the run jumps. It is reviewed at once after an
//! assignment, and otherwise when the mode has settled: a switch may try several sides before it finds its own.
//!
//! A switch that has *arrived* at this instant is on zero now, and on its side from now on. A condition holds for the
//! rest of the instant if it holds in either view. So `==` is true as it is passed, and `>` as it is crossed.

use super::engine::Engine;
use super::rounds;
use super::system::System;
use super::transition::{Cause, Draft};
use crate::error::Result;
use crate::numeric::Time;

/// When the conditions are next to be looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) enum Review {
    #[default]
    Done,
    OnceSettled,
    AtOnce,
}

/// A condition in the two views.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Truth {
    pub now: bool,
    pub from_now_on: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Conditions {
    /// As of the last review, in which `now` holds if either view did.
    pub truths: Vec<Truth>,
    /// The time that the rest is about.
    pub instant: Time,
    /// The watches of the switches that have arrived, and are still on zero.
    pub arrivals: Vec<usize>,
    /// Whether one has arrived since the last review.
    pub has_new_arrival: bool,
    /// Whether an impact may yet turn those switches back, so that their sides say nothing.
    pub is_bouncing: bool,
}

impl Conditions {
    /// Forgets what held only at an earlier instant.
    fn move_to(&mut self, time: Time) {
        if std::mem::replace(&mut self.instant, time) != time && !self.has_new_arrival {
            self.arrivals.clear();
            self.truths.iter_mut().for_each(|truth| truth.now = truth.from_now_on);
        }
    }

    pub(super) fn note_arrival(&mut self, watch: usize, time: Time) {
        self.move_to(time);
        self.has_new_arrival = true;
        if !self.arrivals.contains(&watch) {
            self.arrivals.push(watch);
        }
    }
}

/// Finds out which conditions hold as a run begins or turns around. Those must first turn false, unless they fire at the start.
pub(super) fn begin<S: System>(engine: &mut Engine<S>, is_start: bool) -> Result<()> {
    let count = engine.system.condition_events().len();
    let Some(conditions) = &mut engine.run.state.conditions else { return Ok(()) };
    **conditions = Conditions { truths: vec![Truth::default(); count], ..Conditions::default() };
    evaluate(engine)?;
    for (truth, &event) in engine.truths.iter_mut().zip(engine.system.condition_events()) {
        if is_start && engine.system.fires_at_start(event) {
            *truth = Truth::default();
        }
    }
    conclude(engine, Review::OnceSettled);
    Ok(())
}

/// Triggers the events whose conditions have turned true. Nothing counts until the review is [concluded](conclude).
///
/// `has_impact` is none after an assignment. Otherwise the mode has settled, unless it says that a gap closes.
pub(super) fn review<S: System>(engine: &mut Engine<S>, has_impact: Option<bool>) -> Result<()> {
    evaluate(engine)?;
    for index in 0..engine.truths.len() {
        let Some(conditions) = &mut engine.run.state.conditions else { break };
        conditions.is_bouncing = has_impact.unwrap_or(conditions.is_bouncing);
        let Truth { now, from_now_on } = engine.truths[index];
        let from_now_on = if conditions.is_bouncing { now } else { from_now_on };
        // One that fails just on the threshold, as `!=` does, turns true again as that is passed.
        let has_held = conditions.truths[index].now && (now || !conditions.has_new_arrival);
        engine.truths[index] = Truth { now: now || from_now_on, from_now_on };
        if (now || from_now_on) && !has_held {
            rounds::trigger(engine, engine.system.condition_events()[index], None, true)?;
        }
    }
    Ok(())
}

pub(super) fn conclude<S: System>(engine: &mut Engine<S>, next: Review) {
    if let Some(conditions) = &mut engine.run.state.conditions {
        conditions.truths.clone_from(&engine.truths);
        (conditions.has_new_arrival, engine.run.state.review) = (false, next);
    }
}

/// Has the system write both views of each condition into the engine's buffer.
fn evaluate<S: System>(engine: &mut Engine<S>) -> Result<()> {
    let (state, arrivals) = (&mut engine.run.state, &mut engine.moved);
    let Some(conditions) = &mut state.conditions else { return Ok(()) };
    conditions.move_to(state.time);
    arrivals.clone_from(&conditions.arrivals);
    // The draft is never applied, so that a condition only looks on.
    let mut draft = Draft::new(Cause::Correction, state, &mut engine.transition);
    engine.system.evaluate_conditions(&mut draft, arrivals, &mut engine.truths)?;
    state.conditions.iter_mut().for_each(|conditions| conditions.arrivals.clone_from(arrivals));
    Ok(())
}
