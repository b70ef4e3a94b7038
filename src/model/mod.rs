//! What users describe: states, params, rates, events and surfaces, and the settings of a run.

mod event;
mod fingerprint;
mod mechanism;
mod names;
mod settings;
mod surface;
mod table;
mod values;

pub use event::{Direction, Event};
pub(crate) use event::{Trigger, check_timing};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use mechanism::Inertia;
pub use mechanism::Mechanism;
pub use names::{EventId, EventKey, InputKey, ParamKey, StateKey};
pub(crate) use names::{Names, known};
pub use settings::{Backend, Budget, Method, Settings};
pub use surface::Surface;
#[cfg(feature = "file")]
pub(crate) use table::MOST_TABLE_VALUES;
pub use table::{Interpolation, Outside, Table, Table2};
pub(crate) use values::{ModeSlot, Slots, Values};

use std::sync::Arc;

use crate::expr::{Expr, Param, Var};

/// A hybrid system written as expressions. [`compile`](Self::compile) checks it and makes an integrator.
///
/// A clone takes the handles made before the cloning. One that either makes afterwards is refused by the other.
///
/// ```
/// use carom::{Event, Model};
///
/// let mut model = Model::new();
/// let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
/// let g = model.param("g", 9.8);
/// model.rate(y, v);
/// model.rate(v, -g);
/// model.add("ground", Event::falling(y).stop());
///
/// let mut ball = model.compile()?;
/// ball.run(10.0)?;
/// assert!((ball.time() - (2.0_f64 / 9.8).sqrt()).abs() < 1e-15);
/// # Ok::<(), carom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) names: Names,
    pub(crate) initial_state: Vec<Expr>,
    pub(crate) param_values: Vec<f64>,
    pub(crate) rates: Vec<(Var, Expr)>,
    /// Shared, so that an integrator can keep a clone at little cost.
    pub(crate) rules: Vec<Arc<Kind>>,
    pub(crate) outputs: Vec<Expr>,
    pub(crate) mechanisms: Vec<Mechanism>,
}

/// An [`Event`] or a [`Surface`], as [`Model::add`] takes it.
#[derive(Clone, Debug)]
pub struct Rule(Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Event(Event),
    Surface(Surface),
}

impl From<Event> for Rule {
    fn from(event: Event) -> Self {
        Self(Kind::Event(event))
    }
}

impl From<Surface> for Rule {
    fn from(surface: Surface) -> Self {
        Self(Kind::Surface(surface))
    }
}

impl Default for Model {
    fn default() -> Self {
        Self::new()
    }
}

impl Model {
    /// An empty model.
    pub fn new() -> Self {
        let (initial_state, param_values, rates, rules, outputs, mechanisms) = Default::default();
        Self { names: Names::new(), initial_state, param_values, rates, rules, outputs, mechanisms }
    }

    /// Declares a state. Its initial value is a number or an expression of params.
    pub fn state(&mut self, name: impl Into<String>, initial: impl Into<Expr>) -> Var {
        self.initial_state.push(initial.into());
        self.names.add_state(name.into())
    }

    /// Declares several states at once.
    pub fn states<const N: usize>(&mut self, states: [(&str, f64); N]) -> [Var; N] {
        states.map(|(name, initial)| self.state(name, initial))
    }

    /// Declares a param.
    pub fn param(&mut self, name: impl Into<String>, value: f64) -> Param {
        self.param_values.push(value);
        self.names.add_param(name.into())
    }

    /// Gives a state its derivative in time. Every state outside a mechanism needs exactly one; 0 makes it a discrete
    /// variable.
    pub fn rate(&mut self, state: Var, rate: impl Into<Expr>) {
        self.rates.push((state, rate.into()));
    }

    /// Adds a [`Mechanism`], which gives its positions and velocities their rates.
    pub fn mechanism(&mut self, mechanism: Mechanism) {
        self.mechanisms.push(mechanism);
        self.names.has_complex_impacts = true;
    }

    /// Names an expression that is reported, and not integrated. It costs nothing until it is read: from the integrator,
    /// a hit or a trajectory, or by a figure, which takes its name like that of a state.
    pub fn output(&mut self, name: impl Into<String>, value: impl Into<Expr>) {
        self.outputs.push(value.into());
        self.names.outputs.push(name.into());
    }

    /// Adds an [`Event`] or a [`Surface`]. Those that share an instant run in the order added, surfaces first.
    pub fn add(&mut self, name: impl Into<String>, rule: impl Into<Rule>) -> EventId {
        let Rule(kind) = rule.into();
        self.names.surfaces.extend(matches!(kind, Kind::Surface(_)).then_some(self.rules.len()));
        self.names.has_complex_impacts |= matches!(&kind, Kind::Surface(surface) if surface.friction.is_some());
        self.rules.push(Arc::new(kind));
        self.names.add_event(name.into())
    }
}
