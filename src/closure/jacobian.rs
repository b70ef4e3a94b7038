//! The Jacobian of closures: the user's own, or one by differences.

use std::sync::Arc;

use super::vector::StateVector;
use crate::error::{Error, Result};
use crate::step::Jacobian;

/// A difference over this share of a state's size has half of all digits right: the square root of `f64::EPSILON`.
const NUDGE: f64 = 1.0 / (1 << 26) as f64;

pub(super) type JacobianFn<'a, V> = Arc<dyn Fn(f64, &V, &mut JacobianEntries<'_>) + Send + Sync + 'a>;

/// The derivatives of the rates by the states, as the closure given to
/// [`ClosureModel::jacobian`](crate::ClosureModel::jacobian) writes them. All begin as zero.
#[derive(Debug)]
pub struct JacobianEntries<'a> {
    jacobian: &'a mut Jacobian,
    state_count: usize,
    /// The first entry that lies outside the matrix.
    stray: Option<[usize; 2]>,
}

impl JacobianEntries<'_> {
    /// Adds to the derivative of one `rate` by one `state`, each given by its index.
    ///
    /// An index that is too large is an error when the model is compiled. Later on such an entry is left out, which like
    /// any wrong entry costs steps and not accuracy.
    pub fn add(&mut self, rate: usize, state: usize, derivative: f64) {
        if rate.max(state) < self.state_count {
            self.jacobian.add(rate, state, derivative);
        } else {
            self.stray.get_or_insert([rate, state]);
        }
    }
}

/// Adds the user's entries. One that lies outside the matrix is an error.
pub(super) fn ask<V: StateVector>(users: &JacobianFn<'_, V>, time: f64, state: &V, into: &mut Jacobian) -> Result<()> {
    let state_count = state.entries().len();
    let mut entries = JacobianEntries { jacobian: into, state_count, stray: None };
    users(time, state, &mut entries);
    entries.stray.map_or(Ok(()), |[rate, state]| {
        Err(Error::invalid(format!(
            "the Jacobian has an entry at ({rate}, {state}), but there are {state_count} states"
        )))
    })
}

/// The value at which to take the rates, for their derivatives by a state. It moves away from zero, where the rates
/// may end.
pub(super) fn nudge(value: f64, size: f64) -> f64 {
    value + (NUDGE * size).copysign(value)
}

/// Adds a column, from the rates after its state has `moved`. Only what is not zero is kept.
pub(super) fn add_differences(column: usize, moved: f64, rates: &[f64], jacobian: &mut Jacobian) {
    for (row, rate) in rates.iter().enumerate() {
        let change = rate - jacobian.rates[row];
        if change != 0.0 {
            jacobian.add(row, column, change / moved);
        }
    }
}

/// Gives each rate the rounding error that it has from its arguments. What it loses inside cannot be seen.
pub(super) fn infer_roundings(state: &[f64], jacobian: &mut Jacobian) {
    let Jacobian { rates, roundings, places, slopes } = jacobian;
    roundings.extend(rates.iter().map(|rate| f64::EPSILON * rate.abs()));
    for (&[row, column], slope) in places.iter().zip(slopes).filter(|(_, slope)| slope.is_finite()) {
        roundings[row as usize] += f64::EPSILON * (*slope * state[column as usize]).abs();
    }
}
