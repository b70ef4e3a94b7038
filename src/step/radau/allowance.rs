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

use super::collocation::{Collocation, END, STAGES};
use super::jacobian::{Jacobian, irregular};
use super::matrices::Matrices;
use super::modes::Modes;
use crate::numeric::{Batch, NEGLIGIBLE, TINY};

/// An error within this multiple of the rounding error is noise.
const NOISE_MARGIN: f64 = 8.0;

/// Noise below this share of the allowance is granted without a second look.
const QUIET: f64 = 0.25;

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
            let (noise, quiet) = (self.own_noise(state, rounding, step), QUIET * self.strict(state));
            is_loud |= noise > quiet;
            self.noise.push(noise.min(quiet).max(NOISE_MARGIN * f64::EPSILON * self.sizes[state]));
        }
        is_loud
    }

    #[inline]
    fn own_noise(&self, state: usize, rounding: f64, step: f64) -> f64 {
        NOISE_MARGIN * rounding * step.abs() / self.dampings[state]
    }

    /// Grants the loud noise of rates with these `roundings`, to their states and to all that those feed.
    ///
    /// Quiet noise is not passed on. That of a fast equilibrium would seem to move the sum of its states, though it
    /// mostly cancels there.
    #[cold]
    pub fn grant_loud_noise(&mut self, method: &Collocation, matrices: &Matrices, roundings: &[f64], step: f64) {
        let mut sources = std::mem::take(&mut self.vector);
        sources.clear();
        for (state, &rounding) in roundings.iter().enumerate() {
            let noise = self.own_noise(state, rounding, step);
            self.noise[state] = self.noise[state].max(noise);
            sources.push(source(state, if noise > QUIET * self.strict(state) { rounding * step } else { 0.0 }));
        }
        matrices.solve(&mut sources);
        self.noise.iter_mut().zip(&sources).for_each(|(noise, it)| *noise = noise.max(effect(method, it)));
        self.vector = sources;
    }

    /// Takes Newton's last `corrections` for a measure of the noise, as far as the `roundings` of all rates can explain
    /// them.
    #[cold]
    pub fn grant_measured_noise(
        &mut self,
        method: &Collocation,
        matrices: &Matrices,
        roundings: &[f64],
        step: f64,
        corrections: impl Iterator<Item = f64>,
    ) {
        self.vector.clear();
        self.vector.extend(roundings.iter().enumerate().map(|(state, rounding)| source(state, rounding * step)));
        matrices.solve(&mut self.vector);
        for ((noise, most), correction) in self.noise.iter_mut().zip(&self.vector).zip(corrections) {
            *noise = noise.max((NOISE_MARGIN * correction).min(effect(method, most)));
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

/// Rounding errors have no known signs, so two patterns of them go through the real matrix at once.
fn source(state: usize, error: f64) -> Modes {
    Modes::splat(error, error.copysign(irregular(state)))
}

/// The noise in a state, from the solution for such sources.
fn effect(method: &Collocation, solution: &Modes) -> f64 {
    let size = solution.first_size();
    if size.is_finite() { NOISE_MARGIN * method.real_shift() * size } else { 0.0 }
}
