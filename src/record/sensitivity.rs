//! The derivatives of a run at one point of it.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::formulas::Readout;
use crate::error::Error;
use crate::model::{InputKey, Names, StateKey, known};

/// The derivatives of the time, the states and the outputs at one point of a run, by each of its
/// [inputs](crate::Integrator::differentiate_by). One that does not exist is NaN.
///
/// At a hit or a stop they follow the event, whose time moves with the inputs. Anywhere else the time is held still.
///
/// Reading by a key that the run does not have panics, like an index out of range.
#[derive(Clone, Debug)]
pub struct Sensitivity {
    names: Arc<Names>,
    inputs: Arc<[usize]>,
    time: Vec<f64>,
    states: DMatrix<f64>,
    /// For each input, those of every output.
    outputs: Vec<Vec<f64>>,
}

impl Sensitivity {
    /// The `inputs` are slots. It has no outputs yet.
    pub(crate) fn new(names: &Arc<Names>, inputs: &Arc<[usize]>, time: Vec<f64>, states: DMatrix<f64>) -> Self {
        Self { names: Arc::clone(names), inputs: Arc::clone(inputs), time, states, outputs: Vec::new() }
    }

    /// Adds those of the outputs, at the state and the time that it is about.
    pub(crate) fn with_outputs(mut self, readout: Option<&Readout>, state: &[f64], time: f64) -> Self {
        for (column, &input) in self.inputs.iter().enumerate().take_while(|_| readout.is_some()) {
            let rates = [self.states.column(column).as_slice(), &[self.time[column]]].concat();
            let param = input.checked_sub(self.names.slots().param(0));
            let derivatives = readout.into_iter().flat_map(|it| it.derivatives(state, time, &rates, param));
            let exists = rates.iter().all(|rate| rate.is_finite());
            self.outputs.push(derivatives.map(|it| if exists && it.is_finite() { it } else { f64::NAN }).collect());
        }
        self
    }

    /// The names of the inputs, in the order of the Jacobian's columns.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = &str> {
        self.inputs.iter().map(|&slot| self.names.of_slot(slot))
    }

    /// The derivatives of the states: a row for each state, and a column for each input.
    pub fn jacobian(&self) -> &DMatrix<f64> {
        &self.states
    }

    /// The derivative of the time.
    #[track_caller]
    pub fn time(&self, by: impl InputKey) -> f64 {
        self.time[column(&self.names, &self.inputs, by)]
    }

    /// The derivative of a state.
    #[track_caller]
    pub fn state(&self, state: impl StateKey, by: impl InputKey) -> f64 {
        self.states[(known(state.state_index(&self.names)), column(&self.names, &self.inputs, by))]
    }

    /// The derivative of an output.
    #[track_caller]
    pub fn output(&self, name: &str, by: impl InputKey) -> f64 {
        let output = known(self.names.output_index(name));
        self.outputs[column(&self.names, &self.inputs, by)][output]
    }
}

/// The place of an input among some slots.
#[track_caller]
pub(super) fn column(names: &Names, inputs: &[usize], by: impl InputKey) -> usize {
    let slot = known(by.slot(names));
    let missing = || Error::invalid(format!("the run is not differentiated by `{}`", names.of_slot(slot)));
    known(inputs.iter().position(|&input| input == slot).ok_or_else(missing))
}
