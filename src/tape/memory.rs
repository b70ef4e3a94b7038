//! How a tape addresses its memory, and the tables of constants at the front of it.

use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{LANES, Lanewise, Pack};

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
/// The first step factor is the scale itself.
pub(crate) const SCALES: Row = STEP_FACTORS;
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

/// Fills in the tables at the front of fresh, zeroed memory, whose rows have this many lanes.
pub(super) fn initialise(rows: &mut [Pack], lanes: usize) {
    let packs = lanes / LANES;
    for k in 1..MAX_TERMS {
        rows[(INTEGERS + k) * packs..][..packs].fill(Pack::splat(k as f64));
        rows[(RECIPROCALS + k) * packs..][..packs].fill(Pack::splat(1.0 / k as f64));
    }
}

/// Fills in the step factors and their divisors, for a scale in each lane.
#[inline(always)]
pub(super) fn set_scales<V: Lanewise>(rows: &mut [V::Row], scales: V) {
    let (rows, inverses) = (&mut rows[..ZEROS], V::splat(1.0) / scales);
    for k in 0..MAX_TERMS - 1 {
        rows[STEP_FACTORS + k] = (V::load(&rows[RECIPROCALS + k + 1]) * scales).pack();
        rows[STEP_FACTORS + DIVISORS + k] = (V::load(&rows[INTEGERS + k + 1]) * inverses).pack();
    }
}
