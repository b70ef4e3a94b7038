//! What the engine asks of a system, job by job.

use super::conditions::Truth;
use super::fault::Labels;
use super::schedule::Timer;
use super::side::Side;
use super::state::{ClosedGap, RunState};
use super::transition::Draft;
use super::watch::{Crossing, Watch};
use crate::error::Result;
use crate::model::Values;
use crate::numeric::Segment;
use crate::record::Impulse;
use crate::step::{NextSeries, Stall, Start, StepHistory};

/// A hybrid system with its method. It keeps nothing of a run but caches, so many runs can share it.
pub(crate) trait System: Flow + Watches + Events + Guards + Labels {}

impl<T: Flow + Watches + Events + Guards + Labels> System for T {}

/// The smooth motion: a [`Stepper`](crate::step::Stepper), joined to the equations of the present mode.
pub(crate) trait Flow {
    /// Sets the states and the mode as they are at the start, given the time and the params.
    fn initialise(&mut self, values: &mut Values) -> Result<()>;
    /// The next step will start from these values, which belong to another run or another time.
    fn take_up(&mut self, _values: &Values) {}
    fn propose(&mut self, start: &Start<'_>, history: &mut StepHistory, segment: &mut Segment) -> Result<(), Stall>;
    /// See [`ModelStepper::next_series`](crate::step::ModelStepper::next_series).
    fn next_series(
        &mut self,
        _values: &Values,
        _follows_jump: bool,
        _history: &StepHistory,
        _segment: &mut Segment,
    ) -> Option<NextSeries<'_>> {
        None
    }
    fn is_stiff(&mut self, values: &Values, history: &StepHistory, segment: &Segment) -> bool;
    fn refine_root(&mut self, start: &Start<'_>, segment: &Segment, watch: usize, bracket: [f64; 2]) -> Option<f64>;
}

/// The functions that are watched, and how exact they are.
pub(crate) trait Watches {
    /// Their number never changes, but their roles depend on the mode.
    fn watches(&self) -> &[Watch];
    /// How far its own rounding can move a watch at some values.
    fn rounding(&mut self, watch: usize, values: &Values) -> f64;
    /// The same with the effect of these errors in the states, if that can be known.
    fn error(&mut self, _watch: usize, _values: &Values, _state_errors: &[f64]) -> Option<f64> {
        None
    }
    /// Whether the equations give a switch's function a rate of zero at some values.
    fn is_still(&mut self, _watch: usize, _values: &Values) -> bool {
        false
    }
    /// Whether a switch whose function stands still within the band has truly arrived on zero, and can stay there.
    fn rests_on_zero(&mut self, _watch: usize, _values: &Values, _side: &Side, _follows_jump: bool) -> bool {
        false
    }
}

/// The user's events. A surface counts as one, for its conditions.
pub(crate) trait Events {
    /// Whether the equations may read data that a callback can change unseen. Every firing then ends the step.
    const IS_OPAQUE: bool = false;

    fn event_names(&self) -> &[String];
    /// In the order of their events.
    fn timers(&mut self, values: &Values) -> Result<Vec<Timer>>;
    fn is_enabled(&mut self, event: usize, run: &RunState) -> Result<bool>;
    fn stops(&mut self, event: usize, run: &RunState) -> Result<bool>;
    fn cooldown(&mut self, _event: usize, _values: &Values) -> Result<f64> {
        Ok(0.0)
    }
    fn is_delayed(&self, event: usize) -> bool;
    /// That of an event that [is delayed](Self::is_delayed).
    fn delay(&mut self, event: usize, values: &Values) -> Result<f64>;
    /// The events that fire when a condition turns true, in order.
    fn condition_events(&self) -> &[usize] {
        &[]
    }
    /// Those of them whose conditions read the side of a watch.
    fn conditions_on(&self, _watch: usize) -> &[usize] {
        &[]
    }
    /// Whether one of them fires if its condition holds at the start.
    fn fires_at_start(&self, _event: usize) -> bool {
        false
    }
    /// Writes both views of each condition, and keeps those of the `arrivals` that are still on zero. The draft is dropped.
    fn evaluate_conditions(
        &mut self,
        _draft: &mut Draft<'_>,
        _arrivals: &mut Vec<usize>,
        _truths: &mut Vec<Truth>,
    ) -> Result<()> {
        Ok(())
    }
    /// Whether an event assigns only to states that stand still, and that nothing reads during a step.
    fn only_tallies(&self, _event: usize) -> bool {
        false
    }
    /// Makes an event's assignments.
    fn fire(&mut self, event: usize, draft: &mut Draft<'_>) -> Result<()>;
    /// Appends the watches of the event functions that an event's assignments can change.
    fn moved_by(&self, event: usize, watches: &mut Vec<usize>);
    /// The function of such a watch at any values, whatever their mode.
    fn function(&mut self, watch: usize, values: &Values) -> f64;
}

/// The transitions of surfaces and switches. The defaults suit a system that has none.
#[expect(unused_variables, reason = "the names describe the arguments")]
pub(crate) trait Guards {
    fn has_guards(&self) -> bool {
        false
    }
    /// Picks the mode from the state alone, as a run begins or turns around.
    fn begin(&mut self, draft: &mut Draft<'_>) {}
    /// Brings the mode in line with the state after a jump.
    fn follow_jump(&mut self, draft: &mut Draft<'_>) -> Result<()> {
        Ok(())
    }
    /// Whether a contact or a slide holds, from which each step drifts a little.
    fn is_constrained(&self) -> bool {
        false
    }
    fn remove_drift(&mut self, draft: &mut Draft<'_>) -> Result<()> {
        Ok(())
    }
    /// Looks for a mode in which the equations are defined, where in this one they are not.
    fn leave_undefined_mode(&mut self, draft: &mut Draft<'_>) {}
    /// For a switch or an invariant.
    fn cross_switch(&mut self, crossing: Crossing, draft: &mut Draft<'_>) -> Result<()> {
        Ok(())
    }
    /// Slides along all the switches among these watches. Returns whether that holds the motion.
    fn slide_together(&mut self, watches: &[usize], draft: &mut Draft<'_>) -> Result<bool> {
        Ok(false)
    }
    fn cross_gap(&mut self, crossing: Crossing, draft: &mut Draft<'_>) -> Result<GapVerdict> {
        Ok(GapVerdict::Passes)
    }
    /// Turns a list of watches that are near zero into that of the gaps that an impact could involve, in order.
    fn closed_gaps(&mut self, run: &RunState, gaps: &mut Vec<ClosedGap>) -> Result<()> {
        Ok(())
    }
    /// Bounces a body off a gap of the chain of impacts, if it approaches.
    fn strike(&mut self, gap: ClosedGap, draft: &mut Draft<'_>) -> Option<(usize, Result<Impact>)> {
        None
    }
    /// Lays the bodies on the gaps of the chain that they are not leaving. If it collapsed, also on those still being struck.
    fn end_impacts(&mut self, has_collapsed: bool, draft: &mut Draft<'_>) -> Result<()> {
        Ok(())
    }
}

/// What a gap that closes comes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum GapVerdict {
    /// The surface's condition is false, and it lets the body through.
    Passes,
    /// There is no impact: the body rests on it, or was only behind it by rounding.
    Rests,
    Strikes,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Impact {
    pub impulse: Impulse,
    /// The speed of approach as the square root of an energy, so that gaps in any units can be compared.
    pub approach: f64,
    /// One less the restitution.
    pub loss: f64,
    /// Whether the body leaves at a speed that is more than rounding error.
    pub rebounds: bool,
}
