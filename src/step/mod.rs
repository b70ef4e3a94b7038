//! The integration methods.
//!
//! A method is a [`Stepper`]. It reads the equations through a [`Field`] and proposes a
//! [`Segment`](crate::numeric::Segment) from a [`Start`], or reports a [`Stall`]. No method knows what an event is.
//! [`method`] turns a user's settings into a stepper: [`taylor`], [`runge_kutta`] or [`radau`], or [`auto`], which
//! changes between an explicit one and Radau.
//!
//! Every step has an error estimate, and the methods share what guards that estimate:
//!
//! - [`search`] checks a step for pulses, walls and poles that lie between its samples or past its last term.
//! - [`fallback`] hands a run on where its method cannot step, at last to a [`bridge`] across a single point.
//! - [`pole`] decides whether such a point can be passed at all, from samples along the [`tangent`].
//! - [`rest`] finds the equilibrium that tiny steps hover around.
//!
//! A [`quiet`] step needs none of these, and is taken by a shorter way.

mod auto;
mod bridge;
mod fallback;
mod field;
mod method;
mod noise;
mod pole;
mod quiet;
mod radau;
mod rest;
mod runge_kutta;
mod sampling;
mod search;
mod stall;
mod stepper;
mod tangent;
mod taylor;

pub(crate) use field::{Bounds, Field, Quantity};
pub(crate) use method::{ClosureStepper, ModelStepper};
pub(crate) use pole::PoleTest;
pub(crate) use quiet::NextSeries;
pub(crate) use radau::{Jacobian, StiffField};
pub(crate) use stall::Stall;
pub(crate) use stepper::{Start, StepHistory, Stepper};
pub(crate) use taylor::{Control, Expansion, Lanes, Limits, Node, SeriesField, Spread, Survey, Taylor};
