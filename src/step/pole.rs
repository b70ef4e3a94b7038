//! The one test for poles, for every method and for switches.
//!
//! Near a singular point a function goes as a constant plus `distance^-p`. Samples at distances that grow by a fixed
//! ratio give the exponent `p`, whatever the constant. A rate with `p <= 0` is bounded, and one with `p >= 1` has no
//! integral. In between, the run may pass if the sliver that no step can resolve adds up to little enough.

use super::field::{Field, Quantity};
use super::stall::Stall;
use super::stepper::{COLLAPSE_RATIO, Start, StepHistory};
use super::tangent::{LAST_DIGITS, Tangent};
use crate::numeric::Time;

/// The ratio of the distances of successive samples.
const SPACING: f64 = 8.0;

/// Four samples give two exponents, which must agree. More are taken where there is room, because the singular point
/// may be many times the nearest distance away.
const FEWEST_SAMPLES: usize = 4;
const MOST_SAMPLES: usize = 9;

/// Two exponents agree if they differ by less than this share.
const AGREEMENT: f64 = 0.2;

/// Exponents below the first count as bounded, which a logarithm is for all practical purposes. Those above the second
/// count as 1. The margins cover the bias from not knowing exactly where the singular point is.
const INTEGRABLE_EXPONENTS: [f64; 2] = [0.05, 0.95];

/// A difference within this multiple of its rounding error is noise, which near a 0/0 also grows as a power.
const NOISE_MARGIN: f64 = 4.0;

/// A pole stands out from its rounding error in proportion to the distance, which is tested this many times as far away.
/// A near miss does not: passing the centre of `-r/|r|` by a few ulps, the force across the path also grows as `1/|r|`.
const FAR_AWAY: f64 = 4096.0;

/// A step that moves a value by less than this share of it is tested for a pole. That leaves several steps in which to
/// see one, before the distance to it is lost in rounding.
const SUSPECT_MOVE: f64 = 1024.0 * f64::EPSILON;

/// The share of a state that may be lost at a singular point, however tight the tolerance. It lets `(t - 1)^-0.3` pass,
/// where the last ulp before the point holds about that much.
const ALWAYS_TOLERATED: f64 = 1e-11;

/// The part of an unbounded function that lies within a short time of its singular point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sliver {
    pub quantity: Quantity,
    /// Its integral, as a share of the state. Infinite at a pole.
    pub share: f64,
}

impl Sliver {
    /// Fails if the sliver cannot be skipped.
    pub fn check(self, tolerance: f64) -> Result<(), Stall> {
        match self.share {
            share if share <= tolerated_share(tolerance) => Ok(()),
            f64::INFINITY => Err(Stall::Pole(self.quantity)),
            _ => Err(Stall::TooSteep(self.quantity)),
        }
    }
}

/// The error allowed at a singular point where the tolerance itself is out of reach.
pub(super) fn tolerated_share(tolerance: f64) -> f64 {
    tolerance.max(ALWAYS_TOLERATED)
}

/// The neighbourhood of a start in which to look.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbourhood {
    /// The duration that no step can resolve.
    pub unresolved: f64,
    /// The length of an ordinary step. Samples keep well within it.
    pub ordinary_step: f64,
    /// Whether the run came here along these equations, so that what lies behind counts too.
    pub looks_behind: bool,
}

impl Neighbourhood {
    fn new(start: &Start<'_>, history: &StepHistory, unresolved: f64) -> Self {
        Self { unresolved, ordinary_step: history.ordinary_step(), looks_behind: !start.follows_jump }
    }
}

/// Whether a step is short enough to be next to a pole. Late in time it can be so without having shrunk by much.
#[inline]
pub(super) fn is_suspect(start: &Start<'_>, history: &StepHistory, step: f64) -> bool {
    !start.follows_jump && step < history.longest / COLLAPSE_RATIO || is_short_for_clock(start.time, step)
}

#[inline]
pub(super) fn is_short_for_clock(time: Time, step: f64) -> bool {
    step < SUSPECT_MOVE * time.rounded().abs()
}

/// The test, with its working space.
#[derive(Clone, Debug, Default)]
pub(crate) struct PoleTest {
    tolerance: f64,
    pub(super) tangent: Tangent,
    /// The rates and the watches at each distance in turn.
    samples: Vec<f64>,
}

impl PoleTest {
    /// A healthy run makes this test now and then too, so the room for it is made here, and not in a step.
    pub(super) fn with_room(counts: [usize; 2]) -> Self {
        let samples = Vec::with_capacity(MOST_SAMPLES * (counts[0] + counts[1]));
        Self { tangent: Tangent::with_room(counts), samples, ..Self::default() }
    }

    pub(crate) fn new(tolerance: f64) -> Self {
        Self { tolerance, ..Self::default() }
    }

    /// Fails if a rate or a watch is unbounded at the start, and too much of it lies within a time that was `skipped`.
    pub(crate) fn check(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        skipped: f64,
    ) -> Result<(), Stall> {
        self.sliver_near(field, start, history, skipped).map_or(Ok(()), |sliver| sliver.check(self.tolerance))
    }

