//! Sliding along a switch that both sides push toward: how it begins, is kept free of drift, and ends.

use std::sync::Arc;

use super::compiled::Compiled;
use super::constraint::{Constraint, enforce_together};
use super::switching::ACCUMULATED_STREAK;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{Guards, Motion, Progress, ROUNDING_MARGIN};
use crate::lower::{Mode, Watched};
use crate::record::{ChangeKind, Subject};

impl Compiled {
    /// Switches that spiral in on their intersection slide along it, if that holds them all.
    pub(super) fn slide_together(&mut self, motion: &mut Motion) -> Result<Guards> {
        let stalled = self.stalled_watches(motion);
        let switch = |&watch: &usize| {
            if let Some(&Watched::Switch(index)) = self.watched.get(watch) { Some(index) } else { None }
        };
        let switches: Vec<usize> = stalled.iter().filter_map(switch).collect();
        let first_try = stalled.iter().all(|&watch| motion.progress.sides[watch].streak <= ACCUMULATED_STREAK);
        if first_try && self.try_to_slide(&switches, motion) {
            return Ok(Guards::Handled);
        }
        if self.current.mode.key.sliding.is_empty() {
            return Ok(Guards::Zeno(stalled));
        }
        let involved = self.current.mode.key.sliding.iter().filter(|index| !switches.contains(index)).chain(&switches);
        Err(self.no_unique_slide(involved.copied()))
    }

    fn no_unique_slide(&self, switches: impl Iterator<Item = usize>) -> Error {
        let names = name_list(switches.map(|index| self.system.names.switches[index].as_str()));
        Error::new(ErrorKind::Ambiguous, format!("sliding along the switches {names} at once has no unique answer"))
    }

    /// Begins to slide along these switches, if both sides of each push toward it. Returns whether they do.
    pub(super) fn try_to_slide(&mut self, switches: &[usize], motion: &mut Motion) -> bool {
        self.read_key(&motion.progress.values);
        self.key.sliding.extend_from_slice(switches);
        self.key.sliding.sort_unstable();
        self.key.sliding.dedup();
        self.read_ties(&motion.progress.values, |_| true);
        let candidate = self.modes.get(&self.system, &self.key);
        let (mode, progress) = (&candidate.mode, &mut motion.progress);
        let holds = mode.key.sliding.iter().enumerate().all(|(place, index)| {
            self.grip(mode, place, progress).is_some_and(|is_balanced| is_balanced || !switches.contains(index))
        });
        if !holds {
            return false;
        }
        if mode.slides.len() > 1 {
            let constraints: Vec<Constraint> = (0..mode.slides.len())
                .map(|place| self.slide_constraint(mode, place, &progress.values).clone())
                .collect();
            enforce_together(&constraints, &mut progress.values);
        }
        for &index in switches {
            let (switch, progress) = (&self.system.switches[index], &mut motion.progress);
            let side = &mut progress.sides[self.system.switch_watch(index)];
            side.leave_to(1);
            side.slack = 0.0;
            progress.values[switch.latch] = 0.0;
            if std::mem::replace(&mut progress.values[switch.sliding], 1.0) == 0.0 {
                motion.report(ChangeKind::SlidingBegan, Subject::Switch(index));
            }
        }
        true
    }

    /// None unless a slide's switch has the power to hold the motion. Otherwise, whether its weight is within 0 to 1.
    fn grip(&mut self, mode: &Mode, place: usize, progress: &Progress) -> Option<bool> {
        let mut balance = mode.slides[place].balance.run(&progress.values, &mut self.registers);
        let (weight, pivot) = (balance.output(0), balance.output(1));
        let is_attracting = -progress.way * pivot > ROUNDING_MARGIN * balance.differentiate(1);
        let excess = ROUNDING_MARGIN * (balance.differentiate(0) + f64::EPSILON);
        is_attracting.then_some((-excess..=1.0 + excess).contains(&weight))
    }

