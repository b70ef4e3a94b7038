//! What a run remembers of the conditions of `becomes` events.
//!
//! A condition is a function of the mode, so it can change only where the run jumps. It is reviewed at once after an
//! assignment, and otherwise when the mode has settled: a switch may try several sides before it finds its own.
//!
//! A switch that has *arrived* at this instant is on zero now, and on its side from now on. A condition holds for the
//! rest of the instant if it holds in either view. So `==` is true as it is passed, and `>` as it is crossed.

use super::timers::coincide;
use crate::numeric::Time;

/// When the conditions are next to be looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) enum Review {
    #[default]
    Done,
    OnceSettled,
    AtOnce,
    /// At once, to find out which hold as the run turns around or begins.
    AtTurn,
    AtStart,
}

/// A condition in the two views.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Truth {
    pub now: bool,
    pub from_now_on: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Conditions {
    /// As of the last review, in which `now` holds if either view did.
    pub truths: Vec<Truth>,
    /// The time that the rest is about.
    pub instant: Time,
    /// The watches of the switches that have arrived, and are still on zero.
    pub arrivals: Vec<usize>,
    /// Whether they have yet to be reviewed for the first time.
    pub has_new_arrival: bool,
}

impl Conditions {
    /// Forgets what held only at an earlier instant.
    pub(super) fn move_to(&mut self, time: Time) {
        if !coincide(std::mem::replace(&mut self.instant, time), time) {
            self.end_instant();
        }
    }

    fn end_instant(&mut self) {
        if !self.has_new_arrival {
            self.arrivals.clear();
            self.truths.iter_mut().for_each(|truth| truth.now = truth.from_now_on);
        }
    }

    pub(super) fn note_arrival(&mut self, watch: usize, time: Time) {
        self.move_to(time);
        // One that arrives again has been away, even if for less time than the clock can show.
        if self.arrivals.contains(&watch) {
            self.end_instant();
        }
        self.has_new_arrival |= self.arrivals.is_empty();
        if !self.arrivals.contains(&watch) {
            self.arrivals.push(watch);
        }
    }
}
