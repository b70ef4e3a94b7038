//! Keeps the initial values in line with the params, until the run begins.

use crate::error::Result;
use crate::events::Run;
use crate::model::Names;

/// For each state, what the model gives as its initial value, or `None` if it has been set by hand.
/// It is empty once the run has begun.
#[derive(Clone, Debug, Default)]
pub(super) struct InitialValues(Vec<Option<f64>>);

impl InitialValues {
    pub fn renew(&mut self, state: &[f64]) {
        self.0.clear();
        self.0.extend(state.iter().copied().map(Some));
    }

    pub fn follow_params(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    pub fn follows_params(&self, state: usize) -> bool {
        self.0.get(state).is_some_and(Option::is_some)
    }

    pub fn release(&mut self, state: usize) {
        if let Some(value) = self.0.get_mut(state) {
            *value = None;
        }
    }

    pub fn release_all(&mut self) {
        self.0.clear();
    }

    /// A value that is not finite is held back, since setting another param or the state may yet mend it.
    pub fn update(&mut self, values: &[f64], run: &mut Run) {
        for (state, (slot, &value)) in self.0.iter_mut().zip(values).enumerate() {
            if slot.is_some() {
                *slot = Some(value);
                if value.is_finite() {
                    run.set_state(state, value);
                }
            }
        }
    }

    /// Fails if a value is still held back.
    pub fn begin_run(&mut self, names: &Names) -> Result<()> {
        for (state, value) in self.0.iter().enumerate() {
            Names::check_finite("the initial value of", &names.states[state..], value.as_slice())?;
        }
        self.release_all();
        Ok(())
    }
}
