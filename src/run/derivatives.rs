//! Asking a run for its derivatives, and keeping them in step with what is done to it from outside.

use std::sync::Arc;

use super::integrator::{Integrable, Integrator};
use super::recorder::Detail;
use crate::error::{Error, Result};
use crate::events::Advance;
use crate::model::{InputKey, StateKey};
use crate::record::Sensitivity;
use crate::sensitivity::Tracker;

/// The variational equations are compiled whole, and with more derivatives of states than this they would take gigabytes.
const MOST_DERIVATIVES: usize = 1_000_000;

impl<D: Integrable> Integrator<D> {
    /// Has the run carry its derivatives by some params and initial values, through every event. Its own results stay the
    /// same to the last digit.
    ///
    /// Call it before the run, and again to add inputs of another type. Closures have no derivatives, and are refused.
    ///
    /// ```
    /// use carom::{Event, Model};
    ///
    /// let mut model = Model::new();
    /// let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
    /// let g = model.param("g", 2.0);
    /// model.rate(y, v);
    /// model.rate(v, -g);
    /// model.add("ground", Event::falling(y).stop());
    ///
    /// let mut ball = model.compile()?.differentiate_by(["g", "y"])?;
    /// ball.run(10.0)?;
    /// let at_ground = ball.sensitivity(); // The time is sqrt(2 y / g).
    /// assert!((at_ground.time(g) + 0.25).abs() < 1e-15);
    /// assert!((at_ground.state(v, y) + 1.0).abs() < 1e-15);
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn differentiate_by(mut self, inputs: impl IntoIterator<Item = impl InputKey>) -> Result<Self> {
        let no_formulas =
            "closures cannot be differentiated, since their formulas are hidden; write the system as a `Model`";
        let system = self.engine.system.as_model().ok_or_else(|| Error::invalid(no_formulas))?;
        let (names, mut slots) = (&system.equations.names, self.log().inputs.to_vec());
        if self.engine.run.way != 0.0 {
            return Err(Error::invalid("derivatives must be asked for before the run begins, or after a `reset`"));
        }
        let mut is_taken = rustc_hash::FxHashSet::from_iter(slots.clone());
        for input in inputs {
            let slot = input.slot(names)?;
            slots.extend(is_taken.insert(slot).then_some(slot));
        }
        if slots.len() * names.states.len() > MOST_DERIVATIVES {
            let (inputs, states) = (slots.len(), names.states.len());
            return Err(Error::invalid(format!(
                "{states} states by {inputs} inputs are more than a million derivatives"
            )));
        }
        if !slots.is_empty() {
            let slots: Arc<[usize]> = slots.into();
            let mut tracker = Tracker::new(system, Arc::clone(&slots), &self.engine.run.values);
            tracker.initialise(&self.engine.run.values, |state| Some(self.initial.follows_params(state)));
            (self.tracker, self.recorder.trajectory.log.inputs) = (Some(tracker.into()), slots);
            (self.engine.journal, self.engine.needs_interior) = (Some(Box::default()), true);
        }
        Ok(self)
    }

    /// The derivatives where the run is, by the inputs of [`differentiate_by`](Self::differentiate_by). After a stop they
    /// follow the event, whose time moves too. Where one does not exist it is NaN, and there is a [warning](Self::warnings).
    pub fn sensitivity(&self) -> Sensitivity {
        self.recorder.sensitivity(self.tracker.as_deref(), &self.engine.run)
    }

    /// Gives the derivatives of a state by each input, in order. One that is [`set`](Self::set) during the run needs
    /// them, or the derivatives end there.
    pub fn set_sensitivity(&mut self, state: impl StateKey, derivatives: &[f64]) -> Result<()> {
        self.editor().set_sensitivity(state, derivatives)
    }

    /// Begins the derivatives anew, at the initial values that the model gives.
    pub(super) fn restart_derivatives(&mut self) {
        let Some(tracker) = self.tracker.take() else { return };
        let mut tracker = tracker.restarted(&self.engine.run.values);
        tracker.initialise(&self.engine.run.values, |_| Some(true));
        (self.tracker, self.engine.journal) = (Some(tracker.into()), Some(Box::default()));
    }

    /// See [`Engine::step_quietly`](crate::events::Engine::step_quietly).
    #[inline(never)]
    pub(super) fn step_quietly_with_derivatives(&mut self, until: f64) -> Option<f64> {
        let tracker = self.tracker.as_mut().filter(|tracker| tracker.can_coast(&self.engine.run))?;
        let origin = self.engine.run.time;
        self.engine.step_quietly(until).inspect(|_| tracker.coast(&self.engine.run, origin))
    }

    #[inline]
    pub(super) fn stop_coasting(&mut self) {
        self.tracker.iter_mut().for_each(|tracker| tracker.stop_coasting(&self.engine.run));
    }

    /// Has the derivatives follow what the engine has just done. They are recorded before the run's own part.
    #[inline(never)]
    pub(super) fn follow_with_derivatives(&mut self, advance: &Result<Advance>, until: f64) {
        let (Some(tracker), Some(journal)) = (&mut self.tracker, &mut self.engine.journal) else { return };
        let trajectory = &mut self.recorder.trajectory;
        tracker.catch_up(advance, &self.engine.run, journal, until);
        tracker.retractions.drain(..).for_each(|(time, column)| trajectory.log.retract(time, column));
        match *advance {
            Ok(Advance::Moved { from_time, .. }) if self.recorder.detail == Detail::Motion => {
                trajectory.tangents.extend(tracker.piece(&self.engine.run, from_time));
            }
            Ok(Advance::Fired(_)) if self.recorder.detail >= Detail::Events => {
                trajectory.log.shifts.extend(tracker.shifts())
            }
            _ => {}
        }
    }
}
