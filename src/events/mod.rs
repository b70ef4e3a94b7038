//! The one event engine, which serves every method and every kind of system.
//!
//! A *watch* is a function whose zeros matter: an event function, a gap, a switch, a contact force. The engine
//! remembers which side of zero each is on ([`side`]), finds where a segment takes it to the other ([`scan`]), gathers
//! the crossings and [`timers`] that share an instant ([`stop`]), and runs them in order ([`engine`], [`instant`]). What
//! a system does at an instant is behind the [`Dynamics`] trait.

mod dynamics;
mod engine;
mod instant;
mod motion;
mod restore;
mod scan;
mod side;
mod stop;
mod timers;
mod turns;

pub(crate) use dynamics::{Crossing, Dynamics, Guards, Impact, Role, Watch};
pub(crate) use engine::{Advance, Engine, Fired};
pub(crate) use motion::{Jump, Motion, Progress, Sweep};
pub(crate) use scan::{Approach, Probe, ROUNDING_MARGIN};
pub(crate) use side::{SETTLED_STREAK, Side};
pub(crate) use timers::{Schedule, Timer};
pub(crate) use turns::{NEVER, Turn};
