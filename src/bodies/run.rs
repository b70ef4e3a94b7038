//! Runs a group of bodies, and hands its events to callbacks.

use std::time::Instant;

use super::schedule::Tick;
use super::{Bodies, BodyHit, BodyIntegrator, BodyLog, Tracks};
use crate::error::{Error, ErrorKind, Result};
use crate::events::NEVER;
use crate::model::{Budget, Settings};
use crate::run::{CallbackResult, Outcome};

impl<const D: usize> Bodies<D> {
    /// Checks the bodies and makes an integrator for them, with the default settings.
    ///
    /// Where they are is checked as the run begins, so that they can still be moved and params set.
    pub fn compile(&self) -> Result<BodyIntegrator<D>> {
        self.compile_with(Settings::default())
    }

    /// Checks the bodies and makes an integrator for them. The method must be Taylor's.
    pub fn compile_with(&self, settings: Settings) -> Result<BodyIntegrator<D>> {
        let (blueprint, islands) = self.build(settings)?;
        BodyIntegrator::new(blueprint, islands, self.param_values.clone())
    }
}

impl<const D: usize> BodyIntegrator<D> {
    /// Runs to a later time, unless an event stops it first.
    pub fn run(&mut self, until: f64) -> Result<Outcome> {
        self.run_with(until, |_, _| ())
    }

    /// Like [`run`](Self::run), with a callback for each event, impact and collision. It is given the hit and this
    /// integrator, to read and change any body, and returns nothing or a `Result`.
    pub fn run_with<R: CallbackResult>(
        &mut self,
        until: f64,
        mut callback: impl FnMut(&mut BodyHit, &mut Self) -> R,
    ) -> Result<Outcome> {
        // Checked each time, because a callback can itself run on.
        while (self.time..NEVER).contains(&until) {
            self.allowance.check(self.steps).map_err(|error| error.at(self.time))?;
            match self.advance(until)? {
                Tick::Busy => {}
                Tick::Ended(outcome) => return Ok(outcome),
                Tick::Fired(mut hit) => {
                    let (event, time) = (hit.event(), hit.time());
                    self.allowance.events += 1;
                    self.log.note(&hit);
                    callback(&mut hit, self).into_result().map_err(|error| error.at(time))?;
                    if hit.stops {
                        return Ok(Outcome::Stopped(event));
                    }
                }
            }
        }
        Err(Error::invalid(format!("bodies run forward to a finite time, not from {:?} to {until:?}", self.time)))
    }

    /// Limits the work from now on.
    pub fn set_budget(&mut self, budget: Budget) {
        self.allowance = Allowance { budget, steps_before: self.steps, ..Allowance::default() };
    }

    /// Keeps the [`tracks`](Self::tracks) and the [`log`](Self::log) from now on. It changes no result.
    pub fn record(&mut self) {
        self.record_events();
        self.tracks.begin(self.time, &self.paths);
    }

    /// Keeps the [`log`](Self::log) from now on, which takes far less memory than tracks.
    pub fn record_events(&mut self) {
        self.log.is_kept = true;
    }

    /// The motion since [`record`](Self::record) was called.
    pub fn tracks(&self) -> &Tracks<D> {
        &self.tracks
    }

    /// The events since [`record`](Self::record) or [`record_events`](Self::record_events) was called, in order.
    pub fn log(&self) -> &BodyLog {
        &self.log
    }
}

/// A budget, and how much of it is spent.
#[derive(Clone, Debug, Default)]
pub(super) struct Allowance {
    budget: Budget,
    steps_before: u64,
    events: u64,
    started: Option<Instant>,
}

impl Allowance {
    #[inline]
    fn check(&mut self, steps: u64) -> Result<()> {
        let elapsed = || Some(self.started.get_or_insert_with(Instant::now).elapsed());
        let shortfall = self.budget.shortfall(|most| steps - self.steps_before > most, self.events, elapsed);
        shortfall.map_or(Ok(()), |message| Err(Error::new(ErrorKind::Budget, message)))
    }
}
