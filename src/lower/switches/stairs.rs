//! Functions with a switch at each of many places: `floor`, `round`, and the piece of a table.
//!
//! Only one of those places is a switch at a time, the *centre*. It is an ordinary switch, which can also slide. A second
//! watch, the *range*, ends the step before the argument gets to another, and the centre then moves on.

use std::sync::Arc;

use super::Latcher;
use crate::expr::{Graph, Id, Lookup, Operation, Piecewise};

/// What the switch of a table has beyond that of a `floor`.
#[derive(Debug)]
pub(crate) struct Knots {
    pub table: Arc<Piecewise>,
    pub argument: Id,
    /// The distance to the far end of the present piece. The centre moves on just there, so a piece takes one step.
    pub range: Id,
}

impl Latcher {
    /// The number of a stair. `a` and `b` are the operands.
    pub(super) fn stair(&mut self, graph: &mut Graph, operation: Operation, a: Id, b: Id) -> Id {
        if let Some(&stair) = self.stairs.get(&(operation, a, b)) {
            return stair;
        }
        let slot = self.new_input();
        let centre = graph.input(slot.0);
        let (argument, place) = match operation {
            Operation::Floor => (a, centre),
            Operation::Round => {
                let half = graph.number(0.5);
                (a, graph.sub(centre, half))
            }
            _ => (b, graph.apply(Operation::Table(Lookup::Knot), &[a, centre])),
        };
        let function = graph.sub(argument, place);
        let side = self.add_switch(graph, function, Some(slot));
        let mut is_below = graph.apply(Operation::Less, &[side, Id::ZERO]);
        if operation == Operation::Round {
            let [is_not_above, is_negative] = [side, centre].map(|it| graph.apply(Operation::AtMost, &[it, Id::ZERO]));
            is_below = graph.select(is_negative, is_not_above, is_below);
        }
        if let (Operation::Table(_), Some(switch)) = (operation, self.switches.last_mut()) {
            let next = graph.add(centre, side);
            let far_end = graph.apply(Operation::Table(Lookup::Knot), &[a, next]);
            let (has_no_end, ahead) = (graph.apply(Operation::Equal, &[far_end, place]), graph.sub(far_end, argument));
            let distance = graph.mul(side, ahead);
            let range = graph.select(has_no_end, Id::ONE, distance);
            switch.knots = Some(Knots { table: Arc::clone(graph.table(a)), argument, range });
        }
        *self.stairs.entry((operation, a, b)).or_insert(graph.sub(centre, is_below))
    }
}
