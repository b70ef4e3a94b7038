//! What the engine remembers of each watch. It takes the place of a cooldown.

use serde::{Deserialize, Serialize};

use crate::numeric::Time;

/// Firings that come within this share of the run's length of each other make no progress in time.
const TIME_RESOLUTION: f64 = 4.0 * f64::EPSILON;

/// Firings that stay within rounding of zero belong to one burst if they come within this share. A longer pause was
/// a contact or a slide, and what ends it has a new cause.
const BURST: f64 = 1e-6;

/// A watch that fires this often in a row without progress has accumulated: a body rests, and an event is Zeno.
pub(crate) const SETTLED_STREAK: u32 = 8;

/// Where a watch is, relative to the band of rounding error around zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stance {
    /// The side that it is on, or has just crossed to. 0 if it has been on zero from the first.
    pub sign: i8,
    /// Whether it has been outside the band since it got there.
    pub is_clear: bool,
    /// Whether the event that it fired sent it back, and it has yet to come clear.
    pub is_rebounding: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Side {
    pub(crate) stance: Stance,
    /// Rounding error from earlier steps, kept while the watch stays within it; else 0. A value of 1e-17 looks exact
    /// by itself, but is noise if it is what remains of a fall from 1.
    pub(crate) slack: f64,
    /// The rate at which it last crossed zero, until it is clear again; 0 if it only grazed.
    pub(crate) arrival_rate: f64,
    pub(crate) last_fired: Option<Time>,
    /// How many times in a row it has fired without progress.
    pub(crate) streak: u32,
}

impl Side {
    /// Puts the watch on zero, about to leave to one side.
    pub(crate) fn leave_to(&mut self, sign: i8) {
        self.stance = Stance { sign, is_clear: false, is_rebounding: false };
    }

    /// Whether the watch may be within rounding of zero.
    pub(crate) fn is_near_zero(&self) -> bool {
        self.slack > 0.0 || !self.stance.is_clear
    }

    /// `was_clear` is whether the watch got away from zero since it last fired.
    pub(crate) fn note_firing(&mut self, now: Time, start: Time, was_clear: bool) {
        let is_stalled = self.has_fired_within(if was_clear { TIME_RESOLUTION } else { BURST }, now, start);
        self.streak = if is_stalled { self.streak + 1 } else { 0 };
        self.last_fired = Some(now);
    }

    /// Whether it is firing again and again at this instant, or piling up toward it.
    pub(crate) fn is_stalled(&self, now: Time, start: Time) -> bool {
        self.streak > 1 && self.has_fired_within(BURST, now, start)
    }

    fn has_fired_within(&self, share: f64, now: Time, start: Time) -> bool {
        self.last_fired.is_some_and(|last| now.since(last).abs() <= share * now.since(start).abs())
    }
}
