//! One constraint.

/// A sum is rounding error if it is this small beside its terms: a few roundings in each of the terms.
const CANCELLED: f64 = 8.0 * f64::EPSILON;

/// A function that should be zero, to first order, and the one direction in which it may push the state.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row<T> {
    /// What the function is without any push.
    pub residual: T,
    /// Its derivatives by states. Those left out are zero.
    pub gradient: Vec<(usize, T)>,
    /// What a push of unit strength adds to each state.
    pub direction: Vec<(usize, T)>,
}

impl Row<f64> {
    /// How much a unit push by `other` changes this function.
    #[inline]
    pub fn response_to(&self, other: &Self) -> f64 {
        let along = |state: usize| other.direction.iter().find(|entry| entry.0 == state).map_or(0.0, |entry| entry.1);
        self.gradient.iter().map(|&(state, slope)| slope * along(state)).sum()
    }

    /// Moves the state along the direction, by `strength` of it.
    #[inline]
    pub fn push(&self, strength: f64, state: &mut [f64]) {
        for &(index, component) in &self.direction {
            state[index] = unless_cancelled(state[index] + strength * component, state[index].abs());
        }
    }

    /// One Newton step toward zero. It is what a set of this row alone would do, without allocating.
    pub fn enforce(&self, state: &mut [f64]) {
        let strength = -self.residual / self.response_to(self);
        if strength.is_finite() {
            self.push(strength, state);
        }
    }
}

/// Zero in place of what a cancellation leaves, which would later pass for a real, tiny velocity.
#[inline]
pub(super) fn unless_cancelled(sum: f64, size_of_terms: f64) -> f64 {
    if sum.abs() <= CANCELLED * size_of_terms { 0.0 } else { sum }
}
