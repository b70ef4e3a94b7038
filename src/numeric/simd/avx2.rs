//! The [`Vector`] of x86-64 processors with AVX2 and FMA.

#![allow(unsafe_code, reason = "SIMD intrinsics need a run-time check that the compiler cannot see")]

use std::arch::x86_64::*;

use super::intrinsics::{intrinsics, operators};
use super::vector::{Kernel, LANES, LOG_FRAME, LOG_OFFSET, LOG_SHIFT, Lanewise, Pack, Vector};

/// Proof that the CPU has AVX2 and FMA.
#[derive(Clone, Copy, Debug)]
pub struct Detected(());

impl Detected {
    #[inline]
    pub(super) fn new() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    #[inline]
    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx2,fma")]
        fn with_features<K: Kernel>(kernel: K) -> K::Output {
            kernel.run::<Avx2>()
        }
        // SAFETY: `self` exists only where both features were detected.
        unsafe { with_features(kernel) }
    }
}

/// Private to this file, and handed to generic code only by [`Detected::run`].
#[derive(Clone, Copy)]
struct Avx2(__m256d);

operators!(Avx2: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);

impl Vector for Avx2 {
    #[inline(always)]
    fn transpose([Self(a), Self(b), Self(c), Self(d)]: [Self; LANES]) -> [Self; LANES] {
        // SAFETY: `Avx2` is only used under `Detected::run`.
        unsafe {
            let (even, odd) = (
                [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)],
                [_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)],
            );
            [
                Self(_mm256_permute2f128_pd::<0x20>(even[0], even[1])),
                Self(_mm256_permute2f128_pd::<0x20>(odd[0], odd[1])),
                Self(_mm256_permute2f128_pd::<0x31>(even[0], even[1])),
                Self(_mm256_permute2f128_pd::<0x31>(odd[0], odd[1])),
            ]
        }
    }
}

impl Lanewise for Avx2 {
    type Row = Pack;

    intrinsics! {
        fn load(pack: &Pack) -> Self { _mm256_load_pd(pack.0.as_ptr()) }
        fn from_lanes(lanes: [f64; LANES]) -> Self { _mm256_setr_pd(lanes[0], lanes[1], lanes[2], lanes[3]) }
        fn mul_add(self, factor: Self, addend: Self) -> Self { _mm256_fmadd_pd(self.0, factor.0, addend.0) }
        fn sqrt(self) -> Self { _mm256_sqrt_pd(self.0) }
        fn abs(self) -> Self { _mm256_andnot_pd(_mm256_set1_pd(-0.0), self.0) }
        fn min(self, other: Self) -> Self { _mm256_min_pd(self.0, other.0) }
        fn max(self, other: Self) -> Self { _mm256_max_pd(self.0, other.0) }
        fn if_negative(self, then: Self, otherwise: Self) -> Self { _mm256_blendv_pd(otherwise.0, then.0, self.0) }
        fn if_zero(self, then: Self, otherwise: Self) -> Self {
            _mm256_blendv_pd(otherwise.0, then.0, _mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, _mm256_setzero_pd()))
        }
        fn shifted_left(self) -> Self { _mm256_castsi256_pd(_mm256_slli_epi64::<LOG_SHIFT>(_mm256_castpd_si256(self.0))) }
        fn rough_log2(self) -> Self {{
            let shifted = _mm256_castsi256_pd(_mm256_srli_epi64::<LOG_SHIFT>(_mm256_castpd_si256(self.abs().0)));
            _mm256_sub_pd(_mm256_or_pd(shifted, _mm256_set1_pd(LOG_FRAME)), _mm256_set1_pd(LOG_OFFSET))
        }}
    }

    #[inline(always)]
    fn pack(self) -> Pack {
        // SAFETY: both types are four `f64`s, and every bit pattern is valid in each.
        unsafe { std::mem::transmute(self.0) }
    }
}
