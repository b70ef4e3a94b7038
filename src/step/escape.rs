//! A very short first-order step across a point where the motion is continuous but not smooth.
//!
//! `if(h > 0, sqrt(h), 0)` has no Taylor series at its switch, and steps shrink geometrically on the way there. Once
//! they are at the level of rounding, one Euler step crosses the point with no error that matters. That is only done
//! where everything stays bounded: a pole is a failure.

use std::sync::Arc;

use super::field::Field;
use super::stall::Stall;
use super::stepper::{Start, StepHistory, Stepper};
use crate::numeric::{Layout, NEGLIGIBLE, Segment, ulp};

/// A collapsed step is about a fifth of the distance to the singular point, so this many are sure to cross it.
const OVERSHOOT: f64 = 8.0;

/// A function is bounded if it is hardly larger here than this many escape steps back.
const LOOK_BACK: f64 = 1024.0;

/// Singular points are isolated. This many in a row are a stretch without a series, which Euler steps cannot cover.
const MOST_IN_A_ROW: u32 = 10_000;

/// A method, and the escape step for where it stalls.
#[derive(Clone, Debug)]
pub(crate) struct WithEscape<S> {
    pub method: S,
    escape: Escape,
}

impl<S> WithEscape<S> {
    pub fn new(method: S) -> Self {
        Self { method, escape: Escape::default() }
    }
}

impl<F: Field, S: Stepper<F>> Stepper<F> for WithEscape<S> {
    #[inline]
    fn propose(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        match self.method.propose(field, start, history, segment) {
            Ok(()) => history.fallback_steps = 0,
            Err(stall) => self.escape.propose(stall, field, start, history, segment)?,
        }
        Ok(())
    }

    fn is_stiff(&self, field: &F, history: &StepHistory, segment: &Segment) -> bool {
        self.method.is_stiff(field, history, segment)
    }

    fn refine_root(
        &mut self,
        field: &mut F,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        bracket: [f64; 2],
    ) -> Option<f64> {
        self.method.refine_root(field, start, segment, watch, bracket)
    }
}

#[derive(Clone, Debug, Default)]
struct Escape {
    layout: Option<Arc<Layout>>,
    state: Vec<f64>,
    /// The rates and then the watches, at the start and at another point.
    here: Vec<f64>,
    there: Vec<f64>,
}

impl Escape {
    /// Proposes the step, or hands back the stall.
    #[cold]
    fn propose(
        &mut self,
        stall: Stall,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        self.here.clear();
        self.here.resize(field.state_count() + field.watch_count(), 0.0);
        self.sample(field, start, 0.0);
        self.here.copy_from_slice(&self.there);
        let step = match stall {
            _ if !self.here.iter().all(|value| value.is_finite()) => None,
            Stall::Undefined(_) | Stall::Unbounded(_) => None,
            Stall::NotSmooth(_) => self.longest_exact_step(field, start, history),
            Stall::Collapsed(_, step) => self.is_bounded(field, start, OVERSHOOT * step).then_some(OVERSHOOT * step),
        };
        let in_a_row = if start.follows_jump { 0 } else { history.fallback_steps };
        let step = step.filter(|_| in_a_row < MOST_IN_A_ROW).ok_or(stall)?;
        history.fallback_steps = in_a_row + 1;
        self.sample(field, start, step);
        if self.state.iter().zip(start.values).any(|(there, here)| there * here.signum() < 0.0) {
            self.stop_on_zero(field, start, step);
        }
        self.write(field, start, step, segment);
        if field.is_opaque() {
            self.postpone_crossings(segment);
        }
        // Steps now grow away from the point, so the long ones before it say nothing about a collapse.
        (history.proposed, history.longest) = (step, step);
        Ok(())
    }

    /// Evaluates everything on the tangent, `duration` along the run.
    fn sample(&mut self, field: &mut impl Field, start: &Start<'_>, duration: f64) {
        let (states, duration) = (field.state_count(), duration * start.way);
        self.state.clear();
        self.state.extend(start.values[..states].iter().zip(&self.here).map(|(value, rate)| value + duration * rate));
        self.there.resize(self.here.len(), 0.0);
        let time = start.time.plus(duration).rounded();
        field.rates(time, &self.state, &mut self.there[..states]);
        field.watches(time, &self.state, &mut self.there[states..]);
    }

