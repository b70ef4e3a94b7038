//! Why a step is short: which series limits it, and whether that is stiffness or a collapse.

use std::sync::Arc;

use super::step_size::UNLIMITED;
use super::{Expansion, Taylor};
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{LANES, NEGLIGIBLE, Segment};
use crate::step::{Field, Quantity, Start};

impl Taylor {
    /// The quantity whose series limits the step most.
    #[cold]
    pub(super) fn limiting(&self, expansion: &Expansion, segment: &Segment) -> Quantity {
        let lanes = expansion.controls.chunks(1).flat_map(|control| (0..LANES).map(move |lane| (control, lane)));
        let limits = lanes.filter_map(|(control, lane)| {
            let quantity = control[0].quantities[lane]?;
            let log_length = self.limit::<false>(segment, control, Some(lane)).log_length;
            Some((if log_length.is_nan() { -UNLIMITED } else { log_length }, quantity))
        });
        limits.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Quantity::State(0), |(_, quantity)| quantity)
    }

    /// Whether the segment just proposed is limited by stability: its last terms then belong to a fast mode that has
    /// decayed to the tolerance, and barely fall from the middle of the series to its end.
    pub fn looks_stiff(&self, expansion: &Expansion, segment: &Segment) -> bool {
        if !Arc::ptr_eq(&segment.layout, &expansion.layout) {
            return false; // It is an escape step.
        }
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
pub(super) fn is_lost_in_rounding(
    quantity: Quantity,
    field: &mut impl Field,
    start: &Start<'_>,
    segment: &Segment,
) -> bool {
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
