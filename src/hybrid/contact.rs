//! Resting contact: how it begins, is kept free of drift, and ends.

use super::compiled::Compiled;
use super::constraint::{Constraint, enforce_together, solve};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{Jump, Motion, ROUNDING_MARGIN};
use crate::record::{ChangeKind, Subject};

/// A normal that others account for to within this share of its square adds no constraint of its own.
const DEPENDENT: f64 = 1e-12;

/// How many of its rounding errors a gap may be behind after a change of branch.
const KINK_MARGIN: f64 = 64.0 * ROUNDING_MARGIN;

impl Compiled {
    pub(super) fn is_resting(&self, surface: usize, values: &[f64]) -> bool {
        values[self.system.surfaces[surface].resting] != 0.0
    }

    /// Lays the body on a surface, taking away what is left of its normal speed. `is_sinking` says that it would
    /// otherwise go through, so that if the normal depends on those of other contacts, one of them must give way.
    pub(super) fn begin_contact(&mut self, index: usize, motion: &mut Motion, is_sinking: bool) -> Result<()> {
        motion.note_jump(Jump::Mode);
        self.release_disturbed_contacts(motion);
        let others = self.contacts_linked_to(index, &motion.progress.values);
        if others.is_empty() {
            self.touch(index, &motion.progress.values)?;
            self.constraint.enforce(&mut motion.progress.values);
        } else if !self.join_contacts(index, others, motion, is_sinking)? {
            return Ok(());
        }
        if !self.is_resting(index, &motion.progress.values) {
            motion.progress.values[self.system.surfaces[index].resting] = 1.0;
            self.start_watching_anew(index, 0.0, motion);
            motion.report(ChangeKind::ContactBegan, Subject::Surface(self.system.surfaces[index].event));
        }
        // The contacts now agree with the state, so nothing up to here has disturbed them.
        motion.progress.anchor.copy_from_slice(&motion.progress.values);
        // A run that is restored here takes its mode from the anchor, and so would not see the mode change.
        motion.forget_rebounds();
        Ok(())
    }

    /// The resting contacts that share a velocity with a surface, directly or through each other.
    fn contacts_linked_to(&self, index: usize, values: &[f64]) -> Vec<usize> {
        let surfaces = &self.system.surfaces;
        let mut linked: Vec<usize> = Vec::new();
        let (mut from, mut next) = (Some(index), 0);
        while let Some(current) = from {
            for other in (0..surfaces.len()).filter(|&other| other != index && self.is_resting(other, values)) {
                if surfaces[other].shares_a_body_with(&surfaces[current]) && !linked.contains(&other) {
                    linked.push(other);
                }
            }
            (from, next) = (linked.get(next).copied(), next + 1);
        }
        linked
    }

    fn speed_constraint(&mut self, index: usize, values: &[f64]) -> Result<Constraint> {
        self.touch(index, values).map(|_| self.constraint.clone())
    }

    fn speed_constraints(&mut self, surfaces: &[usize], values: &[f64]) -> Result<Vec<Constraint>> {
        surfaces.iter().map(|&index| self.speed_constraint(index, values)).collect()
    }

    /// Returns whether the surface becomes a contact of its own.
    fn join_contacts(
        &mut self,
        index: usize,
        mut others: Vec<usize>,
        motion: &mut Motion,
        is_sinking: bool,
    ) -> Result<bool> {
        let values = &motion.progress.values;
        let constraints = self.speed_constraints(&others, values)?;
        let new = self.speed_constraint(index, values)?;
        let shares = solve(&constraints, constraints.iter().map(|constraint| constraint.response_to(&new)));
        let shares = shares.ok_or_else(|| self.no_unique_contact(&others, index, "have no unique contact forces"))?;
        let parts: Vec<f64> =
            constraints.iter().zip(&shares).map(|(other, share)| share * new.response_to(other)).collect();
        let own_response = new.response_to(&new);
        if own_response - parts.iter().sum::<f64>() <= DEPENDENT * own_response {
            if !is_sinking {
                return Ok(false);
            }
            let size = |place: usize| shares[place] * constraints[place].response_to(&constraints[place]).sqrt();
            let yielding = (0..others.len()).find(|&place| size(place) > DEPENDENT.sqrt() * own_response.sqrt());
            let yielding =
                yielding.ok_or_else(|| self.no_unique_contact(&others, index, "crush the body between them"))?;
            self.end_contact(others.remove(yielding), motion);
        }
        others.push(index);
        self.bring_to_rest(&others, &mut motion.progress.values).map(|()| true)
    }

    /// Takes away the normal speeds of linked contacts. Each solve leaves an error that grows with the ratio of the
    /// masses, and the next one reduces it.
    fn bring_to_rest(&mut self, surfaces: &[usize], values: &mut [f64]) -> Result<()> {
        const MOST_SOLVES: usize = 8;
        for solves in 0..MOST_SOLVES {
            let constraints = self.speed_constraints(surfaces, values)?;
            if solves > 0 && constraints.iter().all(|constraint| constraint.residual.abs() <= constraint.rounding) {
                break;
            }
            enforce_together(&constraints, values);
        }
        Ok(())
    }

