//! What a run leaves behind: its event log and its trajectory.

mod log;
mod trajectory;

pub use log::{Change, ChangeKind, EventLog, Firing};
pub(crate) use log::{ChangeEntry, FiringEntry, Subject};
pub(crate) use trajectory::{EventFunctions, Piece, times_every};
pub use trajectory::{Sample, Trajectory};
