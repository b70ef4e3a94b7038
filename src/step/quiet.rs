//! A short way through the Taylor steps in which nothing happens.
//!
//! Most steps are like the one before, pass every check at first sight, and come near no zero of a watch. One
//! [survey](super::Survey) of the series shows that, and gives the state at the end. Such a step is *quiet*: it leaves the
//! run, bit for bit, as proposing, scanning and moving would have. Any other step goes that full way, from the same series.

use super::auto;
use super::method::ModelStepper;
use super::stepper::StepHistory;
use super::taylor::{Expansion, Limits, SeriesField, Taylor};
use crate::numeric::{Segment, Time};

/// The series with which the next step will begin.
#[derive(Clone, Copy)]
pub(crate) struct NextSeries<'a> {
    pub expansion: &'a Expansion,
    pub limits: Limits,
}

impl ModelStepper {
    /// Loads the constants of the next step into the segment. None unless that is a Taylor step which its series limit.
    #[inline]
    pub fn next_series<'a>(
        &self,
        field: &mut impl SeriesField<'a>,
        follows_jump: bool,
        history: &StepHistory,
        segment: &mut Segment,
    ) -> Option<NextSeries<'a>> {
        let taylor = self.taylor().filter(|_| field.has_series())?;
        let expansion = field.expansion();
        if (history.implicit_steps | history.fallback_steps | history.stiff_looks) > 0 || expansion.controls.is_empty()
        {
            return None;
        }
        field.load_constants(segment, follows_jump);
        Some(NextSeries { expansion, limits: taylor.limits })
    }
}

impl StepHistory {
    /// Whether no method would take a closer look at a step of this length, for a system with this many states.
    #[inline]
    pub(crate) fn allows_quiet(&self, time: Time, step: f64, states: usize) -> bool {
        Taylor::is_ordinary(self, time, step) & !self.is_look_next(states)
    }

    /// Whether this is one of the few steps that get a closer look as a matter of course.
    #[inline]
    pub(super) fn is_look_next(&self, states: usize) -> bool {
        self.steps_since_look + 1 >= auto::steps_per_look(states)
    }

    /// Records a quiet step, which the run has gone through.
    #[inline]
    pub(crate) fn note_quiet(&mut self, scale: f64, step: f64) {
        let greater = |a: f64, b: f64| if a > b { a } else { b };
        (self.longest_used, self.longest) = (greater(self.longest_used, self.used), greater(self.longest, step));
        (self.proposed, self.used, self.next) = (step, step, scale);
        (self.bridges, self.tiny_steps, self.steps_since_look) = (0, 0, self.steps_since_look + 1);
    }
}
