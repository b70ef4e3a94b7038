//! One Runge-Kutta step: attempts that get shorter until one passes.

use std::marker::PhantomData;

use super::noise::Noise;
use super::stages::Stages;
use super::tableau::Tableau;
use crate::model::{Method, Settings};
use crate::numeric::Segment;
use crate::step::field::Field;
use crate::step::sampling::{Checks, ErrorEstimate, Undamped, fit_into, most_growth, plan};
use crate::step::stall::Stall;
use crate::step::stepper::{Start, StepHistory, Stepper};

/// Noise and stiffness can hold the step down without ever failing one, so they are looked for this often.
const STEPS_PER_CHECK: u32 = 64;

/// Accuracy alone holds the step times the fastest rate to a few times `tolerance^(1 / order)`. Beyond this multiple,
/// the fastest mode must have decayed.
const BEYOND_ACCURACY: f64 = 30.0;

/// A problem is called stiff after this many checks in a row. One may be chance.
const STIFF_CHECKS: u32 = 2;

#[derive(Clone, Debug)]
pub(crate) struct RungeKutta<T> {
    tableau: PhantomData<T>,
    stages: Stages,
    noise: Noise,
    checks: Checks,
}

impl<T: Tableau> RungeKutta<T> {
    /// `counts` are those of the states and of the watches.
    pub fn new(tolerance: f64, settings: &Settings, counts: [usize; 2]) -> Self {
        let tolerance = tolerance.max(Method::Dop853.tightest_tolerance());
        let checks = Checks::new(tolerance, settings, counts, 3 + T::DENSE.len());
        Self { tableau: PhantomData, stages: Stages::default(), noise: Noise::default(), checks }
    }

    /// The relative one and the absolute one.
    #[inline]
    fn tolerances(&self) -> [f64; 2] {
        [self.checks.tolerance, self.checks.absolute_tolerance]
    }

    /// Writes a step whose states have passed. Returns their error, or a worse one from inside the step.
    #[inline]
    fn write(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        step: f64,
        estimate: ErrorEstimate,
        segment: &mut Segment,
    ) -> ErrorEstimate {
        let is_read_inside = field.watch_count() > 0 || field.can_hide_features() || start.needs_interior;
        self.checks.open(start, step, is_read_inside, segment);
        self.stages.write_end(field, segment);
        if is_read_inside { self.write_interior(field, start, history, estimate, segment) } else { estimate }
    }

    #[inline(never)]
    fn write_interior(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        of_states: ErrorEstimate,
        segment: &mut Segment,
    ) -> ErrorEstimate {
        let dense = self.stages.write_dense::<T>(field, start, segment);
        match dense {
            Err(state) if field.watch_count() > 0 || field.can_hide_features() => {
                return ErrorEstimate::undefined(state);
            }
            // Recording must not change the steps, so it makes do where the dense output is undefined.
            Err(_) => self.stages.write_chord(start, segment),
            Ok(()) => {}
        }
        let may_swing = field.watch_count() > 0 && self.is_held_by_stability(start);
        self.checks.complete(field, start, history, of_states, &mut Undamped { may_swing }, segment)
    }

    /// The estimate without the errors that are only rounding error.
    #[cold]
    fn discount_rounding(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        step: f64,
        estimate: ErrorEstimate,
    ) -> ErrorEstimate {
        if self.checks.is_beside_pole(field, start, history, step) {
            return estimate;
        }
        let discounted = self.noise.discount::<T>(field, start, &self.stages, step, self.tolerances());
        if discounted.log_overshoot < estimate.log_overshoot {
            history.steps_since_check = STEPS_PER_CHECK - 1; // Noise lasts, so the next step looks for it too.
        }
        discounted
    }

    /// Whether the step is far longer than accuracy would allow if the fastest mode had not decayed.
    fn is_held_by_stability(&self, start: &Start<'_>) -> bool {
        let threshold =
            (BEYOND_ACCURACY * libm::pow(self.checks.tolerance, T::ORDER.recip())).min(0.5 * T::STABILITY_LIMIT);
        self.stages.stiffness::<T>(start) > threshold
    }
}

impl<T: Tableau, F: Field> Stepper<F> for RungeKutta<T> {
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        self.stages.begin::<T>(field, start);
        self.checks.begin(field, start)?;
        let planned = plan(start, history).min(self.checks.max_step);
        let first_try = fit_into(start.room, planned);
        history.steps_since_check = (history.steps_since_check % STEPS_PER_CHECK) + 1;
        let is_checked = history.steps_since_check == STEPS_PER_CHECK;

        let (mut step, mut rejections) = (first_try, 0);
        let estimate = loop {
            self.stages.attempt::<T>(field, start, step);
            let mut estimate =
                self.stages.estimate::<T>(&start.values[..field.state_count()], self.tolerances(), |_, _| false);
            // Looking for noise is costly, and one mild rejection is common without it.
            if is_checked && estimate.is_near_limit() || rejections > 0 && estimate.fails() || estimate.fails_grossly()
            {
                estimate = self.discount_rounding(field, start, history, step, estimate);
            }
            if !estimate.fails() {
                estimate = self.write(field, start, history, step, estimate, segment);
            }
            if !estimate.fails() {
                break estimate;
            }
            (history.next, rejections) = (step, rejections + 1);
            let rates = self.stages.first_rates();
            self.checks.check_rejection(field, start, history, rates, [first_try, step], estimate)?;
            step *= estimate.factor();
        };
        self.checks.check_approach(field, start, history, step, estimate.culprit)?;
        history.next = match estimate.factor() {
            factor if rejections > 0 => step * factor.min(1.0),
            // A step that was cut short to end on time says nothing against the one that was planned.
            factor if factor > 1.0 => planned.max(step * factor.min(most_growth(start, history, planned))),
            factor => step * factor,
        };
        if is_checked {
            let is_stiff = self.is_held_by_stability(start);
            history.stiff_checks = if is_stiff { history.stiff_checks.saturating_add(1) } else { 0 };
        }
        history.note_proposal(start, segment);
        Ok(())
    }

    fn is_stiff(&self, _field: &F, history: &StepHistory, _segment: &Segment) -> bool {
        history.stiff_checks >= STIFF_CHECKS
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
