//! A model, compiled, as a [`System`](crate::events::System) for the engine.

use std::sync::Arc;

use super::context::{Buffers, Context};
use super::modes::{Modes, WatchedMode};
use super::pairs::StandIn;
use super::rules::{self, Rules};
use super::{becomes, contact, drift, friction, impact, latches, on_zero, singular, sliding, surface, switching};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{
    ClosedGap, Crossing, Draft, Events, Flow, GapVerdict, Guards, Impact, Labels, RunState, Side, SideChange, Timer,
    Truth, Watch, Watches,
};
use crate::lower::{Equations, FieldBuffers, ModeField, ModeKey, Target};
use crate::model::{Backend, Method, Model, Names, Settings, Values};
use crate::numeric::{Cpu, Segment};
use crate::record::Formulas;
use crate::step::{ModelStepper, NextSeries, Quantity, Spread, Stall, Start, StepHistory, Stepper};

/// The kind of system that [`Model::compile`] makes: the default of [`Integrator`](crate::Integrator).
#[derive(Clone, Debug)]
pub struct Compiled {
    /// Kept for its fingerprint, which few runs need.
    pub(crate) model: Arc<Model>,
    pub(crate) settings: Settings,
    pub(crate) equations: Arc<Equations>,
    modes: Arc<Modes>,
    current: Arc<WatchedMode>,
    stand_in: Option<Box<StandIn>>,
    stepper: ModelStepper,
    field_buffers: FieldBuffers,
    buffers: Buffers,
}

impl Compiled {
    pub(crate) fn new(model: &Model, settings: Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self::of(model, Equations::new(model)?, None, settings))
    }

    /// `of_two` are the equations of two bodies, if these are coupled by a force within every pair.
    pub(crate) fn of(model: &Model, equations: Equations, of_two: Option<Equations>, settings: Settings) -> Self {
        let method = settings.method.unwrap_or(Method::Auto);
        let stepper = ModelStepper::new(method, &settings, [equations.state_count(), equations.watched.len()]);
        let target = stepper.series_order().map(|order| Target {
            order: equations.pairs.as_ref().map_or(order, |pairs| pairs.pair.code.order),
            cpu: if settings.backend == Backend::Portable { Cpu::Portable } else { Cpu::best() },
            may_generate_code: settings.backend == Backend::Native,
        });
        let (equations, modes) = (Arc::new(equations), Arc::new(Modes::new(target)));
        Self {
            model: Arc::new(model.clone()),
            settings: settings.method(method),
            current: modes.get(&equations, &ModeKey::default()),
            equations,
            modes,
            stand_in: of_two.map(|of_two| Box::new(StandIn::new(of_two))),
            stepper,
            field_buffers: FieldBuffers::default(),
            buffers: Buffers::new(settings.tolerance_for(method)),
        }
    }

    #[inline]
    fn context(&mut self) -> Context<'_> {
        Context {
            equations: &self.equations,
            current: &self.current,
            modes: Some(&self.modes),
            buffers: &mut self.buffers,
        }
    }

    #[inline]
    fn rules(&mut self) -> Rules<'_> {
        Rules { equations: &self.equations, registers: &mut self.buffers.registers, point: &mut self.buffers.point }
    }

    /// The stepper, and the equations that it steps from some values.
    #[inline]
    fn flow<'a>(&'a mut self, start: &'a [f64]) -> (&'a mut ModelStepper, ModeField<'a>) {
        let Self { equations, current, field_buffers: buffers, stepper, .. } = self;
        (stepper, ModeField { equations, mode: &current.mode, start, buffers })
    }

    /// Makes the mode of some values the current one. Returns whether it was another.
    #[inline(always)]
    fn select_mode(&mut self, values: &Values) -> bool {
        let stays_free = self.current.mode.key.is_free() && self.equations.is_free(values);
        !stays_free && self.select_mode_by_key(values)
    }

    #[inline(never)]
    fn select_mode_by_key(&mut self, values: &Values) -> bool {
        let other = self.context().with_key(|cx, key| {
            latches::read_key(cx, values, &[], |latch| latch == 0.0, key);
            cx.modes.filter(|_| !key.is(&cx.current.mode.key)).map(|modes| modes.get(cx.equations, key))
        });
        other.map(|mode| self.current = mode).is_some()
    }

    /// Makes the mode of some values the current one, and gives it.
    pub(crate) fn mode_of(&mut self, values: &Values) -> Arc<WatchedMode> {
        self.select_mode(values);
        Arc::clone(&self.current)
    }

    /// What the series are compiled for, if the method reads them.
    pub(crate) fn target(&self) -> Option<Target> {
        self.modes.target
    }

    /// The series of the current mode for many runs at once, unless they are better off alone.
    #[inline]
    pub(crate) fn spread(&self) -> Option<&Arc<Spread>> {
        self.current.mode.spread()
    }

    /// See [`Mode::forces`](crate::lower::Mode::forces).
    pub(crate) fn forces(&self) -> Option<&(Arc<Formulas>, Vec<usize>)> {
        self.current.mode.forces.as_ref()
    }

    /// Where the steps have given out beside a fault of the model, the error for that fault.
    #[cold]
    #[inline(never)]
    pub(crate) fn explain(&mut self, error: Error, run: &RunState) -> Error {
        let mut start = run.values.clone();
        start.set_time(run.start.rounded());
        let cause = (error.kind() == ErrorKind::Singular && self.initialise(&mut start).is_ok()).then(|| {
            let of_mass = self.equations.requirements.nearly_violated(&start, &run.values);
            of_mass.or_else(|| friction::nearly_jammed(&mut self.context(), &run.values))
        });
        cause.flatten().map_or(error, |cause| cause.at(run.time.rounded()))
    }

    /// Has `write` work on the latches of each pair of bodies.
    fn for_each_pair(&mut self, draft: &mut Draft<'_>, write: fn(&mut Context<'_>, &mut Draft<'_>)) {
        let (Some(pairs), Some(stand_in)) = (&self.equations.pairs, &mut self.stand_in) else { return };
        for pair in (0..pairs.members.len()).take_while(|_| pairs.pair.guard_count() > 0) {
            stand_in.write(pairs, pair, &mut self.buffers, draft, write);
        }
    }
}

