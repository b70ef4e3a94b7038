//! Functions with a switch at each of many places: `floor`, `round`, and the piece of a table.
//!
//! Only one of those places is a switch at a time, the *centre*. It is an ordinary switch, which can also slide. A second
//! watch, the *range*, ends the step before the argument gets to another, and the centre then moves on.

use std::sync::Arc;

use crate::expr::{Graph, Id, Lookup, Operation, Piecewise};

/// What the switch of a table has beyond that of a `floor`.
#[derive(Debug)]
pub(crate) struct Knots {
    pub table: Arc<Piecewise>,
    pub argument: Id,
    /// The distance to the far end of the present piece. The centre moves on just there, so a piece takes one step.
    pub range: Id,
}

/// An operation with its operands, and the input that holds its centre.
#[derive(Clone, Copy)]
pub(super) struct Stairs {
    pub operation: Operation,
    pub operands: [Id; 2],
    pub centre: Id,
}

impl Stairs {
    /// The argument, and where the switch is.
    fn argument_and_place(self, graph: &mut Graph) -> [Id; 2] {
        let Self { operation, operands: [a, b], centre } = self;
        match operation {
            Operation::Floor => [a, centre],
            Operation::Round => {
                let half = graph.number(0.5);
                [a, graph.sub(centre, half)]
            }
            _ => [b, graph.apply(Operation::Table(Lookup::Knot), &[a, centre])],
        }
    }

    pub fn function(self, graph: &mut Graph) -> Id {
        let [argument, place] = self.argument_and_place(graph);
        graph.sub(argument, place)
    }

    /// The result of the operation, on one `side` of the switch.
    pub fn value(self, graph: &mut Graph, side: Id) -> Id {
        let mut is_below = graph.apply(Operation::Less, &[side, Id::ZERO]);
        if self.operation == Operation::Round {
            let [is_not_above, is_negative] =
                [side, self.centre].map(|it| graph.apply(Operation::AtMost, &[it, Id::ZERO]));
            is_below = graph.select(is_negative, is_not_above, is_below);
        }
        graph.sub(self.centre, is_below)
    }

    /// None unless it is a table.
    pub fn knots(self, graph: &mut Graph, side: Id) -> Option<Knots> {
        let (Operation::Table(_), [table, _]) = (self.operation, self.operands) else { return None };
        let ([argument, place], next) = (self.argument_and_place(graph), graph.add(self.centre, side));
        let far_end = graph.apply(Operation::Table(Lookup::Knot), &[table, next]);
        let (has_no_end, ahead) = (graph.apply(Operation::Equal, &[far_end, place]), graph.sub(far_end, argument));
        let distance = graph.mul(side, ahead);
        Some(Knots {
            table: Arc::clone(graph.table(table)),
            argument,
            range: graph.select(has_no_end, Id::ONE, distance),
        })
    }
}
