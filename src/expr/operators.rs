//! Rust's operators and the comparison methods, for every type that can stand in an expression.

use std::iter::Sum;
use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, Neg, Not, Sub, SubAssign};

use super::operation::Operation;
use super::tree::{Condition, Expr, Param, Var};

macro_rules! binary_operator {
    ($operand:ty, $operator:ident, $method:ident) => {
        impl<R: Into<Expr>> $operator<R> for $operand {
            type Output = Expr;

            fn $method(self, right: R) -> Expr {
                Expr::apply(Operation::$operator, [self.into(), right.into()])
            }
        }

        impl $operator<$operand> for f64 {
            type Output = Expr;

            fn $method(self, right: $operand) -> Expr {
                Expr::from(self).$method(right)
            }
        }
    };
}

macro_rules! arithmetic {
    ($($operand:ty),*) => {$(
        binary_operator!($operand, Add, add);
        binary_operator!($operand, Sub, sub);
        binary_operator!($operand, Mul, mul);
        binary_operator!($operand, Div, div);

        impl Neg for $operand {
            type Output = Expr;

            fn neg(self) -> Expr {
                Expr::apply(Operation::Neg, [self.into()])
            }
        }
    )*};
}

arithmetic!(Expr, &Expr, Var, Param);

macro_rules! methods {
    ($($operand:ty),*) => {$(
        impl $operand {
            /// This value to a whole power.
            pub fn powi(&self, exponent: i32) -> Expr {
                self.pow(exponent)
            }

            /// This value to any power.
            pub fn pow(&self, exponent: impl Into<Expr>) -> Expr {
                Expr::apply(Operation::Pow, [self.into(), exponent.into()])
            }

            /// The condition `self < other`.
            pub fn less_than(&self, other: impl Into<Expr>) -> Condition {
                Condition(Expr::apply(Operation::Less, [self.into(), other.into()]))
            }

            /// The condition `self <= other`.
            pub fn at_most(&self, other: impl Into<Expr>) -> Condition {
                Condition(Expr::apply(Operation::AtMost, [self.into(), other.into()]))
            }

            /// The condition `self > other`.
            pub fn greater_than(&self, other: impl Into<Expr>) -> Condition {
                Condition(Expr::apply(Operation::Less, [other.into(), self.into()]))
            }

            /// The condition `self >= other`.
            pub fn at_least(&self, other: impl Into<Expr>) -> Condition {
                Condition(Expr::apply(Operation::AtMost, [other.into(), self.into()]))
            }

            /// The condition `self == other`.
            pub fn equals(&self, other: impl Into<Expr>) -> Condition {
                Condition(Expr::apply(Operation::Equal, [self.into(), other.into()]))
            }
        }
    )*};
}

methods!(Expr, Var, Param);

impl<R: Into<Expr>> AddAssign<R> for Expr {
    fn add_assign(&mut self, right: R) {
        *self = &*self + right;
    }
}

impl<R: Into<Expr>> SubAssign<R> for Expr {
    fn sub_assign(&mut self, right: R) {
        *self = &*self - right;
    }
}

impl<T: Into<Expr>> Sum<T> for Expr {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
        terms.map(Into::into).reduce(Add::add).unwrap_or_else(|| 0.into())
    }
}

macro_rules! logic {
    ($($condition:ty),*) => {$(
        /// The right side counts only where the left is true, so it may be undefined elsewhere.
        impl<R: Into<Condition>> BitAnd<R> for $condition {
            type Output = Condition;

            fn bitand(self, right: R) -> Condition {
                choose(self, right, false)
            }
        }

        /// The right side counts only where the left is false, so it may be undefined elsewhere.
        impl<R: Into<Condition>> BitOr<R> for $condition {
            type Output = Condition;

            fn bitor(self, right: R) -> Condition {
                choose(self, true, right)
            }
        }

        impl Not for $condition {
            type Output = Condition;

            fn not(self) -> Condition {
                choose(self, false, true)
            }
        }
    )*};
}

logic!(Condition, &Condition);

fn choose(test: impl Into<Condition>, then: impl Into<Condition>, otherwise: impl Into<Condition>) -> Condition {
    Condition(Expr::apply(Operation::Select, [test.into().0, then.into().0, otherwise.into().0]))
}
