//! A model's outputs, read from a run.

use std::sync::Arc;

use crate::events::{Jump, RunState};
use crate::lower::{Equations, FIRST_FORCE};
use crate::record::{Constant, Formulas, Readout, Stage};

#[derive(Clone, Debug)]
pub(crate) struct Outputs {
    formulas: Arc<Formulas>,
    constants: Arc<[Source]>,
    /// Those of the current mode, with the slots of their constants, if the outputs read any.
    pub forces: Option<(Arc<Formulas>, Vec<usize>)>,
}

/// Where a constant of the formulas comes from. The mode only tells them which functions are exactly zero.
#[derive(Clone, Copy, Debug)]
enum Source {
    Param(usize),
    Latch { slot: usize, watch: usize },
    OtherOfMode(usize),
}

impl Outputs {
    pub fn new(equations: &Equations) -> Option<Self> {
        let (slots, forces, mut constants) = (equations.slots, &equations.forces_read, Vec::new());
        let renumber = |slot: usize| {
            constants.push(match equations.switches.binary_search_by_key(&slot, |switch| switch.latch.0) {
                _ if slot <= slots.time() => return slot,
                _ if slot >= FIRST_FORCE => {
                    return slots.time() + forces.partition_point(|&it| FIRST_FORCE + it <= slot);
                }
                _ if slots.params().contains(&slot) => Source::Param(slot),
                Ok(switch) => Source::Latch { slot, watch: equations.switch_watch(switch) },
                Err(_) => Source::OtherOfMode(slot),
            });
            slots.time() + forces.len() + constants.len()
        };
        let has_any = !equations.outputs.is_empty();
        let formulas = has_any.then(|| Formulas::new(&equations.graph, &equations.outputs, renumber))?;
        let kind = |source: &Source| match *source {
            Source::Latch { .. } => Constant::OffZero,
            Source::Param(slot) | Source::OtherOfMode(slot) => Constant::at(slot, slots),
        };
        let formulas = formulas.with_constants(constants.iter().map(kind).collect());
        Some(Self { formulas: formulas.into(), constants: constants.into(), forces: None })
    }

    fn constants(&self, run: &RunState) -> impl Iterator<Item = f64> {
        // Until the next step the mode may be out of date, and then nothing is taken to be on zero.
        let is_mode_known = run.way != 0.0 && run.jump != Jump::Set;
        self.constants.iter().map(move |&constant| match constant {
            Source::Param(slot) => run.values[slot],
            Source::Latch { slot, watch } => {
                f64::from(!is_mode_known || run.values[slot] != 0.0 && !run.arrivals().contains(&watch))
            }
            Source::OtherOfMode(slot) => {
                if is_mode_known {
                    run.values[slot]
                } else {
                    0.0
                }
            }
        })
    }

    /// What it takes to work them out, now or later.
    pub fn readout(&self, run: &RunState) -> Readout {
        let forces = self.forces.iter().map(|(formulas, slots)| Stage {
            formulas: Arc::clone(formulas),
            constants: slots.iter().map(|&slot| run.values[slot]).collect(),
        });
        Readout(
            forces
                .chain([Stage { formulas: Arc::clone(&self.formulas), constants: self.constants(run).collect() }])
                .collect(),
        )
    }
}
