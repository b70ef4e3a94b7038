//! What the user wrote for each event: its conditions, its assignments and its times.

use crate::error::{Error, ErrorKind, Result};
use crate::events::{Draft, Jump, NEVER, RunState, Schedule, Timer};
use crate::expr::{Evaluation, Program, Registers};
use crate::lower::{Equations, Test};
use crate::model::Values;

pub(super) struct Rules<'a> {
    pub equations: &'a Equations,
    pub registers: &'a mut Registers,
    pub point: &'a mut Vec<f64>,
}

impl Rules<'_> {
    #[inline]
    pub fn is_enabled(&mut self, event: usize, run: &RunState) -> Result<bool> {
        self.equations.rules[event]
            .condition
            .as_ref()
            .map_or(Ok(true), |test| self.holds(event, "condition", test, run))
    }

    #[inline]
    pub fn stops(&mut self, event: usize, run: &RunState) -> Result<bool> {
        self.equations.rules[event]
            .stop
            .as_ref()
            .map_or(Ok(false), |test| self.holds(event, "stop condition", test, run))
    }

    #[inline]
    pub fn cooldown(&mut self, event: usize, values: &Values) -> Result<f64> {
        self.equations.rules[event].cooldown.as_ref().map_or(Ok(0.0), |it| self.evaluate(event, "cooldown", it, values))
    }

    pub fn delay(&mut self, event: usize, values: &Values) -> Result<f64> {
        let delay = self.equations.rules[event].delay.as_ref();
        // No run gets to the end of an endless delay.
        delay.map_or(Ok(0.0), |it| self.evaluate(event, "delay", it, values)).map(|delay| delay.min(NEVER))
    }

    fn holds(&mut self, event: usize, what: &str, test: &Test, run: &RunState) -> Result<bool> {
        let Some(in_mode) = test.in_mode.as_ref().filter(|_| run.jump != Jump::Set) else {
            return Ok(self.evaluate(event, what, &test.plain, &run.values)? != 0.0);
        };
        run.values[..].clone_into(self.point);
        let arrived = run.arrivals().iter().filter_map(|&watch| self.equations.switch_of(watch));
        arrived.for_each(|switch| self.point[switch.latch.0] = 0.0);
        Ok(not_negative(&in_mode.run(self.point, self.registers), what, &self.equations.names.events[event])? != 0.0)
    }

    fn evaluate(&mut self, event: usize, what: &str, program: &Program, values: &Values) -> Result<f64> {
        not_negative(&program.run(values, self.registers), what, &self.equations.names.events[event])
    }

    /// Every right side sees the state before any of them.
    #[inline]
    pub fn assign(&mut self, event: usize, draft: &mut Draft<'_>) -> Result<()> {
        let rule = &self.equations.rules[event];
        let assigned = rule.assignments.run(draft.values(), self.registers);
        for (&state, value) in rule.assigned.iter().zip(assigned.outputs()) {
            self.equations
                .names
                .check_assigned(event, state, value)
                .map_err(|it| exceeded_table(&assigned).unwrap_or(it))?;
            draft.set_state(state, value);
        }
        Ok(())
    }

    pub fn timers(&mut self, values: &Values) -> Result<Vec<Timer>> {
        let timers = self.equations.timers.iter().map(|timer| {
            let (numbers, name) =
                (timer.program.run(values, self.registers), &self.equations.names.events[timer.event]);
            let schedule = match timer.is_periodic {
                true => Schedule::every(numbers.output(0), numbers.output(1), name)?,
                false => Schedule::at(numbers.outputs().collect(), name)?,
            };
            Ok(Timer { event: timer.event, schedule, at_start: timer.at_start })
        });
        timers.collect()
    }
}

fn not_negative(evaluation: &Evaluation<'_>, what: &str, event: &str) -> Result<f64> {
    match evaluation.output(0) {
        value if value >= 0.0 => Ok(value),
        value if value < 0.0 => Err(Error::invalid(format!("the {what} of `{event}` is negative")).about(event)),
        _ => Err(undefined(evaluation, what, event)),
    }
}

#[cold]
pub(super) fn undefined(evaluation: &Evaluation<'_>, what: &str, event: &str) -> Error {
    let of_event = || Error::new(ErrorKind::Singular, format!("the {what} of `{event}` is undefined")).about(event);
    exceeded_table(evaluation).unwrap_or_else(of_event)
}

/// The error for a table whose argument has left its range, if one has left a result undefined.
pub(super) fn exceeded_table(evaluation: &Evaluation<'_>) -> Option<Error> {
    let table = evaluation.exceeded_table()?;
    let (name, [low, high]) = (&table.name, table.range?);
    let message = format!("an argument of the table `{name}` is outside its range, {low:?} to {high:?}");
    Some(Error::new(ErrorKind::Singular, message).about(name))
}
