//! The length of a Taylor step, from the last coefficients of the series.
//!
//! Every series is measured against itself: its last terms must be small beside its own first ones. No unit, of a
//! state, an event function or time, enters the result.

use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{Kernel, LANES, Lanewise, NEGLIGIBLE, Pack, Segment, Vector};
use crate::step::field::Quantity;
use crate::step::stepper::StepHistory;

/// A limit that no series sets, as a logarithm.
pub(super) const UNLIMITED: f64 = 1e6;

/// The number of leading terms that give a series its size. One or two may be zero by chance, as at a turning point.
const FEW: usize = 3;

/// How much a step may outgrow the last when no series limits it.
const GROWTH: f64 = 8.0;

/// A step stays within this many octaves of the scale, so that its powers stay far from overflow and underflow.
pub(super) const WIDEST_LOG_LENGTH: f64 = 12.0;

/// The *scale* is the unit of time in which the series are written. It only keeps the coefficients within the range of
/// a float, and changing it costs a little, so it is kept while it is within these multiples of the expected step.
const KEPT_SCALES: [f64; 2] = [1.0 / 256.0, 16.0];

/// Four series that limit the step.
#[derive(Clone, Debug)]
pub(crate) struct Control {
    pub row: usize,
    /// The highest order that is computed.
    pub order: usize,
    /// The row of a mask that is negative in the lanes that count.
    pub mask: usize,
    /// What each lane is.
    pub quantities: [Option<Quantity>; LANES],
    /// 1 in the lanes that are states, and 0 in the others.
    is_state: Pack,
}

impl Control {
    pub fn new(row: usize, order: usize, mask: usize, quantities: [Option<Quantity>; LANES]) -> Self {
        let is_state = Pack(quantities.map(|quantity| f64::from(matches!(quantity, Some(Quantity::State(_))))));
        Self { row, order, mask, quantities, is_state }
    }
}

/// How small the last terms must be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accuracy {
    /// The base-2 logarithm of their share of a series' size.
    pub log_share: f64,
    /// Every state counts as at least this large, so that it may have the absolute tolerance as its error.
    pub least_size: f64,
}

/// What the settings ask of every step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(super) accuracy: Accuracy,
    pub(super) max_step: f64,
}

impl Limits {
    /// The scale at which the next step is expanded first.
    #[inline]
    pub fn scale(&self, history: &StepHistory) -> f64 {
        let reach = reach(history);
        match history.next > reach * KEPT_SCALES[0] && history.next < reach * KEPT_SCALES[1] {
            true => history.next,
            false => power_of_two_below(reach.min(self.max_step)),
        }
    }
}

/// The step to expect, and the one to take if no series limits it.
#[inline]
pub(super) fn reach(history: &StepHistory) -> f64 {
    match history.proposed {
        0.0 => 1.0,
        proposed => (GROWTH * history.used).max(0.5 * proposed),
    }
}

pub(super) fn power_of_two_below(x: f64) -> f64 {
    const MANTISSA_BITS: u32 = 52;
    f64::from_bits(x.clamp(NEGLIGIBLE, NEGLIGIBLE.recip()).to_bits() >> MANTISSA_BITS << MANTISSA_BITS)
}

pub(super) struct Limit {
    /// The base-2 logarithm of the longest step, in units of offset. NaN if a series is not finite.
    pub log_length: f64,
    /// Whether a series ends in zeros, and so says nothing of the terms after them.
    pub has_flat_series: bool,
}

/// The limit that some controls set, in one `lane` or in all. Each series is measured against its first few terms, or
/// `CLOSELY` against nearly all, since the first may be zero, as after a start from rest.
#[inline]
pub(super) fn step_limit<const CLOSELY: bool>(
    segment: &Segment,
    controls: &[Control],
    accuracy: Accuracy,
    lane: Option<usize>,
) -> Limit {
    segment.cpu.run(StepLimit::<CLOSELY> { rows: &segment.rows, controls, accuracy, lane })
}

struct StepLimit<'a, const CLOSELY: bool> {
    rows: &'a [Pack],
    controls: &'a [Control],
    accuracy: Accuracy,
    lane: Option<usize>,
}

/// `RECIPROCALS[n]` is `1 / n`.
const RECIPROCALS: [f64; MAX_TERMS] = {
    let mut table = [0.0; MAX_TERMS];
    let mut n = 1;
    while n < table.len() {
        table[n] = 1.0 / n as f64;
        n += 1;
    }
    table
};

impl<const CLOSELY: bool> Kernel for StepLimit<'_, CLOSELY> {
    type Output = Limit;

    #[inline(always)]
    fn run<V: Vector>(self) -> Limit {
        let [limits, flat] = limits::<V, CLOSELY>(self.rows, self.controls, self.accuracy);
        let (limits, flat) = (limits.pack(), flat.pack());
        let log_length = self.lane.map_or_else(|| least_of(&limits.0), |lane| limits.0[lane]);
        Limit { log_length, has_flat_series: flat != Pack::default() }
    }
}

/// The least of the first four, or NaN if any is.
#[inline(always)]
pub(super) fn least_of(limits: &[f64]) -> f64 {
    let lesser = |x: f64, y: f64| if x < y || x.is_nan() { x } else { y };
    lesser(lesser(limits[0], limits[1]), lesser(limits[2], limits[3]))
}

/// For each lane, the [logarithm of the length](Limit::log_length), and a number that is zero unless a series is flat.
#[inline(always)]
pub(super) fn limits<V: Lanewise, const CLOSELY: bool>(
    rows: &[V::Row],
    controls: &[Control],
    accuracy: Accuracy,
) -> [V; 2] {
    let (zero, unlimited) = (V::splat(0.0), V::splat(UNLIMITED));
    // `poison` stays zero unless a series is not finite, which `min` and `max` would hide.
    let (mut least, mut flat, mut poison) = (unlimited, zero, zero);
    for control in controls {
        let series = &rows[control.row..=control.row + control.order];
        let mask = V::load(&rows[control.mask]);
        let (last, before_last) = (V::load(&series[control.order]), V::load(&series[control.order - 1]));
        let (log_last, log_before_last) = (last.rough_log2(), before_last.rough_log2());
        let (mut by_last, mut by_before_last) = (zero - unlimited, zero - unlimited);
        let least_size = V::from_lanes(control.is_state.0).mul_add(V::splat(accuracy.least_size), V::splat(NEGLIGIBLE));
        let leading = &series[..if CLOSELY { control.order - FEW } else { FEW }];
        for (j, term) in leading.iter().enumerate() {
            let size = if j == 0 { V::load(term).abs() + least_size } else { V::load(term) };
            let (log_size, span) = (size.rough_log2(), control.order - j);
            // Each of the last two terms gives a radius of convergence, and the step is a fraction of it.
            let reciprocal = V::splat(RECIPROCALS[span]);
            let fraction = V::splat(accuracy.log_share) * reciprocal;
            by_last = by_last.max((log_size - log_last).mul_add(reciprocal, fraction));
            let by_this = (log_size - log_before_last).mul_add(V::splat(RECIPROCALS[span - 1]), fraction);
            by_before_last = by_before_last.max(by_this);
        }
        let limit = last.if_zero(unlimited, by_last).min(before_last.if_zero(unlimited, by_before_last));
        least = least.min(mask.if_negative(limit, unlimited));
        let tail = last.abs() + before_last.abs();
        poison = mask.if_negative(tail + V::load(&series[0]), zero).mul_add(zero, poison);
        flat = flat + tail.if_zero(mask, zero);
    }
    [least + poison, flat]
}
