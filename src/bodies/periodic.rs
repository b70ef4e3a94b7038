//! A periodic box. Positions are kept inside it, and a pair acts by the *shift* that takes its second body to an image.

use super::{AXES, Point};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(super) struct PeriodicBox<const D: usize> {
    /// Infinite on an open axis.
    pub corners: [Point<D>; 2],
}

/// The low (0) or the high (1) end of an axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Face {
    pub axis: usize,
    pub end: usize,
}

impl<const D: usize> PeriodicBox<D> {
    pub fn new(corners @ [low, high]: [Point<D>; 2]) -> Result<Self> {
        let is_sound = |axis: &usize| low[*axis] < high[*axis] && low[*axis].is_finite() == high[*axis].is_finite();
        let Some(axis) = (0..D).find(|axis| !is_sound(axis)) else { return Ok(Self { corners }) };
        let (name, low, high) = (AXES[axis], low[axis], high[axis]);
        Err(Error::invalid(format!(
            "the periodic box runs from {low:?} to {high:?} in {name}; it must rise, and be finite at both ends or at neither"
        )))
    }

    /// Each axis that is not open, with its period.
    #[inline]
    fn periods(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..D).map(|axis| (axis, self.corners[1][axis] - self.corners[0][axis])).filter(|it| it.1.is_finite())
    }

    #[inline]
    pub fn faces(&self) -> impl Iterator<Item = Face> {
        self.periods().flat_map(|(axis, _)| [0, 1].map(|end| Face { axis, end }))
    }

    /// Fails unless a distance is so short that a body is within it of one image of another at most.
    pub fn check_reach(&self, distance: f64, what: impl FnOnce() -> String) -> Result<()> {
        let Some((axis, period)) = self.periods().find(|&(_, period)| 2.0 * distance >= period) else { return Ok(()) };
        let (what, axis) = (what(), AXES[axis]);
        Err(Error::invalid(format!(
            "{what} is {distance:?}, but must be less than half of the periodic box, which is {period:?} wide in {axis}"
        )))
    }

    pub fn wrap(&self, mut point: Point<D>) -> Point<D> {
        for (axis, period) in self.periods() {
            let [low, high] = self.corners.map(|corner| corner[axis]);
            if !(low..=high).contains(&point[axis]) {
                point[axis] = (low + (point[axis] - low).rem_euclid(period)).min(high);
            }
        }
        point
    }

    /// The shift that makes a difference of positions shortest.
    #[inline]
    pub fn nearest_shift(&self, difference: Point<D>) -> Point<D> {
        let mut shift = Point::zeros();
        self.periods().for_each(|(axis, period)| shift[axis] = -period * (difference[axis] / period).round());
        shift
    }

    /// Visits each shift by a period or none that brings the box within a distance of a point.
    #[inline]
    pub fn for_each_shift(&self, point: Point<D>, distance: f64, mut visit: impl FnMut(Point<D>)) {
        let (mut shifts, mut count) = ([Point::zeros(); 27], 1);
        for (axis, period) in self.periods() {
            let gaps = [point[axis] - self.corners[0][axis], self.corners[1][axis] - point[axis]];
            let earlier = count;
            for (_, step) in gaps.into_iter().zip([-period, period]).filter(|&(gap, _)| gap <= distance) {
                shifts.copy_within(..earlier, count);
                shifts[count..count + earlier].iter_mut().for_each(|shift| shift[axis] = step);
                count += earlier;
            }
        }
        shifts[..count].iter().for_each(|&shift| visit(shift));
    }
}

/// From one position to another, or to its nearest image.
#[inline]
pub(super) fn offset<const D: usize>(periodic: Option<&PeriodicBox<D>>, from: Point<D>, to: Point<D>) -> Point<D> {
    periodic.map_or(to - from, |periodic| to - from + periodic.nearest_shift(to - from))
}
