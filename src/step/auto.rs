//! An explicit method that hands over to Radau for as long as the problem is stiff.
//!
//! Now and then it looks whether stability limits the explicit steps. If that lasts, Radau tries one far longer step, and
//! takes over only if that passes. So a run that gains nothing from Radau has the very digits of the explicit method.

use super::radau::{Radau, StiffField};
use super::stall::Stall;
use super::stepper::{Start, StepHistory, Stepper};
use crate::model::{Method, Settings};
use crate::numeric::Segment;

/// A look costs about as much as a step of a small model.
const STEPS_PER_LOOK: u32 = 64;

/// From this many states on, looks come after this many steps. Each explicit step that is wasted then costs far more.
const LARGE_SYSTEM: (usize, u32) = (512, 4);

/// Radau is tried after this many looks in a row have found stiffness, and again each time that their number doubles.
const FEWEST_STIFF_LOOKS: u32 = 2;

/// Failed trials come no more rarely than once in this many looks, where they cost next to nothing.
const MOST_LOOKS_PER_TRIAL: u32 = 32;

/// Radau's first step is this many explicit ones, which is about what it costs.
const FIRST_GAIN: f64 = 16.0;

/// Radau hands back once its step times the fastest rate is below this. Stability allows an explicit step 6 to 12.
const LEAST_STIFFNESS: f64 = 32.0;

/// It measures that once in this many steps, in which those can grow from the length of the first.
const STEPS_PER_MEASURE: u32 = 4;

/// Radau's tolerance is no tighter than this, where its rounding errors would begin to cost steps.
const TIGHTEST_TOLERANCE: f64 = 1e-13;

#[derive(Clone, Debug)]
pub(crate) struct Auto<E> {
    pub explicit: E,
    /// Whether the user has left the choice to this, and not named the explicit method.
    may_hand_over: bool,
    tolerance: f64,
    settings: Settings,
    /// Made when it is first tried.
    radau: Option<Box<Radau>>,
}

impl<E> Auto<E> {
    /// `method` is the one that the user chose.
    pub fn new(explicit: E, method: Method, tolerance: f64, settings: &Settings) -> Self {
        let (may_hand_over, tolerance) = (method == Method::Auto, tolerance.max(TIGHTEST_TOLERANCE));
        Self { explicit, may_hand_over, tolerance, settings: *settings, radau: None }
    }

    fn radau(&mut self, field: &impl StiffField) -> &mut Radau {
        let counts = [field.state_count(), field.watch_count()];
        self.radau.get_or_insert_with(|| Box::new(Radau::new(self.tolerance, &self.settings, counts)))
    }

    /// Returns whether Radau has proposed the step.
    #[inline(never)]
    fn step_implicitly(
        &mut self,
        field: &mut impl StiffField,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> bool {
        if !self.may_hand_over {
            // The run comes from a checkpoint.
            hand_back(history);
            return false;
        }
        // Like a Taylor step, that of a model does not depend on where the run is to end.
        let start = &Start { room: if field.is_opaque() { start.room } else { f64::INFINITY }, ..*start };
        let (radau, before) = (self.radau(field), *history);
        let has_stepped = match before.implicit_steps {
            0 => radau.try_once(field, start, history, FIRST_GAIN * before.proposed, segment),
            // The explicit method knows more ways past a singular point.
            _ => radau.propose(field, start, history, segment).is_ok(),
        };
        let is_measured =
            history.implicit_steps.is_multiple_of(STEPS_PER_MEASURE) && history.proposed < 0.5 * start.room;
        if has_stepped && !(is_measured && radau.stiffness() < LEAST_STIFFNESS) {
            (history.fallback_steps, history.stiff_checks, history.stiff_looks) = (0, 0, 0);
            return true;
        }
        if before.implicit_steps > 0 {
            let shortest = history.next.min(before.next);
            *history = StepHistory { next: shortest, ..before };
            hand_back(history);
        } else {
            *history = before;
        }
        false
    }

    /// Counts the looks in a row that find stiffness. Where events cut the steps short, that holds nothing back.
    #[cold]
    fn look<F>(&self, field: &F, was_step_used: bool, history: &mut StepHistory, segment: &Segment)
    where
        E: Stepper<F>,
    {
        history.steps_since_look = 0;
        let is_stiff = was_step_used && self.explicit.is_stiff(field, history, segment);
        history.stiff_looks = if is_stiff { history.stiff_looks.saturating_add(1) } else { 0 };
    }
}

#[inline]
pub(super) fn steps_per_look(states: usize) -> u32 {
    if states < LARGE_SYSTEM.0 { STEPS_PER_LOOK } else { LARGE_SYSTEM.1 }
}

/// Whether the last step was looked at, and a trial is due.
#[inline]
fn is_trial_due(history: &StepHistory) -> bool {
    let looks = history.stiff_looks;
    looks >= FEWEST_STIFF_LOOKS
        && history.steps_since_look == 0
        && (looks.is_power_of_two() || looks.is_multiple_of(MOST_LOOKS_PER_TRIAL))
}

/// Explicit steps are shorter by nature, and must not seem to have collapsed beside the implicit ones.
fn hand_back(history: &mut StepHistory) {
    let step = history.next.min(history.proposed) / FIRST_GAIN;
    *history = StepHistory {
        proposed: step,
        used: step,
        longest: step,
        next: step,
        longest_used: history.longest_gone_through(),
        ..StepHistory::default()
    };
}

impl<F: StiffField, E: Stepper<F>> Stepper<F> for Auto<E> {
    #[inline]
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        if (history.implicit_steps > 0 || is_trial_due(history) && self.may_hand_over)
            && self.step_implicitly(field, start, history, segment)
        {
            return Ok(());
        }
        let was_step_used = history.used >= 0.5 * history.proposed;
        self.explicit.propose(field, start, history, segment)?;
        history.steps_since_look += 1;
        if history.steps_since_look >= steps_per_look(field.state_count()) {
            self.look(field, was_step_used, history, segment);
        }
        Ok(())
    }

    fn is_stiff(&self, field: &F, history: &StepHistory, segment: &Segment) -> bool {
        history.implicit_steps == 0 && self.explicit.is_stiff(field, history, segment)
    }

    /// Any method that samples can do this for the segment of any other.
    fn refine_root(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        bracket: [f64; 2],
    ) -> Option<f64> {
        self.explicit.refine_root(field, start, segment, watch, bracket)
    }
}
