//! What the user wrote for each event: its conditions, its assignments and its times.

use crate::error::{Error, ErrorKind, Result};
use crate::events::{Draft, Jump, RunState, Schedule, Timer};
use crate::expr::{Program, Registers};
use crate::lower::{Equations, Test};
use crate::model::Values;

pub(super) struct Rules<'a> {
    pub equations: &'a Equations,
    pub registers: &'a mut Registers,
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

    fn holds(&mut self, event: usize, what: &str, test: &Test, run: &RunState) -> Result<bool> {
        let program = test.in_mode.as_ref().filter(|_| run.jump != Jump::Set).unwrap_or(&test.plain);
        Ok(self.evaluate(event, what, program, &run.values)? != 0.0)
    }

    fn evaluate(&mut self, event: usize, what: &str, program: &Program, values: &Values) -> Result<f64> {
        let (kind, fault) = match program.run(values, self.registers).output(0) {
            value if value >= 0.0 => return Ok(value),
            value if value < 0.0 => (ErrorKind::Invalid, "negative"),
            _ => (ErrorKind::Singular, "undefined"),
        };
        let name = &self.equations.names.events[event];
        Err(Error::new(kind, format!("the {what} of `{name}` is {fault}")).about(name))
    }

    /// Every right side sees the state before the event.
    #[inline]
    pub fn assign(&mut self, event: usize, draft: &mut Draft<'_>) -> Result<()> {
        let rule = &self.equations.rules[event];
        let assigned = rule.assignments.run(&draft.run.values, self.registers);
        for (&state, value) in rule.assigned.iter().zip(assigned.outputs()) {
            self.equations.names.check_assigned(event, state, value)?;
            draft.set_state(state, value);
        }
        Ok(())
    }

    pub fn timers(&mut self, values: &Values) -> Result<Vec<Timer>> {
        let timers = self.equations.timers.iter().map(|timer| {
            let (numbers, name) =
                (timer.program.run(values, self.registers), &self.equations.names.events[timer.event]);
            let schedule = match timer.is_periodic {
                true => Schedule::every(numbers.output(0), name)?,
                false => Schedule::at(numbers.outputs().collect(), name)?,
            };
            Ok(Timer { event: timer.event, schedule })
        });
        timers.collect()
    }
}
