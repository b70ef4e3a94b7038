//! Expressions of one variable, with an evaluator and a derivative that owe nothing to the crate under test.

use std::f64::consts::FRAC_2_SQRT_PI;
use std::ops::{Add, Div, Mul, Sub};
use std::rc::Rc;

#[derive(Clone)]
pub enum Tree {
    Number(f64),
    Variable,
    Binary(Operator, Rc<[Tree; 2]>),
    Call(&'static Function, Rc<Tree>),
    Clamp(Rc<Tree>, f64, f64),
    /// `if(a < b, c, d)`.
    IfLess(Rc<[Tree; 4]>),
}

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Atan2,
    Min,
    Max,
}

pub struct Function {
    name: &'static str,
    value: fn(f64) -> f64,
    derivative: fn(Tree) -> Tree,
    /// Where it is defined and its slope is moderate.
    pub domain: (f64, f64),
}

const fn function(
    name: &'static str,
    value: fn(f64) -> f64,
    domain: (f64, f64),
    derivative: fn(Tree) -> Tree,
) -> Function {
    Function { name, value, derivative, domain }
}

pub static CONTINUOUS: [Function; 18] = [
    function("sqrt", f64::sqrt, (0.1, 4.0), |u| number(0.5) / u.call("sqrt")),
    function("cbrt", f64::cbrt, (-4.0, -0.1), |u| number(1.0 / 3.0) / u.call("cbrt").power(2.0)),
    function("exp", f64::exp, (-3.0, 2.0), |u| u.call("exp")),
    function("log", f64::ln, (0.1, 4.0), |u| number(1.0) / u),
    function("sin", f64::sin, (-3.0, 3.0), |u| u.call("cos")),
    function("cos", f64::cos, (-3.0, 3.0), |u| u.call("sin") * -1.0),
    function("tan", f64::tan, (-1.3, 1.3), |u| u.call("tan").power(2.0) + 1.0),
    function("asin", f64::asin, (-0.9, 0.9), |u| (number(1.0) - u.power(2.0)).power(-0.5)),
    function("acos", f64::acos, (-0.9, 0.9), |u| number(-1.0) / (number(1.0) - u.power(2.0)).call("sqrt")),
    function("atan", f64::atan, (-4.0, 4.0), |u| number(1.0) / (u.power(2.0) + 1.0)),
    function("sinh", f64::sinh, (-2.0, 2.0), |u| u.call("cosh")),
    function("cosh", f64::cosh, (-2.0, 2.0), |u| u.call("sinh")),
    function("tanh", f64::tanh, (-3.0, 3.0), |u| u.call("cosh").power(-2.0)),
    function("asinh", f64::asinh, (-4.0, 4.0), |u| (u.power(2.0) + 1.0).power(-0.5)),
    function("acosh", f64::acosh, (1.1, 4.0), |u| (u.power(2.0) - 1.0).power(-0.5)),
    function("atanh", f64::atanh, (-0.9, 0.9), |u| number(1.0) / (number(1.0) - u.power(2.0))),
    function("erf", libm::erf, (-2.0, 2.0), |u| (u.power(2.0) * -1.0).call("exp") * FRAC_2_SQRT_PI),
    function("abs", f64::abs, (-2.0, 2.0), |u| u.call("sign")),
];

static SIGN: Function = function("sign", |u| if u == 0.0 { 0.0 } else { u.signum() }, (-1.0, 1.0), |_| number(0.0));

pub fn number(value: f64) -> Tree {
    Tree::Number(value)
}

pub fn if_less(a: Tree, b: Tree, then: Tree, otherwise: Tree) -> Tree {
    Tree::IfLess(Rc::new([a, b, then, otherwise]))
}

impl Tree {
    pub fn call(self, name: &str) -> Self {
        self.apply(CONTINUOUS.iter().chain([&SIGN]).find(|function| function.name == name).unwrap())
    }

    pub fn apply(self, function: &'static Function) -> Self {
        Self::Call(function, Rc::new(self))
    }

    pub fn power(self, exponent: f64) -> Self {
        self.join(Operator::Power, number(exponent))
    }

