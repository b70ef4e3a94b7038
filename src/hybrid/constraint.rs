//! Constraints at a point, and the small corrections that put a state back on them.

use nalgebra::{DMatrix, DVector};
use rustc_hash::FxHashMap;

/// A sum this small beside its terms is rounding error.
const CANCELLED: f64 = 8.0 * f64::EPSILON;

/// A function of the state that should be zero, to first order, and the one direction in which it may move the state.
#[derive(Clone, Debug, Default)]
pub(super) struct Constraint {
    pub residual: f64,
    /// The rounding error of the residual.
    pub rounding: f64,
    pub gradient: Vec<(usize, f64)>,
    pub direction: Vec<(usize, f64)>,
}

impl Constraint {
    /// How much a unit move along `other`'s direction changes this constraint.
    pub fn response_to(&self, other: &Self) -> f64 {
        let along = |state: usize| other.direction.iter().find(|entry| entry.0 == state).map_or(0.0, |entry| entry.1);
        self.gradient.iter().map(|&(state, slope)| slope * along(state)).sum()
    }

    /// The same for its own direction, of a surface, whose two lists have the same states in the same order.
    #[inline]
    pub fn own_response(&self) -> f64 {
        self.gradient.iter().zip(&self.direction).map(|(slope, component)| slope.1 * component.1).sum()
    }

    /// Moves the state along the direction, by `amount` of it.
    pub fn push(&self, amount: f64, values: &mut [f64]) {
        for &(state, component) in &self.direction {
            values[state] = unless_cancelled(values[state] + amount * component, values[state].abs());
        }
    }

    /// One Newton step toward zero.
    pub fn enforce(&self, values: &mut [f64]) {
        let amount = -self.residual / self.response_to(self);
        if amount.is_finite() {
            self.push(amount, values);
        }
    }
}

/// The moves along each constraint's direction that change each by the given amount, if they are unique.
pub(super) fn solve(constraints: &[Constraint], changes: impl Iterator<Item = f64>) -> Option<DVector<f64>> {
    let count = constraints.len();
    let responses = DMatrix::from_fn(count, count, |row, column| constraints[row].response_to(&constraints[column]));
    let amounts = responses.lu().solve(&DVector::from_iterator(count, changes))?;
    amounts.iter().all(|amount| amount.is_finite()).then_some(amounts)
}

/// One Newton step toward zero for several constraints at once.
pub(super) fn enforce_together(constraints: &[Constraint], values: &mut [f64]) {
    let Some(amounts) = solve(constraints, constraints.iter().map(|constraint| -constraint.residual)) else { return };
    let mut sizes: FxHashMap<usize, f64> = FxHashMap::default();
    for (constraint, &amount) in constraints.iter().zip(&amounts) {
        for &(state, component) in &constraint.direction {
            *sizes.entry(state).or_insert(values[state].abs()) += (amount * component).abs();
            values[state] += amount * component;
        }
    }
    sizes.into_iter().for_each(|(state, size)| values[state] = unless_cancelled(values[state], size));
}

/// What is left of a cancellation would later pass for a real, tiny velocity.
fn unless_cancelled(sum: f64, size_of_terms: f64) -> f64 {
    if sum.abs() <= CANCELLED * size_of_terms { 0.0 } else { sum }
}
