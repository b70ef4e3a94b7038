//! Runs a group of bodies, and hands its events to callbacks.

use super::{Bodies, BodyHit, BodyIntegrator, BodyLog, Tracks};
use crate::error::{Error, Result};
use crate::events::{NEVER, Run};
use crate::model::{Budget, Settings};
use crate::run::{CallbackResult, Driven, Meter, Outcome, Pause, Work, drive};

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
            match drive(self, until, |group| group.tick(until))? {
                Pause::Ended(outcome) => return Ok(outcome),
                Pause::Fired(mut hit) => {
                    let (event, time) = (hit.event(), hit.time());
                    if self.log.0.is_kept {
                        self.log.0.entries.push(hit.clone());
                    }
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
        self.meter = Meter::new(budget, self.steps);
    }

    /// Keeps the [`tracks`](Self::tracks) and the [`log`](Self::log) from now on. It changes no result.
    pub fn record(&mut self) {
        self.record_events();
        self.tracks.begin(self.time, &self.paths);
    }

    /// Keeps the [`log`](Self::log) from now on, which takes far less memory than tracks.
    pub fn record_events(&mut self) {
        self.log.0.is_kept = true;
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

impl<const D: usize> Driven for BodyIntegrator<D> {
    fn meter(&mut self) -> &mut Meter {
        &mut self.meter
    }

    fn work(&self) -> Work {
        let next = self.awake.front().map(|&island| self.islands.run(island));
        Work {
            time: self.time,
            steps: self.steps,
            needs_step: next.is_some_and(Run::is_at_end_of_step),
            is_busy: next.is_some(),
        }
    }
}
