//! A checked model, as one graph and the small programs that run at events.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::conditions::{OnZero, Test, at_rest};
use super::constrain::along_motion;
use super::mode_key::ModeKey;
use super::pairs::Pairs;
use super::signs::can_change_sign;
use super::switches::{Latcher, Switch, Variation};
use crate::constraint::InverseMass;
use crate::error::{Error, Result};
use crate::expr::{Condition, Expr, Graph, Id, Imported, Leaf, Program, Var};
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
    /// Each switch as the user wrote it, for messages.
    switch_labels: Vec<String>,
    /// For each state, the watches of the event functions that read it.
    pub readers: Vec<Vec<usize>>,
    /// For each state, the surfaces that it is a velocity of.
    pub pushers: Vec<Vec<usize>>,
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
    pub condition: Option<Box<Test>>,
    /// None where it never holds.
    pub stop: Option<Box<Test>>,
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
    /// The function without latches, if it has any.
    pub unlatched: Option<Box<Program>>,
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
    /// The same without latches, for a contact that is yet to begin.
    pub allows_contact: Option<Box<Program>>,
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
            tests: Vec::new(),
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
            switch_labels: Vec::new(),
            readers: Vec::new(),
            pushers: Vec::new(),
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
        equations.add_tests(&builder.tests);
        equations.index_by_state();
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
            (Some(&(Watched::Switch(index) | Watched::Range(index))), _) => &self.switch_labels[index],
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
        let conditions = contact_conditions.iter().zip(latcher.latch(graph, contact_conditions));
        for (surface, (&unlatched, condition)) in self.surfaces.iter_mut().zip(conditions) {
            surface.resting = latcher.new_input();
            surface.has_switches = self.rules[surface.event].function != Some(surface.gap);
            surface.program = Program::differentiable(graph, &[surface.gap]);
            if condition != Id::ONE {
                surface.allows_contact = Some(Program::new(graph, &[unlatched]).into());
                surface.holds_contact = Some(Program::new(graph, &[condition]).into());
                roots.push((condition, graph.input(surface.resting.0)));
            }
        }
        for crossing in &mut self.crossings {
            crossing.program = Program::differentiable(graph, &[crossing.function]);
            let written = self.rules[crossing.event].function.filter(|&written| written != crossing.function);
            crossing.unlatched = written.map(|written| Program::new(graph, &[written]).into());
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
        let name = |input: usize| self.input_name(input).unwrap_or_default().to_owned();
        self.switch_labels =
            self.switches.iter().map(|switch| self.graph.describe_as_written(switch.written, &name)).collect();
        Ok(())
    }

    /// Compiles each rule's conditions, in which a gap in contact and a switch on zero are exactly zero.
    fn add_tests(&mut self, tests: &[[Id; 2]]) {
        let (graph, params, mut held) = (&mut self.graph, self.slots.params(), OnZero::default());
        if tests.iter().flatten().any(|&test| graph.value(test).is_none()) {
            for surface in &self.surfaces {
                let (gap, rests) =
                    (self.rules[surface.event].function.unwrap_or(surface.gap), graph.input(surface.resting.0));
                held.add(graph, gap, rests, |input| params.contains(&input));
            }
            for switch in self.switches.iter().filter(|switch| switch.centre.is_none()) {
                // The latch of a switch in a branch that is not taken may be out of date.
                let latch = graph.input(switch.latch.0);
                let (sliding, rests) = (graph.input(switch.sliding.0), graph.select(latch, Id::ZERO, switch.active));
                let is_on_zero = graph.select(sliding, Id::ONE, rests);
                held.add(graph, switch.function, is_on_zero, |input| params.contains(&input));
            }
        }
        for (rule, &[condition, stop]) in self.rules.iter_mut().zip(tests) {
            (rule.condition, rule.stop) =
                (Test::new(graph, condition, Id::ONE, &held), Test::new(graph, stop, Id::ZERO, &held));
        }
    }

    fn index_by_state(&mut self) {
        [self.readers, self.pushers] = [(); 2].map(|()| vec![Vec::new(); self.state_count()]);
        for (index, surface) in self.surfaces.iter().enumerate() {
            surface.velocity.iter().for_each(|&state| self.pushers[state].push(index));
        }
        for (crossing, watch) in self.crossings.iter().zip(self.surfaces.len()..) {
            let inputs = crossing.unlatched.as_deref().unwrap_or(&crossing.program).inputs();
            inputs
                .filter(|input| self.slots.states().contains(input))
                .for_each(|state| self.readers[state].push(watch));
        }
    }

    /// The events whose functions cannot change sign, by their form.
    pub fn one_signed_events(&self) -> Vec<usize> {
        let is_param = |input: usize| self.slots.params().contains(&input);
        let is_one_signed =
            |&event: &usize| self.rules[event].function.is_some_and(|it| !can_change_sign(&self.graph, it, is_param));
        self.crossings.iter().map(|crossing| crossing.event).filter(is_one_signed).collect()
    }

    fn input_name(&self, input: usize) -> Option<&str> {
        let Names { states, params, .. } = &*self.names;
        let param = || params.get(input.checked_sub(self.slots.param(0))?);
        states.get(input).or_else(param).map(String::as_str).or((input == self.slots.time()).then_some("t"))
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
            if let Some(name) = self.input_name(input) {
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
    /// The condition and the stop condition of each rule.
    tests: Vec<[Id; 2]>,
}

impl Builder<'_> {
    /// `what` and `owner` say where the expression stands, for errors.
    fn expression(&mut self, expr: &Expr, what: &str, owner: &str) -> Result<Id> {
        let (names, slots) = (self.names, self.slots());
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

    /// Takes in a rule's condition and stop condition, with its own function on zero. Returns the former.
    fn add_tests(&mut self, function: Option<Id>, [condition, stop]: [&Condition; 2], name: &str) -> Result<Id> {
        let mut tests = [
            self.expression(&condition.0, "the condition", name)?,
            self.expression(&stop.0, "the stop condition", name)?,
        ];
        if let Some(function) = function.filter(|_| tests != [Id::ONE, Id::ZERO]) {
            let (mut own, params) = (OnZero::default(), self.slots().params());
            own.add(&mut self.graph, function, Id::ONE, |input| params.contains(&input));
            tests = tests.map(|test| own.rewrite(&mut self.graph, test));
        }
        self.tests.push(tests);
        Ok(tests[0])
    }

    fn slots(&self) -> Slots {
        Slots::new(self.names.states.len(), self.names.params.len())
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
                    unlatched: None,
                });
                Some(function)
            }
        };
        let values = event.assignments.iter().map(|(_, value)| self.expression(value, "an assignment", name));
        let values = values.collect::<Result<Vec<_>>>()?;
        self.add_tests(function, [&event.condition, &event.stop], name)?;
        equations.rules.push(Rule {
            condition: None,
            stop: None,
            cooldown: self.unless(Id::ZERO, &event.cooldown, "the cooldown", name)?,
            assigned: self.distinct_states(event.assignments.iter().map(|assignment| assignment.0), name)?,
            assignments: Program::new(&self.graph, &values),
            function,
        });
        Ok(())
    }

    /// Returns the surface's condition for resting on it.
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
            allows_contact: None,
        });
        equations.rules.push(Rule {
            condition: None,
            stop: None,
            cooldown: None,
            assigned: Vec::new(),
            assignments: Program::default(),
            function: Some(gap),
        });
        let condition = self.add_tests(Some(gap), [&surface.condition, &surface.stop], name)?;
        if condition == Id::ONE || surface.position.is_none() {
            return Ok(condition);
        }
        let rate = along_motion(&mut self.graph, gap, &equations.rates);
        Ok(at_rest(&mut self.graph, condition, rate))
    }
}
