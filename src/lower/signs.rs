//! Whether an expression can change sign, as far as its form shows.

use rustc_hash::FxHashMap;

use crate::expr::{Graph, Id, Node, Operation};
use crate::numeric::Function;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sign {
    Zero,
    NotNegative,
    NotPositive,
    /// One of those, depending on the params.
    Fixed,
    Any,
}

/// `is_fixed` says which inputs keep their values during a run.
pub(super) fn can_change_sign(graph: &Graph, root: Id, is_fixed: impl Fn(usize) -> bool) -> bool {
    // With each sign, whether the node is constant.
    let mut known: FxHashMap<Id, (Sign, bool)> = FxHashMap::default();
    for id in graph.cone(&[root]) {
        let (sign, is_constant) = match graph.node(id) {
            Node::Number(bits) => (Sign::of(f64::from_bits(bits)), true),
            Node::Input(input) => (Sign::Any, is_fixed(input as usize)),
            node @ Node::Apply(operation, operands) => {
                let signs = operands.map(|operand| known.get(&operand).map_or(Sign::Zero, |it| it.0));
                let is_square = operation == Operation::Mul && operands[0] == operands[1];
                let sign = if is_square { Sign::NotNegative } else { Sign::of_result(operation, signs) };
                (sign, node.operands().iter().all(|operand| known[operand].1))
            }
        };
        known.insert(id, (if is_constant && sign == Sign::Any { Sign::Fixed } else { sign }, is_constant));
    }
    known[&root].0 == Sign::Any
}

impl Sign {
    fn of(value: f64) -> Self {
        match value {
            0.0 => Self::Zero,
            _ if value > 0.0 => Self::NotNegative,
            _ => Self::NotPositive,
        }
    }

    fn of_result(operation: Operation, [a, b, c]: [Self; 3]) -> Self {
        use Function::*;
        use Operation::*;
        match operation {
            Add => a.or(b),
            Sub => a.or(b.negated()),
            Mul | Div => a.times(b),
            Neg => a.negated(),
            Max => a.larger(b),
            Min => a.negated().larger(b.negated()).negated(),
            Select => b.or(c),
            Abs | Hypot | Less | AtMost | Equal | Call(Sqrt | Exp | Cosh | Acos | Acosh) => Self::NotNegative,
            Sign | Floor | Round | Call(Expm1 | Log1p | Cbrt | Asin | Atan | Sinh | Tanh | Asinh | Atanh | Erf) => a,
            Pow if a == Self::NotNegative => a,
            Pow | Atan2 | Table(_) | Call(Log | Log2 | Log10 | Sin | Cos | Tan) => Self::Any,
        }
    }

    fn negated(self) -> Self {
        self.times(Self::NotPositive)
    }

    /// That of a choice between two values, or of their sum.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Zero, sign) | (sign, Self::Zero) => sign,
            (Self::NotNegative, Self::NotNegative) | (Self::NotPositive, Self::NotPositive) => self,
            _ => Self::Any,
        }
    }

    fn larger(self, other: Self) -> Self {
        let is_floor = |sign: Self| matches!(sign, Self::Zero | Self::NotNegative);
        if is_floor(self) || is_floor(other) { Self::NotNegative } else { self.or(other) }
    }

    fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Zero, _) | (_, Self::Zero) => Self::Zero,
            (Self::Any, _) | (_, Self::Any) => Self::Any,
            (Self::Fixed, _) | (_, Self::Fixed) => Self::Fixed,
            _ if self == other => Self::NotNegative,
            _ => Self::NotPositive,
        }
    }
}
