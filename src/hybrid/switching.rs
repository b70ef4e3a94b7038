//! Switches: keeping each latch on the side that its function is on.

use std::sync::Arc;

use super::compiled::Compiled;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{Approach, Crossing, Dynamics, Guards, Jump, Motion, Progress, ROUNDING_MARGIN};
use crate::lower::Watched;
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
    pub(super) fn stalled_watches(&self, motion: &Motion) -> Vec<usize> {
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
            let rate =
                self.check_for_pole(index, &motion.progress).inspect_err(|_| motion.progress.values[latch] = old)?;
            // It is clear of zero already, so a push back would look like one more crossing.
            if rate * motion.progress.way * sign < 0.0 && self.try_to_slide(&[index], motion) {
                return Ok(());
            }
        }
        self.set_latch(index, crossing.sign, &mut motion.progress);
        self.bring_along(index, crossing.sign, &mut motion.progress);
        motion.report(ChangeKind::Switched, Subject::Switch(index));
        Ok(())
    }
}
