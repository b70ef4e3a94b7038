//! One quantity at several points.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use super::vector::Lanewise;

/// The values of one quantity at up to eight points, such as the stages of an implicit step. Arithmetic is point by
/// point, in loops that the compiler turns into vector instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Batch(pub [f64; Batch::POINTS]);

impl Batch {
    pub const POINTS: usize = 8;

    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([value; Self::POINTS])
    }

    #[inline(always)]
    pub fn from_fn(value: impl FnMut(usize) -> f64) -> Self {
        Self(std::array::from_fn(value))
    }

    /// Its first entries, as many as a vector has.
    #[inline(always)]
    pub fn load<V: Lanewise>(&self) -> V {
        V::load(&bytemuck::cast_slice(std::slice::from_ref(self))[0])
    }

    #[inline(always)]
    pub fn store<V: Lanewise>(&mut self, vector: V) {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))[0] = vector.pack();
    }

    /// The product of a matrix, given by its columns, and the first entries of this vector.
    #[inline(always)]
    pub fn transformed<const N: usize>(&self, columns: &[Self; N]) -> Self {
        let mut sum = columns[0] * Self::splat(self.0[0]);
        for (&column, &entry) in columns.iter().zip(&self.0).skip(1) {
            sum = sum + column * Self::splat(entry);
        }
        sum
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        let [a, b, c, d, e, f, g, h] = self.0;
        ((a + e) + (c + g)) + ((b + f) + (d + h))
    }

    /// The largest size of an entry. A NaN may or may not be passed over.
    #[inline(always)]
    pub fn largest(self) -> f64 {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let [a, b, c, d]: [f64; 4] = std::array::from_fn(|i| larger(self.0[i].abs(), self.0[i + 4].abs()));
        larger(larger(a, c), larger(b, d))
    }
}

macro_rules! pointwise_operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Batch {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for point in 0..Self::POINTS {
                    self.0[point] = self.0[point].$method(other.0[point]);
                }
                self
            }
        }
    )*};
}

pointwise_operators!(Add add, Sub sub, Mul mul, Div div);
