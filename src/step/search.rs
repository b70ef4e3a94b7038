//! Checks a proposed step against the equations, at the places where they could hide something from the method.
//!
//! A method judges its error from a few samples, or from the last terms of a series. Neither shows a narrow pulse, a
//! steep wall or a pole that lies wholly within the step. [`Enclosure`]s do show where one could be. The search cuts
//! the step into pieces until none could hide anything that matters, and in each piece it measures the *defect*: how
//! far the step's polynomials are from satisfying the equations. So the bounds only say where to look, and the samples
//! decide. A bound that is too wide costs time, and never shortens a step.

use super::field::{Bounds, Field, Quantity, quantities};
use super::noise::Noise;
use super::stepper::Start;
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{Bundle, Enclosure, NEGLIGIBLE, Segment};

/// A sound step has a defect of about its tolerance. One beyond this multiple shows a feature that it missed.
const TOLERANCE_MARGIN: f64 = 4.0;

/// A defect within this multiple of the rounding error of the equations is noise. It is small, since it also decides how
/// many ulps from a pole the pole can still be seen.
const NOISE_MARGIN: f64 = 8.0;

/// The rounding error of a polynomial's slope, relative to the sum of the sizes of its terms.
const POLYNOMIAL_ROUNDING: f64 = MAX_TERMS as f64 * f64::EPSILON;

/// Where in a piece it is sampled: near the middle, but not on a round number, where an exact 0/0 is likely.
const SAMPLED_AT: f64 = 0.493_761_577_215_665;

/// A step with a departure is cut to at most this share. The shorter step is searched again, and could otherwise be
/// pared down by a hair at a time.
const MOST_KEPT: f64 = 0.875;

/// The narrowest piece, as a share of the step: a few ulps of an offset.
const NARROWEST_PIECE: f64 = 16.0 * f64::EPSILON;

/// Closing in on one point down to the narrowest piece, and leaving it again, takes about 200 pieces. After this many,
/// the narrowest doubles with every [`PIECES_PER_DOUBLING`], so that bounds which never tighten cannot stall the run.
const PIECES_IN_FULL_DETAIL: i32 = 1024;
const PIECES_PER_DOUBLING: i32 = 32;

/// The errors that a step may have, relative to the size of each polynomial.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tolerances<'a> {
    pub states: f64,
    /// An error that every state may have besides.
    pub absolute: f64,
    /// For each state, a further defect over the whole step that does no harm. Empty if there is none.
    pub slack: &'a [f64],
    pub watches: f64,
    /// A rate that may be unbounded is held to the error allowed over this duration, if the step is shorter. Otherwise a
    /// step that is short enough could cross any pole.
    pub longest_step: f64,
}

/// A place at which a step does not satisfy the equations.
#[derive(Clone, Copy, Debug)]
pub(super) struct Departure {
    pub quantity: Quantity,
    /// An offset before it, at which to end the step instead.
    pub shorter_length: f64,
}

/// A quantity to check, and its polynomial.
#[derive(Clone, Copy, Debug)]
struct Suspect {
    quantity: Quantity,
    bundle: Bundle,
    lane: usize,
    /// The error allowed in a watch, or in a state's rate.
    allowed: f64,
}

/// Working space.
#[derive(Clone, Debug, Default)]
pub(super) struct Search {
    suspects: Vec<Suspect>,
    bounds: Bounds,
    /// For each state, whether it needs bounds.
    is_enclosed: Vec<bool>,
    state: Vec<f64>,
    results: Vec<f64>,
}

impl Search {
    /// The first departure that the search finds within the segment.
    #[inline(never)]
    pub fn find_departure(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        tolerances: Tolerances<'_>,
    ) -> Option<Departure> {
        self.is_enclosed.resize(field.state_count(), false);
        field.mark_enclosed_states(&mut self.is_enclosed);
        self.bounds.hidden.clear();
        self.bounds.hidden.resize(field.state_count() + field.watch_count(), 0.0);
        self.enclose(field, start, segment, 0.0, segment.length);
        let (states, hidden) = (field.state_count(), &self.bounds.hidden);
        let candidates = quantities(segment).filter(|(quantity, ..)| hidden[quantity.place(states)] > 0.0);
        self.suspects.clear();
        self.suspects.extend(candidates.map(|candidate| {
            let may_be_unbounded = hidden[candidate.0.place(states)] == f64::INFINITY;
            Suspect::new(candidate, segment, tolerances, may_be_unbounded)
        }));
        self.suspects.retain(|suspect| hidden[suspect.quantity.place(states)] > suspect.allowed);
        if self.suspects.is_empty() {
            return None;
        }
        let (mut checked, mut width, mut pieces) = (0.0, 0.5 * segment.length, 0);
        while checked < segment.length {
            width = width.min(segment.length - checked);
            let offset = checked + SAMPLED_AT * width;
            if let Some(quantity) = self.departure_at(field, start, segment, offset) {
                return Some(Departure {
                    quantity,
                    shorter_length: checked.max(0.5 * offset).min(MOST_KEPT * segment.length),
                });
            }
            pieces += 1;
            let coarsening = 2f64.powi((pieces - PIECES_IN_FULL_DETAIL).max(0) / PIECES_PER_DOUBLING);
            let is_narrowest = width <= NARROWEST_PIECE * coarsening * segment.length;
            if is_narrowest || self.hides_nothing(field, start, segment, checked, width) {
                checked = if width < segment.length - checked { checked + width } else { segment.length };
                width *= 2.0;
            } else {
                width *= 0.5;
            }
        }
        None
    }

