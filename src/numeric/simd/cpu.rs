//! Picks the instruction set at run time.

use super::vector::{Kernel, LANES, LanewiseKernel, Pack, Vector};

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug, Default)]
pub enum Cpu {
    #[default]
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(super::avx2::Detected),
    #[cfg(target_arch = "x86_64")]
    Avx512(super::avx2::Detected, super::avx512::Detected),
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Cpu {
    /// The best for vectors of four.
    #[cfg(target_arch = "aarch64")]
    pub(crate) fn best() -> Self {
        Self::Neon
    }

    /// The best for vectors of four.
    #[cfg(not(target_arch = "aarch64"))]
    #[inline]
    pub(crate) fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(detected) = super::avx2::Detected::new() {
            return Self::Avx2(detected);
        }
        Self::Portable
    }

    /// The one with the most lanes among those that give the same digits as this.
    pub(crate) fn widest(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let (Self::Avx2(narrow), Some(wide)) = (self, super::avx512::Detected::new()) {
            return Self::Avx512(narrow, wide);
        }
        self
    }

    /// The lanes that a [`LanewiseKernel`] gets.
    #[inline]
    pub(crate) fn lanes(self) -> usize {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(..) => 2 * LANES,
            _ => LANES,
        }
    }

    #[inline]
    pub(crate) fn run_lanewise<K: LanewiseKernel>(self, kernel: K) -> K::Output {
        struct OnFour<K>(K);
        impl<K: LanewiseKernel> Kernel for OnFour<K> {
            type Output = K::Output;

            #[inline(always)]
            fn run<V: Vector>(self) -> K::Output {
                self.0.run::<V>()
            }
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_, detected) => detected.run(kernel),
            _ => self.run(OnFour(kernel)),
        }
    }

    /// Runs plain code, compiled for this instruction set as far as it is `#[inline(always)]`. That changes no digit.
    #[inline]
    pub(crate) fn widened<T>(self, work: impl FnOnce() -> T) -> T {
        struct Plain<F>(F);
        impl<T, F: FnOnce() -> T> Kernel for Plain<F> {
            type Output = T;

            #[inline(always)]
            fn run<V: Vector>(self) -> T {
                self.0()
            }
        }
        self.run(Plain(work))
    }

    #[inline]
    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        /// Kept out of line, so that callers stay small on the fast path.
        #[inline(never)]
        fn portable<K: Kernel>(kernel: K) -> K::Output {
            kernel.run::<Pack>()
        }
        match self {
            Self::Portable => portable(kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(detected) | Self::Avx512(detected, _) => detected.run(kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => super::neon::run(kernel),
        }
    }
}