    /// Leaves out terms of 0 and factors of 1, which derivatives are full of.
    pub fn join(self, operator: Operator, other: Self) -> Self {
        match (operator, &self, &other) {
            (Operator::Add, Self::Number(0.0), _) | (Operator::Multiply, Self::Number(1.0), _) => other,
            (Operator::Add | Operator::Subtract, _, Self::Number(0.0)) => self,
            (Operator::Multiply | Operator::Power, _, Self::Number(1.0)) => self,
            (Operator::Multiply, Self::Number(0.0), _) | (Operator::Multiply, _, Self::Number(0.0)) => number(0.0),
            _ => Self::Binary(operator, Rc::new([self, other])),
        }
    }

    pub fn at(&self, variable: f64) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::Variable => variable,
            Self::Call(function, argument) => (function.value)(argument.at(variable)),
            Self::Clamp(argument, low, high) => argument.at(variable).clamp(*low, *high),
            Self::IfLess(parts) => {
                parts[if parts[0].at(variable) < parts[1].at(variable) { 2 } else { 3 }].at(variable)
            }
            Self::Binary(operator, operands) => {
                let (a, b) = (operands[0].at(variable), operands[1].at(variable));
                match operator {
                    Operator::Add => a + b,
                    Operator::Subtract => a - b,
                    Operator::Multiply => a * b,
                    Operator::Divide => a / b,
                    Operator::Power => a.powf(b),
                    Operator::Atan2 => a.atan2(b),
                    Operator::Min => a.min(b),
                    Operator::Max => a.max(b),
                }
            }
        }
    }

    pub fn derivative(&self) -> Self {
        match self {
            Self::Number(_) => number(0.0),
            Self::Variable => number(1.0),
            Self::Call(function, argument) => (function.derivative)(Self::clone(argument)) * argument.derivative(),
            Self::Clamp(argument, low, high) => {
                let below_high = if_less(Self::clone(argument), number(*high), argument.derivative(), number(0.0));
                if_less(number(*low), Self::clone(argument), below_high, number(0.0))
            }
            Self::IfLess(parts) => {
                if_less(parts[0].clone(), parts[1].clone(), parts[2].derivative(), parts[3].derivative())
            }
            Self::Binary(operator, operands) => {
                let [a, b] = (**operands).clone();
                let (da, db) = (a.derivative(), b.derivative());
                match (operator, &b) {
                    (Operator::Add, _) => da + db,
                    (Operator::Subtract, _) => da - db,
                    (Operator::Multiply, _) => da * b + a * db,
                    (Operator::Divide, _) => (da - self.clone() * db) / b,
                    (Operator::Power, &Self::Number(exponent)) => a.power(exponent - 1.0) * exponent * da,
                    (Operator::Power, _) => self.clone() * (db * a.clone().call("log") + b * da / a),
                    (Operator::Atan2, _) => (da * b.clone() - a.clone() * db) / (a.power(2.0) + b.power(2.0)),
                    (Operator::Min, _) => if_less(a, b, da, db),
                    (Operator::Max, _) => if_less(a, b, db, da),
                }
            }
        }
    }

    /// In the language of model files, with this text for the variable. It can be an operand as it is.
    pub fn text(&self, variable: &str) -> String {
        match self {
            Self::Number(value) if value.is_sign_negative() => format!("({value})"),
            Self::Number(value) => value.to_string(),
            Self::Variable => variable.to_owned(),
            Self::Call(function, argument) => format!("{}({})", function.name, argument.text(variable)),
            Self::Clamp(argument, low, high) => format!("clamp({}, {low}, {high})", argument.text(variable)),
            Self::IfLess(parts) => {
                let [a, b, then, otherwise] = parts.each_ref().map(|part| part.text(variable));
                format!("if({a} < {b}, {then}, {otherwise})")
            }
            Self::Binary(operator, operands) => {
                let [a, b] = operands.each_ref().map(|operand| operand.text(variable));
                match operator {
                    Operator::Add => format!("({a} + {b})"),
                    Operator::Subtract => format!("({a} - {b})"),
                    Operator::Multiply => format!("({a}*{b})"),
                    Operator::Divide => format!("({a}/{b})"),
                    Operator::Power => format!("({a}^{b})"),
                    Operator::Atan2 => format!("atan2({a}, {b})"),
                    Operator::Min => format!("min({a}, {b})"),
                    Operator::Max => format!("max({a}, {b})"),
                }
            }
        }
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl $trait for Tree {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.join(Operator::$operator, other)
            }
        }

        impl $trait<f64> for Tree {
            type Output = Self;

            fn $method(self, other: f64) -> Self {
                self.join(Operator::$operator, number(other))
            }
        }
    )*};
}

arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);
