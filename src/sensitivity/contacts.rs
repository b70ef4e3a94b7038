//! Bodies that lie on a surface, where the least change of an input may lift them or make them slip.

use super::instant::Change;
use super::programs::Formula;
use super::tangent::{NOISE, Tangent, Variation};
use super::tracker::Tracker;
use crate::events::Run;
use crate::lower::{Regime, SurfaceRule, Watched};
use crate::numeric::{NEGLIGIBLE, SPEED_RESOLUTION};

impl Tangent {
    /// The gap, if it and its rate are zero but for rounding.
    fn gap_if_lying_on(&mut self, surface: &SurfaceRule) -> Option<Variation> {
        let gap = self.vary(&surface.program);
        let speeds = surface.velocity.iter().map(|&it| self.values[it].abs()).sum::<f64>();
        (gap.value.abs() <= gap.error && gap.rate.abs() <= SPEED_RESOLUTION * speeds).then_some(gap)
    }
}

impl Tracker {
    /// Finds the bodies whose last move was a hop of rounding error. One that is launched along a ramp often makes one.
    pub(super) fn note_hops(&mut self, run: &Run) {
        let (equations, segment) = (self.equations(), run.segment());
        for (index, surface) in equations.surfaces.iter().enumerate() {
            if self.tangent.values.is_set(surface.resting) || self.tangent.gap_if_lying_on(surface).is_none() {
                continue;
            }
            let mut elsewhere = self.tangent.clone();
            elsewhere.values_mut().clone_from(&run.anchor);
            let has_lain = elsewhere.gap_if_lying_on(surface).is_some();
            // The hop has cut the step short. The whole of it shows whether the gap is only passing through zero.
            let (whole, values) = (run.history.proposed / segment.scale.abs(), elsewhere.values_mut());
            segment.write_state(whole, values.state_mut());
            values.set_time(values.time() + whole * segment.scale);
            let later = elsewhere.vary(&surface.program);
            self.instant.sinking.extend((has_lain && later.value.abs() > later.error).then_some(index));
        }
    }

    /// Loses the columns that would tip a balance which has held over the last move: a contact force of zero, or friction at
    /// its very limit.
    pub(super) fn check_balances(&mut self, run: &Run) {
        let (equations, mode) = (self.equations(), self.tangent.mode.clone());
        let is_balance = |&watch: &usize| matches!(equations.watched[watch], Watched::Surface(_) | Watched::Grip(_));
        for watch in (0..equations.watched.len()).filter(is_balance) {
            let Some(program) = mode.mode.watch_program(&equations, watch) else { continue };
            let stays_on_zero = |function: &Variation| function.value.abs() <= function.error && function.rate == 0.0;
            let function = self.tangent.vary(program);
            if !stays_on_zero(&function) || self.columns(|column| function.is_moved[column]).is_empty() {
                continue;
            }
            let mut earlier = self.tangent.clone();
            earlier.values_mut().clone_from(&run.anchor);
            if stays_on_zero(&earlier.vary(program)) && !self.instant.sinking.contains(&watch) {
                let subject = equations.describe_watch(watch, &mode.mode.key);
                let cause = format!("{subject} stays on zero, and the least change tips the balance");
                self.lose(|column| function.is_moved[column], equations.watch_name(watch), &cause);
            }
        }
    }

    /// Loses the columns that would lift or tap a body which starts on a surface, or is put on one, where its hops would
    /// leave a trace.
    ///
    /// They leave none from one inelastic surface on which friction, if any, keeps its direction. It must be flat for a
    /// lift, which takes the square root of its height in time.
    pub(super) fn check_placed_bodies(&mut self) {
        let (equations, mut is_set) = (self.equations(), vec![!self.has_moved; self.tangent.values.len()]);
        let edits = self.instant.jumps.iter().filter(|it| matches!(it.change, Change::Assign(_) | Change::Edit(_)));
        edits.flat_map(|jump| jump.change.slots(&self.programs)).for_each(|&slot| is_set[slot] = true);
        let is_placed =
            |surface: &SurfaceRule| surface.coordinates.iter().chain(&surface.velocity).any(|&it| is_set[it]);
        if !equations.surfaces.iter().any(is_placed) {
            return;
        }
        let (verb, tangent) = (if self.has_moved { "is put" } else { "starts" }, &mut self.tangent);
        let lifts = Vec::from_iter(equations.surfaces.iter().map(|it| Some(tangent.gap_if_lying_on(it)?.is_moved)));
        for index in (0..lifts.len()).filter(|&it| is_placed(&equations.surfaces[it])) {
            let Some(is_lifted) = &lifts[index] else { continue };
            let (surface, tangent) = (&equations.surfaces[index], &mut self.tangent);
            let mut others = surface.velocity.iter().flat_map(|&state| &equations.pushers[state]);
            let is_elastic = surface.material.run(&tangent.values, &mut tangent.registers).output(0) == 1.0;
            let grips = surface
                .friction
                .as_ref()
                .map(|it| tangent.vary(&it.program))
                .is_some_and(|it| it.value.abs() <= it.error);
            let forgets = !(is_elastic || grips || others.any(|&other| other != index && lifts[other].is_some()));
            let is_flat = equations.graph.is_linear(surface.gap, |slot| slot <= equations.slots.time());
            let bounce =
                self.programs.get(Formula::Bounce { surface: index, regime: Regime::Smooth, is_backward: false });
            let (after, peaks) = (tangent.derivatives(&bounce), tangent.peaks.select_rows(&surface.velocity));
            let before = after.map_with_location(|row, column, _| tangent.total(surface.velocity[row], column));
            let is_tapped = |it: usize| {
                let size = before.column(it).amax().max(peaks.column(it).amax()).max(NEGLIGIBLE);
                (after.column(it) - before.column(it)).amax() > NOISE * size
            };
            let name = equations.watch_name(index);
            let cause = format!("the body {verb} on `{name}`, and the least change would lift it or knock it");
            self.lose(|it| is_lifted[it] && !(forgets && is_flat) || !forgets && is_tapped(it), name, &cause);
        }
    }
}
