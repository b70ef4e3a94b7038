//! Events: when they fire and what they do.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::expr::{Condition, Expr, Var};

/// The way an event function passes through zero as `t` increases, also in a backward run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// From negative to positive.
    Rising,
    /// From positive to negative.
    Falling,
}

/// Something that happens at a zero crossing, when a condition turns true, or at a given time.
///
/// Starting on zero is no crossing. Nor is a touch within rounding error, or a jump made by [`set`](Self::set).
#[derive(Clone, Debug)]
#[must_use = "an event does nothing until it is added to a model"]
pub struct Event {
    pub(crate) trigger: Trigger,
    pub(crate) condition: Condition,
    pub(crate) stop: Condition,
    pub(crate) assignments: Vec<(Var, Expr)>,
    pub(crate) cooldown: Expr,
    pub(crate) delay: Option<Expr>,
    pub(crate) offset: Option<Expr>,
    pub(crate) at_start: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    Zero(Expr, Option<Direction>),
    Becomes(Condition),
    At(Vec<Expr>),
    Every(Expr),
}

impl Event {
    fn new(trigger: Trigger) -> Self {
        let (condition, stop, cooldown) = (true.into(), false.into(), 0.into());
        Self { trigger, condition, stop, assignments: Vec::new(), cooldown, delay: None, offset: None, at_start: false }
    }

    /// Fires where `function` changes sign, either way.
    pub fn crossing(function: impl Into<Expr>) -> Self {
        Self::new(Trigger::Zero(function.into(), None))
    }

    /// Fires where `function` turns positive.
    pub fn rising(function: impl Into<Expr>) -> Self {
        Self::new(Trigger::Zero(function.into(), Some(Direction::Rising)))
    }

    /// Fires where `function` turns negative.
    pub fn falling(function: impl Into<Expr>) -> Self {
        Self::new(Trigger::Zero(function.into(), Some(Direction::Falling)))
    }

    /// Fires whenever a condition turns from false to true: by the motion, a switch, an assignment or a callback.
    ///
    /// A crossing is placed on the threshold. What an assignment makes true fires at the same instant, in the next round.
    ///
    /// ```
    /// use carom::{Event, Model};
    ///
    /// let mut model = Model::new();
    /// let level = model.state("level", 0.0);
    /// model.rate(level, 0.1);
    /// model.add("batch", Event::every(1.0).set(level, level + 1.0));
    /// model.add("drain", Event::becomes(level.greater_than(2.0)).after(0.5).set(level, 0.0));
    ///
    /// let mut tank = model.compile()?;
    /// tank.record_events();
    /// tank.run(3.0)?;
    /// tank.log().assert_fired("drain", [2.5], 0.0); // The second batch carried the level over.
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn becomes(condition: impl Into<Condition>) -> Self {
        Self::new(Trigger::Becomes(condition.into()))
    }

    /// Fires only at the times for which it is [scheduled](crate::Hit::schedule) during the run.
    pub fn scheduled() -> Self {
        Self::new(Trigger::At(Vec::new()))
    }

    /// Fires at each of these times that comes after the start. Times are numbers or expressions of params.
    pub fn at<T: Into<Expr>>(times: impl IntoIterator<Item = T>) -> Self {
        Self::new(Trigger::At(times.into_iter().map(Into::into).collect()))
    }

    /// Fires at `start + k * period` for `k` = 1, 2, ..., without drift. The period is a number or an expression of
    /// params.
    pub fn every(period: impl Into<Expr>) -> Self {
        Self::new(Trigger::Every(period.into()))
    }

    /// Shifts the times of [`every`](Self::every) to `start + offset + k * period` for `k` = 0, 1, ..., where that is
    /// after the start. The offset is a number or an expression of params, and may be negative or exceed the period.
    pub fn offset(mut self, offset: impl Into<Expr>) -> Self {
        self.offset = Some(offset.into());
        self
    }

    /// Also fires at the start of the run, if the timer is due there or the condition holds there.
    pub fn at_start(mut self) -> Self {
        self.at_start = true;
        self
    }

    /// Fires this long after it is triggered. Any number of firings may be pending.
    ///
    /// The delay and [`when`](Self::when) are evaluated at the trigger, from which the cooldown counts too. The stop
    /// condition and the assignments are evaluated when the delay ends. A negative delay fails the run.
    pub fn after(mut self, delay: impl Into<Expr>) -> Self {
        self.delay = Some(delay.into());
        self
    }

    /// Ignores the event, and leaves it out of the log, unless the condition holds when it is due.
    pub fn when(mut self, condition: impl Into<Condition>) -> Self {
        self.condition = self.condition & condition.into();
        self
    }

    /// Ends the run at this event, without making its assignments.
    pub fn stop(self) -> Self {
        self.stop_if(true)
    }

    /// Ends the run at this event, without making its assignments, if the condition holds then.
    pub fn stop_if(mut self, condition: impl Into<Condition>) -> Self {
        self.stop = self.stop | condition.into();
        self
    }

    /// Assigns to a state. Every right side sees the state before the event.
    pub fn set(mut self, state: Var, value: impl Into<Expr>) -> Self {
        self.assignments.push((state, value.into()));
        self
    }

    /// Ignores the event for this long after each firing. Correctness never needs it.
    pub fn cooldown(mut self, duration: impl Into<Expr>) -> Self {
        self.cooldown = duration.into();
        self
    }
}

/// Refuses an offset without a period, and a firing at the start for a zero crossing. Each flag says that it is so.
pub(crate) fn check_timing(name: &str, has_stray_offset: bool, crosses_at_start: bool) -> Result<()> {
    let fault = match (has_stray_offset, crosses_at_start) {
        (true, _) => "has an `offset`, which only shifts the times of `every`",
        (_, true) => "has `at_start`, but nothing crosses zero at the start; that takes a timer or `becomes`",
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("the event `{name}` {fault}")).about(name))
}
