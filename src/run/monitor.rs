//! Notices a run that will never reach its end, from how the time has been advancing.

use super::description::Description;
use super::driver::ENDLESS_STEPS;
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Engine, RunState, System};
use crate::model::Method;

/// The steps and firings from one review to the next: a small part of a second, and enough to show a trend.
const WORK_PER_REVIEW: u64 = 1 << 16;

/// A stiff run that would need more steps than this, about a minute's worth for a small model, is ended.
const HOPELESS_STEPS: f64 = 2e7;

/// Steps of a few ulps of the time run so far are getting nowhere, if they would also take weeks to reach the end.
const STALLED_STEP: f64 = 16.0 * f64::EPSILON;

/// No accumulation is inferred while the steps are longer than this share of the time since the firings began. Galperin's
/// collisions crowd like an accumulation down to about that, and then thin out.
const CROWDED_STEP: f64 = 1e-11;

/// Firings begin anew after a pause that dwarfs the whole run before it, by three digits.
const LONG_PAUSE: f64 = 1024.0;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub steps: u64,
    /// The length of the run so far.
    pub elapsed: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ProgressMonitor {
    /// The time run at the first firing after the last long pause, and at the latest firing.
    pub activity: [f64; 2],
    /// The number of the run's steps that have been counted as work.
    pub steps_counted: u64,
    /// The steps and firings since the last review.
    pub work: u64,
    pub reviews: u64,
    pub last: Option<Reading>,
    /// The elapsed time at the last reviews whose number was a power of two, the newest last.
    pub doublings: [f64; 5],
}

impl ProgressMonitor {
    #[inline]
    pub fn note_firing(&mut self, run: &RunState) {
        let (now, [first, latest]) = (run.time.since(run.start).abs(), self.activity);
        self.activity = [if now > LONG_PAUSE * latest { now } else { first }, now];
        self.work += 1;
    }

    /// Whether one more step brings a review, which looks at that step's segment.
    #[inline]
    pub fn is_review_next(&self, steps: u64) -> bool {
        self.work + (steps + 1 - self.steps_counted) >= WORK_PER_REVIEW
    }

    /// Reviews the run after equal amounts of work. Events that accumulate are left for the engine to report as Zeno.
    /// Other endless runs fail, unless a budget of steps is there to end them.
    #[inline]
    pub fn check(
        &mut self,
        engine: &mut Engine<impl System + Description>,
        until: f64,
        has_step_budget: bool,
    ) -> Result<()> {
        match self.work + (engine.run.steps - self.steps_counted) < WORK_PER_REVIEW {
            true => Ok(()),
            false => self.review(engine, until, has_step_budget).map_err(|error| error.at(engine.run.time.rounded())),
        }
    }

    #[cold]
    #[inline(never)]
    fn review(
        &mut self,
        engine: &mut Engine<impl System + Description>,
        until: f64,
        has_step_budget: bool,
    ) -> Result<()> {
        let now = Reading { steps: engine.run.steps, elapsed: engine.run.time.since(engine.run.start).abs() };
        let remaining = (until - engine.run.time.rounded()).abs();
        (self.steps_counted, self.work, self.reviews) = (now.steps, 0, self.reviews + 1);
        let limit = self.reviews.is_power_of_two().then(|| self.distance_to_limit(now.elapsed)).flatten();
        let Some(last) = self.last.replace(now).filter(|last| now.steps > last.steps + 1) else { return Ok(()) };
        let advance = (now.elapsed - last.elapsed).abs();
        let step = advance / (now.steps - last.steps) as f64;
        let accumulates = limit.is_some_and(|distance| distance < remaining)
            && step < CROWDED_STEP * (now.elapsed - self.activity[0]).abs();
        let is_zeno = accumulates || engine.run.rocks_in_a_kink(engine.system.watches());
        if is_zeno && engine.run.conclude_zeno(advance) || has_step_budget {
            return Ok(());
        }
        let needed = remaining / step;
        if accumulates || step < STALLED_STEP * now.elapsed && needed > ENDLESS_STEPS {
            let message = format!(
                "the steps have shrunk to {:.1e} and get nowhere: a rate may be singular here, or jump back and forth \
                 without a switch that could slide",
                engine.run.history.proposed
            );
            return Err(Error::new(ErrorKind::Singular, message));
        }
        match stiffness(engine).filter(|_| needed > HOPELESS_STEPS) {
            None => Ok(()),
            Some(cause) => {
                let remedy = match engine.system.settings().method {
                    Some(Method::Auto) => "Radau does no better here, so allow them with a step budget",
                    _ => "use the method `auto` or `radau`, or allow them with a step budget",
                };
                Err(Error::new(ErrorKind::Stiff, format!("{cause}, and the end is {needed:.0e} steps away; {remedy}")))
            }
        }
    }

    /// Intervals that shrink as a power of their number gain a fixed share less time with each doubling of the work,
    /// so the rest is a geometric series. Where they are going to level off, that share creeps up ever faster.
    fn distance_to_limit(&mut self, elapsed: f64) -> Option<f64> {
        /// A review may come one firing early or late, which moves the share by about this much.
        const NOISE: f64 = 1e-5;
        /// The share must be steady to this, and below 1 by five times as much.
        const STEADY: f64 = 0.01;
        self.doublings.rotate_left(1);
        self.doublings[4] = elapsed;
        let gains: [f64; 4] = std::array::from_fn(|i| self.doublings[i + 1] - self.doublings[i]);
        let [first, second, share]: [f64; 3] = std::array::from_fn(|i| gains[i + 1] / gains[i]);
        let is_settling = (share - second).abs() <= (second - first).abs().max(NOISE) && (share - first).abs() < STEADY;
        (self.doublings[0] > 0.0 && is_settling && share < 1.0 - 5.0 * STEADY).then(|| gains[3] * share / (1.0 - share))
    }
}

/// Says so, if stiffness limits the open segment.
pub(crate) fn stiffness(engine: &mut Engine<impl System>) -> Option<String> {
    // Where events cut the steps short, their natural length holds nothing back.
    let is_step_used = engine.run.open.is_some_and(|it| it.history_before.used >= 0.5 * it.history_before.proposed);
    (is_step_used && engine.is_stiff()).then(|| {
        format!("the problem is stiff: stability, not accuracy, holds the step to {:.1e}", engine.run.history.proposed)
    })
}
