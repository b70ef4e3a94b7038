//! Dormand and Prince's Runge-Kutta methods, which need only to evaluate a system at a point.
//!
//! A step is tried, and tried again shorter, until its [`stages`] meet the tolerance and it passes the checks of
//! [`sampling`](super::sampling). Each state is measured against its own size, so no unit enters. An error that is no larger
//! than the rounding error of the equations does not count, since no shorter step would lessen it.
//!
//! DOPRI5 is from Dormand and Prince, "A family of embedded Runge-Kutta formulae", Journal of Computational and Applied
//! Mathematics 6 (1980). DOP853, both dense outputs and the step control are described in Hairer, Nørsett and Wanner,
//! "Solving Ordinary Differential Equations I", 2nd edition (1993), chapter II. The test for stiffness is from Hairer
//! and Wanner, "Solving Ordinary Differential Equations II", 2nd edition (1996), section IV.2.

mod method;
mod noise;
mod stages;
mod tableau;

pub(super) use method::RungeKutta;
pub(super) use tableau::{Dop853, Dopri5};
