//! Many bodies, on the same steppers and the same event engine as any model.
//!
//! 1. [`builder`] collects the bodies and what acts on them, as expressions of one placeholder ([`body`], [`vector`]).
//! 2. A [`plan`] puts the bodies of the [`roster`] on *islands*: bodies that must share their steps. With a pair force
//!    between moving bodies all are one island. Without, each body is its own, and all run the same one-body code
//!    ([`islands`]). The [`blueprint`] compiles the [`models`] for that.
//! 3. Each step leaves a [`path`] for each body. Above the islands, the [`crowd`] finds from the paths when two bodies
//!    meet, with [`leases`] in a [`grid`] as its broad phase and [`separation`] as its narrow one. It also finds where a pair
//!    crosses the cutoff, and a body the face of a [`periodic`] box. [`collision`] is the law of impact.
//! 4. The [`schedule`] takes whatever is next from one [`queue`], so an event costs only its own neighbourhood.
//! 5. When the [`population`] changes, the run may have to [`regroup`], and [`transfer`] what each body remembers.
//!
//! Users see an [`integrator`], the [`hit`]s of its [`run`], its [`checkpoint`]s, and the [`log`] and [`tracks`].

mod blueprint;
mod body;
mod builder;
mod checkpoint;
mod collision;
mod crowd;
mod export;
mod grid;
mod hit;
mod integrator;
mod islands;
mod leases;
mod log;
mod meetings;
mod models;
mod pair_force;
mod path;
mod periodic;
mod placement;
mod plan;
mod population;
mod queue;
mod regroup;
mod roster;
mod rules;
mod run;
mod scenery;
mod schedule;
mod separation;
mod tournament;
mod tracks;
mod transfer;
mod vector;
mod warnings;

pub use body::{AnyBody, Body};
pub use builder::Bodies;
pub use checkpoint::BodyCheckpoint;
pub use hit::BodyHit;
pub use integrator::BodyIntegrator;
pub use log::BodyLog;
pub use tracks::Tracks;
pub use vector::ExprVector;

/// A position, a velocity or an acceleration.
type Point<const D: usize> = nalgebra::SVector<f64, D>;

const AXES: [&str; 3] = ["x", "y", "z"];
