//! What the engine asks of a system.

use std::sync::Arc;

use super::motion::Motion;
use super::scan::Approach;
use super::timers::Timer;
use crate::error::Result;
use crate::model::{Direction, Names, Settings};
use crate::numeric::Segment;
use crate::record::EventFunctions;
use crate::step::{Quantity, Stall, Start, StepHistory};

/// A function whose zeros the engine finds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watch {
    pub(crate) role: Role,
    /// Whether a crossing is placed where the function is clear of zero on the far side, rather than on zero.
    pub(crate) is_late: bool,
    /// Whether a crossing is likely to change the motion, so that the search need not look past it.
    pub(crate) ends_step: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Fires an event, by its index, in one direction or both.
    Event(usize, Option<Direction>),
    /// Must not turn negative. Crossings go to [`Dynamics::cross_gaps`].
    Gap,
    /// Changes the equations when it leaves its side. Crossings go to [`Dynamics::cross_switches`].
    Switch,
}

impl Role {
    /// Whether a crossing to this side matters, in a run that goes the way of `scale`.
    pub(super) fn wants(self, sign: i8, scale: f64) -> bool {
        match self {
            Self::Event(_, Some(direction)) => (direction == Direction::Rising) == (f64::from(sign) * scale > 0.0),
            Self::Event(_, None) | Self::Switch => true,
            Self::Gap => sign < 0,
        }
    }
}

/// A crossing of a gap or a switch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crossing {
    pub(crate) watch: usize,
    /// The side that it goes to.
    pub(crate) sign: i8,
    pub(crate) approach: Approach,
}

/// What came of the crossings of some gaps or switches.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Guards {
    Handled,
    /// These watches accumulate, and nothing says what comes after.
    Zeno(Vec<usize>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Impact {
    pub(crate) event: usize,
    pub(crate) stops: bool,
}

/// A system with its method. All that changes during a run is kept in the [`Motion`], so that it can be saved.
///
/// The *values* are the states, the time, the params, and then whatever else the system keeps.
pub(crate) trait Dynamics {
    fn names(&self) -> &Arc<Names>;

    fn settings(&self) -> &Settings;

    /// A hash of the equations and the events that is the same in every process and release.
    fn fingerprint(&self) -> u64;

    /// The rates at some values, for a system whose fingerprint cannot cover them.
    fn sample_rates(&self, _values: &[f64]) -> Vec<f64> {
        Vec::new()
    }

    fn surface_count(&self) -> usize {
        0
    }

    /// The values before a run, of which only the params count.
    fn blank_values(&self) -> Vec<f64>;

    /// Sets every value but the time and the params as it is at the start.
    fn initialise(&mut self, values: &mut [f64]) -> Result<()>;

    /// The timers, in the order of their events.
    fn timers(&mut self, values: &[f64]) -> Result<Vec<Timer>>;

    /// The watches in the current mode. Their number never changes.
    fn watches(&self) -> &[Watch];

    /// Names a watch in an error: "the event `ground`".
    fn describe_watch(&self, watch: usize) -> String;

    /// The name of a watch's event, surface or switch.
    fn watch_name(&self, watch: usize) -> &str;

    /// The event functions, for figures to draw.
    fn event_functions(&self, _values: &[f64]) -> Option<Arc<dyn EventFunctions>> {
        None
    }

    /// Sets the sides of the gaps and switches, as a run begins or turns around.
    fn begin(&mut self, _motion: &mut Motion) {}

    /// Called before each step. After a jump, brings branches and contacts in line with the state.
    fn prepare(&mut self, _motion: &mut Motion) -> Result<()> {
        Ok(())
    }

    /// Called when the equations are undefined where a step is to begin. Returns whether it has changed to a mode or a
    /// branch in which they may not be.
    fn leave_undefined_branch(&mut self, _motion: &mut Motion) -> bool {
        false
    }

    /// Forgets whatever was derived from values that have since been replaced.
    fn restore(&mut self, _values: &[f64]) {}

    fn propose(&mut self, start: &Start<'_>, pace: &mut StepHistory, segment: &mut Segment) -> Result<(), Stall>;

    /// Whether the segment just proposed is limited by stability and not by accuracy.
    fn looks_stiff(&mut self, pace: &StepHistory, segment: &Segment) -> bool;

    /// How far rounding can move a watch at the start of the segment just proposed.
    fn rounding(&mut self, watch: usize, values: &[f64]) -> f64;

    /// The error of a watch at some values, from its own rounding and from these errors in the states, if that is known.
    fn propagate_errors(&mut self, _watch: usize, _values: &[f64], _state_errors: &[f64]) -> Option<f64> {
        None
    }

    /// Where a watch's polynomial is only a fit, the root of the function itself within a bracket of offsets.
    fn refine_root(
        &mut self,
        _start: &Start<'_>,
        _segment: &Segment,
        _watch: usize,
        _bracket: [f64; 2],
    ) -> Option<f64> {
        None
    }

    /// Whether the equations may read data that a callback can change unseen, so that every firing must end the step.
    fn is_opaque(&self) -> bool {
        false
    }

    /// Whether the system itself asks to pause the run, at the end of a stretch of motion.
    fn interrupts(&mut self, _values: &[f64]) -> bool {
        false
    }

    /// Whether an event's condition holds.
    fn is_enabled(&mut self, _event: usize, _values: &[f64]) -> Result<bool> {
        Ok(true)
    }

    fn stops(&mut self, event: usize, values: &[f64]) -> Result<bool>;

    fn cooldown(&mut self, _event: usize, _values: &[f64]) -> Result<f64> {
        Ok(0.0)
    }

    /// Makes an event's assignments, through [`Motion::assign`].
    fn react(&mut self, event: usize, motion: &mut Motion) -> Result<()>;

    /// Whether a jump can set off more at the same instant, as a chain of impacts does.
    fn has_guards(&self) -> bool {
        false
    }

    /// Changes mode or branch, and sets the sides of these watches.
    fn cross_switches(&mut self, _crossings: &[Crossing], _motion: &mut Motion) -> Result<Guards> {
        Ok(Guards::Handled)
    }

    /// Begins contacts or a sweep of impacts, and sets the sides of these watches.
    fn cross_gaps(&mut self, _crossings: &[Crossing], _motion: &mut Motion) -> Result<Guards> {
        Ok(Guards::Handled)
    }

    /// Applies the next impact of the sweep, or ends the sweep.
    fn next_impact(&mut self, _motion: &mut Motion) -> Result<Option<Impact>> {
        Ok(None)
    }

    /// Names a state or a watch in an error, and gives its bare name.
    fn describe(&self, quantity: Quantity) -> (String, &str) {
        match quantity {
            Quantity::State(index) => {
                let name = &self.names().states[index];
                (format!("the state `{name}`"), name)
            }
            Quantity::Watch(index) => (self.describe_watch(index), self.watch_name(index)),
        }
    }
}
