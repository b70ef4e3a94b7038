//! Picks the instruction set at run time.

use super::vector::{Kernel, Pack, Vector};

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug, Default)]
pub enum Cpu {
    #[default]
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(super::avx2::Detected),
}

impl Cpu {
    pub(crate) fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(detected) = super::avx2::Detected::new() {
            return Self::Avx2(detected);
        }
        Self::Portable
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
            Self::Avx2(detected) => detected.run(kernel),
        }
    }
}
