//! The [`Dynamics`] of a closure model.

use std::fmt;
use std::sync::Arc;

use ode_solvers::System;

use super::ClosureModel;
use super::event::{ClosureEvent, Trigger};
use super::field::ClosureField;
use super::rounding::Probe;
use super::vector::StateVector;
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Dynamics, Motion, Role, Schedule, Timer, Watch};
use crate::model::{Fingerprint, Method, Names, Settings};
use crate::numeric::Segment;
use crate::step::{ClosureStepper, Field, Quantity, Stall, Start, StepHistory, Stepper};

/// The kind of system that [`ClosureModel::compile`] makes, as the type parameter of its
/// [`Integrator`](crate::Integrator).
#[derive(Clone)]
pub struct Closures<'a, V, S> {
    pub(super) field: ClosureField<'a, V, S>,
    names: Arc<Names>,
    settings: Settings,
    initial_state: V,
    has_solout: bool,
    events: Vec<ClosureEvent<'a, V>>,
    watches: Vec<Watch>,
    timers: Vec<Timer>,
    stepper: ClosureStepper,
}

impl<'a, V: StateVector, S: System<f64, V>> Closures<'a, V, S> {
    pub(super) fn new(model: ClosureModel<'a, V, S>, settings: Settings) -> Result<Self> {
        check(&model, &settings)?;
        let ClosureModel { names, initial_state, system, has_solout, events } = model;
        let method = settings.method.unwrap_or(Method::Dop853);
        let (mut functions, mut watches, mut timers) = (Vec::new(), Vec::new(), Vec::new());
        for (event, (ClosureEvent { trigger, .. }, name)) in events.iter().zip(&names.events).enumerate() {
            match trigger {
                Trigger::At(times) => timers.push(Timer { event, schedule: Schedule::at(times.clone(), name)? }),
                Trigger::Every(period) => timers.push(Timer { event, schedule: Schedule::every(*period, name)? }),
                Trigger::Zero(function, direction) => {
                    functions.push(Arc::clone(function));
                    watches.push(Watch { role: Role::Event(event, *direction), is_late: false, ends_step: true });
                }
            }
        }
        let stepper = ClosureStepper::new(method, &settings, names.states.len(), watches.len()).ok_or_else(|| {
            Error::invalid("the Taylor method needs a model of expressions; closures take Dop853 or Dopri5")
        })?;
        let (state, rates) = (initial_state.clone(), initial_state.clone());
        Ok(Self {
            field: ClosureField { system, functions, state, rates, probe: Probe::default() },
            stepper,
            names: Arc::new(names),
            settings: settings.method(method),
            initial_state,
            has_solout,
            events,
            watches,
            timers,
        })
    }

    /// The time among some values, with their state put into the field's vector.
    fn read(&mut self, values: &[f64]) -> f64 {
        values[self.field.state.read(values).entries().len()]
    }
}

fn check<V: StateVector, S: System<f64, V>>(model: &ClosureModel<'_, V, S>, settings: &Settings) -> Result<()> {
    settings.check()?;
    model.names.check_unique()?;
    let (states, names) = (model.initial_state.entries().len(), model.names.states.len());
    if states == 0 {
        return Err(Error::invalid("the model has no states"));
    } else if names != states {
        return Err(Error::invalid(format!("{names} names were given for {states} states")));
    }
    Names::check_finite("the initial value of", &model.names.states, model.initial_state.entries())?;
    match rates_at(&model.system, settings.start_time, &model.initial_state).len() {
        rates if rates != states => Err(Error::invalid(format!("the system gives {rates} rates for {states} states"))),
        _ => Ok(()),
    }
}

fn rates_at<V: StateVector>(system: &impl System<f64, V>, time: f64, state: &V) -> Vec<f64> {
    let mut rates = state.clone();
    rates.entries_mut().fill(0.0);
    system.system(time, state, &mut rates);
    rates.entries().to_vec()
}

