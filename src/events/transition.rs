//! A jump of the state or the mode, as a value.
//!
//! A system cannot change a run. It writes what should happen into a [`Draft`], and the engine applies the finished
//! [`Transition`], or drops it. So a transition that fails halfway leaves the run as it was.

use super::state::RunState;
use crate::model::{ModeSlot, Values};
use crate::record::{ChangeKind, Subject};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Cause {
    /// An event fires.
    Event,
    /// An event fires, and only counts or notes something. The motion is as it was, so the segment can stay open.
    Tally,
    Impact,
    /// A gap, a switch or an invariant crosses zero, or a chain of impacts ends in contact.
    Guard,
    /// The mode follows an earlier jump, or the state is put back on its contacts and slides.
    #[default]
    Correction,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Transition {
    pub cause: Cause,
    /// The reset state and the next mode. They are left over from earlier use unless `changes_values`.
    pub(super) after: Values,
    pub(super) changes_values: bool,
    /// What it does to watches, in order.
    pub side_changes: Vec<(usize, SideChange)>,
    /// What goes into the log of changes.
    pub reports: Vec<(ChangeKind, Subject)>,
    /// Whether a contact or a slide begins or ends. That takes over the motion, so each watch forgets how it arrived.
    pub(super) changes_constraints: bool,
    /// Whether the contacts agree with the new state, so that no earlier jump counts as a disturbance of them.
    pub(super) settles_contacts: bool,
}

impl Transition {
    /// Once it has been applied, the values that it replaced, if it did.
    pub(super) fn replaced_values(&self) -> Option<&Values> {
        self.after()
    }

    pub fn after(&self) -> Option<&Values> {
        self.changes_values.then_some(&self.after)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SideChange {
    /// The watch is on zero, about to leave to this side.
    LeaveTo(i8),
    /// It is a new function, or on a new course, and carries this error.
    Carry(f64),
    /// It carries at least this error.
    Widen(f64),
    /// The motion has brought it to zero.
    Arrive,
}

/// A transition that is being written, with the run that it starts from.
pub(crate) struct Draft<'a> {
    pub run: &'a RunState,
    transition: &'a mut Transition,
}

impl<'a> Draft<'a> {
    /// Begins with no change, in the buffers of an earlier transition.
    #[inline]
    pub fn new(cause: Cause, run: &'a RunState, transition: &'a mut Transition) -> Self {
        transition.side_changes.clear();
        transition.reports.clear();
        (transition.cause, transition.changes_values) = (cause, false);
        (transition.changes_constraints, transition.settles_contacts) = (false, false);
        Self { run, transition }
    }

    /// The values with the changes so far.
    #[inline]
    pub fn values(&self) -> &Values {
        self.transition.after().unwrap_or(&self.run.values)
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut Values {
        if !std::mem::replace(&mut self.transition.changes_values, true) {
            self.transition.after.clone_from(&self.run.values);
        }
        &mut self.transition.after
    }

    /// The last values with which the contacts were known to agree.
    pub fn settled_values(&self) -> &Values {
        if self.transition.settles_contacts { self.values() } else { &self.run.anchor }
    }

    /// Setting a state to the value that it has changes nothing, not even the steps.
    #[inline]
    pub fn set_state(&mut self, index: usize, value: f64) {
        if self.values().state()[index] != value {
            self.values_mut().state_mut()[index] = value;
        }
    }

    pub fn set_mode(&mut self, slot: ModeSlot, value: impl Into<f64>) {
        self.values_mut().set(slot, value);
    }

    pub fn change_side(&mut self, watch: usize, change: SideChange) {
        self.transition.side_changes.push((watch, change));
    }

    /// Puts a watch on zero with a new error, about to leave to one side.
    pub fn restart_watch(&mut self, watch: usize, sign: i8, error: f64) {
        self.change_side(watch, SideChange::LeaveTo(sign));
        self.change_side(watch, SideChange::Carry(error));
    }

    pub fn report(&mut self, kind: ChangeKind, subject: Subject) {
        self.transition.reports.push((kind, subject));
    }

    pub fn note_new_constraints(&mut self) {
        self.transition.changes_constraints = true;
    }

    pub fn note_settled_contacts(&mut self) {
        (self.transition.changes_constraints, self.transition.settles_contacts) = (true, true);
    }
}
