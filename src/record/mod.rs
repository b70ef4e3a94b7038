//! What a run leaves behind: its event log and its trajectory.

mod assertion;
mod log;
mod trajectory;

pub(crate) use assertion::{NOT_RECORDED, assert_times};
pub use log::{Change, ChangeKind, EventLog, Firing};
pub(crate) use log::{ChangeEntry, FiringEntry, Subject};
pub(crate) use trajectory::{EventFunctions, Piece, recorded, times_every};
pub use trajectory::{Sample, Trajectory};
