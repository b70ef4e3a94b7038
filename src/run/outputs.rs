//! A model's outputs, read from a run.

use std::sync::Arc;

use crate::events::{Jump, RunState};
use crate::lower::Equations;
use crate::record::{Formulas, Readout};

#[derive(Debug)]
pub(crate) struct Outputs {
    formulas: Arc<Formulas>,
    constants: Vec<Constant>,
}

/// Where a constant of the formulas comes from. The mode only tells them which functions are exactly zero.
#[derive(Clone, Copy, Debug)]
enum Constant {
    Param(usize),
    Latch { slot: usize, watch: usize },
    OtherOfMode(usize),
}

impl Outputs {
    pub fn new(equations: &Equations) -> Option<Self> {
        let (slots, mut constants) = (equations.slots, Vec::new());
        let renumber = |slot: usize| {
            constants.push(match equations.switches.binary_search_by_key(&slot, |switch| switch.latch.0) {
                _ if slot <= slots.time() => return slot,
                _ if slots.params().contains(&slot) => Constant::Param(slot),
                Ok(switch) => Constant::Latch { slot, watch: equations.switch_watch(switch) },
                Err(_) => Constant::OtherOfMode(slot),
            });
            slots.time() + constants.len()
        };
        let has_any = !equations.outputs.is_empty();
        let formulas = has_any.then(|| Formulas::new(&equations.graph, &equations.outputs, renumber))?;
        Some(Self { formulas: formulas.into(), constants })
    }

    fn constants(&self, run: &RunState) -> impl Iterator<Item = f64> {
        // Until the next step the mode may be out of date, and then nothing is taken to be on zero.
        let is_mode_known = run.way != 0.0 && run.jump != Jump::Set;
        self.constants.iter().map(move |&constant| match constant {
            Constant::Param(slot) => run.values[slot],
            Constant::Latch { slot, watch } => {
                f64::from(!is_mode_known || run.values[slot] != 0.0 && !run.arrivals().contains(&watch))
            }
            Constant::OtherOfMode(slot) => {
                if is_mode_known {
                    run.values[slot]
                } else {
                    0.0
                }
            }
        })
    }

    pub fn values(&self, run: &RunState) -> Vec<f64> {
        self.formulas.values(run.values.state(), run.values.time(), &Vec::from_iter(self.constants(run)))
    }

    /// What a trajectory needs to work them out later. It is the `last` one again, if that still holds.
    pub fn readout(&self, run: &RunState, last: Option<&Arc<Readout>>) -> Arc<Readout> {
        let new =
            || Arc::new(Readout { formulas: Arc::clone(&self.formulas), constants: self.constants(run).collect() });
        last.filter(|last| self.constants(run).eq(last.constants.iter().copied())).map_or_else(new, Arc::clone)
    }
}
