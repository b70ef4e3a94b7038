//! Closures evaluated at a point.

use ode_solvers::System;

use super::event::Reading;
use super::rounding::RoundingProbe;
use super::vector::StateVector;
use crate::step::{Field, Quantity};

/// A system and its event functions, with the vectors that they are called with.
#[derive(Clone)]
pub(super) struct ClosureField<'a, V, S> {
    pub system: S,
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
