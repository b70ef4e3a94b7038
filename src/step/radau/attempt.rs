//! One attempt at a step: Newton's iterations, and when to renew their Jacobian or give them up.

use std::ops::Range;

use super::allowance::Allowance;
use super::collocation::{COLLOCATION, Collocation, END, STAGES};
use super::jacobian::{Jacobian, StiffField};
use super::matrices::Matrices;
use super::modes::Modes;
use super::newton::Stages;
use crate::numeric::{NEGLIGIBLE, Segment, TINY, rough_log2};
use crate::step::field::{Field, Quantity};
use crate::step::sampling::ErrorEstimate;
use crate::step::stepper::Start;

/// An attempt is given up after this many iterations. A state that starts from zero may wait several for its turn.
const MOST_ITERATIONS: u32 = 24;

/// They may leave this share of the allowed error. It stays in the end of the step, which is otherwise far more accurate.
const ITERATION_SHARE: f64 = 0.01;

/// A new Jacobian costs about as much as this many iterations. It is found if more than that are still needed.
const REFRESH_BEYOND: f64 = 3.0;

/// If even then more than this are, shorter steps are cheaper.
const GIVE_UP_BEYOND: f64 = 12.0;

/// Corrections that shrink by less than this ratio may have come down to the noise.
const SLOW_CONTRACTION: f64 = 0.25;

/// Iterations that stall further than this many allowances from converging are put down to noise only if samples show it.
const MOST_UNPROVEN: f64 = 16.0;

/// Slopes at the start that are this many times those in the middle, as on the zero of a root, would magnify noise that the
/// step does not.
const FAR_STEEPER: f64 = 1024.0;

/// The slope of a quotient by its denominator goes as the quotient's square, which underflows from 1e-154 on. This leaves
/// room for the factors around it.
const FAINT: f64 = 1e-100;

/// The share of a step that is kept when the iterations do not converge.
const SHARE_KEPT: f64 = 0.375;

/// A difference is taken for a size of at least this share of a state's peak, or of its change along the tangent.
const LEAST_DIFFERENCE_SIZE: f64 = 1e-4;

#[derive(Clone, Debug)]
pub(super) struct Attempt {
    pub method: &'static Collocation,
    pub tolerance: f64,
    /// The Jacobian at the start, which serves every attempt, and one from the middle of the step.
    pub at_start: Jacobian,
    pub midway: Jacobian,
    pub has_midway: bool,
    /// The states there.
    middle: Vec<f64>,
    /// Whether the matrices are those of the latter.
    pub is_refreshed: bool,
    /// The states for which the equations are asked for the rounding errors that their Jacobian does not show.
    probed: Range<usize>,
    pub matrices: Matrices,
    pub stages: Stages,
    pub allowance: Allowance,
    /// Each state's error as the defect at the start shows it, and as its imaginary part, that at the probe.
    pub errors: Vec<Modes>,
    /// The largest ratio of two successive corrections in the last attempt.
    pub contraction: f64,
    difference_sizes: Vec<f64>,
    pub buffers: [Vec<f64>; 2],
    pub watches: [Vec<f64>; 2],
}

impl Attempt {
    pub fn new(tolerance: f64, absolute_tolerance: f64) -> Self {
        let (at_start, midway, matrices, stages, errors, difference_sizes, buffers, watches) = Default::default();
        let allowance = Allowance::new(tolerance, absolute_tolerance);
        Self {
            method: &COLLOCATION,
            tolerance,
            at_start,
            midway,
            has_midway: false,
            middle: Vec::new(),
            is_refreshed: false,
            probed: 0..0,
            matrices,
            stages,
            allowance,
            errors,
            contraction: 0.0,
            difference_sizes,
            buffers,
            watches,
        }
    }

    /// Finds the Jacobian at the start, for steps of about this length.
    pub fn begin(&mut self, field: &mut impl StiffField, start: &Start<'_>, step: f64) {
        let (time, initial) = (start.time.rounded(), &start.values[..field.state_count()]);
        if field.is_opaque() {
            field.evaluate(time, initial, &mut self.difference_sizes);
            for (state, (size, value)) in self.difference_sizes.iter_mut().zip(initial).enumerate() {
                let reach = (*size * step).abs().max(start.peaks.get(state).copied().unwrap_or(0.0));
                *size = Some(value.abs().max(LEAST_DIFFERENCE_SIZE * reach))
                    .filter(|&size| size > NEGLIGIBLE)
                    .unwrap_or(TINY);
            }
        }
        field.linearise(time, initial, &self.difference_sizes, &mut self.at_start);
        self.at_start.drop_undefined();
        self.probed = 0..0;
    }

