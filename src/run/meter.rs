//! Holds a run to its budget, and notices one that stiffness keeps from ever ending.

use std::time::Instant;

use crate::error::{Error, ErrorKind, Result};
use crate::events::{Dynamics, Engine};
use crate::model::Budget;

/// Reading the clock costs about as much as a small step, so it is read once in this many.
const CALLS_PER_CLOCK_READING: u64 = 16;

/// How often a run without a step budget is checked for stiffness.
const STEPS_PER_STIFFNESS_CHECK: u64 = 1 << 16;

/// A stiff run that would need more steps than this is ended, unless a step budget allows them.
const HOPELESS_STEPS: f64 = 2e7;

#[derive(Clone, Debug, Default)]
pub(super) struct Meter {
    budget: Budget,
    /// The engine's step count when the budget was set.
    steps_before: u64,
    pub events: u64,
    calls: u64,
    started: Option<Instant>,
    /// The step count and the time at the last check for stiffness.
    last_check: Option<(u64, f64)>,
}

impl Meter {
    pub fn new(budget: Budget, steps_before: u64) -> Self {
        Self { budget, steps_before, ..Self::default() }
    }

    pub fn renewed(&self, steps_before: u64) -> Self {
        Self::new(self.budget, steps_before)
    }

    /// Fails if the run may not go any further.
    #[inline]
    pub fn check<D: Dynamics>(&mut self, engine: &Engine<D>, until: f64) -> Result<()> {
        self.calls += 1;
        match self.budget == Budget::default() && !self.calls.is_multiple_of(STEPS_PER_STIFFNESS_CHECK) {
            true => Ok(()),
            false => self.check_closely(engine, until).map_err(|error| error.at(engine.motion.time())),
        }
    }

    fn check_closely<D: Dynamics>(&mut self, engine: &Engine<D>, until: f64) -> Result<()> {
        let (motion, budget) = (&engine.motion, self.budget);
        if motion.time() == until && motion.progress.sweep.closed.is_empty() {
            return Ok(());
        }
        let looks_stiff =
            || motion.progress.course.is_some() && engine.dynamics.looks_stiff(&motion.progress.pace, &motion.segment);
        let stiff = |rest: String| {
            let step = motion.progress.pace.proposed;
            format!("the problem is stiff: stability, not accuracy, holds the step to {step:.1e}, and {rest}")
        };
        let spent = if let Some(steps) = budget
            .steps
            .filter(|&steps| motion.progress.steps - self.steps_before >= steps && motion.is_at_end_of_step())
        {
            format!("{steps} steps")
        } else if let Some(events) = budget.events.filter(|&events| self.events > events) {
            format!("{events} events")
        } else if let Some(duration) = budget.wall_clock.filter(|&duration| {
            self.calls % CALLS_PER_CLOCK_READING == 1
                && self.started.get_or_insert_with(Instant::now).elapsed() >= duration
        }) {
            self.calls -= 1; // The clock is read again at once if the run is resumed.
            format!("{duration:?}")
        } else {
            if budget.steps.is_none() && self.calls.is_multiple_of(STEPS_PER_STIFFNESS_CHECK) {
                let needed = self.steps_to_go(motion.progress.steps, motion.time(), until);
                if needed > HOPELESS_STEPS && looks_stiff() {
                    let rest = format!(
                        "the end is {needed:.0e} steps away; use an implicit solver, or allow them with a step budget"
                    );
                    return Err(Error::new(ErrorKind::Stiff, stiff(rest)));
                }
            }
            return Ok(());
        };
        let message = format!("the budget of {spent} ran out");
        Err(Error::new(ErrorKind::Budget, if looks_stiff() { stiff(message) } else { message }))
    }

    /// At the pace since the last call; 0 at the first.
    fn steps_to_go(&mut self, steps: u64, time: f64, until: f64) -> f64 {
        let last = self.last_check.replace((steps, time));
        last.map_or(0.0, |(last_steps, last_time)| (steps - last_steps) as f64 * (until - time) / (time - last_time))
    }
}
