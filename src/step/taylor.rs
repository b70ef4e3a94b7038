//! The adaptive Taylor method.
//!
//! A step depends on where it starts and on the [`Pace`], never on where the run is to end. Stopping early, or asking
//! for output, therefore changes no later digit.

use std::sync::Arc;

use super::step_size::{Control, Limit, StayOffZero, StepLimit, UNLIMITED, rough_exp2};
use super::{Field, Pace, Quantity, Stall, Start, note_proposal};
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{Bundle, LANES, Layout, NEGLIGIBLE, Pack, Segment};
use crate::tape::{Cell, Tape};

/// The last term of a series is held this far below the tolerance. Unlike rounding, truncation errs the same way at
/// every step, so it must be well below rounding if it is not to dominate a long run.
const LAST_TERM_MARGIN: f64 = 1.0 / 32.0;

/// How much a step may outgrow the last when no series limits it.
const GROWTH: f64 = 8.0;

/// A step stays within this many octaves of the scale, so that its powers stay far from overflow and underflow.
const WIDEST_LOG_LENGTH: f64 = 12.0;

/// A compiled tape, and what its rows mean.
#[derive(Debug)]
pub(crate) struct Expansion {
    pub tape: Tape,
    pub layout: Arc<Layout>,
    pub order: usize,
    pub row_count: usize,
    /// Cells that never change.
    pub literals: Vec<(Cell, f64)>,
    /// Each series that starts from an entry of the values.
    pub seeds: Vec<Bundle>,
    /// The series that are not known to be polynomials.
    pub controls: Vec<Control>,
    /// The states and watches that are.
    pub polynomials: Vec<Bundle>,
    pub has_vanishing_roots: bool,
}