    /// Whether any polynomial of at least some degree departs from the equations near the end of the segment.
    #[cold]
    pub fn departs_at_end(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        least_degree: usize,
        tolerances: Tolerances<'_>,
    ) -> bool {
        let candidates = quantities(segment).filter(|(_, bundle, _)| bundle.degree >= least_degree);
        self.suspects.clear();
        self.suspects.extend(candidates.map(|candidate| Suspect::new(candidate, segment, tolerances, false)));
        self.departure_at(field, start, segment, 2.0 * SAMPLED_AT * segment.length).is_some()
    }

    fn hides_nothing(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        from: f64,
        width: f64,
    ) -> bool {
        self.enclose(field, start, segment, from, width);
        let (states, hidden) = (field.state_count(), &self.bounds.hidden);
        !self.suspects.iter().any(|suspect| hidden[suspect.quantity.place(states)] > suspect.allowed)
    }

    /// Bounds the states over a piece, each by its tangent in the middle and its curvature, and has the field bound
    /// the rates and the watches.
    fn enclose(&mut self, field: &mut impl Field, start: &Start<'_>, segment: &Segment, from: f64, width: f64) {
        let (radius, middle, inputs) = (0.5 * width, from + 0.5 * width, &mut self.bounds.inputs);
        inputs.clear();
        inputs.extend(start.values[..field.state_count()].iter().map(|&value| Enclosure::constant(value)));
        let [buffer, slopes, curvatures] = &mut [[0.0; MAX_TERMS]; 3];
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes().filter(|&(_, state)| self.is_enclosed[state]) {
                let values = segment.polynomial(bundle, lane, buffer);
                let slopes = polynomial::derivative(values, slopes);
                let curvature = polynomial::magnitude(polynomial::derivative(slopes, curvatures), from + width);
                let (centre, slope) = (polynomial::value(values, middle), polynomial::value(slopes, middle));
                inputs[state] = Enclosure::near_line(centre, slope * radius, 0.5 * curvature * radius * radius);
            }
        }
        let time = start.time.rounded_after(middle * segment.scale);
        inputs.push(Enclosure::near_line(time, radius * segment.scale, 0.0));
        field.enclose(&mut self.bounds);
    }

    /// A suspect whose defect at an offset is more than it is allowed, and more than rounding can explain.
    fn departure_at(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        offset: f64,
    ) -> Option<Quantity> {
        let (states, time) = (field.state_count(), start.time.rounded_after(offset * segment.scale));
        self.state.clear();
        self.state.extend_from_slice(&start.values[..states]);
        segment.write_state(offset, &mut self.state);
        field.evaluate(time, &self.state, &mut self.results);
        let [buffer, slopes] = &mut [[0.0; MAX_TERMS]; 2];
        let mut noise = Noise::default();
        let departs = |suspect: &&Suspect| {
            let values = segment.polynomial(&suspect.bundle, suspect.lane, buffer);
            let expected = match suspect.quantity {
                Quantity::State(_) => polynomial::value(polynomial::derivative(values, slopes), offset) / segment.scale,
                Quantity::Watch(_) => polynomial::value(values, offset),
            };
            let excess = (self.results[suspect.quantity.place(states)] - expected).abs() - suspect.allowed;
            // A result that is not finite says nothing. It comes from a 0/0, or from a branch past its switch, where an
            // event will end the step anyway. A true pole shows in the samples around it.
            excess > 0.0
                && excess.is_finite()
                && !noise.reaches(excess / NOISE_MARGIN, suspect.quantity, field, (time, &self.state), &self.results)
        };
        self.suspects.iter().find(departs).map(|suspect| suspect.quantity)
    }
}

impl Suspect {
    fn new(
        (quantity, bundle, lane): (Quantity, &Bundle, usize),
        segment: &Segment,
        tolerances: Tolerances<'_>,
        may_be_unbounded: bool,
    ) -> Self {
        let (buffer, step) = (&mut [0.0; MAX_TERMS], segment.length * segment.scale.abs());
        let values = segment.polynomial(bundle, lane, buffer);
        // The sum of the terms' sizes would do for a series, but those of a fitted polynomial largely cancel.
        let sizes = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| polynomial::value(values, share * segment.length).abs());
        let size = TOLERANCE_MARGIN * sizes.into_iter().fold(0.0, f64::max);
        let allowed = match quantity {
            Quantity::State(state) => {
                let slack = TOLERANCE_MARGIN * tolerances.absolute + tolerances.slack.get(state).unwrap_or(&0.0);
                let change = segment.length * polynomial::magnitude(&values[1..], segment.length);
                let duration = if may_be_unbounded { step.max(tolerances.longest_step) } else { step };
                ((tolerances.states + f64::EPSILON) * size + slack) / duration
                    + (POLYNOMIAL_ROUNDING * change + NEGLIGIBLE) / step
            }
            Quantity::Watch(_) => {
                let rounding = POLYNOMIAL_ROUNDING * polynomial::magnitude(values, segment.length);
                tolerances.watches * size + rounding + NEGLIGIBLE
            }
        };
        Self { quantity, bundle: *bundle, lane, allowed }
    }
}
