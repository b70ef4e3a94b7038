//! One Runge-Kutta step: attempts that get shorter until one passes.

use std::marker::PhantomData;
use std::sync::Arc;

use super::control::{ErrorEstimate, fit_into, plan};
use super::fit::{self, Fit};
use super::progress::{check_progress, explain_dwindling};
use super::refine::root_within;
use super::stages::Stages;
use super::tableau::Tableau;
use crate::model::{Backend, Method, Settings};
use crate::numeric::{Cpu, Layout, Segment};
use crate::step::field::{Field, Quantity};
use crate::step::stall::Stall;
use crate::step::stepper::{COLLAPSE_RATIO, Start, StepHistory, Stepper};

/// Tighter than this, the error estimate is the rounding error of the stages.
const TIGHTEST_TOLERANCE: f64 = 4.0 * f64::EPSILON;

/// An error in a mean rate within this multiple of the rate's rounding error is noise. The weights of the error
/// estimate add up to about half of this.
const NOISE_MARGIN: f64 = 8.0;

/// Noise and stiffness can hold the step down without ever failing one, so they are looked for this often.
const STEPS_PER_CHECK: u32 = 64;

/// Steps that have collapsed to this share of the time are near a pole, where everything would pass for noise.
const NEAR_POLE: f64 = 65536.0 * f64::EPSILON;

/// Accuracy alone holds the step times the fastest rate to a few times `tolerance^(1 / order)`. Beyond this multiple,
/// the fastest mode must have decayed.
const BEYOND_ACCURACY: f64 = 30.0;

/// A problem is called stiff after this many checks in a row. One may be chance.
const STIFF_CHECKS: u32 = 2;

/// At the limit of stability a decayed mode swings to and fro, by up to this multiple of the tolerance.
const WOBBLE: f64 = 64.0;

#[derive(Clone, Debug)]
pub(crate) struct RungeKutta<T> {
    tableau: PhantomData<T>,
    tolerance: f64,
    max_step: f64,
    cpu: Cpu,
    /// No polynomials, for a step of which only the end is read.
    bare: Arc<Layout>,
    dense: Arc<Layout>,
    stages: Stages,
    fit: Fit,
    /// Working space for the state at the end of the tangent.
    ahead: Vec<f64>,
}

impl<T: Tableau> RungeKutta<T> {
    /// `method` is the one whose tableau this is.
    pub fn new(method: Method, settings: &Settings, state_count: usize, watch_count: usize) -> Self {
        let degree = 3 + T::DENSE.len();
        Self {
            tableau: PhantomData,
            tolerance: settings.tolerance_for(method).max(TIGHTEST_TOLERANCE),
            max_step: settings.max_step.unwrap_or(f64::INFINITY),
            cpu: if settings.backend == Backend::Portable { Cpu::Portable } else { Cpu::best() },
            bare: Arc::default(),
            dense: Arc::new(Layout::dense(state_count, degree, watch_count, fit::DEGREE)),
            stages: Stages::default(),
            fit: Fit::default(),
            ahead: Vec::new(),
        }
    }

    /// Writes a step whose states have passed. Returns their estimate, or a worse one of the watches.
    #[inline]
    fn write(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        step: f64,
        estimate: ErrorEstimate,
        segment: &mut Segment,
    ) -> ErrorEstimate {
        (segment.scale, segment.length) = (step * start.way, 1.0);
        (segment.cpu, segment.relative_error) = (self.cpu, f64::EPSILON);
        let is_read_inside = field.watch_count() > 0 || start.needs_interior;
        if is_read_inside {
            segment.adopt(&self.dense, self.dense.row_count());
        } else {
            segment.adopt(&self.bare, 0);
        }
        segment.is_sampled = true;
        self.stages.write_end(field, segment);
        if is_read_inside { self.write_interior(field, start, estimate, segment) } else { estimate }
    }

