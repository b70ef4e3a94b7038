//! The derivatives of all outputs of a program along one direction: the forward mode of automatic differentiation.
//!
//! Unlike a gradient, this can tell where there is no derivative. If the direction leads off a tie, as in `abs(0)` or
//! `1 < 1`, the rate is NaN for a kink and infinite for a jump.

use super::graph::{Graph, Id};
use super::operation::{Lookup, Operation};
use super::program::{Evaluation, Program, partials};
use crate::numeric::sum_unless_cancelled;

/// The two sides of a tie move together if their rates agree to this share, which is far above rounding.
const TOGETHER: f64 = 1e-9;

/// A comparison is a tie if only rounding decides it, as in `3 * 0.1 <= 0.3`.
const LAST_DIGITS: f64 = 4.0 * f64::EPSILON;

impl Evaluation<'_> {
    /// For a [differentiable](Program::differentiable) program, how fast each output changes while each input changes at
    /// `rate(input)`.
    pub fn push_forward(&mut self, rate: impl Fn(usize) -> f64) -> impl Iterator<Item = f64> {
        let (program, values, rates) = (self.program, self.values, &mut *self.adjoints);
        rates[..program.numbers.len()].fill(0.0);
        rates[program.numbers.len()..].iter_mut().zip(program.inputs()).for_each(|(it, input)| *it = rate(input));
        for (instruction, result) in program.instructions.iter().zip(program.first_result()..) {
            let [operands, [da, db, dc]] = [values, rates].map(|list| instruction.operands.map(|it| list[it as usize]));
            rates[result] = if [da, db, dc] == [0.0; 3] {
                0.0
            } else if let Some(rate) = at_tie(program, instruction.operation, operands, [da, db, dc]) {
                rate
            } else {
                let [by_a, by_b, by_c] = partials(instruction, [operands[0], operands[1]], values[result], values);
                sum_unless_cancelled(product(by_a, da), product(by_b, db)) + product(by_c, dc)
            };
        }
        program.outputs.iter().map(move |&register| rates[register as usize])
    }
}

/// A factor of zero smooths a kink, as in `v*abs(v)`, and makes a kink of a jump.
fn product(slope: f64, rate: f64) -> f64 {
    if rate == 0.0 || slope == 0.0 && rate.is_nan() { 0.0 } else { slope * rate }
}

/// The rate of an operation that is piecewise, where its partial derivatives would not give it.
fn at_tie(program: &Program, operation: Operation, [a, b, c]: [f64; 3], [da, db, dc]: [f64; 3]) -> Option<f64> {
    use Operation::*;
    let agree = |x: f64, y: f64| x == y || (x - y).abs() < TOGETHER * x.abs();
    let is_close = |x: f64, y: f64| x == y || (x - y).abs() < LAST_DIGITS * x.abs();
    let is_tie = match operation {
        Select if da == 0.0 => return Some(if a == 0.0 { dc } else { db }),
        Select if b == c => return Some(if agree(db, dc) { db } else { f64::NAN }),
        Select => true,
        Abs | Min | Max if is_close(a, b) && !agree(da, db) => return Some(f64::NAN),
        Min | Max => return Some(if (a <= b) == (operation == Min) { da } else { db }),
        Sign | Less | AtMost | Equal => is_close(a, b) && !agree(da, db) || (da + db).is_infinite(),
        Floor => is_close(a, a.round()),
        Round => is_close(a, a.floor() + 0.5),
        Atan2 if a == 0.0 && b < 0.0 && da != 0.0 => true,
        Table(Lookup::Piece) => program.tables[a as usize].has_kink_at(b),
        Table(_) => true,
        _ => return None,
    };
    Some(if is_tie { f64::INFINITY } else { 0.0 })
}

impl Program {
    /// The same program, [differentiable](Self::differentiable).
    pub fn with_slopes(&self) -> Self {
        let mut graph = Graph::new();
        self.tables.iter().for_each(|table| _ = graph.add_table(table));
        let mut nodes: Vec<Id> = self.numbers.iter().map(|&number| graph.number(number)).collect();
        nodes.extend(self.inputs().map(|input| graph.input(input)));
        for instruction in &self.instructions {
            nodes.push(graph.apply(instruction.operation, &instruction.operands.map(|it| nodes[it as usize])));
        }
        Self::differentiable(&mut graph, &Vec::from_iter(self.outputs.iter().map(|&it| nodes[it as usize])))
    }
}

#[cfg(test)]
mod tests {
    use super::super::math::{abs, atan2, floor, if_else, max, sign, sin, sqrt};
    use super::super::{Expr, Imported, Leaf, Registers};
    use super::*;

    /// The derivative of an expression of the time.
    fn slope(expr: &Expr, time: f64) -> f64 {
        let mut graph = Graph::new();
        let root = graph.import(expr, &mut Imported::default(), |_| Ok(0)).unwrap();
        let program = Program::new(&graph, &[root]).with_slopes();
        program.run(&[time], &mut Registers::default()).push_forward(|_| 1.0).next().unwrap()
    }

    #[test]
    fn a_derivative_is_finite_only_where_it_exists() {
        let t = &Expr::leaf(Leaf::Time);
        assert_eq!(slope(&(sin(t) * t), 2.0), 2.0 * 2.0_f64.cos() + 2.0_f64.sin());
        let smooth = [
            (t * abs(t), 0.0),
            (if_else(t.less_than(0.0), t, sin(t)), 1.0),
            (max(t, -1.0), 1.0),
            (floor(t + 0.5), 0.0),
            (atan2(t, 1.0), 1.0),
            (if_else(Expr::from(f64::INFINITY).less_than(t), 0.0, t), 1.0),
        ];
        for (expr, expected) in smooth {
            assert_eq!(slope(&expr, 0.0), expected);
        }
        for expr in [abs(t), t * sign(t), max(t, 0.0), floor(t), sqrt(t), if_else(t.less_than(0.0), 1.0, 2.0)] {
            assert!(!slope(&expr, 0.0).is_finite());
        }
        assert!(!slope(&atan2(t, -1.0), 0.0).is_finite());
    }

    #[test]
    fn a_tie_that_only_rounding_breaks_is_a_tie() {
        let t = &Expr::leaf(Leaf::Time);
        for expr in [max(3.0 * t, 0.3), floor(0.3 / t), if_else((3.0 * t).less_than(0.3), 1.0, 2.0)] {
            assert!(!slope(&expr, 0.1).is_finite());
        }
    }
}
