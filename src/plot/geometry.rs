//! Geometry on the page: `x` runs right and `y` down, in units of which a line of text takes about 20.
//!
//! plotters moves a point outside its area onto the edge, which bends lines, so everything is clipped here first.

use super::axis::Axis;

pub(super) type Point = [f64; 2];

pub(super) fn distance(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

pub(super) fn between(a: Point, b: Point, fraction: f64) -> Point {
    [0, 1].map(|axis| a[axis] + fraction * (b[axis] - a[axis]))
}

pub(super) fn is_finite(point: Point) -> bool {
    point[0].is_finite() && point[1].is_finite()
}

pub(super) fn distance_to_segment(point: Point, a: Point, b: Point) -> f64 {
    let along = [b[0] - a[0], b[1] - a[1]];
    let projection = (point[0] - a[0]) * along[0] + (point[1] - a[1]) * along[1];
    let fraction = if projection > 0.0 { projection / (along[0].powi(2) + along[1].powi(2)) } else { 0.0 };
    distance(point, between(a, b, fraction.min(1.0)))
}

/// Drops the points that a line passes within `tolerance` of anyway (Douglas and Peucker). Corners stay.
pub(super) fn simplify(points: &[Point], tolerance: f64) -> Vec<Point> {
    /// Bounds the method's quadratic worst case.
    const STRETCH: usize = 256;
    let mut kept = Vec::from_iter(points.first().copied());
    let last = points.len().saturating_sub(1);
    let mut pending: Vec<_> = (0..last).step_by(STRETCH).rev().map(|from| (from, last.min(from + STRETCH))).collect();
    while let Some((from, to)) = pending.pop() {
        let offsets = (from + 1..to).map(|index| (index, distance_to_segment(points[index], points[from], points[to])));
        match offsets.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((farthest, offset)) if offset > tolerance => pending.extend([(farthest, to), (from, farthest)]),
            _ => kept.push(points[to]),
        }
    }
    kept
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rect {
    pub min: Point,
    pub max: Point,
}

impl Rect {
    pub fn size(self) -> [f64; 2] {
        [self.max[0] - self.min[0], self.max[1] - self.min[1]]
    }

    pub fn center(self) -> Point {
        between(self.min, self.max, 0.5)
    }

    pub fn grown(self, margin: f64) -> Self {
        Self { min: self.min.map(|low| low - margin), max: self.max.map(|high| high + margin) }
    }

    pub fn contains(self, point: Point) -> bool {
        (0..2).all(|axis| self.min[axis] <= point[axis] && point[axis] <= self.max[axis])
    }

    /// Whether all the points lie beyond one and the same side.
    pub fn excludes(self, points: &[Point]) -> bool {
        (0..2).any(|axis| {
            points.iter().all(|point| point[axis] < self.min[axis])
                || points.iter().all(|point| point[axis] > self.max[axis])
        })
    }

    pub fn nearest(self, point: Point) -> Point {
        [0, 1].map(|axis| point[axis].clamp(self.min[axis], self.max[axis]))
    }

    /// The corners, and the first again.
    pub fn outline(self) -> Vec<Point> {
        vec![self.min, [self.max[0], self.min[1]], self.max, [self.min[0], self.max[1]], self.min]
    }

    /// The part of a segment that is inside.
    pub fn clip(self, mut ends: [Point; 2]) -> Option<[Point; 2]> {
        if !ends.into_iter().all(is_finite) {
            return None;
        }
        for axis in 0..2 {
            for (edge, outward) in [(self.min[axis], -1.0), (self.max[axis], 1.0)] {
                let (outer, inner) = match ends.map(|end| outward * (end[axis] - edge) > 0.0) {
                    [true, true] => return None,
                    [false, false] => continue,
                    [true, false] => (0, 1),
                    [false, true] => (1, 0),
                };
                let fraction = (edge - ends[inner][axis]) / (ends[outer][axis] - ends[inner][axis]);
                ends[outer] = between(ends[inner], ends[outer], fraction);
                ends[outer][axis] = edge;
            }
        }
        Some(ends)
    }
}

/// A rectangle of the page, and the values that it shows.
#[derive(Clone, Copy, Debug)]
pub(super) struct View {
    pub frame: Rect,
    pub axes: [Axis; 2],
}

impl View {
    pub fn at_fractions(&self, [across, up]: [f64; 2]) -> Point {
        let [width, height] = self.frame.size();
        [self.frame.min[0] + across * width, self.frame.max[1] - up * height]
    }

    /// Where a pair of values lies on the page. One that is not finite lies nowhere.
    pub fn place(&self, values: [f64; 2]) -> Point {
        /// Far off the page, but with a finite square.
        const FAR: f64 = 1e100;
        match is_finite(values) {
            true => self.at_fractions([0, 1].map(|axis| self.axes[axis].fraction(values[axis]).clamp(-FAR, FAR))),
            false => [f64::NAN; 2],
        }
    }

    pub fn values(&self, point: Point) -> [f64; 2] {
        let [width, height] = self.frame.size();
        let fractions = [(point[0] - self.frame.min[0]) / width, (self.frame.max[1] - point[1]) / height];
        [0, 1].map(|axis| self.axes[axis].value(fractions[axis]))
    }

    /// The length on the page of a difference of values along one axis.
    pub fn length(&self, axis: usize, difference: f64) -> f64 {
        0.5 * (difference / self.axes[axis].half) * self.frame.size()[axis]
    }

    /// How far rounding alone can move a point on the page.
    pub fn rounding(&self) -> f64 {
        (0..2).map(|axis| self.length(axis, f64::EPSILON * self.axes[axis].center.abs())).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOX: Rect = Rect { min: [0.0, 0.0], max: [10.0, 10.0] };

    #[test]
    fn clipping_keeps_the_slope() {
        assert_eq!(BOX.clip([[-10.0, 0.0], [30.0, 10.0]]), Some([[0.0, 2.5], [10.0, 5.0]]));
        assert_eq!(BOX.clip([[4.0, -1e100], [4.0, 1e100]]), Some([[4.0, 0.0], [4.0, 10.0]]));
        assert_eq!(BOX.clip([[-5.0, 2.0], [2.0, -5.0]]), None);
        assert_eq!(BOX.clip([[1.0, 1.0], [2.0, f64::NAN]]), None);
    }

    #[test]
    fn simplifying_keeps_a_turn_back_along_the_same_line() {
        let points = [0.0, 1.0, 2.0, 3.0, 2.0, 1.0].map(|y| [0.0, y]);
        assert_eq!(simplify(&points, 0.1), [[0.0, 0.0], [0.0, 3.0], [0.0, 1.0]]);
    }
}
