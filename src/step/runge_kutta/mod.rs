//! Dormand and Prince's Runge-Kutta methods, which need only to evaluate a system at a point.
//!
//! A step is tried, and tried again shorter, until both its [`stages`] and the [`fit`] of every watch along its dense
//! output meet the tolerance. Each is measured against its own size, so no unit enters, and an error that is only the
//! system's own rounding is excused. A step depends on nothing but its [`Start`] and the [`Pace`], so a restored run
//! takes the same ones.

mod fit;
mod refine;
mod stages;
mod tableau;

use std::sync::Arc;

use self::fit::Fit;
use self::stages::Stages;
use self::tableau::{Dop853, Dopri5, Tableau};
use super::step_size::rough_exp2;
use super::{Field, Pace, Quantity, Stall, Start, note_proposal};
use crate::model::{Backend, Method, Settings};
use crate::numeric::{Cpu, Layout, NEGLIGIBLE, Pack, Segment, Vector};

/// Tighter than this, the error estimate is the rounding error of the stages.
const TIGHTEST_TOLERANCE: f64 = 4.0 * f64::EPSILON;

/// The next step aims at this share of the longest that would pass, so that few are rejected.
const SAFETY: f64 = 0.8;

/// The most by which a step may outgrow the last, or fall short of one that was rejected.
const GROWTH: f64 = 8.0;

/// An error in a mean rate within this multiple of the rate's rounding error is noise.
const NOISE_MARGIN: f64 = 8.0;

/// Noise and stiffness can hold the step down without ever failing one, so they are looked for this often.
const STEPS_PER_CHECK: u32 = 64;

/// Beyond this, the sums of the stages overflow however short the step.
const LARGEST: f64 = f64::MAX / 4096.0;

/// Steps that have collapsed to this share of the time are near a pole, where everything would pass for noise.
const NEAR_POLE: f64 = 65536.0 * f64::EPSILON;

/// How badly an attempt did, and what is to blame.
#[derive(Clone, Copy, Debug)]
struct Defect {
    culprit: Quantity,
    /// The base-2 logarithm of the step over the longest that would pass.
    log_overshoot: f64,
}

impl Defect {
    const NONE: Self = Self { culprit: Quantity::State(0), log_overshoot: f64::NEG_INFINITY };

    /// From the logarithm of an error over the tolerance, which grows as this `power` of the step.
    #[inline]
    fn new(culprit: Quantity, log_excess: f64, power: f64) -> Self {
        Self { culprit, log_overshoot: log_excess * power.recip() }
    }

    fn undefined(culprit: Quantity) -> Self {
        Self { culprit, log_overshoot: 2.0 }
    }

    #[inline]
    fn fails(self) -> bool {
        self.log_overshoot > 0.0
    }

    /// Whether it keeps the step from growing.
    fn is_near_limit(self) -> bool {
        self.log_overshoot > -1.0
    }

