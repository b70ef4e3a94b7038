//! The earliest of a fixed set of times, any of which may change: a tournament tree.

use crate::events::NEVER;
use crate::numeric::{Time, prefetch};

/// The next few events are nearly always in this many top levels of the tree, so only those are prefetched.
const TOP_LEVELS: u32 = 7;

#[derive(Clone, Debug)]
pub(super) struct Queue {
    /// Node `n` holds the earlier of nodes `2n` and `2n + 1`, with its slot. The slots are the second half.
    nodes: Vec<(Time, usize)>,
}

impl Queue {
    pub fn new(slots: usize) -> Self {
        Self { nodes: vec![(Time::new(NEVER), usize::MAX); 2 * slots] }
    }

    /// Of equal times, the one in the lowest slot.
    #[inline]
    pub fn first(&self) -> (Time, usize) {
        self.nodes[1]
    }

    /// The slots that are most likely second and third.
    #[inline]
    pub fn upcoming(&self) -> [Option<usize>; 2] {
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
    pub fn prefetch(&self, slot: usize) {
        (0..4).for_each(|level| prefetch(&self.nodes[(self.nodes.len() / 2 + slot) >> level]));
    }

    #[inline]
    pub fn set(&mut self, slot: usize, time: Time) {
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
            let (mut queue, mut times) = (Queue::new(slots), vec![u32::MAX; slots]);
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
        let mut queue = Queue::new(11);
        assert_eq!(queue.upcoming(), [None; 2]);
        (0..11).for_each(|slot| queue.set(slot, Time::new((slot * 7 % 11) as f64)));
        assert_eq!((queue.first().1, queue.upcoming()), (0, [Some(8), Some(5)]));
    }
}
