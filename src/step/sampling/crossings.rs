//! Makes sure that a watch's crossing belongs to the motion, and not to the method's error.
//!
//! The tolerance is relative to each state, and a watch can be far smaller than that: `x - 1` while `x` settles at 1. A
//! long step then swings to and fro around the true value, and would invent events. So where a watch crosses zero, the
//! *defect* of the dense output, by which it misses the equations, must be small beside the watch itself.

use super::control::ErrorEstimate;
use super::fit::Fit;
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{NEGLIGIBLE, Segment};
use crate::step::field::{Field, Quantity};
use crate::step::stepper::Start;

/// The offsets at which the defect is measured. There are two, since it may pass through zero at one.
const SAMPLED_AT: [f64; 2] = [0.3, 0.8];

/// The defect may move a watch by this share of its size. A decaying mode that is followed so well keeps its sign.
const ALLOWED_SHARE: f64 = 1.0 / 64.0;

/// And by no more than this share of how far it goes past zero. A mode that dies within an implicit step leaves ripples
/// in its polynomial, which are small beside its size but are all error.
const SHARE_OF_DEPTH: f64 = 1.0 / 8.0;

/// It may also move it by this multiple of its rounding error, which is well within the band where nothing fires.
const NOISE_MARGIN: f64 = 4.0;

/// The share of a step that is kept when it fails. The defect falls as a high power of the step.
const SHARE_KEPT: f64 = 0.75;

/// A state may grow by this factor beyond a crossing. More would loosen its tolerance before it by as much.
const MOST_GROWTH_BEYOND: f64 = 16.0;

/// Working space.
#[derive(Clone, Debug, Default)]
pub(super) struct CrossingCheck {
    state: Vec<f64>,
    /// The rates and then the watches on the dense output, and the watches once the defect is added to it.
    results: Vec<f64>,
    moved: Vec<f64>,
    defects: Vec<f64>,
}

impl CrossingCheck {
    /// A watch that the step does not resolve, among those that cross zero. If it `may_swing`, all count, since
    /// a swing that is left in the state can carry a watch across zero in a later step. `damp` turns defects into errors.
    pub fn unresolved(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        fit: &Fit,
        may_swing: bool,
        mut damp: impl FnMut(&mut [f64]),
    ) -> Option<ErrorEstimate> {
        let candidates = || fit.extents().enumerate().filter(|&(_, (_, depth))| depth.is_some() || may_swing);
        candidates().next()?;
        let states = field.state_count();
        SAMPLED_AT.into_iter().find_map(|offset| {
            let time = self.measure(field, start, segment, offset, &mut damp);
            let (watch, _) = candidates().find(|&(watch, (size, depth))| {
                let allowed = (ALLOWED_SHARE * size).min(depth.map_or(f64::INFINITY, |depth| SHARE_OF_DEPTH * depth));
                let excess = (self.moved[watch] - self.results[states + watch]).abs() - allowed;
                excess > NEGLIGIBLE && excess > NOISE_MARGIN * field.rounding(Quantity::Watch(watch), time, &self.state)
            })?;
            Some(ErrorEstimate::too_long(Quantity::Watch(watch), SHARE_KEPT))
        })
    }

    /// Fails a step whose states owe their size to what lies beyond a crossing, where the run may never go. A steep piece
    /// of a table, carried on far past its knot, would otherwise excuse any error within the piece.
    pub fn overreach(
        &mut self,
        start: &Start<'_>,
        segment: &Segment,
        fit: &Fit,
        count: usize,
    ) -> Option<ErrorEstimate> {
        let (offset, watch) = fit.early_crossing()?;
        for (state, offset) in [(&mut self.state, offset), (&mut self.defects, 1.0)] {
            state.resize(count, 0.0);
            segment.write_state(offset, state);
        }
        let size_before = |state: usize| start.values[state].abs().max(self.state[state].abs()).max(NEGLIGIBLE);
        let has_outgrown = (0..count).any(|state| self.defects[state].abs() > MOST_GROWTH_BEYOND * size_before(state));
        has_outgrown.then(|| ErrorEstimate::too_long(Quantity::Watch(watch), 1.5 * offset))
    }

    /// Evaluates the watches at an offset, with and without the defect, and returns the time there.
    fn measure(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        offset: f64,
        damp: impl FnOnce(&mut [f64]),
    ) -> f64 {
        let (time, [buffer, slopes]) = (start.time_within(offset * segment.scale), &mut [[0.0; MAX_TERMS]; 2]);
        self.state.resize(field.state_count(), 0.0);
        self.defects.resize(field.state_count(), 0.0);
        self.moved.resize(field.watch_count(), 0.0);
        segment.write_state(offset, &mut self.state);
        field.evaluate(time, &self.state, &mut self.results);
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes() {
                let slopes = polynomial::derivative(segment.polynomial(bundle, lane, buffer), slopes);
                self.defects[state] = self.results[state] * segment.scale - polynomial::value(slopes, offset);
            }
        }
        damp(&mut self.defects);
        self.state.iter_mut().zip(&self.defects).for_each(|(value, error)| *value += error);
        field.watches(time, &self.state, &mut self.moved);
        time
    }
}
