//! What must hold of a model throughout a run, such as that its mass matrix is positive definite.
//!
//! Each is latched like any condition, so a step ends where one ceases to hold.

use crate::error::Error;
use crate::expr::{Graph, Id, Program, Registers};

/// A quantity that has fallen to this share of its value at the start is the likely cause if the steps fail.
const NEARLY_GONE: f64 = 1e-4;

#[derive(Clone, Debug)]
pub(super) struct Requirement {
    pub holds: Id,
    /// The surface on which a body must rest for it to matter.
    pub surface: Option<usize>,
    /// What it keeps positive, if the rates divide by that.
    pub margin: Option<Id>,
    pub error: Error,
}

impl Requirement {
    pub fn new(holds: Id, fault: String, subject: &str) -> Self {
        Self { holds, surface: None, margin: None, error: Error::invalid(fault).about(subject) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Requirements {
    errors: Vec<Error>,
    /// Whether each holds: as written, and by the latches.
    plain: Program,
    latched: Program,
    margins: Program,
}

impl Requirements {
    pub(super) fn new(graph: &Graph, list: &[Requirement], plain: &[Id], latched: &[Id]) -> Self {
        Self {
            errors: list.iter().map(|it| it.error.clone()).collect(),
            plain: Program::new(graph, plain),
            latched: Program::new(graph, latched),
            margins: Program::new(graph, &Vec::from_iter(list.iter().map(|it| it.margin.unwrap_or(Id::ONE)))),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// The error for the first that fails at some values, whose latches may or may not be up to date.
    #[inline]
    pub fn violated(&self, values: &[f64], has_latches: bool, registers: &mut Registers) -> Option<Error> {
        let program = Some(if has_latches { &self.latched } else { &self.plain }).filter(|_| !self.is_empty())?;
        let place = program.run(values, registers).outputs().position(|holds| holds == 0.0)?;
        Some(self.errors[place].clone())
    }

    /// The error for one that is about to fail. The steps give out before they get there.
    #[cold]
    pub fn nearly_violated(&self, start: &[f64], now: &[f64]) -> Option<Error> {
        let [start, now] =
            [start, now].map(|it| Vec::from_iter(self.margins.run(it, &mut Registers::default()).outputs()));
        Some(self.errors[start.iter().zip(now).position(|(start, now)| now < NEARLY_GONE * start)?].clone())
    }
}
