//! What a run leaves behind: its event log and its trajectory.

mod assertion;
mod firings;
mod formulas;
mod log;
mod sensitivity;
mod trajectory;

pub use firings::Impulse;
pub(crate) use firings::{FiringEntry, Firings, Logged};
pub(crate) use formulas::{Constant, Formulas, Readout, Stage};
pub use log::{Change, ChangeKind, EventLog, Firing};
pub(crate) use log::{ChangeEntry, Subject};
pub use sensitivity::Sensitivity;
pub(crate) use trajectory::{EventFunctions, Piece, TangentPiece, recorded, times_every};
pub use trajectory::{Sample, Trajectory};
