//! What can be settled only once every rule of a model is known: latches, watches, conditions and indices.

use std::sync::Arc;

use super::conditions::{OnZero, Test};
use super::equations::{Equations, FIRST_FORCE, SurfaceRule, Watched};
use super::mode_key::Grip;
use super::requirements::{Requirement, Requirements};
use super::switches::{Latcher, Variation};
use crate::error::{Error, Result};
use crate::expr::{Id, Lookup, Node, Operation, Program};
use crate::model::Names;

/// The conditions of a model, as they were written.
#[derive(Default)]
pub(super) struct Unlinked {
    /// Each surface's condition for resting on it.
    pub contact_conditions: Vec<Id>,
    /// Those of the `becomes` events.
    pub conditions: Vec<Id>,
    /// Each rule's condition and stop condition.
    pub tests: Vec<[Id; 2]>,
    pub requirements: Vec<Requirement>,
}

impl Equations {
    pub(super) fn link(&mut self, unlinked: &Unlinked) -> Result<()> {
        self.add_latches(unlinked)?;
        self.add_tests(&unlinked.tests);
        self.index_by_state();
        let inputs = self.outputs.iter().flat_map(|&output| self.graph.inputs_of(output));
        self.forces_read = inputs.filter_map(|input| input.checked_sub(FIRST_FORCE)).collect();
        self.forces_read.sort_unstable();
        self.forces_read.dedup();
        Ok(())
    }

    /// Latches every switch in the rates, the event functions, the gaps, and the conditions that are watched.
    fn add_latches(&mut self, unlinked: &Unlinked) -> Result<()> {
        let variation = |&rate: &Id| if rate == Id::ZERO { Variation::Fixed } else { Variation::Moving };
        let mut inputs: Vec<Variation> = self.rates.iter().map(variation).chain([Variation::Moving]).collect();
        inputs.resize(inputs.len() + self.param_values.len(), Variation::Fixed);
        // A contact force can move a velocity whose own rate is zero.
        self.surfaces.iter().flat_map(|surface| &surface.velocity).for_each(|&state| inputs[state] = Variation::Moving);
        self.surfaces.iter().try_for_each(|surface| self.check_gap_inputs(surface, &inputs))?;

        self.find_switching_masses(&inputs);

        let mut latcher = Latcher::new(inputs, self.slots.time());
        let graph = &mut self.graph;
        let mut always_used: Vec<&mut Id> = self.rates.iter_mut().collect();
        always_used.extend(self.crossings.iter_mut().map(|crossing| &mut crossing.function));
        always_used.extend(self.surfaces.iter_mut().map(|surface| &mut surface.gap));
        let latched = latcher.latch(graph, &always_used.iter().map(|id| **id).collect::<Vec<_>>());
        always_used.into_iter().zip(&latched).for_each(|(id, &latched)| *id = latched);

        let mut roots: Vec<(Id, Id)> = latched.into_iter().map(|id| (id, Id::ONE)).collect();
        let conditions = unlinked.contact_conditions.iter().zip(latcher.latch(graph, &unlinked.contact_conditions));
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
        self.add_grips(&mut latcher, &mut roots);
        latcher.switches.iter_mut().for_each(|switch| switch.is_logged = switch.knots.is_none());
        self.add_requirements(&mut latcher, &unlinked.requirements, &mut roots);
        self.add_conditions(&mut latcher, &unlinked.conditions, &mut roots);
        latcher.finish(&mut self.graph, &roots);
        roots.extend(latcher.switches.iter().map(|switch| (switch.function, switch.active)));
        self.add_table_readers(&roots);
        self.find_tallies(&roots, &latcher.inputs);
        (self.mode_count, self.switches) = (latcher.inputs.len() - self.slots.first_of_mode(), latcher.switches);
        let floors = (0..self.switches.len()).filter(|&index| self.switches[index].centre.is_some());
        self.watched = (0..self.surfaces.len())
            .map(Watched::Surface)
            .chain((0..self.crossings.len()).map(Watched::Crossing))
            .chain((0..self.switches.len()).map(Watched::Switch))
            .chain(self.rough_surfaces.iter().copied().map(Watched::Grip))
            .chain(floors.map(Watched::Range))
            .collect();
        let switch_names = (0..self.switches.len()).map(|index| self.describe_switch(index, 2)).collect();
        Arc::make_mut(&mut self.names).switches = switch_names;
        let name = |input: usize| self.input_name(input).unwrap_or_default().to_owned();
        self.switch_labels =
            self.switches.iter().map(|switch| self.graph.describe_as_written(switch.written, &name)).collect();
        Ok(())
    }

