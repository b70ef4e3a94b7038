//! Forward sensitivities: the derivatives of a run by params and initial values, through every event.
//!
//! The run itself is not touched. A [`tracker`] follows it, and holds the derivatives of its states as a [`tangent`].
//!
//! - Between events the [`flow`] steps the variational equations, in steps of its own ([`motion`], [`coast`]).
//! - At an [`instant`] the tracker reads the engine's journal ([`notes`]). It finds how the time of each trigger *shifts*
//!   with the inputs, and passes the tangent through each jump, whose [`programs`] it differentiates. The change of the
//!   rates over the shift is the saltation (Aizerman and Gantmakher, 1958; Hiskens and Pai, IEEE Transactions on Circuits
//!   and Systems I 47, 2000).
//! - Contacts, sticking and slides take away what leads off them, by a projection. That is also the limit of bounces that
//!   accumulate.
//! - Where there is no derivative, its column is lost, with a warning: at grazes, [`kinks`] and [`edges`], at some
//!   [`contacts`] and [`singular`] points, and where the [`order`] of simultaneous events matters. It can also be missing
//!   just at a [`pause`].

mod coast;
mod contacts;
mod edges;
mod flow;
mod instant;
mod kinks;
mod motion;
mod notes;
mod order;
mod pause;
mod programs;
mod singular;
mod snapshot;
mod tangent;
mod tracker;

pub(crate) use snapshot::Snapshot;
pub(crate) use tracker::{Loss, Tracker};
