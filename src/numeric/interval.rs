//! Interval arithmetic: the range of a function while its argument moves within bounds.
//!
//! See Moore, "Interval Analysis" (1966). The ends are not rounded outward, because these bounds only direct a search.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::{Add, Mul, Neg};

use super::function::Function;

/// The numbers from `low` to `high`. An end may be infinite, and is NaN where a function is undefined throughout.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const EVERYTHING: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn around(centre: f64, radius: f64) -> Self {
        Self { low: centre - radius, high: centre + radius }
    }

    /// The ends may be in either order.
    pub fn between(a: f64, b: f64) -> Self {
        Self { low: a.min(b), high: a.max(b) }
    }

    pub fn width(self) -> f64 {
        if self.low == self.high { 0.0 } else { self.high - self.low }
    }

    /// The largest absolute value.
    pub fn largest(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The smallest absolute value.
    pub fn smallest(self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    pub fn abs(self) -> Self {
        Self { low: self.smallest(), high: self.largest() }
    }

    pub fn recip(self) -> Self {
        if self.smallest() == 0.0 { Self::EVERYTHING } else { self.map_monotone(f64::recip) }
    }

    /// The range of a power, where it is defined.
    pub fn pow(self, exponent: f64) -> Self {
        let power = |x: f64| x.powf(exponent);
        match (exponent % 2.0).abs() {
            0.0 => self.abs().map_monotone(power),
            1.0 if exponent < 0.0 && self.smallest() == 0.0 => Self::EVERYTHING,
            1.0 => self.map_monotone(power),
            _ => self.within(0.0, f64::INFINITY).map_monotone(power),
        }
    }

    /// The range of a function, where it is defined.
    pub fn map(self, function: Function) -> Self {
        use Function::*;
        let apply = |x: f64| function.apply(x);
        match function {
            Cbrt | Exp | Expm1 | Atan | Sinh | Tanh | Asinh | Erf => self.map_monotone(apply),
            Sqrt | Log | Log2 | Log10 => self.within(0.0, f64::INFINITY).map_monotone(apply),
            Log1p => self.within(-1.0, f64::INFINITY).map_monotone(apply),
            Asin | Acos | Atanh => self.within(-1.0, 1.0).map_monotone(apply),
            Acosh => self.within(1.0, f64::INFINITY).map_monotone(apply),
            Cosh => self.abs().map_monotone(apply),
            Tan if self.meets(FRAC_PI_2, PI) => Self::EVERYTHING,
            Tan => self.map_monotone(apply),
            Sin | Cos => {
                let (crest, ends) = (if function == Sin { FRAC_PI_2 } else { 0.0 }, self.map_monotone(apply));
                Self {
                    low: if self.meets(crest + PI, TAU) { -1.0 } else { ends.low },
                    high: if self.meets(crest, TAU) { 1.0 } else { ends.high },
                }
            }
        }
    }

    fn map_monotone(self, function: impl Fn(f64) -> f64) -> Self {
        Self::between(function(self.low), function(self.high))
    }

    /// The part within a function's domain.
    fn within(self, low: f64, high: f64) -> Self {
        Self { low: self.low.clamp(low, high), high: self.high.clamp(low, high) }
    }

    /// Whether it holds `phase` plus a whole number of periods.
    fn meets(self, phase: f64, period: f64) -> bool {
        ((self.low - phase) / period).ceil() <= (self.high - phase) / period
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        // An infinite end stands for numbers that are merely large, so zero times it is zero.
        let product = |a: f64, b: f64| if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
        let [by_low, by_high] = [other.low, other.high].map(|end| self.map_monotone(|x| product(x, end)));
        Self { low: by_low.low.min(by_high.low), high: by_low.high.max(by_high.high) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The range must hold every sample, and where it is finite, be little wider than they are.
    fn assert_is_range(name: &str, range: impl Fn(Interval) -> Interval, function: impl Fn(f64) -> f64) {
        for (low, high) in [(-0.5, 0.75), (0.25, 0.5), (1.25, 2.0), (2.0, 4.5), (-7.0, -1.5), (-1.0, 9.0), (0.0, 3.0)] {
            let samples = (0..=4000).map(|i| function(low + (high - low) * f64::from(i) / 4000.0));
            let (least, most) = samples.fold((f64::NAN, f64::NAN), |(least, most), y| (y.min(least), y.max(most)));
            let got = range(Interval { low, high });
            let holds = got.low <= least && most <= got.high;
            let is_tight = !got.width().is_finite() || got.width() <= most - least + 0.1;
            assert!(least.is_nan() || holds && is_tight, "{name} on {low}..{high}: {got:?}, sampled {least}..{most}");
        }
    }

    #[test]
    fn each_range_agrees_with_dense_samples() {
        use Function::*;
        let waves = [Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh];
        for function in [Sqrt, Cbrt, Exp, Expm1, Log, Log1p, Log2, Log10, Erf].into_iter().chain(waves) {
            assert_is_range(&format!("{function:?}"), |x| x.map(function), |x| function.apply(x));
        }
        for exponent in [-3.0, -2.0, -0.5, 1.5, 2.0, 3.0] {
            assert_is_range(&format!("x^{exponent}"), |x| x.pow(exponent), |x| x.powf(exponent));
        }
        assert_is_range("1/x", Interval::recip, f64::recip);
    }

    #[test]
    fn only_a_pole_makes_a_range_infinite() {
        assert_eq!(Interval::between(1.0, 2.0).map(Function::Tan), Interval::EVERYTHING);
        assert!(Interval::between(2.0, 4.5).map(Function::Tan).width().is_finite());
        assert_eq!(Interval::between(-2.0, -0.5).recip(), Interval::between(-2.0, -0.5));
        assert_eq!(
            Interval::between(0.0, 2.0) * Interval::between(1.0, f64::INFINITY),
            Interval::between(0.0, f64::INFINITY)
        );
    }
}
