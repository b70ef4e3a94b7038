//! The same walk for a function that is no watch of a segment, such as the gap between two bodies.

use super::{Approach, Band, Mark, ROUNDING_MARGIN, Walk};
use crate::events::dynamics::{Role, Watch};
use crate::events::side::Stance;
use crate::numeric::{NEGLIGIBLE, polynomial};

#[derive(Clone, Debug, Default)]
pub(crate) struct Probe {
    marks: Vec<Mark>,
}

impl Probe {
    /// Where up to `end` a polynomial first leaves the side `sign`, and how. The caller knows the side, so a start
    /// on the other one is rounding error left by earlier steps, and widens the band.
    pub fn first_crossing(
        &mut self,
        coefficients: &[f64],
        end: f64,
        sign: i8,
        rounding: f64,
    ) -> Option<(f64, Approach)> {
        let distance = f64::from(sign) * coefficients[0];
        if distance > 0.0 && polynomial::keeps_sign(coefficients, end) {
            return None;
        }
        let band = Band {
            at_start: ROUNDING_MARGIN * rounding + NEGLIGIBLE,
            slack: (-distance).max(0.0),
            per_offset: 0.0,
            relative: 0.5 * ROUNDING_MARGIN * f64::EPSILON,
        };
        let description = Watch { role: Role::Switch, is_late: false, ends_step: true };
        let stance = Stance { sign, is_clear: distance > band.at_start, is_rebounding: false };
        self.marks.clear();
        Walk::new(description, coefficients, band, stance, &mut self.marks).go_to(end);
        self.marks.iter().find_map(|mark| Some((mark.offset, mark.approach?)))
    }
}
