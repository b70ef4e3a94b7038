//! Runs a group of bodies, and hands its events to callbacks.

use std::sync::Arc;

use super::blueprint::Blueprint;
use super::{Bodies, BodyHit, BodyIntegrator, BodyLog, Tracks};
use crate::error::{Error, Result};
use crate::events::{NEVER, Run};
use crate::model::{Budget, Settings};
use crate::run::{CallbackResult, Driven, Meter, Outcome, Pause, Work, collect_results, drive, run_members, stiffness};

impl<const D: usize> Bodies<D> {
    /// Checks the bodies and makes an integrator for them, with the default settings.
    ///
    /// Where they are is checked as the run begins, so that they can still be moved and params set.
    pub fn compile(&self) -> Result<BodyIntegrator<D>> {
        self.compile_with(Settings::default())
    }

    /// Checks the bodies and makes an integrator for them. The method must be `Auto` or `Taylor`.
    pub fn compile_with(&self, settings: Settings) -> Result<BodyIntegrator<D>> {
        BodyIntegrator::new(Arc::new(Blueprint::new(self, settings)?), self.param_values.clone())
    }
}

impl<const D: usize> BodyIntegrator<D> {
    /// Runs to a later time, unless an event stops it first.
    pub fn run(&mut self, until: f64) -> Result<Outcome> {
        self.run_with(until, |_, _| ())
    }

    /// Like [`run`](Self::run), with a callback for each event, impact and collision. It is given the hit and this
    /// integrator, to read, change, add, remove and merge bodies, and returns nothing or a `Result`.
    pub fn run_with<R: CallbackResult>(
        &mut self,
        until: f64,
        mut callback: impl FnMut(&mut BodyHit, &mut Self) -> R,
    ) -> Result<Outcome> {
        self.meter.check_max_step(&self.blueprint.settings, until - self.time, || true)?;
        let outcome = self.run_to_end(until, &mut |hit, group| callback(hit, group).into_result());
        if self.tracks.span().is_some() {
            self.close_tracks();
        }
        if outcome.as_ref().err().is_none_or(|error| error.time().is_some()) {
            self.tracks.failure = outcome.as_ref().err().cloned();
        }
        outcome
    }

    /// Ends the tracks with what has just happened to the bodies whose next steps have yet to be taken.
    fn close_tracks(&mut self) {
        let plan = &self.islands.plan;
        for &island in self.awake.iter().filter(|&&island| self.is_awake[island]) {
            for body in (0..plan.moving_seats()).map(|seat| plan.body_in(island, seat)) {
                if self.contains(body) {
                    self.tracks.add(body, self.time, &self.present_path(body));
                }
            }
        }
    }

    /// The callback is no type parameter, so that the whole loop is compiled once for each dimension.
    fn run_to_end(
        &mut self,
        until: f64,
        callback: &mut dyn FnMut(&mut BodyHit, &mut Self) -> Result<()>,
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
                    callback(&mut hit, self).map_err(|error| error.at(time))?;
                    if hit.stops {
                        return Ok(Outcome::Stopped(event));
                    }
                }
            }
        }
        Err(Error::invalid(format!("bodies run forward to a finite time, not from {:?} to {until:?}", self.time)))
    }

    /// Goes back to the start, with the bodies as they were described. The params stay as they are. What was recorded is
    /// cleared, and the budget is renewed.
    pub fn reset(&mut self) -> Result<()> {
        Self::new(Arc::clone(&self.blueprint), self.params.clone()).map(|start| self.replace(start))
    }

    /// Becomes another run, which takes over the budget and what is to be recorded.
    pub(super) fn replace(&mut self, other: Self) {
        let old = std::mem::replace(self, other);
        self.set_budget(old.meter.budget);
        self.log.0.is_kept = old.log.0.is_kept;
        old.tracks.span().inspect(|_| self.record());
    }

    /// Runs `member` for each input, on every core, and gives the results in the order of the inputs.
    ///
    /// As in the [`ensemble`](crate::Integrator::ensemble) of a model, each member gets a copy of this integrator that is
    /// [`reset`](Self::reset) to the start, and one that fails spoils no other.
    pub fn ensemble<Input, T: Send>(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        member: impl Fn(&mut Self, Input) -> Result<T> + Sync,
    ) -> Vec<Result<T>> {
        collect_results(|sink| self.ensemble_streamed(inputs, member, sink))
    }

    /// Like [`ensemble`](Self::ensemble), but passes each result to `sink` as soon as those before it have gone. An error
    /// from `sink` ends the ensemble.
    pub fn ensemble_streamed<Input, T: Send, E: Send>(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        member: impl Fn(&mut Self, Input) -> Result<T> + Sync,
        sink: impl FnMut(Result<T>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let mut start = self.clone();
        let start = start.reset().map(|()| start);
        run_members(&(), inputs, |(), input| member(&mut start.clone()?, input), sink)
    }

    /// Limits the work from now on.
    pub fn set_budget(&mut self, budget: Budget) {
        self.meter = Meter::new(budget, self.steps);
    }

    /// Keeps the [`tracks`](Self::tracks) and the [`log`](Self::log) from now on. It changes no result.
    pub fn record(&mut self) {
        self.record_events();
        if self.tracks.begin(self.time, &self.params) {
            for body in self.indices() {
                self.tracks.open(self.roster.id(body), self.time, self.profile(body).radius, &self.paths[body]);
                if !self.contains(body) {
                    self.tracks.close(body, f64::NEG_INFINITY);
                }
            }
        }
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

    fn hindrance(&mut self) -> Option<String> {
        let (island, engine, _) = self.islands.resident();
        let cause = stiffness(engine)?;
        Some(if self.islands.plan.is_apart() { format!("for the body `{}`, {cause}", self.id(island)) } else { cause })
    }
}
