//! The equations of motion on resting contacts, with Coulomb's friction.
//!
//! Each contact has a row that keeps the rate of its gap at zero. One that sticks has a second, for its slip. One that
//! slips pushes along the edge of its friction cone, so the matrix is no longer symmetric, and a pivot can turn negative.
//! That is Painlevé's paradox: Brogliato, "Nonsmooth Mechanics", 3rd edition (2016), section 5.6.

use super::constrain::{Constraint, Constraints, along_motion, constrain};
use super::equations::{Equations, SurfaceRule};
use super::mode_key::{Grip, ModeKey};
use crate::expr::{Graph, Id, Program};

/// The rough contacts of a mode, by the indices of their surfaces.
#[derive(Debug, Default)]
pub(crate) struct Grips {
    /// Those that stick, and the friction force on each.
    pub sticking: (Vec<usize>, Program),
    /// Those that slip, and the share of its mobility that friction leaves each. At 0 lies Painlevé's paradox.
    pub slipping: (Vec<usize>, Program),
}

/// Adds the contact forces to the rates, and puts them and the grips among the watches. Returns the contacts that stick
/// and those that slip, with what [`Grips`] has of each.
pub(super) fn rest(
    equations: &Equations,
    graph: &mut Graph,
    key: &ModeKey,
    rates: &mut [Id],
    watches: &mut [Id],
    all: &mut Constraints,
) -> [Vec<(usize, Id)>; 2] {
    // Those that slip come last, so that theirs are the only pivots that can be negative.
    let slips = |index: &usize| equations.surfaces[*index].friction.is_some() && key.grip(*index) == Grip::Slips;
    let order = key.resting.iter().filter(|index| !slips(index)).chain(key.resting.iter().filter(|index| slips(index)));
    let (mut constraints, mut places) = (Vec::new(), Vec::new());
    for &index in order {
        let surface = &equations.surfaces[index];
        let function = if surface.is_limit { surface.gap } else { along_motion(graph, surface.gap, &equations.rates) };
        let normal = gradient(graph, surface, surface.gap, &surface.coordinates);
        let moves = graph.inputs_of(surface.gap).any(|input| input == equations.slots.time());
        all.held.push(restricted(&normal, moves));
        places.push((index, constraints.len(), normal.clone()));
        let Some(friction) = &surface.friction else {
            constraints.push(Constraint {
                surface: Some(index),
                function,
                direction: direction(graph, surface, &normal),
            });
            continue;
        };
        let (tangent, mut push) = (gradient(graph, surface, friction.slip, &surface.velocity), normal);
        if key.grip(index) == Grip::Sticks {
            all.held.push(restricted(&tangent, friction.is_driven));
            constraints.push(Constraint {
                surface: Some(index),
                function,
                direction: direction(graph, surface, &push),
            });
            constraints.push(Constraint {
                surface: None,
                function: friction.slip,
                direction: direction(graph, surface, &tangent),
            });
        } else {
            let side = graph.input(friction.side.0);
            let ratio = graph.mul(side, friction.coefficient);
            let ratio = graph.neg(ratio);
            push.iter_mut()
                .zip(tangent)
                .for_each(|(entry, along)| entry.1 = graph.add_product(entry.1, ratio, along.1));
            constraints.push(Constraint {
                surface: Some(index),
                function,
                direction: direction(graph, surface, &push),
            });
        }
    }
    let (solution, mut sticking, mut slipping) = (constrain(graph, rates, &constraints, all), Vec::new(), Vec::new());
    for (index, place, normal) in places {
        watches[index] = solution.multipliers[place];
        let Some((friction, watch)) = equations.friction(index) else { continue };
        watches[watch] = match key.grip(index) {
            Grip::IsHeld => Id::ONE,
            Grip::Sticks => {
                let (limit, force) = (graph.mul(friction.coefficient, watches[index]), solution.multipliers[place + 1]);
                sticking.push((index, force));
                let (above, below) = (graph.sub(limit, force), graph.add(limit, force));
                graph.mul(above, below)
            }
            Grip::Slips => {
                let response = direction(graph, &equations.surfaces[index], &normal);
                let along =
                    |state: usize| normal.iter().find(|entry| entry.0 == state).map_or(Id::ZERO, |entry| entry.1);
                let mobility = response.into_iter().fold(Id::ZERO, |sum, it| graph.add_product(sum, along(it.0), it.1));
                slipping.push((index, graph.div(solution.pivots[place], mobility)));
                let side = graph.input(friction.side.0);
                graph.mul(side, friction.slip)
            }
        };
    }
    [sticking, slipping]
}

/// The derivatives of a function by the positions or the velocities of a surface, each with the velocity that it goes with.
pub(super) fn gradient(graph: &mut Graph, surface: &SurfaceRule, function: Id, by: &[usize]) -> Vec<(usize, Id)> {
    surface.velocity.iter().zip(by).map(|(&velocity, &state)| (velocity, graph.partial(function, state))).collect()
}

/// The accelerations that a force causes.
pub(super) fn direction(graph: &mut Graph, surface: &SurfaceRule, force: &[(usize, Id)]) -> Vec<(usize, Id)> {
    let mut direction = Vec::new();
    surface.inverse_mass.multiply(graph, surface.inverse_mass_entries.iter().copied(), force, &mut direction);
    direction.retain(|&(_, component)| component != Id::ZERO);
    direction
}

/// See [`Constraints::held`].
fn restricted(gradient: &[(usize, Id)], is_driven: bool) -> Vec<usize> {
    gradient.iter().filter(|entry| entry.1 != Id::ZERO && !is_driven).map(|entry| entry.0).collect()
}
