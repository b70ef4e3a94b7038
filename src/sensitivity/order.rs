//! Jumps that share an instant, and that part as an input changes.
//!
//! Raising the input puts them in one order, and lowering it in the other. Both are played through. There is a derivative
//! if they end alike, as they do for two balls that have nothing to do with each other.

use super::instant::{Change, Jump, agree};
use super::tangent::{NOISE, Tangent};
use super::tracker::Tracker;
use crate::lower::{Equations, Variational};
use crate::numeric::SPEED_RESOLUTION;

impl Tracker {
    /// Loses the columns in which the order matters. Returns those in which there is more than one order, and it does not.
    pub(super) fn check_order(&mut self, code: &Variational) -> Vec<(usize, Tangent)> {
        let (timings, jumps) = (&self.instant.timings, &self.instant.jumps);
        let parts = |column: usize| {
            // A param may multiply what rounding has left of a state. Even doubling it would then not move the clock.
            let (input, time) = (self.inputs()[column], self.tangent.values.time());
            let param = Some(self.tangent.values[input]).filter(|&it| it != 0.0 && input > self.tangent.carried.len());
            let is_rounding =
                |difference: f64| param.is_some_and(|it| (it * difference).abs() < SPEED_RESOLUTION * time.abs());
            let mut shifts = jumps.iter().map(|jump| timings[jump.timing].shifts[column]).filter(|it| it.is_finite());
            shifts.next().is_some_and(|first| !shifts.all(|shift| agree(shift, first) || is_rounding(shift - first)))
        };
        let columns = self.columns(parts);
        let Some(origin) = self.instant.origin.as_ref().filter(|_| !columns.is_empty()).cloned() else {
            return Vec::new();
        };
        let (jumps, mut results) = (self.jumps_by_true_cause(), Vec::new());
        for column in columns {
            let [rising, falling] = [1.0, -1.0].map(|way| self.replay(origin.only(column), &jumps, column, way, code));
            match rising.zip(falling).filter(|(a, b)| end_alike(a, b, &origin.only(column))) {
                Some(((_, tangent), _)) => results.push((column, tangent)),
                None => self.lose_order(column),
            }
        }
        results
    }

    fn lose_order(&mut self, column: usize) {
        let equations = self.equations();
        let name = |jump: &Jump| match (jump.change, self.instant.timings[jump.timing].crossing) {
            (Change::Assign(event) | Change::Decide(event), _) => Some(&*equations.names.events[event]),
            (_, crossing) => Some(equations.watch_name(crossing?.0)),
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let names = Vec::from_iter(self.instant.jumps.iter().filter_map(name).filter(|&name| seen.insert(name)));
        let cause =
            format!("the order of {} matters, and they share an instant", crate::error::name_list(names.clone()));
        self.lose(|it| it == column, names.first().unwrap_or(&"t"), &cause);
        self.retractions.push((self.tangent.values.time(), column));
    }

    /// The jumps, with each change of mode that follows from others at the timing of the last that it reads.
    fn jumps_by_true_cause(&self) -> Vec<Jump> {
        let (equations, mut jumps) = (self.equations(), self.instant.jumps.clone());
        let mut last_writer: Vec<Option<usize>> = vec![None; self.tangent.values.len()];
        for place in 0..jumps.len() {
            if let Change::Mode { slot, follows: true, .. } = jumps[place].change
                && let Some(writer) = slots_behind(&equations, slot).into_iter().filter_map(|it| last_writer[it]).max()
            {
                jumps[place].timing = jumps[writer].timing;
            }
            jumps[place].change.slots(&self.programs).iter().for_each(|&slot| last_writer[slot] = Some(place));
        }
        jumps
    }

    /// Makes the jumps in the order that they have as an input changes one `way`. Gives the states and the tangent after
    /// them, or None if one of them would then not happen as it did.
    fn replay(
        &mut self,
        mut tangent: Tangent,
        jumps: &[Jump],
        column: usize,
        way: f64,
        code: &Variational,
    ) -> Option<(Vec<f64>, Tangent)> {
        let (equations, timings) = (self.equations(), &self.instant.timings);
        // Shifts that agree keep their jumps in the order that they had.
        let shift = |timing: usize| timings[timing].shifts[column];
        let ranks = Vec::from_iter(
            (0..timings.len()).map(|own| (0..own).map(shift).find(|&it| agree(it, shift(own))).unwrap_or(shift(own))),
        );
        let (mut jumps, mut is_timed) = (jumps.to_vec(), vec![false; timings.len()]);
        jumps.sort_by(|a, b| (way * ranks[a.timing] + 0.0).total_cmp(&(way * ranks[b.timing] + 0.0)));
        for Jump { timing, change } in jumps {
            if !std::mem::replace(&mut is_timed[timing], true) {
                tangent.mode = self.programs.system.mode_of(&tangent.values);
                tangent.retime([ranks[timing]].into_iter());
                // The other watches are other functions in other modes.
                let is_plain = |watch: usize| !tangent.mode.mode.changed_watches.contains_key(&watch);
                if let Some((watch, band)) =
                    timings[timing].crossing.filter(|it| is_plain(it.0) && shift(timing).is_finite())
                {
                    let function = tangent.vary(equations.usual_program(watch));
                    (function.value.abs() <= band + function.error && !function.is_moved[0]).then_some(())?;
                }
            }
            if let Change::Assign(event) = change
                && let rule = &equations.rules[event]
                && let Some(test) = rule
                    .condition
                    .as_ref()
                    .filter(|_| rule.delay.is_none() && !equations.names.surfaces.contains(&event))
            {
                (test.plain.run(&tangent.values, &mut tangent.registers).output(0) != 0.0).then_some(())?;
            }
            change.make(&mut tangent, &mut self.programs);
        }
        let states = tangent.values.state().to_vec();
        tangent.values_mut().clone_from(&self.tangent.values);
        tangent.mode = self.tangent.mode.clone();
        tangent.peaks = tangent.peaks.zip_map(&tangent.states, |peak, entry| peak.max(entry.abs()));
        tangent.close();
        code.constraints.iter().for_each(|rows| tangent.project(rows));
        Some((states, tangent))
    }
}

fn end_alike((states, tangent): &(Vec<f64>, Tangent), other: &(Vec<f64>, Tangent), origin: &Tangent) -> bool {
    let are_close = |a: &[f64], b: &[f64], sizes: &[f64]| {
        a.iter().zip(b).zip(sizes).all(|((a, b), size)| (a - b).abs() <= NOISE * (a.abs() + size.abs()))
    };
    are_close(states, &other.0, origin.values.state())
        && are_close(tangent.states.as_slice(), other.1.states.as_slice(), tangent.peaks.sup(&other.1.peaks).as_slice())
}

/// The slots that decide what a slot of the mode holds.
fn slots_behind(equations: &Equations, slot: usize) -> Vec<usize> {
    let switches = equations
        .switches
        .iter()
        .filter(|it| [Some(it.latch), Some(it.sliding), it.centre].iter().flatten().any(|it| it.0 == slot));
    let surfaces = equations.surfaces.iter().filter(|surface| {
        surface.resting.0 == slot || surface.friction.as_ref().is_some_and(|it| it.grip.0 == slot || it.side.0 == slot)
    });
    let of_surfaces = surfaces.flat_map(|surface| surface.coordinates.iter().chain(&surface.velocity).copied());
    switches.flat_map(|switch| switch.program.inputs()).chain(of_surfaces).collect()
}
