//! Systems written as plain Rust functions, for rates that no expression can state.
//!
//! They are a second kind of [`Dynamics`](crate::events::Dynamics), so the event engine, the integrator and the records
//! are the same as for a compiled model. The rates are a type parameter, and are inlined into the Runge-Kutta stages.

mod dynamics;
mod event;
mod field;
mod rounding;
mod vector;

use std::fmt;

use ode_solvers::System;

pub use dynamics::Closures;
pub use event::ClosureEvent;
pub use vector::StateVector;

use crate::error::Result;
use crate::expr::Owner;
use crate::model::{EventId, Names, Settings};
use crate::run::Integrator;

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
    names: Names,
    initial_state: V,
    system: S,
    /// Whether the system may have a `solout` of its own.
    has_solout: bool,
    events: Vec<ClosureEvent<'a, V>>,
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
        Self { has_solout: false, ..Self::from_ode_solvers(initial_state, RateFn(rates)) }
    }
}

impl<'a, V: StateVector, S: System<f64, V>> ClosureModel<'a, V, S> {
    /// Takes a system written for the `ode_solvers` crate, as it is.
    ///
    /// Its `solout` is called after each step, and just before each event. Returning `true` ends the run there, with
    /// [`Outcome::Interrupted`](crate::Outcome::Interrupted).
    pub fn from_ode_solvers(initial_state: V, system: S) -> Self {
        let mut names = Names::new(Owner::unique());
        names.states = (0..initial_state.entries().len()).map(|index| format!("y{index}")).collect();
        Self { names, initial_state, system, has_solout: true, events: Vec::new() }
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

    /// Checks the model and makes an integrator for it, with DOP853 at a tolerance of 1e-12.
    pub fn compile(self) -> Result<Integrator<Closures<'a, V, S>>> {
        self.compile_with(Settings::default())
    }

    /// Checks the model and makes an integrator for it. The method cannot be Taylor, which needs expressions.
    pub fn compile_with(self, settings: Settings) -> Result<Integrator<Closures<'a, V, S>>> {
        Integrator::new(Closures::new(self, settings)?)
    }
}

impl<V: StateVector, S: System<f64, V>> Integrator<Closures<'_, V, S>> {
    /// The system that was given to [`ClosureModel::from_ode_solvers`], with whatever its `solout` has gathered.
    pub fn system(&self) -> &S {
        &self.dynamics().field.system
    }
}

impl<V, S> fmt::Debug for ClosureModel<'_, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Names { states, events, .. } = &self.names;
        f.debug_struct("ClosureModel").field("states", states).field("events", events).finish_non_exhaustive()
    }
}