    #[inline(never)]
    fn write_interior(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        of_states: ErrorEstimate,
        segment: &mut Segment,
    ) -> ErrorEstimate {
        let dense = self.stages.write_dense::<T>(field, start, segment);
        if field.watch_count() == 0 {
            // Recording must not change the steps, so it makes do where the dense output is undefined.
            dense.unwrap_or_else(|_| self.stages.write_chord(start, segment));
            return of_states;
        }
        let of_watches =
            dense.map_or_else(ErrorEstimate::undefined, |()| self.fit.attempt(field, start, segment, self.tolerance));
        if !of_watches.fails() {
            self.fit.write(segment, self.tolerance);
            let wobbles = of_states.is_near_limit() && self.is_held_by_stability(start);
            segment.wobble = if wobbles { WOBBLE * self.tolerance / f64::EPSILON } else { 0.0 };
        }
        if of_watches.log_overshoot > of_states.log_overshoot { of_watches } else { of_states }
    }

    /// The estimate without the errors that are only the rounding error of a rate. That is large right beside a pole, so
    /// both ends of the step must agree on it.
    #[cold]
    fn discount_rounding(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        step: f64,
        estimate: ErrorEstimate,
    ) -> ErrorEstimate {
        if step < history.longest / COLLAPSE_RATIO && step < NEAR_POLE * start.time.rounded().abs() {
            return estimate;
        }
        let initial = &start.values[..field.state_count()];
        let tangent =
            initial.iter().zip(self.stages.first_rates()).map(|(value, rate)| value + step * start.way * rate);
        self.ahead.clear();
        self.ahead.extend(tangent);
        let ends = [(start.time.rounded(), initial), (start.time_within(step * start.way), &self.ahead[..])];
        let discounted = self.stages.estimate::<T>(initial, self.tolerance, |state, error| {
            ends.iter()
                .all(|&(time, values)| error <= NOISE_MARGIN * field.rounding(Quantity::State(state), time, values))
        });
        if discounted.log_overshoot < estimate.log_overshoot {
            history.steps_since_check = STEPS_PER_CHECK - 1; // Noise lasts, so the next step looks for it too.
        }
        discounted
    }

    /// Whether the step is far longer than accuracy would allow if the fastest mode had not decayed.
    fn is_held_by_stability(&self, start: &Start<'_>) -> bool {
        let threshold = (BEYOND_ACCURACY * libm::pow(self.tolerance, T::ORDER.recip())).min(0.5 * T::STABILITY_LIMIT);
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
        if field.watch_count() > 0 {
            self.fit.begin(field, start).map_err(Stall::Undefined)?;
        }
        let planned = plan(start, history).min(self.max_step);
        let first_try = fit_into(start.room, planned);
        history.steps_since_check = (history.steps_since_check % STEPS_PER_CHECK) + 1;
        let is_checked = history.steps_since_check == STEPS_PER_CHECK;

        let (mut step, mut rejections) = (first_try, 0);
        let estimate = loop {
            self.stages.attempt::<T>(field, start, step);
            let mut estimate =
                self.stages.estimate::<T>(&start.values[..field.state_count()], self.tolerance, |_, _| false);
            // Looking for noise is costly, and one rejection is common without it.
            if is_checked && estimate.is_near_limit() || rejections > 0 && estimate.fails() {
                estimate = self.discount_rounding(field, start, history, step, estimate);
            }
            if !estimate.fails() {
                estimate = self.write(field, start, step, estimate, segment);
            }
            if !estimate.fails() {
                break estimate;
            }
            (history.next, rejections) = (step, rejections + 1);
            check_progress(field, start, self.stages.first_rates(), history, [first_try, step], estimate.culprit)?;
            step *= estimate.factor();
        };
        history.next = match estimate.factor() {
            factor if rejections > 0 => step * factor.min(1.0),
            // A step that was cut short to end on time says nothing against the one that was planned.
            factor if factor > 1.0 => planned.max(step * factor),
            factor => step * factor,
        };
        if is_checked {
            let is_stiff = self.is_held_by_stability(start);
            history.stiff_checks = if is_stiff { history.stiff_checks.saturating_add(1) } else { 0 };
        }
        history.note_proposal(start, segment);
        // Steps can also dwindle with none rejected.
        match !start.follows_jump && step < start.room && step < f64::EPSILON * history.longest {
            true => Err(explain_dwindling(start, self.stages.first_rates(), step, estimate.culprit)),
            false => Ok(()),
        }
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
        root_within(bracket, |offset| self.fit.value_at(field, start, segment, watch, offset))
    }
}