    /// Ends a slide whose switch a jump has left without power, as when friction is set to zero or a contact takes
    /// over. Returns whether there was one.
    pub(super) fn end_powerless_slide(&mut self, motion: &mut Motion) -> bool {
        if self.current.mode.slides.is_empty() {
            return false;
        }
        let current = Arc::clone(&self.current);
        let powerless =
            (0..current.mode.slides.len()).find(|&place| self.grip(&current.mode, place, &motion.progress).is_none());
        let Some(place) = powerless else { return false };
        let balance = current.mode.slides[place].balance.run(&motion.progress.values, &mut self.registers);
        let (weight, pivot) = (balance.output(0), balance.output(1));
        // Outside 0 to 1, both sides push the same way. The signs give which, even where the pivot is zero.
        let way_out = -motion.progress.way * weight.signum() * pivot.signum();
        let sign = if (0.0..=1.0).contains(&weight) { 0 } else { way_out as i8 };
        self.end_slide(current.mode.key.sliding[place], sign, motion);
        true
    }

    pub(super) fn end_slide(&mut self, index: usize, sign: i8, motion: &mut Motion) {
        let (switch, progress) = (&self.system.switches[index], &mut motion.progress);
        progress.values[switch.sliding] = 0.0;
        self.set_latch(index, sign, progress);
        let side = &mut progress.sides[self.system.switch_watch(index)];
        side.slack = 2.0 * switch.program.run(&progress.values, &mut self.registers).output(0).abs();
        self.bring_along(index, sign, progress);
        motion.report(ChangeKind::SlidingEnded, Subject::Switch(index));
    }

    /// A sliding switch may move the state only as the difference of its two sides does.
    fn slide_constraint(&mut self, mode: &Mode, place: usize, values: &[f64]) -> &Constraint {
        let (slide, constraint) = (&mode.slides[place], &mut self.constraint);
        constraint.direction.clear();
        constraint
            .direction
            .extend(slide.pushed.iter().copied().zip(slide.push.run(values, &mut self.registers).outputs()));
        let mut evaluation = self.system.switches[mode.key.sliding[place]].program.run(values, &mut self.registers);
        (constraint.residual, constraint.rounding) = (evaluation.output(0), evaluation.differentiate(0));
        constraint.gradient.clear();
        constraint.gradient.extend(evaluation.gradient());
        constraint
    }

    /// Where the switch has almost no power, a Newton step would fling the state far away, and is left out.
    fn return_to_slide(&mut self, mode: &Mode, place: usize, values: &mut [f64]) {
        values.clone_into(&mut self.trial);
        let &Constraint { residual, rounding, .. } = self.slide_constraint(mode, place, values);
        self.constraint.enforce(&mut self.trial);
        let switch = &self.system.switches[mode.key.sliding[place]];
        if switch.program.run(&self.trial, &mut self.registers).output(0).abs() <= residual.abs() + rounding {
            values.copy_from_slice(&self.trial);
        }
    }

    /// Takes away the drift of one step, and checks that the motion is still unique.
    pub(super) fn return_to_slides(&mut self, values: &mut [f64]) -> Result<()> {
        if self.current.mode.slides.is_empty() {
            return Ok(());
        }
        let current = Arc::clone(&self.current);
        for place in 0..current.mode.slides.len() {
            self.return_to_slide(&current.mode, place, values);
        }
        for (switch, sides) in &current.mode.straddlers {
            let sides = sides.run(values, &mut self.registers);
            if sides.outputs().any(|side| side != sides.output(0) && side.is_finite()) {
                let name = &self.system.names.switches[*switch];
                let message =
                    format!("the switch `{name}` jumps across a slide, in too many ways to follow both sides");
                return Err(Error::new(ErrorKind::Ambiguous, message));
            }
        }
        for interaction in &current.mode.interactions {
            let mut evaluation = interaction.excess.run(values, &mut self.registers);
            let folded = f64::EPSILON * evaluation.outputs().skip(1).map(f64::abs).sum::<f64>();
            if evaluation.output(0).abs() > ROUNDING_MARGIN * (evaluation.differentiate(0) + folded) {
                return Err(self.no_unique_slide(interaction.switches.into_iter()));
            }
        }
        Ok(())
    }
}
