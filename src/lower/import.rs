//! Checking a model, and taking its expressions into one graph.

mod mechanism;
mod surface;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::conditions::{OnZero, given};
use super::equations::{CrossingRule, Equations, FIRST_FORCE, Rule, TimerRule};
use super::link::Unlinked;
use crate::error::{Error, Result};
use crate::expr::{Condition, Expr, Graph, Id, Imported, Leaf, Program, Stamp, Var};
use crate::model::{Event, EventId, EventKey, Kind, Model, Names, ParamKey, Slots, StateKey, Trigger, check_timing};

impl Equations {
    pub fn new(model: &Model) -> Result<Self> {
        model.names.check_unique()?;
        if model.names.states.is_empty() {
            return Err(Error::invalid("the model has no states"));
        }
        let mut builder = Builder {
            graph: Graph::new(),
            imported: Imported::default(),
            materials: FxHashMap::default(),
            names: &model.names,
            unlinked: Unlinked::default(),
            mechanisms: Vec::new(),
            may_read_forces: false,
        };
        let initial = model.initial_state.iter().zip(&model.names.states);
        let initial = initial
            .map(|(value, name)| builder.constant(value, "the initial value", name))
            .collect::<Result<Vec<_>>>()?;
        let mut equations = Self {
            initial_state: Program::new(&builder.graph, &initial),
            rates: builder.rates(model)?,
            param_values: model.param_values.clone(),
            rules: Vec::with_capacity(model.rules.len()),
            surfaces: Vec::with_capacity(model.names.surfaces.len()),
            ..Self::blank(Arc::new(model.names.clone()), builder.slots())
        };
        for (rule, name) in model.rules.iter().zip(&model.names.events) {
            match &**rule {
                Kind::Event(event) => builder.add_event(&mut equations, event, name)?,
                Kind::Surface(surface) => builder.add_surface(&mut equations, surface, name)?,
            }
        }
        builder.may_read_forces = true;
        let outputs = model.outputs.iter().zip(&model.names.outputs);
        equations.outputs =
            outputs.map(|(value, name)| builder.expression(value, "the formula", name)).collect::<Result<_>>()?;
        equations.graph = builder.graph;
        equations.link(&builder.unlinked)?;
        Ok(equations)
    }
}

struct Builder<'a> {
    graph: Graph,
    imported: Imported,
    /// Many surfaces have the same restitution and masses.
    materials: FxHashMap<Vec<Id>, Arc<Program>>,
    names: &'a Names,
    unlinked: Unlinked,
    mechanisms: Vec<MassMatrix>,
    may_read_forces: bool,
}

/// What the surfaces on a mechanism need of it.
struct MassMatrix {
    position: Vec<usize>,
    velocity: Vec<usize>,
    rows: Vec<Vec<Id>>,
}

