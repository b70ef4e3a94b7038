//! carom integrates hybrid systems: ODEs whose motion is broken by events.
//!
//! ```
//! use carom::{Model, Surface};
//!
//! let mut model = Model::new();
//! let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
//! model.rate(y, v);
//! model.rate(v, -2.0);
//! let floor = model.add("floor", Surface::new(y, [y], [v]).restitution(0.5));
//!
//! let mut ball = model.compile()?;
//! ball.record();
//! ball.run(2.6)?;
//! ball.log().assert_fired(floor, [1.0, 2.0, 2.5], 1e-15);
//! ball.run(10.0)?;
//! assert_eq!(ball.state(), [0.0, 0.0]); // The bounces have accumulated, and the ball rests.
//! # Ok::<(), carom::Error>(())
//! ```
//!
//! | to | start at |
//! | --- | --- |
//! | write equations as expressions, for the Taylor method | [`Model`], [`Event`], [`Surface`], [`Mechanism`], [`Table`], [`math`] |
//! | write them as closures, or reuse an `ode_solvers` model | [`ClosureModel`] |
//! | simulate many bodies | [`Bodies`] |
//! | run, with callbacks | [`Integrator`], [`Hit`], [`Outcome`] |
//! | look at the result | [`Trajectory`], [`EventLog`], and `Plot` (feature `plot`) |
//! | differentiate a run, through its events | [`Integrator::differentiate_by`], [`Sensitivity`] |
//! | read a model from TOML | `ModelFile` (feature `file`) |
//!
//! The manual, with the exact rules of events and contact, is in the repository's `docs` folder.

mod bodies;
mod closure;
mod constraint;
mod destination;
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
mod sensitivity;
mod step;
mod store;
mod tape;

pub use nalgebra;
pub use ode_solvers;

pub use bodies::{AnyBody, Bodies, Body, BodyCheckpoint, BodyHit, BodyIntegrator, BodyLog, ExprVector, Tracks};
pub use closure::{ClosureEvent, ClosureModel, Closures, JacobianEntries, RateFn, StateVector};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Condition, Expr, Param, Var, math};
#[cfg(feature = "file")]
pub use file::ModelFile;
pub use hybrid::Compiled;
pub use model::{
    Backend, Budget, Direction, Event, EventId, EventKey, InputKey, Interpolation, Mechanism, Method, Model, Outside,
    ParamKey, Rule, Settings, StateKey, Surface, Table, Table2,
};
#[cfg(feature = "plot")]
pub use plot::Plot;
pub use record::{Change, ChangeKind, EventLog, Firing, Impulse, Sample, Sensitivity, Trajectory};
pub use run::{
    CallbackResult, Checkpoint, Hit, Integrable, Integrator, Next, Observer, Outcome, Step, Warning, WarningKind, Zeno,
};

/// Compiles and runs the code in the manual.
#[cfg(all(doctest, feature = "file", feature = "plot"))]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!($path)]
            mod $name {}
        )*};
    }

    pages! {
        readme: "../README.md",
        tutorial: "../docs/tutorial.md",
        model_files: "../docs/model-files.md",
        contact: "../docs/contact.md",
        figures: "../docs/figures.md",
        methods: "../docs/methods.md",
        sensitivities: "../docs/sensitivities.md",
        checkpoints: "../docs/checkpoints.md",
        bodies: "../docs/bodies.md",
    }
}
