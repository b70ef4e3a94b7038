//! Eight lanes, on x86-64 processors with AVX-512.

#![allow(unsafe_code, reason = "SIMD intrinsics need a run-time check that the compiler cannot see")]

use std::arch::x86_64::*;

use super::batch::Batch;
use super::intrinsics::{intrinsics, operators};
use super::vector::{LANES, LOG_FRAME, LOG_OFFSET, LOG_SHIFT, Lanewise, LanewiseKernel};

/// Proof that the CPU has the foundation of AVX-512, and its instructions for doubles and quadwords.
#[derive(Clone, Copy, Debug)]
pub struct Detected(());

impl Detected {
    pub(super) fn new() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")).then_some(Self(()))
    }

    #[inline]
    pub(super) fn run<K: LanewiseKernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx512f,avx512dq")]
        fn with_features<K: LanewiseKernel>(kernel: K) -> K::Output {
            kernel.run::<Avx512>()
        }
        // SAFETY: `self` exists only where both features were detected.
        unsafe { with_features(kernel) }
    }
}

/// Private to this file, and handed to generic code only by [`Detected::run`].
#[derive(Clone, Copy)]
struct Avx512(__m512d);

operators!(Avx512: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);

impl Lanewise for Avx512 {
    type Row = Batch;

    intrinsics! {
        fn load(row: &Batch) -> Self { _mm512_load_pd(row.0.as_ptr()) }
        fn from_lanes(lanes: [f64; LANES]) -> Self { _mm512_broadcast_f64x4(_mm256_setr_pd(lanes[0], lanes[1], lanes[2], lanes[3])) }
        fn mul_add(self, factor: Self, addend: Self) -> Self { _mm512_fmadd_pd(self.0, factor.0, addend.0) }
        fn sqrt(self) -> Self { _mm512_sqrt_pd(self.0) }
        fn abs(self) -> Self { _mm512_abs_pd(self.0) }
        fn min(self, other: Self) -> Self { _mm512_min_pd(self.0, other.0) }
        fn max(self, other: Self) -> Self { _mm512_max_pd(self.0, other.0) }
        fn if_negative(self, then: Self, otherwise: Self) -> Self {
            _mm512_mask_blend_pd(_mm512_movepi64_mask(_mm512_castpd_si512(self.0)), otherwise.0, then.0)
        }
        fn if_zero(self, then: Self, otherwise: Self) -> Self {
            _mm512_mask_blend_pd(_mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, _mm512_setzero_pd()), otherwise.0, then.0)
        }
        fn shifted_left(self) -> Self {
            _mm512_castsi512_pd(_mm512_slli_epi64::<{ LOG_SHIFT as u32 }>(_mm512_castpd_si512(self.0)))
        }
        fn rough_log2(self) -> Self {{
            let shifted = _mm512_srli_epi64::<{ LOG_SHIFT as u32 }>(_mm512_castpd_si512(self.abs().0));
            let framed = _mm512_or_pd(_mm512_castsi512_pd(shifted), _mm512_set1_pd(LOG_FRAME));
            _mm512_sub_pd(framed, _mm512_set1_pd(LOG_OFFSET))
        }}
    }

    #[inline(always)]
    fn pack(self) -> Batch {
        // SAFETY: both types are eight `f64`s, and every bit pattern is valid in each.
        unsafe { std::mem::transmute(self.0) }
    }
}
