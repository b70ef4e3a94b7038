//! A branch that is singular at its switch is entered a little late. That must not skip a pole.

use super::compiled::Compiled;
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Dynamics, Progress};
use crate::step::Quantity;

/// The ratio of the distances from the switch at which the branch is sampled.
const SPACING: f64 = 32.0;

/// The most that what was skipped may be, as a share of what a step's length of the branch adds up to.
const SKIPPED_SHARE: f64 = 1e-11;

impl Compiled {
    /// Fails if, just past a switch, a rate or a watch falls off as a power of the distance that is too steep.
    #[cold]
    pub(super) fn check_for_pole(&mut self, switch: usize, progress: &Progress) -> Result<()> {
        let (states, mode) = (self.system.state_count(), &self.current.mode);
        let (samples, trial, registers) = (&mut self.inputs, &mut self.trial, &mut self.registers);
        samples.clear();
        samples.extend(mode.rates.run(&progress.values, registers).outputs().chain([1.0]));
        let mut function = self.system.switches[switch].program.run(&progress.values, registers);
        function.differentiate(0);
        let rate: f64 = function.gradient().filter_map(|(input, slope)| Some(slope * samples.get(input)?)).sum();
        let delay = (function.output(0) / rate).abs();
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
        let Some(index) = (0..count).find(is_pole) else { return Ok(()) };
        let (what, name) = self.describe(index.checked_sub(states).map_or(Quantity::State(index), Quantity::Watch));
        let message = format!("{what} has a pole at the switch `{}`", self.system.names.switches[switch]);
        Err(Error::new(ErrorKind::Singular, message).about(name))
    }
}
