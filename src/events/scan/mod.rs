//! Finds everything that each watch does within a segment.
//!
//! Around zero lies a [`band`], as wide as the function's rounding error, within which its sign means nothing. A watch
//! crosses when it comes out of the band on the far side, and the crossing is placed at the root before. An excursion
//! that stays within the band is a touch. The [`scanner`] dismisses most watches by a cheap bound. For the rest, a
//! [`walk`] goes through the polynomial from one turning point to the next, and a near [`tangency`] gets a second
//! look. A [`lone`] polynomial, such as the distance between two bodies, is searched in the same way.

mod band;
mod graze;
mod lone;
mod scanner;
mod tangency;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use band::ROUNDING_MARGIN;
pub(crate) use graze::Grazes;
pub(crate) use lone::{Finding, LoneSearch};
pub(super) use scanner::{OVERSHOOT, Scanner};
pub(crate) use tangency::LocalError;
pub(super) use walk::Mark;
