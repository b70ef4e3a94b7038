//! The one measure of a watch that fires again and again while time stands still.
//!
//! That happens where bounces accumulate, and while the engine tries one mode after another at an instant. The longer
//! it lasts, the stronger the remedy, as [`Repetition`] lists.

use crate::numeric::Time;

/// Firings that come within this share of the run's length of each other are at one time, to rounding.
const SAME_TIME: f64 = 4.0 * f64::EPSILON;

/// The same for a watch that stayed within rounding of zero between them. A hop of height `EPSILON` lasts about its
/// square root, and this is well above that. A longer pause was a contact or a slide, and what ends it is new.
const SAME_TIME_ON_ZERO: f64 = 1e-6;

/// How far a watch has gone in repeating itself. Each value is the number of repeats at which that stage begins.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Repetition {
    /// One repeat is the usual way in which a switch finds that it slides. More make a watch a suspect.
    Suspect = 2,
    /// More than any ordinary instant takes. A body comes to rest, an event is Zeno, and modes change one at a time.
    Stuck = 8,
    /// Changing one at a time has had twice as long again. The switches spiral in, and may slide together.
    Accumulated = 24,
    /// Sliding together has not helped either. No mode holds, and the run fails.
    Hopeless = 64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Repeats {
    pub last_fired: Option<Time>,
    /// How many times in a row the watch has fired without progress in time.
    pub count: u32,
}

impl Repeats {
    /// `was_clear` is whether the watch got away from zero since it last fired.
    pub fn note_firing(&mut self, now: Time, start: Time, was_clear: bool) {
        let is_repeat = self.has_fired_within(if was_clear { SAME_TIME } else { SAME_TIME_ON_ZERO }, now, start);
        *self = Self { last_fired: Some(now), count: if is_repeat { self.count + 1 } else { 0 } };
    }

    pub fn has_reached(&self, stage: Repetition) -> bool {
        self.count >= stage as u32
    }

    pub fn has_passed(&self, stage: Repetition) -> bool {
        self.count > stage as u32
    }

    /// Whether it is repeating at this very time.
    pub fn is_repeating(&self, now: Time, start: Time) -> bool {
        self.has_reached(Repetition::Suspect) && self.has_fired_within(SAME_TIME_ON_ZERO, now, start)
    }

    fn has_fired_within(&self, share: f64, now: Time, start: Time) -> bool {
        self.last_fired.is_some_and(|last| now.since(last).abs() <= share * now.since(start).abs())
    }
}
