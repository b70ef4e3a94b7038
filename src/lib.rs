//! carom integrates hybrid systems: ODEs whose motion is broken by events.

mod bodies;
mod closure;
mod error;
mod events;
mod expr;
#[cfg(feature = "file")]
mod file;
mod hybrid;
mod lower;
mod model;
mod numeric;
#[cfg(feature = "plot")]
mod plot;
mod record;
mod run;
mod step;
mod store;
mod tape;

pub use nalgebra;
pub use ode_solvers;

pub use bodies::{AnyBody, Bodies, Body, BodyHit, BodyIntegrator, ExprVector, Tracks};
pub use closure::{ClosureEvent, ClosureModel, Closures, RateFn, StateVector};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Condition, Expr, Param, Var, math};
#[cfg(feature = "file")]
pub use file::ModelFile;
pub use hybrid::Compiled;
pub use model::{
    Backend, Budget, Direction, Event, EventId, EventKey, Method, Model, ParamKey, Rule, Settings, StateKey, Surface,
};
#[cfg(feature = "plot")]
pub use plot::Plot;
pub use record::{Change, ChangeKind, EventLog, Firing, Sample, Trajectory};
pub use run::{CallbackResult, Checkpoint, Hit, Integrable, Integrator, Next, Observer, Outcome, Step, Zeno};