impl Flow for Compiled {
    fn initialise(&mut self, values: &mut Values) -> Result<()> {
        let (equations, Buffers { registers, point, .. }) = (&*self.equations, &mut self.buffers);
        Names::check_finite("the param", &equations.names.params, values.params())?;
        values.mode_mut().fill(0.0);
        let initial = equations.initial_state.run(values, registers);
        values.state_mut().iter_mut().zip(initial.outputs()).for_each(|(state, value)| *state = value);
        Names::check_finite("the initial value of", &equations.names.states, values.state())
            .map_err(|error| rules::exceeded_table(&initial).unwrap_or(error))?;
        equations.requirements.violated(values, false, registers).map_or(Ok(()), Err)?;
        (0..equations.rules.len())
            .try_for_each(|event| Rules { equations, registers, point }.cooldown(event, values).map(drop))?;
        (0..equations.surfaces.len())
            .try_for_each(|index| surface::material(equations, index, values, registers).map(drop))
    }

    #[inline]
    fn take_up(&mut self, values: &Values) {
        self.field_buffers.has_constants = false;
        self.select_mode(values);
    }

    #[inline]
    fn propose(&mut self, start: &Start<'_>, history: &mut StepHistory, segment: &mut Segment) -> Result<(), Stall> {
        let (stepper, mut field) = self.flow(start.values);
        stepper.propose(&mut field, start, history, segment)
    }

    #[inline(always)]
    fn next_series(
        &mut self,
        values: &Values,
        follows_jump: bool,
        history: &StepHistory,
        segment: &mut Segment,
    ) -> Option<NextSeries<'_>> {
        let (stepper, mut field) = self.flow(values);
        let limits = stepper.next_series(&mut field, follows_jump, history, segment)?.limits;
        // The field's own reference would keep the values borrowed.
        Some(NextSeries { expansion: &self.current.mode.series.as_ref()?.expansion, limits })
    }

    fn is_stiff(&mut self, values: &Values, history: &StepHistory, segment: &Segment) -> bool {
        let (stepper, field) = self.flow(values);
        stepper.is_stiff(&field, history, segment)
    }

    fn refine_root(&mut self, start: &Start<'_>, segment: &Segment, watch: usize, bracket: [f64; 2]) -> Option<f64> {
        let is_on_root = !self.current.watches[watch].is_late;
        let (stepper, mut field) = self.flow(start.values);
        is_on_root.then(|| stepper.refine_root(&mut field, start, segment, watch, bracket))?
    }
}

