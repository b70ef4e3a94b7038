//! The narrow phase: the squared distance between two paths as a polynomial, formed when it is asked for.

use super::Point;
use super::path::{Path, derivative};
use super::periodic::{Face, PeriodicBox};
use crate::events::{Approach, Finding, LocalError, LoneSearch};
use crate::numeric::Time;
use crate::numeric::polynomial::{self, MAX_TERMS};

/// From this many times as far as a distance, the terms of the square cancel, and its root loses two digits or more.
const FAR: f64 = 100.0;

/// Polynomials in the share of a window of time that has passed.
#[derive(Clone, Debug)]
pub(super) struct Separation<const D: usize> {
    difference: Vec<Point<D>>,
    other: Vec<Point<D>>,
    square: Vec<f64>,
    squared_distance: f64,
    /// The sizes of the two positions, added up.
    sizes: Point<D>,
    /// The share of the window over which `square` is accurate.
    end: f64,
    search: LoneSearch,
}

impl<const D: usize> Separation<D> {
    pub fn new() -> Self {
        let (difference, other, square, search) = Default::default();
        Self { difference, other, square, squared_distance: 0.0, sizes: Point::zeros(), end: 0.0, search }
    }

    /// Takes up two paths, the second with a `shift`, and returns the share of the window that can be searched.
    #[inline]
    pub fn form(&mut self, a: &Path<D>, b: &Path<D>, shift: Point<D>, now: Time, window: f64) -> f64 {
        let (long, short, shift) = if a.terms.len() < b.terms.len() { (b, a, shift) } else { (a, b, -shift) };
        long.around(now, window, &mut self.difference);
        short.around(now, window, &mut self.other);
        // A position is as uncertain as the start of its step was, even if it has since come near the origin.
        self.sizes = a.terms[0].abs() + b.terms[0].abs() + self.other[0].abs();
        self.difference.iter_mut().zip(&self.other).for_each(|(term, other)| *term -= other);
        self.difference[0] += shift;

        self.square.clear();
        self.square.resize(2 * self.difference.len() - 1, 0.0);
        for (power, term) in self.difference.iter().enumerate() {
            let (twice, products) = (term * 2.0, &mut self.square[2 * power..]);
            products[0] += term.norm_squared();
            let higher = products[1..].iter_mut().zip(&self.difference[power + 1..]);
            higher.for_each(|(product, other)| *product += twice.dot(other));
        }
        self.squared_distance = self.square[0];
        self.end = 1.0;
        if let Some((kept, dropped)) = self.square.split_at_checked(MAX_TERMS) {
            let error = |end: f64| polynomial::magnitude(dropped, end) * end.powi(MAX_TERMS as i32);
            while error(self.end) > f64::EPSILON * polynomial::magnitude(kept, self.end) {
                self.end *= 0.5;
            }
            self.square.truncate(MAX_TERMS);
        }
        self.end
    }

    /// Where the two first pass a distance that they are beyond (`side` 1) or within (-1).
    #[inline]
    pub fn crossing(&mut self, distance: f64, side: i8) -> Option<Finding> {
        self.square[0] = self.squared_distance - distance * distance;
        let error_at = |share: f64| {
            let at = |terms: &[Point<D>], part: fn(&Point<D>) -> Point<D>| {
                terms.iter().rev().fold(Point::zeros(), |sum, term| sum * share + part(term))
            };
            let travel = at(&self.difference, Point::abs) + at(&self.other, Point::abs);
            let bound = rounding(at(&self.difference, |&term| term), self.sizes + travel);
            LocalError { bound, growth: 1.0, resolution: f64::EPSILON }
        };
        let at_start = rounding(self.difference[0], self.sizes);
        let finding = self.search.first_crossing(&self.square, self.end, side, at_start, error_at)?;
        let is_blurred = finding.approach == Some(Approach::Clear) && self.squared_distance > (FAR * distance).powi(2);
        Some(if is_blurred { Finding { offset: self.polish(finding.offset, distance), ..finding } } else { finding })
    }

    /// A step of Newton's method on the paths themselves, unless the two only graze.
    #[cold]
    fn polish(&self, share: f64, distance: f64) -> f64 {
        let [offset, velocity] = [0, 1].map(|order| derivative(&self.difference, order, share, 1.0));
        let step = (offset.norm_squared() - distance * distance) / (2.0 * offset.dot(&velocity));
        let is_sound = (step * velocity).norm() < 0.25 * offset.dot(&velocity.normalize()).abs();
        if is_sound { (share - step).clamp(0.0, self.end) } else { share }
    }

    /// Where in a window a path first leaves a periodic box through a face.
    pub fn exit(
        &mut self,
        path: &Path<D>,
        periodic: &PeriodicBox<D>,
        face: Face,
        now: Time,
        window: f64,
    ) -> Option<Finding> {
        path.around(now, window, &mut self.other);
        let (place, coordinate) = (periodic.corners[face.end][face.axis], &mut self.square);
        coordinate.clear();
        coordinate.extend(self.other.iter().map(|term| term[face.axis]));
        let rounding = f64::EPSILON * (path.terms[0][face.axis].abs() + coordinate[0].abs() + place.abs());
        coordinate[0] -= place;
        let error_at = |share: f64| {
            let bound = rounding + f64::EPSILON * polynomial::magnitude(coordinate, share);
            LocalError { bound, growth: 1.0, resolution: f64::EPSILON }
        };
        self.search.first_crossing(coordinate, 1.0, [1, -1][face.end], rounding, error_at)
    }
}

/// Whether a [parabola](Path::parabola) stays beyond a distance from the origin for a window of time. Most neighbours in
/// free flight are cleared by this, at a fraction of the cost of a search.
#[inline]
pub(super) fn stays_beyond<const D: usize>([start, velocity, bend]: [Point<D>; 3], window: f64, distance: f64) -> bool {
    // Without a velocity the quotient is NaN, which `max` takes for 0.
    let nearest = (-start.dot(&velocity) / velocity.norm_squared()).max(0.0).min(window);
    (start + velocity * nearest).norm_squared() > (distance + bend.abs().sum() * window * window).powi(2)
}

/// The rounding error of the squared length of a difference of positions, whose `sizes` are added up.
#[inline]
pub(super) fn rounding<const D: usize>(difference: Point<D>, sizes: Point<D>) -> f64 {
    f64::EPSILON * (difference.abs().dot(&sizes) + difference.norm_squared())
}
