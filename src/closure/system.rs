//! A closure model as a [`System`](crate::events::System) for the engine.

use std::fmt;
use std::sync::Arc;

use ode_solvers::System;

use super::event::{ClosureEvent, Trigger};
use super::field::ClosureField;
use super::jacobian;
use super::model::ClosureModel;
use super::rounding::RoundingProbe;
use super::solout::Solout;
use super::vector::StateVector;
use crate::error::{Error, Result};
use crate::events::{Draft, Events, Flow, Guards, Labels, NEVER, Role, RunState, Schedule, Timer, Watch, Watches};
use crate::model::{Fingerprint, Method, Names, Settings, Values, check_timing};
use crate::numeric::Segment;
use crate::run::{Catalogue, Description, Integrator};
use crate::step::{ClosureStepper, Field, Jacobian, Quantity, Stall, Start, StepHistory, Stepper};

/// The kind of system that [`ClosureModel::compile`] makes, as the type parameter of its
/// [`Integrator`](crate::Integrator).
#[derive(Clone)]
pub struct Closures<'a, V, S> {
    field: ClosureField<'a, V, S>,
    names: Arc<Names>,
    settings: Settings,
    initial_state: V,
    solout: Option<Solout>,
    events: Vec<ClosureEvent<'a, V>>,
    watches: Vec<Watch>,
    timers: Vec<Timer>,
    stepper: ClosureStepper,
}

impl<'a, V: StateVector, S: System<f64, V>> ClosureModel<'a, V, S> {
    /// Checks the model and makes an integrator for it, with [`Method::Auto`] at a tolerance of 1e-12.
    pub fn compile(self) -> Result<Integrator<Closures<'a, V, S>>> {
        self.compile_with(Settings::default())
    }

    /// Checks the model and makes an integrator for it. The method cannot be Taylor, which needs expressions.
    pub fn compile_with(self, settings: Settings) -> Result<Integrator<Closures<'a, V, S>>> {
        Integrator::new(Closures::new(self, settings)?)
    }
}

impl<V: StateVector, S: System<f64, V>> Integrator<Closures<'_, V, S>> {
    /// The system that was given to [`ClosureModel::from_ode_solvers`], with whatever its `solout` has gathered.
    pub fn system(&self) -> &S {
        &self.compiled().field.system
    }

    /// Like [`reset`](Self::reset), with a fresh system in place of the one that has run.
    ///
    /// A plain reset keeps the system as its `solout` has left it, since a system need not be `Clone`. It fails if
    /// `solout` was seen to change the rates, and the next run fails if `solout` now stops it at its first step. Other
    /// traces, such as a count of calls that has not run out, cannot be seen: a system that has them needs this method.
    pub fn reset_system(&mut self, system: S) -> Result<()> {
        let closures = self.compiled_mut();
        closures.field.system = system;
        closures.solout = Some(closures.solout.as_ref().map_or_else(Solout::default, Solout::renewed));
        self.reset()
    }
}

impl<'a, V: StateVector, S: System<f64, V>> Closures<'a, V, S> {
    fn new(model: ClosureModel<'a, V, S>, settings: Settings) -> Result<Self> {
        check(&model, &settings)?;
        let ClosureModel { names, initial_state, system, jacobian, solout, events } = model;
        let method = settings.method.unwrap_or(Method::Auto);
        let (mut functions, mut watches, mut timers) = (Vec::new(), Vec::new(), Vec::new());
        for (event, (&ClosureEvent { ref trigger, offset, at_start, .. }, name)) in
            events.iter().zip(&names.events).enumerate()
        {
            let has_stray_offset = offset.is_some() && !matches!(trigger, Trigger::Every(_));
            check_timing(name, has_stray_offset, at_start && matches!(trigger, Trigger::Zero(..)))?;
            let timer = |schedule: Schedule| Timer { event, schedule, at_start };
            match trigger {
                Trigger::At(times) => timers.push(timer(Schedule::at(times.clone(), name)?)),
                Trigger::Every(period) => timers.push(timer(Schedule::every(*period, offset.unwrap_or(0.0), name)?)),
                Trigger::Zero(function, direction) => {
                    functions.push(Arc::clone(function));
                    watches.push(Watch::new(Role::Event(event, *direction)));
                }
            }
        }
        let stepper = ClosureStepper::new(method, &settings, [names.states.len(), watches.len()]).ok_or_else(|| {
            Error::invalid(
                "the Taylor method needs a model of expressions; closures take Auto, Dop853, Dopri5 or Radau",
            )
        })?;
        let (state, rates) = (initial_state.clone(), initial_state.clone());
        Ok(Self {
            field: ClosureField { system, jacobian, functions, state, rates, probe: RoundingProbe::default() },
            stepper,
            names: Arc::new(names),
            settings: settings.method(method),
            initial_state,
            solout,
            events,
            watches,
            timers,
        })
    }

