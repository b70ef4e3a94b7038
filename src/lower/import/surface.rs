//! A surface: its coordinates and their inverse mass, and its friction.

use std::sync::Arc;

use super::Builder;
use crate::constraint::InverseMass;
use crate::error::{Error, Result};
use crate::expr::{Graph, Id, Operation, Program};
use crate::lower::conditions::at_rest;
use crate::lower::constrain::along_motion;
use crate::lower::equations::{Equations, Friction, LEAST_FRICTION, Rule, SurfaceRule};
use crate::lower::requirements::Requirement;
use crate::model::{ModeSlot, Surface};

/// The states that a surface acts on: those that it lists, and then the others of their mechanisms.
struct Coordinates {
    position: Vec<usize>,
    velocity: Vec<usize>,
    listed: usize,
    /// One for each. A mechanism's count as 1, since its matrix is checked as a whole.
    mass: Vec<Id>,
    inverse_mass: InverseMass,
    inverse_mass_entries: Vec<Id>,
    has_mechanism: bool,
}

fn invalid(name: &str, fault: &str) -> Error {
    Error::invalid(format!("the surface `{name}` {fault}")).about(name)
}

impl Builder<'_> {
    pub(super) fn add_surface(&mut self, equations: &mut Equations, surface: &Surface, name: &str) -> Result<()> {
        let (index, mut coordinates) = (equations.surfaces.len(), self.listed_coordinates(equations, surface, name)?);
        self.add_shared_inertia(&mut coordinates, surface, name)?;
        let gap = self.expression(&surface.gap, "the gap", name)?;
        self.check_listed(gap, &coordinates, name)?;
        let friction = self.friction(surface, gap, &coordinates, name)?;
        let coefficient = friction.as_ref().map_or(Id::ZERO, |friction| friction.coefficient);
        if self.graph.value(coefficient).is_none() {
            let least = self.graph.number(LEAST_FRICTION);
            let holds = self.graph.apply(Operation::AtMost, &[least, coefficient]);
            let fault = format!("the friction of the surface `{name}` is negative");
            self.unlinked
                .requirements
                .push(Requirement { surface: Some(index), ..Requirement::new(holds, fault, name) });
        }
        let Coordinates { position, velocity, mass, inverse_mass, inverse_mass_entries, .. } = coordinates;
        let restitution = self.expression(&surface.restitution, "the restitution", name)?;
        let material = [&[restitution, coefficient], &mass[..], &inverse_mass_entries].concat();
        let material = self.materials.entry(material).or_insert_with_key(|ids| Program::new(&self.graph, ids).into());
        equations.rough_surfaces.extend(friction.is_some().then_some(index));
        equations.surfaces.push(SurfaceRule {
            event: equations.rules.len(),
            gap,
            coordinates: position,
            velocity,
            is_limit: surface.position.is_none(),
            has_switches: false,
            restitution,
            inverse_mass,
            inverse_mass_entries,
            has_switching_mass: false,
            resting: ModeSlot::default(),
            program: Program::default(),
            material: Arc::clone(material),
            friction,
            holds_contact: None,
            allows_contact: None,
        });
        let (assigned, assignments) = self.assignments(&surface.assignments, name)?;
        let (condition, stop, cooldown, delay) = Default::default();
        let function = Some(gap);
        equations.rules.push(Rule {
            condition,
            stop,
            cooldown,
            delay,
            at_start: false,
            only_tallies: false,
            assigned,
            assignments,
            function,
        });
        let [mut condition, stop] = self.tests([function; 2], [&surface.condition, &surface.stop], name)?;
        self.unlinked.tests.push([condition, stop]);
        if condition != Id::ONE && surface.position.is_some() {
            let rate = along_motion(&mut self.graph, gap, &equations.rates);
            condition = at_rest(&mut self.graph, condition, rate, &equations.surfaces[index].velocity);
        }
        self.unlinked.contact_conditions.push(condition);
        Ok(())
    }

    fn listed_coordinates(&mut self, equations: &Equations, surface: &Surface, name: &str) -> Result<Coordinates> {
        let velocity = self.distinct_states(surface.velocity.iter().copied(), name)?;
        let position =
            self.distinct_states(surface.position.as_ref().unwrap_or(&surface.velocity).iter().copied(), name)?;
        let mass: Vec<Id> = match &surface.mass {
            Some(masses) => masses.iter().map(|mass| self.expression(mass, "a mass", name)).collect::<Result<_>>()?,
            None => vec![Id::ONE; position.len()],
        };
        let listed = position.len();
        for (count, what) in [(velocity.len(), "velocities"), (mass.len(), "masses")] {
            if count != listed {
                return Err(invalid(name, &format!("has {listed} positions but {count} {what}")));
            }
        }
        for (&position, &velocity) in position.iter().zip(&velocity).filter(|_| surface.position.is_some()) {
            if equations.rates[position] != self.graph.input(velocity) {
                let (position, velocity) = (&self.names.states[position], &self.names.states[velocity]);
                return Err(invalid(
                    name,
                    &format!("lists `{velocity}` as the velocity of `{position}`, but that is not its rate"),
                ));
            }
        }
        let inverse_mass_entries = mass.iter().map(|&mass| self.graph.div(Id::ONE, mass)).collect();
        let inverse_mass = InverseMass::diagonal(listed);
        Ok(Coordinates { position, velocity, listed, mass, inverse_mass, inverse_mass_entries, has_mechanism: false })
    }

    /// A push on one coordinate of a mechanism moves them all.
    fn add_shared_inertia(&mut self, own: &mut Coordinates, surface: &Surface, name: &str) -> Result<()> {
        for column in 0..own.listed {
            let state = own.velocity[column];
            let place_in = |velocity: &[usize]| velocity.iter().position(|&it| it == state);
            let Some((matrix, place)) = self.mechanisms.iter().find_map(|it| Some((it, place_in(&it.velocity)?)))
            else {
                continue;
            };
            if surface.mass.is_some() {
                return Err(invalid(name, "acts on a mechanism, and so must not have a `mass` of its own"));
            }
            own.has_mechanism = true;
            let push = Vec::from_iter((0..matrix.rows.len()).map(|it| if it == place { Id::ONE } else { Id::ZERO }));
            for (other, entry) in matrix.solve(&mut self.graph, &push).multipliers.into_iter().enumerate() {
                if other == place {
                    own.inverse_mass_entries[column] = entry;
                } else if entry != Id::ZERO {
                    let row = own.velocity.iter().position(|&it| it == matrix.velocity[other]).unwrap_or_else(|| {
                        own.position.push(matrix.position[other]);
                        own.velocity.push(matrix.velocity[other]);
                        own.mass.push(Id::ONE);
                        own.velocity.len() - 1
                    });
                    own.inverse_mass.pattern.push([row, column]);
                    own.inverse_mass_entries.push(entry);
                }
            }
        }
        Ok(())
    }

    /// Refuses a gap or a slip that reads a position or a velocity of a mechanism that the surface does not list.
    fn check_listed(&self, function: Id, own: &Coordinates, name: &str) -> Result<()> {
        let is_listed =
            |state: &usize| own.position[..own.listed].contains(state) || own.velocity[..own.listed].contains(state);
        let is_shared =
            |state: &usize| self.mechanisms.iter().any(|it| it.position.contains(state) || it.velocity.contains(state));
        let stray = (!self.mechanisms.is_empty())
            .then(|| self.graph.inputs_of(function).find(|it| is_shared(it) && !is_listed(it)));
        stray.flatten().map_or(Ok(()), |state| {
            let state = &self.names.states[state];
            Err(invalid(
                name,
                &format!("reads `{state}`, and so must list that coordinate in its position and velocity"),
            ))
        })
    }

    fn friction(&mut self, surface: &Surface, gap: Id, own: &Coordinates, name: &str) -> Result<Option<Box<Friction>>> {
        let coefficient =
            surface.friction.as_ref().map_or(Ok(Id::ZERO), |it| self.expression(it, "the friction", name))?;
        let moves = |graph: &Graph| graph.inputs_of(gap).any(|input| input == self.names.states.len());
        let slip = match (&surface.slip, &own.position[..], &own.velocity[..]) {
            (Some(slip), ..) => self.expression(slip, "the slip", name)?,
            _ if coefficient == Id::ZERO => return Ok(None),
            // This tangent is as long as the normal, so the forces along the two are in the right ratio without a root.
            (None, &[x, y], &[vx, vy]) if !own.has_mechanism && !moves(&self.graph) => {
                let graph = &mut self.graph;
                let ([by_x, by_y], [vx, vy]) =
                    ([x, y].map(|it| graph.partial(gap, it)), [vx, vy].map(|it| graph.input(it)));
                let (forward, backward) = (graph.mul(by_y, vx), graph.mul(by_x, vy));
                graph.sub(forward, backward)
            }
            _ => {
                let fault = "has friction and needs a `slip`: there is a default only for two positions outside a \
                             mechanism, and a gap that does not read `t`";
                return Err(invalid(name, fault));
            }
        };
        self.check_listed(slip, own, name)?;
        let tangent: Vec<Id> = own.velocity.iter().map(|&state| self.graph.partial(slip, state)).collect();
        let at_rest = self.graph.substitute(&[slip], |input| own.velocity.contains(&input).then_some(Id::ZERO))[0];
        if !self.graph.is_linear(slip, |input| own.velocity.contains(&input)) {
            return Err(invalid(name, "has a slip that is not linear in its velocities"));
        } else if tangent.iter().all(|&component| component == Id::ZERO) {
            return Err(invalid(
                name,
                "has a slip that depends on none of its velocities; list each coordinate that the slip reads",
            ));
        }
        let [grip, side, logged] = [ModeSlot::default(); 3];
        let is_driven = at_rest != Id::ZERO;
        let friction =
            Friction { coefficient, slip, written: slip, is_driven, program: Program::default(), grip, side, logged };
        Ok((coefficient != Id::ZERO).then(|| friction.into()))
    }
}
