//! Why a step is short: which series limits it, and whether that is stiffness or rounding error.

use super::expansion::Expansion;
use super::step_size::{Accuracy, UNLIMITED, step_limit};
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{LANES, NEGLIGIBLE, Segment};
use crate::step::field::{Field, Quantity, quantities};
use crate::step::stepper::Start;

/// The terms of a mode that has decayed peak at about this share of the order, since the step is as long as stability
/// allows.
const PEAK_OF_DECAYED_MODE: f64 = 3.0 / 8.0;

/// That peak is at most this multiple of the tolerance. A series that accuracy limits has far larger terms there.
const HEIGHT_OF_DECAYED_MODE: f64 = 1e6;

/// The quantity whose series limits the step most.
#[cold]
pub(super) fn limiting_quantity(expansion: &Expansion, segment: &Segment, accuracy: Accuracy) -> Quantity {
    let lanes = expansion.controls.chunks(1).flat_map(|control| (0..LANES).map(move |lane| (control, lane)));
    let limits = lanes.filter_map(|(control, lane)| {
        let quantity = control[0].quantities[lane]?;
        let log_length = step_limit::<false>(segment, control, accuracy, Some(lane)).log_length;
        Some((if log_length.is_nan() { -UNLIMITED } else { log_length }, quantity))
    });
    limits.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Quantity::State(0), |(_, quantity)| quantity)
}

/// Whether the segment just proposed is limited by stability: its last terms then belong to a fast mode that has
/// decayed to the tolerance, and barely fall from the middle of the series to its end.
pub(super) fn looks_stiff(expansion: &Expansion, segment: &Segment, tolerance: f64, accuracy: Accuracy) -> bool {
    let (quantity, mut buffer) = (limiting_quantity(expansion, segment, accuracy), [0.0; MAX_TERMS]);
    let peak = (PEAK_OF_DECAYED_MODE * expansion.order as f64) as usize;
    quantities(segment).filter(|candidate| candidate.0 == quantity).any(|(_, bundle, lane)| {
        let series = segment.polynomial(bundle, lane, &mut buffer);
        let size = polynomial::magnitude(series, segment.length) + accuracy.least_size + NEGLIGIBLE;
        series.len() > expansion.order
            && series[peak].abs() * segment.length.powi(peak as i32) < HEIGHT_OF_DECAYED_MODE * tolerance * size
    })
}

/// Whether all but the first quarter of a quantity's series is rounding error, which grows from term to term near a
/// 0/0. Near a true pole those terms stay far above it until the last few digits.
pub(super) fn is_mostly_noise(
    quantity: Quantity,
    field: &mut impl Field,
    start: &Start<'_>,
    segment: &Segment,
) -> bool {
    let Some((_, bundle, lane)) = quantities(segment).find(|candidate| candidate.0 == quantity) else { return false };
    let (buffer, first) = (&mut [0.0; MAX_TERMS], bundle.degree / 4);
    let later_terms = segment.polynomial(bundle, lane, buffer).get(first..).unwrap_or_default();
    let size = polynomial::magnitude(later_terms, segment.length) * segment.length.powi(first as i32);
    let rounding = field.rounding(quantity, start.time.rounded(), &start.values[..field.state_count()]);
    size < match quantity {
        Quantity::State(_) => rounding * segment.length * segment.scale.abs(),
        Quantity::Watch(_) => rounding,
    }
}
