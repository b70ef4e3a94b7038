//! The search of a polynomial that is no watch of a segment, such as the distance between two bodies.

use super::band::Band;
use super::tangency::LocalError;
use super::walk::{Curve, Mark, search};
use crate::events::side::{Side, SignState};
use crate::events::state::Jump;
use crate::events::watch::{Approach, Role, Watch};
use crate::numeric::{Cpu, polynomial};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Finding {
    pub offset: f64,
    /// None if the polynomial is too inexact beyond the offset, and must be formed again from there.
    pub approach: Option<Approach>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LoneSearch {
    marks: Vec<Mark>,
}

impl LoneSearch {
    /// Where up to `end` a polynomial first leaves the side `sign`. The caller knows the side, so a start on the other
    /// one is error left by earlier steps.
    #[inline]
    pub fn first_crossing(
        &mut self,
        coefficients: &[f64],
        end: f64,
        sign: i8,
        rounding: f64,
        error_at: impl FnOnce(f64) -> LocalError,
    ) -> Option<Finding> {
        let distance = f64::from(sign) * coefficients[0];
        if distance > 0.0 && polynomial::keeps_sign(coefficients, end) {
            return None;
        }
        let band = Band::new(rounding, (-distance).max(0.0));
        let watch = Watch::new(Role::Separation);
        let curve = Curve { index: 0, watch, coefficients, band, end, scale: 1.0, cpu: Cpu::Portable };
        let state = SignState { is_clear: distance > band.at_start, ..SignState::leaving(sign) };
        self.marks.clear();
        let side = Side { state, ..Side::default() };
        let walked = search(curve, &side, Jump::None, &mut self.marks, |offset| Some(error_at(offset)))?;
        let crossing = self.marks.iter().find(|mark| mark.approach.is_some());
        let finding = crossing.map(|mark| Finding { offset: mark.offset, approach: mark.approach });
        finding.or(walked.ends_at.map(|offset| Finding { offset, approach: None }))
    }
}
