//! A checked model, as one graph and the small programs that run at events.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::mode_key::ModeKey;
use super::pairs::Pairs;
use super::switches::{Latcher, Switch, Variation};
use crate::constraint::InverseMass;
use crate::error::{Error, Result};
use crate::expr::{Expr, Graph, Id, Imported, Leaf, Program, Var};
use crate::model::{
    Direction, Event, Kind, ModeSlot, Model, Names, ParamKey, Slots, StateKey, Surface, Trigger, Values,
};

#[derive(Debug)]
pub(crate) struct Equations {
    pub graph: Graph,
    pub names: Arc<Names>,
    pub slots: Slots,
    /// The number of latches and flags.
    pub mode_count: usize,
    pub param_values: Vec<f64>,
    pub initial_state: Program,
    pub rates: Vec<Id>,
    /// Every event and surface, in the order added.
    pub rules: Vec<Rule>,
    pub surfaces: Vec<SurfaceRule>,
    pub crossings: Vec<CrossingRule>,
    pub timers: Vec<TimerRule>,
    pub switches: Vec<Switch>,
    /// The watches, which keep their places from mode to mode.
    pub watched: Vec<Watched>,
    /// A force between bodies, which adds values and watches of its own.
    pub pairs: Option<Box<Pairs>>,
}

/// What a watch belongs to. The kinds come in this order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Watched {
    Surface(usize),
    Crossing(usize),
    Switch(usize),
    /// The range of the `floor` that is this switch.
    Range(usize),
}

/// What events and surfaces have in common.
#[derive(Debug)]
pub(crate) struct Rule {
    /// None where it always holds.
    pub condition: Option<Box<Program>>,
    /// None where it never holds.
    pub stop: Option<Box<Program>>,
    pub cooldown: Option<Box<Program>>,
    pub assigned: Vec<usize>,
    pub assignments: Program,
    /// The event function or the gap, without latches.
    pub function: Option<Id>,
}

#[derive(Debug)]
pub(crate) struct CrossingRule {
    pub event: usize,
    pub function: Id,
    pub direction: Option<Direction>,
    pub program: Program,
}

#[derive(Debug)]
pub(crate) struct TimerRule {
    pub event: usize,
    pub is_periodic: bool,
    /// The period, or the times.
    pub program: Program,
}

#[derive(Debug)]
pub(crate) struct SurfaceRule {
    pub event: usize,
    pub gap: Id,
    /// The states that the gap is a function of: the positions, or for a limit the velocities.
    pub coordinates: Vec<usize>,
    pub velocity: Vec<usize>,
    /// Whether the gap limits the velocities themselves.
    pub is_limit: bool,
    pub has_switches: bool,
    /// Over the coordinates, with an expression for each of its entries.
    pub inverse_mass: InverseMass,
    pub inverse_mass_entries: Vec<Id>,
    /// The input that is 1 while the body rests on the surface.
    pub resting: ModeSlot,
    pub program: Program,
    /// The restitution, the mass of each coordinate, and then the entries of the inverse mass.
    pub material: Arc<Program>,
    /// The surface's condition by its latches, which are watched during contact. None where it always holds.
    pub holds_contact: Option<Box<Program>>,
}

