//! The adaptive Taylor method.
//!
//! A step depends on where it starts and on the [`StepHistory`], never on where the run is to end. Stopping early, or asking
//! for output, therefore changes no later digit.

mod blind_spots;
mod diagnosis;
mod expansion;
mod step_size;

pub(crate) use self::blind_spots::Saturation;
use self::blind_spots::{StayOffZero, StaySaturated};
use self::diagnosis::is_lost_in_rounding;
pub(crate) use self::expansion::{Expansion, SeriesField};
pub(crate) use self::step_size::{Control, Root};
use self::step_size::{Limit, StepLimit, UNLIMITED};
use super::{Field, Quantity, Stall, Start, StepHistory, Stepper};
use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{Bundle, LANES, NEGLIGIBLE, Pack, Segment, rough_exp2};
use crate::tape::Tape;

/// The last term of a series is held this far below the tolerance. Unlike rounding, truncation errs the same way at
/// every step, so it must be well below rounding if it is not to dominate a long run.
const LAST_TERM_MARGIN: f64 = 1.0 / 32.0;

/// How much a step may outgrow the last when no series limits it.
const GROWTH: f64 = 8.0;

/// A step stays within this many octaves of the scale, so that its powers stay far from overflow and underflow.
const WIDEST_LOG_LENGTH: f64 = 12.0;

#[derive(Clone, Debug)]
pub(crate) struct Taylor {
    tolerance: f64,
    log_tolerance: f64,
    max_step: f64,
    /// Working space for checking flat series.
    state: Vec<f64>,
    rates: Vec<f64>,
    watches: Vec<f64>,
}

impl Taylor {
    pub fn new(tolerance: Option<f64>, max_step: Option<f64>) -> Self {
        let tolerance = tolerance.unwrap_or(0.0).max(f64::EPSILON);
        Self {
            tolerance,
            log_tolerance: (tolerance * LAST_TERM_MARGIN).log2(),
            max_step: max_step.unwrap_or(f64::INFINITY),
            state: Vec::new(),
            rates: Vec::new(),
            watches: Vec::new(),
        }
    }

    /// If products were all the cost, `-ln(tolerance) / 2` would be best. The costs of a step that do not grow as
    /// the square of the order favour a higher one.
    pub fn order(&self) -> usize {
        (2.0 - 0.72 * self.tolerance.ln()).round().max(8.0) as usize
    }
}

impl<'a, F: SeriesField<'a>> Stepper<F> for Taylor {
    #[inline]
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        field.load_constants(segment, start.follows_jump);
        let expansion = field.expansion();
        let reach = match history.proposed {
            0.0 => 1.0,
            proposed => (GROWTH * history.used).max(0.5 * proposed),
        };
        // The scale only keeps the coefficients within range, so it follows the step loosely.
        if !(history.next > reach / 256.0 && history.next < reach * 16.0) {
            history.next = power_of_two_below(reach.min(self.max_step));
        }
        let mut limit = self.expand(expansion, start, history.next, segment);
        if limit.log_length.is_nan() {
            limit = self.expand_at_smaller_scale(expansion, field, start, history, segment)?;
        }
        if limit.log_length < -WIDEST_LOG_LENGTH {
            limit = self.expand_at_better_scale(expansion, start, history, segment);
        }
        let scale = history.next;
        if expansion.controls.is_empty() {
            segment.length = reach.min(self.max_step) / scale;
        } else {
            let length = |limit: &Limit| match limit.log_length < UNLIMITED {
                true => rough_exp2(limit.log_length.min(WIDEST_LOG_LENGTH)),
                false => reach / scale,
            };
            let mut natural = length(&limit);
            if natural * scale < history.proposed / 4.0 || history.proposed == 0.0 {
                limit = self.close_limit(expansion, segment);
                natural = length(&limit);
            }
            segment.length = natural.min(self.max_step / scale);
            self.shorten(expansion, field, start, history, segment, limit.has_flat_series)?;
        }
        segment.relative_error = self.tolerance;
        history.note_proposal(start, segment);
        Ok(())
    }

    fn is_stiff(&self, field: &F, _history: &StepHistory, segment: &Segment) -> bool {
        self.looks_stiff(field.expansion(), segment)
    }
}

impl Taylor {
    #[inline]
    fn expand(&self, expansion: &Expansion, start: &Start<'_>, scale: f64, segment: &mut Segment) -> Limit {
        segment.scale = scale * start.way;
        Tape::set_scale(&mut segment.rows, segment.scale);
        segment.write_seeds(&expansion.seeds, start.values);
        expansion.tape.expand(&mut segment.rows);
        let is_finite = |bundle: &Bundle| {
            let (first, last) = (&segment.rows[bundle.first_row], &segment.rows[bundle.first_row + bundle.degree]);
            (0..LANES).all(|lane| (first.0[lane] + last.0[lane]).is_finite() | bundle.members[lane].is_none())
        };
        let mut limit = self.limit::<false>(segment, &expansion.controls, None);
        // Unused lanes may hold anything, so a sum that is not finite is only a reason to look closely.
        let ends = |bundle: &Bundle| segment.rows[bundle.first_row] + segment.rows[bundle.first_row + bundle.degree];
        let sum = expansion.polynomials.iter().map(ends).fold(Pack::default(), |sum, ends| sum + ends);
        if !sum.0.iter().sum::<f64>().is_finite() && !expansion.polynomials.iter().all(is_finite) {
            limit.log_length = f64::NAN;
        }
        limit
    }

