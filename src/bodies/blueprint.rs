//! From a description of bodies to the model of one island.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::builder::SECOND_BODY;
use super::islands::Islands;
use super::pair_force::PairForce;
use super::rules::{Trigger, constant};
use super::{AXES, AnyBody, Bodies, Body, ExprVector, Point};
use crate::error::{Error, Result};
use crate::expr::{Condition, Expr, Var, math};
use crate::hybrid::Compiled;
use crate::model::{self, Event, Kind, Method, Model, Names, Settings, StateKey, Surface};

/// Bytes that a body takes in all, and for each rule of its own: about what was measured, rounded up.
const BYTES_PER_BODY: f64 = 6144.0;
const BYTES_PER_RULE: f64 = 1024.0;

/// What never changes during a run.
#[derive(Debug)]
pub(super) struct Blueprint<const D: usize> {
    pub names: Arc<Names>,
    pub ids: Vec<String>,
    pub radii: Vec<f64>,
    pub triggers: Vec<(usize, Trigger)>,
    /// The group's event for each event or surface of one body.
    pub own_events: Vec<usize>,
    pub has_pair_force: bool,
    pub start_time: f64,
    /// The corners of the walls, if they stand still.
    #[cfg_attr(not(feature = "plot"), expect(dead_code, reason = "only figures read it"))]
    pub bounds: Option<[Point<D>; 2]>,
}

impl<const D: usize> Bodies<D> {
    pub(super) fn build(&self, settings: Settings) -> Result<(Blueprint<D>, Islands)> {
        self.names.check_unique()?;
        if self.bodies.is_empty() {
            return Err(Error::invalid("there are no bodies"));
        }
        if settings.method.is_some_and(|method| method.first(Method::Taylor) != Method::Taylor) {
            return Err(Error::invalid("bodies are integrated by the Taylor method only"));
        }
        let settings = settings.method(Method::Taylor);
        let pair_force =
            self.pair_force.as_ref().map(|force| PairForce::new(&self.pair_model(force), settings, self.bodies.len()));
        let pair_force = pair_force.transpose()?.filter(|_| self.bodies.len() > 1);
        self.check_memory(pair_force.as_ref())?;
        let ids = self.ids()?;
        let states = self.initial_states(&ids)?;
        let (width, has_pair_force) = (self.defaults.len(), pair_force.is_some());
        let islands = match pair_force {
            Some(force) => {
                Islands::new(force.compile(&self.coupled_model(&ids), ids.len())?, &states, width, ids.len())
            }
            None => Islands::new(Compiled::new(&self.lone_model(), settings)?, &states, width, 1),
        };
        let corner = |corner: &ExprVector<D>| {
            let components = corner.0.iter().map(|component| constant(component, &self.names, &self.param_values).ok());
            Some(Point::from_vec(components.collect::<Option<_>>()?))
        };
        let blueprint = Blueprint {
            names: Arc::new(self.names.clone()),
            ids,
            radii: self.bodies.iter().map(|body| body.radius).collect(),
            triggers: self.triggers.clone(),
            own_events: self.own_rules.iter().map(|rule| rule.event).collect(),
            has_pair_force,
            start_time: settings.start_time,
            bounds: self.bounds.as_ref().and_then(|[low, high]| Some([corner(low)?, corner(high)?])),
        };
        Ok((blueprint, islands?))
    }

    fn check_memory(&self, pair_force: Option<&PairForce>) -> Result<()> {
        let count = self.bodies.len() as f64;
        let for_pairs = pair_force.map_or(0.0, |force| 0.5 * count * (count - 1.0) * force.bytes_per_pair() as f64);
        let bytes = count * (BYTES_PER_BODY + BYTES_PER_RULE * self.own_rules.len() as f64) + for_pairs;
        if bytes <= self.memory_limit as f64 {
            return Ok(());
        }
        let [needed, limit] = [bytes, self.memory_limit as f64].map(|bytes| bytes / f64::from(1 << 20));
        Err(Error::invalid(format!(
            "{count} bodies need about {needed:.1} MiB, but the limit is {limit:.1} MiB; `Bodies::memory_limit` raises it"
        )))
    }

    fn ids(&self) -> Result<Vec<String>> {
        let id = |(index, body): (usize, &Body<D>)| body.id.clone().unwrap_or_else(|| index.to_string());
        let ids: Vec<String> = self.bodies.iter().enumerate().map(id).collect();
        let mut seen = FxHashSet::default();
        match ids.iter().find(|&id| !seen.insert(id)) {
            Some(id) => Err(Error::invalid(format!("more than one body has the id `{id}`")).about(id)),
            None => Ok(ids),
        }
    }

    fn initial_states(&self, ids: &[String]) -> Result<Vec<f64>> {
        let mut all = self.defaults.repeat(ids.len());
        for ((states, body), id) in all.chunks_mut(self.defaults.len()).zip(&self.bodies).zip(ids) {
            body.check(id)?;
            let given = body.position.iter().chain(&body.velocity).chain([&body.mass, &body.radius]);
            states.iter_mut().zip(given).for_each(|(state, &value)| *state = value);
            let mut set_variables = || {
                for &(variable, value) in &body.variables {
                    states[variable.state_index(&self.names)?] = value;
                }
                Names::check_finite("the initial value of", &self.names.states, states)
            };
            set_variables().map_err(|error| of_body(error, id))?;
        }
        Ok(all)
    }

