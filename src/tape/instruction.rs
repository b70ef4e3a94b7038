//! The instructions of a tape.

use super::memory::{Cell, Row};
use crate::numeric::{Function, LANES};

/// A series whose rows are zero past `degree`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series {
    pub row: Row,
    pub degree: usize,
}

/// One term of a sum: four series from anywhere in memory, each times a constant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub source: Source,
    pub factor: Factor,
    pub degree: usize,
}

/// Where the four lanes of a term come from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// The four lanes of one series, each in its own place.
    Aligned(Row),
    /// Each lane comes from a series of its own, given by its cell of order 0. A lane that is not `used` is still
    /// read, so it repeats the cell of one that is.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only generated code needs it"))]
    Gathered { cells: [Cell; LANES], used: [bool; LANES] },
}

/// The constant that multiplies a term. The first two need no multiplication.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Factor {
    One,
    MinusOne,
    Row(Row),
}

/// How the value of a power is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Power {
    /// The exponent is half of this odd number, so a square root will do.
    Halves(i8),
    CubeRoot,
    General,
}

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Sum(Vec<Term>),
    /// A sum that is the derivative of the result, and so gives its next order.
    Integral(Vec<Term>),
    Product(Series, Series),
    Square(Series),
    /// `inverse` is a row of working space, for the reciprocal of the denominator's value.
    Quotient {
        numerator: Series,
        denominator: Series,
        inverse: Row,
    },
    /// `exponent` is a constant row; `inverse` is a row of working space, for the reciprocal of the base's value.
    Power {
        base: Series,
        exponent: Row,
        kind: Power,
        inverse: Row,
    },
    /// A function of `argument` in each lane, by the chain rule. `slope` is the series of the function's derivative at
    /// the argument. `rate` is a series of working space, for the argument's derivative in time.
    Chain {
        argument: Series,
        slope: Row,
        rate: Row,
        functions: [Option<Function>; LANES],
    },
    /// `then` in the lanes where the constant row `mask` is negative.
    Select {
        mask: Row,
        then: Row,
        otherwise: Row,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub operation: Operation,
    pub result: Row,
    /// The last pass that runs it. Later rows of the result are zero or unused.
    pub last_pass: usize,
}
