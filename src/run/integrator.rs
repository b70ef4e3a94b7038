//! The integrator: a system, where its run is, and what it has recorded.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use super::description::Description;
use super::driver::{Driven, Meter, Pause, Work, drive};
use super::editor::Editor;
use super::hit::{Hit, Next};
use super::initial::InitialValues;
use super::monitor::{ProgressMonitor, stiffness};
use super::observer::{CallbackResult, Observer, OnHit, Step};
use super::outcome::{Outcome, Zeno};
use super::recorder::{Detail, Recorder};
use crate::error::{Error, Result};
use crate::events::{Advance, Engine, Fired, Follower, System};
use crate::hybrid::Compiled;
use crate::model::{Budget, EventId, EventKey, Model, ParamKey, Settings, StateKey, Values, known};
use crate::record::{Change, EventLog, Trajectory};
use crate::sensitivity::Tracker;

impl Model {
    /// Checks the model and makes an integrator for it, with the default settings.
    pub fn compile(&self) -> Result<Integrator> {
        self.compile_with(Settings::default())
    }

    /// Checks the model and makes an integrator for it.
    pub fn compile_with(&self, settings: Settings) -> Result<Integrator> {
        Integrator::new(Compiled::new(self, settings)?)
    }
}

/// Runs a system, forward or backward, in as many stages as you like.
///
/// Index it by a state for the current value: `ball[y]`. Reading by a key that the system does not have panics, like
/// an index out of range. Cloning is cheap, and shares the compiled code.
///
/// After an error it still holds the last good time and state, and everything recorded up to them.
#[derive(Clone)]
pub struct Integrator<D = Compiled> {
    pub(super) engine: Engine<D>,
    pub(super) recorder: Recorder,
    pub(super) meter: Meter,
    pub(super) monitor: ProgressMonitor,
    pub(super) initial: InitialValues,
    /// None unless the run is differentiated.
    pub(super) tracker: Option<Box<Tracker>>,
    /// A stop or a failed edit at the latest hit, which ends the run as soon as it goes on.
    pub(super) pending_end: Option<Result<EventId>>,
}

/// A kind of system that an [`Integrator`] runs: a compiled model, or closures. With it, one function serves them all.
///
/// ```
/// use carom::{Integrable, Integrator};
///
/// fn final_state(integrator: &mut Integrator<impl Integrable>) -> carom::Result<&[f64]> {
///     integrator.run(10.0)?;
///     Ok(integrator.state())
/// }
/// ```
#[expect(private_bounds, reason = "the supertraits seal it, and their methods stay private")]
pub trait Integrable: System + Description {}

impl<D: System + Description> Integrable for D {}

impl<D: Integrable> Integrator<D> {
    pub(crate) fn new(system: D) -> Result<Self> {
        let (values, start_time) = (system.blank_values(), system.settings().start_time);
        let engine = Engine::new(system, values, start_time)?;
        let mut initial = InitialValues::default();
        initial.renew(engine.run.values.state());
        let mut recorder = Recorder::new(Arc::clone(engine.system.names()), engine.system.outputs());
        recorder.follow_mode(&engine.system);
        Ok(Self {
            recorder,
            engine,
            initial,
            tracker: None,
            meter: Meter::default(),
            monitor: ProgressMonitor::default(),
            pending_end: None,
        })
    }

    pub(crate) fn compiled(&self) -> &D {
        &self.engine.system
    }

