//! The one measure of a watch that fires again and again while time stands still.
//!
//! That happens where events accumulate, and while the engine tries one mode after another at an instant. The longer
//! it lasts, the stronger the remedy, as [`Repetition`] lists. Intervals are measured against the watch's own earlier
//! ones, so that a fast relay is judged alike early and late in a run.

use crate::numeric::{Time, ulp};

/// A watch that stays within rounding of zero is repeating if it fires within this share of the run's length. A hop of
/// height `EPSILON` lasts about its square root, and this is well above that.
const SAME_TIME_ON_ZERO: f64 = 1e-6;

/// Intervals are piling up once they have shrunk by this many octaves, which is four digits.
const OCTAVES_TO_PILE_UP: i16 = 13;

/// After this many, half of all digits, they are no longer followed past the last digits of the time. Equations that read
/// the time cannot tell such firings apart.
const OCTAVES_TO_CLOCK: i16 = 26;

/// After this many, they are rounding error beside the first.
const OCTAVES_TO_ROUNDING: i16 = 50;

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
    pub trend: Option<Trend>,
}

/// The intervals between firings since the longest of all, each as the whole part of its base-2 logarithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trend {
    /// That longest one. It may have been a pause of any length, and so sets no scale.
    pub pause: i16,
    pub longest: i16,
    pub shortest: i16,
    /// How often an interval has been the shortest so far. A change of pace does that once or twice.
    pub records: u8,
}

impl Repeats {
    /// For a watch that has been clear of zero since it last fired. Returns whether this is progress, and no piling up.
    #[inline]
    pub fn note_firing(&mut self, now: Time) -> bool {
        let interval = self.last_fired.replace(now).map_or(f64::INFINITY, |last| now.since(last).abs());
        let is_same_time = interval <= Time::RESOLUTION * now.rounded().abs();
        if !is_same_time && interval.is_finite() {
            let octave = octave(interval);
            self.trend = Some(match self.trend {
                Some(Trend { pause, longest, shortest, records }) if octave <= pause => {
                    let records = records.saturating_add(u8::from(octave < shortest));
                    Trend { pause, longest: longest.max(octave), shortest: shortest.min(octave), records }
                }
                _ => Trend { pause: octave, longest: i16::MIN, shortest: octave, records: 0 },
            });
        }
        let is_repeat = is_same_time || self.has_shrunk(interval, OCTAVES_TO_ROUNDING);
        self.count = if is_repeat { self.count + 1 } else { 0 };
        !is_repeat && !self.has_piled_up()
    }

    /// Whether its firings so far have come ever sooner.
    #[inline]
    pub fn has_piled_up(&self) -> bool {
        self.has_shrunk(0.0, OCTAVES_TO_PILE_UP)
    }

    /// For a watch that has not. It repeats unless another has made progress since, and so may be a new cause.
    pub fn note_firing_on_zero(&mut self, now: Time, start: Time, last_progress: Time) {
        let is_alone = self.last_fired.is_some_and(|last| now.since(last).abs() <= now.since(last_progress).abs());
        self.count = if is_alone && self.has_just_fired(now, start) { self.count + 1 } else { 0 };
        self.last_fired = Some(now);
    }

    pub fn has_reached(&self, stage: Repetition) -> bool {
        self.count >= stage as u32
    }

    pub fn has_passed(&self, stage: Repetition) -> bool {
        self.count > stage as u32
    }

    /// Whether it is repeating at this very time.
    pub fn is_repeating(&self, now: Time, start: Time) -> bool {
        self.has_reached(Repetition::Suspect) && self.has_just_fired(now, start)
    }

    /// Whether its firings have been coming ever sooner, and the next would be due about now.
    #[inline]
    pub fn is_piling_up(&self, now: Time) -> bool {
        self.last_fired.is_some_and(|last| self.has_shrunk(now.since(last).abs(), OCTAVES_TO_PILE_UP))
    }

    /// Whether firings that pile up, with one more now, are about to come closer than a `resolution` or the clock allows.
    #[inline]
    pub fn is_about_to_blur(&self, now: Time, resolution: f64) -> bool {
        let (Some(last), Some(trend), true) = (self.last_fired, self.trend, self.is_piling_up(now)) else {
            return false;
        };
        let interval = now.since(last).abs();
        let next = interval * 2f64.powi((i32::from(octave(interval)) - i32::from(trend.shortest)).min(0));
        next < resolution || self.has_shrunk(interval, OCTAVES_TO_CLOCK) && interval < 4.0 * ulp(now.rounded())
    }

    /// Whether an interval is this many octaves below the longest, at the end of a steady decline.
    #[inline]
    fn has_shrunk(&self, interval: f64, octaves: i16) -> bool {
        let least = |trend: Trend| octave(interval).max(trend.shortest);
        self.trend.is_some_and(|trend| trend.records > 2 && least(trend) <= trend.longest.saturating_sub(octaves))
    }

    fn has_just_fired(&self, now: Time, start: Time) -> bool {
        self.last_fired.is_some_and(|last| now.since(last).abs() <= SAME_TIME_ON_ZERO * now.since(start).abs())
    }
}

/// The exponent of a positive float.
fn octave(x: f64) -> i16 {
    (x.to_bits() >> (f64::MANTISSA_DIGITS - 1)) as i16 - (f64::MAX_EXP as i16 - 1)
}
