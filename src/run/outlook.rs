//! Notices a run that will never reach its end, from how the time has been advancing.

use crate::error::{Error, ErrorKind, Result};
use crate::events::{Dynamics, Engine};

/// A stiff run that would need more steps than this is ended.
const HOPELESS_STEPS: f64 = 2e7;

/// Steps this short beside the time run so far are getting nowhere, if they are also too many to take.
const STALLED_STEP: f64 = 16.0 * f64::EPSILON;
const ENDLESS_STEPS: f64 = 1e12;

/// No accumulation is inferred while the steps are longer than this share of the time run so far.
const CROWDED_STEP: f64 = 1e-11;

#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    steps: u64,
    /// The length of the run so far.
    elapsed: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Outlook {
    reviews: u64,
    last: Option<Reading>,
    /// The elapsed time at the last reviews whose number was a power of two, the newest last.
    doublings: [f64; 5],
}

impl Outlook {
    /// Called after equal amounts of work. Events that accumulate are left for the engine to report as Zeno. Other
    /// endless runs fail, unless a budget of steps is there to end them.
    #[cold]
    pub fn review<D: Dynamics>(&mut self, engine: &mut Engine<D>, until: f64, has_step_budget: bool) -> Result<()> {
        let progress = &engine.motion.progress;
        let now = Reading { steps: progress.steps, elapsed: progress.time.since(progress.start).abs() };
        let remaining = (until - engine.motion.time()).abs();
        self.reviews += 1;
        let limit = self.reviews.is_power_of_two().then(|| self.distance_to_limit(now.elapsed)).flatten();
        let Some(last) = self.last.replace(now).filter(|last| now.steps > last.steps + 1) else { return Ok(()) };
        let advance = (now.elapsed - last.elapsed).abs();
        let step = advance / (now.steps - last.steps) as f64;
        let accumulates = limit.is_some_and(|distance| distance < remaining) && step < CROWDED_STEP * now.elapsed;
        if accumulates && engine.motion.conclude_zeno(advance) || has_step_budget {
            return Ok(());
        }
        let needed = remaining / step;
        if accumulates || step < STALLED_STEP * now.elapsed && needed > ENDLESS_STEPS {
            let message = format!(
                "the steps have shrunk to {:.1e} and get nowhere: a rate may be singular here, or jump back and forth \
                 without a switch that could slide",
                engine.motion.progress.pace.proposed
            );
            return Err(Error::new(ErrorKind::Singular, message));
        }
        match stiffness(engine).filter(|_| needed > HOPELESS_STEPS) {
            None => Ok(()),
            Some(cause) => {
                let remedy = "use an implicit solver, or allow them with a step budget";
                Err(Error::new(ErrorKind::Stiff, format!("{cause}, and the end is {needed:.0e} steps away; {remedy}")))
            }
        }
    }

    /// Intervals that shrink as a power of their number gain a fixed share less time with each doubling of the work.
    /// Where they are going to level off, that share creeps up ever faster.
    fn distance_to_limit(&mut self, elapsed: f64) -> Option<f64> {
        const NOISE: f64 = 1e-5;
        self.doublings.rotate_left(1);
        self.doublings[4] = elapsed;
        let gains: [f64; 4] = std::array::from_fn(|i| self.doublings[i + 1] - self.doublings[i]);
        let [first, second, share]: [f64; 3] = std::array::from_fn(|i| gains[i + 1] / gains[i]);
        let is_settling = (share - second).abs() <= (second - first).abs().max(NOISE) && (share - first).abs() < 0.01;
        (self.doublings[0] > 0.0 && is_settling && share < 0.95).then(|| gains[3] * share / (1.0 - share))
    }
}

/// Says so, if stiffness limits the open segment.
pub(super) fn stiffness<D: Dynamics>(engine: &mut Engine<D>) -> Option<String> {
    let (progress, segment) = (&engine.motion.progress, &engine.motion.segment);
    // Where events cut the steps short, their natural length holds nothing back.
    let is_step_used =
        progress.course.is_some_and(|course| course.pace_before.used >= 0.5 * course.pace_before.proposed);
    (is_step_used && engine.dynamics.looks_stiff(&progress.pace, segment)).then(|| {
        format!("the problem is stiff: stability, not accuracy, holds the step to {:.1e}", progress.pace.proposed)
    })
}
