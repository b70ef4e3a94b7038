//! How a tape addresses its memory, and the tables of constants at the front of it.

use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{LANES, Pack, Vector};

/// The index of a row; for a series, of its row of order 0.
pub(crate) type Row = usize;

// The memory begins with five tables of `MAX_TERMS` rows each: step factors, reciprocals, the inverses of those two,
// and zeros. Each row of a table has the same number in all its lanes.

/// Row `k` from here holds `scale / (k + 1)`, which integrates the term of order `k`.
pub(super) const STEP_FACTORS: Row = 0;
/// Row `k` from here holds `1 / k`.
pub(super) const RECIPROCALS: Row = MAX_TERMS;
/// The distance from a step factor or a reciprocal to the row with its inverse, `(k + 1) / scale` or `k`. Unlike the
/// factor itself, the inverse has no rounding error.
pub(super) const DIVISORS: Row = 2 * MAX_TERMS;
/// Row `k` from here holds `k`.
pub(super) const INTEGERS: Row = RECIPROCALS + DIVISORS;
/// A series that is zero at every order.
pub(crate) const ZEROS: Row = 4 * MAX_TERMS;
/// The first row that a tape may use for itself.
pub(crate) const FIRST_FREE_ROW: Row = 5 * MAX_TERMS;

/// One float in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cell(pub(super) u32);

impl Cell {
    pub fn new(row: Row, lane: usize) -> Self {
        Self((row * LANES + lane) as u32)
    }

    pub fn row(self) -> Row {
        self.0 as usize / LANES
    }

    pub fn lane(self) -> usize {
        self.0 as usize % LANES
    }

    #[inline]
    pub fn write(self, rows: &mut [Pack], value: f64) {
        rows[self.row()].0[self.lane()] = value;
    }
}

/// Fills in the tables at the front of fresh, zeroed memory.
pub(super) fn initialise(rows: &mut [Pack]) {
    for k in 1..MAX_TERMS {
        rows[INTEGERS + k] = Pack::splat(k as f64);
        rows[RECIPROCALS + k] = Pack::splat(1.0 / k as f64);
    }
}

/// Fills in the step factors and their divisors for a scale, unless they are for that scale already.
#[inline]
pub(super) fn set_scale(rows: &mut [Pack], scale: f64) {
    if rows[STEP_FACTORS].0[0] != scale {
        for k in 0..MAX_TERMS - 1 {
            rows[STEP_FACTORS + k] = rows[RECIPROCALS + k + 1] * Pack::splat(scale);
            rows[STEP_FACTORS + DIVISORS + k] = Pack::splat((k + 1) as f64 * scale.recip());
        }
    }
}