impl Expansion {
    /// Readies a segment's rows for this tape. Returns whether they were in other use, and so have lost the constants.
    #[inline]
    pub fn occupy(&self, segment: &mut Segment) -> bool {
        let is_new = segment.adopt(&self.layout, self.row_count);
        if is_new {
            Tape::initialise(&mut segment.rows);
            self.tape.pairs().inspect(|pairs| pairs.initialise(&mut segment.rows));
            self.literals.iter().for_each(|&(cell, value)| cell.write(&mut segment.rows, value));
            segment.cpu = self.tape.cpu();
            segment.fit_errors.clear();
        }
        is_new
    }
}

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

    /// Expands the series in a segment that the expansion [occupies](Expansion::occupy), and picks the step.
    #[inline]
    pub fn propose(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        pace: &mut Pace,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        let reach = match pace.proposed {
            0.0 => 1.0,
            proposed => (GROWTH * pace.used).max(0.5 * proposed),
        };
        // The scale only keeps the coefficients within range, so it follows the step loosely.
        if !(pace.next > reach / 256.0 && pace.next < reach * 16.0) {
            pace.next = power_of_two_below(reach.min(self.max_step));
        }
        let mut limit = self.expand(expansion, start, pace.next, segment);
        if limit.log_length.is_nan() {
            limit = self.expand_at_smaller_scale(expansion, field, start, pace, segment)?;
        }
        if limit.log_length < -WIDEST_LOG_LENGTH {
            limit = self.expand_at_better_scale(expansion, start, pace, segment);
        }
        let scale = pace.next;
        if expansion.controls.is_empty() {
            segment.length = reach.min(self.max_step) / scale;
        } else {
            if rough_exp2(limit.log_length) * scale < pace.proposed / 4.0 || pace.proposed == 0.0 {
                limit = self.close_limit(expansion, segment);
            }
            let natural = if limit.log_length < UNLIMITED {
                rough_exp2(limit.log_length.min(WIDEST_LOG_LENGTH))
            } else {
                reach / scale
            };
            segment.length = natural.min(self.max_step / scale);
            self.shorten(expansion, field, start, pace, segment, limit.has_flat_series)?;
        }
        segment.relative_error = self.tolerance;
        note_proposal(pace, start, segment);
        Ok(())
    }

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
        let mut limit = self.limit(segment, &expansion.controls, 3, None);
        // Unused lanes may hold anything, so a sum that is not finite is only a reason to look closely.
        let ends = |bundle: &Bundle| segment.rows[bundle.first_row] + segment.rows[bundle.first_row + bundle.degree];
        let sum = expansion.polynomials.iter().map(ends).fold(Pack::default(), |sum, ends| sum + ends);
        if !sum.0.iter().sum::<f64>().is_finite() && !expansion.polynomials.iter().all(is_finite) {
            limit.log_length = f64::NAN;
        }
        limit
    }

    #[inline]
    fn limit(&self, segment: &Segment, controls: &[Control], leading_terms: usize, lane: Option<usize>) -> Limit {
        let (rows, log_tolerance) = (&segment.rows[..], self.log_tolerance);
        segment.cpu.run(StepLimit { rows, controls, leading_terms, log_tolerance, lane })
    }

    /// Expands again if the step is far below the scale.
    #[cold]
    fn expand_at_better_scale(
        &self,
        expansion: &Expansion,
        start: &Start<'_>,
        pace: &mut Pace,
        segment: &mut Segment,
    ) -> Limit {
        let limit = self.close_limit(expansion, segment);
        if limit.log_length >= -WIDEST_LOG_LENGTH {
            return limit;
        }
        pace.next = power_of_two_below(pace.next * rough_exp2(limit.log_length));
        self.expand(expansion, start, pace.next, segment);
        self.close_limit(expansion, segment)
    }

    /// Measures each series against nearly all its terms, since the first few may be zero, as after a start from rest.
    fn close_limit(&self, expansion: &Expansion, segment: &Segment) -> Limit {
        self.limit(segment, &expansion.controls, expansion.order - 3, None)
    }

    /// Tells overflow, which a smaller scale cures, from a point where there is no series.
    #[cold]
    fn expand_at_smaller_scale(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        pace: &mut Pace,
        segment: &mut Segment,
    ) -> Result<Limit, Stall> {
        self.sample(field, start, segment, 0.0);
        let undefined = |values: &[f64]| values.iter().position(|value| !value.is_finite());
        if let Some(quantity) =
            undefined(&self.rates).map(Quantity::State).or(undefined(&self.watches).map(Quantity::Watch))
        {
            return Err(Stall::Undefined(quantity));
        }
        let mut scale = pace.next;
        while scale > NEGLIGIBLE {
            scale /= 65536.0;
            let limit = self.expand(expansion, start, scale, segment);
            if !limit.log_length.is_nan() {
                pace.next = scale;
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
        pace: &mut Pace,
        segment: &mut Segment,
        has_flat_series: bool,
    ) -> Result<(), Stall> {
        let mut culprit = None;
        if expansion.has_vanishing_roots {
            let (rows, controls) = (&segment.rows[..], &expansion.controls[..]);
            (segment.length, culprit) = segment.cpu.run(StayOffZero { rows, controls, length: segment.length });
        }
        while has_flat_series && let Some(quantity) = self.departs_from_flat_series(expansion, field, start, segment) {
            (segment.length, culprit) = (segment.length / 4.0, Some(quantity));
        }
        let step = segment.length * pace.next;
        if step < NEGLIGIBLE {
            return Err(Stall::Rough(culprit.unwrap_or_else(|| self.limiting(expansion, segment))));
        }
        // A step that repeats exactly may be one from a state that no longer moves.
        if !start.follows_jump && (step < pace.longest / 1024.0 || step == pace.proposed && step < self.max_step) {
            let quantity = culprit.unwrap_or_else(|| self.limiting(expansion, segment));
            if step < pace.longest * f64::EPSILON || is_lost_in_rounding(quantity, field, start, segment) {
                return Err(Stall::Collapsed(quantity, step));
            }
        }
        Ok(())
    }

    /// The quantity whose series limits the step most.
    #[cold]
    fn limiting(&self, expansion: &Expansion, segment: &Segment) -> Quantity {
        let lanes = expansion.controls.chunks(1).flat_map(|control| (0..LANES).map(move |lane| (control, lane)));
        let limits = lanes.filter_map(|(control, lane)| {
            let quantity = control[0].quantities[lane]?;
            let log_length = self.limit(segment, control, 3, Some(lane)).log_length;
            Some((if log_length.is_nan() { -UNLIMITED } else { log_length }, quantity))
        });
        limits.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Quantity::State(0), |(_, quantity)| quantity)
    }

    /// Evaluates the rates and the watches at an offset along the segment.
    fn sample(&mut self, field: &mut impl Field, start: &Start<'_>, segment: &Segment, offset: f64) {
        self.state.clear();
        self.state.extend_from_slice(&start.values[..field.state_count()]);
        self.rates.resize(field.state_count(), 0.0);
        self.watches.resize(field.watch_count(), 0.0);
        if offset > 0.0 {
            segment.write_state(offset, &mut self.state);
        }
        let time = start.time.plus(offset * segment.scale).rounded();
        field.rates(time, &self.state, &mut self.rates);
        field.watches(time, &self.state, &mut self.watches);
    }

    /// A series that ends in zeros may be a polynomial, or may only look like one, as `t^30` does at 0. This
    /// compares such series with the equations themselves, and returns one that fails.
    fn departs_from_flat_series(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
    ) -> Option<Quantity> {
        /// An irrational share of the step, which no periodic function is likely to hide from.
        const SAMPLED_AT: f64 = 0.988_731_577_215_665;
        let offset = SAMPLED_AT * segment.length;
        if offset * segment.scale.abs() < NEGLIGIBLE {
            return None;
        }
        self.sample(field, start, segment, offset);
        let time = start.time.plus(offset * segment.scale).rounded();
        let (mut buffer, mut slopes) = ([0.0; MAX_TERMS], [0.0; MAX_TERMS]);
        let departs = |&(quantity, bundle, lane): &(Quantity, &Bundle, usize)| {
            let series = segment.polynomial(bundle, lane, &mut buffer);
            if bundle.degree < expansion.order || series.len() >= expansion.order {
                return false;
            }
            let (error, duration) = match quantity {
                Quantity::State(index) => {
                    let slope = polynomial::value(polynomial::derivative(series, &mut slopes), offset);
                    ((self.rates[index] * segment.scale - slope) * offset, offset * segment.scale.abs())
                }
                Quantity::Watch(index) => (self.watches[index] - polynomial::value(series, offset), 1.0),
            };
            let allowed = 32.0 * self.tolerance * polynomial::magnitude(series, offset) + NEGLIGIBLE;
            // NaN is no departure: it comes from a branch past its switch, where an event will end the step anyway.
            error.abs() > allowed
                && error.abs() > allowed + 16.0 * duration * field.rounding(quantity, time, &self.state)
        };
        segment.quantities().find(departs).map(|(quantity, ..)| quantity)
    }

    /// Whether the segment just proposed is limited by stability: its last terms then belong to a fast mode that has
    /// decayed to the tolerance, and barely fall from the middle of the series to its end.
    pub fn looks_stiff(&self, expansion: &Expansion, segment: &Segment) -> bool {
        let (quantity, mut buffer) = (self.limiting(expansion, segment), [0.0; MAX_TERMS]);
        segment.quantities().filter(|candidate| candidate.0 == quantity).any(|(_, bundle, lane)| {
            let series = segment.polynomial(bundle, lane, &mut buffer);
            let term = |k: usize| series.get(k).map_or(0.0, |c| c.abs() * segment.length.powi(k as i32));
            let size = polynomial::magnitude(series, segment.length) + NEGLIGIBLE;
            series.len() > expansion.order && term(3 * expansion.order / 8) < 1e6 * self.tolerance * size
        })
    }
}

