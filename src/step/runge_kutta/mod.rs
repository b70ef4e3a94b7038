//! Dormand and Prince's Runge-Kutta methods, which need only to evaluate a system at a point.
//!
//! A step is tried, and tried again shorter, until both its [`stages`] and the [`fit`] of every watch along its dense
//! output meet the tolerance. Each is measured against its own size, so no unit enters, and an error that is only the
//! system's own rounding is excused. No stage is carried from one step to the next: whatever an event, a callback or a
//! contact has changed in between, a step depends on nothing but its [`Start`] and the [`Pace`].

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

/// Noise can hold the step down without ever failing one, so it is also looked for once in this many steps.
const STEPS_PER_NOISE_CHECK: u32 = 32;

/// Beyond this, the sums of the stages overflow however short the step.
const LARGEST: f64 = f64::MAX / 4096.0;

/// How badly an attempt did, and what is to blame.
#[derive(Clone, Copy, Debug)]
struct Defect {
    culprit: Quantity,
    /// The base-2 logarithm of the step over the longest that would pass.
    log_overshoot: f64,
}

impl Defect {
    const NONE: Self = Self { culprit: Quantity::State(0), log_overshoot: f64::NEG_INFINITY };

    /// `excess` is 1 at the tolerance, and grows as this `power` of the step.
    #[inline]
    fn new(culprit: Quantity, excess: f64, power: f64) -> Self {
        Self { culprit, log_overshoot: Pack::splat(excess).rough_log2().0[0] * power.recip() }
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
        self.stages.begin(field, start);
        if field.watch_count() > 0 {
            self.fit.begin(field, start).map_err(Stall::Undefined)?;
        }
        let planned = plan(start, pace).min(self.max_step);
        let first_try = fit_into(start.room, planned);
        pace.steps_since_noise_check = (pace.steps_since_noise_check % STEPS_PER_NOISE_CHECK) + 1;
        let checks_noise = pace.steps_since_noise_check == STEPS_PER_NOISE_CHECK;

        let mut step = first_try;
        let defect = loop {
            let defect = self.attempt::<T>(field, start, step, checks_noise, segment);
            if !defect.fails() {
                break defect;
            }
            pace.next = step;
            self.check_progress(field, start, pace, [first_try, step], defect.culprit)?;
            step *= defect.factor();
        };
        pace.next = match defect.factor() {
            factor if step < first_try => step * factor.min(1.0),
            // A step that was cut short to end on time says nothing against the one that was planned.
            factor if factor > 1.0 => planned.max(step * factor),
            factor => step * factor,
        };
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

    /// Tries a step, and writes it to the segment unless it fails.
    #[inline]
    fn attempt<T: Tableau>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        step: f64,
        checks_noise: bool,
        segment: &mut Segment,
    ) -> Defect {
        let initial = &start.values[..field.state_count()];
        self.stages.attempt::<T>(field, start, step);
        let mut defect = self.stages.defect::<T>(initial, self.tolerance, |_, _| false);
        if defect.fails() || checks_noise && defect.is_near_limit() {
            defect = self.stages.defect::<T>(initial, self.tolerance, |state, error| {
                error <= NOISE_MARGIN * field.rounding(Quantity::State(state), start.time.rounded(), initial)
            });
        }
        if defect.fails() {
            return defect;
        }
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
        self.stages.write_chord(initial, segment);
        defect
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

    /// Whether the step just proposed is far longer than accuracy would allow if the fastest mode were alive.
    pub fn looks_stiff(&self) -> bool {
        fn by<T: Tableau>(stages: &Stages, tolerance: f64) -> bool {
            stages.stiffness::<T>(tolerance) > (30.0 * tolerance.powf(T::ORDER.recip())).min(0.5 * T::STABILITY_LIMIT)
        }
        match self.method {
            Method::Dopri5 => by::<Dopri5>(&self.stages, self.tolerance),
            _ => by::<Dop853>(&self.stages, self.tolerance),
        }
    }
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
