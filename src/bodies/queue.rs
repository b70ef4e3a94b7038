//! When each island next stops, and each body next meets another.

use crate::events::NEVER;
use crate::numeric::{Time, prefetch};

/// The next few events are nearly always in this many top levels of the tree, so only those are prefetched.
const TOP_LEVELS: u32 = 7;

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
        self.tree.nodes[2 * self.capacity + self.place(slot)].0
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

/// The earliest of a fixed set of times, any of which may change.
#[derive(Clone, Debug)]
struct Tournament {
    /// Node `n` holds the earlier of nodes `2n` and `2n + 1`, with its slot. The slots are the second half.
    nodes: Vec<(Time, usize)>,
}

impl Tournament {
    fn new(slots: usize) -> Self {
        Self { nodes: vec![(Time::new(NEVER), usize::MAX); 2 * slots] }
    }

    /// Of equal times, the one in the lowest slot.
    #[inline]
    fn first(&self) -> (Time, usize) {
        self.nodes[1]
    }

    /// The slots that are most likely second and third.
    #[inline]
    fn upcoming(&self) -> [Option<usize>; 2] {
        let mut best = [(NEVER, 0); 2];
        let mut winner = 1;
        [(); 2].map(|()| {
            // The next is the best of those that the last beat on its way up.
            let leaf = (self.nodes.len() / 2).checked_add(self.nodes[winner].1).filter(|_| winner > 0)?;
            for level in winner.ilog2() + 1..=leaf.ilog2().min(TOP_LEVELS) {
                let node = (leaf >> (leaf.ilog2() - level)) ^ 1;
                let loser = (self.nodes[node].0.rounded(), node);
                let [earlier, later] = if loser.0 < best[0].0 { [loser, best[0]] } else { [best[0], loser] };
                best = [earlier, if later.0 < best[1].0 { later } else { best[1] }];
            }
            (winner, best) = (best[0].1, [best[1], (NEVER, 0)]);
            (winner > 0).then(|| self.nodes[winner].1)
        })
    }

    /// Asks for the memory that setting a slot will use.
    #[inline]
    fn prefetch(&self, slot: usize) {
        (0..4).for_each(|level| prefetch(&self.nodes[(self.nodes.len() / 2 + slot) >> level]));
    }

    #[inline]
    fn set(&mut self, slot: usize, time: Time) {
        let (mut node, mut winner) = (self.nodes.len() / 2 + slot, (time, slot));
        while node > 0 && std::mem::replace(&mut self.nodes[node], winner) != winner {
            let rival = self.nodes[node ^ 1];
            if rival < winner {
                winner = rival;
            }
            node /= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_least_time_and_among_equals_the_lowest_slot() {
        let mut random = fastrand::Rng::with_seed(1);
        for slots in [1, 2, 7, 33] {
            let (mut queue, mut times) = (Tournament::new(slots), vec![u32::MAX; slots]);
            for _ in 0..500 {
                let slot = random.usize(..slots);
                times[slot] = random.u32(..10);
                queue.set(slot, Time::new(times[slot].into()));
                let (time, first) = times.iter().copied().zip(0..).min().unwrap();
                assert_eq!(queue.first(), (Time::new(time.into()), first));
            }
        }
    }

    #[test]
    fn foresees_the_second_and_the_third() {
        let mut queue = Tournament::new(11);
        assert_eq!(queue.upcoming(), [None; 2]);
        (0..11).for_each(|slot| queue.set(slot, Time::new((slot * 7 % 11) as f64)));
        assert_eq!((queue.first().1, queue.upcoming()), (0, [Some(8), Some(5)]));
    }
}
