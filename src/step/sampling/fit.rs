//! Polynomials for the watches, fitted along the dense output at Chebyshev nodes.
//!
//! The last Chebyshev coefficients show how good a fit is, and a poor one shortens the step. So a watch limits the step
//! as a state does, and free flight, which the method integrates exactly, cannot step over a wave in the ground. One
//! more sample, off the nodes, guards against a function that only looks like a polynomial on them.

use std::sync::LazyLock;

use super::control::ErrorEstimate;
use crate::numeric::{NEGLIGIBLE, Segment, rough_log2};
use crate::step::field::{Field, Quantity};
use crate::step::stepper::Start;

pub(super) const DEGREE: usize = 16;
const NODES: usize = DEGREE + 1;

/// The place of the sample that checks a fit: an irrational share of the step, about midway between two nodes.
const CHECKED_AT: f64 = 0.451_583_705_289_454_7;

/// However loose the tolerance, watches are fitted this well: it may cost accuracy, but never an event.
pub(super) const LOOSEST_TOLERANCE: f64 = 1e-9;

/// Coefficients within this multiple of a watch's rounding error are noise, which no shorter step would lessen.
const NOISE_MARGIN: f64 = 4.0;

/// The weight of the miss at [`CHECKED_AT`] beside the last coefficients. Noise shows several times as strongly in one
/// sample as in a coefficient.
const CHECK_WEIGHT: f64 = 0.25;

/// The error of a fit is stated as this multiple of its last coefficients, to cover all those that were left out.
const TAIL_MARGIN: f64 = 8.0;

/// `COSINES[j]` is `cos(j pi / DEGREE)`, for a whole turn.
static COSINES: LazyLock<[f64; 2 * DEGREE]> = LazyLock::new(|| {
    let quarter = |j: usize| libm::sin((DEGREE as f64 / 2.0 - j as f64) * std::f64::consts::PI / DEGREE as f64);
    std::array::from_fn(|j| quarter(j.min(2 * DEGREE - j)))
});

/// Row `k` holds the coefficients in `x` of the Chebyshev polynomial `T_k(1 - 2 x)`.
pub(in crate::step) const CHEBYSHEV_POWERS: [[f64; NODES]; NODES] = {
    let mut table = [[0.0; NODES]; NODES];
    (table[0][0], table[1][0], table[1][1]) = (1.0, 1.0, -2.0);
    let mut k = 2;
    while k < NODES {
        table[k][0] = 1.0;
        let mut power = 1;
        while power <= k {
            table[k][power] = 2.0 * table[k - 1][power] - 4.0 * table[k - 1][power - 1] - table[k - 2][power];
            power += 1;
        }
        k += 1;
    }
    table
};

/// Each Chebyshev polynomial at [`CHECKED_AT`].
const AT_CHECK: [f64; NODES] = {
    let mut values = [1.0; NODES];
    values[1] = 1.0 - 2.0 * CHECKED_AT;
    let mut k = 2;
    while k < NODES {
        values[k] = 2.0 * values[1] * values[k - 1] - values[k - 2];
        k += 1;
    }
    values
};

#[derive(Clone, Debug, Default)]
pub(super) struct Fit {
    /// Each watch's values at the nodes, and last at [`CHECKED_AT`].
    samples: Vec<[f64; NODES + 1]>,
    series: Vec<Series>,
    state: Vec<f64>,
    watches: Vec<f64>,
}

/// A watch's change since the start of the step, as a Chebyshev series.
#[derive(Clone, Copy, Debug, Default)]
struct Series {
    coefficients: [f64; NODES],
    /// The error, from the last coefficients and from the check.
    tail: f64,
    /// The largest value, and the largest change.
    size: f64,
    variation: f64,
    /// How far the samples go past zero, from the side of the first. Negative if none reaches it.
    depth: f64,
}

