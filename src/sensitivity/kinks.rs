//! Finds where the least change of an input would change what happens, so that there is no derivative.

use super::instant::agree;
use super::tracker::{Tracker, is_finite};
use crate::events::Role;
use crate::lower::{Switch, Variational, Watched};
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
            && (switch.triggers.iter().any(|&event| self.event_acts(event))
                || self.rates_jump(switch, watch)
                || self.carries_another(switch, watch))
    }

    /// Whether a switch takes another watch across zero as it flips, as the `floor` in `mod(t, 1) < 0.5` does.
    fn carries_another(&mut self, switch: &Switch, own: usize) -> bool {
        let (mut values, tangent) = (self.tangent.values.clone(), &mut self.tangent);
        let [below, above] = [-1.0, 1.0].map(|side| {
            values.set(switch.latch, side);
            Vec::from_iter(tangent.mode.mode.watches.run(&values, &mut tangent.registers).outputs())
        });
        (0..below.len()).any(|watch| watch != own && below[watch] * above[watch] < 0.0)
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
}