    /// A state that would pass zero ends the step there, if it would be sent back, as under `x' = -cbrt(x)`, or if it
    /// has no rate beyond and rests there, as under `x' = -sqrt(x)`.
    fn stop_on_zero(&mut self, field: &mut impl Field, start: &Start<'_>, step: f64) {
        let (states, time) = (field.state_count(), start.time.plus(step * start.way).rounded());
        let passes = |i: usize| start.values[i] != 0.0 && self.state[i] * start.values[i].signum() < 0.0;
        let on_zero: Vec<f64> = (0..states).map(|i| if passes(i) { 0.0 } else { self.state[i] }).collect();
        let mut rates = vec![0.0; states];
        field.rates(time, &on_zero, &mut rates);
        for i in 0..states {
            if self.there[i] * self.here[i].signum() < 0.0 || self.there[i].is_nan() && rates[i] == 0.0 {
                self.state[i] = on_zero[i];
            }
        }
        field.watches(time, &self.state, &mut self.there[states..]);
    }

    fn is_bounded(&mut self, field: &mut impl Field, start: &Start<'_>, step: f64) -> bool {
        // Two points, because a function may happen to pass through zero at one.
        self.sample(field, start, -2.0 * LOOK_BACK * step);
        let farther = self.there.clone();
        self.sample(field, start, -LOOK_BACK * step);
        let has_grown = |i: usize| self.here[i].abs() > 1.05 * self.there[i].abs().max(farther[i].abs());
        // Growth on a straight line, as of a function that has just left zero, is no sign of a pole.
        let is_straight = |i: usize| (self.here[i] - self.there[i]).abs() <= 1.5 * (self.there[i] - farther[i]).abs();
        (0..self.here.len()).all(|i| !has_grown(i) || is_straight(i))
    }

    /// The longest step from a singular point whose error is below rounding.
    fn longest_exact_step(&mut self, field: &mut impl Field, start: &Start<'_>, history: &StepHistory) -> Option<f64> {
        let (states, resolution) = (field.state_count(), ulp(start.time.rounded()));
        let last_step = if history.proposed > 0.0 { history.proposed } else { 1.0 };
        let mut step = (f64::EPSILON.sqrt() * last_step).max(4.0 * resolution);
        while step > NEGLIGIBLE {
            self.sample(field, start, step);
            let error = |i: usize| step * (self.there[i] - self.here[i]).abs();
            let is_exact = (0..states).all(|i| error(i) <= f64::EPSILON * self.state[i].abs() + NEGLIGIBLE);
            // The equations see time no finer than this, so a shorter step would be no better.
            let is_shortest = step <= 4.0 * resolution;
            if (is_exact || is_shortest) && self.there.iter().all(|value| value.is_finite()) {
                return Some(step);
            }
            step = if is_shortest { 0.0 } else { (step / 16.0).max(2.0 * resolution) };
        }
        None
    }

    fn write(&mut self, field: &impl Field, start: &Start<'_>, step: f64, segment: &mut Segment) {
        let states = field.state_count();
        let layout = self.layout.get_or_insert_with(|| Arc::new(Layout::dense(states, 1, field.watch_count(), 1)));
        segment.adopt(layout, layout.row_count());
        (segment.scale, segment.length, segment.relative_error) = (step * start.way, 1.0, f64::EPSILON);
        segment.write_states(|i| [start.values[i], self.state[i] - start.values[i]]);
        segment.write_watches(|i| {
            let change = self.there[states + i] - self.here[states + i];
            // A function that is undefined at the far end fails the next step, unless a switch comes first.
            [self.here[states + i], if change.is_finite() { change } else { 0.0 }]
        });
    }

    /// Moves each crossing in the step just proposed to its end. An opaque function may jump anywhere within the
    /// step, and only at the end is it sure to have done so.
    fn postpone_crossings(&self, segment: &mut Segment) {
        let (here, there) = (&self.here[self.state.len()..], &self.there[self.state.len()..]);
        segment.write_watches(|i| match there[i] - here[i] {
            _ if here[i] != 0.0 && there[i] * here[i].signum() < 0.0 => [here[i], -here[i]],
            change => [here[i], if change.is_finite() { change } else { 0.0 }],
        });
    }
}
