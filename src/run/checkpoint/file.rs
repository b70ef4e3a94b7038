//! The public checkpoint, and reading either version of it.

use std::path::Path;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::schema::{End, Identity, Run, Saved, Stepping};
use super::version_1;
use crate::error::Result;
use crate::store::{self, Stored};

/// The state of a run: time, states, params, the side of each event, branches, contacts, timers and counts.
///
/// It holds neither the model nor what was recorded. [`Integrator::restore`](crate::Integrator::restore) takes it up on
/// an integrator of the same model, and on the same machine the run then goes on bit for bit as it would have.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Checkpoint(pub(super) Saved);

impl Checkpoint {
    /// The time at which it was taken.
    pub fn time(&self) -> f64 {
        self.0.run.time[0]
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

impl Stored for Checkpoint {
    const FORMAT: &'static str = "carom checkpoint";
    const VERSION: u32 = 2;
}

/// The fields of both versions. A checkpoint that users have stored through serde has no version number beside it.
#[derive(Deserialize)]
struct EitherVersion {
    model: Option<Identity>,
    run: Option<Run>,
    names: Option<version_1::Names>,
    fingerprint: Option<String>,
    sampled_rates: Option<Vec<Option<f64>>>,
    stepping: Option<Stepping>,
    progress: Option<version_1::Progress>,
    verdict: Option<End>,
}

impl EitherVersion {
    fn latest(self) -> Option<Saved> {
        if let (Some(model), Some(run)) = (self.model, self.run) {
            return Some(Saved { model, run });
        }
        let old = version_1::Checkpoint {
            names: self.names?,
            fingerprint: self.fingerprint?,
            sampled_rates: self.sampled_rates?,
            stepping: self.stepping?,
            progress: self.progress?,
            verdict: self.verdict,
        };
        old.migrate()
    }
}

impl<'de> Deserialize<'de> for Checkpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A binary format may store no field names, and then cannot leave any field out.
        if !deserializer.is_human_readable() {
            return Saved::deserialize(deserializer).map(Self);
        }
        let saved = EitherVersion::deserialize(deserializer)?.latest();
        saved.map(Self).ok_or_else(|| D::Error::custom("it is damaged: its parts are missing or do not fit together"))
    }
}
