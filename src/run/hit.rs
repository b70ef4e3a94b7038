//! An event as a callback sees it.

use std::fmt;
use std::ops::Index;

use super::editor::Editor;
use super::outcome::Outcome;
use super::recorder::Recorder;
use crate::error::Result;
use crate::model::{Direction, EventId, EventKey, ParamKey, StateKey, known};
use crate::record::{FiringEntry, Impulse, Sensitivity};

/// What [`next_event`](crate::Integrator::next_event) came to.
#[derive(Debug)]
pub enum Next<'a> {
    /// An event or an impact.
    Hit(Hit<'a>),
    /// The end of the run.
    End(Outcome),
}

/// An event that has just fired, or a surface that has just been struck. Its own assignments or bounce are made.
///
/// Index it by a state for the value now: `hit[x]`. Reading by a key that the system does not have panics, like an
/// index out of range. An edit that cannot be made is left out, and fails the run when it goes on.
pub struct Hit<'a> {
    pub(super) entry: FiringEntry,
    pub(super) editor: Editor<'a>,
    pub(super) before: &'a [f64],
    pub(super) recorder: &'a mut Recorder,
    pub(super) pending_end: &'a mut Option<Result<EventId>>,
}

impl Hit<'_> {
    /// The event or surface.
    pub fn event(&self) -> EventId {
        self.editor.names.event_id(self.entry.event)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.editor.names.events[self.entry.event]
    }

    /// Whether it is this one.
    #[track_caller]
    pub fn is(&self, event: impl EventKey) -> bool {
        known(event.event_index(self.editor.names)) == self.entry.event
    }

    /// The time.
    pub fn time(&self) -> f64 {
        self.entry.time
    }

    /// The way the event function crossed zero. A timer or a condition has none.
    pub fn direction(&self) -> Option<Direction> {
        self.entry.direction
    }

    /// The impulse of an impact. An event has none, and nor has an impact that stops the run before its bounce.
    pub fn impulse(&self) -> Option<Impulse> {
        self.entry.impulse
    }

    /// The state now.
    pub fn state(&self) -> &[f64] {
        self.editor.run.values.state()
    }

    /// A state as it was just before the event.
    #[track_caller]
    pub fn before(&self, state: impl StateKey) -> f64 {
        self.before[known(state.state_index(self.editor.names))]
    }

    /// The value of a param.
    #[track_caller]
    pub fn param(&self, param: impl ParamKey) -> f64 {
        self.editor.run.values.params()[known(param.param_index(self.editor.names))]
    }

    /// The value of an output now.
    #[track_caller]
    pub fn output(&self, name: &str) -> f64 {
        self.recorder.outputs(self.editor.run)[known(self.editor.names.output_index(name))]
    }

    /// The derivatives of the hit's time, and of the state and the outputs now, by the inputs of
    /// [`differentiate_by`](crate::Integrator::differentiate_by).
    pub fn sensitivity(&self) -> Sensitivity {
        self.recorder.sensitivity(self.editor.tracker.as_deref(), self.editor.run)
    }

    /// Gives the derivatives of a state by each input, in order, as [`sensitivity`](Self::sensitivity) would report them.
    /// Call it after each [`set`](Self::set), or the derivatives end here.
    pub fn set_sensitivity(&mut self, state: impl StateKey, derivatives: &[f64]) {
        let edit = self.editor.set_sensitivity(state, derivatives);
        self.note(edit);
    }

    /// Triggers an event at a time that the run has not passed, as a timer would. Any number may be pending.
    ///
    /// ```
    /// use carom::{Event, Model};
    ///
    /// let mut model = Model::new();
    /// let queue = model.state("queue", 0.0);
    /// model.rate(queue, 0.0);
    /// let arrival = model.add("arrival", Event::at([1.0, 2.0]).set(queue, queue + 1.0));
    /// let departure = model.add("departure", Event::scheduled().set(queue, queue - 1.0));
    ///
    /// let mut shop = model.compile()?;
    /// shop.record_events();
    /// shop.run_with(10.0, |hit| {
    ///     if hit.is(arrival) {
    ///         hit.schedule(departure, hit.time() + 2.5 * hit[queue]);
    ///     }
    /// })?;
    /// shop.log().assert_fired(departure, [3.5, 7.0], 0.0);
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn schedule(&mut self, event: impl EventKey, time: f64) {
        let edit = self.editor.schedule(event, time);
        self.note(edit);
    }

    /// Changes a state. As with an event's own assignment, the jump is no crossing, but can make a condition true.
    pub fn set(&mut self, state: impl StateKey, value: f64) {
        let edit = self.editor.set(state, value);
        self.note(edit);
    }

    /// Changes every state, in order: `hit.set_state(vector.as_slice())`.
    pub fn set_state(&mut self, state: &[f64]) {
        let edit = self.editor.set_state(state);
        self.note(edit);
    }

    /// Changes a param.
    pub fn set_param(&mut self, param: impl ParamKey, value: f64) {
        let edit = self.editor.set_param(param, value);
        self.note(edit);
    }

    /// Ends the run here, with [`Outcome::Stopped`]. Other events of this instant fire when it is resumed.
    pub fn stop(&mut self) {
        let event = self.event();
        self.pending_end.get_or_insert(Ok(event));
    }

    fn note(&mut self, edit: Result<()>) {
        match edit {
            Ok(()) => self.recorder.amend(self.editor.run),
            Err(error) => *self.pending_end = Some(Err(error.at(self.time()))),
        }
    }
}

impl<K: StateKey> Index<K> for Hit<'_> {
    type Output = f64;

    #[track_caller]
    fn index(&self, state: K) -> &f64 {
        &self.state()[known(state.state_index(self.editor.names))]
    }
}

impl fmt::Debug for Hit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at t = {:?}: {:?}", self.name(), self.time(), self.state())
    }
}
