//! The integrator: a system, where its run is, and what it has recorded.

use std::fmt;
use std::sync::Arc;

use super::description::Description;
use super::driver::{Driven, Meter};
use super::initial::InitialValues;
use super::monitor::ProgressMonitor;
use super::recorder::{Detail, Recorder};
use crate::error::Result;
use crate::events::{Engine, System};
use crate::hybrid::Compiled;
use crate::model::{Budget, EventId, Model, Settings, Values};
use crate::record::{EventLog, Trajectory};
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

    pub(super) fn capture_functions(&mut self) {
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
}

impl<D: Integrable> fmt::Debug for Integrator<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Integrator").field("time", &self.time()).field("state", &self.state()).finish_non_exhaustive()
    }
}
