//! Powers and logarithms that are cheap, and good enough to choose a step by.

use super::simd::{Pack, Vector};

/// `2^x`, never too high and at most 0.4% too low, without a library call.
#[inline]
pub(crate) fn rough_exp2(x: f64) -> f64 {
    const BIAS: f64 = 1023.0;
    let biased = x.clamp(-1000.0, 1000.0) + BIAS;
    let exponent = biased as i64;
    let fraction = biased - exponent as f64;
    f64::from_bits((exponent as u64) << 52) * (0.997 + fraction * (0.6565 + fraction * 0.3425))
}

#[inline(always)]
pub(crate) fn rough_log2(x: f64) -> f64 {
    Pack::splat(x).rough_log2().0[0]
}
