//! Running a system: the integrator, what it shows to callbacks, and how a run ends.

mod ensemble;
mod hit;
mod integrator;
mod meter;
mod observer;
mod outcome;
mod recorder;

pub use hit::{Hit, Next};
pub use integrator::Integrator;
pub use observer::{CallbackResult, Observer, Step};
pub use outcome::{Outcome, Zeno};
