//! Events: when they fire and what they do.

use serde::{Deserialize, Serialize};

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

/// Something that happens at a zero crossing or at a given time.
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
}

#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    Zero(Expr, Option<Direction>),
    At(Vec<Expr>),
    Every(Expr),
}

impl Event {
    fn new(trigger: Trigger) -> Self {
        Self { trigger, condition: true.into(), stop: false.into(), assignments: Vec::new(), cooldown: 0.into() }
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

    /// Fires at each of these times that comes after the start. Times are numbers or expressions of params.
    pub fn at<T: Into<Expr>>(times: impl IntoIterator<Item = T>) -> Self {
        Self::new(Trigger::At(times.into_iter().map(Into::into).collect()))
    }

    /// Fires at `start + k * period` for `k` = 1, 2, ..., without drift. The period is a number or an expression of
    /// params.
    pub fn every(period: impl Into<Expr>) -> Self {
        Self::new(Trigger::Every(period.into()))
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
