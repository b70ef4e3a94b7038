//! How a force on some coordinates accelerates them.

use super::arithmetic::Arithmetic;

/// The pattern of the inverse of a mass matrix, over the coordinates of one surface. The entries themselves are
/// expressions, or their values at a point.
#[derive(Clone, Debug)]
pub(crate) struct InverseMass {
    /// The row and the column of each entry that is not zero.
    pub pattern: Vec<[usize; 2]>,
}

impl InverseMass {
    /// That of coordinates that share no inertia.
    pub fn diagonal(size: usize) -> Self {
        Self { pattern: (0..size).map(|index| [index, index]).collect() }
    }

    /// Writes the product with a `force`. Both vectors list the same states, each with its component.
    #[inline]
    pub fn multiply<A: Arithmetic>(
        &self,
        arithmetic: &mut A,
        entries: impl Iterator<Item = A::Number>,
        force: &[(usize, A::Number)],
        product: &mut Vec<(usize, A::Number)>,
    ) {
        product.clear();
        product.extend(force.iter().map(|&(state, _)| (state, A::ZERO)));
        for (&[row, column], entry) in self.pattern.iter().zip(entries) {
            product[row].1 = arithmetic.add_product(product[row].1, entry, force[column].1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Floats;
    use super::*;

    #[test]
    fn a_full_matrix_moves_coordinates_that_the_force_does_not_touch() {
        let (full, mut product) = (InverseMass { pattern: vec![[0, 0], [0, 1], [1, 0], [1, 1]] }, Vec::new());
        full.multiply(&mut Floats, [2.0, -1.0, -1.0, 3.0].into_iter(), &[(4, 5.0), (7, 0.0)], &mut product);
        assert_eq!(product, [(4, 10.0), (7, -5.0)]);
    }
}
