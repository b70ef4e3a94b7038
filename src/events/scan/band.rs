//! The band around zero within which a watch's sign means nothing.

use crate::numeric::{NEGLIGIBLE, polynomial};

/// A value is trusted if it is this many times its first-order bound on rounding. The bound takes the inputs to be
/// exact to half an ulp, and states that come out of a step are off by a few.
pub(crate) const ROUNDING_MARGIN: f64 = 8.0;

/// Its half-width, as a sum of errors.
#[derive(Clone, Copy, Debug)]
pub(super) struct Band {
    /// From evaluating the watch at the start of the segment.
    pub at_start: f64,
    /// From earlier steps and transitions.
    pub carried: f64,
    /// From the method, for each unit of offset.
    pub per_offset: f64,
    /// From summing the polynomial, as a share of the sizes of its terms.
    pub relative: f64,
}

impl Band {
    /// That of an exact polynomial whose constant term has this rounding error.
    pub fn new(rounding: f64, carried: f64) -> Self {
        let relative = ROUNDING_MARGIN * 0.5 * f64::EPSILON;
        Self { at_start: ROUNDING_MARGIN * rounding + NEGLIGIBLE, carried, per_offset: 0.0, relative }
    }

    /// Without the carried error.
    pub fn own_width(&self, coefficients: &[f64], offset: f64) -> f64 {
        self.at_start + self.per_offset * offset + self.relative * polynomial::magnitude(coefficients, offset)
    }

    pub fn width(&self, coefficients: &[f64], offset: f64) -> f64 {
        self.own_width(coefficients, offset) + self.carried
    }
}