    /// Tries a step, and returns the error of its states.
    #[inline(always)]
    pub fn run(&mut self, field: &mut impl StiffField, start: &Start<'_>, step: f64) -> ErrorEstimate {
        let method = self.method;
        self.stages.begin(method, field, start, step);
        self.allowance.begin(&start.values[..field.state_count()]);
        let converged = self.iterate(field, start).and_then(|()| self.stages.evaluate(field, start));
        match converged {
            Ok(()) => self.estimate(field, start),
            Err(state) => ErrorEstimate {
                is_undefined: !self.stages.rates[state].sum().is_finite(),
                ..ErrorEstimate::too_long(Quantity::State(state), SHARE_KEPT)
            },
        }
    }

    /// Has the equations probed for rounding error, which is costly: opaque ones for the digits that they lose inside, and
    /// others for a `culprit` whose rate is so small that its slopes may have underflowed. Returns whether there is more.
    #[cold]
    pub fn probe_rounding(&mut self, field: &mut impl Field, start: &Start<'_>, culprit: Quantity) -> bool {
        let (count, rates) = (field.state_count(), &self.at_start.rates);
        self.probed = match culprit {
            _ if !self.probed.is_empty() => return false,
            _ if field.is_opaque() => 0..count,
            Quantity::State(state) if rates[state] != 0.0 && rates[state].abs() < FAINT => state..state + 1,
            _ => return false,
        };
        add_probed_rounding(field, (start.time.rounded(), &start.values[..count]), &self.probed, &mut self.at_start);
        self.allowance.grant_quiet_noise(&self.at_start, self.stages.step)
    }

    /// Fails with the state that does not converge.
    #[inline(always)]
    fn iterate(&mut self, field: &mut impl StiffField, start: &Start<'_>) -> Result<(), usize> {
        let (method, mut last_norm) = (self.method, f64::INFINITY);
        (self.has_midway, self.contraction) = (false, 0.0);
        self.factor(false);
        for iteration in 1.. {
            self.stages.evaluate(field, start)?;
            self.stages.correct(method, &self.matrices, start.values, &mut self.allowance)?;
            if self.allowance.grant_quiet_noise(&self.at_start, self.stages.step) {
                self.linearise_midway(field, start, false);
                if !self.is_refreshed && steepest(&self.at_start) > FAR_STEEPER * steepest(&self.midway) {
                    self.factor(true);
                }
                self.allowance.grant_loud_noise(&self.matrices, &self.midway, &self.middle, self.stages.step);
            }
            let Some((culprit, norm, excess)) = self.unconverged(iteration) else { break };
            let contraction = norm / std::mem::replace(&mut last_norm, norm);
            if contraction > SLOW_CONTRACTION && iteration > 2 {
                self.linearise_midway(field, start, false);
                let corrections = self.stages.progress.iter().map(|progress| progress.correction);
                let roundings = self.midway.roundings.iter().map(|rounding| rounding * self.stages.step);
                let samples = self.stages.sample_noise(field);
                self.allowance.grant_measured_noise(&self.matrices, roundings, samples, corrections, MOST_UNPROVEN);
                if self.unconverged(iteration).is_none() {
                    break;
                }
            }
            // Corrections that have come down to the noise say nothing of the step, so this comes second.
            self.contraction = self.contraction.max(contraction);
            let needed = if contraction < 1.0 { rough_log2(excess) / -contraction.log2() } else { f64::INFINITY };
            if iteration == MOST_ITERATIONS {
                return Err(culprit);
            } else if !self.is_refreshed && needed > REFRESH_BEYOND {
                self.linearise_midway(field, start, true);
                self.factor(true);
                (last_norm, self.contraction) = (f64::INFINITY, 0.0);
            } else if needed > GIVE_UP_BEYOND {
                return Err(culprit);
            }
        }
        Ok(())
    }

