//! The loop that takes a run from one thing that happens to the next.

use super::conditions::Review;
use super::engine::{Advance, Engine};
use super::journal::Follower;
use super::run::Run;
use super::state::Jump;
use super::system::System;
use super::waypoint::{Target, Waypoint, next_waypoint};
use super::{instant, segments};
use crate::error::{ErrorKind, Result};
use crate::numeric::Time;

impl<S: System> Engine<S> {
    /// Does the next thing on the way to `until`, at which the run has been [aimed](Self::aim).
    pub fn advance(&mut self, until: f64, follower: Option<&mut dyn Follower>) -> Result<Advance> {
        self.advance_by(until, |engine, mut waypoint| {
            if let (Some(follower), Some(journal), Some(open)) = (follower, &mut engine.journal, &engine.run.open) {
                let offset = follower.reach(&engine.run, journal, waypoint.offset);
                if offset < waypoint.offset {
                    waypoint = Waypoint { offset, time: None, marks_end: open.marks_passed, has_crossings: false };
                }
            }
            segments::move_to(engine, waypoint)
        })
    }

    /// `travel` is called where the next thing is to move along the segment.
    #[inline]
    fn advance_by(
        &mut self,
        until: f64,
        travel: impl FnOnce(&mut Self, Waypoint) -> Result<Advance>,
    ) -> Result<Advance> {
        loop {
            // A step that has been awaited is opened before the changes of mode that it made are reported, like any other.
            if self.corrected.is_none()
                && let Some(advance) = instant::proceed(self)?
            {
                return Ok(advance);
            }
            self.refresh_timers()?;
            let (next_time, is_timer) = self.run.timers.target(Time::new(until));
            // Like a timer that is due now, a review waits for the changes of mode, and shares a round with the crossings.
            let (time, is_timer) =
                if self.run.review == Review::Done { (next_time, is_timer) } else { (self.run.time, true) };
            if is_spent(&self.run, time) {
                self.run.close();
            }
            if self.run.open.is_none() {
                let is_at_until = self.run.time.rounded() == until && !is_timer;
                // A jump at the very end may still set off impacts, which only a new segment can show.
                let is_settled = self.run.jump == Jump::None || !self.system.has_guards();
                if is_at_until && is_settled || self.run.way == 0.0 {
                    return Ok(Advance::Reached);
                }
                let is_due = is_timer && time == self.run.time;
                if is_due && is_settled {
                    instant::begin(self, 0, Some(time))?;
                    continue;
                }
                match segments::open(self, next_time) {
                    // What is due may yet stop the run, or put it where the equations are defined.
                    Err(error) if is_due && error.kind() == ErrorKind::Singular => instant::begin(self, 0, Some(time))?,
                    Err(error) if is_at_until && error.kind() == ErrorKind::Singular => return Ok(Advance::Reached),
                    opened => opened?,
                }
            }
            // Changes of mode on opening are reported first.
            let (Some(open), true) = (&self.run.open, self.run.pending_changes.is_empty()) else { continue };
            let waypoint = next_waypoint(&self.run, self.system.watches(), open, Target { time, is_timer });
            if waypoint.offset > open.offset {
                return travel(self, waypoint);
            }
            let timers_at = waypoint.time.filter(|_| is_timer);
            if waypoint.has_crossings || timers_at.is_some() {
                instant::begin(self, waypoint.marks_end, timers_at)?;
            } else if waypoint.time.is_some() {
                return Ok(Advance::Reached);
            } else {
                self.run.pass_marks(waypoint.marks_end);
                self.run.close();
            }
        }
    }
}

/// Whether the open segment has been gone through, and nothing is due at or near its end.
#[inline]
pub(super) fn is_spent(run: &Run, target: Time) -> bool {
    run.open.as_ref().is_some_and(|open| {
        open.offset == run.segment.length
            && open.marks_passed == run.scanner.marks.len()
            && run.way * target.since(run.time) > open.offset * run.segment.scale.abs()
    })
}

/// The end of a run that takes turns, which is later than any time that it may be asked to reach.
pub(crate) const NEVER: f64 = 1e300;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Turn {
    /// Something happened at this instant, and there may be more.
    Did(Advance),
    /// The open segment holds until this time.
    Waits(Time),
}

/// Many runs of one system can share an engine, and take turns on a common clock. Such a run does what is due where it
/// is, says when it next has to stop, and waits. Until then another run may interrupt it at any time.
impl<S: System> Engine<S> {
    /// Takes up another run, and hands back the present one.
    #[inline]
    pub fn exchange(&mut self, run: &mut Run) {
        std::mem::swap(&mut self.run, run);
        self.system.take_up(&self.run.anchor);
        self.has_own_step = false;
    }

    /// Does the next thing that takes no time. The run must have been [aimed](Self::aim) at [`NEVER`].
    #[inline]
    pub fn take_turn(&mut self) -> Result<Turn> {
        let mut waits_until = None;
        let advance = self.advance_by(NEVER, |Self { run, .. }, next| {
            waits_until = next.time.or_else(|| Some(run.open.as_ref()?.origin.plus(next.offset * run.segment.scale)));
            Ok(Advance::Reached)
        })?;
        Ok(waits_until.map_or(Turn::Did(advance), Turn::Waits))
    }

    /// Does the next thing that is left at this instant, if there is one. It opens no segment.
    pub fn finish_instant(&mut self) -> Result<Option<Advance>> {
        instant::proceed(self)
    }

    /// Moves a run that waits to a time short of its waypoint.
    #[inline]
    pub fn interrupt_at(&mut self, time: Time) -> Result<()> {
        // What follows has a new cause, so it is no sign that earlier firings were getting nowhere.
        self.run.state.sides.iter_mut().for_each(|side| side.repeats.count = 0);
        let Some(open) = &self.run.open else { return Ok(()) };
        let waypoint = next_waypoint(&self.run, self.system.watches(), open, Target { time, is_timer: true });
        segments::move_to(self, waypoint).map(drop)
    }
}
