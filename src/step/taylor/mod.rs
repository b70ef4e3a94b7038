//! The adaptive Taylor method.
//!
//! Automatic differentiation gives the Taylor series of the solution, and the last terms of the series set the length
//! of the step. See Jorba and Zou, "A software package for the numerical integration of ODEs by means of high-order
//! Taylor methods", Experimental Mathematics 14 (2005).
//!
//! A step depends on where it starts and on the steps before it, never on where the run is to end. Stopping early, or
//! asking for output, therefore changes no later digit.

mod diagnosis;
mod expansion;
mod method;
mod nodes;
mod spread;
mod step_size;
mod survey;

pub(crate) use expansion::{Expansion, SeriesField};
pub(crate) use method::Taylor;
pub(crate) use nodes::Node;
pub(crate) use spread::{Lanes, Spread};
pub(crate) use step_size::{Control, Limits};
pub(crate) use survey::Survey;
