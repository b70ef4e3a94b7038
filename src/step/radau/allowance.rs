//! The error that each state may have in a step.
//!
//! It is the tolerance times the state's own size, so no unit enters, plus the absolute tolerance. Three things add to
//! that, where it would hold the step down for nothing:
//!
//! - *Noise*. No step is short enough to make the rounding error of a rate small beside a state that is near zero.
//! - A state that is *rising* from nothing, like a cell ahead of a front, grows by many digits in a step. What feeds it
//!   will soon swamp its error, so it is measured against the size that it is about to reach.
//! - A state that has *faded* far below its peak matters only if it grows again. For that, the end of each step must
//!   be right, which is far more accurate than the inside.

use super::collocation::{COLLOCATION, END, STAGES};
use super::jacobian::{Jacobian, irregular};
use super::matrices::Matrices;
use super::modes::Modes;
use crate::numeric::{Batch, NEGLIGIBLE, TINY};

/// An error within this multiple of the rounding error is noise.
const NOISE_MARGIN: f64 = 8.0;

/// Noise below this share of the allowance is granted without a second look.
const QUIET: f64 = 0.25;

/// A rate's rounding error comes from its arguments if it is within this multiple of what those explain.
const MOST_UNEXPLAINED: f64 = 4.0;

/// A rising state is measured against its size this many time scales ahead. Much nearer, the cells ahead of a front hold
/// the step down, and much further gains nothing.
const SCALES_AHEAD: f64 = 8.0;

/// A state has faded once it is this share of its peak.
const FADED: f64 = 1e-12;

#[derive(Clone, Debug, Default)]
pub(super) struct Allowance {
    tolerance: f64,
    absolute: f64,
    /// The number of time scales that a step covers at this tolerance.
    span: f64,
    /// The ratio of the error inside a step to that at its end, when the latter is the tolerance.
    inside_over_end: f64,
    /// For each state, its value at the start and its largest change in the step together. Never zero.
    pub sizes: Vec<f64>,
    /// The larger size that a state which is rising or has faded is measured against, and otherwise its own.
    lenient_sizes: Vec<f64>,
    pub noise: Vec<f64>,
    /// For each state, one more than the step times the rate of its own decay.
    dampings: Vec<f64>,
    /// The matrices that look ahead.
    ahead: Matrices,
    vector: Vec<Modes>,
    explained: Vec<f64>,
}

impl Allowance {
    pub fn new(tolerance: f64, absolute: f64) -> Self {
        // On `exp(span * offset)`, the error inside is about `(span/4)^terms/terms!`, and at the end its square.
        let terms = STAGES as f64 + 1.0;
        let span_at = |error: f64| 4.0 * libm::pow(error * libm::tgamma(terms + 1.0) / 4.0, terms.recip());
        let inside_over_end = libm::pow(tolerance, terms / (2 * STAGES) as f64 - 1.0);
        Self { tolerance, absolute, span: span_at(tolerance), inside_over_end, ..Self::default() }
    }

    /// Begins a step, of which only the start is known.
    pub fn begin(&mut self, initial: &[f64]) {
        self.sizes.resize(initial.len(), 0.0);
        initial.iter().enumerate().for_each(|(state, value)| self.set_size(state, value.abs()));
    }

    /// A state on zero may be about to leave it, and is not taken for one that is negligible.
    #[inline]
    pub fn set_size(&mut self, state: usize, size: f64) {
        self.sizes[state] = if size == 0.0 { TINY } else { size + NEGLIGIBLE };
    }

    /// Without noise.
    #[inline]
    pub fn strict(&self, state: usize) -> f64 {
        self.tolerance * self.sizes[state] + self.absolute + NEGLIGIBLE
    }

    /// Without noise.
    #[inline]
    pub fn lenient(&self, state: usize) -> f64 {
        self.tolerance * self.lenient_sizes[state] + self.absolute + NEGLIGIBLE
    }

    /// Gives each state the noise of its own rate, as far as that is quiet. Returns whether any is louder.
    #[inline(always)]
    pub fn grant_quiet_noise(&mut self, jacobian: &Jacobian, step: f64) -> bool {
        self.dampings.clear();
        self.dampings.resize(self.sizes.len(), 1.0);
        for (state, _, slope) in jacobian.entries().filter(|(row, column, _)| row == column) {
            self.dampings[state] += (step * slope).abs();
        }
        self.noise.clear();
        let mut is_loud = false;
        for (state, &rounding) in jacobian.roundings.iter().enumerate() {
            let (noise, quiet) =
                (NOISE_MARGIN * rounding * step.abs() / self.dampings[state], QUIET * self.strict(state));
            is_loud |= noise > quiet;
            self.noise.push(noise.min(quiet).max(NOISE_MARGIN * f64::EPSILON * self.sizes[state]));
        }
        is_loud
    }

