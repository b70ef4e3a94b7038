//! The law of an impact as expressions, so that it can be differentiated.
//!
//! A run bounces in floats, and chooses among the cases of Coulomb's law as it goes. Here that choice is given.

use super::contacts::{direction, gradient};
use super::equations::Equations;
use crate::constraint::{ConstraintSet, Row};
use crate::expr::{Id, Program};

/// What friction has done in an impact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Regime {
    Smooth,
    /// It stopped the slip.
    Sticks,
    /// It was at its limit, with this sign.
    Slips(i8),
}

impl Equations {
    /// A differentiable program for the velocities of a surface after a bounce.
    pub fn bounce(&self, index: usize, regime: Regime, is_backward: bool) -> Program {
        let (graph, surface) = (&mut self.graph.clone(), &self.surfaces[index]);
        let normal = gradient(graph, surface, surface.gap, &surface.coordinates);
        let rate = normal.iter().fold(graph.partial(surface.gap, self.slots.time()), |sum, &(velocity, slope)| {
            let velocity = graph.input(velocity);
            graph.add_product(sum, slope, velocity)
        });
        let rebound = if is_backward { graph.div(Id::ONE, surface.restitution) } else { surface.restitution };
        let (residual, mut push, mut rows) = (graph.add_product(rate, rebound, rate), normal.clone(), Vec::new());
        if let Some(friction) = surface.friction.as_ref().filter(|_| regime != Regime::Smooth) {
            let tangent = gradient(graph, surface, friction.slip, &surface.velocity);
            if let Regime::Slips(sign) = regime {
                let sign = graph.number(sign.into());
                let ratio = graph.mul(sign, friction.coefficient);
                push.iter_mut().zip(tangent).for_each(|(it, along)| it.1 = graph.add_product(it.1, ratio, along.1));
            } else {
                let direction = direction(graph, surface, &tangent);
                rows.push(Row { residual: friction.slip, gradient: tangent, direction });
            }
        }
        rows.insert(0, Row { residual, gradient: normal, direction: direction(graph, surface, &push) });
        let set = ConstraintSet { rows };
        let (impulses, pushes) = (set.solve(graph).multipliers, set.pushes());
        let after = |velocity: &usize| {
            let pushes = pushes.get(velocity).into_iter().flatten();
            pushes.fold(graph.input(*velocity), |sum, &(row, along)| graph.add_product(sum, impulses[row], along))
        };
        let velocities: Vec<Id> = surface.velocity.iter().map(after).collect();
        Program::differentiable(graph, &velocities)
    }
}