    /// Puts the state among some values into the field's vector, and returns their time.
    fn read(&mut self, values: &Values) -> f64 {
        self.field.state.read(values);
        values.time()
    }
}

fn check<V: StateVector, S: System<f64, V>>(model: &ClosureModel<'_, V, S>, settings: &Settings) -> Result<()> {
    settings.check()?;
    model.solout.iter().try_for_each(Solout::check)?;
    model.names.check_unique()?;
    let (states, names) = (model.initial_state.entries().len(), model.names.states.len());
    if states == 0 {
        return Err(Error::invalid("the model has no states"));
    } else if names != states {
        return Err(Error::invalid(format!("{names} names were given for {states} states")));
    }
    Names::check_finite("the initial value of", &model.names.states, model.initial_state.entries())?;
    if let Some(users) = &model.jacobian {
        jacobian::ask(users, settings.start_time, &model.initial_state, &mut Jacobian::default())?;
    }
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

impl<V: StateVector, S: System<f64, V>> Description for Closures<'_, V, S> {
    fn names(&self) -> &Arc<Names> {
        &self.names
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn first_method(&self) -> Method {
        self.settings.method.unwrap_or(Method::Auto).first(Method::Dop853)
    }

    fn fingerprint(&self) -> u64 {
        let triggers = self.events.iter().map(|event| {
            let trigger = match &event.trigger {
                Trigger::Zero(_, direction) => Fingerprint::of_crossing(*direction),
                Trigger::At(times) => Fingerprint::of("at").words(times.iter().map(|time| time.to_bits())),
                Trigger::Every(period) => Fingerprint::of("every").words([period.to_bits()]),
            };
            let options = [("after", event.delay.is_some()), ("at start", event.at_start)];
            let used = options.into_iter().filter(|option| option.1).map(|option| Fingerprint::of(option.0));
            trigger.words(event.offset.map(f64::to_bits)).parts(used)
        });
        Fingerprint::of("closures").parts(triggers).0
    }

    fn sample_rates(&self, values: &Values) -> Vec<f64> {
        rates_at(&self.field.system, values.time(), self.initial_state.clone().read(values))
    }

    fn blank_values(&self) -> Values {
        Values::new(self.names.states.len(), &[], 0)
    }

    fn initial_state(&self, _values: &Values) -> Vec<f64> {
        self.initial_state.entries().to_vec()
    }

    fn catalogue(&self) -> Catalogue {
        Catalogue { crossings: 0..self.watches.len(), ..Catalogue::default() }
    }

    fn changes_as_it_runs(&self) -> bool {
        self.solout.is_some()
    }

    #[inline]
    fn next_halt(&self, now: f64, until: f64) -> f64 {
        self.solout.as_ref().map_or(until, |solout| solout.next_call(self.settings.start_time, now, until))
    }

    #[inline]
    fn interrupts(&mut self, values: &Values) -> Result<bool> {
        let start = (self.settings.start_time, &self.initial_state);
        self.solout.as_mut().map_or(Ok(false), |solout| solout.call(&mut self.field, start, values))
    }
}

impl<V: StateVector, S: System<f64, V>> Flow for Closures<'_, V, S> {
    fn initialise(&mut self, values: &mut Values) -> Result<()> {
        self.solout.iter_mut().try_for_each(Solout::begin_run)?;
        values.state_mut().copy_from_slice(self.initial_state.entries());
        Ok(())
    }

    #[inline]
    fn propose(&mut self, start: &Start<'_>, history: &mut StepHistory, segment: &mut Segment) -> Result<(), Stall> {
        self.field.probe.begin_step(start);
        self.stepper.propose(&mut self.field, start, history, segment)
    }

    fn is_stiff(&mut self, _values: &Values, history: &StepHistory, segment: &Segment) -> bool {
        self.stepper.is_stiff(&self.field, history, segment)
    }

    fn refine_root(&mut self, start: &Start<'_>, segment: &Segment, watch: usize, bracket: [f64; 2]) -> Option<f64> {
        self.stepper.refine_root(&mut self.field, start, segment, watch, bracket)
    }
}