    /// Grants the loud noise of the rates at some `point`, to their states and to all that those feed.
    ///
    /// Most of it comes from the last digits of the states, and that part must keep its signs. A stiff spring passes it to
    /// two bodies as equal and opposite forces, which do not move their centre.
    #[cold]
    pub fn grant_loud_noise(&mut self, matrices: &Matrices, jacobian: &Jacobian, point: &[f64], step: f64) {
        let (sources, explained) = (&mut self.vector, &mut self.explained);
        sources.clear();
        sources.resize(point.len(), Modes::default());
        explained.clear();
        explained.resize(point.len(), 0.0);
        for (row, column, slope) in jacobian.entries() {
            let error = slope * f64::EPSILON * point[column];
            (sources[row], explained[row]) =
                (sources[row] + scattered(column, error * step), explained[row] + error.abs());
        }
        for (row, (&rounding, &explained)) in jacobian.roundings.iter().zip(&*explained).enumerate() {
            sources[row] = match rounding {
                _ if rounding > MOST_UNEXPLAINED * explained => scattered(point.len() + row, rounding * step),
                _ if rounding < explained / NOISE_MARGIN => sources[row] * Modes::splat(rounding / explained, 0.0),
                _ => sources[row],
            };
        }
        matrices.solve(sources);
        self.noise.iter_mut().zip(&*sources).for_each(|(noise, solution)| *noise = noise.max(effect(solution)));
    }

    /// Takes the `observed` corrections or errors for a measure of the noise, as far as the `roundings` of the rates can
    /// explain them if each has a sign of its own. That overrates errors which cancel, so noise of more than some
    /// `unproven` allowances must also be in the `samples`.
    #[cold]
    pub fn grant_measured_noise(
        &mut self,
        matrices: &Matrices,
        roundings: impl Iterator<Item = f64>,
        mut samples: Vec<Modes>,
        observed: impl Iterator<Item = f64>,
        unproven: f64,
    ) {
        self.vector.clear();
        self.vector.extend(roundings.enumerate().map(|(state, rounding)| scattered(state, rounding)));
        matrices.solve(&mut self.vector);
        matrices.solve(&mut samples);
        for (state, observed) in observed.enumerate() {
            let most = effect(&self.vector[state]).min(effect(&samples[state]).max(unproven * self.strict(state)));
            self.noise[state] = self.noise[state].max(most.min(NOISE_MARGIN * observed));
        }
    }

    /// Eases the allowance of the states that have faded, and takes back any other leniency.
    pub fn ease_faded(&mut self, peaks: &[f64]) {
        self.lenient_sizes.clone_from(&self.sizes);
        for (size, peak) in self.lenient_sizes.iter_mut().zip(peaks) {
            *size = (FADED * peak).min(self.inside_over_end * *size).max(*size);
        }
    }

    /// Whether a state grows faster than a step of this length can follow.
    pub fn is_rising(&self, initial: f64, end: f64) -> bool {
        end.abs() > (1.0 + 0.5 * self.span) * initial.abs()
    }

    /// Eases the allowance of the states that are rising.
    ///
    /// The changes are carried further, by an implicit Euler step of the linearised equations. Its
    /// length is complex, so that it meets neither a mode that grows nor one that oscillates in resonance.
    #[inline(always)]
    pub fn ease_rising(&mut self, jacobian: &Jacobian, step: f64, changes: &[Batch]) {
        let part = 0.5 * self.span / SCALES_AHEAD;
        let shift = Modes::splat(part, part);
        self.ahead.factor(jacobian, step, shift, &self.sizes);
        self.vector.clear();
        self.vector.extend(changes.iter().map(|changes| shift * Modes::splat(changes.0[END], 0.0)));
        self.ahead.solve(&mut self.vector);
        for (size, ahead) in self.lenient_sizes.iter_mut().zip(&self.vector).filter(|it| it.1.lane(0).is_finite()) {
            *size = size.max(ahead.first_size());
        }
    }
}

/// Rounding errors have no known signs, so eight patterns of them go through the matrices at once.
fn scattered(index: usize, error: f64) -> Modes {
    // Squaring keeps the patterns from being shifted copies of each other.
    Batch::from_fn(|pattern| error * irregular((Batch::POINTS * index + pattern).wrapping_pow(2))).into()
}

/// The noise in a state, from the solution for such errors.
fn effect(solution: &Modes) -> f64 {
    let size = Batch::from(*solution).largest();
    if size.is_finite() { NOISE_MARGIN * COLLOCATION.real_shift() * size } else { 0.0 }
}
