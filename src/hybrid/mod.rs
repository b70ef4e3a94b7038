//! A compiled model as the event engine sees it: its steps, and the transitions of its events, surfaces and switches.
//!
//! [`compiled`] implements the engine's traits, and passes each transition on to a function of a [`context`] and a
//! draft. From the bottom up:
//!
//! | surfaces | switches |
//! | --- | --- |
//! | [`surface`]: the gap, the normal and the inverse mass at a point | [`latches`], [`on_zero`]: the side that each is on |
//! | [`friction`], [`contact`]: rest begins and ends, and sticks or slips | [`sliding`]: Filippov's motion begins and ends |
//! | [`hops`], [`impact`]: the law of a bounce | [`singular`], [`switching`]: crossing to another branch |
//!
//! [`drift`] puts the state back on both kinds of constraint, and [`pairs`] applies the rules for switches to a force
//! between many bodies. [`rules`] and [`becomes`] evaluate what the user wrote for each event.

mod becomes;
mod compiled;
mod contact;
mod context;
mod drift;
mod friction;
mod hops;
mod impact;
mod latches;
mod modes;
mod on_zero;
mod pairs;
mod rules;
mod singular;
mod sliding;
mod surface;
mod switching;
#[cfg(test)]
mod tests;

pub use compiled::Compiled;
pub(crate) use modes::WatchedMode;
