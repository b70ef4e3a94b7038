//! The two kinds of number that constraints are solved in.

use crate::expr::{Graph, Id};

/// Arithmetic that is done at once, or written down as expressions.
pub(crate) trait Arithmetic {
    type Number: Copy;
    const ZERO: Self::Number;

    /// `sum + a * b`.
    fn add_product(&mut self, sum: Self::Number, a: Self::Number, b: Self::Number) -> Self::Number;
    /// `-a / b`.
    fn minus_quotient(&mut self, a: Self::Number, b: Self::Number) -> Self::Number;
}

pub(crate) struct Floats;

impl Arithmetic for Floats {
    type Number = f64;
    const ZERO: f64 = 0.0;

    #[inline]
    fn add_product(&mut self, sum: f64, a: f64, b: f64) -> f64 {
        sum + a * b
    }

    #[inline]
    fn minus_quotient(&mut self, a: f64, b: f64) -> f64 {
        -a / b
    }
}

impl Arithmetic for Graph {
    type Number = Id;
    const ZERO: Id = Id::ZERO;

    fn add_product(&mut self, sum: Id, a: Id, b: Id) -> Id {
        Graph::add_product(self, sum, a, b)
    }

    fn minus_quotient(&mut self, a: Id, b: Id) -> Id {
        let negated = self.neg(a);
        self.div(negated, b)
    }
}
