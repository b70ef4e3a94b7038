//! Time and the functions that expressions can use.
//!
//! The switching functions ([`abs`], [`sign`], [`min`], [`max`], [`clamp`], [`floor`], [`ceil`], [`round`],
//! [`modulo`] and [`if_else`]) need no hand-written event. In a rate or an event function, each switch is located exactly
//! and never stepped across.

use std::sync::{Arc, LazyLock};

use super::operation::{Lookup, Operation};
use super::piecewise::Piecewise;
use super::tree::{Condition, Expr, Leaf};
use crate::numeric::Function;

/// The independent variable, `t`.
pub fn time() -> Expr {
    Expr::leaf(Leaf::Time)
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $operation:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name($($argument: impl Into<Expr>),*) -> Expr {
            Expr::apply($operation, [$($argument.into()),*])
        }
    )*};
}

functions! {
    /// The square root.
    sqrt(x) = Operation::Call(Function::Sqrt);
    /// The real cube root.
    cbrt(x) = Operation::Call(Function::Cbrt);
    /// The exponential function.
    exp(x) = Operation::Call(Function::Exp);
    /// `exp(x) - 1`, with all its digits where `x` is small.
    expm1(x) = Operation::Call(Function::Expm1);
    /// The natural logarithm.
    log(x) = Operation::Call(Function::Log);
    /// `log(1 + x)`, with all its digits where `x` is small.
    log1p(x) = Operation::Call(Function::Log1p);
    /// The logarithm to the base 2.
    log2(x) = Operation::Call(Function::Log2);
    /// The logarithm to the base 10.
    log10(x) = Operation::Call(Function::Log10);
    /// The length of the vector `(x, y)`.
    hypot(x, y) = Operation::Hypot;
    /// The sine of an angle in radians.
    sin(x) = Operation::Call(Function::Sin);
    /// The cosine of an angle in radians.
    cos(x) = Operation::Call(Function::Cos);
    /// The tangent of an angle in radians.
    tan(x) = Operation::Call(Function::Tan);
    /// The inverse sine.
    asin(x) = Operation::Call(Function::Asin);
    /// The inverse cosine.
    acos(x) = Operation::Call(Function::Acos);
    /// The inverse tangent.
    atan(x) = Operation::Call(Function::Atan);
    /// The angle of the point `(x, y)`. Its jump between -π and π is treated as a switch.
    atan2(y, x) = Operation::Atan2;
    /// The hyperbolic sine.
    sinh(x) = Operation::Call(Function::Sinh);
    /// The hyperbolic cosine.
    cosh(x) = Operation::Call(Function::Cosh);
    /// The hyperbolic tangent.
    tanh(x) = Operation::Call(Function::Tanh);
    /// The inverse hyperbolic sine.
    asinh(x) = Operation::Call(Function::Asinh);
    /// The inverse hyperbolic cosine.
    acosh(x) = Operation::Call(Function::Acosh);
    /// The inverse hyperbolic tangent.
    atanh(x) = Operation::Call(Function::Atanh);
    /// The error function.
    erf(x) = Operation::Call(Function::Erf);
    /// The absolute value.
    abs(x) = Operation::Abs;
    /// -1, 0 or 1, as `x` is negative, zero or positive.
    sign(x) = Operation::Sign;
    /// The greatest whole number that is at most `x`.
    floor(x) = Operation::Floor;
    /// The nearest whole number. Halves go away from zero.
    round(x) = Operation::Round;
    /// The lesser of two values.
    min(a, b) = Operation::Min;
    /// The greater of two values.
    max(a, b) = Operation::Max;
}

/// The least whole number that is at least `x`.
pub fn ceil(x: impl Into<Expr>) -> Expr {
    0.0 - floor(-x.into())
}

/// `a - b * floor(a / b)`: the remainder that has the sign of `b`. Model files call it `mod`.
pub fn modulo(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    let (a, b) = (a.into(), b.into());
    &a - &b * floor(&a / &b)
}

/// `(exp(x) - 1) / x`, and 1 at 0. It is smooth there.
pub fn exprel(x: impl Into<Expr>) -> Expr {
    /// The series of the quotient loses digits near zero. Within one half of it, the terms `x^k / (k + 1)!` up to this
    /// power leave an error of 1e-18.
    const DEGREE: i32 = 14;
    /// The two forms agree, so they change over at the knots of a table, which no log shows.
    static IS_NEAR_ZERO: LazyLock<Arc<Piecewise>> = LazyLock::new(|| {
        let (name, knots, rows) = ("exprel".to_owned(), vec![-0.5, 0.5], vec![0.0, 1.0, 0.0]);
        Arc::new(Piecewise {
            name,
            knots,
            rows,
            repeats: false,
            range: None,
            jumps: false,
            is_smooth: true,
            fingerprint: 0,
        })
    });
    let (x, table) = (x.into(), Expr::table(Arc::clone(&IS_NEAR_ZERO)));
    let piece = Expr::apply(Operation::Table(Lookup::Piece), [table.clone(), x.clone()]);
    let is_near_zero = Condition(Expr::apply(Operation::Table(Lookup::Entry), [table, piece, 0.into()]));
    let series = (2..=DEGREE + 1).rev().fold(Expr::from(1), |rest, k| 1.0 + &x * rest / k);
    if_else(is_near_zero, series, expm1(&x) / &x)
}

/// `x`, held between `low` and `high`.
pub fn clamp(x: impl Into<Expr>, low: impl Into<Expr>, high: impl Into<Expr>) -> Expr {
    min(max(x, low), high)
}

/// `then` where the condition holds, else `otherwise`. The branch that is not taken may be undefined.
pub fn if_else(condition: impl Into<Condition>, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    Expr::apply(Operation::Select, [condition.into().0, then.into(), otherwise.into()])
}
