//! The operations that expressions are made of, and their values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::piecewise::Piecewise;
use crate::numeric::Function;

/// Truth is the number 1 and falsehood 0, so conditions need no operations beyond these. Fingerprints and saved
/// trajectories hold their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Pow,
    Atan2,
    Hypot,
    Call(Function),
    Abs,
    Sign,
    Floor,
    Round,
    Min,
    Max,
    Less,
    AtMost,
    Equal,
    /// The second argument where the first is true, else the third.
    Select,
    /// The first argument is the table, by its place in the graph's list.
    Table(Lookup),
}

/// What is asked of a table. Interpolation is ordinary arithmetic with these, which are constant within a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Lookup {
    /// The number of the piece that holds the second argument. Like `Floor`, it is a switch.
    Piece,
    /// The place of the knot with that number.
    Knot,
    /// From the row of that piece, the column that the third argument gives.
    Entry,
}

impl Lookup {
    #[inline(never)]
    fn apply(self, [table, b, c]: [f64; 3], tables: &[Arc<Piecewise>]) -> f64 {
        tables.get(table as usize).map_or(f64::NAN, |table| match self {
            Self::Piece => table.piece(b),
            Self::Knot => table.knot(b),
            Self::Entry => table.entry(b, c),
        })
    }
}

impl Operation {
    pub fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Call(_) | Self::Abs | Self::Sign | Self::Floor | Self::Round => 1,
            Self::Select | Self::Table(Lookup::Entry) => 3,
            _ => 2,
        }
    }

    /// NaN passes through everything except the branch that a `Select` leaves out.
    #[inline(always)]
    pub fn apply(self, [a, b, c]: [f64; 3], tables: &[Arc<Piecewise>]) -> f64 {
        let unless_nan = |value: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { value };
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Neg => -a,
            Self::Pow => a.powf(b),
            Self::Atan2 => a.atan2(b),
            Self::Hypot => unless_nan(a.hypot(b)),
            Self::Call(function) => function.apply(a),
            Self::Abs => a.abs(),
            Self::Sign if a == 0.0 => 0.0,
            Self::Sign => a.signum(),
            Self::Floor => a.floor(),
            Self::Round => a.round(),
            Self::Min => unless_nan(a.min(b)),
            Self::Max => unless_nan(a.max(b)),
            Self::Less => unless_nan(f64::from(a < b)),
            Self::AtMost => unless_nan(f64::from(a <= b)),
            Self::Equal => unless_nan(f64::from(a == b)),
            Self::Select if a.is_nan() => a,
            Self::Select if a != 0.0 => b,
            Self::Select => c,
            Self::Table(lookup) => lookup.apply([a, b, c], tables),
        }
    }
}
