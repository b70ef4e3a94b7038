//! Running a system: the integrator, what it shows to callbacks, and how a run ends.

mod checkpoint;
mod ensemble;
mod hit;
mod integrator;
mod meter;
mod observer;
mod outcome;
mod outlook;
mod recorder;

pub use checkpoint::Checkpoint;
pub use hit::{Hit, Next};
pub use integrator::{Integrable, Integrator};
pub use observer::{CallbackResult, Observer, Step};
pub use outcome::{Outcome, Zeno};
