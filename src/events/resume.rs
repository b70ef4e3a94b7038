//! Taking up a run from its state alone.
//!
//! The open segment is proposed again, and on the same machine and release it is the same to the bit. Otherwise the
//! run is led up to the saved time once more, with nothing firing, so that the sides of its watches are right there.

use super::engine::Engine;
use super::segments;
use super::state::{Jump, OpenSegment, RunState};
use super::system::System;
use super::waypoint::Waypoint;
use crate::error::Result;

/// No method takes steps so much shorter than another's that it would need more of them to cover one.
const MOST_STEPS_RETRACED: usize = 1000;

impl<S: System> Engine<S> {
    /// Of the saved timers, only the times that they are due count. On failure nothing changes.
    pub fn resume(&mut self, saved: RunState) -> Result<()> {
        let earlier = self.run.clone();
        take_up(self, saved).inspect_err(|_| self.exchange(&mut { earlier }))
    }
}

fn take_up<S: System>(engine: &mut Engine<S>, mut saved: RunState) -> Result<()> {
    let mut timer_values = saved.values.clone();
    timer_values.params_mut().copy_from_slice(&saved.timer_params);
    saved.timers.set_schedules(engine.system.timers(&timer_values)?);
    engine.run.has_stale_timers = timer_values != saved.values;
    (engine.run.state, engine.has_own_step) = (saved.clone(), false);
    engine.system.take_up(&saved.anchor);
    let Some(open) = saved.open else { return Ok(()) };
    engine.run.state.history = open.history_before;
    segments::propose(engine)?;
    let (marks, length) = (&engine.run.scanner.marks, engine.run.segment.length);
    let is_within = open.marks_passed <= marks.len() && open.offset <= length * (1.0 + 4.0 * f64::EPSILON);
    if engine.run.history != saved.history || !is_within {
        (engine.run.state.values, engine.run.state.time) = (saved.anchor.clone(), open.origin);
        engine.run.state.open = Some(OpenSegment { offset: 0.0, marks_passed: 0, ..open });
        // Where that fails, the state counts as set, so that no watch is taken to have crossed.
        let jump = if retrace(engine, &saved).unwrap_or(false) { saved.jump } else { Jump::Set };
        engine.run.close();
        let (sides, history) = (std::mem::take(&mut engine.run.state.sides), engine.run.history);
        engine.run.state = RunState { sides, history, jump, open: None, anchor: saved.values.clone(), ..saved };
    }
    Ok(())
}

/// Returns whether the run gets to the saved time with no change of mode on the way.
fn retrace<S: System>(engine: &mut Engine<S>, saved: &RunState) -> Result<bool> {
    for _ in 0..MOST_STEPS_RETRACED {
        let Some(open) = engine.run.open else { break };
        let (segment, marks) = (&engine.run.segment, &engine.run.scanner.marks);
        let end = saved.time.since(open.origin) / segment.scale;
        // A crossing at the very end is still to come, unless it has fired.
        let has_fired = |watch: usize| saved.sides[watch].repeats.last_fired == Some(saved.time);
        let leeway = |watch: usize, uncertainty: f64| if has_fired(watch) { f64::INFINITY } else { -uncertainty };
        let passed = marks
            .iter()
            .take_while(|mark| mark.offset <= end + leeway(mark.watch, mark.uncertainty).min(mark.uncertainty));
        let crosses_guard =
            passed.clone().any(|mark| mark.approach.is_some() && !engine.system.watches()[mark.watch].role.is_event());
        let (is_last, marks_end) = (end <= segment.length, passed.count());
        let waypoint = Waypoint { offset: end.clamp(0.0, segment.length), time: None, marks_end, has_crossings: false };
        segments::move_to(engine, waypoint)?;
        engine.run.pass_marks(marks_end);
        if is_last || crosses_guard {
            return Ok(!crosses_guard);
        }
        engine.run.close();
        segments::open(engine, saved.time)?;
    }
    Ok(false)
}
