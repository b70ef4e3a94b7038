//! A force within every pair of bodies, and its switches, which each pair has for itself.
//!
//! The force is compiled once, as a model of two bodies. A transition of one pair is written for that model, by the
//! rules of any other switch, and is then renumbered for the whole system.

use std::sync::Arc;

use super::context::{Buffers, Context};
use super::modes::{Modes, WatchedMode};
use crate::events::{Cause, Draft, RunState, Side, Transition};
use crate::lower::{Equations, ModeKey, Pairs};
use crate::record::Subject;

/// A run of the model of two bodies, which stands for each pair in turn.
#[derive(Clone, Debug)]
pub(super) struct StandIn {
    mode: Arc<WatchedMode>,
    run: RunState,
    transition: Transition,
}

impl StandIn {
    pub fn new(of_two: Equations) -> Self {
        let sides = vec![Side::default(); of_two.watched.len()];
        let run =
            RunState { values: of_two.blank_values(), anchor: of_two.blank_values(), sides, ..RunState::default() };
        Self {
            mode: Modes::new(None).get(&Arc::new(of_two), &ModeKey::default()),
            run,
            transition: Transition::default(),
        }
    }

    /// Has `write` draft a transition of one pair, and adds that to the draft of the whole.
    pub fn write<T>(
        &mut self,
        pairs: &Pairs,
        pair: usize,
        buffers: &mut Buffers,
        whole: &mut Draft<'_>,
        write: impl FnOnce(&mut Context<'_>, &mut Draft<'_>) -> T,
    ) -> T {
        let (guards, axes) = (pairs.guards(pair), pairs.pair.axes());
        pairs.load(pair, whole.values(), self.run.values.all_mut());
        self.run.sides[axes..].copy_from_slice(&whole.run.sides[guards.clone()]);
        pairs.load(pair, &whole.run.anchor, self.run.anchor.all_mut());
        let mut cx = Context { equations: &self.mode.equations, current: &self.mode, modes: None, buffers };
        let result = write(&mut cx, &mut Draft::new(Cause::Guard, &self.run, &mut self.transition));
        if let Some(after) = self.transition.after() {
            whole.values_mut().all_mut()[pairs.flags(pair)].copy_from_slice(after.mode());
        }
        for &(watch, change) in &self.transition.side_changes {
            whole.change_side(guards.start + watch - axes, change);
        }
        for &(kind, subject) in &self.transition.reports {
            if let Subject::Switch(switch) = subject {
                whole.report(kind, Subject::Switch(pairs.first_switch + switch));
            }
        }
        result
    }
}
