//! All that a run remembers. Systems read it, and only the engine changes it.

use std::collections::VecDeque;

use super::side::Side;
use super::timers::Timers;
use crate::model::{Direction, Values};
use crate::numeric::Time;
use crate::record::ChangeEntry;
use crate::step::StepHistory;

#[derive(Clone, Debug, Default)]
pub(crate) struct RunState {
    pub start: Time,
    pub time: Time,
    /// 1 forward, -1 backward, and 0 before the first step.
    pub way: f64,
    pub values: Values,
    /// The values at the start of the open segment. Between segments, those before the jumps of this instant.
    pub anchor: Values,
    pub open: Option<OpenSegment>,
    pub jump: Jump,
    pub history: StepHistory,
    /// One for each watch, as of the start of the open segment.
    pub sides: Vec<Side>,
    pub timers: Timers,
    /// The params that the timers were computed from.
    pub timer_params: Box<[f64]>,
    /// For each event, the end of its cooldown.
    pub cooling_until: Box<[Option<Time>]>,
    /// What is left to do at this instant, in this order.
    pub pending_changes: VecDeque<ChangeEntry>,
    pub impacts: ImpactChain,
    pub pending_events: VecDeque<(usize, Option<Direction>)>,
    /// The watches that accumulate here. The run cannot go on until something is set.
    pub zeno: Vec<usize>,
    /// How often each event has fired.
    pub counts: Box<[u64]>,
    pub steps: u64,
    /// The steps since the state was last set.
    pub smooth_steps: u32,
}

impl RunState {
    /// The watches that keep firing at this instant, or pile up toward it.
    pub fn repeating_watches(&self) -> Vec<usize> {
        (0..self.sides.len()).filter(|&watch| self.sides[watch].repeats.is_repeating(self.time, self.start)).collect()
    }
}

/// The most that has happened since the last segment, other than smooth motion.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) enum Jump {
    #[default]
    None,
    /// A branch or a contact has changed. An event function that jumps across zero has crossed it.
    Mode,
    /// A state or param has been set. An event function that jumps across zero has not crossed it.
    Set,
}

/// The segment that the run is in: enough to propose it again, and how far along it the run is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OpenSegment {
    pub origin: Time,
    pub history_before: StepHistory,
    pub jump_before: Jump,
    /// The time that was left to the next timer or the end of the run, unless that was none.
    pub room: Option<f64>,
    pub has_interior: bool,
    pub offset: f64,
    pub marks_passed: usize,
}

/// The impacts of one instant: passes over the closed gaps, which go on until none approaches.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImpactChain {
    /// The watch of each closed gap, and whether it has been struck. Empty when there is no chain.
    pub closed: Vec<(usize, bool)>,
    /// The place in that list that this pass has reached.
    pub next: usize,
    pub passes: u32,
    pub struck_in_pass: bool,
    pub has_lost_energy: bool,
    /// The greatest [approach](super::Impact::approach) so far. One far below it is its rounding error.
    pub hardest: f64,
    /// Whether the next impact has been reported already, by stopping the run.
    pub is_resuming: bool,
}
