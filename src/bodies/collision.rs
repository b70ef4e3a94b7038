//! The law of a collision between two smooth spheres.
//!
//! Every collision follows Newton's law, however quickly it comes after the last, unless the bodies have *collapsed*:
//! their collisions have died down to rounding error while they stayed together, and would go on for ever (McNamara and
//! Young, Physics of Fluids A 4, 1992). A model would lay them to rest on each other. That would join bodies into one
//! island, so these are kept apart instead: for as long as their collisions are quick, they are elastic (Luding and
//! McNamara, Granular Matter 1, 1998). Where a force keeps pressing them together, they also return a small hop.

use super::Point;
use crate::events::MOST_PASSES;
use crate::numeric::{SPEED_RESOLUTION, Time};

/// A collision is *stalled* if, at its speed of approach, the time since the body's last covers no more than this many
/// rounding errors of the positions. The last hops that the search can resolve cover a few hundred.
const STALLED: f64 = 1024.0;

/// Bodies have collapsed if one less the restitution adds up to this over their stalled collisions. With two neighbours,
/// the speed toward each has then decayed by `exp(-32)`. A blow that runs through a row and ends has a few.
const LOSS_OF_A_COLLAPSE: f64 = 64.0;

/// Or if this many in a row end in one that has no speed left. Bodies that only travel together touch once or twice.
const STALLS_OF_A_COLLAPSE: u32 = 4;

/// After a collapse, a collision is *quick* if that time covers less than this share of the [size](size_of_pair) of the pair.
const QUICK: f64 = 1e-3;

/// Elastic collisions part a free cluster. After this many, it is taken to be pressed together.
const ELASTIC_STREAK: u32 = 16;

/// The height of the hop, as a share of that size. A lower one would make a pile slower.
const HOP: f64 = 1e-4;

/// That size is at least this share of the distance between the centres, so that a hop is far above their rounding.
const LEAST_SIZE: f64 = 1e-6;

/// The diameter of the smaller body, or if that is a point, the radius of the other.
#[inline]
fn size_of_pair(radii: [f64; 2], distance: f64) -> f64 {
    let least = radii[0].min(radii[1]);
    if least > 0.0 { (2.0 * least).max(LEAST_SIZE * distance) } else { distance }
}

/// What is remembered of a body's collisions.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct History {
    pub last: Option<Time>,
    /// Those in a row that were stalled, the sum of their losses, and the fastest of them.
    pub stalled: u32,
    pub loss: f64,
    pub hardest: f64,
    /// Those in a row that were regularised.
    pub regularised: u32,
    /// How many times in a row it has crossed the cutoff without getting clear of it.
    pub hoverings: u32,
}

impl History {
    /// Whether more collisions have stalled than a model would follow at one instant.
    pub fn is_jammed(&self) -> bool {
        self.stalled >= 2 * MOST_PASSES
    }

    #[inline]
    fn note(&mut self, collision: &Collision, approach: f64, size: f64, resolution: f64) {
        let travel =
            self.last.replace(collision.time).map_or(f64::INFINITY, |last| collision.time.since(last) * approach.abs());
        if travel > resolution {
            (self.stalled, self.loss, self.hardest) = (0, 0.0, 0.0);
        }
        if travel > QUICK * size {
            self.regularised = 0;
        }
        self.stalled += 1;
        self.loss += 1.0 - collision.restitution;
        self.hardest = self.hardest.max(approach);
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Collider<const D: usize> {
    pub position: Point<D>,
    pub velocity: Point<D>,
    pub acceleration: Point<D>,
    pub radius: f64,
    /// Infinite for a fixed body.
    pub mass: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Collision {
    pub restitution: f64,
    pub time: Time,
    /// Whether the two came together with too little speed to tell from rounding.
    pub is_sinking: bool,
}

impl Collision {
    /// The velocities after it, and whether it was regularised. `offset` leads from the first centre to the second.
    #[inline]
    pub fn resolve<const D: usize>(
        self,
        [a, b]: [Collider<D>; 2],
        offset: Point<D>,
        histories: &mut [History; 2],
    ) -> ([Point<D>; 2], bool) {
        let distance = offset.norm();
        let normal = offset / distance;
        let approach = (a.velocity - b.velocity).dot(&normal);
        let rounding = SPEED_RESOLUTION * (a.velocity.abs() + b.velocity.abs()).dot(&normal.abs());
        let resolution = STALLED * f64::EPSILON * ((a.position.abs() + b.position.abs()).dot(&normal.abs()) + distance);
        let size = size_of_pair([a.radius, b.radius], distance);
        histories.iter_mut().for_each(|history| history.note(&self, approach, size, resolution));
        let [first, second] = &*histories;

        let has_no_speed =
            self.is_sinking || approach <= rounding.max(SPEED_RESOLUTION * first.hardest.min(second.hardest));
        let is_pressed = || (a.acceleration - b.acceleration).dot(&normal) > 0.0;
        let has_died_out = has_no_speed
            && first.stalled.min(second.stalled) >= STALLS_OF_A_COLLAPSE
            && (self.restitution < 1.0 || is_pressed());
        let streak = first.regularised.max(second.regularised);
        let is_regularised = streak > 0 || has_died_out || first.loss.min(second.loss) >= LOSS_OF_A_COLLAPSE;

        let mut rebound = if is_regularised { approach } else { self.restitution * approach };
        if streak >= ELASTIC_STREAK {
            rebound = rebound.max((2.0 * HOP * size * a.acceleration.norm().max(b.acceleration.norm())).sqrt());
        }
        if has_no_speed {
            rebound = rebound.max(rounding);
        }
        if is_regularised {
            histories.iter_mut().for_each(|history| history.regularised = streak.saturating_add(1));
        }
        let change = normal * (approach + rebound).max(0.0);
        let share = |own: f64, other: f64| if other.is_finite() { other / (own + other) } else { 1.0 };
        ([a.velocity - change * share(a.mass, b.mass), b.velocity + change * share(b.mass, a.mass)], is_regularised)
    }
}
