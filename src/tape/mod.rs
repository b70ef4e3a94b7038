//! Packed instructions that compute Taylor series, and the two ways to run them.
//!
//! Memory is a list of *rows* of four floats. A *series* is a run of consecutive rows, one for each order, holding
//! four unrelated Taylor series side by side. Each instruction makes one row of one series from rows that are ready,
//! so a pass over the tape raises every series by one order.
//!
//! The recurrences are written once, against an abstract machine. The interpreter is a machine that computes at once;
//! the native back end is one that writes the computation down as straight-line AVX2 code. Small tapes are bound by
//! latency and gain from that. Large ones would outgrow the instruction cache, and are interpreted.

mod interpret;
#[cfg(target_arch = "x86_64")]
mod native;
mod pair_loop;
mod pairs;
mod recurrence;
#[cfg(test)]
mod tests;

pub(crate) use pair_loop::{PairLoop, Port, Ports};
pub(crate) use pairs::{Input, Need, PairTape, Place};

use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{Cpu, Function, LANES, Pack, Vector};

/// The index of a row; for a series, of its row of order 0.
pub(crate) type Row = usize;

/// Row `k` from here holds `scale / (k + 1)`, which integrates the term of order `k`.
const STEP_FACTORS: Row = 0;
/// Row `k` from here holds `1 / k`.
const RECIPROCALS: Row = MAX_TERMS;
/// This many rows after each step factor and each reciprocal is its inverse, which is exact.
const DIVISORS: Row = 2 * MAX_TERMS;
/// Row `k` from here holds `k`.
const INTEGERS: Row = RECIPROCALS + DIVISORS;
/// A series that is zero at every order.
pub(crate) const ZEROS: Row = 4 * MAX_TERMS;
/// The first row that a tape may use for itself.
pub(crate) const FIRST_FREE_ROW: Row = 5 * MAX_TERMS;

/// One float in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cell(u32);

impl Cell {
    pub fn new(row: Row, lane: usize) -> Self {
        Self((row * LANES + lane) as u32)
    }

    pub fn row(self) -> Row {
        self.0 as usize / LANES
    }

    pub fn lane(self) -> usize {
        self.0 as usize % LANES
    }

    #[inline]
    pub fn write(self, rows: &mut [Pack], value: f64) {
        rows[self.row()].0[self.lane()] = value;
    }
}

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

/// Instructions, ready to run.
#[derive(Debug)]
pub(crate) struct Tape {
    instructions: interpret::Checked,
    cpu: Cpu,
    pairs: Option<Box<PairLoop>>,
    #[cfg(target_arch = "x86_64")]
    native: Option<native::Code>,
}

impl Tape {
    pub fn new(instructions: Vec<Instruction>, cpu: Cpu, may_generate_code: bool) -> Self {
        let instructions = interpret::Checked::new(instructions);
        #[cfg(not(target_arch = "x86_64"))]
        let _ = may_generate_code;
        Self {
            #[cfg(target_arch = "x86_64")]
            native: may_generate_code.then(|| native::Code::generate(&instructions, cpu)).flatten(),
            instructions,
            cpu,
            pairs: None,
        }
    }

    /// Adds a loop that runs between the passes.
    pub fn add_pairs(&mut self, pairs: PairLoop) {
        self.pairs = Some(Box::new(pairs));
    }

    pub fn pairs(&self) -> Option<&PairLoop> {
        self.pairs.as_deref()
    }

    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// The least memory that [`expand`](Self::expand) accepts.
    pub fn rows_needed(&self) -> usize {
        self.instructions.rows_needed()
    }

    /// Fills in the tables at the front of fresh, zeroed memory.
    pub fn initialise(rows: &mut [Pack]) {
        for k in 1..MAX_TERMS {
            rows[INTEGERS + k] = Pack::splat(k as f64);
            rows[RECIPROCALS + k] = Pack::splat(1.0 / k as f64);
        }
    }

    /// Makes the variable of the series `(t - start) / scale`. A power of two scales them without rounding.
    #[inline]
    pub fn set_scale(rows: &mut [Pack], scale: f64) {
        if rows[STEP_FACTORS].0[0] != scale {
            for k in 0..MAX_TERMS - 1 {
                rows[STEP_FACTORS + k] = rows[RECIPROCALS + k + 1] * Pack::splat(scale);
                rows[STEP_FACTORS + DIVISORS + k] = Pack::splat((k + 1) as f64 * scale.recip());
            }
        }
    }

    /// Computes every series from the constants and the values of the states, which the caller has written.
    #[inline]
    pub fn expand(&self, rows: &mut [Pack]) {
        if let Some(pairs) = &self.pairs {
            return pairs.expand(&self.instructions, rows, self.cpu);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(code) = &self.native {
            self.instructions.run_calls(rows, self.cpu);
            return code.run(rows);
        }
        self.instructions.run(rows, self.cpu);
    }
}
