//! One Runge-Kutta step: attempts that get shorter until one passes.

use std::marker::PhantomData;
use std::sync::Arc;

use super::control::{ErrorEstimate, fit_into, most_growth, plan};
use super::crossings::CrossingCheck;
use super::fit::{self, Fit};
use super::noise::Noise;
use super::refine::root_within;
use super::stages::Stages;
use super::tableau::Tableau;
use crate::model::{Backend, Settings};
use crate::numeric::{Cpu, Layout, NEGLIGIBLE, Segment};
use crate::step::field::{Field, Quantity};
use crate::step::pole::{PoleTest, is_suspect};
use crate::step::search::{Search, Tolerances};
use crate::step::stall::Stall;
use crate::step::stepper::{COLLAPSE_RATIO, Start, StepHistory, Stepper};

/// Tighter than this, the error estimate is the rounding error of the stages.
const TIGHTEST_TOLERANCE: f64 = 4.0 * f64::EPSILON;

/// Noise and stiffness can hold the step down without ever failing one, so they are looked for this often.
const STEPS_PER_CHECK: u32 = 64;

/// Steps that have collapsed to this share of the time may be near a pole, where everything would pass for noise.
const NEAR_POLE: f64 = 65536.0 * f64::EPSILON;

/// Beyond this, the sums of the stages overflow however short the step.
const LARGEST: f64 = f64::MAX / 4096.0;

/// Accuracy alone holds the step times the fastest rate to a few times `tolerance^(1 / order)`. Beyond this multiple,
/// the fastest mode must have decayed.
const BEYOND_ACCURACY: f64 = 30.0;

/// A problem is called stiff after this many checks in a row. One may be chance.
const STIFF_CHECKS: u32 = 2;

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
    crossings: CrossingCheck,
    noise: Noise,
    search: Search,
    pole_test: PoleTest,
}

impl<T: Tableau> RungeKutta<T> {
    pub fn new(tolerance: f64, settings: &Settings, [state_count, watch_count]: [usize; 2]) -> Self {
        let degree = 3 + T::DENSE.len();
        Self {
            tableau: PhantomData,
            tolerance: tolerance.max(TIGHTEST_TOLERANCE),
            max_step: settings.max_step.unwrap_or(f64::INFINITY),
            cpu: if settings.backend == Backend::Portable { Cpu::Portable } else { Cpu::best() },
            bare: Arc::default(),
            dense: Arc::new(Layout::dense(state_count, degree, watch_count, fit::DEGREE)),
            stages: Stages::default(),
            fit: Fit::default(),
            crossings: CrossingCheck::default(),
            noise: Noise::default(),
            search: Search::default(),
            pole_test: PoleTest::default(),
        }
    }

    pub fn tolerance(&self) -> f64 {
        self.tolerance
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
        (segment.scale, segment.length) = (step * start.way, 1.0);
        segment.cpu = self.cpu;
        let is_read_inside = field.watch_count() > 0 || field.can_hide_features() || start.needs_interior;
        if is_read_inside {
            segment.adopt(&self.dense, self.dense.row_count());
        } else {
            segment.adopt(&self.bare, 0);
        }
        segment.is_sampled = true;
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
        let mut worst = of_states;
        if field.watch_count() > 0 {
            let of_watches = self.fit.attempt(field, start, segment, self.tolerance);
            if of_watches.fails() {
                return of_watches;
            }
            let is_stiff = self.is_held_by_stability(start);
            if let Some(failure) = self.crossings.unresolved(field, start, segment, &self.fit, is_stiff) {
                return failure;
            }
            self.fit.write(segment, self.tolerance);
            worst = if of_watches.log_overshoot > worst.log_overshoot { of_watches } else { worst };
        }
        let tolerances = Tolerances {
            states: self.tolerance,
            watches: self.tolerance.min(fit::LOOSEST_TOLERANCE),
            longest_step: history.longest,
        };
        match field.can_hide_features().then(|| self.search.find_departure(field, start, segment, tolerances)).flatten()
        {
            Some(departure) => ErrorEstimate::too_long(departure.quantity, departure.shorter_length),
            None => worst,
        }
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
        let has_collapsed = step < history.longest / COLLAPSE_RATIO && step < NEAR_POLE * start.time.rounded().abs();
        if has_collapsed && self.pole_test.sliver_near(field, start, history, step).is_some() {
            return estimate;
        }
        let discounted = self.noise.discount::<T>(field, start, &self.stages, step, self.tolerance);
        if discounted.log_overshoot < estimate.log_overshoot {
            history.steps_since_check = STEPS_PER_CHECK - 1; // Noise lasts, so the next step looks for it too.
        }
        discounted
    }

    /// Fails if a step shorter than the one just `rejected` would be of no use.
    #[cold]
    fn check_progress(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        [first_try, rejected]: [f64; 2],
        culprit: Quantity,
    ) -> Result<(), Stall> {
        let rates = self.stages.first_rates();
        // Against the whole run, since a step may also be stuck right after a jump or a bridge.
        let has_collapsed = rejected < history.ordinary_step().max(first_try) / COLLAPSE_RATIO;
        if let Some(state) = rates.iter().position(|rate| !rate.is_finite()) {
            Err(Stall::Undefined(Quantity::State(state)))
        } else if let Some(state) = (0..rates.len()).find(|&i| rates[i].abs().max(start.values[i].abs()) > LARGEST) {
            Err(Stall::Unbounded(Quantity::State(state)))
        } else if rejected < NEGLIGIBLE {
            Err(Stall::NotSmooth(culprit))
        } else if has_collapsed && self.pole_test.is_unresolvable(field, start, culprit, rejected) {
            Err(Stall::Collapsed(culprit, rejected))
        } else if is_suspect(start, history, rejected) {
            self.pole_test.check_culprit(field, start, history, culprit, rejected)
        } else {
            Ok(())
        }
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
                estimate = self.write(field, start, history, step, estimate, segment);
            }
            if !estimate.fails() {
                break estimate;
            }
            (history.next, rejections) = (step, rejections + 1);
            self.check_progress(field, start, history, [first_try, step], estimate.culprit)?;
            step *= estimate.factor();
        };
        if step < history.proposed && is_suspect(start, history, step) {
            self.pole_test.check_culprit(field, start, history, estimate.culprit, step)?;
        }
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
        root_within(bracket, |offset| self.fit.value_at(field, start, segment, watch, offset))
    }
}
