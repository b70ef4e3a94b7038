//! The one event engine, which serves every method and every kind of system.
//!
//! A [`watch`] is a function whose zeros matter. The engine remembers which [`side`] of zero each is on, has a method
//! propose [`segments`], [`scan`]s them for crossings, and moves to the next [`waypoint`]. There it works through the
//! [`instant`]: it asks the [`system`] for each [`transition`], and applies it to the [`run`]. [`firing`] says which of
//! the user's events act there, with those from the [`timers`] and the [`conditions`], and they run in [`rounds`].
//! [`advance`] is the loop that ties these together, and a [`journal`] can tell of what it did. A step in which
//! nothing happens takes a [`quiet`] way past all that.

mod advance;
mod conditions;
mod engine;
mod fault;
mod firing;
mod impacts;
mod instant;
mod journal;
mod quiet;
mod repeats;
mod resume;
mod review;
mod rounds;
mod run;
mod scan;
mod schedule;
mod segments;
mod side;
mod state;
mod system;
#[cfg(test)]
mod tests;
mod timers;
mod transition;
mod trigger;
mod watch;
mod waypoint;

pub(crate) use advance::{NEVER, Turn};
pub(crate) use conditions::{Conditions, Review, Truth};
pub(crate) use engine::{Advance, Engine, Fired};
pub(crate) use fault::{Labels, describe};
pub(crate) use impacts::MOST_PASSES;
pub(crate) use journal::{Follower, Journal, Note, Trigger};
pub(crate) use quiet::AwaitedStep;
pub(crate) use repeats::{Repeats, Repetition, Trend};
pub(crate) use run::Run;
pub(crate) use scan::{Finding, LocalError, LoneSearch, ROUNDING_MARGIN};
pub(crate) use schedule::{Schedule, Timer};
pub(crate) use side::{Recoil, Side, SignState};
pub(crate) use state::{Cascade, ClosedGap, ImpactChain, Jump, Oddity, OpenSegment, RunState};
pub(crate) use system::{Events, Flow, GapVerdict, Guards, Impact, System, Watches};
pub(crate) use timers::{Due, Timers, coincide};
pub(crate) use transition::{Cause, Draft, SideChange, Transition};
pub(crate) use watch::{Approach, Crossing, Role, Watch};
