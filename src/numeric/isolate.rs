//! Root isolation, by cutting a polynomial into monotone pieces.
//!
//! A monotone piece holds at most one root, and the values at its ends tell how far the polynomial strays from
//! zero, which is what separates a crossing from a touch. The cuts are the roots of the derivative. Descartes' rule
//! of signs on its Bernstein coefficients counts them, and bisection goes on until an interval has at most one.
//!
//! That is the Bernstein subdivision of Lane and Riesenfeld, "Bounds on a polynomial", BIT 21 (1981).

use super::polynomial::{self, MAX_TERMS, Point};
use super::simd::{Cpu, Kernel, LANES, Vector};

/// Bisection this deep has narrowed the interval by a factor of 1e77, beyond any feature that rounding leaves.
const DEEPEST: u32 = 256;

/// The relative precision to which a turning point is located. The polynomial is flat there, so the error in its value
/// is the square of this, 1e-16, which is rounding.
const TURN_PRECISION: f64 = 1e-8;

/// `BINOMIAL[k][n]` is `n` choose `k`.
const BINOMIAL: [[f64; MAX_TERMS]; MAX_TERMS] = {
    let mut table = [[0.0; MAX_TERMS]; MAX_TERMS];
    table[0] = [1.0; MAX_TERMS];
    let mut k = 1;
    while k < MAX_TERMS {
        let mut n = k;
        while n < MAX_TERMS {
            table[k][n] = table[k - 1][n - 1] + table[k][n - 1];
            n += 1;
        }
        k += 1;
    }
    table
};

/// Calls `piece_ends_at` with increasing places, the last being `end`, between which the polynomial whose derivative
/// is `slopes` is monotone to rounding. The first piece starts at 0.
#[inline]
pub(crate) fn for_each_monotone_piece(slopes: &[f64], end: f64, cpu: Cpu, mut piece_ends_at: impl FnMut(f64)) {
    match *slopes {
        [] | [_] => {}
        [slope, curvature] => {
            let turn = -slope / curvature;
            if turn > 0.0 && turn < end {
                piece_ends_at(turn);
            }
        }
        _ if polynomial::keeps_sign(slopes, end) => {}
        _ => {
            let mut buffer = [0.0; MAX_TERMS];
            let curvatures = polynomial::derivative(slopes, &mut buffer);
            let control = cpu.run(Bernstein { coefficients: slopes, end });
            Search { slopes, curvatures, found: &mut piece_ends_at }.bisect(control, 0.0, end, 0);
        }
    }
    piece_ends_at(end);
}

/// The Bernstein coefficients of a polynomial on `0..end`.
struct Bernstein<'a> {
    coefficients: &'a [f64],
    end: f64,
}

impl Kernel for Bernstein<'_> {
    type Output = [f64; MAX_TERMS];

    #[inline(always)]
    fn run<V: Vector>(self) -> Self::Output {
        let degree = self.coefficients.len() - 1;
        let (mut sums, mut power) = ([V::splat(0.0); MAX_TERMS / LANES], 1.0);
        for (coefficient, binomials) in self.coefficients.iter().zip(&BINOMIAL) {
            let weight = V::splat(coefficient * power / binomials[degree]);
            for (sum, &binomials) in sums.iter_mut().zip(binomials.as_chunks().0) {
                *sum = weight.mul_add(V::from_lanes(binomials), *sum);
            }
            power *= self.end;
        }
        let mut control = [0.0; MAX_TERMS];
        for (points, sum) in control.as_chunks_mut().0.iter_mut().zip(sums) {
            *points = sum.pack().0;
        }
        control
    }
}

struct Search<'a> {
    slopes: &'a [f64],
    curvatures: &'a [f64],
    found: &'a mut dyn FnMut(f64),
}

