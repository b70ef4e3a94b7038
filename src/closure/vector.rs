//! The vectors that closures take.

use nalgebra::{DVector, SVector};

/// The state of a [`ClosureModel`](crate::ClosureModel): a nalgebra column vector of `f64`, of fixed or dynamic size.
#[expect(private_bounds, reason = "the supertrait seals it, and its methods stay private")]
pub trait StateVector: Clone + sealed::Sealed {}

impl<const N: usize> StateVector for SVector<f64, N> {}

impl StateVector for DVector<f64> {}

mod sealed {
    use super::{DVector, SVector};

    pub(crate) trait Sealed: Sized {
        fn entries(&self) -> &[f64];

        fn entries_mut(&mut self) -> &mut [f64];

        /// Lends two vectors like these to work in. Of a fixed size, they are copies that can live in registers.
        #[inline(always)]
        fn lend<R>(vectors: [&mut Self; 2], work: impl FnOnce([&mut Self; 2]) -> R) -> R {
            work(vectors)
        }

        /// Takes the values at the front of a slice.
        #[inline(always)]
        fn read(&mut self, values: &[f64]) -> &mut Self {
            let entries = self.entries_mut();
            entries.copy_from_slice(&values[..entries.len()]);
            self
        }
    }

    impl<const N: usize> Sealed for SVector<f64, N> {
        #[inline(always)]
        fn lend<R>(_: [&mut Self; 2], work: impl FnOnce([&mut Self; 2]) -> R) -> R {
            let zeros = Self::from_array_storage(nalgebra::ArrayStorage([[0.0; N]]));
            work([&mut { zeros }, &mut { zeros }])
        }

        #[inline(always)]
        fn entries(&self) -> &[f64] {
            &self.data.0[0]
        }

        #[inline(always)]
        fn entries_mut(&mut self) -> &mut [f64] {
            &mut self.data.0[0]
        }
    }

    impl Sealed for DVector<f64> {
        #[inline(always)]
        fn entries(&self) -> &[f64] {
            self.as_slice()
        }

        #[inline(always)]
        fn entries_mut(&mut self) -> &mut [f64] {
            self.as_mut_slice()
        }
    }
}
