//! Powers and logarithms that are cheap, and good enough to choose a step by.

use super::simd::{Lanewise, Pack};

/// `2^x`, at most 0.6% too low. `x` is limited to ±1000, which keeps the exponent within that of normal floats.
#[inline]
pub(crate) fn rough_exp2(x: f64) -> f64 {
    if x.is_nan() { x } else { Pack::splat(x.clamp(-1000.0, 1000.0)).rough_exp2().0[0] }
}

/// `log2(|x|)`, never too high and at most 0.09 too low.
#[inline(always)]
pub(crate) fn rough_log2(x: f64) -> f64 {
    Pack::splat(x).rough_log2().0[0]
}
