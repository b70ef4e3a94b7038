//! The `solout` of an `ode_solvers` system, which is the one function of a closure model that can change the model.
//!
//! A system need not be `Clone`, so a reset cannot put it back as it was. Most `solout`s only test the state or gather
//! it, and for those that does no harm. The others are told by their effects, and refused.

use std::hash::Hasher;

use ode_solvers::System;
use rustc_hash::FxHasher;

use super::field::ClosureField;
use super::vector::StateVector;
use crate::error::{Error, Result};
use crate::model::Values;

#[derive(Clone, Debug, Default)]
pub(super) struct Solout {
    /// The longest time between two calls.
    pub interval: Option<f64>,
    has_changed_rates: bool,
    /// A digest of the point of the very first call, if that let the run go on.
    first_pass: Option<u64>,
    was_called_in_this_run: bool,
}

impl Solout {
    /// For a system that has not run yet.
    pub fn renewed(&self) -> Self {
        Self { interval: self.interval, ..Self::default() }
    }

    pub fn check(&self) -> Result<()> {
        match self.interval.filter(|interval| !(interval.is_finite() && *interval > 0.0)) {
            Some(interval) => Err(Error::invalid(format!(
                "the interval of `solout` must be positive and finite, but is {interval:?}"
            ))),
            None => Ok(()),
        }
    }

    pub fn begin_run(&mut self) -> Result<()> {
        if self.has_changed_rates {
            return Err(cannot_start_again("has changed the system's rates"));
        }
        self.was_called_in_this_run = false;
        Ok(())
    }

    /// The next of the times `start + k * interval` on the way from `now` to `until`, or else `until`.
    #[inline]
    pub fn next_call(&self, start: f64, now: f64, until: f64) -> f64 {
        let Some(interval) = self.interval else { return until };
        let stride = interval.copysign(until - now);
        let nearest = ((now - start) / stride).round();
        let mut times = [nearest, nearest + 1.0].into_iter().map(|k| start + k * stride);
        // An interval too short to tell two times apart gives the shortest step that there is.
        let next = times.find(|time| (time - now) * stride.signum() > 0.0);
        match stride > 0.0 {
            true => next.unwrap_or(now.next_up()).min(until),
            false => next.unwrap_or(now.next_down()).max(until),
        }
    }

    /// Whether the system asks to pause. `start` holds the time and the state that runs start from.
    #[inline]
    pub fn call<V: StateVector, S: System<f64, V>>(
        &mut self,
        ClosureField { system, state, rates, .. }: &mut ClosureField<'_, V, S>,
        (start_time, start): (f64, &V),
        values: &Values,
    ) -> Result<bool> {
        let time = values.time();
        // Where `solout` neither reads the rates nor changes the system, the compiler can drop their evaluations.
        let (pauses, changes_rates) = V::lend([state, rates], |[state, rates]| {
            let state = &*state.read(values);
            let probe = |system: &S, rates: &mut V| {
                [(start_time, start), (time, state)].map(|(time, state)| {
                    rates.entries_mut().fill(0.0);
                    system.system(time, state, rates);
                    digest(rates.entries())
                })
            };
            let before = probe(system, rates);
            (system.solout(time, state, rates), probe(system, rates) != before)
        });
        self.has_changed_rates |= changes_rates;
        if !std::mem::replace(&mut self.was_called_in_this_run, true) {
            let point = digest(values);
            if !pauses {
                self.first_pass.get_or_insert(point);
            } else if self.first_pass == Some(point) {
                return Err(cannot_start_again("ends this run where it let an earlier one go on"));
            }
        }
        Ok(pauses)
    }
}

#[inline(always)]
fn digest(numbers: &[f64]) -> u64 {
    let mut hasher = FxHasher::default();
    numbers.iter().for_each(|number| hasher.write_u64(number.to_bits()));
    hasher.finish()
}

#[cold]
fn cannot_start_again(effect: &str) -> Error {
    Error::invalid(format!(
        "`solout` {effect}, and a reset cannot undo what it changed; start again with `reset_system` and a fresh system"
    ))
}