    /// Grants the noise in the middle of a step that has converged. A rate whose terms all start from zero has no other.
    #[cold]
    pub fn grant_midway_noise(&mut self, field: &mut impl StiffField, start: &Start<'_>) {
        self.linearise_midway(field, start, true);
        self.allowance.grant_loud_noise(&self.matrices, &self.midway, &self.middle, self.stages.step);
    }

    /// Unless all have converged: the state that is farthest from it, the size of the last correction, and the factor by
    /// which that must still shrink.
    #[inline(always)]
    fn unconverged(&self, iteration: u32) -> Option<(usize, f64, f64)> {
        let (mut culprit, mut norm, mut excess) = (0, 0.0_f64, 0.0);
        for (state, (progress, &noise)) in self.stages.progress.iter().zip(&self.allowance.noise).enumerate() {
            if progress.correction > noise {
                let weight = self.allowance.strict(state).recip();
                norm = norm.max(progress.correction * weight);
                // One correction shows no trend, and two flatter it, since the first is exact for the linear terms.
                let least = match iteration {
                    1 => f64::INFINITY,
                    2 => SLOW_CONTRACTION * progress.correction,
                    _ => 0.0,
                };
                let remainder = progress.remainder.max(least) * weight / ITERATION_SHARE;
                if remainder > excess {
                    (culprit, excess) = (state, remainder);
                }
            }
        }
        (excess > 1.0).then_some((culprit, norm, (norm / ITERATION_SHARE).max(2.0)))
    }

    #[inline(always)]
    fn factor(&mut self, is_midway: bool) {
        self.is_refreshed = is_midway;
        let jacobian = if is_midway { &self.midway } else { &self.at_start };
        self.matrices.factor(jacobian, self.stages.step, self.method.shifts, &self.allowance.sizes);
    }

    /// Finds the Jacobian in the middle of the step, if it is wanted `afresh` or there is none yet. Rounding error is
    /// large right beside a singular point, so it keeps only as much of that as the start has too, unless every term is
    /// zero there.
    fn linearise_midway(&mut self, field: &mut impl StiffField, start: &Start<'_>, afresh: bool) {
        if std::mem::replace(&mut self.has_midway, true) && !afresh {
            return;
        }
        let (node, point) = (STAGES / 2, &mut self.middle);
        point.clear();
        point.extend(self.stages.changes.iter().zip(start.values).map(|(changes, value)| value + changes.0[node]));
        self.difference_sizes.iter_mut().zip(&*point).for_each(|(size, value)| *size = size.max(value.abs()));
        field.linearise(self.stages.time(node), point, &self.difference_sizes, &mut self.midway);
        self.midway.drop_undefined();
        add_probed_rounding(field, (self.stages.time(node), point), &self.probed, &mut self.midway);
        for (rounding, &at_start) in self.midway.roundings.iter_mut().zip(&self.at_start.roundings) {
            let most = if at_start == 0.0 && rounding.is_finite() { *rounding } else { at_start };
            *rounding = if *rounding >= 0.0 { rounding.min(most) } else { 0.0 };
        }
    }

    /// Writes the states of the last attempt.
    #[inline(always)]
    pub fn write(&self, start: &Start<'_>, segment: &mut Segment) {
        segment.end.clear();
        segment.end.extend(self.stages.states.iter().map(|states| states.0[END]));
        segment.write_states(|state| {
            let mut coefficients = self.method.polynomial(&self.stages.changes[state]).0;
            coefficients[0] = start.values[state];
            coefficients
        });
    }

    /// The step of the last attempt, times the rate of the fastest mode.
    pub fn stiffness(&mut self) -> f64 {
        self.stages.step.abs() * self.at_start.fastest_rate(&self.allowance.sizes, &mut self.buffers)
    }
}

fn steepest(jacobian: &Jacobian) -> f64 {
    jacobian.slopes.iter().fold(0.0, |most, slope| slope.abs().max(most))
}

fn add_probed_rounding(
    field: &mut impl Field,
    (time, point): (f64, &[f64]),
    states: &Range<usize>,
    jacobian: &mut Jacobian,
) {
    for state in states.clone() {
        jacobian.roundings[state] = jacobian.roundings[state].max(field.rounding(Quantity::State(state), time, point));
    }
}
