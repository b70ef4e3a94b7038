//! Checkpoints of bodies: the run of each island as in any checkpoint, and all that lies above the islands.

mod check;
mod restore;
mod save;
mod schema;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::{self, Stored};

/// The state of a run of bodies: time, params, every body with its id, contacts, timers and counts.
///
/// It holds neither the forces nor what was recorded. [`restore`](crate::BodyIntegrator::restore) takes it up on an
/// integrator with the same forces and events, and on the same machine the run then goes on bit for bit as it would have.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BodyCheckpoint(schema::Saved);

impl BodyCheckpoint {
    /// The time at which it was taken.
    pub fn time(&self) -> f64 {
        self.0.time
    }

    /// Writes it as versioned JSON. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        store::save(self, path.as_ref())
    }

    /// Reads a checkpoint that [`save`](Self::save) wrote, in this release or an earlier one.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        store::load(path.as_ref())
    }
}

impl Stored for BodyCheckpoint {
    const FORMAT: &'static str = "carom checkpoint of bodies";
    const VERSION: u32 = 1;
}
