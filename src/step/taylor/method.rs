//! One Taylor step: choose a scale, expand the series, take the length that they allow, and check it.

use super::diagnosis::{is_mostly_noise, limiting_quantity, looks_stiff};
use super::expansion::{Expansion, SeriesField};
use super::nodes::{self, Node};
use super::step_size::{Accuracy, Limit, Limits, UNLIMITED, WIDEST_LOG_LENGTH, power_of_two_below, reach, step_limit};
use crate::model::Settings;
use crate::numeric::{Bundle, LANES, NEGLIGIBLE, Pack, Segment, Time, Truncation, rough_exp2, ulp};
use crate::step::field::{Field, Quantity};
use crate::step::pole::{PoleTest, is_short_for_clock, is_suspect};
use crate::step::search::{Search, Tolerances};
use crate::step::stall::Stall;
use crate::step::stepper::{COLLAPSE_RATIO, Start, StepHistory};

/// The last term of a series is held this far below the tolerance. Unlike rounding, truncation errs the same way at
/// every step, so it must be well below rounding if it is not to dominate a long run.
const LAST_TERM_MARGIN: f64 = 1.0 / 32.0;

/// The order is the first of these, plus the second for each factor of `e` in the tolerance: 28 at machine precision.
///
/// If products were all the cost, Jorba and Zou's `1 - ln(tolerance) / 2` would be best. The costs of a step that do not
/// grow as the square of the order favour a higher one. With this one, a looser tolerance also gives longer steps.
const ORDER_RULE: [f64; 2] = [12.0, 0.44];

/// A scale at which the series overflow is divided by this. The last terms then shrink by some 1e-135, which cannot
/// take them from overflow to underflow.
const SCALE_REDUCTION: f64 = 65536.0;

/// A step that differs from the last by more than this factor is a surprise, and gets a second, costlier look.
const SURPRISE: f64 = 4.0;

/// Steps that have shrunk by this factor, and still do, may be closing in on a 0/0. A little closer, and its rounding
/// error would show in the result.
const SUSPECT_SHRINKAGE: f64 = 64.0;

/// A step that a power or a search has cut short covers at least an eighth of the way to the point in question.
const STEPS_TO_SINGULAR_POINT: f64 = 8.0;

#[derive(Clone, Debug)]
pub(crate) struct Taylor {
    tolerance: f64,
    absolute_tolerance: f64,
    pub(in crate::step) limits: Limits,
    search: Box<Search>,
    pole_test: Box<PoleTest>,
}

impl Taylor {
    pub fn new(settings: &Settings) -> Self {
        let (tolerance, absolute_tolerance) =
            (settings.tolerance.unwrap_or(0.0).max(f64::EPSILON), settings.absolute_tolerance);
        Self {
            tolerance,
            absolute_tolerance,
            limits: Limits {
                accuracy: Accuracy {
                    log_share: (tolerance * LAST_TERM_MARGIN).log2(),
                    least_size: (absolute_tolerance / tolerance).min(NEGLIGIBLE.recip()),
                },
                max_step: settings.max_step.unwrap_or(f64::INFINITY),
            },
            search: Box::default(),
            pole_test: Box::default(),
        }
    }

    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    pub fn order(&self) -> usize {
        (ORDER_RULE[0] - ORDER_RULE[1] * self.tolerance.ln()).ceil() as usize
    }

    /// Whether a step that follows no jump is enough like the last ones to need no second look.
    #[inline]
    pub(in crate::step) fn is_ordinary(history: &StepHistory, time: Time, step: f64) -> bool {
        (step >= history.proposed / SURPRISE)
            & (step <= SURPRISE * history.proposed)
            & (step >= NEGLIGIBLE)
            & (step >= history.longest / SUSPECT_SHRINKAGE)
            & (step >= history.longest_used / COLLAPSE_RATIO)
            & !is_short_for_clock(time, step)
    }

