//! A bound that is to hold along a whole trajectory.

use std::fmt::Debug;
use std::ops::RangeBounds;

use super::{Piece, Trajectory};
use crate::model::{StateKey, known};

/// Each step is looked at in this many parts, which is more than its polynomials have turning points.
const PARTS: u32 = 32;

/// A turning point is then narrowed down this many times, to a third each time: below `1e-8` of the step, and so to
/// rounding in its value.
const NARROWINGS: u32 = 16;

impl Trajectory {
    /// Asserts that a state or an output stays in a range, such as `0.0..=1.0` or `-1e-12..`, at every time: on both sides
    /// of each jump, and at its peaks within the steps. For tests.
    ///
    /// # Panics
    /// If it does not, with the first time and value found outside. Also if no motion was recorded.
    #[track_caller]
    pub fn assert_within(&self, key: impl StateKey, range: impl RangeBounds<f64> + Debug) {
        known(self.check_kept().map(|()| 0));
        let (column, names) = (known(key.column_index(&self.log.firings.names)), &self.log.firings.names);
        for piece in &self.pieces {
            if let Some(fraction) = extremes(piece, column).find(|&it| !range.contains(&piece.value_at(column, it))) {
                let (name, time, value) =
                    (names.column(column), piece.time_at(fraction), piece.value_at(column, fraction));
                panic!("`{name}` is {value:?} at t = {time:?}, outside {range:?}");
            }
        }
    }
}

/// Fractions of a piece, among them those at which a column is greatest and least.
fn extremes(piece: &Piece, column: usize) -> impl Iterator<Item = f64> {
    let value = move |fraction: f64| piece.value_at(column, fraction);
    (0..=PARTS).flat_map(move |part| {
        let middle = f64::from(part) / f64::from(PARTS);
        let beside = |centre: f64, reach: f64| [(centre - reach).max(0.0), (centre + reach).min(1.0)];
        let peaks = [1.0, -1.0].map(|sign| {
            let (mut best, mut reach) = (middle, f64::from(PARTS).recip());
            let is_peak = beside(middle, reach).into_iter().all(|it| sign * value(it) <= sign * value(middle));
            for _ in (0..NARROWINGS).filter(|_| is_peak) {
                reach /= 3.0;
                let near = [beside(best, reach), beside(best, 2.0 * reach)].into_iter().flatten();
                best = near.fold(best, |best, it| if sign * value(it) > sign * value(best) { it } else { best });
            }
            best
        });
        [middle].into_iter().chain(peaks.into_iter().filter(move |&peak| peak != middle))
    })
}
