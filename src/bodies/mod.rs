//! Many bodies, on the same steppers and the same event engine as any model.
//!
//! 1. [`builder`] collects the bodies and what acts on them, as expressions of one placeholder ([`body`], [`vector`]).
//! 2. [`blueprint`] writes that out as the model of an *island*: bodies that must share their steps. With a pair
//!    force all are one island. Without, each body is its own, and all run the same one-body code ([`islands`]).
//! 3. Each step leaves a [`path`] for each body. Above the islands, the [`crowd`] finds from the paths when two bodies
//!    meet, with a [`grid`] as its broad phase and [`separation`] as its narrow one. [`collision`] is the law of impact.
//! 4. The [`schedule`] takes whatever is next from one [`queue`], so an event costs only its own neighbourhood.
//!
//! Users see an [`integrator`], the [`hit`]s of its [`run`], and the [`log`] and [`tracks`] that it records.

mod blueprint;
mod body;
mod builder;
mod collision;
mod crowd;
mod export;
mod grid;
mod hit;
mod integrator;
mod islands;
mod log;
mod pair_force;
mod path;
mod queue;
mod rules;
mod run;
mod schedule;
mod separation;
mod tracks;
mod vector;

pub use body::{AnyBody, Body};
pub use builder::Bodies;
pub use hit::BodyHit;
pub use integrator::BodyIntegrator;
pub use log::BodyLog;
pub use tracks::Tracks;
pub use vector::ExprVector;

/// A position, a velocity or an acceleration.
type Point<const D: usize> = nalgebra::SVector<f64, D>;

const AXES: [&str; 3] = ["x", "y", "z"];
