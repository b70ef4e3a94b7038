//! Impacts: what a closing gap does to the velocities.

use super::compiled::Compiled;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::{
    Approach, Crossing, Dynamics, Impact, Jump, Motion, Progress, ROUNDING_MARGIN, SETTLED_STREAK, Side, Sweep,
};

/// After this many passes that lose energy, a sweep is taken to be converging, and jumps to its limit.
const PASSES_TO_COLLAPSE: u32 = 2000;

/// After this many, a body is taken to be jammed between elastic surfaces.
const PASSES_TO_JAM: u32 = 200_000;

/// A speed is rounding error unless it is this large beside the speeds that it came from.
const SPEED_RESOLUTION: f64 = 64.0 * f64::EPSILON;

/// A surface at a point. Its normal and the direction of its impulse are in [`Compiled::constraint`], whose residual
/// is the rate of the gap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub gap: f64,
    pub gap_rounding: f64,
    pub restitution: f64,
}

impl Touch {
    fn is_closed(&self, side: &Side) -> bool {
        self.gap <= 2.0 * (side.slack + ROUNDING_MARGIN * self.gap_rounding)
    }
}

impl Compiled {
    pub(super) fn surface_name(&self, surface: usize) -> &str {
        &self.system.names.events[self.system.surfaces[surface].event]
    }

    pub(super) fn check_materials(&mut self, values: &[f64]) -> Result<()> {
        (0..self.system.surfaces.len()).try_for_each(|surface| self.material(surface, values).map(drop))
    }

    /// Returns the restitution, and leaves one over each mass in the direction of `self.constraint`.
    fn material(&mut self, index: usize, values: &[f64]) -> Result<f64> {
        let surface = &self.system.surfaces[index];
        let material = surface.material.run(values, &mut self.registers);
        let (restitution, masses) = (material.output(0), || material.outputs().skip(1));
        let fault = match masses().find(|&mass| !(mass > 0.0 && mass.is_finite())) {
            Some(mass) => format!("a mass of {mass:?}, which must be positive and finite"),
            None if !(0.0..=1.0).contains(&restitution) => format!("a restitution of {restitution:?}, outside 0 to 1"),
            None => {
                self.constraint.direction.clear();
                self.constraint.direction.extend(surface.velocity.iter().copied().zip(masses().map(f64::recip)));
                return Ok(restitution);
            }
        };
        let name = &self.system.names.events[surface.event];
        Err(Error::invalid(format!("the surface `{name}` has {fault}")).about(name))
    }

    pub(super) fn touch(&mut self, index: usize, values: &[f64]) -> Result<Touch> {
        let restitution = self.material(index, values)?;
        let (surface, constraint) = (&self.system.surfaces[index], &mut self.constraint);
        let mut evaluation = surface.program.run(values, &mut self.registers);
        let touch = Touch { gap: evaluation.output(0), gap_rounding: evaluation.differentiate(0), restitution };
        let slope = |input: usize| evaluation.gradient().find(|entry| entry.0 == input).map_or(0.0, |entry| entry.1);
        constraint.gradient.clear();
        constraint
            .gradient
            .extend(surface.velocity.iter().copied().zip(surface.coordinates.iter().map(|&state| slope(state))));
        constraint
            .direction
            .iter_mut()
            .zip(&constraint.gradient)
            .for_each(|(direction, normal)| direction.1 *= normal.1);
        if surface.is_limit {
            (constraint.residual, constraint.rounding) = (touch.gap, ROUNDING_MARGIN * touch.gap_rounding);
            return Ok(touch);
        }
        let surface_rate = slope(self.system.time_index());
        let terms =
            || constraint.gradient.iter().map(|&(velocity, normal)| normal * values[velocity]).chain([surface_rate]);
        (constraint.residual, constraint.rounding) =
            (terms().sum(), SPEED_RESOLUTION * terms().map(f64::abs).sum::<f64>());
        Ok(touch)
    }

    /// The approach to the surface last touched, as the root of an energy, so that surfaces can be compared whatever
    /// the units of their gaps. It is 0 within rounding, and negative for a body that is leaving.
    fn approach(&self, way: f64) -> f64 {
        let constraint = &self.constraint;
        match constraint.residual.abs() > constraint.rounding {
            true => -way * constraint.residual / constraint.own_response().sqrt(),
            false => 0.0,
        }
    }

