//! The [`Dynamics`] of a model.

use std::sync::Arc;

use super::constraint::Constraint;
use super::field::{FrozenFunctions, ModeField, watch_program};
use super::modes::{Modes, WatchedMode};
use super::pairs::PairModel;
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Crossing, Dynamics, Guards, Impact, Jump, Motion, Schedule, Timer, Watch};
use crate::expr::{Program, Registers};
use crate::lower::{ModeKey, PairSpace, Rule, System, Target, Watched};
use crate::model::{Backend, Method, Model, Names, Settings};
use crate::numeric::{Cpu, Segment};
use crate::record::EventFunctions;
use crate::step::{ModelStepper, Stall, Start, StepHistory, Stepper};

/// The kind of system that [`Model::compile`] makes: the default of [`Integrator`](crate::Integrator).
#[derive(Clone, Debug)]
pub struct Compiled {
    pub(super) system: Arc<System>,
    pub(super) modes: Arc<Modes>,
    pub(super) current: Arc<WatchedMode>,
    pub(super) watched: Arc<[Watched]>,
    /// Kept for its fingerprint, which few runs need.
    model: Arc<Model>,
    pub(super) pair_model: Option<Box<PairModel>>,
    settings: Settings,
    stepper: ModelStepper,
    /// Whether the segment's rows hold the constants for the current values.
    has_constants: bool,
    /// The values that they were computed from.
    constant_inputs: Vec<f64>,
    // Working space, kept so that a running model allocates nothing.
    pub(super) registers: Registers,
    pub(super) constraint: Constraint,
    pub(super) key: ModeKey,
    pub(super) inputs: Vec<f64>,
    pub(super) trial: Vec<f64>,
    pub(super) pair_space: PairSpace,
}

impl Compiled {
    pub(crate) fn new(model: &Model, settings: Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self::of(model, Arc::new(System::new(model)?), settings))
    }

    pub(super) fn of(model: &Model, system: Arc<System>, settings: Settings) -> Self {
        let method = settings.method.unwrap_or(Method::Taylor);
        let stepper = ModelStepper::new(method, &settings, system.state_count(), system.watched().count());
        let target = stepper.series_order().map(|order| Target {
            order: system.pairs.as_ref().map_or(order, |pairs| pairs.pair.code.order),
            cpu: if settings.backend == Backend::Portable { Cpu::Portable } else { Cpu::best() },
            may_generate_code: settings.backend == Backend::Native,
        });
        let modes = Arc::new(Modes::new(target));
        Self {
            current: modes.get(&system, &ModeKey::default()),
            watched: system.watched().collect(),
            system,
            modes,
            model: Arc::new(model.clone()),
            settings,
            stepper,
            has_constants: false,
            constant_inputs: Vec::new(),
            registers: Registers::default(),
            constraint: Constraint::default(),
            key: ModeKey::default(),
            inputs: Vec::new(),
            trial: Vec::new(),
            pair_model: None,
            pair_space: PairSpace::default(),
        }
    }

    /// Reads the mode that the flags among the values stand for into `self.key`.
    pub(super) fn read_key(&mut self, values: &[f64]) {
        let switches = &self.system.switches;
        self.key.resting.clear();
        self.key.resting.extend(self.system.resting(values));
        self.key.sliding.clear();
        self.key.sliding.extend((0..switches.len()).filter(|&index| values[switches[index].sliding] != 0.0));
    }

    /// The stepper, and the equations that it steps from some values.
    #[inline]
    fn parts<'a>(&'a mut self, start: &'a [f64]) -> (&'a mut ModelStepper, ModeField<'a>) {
        let Self { system, current, watched, inputs, registers, pair_space, has_constants, constant_inputs, .. } = self;
        let mode = &current.mode;
        let field =
            ModeField { system, mode, watched, start, inputs, registers, pair_space, has_constants, constant_inputs };
        (&mut self.stepper, field)
    }

    /// Returns whether the mode has changed.
    fn select_mode(&mut self, values: &[f64]) -> bool {
        self.read_key(values);
        self.read_ties(values, |latch| latch == 0.0);
        // Element by element, because a call to `memcmp` costs more than these short lists.
        let ModeKey { resting, sliding, ties } = &self.current.mode.key;
        let is_same = self.key.resting.iter().eq(resting) && self.key.sliding.iter().eq(sliding);
        let has_changed = !(is_same && self.key.ties.iter().eq(ties));
        if has_changed {
            self.current = self.modes.get(&self.system, &self.key);
        }
        has_changed
    }

    /// Brings the branches, contacts and slides in line with the state.
    fn follow_jump(&mut self, motion: &mut Motion) -> Result<()> {
        self.relatch(motion, true);
        self.release_disturbed_contacts(motion);
        if !self.system.switches.is_empty() {
            self.excuse_kinks(motion)?;
            self.tie_to_slides(&mut motion.progress);
        }
        if self.select_mode(&motion.progress.values) {
            motion.forget_rebounds();
        }
        while self.end_powerless_slide(motion) {
            self.select_mode(&motion.progress.values);
        }
        if self.pair_model.is_some() {
            self.relatch_pairs(motion);
        }
        Ok(())
    }

    /// Whether a jump has left alone all that the constants were computed from.
    #[inline]
    fn keeps_constants(&self, values: &[f64]) -> bool {
        let is_unchanged = |(input, &old): (usize, &f64)| values[input] == old;
        let code = self.current.mode.series.as_ref().filter(|_| self.system.pairs.is_none());
        code.is_some_and(|code| code.constants.inputs().zip(&self.constant_inputs).all(is_unchanged))
    }

    /// The value of one of an event's expressions, if it has that one.
    #[inline]
    fn evaluate(
        &mut self,
        event: usize,
        what: &str,
        part: fn(&Rule) -> &Option<Box<Program>>,
        values: &[f64],
    ) -> Result<Option<f64>> {
        let Some(program) = part(&self.system.rules[event]) else { return Ok(None) };
        let value = program.run(values, &mut self.registers).output(0);
        if value >= 0.0 {
            return Ok(Some(value));
        }
        let name = &self.system.names.events[event];
        let (kind, fault) =
            if value.is_nan() { (ErrorKind::Singular, "undefined") } else { (ErrorKind::Invalid, "negative") };
        Err(Error::new(kind, format!("the {what} of `{name}` is {fault}")).about(name))
    }
}

