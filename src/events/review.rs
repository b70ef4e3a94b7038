//! Looks at the [conditions](super::conditions), and triggers the events of those that have turned true.

use super::conditions::{Conditions, Review, Truth};
use super::engine::Engine;
use super::journal::Trigger;
use super::rounds;
use super::system::System;
use super::transition::{Cause, Draft};
use crate::error::Result;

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
pub(super) fn look<S: System>(engine: &mut Engine<S>) -> Result<()> {
    evaluate(engine)?;
    for index in 0..engine.truths.len() {
        let Some(conditions) = &engine.run.conditions else { break };
        let Truth { now, from_now_on } = engine.truths[index];
        // One that fails just on the threshold, as `!=` does, turns true again as that is passed.
        let has_held = conditions.truths[index].now && (now || !conditions.has_new_arrival);
        engine.truths[index] = Truth { now: now || from_now_on, from_now_on };
        if (now || from_now_on) && !has_held {
            let trigger = Trigger::Condition { by_assignment: engine.run.review == Review::AtOnce };
            rounds::trigger(engine, engine.system.condition_events()[index], trigger)?;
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

/// Triggers what an assignment or a callback has just made true.
pub(super) fn follow_assignment<S: System>(engine: &mut Engine<S>) -> Result<()> {
    engine.triggered.clear();
    look(engine)?;
    conclude(engine, Review::OnceSettled);
    rounds::line_up(engine, true);
    Ok(())
}
