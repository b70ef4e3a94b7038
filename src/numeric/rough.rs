//! Powers and logarithms that are cheap, and good enough to choose a step by.

use super::simd::{Lanewise, Pack};

/// `2^x`, at most 0.6% too low and 0.02% too high, without a library call.
///
/// The whole part of `x` becomes the exponent of a float. For the fraction `f`, a parabola fitted to `2^f` from 0 to 1
/// stands in. `x` is limited to ±1000, which keeps the exponent within that of normal floats.
#[inline]
pub(crate) fn rough_exp2(x: f64) -> f64 {
    /// What an `f64` adds to its exponent to store it, above the 52 bits of the mantissa.
    const BIAS: f64 = 1023.0;
    let biased = x.clamp(-1000.0, 1000.0) + BIAS;
    let exponent = biased as i64;
    let fraction = biased - exponent as f64;
    f64::from_bits((exponent as u64) << 52) * (0.997 + fraction * (0.6565 + fraction * 0.3425))
}

/// `log2(|x|)`, never too high and at most 0.09 too low.
#[inline(always)]
pub(crate) fn rough_log2(x: f64) -> f64 {
    Pack::splat(x).rough_log2().0[0]
}