impl SurfaceRule {
    pub fn shares_a_body_with(&self, other: &Self) -> bool {
        self.velocity.iter().any(|state| other.velocity.contains(state))
    }
}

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
        };
        let initial = model.initial_state.iter().zip(&model.names.states);
        let initial = initial
            .map(|(value, name)| builder.constant(value, "the initial value", name))
            .collect::<Result<Vec<_>>>()?;
        let mut equations = Self {
            initial_state: Program::new(&builder.graph, &initial),
            rates: builder.rates(model)?,
            graph: Graph::new(),
            names: Arc::new(model.names.clone()),
            slots: Slots::new(model.names.states.len(), model.names.params.len()),
            mode_count: 0,
            watched: Vec::new(),
            param_values: model.param_values.clone(),
            rules: Vec::with_capacity(model.rules.len()),
            surfaces: Vec::with_capacity(model.rules.iter().filter(|rule| matches!(***rule, Kind::Surface(_))).count()),
            crossings: Vec::new(),
            timers: Vec::new(),
            switches: Vec::new(),
            pairs: None,
        };
        let mut contact_conditions = Vec::new();
        for (rule, name) in model.rules.iter().zip(&model.names.events) {
            match &**rule {
                Kind::Event(event) => builder.add_event(&mut equations, event, name)?,
                Kind::Surface(surface) => {
                    contact_conditions.push(builder.add_surface(&mut equations, surface, name)?)
                }
            }
        }
        equations.graph = builder.graph;
        equations.add_latches(&contact_conditions)?;
        Ok(equations)
    }

    pub fn state_count(&self) -> usize {
        self.rates.len()
    }

    /// The values before a run, of which only the params count.
    pub fn blank_values(&self) -> Values {
        Values::new(self.state_count(), &self.param_values, self.mode_count)
    }

    pub fn switch_watch(&self, switch: usize) -> usize {
        self.surfaces.len() + self.crossings.len() + switch
    }

    /// The number of watches that belong to pairs of bodies. They follow the others.
    pub fn pair_watch_count(&self) -> usize {
        self.pairs.as_ref().map_or(0, |pairs| pairs.members.len() * pairs.pair.guard_count())
    }

    /// The name of a watch's surface, event or switch.
    #[inline]
    pub fn watch_name(&self, watch: usize) -> &str {
        match (self.watched.get(watch), &self.pairs) {
            (Some(&Watched::Surface(index)), _) => &self.names.events[self.surfaces[index].event],
            (Some(&Watched::Crossing(index)), _) => &self.names.events[self.crossings[index].event],
            (Some(&(Watched::Switch(index) | Watched::Range(index))), _) => &self.names.switches[index],
            (None, Some(pairs)) => &pairs.pair.guards[(watch - pairs.first_watch) % pairs.pair.guard_count()].name,
            (None, None) => unreachable!("there is no watch {watch}"),
        }
    }

    /// A watch in some mode, as the subject of a sentence.
    pub fn describe_watch(&self, watch: usize, key: &ModeKey) -> String {
        let name = self.watch_name(watch);
        if let Some([a, b]) = self.pairs.as_ref().and_then(|pairs| Some(pairs.members[pairs.locate(watch)?.0])) {
            return format!("the switch `{name}` of the bodies at the indices {a} and {b}");
        }
        let what = match self.watched[watch] {
            Watched::Surface(index) if key.resting.contains(&index) => "the contact force of",
            Watched::Surface(_) => "the gap of",
            Watched::Crossing(_) => "the function of the event",
            Watched::Switch(_) | Watched::Range(_) => "the switch",
        };
        format!("{what} `{name}`")
    }

    /// The gap, the event function or the switch's function.
    pub(super) fn function(&self, watched: Watched) -> Id {
        match watched {
            Watched::Surface(index) => self.surfaces[index].gap,
            Watched::Crossing(index) => self.crossings[index].function,
            Watched::Switch(index) | Watched::Range(index) => self.switches[index].function,
        }
    }

    /// The program for that function.
    #[inline]
    pub(super) fn usual_program(&self, watch: usize) -> &Program {
        match self.watched[watch] {
            Watched::Surface(index) => &self.surfaces[index].program,
            Watched::Crossing(index) => &self.crossings[index].program,
            Watched::Switch(index) | Watched::Range(index) => &self.switches[index].program,
        }
    }

    /// The surfaces that are rested on. Their flags lie side by side, and mostly none is set.
    #[inline]
    pub fn resting(&self, values: &[f64]) -> impl Iterator<Item = usize> {
        let flags = self.surfaces.first().map_or(&[][..], |first| &values[first.resting.0..][..self.surfaces.len()]);
        let any_is_set = flags.iter().fold(0, |bits, flag| bits | flag.to_bits()) != 0;
        (0..if any_is_set { flags.len() } else { 0 }).filter(|&index| flags[index] != 0.0)
    }

    /// Latches every switch in the rates, the event functions, the gaps and the conditions of contact.
    fn add_latches(&mut self, contact_conditions: &[Id]) -> Result<()> {
        let variation = |&rate: &Id| if rate == Id::ZERO { Variation::Fixed } else { Variation::Moving };
        let mut inputs: Vec<Variation> = self.rates.iter().map(variation).chain([Variation::Moving]).collect();
        inputs.resize(inputs.len() + self.param_values.len(), Variation::Fixed);
        // A contact force can move a velocity whose own rate is zero.
        self.surfaces.iter().flat_map(|surface| &surface.velocity).for_each(|&state| inputs[state] = Variation::Moving);
        self.surfaces.iter().try_for_each(|surface| self.check_gap_inputs(surface, &inputs))?;

        let mut latcher = Latcher::new(inputs, self.slots.time());
        let graph = &mut self.graph;
        let mut always_used: Vec<&mut Id> = self.rates.iter_mut().collect();
        always_used.extend(self.crossings.iter_mut().map(|crossing| &mut crossing.function));
        always_used.extend(self.surfaces.iter_mut().map(|surface| &mut surface.gap));
        let latched = latcher.latch(graph, &always_used.iter().map(|id| **id).collect::<Vec<_>>());
        always_used.into_iter().zip(&latched).for_each(|(id, &latched)| *id = latched);

        let mut roots: Vec<(Id, Id)> = latched.into_iter().map(|id| (id, Id::ONE)).collect();
        for (surface, condition) in self.surfaces.iter_mut().zip(latcher.latch(graph, contact_conditions)) {
            surface.resting = latcher.new_input();
            surface.has_switches = self.rules[surface.event].function != Some(surface.gap);
            surface.program = Program::differentiable(graph, &[surface.gap]);
            if condition != Id::ONE {
                surface.holds_contact = Some(Program::new(graph, &[condition]).into());
                roots.push((condition, graph.input(surface.resting.0)));
            }
        }
        for crossing in &mut self.crossings {
            crossing.program = Program::differentiable(graph, &[crossing.function]);
        }
        latcher.finish(graph, &roots);
        (self.mode_count, self.switches) = (latcher.inputs.len() - self.slots.first_of_mode(), latcher.switches);
        let floors = (0..self.switches.len()).filter(|&index| self.switches[index].centre.is_some());
        self.watched = (0..self.surfaces.len())
            .map(Watched::Surface)
            .chain((0..self.crossings.len()).map(Watched::Crossing))
            .chain((0..self.switches.len()).map(Watched::Switch))
            .chain(floors.map(Watched::Range))
            .collect();
        let switch_names = (0..self.switches.len()).map(|index| self.describe_switch(index, 2)).collect();
        Arc::make_mut(&mut self.names).switches = switch_names;
        Ok(())
    }

    fn check_gap_inputs(&self, surface: &SurfaceRule, inputs: &[Variation]) -> Result<()> {
        let name = &self.names.events[surface.event];
        let used: Vec<usize> = self.graph.inputs_of(surface.gap).collect();
        let is_stray = |&&input: &&usize| {
            input < self.state_count() && inputs[input] == Variation::Moving && !surface.coordinates.contains(&input)
        };
        let fault = match used.iter().find(is_stray) {
            Some(&stray) => {
                format!("depends on `{}`, which moves but is not one of its positions", self.names.states[stray])
            }
            None if used.iter().any(|input| surface.coordinates.contains(input)) => return Ok(()),
            None => "depends on none of its positions".to_owned(),
        };
        Err(Error::invalid(format!("the gap of `{name}` {fault}")).about(name))
    }

    /// `nesting` is how many switches within this one to spell out.
    fn describe_switch(&self, index: usize, nesting: usize) -> String {
        self.graph.describe(self.switches[index].function, &|input| {
            let named = self.names.states.iter().map(String::as_str).chain(["t"]);
            if let Some(name) = named.chain(self.names.params.iter().map(String::as_str)).nth(input) {
                return name.to_owned();
            }
            match self.switches.binary_search_by_key(&input, |switch| switch.latch.0) {
                Ok(inner) if nesting > 0 => format!("sign({})", self.describe_switch(inner, nesting - 1)),
                Ok(_) => "sign(..)".to_owned(),
                Err(_) => "(whole number)".to_owned(),
            }
        })
    }
}

