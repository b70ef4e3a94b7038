//! Polynomials as slices of coefficients, lowest power first.
//!
//! Long ones are evaluated by Horner's rule of fourth order: Dorn, "Generalizations of Horner's rule for polynomial
//! evaluation", IBM Journal of Research and Development 6 (1962). Roots are found by Newton's method, with bisection
//! as its safeguard.

use super::simd::{Cpu, Kernel, Lanewise, Pack, Vector};

/// The most coefficients that a polynomial of a step can have: those of [`USUAL_DEGREE`], rounded up to fill whole
/// vectors of four.
pub(crate) const MAX_TERMS: usize = 32;

/// The degree of a Taylor step at the default tolerance. Loops of this length are unrolled. It is above the textbook
/// 20 because much of a step's cost does not grow as the square of the degree, which favours fewer, longer steps.
pub(crate) const USUAL_DEGREE: usize = 28;

#[inline]
pub(crate) fn value(coefficients: &[f64], x: f64) -> f64 {
    horner(coefficients, x, Signed)
}

/// The sum of the sizes of the terms, which scales the rounding error of [`value`].
#[inline]
pub(crate) fn magnitude(coefficients: &[f64], x: f64) -> f64 {
    horner(coefficients, x.abs(), Sizes)
}

/// What a sum takes of each coefficient.
trait Terms: Copy {
    fn of<V: Lanewise>(self, coefficients: V) -> V;

    #[inline(always)]
    fn of_one(self, coefficient: f64) -> f64 {
        self.of(Pack::splat(coefficient)).0[0]
    }
}

#[derive(Clone, Copy)]
struct Signed;

#[derive(Clone, Copy)]
struct Sizes;

/// Only what leads from a side of zero toward it, as a negative number.
#[derive(Clone, Copy)]
struct Pulls {
    side: f64,
}

impl Terms for Signed {
    #[inline(always)]
    fn of<V: Lanewise>(self, coefficients: V) -> V {
        coefficients
    }
}

impl Terms for Sizes {
    #[inline(always)]
    fn of<V: Lanewise>(self, coefficients: V) -> V {
        coefficients.abs()
    }
}

impl Terms for Pulls {
    #[inline(always)]
    fn of<V: Lanewise>(self, coefficients: V) -> V {
        V::splat(0.0).min(V::splat(self.side) * coefficients)
    }
}

/// Short polynomials, as of free flight, are evaluated in line.
#[inline(always)]
fn horner(coefficients: &[f64], x: f64, terms: impl Terms) -> f64 {
    match *coefficients {
        [] => 0.0,
        [a] => terms.of_one(a),
        [a, b] => terms.of_one(a) + x * terms.of_one(b),
        [a, b, c] => terms.of_one(a) + x * (terms.of_one(b) + x * terms.of_one(c)),
        [a, ref higher @ ..] => terms.of_one(a) + x * Cpu::best().run(FourChains { coefficients: higher, x, terms }),
    }
}

/// Horner's rule in `x⁴` on every fourth term, which cuts the chain of dependent operations to a quarter. Nothing is
/// fused, so every CPU gives the same digits.
struct FourChains<'a, T> {
    coefficients: &'a [f64],
    x: f64,
    terms: T,
}

impl<T: Terms> Kernel for FourChains<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn run<V: Vector>(self) -> f64 {
        const ONE_LESS: usize = USUAL_DEGREE - 1;
        match self.coefficients.len() {
            USUAL_DEGREE => self.sum::<V>(USUAL_DEGREE),
            ONE_LESS => self.sum::<V>(ONE_LESS),
            length => self.sum::<V>(length),
        }
    }
}

impl<T: Terms> FourChains<'_, T> {
    #[inline(always)]
    fn sum<V: Vector>(self, length: usize) -> f64 {
        let (x, terms, (blocks, highest)) = (self.x, self.terms, self.coefficients[..length].as_chunks::<4>());
        let top = match *highest {
            [] => 0.0,
            [a] => terms.of_one(a),
            [a, b] => terms.of_one(a) + x * terms.of_one(b),
            [a, b, c, ..] => terms.of_one(a) + x * (terms.of_one(b) + x * terms.of_one(c)),
        };
        if blocks.is_empty() {
            return top;
        }
        let (square, mut sums) = (x * x, V::from_lanes([top, 0.0, 0.0, 0.0]));
        for &block in blocks.iter().rev() {
            sums = sums * V::splat(square * square) + terms.of(V::from_lanes(block));
        }
        let Pack([a, b, c, d]) = sums.pack();
        (a + x * b) + square * (c + x * d)
    }
}

