//! Version 1 of the stored format. Changing anything here changes that format.
//!
//! Bodies go by their indices. Events, timers and the rules for pairs are in the order declared, with the cutoff last.

use serde::{Deserialize, Serialize};

use crate::record::ChangeKind;
use crate::run::{Identity, SavedIsland, SavedWarning};

/// The nearest `f64`, and what remains.
pub(super) type Time = [f64; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Saved {
    pub model: Identity,
    pub params: Vec<f64>,
    /// As it was reported, and as it is.
    pub time: f64,
    pub now: Time,
    pub bodies: Vec<Body>,
    pub plan: Plan,
    pub islands: Vec<Island>,
    /// The islands that are yet to take a turn at this time, in order.
    pub turns: Vec<usize>,
    /// The bodies that are yet to be checked for overlaps.
    pub placed: Vec<usize>,
    pub search: Option<Search>,
    /// Each timer of the group that is still to fire, and when.
    pub timers: Vec<(usize, Time)>,
    pub counts: Vec<u64>,
    pub changes: Vec<(ChangeKind, u64)>,
    pub steps: u64,
    pub regularised: u64,
    /// Its time, its event and its bodies.
    pub first_collapse: Option<(f64, usize, [usize; 2])>,
    pub warnings: Vec<SavedWarning>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Body {
    pub id: String,
    pub is_fixed: bool,
    pub exerts: bool,
    pub removed_at: Option<f64>,
    /// Empty if it has been removed, or an island has them.
    pub states: Vec<f64>,
    pub last_collision: Option<Time>,
    pub stalled: u32,
    pub loss: f64,
    pub hardest: f64,
    pub regularised: u32,
    pub hoverings: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub together: Vec<usize>,
    pub fixed: Vec<usize>,
    /// By seats: those that move, or the one of a body alone, and then the fixed ones.
    pub pairs: Vec<[u32; 2]>,
    pub is_stale: bool,
    pub has_stale_links: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Island {
    pub index: usize,
    /// None if it is at the present time.
    pub stop: Option<Time>,
    pub run: SavedIsland,
}

/// The search for meetings. It could begin anew, but would then find them with other rounding errors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Search {
    pub leash: f64,
    /// Since the last review: leases, neighbours found, and searches that found any.
    pub work: [usize; 3],
    /// One for each body.
    pub leases: Vec<Lease>,
    pub unsurveyed: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lease {
    pub centre: Vec<f64>,
    pub slack: f64,
    pub end: Time,
    /// When the body has its meeting, or else looks again.
    pub due: Time,
    pub meeting: Option<Meeting>,
    /// Each body that is within the distance of a rule, with that rule.
    pub within: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Meeting {
    Body { other: usize, rule: usize, is_clear: bool, is_sinking: bool },
    Face { axis: usize, is_high: bool },
}
