//! From a model to the programs and tapes that run it.
//!
//! 1. [`import`] checks the model and puts it in one graph, and [`link`] completes those [`equations`]. [`switches`] gives
//!    each switching function a *latch*, an input that holds its branch, so that between events everything is smooth.
//! 2. [`motion`] writes the equations for one set of resting contacts and sliding switches, with [`contacts`] and [`slide`],
//!    and [`mode`] compiles them. For derivatives of a run, [`variational`] linearises them and [`bounce`] the impacts.
//! 3. [`series`] turns those into operations on Taylor series and finds each one's degree in time, [`packing`] puts
//!    like operations side by side, and [`emit`] lays them out as a tape.

mod bounce;
mod conditions;
mod constrain;
mod contacts;
mod coupling;
mod dependencies;
mod emit;
mod equations;
mod field;
mod import;
mod link;
mod mode;
mod mode_key;
mod motion;
mod packing;
mod pairs;
mod requirements;
mod series;
mod signs;
mod slide;
mod switches;
#[cfg(test)]
mod tests;
mod variational;

pub(crate) use bounce::Regime;
pub(crate) use conditions::Test;
pub(crate) use emit::Target;
pub(crate) use equations::{Equations, FIRST_FORCE, Friction, LEAST_FRICTION, SurfaceRule, Watched};
pub(crate) use field::{FieldBuffers, ModeField};
pub(crate) use mode::Mode;
pub(crate) use mode_key::{Grip, ModeKey, Tie};
pub(crate) use motion::FLOOR_RANGE;
pub(crate) use pairs::{Pair, PairSpace, Pairs};
pub(crate) use switches::Switch;
pub(crate) use variational::{Rows, Variational};