    /// Sorts closing gaps into those that let the body pass, those that it comes to rest on, and impacts.
    pub(super) fn meet_surfaces(&mut self, crossings: &[Crossing], motion: &mut Motion) -> Result<()> {
        let mut has_impact = false;
        let (now, later) = crossings.split_at(self.pivots(crossings, motion)?.len());
        // Those left for later must not be taken to have gone through.
        later.iter().for_each(|crossing| motion.progress.sides[crossing.watch].leave_to(1));
        for crossing in now {
            let (index, surface) = (crossing.watch, &self.system.surfaces[crossing.watch]);
            let (event, is_limit) = (surface.event, surface.is_limit);
            if !self.is_enabled(event, &motion.progress.values)? {
                let side = &mut motion.progress.sides[index];
                side.leave_to(-1);
                side.streak = 0;
                continue;
            }
            motion.progress.sides[index].leave_to(1);
            let has_died_out =
                crossing.approach == Approach::Sinking || motion.progress.sides[index].streak >= SETTLED_STREAK;
            // The sweep will look at its speed.
            if crossing.approach == Approach::Clear && !is_limit && !has_died_out {
                has_impact = true;
                continue;
            }
            let gap = self.touch(index, &motion.progress.values)?.gap;
            self.check_normal(index)?;
            if crossing.approach == Approach::Jumped {
                let name = self.surface_name(index);
                let message = format!("the body is behind the surface `{name}`, whose gap is {gap:?}");
                motion.note_jump(Jump::Set);
                return Err(Error::new(ErrorKind::Penetration, message).about(name));
            }
            if is_limit || has_died_out || self.approach(motion.progress.way) <= 0.0 {
                self.begin_contact(index, motion, true)?;
            } else {
                has_impact = true;
            }
        }
        if has_impact {
            self.begin_sweep(motion)?;
        }
        Ok(())
    }

    /// Impulses and contact forces divide by the square of the normal of the surface last touched.
    fn check_normal(&self, index: usize) -> Result<()> {
        let size = self.constraint.gradient.iter().map(|entry| entry.1.abs()).sum::<f64>();
        if size == 0.0 || !size.is_finite() || self.constraint.own_response().is_normal() {
            return Ok(());
        }
        let name = self.surface_name(index);
        let message =
            format!("the gap of `{name}` has a slope of {size:.0e}, whose square is out of range; rescale it");
        Err(Error::invalid(message).about(name))
    }

    fn begin_sweep(&mut self, motion: &mut Motion) -> Result<()> {
        let mut closed = std::mem::take(&mut motion.progress.sweep.closed);
        let (values, sides) = (&motion.progress.values, &motion.progress.sides);
        let in_front =
            motion.near_zero().filter(|&watch| watch < self.system.surfaces.len() && sides[watch].stance.sign > 0);
        closed.extend(in_front.chain(self.system.resting(values)).map(|index| (index, false)));
        closed.sort_unstable();
        closed.dedup();
        for place in (0..closed.len()).rev() {
            let surface = &self.system.surfaces[closed[place].0];
            if surface.is_limit || !self.is_enabled(surface.event, values)? {
                closed.remove(place);
            }
        }
        motion.progress.sweep = Sweep { closed, ..Sweep::default() };
        Ok(())
    }

    pub(super) fn continue_sweep(&mut self, motion: &mut Motion) -> Result<Option<Impact>> {
        loop {
            let progress = &mut motion.progress;
            let Some(&(index, _)) = progress.sweep.closed.get(progress.sweep.next) else {
                if progress.sweep.struck_in_pass && !self.has_collapsed(&mut progress.sweep)? {
                    continue;
                }
                return self.end_sweep(motion).map(|()| None);
            };
            let is_resuming = std::mem::take(&mut progress.sweep.is_resuming);
            let is_resting = self.is_resting(index, &progress.values);
            // The drift of a contact is no approach.
            let is_at_rest = is_resting && !self.is_disturbed(index, &progress.anchor, &progress.values);
            let touch = self.touch(index, &progress.values)?;
            self.check_normal(index)?;
            let approach = self.approach(progress.way);
            // A callback may have moved the body away.
            let is_open = !is_resting && !touch.is_closed(&progress.sides[index]);
            if is_at_rest || is_open || approach <= SPEED_RESOLUTION * progress.sweep.hardest {
                progress.sweep.next += 1;
                continue;
            }
            let event = self.system.surfaces[index].event;
            motion.remember_state();
            if !is_resuming && self.stops(event, &motion.progress.values)? {
                motion.progress.sweep.is_resuming = true;
                return Ok(Some(Impact { event, stops: true }));
            }
            self.bounce(index, touch.restitution, approach, motion)?;
            if !is_resuming {
                return Ok(Some(Impact { event, stops: false }));
            }
        }
    }

