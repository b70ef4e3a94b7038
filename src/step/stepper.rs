//! What every method has in common.

use super::stall::Stall;
use crate::numeric::{Segment, Time};

/// A step has collapsed if it is this many times shorter than the longest since the last jump. That is rare enough in
/// smooth motion for a costly look at the cause.
pub(super) const COLLAPSE_RATIO: f64 = 1024.0;

/// An integration method, for equations of the kind `F`.
///
/// Its state is explicit: a step depends on the [`Start`] and the [`StepHistory`], and on nothing else. The stepper
/// itself holds only settings and working space. So a restored run takes the same steps, and many runs can share one
/// stepper.
pub(crate) trait Stepper<F> {
    /// Writes the next step into `segment`, and brings the history up to its end.
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall>;

    /// Whether stability, and not accuracy, limits the segment just proposed.
    fn is_stiff(&self, field: &F, history: &StepHistory, segment: &Segment) -> bool;

    /// For a method whose watches are [fitted](Segment::is_sampled): the root of the watch itself within a bracket of
    /// offsets in the segment just proposed, if it has one there.
    fn refine_root(
        &mut self,
        _field: &mut F,
        _start: &Start<'_>,
        _segment: &Segment,
        _watch: usize,
        _bracket: [f64; 2],
    ) -> Option<f64> {
        None
    }
}

/// Where a step begins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start<'a> {
    pub(crate) time: Time,
    /// The states first, then whatever else the system keeps.
    pub(crate) values: &'a [f64],
    /// The largest size of each state at the start of a step that [used them](StepHistory::needs_peaks). May be empty.
    pub(crate) peaks: &'a [f64],
    /// 1 in a forward run, -1 in a backward one.
    pub(crate) way: f64,
    /// The time left to the end of the run or the next timer. A method that samples the rates must not go past it.
    pub(crate) room: f64,
    /// Whether the state or the equations have changed since the last step.
    pub(crate) follows_jump: bool,
    /// Whether the last step that the stepper proposed was this run's. It is not after a restore, or where runs share
    /// the stepper.
    pub(crate) follows_own_step: bool,
    /// Whether anything will be read from inside the step, apart from by the watches.
    pub(crate) needs_interior: bool,
}

impl<'a> Start<'a> {
    /// A start with nothing before it and no end in sight.
    pub(crate) fn after_jump(time: Time, values: &'a [f64], way: f64) -> Self {
        Self {
            time,
            values,
            peaks: &[],
            way,
            room: f64::INFINITY,
            follows_jump: true,
            follows_own_step: false,
            needs_interior: false,
        }
    }

    /// The time after a signed duration, shortened just enough that rounding cannot take it past the room.
    #[inline(always)]
    pub(crate) fn time_within(&self, duration: f64) -> f64 {
        self.time.rounded_after(duration * (1.0 - 2.0 * f64::EPSILON))
    }
}

/// All that a method remembers from one step to the next. Lengths are durations, without a sign.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct StepHistory {
    /// The length of the last step proposed; 0 before the first.
    pub(crate) proposed: f64,
    /// How much of it the run went through before an event ended it.
    pub(crate) used: f64,
    /// The longest step since the last jump. A step far below it has collapsed.
    pub(crate) longest: f64,
    /// The most that the run has gone through of any one step. It is the time scale against which a singular point is
    /// judged, since the steps next to one say nothing of that.
    pub(crate) longest_used: f64,
    /// The method's own estimate of the length of the next step.
    pub(crate) next: f64,
    /// The steps since Runge-Kutta last checked what limits them.
    pub(crate) steps_since_check: u32,
    /// How many checks in a row found that stability does, and not accuracy.
    pub(crate) stiff_checks: u32,
    /// How many steps in a row Taylor could not take, so that Runge-Kutta took them.
    pub(crate) fallback_steps: u32,
    /// How many steps in a row were bridges across a singular point.
    pub(crate) bridges: u32,
    /// How many steps in a row were far shorter than `longest_used`.
    pub(crate) tiny_steps: u32,
    /// How many steps in a row were implicit.
    pub(crate) implicit_steps: u32,
    /// The explicit steps since [`Auto`](super::auto::Auto) last looked whether they are stiff.
    pub(crate) steps_since_look: u32,
    /// How many of its looks in a row found that they are.
    pub(crate) stiff_looks: u32,
}

impl StepHistory {
    /// Asks for a step a quarter as long as the last, whose error within may have misled the engine.
    pub(crate) fn shorten(&mut self) {
        self.next = self.next.min(0.25 * self.proposed);
    }

    /// Whether the next step is likely to read the [peaks](Start::peaks).
    #[inline]
    pub(crate) fn needs_peaks(&self) -> bool {
        self.implicit_steps > 0
    }

    /// The length of a step in smooth motion. Before the first there is nothing to go by but the unit of time.
    pub(crate) fn ordinary_step(&self) -> f64 {
        Some(self.longest_gone_through().max(self.longest)).filter(|&step| step > 0.0).unwrap_or(1.0)
    }

    /// [`longest_used`](Self::longest_used), with the last step counted.
    #[inline]
    pub(super) fn longest_gone_through(&self) -> f64 {
        self.longest_used.max(self.used)
    }

    /// Records the segment that a method has just proposed.
    #[inline]
    pub(super) fn note_proposal(&mut self, start: &Start<'_>, segment: &Segment) {
        self.longest_used = self.longest_gone_through();
        self.proposed = segment.length * segment.scale.abs();
        self.longest = if start.follows_jump { self.proposed } else { self.longest.max(self.proposed) };
    }
}