    /// What to multiply the step by.
    #[inline]
    fn factor(self) -> f64 {
        (SAFETY * rough_exp2(-self.log_overshoot)).clamp(1.0 / GROWTH, GROWTH)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RungeKutta {
    method: Method,
    tolerance: f64,
    max_step: f64,
    cpu: Cpu,
    chord: Arc<Layout>,
    dense: Arc<Layout>,
    stages: Stages,
    fit: Fit,
    /// Working space for the state at the end of the tangent.
    ahead: Vec<f64>,
}

impl RungeKutta {
    pub fn new(settings: &Settings, state_count: usize, watch_count: usize) -> Self {
        let method = settings.method.unwrap_or(Method::Dop853);
        let degree = 3 + if method == Method::Dopri5 { Dopri5::DENSE.len() } else { Dop853::DENSE.len() };
        Self {
            method,
            tolerance: settings.tolerance_for(method).max(TIGHTEST_TOLERANCE),
            max_step: settings.max_step.unwrap_or(f64::INFINITY),
            cpu: if settings.backend == Backend::Portable { Cpu::Portable } else { Cpu::best() },
            chord: Arc::new(Layout::dense(state_count, 1, 0, 0)),
            dense: Arc::new(Layout::dense(state_count, degree, watch_count, fit::DEGREE)),
            stages: Stages::default(),
            fit: Fit::default(),
            ahead: Vec::new(),
        }
    }

    #[inline]
    pub fn propose(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        pace: &mut Pace,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        match self.method {
            Method::Dopri5 => self.propose_by::<Dopri5>(field, start, pace, segment),
            _ => self.propose_by::<Dop853>(field, start, pace, segment),
        }
    }

    fn propose_by<T: Tableau>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        pace: &mut Pace,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        self.stages.begin::<T>(field, start);
        if field.watch_count() > 0 {
            self.fit.begin(field, start).map_err(Stall::Undefined)?;
        }
        let planned = plan(start, pace).min(self.max_step);
        let first_try = fit_into(start.room, planned);
        pace.steps_since_check = (pace.steps_since_check % STEPS_PER_CHECK) + 1;
        let is_checked = pace.steps_since_check == STEPS_PER_CHECK;

        let (mut step, mut rejections) = (first_try, 0);
        let defect = loop {
            self.stages.attempt::<T>(field, start, step);
            let mut defect =
                self.stages.defect::<T>(&start.values[..field.state_count()], self.tolerance, |_, _| false);
            // Looking for noise is costly, and one rejection is common without it.
            if is_checked && defect.is_near_limit() || rejections > 0 && defect.fails() {
                defect = self.excuse_noise::<T>(field, start, pace, step, defect);
            }
            if !defect.fails() {
                defect = self.write::<T>(field, start, step, defect, segment);
            }
            if !defect.fails() {
                break defect;
            }
            (pace.next, rejections) = (step, rejections + 1);
            self.check_progress(field, start, pace, [first_try, step], defect.culprit)?;
            step *= defect.factor();
        };
        pace.next = match defect.factor() {
            factor if rejections > 0 => step * factor.min(1.0),
            // A step that was cut short to end on time says nothing against the one that was planned.
            factor if factor > 1.0 => planned.max(step * factor),
            factor => step * factor,
        };
        if is_checked {
            let is_stiff = self.is_held_by_stability::<T>(start);
            pace.stiff_checks = if is_stiff { pace.stiff_checks.saturating_add(1) } else { 0 };
        }
        note_proposal(pace, start, segment);
        // Steps can also dwindle with none rejected.
        match !start.follows_jump && step < start.room && step < f64::EPSILON * pace.longest {
            true => Err(self.explain_dwindling(start, step, defect.culprit)),
            false => Ok(()),
        }
    }

    /// A state that still grows noticeably over a step that has shrunk to nothing is on its way to a pole.
    #[cold]
    fn explain_dwindling(&self, start: &Start<'_>, step: f64, culprit: Quantity) -> Stall {
        const NOTICEABLE: f64 = 1e-6;
        let grows =
            |state: usize| self.stages.first_rates()[state] * step * start.way / start.values[state] > NOTICEABLE;
        match culprit {
            Quantity::State(state) if grows(state) => Stall::Unbounded(culprit),
            _ => Stall::Collapsed(culprit, 4.0 * step),
        }
    }

    /// Writes a step whose states have passed. Returns their defect, or a worse one of the watches.
    #[inline]
    fn write<T: Tableau>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        step: f64,
        defect: Defect,
        segment: &mut Segment,
    ) -> Defect {
        (segment.scale, segment.length) = (step * start.way, 1.0);
        (segment.cpu, segment.relative_error) = (self.cpu, f64::EPSILON);
        let has_watches = field.watch_count() > 0;
        if has_watches || start.needs_interior {
            segment.adopt(&self.dense, self.dense.row_count());
            match self.stages.write_dense::<T>(field, start, segment) {
                Ok(()) if has_watches => return self.fit_watches(field, start, segment, defect),
                Ok(()) => return defect,
                Err(culprit) if has_watches => return Defect::undefined(culprit),
                Err(_) => {} // Recording must not change the steps, so it has to make do with the chord.
            }
        }
        segment.adopt(&self.chord, 2 * self.chord.states.len());
        self.stages.write_chord(&start.values[..field.state_count()], segment);
        defect
    }

