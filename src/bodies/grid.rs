//! The broad phase: points filed in cells.
//!
//! The cells wrap around on every axis, so they cover all of space in a fixed amount of memory. Far points can then
//! share a cell, and callers test the distance. Members that differ in how far they reach are kept on separate *levels*,
//! each with cells of its own width, so that one large body does not make every search wide.

use super::Point;

const NONE: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub(super) struct Grid<const D: usize> {
    levels: Vec<Level<D>>,
    /// The first member of each cell, level after level.
    heads: Vec<u32>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Debug)]
struct Level<const D: usize> {
    cells_per_length: f64,
    /// The base-2 logarithm of the number of cells along each axis.
    bits: [u32; D],
    first_cell: usize,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    cell: u32,
    previous: u32,
    next: u32,
}

const UNFILED: Link = Link { cell: NONE, previous: NONE, next: NONE };

impl<const D: usize> Grid<D> {
    /// Adds a level with about a cell for each member, in the proportions of `extents`.
    pub fn add_level(&mut self, members: usize, width: f64, mut extents: [f64; D]) {
        let mut bits = [0; D];
        for _ in 0..members.next_power_of_two().ilog2() {
            let longest = (0..D).fold(0, |longest, axis| if extents[axis] > extents[longest] { axis } else { longest });
            bits[longest] += 1;
            extents[longest] *= 0.5;
        }
        self.levels.push(Level { cells_per_length: width.recip(), bits, first_cell: self.heads.len() });
        self.heads.resize(self.heads.len() + members.next_power_of_two(), NONE);
    }

    /// Makes room for members up to this number.
    pub fn reserve(&mut self, members: usize) {
        self.links.resize(members, UNFILED);
    }

    /// Adds a member, or moves it.
    #[inline]
    pub fn file(&mut self, member: usize, level: usize, point: Point<D>) {
        let level = &self.levels[level];
        let cell = level.cell(std::array::from_fn(|axis| level.coordinate(point[axis])));
        if self.links[member].cell == cell as u32 {
            return;
        }
        self.remove(member);
        let next = std::mem::replace(&mut self.heads[cell], member as u32);
        if let Some(next) = self.links.get_mut(next as usize) {
            next.previous = member as u32;
        }
        self.links[member] = Link { cell: cell as u32, previous: NONE, next };
    }

    #[inline]
    pub fn remove(&mut self, member: usize) {
        let old = std::mem::replace(&mut self.links[member], UNFILED);
        if let Some(next) = self.links.get_mut(old.next as usize) {
            next.previous = old.previous;
        }
        if let Some(previous) = self.links.get_mut(old.previous as usize) {
            previous.next = old.next;
        } else if let Some(head) = self.heads.get_mut(old.cell as usize) {
            *head = old.next;
        }
    }

    /// Visits each member of a level within `distance` of a point once, and some others.
    #[inline]
    pub fn visit(&self, level: usize, point: Point<D>, distance: f64, mut visit: impl FnMut(usize)) {
        let level = &self.levels[level];
        let low: [i64; D] = std::array::from_fn(|axis| level.coordinate(point[axis] - distance));
        let high: [i64; D] = std::array::from_fn(|axis| {
            level.coordinate(point[axis] + distance).min(low[axis].saturating_add((1 << level.bits[axis]) - 1))
        });
        let mut coordinates = low;
        loop {
            let mut member = self.heads[level.cell(coordinates)] as usize;
            while let Some(link) = self.links.get(member) {
                visit(member);
                member = link.next as usize;
            }
            let Some(axis) = (0..D).find(|&axis| coordinates[axis] < high[axis]) else { return };
            coordinates[..axis].copy_from_slice(&low[..axis]);
            coordinates[axis] += 1;
        }
    }
}

impl<const D: usize> Level<D> {
    /// Never falls as `x` rises, which is all that [`visit`](Grid::visit) needs, and avoids a call to `floor`.
    #[inline]
    fn coordinate(&self, x: f64) -> i64 {
        ((x * self.cells_per_length) as i64).saturating_sub(i64::from(x < 0.0))
    }

    #[inline]
    fn cell(&self, coordinates: [i64; D]) -> usize {
        let axes = coordinates.into_iter().zip(self.bits).rev();
        self.first_cell
            + axes.fold(0, |cell, (coordinate, bits)| cell << bits | coordinate as usize & ((1 << bits) - 1))
    }
}

/// The size along each axis of the region that holds most of the points. Stragglers do not count.
pub(super) fn bulk_extents<const D: usize>(points: impl Iterator<Item = Point<D>> + Clone) -> [f64; D] {
    std::array::from_fn(|axis| {
        let mut values: Vec<f64> = points.clone().map(|point| point[axis]).collect();
        if values.is_empty() {
            return 0.0;
        }
        let quartiles = [values.len() / 4, 3 * values.len() / 4];
        let [low, high] = quartiles.map(|place| *values.select_nth_unstable_by(place, f64::total_cmp).1);
        2.0 * (high - low)
    })
}

/// The typical distance between `count` points in a box, which may be as thin as a plane or a line.
pub(super) fn spacing<const D: usize>(count: usize, mut extents: [f64; D]) -> f64 {
    extents.sort_by(|a, b| b.total_cmp(a));
    let in_dimensions = |dimensions: usize| {
        let root = |x: f64| x.powf(1.0 / dimensions as f64);
        extents[..dimensions].iter().map(|&extent| root(extent)).product::<f64>() / root(count as f64)
    };
    (1..=D).map(in_dimensions).fold(0.0, f64::max)
}