    /// Latches each slip and coefficient of friction, and gives its contact its slots.
    fn add_grips(&mut self, latcher: &mut Latcher, roots: &mut Vec<(Id, Id)>) {
        for surface in &mut self.surfaces {
            let Some(friction) = &mut surface.friction else { continue };
            let latched = latcher.latch(&mut self.graph, &[friction.slip, friction.coefficient]);
            (friction.slip, friction.coefficient) = (latched[0], latched[1]);
            friction.program = Program::differentiable(&mut self.graph, &[friction.slip]);
            [friction.grip, friction.side, friction.logged] = [(); 3].map(|()| latcher.new_input());
            roots.extend([(friction.slip, Id::ONE), (friction.coefficient, self.graph.input(surface.resting.0))]);
        }
    }

    fn add_requirements(&mut self, latcher: &mut Latcher, list: &[Requirement], roots: &mut Vec<(Id, Id)>) {
        let list = Vec::from_iter(list.iter().filter(|it| it.holds != Id::ONE).cloned());
        let if_it_matters = |requirement: &Requirement| match requirement.surface {
            Some(index) => {
                let rests = self.graph.input(self.surfaces[index].resting.0);
                self.graph.select(rests, requirement.holds, Id::ONE)
            }
            None => requirement.holds,
        };
        let plain: Vec<Id> = list.iter().map(if_it_matters).collect();
        if !plain.is_empty() {
            let latched = latcher.latch(&mut self.graph, &plain);
            self.requirements = Requirements::new(&self.graph, &list, &plain, &latched);
            roots.extend(latched.into_iter().map(|root| (root, Id::ONE)));
        }
    }

    /// Latches the `becomes` conditions, and the outputs for which a table could fail the run. They join the roots.
    fn add_conditions(&mut self, latcher: &mut Latcher, conditions: &[Id], roots: &mut Vec<(Id, Id)>) {
        let outputs = self.outputs.iter().copied().filter(|&output| {
            self.reads_bounded_table(output) && self.graph.inputs_of(output).all(|input| input < FIRST_FORCE)
        });
        let written: Vec<Id> = conditions.iter().copied().chain(outputs).collect();
        if written.is_empty() {
            return;
        }
        let latched = latcher.latch(&mut self.graph, &written);
        self.conditions = Program::new(&self.graph, &latched[..conditions.len()]);
        for (&event, &condition) in self.condition_events.iter().zip(&latched) {
            for input in self.graph.inputs_of(condition) {
                if let Ok(index) = latcher.switches.binary_search_by_key(&input, |switch| switch.latch.0) {
                    latcher.switches[index].triggers.push(event);
                }
            }
        }
        roots.extend(latched.into_iter().map(|root| (root, Id::ONE)));
    }

    /// Each root comes with the condition under which it is in use.
    fn add_table_readers(&mut self, roots: &[(Id, Id)]) {
        let mut readers = roots.to_vec();
        readers.retain(|&(root, _)| self.reads_bounded_table(root));
        let readers = Vec::from_iter(readers.into_iter().map(|(root, used)| self.graph.select(used, root, Id::ZERO)));
        self.table_readers = (!readers.is_empty()).then(|| Program::new(&self.graph, &readers).into());
    }

