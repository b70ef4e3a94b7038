//! Running a system: the integrator, what it shows to callbacks, and how a run ends.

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
mod team;
mod warning;

pub use checkpoint::Checkpoint;
pub(crate) use description::{Catalogue, Description};
pub(crate) use driver::{Driven, Meter, Pause, Work, drive};
pub use hit::{Hit, Next};
pub use integrator::{Integrable, Integrator};
pub use observer::{CallbackResult, Observer, Step};
pub use outcome::{Outcome, Zeno};
pub use warning::{Warning, WarningKind};
