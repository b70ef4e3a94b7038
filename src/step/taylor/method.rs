//! One Taylor step: choose a scale, expand the series, and take the length that they allow.

use super::diagnosis::{is_lost_in_rounding, limiting_quantity, looks_stiff};
use super::expansion::{Expansion, SeriesField};
use super::hidden_features::{Sampler, StayOffZero, StaySaturated};
use super::step_size::{Limit, UNLIMITED, step_limit};
use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{Bundle, LANES, NEGLIGIBLE, Pack, Segment, rough_exp2};
use crate::step::field::{Field, Quantity, quantities};
use crate::step::stall::Stall;
use crate::step::stepper::{COLLAPSE_RATIO, Start, StepHistory, Stepper};
use crate::tape::Tape;

/// The last term of a series is held this far below the tolerance. Unlike rounding, truncation errs the same way at
/// every step, so it must be well below rounding if it is not to dominate a long run.
const LAST_TERM_MARGIN: f64 = 1.0 / 32.0;

/// How much a step may outgrow the last when no series limits it.
const GROWTH: f64 = 8.0;

/// A step stays within this many octaves of the scale, so that its powers stay far from overflow and underflow.
const WIDEST_LOG_LENGTH: f64 = 12.0;

/// The *scale* is the unit of time in which the series are written. It only keeps the coefficients within the range of
/// a float, and changing it costs a little, so it is kept while it is within these multiples of the expected step.
const KEPT_SCALES: [f64; 2] = [1.0 / 256.0, 16.0];

/// A scale at which the series overflow is divided by this. The last terms then shrink by some 1e-135, which cannot
/// take them from overflow to underflow.
const SCALE_REDUCTION: f64 = 65536.0;

/// A step that differs from the last by more than this factor is a surprise, and gets a second, costlier estimate.
const SURPRISE: f64 = 4.0;

#[derive(Clone, Debug)]
pub(crate) struct Taylor {
    tolerance: f64,
    log_tolerance: f64,
    max_step: f64,
    sampler: Sampler,
}

impl Taylor {
    pub fn new(tolerance: Option<f64>, max_step: Option<f64>) -> Self {
        let tolerance = tolerance.unwrap_or(0.0).max(f64::EPSILON);
        Self {
            tolerance,
            log_tolerance: (tolerance * LAST_TERM_MARGIN).log2(),
            max_step: max_step.unwrap_or(f64::INFINITY),
            sampler: Sampler::default(),
        }
    }

    /// If products were all the cost, Jorba and Zou's `-ln(tolerance) / 2` would be best. The costs of a step that do not grow as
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
        // The step to expect, and the one to take if no series limits it.
        let reach = match history.proposed {
            0.0 => 1.0,
            proposed => (GROWTH * history.used).max(0.5 * proposed),
        };
        if !(history.next > reach * KEPT_SCALES[0] && history.next < reach * KEPT_SCALES[1]) {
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
            if natural * scale < history.proposed / SURPRISE || history.proposed == 0.0 {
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
        looks_stiff(field.expansion(), segment, self.tolerance, self.log_tolerance)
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
        let mut limit = step_limit::<false>(segment, &expansion.controls, self.log_tolerance, None);
        // Unused lanes may hold anything, so a sum that is not finite is only a reason to look closely.
        let ends = |bundle: &Bundle| segment.rows[bundle.first_row] + segment.rows[bundle.first_row + bundle.degree];
        let sum = expansion.polynomials.iter().map(ends).fold(Pack::default(), |sum, ends| sum + ends);
        if !sum.0.iter().sum::<f64>().is_finite() && !expansion.polynomials.iter().all(is_finite) {
            limit.log_length = f64::NAN;
        }
        limit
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
        step_limit::<true>(segment, &expansion.controls, self.log_tolerance, None)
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
        self.sampler.sample(field, start, segment, 0.0);
        let undefined = |values: &[f64]| values.iter().position(|value| !value.is_finite());
        if let Some(quantity) = undefined(&self.sampler.rates)
            .map(Quantity::State)
            .or(undefined(&self.sampler.watches).map(Quantity::Watch))
        {
            return Err(Stall::Undefined(quantity));
        }
        let mut scale = history.next;
        while scale > NEGLIGIBLE {
            scale /= SCALE_REDUCTION;
            let limit = self.expand(expansion, start, scale, segment);
            if !limit.log_length.is_nan() {
                history.next = scale;
                return Ok(limit);
            }
        }
        let mut buffer = [0.0; MAX_TERMS];
        let broken = quantities(segment).find(|(_, bundle, lane)| {
            !segment.polynomial(bundle, *lane, &mut buffer).iter().all(|coefficient| coefficient.is_finite())
        });
        Err(Stall::NotSmooth(
            broken.map_or_else(|| limiting_quantity(expansion, segment, self.log_tolerance), |(quantity, ..)| quantity),
        ))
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
        if expansion.has_vanishing_powers {
            let (rows, controls) = (&segment.rows[..], &expansion.controls[..]);
            (segment.length, culprit) = segment.cpu.run(StayOffZero { rows, controls, length: segment.length });
        }
        if !expansion.saturations.is_empty() {
            let (rows, saturations) = (&segment.rows[..], &expansion.saturations[..]);
            segment.length = segment.cpu.run(StaySaturated { rows, saturations, length: segment.length });
        }
        while (has_flat_series || expansion.has_high_powers)
            && let Some(quantity) = self.sampler.departs_from_series(expansion, field, start, segment, self.tolerance)
        {
            (segment.length, culprit) = (segment.length / 4.0, Some(quantity));
        }
        let step = segment.length * history.next;
        if step < NEGLIGIBLE {
            return Err(Stall::NotSmooth(
                culprit.unwrap_or_else(|| limiting_quantity(expansion, segment, self.log_tolerance)),
            ));
        }
        // A step that repeats exactly may be one from a state that no longer moves.
        if !start.follows_jump
            && (step < history.longest / COLLAPSE_RATIO || step == history.proposed && step < self.max_step)
        {
            let quantity = culprit.unwrap_or_else(|| limiting_quantity(expansion, segment, self.log_tolerance));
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
