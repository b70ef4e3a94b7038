//! Watches that an instant finds on zero, though they do not cross in it. The least change of an input may have them cross.

use nalgebra::DMatrix;

use super::programs::Formula;
use super::tangent::{NOISE, Tangent, Variation};
use super::tracker::{Tracker, is_finite};
use crate::events::{Role, RunState};
use crate::expr::Program;
use crate::lower::{Regime, Switch, Watched};
use crate::model::Direction;

impl Tracker {
    /// Looks at another tangent, as it is at a timing.
    pub(super) fn looking_at<T>(&mut self, mut other: Tangent, timing: usize, look: impl FnOnce(&mut Self) -> T) -> T {
        other.retime(self.instant.timings[timing].shifts.iter().copied());
        let own = std::mem::replace(&mut self.tangent, other);
        let result = look(self);
        self.tangent = own;
        result
    }

    /// A watch that is on zero without having crossed here, and that some input moves off it.
    fn tie(&mut self, watch: usize, run: &RunState) -> Option<Variation> {
        let equations = self.equations();
        let is_free = match equations.watched[watch] {
            Watched::Surface(index) => !self.tangent.values.is_set(equations.surfaces[index].resting),
            Watched::Crossing(_) => true,
            Watched::Switch(index) => self.is_free(index),
            Watched::Grip(_) | Watched::Range(_) => false,
        };
        (is_free && !self.instant.has_crossed(watch)).then_some(())?;
        let function = self.tangent.vary(equations.usual_program(watch));
        let is_on_zero = function.value.abs() <= function.error + run.sides[watch].carried_error;
        (is_on_zero && !self.columns(|column| function.is_moved[column]).is_empty()).then_some(function)
    }

    /// The same, if it would act on being crossed the way that it is going.
    pub(super) fn on_edge(&mut self, watch: usize, run: &RunState) -> Option<Variation> {
        self.tie(watch, run).filter(|function| self.would_act(watch, function, run))
    }

    fn would_act(&mut self, watch: usize, function: &Variation, run: &RunState) -> bool {
        let is_wanted = match self.tangent.mode.watches[watch].role {
            Role::Event(_, Some(Direction::Rising)) if function.rate < 0.0 => false,
            Role::Event(_, Some(Direction::Falling)) if function.rate > 0.0 => false,
            Role::Event(event, _) => self.may_be_allowed(event, function),
            Role::Gap => run.way * function.rate < 0.0,
            _ => true,
        };
        is_wanted && self.acts(watch)
    }

    /// Whether an event's condition holds, or is itself on an edge, where its function is zero.
    fn may_be_allowed(&mut self, event: usize, function: &Variation) -> bool {
        let (test, mut tangent) = (self.programs.get(Formula::Condition(event)), self.tangent.clone());
        tangent.retime(tangent.shifts_of_zero(function).into_iter());
        let derivatives = tangent.derivatives(&test);
        !tangent.has_zero(&test) || !self.columns(|column| !is_finite(&derivatives, column)).is_empty()
    }

