//! A compiled model as the event engine sees it: its steps, assignments, impacts, contacts and switches.
//!
//! Which contacts rest and which switches slide is never solved for in one go. Each wrong choice shows at once as a
//! watch that leaves its side: a contact force that pulls, a gap that sinks, a weight outside 0 to 1. Correcting one
//! at a time is principal pivoting, which ends at the unique answer where there is one, and needs no second mechanism.

mod compiled;
mod constraint;
mod contact;
mod field;
mod impact;
mod modes;
mod pairs;
mod singular;
mod sliding;
mod switching;
mod ties;

pub use compiled::Compiled;
pub(crate) use pairs::PairForce;
