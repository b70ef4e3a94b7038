//! Finds where the least change of an input would change what happens, so that there is no derivative.

use super::instant::agree;
use super::tangent::{NOISE, Variation};
use super::tracker::{Tracker, is_finite};
use crate::events::{Role, RunState};
use crate::lower::{Grip, Switch, Variational, Watched};
use crate::model::Direction;
use crate::numeric::SPEED_RESOLUTION;

/// Rates that meet at a switch differ by their slopes times the distance from it, or for a cube root by three times that.
const KINK_MARGIN: f64 = 4.0;

impl Tracker {
    pub(super) fn event_acts(&self, event: usize) -> bool {
        let rule = &self.programs.system.equations.rules[event];
        !rule.assigned.is_empty() || rule.stop.is_some()
    }

    /// Whether the motion would jump, in its states or its rates, if a watch that is on zero were crossed.
    pub(super) fn acts(&mut self, watch: usize) -> bool {
        let equations = self.equations();
        let index = match (self.tangent.mode.watches[watch].role, equations.watched[watch]) {
            (Role::Gap, _) => return true,
            (Role::Event(event, _), _) => return self.event_acts(event),
            (_, Watched::Switch(index)) => index,
            (_, Watched::Range(index)) if equations.switches[index].knots.is_some() => index,
            _ => return false,
        };
        let switch = &equations.switches[index];
        !self.tangent.values.is_set(switch.sliding)
            && (switch.triggers.iter().any(|&event| self.event_acts(event)) || self.rates_jump(switch, watch))
    }

    /// The rates on one side of a switch, and their derivatives along a direction.
    fn rates_on(&mut self, switch: &Switch, side: f64, direction: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
        let mut values = self.tangent.values.clone();
        values.set(switch.latch, side);
        let mut rates = self.tangent.mode.mode.rates.run(&values, &mut self.tangent.registers);
        Vec::from_iter(rates.outputs()).into_iter().zip(rates.push_forward(direction)).map(Into::into).collect()
    }

    fn rates_jump(&mut self, switch: &Switch, watch: usize) -> bool {
        let (equations, tangent) = (self.equations(), &mut self.tangent);
        let mut function = switch.program.run(&tangent.values, &mut tangent.registers);
        // Short of a table's next knot, the sides of that are not at hand.
        if let Some(knots) = switch.knots.as_ref().filter(|_| watch >= equations.switch_watch(equations.switches.len()))
        {
            return knots.table.jumps;
        }
        function.differentiate(0);
        let moving = function.gradient().filter(|it| it.0 <= equations.slots.time());
        let (slot, slope) = moving.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or((0, f64::INFINITY));
        let distance = if function.output(0) == 0.0 { 0.0 } else { function.output(0) / slope };
        let [below, on, above] =
            [-1.0, 0.0, 1.0].map(|side| self.rates_on(switch, side, |it| if it == slot { distance } else { 0.0 }));
        let meet = |(a, b): (&[f64; 2], &[f64; 2])| {
            (a[0] - b[0]).abs() <= KINK_MARGIN * (a[1] - b[1]).abs() + SPEED_RESOLUTION * a[0].abs()
        };
        !below.iter().zip(&above).chain(on.iter().zip(&above).filter(|_| switch.has_equality)).all(meet)
    }

    pub(super) fn lose_at_graze(&mut self, watch: usize, holds: impl Fn(usize) -> bool) {
        let (equations, mode) = (self.equations(), self.tangent.mode.clone());
        let cause = format!("{} grazes zero", equations.describe_watch(watch, &mode.mode.key));
        self.lose(holds, equations.watch_name(watch), &cause);
    }

    /// Loses the columns that move a watch which grazes zero here.
    pub(super) fn check_grazes(&mut self) {
        let (equations, mode) = (self.equations(), self.tangent.mode.clone());
        for watch in self.grazing.clone() {
            if let Some(program) = mode.mode.watch_program(&equations, watch).filter(|_| self.acts(watch)) {
                let function = self.tangent.vary(program);
                self.lose_at_graze(watch, |column| function.is_moved[column]);
            }
        }
    }

