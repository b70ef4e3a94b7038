//! Branches that are singular at their switch: choosing one that is defined, and not skipping a pole on the way in.

use super::compiled::Compiled;
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Dynamics, Motion, Progress};
use crate::record::{ChangeKind, Subject};
use crate::step::Quantity;

/// The ratio of the distances from the switch at which the branch is sampled.
const SPACING: f64 = 32.0;

/// The most that what was skipped may be, as a share of what a step's length of the branch adds up to.
const SKIPPED_SHARE: f64 = 1e-11;

impl Compiled {
    /// Within its rounding error a switch keeps its latch, though that branch may be undefined there. This takes each
    /// switch at its word, and one that stands on zero already by where it is going. Returns whether any changes.
    pub(super) fn latch_by_exact_signs(&mut self, motion: &mut Motion) -> bool {
        let mut has_changed = false;
        for index in 0..self.system.switches.len() {
            let (switch, progress) = (&self.system.switches[index], &mut motion.progress);
            if !switch.guards_singularity || progress.values[switch.sliding] != 0.0 {
                continue;
            }
            let (latch, [value, rate]) = (switch.latch, self.switch_and_rate(index, &progress.values));
            let sign: i8 = match value {
                0.0 if progress.values[latch] != 0.0 => 0,
                0.0 if rate * progress.way > 0.0 => 1,
                _ if value > 0.0 => 1,
                _ if value <= 0.0 => -1,
                _ => continue,
            };
            if progress.values[latch] != f64::from(sign) {
                self.set_latch(index, sign, progress);
                motion.report(ChangeKind::Switched, Subject::Switch(index));
                has_changed = true;
            }
        }
        has_changed
    }

    /// A switch's function and its derivative in time. Leaves the rates of the states and the time in `self.inputs`.
    fn switch_and_rate(&mut self, switch: usize, values: &[f64]) -> [f64; 2] {
        let rates = &mut self.inputs;
        rates.clear();
        rates.extend(self.current.mode.rates.run(values, &mut self.registers).outputs().chain([1.0]));
        let mut function = self.system.switches[switch].program.run(values, &mut self.registers);
        function.differentiate(0);
        [function.output(0), function.gradient().filter_map(|(input, slope)| Some(slope * rates.get(input)?)).sum()]
    }

    /// Fails if, just past a switch, a rate or a watch falls off as a power of the distance that is too steep.
    /// Otherwise returns the rate of the switch's function on the new branch.
    #[cold]
    pub(super) fn check_for_pole(&mut self, switch: usize, progress: &Progress) -> Result<f64> {
        let [value, rate] = self.switch_and_rate(switch, &progress.values);
        let (delay, states, mode) = ((value / rate).abs(), self.system.state_count(), &self.current.mode);
        let (samples, trial, registers) = (&mut self.inputs, &mut self.trial, &mut self.registers);
        for distance in [1.0, SPACING, SPACING * SPACING] {
            progress.values.clone_into(trial);
            let duration = progress.way * delay * (distance - 1.0);
            trial.iter_mut().zip(&samples[..=states]).for_each(|(value, rate)| *value += duration * rate);
            samples.extend(mode.rates.run(trial, registers).outputs());
            samples.extend(mode.watches.run(trial, registers).outputs());
        }
        let samples = &samples[states + 1..];
        let count = samples.len() / 3;
        let is_pole = |&index: &usize| {
            let sample = |place: usize| samples[place * count + index];
            let [near, far] = [0, 1].map(|place| (sample(place) / sample(place + 1)).log(SPACING));
            let is_power = near > 0.1 && (0.8..1.25).contains(&(far / near));
            is_power && (delay / progress.pace.proposed).powf(1.0 - near) > SKIPPED_SHARE
        };
        let Some(index) = (0..count).find(is_pole) else { return Ok(rate) };
        let (what, name) = self.describe(index.checked_sub(states).map_or(Quantity::State(index), Quantity::Watch));
        let message = format!("{what} has a pole at the switch `{}`", self.system.names.switches[switch]);
        Err(Error::new(ErrorKind::Singular, message).about(name))
    }
}
