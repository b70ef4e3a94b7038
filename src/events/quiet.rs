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
use crate::step::{Lanes, Limits, Survey};

/// A step that a run is about to take, and whose series are yet to be expanded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AwaitedStep {
    limits: Limits,
    /// The next timer, or the end of the run. A quiet step stays short of it.
    target: Time,
    /// Whether it follows a jump or is under a constraint, and so cannot be quiet.
    is_corrected: bool,
}

impl AwaitedStep {
    /// Has the lanes compute the series of this step, and of others under the same settings.
    pub fn expand(&self, lanes: &mut Lanes) {
        lanes.expand(&self.limits, OVERSHOOT);
    }

    /// Negative in a backward run.
    #[inline(always)]
    fn scale(&self, state: &RunState) -> f64 {
        state.way * self.limits.scale(&state.history)
    }
}

impl<S: System> Engine<S> {
    /// Takes the next step, if that is all that is to be done and it is quiet, and returns when it began. Otherwise
    /// [`advance`](Self::advance) must follow at once.
    #[inline(always)]
    pub fn step_quietly(&mut self, until: f64) -> Option<f64> {
        if self.run.jump != Jump::None || self.system.is_constrained() {
            return None;
        }
        let target = self.target_of_step(until)?;
        let Self { system, run: Run { state, scanner, segment, .. }, survey, .. } = self;
        let series = system.next_series(&state.values, false, &state.history, segment)?;
        let step = AwaitedStep { limits: series.limits, target, is_corrected: false };
        let scale = step.scale(state);
        series.expansion.expand(&state.values, scale, segment);
        survey.make::<false>(series.expansion, &segment.rows, &step.limits, OVERSHOOT);
        let from_time = take_if_quiet(state, scanner, target, scale, survey, 0);
        segment.expanded = from_time.is_none().then(|| survey.log_length(0));
        from_time
    }

    /// If a step is next, does all that comes before its series. Whatever this returns, the engine must be made to go on
    /// before anything else reads or changes the run.
    #[inline]
    pub fn await_step(&mut self, until: f64) -> Option<AwaitedStep> {
        let target = self.target_of_step(until)?;
        let follows_jump = self.run.jump != Jump::None;
        let is_corrected = follows_jump || self.system.is_constrained();
        if is_corrected {
            let corrected = segments::correct(self);
            self.corrected.insert(corrected).as_ref().ok()?;
        }
        let Run { state, segment, .. } = &mut self.run;
        let limits = self.system.next_series(&state.values, follows_jump, &state.history, segment)?.limits;
        Some(AwaitedStep { limits, target, is_corrected })
    }

    #[inline]
    pub fn enter_lane(&self, step: &AwaitedStep, lanes: &mut Lanes, lane: usize) {
        lanes.load_constants(lane, &self.run.segment);
        lanes.load(lane, &self.run.values, step.scale(&self.run));
    }

    /// Takes an awaited step, if it `may_be_quiet` and is, and returns when it began. The run then awaits a like step, and
    /// has entered its lane for that. Otherwise it fetches its series for [`advance`](Self::advance).
    #[inline(always)]
    pub fn step_in_lane(
        &mut self,
        step: &AwaitedStep,
        lanes: &mut Lanes,
        lane: usize,
        may_be_quiet: bool,
    ) -> Option<f64> {
        let Run { state, scanner, segment, .. } = &mut self.run;
        let from_time = match may_be_quiet & !step.is_corrected {
            true => take_if_quiet(state, scanner, step.target, lanes.scale(lane), &lanes.survey, lane),
            false => None,
        };
        match from_time {
            Some(_) => lanes.load(lane, &state.values, step.scale(state)),
            None => lanes.export(lane, segment),
        }
        from_time
    }

    /// The time of the next timer or `until`, if the next thing to do is to open a segment.
    #[inline(always)]
    fn target_of_step(&mut self, until: f64) -> Option<Time> {
        let run = &mut self.run;
        if !instant::is_over(run) | (run.review != Review::Done) | run.has_stale_timers {
            return None;
        }
        let target = run.timers.target(Time::new(until)).0;
        if is_spent(run, target) {
            run.close();
        }
        let room = run.way * target.since(run.time);
        (run.open.is_none() & (room > 0.0) & (run.time.rounded() != until)).then_some(target)
    }
}

#[inline(always)]
fn take_if_quiet(
    state: &mut RunState,
    scanner: &mut Scanner,
    target: Time,
    scale: f64,
    survey: &Survey,
    lane: usize,
) -> Option<f64> {
    let (duration, from_time) = (survey.length(lane) * scale, state.time.rounded());
    let is_ordinary = (duration.abs() * OVERSHOOT < state.way * target.since(state.time))
        & state.history.allows_quiet(state.time, duration.abs(), state.values.state().len());
    if !survey.kept_signs(lane).fold(is_ordinary, |all, (watch, sign)| all & state.sides[watch].is_kept(sign)) {
        return None;
    }
    scanner.clear();
    state.history.note_quiet(scale.abs(), duration.abs());
    (state.steps, state.smooth_steps) = (state.steps + 1, state.smooth_steps.saturating_add(1));
    state.time = state.time.plus(duration);
    let (values, anchor) = (state.values.state_mut(), state.anchor.state_mut());
    survey.ends(lane).for_each(|(index, end)| (values[index], anchor[index]) = (end, end));
    state.values.set_time(state.time.rounded());
    state.anchor.set_time(state.time.rounded());
    Some(from_time)
}
