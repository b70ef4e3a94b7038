//! Switches that are written differently but coincide, as `floor(x)` and `x < 3` do at 3, cross and slide as one.
//!
//! A switch is *tied* to a slide while its latch is 0 and the two have the same tangent plane. It is still watched, so
//! one that only touched the slide soon leaves again.

use super::compiled::Compiled;
use crate::events::{Progress, ROUNDING_MARGIN};
use crate::expr::Id;
use crate::lower::Tie;
use crate::numeric::NEGLIGIBLE;

/// Gradients are parallel if they differ by no more than this share of each component.
const PARALLEL: f64 = 1e-9;

/// A switch that has left a slide this often at one instant is not tied to it again.
const PARTING_STREAK: u32 = 6;

impl Compiled {
    /// After a jump, puts the latch of each switch that coincides with a slide on zero.
    pub(super) fn tie_to_slides(&mut self, progress: &mut Progress) {
        self.read_key(&progress.values);
        self.read_ties(&progress.values, |_| true);
        for &Tie { switch, .. } in &self.key.ties {
            if progress.sides[self.system.switch_watch(switch)].streak < PARTING_STREAK {
                self.set_latch(switch, 0, progress);
            }
        }
    }

    /// Completes `self.key`, whose slides are known, from the switches whose latches qualify.
    pub(super) fn read_ties(&mut self, values: &[f64], qualifies: impl Fn(f64) -> bool) {
        self.key.ties.clear();
        for place in 0..self.key.sliding.len() {
            for switch in 0..self.system.switches.len() {
                if qualifies(values[self.system.switches[switch].latch]) && !self.key.sliding.contains(&switch) {
                    let tie = self.tie(switch, self.key.sliding[place], values);
                    self.key.ties.extend(tie);
                }
            }
        }
    }

    /// Takes the switches that coincide with one across with it. Those in a branch not taken would not notice.
    pub(super) fn bring_along(&mut self, leader: usize, sign: i8, progress: &mut Progress) {
        for index in (0..self.system.switches.len()).filter(|&index| index != leader) {
            let switch = &self.system.switches[index];
            let may_be_unwatched = switch.active != Id::ONE || progress.values[switch.latch] == 0.0;
            if may_be_unwatched
                && progress.values[switch.sliding] == 0.0
                && let Some(tie) = self.tie(index, leader, &progress.values)
            {
                self.set_latch(index, if tie.is_opposite { -sign } else { sign }, progress);
            }
        }
    }

    fn tie(&mut self, switch: usize, leader: usize, values: &[f64]) -> Option<Tie> {
        let (switches, time, slopes) = (&self.system.switches, self.system.time_index(), &mut self.constraint.gradient);
        let moves = |&(input, slope): &(usize, f64)| input <= time && slope != 0.0;
        let mut own = switches[switch].program.run(values, &mut self.registers);
        let (value, rounding) = (own.output(0), own.differentiate(0));
        slopes.clear();
        slopes.extend(own.gradient().filter(moves));

        let mut other = switches[leader].program.run(values, &mut self.registers);
        let other_rounding = other.differentiate(0);
        // Every program lists its inputs in the same order.
        let others = || other.gradient().filter(moves);
        let &(input, slope) = slopes.first()?;
        let ratio = slope / others().next()?.1;
        let is_parallel = others().map(|entry| entry.0).eq(slopes.iter().map(|entry| entry.0))
            && others().zip(&*slopes).all(|(a, b)| (ratio * a.1 / b.1 - 1.0).abs() <= PARALLEL);
        let band = ROUNDING_MARGIN * (rounding + ratio.abs() * other_rounding);
        if !(is_parallel && (value - ratio * other.output(0)).abs() <= band) {
            return None;
        }
        // The slope of a function that only touches zero is rounding error, and it has one sign on both sides.
        values.clone_into(&mut self.trial);
        let [below, above] = [-4.0, 4.0].map(|side| {
            self.trial[input] = values[input] + side * (value.abs() + band + NEGLIGIBLE) / slope;
            switches[switch].program.run(&self.trial, &mut self.registers).output(0)
        });
        (below < 0.0 && above > 0.0).then_some(Tie { switch, leader, is_opposite: ratio < 0.0 })
    }
}
