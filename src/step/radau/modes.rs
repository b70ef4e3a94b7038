//! Complex numbers in SIMD lanes, one for each of the linear systems that a step splits into.

use std::ops::{Add, Mul, Sub};

use faer::c64;

use crate::numeric::{Batch, LANES, Pack};

/// One complex number for each shift. The first shift is real.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Modes {
    pub re: Pack,
    pub im: Pack,
}

impl Modes {
    #[inline(always)]
    pub fn splat(re: f64, im: f64) -> Self {
        Self { re: Pack([re; LANES]), im: Pack([im; LANES]) }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> c64 {
        c64::new(self.re.0[lane], self.im.0[lane])
    }

    pub fn set_lane(&mut self, lane: usize, value: c64) {
        (self.re.0[lane], self.im.0[lane]) = (value.re, value.im);
    }

    /// The larger of the two parts of the first lane, without its sign.
    #[inline(always)]
    pub fn first_size(&self) -> f64 {
        self.re.0[0].abs().max(self.im.0[0].abs())
    }

    #[inline(always)]
    pub fn norm_squared(self) -> Pack {
        self.re * self.re + self.im * self.im
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        let factor = Pack([1.0; LANES]) / self.norm_squared();
        Self { re: self.re * factor, im: Pack::default() - self.im * factor }
    }
}

/// The real parts, and then the imaginary ones.
impl From<Batch> for Modes {
    #[inline(always)]
    fn from(Batch([a, b, c, d, e, f, g, h]): Batch) -> Self {
        Self { re: Pack([a, b, c, d]), im: Pack([e, f, g, h]) }
    }
}

impl From<Modes> for Batch {
    #[inline(always)]
    fn from(Modes { re: Pack([a, b, c, d]), im: Pack([e, f, g, h]) }: Modes) -> Self {
        Self([a, b, c, d, e, f, g, h])
    }
}

impl Add for Modes {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Modes {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Modes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}
