//! Runs an integrator: has the engine do one thing after another, and records and reports each.

use super::driver::{Driven, Meter, Pause, Work, drive};
use super::editor::Editor;
use super::hit::{Hit, Next};
use super::integrator::{Integrable, Integrator};
use super::monitor::stiffness;
use super::observer::{CallbackResult, Observer, OnHit, Step};
use super::outcome::{Outcome, Zeno};
use super::recorder::Detail;
use crate::error::{Error, Result};
use crate::events::{Advance, Engine, Fired, Follower};
use crate::record::Change;

impl<D: Integrable> Integrator<D> {
    /// Runs to a time, earlier or later than now, unless an event stops it first.
    pub fn run(&mut self, until: f64) -> Result<Outcome> {
        self.check_until(until)?;
        self.run_observed(until, &mut ())
    }

    /// Like [`run`](Self::run), with a callback for each event and impact. It returns nothing, or a `Result`.
    ///
    /// ```
    /// # use carom::{Model, Outcome, Surface};
    /// # let mut model = Model::new();
    /// # let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
    /// # model.rate(y, v);
    /// # model.rate(v, -9.8);
    /// let ground = model.add("ground", Surface::new(y, [y], [v]).restitution(0.5));
    /// let mut speeds = Vec::new();
    /// let outcome = model.compile()?.run_with(10.0, |hit| {
    ///     speeds.push(hit[v]);
    ///     if hit[v] < 1.0 {
    ///         hit.stop();
    ///     }
    /// })?;
    /// assert_eq!((outcome, speeds.len()), (Outcome::Stopped(ground), 3));
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn run_with<R: CallbackResult>(
        &mut self,
        until: f64,
        callback: impl FnMut(&mut Hit<'_>) -> R,
    ) -> Result<Outcome> {
        self.run_observed(until, &mut OnHit(callback))
    }

    /// Like [`run`](Self::run), with hooks for each hit, each switch or change of contact, and each step.
    pub fn run_observed(&mut self, until: f64, observer: &mut impl Observer) -> Result<Outcome> {
        self.check_max_step(until, true)?;
        let outcome = self.run_to_end(until, observer);
        self.recorder.note_ending(outcome.as_ref().err());
        outcome
    }

    fn run_to_end(&mut self, until: f64, observer: &mut impl Observer) -> Result<Outcome> {
        // A stop at a hit that was pulled has been seen already.
        self.pending_end.take().transpose()?;
        loop {
            match self.proceed(until, observer)? {
                Pause::Ended(outcome) => return Ok(outcome),
                Pause::Fired(fired) => self.call_back(fired, observer)?,
            }
        }
    }

    /// Fails if a run to this time, with no callback to stop it, could never end because its `max_step` is so short.
    /// [`run`](Self::run) checks that by itself. This is for the command, and no part of the API.
    #[doc(hidden)]
    pub fn check_until(&self, until: f64) -> Result<()> {
        self.check_max_step(until, false)
    }

    pub(super) fn check_max_step(&self, until: f64, has_callbacks: bool) -> Result<()> {
        let can_stop = || has_callbacks || self.engine.system.can_stop();
        self.meter.check_max_step(self.engine.system.settings(), until - self.time(), can_stop)
    }

    #[inline]
    pub(super) fn call_back(&mut self, fired: Fired, observer: &mut impl Observer) -> Result<()> {
        observer.hit(&mut self.hit(fired)).map_err(|error| {
            self.pending_end = None;
            error.at(self.time())
        })
    }

    /// Runs to the next event or impact, or to the end. An event that stops the run comes as a hit, and the next
    /// call gives the outcome.
    ///
    /// ```
    /// # use carom::{Event, Model, Next};
    /// # let mut model = Model::new();
    /// # let x = model.state("x", 0.0);
    /// # model.rate(x, 1.0);
    /// model.add("full", Event::rising(x - 1.0));
    /// let mut tank = model.compile()?;
    /// while let Next::Hit(mut hit) = tank.next_event(3.5)? {
    ///     hit.set(x, 0.0);
    /// }
    /// assert_eq!((tank.count("full"), tank[x]), (3, 0.5));
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn next_event(&mut self, until: f64) -> Result<Next<'_>> {
        self.check_max_step(until, true)?;
        let pause = self.proceed(until, &mut ());
        self.recorder.note_ending(pause.as_ref().err());
        Ok(match pause? {
            Pause::Fired(fired) => Next::Hit(self.hit(fired)),
            Pause::Ended(outcome) => Next::End(outcome),
        })
    }

    fn proceed(&mut self, until: f64, observer: &mut impl Observer) -> Result<Pause<Fired>> {
        if let Some(outcome) = self.resume(until)? {
            return Ok(Pause::Ended(outcome));
        }
        let pause = drive(
            self,
            until,
            #[inline(always)]
            |integrator| integrator.review(until).and_then(|()| integrator.tick(until, observer)),
        );
        self.stop_coasting();
        pause
    }