    pub(crate) fn compiled_mut(&mut self) -> &mut D {
        &mut self.engine.system
    }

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
    /// [`run`](Self::run) checks that by itself.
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
        drive(
            self,
            until,
            #[inline(always)]
            |integrator| integrator.review(until).and_then(|()| integrator.tick(until, observer)),
        )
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
        (self.recorder.detail < Detail::Motion)
            & self.tracker.is_none()
            & !self.monitor.is_review_next(steps)
            & !self.meter.is_last_step(steps)
    }

    /// Has the engine do one thing, and records and reports it.
    #[inline(always)]
    pub(super) fn tick(&mut self, until: f64, observer: &mut impl Observer) -> Result<Option<Pause<Fired>>> {
        if self.allows_quiet_step()
            && let Some(from_time) = self.engine.step_quietly(until)
        {
            return self.report_step(from_time, observer);
        }
        self.tick_fully(until, observer)
    }

    /// The same, with no attempt at a quiet step.
    #[inline]
    pub(super) fn tick_fully(&mut self, until: f64, observer: &mut impl Observer) -> Result<Option<Pause<Fired>>> {
        let halt = self.engine.system.next_halt(self.time(), until);
        let advance = self.engine.advance(halt, self.tracker.as_deref_mut().map(|it| it as &mut dyn Follower));
        if self.tracker.is_some() {
            self.follow_with_derivatives(&advance);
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

    pub(super) fn editor(&mut self) -> Editor<'_> {
        Editor { run: &mut self.engine.run, names: self.engine.system.names(), tracker: self.tracker.as_deref_mut() }
    }

    /// Goes back to the start. The params stay as they are, and the initial values are computed from them again.
    /// What was recorded is cleared, and the budget is renewed. For an `ode_solvers` system whose `solout` changes it,
    /// see [`reset_system`](Integrator::reset_system).
    pub fn reset(&mut self) -> Result<()> {
        self.reset_with(self.engine.run.values.clone())
    }

    /// The same with the params among some values.
    pub(super) fn reset_with(&mut self, values: Values) -> Result<()> {
        self.engine.reset(values, self.engine.system.settings().start_time)?;
        self.begin_anew();
        self.initial.renew(self.engine.run.values.state());
        Ok(())
    }

    /// Clears what belonged to the run before a reset or a restore.
    pub(super) fn begin_anew(&mut self) {
        self.restart_derivatives();
        self.set_budget(self.meter.budget);
        (self.monitor, self.pending_end) = (ProgressMonitor::default(), None);
        self.initial.release_all();
        self.recorder.follow_mode(&self.engine.system);
        self.recorder.restart(&self.engine.run);
        self.capture_functions();
    }

    fn capture_functions(&mut self) {
        if self.recorder.detail == Detail::Motion {
            self.recorder.trajectory.functions = self.engine.system.event_functions(&self.engine.run.values);
        }
    }

    /// Limits the work from now on.
    pub fn set_budget(&mut self, budget: Budget) {
        self.meter = Meter::new(budget, self.work().steps);
    }

    /// Keeps the [`trajectory`](Self::trajectory) and the [`log`](Self::log) from now on. It changes no result. A run
    /// that turns around begins a new trajectory.
    pub fn record(&mut self) {
        self.record_events();
        if self.recorder.detail < Detail::Motion {
            (self.recorder.detail, self.engine.needs_interior) = (Detail::Motion, true);
            self.recorder.restart_motion(&self.engine.run);
            self.capture_functions();
        }
    }

    /// Keeps the [`log`](Self::log) from now on, which takes far less memory than a trajectory.
    pub fn record_events(&mut self) {
        if self.recorder.detail < Detail::Events {
            (self.recorder.detail, self.recorder.trajectory.log.firings.is_kept) = (Detail::Events, true);
        }
    }

    /// Forgets what has been recorded, and records on from here. With it, a long run can be read in stages.
    pub fn clear_records(&mut self) {
        self.recorder.restart(&self.engine.run);
    }

    /// The motion since [`record`](Self::record) was called.
    pub fn trajectory(&self) -> &Trajectory {
        &self.recorder.trajectory
    }

    /// The events since [`record`](Self::record) or [`record_events`](Self::record_events) was called.
    pub fn log(&self) -> &EventLog {
        self.recorder.trajectory.log()
    }

    /// The current time.
    pub fn time(&self) -> f64 {
        self.engine.run.time.rounded()
    }

    /// The current state, in the order of declaration.
    pub fn state(&self) -> &[f64] {
        self.engine.run.values.state()
    }

    /// The names of the states, in the same order.
    pub fn state_names(&self) -> &[String] {
        &self.engine.system.names().states
    }

    /// The current value of an output.
    #[track_caller]
    pub fn output(&self, name: &str) -> f64 {
        self.outputs()[known(self.engine.system.names().output_index(name))]
    }

    /// The current value of every output, in the order of declaration.
    pub fn outputs(&self) -> Vec<f64> {
        self.recorder.outputs(&self.engine.run)
    }

    /// The names of the outputs, in the same order.
    pub fn output_names(&self) -> &[String] {
        &self.engine.system.names().outputs
    }

    /// Triggers an event at a time that the run has not passed, as [`Hit::schedule`] does. A run that has not begun is
    /// taken to go forward. A reset, or a run in the other direction, drops what is pending.
    pub fn schedule(&mut self, event: impl EventKey, time: f64) -> Result<()> {
        self.editor().schedule(event, time)
    }

    /// Changes a state. The jump is no crossing, but a condition that it makes true fires when the run goes on.
    pub fn set(&mut self, state: impl StateKey, value: f64) -> Result<()> {
        let index = state.state_index(self.engine.system.names())?;
        self.editor().set(index, value)?;
        self.initial.release(index);
        self.note_edit();
        Ok(())
    }

    /// Changes every state, in order.
    pub fn set_state(&mut self, state: &[f64]) -> Result<()> {
        self.editor().set_state(state)?;
        self.initial.release_all();
        self.note_edit();
        Ok(())
    }

    /// Before the first step, an edit replaces the start of the trajectory instead of being a jump in it.
    fn note_edit(&mut self) {
        match self.steps() {
            0 => self.recorder.restart_motion(&self.engine.run),
            _ => self.recorder.jumped(&self.engine.run),
        }
    }

    /// The value of a param.
    #[track_caller]
    pub fn param(&self, param: impl ParamKey) -> f64 {
        self.engine.run.values.params()[known(param.param_index(self.engine.system.names()))]
    }

    /// Changes a param, without compiling again. Before the run has begun, the initial values that depend on it
    /// follow at once, except those that were [`set`](Self::set) or [`restored`](Self::restore). Later they follow at
    /// the next [`reset`](Self::reset).
    pub fn set_param(&mut self, param: impl ParamKey, value: f64) -> Result<()> {
        self.editor().set_param(param, value)?;
        if self.initial.follow_params() {
            let Engine { system, run, .. } = &mut self.engine;
            self.initial.update(&system.initial_state(&run.values), run);
            self.note_edit();
        } else if !self.output_names().is_empty() {
            self.note_edit();
        }
        if let Some(tracker) = self.tracker.as_mut().filter(|_| self.engine.run.way == 0.0) {
            tracker.initialise(&self.engine.run.values, |state| self.initial.follows_params(state).then_some(true));
        }
        self.capture_functions();
        Ok(())
    }

    /// How often an event has fired, or a surface has been struck, since the start.
    #[track_caller]
    pub fn count(&self, event: impl EventKey) -> u64 {
        self.engine.run.counts[known(event.event_index(self.engine.system.names()))]
    }

    /// Every event and surface, in the order added.
    pub fn events(&self) -> impl ExactSizeIterator<Item = EventId> {
        let names = self.engine.system.names();
        (0..names.events.len()).map(|index| names.event_id(index))
    }

    /// The name of an event or surface.
    #[track_caller]
    pub fn event_name(&self, event: EventId) -> &str {
        let names = self.engine.system.names();
        &names.events[known(event.event_index(names))]
    }

    /// The number of steps since the start.
    pub fn steps(&self) -> u64 {
        self.engine.run.steps
    }

    /// An outcome in words, with the name of the event that stopped the run.
    #[track_caller]
    pub fn describe(&self, outcome: &Outcome) -> String {
        match outcome {
            Outcome::Stopped(event) => format!("stopped by `{}`", self.event_name(*event)),
            other => other.to_string(),
        }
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

impl<D: Integrable, K: StateKey> Index<K> for Integrator<D> {
    type Output = f64;

    #[track_caller]
    fn index(&self, state: K) -> &f64 {
        &self.state()[known(state.state_index(self.engine.system.names()))]
    }
}

impl<D: Integrable> fmt::Debug for Integrator<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Integrator").field("time", &self.time()).field("state", &self.state()).finish_non_exhaustive()
    }
}
