//! Running a system: the integrator, what it shows to callbacks, and how a run ends.

mod access;
mod batch;
mod checkpoint;
mod derivatives;
mod description;
mod driver;
mod editor;
mod ensemble;
mod hit;
mod initial;
mod integrator;
mod monitor;
mod observer;
mod outcome;
mod outputs;
mod queue;
mod recorder;
mod running;
mod team;
mod warning;

pub use checkpoint::Checkpoint;
pub(crate) use checkpoint::{Identity, IslandFormat, SavedIsland, SavedWarning};
pub(crate) use description::{Catalogue, Description};
pub(crate) use driver::{Driven, Meter, Pause, Work, drive};
pub(crate) use ensemble::{collect_results, run_members};
pub use hit::{Hit, Next};
pub use integrator::{Integrable, Integrator};
pub(crate) use monitor::{ProgressMonitor, stiffness};
pub use observer::{CallbackResult, Observer, Step};
pub use outcome::{Outcome, Zeno};
pub(crate) use warning::Findings;
pub use warning::{Warning, WarningKind};
