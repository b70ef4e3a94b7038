//! A second look where a watch only just reaches zero, or goes through it flat.
//!
//! The band is a cheap estimate, made at the start of the step. Here that can be wrong either way. A state that falls
//! from 1 to 0 still has the rounding error of 1, which makes the band too narrow. And `(t - 1) * (t - 1.00000001)` is
//! far more exact near its roots than a polynomial that was expanded far from them, which makes it too wide.

use super::band::{Band, ROUNDING_MARGIN};
use crate::numeric::polynomial;

/// Three digits: a gain in accuracy that is worth another step, and a distance from the band that is safe to stop at.
const FAR: f64 = 1024.0;

/// The error of a watch, worked out at the place in question.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LocalError {
    pub bound: f64,
    /// The factor by which earlier steps may have added to it.
    pub growth: f64,
    /// The least difference of offsets that the clock can show there.
    pub resolution: f64,
}

pub(super) enum Remedy {
    /// Search again, with the band this much wider.
    Widen(f64),
    /// End the step at this offset, so that the next polynomial starts close by.
    EndAt(f64),
}

#[cold]
pub(super) fn remedy(coefficients: &[f64], band: Band, offset: f64, error: LocalError) -> Option<Remedy> {
    let width = band.width(coefficients, offset);
    if error.bound * error.growth > width {
        return Some(Remedy::Widen(error.bound * error.growth - width));
    }
    if FAR * ROUNDING_MARGIN * error.bound >= width {
        return None;
    }
    // Back away in about a hundred geometric strides, to the nearest place that is well clear of the band.
    let shares = std::iter::successors(Some(1e-9), |share| Some(share * 1.25)).take_while(|&share| share < 1.0);
    let is_clear = |&place: &f64| polynomial::value(coefficients, place).abs() > FAR * band.width(coefficients, place);
    let end = shares.map(|share| offset * (1.0 - share)).find(is_clear)?;
    (offset - end > FAR * error.resolution).then_some(Remedy::EndAt(end))
}
