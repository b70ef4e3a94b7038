//! The operations that expressions are made of, and their values.

use crate::numeric::Function;

/// Truth is the number 1 and falsehood 0, so conditions need no operations beyond these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Pow,
    Atan2,
    Call(Function),
    Abs,
    Sign,
    Floor,
    Min,
    Max,
    Less,
    AtMost,
    Equal,
    /// The second argument where the first is true, else the third.
    Select,
}

impl Operation {
    pub fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Call(_) | Self::Abs | Self::Sign | Self::Floor => 1,
            Self::Select => 3,
            _ => 2,
        }
    }

    /// NaN passes through everything except the branch that a `Select` leaves out.
    #[inline]
    pub fn apply(self, [a, b, c]: [f64; 3]) -> f64 {
        let unless_nan = |value: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { value };
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Neg => -a,
            Self::Pow => a.powf(b),
            Self::Atan2 => a.atan2(b),
            Self::Call(function) => function.apply(a),
            Self::Abs => a.abs(),
            Self::Sign if a == 0.0 => 0.0,
            Self::Sign => a.signum(),
            Self::Floor => a.floor(),
            Self::Min => unless_nan(a.min(b)),
            Self::Max => unless_nan(a.max(b)),
            Self::Less => unless_nan(f64::from(a < b)),
            Self::AtMost => unless_nan(f64::from(a <= b)),
            Self::Equal => unless_nan(f64::from(a == b)),
            Self::Select if a.is_nan() => a,
            Self::Select if a != 0.0 => b,
            Self::Select => c,
        }
    }
}
