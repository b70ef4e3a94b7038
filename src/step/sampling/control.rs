//! The length of the next attempt.

use crate::numeric::rough_exp2;
use crate::step::field::Quantity;
use crate::step::stepper::{Start, StepHistory};

/// The next step aims at 0.8 of the longest that would pass, so that few are rejected. Logarithms here are to base 2.
const LOG_SAFETY: f64 = -0.32;

/// The most by which a step may outgrow the last, or fall short of one that was rejected.
const LOG_GROWTH: f64 = 3.0;

/// An attempt that meets NaN or infinity counts as four times too long. It gives no better hint.
const LOG_OVERSHOOT_IF_UNDEFINED: f64 = 2.0;

/// The first step is this share of one unit of time, or of a shorter run. A guess that is too short costs a few steps.
/// One that is far too long could hide a watch's detail.
const FIRST_STEP: f64 = 1.0 / 1024.0;

/// After an event has cut a step short, the next may be this many times the part that was used. Errors scale with the
/// step, so it has to follow bounces that get ever shorter.
const GROWTH_AFTER_EVENT: f64 = 4.0;

/// With room for less than this many steps, two equal ones are taken, so that the last is no sliver.
const ROOM_FOR_FULL_STEP: f64 = 1.5;

/// The error of an attempt, as the factor by which it was too long, and the quantity with the largest share in it.
#[derive(Clone, Copy, Debug)]
pub(in crate::step) struct ErrorEstimate {
    pub culprit: Quantity,
    /// The base-2 logarithm of the step over the longest that would pass.
    pub log_overshoot: f64,
    /// Whether the attempt met NaN or infinity.
    pub is_undefined: bool,
}

impl ErrorEstimate {
    pub const NONE: Self = Self { culprit: Quantity::State(0), log_overshoot: f64::NEG_INFINITY, is_undefined: false };

    /// From the logarithm of an error over the tolerance, which grows as this `power` of the step.
    #[inline]
    pub fn new(culprit: Quantity, log_excess: f64, power: f64) -> Self {
        Self { culprit, log_overshoot: log_excess * power.recip(), is_undefined: false }
    }

    /// For an attempt of which only a share can stand.
    pub fn too_long(culprit: Quantity, share: f64) -> Self {
        Self { culprit, log_overshoot: -share.log2(), is_undefined: false }
    }

    pub fn undefined(culprit: Quantity) -> Self {
        Self { culprit, log_overshoot: LOG_OVERSHOOT_IF_UNDEFINED, is_undefined: true }
    }

    #[inline]
    pub fn fails(self) -> bool {
        self.log_overshoot > 0.0
    }

    /// Whether it is too long by more than a step can grow, so that its error is not the smooth one of the last.
    #[inline]
    pub fn fails_grossly(self) -> bool {
        self.log_overshoot > LOG_GROWTH
    }

    #[inline]
    pub fn or_worse(self, other: Self) -> Self {
        if other.log_overshoot > self.log_overshoot { other } else { self }
    }

    /// Whether the step could not be doubled.
    pub fn is_near_limit(self) -> bool {
        self.log_overshoot > -1.0
    }

    /// What to multiply the step by.
    #[inline]
    pub fn factor(self) -> f64 {
        rough_exp2((LOG_SAFETY - self.log_overshoot).clamp(-LOG_GROWTH, LOG_GROWTH))
    }
}

/// The step to try, were there room for it.
#[inline]
pub(in crate::step) fn plan(start: &Start<'_>, history: &StepHistory) -> f64 {
    if history.next == 0.0 {
        start.room.min(1.0) * FIRST_STEP
    } else if start.follows_jump && history.used > 0.0 && history.used < history.proposed {
        history.next.min((GROWTH_AFTER_EVENT * history.used).max(history.proposed / GROWTH_AFTER_EVENT))
    } else {
        history.next
    }
}

/// The most by which the next step may outgrow the one that was `planned`: twice as much as that outgrew the last.
///
/// An estimate is a difference, and may be small by chance. If that made a steady step far too long, a second such chance
/// would let it pass.
#[inline]
pub(in crate::step) fn most_growth(start: &Start<'_>, history: &StepHistory, planned: f64) -> f64 {
    if start.follows_jump { f64::INFINITY } else { 2.0 * (planned / history.proposed).max(1.0) }
}

/// Ends on time, without leaving a sliver for the last step.
#[inline]
pub(in crate::step) fn fit_into(room: f64, step: f64) -> f64 {
    match room {
        _ if room >= ROOM_FOR_FULL_STEP * step => step,
        _ if room > step => 0.5 * room,
        _ => room,
    }
}
