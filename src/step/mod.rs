//! The methods. Each only proposes a [`Segment`] from a [`Start`]; none knows what an event is.

mod escape;
mod runge_kutta;
mod taylor;

use serde::{Deserialize, Serialize};

pub(crate) use escape::Escape;
pub(crate) use runge_kutta::RungeKutta;
pub(crate) use taylor::{Control, Expansion, Root, Saturation, Taylor};

use crate::numeric::{Segment, Time};

/// Where a step begins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start<'a> {
    pub(crate) time: Time,
    /// The states first, then whatever else the system keeps.
    pub(crate) values: &'a [f64],
    /// 1 in a forward run, -1 in a backward one.
    pub(crate) way: f64,
    /// The time left to the end of the run or the next timer. A method that samples the rates must not go past it.
    pub(crate) room: f64,
    /// Whether the state or the equations have changed since the last step, so that nothing cached holds.
    pub(crate) follows_jump: bool,
    /// Whether anything will be read from inside the step, apart from by the watches.
    pub(crate) needs_interior: bool,
}

impl Start<'_> {
    /// The time after a signed duration, shortened just enough that rounding cannot take it past the room.
    #[inline(always)]
    pub(crate) fn time_within(&self, duration: f64) -> f64 {
        self.time.rounded_after(duration * (1.0 - 2.0 * f64::EPSILON))
    }
}

/// All that a method remembers from one step to the next. It is part of a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pace {
    /// The length of the last step proposed, in time; 0 before the first.
    pub(crate) proposed: f64,
    /// How much of it the run went through before an event ended it.
    pub(crate) used: f64,
    /// The longest step since the last jump, against which a collapse shows.
    pub(crate) longest: f64,
    /// The method's own estimate of the length of the next step.
    pub(crate) next: f64,
    /// The steps since Runge-Kutta last checked what limits them.
    pub(crate) steps_since_check: u32,
    /// How many checks in a row found that stability does, and not accuracy.
    pub(crate) stiff_checks: u32,
}

/// A system evaluated at a point, with its params and branches held as they are.
pub(crate) trait Field {
    fn state_count(&self) -> usize;
    fn watch_count(&self) -> usize;
    fn rates(&mut self, time: f64, state: &[f64], rates: &mut [f64]);
    fn watches(&mut self, time: f64, state: &[f64], watches: &mut [f64]);
    /// The rounding error of a state's rate or of a watch.
    fn rounding(&mut self, quantity: Quantity, time: f64, state: &[f64]) -> f64;

    /// A state's rate or a watch. `buffer` must have room for all the rates, and for all the watches.
    fn value(&mut self, quantity: Quantity, time: f64, state: &[f64], buffer: &mut [f64]) -> f64 {
        let (states, watches) = (self.state_count(), self.watch_count());
        match quantity {
            Quantity::State(_) => self.rates(time, state, &mut buffer[..states]),
            Quantity::Watch(_) => self.watches(time, state, &mut buffer[..watches]),
        }
        let (Quantity::State(index) | Quantity::Watch(index)) = quantity;
        buffer[index]
    }
}

/// A state or a watch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    State(usize),
    Watch(usize),
}

/// Why a method cannot step, and what is to blame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stall {
    /// It is NaN or infinite here, or its rate is.
    Undefined(Quantity),
    /// It has a value here, but is not smooth.
    Rough(Quantity),
    /// It has shrunk the step to this length in time, which makes no progress.
    Collapsed(Quantity, f64),
    /// It grows without bound.
    Unbounded(Quantity),
}

impl Stall {
    /// The end of a sentence whose subject is the quantity at fault.
    pub(crate) fn explain(self) -> (Quantity, &'static str) {
        match self {
            Self::Undefined(quantity @ Quantity::State(_)) => (quantity, "has a rate that is NaN or infinite"),
            Self::Undefined(quantity) => (quantity, "is NaN or infinite"),
            Self::Unbounded(quantity) => (quantity, "blows up"),
            Self::Rough(quantity) => (quantity, "is singular, and no step can leave this point"),
            Self::Collapsed(quantity, _) => (quantity, "blows up or is singular, and has shrunk the step to nothing"),
        }
    }
}

/// Records a proposal in the pace.
#[inline]
pub(crate) fn note_proposal(pace: &mut Pace, start: &Start<'_>, segment: &Segment) {
    pace.proposed = segment.length * segment.scale.abs();
    pace.longest = if start.follows_jump { pace.proposed } else { pace.longest.max(pace.proposed) };
}
