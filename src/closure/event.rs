//! Events written as closures.

use std::fmt;
use std::sync::Arc;

use crate::model::Direction;

/// A function of the time and the state.
pub(super) type Reading<'a, V, T> = Arc<dyn Fn(f64, &V) -> T + Send + Sync + 'a>;

type Action<'a, V> = Arc<dyn Fn(f64, &mut V) + Send + Sync + 'a>;

/// An event of a [`ClosureModel`](crate::ClosureModel). It follows the same rules as an [`Event`](crate::Event).
///
/// Each closure is given the time and the state. In a chain of calls, the first needs the state's type written out.
/// To change your own data when the event fires, use [`run_with`](crate::Integrator::run_with).
#[derive(Clone)]
#[must_use = "an event does nothing until it is added to a model"]
pub struct ClosureEvent<'a, V> {
    pub(super) trigger: Trigger<'a, V>,
    pub(super) conditions: Vec<Reading<'a, V, bool>>,
    pub(super) stops: Vec<Reading<'a, V, bool>>,
    pub(super) actions: Vec<Action<'a, V>>,
    pub(super) delay: Option<Reading<'a, V, f64>>,
    pub(super) offset: Option<f64>,
    pub(super) at_start: bool,
}

#[derive(Clone)]
pub(super) enum Trigger<'a, V> {
    Zero(Reading<'a, V, f64>, Option<Direction>),
    At(Vec<f64>),
    Every(f64),
}

impl<'a, V> ClosureEvent<'a, V> {
    fn new(trigger: Trigger<'a, V>) -> Self {
        let (conditions, stops, actions) = Default::default();
        Self { trigger, conditions, stops, actions, delay: None, offset: None, at_start: false }
    }

    /// Fires where `function` changes sign, either way.
    pub fn crossing(function: impl Fn(f64, &V) -> f64 + Send + Sync + 'a) -> Self {
        Self::new(Trigger::Zero(Arc::new(function), None))
    }

    /// Fires where `function` turns positive.
    pub fn rising(function: impl Fn(f64, &V) -> f64 + Send + Sync + 'a) -> Self {
        Self::new(Trigger::Zero(Arc::new(function), Some(Direction::Rising)))
    }

    /// Fires where `function` turns negative.
    pub fn falling(function: impl Fn(f64, &V) -> f64 + Send + Sync + 'a) -> Self {
        Self::new(Trigger::Zero(Arc::new(function), Some(Direction::Falling)))
    }

    /// Fires at each of these times that comes after the start.
    pub fn at(times: impl IntoIterator<Item = f64>) -> Self {
        Self::new(Trigger::At(times.into_iter().collect()))
    }

    /// Fires at `start + k * period` for `k` = 1, 2, ..., without drift.
    pub fn every(period: f64) -> Self {
        Self::new(Trigger::Every(period))
    }

    /// Fires only at the times for which it is [scheduled](crate::Hit::schedule) during the run.
    pub fn scheduled() -> Self {
        Self::at([])
    }

    /// Shifts the times of [`every`](Self::every) to `start + offset + k * period` for `k` = 0, 1, ..., where that is
    /// after the start.
    pub fn offset(mut self, offset: f64) -> Self {
        self.offset = Some(offset);
        self
    }

    /// Also fires at the start of the run, if the timer is due there.
    pub fn at_start(mut self) -> Self {
        self.at_start = true;
        self
    }

    /// Fires this long after it is triggered. The delay and [`when`](Self::when) are evaluated at the trigger, and the
    /// rest when the delay ends.
    pub fn after(mut self, delay: impl Fn(f64, &V) -> f64 + Send + Sync + 'a) -> Self {
        self.delay = Some(Arc::new(delay));
        self
    }

    /// Ignores the event, and leaves it out of the log, unless the condition holds when it is due.
    pub fn when(mut self, condition: impl Fn(f64, &V) -> bool + Send + Sync + 'a) -> Self {
        self.conditions.push(Arc::new(condition));
        self
    }

    /// Ends the run at this event, without applying its changes.
    pub fn stop(self) -> Self {
        self.stop_if(|_, _| true)
    }

    /// Ends the run at this event, without applying its changes, if the condition holds then.
    pub fn stop_if(mut self, condition: impl Fn(f64, &V) -> bool + Send + Sync + 'a) -> Self {
        self.stops.push(Arc::new(condition));
        self
    }

    /// Changes the state when the event fires. Several changes are applied in order.
    pub fn apply(mut self, change: impl Fn(f64, &mut V) + Send + Sync + 'a) -> Self {
        self.actions.push(Arc::new(change));
        self
    }
}

impl<V> fmt::Debug for ClosureEvent<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.trigger {
            Trigger::Zero(_, direction) => write!(f, "ClosureEvent::Zero({direction:?})"),
            Trigger::At(times) => write!(f, "ClosureEvent::At({times:?})"),
            Trigger::Every(period) => write!(f, "ClosureEvent::Every({period:?})"),
        }
    }
}
