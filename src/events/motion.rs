//! Where a run is: all that it has to remember, and the segment that it is going through.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::scan::Scanner;
use super::side::Side;
use crate::model::Direction;
use crate::numeric::{Segment, Time};
use crate::record::{ChangeEntry, ChangeKind, Subject};
use crate::step::StepHistory;

/// What has happened since the last segment, other than smooth motion.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Jump {
    #[default]
    None,
    /// A branch or a contact has changed. An event function that jumps across zero has crossed it.
    Mode,
    /// A state or param has been set. An event function that jumps across zero has not crossed it.
    Set,
}

/// Everything that a checkpoint holds. Changing a field changes that format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub start: Time,
    pub time: Time,
    /// 1 forward, -1 backward, and 0 before the first step.
    pub way: f64,
    /// The states, the time, the params, and then the system's own values.
    pub values: Vec<f64>,
    /// The values at the start of the open segment. Between segments, those at the end of the last.
    pub anchor: Vec<f64>,
    pub course: Option<Course>,
    pub jump: Jump,
    pub pace: StepHistory,
    /// One for each watch, as of the start of the open segment.
    pub sides: Vec<Side>,
    /// When each timer is next due.
    pub due: Vec<Option<Time>>,
    /// The params by which the timers are due. A change since then takes effect before the run goes on.
    pub timer_params: Vec<f64>,
    /// For each event, the end of its cooldown.
    pub cooling_until: Vec<Option<Time>>,
    /// What is left to do at this instant: changes to report, impacts, and then events.
    pub changes: VecDeque<ChangeEntry>,
    pub sweep: Sweep,
    pub agenda: VecDeque<(usize, Option<Direction>)>,
    /// The watches that have accumulated here. The run cannot go on until something is set.
    pub zeno: Vec<usize>,
    pub counts: Vec<u64>,
    pub steps: u64,
    pub smooth_steps: u32,
}

/// The open segment: enough to propose it again, and how far along it the run is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Course {
    pub origin: Time,
    pub pace_before: StepHistory,
    pub jump_before: Jump,
    /// None where it was unlimited.
    pub room: Option<f64>,
    pub has_interior: bool,
    pub offset: f64,
    pub marks_passed: usize,
}

/// Passes over the closed gaps at one instant, which go on until none approaches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sweep {
    /// Each closed surface, and whether it has been struck. Empty when there is no sweep.
    pub closed: Vec<(usize, bool)>,
    pub next: usize,
    pub passes: u32,
    pub struck_in_pass: bool,
    pub has_lost_energy: bool,
    /// The greatest approach so far, as the root of an energy. Any far below it is its rounding error.
    pub hardest: f64,
    /// Whether the next impact has been reported already, by stopping the run.
    pub is_resuming: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Motion {
    pub(crate) progress: Progress,
    pub(crate) segment: Segment,
    pub(super) scanner: Scanner,
    pub(crate) state_count: usize,
    /// The states before the latest event or impact.
    pub(crate) before: Vec<f64>,
    pub(super) params_changed: bool,
}

impl Motion {
    #[inline]
    pub(crate) fn state(&self) -> &[f64] {
        &self.progress.values[..self.state_count]
    }

    #[inline]
    pub(crate) fn time(&self) -> f64 {
        self.progress.time.rounded()
    }

    /// Whether going any further takes a new step.
    pub(crate) fn is_at_end_of_step(&self) -> bool {
        self.progress.course.is_none_or(|course| course.offset >= self.segment.length)
    }

    /// Whether the open segment has been gone through, and nothing is due at or near its end.
    #[inline]
    pub(super) fn is_spent(&self, target: Time) -> bool {
        let Progress { course: Some(course), time, way, .. } = &self.progress else { return false };
        course.offset == self.segment.length
            && course.marks_passed == self.scanner.marks.len()
            && way * target.since(*time) > course.offset * self.segment.scale.abs()
    }

    /// The watches that are near zero, just after a segment has been left.
    pub(crate) fn near_zero(&self) -> impl Iterator<Item = usize> {
        self.scanner.candidates().filter(|&watch| self.progress.sides[watch].is_near_zero())
    }

    /// The index of a param among the values.
    pub(crate) fn param_slot(&self, param: usize) -> usize {
        self.state_count + 1 + param
    }

    /// Sets a state or a param. Setting one to the value that it has changes nothing, not even the steps.
    #[inline]
    pub(crate) fn assign(&mut self, slot: usize, value: f64) {
        if self.progress.values[slot] != value {
            self.note_jump(Jump::Set);
            self.progress.values[slot] = value;
            self.progress.zeno.clear();
            self.params_changed |= slot > self.state_count;
        }
    }

    /// Leaves the open segment, because the values are about to change.
    #[inline]
    pub(crate) fn note_jump(&mut self, jump: Jump) {
        self.close();
        if jump > self.progress.jump {
            self.progress.jump = jump;
        }
    }

    /// Takes every watch that has fired within a duration of now to have accumulated. Returns whether there is one.
    pub(crate) fn conclude_zeno(&mut self, duration: f64) -> bool {
        let Progress { time, sides, zeno, .. } = &mut self.progress;
        let is_recent = |&watch: &usize| sides[watch].last_fired.is_some_and(|last| time.since(last).abs() <= duration);
        *zeno = (0..sides.len()).filter(is_recent).collect();
        !zeno.is_empty()
    }

    /// An event's rebound means nothing once a contact or a slide has taken over the motion.
    pub(crate) fn forget_rebounds(&mut self) {
        for side in &mut self.progress.sides {
            (side.stance.is_rebounding, side.arrival_rate) = (false, 0.0);
        }
    }

    pub(crate) fn report(&mut self, kind: ChangeKind, subject: Subject) {
        self.progress.changes.push_back(ChangeEntry { kind, subject, time: self.time() });
    }

    #[inline]
    pub(crate) fn remember_state(&mut self) {
        self.before.clear();
        self.before.extend_from_slice(&self.progress.values[..self.state_count]);
    }

    /// Leaves the open segment where the run is now.
    #[inline(always)]
    pub(super) fn close(&mut self) {
        let progress = &mut self.progress;
        if let Some(course) = progress.course.take() {
            self.scanner.commit(&self.segment, course.offset, course.marks_passed, &mut progress.sides);
            progress.pace.used = course.offset * self.segment.scale.abs();
            progress.anchor.copy_from_slice(&progress.values);
        }
    }
}
