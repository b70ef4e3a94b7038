//! Checkpoints: where a run is, apart from the system that it runs.
//!
//! The [`schema`] is a format of its own, which no change to the engine's structs or to the compiler's numbering can
//! alter. [`save`] and [`restore`] translate between the two, and [`version_1`] reads the format before it.

mod check;
mod derivatives;
mod file;
mod restore;
mod save;
mod schema;
mod version_1;

pub use file::Checkpoint;
