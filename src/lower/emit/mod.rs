//! Lays packed series out in rows, and writes the tape that computes them.
//!
//! [`emitter`] writes the instructions, and [`controls`] lists the series that limit a step. [`system_code`] uses both
//! for a whole system, and [`pair_code`] for the force within one pair of bodies, which [`pair_loop`] then repeats for
//! every pair.

mod controls;
mod emitter;
mod pair_code;
mod pair_loop;
mod system_code;

pub(super) use pair_code::PairCode;
pub(super) use system_code::compile;
pub(crate) use system_code::{SeriesCode, Target};
