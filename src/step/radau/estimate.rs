//! The error of an attempt that has converged.

use super::allowance::Allowance;
use super::attempt::Attempt;
use super::collocation::{END, PROBE, STAGES};
use super::jacobian::StiffField;
use super::modes::Modes;
use crate::numeric::rough_log2;
use crate::step::field::{Field, Quantity};
use crate::step::sampling::{Damping, ErrorEstimate};
use crate::step::stepper::Start;

/// The error inside a step grows as this power of its length.
const ERROR_POWER: f64 = STAGES as f64 + 1.0;

/// Easing takes a factorisation. A step that could be this many octaves longer without it needs none.
const LOG_AMPLE_ROOM: f64 = 2.0;

/// The weight of the defect at the start, which overstates the error inside by about the inverse of this.
const START_WEIGHT: f64 = 0.25;

/// A sound step's defect is within this multiple of what the allowed errors explain.
const SLACK_MARGIN: f64 = 8.0;

impl Attempt {
    /// The defect is zero at the nodes, and is measured at the start and at the probe. The real matrix turns it into an
    /// error: an integral for a slow state, and for a fast one its distance from where the rate would hold it.
    #[inline(always)]
    pub(super) fn estimate(&mut self, field: &mut impl StiffField, start: &Start<'_>) -> ErrorEstimate {
        let (method, stages) = (self.method, &self.stages);
        self.errors.clear();
        self.errors.extend(stages.changes.iter().zip(&self.at_start.rates).enumerate().map(
            |(state, (changes, rate))| {
                let at_start = rate * stages.step - method.first_slope(changes);
                Modes::splat(START_WEIGHT * at_start, stages.defects(method, state).0[PROBE])
            },
        ));
        self.matrices.solve(&mut self.errors);
        self.allowance.ease_faded(start.peaks);
        let mut lenient = self.worst(Allowance::lenient);
        if lenient.log_overshoot > -LOG_AMPLE_ROOM && self.may_be_noise(lenient.culprit) {
            let roundings = self.at_start.roundings.iter().map(|rounding| rounding * self.stages.step);
            let (samples, errors) =
                (self.stages.sample_noise(field), self.errors.iter().map(|error| error.first_size()));
            self.allowance.grant_measured_noise(&self.matrices, roundings, samples, errors, 0.0);
            lenient = self.worst(Allowance::lenient);
        }
        if matches!(lenient.culprit, Quantity::State(state) if self.at_start.roundings[state] == 0.0)
            && lenient.log_overshoot > -LOG_AMPLE_ROOM
        {
            self.grant_midway_noise(field, start);
            lenient = self.worst(Allowance::lenient);
        }
        let (Quantity::State(culprit) | Quantity::Watch(culprit)) = lenient.culprit;
        let end = self.stages.states[culprit].0[END];
        if lenient.log_overshoot > -LOG_AMPLE_ROOM
            && self.allowance.is_rising(start.values[culprit], end)
            && self.stages.changes.len() > 1
        {
            self.allowance.ease_rising(
                if self.is_refreshed { &self.midway } else { &self.at_start },
                self.stages.step,
                &self.stages.changes,
            );
            lenient = self.worst(Allowance::lenient);
        }
        if field.watch_count() == 0 {
            return lenient;
        }
        let strict = self.worst(Allowance::strict);
        match strict.log_overshoot > lenient.log_overshoot {
            true => lenient.or_worse(ErrorEstimate {
                log_overshoot: self.effect_of_leniency(field).min(strict.log_overshoot),
                ..strict
            }),
            false => strict,
        }
    }

    /// A state's own decay damps the noise of its rate, but less so where its neighbours move with it. Along a chain of
    /// diffusing cells the damping is weaker by up to the square of their number.
    fn may_be_noise(&self, (Quantity::State(state) | Quantity::Watch(state)): Quantity) -> bool {
        let undamped = self.at_start.roundings[state] * self.stages.step.abs();
        self.errors[state].first_size() < undamped.min((self.errors.len() as f64).powi(2) * self.allowance.noise[state])
    }

    /// The largest error, against an allowance.
    fn worst(&self, allowed: impl Fn(&Allowance, usize) -> f64) -> ErrorEstimate {
        let (mut culprit, mut excess) = (0, 0.0);
        for (state, error) in self.errors.iter().enumerate() {
            let beyond_noise = error.first_size() - self.allowance.noise[state];
            match beyond_noise / allowed(&self.allowance, state) {
                share if share > excess => (culprit, excess) = (state, share),
                _ if !error.lane(0).is_finite() => return ErrorEstimate::undefined(Quantity::State(state)),
                _ => {}
            }
        }
        ErrorEstimate::new(Quantity::State(culprit), rough_log2(excess), ERROR_POWER)
    }

    /// The overshoot that the watches see, from the errors of the states that are measured against more than their own
    /// size. An event may lie at a level far below that.
    fn effect_of_leniency(&mut self, field: &mut impl Field) -> f64 {
        let (probe, allowance, point) = (PROBE, &self.allowance, &mut self.buffers[0]);
        point.clear();
        point.extend(self.stages.states.iter().map(|states| states.0[probe]));
        for watches in &mut self.watches {
            watches.resize(field.watch_count(), 0.0);
            field.watches(self.stages.time(probe), point, watches);
            let eased = (0..point.len()).filter(|&state| allowance.lenient(state) > 2.0 * allowance.strict(state));
            eased.for_each(|state| point[state] += self.errors[state].lane(0).im);
        }
        let shares = self.watches[0].iter().zip(&self.watches[1]).map(|(exact, moved)| ((moved - exact) / exact).abs());
        rough_log2(shares.fold(0.0, f64::max) / self.tolerance) / ERROR_POWER
    }
}

impl Damping for Attempt {
    fn damp(&mut self, defects: &mut [f64]) {
        self.errors.iter_mut().zip(&*defects).for_each(|(error, &defect)| *error = Modes::splat(defect, 0.0));
        self.matrices.solve(&mut self.errors);
        defects
            .iter_mut()
            .zip(&self.errors)
            .for_each(|(defect, error)| *defect = self.method.real_shift() * error.lane(0).re);
    }

    fn slack(&mut self) -> &[f64] {
        let (allowance, [slack, allowed]) = (&self.allowance, &mut self.buffers);
        allowed.clear();
        allowed.extend(
            allowance.noise.iter().enumerate().map(|(state, noise)| SLACK_MARGIN * (allowance.lenient(state) + noise)),
        );
        slack.clear();
        slack.extend(allowed.iter().map(|allowed| self.method.real_shift() * allowed));
        let jacobian = if self.has_midway { &self.midway } else { &self.at_start };
        jacobian
            .entries()
            .for_each(|(row, column, slope)| slack[row] += (self.stages.step * slope).abs() * allowed[column]);
        slack
    }
}
