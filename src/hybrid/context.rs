//! What a transition is worked out with.

use std::sync::Arc;

use super::modes::{Modes, WatchedMode};
use super::rules::Rules;
use crate::constraint::Row;
use crate::events::Draft;
use crate::expr::{Evaluation, Program, Registers};
use crate::lower::{Equations, FieldBuffers, ModeKey, PairSpace};
use crate::record::{ChangeKind, Subject};
use crate::step::PoleTest;

pub(super) struct Context<'a> {
    pub equations: &'a Arc<Equations>,
    /// The mode of the last segment.
    pub current: &'a WatchedMode,
    /// None for a pair of bodies, whose true rates are not known here. Its switches can then only be crossed.
    pub modes: Option<&'a Modes>,
    pub buffers: &'a mut Buffers,
}

/// Memory that is kept so that a running model allocates nothing. No function leaves a result here for another,
/// except as the borrow that it returns.
#[derive(Clone, Debug, Default)]
pub(super) struct Buffers {
    pub registers: Registers,
    pub row: Row<f64>,
    pub tangent: Row<f64>,
    /// A copy of the values, to evaluate near them.
    pub point: Vec<f64>,
    pub samples: Vec<f64>,
    pub surfaces: Vec<usize>,
    pub pair: PairSpace,
    pub pole_test: PoleTest,
    pub pole_field: FieldBuffers,
    key: ModeKey,
}

impl Buffers {
    pub fn new(tolerance: f64) -> Self {
        Self { pole_test: PoleTest::new(tolerance), ..Self::default() }
    }
}

impl Context<'_> {
    #[inline]
    pub fn run<'p>(&'p mut self, program: &'p Program, values: &[f64]) -> Evaluation<'p> {
        program.run(values, &mut self.buffers.registers)
    }

    #[inline]
    pub fn rules(&mut self) -> Rules<'_> {
        Rules { equations: self.equations, registers: &mut self.buffers.registers, point: &mut self.buffers.point }
    }

    /// Puts a change of a switch in the log, if it belongs there.
    pub fn report_switch(&self, kind: ChangeKind, switch: usize, draft: &mut Draft<'_>) {
        if self.equations.switches[switch].is_logged {
            draft.report(kind, Subject::Switch(switch));
        }
    }

    /// Lends a key to write into.
    #[inline]
    pub fn with_key<T>(&mut self, work: impl FnOnce(&mut Self, &mut ModeKey) -> T) -> T {
        let mut key = std::mem::take(&mut self.buffers.key);
        let result = work(self, &mut key);
        self.buffers.key = key;
        result
    }
}