impl Series {
    /// Interpolates every `STRIDE`th sample.
    fn through<const STRIDE: usize>(samples: &[f64; NODES + 1]) -> Self {
        let (degree, cosines) = (DEGREE / STRIDE, &*COSINES);
        let mut series = Self { size: samples[0].abs(), depth: f64::NEG_INFINITY, ..Self::default() };
        for node in (STRIDE..NODES).step_by(STRIDE) {
            let change = samples[node] - samples[0];
            series.size = series.size.max(samples[node].abs());
            series.variation = series.variation.max(change.abs());
            series.depth = series.depth.max(-samples[node] * samples[0].signum());
            let weight = change * if node == DEGREE { 1.0 } else { 2.0 } / degree as f64;
            for (k, coefficient) in series.coefficients[..=degree].iter_mut().enumerate() {
                *coefficient += weight * cosines[k * node % (2 * DEGREE)];
            }
        }
        series.coefficients[0] *= 0.5;
        series.coefficients[degree] *= 0.5;
        let checked: f64 = series.coefficients[..=degree].iter().zip(AT_CHECK).map(|(a, b)| a * b).sum();
        let miss = CHECK_WEIGHT * (samples[NODES] - samples[0] - checked).abs();
        series.tail = series.coefficients[degree - 1].abs().max(series.coefficients[degree].abs()).max(miss);
        series
    }

    /// The sign of a watch that begins at `initial`. One that begins within the error of the fit takes the sign of its slope,
    /// if that carries it further than the error: a hop is about as high as the square of its slope.
    fn first_side(&self, initial: f64) -> Option<f64> {
        if initial.abs() > LOOSEST_TOLERANCE * self.size {
            return Some(initial.signum());
        }
        let slopes =
            self.coefficients.iter().zip(&CHEBYSHEV_POWERS).map(|(coefficient, powers)| coefficient * powers[1]);
        let slope = slopes.sum::<f64>() / self.size;
        (slope * slope > LOOSEST_TOLERANCE).then_some(slope.signum())
    }

    /// The coefficients in the offset, and their error per unit of offset. The constant term is exactly `initial`, so
    /// that the smallest hop from zero keeps its relative accuracy.
    fn polynomial(&self, initial: f64, tolerance: f64) -> ([f64; NODES], f64) {
        let is_significant = |coefficient: &f64| coefficient.abs() > 2.0 * f64::EPSILON * self.size;
        let degree = self.coefficients.iter().rposition(is_significant).unwrap_or(0).max(1);
        let mut polynomial = [0.0; NODES];
        for (coefficient, powers) in self.coefficients[..=degree].iter().zip(&CHEBYSHEV_POWERS).rev() {
            polynomial.iter_mut().zip(powers).for_each(|(sum, power)| *sum += coefficient * power);
        }
        polynomial[0] = initial;
        // At the ends, the slope of a Chebyshev polynomial is the square of its degree.
        let rounding = 4.0 * f64::EPSILON * ((degree + 1) * (degree + 1)) as f64;
        (polynomial, TAIL_MARGIN * self.tail + (rounding + tolerance) * self.variation)
    }
}

impl Fit {
    /// Evaluates the watches at the start, which serves every attempt. Fails with one that is undefined there.
    pub fn begin(&mut self, field: &mut impl Field, start: &Start<'_>) -> Result<(), Quantity> {
        let count = field.watch_count();
        self.samples.resize(count, [0.0; NODES + 1]);
        self.series.resize(count, Series::default());
        self.watches.resize(count, 0.0);
        self.state.clear();
        self.state.extend_from_slice(&start.values[..field.state_count()]);
        self.sample(field, start.time.rounded(), 0)
    }

    /// Fits every watch along the segment's states, and returns the worst fit.
    pub fn attempt(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        tolerance: f64,
    ) -> ErrorEstimate {
        let tolerance = tolerance.min(LOOSEST_TOLERANCE);
        let excess = |series: &Series| series.tail / (tolerance * series.size + NEGLIGIBLE);
        let time = self.move_to(start, segment, CHECKED_AT);
        // Where the states limit the step, every second node is mostly enough.
        if let Err(undefined) = self.sample(field, time, NODES).and_then(|()| self.fit::<2>(field, start, segment, 2)) {
            return ErrorEstimate::undefined(undefined);
        }
        if self.series.iter().all(|series| excess(series) <= 1.0) {
            return ErrorEstimate::NONE;
        }
        if let Err(undefined) = self.fit::<1>(field, start, segment, 1) {
            return ErrorEstimate::undefined(undefined);
        }
        let mut worst = ErrorEstimate::NONE;
        for watch in 0..self.series.len() {
            let estimate = ErrorEstimate::new(
                Quantity::Watch(watch),
                rough_log2(excess(&self.series[watch])),
                (DEGREE - 1) as f64,
            );
            let limits_step = estimate.log_overshoot > worst.log_overshoot;
            if limits_step && !(estimate.is_near_limit() && self.is_noise(field, start, segment, watch)) {
                worst = estimate;
            }
        }
        worst
    }

