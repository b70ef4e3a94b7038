//! The law of a collision between two smooth spheres.
//!
//! Inelastic collisions can pile up without end, in a cooling cluster or where a force presses two bodies together.
//! Resting contact would join the bodies into one island, so they are kept apart instead. Once a body has had a run
//! of *quick* collisions, its further quick ones are elastic, as in Luding and McNamara's TC model. They also return
//! at least the speed for a small hop against the forces, which bounds their rate where walls drain the energy.

use super::Point;
use crate::numeric::{SPEED_RESOLUTION, Time};

/// A collision is quick if, at its speed of approach, the time since the body's last covers less than this share of
/// the distance between the centres.
const QUICK: f64 = 1e-3;

/// So many quick collisions in a row are taken as they come, which keeps short chains of touching bodies exact.
const QUICK_STREAK: u32 = 8;

/// The height of the least hop, as a share of the distance between the centres.
const HOP: f64 = 1e-4;

/// Like [`QUICK`], for a collision that comes with no progress at all.
const STALLED: f64 = 1e-9;

/// A body that has this many of those in a row is jammed.
const JAMMED_STREAK: u32 = 20_000;

/// What is remembered of a body's collisions.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct History {
    last: Option<Time>,
    quick: u32,
    stalled: u32,
}

impl History {
    pub fn is_jammed(&self) -> bool {
        self.stalled >= JAMMED_STREAK
    }

    /// `crossing_time` is how long the approach would take to cover the distance between the centres.
    #[inline]
    fn note(&mut self, now: Time, crossing_time: f64) {
        let interval = self.last.replace(now).map_or(f64::INFINITY, |last| now.since(last));
        self.quick = if interval < QUICK * crossing_time { self.quick.saturating_add(1) } else { 0 };
        self.stalled = if interval < STALLED * crossing_time { self.stalled + 1 } else { 0 };
    }
}

#[derive(Debug)]
pub(super) struct Collider<'a, const D: usize> {
    pub position: Point<D>,
    pub velocity: Point<D>,
    pub acceleration: Point<D>,
    pub mass: f64,
    pub history: &'a mut History,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Collision {
    pub restitution: f64,
    pub time: Time,
    /// Whether the two were pressed together without coming apart first.
    pub is_sinking: bool,
}

impl Collision {
    /// The velocities after it.
    #[inline]
    pub fn resolve<const D: usize>(self, [a, b]: [Collider<'_, D>; 2]) -> [Point<D>; 2] {
        let distance = (b.position - a.position).norm();
        let normal = (b.position - a.position) / distance;
        let approach = (a.velocity - b.velocity).dot(&normal);
        let rounding = SPEED_RESOLUTION * (a.velocity.abs() + b.velocity.abs()).dot(&normal.abs());
        a.history.note(self.time, distance / approach.abs());
        b.history.note(self.time, distance / approach.abs());

        let is_collapsing = a.history.quick.max(b.history.quick) > QUICK_STREAK;
        let mut rebound = if is_collapsing { approach } else { self.restitution * approach };
        if is_collapsing || self.is_sinking || approach <= rounding {
            let hop = (2.0 * HOP * distance * a.acceleration.norm().max(b.acceleration.norm())).sqrt();
            rebound = rebound.max(hop).max(rounding);
        }
        let change = normal * (approach + rebound);
        let total = a.mass + b.mass;
        [a.velocity - change * (b.mass / total), b.velocity + change * (a.mass / total)]
    }
}
