//! The position of one body over one step.

use super::Point;
use crate::events::NEVER;
use crate::numeric::Time;

/// A polynomial in `(t - origin) / scale`.
#[derive(Clone, Debug)]
pub(super) struct Path<const D: usize> {
    pub origin: Time,
    pub scale: f64,
    /// The body's next stop, after which the path may be wrong.
    pub end: Time,
    /// Lowest power first.
    pub terms: Vec<Point<D>>,
}

impl<const D: usize> Path<D> {
    /// A path that holds for this instant only.
    pub fn instant(now: Time, position: Point<D>, velocity: Point<D>) -> Self {
        Self { origin: now, scale: 1.0, end: now, terms: vec![position, velocity] }
    }

    /// That of a fixed body.
    pub fn still(now: Time, position: Point<D>) -> Self {
        Self { origin: now, scale: 1.0, end: Time::new(NEVER), terms: vec![position] }
    }

    #[inline]
    pub fn position(&self, time: Time) -> Point<D> {
        if time == self.origin { self.terms[0] } else { self.derivative(0, time) }
    }

    /// The position (0), the velocity (1) or the acceleration (2).
    #[inline]
    pub fn derivative(&self, order: usize, time: Time) -> Point<D> {
        derivative(&self.terms, order, time.since(self.origin), self.scale)
    }

    /// The position, the velocity and half the acceleration, if the path has no higher term.
    #[inline]
    pub fn parabola(&self, now: Time) -> Option<[Point<D>; 3]> {
        let (term, rate) =
            (|power: usize| self.terms.get(power).copied().unwrap_or_else(Point::zeros), self.scale.recip());
        (self.terms.len() <= 3).then(|| {
            let (offset, [start, slope, bend]) = (now.since(self.origin) * rate, [term(0), term(1), term(2)]);
            [start + (slope + bend * offset) * offset, (slope + bend * (2.0 * offset)) * rate, bend * rate * rate]
        })
    }

    /// Writes the same path as a polynomial in `(t - now) / unit`.
    #[inline]
    pub fn around(&self, now: Time, unit: f64, terms: &mut Vec<Point<D>>) {
        terms.clone_from(&self.terms);
        let offset = now.since(self.origin) / self.scale;
        for done in 1..if offset == 0.0 { 0 } else { terms.len() } {
            let mut higher = Point::zeros();
            for term in terms[done - 1..].iter_mut().rev() {
                *term += higher * offset;
                higher = *term;
            }
        }
        let (ratio, mut power) = (unit / self.scale, 1.0);
        for term in &mut terms[1..] {
            power *= ratio;
            *term *= power;
        }
    }
}

/// A derivative in time of a polynomial in `elapsed / scale`.
#[inline]
pub(super) fn derivative<const D: usize>(terms: &[Point<D>], order: usize, elapsed: f64, scale: f64) -> Point<D> {
    let offset = elapsed / scale;
    let factor = |power: usize| (0..order).map(|lowered| (power - lowered) as f64).product::<f64>();
    let terms = terms.iter().enumerate().skip(order).rev();
    let sum = terms.fold(Point::zeros(), |sum, (power, term)| sum * offset + term * factor(power));
    (0..order).fold(sum, |sum, _| sum / scale)
}