    /// The `roots` are all that is evaluated along the motion, but for the masses.
    fn find_tallies(&mut self, roots: &[(Id, Id)], inputs: &[Variation]) {
        if self.rules.iter().all(|rule| rule.assigned.is_empty()) {
            return;
        }
        let mut is_tally = Vec::from_iter(inputs.iter().map(|&input| input == Variation::Fixed));
        let mut read: Vec<Id> = roots.iter().flat_map(|&(root, used)| [root, used]).collect();
        read.extend(self.surfaces.iter().flat_map(|surface| &surface.inverse_mass_entries));
        for id in self.graph.cone(&read) {
            if let Node::Input(input) = self.graph.node(id) {
                is_tally[input as usize] = false;
            }
        }
        for rule in self.rules.iter_mut().filter(|rule| !rule.assigned.is_empty()) {
            rule.only_tallies = rule.assigned.iter().all(|&state| is_tally[state]);
        }
    }

    fn reads_bounded_table(&self, root: Id) -> bool {
        let is_bounded = |id: Id| match self.graph.node(id) {
            Node::Apply(Operation::Table(Lookup::Entry), [table, ..]) => self.graph.table(table).range.is_some(),
            _ => false,
        };
        self.graph.tables().iter().any(|table| table.range.is_some())
            && self.graph.cone(&[root]).into_iter().any(is_bounded)
    }

    fn find_switching_masses(&mut self, inputs: &[Variation]) {
        let entries = self.surfaces.iter().flat_map(|surface| &surface.inverse_mass_entries);
        let mut varying: Vec<Id> = entries.copied().filter(|&entry| self.graph.value(entry).is_none()).collect();
        varying.sort_unstable();
        varying.dedup();
        if varying.is_empty() {
            return;
        }
        let latched = Latcher::new(inputs.to_vec(), self.slots.time()).latch(&mut self.graph.clone(), &varying);
        let switches = |entry: &Id| varying.binary_search(entry).is_ok_and(|place| latched[place] != *entry);
        for surface in &mut self.surfaces {
            surface.has_switching_mass = surface.inverse_mass_entries.iter().any(switches);
        }
    }

    /// Compiles each rule's conditions. In those and in the outputs, a gap in contact, a slip that sticks and a switch on
    /// zero are exactly zero.
    fn add_tests(&mut self, tests: &[[Id; 2]]) {
        let (graph, params, mut held) = (&mut self.graph, self.slots.params(), OnZero::default());
        if tests.iter().flatten().chain(&self.outputs).any(|&test| graph.value(test).is_none()) {
            for surface in &self.surfaces {
                let (gap, rests) =
                    (self.rules[surface.event].function.unwrap_or(surface.gap), graph.input(surface.resting.0));
                held.add(graph, gap, rests, |input| params.contains(&input));
                if let Some(friction) = &surface.friction {
                    const { assert!(Grip::Slips as u8 == 0) };
                    let sticks = graph.input(friction.grip.0);
                    held.add(graph, friction.written, sticks, |input| params.contains(&input));
                }
            }
            for switch in &self.switches {
                // The latch of a switch in a branch that is not taken may be out of date.
                let latch = graph.input(switch.latch.0);
                let (sliding, rests) = (graph.input(switch.sliding.0), graph.select(latch, Id::ZERO, switch.active));
                let is_on_zero = graph.select(sliding, Id::ONE, rests);
                match switch.centre.map(|centre| graph.input(centre.0)) {
                    None => held.add(graph, switch.function, is_on_zero, |input| params.contains(&input)),
                    Some(mut stair) => {
                        if let Node::Apply(Operation::Round, _) = graph.node(switch.written) {
                            let is_negative = graph.apply(Operation::AtMost, &[stair, Id::ZERO]);
                            stair = graph.sub(stair, is_negative);
                        }
                        held.stairs.insert(switch.written, [is_on_zero, stair]);
                    }
                }
            }
        }
        for (rule, &[condition, stop]) in self.rules.iter_mut().zip(tests) {
            (rule.condition, rule.stop) =
                (Test::new(graph, condition, Id::ONE, &held), Test::new(graph, stop, Id::ZERO, &held));
        }
        self.outputs.iter_mut().for_each(|output| *output = held.rewrite(graph, *output));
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