/// Whether a quantity changes by no more than its rounding error over a step that barely moves the time or a state.
#[cold]
fn is_lost_in_rounding(quantity: Quantity, field: &mut impl Field, start: &Start<'_>, segment: &Segment) -> bool {
    const FEW_ULPS: f64 = 8.0 * f64::EPSILON;
    let (time, step) = (start.time.rounded(), segment.length * segment.scale.abs());
    let mut is_stuck = step < FEW_ULPS * time.abs();
    let mut variation = 0.0;
    let (mut buffer, mut slopes) = ([0.0; MAX_TERMS], [0.0; MAX_TERMS]);
    let change =
        |series: &[f64]| segment.length * polynomial::magnitude(series.get(1..).unwrap_or_default(), segment.length);
    for (candidate, bundle, lane) in segment.quantities() {
        let series = segment.polynomial(bundle, lane, &mut buffer);
        let is_state = matches!(candidate, Quantity::State(_));
        is_stuck |= is_state && series.len() > 1 && change(series) < FEW_ULPS * series[0].abs();
        if candidate == quantity {
            variation = match is_state {
                true => change(polynomial::derivative(series, &mut slopes)) / segment.scale.abs(),
                false => change(series),
            };
        }
    }
    is_stuck && variation < 4.0 * field.rounding(quantity, time, &start.values[..field.state_count()])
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