    /// A watch that is on zero without having crossed here, and that some change of the inputs would have act.
    fn on_edge(&mut self, watch: usize, run: &RunState) -> Option<Variation> {
        let (equations, mode) = (self.equations(), self.tangent.mode.clone());
        let (program, tangent) = (equations.usual_program(watch), &mut self.tangent);
        let is_free = match equations.watched[watch] {
            Watched::Surface(index) => !tangent.values.is_set(equations.surfaces[index].resting),
            Watched::Crossing(index) => equations.rules[equations.crossings[index].event]
                .condition
                .as_ref()
                .is_none_or(|it| it.plain.run(&tangent.values, &mut tangent.registers).output(0) != 0.0),
            Watched::Switch(index) => self.is_free(index),
            Watched::Grip(_) | Watched::Range(_) => false,
        };
        let function =
            (is_free && self.instant.timing_of_watch(watch).is_none()).then(|| self.tangent.vary(program))?;
        let is_wanted = match mode.watches[watch].role {
            Role::Event(_, Some(Direction::Rising)) => function.rate >= 0.0,
            Role::Event(_, Some(Direction::Falling)) => function.rate <= 0.0,
            Role::Gap => run.way * function.rate < 0.0,
            _ => true,
        };
        let is_on_zero = function.value.abs() <= function.error + run.sides[watch].carried_error;
        (is_on_zero && is_wanted && !self.columns(|it| function.is_moved[it]).is_empty() && self.acts(watch))
            .then_some(function)
    }

    /// Whether a switch is in use, and no contact or slide keeps it on zero.
    fn is_free(&mut self, index: usize) -> bool {
        let (tangent, switch) = (&mut self.tangent, &self.programs.system.equations.switches[index]);
        let mode = &tangent.mode.mode;
        !(tangent.values.is_set(switch.sliding)
            || mode.held_switches.contains(&index)
            || mode.key.ties.iter().any(|tie| tie.switch == index))
            && switch.program.run(&tangent.values, &mut tangent.registers).output(1) == 1.0
    }

    /// Loses the columns that would move a watch off the zero on which the start or a jump has put it, or found it.
    pub(super) fn check_placements(&mut self, run: &RunState) {
        let (equations, mut is_set) = (self.equations(), vec![!self.has_moved; self.tangent.values.len()]);
        self.instant
            .jumps
            .iter()
            .flat_map(|jump| jump.change.slots(&self.programs))
            .for_each(|&slot| is_set[slot] = true);
        for watch in equations.surfaces.len()..equations.switch_watch(equations.switches.len()) {
            let is_placed = equations.usual_program(watch).inputs().any(|slot| is_set[slot]);
            if let Some(function) = is_placed.then(|| self.on_edge(watch, run)).flatten() {
                let subject = equations.describe_watch(watch, &self.tangent.mode.mode.key);
                let cause = format!("{subject} begins on zero, and the least change decides whether it is crossed");
                self.lose(|column| function.is_moved[column], equations.watch_name(watch), &cause);
            }
        }
    }

    /// Loses the columns that would move a switch off the zero on which it rests, if its sides differ.
    pub(super) fn check_resting_switches(&mut self) {
        let equations = self.equations();
        for (index, switch) in equations.switches.iter().enumerate() {
            if self.tangent.values.is_set(switch.latch) || !self.is_free(index) {
                continue;
            }
            let (watch, function) = (equations.switch_watch(index), self.tangent.vary(&switch.program));
            let mut columns = self.columns(|column| function.is_moved[column]);
            if !columns.is_empty() && !self.acts(watch) {
                let tangent = self.tangent.clone();
                columns.retain(|&column| {
                    let [below, above] =
                        [-1.0, 1.0].map(|side| self.rates_on(switch, side, |it| tangent.total(it, column)));
                    !below.iter().zip(above).all(|(a, b)| agree(a[1], b[1]))
                });
            }
            let name = equations.watch_name(watch);
            self.lose(|column| columns.contains(&column), name, &format!("the switch `{name}` rests on zero"));
        }
    }

