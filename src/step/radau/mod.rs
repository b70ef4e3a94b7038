//! The implicit Radau IIA method of order 13, whose steps no fast mode holds back.
//!
//! A step is the polynomial that satisfies the equations at the nodes of a [`collocation`] scheme. [`newton`]'s method
//! finds it, with [`matrices`] made of the [`jacobian`]. Its linear system splits into four [`modes`]. Its error is [`estimate`]d from its defect between the nodes, and
//! is held to the [`allowance`] of each state. So the tolerance holds all along the step, where events are found, and
//! the end of the step is far more accurate than that.
//!
//! The method and the splitting of its linear systems are from Hairer and Wanner, "Solving Ordinary Differential
//! Equations II", 2nd edition (1996), sections IV.5 and IV.8, and the higher orders from their "Stiff differential
//! equations solved by Radau methods", Journal of Computational and Applied Mathematics 111 (1999). Unlike their codes,
//! this one keeps no Jacobian and no polynomial from step to step, so that a restored run takes the same steps.

mod allowance;
mod attempt;
mod collocation;
mod elimination;
mod estimate;
mod jacobian;
mod matrices;
mod method;
mod modes;
mod newton;
mod pivoted;

pub(crate) use jacobian::{Jacobian, StiffField};
pub(super) use method::Radau;