impl Builder<'_> {
    /// `what` and `owner` say where the expression stands, for errors.
    fn expression(&mut self, expr: &Expr, what: &str, owner: &str) -> Result<Id> {
        let (names, slots) = (self.names, self.slots());
        let imported = self.graph.import(expr, &mut self.imported, |leaf| match leaf {
            Leaf::Var(var) => var.state_index(names),
            Leaf::Param(param) => Ok(slots.param(param.param_index(names)?)),
            Leaf::Time | Leaf::Number(_) => Ok(slots.time()),
            Leaf::Force(..) if !self.may_read_forces => {
                Err(Error::invalid("a contact force is read, which only outputs may do"))
            }
            Leaf::Force(stamp, index) => {
                // A model file knows the place of a surface before it has added it.
                let event = if stamp == Stamp::STORED { index } else { EventId { stamp, index }.event_index(names)? };
                let no_surface =
                    |_| Error::invalid(format!("`{}` has no contact force: it is no surface", names.events[event]));
                Ok(FIRST_FORCE + names.surfaces.binary_search(&event).map_err(no_surface)?)
            }
        });
        imported.map_err(|cause| Error::invalid(format!("in {what} of `{owner}`, {cause}")).about(owner))
    }

    /// An expression that may use params only.
    fn constant(&mut self, expr: &Expr, what: &str, owner: &str) -> Result<Id> {
        let id = self.expression(expr, what, owner)?;
        if self.graph.value(id).is_none() && self.graph.inputs_of(id).any(|input| input <= self.names.states.len()) {
            let message = format!("{what} of `{owner}` may depend on params, but not on states or time");
            return Err(Error::invalid(message).about(owner));
        }
        Ok(id)
    }

    /// A program for an expression, unless it is the constant `usual`.
    fn unless(&mut self, usual: Id, expr: &Expr, what: &str, owner: &str) -> Result<Option<Box<Program>>> {
        let id = self.expression(expr, what, owner)?;
        Ok((id != usual).then(|| Program::new(&self.graph, &[id]).into()))
    }

    /// A rule's condition and stop condition, each with the function, if any, that is on zero when it is tested.
    fn tests(&mut self, functions: [Option<Id>; 2], [condition, stop]: [&Condition; 2], name: &str) -> Result<[Id; 2]> {
        let mut tests = [
            self.expression(&condition.0, "the condition", name)?,
            self.expression(&stop.0, "the stop condition", name)?,
        ];
        for (test, function) in tests.iter_mut().zip(functions) {
            if let Some(function) = function.filter(|_| self.graph.value(*test).is_none()) {
                let (mut own, params) = (OnZero::default(), self.slots().params());
                own.add(&mut self.graph, function, Id::ONE, |input| params.contains(&input));
                *test = own.rewrite(&mut self.graph, *test);
            }
        }
        Ok(tests)
    }

    fn slots(&self) -> Slots {
        self.names.slots()
    }

    /// The indices of some states, none of them twice.
    fn distinct_states(&self, states: impl IntoIterator<Item = Var>, owner: &str) -> Result<Vec<usize>> {
        let indices: Result<Vec<usize>> = states.into_iter().map(|state| state.state_index(self.names)).collect();
        let indices = indices.map_err(|cause| Error::invalid(format!("in `{owner}`, {cause}")).about(owner))?;
        let mut sorted = indices.clone();
        sorted.sort_unstable();
        match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(Error::invalid(format!("`{owner}` lists `{}` twice", self.names.states[pair[0]])).about(owner))
            }
            None => Ok(indices),
        }
    }

    /// The states that are assigned to, and a program for their values.
    fn assignments(&mut self, assignments: &[(Var, Expr)], owner: &str) -> Result<(Vec<usize>, Program)> {
        let values = assignments.iter().map(|(_, value)| self.expression(value, "an assignment", owner));
        let values = values.collect::<Result<Vec<_>>>()?;
        Ok((self.distinct_states(assignments.iter().map(|it| it.0), owner)?, Program::new(&self.graph, &values)))
    }

    fn rates(&mut self, model: &Model) -> Result<Vec<Id>> {
        let mut rates = vec![None; self.names.states.len()];
        for (state, rate) in &model.rates {
            let index = state.state_index(self.names)?;
            let name = &self.names.states[index];
            if rates[index].replace(self.expression(rate, "the rate", name)?).is_some() {
                return Err(Error::invalid(format!("the state `{name}` has more than one rate")).about(name));
            }
        }
        self.add_mechanisms(&model.mechanisms, &mut rates)?;
        let missing =
            |name: &str| Error::invalid(format!("the state `{name}` has no rate; give 0 to hold it still")).about(name);
        rates.into_iter().zip(&self.names.states).map(|(rate, name)| rate.ok_or_else(|| missing(name))).collect()
    }

    fn add_event(&mut self, equations: &mut Equations, event: &Event, name: &str) -> Result<()> {
        let (index, at_start) = (equations.rules.len(), event.at_start);
        let has_stray_offset = event.offset.is_some() && !matches!(event.trigger, Trigger::Every(_));
        check_timing(name, has_stray_offset, at_start && matches!(event.trigger, Trigger::Zero(..)))?;
        let timer = |graph: &Graph, is_periodic: bool, numbers: &[Id]| TimerRule {
            event: index,
            is_periodic,
            at_start,
            program: Program::new(graph, numbers),
        };
        let (mut function, mut condition) = (None, None);
        match &event.trigger {
            Trigger::At(times) => {
                let times = times.iter().map(|time| self.constant(time, "a time", name)).collect::<Result<Vec<_>>>()?;
                equations.timers.push(timer(&self.graph, false, &times));
            }
            Trigger::Every(period) => {
                let offset = event.offset.as_ref().map_or(Ok(Id::ZERO), |it| self.constant(it, "the offset", name));
                let numbers = [self.constant(period, "the period", name)?, offset?];
                equations.timers.push(timer(&self.graph, true, &numbers));
            }
            &Trigger::Zero(ref written, direction) => {
                let function = *function.insert(self.expression(written, "the function", name)?);
                let (program, unlatched) = Default::default();
                equations.crossings.push(CrossingRule { event: index, function, direction, program, unlatched });
            }
            Trigger::Becomes(written) => {
                let condition = *condition.insert(self.expression(&written.0, "the condition", name)?);
                self.unlinked.conditions.push(condition);
                equations.condition_events.push(index);
            }
        }
        let (assigned, assignments) = self.assignments(&event.assignments, name)?;
        // By the end of a delay, the motion has left the trigger behind.
        let is_prompt = event.delay.is_none();
        let mut tests =
            self.tests([function, function.filter(|_| is_prompt)], [&event.condition, &event.stop], name)?;
        if let Some(condition) = condition {
            tests[0] = given(&mut self.graph, tests[0], condition);
        }
        self.unlinked.tests.push(tests);
        let delay = event.delay.as_ref().map(|delay| self.expression(delay, "the delay", name)).transpose()?;
        equations.rules.push(Rule {
            condition: None,
            stop: None,
            cooldown: self.unless(Id::ZERO, &event.cooldown, "the cooldown", name)?,
            delay: delay.map(|delay| Program::new(&self.graph, &[delay]).into()),
            at_start,
            assigned,
            only_tallies: false,
            assignments,
            function,
        });
        Ok(())
    }
}