    #[inline]
    fn limit<const CLOSELY: bool>(&self, segment: &Segment, controls: &[Control], lane: Option<usize>) -> Limit {
        let (rows, log_tolerance) = (&segment.rows[..], self.log_tolerance);
        segment.cpu.run(StepLimit::<CLOSELY> { rows, controls, log_tolerance, lane })
    }

    /// Expands again if the step is far below the scale.
    #[cold]
    fn expand_at_better_scale(
        &self,
        expansion: &Expansion,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Limit {
        let limit = self.close_limit(expansion, segment);
        if limit.log_length >= -WIDEST_LOG_LENGTH {
            return limit;
        }
        history.next = power_of_two_below(history.next * rough_exp2(limit.log_length));
        self.expand(expansion, start, history.next, segment);
        self.close_limit(expansion, segment)
    }

    fn close_limit(&self, expansion: &Expansion, segment: &Segment) -> Limit {
        self.limit::<true>(segment, &expansion.controls, None)
    }

    /// Tells overflow, which a smaller scale cures, from a point where there is no series.
    #[cold]
    fn expand_at_smaller_scale(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<Limit, Stall> {
        self.sample(field, start, segment, 0.0);
        let undefined = |values: &[f64]| values.iter().position(|value| !value.is_finite());
        if let Some(quantity) =
            undefined(&self.rates).map(Quantity::State).or(undefined(&self.watches).map(Quantity::Watch))
        {
            return Err(Stall::Undefined(quantity));
        }
        let mut scale = history.next;
        while scale > NEGLIGIBLE {
            scale /= 65536.0;
            let limit = self.expand(expansion, start, scale, segment);
            if !limit.log_length.is_nan() {
                history.next = scale;
                return Ok(limit);
            }
        }
        let mut buffer = [0.0; MAX_TERMS];
        let broken = segment.quantities().find(|(_, bundle, lane)| {
            !segment.polynomial(bundle, *lane, &mut buffer).iter().all(|coefficient| coefficient.is_finite())
        });
        Err(Stall::Rough(broken.map_or_else(|| self.limiting(expansion, segment), |(quantity, ..)| quantity)))
    }

    /// Applies the limits that the last coefficients cannot see, and checks that the step still makes progress.
    #[inline]
    fn shorten(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
        has_flat_series: bool,
    ) -> Result<(), Stall> {
        let mut culprit = None;
        if expansion.has_vanishing_roots {
            let (rows, controls) = (&segment.rows[..], &expansion.controls[..]);
            (segment.length, culprit) = segment.cpu.run(StayOffZero { rows, controls, length: segment.length });
        }
        if !expansion.saturations.is_empty() {
            let (rows, saturations) = (&segment.rows[..], &expansion.saturations[..]);
            segment.length = segment.cpu.run(StaySaturated { rows, saturations, length: segment.length });
        }
        while (has_flat_series || expansion.has_high_powers)
            && let Some(quantity) = self.departs_from_series(expansion, field, start, segment)
        {
            (segment.length, culprit) = (segment.length / 4.0, Some(quantity));
        }
        let step = segment.length * history.next;
        if step < NEGLIGIBLE {
            return Err(Stall::Rough(culprit.unwrap_or_else(|| self.limiting(expansion, segment))));
        }
        // A step that repeats exactly may be one from a state that no longer moves.
        if !start.follows_jump && (step < history.longest / 1024.0 || step == history.proposed && step < self.max_step)
        {
            let quantity = culprit.unwrap_or_else(|| self.limiting(expansion, segment));
            if step < history.longest * f64::EPSILON || is_lost_in_rounding(quantity, field, start, segment) {
                return Err(Stall::Collapsed(quantity, step));
            }
        }
        Ok(())
    }
}

fn power_of_two_below(x: f64) -> f64 {
    const MANTISSA_BITS: u32 = 52;
    f64::from_bits(x.clamp(NEGLIGIBLE, 1e300).to_bits() >> MANTISSA_BITS << MANTISSA_BITS)
}

impl Segment {
    /// Every moving state and watch, with its bundle and lane.
    pub(super) fn quantities(&self) -> impl Iterator<Item = (Quantity, &Bundle, usize)> {
        let lists =
            [(&self.layout.states, Quantity::State as fn(usize) -> Quantity), (&self.layout.watches, Quantity::Watch)];
        lists.into_iter().flat_map(|(bundles, quantity)| {
            bundles
                .iter()
                .flat_map(move |bundle| bundle.lanes().map(move |(lane, index)| (quantity(index), bundle, lane)))
        })
    }
}