    /// Whether a switch is in use, and no contact or slide keeps it on zero.
    pub(super) fn is_free(&mut self, index: usize) -> bool {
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

    /// Loses the columns that would move an event function off the zero on which it rests, so that it could cross it later.
    pub(super) fn check_resting_events(&mut self, run: &RunState) {
        let equations = self.equations();
        for watch in (equations.surfaces.len()..equations.switch_watch(0)).filter(|&it| run.sides[it].is_near_zero()) {
            if let Some(function) = self.on_edge(watch, run).filter(|function| function.rate == 0.0) {
                let subject = equations.describe_watch(watch, &self.tangent.mode.mode.key);
                self.lose(|it| function.is_moved[it], equations.watch_name(watch), &format!("{subject} rests on zero"));
            }
        }
    }

    /// Loses the columns that would take a watch across a zero at which the jumps of this instant have turned it back.
    pub(super) fn check_turns(&mut self, run: &RunState) {
        let first = self.instant.jumps.iter().find(|jump| !jump.change.slots(&self.programs).is_empty());
        let (Some(first), Some(origin)) = (first, &self.instant.origin) else { return };
        let equations = self.equations();
        let ties = self.looking_at((**origin).clone(), first.timing, |earlier| {
            let tie = |watch: usize| {
                let before = earlier.tie(watch, run).filter(|function| function.rate != 0.0)?;
                Some((watch, earlier.would_act(watch, &before, run), before))
            };
            Vec::from_iter((0..equations.switch_watch(equations.switches.len())).filter_map(tie))
        });
        for (watch, was_wanted, before) in ties {
            let after = self.tangent.vary(equations.usual_program(watch));
            let is_on_zero = after.value.abs() <= before.value.abs() + after.error;
            let goes_on = is_on_zero && after.rate * before.rate > 0.0;
            if !goes_on && (was_wanted || is_on_zero && self.would_act(watch, &after, run)) {
                self.lose_at_graze(watch, |column| before.is_moved[column]);
            }
        }
    }

    /// The timing of a `becomes` condition that has turned true with no crossing. If that is because a switch has left the
    /// zero on which it was put, the least change would have had it true all along.
    pub(super) fn time_departure(&mut self, event: usize, run: &RunState) -> usize {
        let (equations, cause) = (self.equations(), self.instant.cause);
        let switches = (0..equations.switches.len()).filter(|&it| equations.switches[it].triggers.contains(&event));
        let ties = self.looking_at(self.tangent.clone(), cause, |tracker| {
            Vec::from_iter(switches.filter_map(|index| tracker.tie(equations.switch_watch(index), run)))
        });
        if ties.is_empty() {
            return cause;
        }
        let shift =
            |(column, &shift): (usize, &f64)| if ties.iter().any(|it| it.is_moved[column]) { f64::NAN } else { shift };
        self.instant.add(self.instant.timings[cause].shifts.iter().enumerate().map(shift).collect(), None)
    }

    /// Takes away the `shifts` of a crossing that is on a kink of its own function, in the columns that would tip it.
    pub(super) fn check_own_kinks(&mut self, watch: usize, program: &Program, shifts: &mut [f64]) {
        let (equations, first_latch) = (self.equations(), self.tangent.values.len() - self.tangent.values.mode().len());
        for slot in program.inputs().filter(|&slot| slot >= first_latch) {
            let Some(index) = equations.switches.iter().position(|switch| switch.latch.0 == slot) else { continue };
            let switch = &equations.switches[index];
            let Variation { value, error, .. } = self.tangent.vary(&switch.program);
            if value.abs() > error || !self.is_free(index) {
                continue;
            }
            let mut at_crossing = self.tangent.clone();
            at_crossing.retime(shifts.iter().copied());
            let is_moved = at_crossing.vary(&switch.program).is_moved;
            let [below, above] = [-1.0, 1.0].map(|side| self.crossing_on(switch, side, watch, program));
            let are_alike = |column: usize| {
                let (below, above) = (below.column(column), above.column(column));
                (below - above).amax() <= NOISE * below.amax()
            };
            let has_same_values = are_alike(shifts.len());
            let tipped = self.columns(|column| is_moved[column] && !(has_same_values && are_alike(column)));
            tipped.iter().for_each(|&column| shifts[column] = f64::NAN);
            if !tipped.is_empty() && self.acts(watch) {
                let subject = equations.describe_watch(watch, &self.tangent.mode.mode.key);
                let cause = format!("{subject} reaches zero just on a kink or a jump");
                self.lose(|column| tipped.contains(&column), equations.watch_name(watch), &cause);
            }
        }
    }

    /// How a crossing goes on one side of a switch. The rows are its time and, for a gap, the velocities after a bounce.
    /// The columns are their derivatives by each input, and then their values.
    fn crossing_on(&mut self, switch: &Switch, side: f64, watch: usize, program: &Program) -> DMatrix<f64> {
        let mut tangent = self.tangent.clone();
        tangent.values_mut().set(switch.latch, side);
        let function = tangent.vary(program);
        let mut rows = tangent.shifts_of_zero(&function);
        tangent.retime(rows.iter().copied());
        rows.push(tangent.values.time() - function.value / function.rate);
        let columns = rows.len();
        if tangent.mode.watches[watch].role == Role::Gap {
            let bounce =
                self.programs.get(Formula::Bounce { surface: watch, regime: Regime::Smooth, is_backward: false });
            let derivatives = tangent.derivatives(&bounce);
            for (row, value) in
                derivatives.row_iter().zip(bounce.run(&tangent.values, &mut tangent.registers).outputs())
            {
                rows.extend(row.iter().chain([&value]));
            }
        }
        DMatrix::from_row_slice(rows.len() / columns, columns, &rows)
    }
}