    /// A model with the params, and the states of a body for each prefix. Masses and radii are set later.
    fn states_model(&self, prefixes: impl Iterator<Item = String>) -> Model {
        let names = self.names.only_params();
        let mut model = Model { names, param_values: self.param_values.clone(), ..Model::new() };
        for prefix in prefixes {
            let body = self.body_at(model.names.states.len());
            for (slot, (name, &initial)) in self.names.states.iter().zip(&self.defaults).enumerate() {
                let state = model.names.add_stamped_state(format!("{prefix}{name}"), self.names.state_stamp(slot));
                model.initial_state.push(if slot == Body::<D>::MASS { 1.0 } else { initial }.into());
                match slot / D {
                    0 => model.rate(state, body.state(D + slot)),
                    1 => {}
                    _ => model.rate(state, 0.0),
                }
            }
        }
        model
    }

    /// Gives a body its accelerations, events and surfaces.
    fn set_in_motion(&self, model: &mut Model, body: AnyBody<D>, prefix: &str, further_force: ExprVector<D>) {
        let own = |expr: &Expr| expr.renamed(|state| body.own(state));
        for (axis, velocity) in body.velocity_states().into_iter().enumerate() {
            model.rate(velocity, (own(&self.force[axis]) + &further_force[axis]) / body.mass());
        }
        for rule in &self.own_rules {
            let name = format!("{prefix}{}", rule.name);
            match &rule.kind {
                Kind::Event(event) => model.add(name, event_of(body, event)),
                Kind::Surface(surface) => model.add(name, surface_of(body, surface)),
            };
        }
    }

    fn lone_model(&self) -> Model {
        let mut model = self.states_model([String::new()].into_iter());
        self.set_in_motion(&mut model, self.body_at(0), "", [0.0; D].into());
        model
    }

    /// Every body, and then the sums of the pair force, as [`PairForce::compile`] takes them.
    fn coupled_model(&self, ids: &[String]) -> Model {
        let mut model = self.states_model(ids.iter().map(|id| format!("{id}: ")));
        for (index, id) in ids.iter().enumerate() {
            let sums: [Var; D] = std::array::from_fn(|axis| model.state(format!("{id}: pair force {}", AXES[axis]), 0));
            sums.into_iter().for_each(|sum| model.rate(sum, sum + math::time()));
            self.set_in_motion(&mut model, self.body_at(index * self.defaults.len()), &format!("{id}: "), sums.into());
        }
        model
    }

    /// Two bodies, and the force as event functions, as [`PairForce::new`] takes them.
    fn pair_model(&self, force: &ExprVector<D>) -> Model {
        let mut model = self.states_model(["first ", "second "].into_iter().map(String::from));
        let [first, second] = [0, self.defaults.len()].map(|state| self.body_at(state));
        for body in [first, second] {
            body.velocity_states().into_iter().zip(body.position_states()).for_each(|(v, x)| model.rate(v, x));
        }
        let place = |state: Var| match state.index.checked_sub(SECOND_BODY) {
            Some(index) => second.own(Var { index, ..state }),
            None => state,
        };
        for (component, axis) in force.0.iter().zip(AXES) {
            model.add(format!("pair force {axis}"), Event::crossing(component.renamed(place)));
        }
        model
    }
}

/// An error as that of one body.
pub(super) fn of_body(error: Error, id: &str) -> Error {
    error.reworded(|message| format!("for the body `{id}`, {message}")).about(id)
}

fn event_of<const D: usize>(body: AnyBody<D>, event: &Event) -> Event {
    let own = |expr: &Expr| expr.renamed(|state| body.own(state));
    let trigger = match event.trigger {
        model::Trigger::Zero(ref function, direction) => model::Trigger::Zero(own(function), direction),
        model::Trigger::Becomes(ref condition) => model::Trigger::Becomes(Condition(own(&condition.0))),
        ref timer @ (model::Trigger::At(_) | model::Trigger::Every(_)) => timer.clone(),
    };
    Event {
        trigger,
        condition: Condition(own(&event.condition.0)),
        stop: Condition(own(&event.stop.0)),
        assignments: event.assignments.iter().map(|(state, value)| (body.own(*state), own(value))).collect(),
        cooldown: own(&event.cooldown),
        delay: event.delay.as_ref().map(own),
        offset: event.offset.clone(),
        at_start: event.at_start,
    }
}

fn surface_of<const D: usize>(body: AnyBody<D>, surface: &Surface) -> Surface {
    let states = |states: &Vec<Var>| states.iter().map(|&state| body.own(state)).collect();
    Surface {
        gap: surface.gap.renamed(|state| body.own(state)),
        position: surface.position.as_ref().map(states),
        velocity: states(&surface.velocity),
        restitution: surface.restitution.renamed(|state| body.own(state)),
        ..surface.clone()
    }
}