impl Watches for Compiled {
    #[inline]
    fn watches(&self) -> &[Watch] {
        &self.current.watches
    }

    #[inline]
    fn rounding(&mut self, watch: usize, values: &Values) -> f64 {
        let Buffers { registers, pair, .. } = &mut self.buffers;
        self.current.mode.watch_rounding(&self.equations, watch, values, registers, pair)
    }

    fn error(&mut self, watch: usize, values: &Values, state_errors: &[f64]) -> Option<f64> {
        let program = self.current.mode.watch_program(&self.equations, watch)?;
        let mut evaluation = program.run(values, &mut self.buffers.registers);
        let rounding = evaluation.differentiate(0);
        let effects = evaluation.gradient().filter_map(|(input, slope)| Some((slope * state_errors.get(input)?).abs()));
        Some(rounding + effects.sum::<f64>()).filter(|error| error.is_finite())
    }

    fn is_still(&mut self, watch: usize, values: &Values) -> bool {
        on_zero::is_still(&mut self.context(), watch, values)
    }

    fn rests_on_zero(&mut self, watch: usize, values: &Values, side: &Side, follows_jump: bool) -> bool {
        on_zero::rests(&mut self.context(), watch, values, side, follows_jump)
    }
}

impl Events for Compiled {
    fn event_names(&self) -> &[String] {
        &self.equations.names.events
    }

    fn timers(&mut self, values: &Values) -> Result<Vec<Timer>> {
        self.rules().timers(values)
    }

    fn is_enabled(&mut self, event: usize, run: &RunState) -> Result<bool> {
        self.rules().is_enabled(event, run)
    }

    fn stops(&mut self, event: usize, run: &RunState) -> Result<bool> {
        self.rules().stops(event, run)
    }

    fn cooldown(&mut self, event: usize, values: &Values) -> Result<f64> {
        self.rules().cooldown(event, values)
    }

    #[inline]
    fn is_delayed(&self, event: usize) -> bool {
        self.equations.rules[event].delay.is_some()
    }

    fn delay(&mut self, event: usize, values: &Values) -> Result<f64> {
        self.rules().delay(event, values)
    }

    fn condition_events(&self) -> &[usize] {
        &self.equations.condition_events
    }

    fn conditions_on(&self, watch: usize) -> &[usize] {
        self.equations.switch_of(watch).map_or(&[], |switch| &switch.triggers)
    }

    fn fires_at_start(&self, event: usize) -> bool {
        self.equations.rules[event].at_start
    }

    fn evaluate_conditions(
        &mut self,
        draft: &mut Draft<'_>,
        arrivals: &mut Vec<usize>,
        truths: &mut Vec<Truth>,
    ) -> Result<()> {
        becomes::evaluate(&mut self.context(), draft, arrivals, truths)
    }

    #[inline]
    fn only_tallies(&self, event: usize) -> bool {
        self.equations.rules[event].only_tallies
    }

    fn fire(&mut self, event: usize, draft: &mut Draft<'_>) -> Result<()> {
        self.rules().assign(event, draft)
    }

    fn moved_by(&self, event: usize, watches: &mut Vec<usize>) {
        watches.extend(self.equations.rules[event].assigned.iter().flat_map(|&state| &self.equations.readers[state]));
    }

    fn function(&mut self, watch: usize, values: &Values) -> f64 {
        let crossing = &self.equations.crossings[watch - self.equations.surfaces.len()];
        crossing.unlatched.as_deref().unwrap_or(&crossing.program).run(values, &mut self.buffers.registers).output(0)
    }
}

impl Guards for Compiled {
    #[inline]
    fn has_guards(&self) -> bool {
        self.current.watches.len() > self.equations.crossings.len()
            || self.equations.table_readers.is_some()
            || !self.equations.requirements.is_empty()
    }

    fn begin(&mut self, draft: &mut Draft<'_>) {
        latches::begin(&mut self.context(), draft);
        self.for_each_pair(draft, latches::begin);
        (0..self.equations.surfaces.len()).for_each(|gap| draft.change_side(gap, SideChange::LeaveTo(1)));
        self.select_mode(draft.values());
    }

