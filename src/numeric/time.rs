//! Time as the sum of two floats, so that short steps late in a run lose nothing.
//!
//! This is the double-length arithmetic of Dekker, "A floating-point technique for extending the available precision",
//! Numerische Mathematik 18 (1971).

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Time {
    /// The nearest `f64`.
    high: f64,
    /// What the time is beyond `high`.
    low: f64,
}

impl Time {
    /// Times that differ by this share are the same, but for a few roundings of the low part.
    pub const RESOLUTION: f64 = 64.0 * f64::EPSILON * f64::EPSILON;

    pub fn new(time: f64) -> Self {
        Self { high: time, low: 0.0 }
    }

    /// The nearest `f64`, and what remains.
    pub fn parts(self) -> [f64; 2] {
        [self.high, self.low]
    }

    pub fn from_parts([high, low]: [f64; 2]) -> Self {
        Self { high, low }
    }

    pub fn rounded(self) -> f64 {
        self.high
    }

    /// Whether it is finite, with a low part that only refines the high one, as every computed time is.
    pub fn is_normal(self) -> bool {
        self.high.is_finite() && self.low.abs() <= ulp(self.high)
    }

    #[inline]
    pub fn plus(self, duration: f64) -> Self {
        let (sum, error) = two_sum(self.high, duration);
        let (high, low) = two_sum(sum, error + self.low);
        Self { high, low }
    }

    /// The nearest `f64` to a later time, for less work than [`plus`](Self::plus).
    #[inline(always)]
    pub fn rounded_after(self, duration: f64) -> f64 {
        self.high + (self.low + duration)
    }

    /// `self - earlier`.
    #[inline]
    pub fn since(self, earlier: Self) -> f64 {
        (self.high - earlier.high) + (self.low - earlier.low)
    }
}

/// The rounded sum and its exact error (Knuth, The Art of Computer Programming, volume 2, section 4.2.2).
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// The distance from `|x|` to the next larger float.
pub(crate) fn ulp(x: f64) -> f64 {
    x.abs().next_up() - x.abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_below_the_resolution_of_one_float_add_up() {
        let start = Time::new(1e9);
        let step = 2f64.powi(-40);
        let end = (0..1000).fold(start, |time, _| time.plus(step));
        assert_eq!(end.since(start), 1000.0 * step);
        assert_eq!(end.rounded(), 1e9);
    }
}
