//! Switches: changing branch, and sliding along a switch that both sides push toward.

use std::sync::Arc;

use super::compiled::Compiled;
use super::constraint::{Constraint, enforce_together};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{Approach, Crossing, Dynamics, Guards, Jump, Motion, Progress, ROUNDING_MARGIN};
use crate::lower::{Mode, Watched};
use crate::record::{ChangeKind, Subject};

/// Up to this many firings without progress, all that are due change together. After it, only the first does, which
/// is slower but cannot cycle where the answer is unique.
const BLOCK_STREAK: u32 = 12;

/// Switches that fire this often without progress have accumulated, and may have to slide together.
pub(super) const ACCUMULATED_STREAK: u32 = 24;

/// After this many, no choice of branches and contacts is going to hold.
const HOPELESS_STREAK: u32 = 64;

/// A `floor` whose argument is further than this from its whole number takes another.
const RECENTRE_BEYOND: f64 = 0.6;

impl Compiled {
    /// Sets every latch from the state, as a run begins or turns around.
    pub(super) fn begin_switches(&mut self, motion: &mut Motion) {
        for switch in &self.system.switches {
            motion.progress.values[switch.latch] = 0.0;
            motion.progress.values[switch.sliding] = 0.0;
        }
        let first_range = self.system.switch_watch(self.system.switches.len());
        motion.progress.sides[first_range..].iter_mut().for_each(|side| side.leave_to(1));
        self.relatch(motion, false);
    }

    /// Brings the latches in line with the state after a jump. Inner switches come first, so one pass is enough.
    pub(super) fn relatch(&mut self, motion: &mut Motion, reports: bool) {
        for (index, switch) in self.system.switches.iter().enumerate() {
            let progress = &mut motion.progress;
            let side = &mut progress.sides[self.system.switch_watch(index)];
            let is_sliding = progress.values[switch.sliding] != 0.0;
            let drift = if is_sliding {
                switch.program.run(&progress.anchor, &mut self.registers).output(0).abs()
            } else {
                side.slack
            };
            let mut evaluation = switch.program.run(&progress.values, &mut self.registers);
            let (mut value, is_active) = (evaluation.output(0), evaluation.output(1) == 1.0);
            let mut latch = progress.values[switch.latch];
            let mut is_news = reports && is_active;

            if let Some(centre) = switch.centre.filter(|_| value.abs() > RECENTRE_BEYOND && value.is_finite()) {
                let shift = value.round();
                is_news &= shift.abs() > 1.0 || (value - shift) * shift >= 0.0;
                progress.values[centre] += shift;
                evaluation = switch.program.run(&progress.values, &mut self.registers);
                (value, latch) = (evaluation.output(0), f64::NAN);
            } else if value * latch > 0.0 || !value.is_finite() {
                continue;
            }
            let is_on_zero = value.abs() <= ROUNDING_MARGIN * evaluation.differentiate(0) + drift;
            let has_landed = latch.is_nan() || !is_sliding && progress.jump == Jump::Set && !side.is_near_zero();
            let sign = match is_on_zero {
                true if is_sliding && !is_active => 0.0,
                true if !has_landed => continue,
                true => 0.0,

                false => value.signum(),
            };
            side.leave_to(sign as i8);
            side.slack = 0.0;
            (progress.values[switch.latch], progress.values[switch.sliding]) = (sign, 0.0);
            if is_sliding || is_news {
                motion.report(
                    if is_sliding { ChangeKind::SlidingEnded } else { ChangeKind::Switched },
                    Subject::Switch(index),
                );
            }
        }
    }

    /// Puts a switch that is on zero on one side.
    pub(super) fn set_latch(&self, switch: usize, sign: i8, progress: &mut Progress) {
        progress.values[self.system.switches[switch].latch] = f64::from(sign);
        progress.sides[self.system.switch_watch(switch)].leave_to(sign);
    }

