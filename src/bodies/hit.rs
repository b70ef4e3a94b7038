//! An event among bodies, as callbacks and the log see it.

use crate::model::{Direction, EventId};

/// One firing of an event among bodies, or one impact or collision. A callback sees it after its bounce or
/// assignments are made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BodyHit {
    event: EventId,
    time: f64,
    direction: Option<Direction>,
    bodies: [usize; 2],
    body_count: usize,
    pub(super) stops: bool,
}

impl BodyHit {
    pub(super) fn new(event: EventId, time: f64, direction: Option<Direction>, bodies: &[usize]) -> Self {
        let mut hit = Self { event, time, direction, bodies: [0; 2], body_count: bodies.len(), stops: false };
        hit.bodies[..bodies.len()].copy_from_slice(bodies);
        hit
    }

    /// The event or surface.
    pub fn event(&self) -> EventId {
        self.event
    }

    /// Whether it is this one.
    pub fn is(&self, event: EventId) -> bool {
        self.event == event
    }

    /// The time of the firing.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The way that the function, gap or distance crossed. A timer has none.
    pub fn direction(&self) -> Option<Direction> {
        self.direction
    }

    /// The body, or the two in the order of their indices. A timer of the whole group has none.
    pub fn bodies(&self) -> &[usize] {
        &self.bodies[..self.body_count]
    }

    /// Ends the run here, with [`Outcome::Stopped`](crate::Outcome::Stopped). Other events of this instant fire when it is resumed.
    pub fn stop(&mut self) {
        self.stops = true;
    }
}