impl Dynamics for Compiled {
    fn names(&self) -> &Arc<Names> {
        &self.system.names
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn fingerprint(&self) -> u64 {
        self.model.fingerprint().0
    }

    fn surface_count(&self) -> usize {
        self.system.surfaces.len()
    }

    fn blank_values(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.system.value_count];
        let params = &self.system.param_values;
        values[self.system.time_index() + 1..][..params.len()].copy_from_slice(params);
        values
    }

    fn initialise(&mut self, values: &mut [f64]) -> Result<()> {
        let system = Arc::clone(&self.system);
        let (params, flags) = values[system.time_index() + 1..].split_at_mut(system.param_values.len());
        Names::check_finite("the param", &system.names.params, params)?;
        flags.fill(0.0);
        let initial = system.initial_state.run(values, &mut self.registers);
        values.iter_mut().zip(initial.outputs()).for_each(|(state, value)| *state = value);
        Names::check_finite("the initial value of", &system.names.states, values)?;
        (0..system.rules.len()).try_for_each(|event| self.cooldown(event, values).map(drop))?;
        self.check_materials(values)
    }

    fn timers(&mut self, values: &[f64]) -> Result<Vec<Timer>> {
        let timers = self.system.timers.iter().map(|timer| {
            let (numbers, name) =
                (timer.program.run(values, &mut self.registers), &self.system.names.events[timer.event]);
            let schedule = match timer.is_periodic {
                true => Schedule::every(numbers.output(0), name)?,
                false => Schedule::at(numbers.outputs().collect(), name)?,
            };
            Ok(Timer { event: timer.event, schedule })
        });
        timers.collect()
    }

    #[inline]
    fn watches(&self) -> &[Watch] {
        &self.current.watches
    }

    fn describe_watch(&self, watch: usize) -> String {
        if let Some((name, [a, b])) = self.pair_watch(watch) {
            return format!("the switch `{name}` of the bodies at the indices {a} and {b}");
        }
        let what = match self.watched[watch] {
            Watched::Surface(index) if self.current.mode.key.resting.contains(&index) => "the contact force of",
            Watched::Surface(_) => "the gap of",
            Watched::Crossing(_) => "the function of the event",
            Watched::Switch(_) | Watched::Range(_) => "the switch",
        };
        format!("{what} `{}`", self.watch_name(watch))
    }

    fn watch_name(&self, watch: usize) -> &str {
        if let Some((name, _)) = self.pair_watch(watch) {
            return name;
        }
        let names = &self.system.names;
        match self.watched[watch] {
            Watched::Surface(index) => &names.events[self.system.surfaces[index].event],
            Watched::Crossing(index) => &names.events[self.system.crossings[index].event],
            Watched::Switch(index) | Watched::Range(index) => &names.switches[index],
        }
    }

    fn event_functions(&self, values: &[f64]) -> Option<Arc<dyn EventFunctions>> {
        let programs = self.system.rules.iter().map(|_| Default::default()).collect();
        Some(Arc::new(FrozenFunctions { system: Arc::clone(&self.system), values: values.to_vec(), programs }))
    }

    fn begin(&mut self, motion: &mut Motion) {
        self.begin_switches(motion);
        self.for_each_pair(motion, Self::begin_switches);
        motion.progress.sides[..self.system.surfaces.len()].iter_mut().for_each(|side| side.leave_to(1));
        self.select_mode(&motion.progress.values);
    }

