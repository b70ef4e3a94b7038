//! Hooks into a run.

use std::error::Error as StdError;
use std::fmt;
use std::ops::Index;

use super::hit::Hit;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Names, StateKey, Values, known};
use crate::record::Change;

/// What a callback may return: nothing, or a `Result` whose error ends the run.
pub trait CallbackResult: sealed::Sealed {
    #[doc(hidden)]
    fn into_result(self) -> Result<()>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl<E> Sealed for Result<(), E> {}
}

impl CallbackResult for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> CallbackResult for Result<(), E> {
    fn into_result(self) -> Result<()> {
        self.map_err(Error::callback)
    }
}

impl Error {
    /// Wraps an error of your own, to return it from an [`Observer`].
    pub fn callback(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let cause = cause.into();
        Self::new(ErrorKind::Callback, format!("a callback failed: {cause}")).caused_by(cause)
    }
}

/// Sees everything that happens in a run. Implement the methods that you need, and pass it to
/// [`run_observed`](crate::Integrator::run_observed). An error ends the run.
pub trait Observer {
    /// An event has fired, or a surface has been struck.
    fn hit(&mut self, _hit: &mut Hit<'_>) -> Result<()> {
        Ok(())
    }

    /// A switch or a contact has changed. `state` is the state then.
    fn change(&mut self, _change: Change<'_>, _state: &[f64]) -> Result<()> {
        Ok(())
    }

    /// The run has gone through a step, or through the part of one that leads up to an event.
    fn step(&mut self, _step: &mut Step<'_>) -> Result<()> {
        Ok(())
    }
}

/// Observes nothing.
impl Observer for () {}

/// A callback for hits alone.
pub(super) struct OnHit<F>(pub F);

impl<R: CallbackResult, F: FnMut(&mut Hit<'_>) -> R> Observer for OnHit<F> {
    fn hit(&mut self, hit: &mut Hit<'_>) -> Result<()> {
        self.0(hit).into_result()
    }
}

/// A stretch of smooth motion that has just ended. Index it by a state for the value at its end.
pub struct Step<'a> {
    pub(super) values: &'a Values,
    pub(super) names: &'a Names,
    pub(super) start_time: f64,
    pub(super) is_interrupted: bool,
}

impl Step<'_> {
    /// The time at which the stretch began.
    pub fn start_time(&self) -> f64 {
        self.start_time
    }

    /// The time at which it ended.
    pub fn time(&self) -> f64 {
        self.values.time()
    }

    /// The state at its end.
    pub fn state(&self) -> &[f64] {
        self.values.state()
    }

    /// Ends the run here, with [`Outcome::Interrupted`](crate::Outcome::Interrupted).
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t = {:?} to {:?}: {:?}", self.start_time, self.time(), self.state())
    }
}

/// # Panics
/// If the system has no such state.
impl<K: StateKey> Index<K> for Step<'_> {
    type Output = f64;

    #[track_caller]
    fn index(&self, state: K) -> &f64 {
        &self.state()[known(state.state_index(self.names))]
    }
}
