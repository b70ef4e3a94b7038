//! What users write: rates and events as closures.

use std::fmt;
use std::sync::Arc;

use ode_solvers::System;

use super::event::ClosureEvent;
use super::jacobian::{JacobianEntries, JacobianFn};
use super::solout::Solout;
use super::vector::StateVector;
use crate::model::{EventId, Names};

/// A system whose rates and events are closures over a nalgebra vector, of fixed or dynamic size.
///
/// The closures may borrow your data. They are called at trial points and in no set order, so their results must not
/// depend on earlier calls. What they read may change in a callback for a hit, or after a run has finished or stopped.
///
/// ```
/// use carom::nalgebra::Vector2;
/// use carom::{ClosureEvent, ClosureModel};
///
/// type State = Vector2<f64>;
/// let mut model = ClosureModel::new(State::new(1.0, 0.0), |_t, y, dy| *dy = State::new(y[1], -2.0));
/// model.add("ground", ClosureEvent::falling(|_t, y: &State| y[0]).apply(|_t, y| y[1] *= -0.5));
///
/// let mut ball = model.compile()?;
/// ball.record_events();
/// ball.run(2.6)?;
/// ball.log().assert_fired("ground", [1.0, 2.0, 2.5], 1e-14);
/// # Ok::<(), carom::Error>(())
/// ```
#[derive(Clone)]
pub struct ClosureModel<'a, V, S> {
    pub(super) names: Names,
    pub(super) initial_state: V,
    pub(super) system: S,
    pub(super) jacobian: Option<JacobianFn<'a, V>>,
    /// Unless the system is known to have no `solout` of its own.
    pub(super) solout: Option<Solout>,
    pub(super) events: Vec<ClosureEvent<'a, V>>,
}

/// A closure for the rates, as [`ClosureModel::new`] holds it.
#[derive(Clone, Copy, Debug)]
pub struct RateFn<F>(F);

impl<V, F: Fn(f64, &V, &mut V)> System<f64, V> for RateFn<F> {
    #[inline(always)]
    fn system(&self, time: f64, state: &V, rates: &mut V) {
        self.0(time, state, rates);
    }
}

impl<V: StateVector, F: Fn(f64, &V, &mut V)> ClosureModel<'_, V, RateFn<F>> {
    /// `rates` is given the time and the state, and writes their rates into a vector of zeros.
    pub fn new(initial_state: V, rates: F) -> Self {
        Self { solout: None, ..Self::from_ode_solvers(initial_state, RateFn(rates)) }
    }
}

impl<'a, V: StateVector, S: System<f64, V>> ClosureModel<'a, V, S> {
    /// Takes a system written for the `ode_solvers` crate, as it is.
    ///
    /// Its `solout` is called after each step, and just before each event. Returning `true` ends the run there, with
    /// [`Outcome::Interrupted`](crate::Outcome::Interrupted). Steps can be very long, so a `solout` that counts on being
    /// called at every `dt` needs [`solout_every`](Self::solout_every).
    pub fn from_ode_solvers(initial_state: V, system: S) -> Self {
        let mut names = Names::new();
        names.states = (0..initial_state.entries().len()).map(|index| format!("y{index}")).collect();
        Self { names, initial_state, system, jacobian: None, solout: Some(Solout::default()), events: Vec::new() }
    }

    /// Ends a step at every multiple of `dt` from the start time, so that the system's `solout` is called there too.
    /// A stop written in it then comes at most `dt` late.
    pub fn solout_every(&mut self, dt: f64) {
        self.solout.get_or_insert_default().interval = Some(dt);
    }

    /// Gives the derivatives of the rates by the states, which stiff stretches otherwise find by differences, at the cost
    /// of one call of the rates for each state. Only the entries that are not zero need be added.
    ///
    /// ```
    /// use carom::ClosureModel;
    /// use carom::nalgebra::Vector2;
    ///
    /// // y[1] follows y[0], which decays a million times more slowly.
    /// let mut model = ClosureModel::new(Vector2::new(1.0, 0.0), |_t, y, dy| {
    ///     *dy = Vector2::new(-y[0], 1e6 * (y[0] - y[1]));
    /// });
    /// model.jacobian(|_t, _y, entries| {
    ///     entries.add(0, 0, -1.0);
    ///     entries.add(1, 0, 1e6);
    ///     entries.add(1, 1, -1e6);
    /// });
    /// let mut run = model.compile()?;
    /// run.run(1.0)?;
    /// assert!((run.state()[1] - (-1f64).exp() / (1.0 - 1e-6)).abs() < 1e-11);
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn jacobian(&mut self, jacobian: impl Fn(f64, &V, &mut JacobianEntries<'_>) + Send + Sync + 'a) {
        self.jacobian = Some(Arc::new(jacobian));
    }

    /// Names the states, for keys, records and errors. They are otherwise `y0`, `y1`, and so on.
    pub fn name_states<T: Into<String>>(&mut self, names: impl IntoIterator<Item = T>) {
        self.names.states = names.into_iter().map(Into::into).collect();
    }

    /// Adds an event. Those that share an instant run in the order added.
    pub fn add(&mut self, name: impl Into<String>, event: ClosureEvent<'a, V>) -> EventId {
        self.events.push(event);
        self.names.add_event(name.into())
    }
}

impl<V, S> fmt::Debug for ClosureModel<'_, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Names { states, events, .. } = &self.names;
        f.debug_struct("ClosureModel").field("states", states).field("events", events).finish_non_exhaustive()
    }
}