/// 1, 2, 3 and so on.
const POWERS: [f64; MAX_TERMS] = {
    let (mut powers, mut index) = ([1.0; MAX_TERMS], 1);
    while index < MAX_TERMS {
        powers[index] += index as f64;
        index += 1;
    }
    powers
};

/// The coefficients of the derivative, written to the front of `buffer`.
#[inline]
pub(crate) fn derivative<'a>(coefficients: &[f64], buffer: &'a mut [f64; MAX_TERMS]) -> &'a [f64] {
    let rest = coefficients.get(1..).unwrap_or_default();
    for ((entry, coefficient), power) in buffer.iter_mut().zip(rest).zip(&POWERS) {
        *entry = coefficient * power;
    }
    &buffer[..rest.len()]
}

/// A point on a polynomial.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    pub x: f64,
    pub value: f64,
}

/// The root between two points of opposite sign, by Newton's method kept inside the bracket.
///
/// `precision` is the relative step at which to stop. Convergence is quadratic, so the error is far smaller.
pub(crate) fn root_between(coefficients: &[f64], slopes: &[f64], from: Point, to: Point, precision: f64) -> f64 {
    /// Floats span 2,098 powers of two, so this many halvings narrow any bracket to a single float.
    const MOST_ITERATIONS: usize = 2200;
    /// A step this small beside the last shows that convergence is quadratic, so that `precision` can be trusted. Near
    /// a multiple root, each step is at least half of the last.
    const QUADRATIC_SHRINKAGE: f64 = 1e-4;
    /// Newton's step is taken only if it is at most this share of the last, and otherwise the bracket is halved. That
    /// admits the shares 1/2 and 2/3 of a double and a triple root, and stops Newton's method from cycling.
    const SLOWEST_SHRINKAGE: f64 = 0.75;
    let (mut low, mut high) = (from.x, to.x);
    let mut x = first_guess(slopes, from, to);
    let mut last_step = f64::INFINITY;
    for _ in 0..MOST_ITERATIONS {
        let (residual, slope) = (value(coefficients, x), value(slopes, x));
        if residual == 0.0 {
            break;
        }
        *(if (residual > 0.0) == (from.value > 0.0) { &mut low } else { &mut high }) = x;
        let newton = x - residual / slope;
        let step = (newton - x).abs();
        let is_inside = newton >= low && newton <= high;
        if step <= f64::EPSILON * x || (is_inside && step <= precision * x && step <= QUADRATIC_SHRINKAGE * last_step) {
            return newton.clamp(low, high);
        }
        let next = if is_inside && step <= SLOWEST_SHRINKAGE * last_step { newton } else { 0.5 * (low + high) };
        if high - low <= f64::EPSILON * high {
            return next;
        }
        (last_step, x) = ((next - x).abs(), next);
    }
    x
}

/// The root of the parabola that has the value and slope at `from` and the value at `to`.
fn first_guess(slopes: &[f64], from: Point, to: Point) -> f64 {
    let width = to.x - from.x;
    let linear = if from.x == 0.0 { slopes[0] } else { value(slopes, from.x) } * width / from.value;
    let quadratic = to.value / from.value - 1.0 - linear;
    let fraction = 2.0 / ((linear * linear - 4.0 * quadratic).sqrt() - linear);
    from.x + width * if fraction > 0.0 && fraction <= 1.0 { fraction } else { 0.5 }
}

/// Whether a polynomial is sure to keep its sign from 0 to `end`: whether it does even without those higher terms
/// that lead away from zero. [`clearance`](super::clearance) makes a like test on four polynomials at once.
#[inline]
pub(crate) fn keeps_sign(coefficients: &[f64], end: f64) -> bool {
    let [start, linear, higher @ ..] = coefficients else { return coefficients.first().is_some_and(|&c| c != 0.0) };
    let side = 1f64.copysign(*start);
    let pull = horner(higher, end, Pulls { side });
    *start != 0.0 && start.abs() * MARGIN + end * (side * linear + end * pull) > 0.0
}

/// A polynomial counts as keeping its sign only if its terms cover less than this share of its starting distance from
/// zero. The rest allows for rounding in that bound, with a wide reserve: a doubtful case costs only a root search.
pub(super) const MARGIN: f64 = 1.0 - 1e-6;
