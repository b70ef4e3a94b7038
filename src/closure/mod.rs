//! Systems written as plain Rust functions, for rates that no expression can state.
//!
//! They are a second kind of [`System`](crate::events::System), so the event engine, the integrator and the records are
//! the same as for a compiled model. The rates are a type parameter, and are inlined into the Runge-Kutta stages.

mod event;
mod field;
mod jacobian;
mod model;
mod rounding;
mod solout;
mod system;
mod vector;

pub use event::ClosureEvent;
pub use jacobian::JacobianEntries;
pub use model::{ClosureModel, RateFn};
pub use system::Closures;
pub use vector::StateVector;
