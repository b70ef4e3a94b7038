//! When each island next stops, and each body next meets another.

use super::tournament::Tournament;
use crate::events::NEVER;
use crate::numeric::Time;

/// Whose turn it is. Of equal times, those of islands come first, and each kind is in order.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    Island(usize),
    Body(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Queue {
    /// The number of slots of each kind.
    capacity: usize,
    tree: Tournament,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, tree: Tournament::new(2 * capacity) }
    }

    pub fn reserve(&mut self, capacity: usize) {
        if capacity > self.capacity {
            let old = std::mem::replace(self, Self::new(2 * capacity));
            let slots = (0..old.capacity).flat_map(|index| [Slot::Island(index), Slot::Body(index)]);
            slots.for_each(|slot| self.set(slot, old.get(slot)));
        }
    }

    #[inline]
    fn place(&self, slot: Slot) -> usize {
        match slot {
            Slot::Island(island) => island,
            Slot::Body(body) => self.capacity + body,
        }
    }

    #[inline]
    fn slot(&self, place: usize) -> Slot {
        place.checked_sub(self.capacity).map_or(Slot::Island(place), Slot::Body)
    }

    #[inline]
    pub fn first(&self) -> (Time, Slot) {
        let (time, place) = self.tree.first();
        (time, self.slot(place))
    }

    /// Those that are most likely second and third.
    #[inline]
    pub fn upcoming(&self) -> [Option<Slot>; 2] {
        self.tree.upcoming().map(|place| Some(self.slot(place?)))
    }

    pub fn get(&self, slot: Slot) -> Time {
        self.tree.get(self.place(slot))
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, time: Time) {
        self.tree.set(self.place(slot), time);
    }

    pub fn clear(&mut self, slot: Slot) {
        self.set(slot, Time::new(NEVER));
    }

    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        self.tree.prefetch(self.place(slot));
    }
}
