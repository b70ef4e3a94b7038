//! Reading an integrator, and changing it between runs.

use std::ops::Index;

use super::editor::Editor;
use super::integrator::{Integrable, Integrator};
use super::outcome::Outcome;
use crate::error::Result;
use crate::events::Engine;
use crate::model::{EventId, EventKey, ParamKey, StateKey, known};

impl<D: Integrable> Integrator<D> {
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

    /// The value of a param.
    #[track_caller]
    pub fn param(&self, param: impl ParamKey) -> f64 {
        self.engine.run.values.params()[known(param.param_index(self.engine.system.names()))]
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

    /// Triggers an event at a time that the run has not passed, as [`Hit::schedule`](crate::Hit::schedule) does.
    /// A run that has not begun is taken to go forward. A reset, or a run in the other direction, drops what is
    /// pending.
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

    pub(super) fn editor(&mut self) -> Editor<'_> {
        Editor { run: &mut self.engine.run, names: self.engine.system.names(), tracker: self.tracker.as_deref_mut() }
    }
}

impl<D: Integrable, K: StateKey> Index<K> for Integrator<D> {
    type Output = f64;

    #[track_caller]
    fn index(&self, state: K) -> &f64 {
        &self.state()[known(state.state_index(self.engine.system.names()))]
    }
}