    /// The defect without the errors that are only the rounding error of a rate. That is large right beside a pole, so
    /// both ends of the step must agree on it.
    #[cold]
    fn excuse_noise<T: Tableau>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        pace: &mut Pace,
        step: f64,
        defect: Defect,
    ) -> Defect {
        if step < pace.longest / 1024.0 && step < NEAR_POLE * start.time.rounded().abs() {
            return defect;
        }
        let initial = &start.values[..field.state_count()];
        let tangent =
            initial.iter().zip(self.stages.first_rates()).map(|(value, rate)| value + step * start.way * rate);
        self.ahead.clear();
        self.ahead.extend(tangent);
        let ends = [(start.time.rounded(), initial), (start.time_within(step * start.way), &self.ahead[..])];
        let excused = self.stages.defect::<T>(initial, self.tolerance, |state, error| {
            ends.iter()
                .all(|&(time, values)| error <= NOISE_MARGIN * field.rounding(Quantity::State(state), time, values))
        });
        if excused.log_overshoot < defect.log_overshoot {
            pace.steps_since_check = STEPS_PER_CHECK - 1; // Noise lasts, so the next step looks for it too.
        }
        excused
    }

    /// Returns the worse of the fit's defect and the states'.
    fn fit_watches(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &mut Segment,
        of_states: Defect,
    ) -> Defect {
        let of_watches = self.fit.attempt(field, start, segment, self.tolerance);
        if !of_watches.fails() {
            self.fit.write(segment, self.tolerance);
        }
        if of_watches.log_overshoot > of_states.log_overshoot { of_watches } else { of_states }
    }

    /// Fails if a step shorter than the one just rejected would be of no use.
    #[cold]
    fn check_progress(
        &self,
        field: &mut impl Field,
        start: &Start<'_>,
        pace: &Pace,
        [first_try, rejected]: [f64; 2],
        culprit: Quantity,
    ) -> Result<(), Stall> {
        let rates = self.stages.first_rates();
        let longest = if start.follows_jump { 0.0 } else { pace.longest };
        if let Some(state) = rates.iter().position(|rate| !rate.is_finite()) {
            Err(Stall::Undefined(Quantity::State(state)))
        } else if let Some(state) = (0..rates.len()).find(|&i| rates[i].abs().max(start.values[i].abs()) > LARGEST) {
            Err(Stall::Unbounded(Quantity::State(state)))
        } else if rejected < NEGLIGIBLE {
            Err(Stall::Rough(culprit))
        } else if rejected < f64::EPSILON * longest
            || rejected < longest.max(first_try) / 1024.0
                && turns_on_last_digits(culprit, field, start, rates, rejected)
        {
            // The trouble lies within the rejected step, so an escape need not go far beyond it.
            Err(Stall::Collapsed(culprit, rejected / 4.0))
        } else {
            Ok(())
        }
    }

    /// The root of a watch itself within a bracket of offsets in the segment just proposed, if it has one there.
    pub fn refine_root(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        bracket: [f64; 2],
    ) -> Option<f64> {
        refine::root_within(bracket, |offset| self.fit.value_at(field, start, segment, watch, offset))
    }

    /// Whether the step is far longer than accuracy would allow if the fastest mode had not decayed.
    fn is_held_by_stability<T: Tableau>(&self, start: &Start<'_>) -> bool {
        let threshold = (30.0 * libm::pow(self.tolerance, T::ORDER.recip())).min(0.5 * T::STABILITY_LIMIT);
        self.stages.stiffness::<T>(start) > threshold
    }

    /// Discards the stage that the next step would take over.
    pub fn forget(&mut self) {
        self.stages.forget();
    }

    pub fn looks_stiff(pace: &Pace) -> bool {
        pace.stiff_checks >= 2
    }
}

#[inline(always)]
fn rough_log2(x: f64) -> f64 {
    Pack::splat(x).rough_log2().0[0]
}

/// The step to try, were there room for it.
#[inline]
fn plan(start: &Start<'_>, pace: &Pace) -> f64 {
    if pace.next == 0.0 {
        // A guess that is too short costs a few steps. One that is far too long could hide a watch's detail.
        start.room.min(1.0) / 1024.0
    } else if start.follows_jump && pace.used > 0.0 && pace.used < pace.proposed {
        // Errors scale with the step, so it follows bounces that get ever shorter.
        pace.next.min((4.0 * pace.used).max(pace.proposed / 4.0))
    } else {
        pace.next
    }
}

/// Ends on time, without leaving a sliver for the last step.
#[inline]
fn fit_into(room: f64, step: f64) -> f64 {
    match room {
        _ if room >= 1.5 * step => step,
        _ if room > step => 0.5 * room,
        _ => room,
    }
}

/// Whether a quantity's change over a step comes mostly from the last digits of the time or of a state, as it does at
/// a pole or a discontinuity. No shorter step can resolve that.
fn turns_on_last_digits(
    quantity: Quantity,
    field: &mut impl Field,
    start: &Start<'_>,
    rates: &[f64],
    step: f64,
) -> bool {
    const FEW_ULPS: f64 = 256.0 * f64::EPSILON;
    let mut results = vec![0.0; field.state_count().max(field.watch_count())];
    // Along the tangent, with everything held still that would move by less than this share of itself.
    let [here, moved, held] = [f64::INFINITY, 0.0, FEW_ULPS].map(|least: f64| {
        let advance = |value: f64, rate: f64| {
            let change = rate * step * start.way;
            if change.abs() > least * value.abs() { value + change } else { value }
        };
        let state: Vec<f64> = start.values.iter().zip(rates).map(|(&value, &rate)| advance(value, rate)).collect();
        field.value(quantity, advance(start.time.rounded(), 1.0), &state, &mut results)
    });
    held.is_finite() && (!moved.is_finite() || (held - here).abs() < 0.5 * (moved - here).abs())
}
