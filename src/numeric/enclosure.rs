//! What an expression can do over a stretch of time, and how much of that could hide between samples.
//!
//! An operation is *resolved* over a stretch if its argument moves so little that a sample anywhere shows what it does
//! everywhere: an exponent changes by a few units, a denominator keeps its sign and its order of size. An operation
//! that is not resolved may hide anything within its range, such as a pulse or a pole. That amount is carried through
//! the rest of the expression, which may well make it negligible: `1/(1 + exp(u))` hides nothing while `u` is large.

use std::ops::{Add, Div, Mul, Neg};

use super::function::Function;
use super::interval::Interval;

/// The most by which a resolved exponent or angle changes. One sample then shows at least a twentieth of a peak.
const RESOLVED_CHANGE: f64 = 3.0;

/// The most by which a resolved argument moves, in multiples of its least distance from a singular point.
const RESOLVED_APPROACH: f64 = 2.0;

/// A product of more factors than this can be a narrow pulse, if each of them changes by its own size.
pub(crate) const RESOLVED_FACTORS: usize = 4;

/// Bounds on a quantity while a parameter goes from -1 to 1: it is `drift` times the parameter, plus a number in `rest`.
///
/// The linear part cancels in a difference, so the gap between two bodies is known well even if both travel far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Enclosure {
    drift: f64,
    rest: Interval,
    /// For a product, the sum of its factors' changes, each relative to its size. For all else, 0.
    steepness: f64,
    /// How far it may stray from what samples show.
    pub hidden: f64,
}

impl Enclosure {
    /// A quantity of which nothing is known.
    pub const UNKNOWN: Self = Self { drift: 0.0, rest: Interval::EVERYTHING, steepness: 0.0, hidden: f64::INFINITY };

    pub fn constant(value: f64) -> Self {
        Self::near_line(value, 0.0, 0.0)
    }

    /// A quantity that stays within `spread` of the line from `centre - drift` to `centre + drift`.
    pub fn near_line(centre: f64, drift: f64, spread: f64) -> Self {
        Self { drift, rest: Interval::around(centre, spread), steepness: 0.0, hidden: 0.0 }
    }

    /// Its value, if that does not change.
    pub fn value(self) -> Option<f64> {
        (self.drift == 0.0 && self.rest.low == self.rest.high).then_some(self.rest.low)
    }

    pub fn square(self) -> Self {
        let size = self.range().abs();
        Self::product(size * size, self, self)
    }

    pub fn pow(self, exponent: f64) -> Self {
        let base = self.range();
        let reach = RESOLVED_APPROACH.min(RESOLVED_CHANGE / exponent.abs()) * base.smallest();
        self.mapped(base.pow(exponent), reach)
    }

    pub fn call(self, function: Function) -> Self {
        use Function::*;
        let (argument, range) = (self.range(), self.range().map(function));
        let reach = match function {
            Exp | Expm1 | Sinh | Cosh | Sin | Cos => RESOLVED_CHANGE,
            // These level off as `exp(-2 |x|)` and `exp(-x^2)` do.
            Tanh => RESOLVED_CHANGE / 2.0,
            Erf => RESOLVED_CHANGE / (2.0 * argument.largest()).max(1.0),
            Sqrt | Cbrt | Log | Log2 | Log10 => RESOLVED_APPROACH * argument.smallest(),
            Log1p => RESOLVED_APPROACH * (argument.low + 1.0),
            Asin | Acos | Atanh => RESOLVED_APPROACH * (1.0 - argument.largest()),
            Acosh => RESOLVED_APPROACH * (argument.low - 1.0),
            // The singular points of these are at ±i.
            Atan | Asinh => RESOLVED_APPROACH * argument.smallest().max(1.0),
            Tan => RESOLVED_APPROACH * range.largest().recip().atan(),
        };
        self.mapped(range, reach)
    }

