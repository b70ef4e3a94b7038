//! A second look where a watch only just reaches zero, or goes through it flat.
//!
//! The band is a cheap estimate, made at the start of the step. Here that can be wrong either way. A state that falls
//! from 1 to 0 still has the rounding error of 1, which makes the band too narrow. And `(t - 1) * (t - 1.00000001)` is
//! far more exact near its roots than a polynomial that was expanded far from them, which makes it too wide.

use super::{Band, ROUNDING_MARGIN, Situation};
use crate::events::dynamics::Dynamics;
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{Segment, ulp};

/// A factor by which one error is far below another, or a value is well clear of the band.
const FAR: f64 = 1024.0;

pub(super) enum Remedy {
    /// Search again, with the band this much wider.
    Widen(f64),
    /// End the step at this offset, so that the next polynomial starts close by.
    Approach(f64),
}

/// The place in question.
pub(super) struct Delicate<'a> {
    pub watch: usize,
    pub offset: f64,
    pub coefficients: &'a [f64],
    pub band: Band,
}

/// Working space.
#[derive(Clone, Debug, Default)]
pub(super) struct SecondLook {
    values: Vec<f64>,
    state_errors: Vec<f64>,
}

impl SecondLook {
    pub fn new(value_count: usize) -> Self {
        Self { values: vec![0.0; value_count], state_errors: vec![0.0; value_count] }
    }

    #[cold]
    pub fn remedy(
        &mut self,
        place: &Delicate<'_>,
        segment: &Segment,
        situation: &Situation<'_>,
        dynamics: &mut impl Dynamics,
    ) -> Option<Remedy> {
        let state_count = dynamics.names().states.len();
        self.move_to(place.offset, state_count, segment, situation);
        let error = dynamics.propagate_errors(place.watch, &self.values, &self.state_errors)?;
        let width = place.band.width(place.coefficients, place.offset);
        if error * situation.drift() > width {
            return Some(Remedy::Widen(error * situation.drift() - width));
        }
        if FAR * ROUNDING_MARGIN * error >= width {
            return None;
        }
        let resolution = ulp(self.values[state_count]) / segment.scale.abs();
        let cut = place.last_clear_offset()?;
        (place.offset - cut > FAR * resolution).then_some(Remedy::Approach(cut))
    }

    /// Each state's error is that of summing its polynomial, over this step or one as long as the last.
    fn move_to(&mut self, offset: f64, state_count: usize, segment: &Segment, situation: &Situation<'_>) {
        situation.values.clone_into(&mut self.values);
        segment.write_state(offset, &mut self.values);
        self.values[state_count] += offset * segment.scale;
        self.state_errors.clear();
        self.state_errors.resize(state_count, 0.0);
        let (reach, mut buffer) =
            (offset.max(segment.length.min(situation.last_step / segment.scale.abs())), [0.0; MAX_TERMS]);
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes() {
                let magnitude = polynomial::magnitude(segment.polynomial(bundle, lane, &mut buffer), reach);
                self.state_errors[state] = f64::EPSILON * magnitude;
            }
        }
    }
}

impl Delicate<'_> {
    fn last_clear_offset(&self) -> Option<f64> {
        let distances = std::iter::successors(Some(1e-9), |share| Some(share * 1.25)).take_while(|&share| share < 1.0);
        distances.map(|share| self.offset * (1.0 - share)).find(|&offset| {
            polynomial::value(self.coefficients, offset).abs() > FAR * self.band.width(self.coefficients, offset)
        })
    }
}
