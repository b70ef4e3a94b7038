//! Time and the functions that expressions can use.
//!
//! The switching functions ([`abs`], [`sign`], [`min`], [`max`], [`clamp`], [`floor`] and [`if_else`]) need no
//! hand-written event. In a rate or an event function, each switch is located exactly and never stepped across.

use super::operation::Operation;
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
    /// The natural logarithm.
    log(x) = Operation::Call(Function::Log);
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
    /// The lesser of two values.
    min(a, b) = Operation::Min;
    /// The greater of two values.
    max(a, b) = Operation::Max;
}

/// `x`, held between `low` and `high`.
pub fn clamp(x: impl Into<Expr>, low: impl Into<Expr>, high: impl Into<Expr>) -> Expr {
    min(max(x, low), high)
}

/// `then` where the condition holds, else `otherwise`. The branch that is not taken may be undefined.
pub fn if_else(condition: impl Into<Condition>, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    Expr::apply(Operation::Select, [condition.into().0, then.into(), otherwise.into()])
}
