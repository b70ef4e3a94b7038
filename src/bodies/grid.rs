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
    /// Working space, with room for every member and one entry more.
    found: Vec<u32>,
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
        self.found.resize(members + 1, NONE);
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

    /// Each member of a level within `distance` of a point once, and some others.
    ///
    /// Whether a cell has a member, or one more, is as good as random, so no branch depends on that. Each entry is written,
    /// and then kept or not by the count.
    #[inline]
    pub fn near(&mut self, level: usize, point: Point<D>, distance: f64) -> &[u32] {
        let Self { levels, heads, links, found } = self;
        let (level, mut count) = (&levels[level], 0);
        let (mut low, mut high) = ([0; D], [0; D]);
        for axis in 0..D {
            low[axis] = level.coordinate(point[axis] - distance);
            let whole_way_round = low[axis].saturating_add((1 << level.bits[axis]) - 1);
            high[axis] = level.coordinate(point[axis] + distance).min(whole_way_round);
        }
        let mut coordinates = low;
        loop {
            found[count] = heads[level.cell(coordinates)];
            count += usize::from(found[count] != NONE);
            let Some(axis) = (0..D).find(|&axis| coordinates[axis] < high[axis]) else { break };
            coordinates = std::array::from_fn(|lower| if lower < axis { low[lower] } else { coordinates[lower] });
            coordinates[axis] += 1;
        }
        let mut followed = 0;
        while followed < count {
            found[count] = links[found[followed] as usize].next;
            (followed, count) = (followed + 1, count + usize::from(found[count] != NONE));
        }
        &found[..count]
    }
}

impl<const D: usize> Level<D> {
    /// Never falls as `x` rises, which is all that [`near`](Grid::near) needs, and avoids a call to `floor`.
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