    /// Fails if the quantity that holds a step so short has a pole close by. A step near enough to cross a pole would
    /// take it for rounding error, so a method asks this of every step that [is suspect](is_suspect).
    #[cold]
    pub(super) fn check_culprit(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        culprit: Quantity,
        step: f64,
    ) -> Result<(), Stall> {
        self.tangent.begin(field, start);
        if !self.tangent.turns_on_small_moves(field, start, culprit, step, SUSPECT_MOVE) {
            return Ok(());
        }
        let around = Neighbourhood::new(start, history, step);
        match self.largest_sliver(field, start, around, Some(culprit), |_| around.ordinary_step) {
            Some(Sliver { quantity, share: f64::INFINITY }) => Err(Stall::Pole(quantity)),
            _ => Ok(()),
        }
    }

    /// Whether no step shorter than this could resolve any more of a quantity.
    #[cold]
    pub(super) fn is_unresolvable(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        quantity: Quantity,
        step: f64,
    ) -> bool {
        self.tangent.begin(field, start);
        self.tangent.turns_on_small_moves(field, start, quantity, step, LAST_DIGITS)
    }

    /// The largest sliver that lies within about a step of the start, if anything is unbounded there.
    pub(super) fn sliver_near(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        history: &StepHistory,
        step: f64,
    ) -> Option<Sliver> {
        let around = Neighbourhood::new(start, history, step);
        self.tangent.begin(field, start);
        self.largest_sliver(field, start, around, None, |_| around.ordinary_step)
    }

    /// The largest sliver along the tangent, of `only` one quantity or of all. Each is measured against its state, plus what the rate adds up to within
    /// the `horizon` of that state.
    pub(super) fn largest_sliver(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        around: Neighbourhood,
        only: Option<Quantity>,
        horizon: impl Fn(usize) -> f64,
    ) -> Option<Sliver> {
        let (states, count) = (field.state_count(), self.tangent.here.len());
        let distance = |sample: usize| around.unresolved * SPACING.powi(sample as i32 + 1);
        let mut largest: Option<Sliver> = None;
        for (side, room) in [(1.0, start.room), (-1.0, if around.looks_behind { f64::INFINITY } else { 0.0 })] {
            let is_local =
                |sample: usize| sample < FEWEST_SAMPLES || SPACING * distance(sample + 1) < around.ordinary_step;
            self.samples.clear();
            for sample in (0..MOST_SAMPLES).take_while(|&sample| is_local(sample) && distance(sample) < room) {
                self.tangent.sample(field, start, side * distance(sample));
                self.samples.extend_from_slice(&self.tangent.there);
            }
            for place in (0..count).filter(|&place| only.is_none_or(|quantity| quantity.place(states) == place)) {
                let Some(PowerLaw { sample, exponent, height }) = PowerLaw::fit(&self.samples, place, count) else {
                    continue;
                };
                let (quantity, distance) = (Quantity::at(place, states), distance(sample));
                let mut is_within_rounding = |further: f64, margin: f64| {
                    self.tangent.sample(field, start, side * distance * further);
                    let rounding = field.rounding(quantity, self.tangent.time, &self.tangent.state);
                    height * further.powf(-exponent) <= margin * rounding
                };
                let has_room = distance * FAR_AWAY < room.min(around.ordinary_step);
                if is_within_rounding(1.0, NOISE_MARGIN)
                    || has_room && is_within_rounding(FAR_AWAY, 0.5 * FAR_AWAY * NOISE_MARGIN)
                {
                    continue;
                }
                let integral = |to: f64| height * distance * (to / distance).powf(1.0 - exponent) / (1.0 - exponent);
                let share = match quantity {
                    Quantity::State(state) if exponent < INTEGRABLE_EXPONENTS[1] => {
                        integral(around.unresolved) / (start.values[state].abs() + integral(horizon(state)))
                    }
                    _ => f64::INFINITY,
                };
                if largest.is_none_or(|largest| share > largest.share) {
                    largest = Some(Sliver { quantity, share });
                }
            }
        }
        largest
    }
}

/// A function that grows without bound toward the start: a constant plus `height` at one sample, which falls off with
/// the distance to the power of `exponent`.
struct PowerLaw {
    sample: usize,
    exponent: f64,
    height: f64,
}

impl PowerLaw {
    /// The nearest such law in the function at one place of the samples, which hold `count` functions.
    fn fit(samples: &[f64], place: usize, count: usize) -> Option<Self> {
        let difference = |sample: usize| samples[sample * count + place] - samples[(sample + 1) * count + place];
        let exponent = |sample: usize| (difference(sample) / difference(sample + 1)).log(SPACING);
        (0..(samples.len() / count + 1).saturating_sub(FEWEST_SAMPLES)).find_map(|sample| {
            let (near, far) = (exponent(sample), exponent(sample + 1));
            let height = difference(sample).abs() / (1.0 - SPACING.powf(-far));
            let is_law = far > INTEGRABLE_EXPONENTS[0] && (near - far).abs() < AGREEMENT * far;
            is_law.then_some(Self { sample, exponent: far, height })
        })
    }
}
