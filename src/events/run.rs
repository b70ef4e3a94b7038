//! One run: its state, the segment that it is going through, and the one place where transitions take effect.

use super::conditions::Review;
use super::scan::{Grazes, Scanner};
use super::side::{Recoil, SignState};
use super::state::{Jump, RunState};
use super::timers::{Due, coincide};
use super::transition::{Cause, SideChange, Transition};
use crate::model::Values;
use crate::numeric::{Bundle, Segment, Time, prefetch};
use crate::record::ChangeEntry;

#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    pub(super) state: RunState,
    pub(super) segment: Segment,
    pub(super) scanner: Scanner,
    /// Whether the params may differ from those that the timers were computed from.
    pub(super) has_stale_timers: bool,
}

/// All can read the state.
impl std::ops::Deref for Run {
    type Target = RunState;

    #[inline]
    fn deref(&self) -> &RunState {
        &self.state
    }
}

impl Run {
    pub fn segment(&self) -> &Segment {
        &self.segment
    }

    /// The grazes of the open segment, within an `error` relative to each watch's size.
    pub fn grazes(&self, error: f64) -> Grazes<'_> {
        Grazes { scanner: &self.scanner, segment: &self.segment, run: &self.state, error }
    }

    /// Whether going any further takes a new step.
    pub fn is_at_end_of_step(&self) -> bool {
        self.open.is_none_or(|open| open.offset >= self.segment.length)
    }

    /// Takes the values out of a transition, and leaves the old ones in their place.
    #[inline]
    pub(super) fn apply(&mut self, transition: &mut Transition) {
        if transition.changes_values {
            match transition.cause {
                Cause::Tally if self.segment_allows(&transition.after) => self.note_tallies(&transition.after),
                Cause::Event | Cause::Tally => self.note_reset(),
                Cause::Impact => self.note_jump(Jump::Set),
                Cause::Guard => self.note_jump(Jump::Mode),
                Cause::Correction => {}
            }
            std::mem::swap(&mut self.state.values, &mut transition.after);
        }
        let state = &mut self.state;
        for &(watch, change) in &transition.side_changes {
            let side = &mut state.sides[watch];
            match change {
                SideChange::LeaveTo(sign) => side.state = SignState::leaving(sign),
                SideChange::Carry(error) => side.carried_error = error,
                SideChange::Widen(error) => side.carried_error = side.carried_error.max(error),
                SideChange::Arrive => state.conditions.iter_mut().for_each(|it| it.note_arrival(watch, state.time)),
            }
        }
        if transition.changes_constraints {
            state.sides.iter_mut().for_each(|side| (side.state.recoil, side.arrival_rate) = (Recoil::None, 0.0));
        }
        if transition.settles_contacts {
            state.anchor.clone_from(&state.values);
        }
        for &(kind, subject) in &transition.reports {
            state.pending_changes.push_back(ChangeEntry { kind, subject, time: state.time.rounded() });
        }
    }

    /// An edit from outside, by a callback or another body. Setting the value that is there changes nothing.
    #[inline]
    pub fn set_state(&mut self, index: usize, value: f64) {
        if self.values.state()[index] != value {
            self.note_reset();
            self.state.values.state_mut()[index] = value;
        }
    }

    /// An edit from outside to values of the mode, from a slot on.
    pub fn set_mode(&mut self, first: usize, values: &[f64]) {
        if self.values[first..][..values.len()] != *values {
            self.note_jump(Jump::Mode);
            self.state.values.all_mut()[first..][..values.len()].copy_from_slice(values);
        }
    }

    /// Has a run that is yet to begin join others, which began at its start and have come to a later time.
    pub fn join_at(&mut self, time: Time) {
        self.state.time = time;
        self.state.values.set_time(time.rounded());
        self.state.anchor.set_time(time.rounded());
    }

    pub fn set_param(&mut self, index: usize, value: f64) {
        if self.values.params()[index] != value {
            self.note_reset();
            self.state.values.params_mut()[index] = value;
            self.has_stale_timers = true;
        }
    }

    /// Has an event triggered at a time. Returns false, and does nothing, if the run has passed that.
    pub fn schedule(&mut self, event: usize, time: f64) -> bool {
        let (state, time) = (&mut self.state, Time::new(time));
        let time = if coincide(time, state.time) { state.time } else { time };
        let is_to_come = if state.way < 0.0 { time <= state.time } else { time >= state.time };
        is_to_come.then(|| state.timers.book(time, Due::Scheduled(event))).is_some()
    }

    /// Whether a segment is open, and has no polynomial for any state that changes. One of series has none for a tally.
    fn segment_allows(&self, after: &Values) -> bool {
        let mut moving = self.segment.layout.states.iter().flat_map(Bundle::lanes);
        self.open.is_some() && moving.all(|(_, state)| after[state] == self.values[state])
    }

    /// The segment takes the states that stand still from the anchor.
    fn note_tallies(&mut self, after: &Values) {
        let RunState { anchor, values, .. } = &mut self.state;
        for ((anchor, old), &new) in anchor.state_mut().iter_mut().zip(values.state()).zip(after.state()) {
            *anchor = if new == *old { *anchor } else { new };
        }
    }

    #[inline]
    fn note_reset(&mut self) {
        self.note_jump(Jump::Set);
        if self.conditions.is_some() && self.way != 0.0 && self.review < Review::AtOnce {
            self.state.review = Review::AtOnce;
        }
        self.state.zeno.clear();
    }

    /// Leaves the open segment, because the values are about to change.
    #[inline]
    pub(super) fn note_jump(&mut self, jump: Jump) {
        self.close();
        if jump > self.jump {
            self.state.jump = jump;
        }
        if self.conditions.is_some() && self.way != 0.0 && self.review == Review::Done {
            self.state.review = Review::OnceSettled;
        }
    }

    /// Leaves the open segment where the run is now.
    #[inline(always)]
    pub fn close(&mut self) {
        let state = &mut self.state;
        if let Some(open) = &state.open {
            self.scanner.commit(&self.segment, open.offset, open.marks_passed, &mut state.sides);
            state.history.used = open.offset * self.segment.scale.abs();
            state.anchor.clone_from(&state.values);
            state.open = None;
        }
    }

    /// The marks before `end` have taken effect.
    #[inline]
    pub(super) fn pass_marks(&mut self, end: usize) {
        self.state.open.iter_mut().for_each(|open| open.marks_passed = end);
    }

    /// Takes every watch that has fired within a duration of now to have accumulated. Returns whether there is one.
    pub fn conclude_zeno(&mut self, duration: f64) -> bool {
        let RunState { time, sides, zeno, .. } = &mut self.state;
        let last_fired = |watch: usize| sides[watch].repeats.last_fired;
        zeno.clear();
        zeno.extend((0..sides.len()).filter(|&i| last_fired(i).is_some_and(|last| time.since(last).abs() <= duration)));
        !zeno.is_empty()
    }

    /// Asks for the memory that the next turn of this run will use.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(&self.values[..]);
        prefetch(&self.anchor[..]);
        prefetch(&self.sides[..]);
        prefetch(&self.segment.rows[..]);
        self.scanner.prefetch();
    }
}
