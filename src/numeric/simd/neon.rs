//! The [`Vector`] of aarch64 processors, which all have NEON. Four floats take two of its registers.

#![allow(unsafe_code, reason = "SIMD intrinsics are unsafe to call outside a function that names their feature")]

use std::arch::aarch64::*;

use super::intrinsics::{intrinsics, operators};
use super::vector::{Kernel, LANES, LOG_FRAME, LOG_OFFSET, LOG_SHIFT, Lanewise, Pack, Vector};

#[inline(never)]
pub(super) fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Neon>()
}

type Halves = [float64x2_t; 2];

#[derive(Clone, Copy)]
struct Neon(Halves);

/// Applies an expression to each half of some vectors.
macro_rules! by_halves {
    ($($name:ident = $vector:expr),* => $body:expr) => {
        [{ $(let $name = $vector[0];)* $body }, { $(let $name = $vector[1];)* $body }]
    };
}

macro_rules! on_both_halves {
    ($($name:ident $intrinsic:ident),*) => {$(
        #[inline]
        #[target_feature(enable = "neon")]
        fn $name(first: Halves, second: Halves) -> Halves {
            by_halves!(a = first, b = second => $intrinsic(a, b))
        }
    )*};
}

on_both_halves!(sum vaddq_f64, difference vsubq_f64, product vmulq_f64, quotient vdivq_f64);
operators!(Neon: Add add sum, Sub sub difference, Mul mul product, Div div quotient);

impl Vector for Neon {
    #[inline(always)]
    fn transpose([Self(a), Self(b), Self(c), Self(d)]: [Self; LANES]) -> [Self; LANES] {
        // SAFETY: this file is compiled only for targets that have NEON.
        unsafe {
            [
                Self([vzip1q_f64(a[0], b[0]), vzip1q_f64(c[0], d[0])]),
                Self([vzip2q_f64(a[0], b[0]), vzip2q_f64(c[0], d[0])]),
                Self([vzip1q_f64(a[1], b[1]), vzip1q_f64(c[1], d[1])]),
                Self([vzip2q_f64(a[1], b[1]), vzip2q_f64(c[1], d[1])]),
            ]
        }
    }
}

impl Lanewise for Neon {
    type Row = Pack;

    intrinsics! {
        fn load(pack: &Pack) -> Self { std::mem::transmute::<Pack, Halves>(*pack) }
        fn from_lanes(lanes: [f64; LANES]) -> Self { std::mem::transmute::<[f64; LANES], Halves>(lanes) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            by_halves!(a = self.0, b = factor.0, c = addend.0 => vfmaq_f64(c, a, b))
        }
        fn sqrt(self) -> Self { by_halves!(a = self.0 => vsqrtq_f64(a)) }
        fn abs(self) -> Self { by_halves!(a = self.0 => vabsq_f64(a)) }
        // NEON's own minimum and maximum treat NaN otherwise.
        fn min(self, other: Self) -> Self { by_halves!(a = self.0, b = other.0 => vbslq_f64(vcltq_f64(a, b), a, b)) }
        fn max(self, other: Self) -> Self { by_halves!(a = self.0, b = other.0 => vbslq_f64(vcgtq_f64(a, b), a, b)) }
        fn if_negative(self, then: Self, otherwise: Self) -> Self {
            by_halves!(test = self.0, a = then.0, b = otherwise.0 => vbslq_f64(vcltzq_s64(vreinterpretq_s64_f64(test)), a, b))
        }
        fn if_zero(self, then: Self, otherwise: Self) -> Self {
            by_halves!(test = self.0, a = then.0, b = otherwise.0 => vbslq_f64(vceqzq_f64(test), a, b))
        }
        fn shifted_left(self) -> Self {
            by_halves!(a = self.0 => vreinterpretq_f64_u64(vshlq_n_u64::<LOG_SHIFT>(vreinterpretq_u64_f64(a))))
        }
        fn rough_log2(self) -> Self {
            by_halves!(a = self.0 => {
                let shifted = vshrq_n_u64::<LOG_SHIFT>(vreinterpretq_u64_f64(vabsq_f64(a)));
                let framed = vreinterpretq_f64_u64(vorrq_u64(shifted, vdupq_n_u64(LOG_FRAME.to_bits())));
                vsubq_f64(framed, vdupq_n_f64(LOG_OFFSET))
            })
        }
    }

    #[inline(always)]
    fn pack(self) -> Pack {
        // SAFETY: both types are four `f64`s, and every bit pattern is valid in each.
        unsafe { std::mem::transmute(self.0) }
    }
}
