//! A very short, straight step across a point at which no method can step.
//!
//! At a jump, at a 0/0, or where a state arrives on zero in finite time, the steps of every method shrink without end.
//! One Euler step crosses such a point. Its error is estimated like that of any step, from how much the rates change
//! along it, plus the [sliver](super::pole) of a rate that is unbounded. If that is too much, the run fails.

use std::sync::Arc;

use super::field::{Field, Quantity};
use super::pole::{Neighbourhood, PoleTest, Sliver, tolerated_share};
use super::rest::RestSearch;
use super::stall::Stall;
use super::stepper::{Start, StepHistory};
use super::tangent::LAST_DIGITS;
use crate::numeric::{Layout, NEGLIGIBLE, Segment, ulp};

/// The factor between the lengths that are tried.
const LENGTH_RATIO: f64 = 16.0;

/// The longest bridge out of a point where the equations are undefined, as a share of an ordinary step. It covers the
/// stretch in which `1 - cos(x)` rounds to zero.
const LONGEST_SHARE: f64 = 1e-7;

/// A state on zero has no size, so its error is measured against what its rate adds up to over an ordinary step. Before
/// the first step that is taken to be this long, which is short in any unit of time.
pub(super) const SHORTEST_HORIZON: f64 = 1e-30;

/// A state that comes to rest does so over its last few digits, so an error of that size is no reason to stop short.
const GOOD_ENOUGH: f64 = 8.0 * LAST_DIGITS;

/// A step that rounding lets move a state may be this many times shorter than the time that the state takes for an ulp:
/// it need only get half way, and below a power of two the ulps are half as wide. Its stages reach further still.
const ALMOST: f64 = 8.0;

/// Singular points are isolated. This many bridges in a row are a whole stretch, which they cannot cover.
const MOST_IN_A_ROW: u32 = 1000;

#[derive(Clone, Debug)]
pub(super) struct Bridge {
    tolerance: f64,
    layout: Arc<Layout>,
    pole_test: PoleTest,
    rest: RestSearch,
    /// The states at the far end, and the rates and the watches there.
    end: Vec<f64>,
    at_end: Vec<f64>,
    /// The rates and the watches at the near end, or just past it where they are undefined.
    at_start: Vec<f64>,
}

/// The largest error of a bridge, relative to the size of its state.
#[derive(Clone, Copy, Debug)]
struct Estimate {
    culprit: Quantity,
    error: f64,
    sliver: Option<Sliver>,
}

/// For how long a state's rate counts toward its size.
#[derive(Clone, Copy, Debug)]
struct Horizons {
    /// For a state that is on zero, or reaches it within the bridge.
    near_zero: f64,
    otherwise: f64,
}

impl Bridge {
    pub fn new(tolerance: f64, counts: [usize; 2]) -> Self {
        let [end, at_end, at_start] = [(); 3].map(|()| Vec::with_capacity(counts[0] + counts[1]));
        let layout = Arc::new(Layout::dense(counts[0], 1, counts[1], 1));
        Self {
            tolerance,
            layout,
            pole_test: PoleTest::with_room(counts),
            rest: RestSearch::new(counts),
            end,
            at_end,
            at_start,
        }
    }

    /// Proposes a bridge for a method that has stalled, or says why there is none.
    #[cold]
    pub fn cross(
        &mut self,
        stall: Stall,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        let (ordinary, shortest) = (history.ordinary_step(), (2.0 * ulp(start.time.rounded())).max(NEGLIGIBLE));
        let mut length = match stall {
            Stall::Collapsed(_, length) => length.max(shortest),
            Stall::Undefined(_) | Stall::NotSmooth(_) => (f64::EPSILON * ordinary).max(shortest),
            Stall::Unbounded(_) | Stall::Pole(_) | Stall::TooSteep(_) => return Err(stall),
        };
        if start.follows_jump {
            history.bridges = 0;
        }
        self.pole_test.tangent.begin(field, start);
        if self.pole_test.tangent.undefined().is_some() && self.flush_to_zero(field, start) {
            self.write(field, start, NEGLIGIBLE, history, segment);
            return Ok(());
        }
        if !matches!(stall, Stall::Collapsed(..)) {
            let room = if field.is_opaque() { start.room } else { f64::INFINITY };
            while !self.follow_tangent(field, start, length) {
                length *= LENGTH_RATIO;
                if length > (LONGEST_SHARE * ordinary).max(LENGTH_RATIO * shortest).min(room) {
                    return Err(stall);
                }
            }
        }
        // Shorter bridges are tried for as long as they do better.
        let strict = Horizons { near_zero: history.longest.max(SHORTEST_HORIZON), otherwise: 0.0 };
        let mut estimate = self.estimate(field, start, length, ordinary, strict);
        while estimate.error > self.tolerance.max(GOOD_ENOUGH) && length > shortest {
            let shorter = (length / LENGTH_RATIO).max(shortest);
            let trial = self.estimate(field, start, shorter, ordinary, strict);
            if trial.error >= estimate.error {
                break;
            }
            (length, estimate) = (shorter, trial);
        }
        // Nothing better can be had, so every state is now measured against an ordinary step.
        let lenient = Horizons { near_zero: ordinary, otherwise: ordinary };
        let mut estimate = self.estimate(field, start, length, ordinary, lenient);
        estimate.sliver.map_or(Ok(()), |sliver| sliver.check(self.tolerance))?;
        // Late in time, a point that the states decide can be placed far more finely than by an ulp of the time.
        if let Stall::Collapsed(_, own_length) = stall
            && own_length < length
            && estimate.error > tolerated_share(self.tolerance)
        {
            length = own_length.max(NEGLIGIBLE);
            estimate = self.estimate(field, start, length, ordinary, lenient);
        }
        if estimate.error > tolerated_share(self.tolerance) || history.bridges >= MOST_IN_A_ROW {
            return Err(stall);
        }
        if let Stall::Collapsed(_, own_length) = stall {
            self.unfreeze(start, own_length);
        }
        self.write(field, start, length, history, segment);
        Ok(())
    }