    /// Applies the impulse of the surface last touched.
    fn bounce(&mut self, index: usize, restitution: f64, approach: f64, motion: &mut Motion) -> Result<()> {
        let rebound = if motion.progress.way > 0.0 { restitution } else { restitution.recip() };
        let impulse = -(1.0 + rebound) * self.constraint.residual / self.constraint.own_response();
        if !impulse.is_finite() {
            let name = self.surface_name(index);
            let (kind, fault) = match rebound.is_finite() {
                true => (ErrorKind::Singular, "has no normal here"),
                false => (ErrorKind::Invalid, "has restitution 0, which a backward run cannot undo"),
            };
            return Err(Error::new(kind, format!("the surface `{name}` {fault}")).about(name));
        }
        motion.note_jump(Jump::Set);
        self.constraint.push(impulse, &mut motion.progress.values);
        let sweep = &mut motion.progress.sweep;
        sweep.closed[sweep.next].1 = true;
        sweep.next += 1;
        sweep.struck_in_pass = true;
        sweep.has_lost_energy |= rebound < 1.0;
        sweep.hardest = sweep.hardest.max(approach);
        // A lone surface that has sent the body back needs no second pass.
        if sweep.closed.len() == 1 && rebound > SPEED_RESOLUTION {
            sweep.closed.clear();
        }
        Ok(())
    }

    /// Begins another pass, unless there have been so many that the sweep should jump to its limit.
    fn has_collapsed(&self, sweep: &mut Sweep) -> Result<bool> {
        if sweep.has_lost_energy && sweep.passes >= PASSES_TO_COLLAPSE {
            return Ok(true);
        }
        if sweep.passes >= PASSES_TO_JAM {
            let struck = sweep.closed.iter().filter(|entry| entry.1).map(|entry| self.surface_name(entry.0));
            let message = format!("the impacts on {} never end: the body is jammed between them", name_list(struck));
            return Err(Error::new(ErrorKind::Ambiguous, message));
        }
        (sweep.next, sweep.struck_in_pass) = (0, false);
        sweep.passes += 1;
        Ok(false)
    }

    /// A surface that was struck and is not being left is being rested on.
    fn end_sweep(&mut self, motion: &mut Motion) -> Result<()> {
        let Sweep { hardest, struck_in_pass: has_collapsed, .. } = motion.progress.sweep;
        for place in 0..motion.progress.sweep.closed.len() {
            let (index, was_struck) = motion.progress.sweep.closed[place];
            let may_be_still = has_collapsed || motion.progress.sweep.has_lost_energy;
            if was_struck && may_be_still {
                let touch = self.touch(index, &motion.progress.values)?;
                let is_closed = touch.is_closed(&motion.progress.sides[index]);
                if is_closed
                    && (has_collapsed || self.approach(motion.progress.way).abs() <= SPEED_RESOLUTION * hardest)
                {
                    self.begin_contact(index, motion, false)?;
                }
            }
        }
        if motion.progress.sweep.closed.len() > 1 {
            self.share_rounding(&mut motion.progress)?;
        }
        motion.progress.sweep.closed.clear();
        Ok(())
    }

    /// Surfaces that strike one body together resolve its hops no better than the coarsest of them does. Otherwise a
    /// ball could rattle for ever on a floor at 0, under one at height 1 that falls without its position changing.
    fn share_rounding(&mut self, progress: &mut Progress) -> Result<()> {
        let struck = || progress.sweep.closed.iter().filter(|entry| entry.1).map(|entry| entry.0);
        for (index, other) in struck().flat_map(|index| struck().map(move |other| (index, other))) {
            if index != other && self.system.surfaces[index].shares_a_body_with(&self.system.surfaces[other]) {
                let rounding = ROUNDING_MARGIN * self.touch(other, &progress.values)?.gap_rounding;
                let hop = rounding / self.constraint.own_response().sqrt();
                self.touch(index, &progress.values)?;
                let side = &mut progress.sides[index];
                side.slack = side.slack.max(hop * self.constraint.own_response().sqrt());
            }
        }
        Ok(())
    }
}
