//! The loop that runs a model or a group of bodies up to its next hit, and holds it to its budget.

use std::time::{Duration, Instant};

use super::outcome::Outcome;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Budget, Settings};

/// Reading the clock costs about as much as a small step, so it is read once in this many ticks.
const TICKS_PER_READING: u32 = 16;

/// Where so many ticks take longer than this, a reading costs nothing beside them, and each gets one.
const SLOW_READING: Duration = Duration::from_micros(100);

/// So many steps take weeks.
pub(super) const ENDLESS_STEPS: f64 = 1e12;

/// A run that something may stop is often given an end that it is not meant to reach. It must then get at least this far.
const SHORTEST_RUN: f64 = 1e-3;

/// Why a run hands control back.
pub(crate) enum Pause<H> {
    Fired(H),
    Ended(Outcome),
}

/// How far a run has come.
pub(crate) struct Work {
    pub time: f64,
    pub steps: u64,
    /// Whether going any further takes another step.
    pub needs_step: bool,
    /// Whether more may be left to do at this time than a budget should let pass.
    pub is_busy: bool,
}

pub(crate) trait Driven {
    fn meter(&mut self) -> &mut Meter;
    fn work(&self) -> Work;
    /// What makes the run slow, if that is known.
    fn hindrance(&mut self) -> Option<String> {
        None
    }
}

/// Calls `tick`, which does the next small thing on the way to `until`, until it gives a reason to pause.
#[inline]
pub(crate) fn drive<R: Driven, H>(
    run: &mut R,
    until: f64,
    mut tick: impl FnMut(&mut R) -> Result<Option<Pause<H>>>,
) -> Result<Pause<H>> {
    loop {
        check_budget(run, until)?;
        if let Some(pause) = tick(run)? {
            run.meter().note(&pause);
            return Ok(pause);
        }
    }
}

#[inline(always)]
pub(super) fn check_budget(run: &mut impl Driven, until: f64) -> Result<()> {
    if run.meter().budget == Budget::default() { Ok(()) } else { check_limits(run, until) }
}

#[inline(never)]
fn check_limits(run: &mut impl Driven, until: f64) -> Result<()> {
    let work = run.work();
    let has_arrived = work.time == until && !work.is_busy;
    let Some(spent) = run.meter().spent(&work).filter(|_| !has_arrived) else { return Ok(()) };
    let cause = run.hindrance().map_or(String::new(), |cause| cause + ", and ");
    Err(Error::new(ErrorKind::Budget, format!("{cause}the budget of {spent} ran out")).at(work.time))
}

/// A budget, and how much of it is spent.
#[derive(Clone, Debug, Default)]
pub(crate) struct Meter {
    pub budget: Budget,
    /// The run's count of steps when the budget was set.
    steps_before: u64,
    events: u64,
    started: Option<Instant>,
    elapsed: Duration,
    ticks_to_reading: u32,
}

impl Meter {
    pub fn new(budget: Budget, steps_before: u64) -> Self {
        Self { budget, steps_before, ..Self::default() }
    }

    #[inline]
    pub(super) fn note<H>(&mut self, pause: &Pause<H>) {
        self.events += u64::from(matches!(pause, Pause::Fired(_)));
    }

    /// Whether a run with this many steps may take only one more. The error then says what held that step back.
    #[inline]
    pub(super) fn is_last_step(&self, steps: u64) -> bool {
        self.budget.steps.is_some_and(|most| (steps + 1).saturating_sub(self.steps_before) >= most)
    }

    /// Refuses a `max_step` with which a run without a budget could never cover a distance in time.
    #[inline]
    pub fn check_max_step(&self, settings: &Settings, distance: f64, can_stop: impl FnOnce() -> bool) -> Result<()> {
        let is_endless = |step: f64, distance: f64| distance.is_finite() && distance.abs() > ENDLESS_STEPS * step;
        match settings.max_step.filter(|&step| self.budget == Budget::default() && is_endless(step, distance)) {
            Some(step) if is_endless(step, SHORTEST_RUN) || !can_stop() => Err(Error::invalid(format!(
                "with a max_step of {step:e} the run would take {:.0e} steps, and never end; raise it, or set a budget",
                distance.abs() / step
            ))),
            _ => Ok(()),
        }
    }

    /// The limit that has run out, if one has.
    fn spent(&mut self, work: &Work) -> Option<String> {
        let Budget { steps, events, wall_clock } = self.budget;
        if let Some(most) = steps.filter(|&most| work.steps - self.steps_before + u64::from(work.needs_step) > most) {
            Some(format!("{most} steps"))
        } else if let Some(most) = events.filter(|&most| self.events > most) {
            Some(format!("{most} events"))
        } else {
            wall_clock.filter(|&most| self.elapsed() >= most).map(|most| format!("{most:?}"))
        }
    }

    fn elapsed(&mut self) -> Duration {
        self.ticks_to_reading = self.ticks_to_reading.saturating_sub(1);
        if self.ticks_to_reading == 0 {
            let last = std::mem::replace(&mut self.elapsed, self.started.get_or_insert_with(Instant::now).elapsed());
            self.ticks_to_reading = if self.elapsed - last > SLOW_READING { 1 } else { TICKS_PER_READING };
        }
        self.elapsed
    }
}
