//! Sines and cosines in every lane at once, to less than an ulp.
//!
//! The argument is reduced by quarter turns to a sum of two floats (Cody and Waite, "Software Manual for the Elementary
//! Functions", 1980), and the Taylor polynomials do the rest. This needs a fused multiply-add.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::simd::Lanewise;

/// Up to this argument, the three parts of a quarter turn leave an error below 1e-39.
pub(crate) const LARGEST_ANGLE: f64 = 1e9;

/// What a quarter turn is beyond its nearest float, and beyond the sum of those two.
const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

/// Adding this leaves no bits for a fraction.
const ROUNDER: f64 = 1.5 / f64::EPSILON;

/// The terms of order 0 to 18 of `sin + cos`. Within an eighth of a turn, the next is 1e-19.
const TERMS: [f64; 19] = {
    let (mut terms, mut factorial, mut order) = ([1.0; 19], 1.0, 1);
    while order < terms.len() {
        factorial *= order as f64;
        terms[order] = if order % 4 < 2 { 1.0 } else { -1.0 } / factorial;
        order += 1;
    }
    terms
};

/// The sine of each angle plus a number of quarter turns: 0 for its sine, and 1 for its cosine.
#[inline(always)]
pub(crate) fn sine<V: Lanewise>(angle: V, quarter_turns: V) -> V {
    let (zero, one, rounder) = (V::splat(0.0), V::splat(1.0), V::splat(ROUNDER));
    let turns = angle.mul_add(V::splat(FRAC_2_PI), rounder) - rounder;
    let [first, second, third] = [V::splat(-QUARTER_TURN[0]), V::splat(-QUARTER_TURN[1]), V::splat(-QUARTER_TURN[2])];
    let (exact, rest) = (turns.mul_add(first, angle), turns * second);
    // Knuth's two-sum gives the rounding error of `high`, whichever of its terms is the larger.
    let high = exact + rest;
    let taken = high - exact;
    let low = ((exact - (high - taken)) + (rest - taken)) + turns.mul_add(third, turns.mul_add(second, zero - rest));

    let (square, minus_half) = (high * high, V::splat(-0.5));
    let (odd, even) = (every_second_term(3, square), every_second_term(4, square));
    // The first two terms of the cosine are summed with their rounding errors.
    let leading = square.mul_add(minus_half, one);
    let lost = (high * minus_half).mul_add(high, one - leading);
    let cosine = leading + (square * square).mul_add(even, lost - high * low);
    let sine = high + (square * high).mul_add(odd, low * leading);

    // From -2 to 2.
    let turns = turns + quarter_turns;
    let quadrant = (turns.mul_add(V::splat(0.25), rounder) - rounder).mul_add(V::splat(-4.0), turns);
    (quadrant.abs() - one).if_zero(quadrant * cosine, quadrant.if_zero(sine, zero - sine))
}

/// Eight of the terms, from that of order `first`, as a polynomial in the square. Estrin's scheme keeps the chain short.
#[inline(always)]
fn every_second_term<V: Lanewise>(first: usize, square: V) -> V {
    #[inline(always)]
    fn pair<V: Lanewise>(order: usize, square: V) -> V {
        V::splat(TERMS[order + 2]).mul_add(square, V::splat(TERMS[order]))
    }
    let fourth = square * square;
    let higher =
        pair(first + 12, square).mul_add(fourth, pair(first + 8, square)).mul_add(fourth, pair(first + 4, square));
    higher.mul_add(fourth, V::splat(TERMS[first + 2]) * square) + V::splat(TERMS[first])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::{Batch, Cpu, LanewiseKernel, ulp};

    struct Waves(f64);

    impl LanewiseKernel for Waves {
        type Output = Option<Batch>;

        #[inline(always)]
        fn run<V: Lanewise>(self) -> Option<Batch> {
            let mut waves = Batch::default();
            waves.store(sine(V::splat(self.0), V::from_lanes([0.0, 1.0, 0.0, 1.0])));
            V::IS_FUSED.then_some(waves)
        }
    }

    #[test]
    fn they_are_within_an_ulp_of_the_library_and_unbiased() {
        let (mut random, mut errors) = (fastrand::Rng::with_seed(1), Vec::new());
        for draw in 0..100_000 {
            let angle = (random.f64() - 0.5) * LARGEST_ANGLE.powf(1.3 * random.f64() - 0.3);
            // The floats nearest to a zero are the hardest.
            let angle = if draw % 4 == 0 { (angle * FRAC_2_PI).round() * FRAC_PI_2 } else { angle };
            let Some(waves) = Cpu::best().widest().run_lanewise(Waves(angle)) else { return };
            for (got, want) in waves.0.into_iter().zip([angle.sin(), angle.cos()]) {
                assert!((got - want).abs() <= ulp(want), "at {angle:?}: {got:?}, not {want:?}");
                errors.push((got.abs() - want.abs()) / ulp(want));
            }
        }
        let differing = errors.iter().filter(|&&error| error != 0.0).count();
        assert!(differing < 4000 && errors.iter().sum::<f64>().abs() < 1000.0, "{differing} differ");
    }
}
