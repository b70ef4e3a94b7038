//! Checkpoints: where a run is, apart from the system that it runs.
//!
//! The [`schema`] is a format of its own, which no change to the engine's structs or to the compiler's numbering can
//! alter. [`save`] and [`restore`] translate between the two, and [`version_1`] reads the format before it.
//! A checkpoint of bodies stores the run of each [`island`] in the same way.

mod check;
mod derivatives;
mod file;
mod island;
mod restore;
mod save;
mod schema;
mod version_1;

pub use file::Checkpoint;
pub(crate) use island::{IslandFormat, SavedIsland};
pub(crate) use schema::{Identity, Warning as SavedWarning};