impl<V: StateVector, S: System<f64, V>> Dynamics for Closures<'_, V, S> {
    fn names(&self) -> &Arc<Names> {
        &self.names
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn fingerprint(&self) -> u64 {
        let triggers = self.events.iter().map(|event| match &event.trigger {
            Trigger::Zero(_, direction) => Fingerprint::of_crossing(*direction),
            Trigger::At(times) => Fingerprint::of("at").words(times.iter().map(|time| time.to_bits())),
            Trigger::Every(period) => Fingerprint::of("every").words([period.to_bits()]),
        });
        Fingerprint::of("closures").parts(triggers).0
    }

    fn sample_rates(&self, values: &[f64]) -> Vec<f64> {
        rates_at(&self.field.system, values[self.names.states.len()], self.initial_state.clone().read(values))
    }

    fn blank_values(&self) -> Vec<f64> {
        vec![0.0; self.names.states.len() + 1]
    }

    fn initialise(&mut self, values: &mut [f64]) -> Result<()> {
        values[..self.names.states.len()].copy_from_slice(self.initial_state.entries());
        Ok(())
    }

    fn timers(&mut self, _values: &[f64]) -> Result<Vec<Timer>> {
        Ok(self.timers.clone())
    }

    fn watches(&self) -> &[Watch] {
        &self.watches
    }

    fn describe_watch(&self, watch: usize) -> String {
        format!("the function of the event `{}`", self.watch_name(watch))
    }

    fn watch_name(&self, watch: usize) -> &str {
        match self.watches[watch].role {
            Role::Event(event, _) => &self.names.events[event],
            _ => unreachable!("closures have no gaps or switches"),
        }
    }

    #[inline]
    fn propose(&mut self, start: &Start<'_>, pace: &mut StepHistory, segment: &mut Segment) -> Result<(), Stall> {
        self.field.probe.begin_step(start);
        self.stepper.propose(&mut self.field, start, pace, segment)
    }

    fn looks_stiff(&mut self, pace: &StepHistory, segment: &Segment) -> bool {
        self.stepper.is_stiff(&self.field, pace, segment)
    }

    fn rounding(&mut self, watch: usize, values: &[f64]) -> f64 {
        let count = self.field.state_count();
        self.field.rounding(Quantity::Watch(watch), values[count], &values[..count])
    }

    fn refine_root(&mut self, start: &Start<'_>, segment: &Segment, watch: usize, bracket: [f64; 2]) -> Option<f64> {
        self.stepper.refine_root(&mut self.field, start, segment, watch, bracket)
    }

    fn is_opaque(&self) -> bool {
        true
    }

    #[inline]
    fn interrupts(&mut self, values: &[f64]) -> bool {
        let (time, ClosureField { system, state, rates, .. }) = (values[self.field.state_count()], &mut self.field);
        // Where `solout` ignores the rates, the compiler drops their evaluation.
        self.has_solout
            && V::lend([state, rates], |[state, rates]| {
                rates.entries_mut().fill(0.0);
                system.system(time, state.read(values), rates);
                system.solout(time, state, rates)
            })
    }

    fn is_enabled(&mut self, event: usize, values: &[f64]) -> Result<bool> {
        let time = self.read(values);
        Ok(self.events[event].conditions.iter().all(|holds| holds(time, &self.field.state)))
    }

    fn stops(&mut self, event: usize, values: &[f64]) -> Result<bool> {
        let time = self.read(values);
        Ok(self.events[event].stops.iter().any(|holds| holds(time, &self.field.state)))
    }

    fn react(&mut self, event: usize, motion: &mut Motion) -> Result<()> {
        let time = self.read(&motion.progress.values);
        self.events[event].actions.iter().for_each(|action| action(time, &mut self.field.state));
        let (state, name) = (self.field.state.entries(), &self.names.events[event]);
        if state.len() != self.names.states.len() {
            self.field.state.clone_from(&self.initial_state);
            return Err(Error::invalid(format!("the event `{name}` changes the number of states")).about(name));
        }
        if let Some((state, value)) = self.names.states.iter().zip(state).find(|(_, value)| !value.is_finite()) {
            let message = format!("the event `{name}` sets `{state}` to {value}");
            return Err(Error::new(ErrorKind::Singular, message).about(name));
        }
        state.iter().enumerate().for_each(|(index, &value)| motion.assign(index, value));
        Ok(())
    }
}

impl<V, S> fmt::Debug for Closures<'_, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closures").field("names", &self.names).finish_non_exhaustive()
    }
}
