//! The earliest of a fixed set of times, any of which may change: a tournament tree.

use crate::events::NEVER;
use crate::numeric::Time;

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
}
