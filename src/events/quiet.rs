//! The engine's share of a [quiet step](crate::step::NextSeries), and of a step whose series come from outside.

use super::advance::is_spent;
use super::conditions::Review;
use super::engine::Engine;
use super::run::Run;
use super::scan::{OVERSHOOT, Scanner};
use super::state::{Jump, RunState};
use super::system::System;
use super::{instant, segments};
use crate::numeric::Time;
use crate::step::{Finding, Lanes, Limits};

/// A step that a run is about to take, and whose series are yet to be expanded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AwaitedStep {
    limits: Limits,
    /// Negative in a backward run.
    scale: f64,
    /// The time that a quiet step may take, which is 0 after a jump or under a constraint.
    room: f64,
}

impl AwaitedStep {
    /// Has the lanes compute the series of this step, and of others under the same settings.
    pub fn expand(&self, lanes: &mut Lanes) {
        lanes.expand(self.limits, OVERSHOOT);
    }
}

impl<S: System> Engine<S> {
    /// Takes the next step, if that is all that is to be done and it is quiet, and returns when it began. Otherwise [`advance`](Self::advance) must
    /// follow at once.
    #[inline(always)]
    pub fn step_quietly(&mut self, until: f64) -> Option<f64> {
        if self.run.jump != Jump::None || self.system.is_constrained() {
            return None;
        }
        let room = self.room_for_step(until)?;
        let Self { system, run, survey, .. } = self;
        let series = system.next_series(&run.state.values, false, &run.state.history, &mut run.segment)?;
        let (expansion, step) =
            (series.expansion, AwaitedStep { limits: series.limits, scale: series.scale * run.state.way, room });
        expansion.expand(&run.state.values, step.scale, &mut run.segment);
        survey.make::<false>(expansion, &run.segment.rows, step.limits, OVERSHOOT);
        let (layout, Run { state, scanner, .. }) = (&expansion.layout, &mut *run);
        let from_time = take_if_quiet(state, scanner, &step, survey.finding(layout, None));
        run.segment.is_expanded = from_time.is_none();
        from_time
    }

    /// If a step is next, does all that comes before its series. Whatever this returns, the engine must be made to go on
    /// before anything else reads or changes the run.
    #[inline(always)]
    pub fn await_step(&mut self, until: f64) -> Option<AwaitedStep> {
        let mut room = self.room_for_step(until)?;
        let follows_jump = self.run.jump != Jump::None;
        if follows_jump || self.system.is_constrained() {
            let corrected = segments::correct(self);
            self.corrected.insert(corrected).as_ref().ok()?;
            room = 0.0;
        }
        let Run { state, segment, .. } = &mut self.run;
        let series = self.system.next_series(&state.values, follows_jump, &state.history, segment)?;
        Some(AwaitedStep { limits: series.limits, scale: series.scale * state.way, room })
    }

    #[inline(always)]
    pub fn load_lane(&self, step: &AwaitedStep, lanes: &mut Lanes, lane: usize) {
        lanes.load(lane, &self.run.values, step.scale, &self.run.segment);
    }

    /// Takes an awaited step, if it `may_be_quiet` and is. Otherwise fetches its series for [`advance`](Self::advance).
    #[inline(always)]
    pub fn step_in_lane(&mut self, step: &AwaitedStep, lanes: &Lanes, lane: usize, may_be_quiet: bool) -> Option<f64> {
        let Run { state, scanner, segment, .. } = &mut self.run;
        let from_time = if may_be_quiet { take_if_quiet(state, scanner, step, lanes.finding(lane)) } else { None };
        if from_time.is_none() {
            lanes.export(lane, segment);
        }
        from_time
    }

    /// The time to the next timer or to `until`, if the next thing to do is to open a segment.
    #[inline(always)]
    fn room_for_step(&mut self, until: f64) -> Option<f64> {
        let run = &mut self.run;
        if !instant::is_over(run) | (run.review != Review::Done) | run.has_stale_timers {
            return None;
        }
        let target = run.timers.target(Time::new(until)).0;
        if is_spent(run, target) {
            run.close();
        }
        let room = run.way * target.since(run.time);
        (run.open.is_none() & (room > 0.0) & (run.time.rounded() != until)).then_some(room)
    }
}

#[inline(always)]
fn take_if_quiet(state: &mut RunState, scanner: &mut Scanner, step: &AwaitedStep, finding: Finding<'_>) -> Option<f64> {
    let (duration, from_time) = (finding.length() * step.scale, state.time.rounded());
    let is_quiet = duration.abs() * OVERSHOOT < step.room
        && state.history.allows_quiet(state.time, duration.abs(), state.values.state().len())
        && finding.all_watches(|watch, kept_sign| state.sides[watch].is_kept(kept_sign));
    if !is_quiet {
        return None;
    }
    scanner.clear();
    state.history.note_quiet(step.scale.abs(), duration.abs());
    (state.steps, state.smooth_steps) = (state.steps + 1, state.smooth_steps.saturating_add(1));
    state.time = state.time.plus(duration);
    for values in [&mut state.values, &mut state.anchor] {
        finding.write_end(values.state_mut());
        values.set_time(state.time.rounded());
    }
    Some(from_time)
}
