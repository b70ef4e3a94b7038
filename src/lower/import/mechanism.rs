//! The accelerations of a mechanism, as expressions.

use super::{Builder, MassMatrix};
use crate::constraint::{ConstraintSet, Row, Solution};
use crate::error::{Error, Result};
use crate::expr::{Graph, Id, Operation, Var};
use crate::lower::constrain::along_motion;
use crate::lower::requirements::Requirement;
use crate::model::{Inertia, Mechanism};

/// A pivot this small beside its diagonal entry is what rounding leaves of zero.
const SINGULAR: f64 = 64.0 * f64::EPSILON;

/// Two entries are the same if they differ by this share of their diagonal entries, as a fraction and its decimals may.
const SYMMETRIC: f64 = 1e-9;

impl MassMatrix {
    /// The accelerations that some forces cause.
    pub(super) fn solve(&self, graph: &mut Graph, forces: &[Id]) -> Solution<Id> {
        let row = |(index, (entries, &force)): (usize, (&Vec<Id>, &Id))| Row {
            residual: graph.neg(force),
            gradient: entries.iter().copied().enumerate().filter(|entry| entry.1 != Id::ZERO).collect(),
            direction: vec![(index, Id::ONE)],
        };
        ConstraintSet { rows: self.rows.iter().zip(forces).enumerate().map(row).collect() }.solve(graph)
    }
}

