//! What the methods share that only evaluate the equations at points: Dormand-Prince and Radau.
//!
//! A step is tried, and tried again shorter, under one step [`control`]. Once its states have passed, [`checks`] has the
//! watches [`fit`]ted along them, and makes sure that their [`crossings`] are real and that nothing lies hidden between
//! the samples.

mod checks;
mod control;
mod crossings;
mod fit;
mod refine;

pub(super) use checks::{Checks, Damping, Undamped};
pub(super) use control::{ErrorEstimate, fit_into, most_growth, plan};
pub(super) use fit::CHEBYSHEV_POWERS;