    /// Takes in what the caller has done since the last pause. Returns the outcome if that ends the run.
    #[inline]
    pub(super) fn resume(&mut self, until: f64) -> Result<Option<Outcome>> {
        if let Some(end) = self.pending_end.take() {
            return end.map(|event| Some(Outcome::Stopped(event)));
        }
        if until != self.time() {
            self.initial.begin_run(self.engine.system.names())?;
        }
        self.tracker.iter_mut().for_each(|tracker| tracker.conclude_edits());
        if self.engine.aim(until)? {
            self.recorder.restart_motion(&self.engine.run);
            self.tracker.iter_mut().for_each(|tracker| tracker.turn());
        }
        Ok(None)
    }

    #[inline(always)]
    pub(super) fn review(&mut self, until: f64) -> Result<()> {
        self.monitor.check(&mut self.engine, until, self.meter.budget.steps.is_some())
    }

    /// Whether nothing will read the segment of the next step.
    #[inline(always)]
    pub(super) fn allows_quiet_step(&self) -> bool {
        let steps = self.steps();
        (self.recorder.detail < Detail::Motion) & !self.monitor.is_review_next(steps) & !self.meter.is_last_step(steps)
    }

    /// Has the engine do one thing, and records and reports it.
    #[inline(always)]
    pub(super) fn tick(&mut self, until: f64, observer: &mut impl Observer) -> Result<Option<Pause<Fired>>> {
        if self.allows_quiet_step()
            && let Some(from_time) = match self.tracker {
                None => self.engine.step_quietly(until),
                Some(_) => self.step_quietly_with_derivatives(until),
            }
        {
            return self.report_step(from_time, observer);
        }
        self.tick_fully(until, observer)
    }

    /// The same, with no attempt at a quiet step.
    #[inline]
    pub(super) fn tick_fully(&mut self, until: f64, observer: &mut impl Observer) -> Result<Option<Pause<Fired>>> {
        self.stop_coasting();
        let halt = self.engine.system.next_halt(self.time(), until);
        let advance = self.engine.advance(halt, self.tracker.as_deref_mut().map(|it| it as &mut dyn Follower));
        if self.tracker.is_some() {
            self.follow_with_derivatives(&advance, until);
        }
        let Engine { system, run, before, .. } = &mut self.engine;
        self.recorder.follow_mode(system);
        let advance = advance.map_err(|error| system.explain(error, run))?;
        let (names, now) = (&**system.names(), |error: Error| error.at(run.time.rounded()));
        Ok(match advance {
            Advance::Moved { from_offset, from_time } => {
                self.recorder.moved(run, from_offset, from_time);
                return self.report_step(from_time, observer);
            }
            Advance::Changed(change) => {
                self.recorder.changed(change);
                observer.change(Change::new(change, names), run.values.state()).map_err(now)?;
                None
            }
            Advance::Fired(fired) => {
                self.recorder.fired(run, before, fired);
                self.monitor.note_firing(run);
                self.pending_end = fired.stops.then(|| Ok(names.event_id(fired.event)));
                Some(Pause::Fired(fired))
            }
            Advance::Reached => (halt == until).then_some(Pause::Ended(Outcome::Finished)),
            Advance::Zeno => Some(Pause::Ended(Outcome::Zeno(Zeno { names: self.engine.zeno_names() }))),
        })
    }

    #[inline(always)]
    pub(super) fn report_step(&mut self, from_time: f64, observer: &mut impl Observer) -> Result<Option<Pause<Fired>>> {
        let Engine { system, run, .. } = &mut self.engine;
        let now = |error: Error| error.at(run.time.rounded());
        let mut step =
            Step { values: &run.values, names: system.names(), start_time: from_time, is_interrupted: false };
        observer.step(&mut step).map_err(now)?;
        let is_interrupted = step.is_interrupted || system.interrupts(&run.values).map_err(now)?;
        Ok(is_interrupted.then_some(Pause::Ended(Outcome::Interrupted)))
    }

    fn hit(&mut self, fired: Fired) -> Hit<'_> {
        let Self { engine: Engine { system, run, before, .. }, recorder, pending_end, tracker, .. } = self;
        let entry = fired.entry(run.time.rounded());
        let editor = Editor { run, names: system.names(), tracker: tracker.as_deref_mut() };
        Hit { entry, editor, before, recorder, pending_end }
    }
}

impl<D: Integrable> Driven for Integrator<D> {
    fn meter(&mut self) -> &mut Meter {
        &mut self.meter
    }

    fn work(&self) -> Work {
        let (run, time) = (&self.engine.run, self.time());
        let steps = self.tracker.as_ref().map_or(0, |tracker| tracker.steps).max(run.steps);
        Work { time, steps, needs_step: run.is_at_end_of_step(), is_busy: !run.impacts.closed.is_empty() }
    }

    fn hindrance(&mut self) -> Option<String> {
        stiffness(&mut self.engine)
    }
}