    /// Loses the columns that would lift a body off a surface on which it starts, where its hops would then leave a trace.
    pub(super) fn check_first_contacts(&mut self, code: &Variational, run: &RunState) {
        let (equations, mode) = (self.equations(), self.tangent.mode.clone());
        for &index in mode.mode.key.resting.iter().filter(|&&index| !equations.surfaces[index].is_limit) {
            let (surface, tangent) = (&equations.surfaces[index], &mut self.tangent);
            let has_just_begun = self.instant.origin.as_ref().is_some_and(|it| !it.values.is_set(surface.resting));
            if !has_just_begun || run.counts[surface.event] > 0 || self.instant.timing_of_watch(index).is_some() {
                continue;
            }
            let is_elastic = surface.material.run(&tangent.values, &mut tangent.registers).output(0) == 1.0;
            let mut is_moved = tangent.vary(&surface.program).is_moved;
            if is_elastic {
                let mut projected = tangent.clone();
                code.constraints.iter().take(2).for_each(|rows| projected.project(rows));
                let change = (&projected.states - &tangent.states).select_rows(&surface.velocity);
                let sizes =
                    change.column_iter().zip(tangent.states.column_iter()).map(|(it, all)| it.amax() / all.amax());
                is_moved.iter_mut().zip(sizes).for_each(|(is_moved, size)| *is_moved |= size > NOISE);
            }
            if is_elastic || mode.mode.key.grip(index) != Grip::Slips {
                let name = equations.watch_name(index);
                self.lose(
                    |it| is_moved[it],
                    name,
                    &format!("the body starts on `{name}`, and would hop if it were lifted"),
                );
            }
        }
    }

    /// Whether the base of a root or of a fractional power in the rates is on zero.
    pub(super) fn has_base_on_zero(&mut self, code: &Variational) -> bool {
        code.bases.output_count() > 0
            && code.bases.run(&self.tangent.values, &mut self.tangent.registers).outputs().any(|base| base == 0.0)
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

    /// Loses the columns in which the rates have no derivative.
    pub(super) fn check_rates(&mut self, code: &Variational) {
        let rates = self.tangent.derivatives(&code.rates);
        for column in self.columns(|column| !is_finite(&rates, column)) {
            let state = rates.column(column).iter().position(|rate| !rate.is_finite()).unwrap_or_default();
            let name = &self.equations().names.states[state];
            self.lose(
                |it| it == column,
                name,
                &format!("the rate of `{name}` has a kink, a jump or an infinite slope"),
            );
        }
    }

    /// Finds the columns that have no derivative as the run stands: something acts here, at a time that moves apart from
    /// the reader's. At the `end` of a run, that may also be a watch that has yet to cross.
    pub(super) fn look_for_gap(&mut self, run: &RunState, is_end: bool) {
        let (equations, frame) = (self.equations(), self.instant.frame);
        self.gap = None;
        let mut found: Vec<(Vec<usize>, &str)> = Vec::new();
        for place in (0..self.instant.timings.len()).filter(|&place| place != frame) {
            let (timings, crossing) = (&self.instant.timings, self.instant.timings[place].crossing);
            if !timings[place].acts && crossing.is_none() {
                continue;
            }
            let columns = self.columns(|it| !agree(timings[place].shifts[it], timings[frame].shifts[it]));
            let switch = crossing.map(|it| it.0).filter(|&watch| watch >= equations.switch_watch(0));
            if !columns.is_empty() && (timings[place].acts || switch.is_some_and(|watch| self.acts(watch))) {
                let event =
                    self.instant.due.iter().find(|due| due.1 == place).map(|due| &*equations.names.events[due.0]);
                found.push((columns, event.or(switch.map(|watch| equations.watch_name(watch))).unwrap_or("t")));
            }
        }
        if is_end && self.has_moved && self.instant.origin.is_none() {
            for watch in 0..equations.watched.len() {
                let edge = self.on_edge(watch, run);
                found.extend(edge.map(|it| (self.columns(|column| it.is_moved[column]), equations.watch_name(watch))));
            }
        }
        if let Some(&(_, name)) = found.first() {
            let columns = self.columns(|column| found.iter().any(|it| it.0.contains(&column)));
            let cause = format!("`{name}` acts at this very time, and the least change puts it earlier or later");
            self.gap = Some((columns.clone(), self.describe(&columns, "just here", name, &cause)));
        }
    }
}
