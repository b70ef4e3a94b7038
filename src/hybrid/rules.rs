//! What the user wrote for each event: its conditions, its assignments and its times.

use crate::error::{Error, ErrorKind, Result};
use crate::events::{Draft, Schedule, Timer};
use crate::expr::{Program, Registers};
use crate::lower::{Equations, Rule};
use crate::model::Values;

pub(super) struct Rules<'a> {
    pub equations: &'a Equations,
    pub registers: &'a mut Registers,
}

impl Rules<'_> {
    #[inline]
    pub fn is_enabled(&mut self, event: usize, values: &Values) -> Result<bool> {
        Ok(self.evaluate(event, "condition", |rule| &rule.condition, values)?.is_none_or(|holds| holds != 0.0))
    }

    #[inline]
    pub fn stops(&mut self, event: usize, values: &Values) -> Result<bool> {
        Ok(self.evaluate(event, "stop condition", |rule| &rule.stop, values)?.is_some_and(|holds| holds != 0.0))
    }

    #[inline]
    pub fn cooldown(&mut self, event: usize, values: &Values) -> Result<f64> {
        Ok(self.evaluate(event, "cooldown", |rule| &rule.cooldown, values)?.unwrap_or(0.0))
    }

    /// The value of one of an event's expressions, if it has that one.
    #[inline]
    fn evaluate(
        &mut self,
        event: usize,
        what: &str,
        part: fn(&Rule) -> &Option<Box<Program>>,
        values: &Values,
    ) -> Result<Option<f64>> {
        let Some(program) = part(&self.equations.rules[event]) else { return Ok(None) };
        let (kind, fault) = match program.run(values, self.registers).output(0) {
            value if value >= 0.0 => return Ok(Some(value)),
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
