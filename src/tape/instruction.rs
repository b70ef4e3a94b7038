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

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// The four lanes of one series, as they lie.
    Aligned(Row),
    /// A lane whose result is unused repeats one that is used.
    Gathered { cells: [Cell; LANES], used: [bool; LANES] },
}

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
    /// `inverse` is a row of working space.
    Quotient {
        numerator: Series,
        denominator: Series,
        inverse: Row,
    },
    /// `exponent` is a constant row; `inverse` is a row of working space.
    Power {
        base: Series,
        exponent: Row,
        kind: Power,
        inverse: Row,
    },
    /// Functions of `argument` whose derivatives are the series `slope`. `rate` is a series of working space.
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
