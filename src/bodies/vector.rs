//! Vectors of expressions.

use std::array;
use std::ops::{Add, Div, Index, Mul, Neg, Sub};

use nalgebra::SVector;

use crate::expr::math::sqrt;
use crate::expr::{Expr, Param, Var};

/// A vector of expressions, such as a force.
///
/// It converts from an array of numbers, params or expressions and from a nalgebra vector. It adds to and subtracts
/// any of those, and scales by whatever can stand in an expression. Operators also take references.
#[derive(Clone, Debug)]
#[must_use]
pub struct ExprVector<const D: usize>(pub(super) [Expr; D]);

impl<const D: usize> ExprVector<D> {
    /// The first component.
    pub fn x(&self) -> Expr {
        self[0].clone()
    }

    /// The second component.
    pub fn y(&self) -> Expr {
        self[1].clone()
    }

    /// The scalar product.
    pub fn dot(&self, other: impl Into<Self>) -> Expr {
        self.0.iter().zip(other.into().0).map(|(a, b)| a * b).sum()
    }

    /// The square of the length. `norm_squared().pow(-1.5)` takes fewer operations than `norm().powi(-3)`.
    pub fn norm_squared(&self) -> Expr {
        self.dot(self)
    }

    /// The length.
    pub fn norm(&self) -> Expr {
        sqrt(self.norm_squared())
    }

    /// The vector of length 1 in the same direction.
    pub fn normalize(&self) -> Self {
        self * self.norm_squared().pow(-0.5)
    }

    fn from_fn(component: impl Fn(usize) -> Expr) -> Self {
        Self(array::from_fn(component))
    }
}

impl ExprVector<3> {
    /// The third component.
    pub fn z(&self) -> Expr {
        self[2].clone()
    }

    /// The vector product.
    pub fn cross(&self, other: impl Into<Self>) -> Self {
        let other = other.into();
        let term = |i: usize, j: usize| &self[i % 3] * &other[j % 3];
        Self::from_fn(|axis| term(axis + 1, axis + 2) - term(axis + 2, axis + 1))
    }
}

impl<const D: usize> Index<usize> for ExprVector<D> {
    type Output = Expr;

    fn index(&self, axis: usize) -> &Expr {
        &self.0[axis]
    }
}

impl<T: Into<Expr>, const D: usize> From<[T; D]> for ExprVector<D> {
    fn from(components: [T; D]) -> Self {
        Self(components.map(Into::into))
    }
}

impl<const D: usize> From<SVector<f64, D>> for ExprVector<D> {
    fn from(vector: SVector<f64, D>) -> Self {
        Self::from_fn(|axis| vector[axis].into())
    }
}

impl<const D: usize> From<&ExprVector<D>> for ExprVector<D> {
    fn from(vector: &Self) -> Self {
        vector.clone()
    }
}

macro_rules! operators {
    ($($vector:ty),*) => {$(
        operators!(@componentwise $vector: Add add, Sub sub);
        operators!(@scaling $vector: Mul mul, Div div);
        operators!(@scaled $vector: f64, Expr, &Expr, Param, Var);

        impl<const D: usize> Neg for $vector {
            type Output = ExprVector<D>;

            fn neg(self) -> ExprVector<D> {
                ExprVector::from_fn(|axis| -&self[axis])
            }
        }
    )*};
    (@componentwise $vector:ty: $($operator:ident $method:ident),*) => {$(
        impl<R: Into<ExprVector<D>>, const D: usize> $operator<R> for $vector {
            type Output = ExprVector<D>;

            fn $method(self, right: R) -> ExprVector<D> {
                let right = right.into();
                ExprVector::from_fn(|axis| (&self[axis]).$method(&right[axis]))
            }
        }
    )*};
    (@scaling $vector:ty: $($operator:ident $method:ident),*) => {$(
        impl<R: Into<Expr>, const D: usize> $operator<R> for $vector {
            type Output = ExprVector<D>;

            fn $method(self, scalar: R) -> ExprVector<D> {
                let scalar = scalar.into();
                ExprVector::from_fn(|axis| (&self[axis]).$method(&scalar))
            }
        }
    )*};
    (@scaled $vector:ty: $($scalar:ty),*) => {$(
        impl<const D: usize> Mul<$vector> for $scalar {
            type Output = ExprVector<D>;

            fn mul(self, vector: $vector) -> ExprVector<D> {
                vector * self
            }
        }
    )*};
}

operators!(ExprVector<D>, &ExprVector<D>);