impl Search<'_> {
    fn bisect(&mut self, mut control: [f64; MAX_TERMS], low: f64, high: f64, depth: u32) {
        let points = &mut control[..self.slopes.len()];
        let degree = points.len() - 1;
        let (from, to) = (Point { x: low, value: points[0] }, Point { x: high, value: points[degree] });
        match sign_changes(points) {
            0 => return,
            1 if from.value != 0.0 && to.value != 0.0 => {
                return (self.found)(polynomial::root_between(self.slopes, self.curvatures, from, to, TURN_PRECISION));
            }
            _ => {}
        }
        let middle = 0.5 * (low + high);
        let rounding = f64::EPSILON * polynomial::magnitude(self.slopes, high);
        if depth == DEEPEST || middle <= low || middle >= high || points.iter().all(|point| point.abs() <= rounding) {
            return (self.found)(middle);
        }
        // De Casteljau's algorithm leaves the right half in `control`.
        let mut left = [0.0; MAX_TERMS];
        for (round, point) in left[..=degree].iter_mut().enumerate() {
            *point = points[0];
            for i in 0..degree - round {
                points[i] = 0.5 * (points[i] + points[i + 1]);
            }
        }
        self.bisect(left, low, middle, depth + 1);
        if control[0] == 0.0 {
            (self.found)(middle);
        }
        self.bisect(control, middle, high, depth + 1);
    }
}

fn sign_changes(points: &[f64]) -> usize {
    let mut signs = points.iter().filter(|&&point| point != 0.0).map(|&point| point > 0.0);
    let Some(mut last) = signs.next() else { return 0 };
    signs.filter(|&sign| std::mem::replace(&mut last, sign) != sign).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_roots(roots: &[f64]) -> Vec<f64> {
        roots.iter().fold(vec![1.0], |product, root| {
            let shifted = [0.0].into_iter().chain(product.iter().copied());
            shifted.zip(product.iter().chain([&0.0])).map(|(higher, same)| higher - root * same).collect()
        })
    }

    fn roots_up_to(coefficients: &[f64], end: f64) -> Vec<f64> {
        let mut buffer = [0.0; MAX_TERMS];
        let slopes = polynomial::derivative(coefficients, &mut buffer);
        let mut from = Point { x: 0.0, value: coefficients[0] };
        let mut roots = Vec::new();
        for_each_monotone_piece(slopes, end, Cpu::best(), |x| {
            let to = Point { x, value: polynomial::value(coefficients, x) };
            if from.value * to.value < 0.0 {
                roots.push(polynomial::root_between(coefficients, slopes, from, to, 1e-9));
            }
            from = to;
        });
        roots
    }

    #[track_caller]
    fn assert_finds(roots: &[f64], end: f64, relative_error: f64) {
        let found = roots_up_to(&with_roots(roots), end);
        let inside: Vec<f64> = roots.iter().copied().filter(|root| (0.0..end).contains(root)).collect();
        let agree = found.iter().zip(&inside).all(|(got, want)| (got - want).abs() <= relative_error * want);
        assert!(agree && found.len() == inside.len(), "found {found:?} for {inside:?}");
    }

    #[test]
    fn finds_separate_roots_and_ignores_those_outside() {
        assert_finds(&[-1.0, 0.125, 0.25, 0.5, 0.75, 2.0], 1.0, 1e-14);
    }

    #[test]
    fn separates_a_close_pair() {
        assert_finds(&[-3.0, 0.5, 0.5 + 1e-6, 0.9], 1.0, 1e-9);
    }

    #[test]
    fn keeps_relative_accuracy_near_the_start() {
        assert_finds(&[1e-30, 3e-30, 1e-12, 0.7], 1.0, 1e-14);
    }

    #[test]
    fn finds_a_turn_that_falls_on_a_bisection_point() {
        assert_finds(&[0.125, 0.375, 0.625, 0.875], 1.0, 1e-14);
    }

    #[test]
    fn a_triple_root_is_one_change_of_sign() {
        let found = roots_up_to(&with_roots(&[0.3; 3]), 1.0);
        assert!(found.len() % 2 == 1 && found.iter().all(|root| (root - 0.3).abs() < 1e-5), "{found:?}");
    }

    #[test]
    fn finds_random_roots_at_high_degree() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut roots: Vec<f64> = (0..random.usize(..20)).map(|_| -2.0 - 10.0 * random.f64()).collect();
            let count = random.usize(1..6);
            roots.extend((0..count).map(|i| (i as f64 + 0.1 + 0.8 * random.f64()) / count as f64));
            assert_finds(&roots, 1.0, 1e-10);
        }
    }
}