    fn range(self) -> Interval {
        self.rest + Interval::around(0.0, self.drift.abs())
    }

    /// The result of a function that is resolved if its argument moves by no more than `reach`.
    fn mapped(self, range: Interval, reach: f64) -> Self {
        let width = self.range().width();
        let share = if width > reach { 1.0 } else { self.hidden / width };
        let hidden = if share > 0.0 { share.min(1.0) * range.width() } else { 0.0 };
        Self { drift: 0.0, rest: range, steepness: 0.0, hidden }
    }

    fn recip(self) -> Self {
        match self.value() {
            Some(value) => Self::constant(value.recip()),
            None => self.mapped(self.range().recip(), RESOLVED_APPROACH * self.range().smallest()),
        }
    }

    fn scaled(self, factor: f64) -> Self {
        if factor == 0.0 {
            return Self::constant(0.0);
        }
        let rest = self.rest * Interval::around(factor, 0.0);
        Self { drift: self.drift * factor, rest, hidden: self.hidden * factor.abs(), ..self }
    }

    fn product(range: Interval, a: Self, b: Self) -> Self {
        let as_factor = |x: Self| x.steepness.max((x.range().width() / x.range().largest()).min(1.0));
        let through = |x: Self, other: Self| if x.hidden > 0.0 { x.hidden * other.range().largest() } else { 0.0 };
        let steepness = as_factor(a) + as_factor(b);
        let hidden = if steepness > RESOLVED_FACTORS as f64 { f64::INFINITY } else { through(a, b) + through(b, a) };
        Self { drift: 0.0, rest: range, steepness, hidden: hidden.min(range.width()) }
    }
}

impl Add for Enclosure {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (drift, rest) = (self.drift + other.drift, self.rest + other.rest);
        Self { drift, rest, steepness: 0.0, hidden: self.hidden + other.hidden }
    }
}

impl Neg for Enclosure {
    type Output = Self;

    fn neg(self) -> Self {
        Self { drift: -self.drift, rest: -self.rest, ..self }
    }
}

impl Mul for Enclosure {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        match (self.value(), other.value()) {
            (Some(factor), _) => other.scaled(factor),
            (_, Some(factor)) => self.scaled(factor),
            _ => Self::product(self.range() * other.range(), self, other),
        }
    }
}

impl Div for Enclosure {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.mul(other.recip())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(from: f64, to: f64) -> Enclosure {
        Enclosure::near_line(0.5 * (from + to), 0.5 * (to - from), 0.0)
    }

    #[test]
    fn a_pulse_is_hidden_only_in_a_long_stretch_that_comes_near_it() {
        let hidden = |from: f64, to: f64| (-line(from, to).square()).call(Function::Exp).hidden;
        assert_eq!(hidden(-100.0, 50.0), 1.0);
        assert_eq!(hidden(-1.0, 1.0), 0.0);
        assert!(hidden(-100.0, -10.0) < 1e-43);
    }

    #[test]
    fn a_bounded_function_bounds_what_a_pole_hides() {
        let ratio = Enclosure::constant(2.0) / line(-1.0, 3.0);
        assert_eq!((ratio.hidden, ratio.call(Function::Atan).hidden), (f64::INFINITY, std::f64::consts::PI));
    }

    #[test]
    fn an_overflow_under_a_fraction_hides_nothing() {
        let one = Enclosure::constant(1.0);
        assert!((one / (one + line(100.0, 1000.0).call(Function::Exp))).hidden < 1e-43);
    }

    #[test]
    fn a_high_power_is_not_resolved_but_a_low_one_is() {
        let fourth = line(0.0, 1.0).square().square();
        assert_eq!((fourth.hidden, fourth.square().hidden), (0.0, 1.0));
    }

    #[test]
    fn a_common_motion_cancels() {
        assert_eq!((Enclosure::constant(1.0) / (line(1.0, 1002.0) + -line(0.0, 1000.0))).hidden, 0.0);
    }
}