    fn follow_jump(&mut self, draft: &mut Draft<'_>) -> Result<()> {
        let cx = &mut self.context();
        latches::update(cx, true, draft);
        if let Some(readers) = &cx.equations.table_readers {
            rules::exceeded_table(&cx.run(readers, draft.values())).map_or(Ok(()), Err)?;
        }
        cx.equations.requirements.violated(draft.values(), true, &mut cx.buffers.registers).map_or(Ok(()), Err)?;
        contact::release_disturbed(cx, draft);
        let is_rough = !cx.equations.rough_surfaces.is_empty();
        if is_rough {
            (draft.run.steps == 0).then(|| friction::check_start(cx, draft.values())).transpose()?;
            friction::follow_disturbances(cx, 0.0, draft)?;
            friction::share_out(cx, draft)?;
        }
        if !cx.equations.switches.is_empty() {
            latches::tie_to_slides(cx, draft);
        }
        if self.select_mode(draft.values()) {
            draft.note_new_constraints();
        }
        while sliding::end_if_repelling(&mut self.context(), draft) {
            self.select_mode(draft.values());
        }
        if is_rough {
            // Each contact may try each of its three grips. Whatever is wrong after that, the next step shows.
            for _ in 0..3 * self.current.mode.key.resting.len() {
                if !friction::correct_one(&mut self.context(), draft)? {
                    break;
                }
                friction::share_out(&mut self.context(), draft)?;
                self.select_mode(draft.values());
            }
            friction::report(&self.equations, draft);
        }
        self.for_each_pair(draft, |cx, draft| latches::update(cx, true, draft));
        // Only switches and contact forces read the sums of a pair force outside a step.
        let reads_sums = !self.equations.switches.is_empty() || self.is_constrained();
        if let Some(pairs) = self.equations.pairs.as_ref().filter(|_| reads_sums) {
            pairs.add_up(draft.values_mut().all_mut(), &mut self.buffers.pair);
        }
        Ok(())
    }

    #[inline]
    fn is_constrained(&self) -> bool {
        !self.current.mode.key.resting.is_empty() || !self.current.mode.key.sliding.is_empty()
    }

    fn remove_drift(&mut self, draft: &mut Draft<'_>) -> Result<()> {
        drift::remove(&mut self.context(), draft)
    }

    fn leave_undefined_mode(&mut self, draft: &mut Draft<'_>) {
        singular::latch_by_exact_signs(&mut self.context(), draft);
        sliding::end_if_repelling(&mut self.context(), draft);
        self.for_each_pair(draft, singular::latch_by_exact_signs);
    }

    fn cross_switch(&mut self, crossing: Crossing, draft: &mut Draft<'_>) -> Result<()> {
        if let (Some(pairs), Some(stand_in)) = (&self.equations.pairs, &mut self.stand_in)
            && let Some((pair, watch)) = pairs.locate(crossing.watch)
        {
            let cross = |cx: &mut Context<'_>, draft: &mut Draft<'_>| {
                switching::cross(cx, Crossing { watch, ..crossing }, draft)
            };
            return stand_in.write(pairs, pair, &mut self.buffers, draft, cross);
        }
        switching::cross(&mut self.context(), crossing, draft)
    }

    fn slide_together(&mut self, watches: &[usize], draft: &mut Draft<'_>) -> Result<bool> {
        sliding::begin_together(&mut self.context(), watches, draft)
    }

    fn cross_gap(&mut self, crossing: Crossing, draft: &mut Draft<'_>) -> Result<GapVerdict> {
        impact::cross_gap(&mut self.context(), crossing, draft)
    }

    fn closed_gaps(&mut self, run: &RunState, gaps: &mut Vec<ClosedGap>) -> Result<()> {
        impact::closed_gaps(&mut self.context(), run, gaps)
    }

    fn strike(&mut self, gap: ClosedGap, draft: &mut Draft<'_>) -> Option<(usize, Result<Impact>)> {
        Some((self.equations.surfaces[gap.watch].event, impact::strike(&mut self.context(), gap, draft)?))
    }

    fn end_impacts(&mut self, has_collapsed: bool, draft: &mut Draft<'_>) -> Result<()> {
        impact::end_chain(&mut self.context(), has_collapsed, draft)
    }
}

impl Labels for Compiled {
    fn name(&self, quantity: Quantity) -> &str {
        self.current.name(quantity)
    }

    fn describe_watch(&self, watch: usize) -> String {
        self.current.describe_watch(watch)
    }
}
