//! Holds a run to its budget.

use std::time::Instant;

use super::outlook::{Outlook, stiffness};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Dynamics, Engine, Motion};
use crate::model::Budget;

/// Reading the clock costs about as much as a small step, so it is read once in this many calls.
const CALLS_PER_CLOCK_READING: u64 = 16;

const CALLS_PER_REVIEW: u64 = 1 << 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Meter {
    budget: Budget,
    /// The engine's step count when the budget was set.
    steps_before: u64,
    pub events: u64,
    calls: u64,
    started: Option<Instant>,
    outlook: Outlook,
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
    pub fn check<D: Dynamics>(&mut self, engine: &mut Engine<D>, until: f64) -> Result<()> {
        self.calls += 1;
        match self.budget == Budget::default() && !self.calls.is_multiple_of(CALLS_PER_REVIEW) {
            true => Ok(()),
            false => self.check_closely(engine, until).map_err(|error| error.at(engine.motion.time())),
        }
    }

    fn check_closely<D: Dynamics>(&mut self, engine: &mut Engine<D>, until: f64) -> Result<()> {
        if engine.motion.time() == until && engine.motion.progress.sweep.closed.is_empty() {
            return Ok(());
        }
        if let Some(shortfall) = self.shortfall(&engine.motion) {
            self.calls -= 1; // A run that is resumed meets the same check again.
            let cause = stiffness(engine).map_or(String::new(), |cause| cause + ", and ");
            return Err(Error::new(ErrorKind::Budget, cause + &shortfall));
        }
        if self.calls.is_multiple_of(CALLS_PER_REVIEW) {
            self.outlook.review(engine, until, self.budget.steps.is_some())?;
        }
        Ok(())
    }

    fn shortfall(&mut self, motion: &Motion) -> Option<String> {
        let taken = motion.progress.steps - self.steps_before;
        let reads_clock = self.calls % CALLS_PER_CLOCK_READING == 1;
        let elapsed = || reads_clock.then(|| self.started.get_or_insert_with(Instant::now).elapsed());
        self.budget.shortfall(|most| taken >= most && motion.is_at_end_of_step(), self.events, elapsed)
    }
}