    #[inline]
    fn prepare(&mut self, motion: &mut Motion) -> Result<()> {
        if motion.progress.jump != Jump::None {
            if self.has_guards() {
                self.follow_jump(motion)?;
            }
            self.has_constants = self.has_constants && self.keeps_constants(&motion.progress.values);
        }
        let key = &self.current.mode.key;
        if !key.resting.is_empty() || !key.sliding.is_empty() {
            self.inputs.clone_from(&motion.progress.values);
            self.return_to_contacts(&mut motion.progress.values)?;
            self.return_to_slides(&mut motion.progress.values)?;
            if motion.progress.jump != Jump::None {
                self.excuse_correction(motion);
            }
        }
        Ok(())
    }

    fn leave_undefined_branch(&mut self, motion: &mut Motion) -> bool {
        self.latch_by_exact_signs(motion) | self.end_powerless_slide(motion)
    }

    fn restore(&mut self, values: &[f64]) {
        self.has_constants = false;
        self.select_mode(values);
    }

    #[inline]
    fn propose(&mut self, start: &Start<'_>, pace: &mut StepHistory, segment: &mut Segment) -> Result<(), Stall> {
        let (stepper, mut field) = self.parts(start.values);
        stepper.propose(&mut field, start, pace, segment)
    }

    fn looks_stiff(&mut self, pace: &StepHistory, segment: &Segment) -> bool {
        let (stepper, field) = self.parts(&[]);
        stepper.is_stiff(&field, pace, segment)
    }

    fn refine_root(&mut self, start: &Start<'_>, segment: &Segment, watch: usize, bracket: [f64; 2]) -> Option<f64> {
        if self.current.watches[watch].is_late {
            return None;
        }
        let (stepper, mut field) = self.parts(start.values);
        stepper.refine_root(&mut field, start, segment, watch, bracket)
    }

    #[inline]
    fn rounding(&mut self, watch: usize, values: &[f64]) -> f64 {
        if let Some(rounding) =
            self.system.pairs.as_ref().and_then(|pairs| pairs.rounding(watch, values, &mut self.pair_space))
        {
            return rounding;
        }
        let program = watch_program(&self.system, &self.current.mode, watch, self.watched[watch]);
        program.run(values, &mut self.registers).differentiate(0)
    }

    fn propagate_errors(&mut self, watch: usize, values: &[f64], state_errors: &[f64]) -> Option<f64> {
        let program = watch_program(&self.system, &self.current.mode, watch, *self.watched.get(watch)?);
        let mut evaluation = program.run(values, &mut self.registers);
        let rounding = evaluation.differentiate(0);
        let effects = evaluation.gradient().filter_map(|(input, slope)| Some((slope * state_errors.get(input)?).abs()));
        Some(rounding + effects.sum::<f64>()).filter(|error| error.is_finite())
    }

    fn is_enabled(&mut self, event: usize, values: &[f64]) -> Result<bool> {
        Ok(self.evaluate(event, "condition", |rule| &rule.condition, values)?.is_none_or(|holds| holds != 0.0))
    }

    fn stops(&mut self, event: usize, values: &[f64]) -> Result<bool> {
        Ok(self.evaluate(event, "stop condition", |rule| &rule.stop, values)?.is_some_and(|holds| holds != 0.0))
    }

    fn cooldown(&mut self, event: usize, values: &[f64]) -> Result<f64> {
        Ok(self.evaluate(event, "cooldown", |rule| &rule.cooldown, values)?.unwrap_or(0.0))
    }

    fn react(&mut self, event: usize, motion: &mut Motion) -> Result<()> {
        let (rule, names) = (&self.system.rules[event], &self.system.names);
        let assigned = rule.assignments.run(&motion.progress.values, &mut self.registers);
        if let Some((&state, value)) =
            rule.assigned.iter().zip(assigned.outputs()).find(|(_, value)| !value.is_finite())
        {
            let (event, state) = (&names.events[event], &names.states[state]);
            return Err(
                Error::new(ErrorKind::Singular, format!("the event `{event}` sets `{state}` to {value}")).about(event)
            );
        }
        rule.assigned.iter().zip(assigned.outputs()).for_each(|(&state, value)| motion.assign(state, value));
        Ok(())
    }

    #[inline]
    fn has_guards(&self) -> bool {
        self.current.watches.len() > self.system.crossings.len()
    }

    fn cross_switches(&mut self, crossings: &[Crossing], motion: &mut Motion) -> Result<Guards> {
        let (own, of_pairs) = crossings.split_at(crossings.partition_point(|it| it.watch < self.watched.len()));
        match self.cross_pair_switches(of_pairs, motion) {
            Guards::Handled => self.change_branches(own, motion),
            zeno => Ok(zeno),
        }
    }

    fn cross_gaps(&mut self, crossings: &[Crossing], motion: &mut Motion) -> Result<Guards> {
        self.meet_surfaces(crossings, motion).map(|()| Guards::Handled)
    }

    fn next_impact(&mut self, motion: &mut Motion) -> Result<Option<Impact>> {
        self.continue_sweep(motion)
    }
}
