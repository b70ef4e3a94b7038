//! Constraints, and the one solver that impacts, resting contact and sliding share.
//!
//! Each constraint is a [`Row`]: a function that should be zero, and a direction in which it may push the state to
//! make it so. A [`ConstraintSet`] finds the strengths of the pushes, the *multipliers*. What they are depends on the
//! rows:
//!
//! | use | function | direction | multiplier | solved in |
//! | --- | --- | --- | --- | --- |
//! | impact, landing | speed along the normal | inverse mass times the normal | impulse | floats |
//! | resting contact | acceleration along the normal | the same | contact force | expressions |
//! | sliding | rate of the switch's function | jump of the rates at the switch | Filippov's weight | expressions |
//! | drift | gap, its rate, or the switch's function | as above | correction | floats |
//!
//! Multipliers that are solved for as expressions have Taylor series like any other quantity.

mod arithmetic;
pub(crate) mod coulomb;
mod mass;
mod row;
mod set;

pub(crate) use arithmetic::Floats;
pub(crate) use coulomb::DEPENDENT;
pub(crate) use mass::InverseMass;
pub(crate) use row::Row;
pub(crate) use set::{ConstraintSet, Solution};
