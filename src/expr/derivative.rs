//! Symbolic derivatives, as new nodes of the graph.
//!
//! This is the forward mode of automatic differentiation: Griewank and Walther, "Evaluating Derivatives", 2nd edition,
//! SIAM (2008).

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E};

use rustc_hash::FxHashMap;

use super::graph::{Graph, Id, Node};
use super::operation::Operation;
use crate::numeric::Function;

impl Graph {
    /// How fast the roots change while each input changes at `rate(input)`.
    pub fn derivative(&mut self, roots: &[Id], rate: impl Fn(usize) -> Id) -> Vec<Id> {
        let mut rates: FxHashMap<Id, Id> = FxHashMap::default();
        for id in self.cone(roots) {
            let derivative = match self.node(id) {
                Node::Number(_) => Id::ZERO,
                Node::Input(index) => rate(index as usize),
                Node::Apply(operation, operands) => {
                    match operands.map(|operand| *rates.get(&operand).unwrap_or(&Id::ZERO)) {
                        [Id::ZERO, Id::ZERO, Id::ZERO] => Id::ZERO,
                        operand_rates => self.chain_rule(id, operation, operands, operand_rates),
                    }
                }
            };
            rates.insert(id, derivative);
        }
        roots.iter().map(|root| rates[root]).collect()
    }

    /// The partial derivative by one input.
    pub fn partial(&mut self, root: Id, input: usize) -> Id {
        self.derivative(&[root], |index| if index == input { Id::ONE } else { Id::ZERO })[0]
    }

    /// Whether an expression is, by its form, linear in some inputs, plus a term without them.
    pub fn is_linear(&self, root: Id, is_variable: impl Fn(usize) -> bool) -> bool {
        use Operation::*;
        let mut varies: FxHashMap<Id, bool> = FxHashMap::default();
        self.cone(&[root]).into_iter().all(|id| {
            let (own, is_linear) = match self.node(id) {
                Node::Number(_) => (false, true),
                Node::Input(input) => (is_variable(input as usize), true),
                Node::Apply(operation, operands) => {
                    let operands = operands.map(|operand| varies.get(&operand) == Some(&true));
                    let is_linear = matches!(
                        (operation, operands),
                        (_, [false, false, false])
                            | (Add | Sub | Neg, _)
                            | (Mul | Div, [_, false, _])
                            | (Mul | Select, [false, ..])
                    );
                    (operands.contains(&true), is_linear)
                }
            };
            varies.insert(id, own);
            is_linear
        })
    }

    fn chain_rule(&mut self, result: Id, operation: Operation, [a, b, _]: [Id; 3], [da, db, dc]: [Id; 3]) -> Id {
        use Operation::*;
        match operation {
            Add | Sub | Neg => self.apply(operation, &[da, db]),
            Mul => {
                let first = self.mul(da, b);
                self.add_product(first, a, db)
            }
            Div => {
                let shrinkage = self.mul(result, db);
                let numerator = self.sub(da, shrinkage);
                self.div(numerator, b)
            }
            Pow => {
                let lowered = self.sub(b, Id::ONE);
                // A quotient is cheaper than another power, and a negative power has no value at zero anyway.
                let is_negative = self.value(b).is_some_and(|exponent| exponent < 0.0);
                let power = if is_negative { self.div(result, a) } else { self.apply(Pow, &[a, lowered]) };
                let by_base = self.mul(b, power);
                let through_base = self.mul(by_base, da);
                let logarithm = self.call(Function::Log, a);
                let by_exponent = self.mul(result, logarithm);
                self.add_product(through_base, by_exponent, db)
            }
            Atan2 => {
                let (forward, backward) = (self.mul(b, da), self.mul(a, db));
                let turning = self.sub(forward, backward);
                let a_squared = self.mul(a, a);
                let radius_squared = self.add_product(a_squared, b, b);
                self.div(turning, radius_squared)
            }
            Hypot => {
                let (cosine, sine) = (self.div(a, result), self.div(b, result));
                let through_first = self.mul(cosine, da);
                self.add_product(through_first, sine, db)
            }
            Call(function) => {
                let slope = self.slope(function, a, result);
                self.mul(slope, da)
            }
            Abs => {
                let sign = self.apply(Sign, &[a]);
                self.mul(sign, da)
            }
            Min | Max => {
                let first_is_taken = self.apply(AtMost, &if operation == Min { [a, b] } else { [b, a] });
                self.select(first_is_taken, da, db)
            }
            Select => self.select(a, db, dc),
            Sign | Floor | Round | Less | AtMost | Equal | Table(_) => Id::ZERO,
        }
    }

    /// The derivative of `y = function(x)`.
    pub fn slope(&mut self, function: Function, x: Id, y: Id) -> Id {
        use Function::*;
        match function {
            Sqrt | Cbrt => {
                let (power, factor) = if function == Sqrt { (y, 0.5) } else { (self.mul(y, y), 1.0 / 3.0) };
                let factor = self.number(factor);
                self.div(factor, power)
            }
            Exp => y,
            Expm1 => self.call(Exp, x),
            Log => self.div(Id::ONE, x),
            Log1p => {
                let sum = self.add(Id::ONE, x);
                self.div(Id::ONE, sum)
            }
            Log2 | Log10 => {
                let factor = self.number(if function == Log2 { LOG2_E } else { LOG10_E });
                self.div(factor, x)
            }
            Sin => self.call(Cos, x),
            Cos => {
                let sine = self.call(Sin, x);
                self.neg(sine)
            }
            Tan => self.add_product(Id::ONE, y, y),
            Sinh => self.call(Cosh, x),
            Cosh => self.call(Sinh, x),
            Tanh => self.one_minus_square(y),
            Atan | Atanh => {
                let sum = if function == Atan { self.add_product(Id::ONE, x, x) } else { self.one_minus_square(x) };
                self.div(Id::ONE, sum)
            }
            Asin | Acos | Asinh | Acosh => {
                let difference = self.one_minus_square(x);
                let radicand = match function {
                    Asinh => self.add_product(Id::ONE, x, x),
                    Acosh => self.neg(difference),
                    _ => difference,
                };
                let exponent = self.number(-0.5);
                let slope = self.apply(Operation::Pow, &[radicand, exponent]);
                if function == Acos { self.neg(slope) } else { slope }
            }
            Erf => {
                let square = self.mul(x, x);
                let exponent = self.neg(square);
                let (factor, bell) = (self.number(FRAC_2_SQRT_PI), self.call(Exp, exponent));
                self.mul(factor, bell)
            }
        }
    }

    /// `1 - x²`, factored so that it stays accurate near 1.
    fn one_minus_square(&mut self, x: Id) -> Id {
        let (below, above) = (self.sub(Id::ONE, x), self.add(Id::ONE, x));
        self.mul(below, above)
    }
}