struct Builder<'a> {
    graph: Graph,
    imported: Imported,
    /// Many surfaces have the same restitution and masses.
    materials: FxHashMap<Vec<Id>, Arc<Program>>,
    names: &'a Names,
}

impl Builder<'_> {
    /// `what` and `owner` say where the expression stands, for errors.
    fn expression(&mut self, expr: &Expr, what: &str, owner: &str) -> Result<Id> {
        let (names, slots) = (self.names, Slots::new(self.names.states.len(), self.names.params.len()));
        let imported = self.graph.import(expr, &mut self.imported, |leaf| match leaf {
            Leaf::Var(var) => var.state_index(names),
            Leaf::Param(param) => Ok(slots.param(param.param_index(names)?)),
            Leaf::Time | Leaf::Number(_) => Ok(slots.time()),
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

    fn rates(&mut self, model: &Model) -> Result<Vec<Id>> {
        let mut rates = vec![None; self.names.states.len()];
        for (state, rate) in &model.rates {
            let index = state.state_index(self.names)?;
            let name = &self.names.states[index];
            if rates[index].replace(self.expression(rate, "the rate", name)?).is_some() {
                return Err(Error::invalid(format!("the state `{name}` has more than one rate")).about(name));
            }
        }
        let missing =
            |name: &str| Error::invalid(format!("the state `{name}` has no rate; give 0 to hold it still")).about(name);
        rates.into_iter().zip(&self.names.states).map(|(rate, name)| rate.ok_or_else(|| missing(name))).collect()
    }

    fn add_event(&mut self, equations: &mut Equations, event: &Event, name: &str) -> Result<()> {
        let index = equations.rules.len();
        let mut add_timer = |builder: &mut Self,
                             is_periodic: bool,
                             what: &str,
                             values: &[Expr]|
         -> Result<Option<Id>> {
            let ids = values.iter().map(|value| builder.constant(value, what, name)).collect::<Result<Vec<_>>>()?;
            equations.timers.push(TimerRule { event: index, is_periodic, program: Program::new(&builder.graph, &ids) });
            Ok(None)
        };
        let function = match &event.trigger {
            Trigger::At(times) => add_timer(self, false, "a time", times)?,
            Trigger::Every(period) => add_timer(self, true, "the period", std::slice::from_ref(period))?,
            &Trigger::Zero(ref function, direction) => {
                let function = self.expression(function, "the function", name)?;
                equations.crossings.push(CrossingRule {
                    event: index,
                    function,
                    direction,
                    program: Program::default(),
                });
                Some(function)
            }
        };
        let values = event.assignments.iter().map(|(_, value)| self.expression(value, "an assignment", name));
        let values = values.collect::<Result<Vec<_>>>()?;
        equations.rules.push(Rule {
            condition: self.unless(Id::ONE, &event.condition.0, "the condition", name)?,
            stop: self.unless(Id::ZERO, &event.stop.0, "the stop condition", name)?,
            cooldown: self.unless(Id::ZERO, &event.cooldown, "the cooldown", name)?,
            assigned: self.distinct_states(event.assignments.iter().map(|assignment| assignment.0), name)?,
            assignments: Program::new(&self.graph, &values),
            function,
        });
        Ok(())
    }

    /// Returns the surface's condition.
    fn add_surface(&mut self, equations: &mut Equations, surface: &Surface, name: &str) -> Result<Id> {
        let invalid = |fault: String| Err(Error::invalid(format!("the surface `{name}` {fault}")).about(name));
        let velocity = self.distinct_states(surface.velocity.iter().copied(), name)?;
        let coordinates =
            self.distinct_states(surface.position.as_ref().unwrap_or(&surface.velocity).iter().copied(), name)?;
        let mass: Vec<Id> = match &surface.mass {
            Some(masses) => masses.iter().map(|mass| self.expression(mass, "a mass", name)).collect::<Result<_>>()?,
            None => vec![Id::ONE; coordinates.len()],
        };
        for (count, what) in [(velocity.len(), "velocities"), (mass.len(), "masses")] {
            if count != coordinates.len() {
                return invalid(format!("has {} positions but {count} {what}", coordinates.len()));
            }
        }
        for (&position, &velocity) in coordinates.iter().zip(&velocity).filter(|_| surface.position.is_some()) {
            if equations.rates[position] != self.graph.input(velocity) {
                let (position, velocity) = (&self.names.states[position], &self.names.states[velocity]);
                return invalid(format!(
                    "lists `{velocity}` as the velocity of `{position}`, but that is not its rate"
                ));
            }
        }
        let gap = self.expression(&surface.gap, "the gap", name)?;
        let inverses: Vec<Id> = mass.iter().map(|&mass| self.graph.div(Id::ONE, mass)).collect();
        let material =
            [&[self.expression(&surface.restitution, "the restitution", name)?], &mass[..], &inverses].concat();
        equations.surfaces.push(SurfaceRule {
            event: equations.rules.len(),
            gap,
            coordinates,
            velocity,
            is_limit: surface.position.is_none(),
            has_switches: false,
            inverse_mass: InverseMass::diagonal(mass.len()),
            inverse_mass_entries: inverses,
            resting: ModeSlot::default(),
            program: Program::default(),
            material: Arc::clone(
                self.materials.entry(material).or_insert_with_key(|ids| Program::new(&self.graph, ids).into()),
            ),
            holds_contact: None,
        });
        equations.rules.push(Rule {
            condition: self.unless(Id::ONE, &surface.condition.0, "the condition", name)?,
            stop: self.unless(Id::ZERO, &surface.stop.0, "the stop condition", name)?,
            cooldown: None,
            assigned: Vec::new(),
            assignments: Program::default(),
            function: Some(gap),
        });
        self.expression(&surface.condition.0, "the condition", name)
    }
}
