//! Closures evaluated at a point.

use ode_solvers::System;

use super::event::Reading;
use super::jacobian::{self, JacobianFn};
use super::rounding::RoundingProbe;
use super::vector::StateVector;
use crate::numeric::Batch;
use crate::step::{Field, Jacobian, Quantity, StiffField};

/// A system and its event functions, with the vectors that they are called with.
#[derive(Clone)]
pub(super) struct ClosureField<'a, V, S> {
    pub system: S,
    pub jacobian: Option<JacobianFn<'a, V>>,
    pub functions: Vec<Reading<'a, V, f64>>,
    pub state: V,
    pub rates: V,
    /// Taken out while it is in use, since it evaluates this field.
    pub probe: RoundingProbe,
}

impl<V: StateVector, S: System<f64, V>> Field for ClosureField<'_, V, S> {
    #[inline(always)]
    fn state_count(&self) -> usize {
        self.state.entries().len()
    }

    #[inline(always)]
    fn watch_count(&self) -> usize {
        self.functions.len()
    }

    #[inline(always)]
    fn rates(&mut self, time: f64, state: &[f64], rates: &mut [f64]) {
        V::lend(
            [&mut self.state, &mut self.rates],
            #[inline(always)]
            |[input, output]| {
                output.entries_mut().fill(0.0);
                self.system.system(time, input.read(state), output);
                if output.entries().len() == rates.len() {
                    rates.copy_from_slice(output.entries());
                } else {
                    // The closure has put a vector of another length in its place.
                    output.clone_from(input);
                    rates.fill(f64::NAN);
                }
            },
        );
    }

    #[inline]
    fn watches(&mut self, time: f64, state: &[f64], watches: &mut [f64]) {
        let state = self.state.read(state);
        watches.iter_mut().zip(&self.functions).for_each(|(watch, function)| *watch = function(time, state));
    }

    fn is_opaque(&self) -> bool {
        true
    }

    fn rounding(&mut self, quantity: Quantity, time: f64, state: &[f64]) -> f64 {
        let mut probe = std::mem::take(&mut self.probe);
        let rounding = probe.rounding(self, quantity, time, state);
        self.probe = probe;
        rounding
    }
}

impl<V: StateVector, S: System<f64, V>> StiffField for ClosureField<'_, V, S> {
    fn rates_at_points(&mut self, times: &Batch, states: &[Batch], rates: &mut [Batch]) {
        for point in 0..Batch::POINTS {
            self.state.entries_mut().iter_mut().zip(states).for_each(|(value, batch)| *value = batch.0[point]);
            self.evaluate_state(times.0[point]);
            rates.iter_mut().zip(self.rates.entries()).for_each(|(batch, &rate)| batch.0[point] = rate);
        }
    }

    fn linearise(&mut self, time: f64, state: &[f64], sizes: &[f64], jacobian: &mut Jacobian) {
        jacobian.clear();
        self.state.read(state);
        self.evaluate_state(time);
        jacobian.rates.extend_from_slice(self.rates.entries());
        match &self.jacobian {
            Some(users) => _ = jacobian::ask(users, time, &self.state, jacobian),
            None => {
                for (column, (&value, size)) in state.iter().zip(sizes).enumerate() {
                    let nudged = jacobian::nudge(value, *size);
                    self.state.entries_mut()[column] = nudged;
                    self.evaluate_state(time);
                    self.state.entries_mut()[column] = value;
                    jacobian::add_differences(column, nudged - value, self.rates.entries(), jacobian);
                }
            }
        }
        jacobian::infer_roundings(state, jacobian);
    }
}

impl<V: StateVector, S: System<f64, V>> ClosureField<'_, V, S> {
    /// Fills its own vector of rates, from its own vector of states.
    fn evaluate_state(&mut self, time: f64) {
        self.rates.entries_mut().fill(0.0);
        self.system.system(time, &self.state, &mut self.rates);
        if self.rates.entries().len() != self.state_count() {
            self.rates.clone_from(&self.state);
            self.rates.entries_mut().fill(f64::NAN);
        }
    }
}