impl<V: StateVector, S: System<f64, V>> Watches for Closures<'_, V, S> {
    fn watches(&self) -> &[Watch] {
        &self.watches
    }

    fn rounding(&mut self, watch: usize, values: &Values) -> f64 {
        self.field.rounding(Quantity::Watch(watch), values.time(), values.state())
    }
}

impl<V: StateVector, S: System<f64, V>> Events for Closures<'_, V, S> {
    const IS_OPAQUE: bool = true;

    fn event_names(&self) -> &[String] {
        &self.names.events
    }

    fn timers(&mut self, _values: &Values) -> Result<Vec<Timer>> {
        Ok(self.timers.clone())
    }

    fn is_enabled(&mut self, event: usize, run: &RunState) -> Result<bool> {
        let time = self.read(&run.values);
        Ok(self.events[event].conditions.iter().all(|holds| holds(time, &self.field.state)))
    }

    fn stops(&mut self, event: usize, run: &RunState) -> Result<bool> {
        let time = self.read(&run.values);
        Ok(self.events[event].stops.iter().any(|holds| holds(time, &self.field.state)))
    }

    #[inline]
    fn is_delayed(&self, event: usize) -> bool {
        self.events[event].delay.is_some()
    }

    fn delay(&mut self, event: usize, values: &Values) -> Result<f64> {
        let (time, name) = (self.read(values), &self.names.events[event]);
        match self.events[event].delay.as_ref().map_or(0.0, |delay| delay(time, &self.field.state)) {
            delay if delay >= 0.0 => Ok(delay.min(NEVER)),
            delay => Err(Error::invalid(format!("the delay of `{name}` is {delay:?}, not 0 or more")).about(name)),
        }
    }

    fn fire(&mut self, event: usize, draft: &mut Draft<'_>) -> Result<()> {
        let time = self.read(&draft.run.values);
        self.events[event].actions.iter().for_each(|action| action(time, &mut self.field.state));
        if self.field.state_count() != self.names.states.len() {
            self.field.state.clone_from(&self.initial_state);
            let name = &self.names.events[event];
            return Err(Error::invalid(format!("the event `{name}` changes the number of states")).about(name));
        }
        for (state, &value) in self.field.state.entries().iter().enumerate() {
            self.names.check_assigned(event, state, value)?;
            draft.set_state(state, value);
        }
        Ok(())
    }

    fn moved_by(&self, _event: usize, watches: &mut Vec<usize>) {
        watches.extend(0..self.watches.len());
    }

    fn function(&mut self, watch: usize, values: &Values) -> f64 {
        let time = self.read(values);
        self.field.functions[watch](time, &self.field.state)
    }
}

impl<V, S> Guards for Closures<'_, V, S> {}

impl<V, S> Labels for Closures<'_, V, S> {
    fn name(&self, quantity: Quantity) -> &str {
        match quantity {
            Quantity::State(index) => &self.names.states[index],
            Quantity::Watch(watch) => match self.watches[watch].role {
                Role::Event(event, _) => &self.names.events[event],
                _ => unreachable!("closures have no gaps or switches"),
            },
        }
    }

    fn describe_watch(&self, watch: usize) -> String {
        format!("the function of the event `{}`", self.name(Quantity::Watch(watch)))
    }
}

impl<V, S> fmt::Debug for Closures<'_, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closures").field("names", &self.names).finish_non_exhaustive()
    }
}