    /// The crossings to act on now. The rest are found again by the next segment.
    pub(super) fn pivots<'a>(&self, crossings: &'a [Crossing], motion: &Motion) -> Result<&'a [Crossing]> {
        let streak = crossings.iter().map(|crossing| motion.progress.sides[crossing.watch].streak).max().unwrap_or(0);
        if streak >= HOPELESS_STREAK {
            let names = name_list(self.stalled_watches(motion).into_iter().map(|watch| self.watch_name(watch)));
            return Err(Error::new(
                ErrorKind::Ambiguous,
                format!("sliding or contact on {names} has no unique answer"),
            ));
        }
        let are_all_clear = crossings.iter().all(|crossing| crossing.approach == Approach::Clear);
        Ok(if streak < BLOCK_STREAK || are_all_clear { crossings } else { &crossings[..1] })
    }

    /// The watches that have been firing at this instant, or piling up toward it.
    fn stalled_watches(&self, motion: &Motion) -> Vec<usize> {
        let progress = &motion.progress;
        (0..progress.sides.len())
            .filter(|&watch| progress.sides[watch].is_stalled(progress.time, progress.start))
            .collect()
    }

    pub(super) fn change_branches(&mut self, crossings: &[Crossing], motion: &mut Motion) -> Result<Guards> {
        let has_accumulated = |crossing: &Crossing| {
            matches!(self.watched[crossing.watch], Watched::Switch(_))
                && motion.progress.sides[crossing.watch].streak >= ACCUMULATED_STREAK
        };
        if crossings.iter().any(has_accumulated) {
            return self.slide_together(motion);
        }
        let current = Arc::clone(&self.current);
        for crossing in self.pivots(crossings, motion)? {
            match self.watched[crossing.watch] {
                Watched::Surface(index) => self.end_contact(index, motion),
                Watched::Switch(index) => match current.mode.key.sliding.binary_search(&index) {
                    Ok(place) => {
                        let weight = current.mode.slides[place]
                            .balance
                            .run(&motion.progress.anchor, &mut self.registers)
                            .output(0);
                        self.end_slide(index, if weight > 0.5 { 1 } else { -1 }, motion);
                    }
                    Err(_) => self.cross_switch(index, crossing, motion)?,
                },
                // The next step's relatching moves the `floor` on.
                Watched::Range(_) | Watched::Crossing(_) => motion.progress.sides[crossing.watch].leave_to(1),
            }
        }
        Ok(Guards::Handled)
    }

    fn cross_switch(&mut self, index: usize, crossing: &Crossing, motion: &mut Motion) -> Result<()> {
        let is_pushed_back = matches!(crossing.approach, Approach::Immediate | Approach::Sinking);
        if is_pushed_back && self.try_to_slide(&[index], motion) {
            return Ok(());
        }
        let (switch, sign) = (&self.system.switches[index], f64::from(crossing.sign));
        let (latch, is_late) = (switch.latch, switch.guards_singularity);
        let old = std::mem::replace(&mut motion.progress.values[latch], sign);
        if is_late {
            // With the old branch back, a run that is resumed fails here again.
            self.check_for_pole(index, &motion.progress).inspect_err(|_| motion.progress.values[latch] = old)?;
            // It is clear of zero already, so a push back would look like one more crossing.
            let [_, rate] = self.switch_and_rate(index, &motion.progress.values);
            if rate * motion.progress.way * sign < 0.0 && self.try_to_slide(&[index], motion) {
                return Ok(());
            }
        }
        self.set_latch(index, crossing.sign, &mut motion.progress);
        self.bring_along(index, crossing.sign, &mut motion.progress);
        motion.report(ChangeKind::Switched, Subject::Switch(index));
        Ok(())
    }

    /// Switches that spiral in on their intersection slide along it, if that holds them all.
    fn slide_together(&mut self, motion: &mut Motion) -> Result<Guards> {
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
    fn try_to_slide(&mut self, switches: &[usize], motion: &mut Motion) -> bool {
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

    fn end_slide(&mut self, index: usize, sign: i8, motion: &mut Motion) {
        let (switch, progress) = (&self.system.switches[index], &mut motion.progress);
        (progress.values[switch.latch], progress.values[switch.sliding]) = (f64::from(sign), 0.0);
        let side = &mut progress.sides[self.system.switch_watch(index)];
        side.leave_to(sign);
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