    /// Replaces a step by a bridge of this length if that meets the tolerance, or as a last resort comes near it.
    /// Otherwise says what stands in the way.
    #[cold]
    pub fn cut_short(
        &mut self,
        length: f64,
        is_last_resort: bool,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) -> Result<(), Stall> {
        self.pole_test.tangent.begin(field, start);
        let horizons = Horizons { near_zero: history.longest, otherwise: 0.0 };
        let estimate = self.estimate(field, start, length, history.longest, horizons);
        if estimate.error > if is_last_resort { tolerated_share(self.tolerance) } else { self.tolerance } {
            estimate.sliver.map_or(Ok(()), |sliver| sliver.check(self.tolerance))?;
            return Err(Stall::Collapsed(estimate.culprit, length));
        }
        self.write(field, start, length, history, segment);
        Ok(())
    }

    /// Replaces a step by a bridge to the [equilibrium](super::rest) that it hovers around, if there is one.
    #[cold]
    pub fn settle(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) {
        // In so short a time the other states follow their tangent to the last digit.
        let length = f64::EPSILON.sqrt() * history.proposed;
        self.pole_test.tangent.begin(field, start);
        self.follow_tangent(field, start, length);
        let Some(rest) = self.rest.find(field, start, history.proposed, self.tolerance) else { return };
        let moved = self.end.iter_mut().zip(rest).zip(start.values).filter(|((_, rest), value)| rest != value);
        moved.for_each(|((end, rest), _)| *end = *rest);
        field.evaluate(start.time_within(length * start.way), &self.end, &mut self.at_end);
        if self.at_start.iter().chain(&self.at_end).all(|value| value.is_finite()) {
            self.write(field, start, length, history, segment);
        }
    }

    /// Where steps have collapsed on the last digit of a state, rounding could hold it there for ever. If such a `step`
    /// would almost move any that the bridge does not, they go on until the first of them has moved.
    fn unfreeze(&mut self, start: &Start<'_>, step: f64) {
        let Self { end, at_start: rates, .. } = self;
        let is_frozen = |end: &[f64], state: usize| end[state] == start.values[state] && end[state] != 0.0;
        let frozen = (0..end.len()).filter(|&state| is_frozen(end, state));
        let soonest = frozen.map(|state| ulp(end[state]) / rates[state].abs()).fold(f64::INFINITY, f64::min);
        for state in (0..end.len()).filter(|_| soonest <= ALMOST * step) {
            if is_frozen(end, state) {
                end[state] += start.way * soonest * rates[state];
            }
        }
    }

    /// A state that has decayed to nothing has lost its sign, and a root of it may then be undefined. Finds the ends of a
    /// bridge that only puts such states on zero, and returns whether all is defined there.
    fn flush_to_zero(&mut self, field: &mut impl Field, start: &Start<'_>) -> bool {
        let flush = |&value: &f64| if value.abs() < NEGLIGIBLE { 0.0 } else { value };
        self.end.clear();
        self.end.extend(start.values[..field.state_count()].iter().map(flush));
        field.evaluate(start.time.rounded(), &self.end, &mut self.at_end);
        self.at_start.clone_from(&self.at_end);
        self.at_end.iter().all(|value| value.is_finite())
    }

