//! The integration methods.
//!
//! A method is a [`Stepper`]. It reads the equations through a [`Field`] and proposes a
//! [`Segment`](crate::numeric::Segment) from a [`Start`], or reports a [`Stall`]. No method knows what an event is.
//! [`method`] turns a user's settings into a stepper.

mod escape;
mod field;
mod method;
mod runge_kutta;
mod stall;
mod stepper;
mod taylor;

pub(crate) use field::{Field, Quantity};
pub(crate) use method::{ClosureStepper, ModelStepper};
pub(crate) use stall::Stall;
pub(crate) use stepper::{Start, StepHistory, Stepper};
pub(crate) use taylor::{Control, Expansion, FractionalPower, Saturation, SeriesField, Taylor};