impl Builder<'_> {
    /// Fills in the rates of their states.
    pub(super) fn add_mechanisms(&mut self, mechanisms: &[Mechanism], rates: &mut [Option<Id>]) -> Result<()> {
        let mut is_taken = vec![false; rates.len()];
        for mechanism in mechanisms {
            let indices = |states: &[Var]| self.distinct_states(states.iter().copied(), "mechanism");
            let (position, velocity) = (indices(&mechanism.position)?, indices(&mechanism.velocity)?);
            if position.len() != velocity.len() || position.is_empty() {
                let (positions, velocities) = (position.len(), velocity.len());
                return Err(Error::invalid(format!(
                    "a mechanism has {positions} positions and {velocities} velocities"
                )));
            }
            for (&position, &velocity) in position.iter().zip(&velocity) {
                for (state, rate) in [(position, self.graph.input(velocity)), (velocity, Id::ZERO)] {
                    let name = &self.names.states[state];
                    let fault = match (std::mem::replace(&mut is_taken[state], true), rates[state].replace(rate)) {
                        (true, _) => "is listed twice, by one mechanism or by two",
                        (_, Some(_)) => "belongs to a mechanism, and so must not have a rate of its own",
                        _ => continue,
                    };
                    return Err(Error::invalid(format!("the state `{name}` {fault}")).about(name));
                }
            }
            self.mechanisms.push(MassMatrix { position, velocity, rows: Vec::new() });
        }
        // The velocities of mechanisms stand still in these, so that a momentum's derivative leaves out the accelerations.
        let known_rates: Vec<Id> = rates.iter().map(|rate| rate.unwrap_or(Id::ZERO)).collect();
        for (index, mechanism) in mechanisms.iter().enumerate() {
            let accelerations = self.accelerations(index, mechanism, &known_rates)?;
            self.mechanisms[index].velocity.iter().zip(accelerations).for_each(|(&state, it)| rates[state] = Some(it));
        }
        Ok(())
    }

    fn accelerations(&mut self, index: usize, mechanism: &Mechanism, rates: &[Id]) -> Result<Vec<Id>> {
        let (position, velocity) = (self.mechanisms[index].position.clone(), self.mechanisms[index].velocity.clone());
        let (name, size) = (&self.names.states[position[0]], position.len());
        let invalid = |fault: &str| Error::invalid(format!("in the mechanism of `{name}`, {fault}")).about(name);
        let reads = |graph: &Graph, roots: &[Id], states: &[usize]| {
            roots.iter().any(|&root| graph.inputs_of(root).any(|input| states.contains(&input)))
        };
        let mut forces = match &mechanism.force {
            Some(forces) => forces.iter().map(|it| self.expression(it, "a force", name)).collect::<Result<_>>()?,
            None => vec![Id::ZERO; size],
        };
        if forces.len() != size {
            return Err(invalid(&format!(
                "each of the {size} coordinates needs one force, but the list has {}",
                forces.len()
            )));
        }
        let potential = self.expression(&mechanism.potential, "the potential", name)?;
        if reads(&self.graph, &[potential], &velocity) {
            return Err(invalid("the potential depends on a velocity; put such terms in the force"));
        }
        let (mut lagrangian, mut rows) = (self.graph.neg(potential), Vec::<Vec<Id>>::new());
        match &mechanism.inertia {
            Inertia::Mass(written) => {
                for row in written {
                    rows.push(row.iter().map(|it| self.expression(it, "the mass", name)).collect::<Result<_>>()?);
                }
                if rows.len() != size || rows.iter().any(|row| row.len() != size) {
                    return Err(invalid(&format!("the mass must be a list of {size} rows of {size} entries each")));
                }
            }
            Inertia::Kinetic(energy) => {
                let (kinetic, graph) = (self.expression(energy, "the kinetic energy", name)?, &mut self.graph);
                lagrangian = graph.add(kinetic, lagrangian);
                let momenta: Vec<Id> = velocity.iter().map(|&state| graph.partial(kinetic, state)).collect();
                let others = self.mechanisms.iter().filter(|it| it.velocity != velocity).flat_map(|it| &it.velocity);
                if reads(graph, &momenta, &Vec::from_iter(others.copied())) {
                    return Err(invalid("the kinetic energy couples it to another mechanism; make the two one"));
                }
                for (force, &momentum) in forces.iter_mut().zip(&momenta) {
                    let change = along_motion(graph, momentum, rates);
                    *force = graph.sub(*force, change);
                }
                let by_velocity =
                    |&state: &usize| graph.derivative(&momenta, |it| if it == state { Id::ONE } else { Id::ZERO });
                rows = velocity.iter().map(by_velocity).collect();
                mirror(&mut rows);
            }
        }
        if reads(&self.graph, &rows.concat(), &velocity) {
            return Err(invalid("the mass depends on a velocity; the kinetic energy must be quadratic in them"));
        }
        for (force, &state) in forces.iter_mut().zip(&position) {
            let slope = self.graph.partial(lagrangian, state);
            *force = self.graph.add(*force, slope);
        }
        self.require_symmetry(&rows, name);
        mirror(&mut rows);
        self.mechanisms[index].rows = rows;
        let Solution { multipliers, pivots } = self.mechanisms[index].solve(&mut self.graph, &forces);
        self.require_positive(index, &pivots, name);
        Ok(multipliers)
    }

    fn require_symmetry(&mut self, rows: &[Vec<Id>], name: &str) {
        let pairs = (0..rows.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
        for (i, j) in pairs.filter(|&(i, j)| rows[i][j] != rows[j][i]) {
            let graph = &mut self.graph;
            let (difference, diagonals) = (graph.sub(rows[i][j], rows[j][i]), graph.mul(rows[i][i], rows[j][j]));
            let (share, square) = (graph.number(SYMMETRIC * SYMMETRIC), graph.mul(difference, difference));
            let allowed = graph.mul(share, diagonals);
            // A diagonal that is negative is the other requirement's to report.
            let [is_close, is_indefinite] =
                [[square, allowed], [diagonals, Id::ZERO]].map(|it| graph.apply(Operation::AtMost, &it));
            let fault = format!(
                "the mass matrix of `{name}` is not symmetric: the entries ({0}, {1}) and ({1}, {0}) differ",
                i + 1,
                j + 1
            );
            self.unlinked.requirements.push(Requirement::new(
                graph.select(is_close, Id::ONE, is_indefinite),
                fault,
                name,
            ));
        }
    }

    /// A symmetric matrix is positive definite just if all its pivots are positive.
    fn require_positive(&mut self, index: usize, pivots: &[Id], name: &str) {
        let (graph, matrix) = (&mut self.graph, &self.mechanisms[index]);
        for (place, &pivot) in pivots.iter().enumerate() {
            let share = graph.number(SINGULAR);
            let least = graph.mul(share, matrix.rows[place][place]);
            let coordinate = &self.names.states[matrix.position[place]];
            let fault =
                format!("the mass matrix of `{name}` is not positive definite: it leaves `{coordinate}` no inertia");
            let holds = graph.apply(Operation::Less, &[least, pivot]);
            self.unlinked
                .requirements
                .push(Requirement { margin: Some(pivot), ..Requirement::new(holds, fault, name) });
        }
    }
}

/// Copies the lower triangle over the upper.
fn mirror(rows: &mut [Vec<Id>]) {
    for (i, j) in (0..rows.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        rows[j][i] = rows[i][j];
    }
}
