//! The earliest of a fixed set of times, any of which may change.

use std::hint::select_unpredictable;

use crate::events::NEVER;
use crate::numeric::{Time, prefetch};

/// The next few winners are nearly always in this many top levels of the tree, so only those are searched for them.
const TOP_LEVELS: u32 = 7;

#[derive(Clone, Debug)]
pub(super) struct Tournament {
    times: Vec<Time>,
    /// Node `n` holds the earlier of nodes `2n` and `2n + 1`. The slots are the second half.
    nodes: Vec<Entry>,
}

/// Who wins a match is as good as random. Integers can be compared and chosen between without a branch.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    rank: i64,
    slot: usize,
}

/// An integer that is ordered as the rounded time is.
#[inline]
fn rank(time: Time) -> i64 {
    let size = time.rounded().abs().to_bits() as i64;
    if time.rounded() < 0.0 { -size } else { size }
}

impl Tournament {
    /// Every time is [`NEVER`].
    pub fn new(slots: usize) -> Self {
        let never = Time::new(NEVER);
        let mut nodes =
            Vec::from_iter((0..2 * slots).map(|node| Entry { rank: rank(never), slot: node.saturating_sub(slots) }));
        (1..slots).rev().for_each(|node| nodes[node].slot = nodes[2 * node].slot.min(nodes[2 * node + 1].slot));
        Self { times: vec![never; slots], nodes }
    }

    pub fn get(&self, slot: usize) -> Time {
        self.times[slot]
    }

    /// Of equal times, the one in the lowest slot.
    #[inline]
    pub fn first(&self) -> (Time, usize) {
        (self.times[self.nodes[1].slot], self.nodes[1].slot)
    }

    /// The slots that are most likely second and third.
    #[inline]
    pub fn upcoming(&self) -> [Option<usize>; 2] {
        let nobody = (rank(Time::new(NEVER)), 0);
        let (mut best, mut winner, mut upcoming) = ([nobody; 2], 1_usize, [None; 2]);
        for next in &mut upcoming {
            // The next is the best of those that the last beat on its way up.
            let leaf = self.times.len() + self.nodes[winner].slot;
            for level in winner.ilog2() + 1..=leaf.ilog2().min(TOP_LEVELS) {
                let node = (leaf >> (leaf.ilog2() - level)) ^ 1;
                let loser = (self.nodes[node].rank, node);
                let later = select_unpredictable(loser.0 < best[1].0, loser, best[1]);
                best = select_unpredictable(loser.0 < best[0].0, [loser, best[0]], [best[0], later]);
            }
            if best[0] == nobody {
                break;
            }
            (winner, best) = (best[0].1, [best[1], nobody]);
            *next = Some(self.nodes[winner].slot);
        }
        upcoming
    }

    /// Asks for the memory that setting a slot will use.
    #[inline]
    pub fn prefetch(&self, slot: usize) {
        prefetch(&self.times[slot]);
        (0..4).for_each(|level| prefetch(&self.nodes[(self.times.len() + slot) >> level]));
    }

    #[inline]
    pub fn set(&mut self, slot: usize, time: Time) {
        self.times[slot] = time;
        let (mut node, mut winner) = (self.times.len() + slot, Entry { rank: rank(time), slot });
        // Above a match that another slot has won again, nothing changes.
        while node > 0 && (std::mem::replace(&mut self.nodes[node], winner) != winner || winner.slot == slot) {
            let rival = self.nodes[node ^ 1];
            let rival_wins = match rival.rank == winner.rank {
                true => (self.times[rival.slot], rival.slot) < (self.times[winner.slot], winner.slot),
                false => rival.rank < winner.rank,
            };
            winner.rank = winner.rank.min(rival.rank);
            winner.slot = select_unpredictable(rival_wins, rival.slot, winner.slot);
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
            let (mut queue, mut times) = (Tournament::new(slots), vec![(i32::MAX, 0); slots]);
            // The second part is far below the last digit of the first.
            let exactly = |(whole, more): (i32, i32)| Time::new(f64::from(whole) + 0.5).plus(1e-20 * f64::from(more));
            for _ in 0..500 {
                let slot = random.usize(..slots);
                times[slot] = (random.i32(-4..4), random.i32(-1..2));
                queue.set(slot, exactly(times[slot]));
                let (time, first) = times.iter().copied().zip(0..).min().unwrap();
                assert_eq!(queue.first(), (exactly(time), first));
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
