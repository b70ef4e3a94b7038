//! The checks of a step that do not depend on how its states were found.

use std::sync::Arc;

use super::control::ErrorEstimate;
use super::crossings::CrossingCheck;
use super::fit::{self, Fit};
use super::refine::root_within;
use crate::model::{Backend, Settings};
use crate::numeric::{Cpu, Layout, NEGLIGIBLE, Segment, ulp};
use crate::step::field::{Field, Quantity};
use crate::step::pole::{PoleTest, is_suspect};
use crate::step::search::{Search, Tolerances};
use crate::step::stall::Stall;
use crate::step::stepper::{COLLAPSE_RATIO, Start, StepHistory};
use crate::step::tangent::LAST_DIGITS;

/// Beyond this, the sums of the stages overflow however short the step.
const LARGEST: f64 = f64::MAX / 4096.0;

/// Steps that have collapsed to this share of the time may be near a pole, where everything would pass for noise.
const NEAR_POLE: f64 = 65536.0 * f64::EPSILON;

/// How a method's error follows from its *defect*, by which its polynomials miss the equations. A fast mode damps the
/// error that a defect causes, and an implicit method relies on that.
pub(in crate::step) trait Damping {
    /// Turns the defect of each state, times the step, into its error.
    fn damp(&mut self, _defects: &mut [f64]) {}

    /// For each state, the defect times the step that its allowed error explains. Empty if that is the error itself.
    fn slack(&mut self) -> &[f64] {
        &[]
    }

    /// Whether the step may leave a swing in the states, as one at the limit of stability does.
    fn may_swing(&self) -> bool {
        false
    }
}

/// For an explicit method.
pub(in crate::step) struct Undamped {
    pub may_swing: bool,
}

impl Damping for Undamped {
    fn may_swing(&self) -> bool {
        self.may_swing
    }
}

#[derive(Clone, Debug)]
pub(in crate::step) struct Checks {
    pub tolerance: f64,
    pub absolute_tolerance: f64,
    pub max_step: f64,
    pub cpu: Cpu,
    /// No polynomials, for a step of which only the end is read.
    bare: Arc<Layout>,
    dense: Arc<Layout>,
    fit: Fit,
    crossings: CrossingCheck,
    search: Search,
    pole_test: PoleTest,
}

impl Checks {
    /// `degree` is that of the states' polynomials.
    pub fn new(tolerance: f64, settings: &Settings, [state_count, watch_count]: [usize; 2], degree: usize) -> Self {
        Self {
            tolerance,
            absolute_tolerance: settings.absolute_tolerance,
            max_step: settings.max_step.unwrap_or(f64::INFINITY),
            cpu: if settings.backend == Backend::Portable { Cpu::Portable } else { Cpu::best() },
            bare: Arc::default(),
            dense: Arc::new(Layout::dense(state_count, degree, watch_count, fit::DEGREE)),
            fit: Fit::default(),
            crossings: CrossingCheck::default(),
            search: Search::default(),
            pole_test: PoleTest::with_room([state_count, watch_count]),
        }
    }

    /// Evaluates the watches at the start, which serves every attempt.
    #[inline]
    pub fn begin(&mut self, field: &mut impl Field, start: &Start<'_>) -> Result<(), Stall> {
        if field.watch_count() > 0 { self.fit.begin(field, start).map_err(Stall::Undefined) } else { Ok(()) }
    }

    /// Readies a segment for a step, with or without polynomials for its interior.
    #[inline]
    pub fn open(&self, start: &Start<'_>, step: f64, has_interior: bool, segment: &mut Segment) {
        (segment.scale, segment.length) = (step * start.way, 1.0);
        segment.cpu = self.cpu;
        if has_interior {
            segment.adopt(&self.dense, self.dense.row_count());
        } else {
            segment.adopt(&self.bare, 0);
        }
        segment.is_sampled = true;
    }