    /// Samples every second node from the `first`, and interpolates every `STRIDE`th.
    fn fit<const STRIDE: usize>(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        first: usize,
    ) -> Result<(), Quantity> {
        for node in (first..NODES).step_by(2) {
            let time = self.move_to(start, segment, 0.5 - 0.5 * COSINES[node]);
            self.sample(field, time, node)?;
        }
        for (series, samples) in self.series.iter_mut().zip(&self.samples) {
            *series = Series::through::<STRIDE>(samples);
        }
        Ok(())
    }

    /// Sets the state to that at an offset, and returns the time there.
    fn move_to(&mut self, start: &Start<'_>, segment: &Segment, offset: f64) -> f64 {
        segment.write_state(offset, &mut self.state);
        start.time_within(offset * segment.scale)
    }

    /// One watch at an offset.
    pub fn value_at(
        &mut self,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        watch: usize,
        offset: f64,
    ) -> f64 {
        self.state.resize(field.state_count(), 0.0);
        self.watches.resize(field.watch_count(), 0.0);
        let time = self.move_to(start, segment, offset);
        field.watches(time, &self.state, &mut self.watches);
        self.watches[watch]
    }

    fn sample(&mut self, field: &mut impl Field, time: f64, node: usize) -> Result<(), Quantity> {
        field.watches(time, &self.state, &mut self.watches);
        self.samples.iter_mut().zip(&self.watches).for_each(|(samples, &value)| samples[node] = value);
        self.watches.iter().position(|value| !value.is_finite()).map_or(Ok(()), |watch| Err(Quantity::Watch(watch)))
    }

    /// Two places must agree, because rounding error is as large as anything right beside a pole.
    fn is_noise(&mut self, field: &mut impl Field, start: &Start<'_>, segment: &Segment, watch: usize) -> bool {
        [0.5, 1.0].into_iter().all(|offset| {
            let time = self.move_to(start, segment, offset);
            self.series[watch].tail <= NOISE_MARGIN * field.rounding(Quantity::Watch(watch), time, &self.state)
        })
    }

    pub fn write(&self, segment: &mut Segment, tolerance: f64) {
        let mut errors = std::mem::take(&mut segment.errors.of_fits);
        errors.clear();
        segment.write_watches(|watch| {
            let (polynomial, error) =
                self.series[watch].polynomial(self.samples[watch][0], tolerance.min(LOOSEST_TOLERANCE));
            errors.push(error);
            polynomial
        });
        segment.errors.of_fits = errors;
    }

    /// The first node in the first half of the step by which a watch has crossed zero, as an offset, and that watch.
    pub fn early_crossing(&self) -> Option<(f64, usize)> {
        let crossing = |(watch, (samples, series)): (usize, (&[f64; NODES + 1], &Series))| {
            let side = series.first_side(samples[0])?;
            // Every fit samples the even nodes.
            Some(((2..DEGREE / 2).step_by(2).find(|&node| samples[node] * side < 0.0)?, watch))
        };
        let (node, watch) = self.samples.iter().zip(&self.series).enumerate().filter_map(crossing).min()?;
        Some((0.5 - 0.5 * COSINES[node], watch))
    }

    /// For each watch, its largest size, and how far it goes past zero, if it has samples on both sides of that or on it.
    pub fn extents(&self) -> impl Iterator<Item = (f64, Option<f64>)> {
        self.series.iter().map(|series| (series.size, (series.depth >= 0.0).then_some(series.depth)))
    }
}
