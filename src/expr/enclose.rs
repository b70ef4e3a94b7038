//! Expressions evaluated over a stretch of time, as [`Enclosure`]s.

use std::sync::Arc;

use super::graph::{Graph, Id, Node};
use super::operation::Operation;
use super::piecewise::Piecewise;
use crate::numeric::{Enclosure, RESOLVED_FACTORS};

impl Operation {
    /// `is_square` says that the first two operands are one and the same.
    #[inline]
    pub(super) fn enclose(
        self,
        [&a, &b, &c]: [&Enclosure; 3],
        is_square: bool,
        tables: &[Arc<Piecewise>],
    ) -> Enclosure {
        match (self, [a.value(), b.value(), c.value()]) {
            (_, [Some(a), Some(b), Some(c)]) => Enclosure::constant(self.apply([a, b, c], tables)),
            (Self::Add, _) => a + b,
            (Self::Sub, _) => a + -b,
            (Self::Mul, _) if is_square => a.square(),
            (Self::Mul, _) => a * b,
            (Self::Div, _) => a / b,
            (Self::Neg, _) => -a,
            (Self::Pow, [_, Some(exponent), _]) => a.pow(exponent),
            (Self::Call(function), _) => a.call(function),
            (Self::Select, [Some(0.0), ..]) => c,
            (Self::Select, [Some(_), ..]) => b,
            // The equations of a step have none of these: their switches are latched, and their exponents are fixed.
            _ => Enclosure::UNKNOWN,
        }
    }
}

impl Graph {
    /// The places among the roots of those whose enclosures could hide something. That of a polynomial of low degree
    /// cannot.
    pub fn able_to_hide(&self, roots: &[Id], is_moving: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut degrees = vec![0_usize; self.nodes().len()];
        for id in self.cone(roots) {
            degrees[id.index()] = match self.node(id) {
                Node::Number(_) => 0,
                Node::Input(input) => usize::from(is_moving(input as usize)),
                Node::Apply(operation, operands) => match (operation, operands.map(|id| degrees[id.index()])) {
                    (Operation::Mul, [a, b, _]) => a.saturating_add(b),
                    (Operation::Div, [_, a, _]) | (Operation::Pow | Operation::Call(_), [a, ..]) if a > 0 => usize::MAX,
                    (_, [a, b, c]) => a.max(b).max(c),
                },
            };
        }
        (0..roots.len()).filter(|&place| degrees[roots[place].index()] > RESOLVED_FACTORS).collect()
    }
}
