//! What takes over where a method cannot step.
//!
//! A model runs on `WithBridge<WithFallback>`: Taylor where there is a series, DOP853 over a stretch where there is
//! none, and a [bridge](super::bridge) across a single point that neither can pass. The Runge-Kutta methods have the
//! bridge alone. All three estimate their errors.

use super::bridge::{Bridge, SHORTEST_HORIZON};
use super::field::Field;
use super::runge_kutta::{Dop853, RungeKutta};
use super::stall::Stall;
use super::stepper::{Start, StepHistory, Stepper};
use super::taylor::{SeriesField, Taylor};
use crate::numeric::{Segment, ulp};

/// Taylor takes over again once its step is this share of the last one by Runge-Kutta. Where its series are sound, its
/// steps are the longer ones.
const TAKE_OVER_AT: f64 = 0.5;

/// A run that begins with no series starts with a step this short. The error of a step is relative to the states at its
/// end, so one that is far longer than the whole run would be too coarse where that ends. For the same reason, a later
/// stretch starts with a step no longer than one that the run has gone through.
const FIRST_STEP_IN_ULPS: f64 = 65536.0;

/// The factor by which the first step of a stretch may outgrow the last by Taylor.
const STEP_GROWTH: f64 = 8.0;

/// Steps that close in on a singular point each cover a fixed share of the way there, so this many of them cross it.
const STEPS_PER_BRIDGE: f64 = 256.0;

/// Steps that have shrunk by this factor with no bridge in reach are taken to end in a blow-up. It is far below
/// rounding, because a neuron's spike and the like are legitimately followed through many orders of magnitude.
const DEEPEST_COLLAPSE: f64 = 1e-64;

/// Steps may be hovering around an equilibrium if this many in a row are below this share of the longest.
const FEWEST_TINY_STEPS: u32 = 48;
const TINY_STEP: f64 = 1.0 / 4096.0;

/// The Taylor method, with Runge-Kutta for the stretches that have no series.
#[derive(Clone, Debug)]
pub(crate) struct WithFallback {
    pub taylor: Taylor,
    runge_kutta: Box<RungeKutta<Dop853>>,
}

impl WithFallback {
    pub fn new(taylor: Taylor, runge_kutta: RungeKutta<Dop853>) -> Self {
        Self { taylor, runge_kutta: Box::new(runge_kutta) }
    }

    #[cold]
    fn fall_back(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        let is_continued = history.fallback_steps > 0;
        // Like a Taylor step, this one does not depend on where the run is to end, or on what is recorded.
        let start = Start {
            room: f64::INFINITY,
            needs_interior: true,
            follows_own_step: start.follows_own_step && is_continued,
            ..*start
        };
        if !is_continued {
            let first_step = (FIRST_STEP_IN_ULPS * ulp(start.time.rounded())).max(SHORTEST_HORIZON);
            let longest_seen = history.longest_gone_through().max(first_step);
            // It may outgrow the steps since the last jump, which may all have been stuck.
            let longest = history.longest.max(STEP_GROWTH * history.proposed);
            history.next = if history.longest > 0.0 { longest.min(longest_seen) } else { first_step };
            history.stiff_checks = 0;
        }
        self.runge_kutta.propose(field, &start, history, segment)?;
        history.fallback_steps = history.fallback_steps.saturating_add(1);
        Ok(())
    }
}

impl<'a, F: SeriesField<'a>> Stepper<F> for WithFallback {
    #[inline]
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        // A Taylor step that is offered to end a stretch may be turned down, and must then leave no trace.
        let before = (history.fallback_steps > 0 && !start.follows_jump).then_some(*history);
        let least = before.map_or(0.0, |before| TAKE_OVER_AT * before.proposed);
        let next = history.next;
        if field.has_series()
            && self.taylor.propose(field, start, history, segment, least)?
            && history.proposed >= least
        {
            history.fallback_steps = 0;
            return Ok(());
        }
        // A stretch that goes on after a jump keeps its step, which Taylor has overwritten with its scale.
        *history = before.unwrap_or(StepHistory { next, ..*history });
        self.fall_back(field, start, history, segment)
    }

    fn is_stiff(&self, field: &F, history: &StepHistory, segment: &Segment) -> bool {
        match history.fallback_steps {
            0 if history.bridges > 0 || !field.has_series() => false,
            0 => self.taylor.is_stiff(field.expansion(), segment),
            _ => self.runge_kutta.is_stiff(field, history, segment),
        }
    }

    fn refine_root(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        bracket: [f64; 2],
    ) -> Option<f64> {
        self.runge_kutta.refine_root(field, start, segment, watch, bracket)
    }
}

/// A method, with a bridge for the points at which it stalls or its steps dwindle.
#[derive(Clone, Debug)]
pub(crate) struct WithBridge<S> {
    pub method: S,
    bridge: Box<Bridge>,
}

impl<S> WithBridge<S> {
    pub fn new(method: S, tolerance: f64, counts: [usize; 2]) -> Self {
        Self { method, bridge: Box::new(Bridge::new(tolerance, counts)) }
    }

    #[inline(always)]
    fn step_or_bridge<F: Field>(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall>
    where
        S: Stepper<F>,
    {
        if let Err(stall) = self.method.propose(field, start, history, segment) {
            return self.bridge.cross(stall, field, start, history, segment);
        }
        // Near zero, floats can resolve ever shorter steps, so a method may close in on a point and never stall.
        let length = STEPS_PER_BRIDGE * history.proposed;
        if length < f64::EPSILON * history.longest && length < start.room {
            let is_last_resort = history.proposed < DEEPEST_COLLAPSE * history.longest;
            match self.bridge.cut_short(length, is_last_resort, field, start, history, segment) {
                Ok(()) => return Ok(()),
                Err(stall) if is_last_resort => return Err(stall),
                Err(_) => {}
            }
        }
        history.bridges = 0;
        Ok(())
    }
}

impl<F: Field, S: Stepper<F>> Stepper<F> for WithBridge<S> {
    #[inline]
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        self.step_or_bridge(field, start, history, segment)?;
        let is_tiny = history.proposed < TINY_STEP * history.longest_used;
        history.tiny_steps = if is_tiny { history.tiny_steps.saturating_add(1) } else { 0 };
        // The search is costly, so it is made ever more rarely. Three in a row meet each phase of a chatter.
        if history.tiny_steps >= FEWEST_TINY_STEPS && (history.tiny_steps / 3).is_power_of_two() {
            self.bridge.settle(field, start, history, segment);
        }
        Ok(())
    }

    fn is_stiff(&self, field: &F, history: &StepHistory, segment: &Segment) -> bool {
        self.method.is_stiff(field, history, segment)
    }

    fn refine_root(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        bracket: [f64; 2],
    ) -> Option<f64> {
        self.method.refine_root(field, start, segment, watch, bracket)
    }
}
