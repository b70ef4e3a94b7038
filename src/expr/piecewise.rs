//! The data of a table: knots along one axis, and a row of numbers for each piece between them.
//!
//! Piece `i` runs from knot `i` up to the next. Piece -1 lies below the first knot. If the table repeats, its knots and
//! pieces are numbered on without end in both directions. Numbers are floats, because expressions compute with them.

use serde::{Deserialize, Serialize};

use crate::numeric::ulp;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Piecewise {
    pub name: String,
    /// At least two, increasing.
    pub knots: Vec<f64>,
    /// One row for each piece, from piece -1 to the one beyond the last knot.
    pub rows: Vec<f64>,
    pub repeats: bool,
    /// The range of the data, if the two outermost pieces are undefined.
    pub range: Option<[f64; 2]>,
    /// Whether the function that is made of the rows is discontinuous at a knot.
    pub jumps: bool,
    /// Whether it has a slope at each knot but the ends.
    pub is_smooth: bool,
    /// A hash of what the user gave.
    #[serde(skip)]
    pub fingerprint: u64,
}

impl Piecewise {
    /// Whether the lists fit together, as they may not in a damaged file.
    pub fn is_whole(&self) -> bool {
        self.knots.len() >= 2 && self.rows.len().is_multiple_of(self.knots.len() + 1)
    }

    fn last(&self) -> f64 {
        (self.knots.len() - 1) as f64
    }

    fn period(&self) -> f64 {
        self.knots[self.knots.len() - 1] - self.knots[0]
    }

    /// The piece that holds `x`. What only rounding keeps short of a knot is on it, as `3 * 0.3` is on 0.9.
    pub fn piece(&self, x: f64) -> f64 {
        let cycle = if self.repeats { ((x - self.knots[0]) / self.period()).floor() } else { 0.0 };
        let within = x - cycle * self.period();
        let guess = cycle * self.last() + self.knots.partition_point(|&knot| knot <= within) as f64 - 1.0;
        let has_reached = |number: f64| x + 2.0 * ulp(x) >= self.knot(number);
        let has_next = self.repeats || guess < self.last();
        match guess {
            _ if x.is_nan() => x,
            _ if has_next && has_reached(guess + 1.0) => guess + 1.0,
            _ if self.repeats && !has_reached(guess) => guess - 1.0,
            _ => guess,
        }
    }

    /// Whether `x` is on a knot, to rounding, at which the function may have no derivative.
    pub fn has_kink_at(&self, x: f64) -> bool {
        let [below, above] = [-4.0, 4.0].map(|ulps| self.piece(x + ulps * ulp(x)));
        below != above && !(self.is_smooth && above.rem_euclid(self.last()) != 0.0)
    }

    /// The place of a knot. A number past either end stands for that end.
    pub fn knot(&self, number: f64) -> f64 {
        let cycle = if self.repeats { (number / self.last()).floor() } else { 0.0 };
        self.knots[(number - cycle * self.last()).clamp(0.0, self.last()) as usize] + cycle * self.period()
    }

    /// The number of the knot that is nearest to `x`.
    pub fn nearest_knot(&self, x: f64) -> f64 {
        let piece = self.piece(x);
        let nearest = piece + f64::from(self.knot(piece + 1.0) - x < x - self.knot(piece));
        if self.repeats { nearest } else { nearest.clamp(0.0, self.last()) }
    }

    /// Whether a piece lies where the table is undefined.
    pub fn is_outside(&self, piece: f64) -> bool {
        self.range.is_some() && (piece < 0.0 || piece >= self.last())
    }

    /// One number of a piece's row.
    pub fn entry(&self, piece: f64, column: f64) -> f64 {
        if piece.is_nan() || column.is_nan() || self.is_outside(piece) {
            return f64::NAN;
        }
        let piece = if self.repeats { piece.rem_euclid(self.last()) } else { piece.min(self.last()) };
        let width = self.rows.len() / (self.knots.len() + 1);
        self.rows[(piece + 1.0) as usize * width..].get(column as usize).copied().unwrap_or(f64::NAN)
    }
}
