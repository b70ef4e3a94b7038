//! One Radau step: attempts that get shorter until one passes.

use super::attempt::Attempt;
use super::collocation::STAGES;
use super::jacobian::StiffField;
use crate::model::Settings;
use crate::numeric::Segment;
use crate::step::field::Quantity;
use crate::step::sampling::{Checks, ErrorEstimate, fit_into, most_growth, plan};
use crate::step::stall::Stall;
use crate::step::stepper::{Start, StepHistory, Stepper};

/// A model's first try is this share of the run. It may leap a fast transient that is within the tolerance, which a
/// short one would have to resolve. A closure could hide something in so long a step, and a watch that starts on zero
/// would lose the digits of a quick return.
const FIRST_SHARE: f64 = 0.125;

/// The error of a step over a fast transient does not fall until the step is as short as that. So each rejection in a
/// row cuts this many times deeper than the last, up to a limit.
const DEEPER: f64 = 4.0;
const DEEPEST_CUT: f64 = 1.0 / 256.0;

/// The ratio of successive corrections grows with the step, which is held to where that is about this.
const MOST_CONTRACTION: f64 = 0.5;

/// An explicit method at the limit of its stability leaves a swing of some tolerances in the state. The step that takes
/// over damps it, and would count it as its own error. So that step may be too long by this many octaves.
const LOG_GRACE_OF_TRIAL: f64 = 0.5;

#[derive(Clone, Debug)]
pub(crate) struct Radau {
    attempt: Box<Attempt>,
    checks: Checks,
}

impl Radau {
    /// `counts` are those of the states and of the watches.
    pub fn new(tolerance: f64, settings: &Settings, counts: [usize; 2]) -> Self {
        let attempt = Attempt::new(tolerance, settings.absolute_tolerance);
        Self { attempt: Box::new(attempt), checks: Checks::new(tolerance, settings, counts, STAGES) }
    }

    /// The step last proposed, times the rate of the fastest mode.
    pub(in crate::step) fn stiffness(&mut self) -> f64 {
        self.attempt.stiffness()
    }

    /// Proposes a step of this length, and returns whether it passes.
    pub(in crate::step) fn try_once(
        &mut self,
        field: &mut impl StiffField,
        start: &Start<'_>,
        history: &mut StepHistory,
        step: f64,
        segment: &mut Segment,
    ) -> bool {
        let is_possible = step <= self.checks.max_step.min(start.room) && self.begin(field, start, step).is_ok();
        let passes = is_possible && !self.try_step(field, start, history, step, LOG_GRACE_OF_TRIAL, segment).fails();
        if passes {
            history.next = step;
            note_step(start, history, segment);
        }
        passes
    }

    fn begin(&mut self, field: &mut impl StiffField, start: &Start<'_>, step: f64) -> Result<(), Stall> {
        self.checks.begin(field, start)?;
        self.attempt.begin(field, start, step);
        let undefined = self.attempt.at_start.rates.iter().position(|rate| !rate.is_finite());
        undefined.map_or(Ok(()), |state| Err(Stall::Undefined(Quantity::State(state))))
    }

    /// Writes a step if it passes, with some octaves of grace. Returns its error.
    fn try_step(
        &mut self,
        field: &mut impl StiffField,
        start: &Start<'_>,
        history: &StepHistory,
        step: f64,
        log_grace: f64,
        segment: &mut Segment,
    ) -> ErrorEstimate {
        let (attempt, cpu) = (&mut self.attempt, self.checks.cpu);
        let mut estimate = loop {
            let estimate = cpu.widened(
                #[inline(always)]
                || attempt.run(field, start, step),
            );
            if !(estimate.fails() && attempt.probe_rounding(field, start, estimate.culprit)) {
                break estimate;
            }
        };
        estimate.log_overshoot -= log_grace;
        if estimate.fails() {
            return estimate;
        }
        self.checks.open(start, step, true, segment);
        cpu.widened(
            #[inline(always)]
            || self.attempt.write(start, segment),
        );
        self.checks.complete(field, start, history, estimate, &mut *self.attempt, segment)
    }
}

impl<F: StiffField> Stepper<F> for Radau {
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        let is_bold = history.next == 0.0 && start.room.is_finite() && !field.is_opaque() && field.watch_count() == 0;
        let planned = if is_bold { FIRST_SHARE * start.room } else { plan(start, history) }.min(self.checks.max_step);
        let first_try = fit_into(start.room, planned);
        self.begin(field, start, first_try)?;
        let (mut step, mut cut) = (first_try, 1.0);
        let estimate = loop {
            let estimate = self.try_step(field, start, history, step, 0.0, segment);
            if !estimate.fails() {
                break estimate;
            }
            history.next = step;
            let rates = &self.attempt.at_start.rates;
            self.checks.check_rejection(field, start, history, rates, [first_try, step], estimate)?;
            step *= estimate.factor().min(cut);
            cut = DEEPEST_CUT.max(cut / DEEPER);
        };
        self.checks.check_approach(field, start, history, step, estimate.culprit)?;
        history.next = match estimate.factor().min(MOST_CONTRACTION / self.attempt.contraction.min(1.0)) {
            factor if factor <= 1.0 || step < first_try => step * factor.min(1.0),
            factor => planned.max(step * factor.min(most_growth(start, history, planned))),
        };
        note_step(start, history, segment);
        Ok(())
    }

    fn is_stiff(&self, _field: &F, _history: &StepHistory, _segment: &Segment) -> bool {
        false
    }

    fn refine_root(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        bracket: [f64; 2],
    ) -> Option<f64> {
        self.checks.refine_root(field, start, segment, watch, bracket)
    }
}

fn note_step(start: &Start<'_>, history: &mut StepHistory, segment: &Segment) {
    history.note_proposal(start, segment);
    history.implicit_steps = history.implicit_steps.saturating_add(1);
}
