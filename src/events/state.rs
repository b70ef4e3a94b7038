//! All that a run remembers. Systems read it, and only the engine changes it.

use std::collections::VecDeque;
use std::mem::discriminant;

use super::conditions::{Conditions, Review};
use super::side::Side;
use super::timers::{Timers, coincide};
use super::watch::{Role, Watch};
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
    /// See [`Start::peaks`](crate::step::Start::peaks).
    pub peaks: Vec<f64>,
    /// One for each watch, as of the start of the open segment.
    pub sides: Vec<Side>,
    pub timers: Timers,
    /// The params that the timers were computed from.
    pub timer_params: Box<[f64]>,
    /// For each event, the end of its cooldown.
    pub cooling_until: Box<[Option<Time>]>,
    /// None if no event fires on a condition.
    pub conditions: Option<Box<Conditions>>,
    pub review: Review,
    /// What is left to do at this instant, in this order.
    pub pending_changes: VecDeque<ChangeEntry>,
    pub impacts: ImpactChain,
    pub pending_events: VecDeque<(usize, Option<Direction>)>,
    pub next_round: Vec<(usize, Option<Direction>)>,
    pub cascade: Cascade,
    /// The watches that accumulate here. The run cannot go on until something is set.
    pub zeno: Vec<usize>,
    /// How often each event has fired.
    pub counts: Box<[u64]>,
    /// When a timer last fired, or a watch after a time clear of zero.
    pub last_progress: Time,
    /// What is to be warned of, with its time and its event.
    pub oddities: Vec<(f64, usize, Oddity)>,
    pub steps: u64,
    /// The steps since the state was last set.
    pub smooth_steps: u32,
}

/// In how many rounds of an instant each event has been.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cascade {
    pub instant: Time,
    /// In the order of the events.
    pub rounds: Vec<(usize, u32)>,
}

/// Something that a model's author probably did not intend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Oddity {
    /// The assignments of another event carried this one's function across zero.
    JumpedOver { by: usize },
    /// The event stopped its own function on zero, which then went on through.
    PassedThrough,
}

impl RunState {
    /// Keeps only the first of each kind for each event.
    pub(super) fn note_oddity(&mut self, event: usize, oddity: Oddity) {
        if !self.oddities.iter().any(|seen| seen.1 == event && discriminant(&seen.2) == discriminant(&oddity)) {
            self.oddities.push((self.time.rounded(), event, oddity));
        }
    }

    pub(super) fn is_cooling(&self, event: usize) -> bool {
        self.cooling_until[event].is_some_and(|end| self.way * end.since(self.time) > 0.0 && !coincide(end, self.time))
    }

    pub(super) fn has_just_cooled(&self, event: usize) -> bool {
        self.cooling_until[event].is_some_and(|end| coincide(end, self.time))
    }

    #[inline]
    pub(super) fn start_cooldown(&mut self, event: usize, duration: f64) {
        if duration > 0.0 {
            self.cooling_until[event] = Some(self.time.plus(self.way * duration));
        }
    }

    /// The watches of the switches that have crossed at this instant. Only a run with conditions keeps track.
    pub fn arrivals(&self) -> &[usize] {
        self.conditions.as_ref().filter(|it| it.instant == self.time).map_or(&[], |it| &it.arrivals)
    }

    /// Whether bounces are piling up here. A contact will end them, and with them whatever only follows them.
    pub(super) fn has_dying_bounces(&self, watches: &[Watch]) -> bool {
        self.sides
            .iter()
            .zip(watches)
            .any(|(side, watch)| watch.role == Role::Gap && side.repeats.is_piling_up(self.time))
    }

    /// Whether a body has come down to rocking in the kink of a gap. Rounding keeps that up, and no one contact can end it.
    pub fn rocks_in_a_kink(&self, watches: &[Watch]) -> bool {
        self.sides.iter().zip(watches).any(|(side, watch)| watch.is_kink && side.repeats.is_piling_up(self.time))
    }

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
    /// The time that was left to the next timer or the end of the run. None if no time was left.
    pub room: Option<f64>,
    pub has_interior: bool,
    pub offset: f64,
    pub marks_passed: usize,
}

/// The impacts of one instant: passes over the closed gaps, which go on until none approaches.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImpactChain {
    /// Empty when there is no chain.
    pub closed: Vec<ClosedGap>,
    /// The place in that list that this pass has reached.
    pub next: usize,
    pub passes: u32,
    pub struck_in_pass: bool,
    /// The greatest [approach](super::Impact::approach) so far. One far below it is its rounding error.
    pub hardest: f64,
    /// Whether the next impact has been reported already, by stopping the run.
    pub is_resuming: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ClosedGap {
    pub watch: usize,
    /// A slower approach would make a hop that is lost in the rounding of the positions, and is no impact.
    pub least_speed: f64,
    /// The pass in which it was last struck.
    pub last_struck: Option<u32>,
    /// One less the restitution, added up over its impacts. Its speed has decayed by about `exp(-loss)`.
    pub loss: f64,
}