    /// Adds the watches to a segment that has its states. Returns the error of those, or a worse one from inside the step.
    pub fn complete(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        of_states: ErrorEstimate,
        damping: &mut impl Damping,
        segment: &mut Segment,
    ) -> ErrorEstimate {
        let mut worst = of_states;
        if field.watch_count() > 0 {
            let of_watches = self.fit.attempt(field, start, segment, self.tolerance);
            if of_watches.fails() {
                return of_watches;
            }
            if let Some(failure) = self.crossings.overreach(start, segment, &self.fit, field.state_count()) {
                return failure;
            }
            let may_swing = damping.may_swing();
            let damp = |defects: &mut [f64]| damping.damp(defects);
            if let Some(failure) = self.crossings.unresolved(field, start, segment, &self.fit, may_swing, damp) {
                return failure;
            }
            self.fit.write(segment, self.tolerance);
            worst = worst.or_worse(of_watches);
        }
        if !field.can_hide_features() {
            return worst;
        }
        let tolerances = Tolerances {
            states: self.tolerance,
            absolute: self.absolute_tolerance,
            slack: damping.slack(),
            watches: self.tolerance.min(fit::LOOSEST_TOLERANCE),
            longest_step: history.longest,
        };
        let departure = self.search.find_departure(field, start, segment, tolerances);
        departure.map_or(worst, |departure| ErrorEstimate::too_long(departure.quantity, departure.shorter_length))
    }

    /// Whether a step is so close to a pole that its error must not be taken for rounding error.
    #[cold]
    pub fn is_beside_pole(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        step: f64,
    ) -> bool {
        let has_collapsed = step < history.longest / COLLAPSE_RATIO && step < NEAR_POLE * start.time.rounded().abs();
        has_collapsed && self.pole_test.sliver_near(field, start, history, step).is_some()
    }

    /// Fails if a step shorter than the one just `rejected` would be of no use. The `rates` are those at the start.
    #[cold]
    pub fn check_rejection(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        rates: &[f64],
        [first_try, rejected]: [f64; 2],
        ErrorEstimate { culprit, is_undefined, .. }: ErrorEstimate,
    ) -> Result<(), Stall> {
        // Against the whole run, since a step may also be stuck right after a jump or a bridge.
        let has_collapsed = rejected < history.ordinary_step().max(first_try) / COLLAPSE_RATIO;
        // On the edge of a domain, a step would pass only once underflow or rounding keeps it from moving the state.
        let last = if history.proposed > 0.0 { history.proposed.min(first_try) } else { first_try };
        let is_on_edge = is_undefined && rejected < f64::EPSILON * last;
        // The equations see the time as a staircase, and no step gets over a stair that it must close in on so finely.
        let time = start.time.rounded();
        let is_at_stair = rejected < LAST_DIGITS * ulp(time) && start.time_within(start.way * rejected) != time;
        if let Some(state) = rates.iter().position(|rate| !rate.is_finite()) {
            Err(Stall::Undefined(Quantity::State(state)))
        } else if let Some(state) = (0..rates.len()).find(|&i| rates[i].abs().max(start.values[i].abs()) > LARGEST) {
            Err(Stall::Unbounded(Quantity::State(state)))
        } else if rejected < NEGLIGIBLE {
            Err(Stall::NotSmooth(culprit))
        } else if is_on_edge
            || is_at_stair
            || (has_collapsed || is_undefined) && self.pole_test.is_unresolvable(field, start, culprit, rejected)
        {
            Err(Stall::Collapsed(culprit, rejected))
        } else if is_suspect(start, history, rejected) {
            self.pole_test.check_culprit(field, start, history, culprit, rejected)
        } else {
            Ok(())
        }
    }

    /// Fails if a step that has passed is short because it closes in on a pole.
    #[inline]
    pub fn check_approach(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        step: f64,
        culprit: Quantity,
    ) -> Result<(), Stall> {
        match step < history.proposed && is_suspect(start, history, step) {
            true => self.pole_test.check_culprit(field, start, history, culprit, step),
            false => Ok(()),
        }
    }

    /// See [`Stepper::refine_root`](crate::step::Stepper::refine_root).
    pub fn refine_root(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        bracket: [f64; 2],
    ) -> Option<f64> {
        root_within(bracket, |offset| self.fit.value_at(field, start, segment, watch, offset))
    }
}