    fn no_unique_contact(&self, others: &[usize], index: usize, fault: &str) -> Error {
        let names = name_list(others.iter().chain([&index]).map(|&surface| self.surface_name(surface)));
        Error::new(ErrorKind::Ambiguous, format!("the surfaces {names} {fault}"))
    }

    pub(super) fn end_contact(&mut self, index: usize, motion: &mut Motion) {
        let surface = &self.system.surfaces[index];
        motion.progress.values[surface.resting] = 0.0;
        // Drift during the contact is not penetration, but a `set` since then may be.
        let drift = surface.program.run(&motion.progress.anchor, &mut self.registers).output(0);
        motion.report(ChangeKind::ContactEnded, Subject::Surface(surface.event));
        self.start_watching_anew(index, 2.0 * drift.abs(), motion);
    }

    /// The watch changes between a gap and a force, so the rounding error of one says nothing of the other.
    fn start_watching_anew(&self, watch: usize, slack: f64, motion: &mut Motion) {
        let side = &mut motion.progress.sides[watch];
        side.leave_to(1);
        side.slack = slack;
    }

    /// Ends each contact whose gap or normal speed a jump has changed, or whose condition no longer holds.
    pub(super) fn release_disturbed_contacts(&mut self, motion: &mut Motion) {
        if self.system.resting(&motion.progress.values).next().is_none() {
            return;
        }
        for index in 0..self.system.surfaces.len() {
            let progress = &motion.progress;
            if !self.is_resting(index, &progress.values) {
                continue;
            }
            let condition = self.system.surfaces[index].holds_contact.as_ref();
            if condition.is_some_and(|condition| condition.run(&progress.values, &mut self.registers).output(0) == 0.0)
            {
                self.end_contact(index, motion);
                motion.progress.sides[index].leave_to(-1);
            } else if self.is_disturbed(index, &progress.anchor, &progress.values) {
                self.end_contact(index, motion);
            }
        }
    }

    pub(super) fn is_disturbed(&mut self, index: usize, before: &[f64], after: &[f64]) -> bool {
        let mut measure = |values: &[f64]| {
            let touch = self.touch(index, values).ok()?;
            Some([
                (touch.gap, ROUNDING_MARGIN * touch.gap_rounding),
                (self.constraint.residual, self.constraint.rounding),
            ])
        };
        let (Some(before), Some(after)) = (measure(before), measure(after)) else { return false };
        before.iter().zip(after).any(|(before, after)| (after.0 - before.0).abs() > before.1 + after.1)
    }

    /// Correcting drift may push another watch across zero, and that must not pass for a crossing. The values before
    /// the correction are in `self.inputs`.
    pub(super) fn excuse_correction(&mut self, motion: &mut Motion) {
        let (progress, watches) = (&mut motion.progress, &self.current.mode.watches);
        self.trial.clear();
        self.trial.extend(watches.run(&self.inputs, &mut self.registers).outputs());
        let corrected = watches.run(&progress.values, &mut self.registers);
        for ((side, after), before) in progress.sides.iter_mut().zip(corrected.outputs()).zip(&self.trial) {
            let shift = (after - before).abs();
            if after * f64::from(side.stance.sign) < 0.0 && shift.is_finite() {
                side.slack += shift;
            }
        }
    }

    /// A switch is passed by its rounding error, so at a kink the gap of the next branch may start that far behind.
    pub(super) fn excuse_kinks(&mut self, motion: &mut Motion) -> Result<()> {
        let progress = &mut motion.progress;
        for index in 0..self.system.surfaces.len() {
            if self.system.surfaces[index].has_switches && !self.is_resting(index, &progress.values) {
                let old_rounding = self.touch(index, &progress.anchor)?.gap_rounding;
                let touch = self.touch(index, &progress.values)?;
                let (depth, rounding) = (-touch.gap, KINK_MARGIN * (old_rounding + touch.gap_rounding));
                if depth <= rounding + self.constraint.rounding * progress.pace.used {
                    progress.sides[index].slack = progress.sides[index].slack.max(2.0 * depth);
                }
            }
        }
        Ok(())
    }

    /// Takes away the drift of one step, from each gap and then from its rate.
    pub(super) fn return_to_contacts(&mut self, values: &mut [f64]) -> Result<()> {
        for place in 0..self.current.mode.key.resting.len() {
            let index = self.current.mode.key.resting[place];
            let gap = self.touch(index, values)?.gap;
            let surface = &self.system.surfaces[index];
            let shift = -gap / self.constraint.own_response();
            if !surface.is_limit && shift.is_finite() {
                for (&position, &(_, component)) in surface.coordinates.iter().zip(&self.constraint.direction) {
                    values[position] += shift * component;
                }
            }
            self.constraint.enforce(values);
        }
        Ok(())
    }
}
