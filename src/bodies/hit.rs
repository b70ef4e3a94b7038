//! An event among bodies, as callbacks and the log see it.

use std::fmt;
use std::sync::Arc;

use crate::model::{Direction, EventId, EventKey, Names, known};
use crate::record::{FiringEntry, Logged};

/// One firing of an event among bodies, or one impact or collision. A callback sees it after its bounce or
/// assignments are made.
#[derive(Clone)]
pub struct BodyHit {
    names: Arc<Names>,
    entry: FiringEntry,
    bodies: [usize; 2],
    body_count: usize,
    pub(super) stops: bool,
}

impl BodyHit {
    pub(super) fn new(names: &Arc<Names>, entry: FiringEntry, bodies: &[usize], stops: bool) -> Self {
        let mut hit = Self { names: Arc::clone(names), entry, bodies: [0; 2], body_count: bodies.len(), stops };
        hit.bodies[..bodies.len()].copy_from_slice(bodies);
        hit
    }

    /// The event or surface.
    pub fn event(&self) -> EventId {
        self.names.event_id(self.entry.event)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.names.events[self.entry.event]
    }

    /// Whether it is this one.
    ///
    /// # Panics
    /// If the group has no such event.
    #[track_caller]
    pub fn is(&self, event: impl EventKey) -> bool {
        known(event.event_index(&self.names)) == self.entry.event
    }

    /// The time of the firing.
    pub fn time(&self) -> f64 {
        self.entry.time
    }

    /// The way that the function, gap or distance crossed. A timer has none.
    pub fn direction(&self) -> Option<Direction> {
        self.entry.direction
    }

    /// The body, or the two in the order of their indices. A timer of the whole group has none.
    pub fn bodies(&self) -> &[usize] {
        &self.bodies[..self.body_count]
    }

    /// Ends the run here, with [`Outcome::Stopped`](crate::Outcome::Stopped). Other events of this instant fire when
    /// it is resumed.
    pub fn stop(&mut self) {
        self.stops = true;
    }
}

impl Logged for BodyHit {
    fn entry(&self) -> FiringEntry {
        self.entry
    }
}

impl fmt::Debug for BodyHit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at t = {:?}: bodies {:?}", self.name(), self.entry.time, self.bodies())
    }
}

/// Hits are equal if the same bodies meet the same event, by its place among the events, at the same time.
impl PartialEq for BodyHit {
    fn eq(&self, other: &Self) -> bool {
        (self.entry, self.bodies()) == (other.entry, other.bodies())
    }
}
