//! The engine as one of many runs that take turns on a common clock.
//!
//! Such a run never moves by itself. It does what is due where it is, says when it next has to stop, and waits. Until
//! then another run may interrupt it at any time. Runs of the same system share one engine, and each keeps only its
//! [`Motion`].

use super::dynamics::Dynamics;
use super::engine::{Advance, Engine};
use super::motion::Motion;
use super::timers::Timer;
use crate::error::Result;
use crate::numeric::{Time, prefetch};

/// The end of a run that takes turns, which is later than any time that it may be asked to reach.
pub(crate) const NEVER: f64 = 1e300;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Turn {
    /// Something happened at this instant, and there may be more.
    Did(Advance),
    /// The open segment holds until this time.
    Waits(Time),
}

impl Motion {
    /// Asks for the memory that the next turn of a run will use.
    #[inline]
    pub(crate) fn prefetch(&self) {
        let progress = &self.progress;
        prefetch(&progress.values[..]);
        prefetch(&progress.anchor[..]);
        prefetch(&progress.sides[..]);
        prefetch(&self.segment.rows[..]);
        self.scanner.prefetch();
    }
}

impl<D: Dynamics> Engine<D> {
    /// Takes up another run of the same system, and hands back the present one.
    #[inline]
    pub fn exchange(&mut self, motion: &mut Motion) {
        std::mem::swap(&mut self.motion, motion);
        self.dynamics.restore(&self.motion.progress.anchor);
    }

    /// Does the next thing that takes no time. The run must have been [aimed](Self::aim) at [`NEVER`].
    #[inline]
    pub fn take_turn(&mut self) -> Result<Turn> {
        let mut waits_until = None;
        let advance = self.advance_by(NEVER, |engine, course, stop| {
            waits_until = stop.time.or_else(|| Some(course.origin.plus(stop.offset * engine.motion.segment.scale)));
            Ok(Advance::Reached)
        })?;
        Ok(waits_until.map_or(Turn::Did(advance), Turn::Waits))
    }

    /// Moves a run that waits to a time short of its stop.
    #[inline]
    pub fn interrupt_at(&mut self, time: Time) -> Result<()> {
        // What follows has a new cause, so it is no sign that earlier firings were getting nowhere.
        self.motion.progress.sides.iter_mut().for_each(|side| side.streak = 0);
        let Some(course) = self.motion.progress.course else { return Ok(()) };
        self.move_to(course, self.next_stop(&course, time, true)).map(drop)
    }

    /// The timers that the runs have been following.
    pub fn shared_timers(&self) -> Vec<Timer> {
        self.timers.clone()
    }

    /// After a change of params, moves this run from the `old` timers to the new, as another may have done already.
    pub fn retime(&mut self, old: &[Timer]) -> Result<()> {
        old.clone_into(&mut self.timers);
        self.refresh_timers()
    }
}