    fn estimate(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        length: f64,
        ordinary_step: f64,
        horizons: Horizons,
    ) -> Estimate {
        let undefined = self.pole_test.tangent.undefined();
        if let (false, Some(culprit)) = (self.follow_tangent(field, start, length), undefined) {
            return Estimate { culprit, error: f64::INFINITY, sliver: None };
        }
        let end = &self.end;
        let horizon =
            |state: usize| match start.values[state] == 0.0 || end[state] * start.values[state].signum() <= 0.0 {
                true => horizons.near_zero,
                false => horizons.otherwise,
            };
        let around = Neighbourhood {
            unresolved: length,
            ordinary_step,
            looks_behind: undefined.is_none() && !start.follows_jump,
        };
        let sliver = self.pole_test.largest_sliver(field, start, around, None, horizon);
        let (mut culprit, mut error) =
            sliver.map_or((Quantity::State(0), 0.0), |sliver| (sliver.quantity, sliver.share));

        // What the last digits of its arguments do to a rate is rounding error, and not the error of this step.
        self.pole_test.tangent.sample_coarsely(field, start, length, LAST_DIGITS);
        for state in 0..field.state_count() {
            let (first, last, coarse) = (self.at_start[state], self.at_end[state], self.pole_test.tangent.there[state]);
            // A rate that ends within the bridge does so at a switch, or fails the next step.
            let last = [last, coarse].into_iter().find(|rate| rate.is_finite()).unwrap_or(0.0);
            let size = start.values[state].abs() + horizon(state) * first.abs().max(last.abs());
            let change = (last - first).abs().min((coarse - first).abs());
            let share = length * change / (size + NEGLIGIBLE / self.tolerance);
            if share > error {
                (culprit, error) = (Quantity::State(state), share);
            }
        }
        Estimate { culprit, error, sliver }
    }

    /// Finds both ends of a bridge. Returns whether all is finite there.
    fn follow_tangent(&mut self, field: &mut impl Field, start: &Start<'_>, length: f64) -> bool {
        let tangent = &mut self.pole_test.tangent;
        self.at_start.clone_from(&tangent.here);
        if tangent.undefined().is_some() {
            tangent.sample(field, start, 0.5 * length);
            fill_undefined(&mut self.at_start, &tangent.there);
        }
        tangent.sample(field, start, length);
        self.at_end.clone_from(&tangent.there);
        let advance = |(value, rate): (&f64, &f64)| value + length * start.way * rate;
        self.end.clear();
        self.end.extend(start.values[..field.state_count()].iter().zip(&self.at_start).map(advance));
        self.stop_at_rest(field, start, length);
        self.at_start.iter().chain(&self.at_end).all(|value| value.is_finite())
    }

    /// A state that would be sent back, as under `x' = -cbrt(x)`, or that has no rate beyond, as under `x' = -sqrt(x)`,
    /// ends the bridge at the value where it comes to rest.
    fn stop_at_rest(&mut self, field: &mut impl Field, start: &Start<'_>, length: f64) {
        let (tangent, mut has_stopped) = (&mut self.pole_test.tangent, false);
        for state in 0..self.end.len() {
            let (value, slope, rate) = (start.values[state], tangent.slopes[state], self.at_end[state]);
            if slope == 0.0 || rate * slope.signum() > 0.0 {
                continue;
            }
            // Floats crowd toward zero, where bisection would never arrive.
            let passes_zero = if value == 0.0 { rate.is_nan() } else { self.end[state] * value.signum() <= 0.0 };
            let rest = match passes_zero {
                true => (!rate.is_nan() || tangent.stays_on_zero(field, start, state, length)).then_some(0.0),
                false => tangent.equilibrium(field, start, state, length),
            };
            if let Some(rest) = rest {
                (self.end[state], has_stopped) = (rest, true);
            }
        }
        if has_stopped {
            field.evaluate(start.time_within(length * start.way), &self.end, &mut tangent.there);
            let states = self.end.len();
            fill_undefined(&mut self.at_end[..states], &tangent.there);
            self.at_end[states..].copy_from_slice(&tangent.there[states..]);
        }
    }

    /// Writes the bridge that was last followed.
    fn write(
        &mut self,
        field: &impl Field,
        start: &Start<'_>,
        length: f64,
        history: &mut StepHistory,
        segment: &mut Segment,
    ) {
        let states = field.state_count();
        segment.adopt(&self.layout, self.layout.row_count());
        (segment.scale, segment.length) = (length * start.way, 1.0);
        segment.write_states(|state| [start.values[state], self.end[state] - start.values[state]]);
        segment.write_watches(|watch| match (self.at_start[states + watch], self.at_end[states + watch]) {
            // An opaque function may jump anywhere within the bridge, and only at the end is it sure to have done so.
            (first, last) if field.is_opaque() && first != 0.0 && last * first.signum() < 0.0 => [first, -first],
            (first, last) if last.is_finite() => [first, last - first],
            // It fails the next step, unless a switch comes first.
            (first, _) => [first, 0.0],
        });
        history.longest_used = history.ordinary_step();
        // Steps now grow away from the point, so the long ones before it say nothing about a collapse.
        (history.proposed, history.longest, history.next) = (length, length, length);
        history.bridges += 1;
    }
}

/// Replaces each value that is not finite by its stand-in.
fn fill_undefined(values: &mut [f64], stand_ins: &[f64]) {
    values.iter_mut().zip(stand_ins).filter(|(value, _)| !value.is_finite()).for_each(|(value, &other)| *value = other);
}