    /// Writes the next step into `segment`, and returns whether there is one. There is none where the equations have no
    /// series that a float can hold, and there may be none if it would be shorter than `least`.
    #[inline]
    pub(in crate::step) fn propose<'a>(
        &mut self,
        field: &mut impl SeriesField<'a>,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
        least: f64,
    ) -> Result<bool, Stall> {
        field.load_constants(segment, start.follows_jump);
        let expansion = field.expansion();
        let reach = reach(history);
        history.next =
            if least > 0.0 { power_of_two_below(reach.min(self.limits.max_step)) } else { self.limits.scale(history) };
        let mut limit = match segment.expanded.take() {
            Some(log_length) if !log_length.is_nan() => Limit { log_length, has_flat_series: false },
            Some(_) => self.limit(expansion, segment),
            None => self.expand(expansion, start, history.next, segment),
        };
        if limit.log_length.is_nan() || limit.log_length < -WIDEST_LOG_LENGTH {
            let Some(better) = self.expand_at_better_scale(limit, expansion, start, history, segment, least) else {
                return Ok(false);
            };
            limit = better;
        }
        let scale = history.next;
        let length = |limit: &Limit| match limit.log_length < UNLIMITED {
            true => rough_exp2(limit.log_length.min(WIDEST_LOG_LENGTH)),
            false => reach / scale,
        };
        if expansion.controls.is_empty() {
            segment.length = reach.min(self.limits.max_step) / scale;
        } else {
            let mut natural = length(&limit);
            if natural * scale < history.proposed / SURPRISE || history.proposed == 0.0 {
                limit = self.close_limit(expansion, segment);
                natural = length(&limit);
            }
            segment.length = natural.min(self.limits.max_step / scale);
            if self.tolerance > f64::EPSILON {
                segment.errors.truncation =
                    Some(Truncation { share: self.tolerance, offset: natural, power: expansion.order as i32 });
            }
            if !self.check(field, start, history, segment, limit.has_flat_series)? {
                return Ok(false);
            }
        }
        history.note_proposal(start, segment);
        Ok(true)
    }

    /// Whether stability, and not accuracy, limits the segment just proposed.
    pub(in crate::step) fn is_stiff(&self, expansion: &Expansion, segment: &Segment) -> bool {
        looks_stiff(expansion, segment, self.tolerance, self.limits.accuracy)
    }

    #[inline]
    fn expand(&self, expansion: &Expansion, start: &Start<'_>, scale: f64, segment: &mut Segment) -> Limit {
        expansion.expand(start.values, scale * start.way, segment);
        self.limit(expansion, segment)
    }

    #[inline]
    fn limit(&self, expansion: &Expansion, segment: &Segment) -> Limit {
        let is_finite = |bundle: &Bundle| {
            let (first, last) = (&segment.rows[bundle.first_row], &segment.rows[bundle.first_row + bundle.degree]);
            (0..LANES).all(|lane| (first.0[lane] + last.0[lane]).is_finite() | bundle.members[lane].is_none())
        };
        let mut limit = step_limit::<false>(segment, &expansion.controls, self.limits.accuracy, None);
        // Unused lanes may hold anything, so a sum that is not finite is only a reason to look closely.
        let ends = |bundle: &Bundle| segment.rows[bundle.first_row] + segment.rows[bundle.first_row + bundle.degree];
        let sum = expansion.polynomials.iter().map(ends).fold(Pack::default(), |sum, ends| sum + ends);
        if !sum.0.iter().sum::<f64>().is_finite() && !expansion.polynomials.iter().all(is_finite) {
            limit.log_length = f64::NAN;
        }
        limit
    }

    fn close_limit(&self, expansion: &Expansion, segment: &Segment) -> Limit {
        step_limit::<true>(segment, &expansion.controls, self.limits.accuracy, None)
    }

    /// Expands again where the series have overflowed, or the step is far below the scale. If no scale cures the
    /// overflow, there is no series.
    #[cold]
    fn expand_at_better_scale(
        &self,
        mut limit: Limit,
        expansion: &Expansion,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
        least: f64,
    ) -> Option<Limit> {
        let has_overflowed = limit.log_length.is_nan();
        while limit.log_length.is_nan() {
            if history.next <= least.max(NEGLIGIBLE) {
                return None;
            }
            history.next /= SCALE_REDUCTION;
            limit = self.expand(expansion, start, history.next, segment);
        }
        limit = self.close_limit(expansion, segment);
        if has_overflowed && limit.log_length > WIDEST_LOG_LENGTH {
            return None; // The values themselves are close to overflow, and no scale suits the step.
        }
        if limit.log_length < -WIDEST_LOG_LENGTH {
            history.next = power_of_two_below(history.next * rough_exp2(limit.log_length));
            self.expand(expansion, start, history.next, segment);
            limit = self.close_limit(expansion, segment);
        }
        Some(limit)
    }

    /// Applies the limits that the last terms cannot see, and returns whether what is left of the step can be trusted.
    #[inline]
    fn check<'a>(
        &mut self,
        field: &mut impl SeriesField<'a>,
        start: &Start<'_>,
        history: &StepHistory,
        segment: &mut Segment,
        has_flat_series: bool,
    ) -> Result<bool, Stall> {
        let expansion = field.expansion();
        // The rates, and so the nodes, stop one order short of the states.
        let (nodes, node_order, mut culprit) = (&expansion.nodes[..], expansion.order - 1, None);
        if expansion.has_vanishing_powers {
            culprit = nodes::stay_off_zero(nodes, node_order, segment);
        }
        let converges = nodes.is_empty() || nodes::converge(nodes, node_order, segment);
        let tolerances = Tolerances {
            states: self.tolerance,
            absolute: self.absolute_tolerance,
            slack: &[],
            watches: self.tolerance,
            longest_step: history.longest,
        };
        while !converges
            && segment.length * history.next >= NEGLIGIBLE
            && let Some(departure) = self.search.find_departure(field, start, segment, tolerances)
        {
            (segment.length, culprit) = (departure.shorter_length, Some(departure.quantity));
        }
        let step = segment.length * history.next;
        // The last terms can also vanish by underflow, or be small by chance, as those of `exp(t^5)` are near 0.
        let is_doubtful = !converges || has_flat_series || step > SURPRISE * history.proposed;
        if step < NEGLIGIBLE
            || is_doubtful && self.search.departs_at_end(field, start, segment, expansion.order, tolerances)
        {
            return Ok(false);
        }
        if expansion.has_vanishing_powers && history.is_look_next(field.state_count()) {
            self.check_frozen(expansion, field, start, segment)?;
        }
        // A step that repeats exactly may be one from a state that it no longer moves.
        let is_stuck = step == history.proposed && (culprit.is_some() || has_dwindled(nodes, history, step));
        let has_shrunk = !start.follows_jump && step < history.longest / SUSPECT_SHRINKAGE;
        if has_shrunk || is_stuck || is_suspect(start, history, step) {
            return self.makes_progress(expansion, field, start, history, segment, culprit);
        }
        Ok(true)
    }

    /// Fails where the steps begin within the last digits of a root's zero. They are then too short to move the state away
    /// from it, and never shrink or grow.
    #[cold]
    fn check_frozen(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
    ) -> Result<(), Stall> {
        let length = STEPS_TO_SINGULAR_POINT * segment.length;
        let duration = length * segment.scale.abs();
        match nodes::with_zero_within(&expansion.nodes, length, segment) {
            Some(culprit) if self.pole_test.is_unresolvable(field, start, culprit, duration) => {
                Err(Stall::Collapsed(culprit, duration))
            }
            _ => Ok(()),
        }
    }

    /// Whether a step that is very short is still worth taking. `culprit` is what a node has cut it short for, if any.
    #[cold]
    fn makes_progress(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        segment: &Segment,
        culprit: Option<Quantity>,
    ) -> Result<bool, Stall> {
        let step = segment.length * history.next;
        let limiting = culprit.unwrap_or_else(|| limiting_quantity(expansion, segment, self.limits.accuracy));
        if is_suspect(start, history, step) {
            self.pole_test.check_culprit(field, start, history, limiting, step)?;
        }
        let has_collapsed =
            !start.follows_jump && (step < history.longest / COLLAPSE_RATIO || step == history.proposed);
        if let Some(culprit) = culprit {
            let length = STEPS_TO_SINGULAR_POINT * step;
            let has_stalled = has_collapsed && self.pole_test.is_unresolvable(field, start, culprit, length);
            // A power that has underflowed shows no singular point, but its base can still hold the step for ever.
            let is_stuck = step == history.proposed && is_suspect(start, history, step);
            return if has_stalled { Err(Stall::Collapsed(culprit, length)) } else { Ok(!is_stuck) };
        }
        // Only a node can be singular. Where none is sure to be, Runge-Kutta may get by, and in any case finds out.
        let may_be_singular = step <= history.proposed && !expansion.nodes.is_empty();
        // A series starts from the rounded time, so steps that do not move that repeat themselves.
        let is_below_clock = step < ulp(start.time.rounded());
        let is_held_back = step == history.proposed && has_dwindled(&expansion.nodes, history, step)
            || may_be_singular && is_mostly_noise(limiting, field, start, segment)
            || (may_be_singular && has_collapsed || is_below_clock)
                && self.pole_test.is_unresolvable(field, start, limiting, step);
        Ok(!is_held_back)
    }
}

/// Whether a step is far shorter than the run's ordinary ones, where the equations could be singular.
#[inline]
fn has_dwindled(nodes: &[Node], history: &StepHistory, step: f64) -> bool {
    !nodes.is_empty() && step < history.ordinary_step() / COLLAPSE_RATIO
}
