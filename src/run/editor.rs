//! Edits by the user, from a callback or between runs. Each is checked before it is made.

use crate::error::{Error, Result};
use crate::events::Run;
use crate::model::{EventKey, Names, ParamKey, StateKey};
use crate::sensitivity::Tracker;

pub(super) struct Editor<'a> {
    pub run: &'a mut Run,
    pub names: &'a Names,
    pub tracker: Option<&'a mut Tracker>,
}

impl Editor<'_> {
    pub fn set(&mut self, state: impl StateKey, value: f64) -> Result<()> {
        let index = state.state_index(self.names)?;
        Names::check_finite("the state", &self.names.states[index..], &[value]).map(|()| self.write(index, value))
    }

    pub fn set_state(&mut self, state: &[f64]) -> Result<()> {
        let count = self.names.states.len();
        if state.len() != count {
            return Err(Error::invalid(format!("{} values were given for {count} states", state.len())));
        }
        Names::check_finite("the state", &self.names.states, state)?;
        for (index, &value) in state.iter().enumerate() {
            // During a run, a state that is handed back as it was keeps its derivatives.
            if value != self.run.values[index] || self.run.way == 0.0 {
                self.write(index, value);
            }
        }
        Ok(())
    }

    #[inline]
    fn write(&mut self, index: usize, value: f64) {
        self.run.set_state(index, value);
        match &mut self.tracker {
            Some(tracker) if self.run.way == 0.0 => {
                tracker.initialise(&self.run.values, |it| (it == index).then_some(false))
            }
            Some(tracker) => tracker.edit_state(index, value),
            None => {}
        }
    }

    pub fn set_param(&mut self, param: impl ParamKey, value: f64) -> Result<()> {
        let index = param.param_index(self.names)?;
        Names::check_finite("the param", &self.names.params[index..], &[value])?;
        let is_change_in_run = self.run.way != 0.0 && self.run.values.params()[index] != value;
        self.run.set_param(index, value);
        if let Some(tracker) = self.tracker.as_mut().filter(|_| is_change_in_run) {
            tracker.edit_param(&self.run.values, &self.names.params[index]);
        }
        Ok(())
    }

    pub fn schedule(&mut self, event: impl EventKey, time: f64) -> Result<()> {
        let event = event.event_index(self.names)?;
        let fault = match self.names.surfaces.binary_search(&event) {
            Ok(_) => "it is a surface",
            _ if !time.is_finite() => "that is not a finite time",
            _ if self.run.schedule(event, time) => {
                self.tracker.iter_mut().filter(|_| self.run.way != 0.0).for_each(|tracker| tracker.edit_schedule());
                return Ok(());
            }
            _ => "the run has passed that",
        };
        let name = &self.names.events[event];
        Err(Error::invalid(format!("`{name}` cannot be scheduled for t = {time:?}: {fault}")).about(name))
    }

    pub fn set_sensitivity(&mut self, state: impl StateKey, derivatives: &[f64]) -> Result<()> {
        let (index, inputs) = (state.state_index(self.names)?, self.tracker.as_ref().map_or(0, |it| it.inputs().len()));
        if derivatives.len() != inputs {
            let (name, count) = (&self.names.states[index], derivatives.len());
            let message =
                format!("{count} derivatives of `{name}` were given, and the run is differentiated by {inputs} inputs");
            return Err(Error::invalid(message).about(name));
        }
        self.tracker.iter_mut().for_each(|tracker| tracker.give(index, derivatives));
        Ok(())
    }
}
