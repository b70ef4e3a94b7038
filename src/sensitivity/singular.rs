//! Derivatives at the singular points that a run gets across: roots of zero, and jumps that no switch marks.

use super::tangent::NOISE;
use super::tracker::{Tracker, is_finite};
use crate::events::{Run, RunState};
use crate::expr::Program;
use crate::lower::Variational;

/// A step has dwindled if it is this many times shorter than the longest that the run has gone through.
const DWINDLED: f64 = 64.0;

/// Two shifts on the way to a singular point have reached their limit if they agree to this share.
const LIMIT: f64 = 1e-4;

/// A rate has a jump within a step if it changes as much over that as over so many times as long. A smooth one may do so by
/// chance over one such stretch, but not over two.
const WIDER: [f64; 2] = [4.0, 16.0];

/// The share to which those changes agree. Even a tenth root changes by a quarter more over the wider stretch.
const SAME_CHANGE: f64 = 0.1;

/// A change of a rate is no noise if it is this many times its rounding error.
const ABOVE_NOISE: f64 = 1024.0;

pub(super) fn has_dwindled(run: &RunState) -> bool {
    DWINDLED * run.history.proposed < run.history.longest_used
}

impl Tracker {
    /// Before a move, keeps the tangent if the run may be closing in on a singular point.
    pub(super) fn note_approach(&mut self, run: &Run) {
        if !has_dwindled(run) || !self.tangent.mode.mode.can_be_singular() {
            self.approach.clear();
        } else if run.history.bridges == 0
            && run.open.is_some_and(|open| open.offset == 0.0)
            && self.tangent.rates().iter().any(|&it| it != 0.0)
        {
            self.approach.drain(..self.approach.len().saturating_sub(1));
            self.approach.push(self.tangent.clone());
        }
    }

    /// For a function that has come to rest on zero at a singular point, as the level does in a tank that runs dry. Its
    /// derivatives vanish there together with its `rate`, and their ratio is taken from just before.
    pub(super) fn shifts_in_the_limit(&mut self, function: &Program, rate: f64) -> Option<Vec<f64>> {
        let [earlier, later] = &mut self.approach[..] else { return None };
        let [(earlier, _), (later, last_rate)] = [earlier, later].map(|tangent| {
            let function = tangent.vary(function);
            (tangent.shifts_of_zero(&function), function.rate)
        });
        let limit = |(earlier, later): (f64, f64)| {
            if (earlier - later).abs() <= LIMIT * later.abs() { later } else { f64::NAN }
        };
        let has_halted = self.has_bridged && self.instant.origin.is_none() && rate.abs() < 0.5 * last_rate.abs();
        has_halted.then(|| earlier.into_iter().zip(later).map(limit).collect())
    }

    /// Loses everything if the run's step has crossed a jump of a rate, as in `atan(y/x)`. Nothing says how that moves.
    pub(super) fn check_for_hidden_jump(&mut self, run: &Run) {
        if !(has_dwindled(run) && self.tangent.mode.mode.can_be_singular() && run.is_at_end_of_step()) {
            return;
        }
        let mode = self.tangent.mode.clone();
        let (count, mut point, registers) = (run.values.state().len(), run.values.clone(), &mut self.tangent.registers);
        let mut rates_at = |steps: f64| {
            let moving = point.all_mut()[..=count].iter_mut().zip(run.anchor.iter().zip(run.values.iter()));
            moving.for_each(|(value, (start, end))| *value = start + steps * (end - start));
            Vec::from_iter(mode.mode.rates.run(&point, registers).outputs())
        };
        let stretches = [1.0, WIDER[0], WIDER[1]].map(|steps| [-steps, 1.0 + steps].map(&mut rates_at));
        let jumps = |&state: &usize| {
            let [near, wider @ ..] = stretches.each_ref().map(|[before, after]| after[state] - before[state]);
            wider.iter().all(|far| (far - near).abs() < SAME_CHANGE * near.abs())
                && near.abs() > ABOVE_NOISE * mode.mode.rates.run(&point, registers).differentiate(state)
        };
        if let Some(state) = (0..count).find(jumps) {
            let name = &mode.equations.names.states[state];
            self.lose(
                |_| true,
                name,
                &format!(
                    "the rate of `{name}` jumps where it has no switch; write it with `if`, `sign`, `mod` or `atan2`"
                ),
            );
        }
    }

    /// Puts on zero what noise has left of derivatives that an infinite slope multiplies, as in a tank that has run dry.
    /// Returns whether there is such a slope.
    pub(super) fn flush_noise(&mut self, code: &Variational) -> bool {
        let rates = self.tangent.derivatives(&code.rates);
        let columns = self.columns(|column| !is_finite(&rates, column));
        for state in code.bases.inputs().filter(|&slot| slot < rates.nrows()) {
            for place in columns.iter().map(|&column| (state, column)) {
                if self.tangent.states[place].abs() <= NOISE * self.tangent.peaks[place] {
                    self.tangent.states[place] = 0.0;
                }
            }
        }
        !columns.is_empty()
    }

    /// The places of the bases that are on zero here, and half way to the end of the run's step.
    pub(super) fn bases_that_stay_on_zero(&mut self, code: &Variational, run: &Run) -> Vec<usize> {
        let Some(open) = run.open.filter(|_| self.has_base_on_zero) else { return Vec::new() };
        let (segment, mut later) = (run.segment(), run.values.clone());
        let offset = 0.5 * (open.offset + segment.length);
        segment.write_state(offset, later.state_mut());
        later.set_time(open.origin.rounded_after(offset * segment.scale));
        let [now, later] =
            [&run.values, &later].map(|it| Vec::from_iter(code.bases.run(it, &mut self.tangent.registers).outputs()));
        (0..now.len()).filter(|&place| now[place] == 0.0 && later[place] == 0.0).collect()
    }
}
