//! A force within every pair of bodies, and its switches, which each pair has for itself.
//!
//! The force is compiled once, as a model of two bodies. A transition of one pair is written for that model, by the
//! rules of any other switch, and is then renumbered for the whole system.

use std::sync::Arc;

use super::context::{Buffers, Context};
use super::modes::{Modes, WatchedMode};
use crate::error::Result;
use crate::events::{Cause, Draft, RunState, Side, Transition, Watch};
use crate::lower::{Equations, ModeKey, Pair, Pairs};
use crate::model::{Model, Settings};
use crate::record::Subject;
use crate::step::Taylor;

/// From this many bodies on, products are nearly all the cost of a step and events cut many steps short. An order that
/// is lower by a seventh is then faster.
const LARGE_GROUP: usize = 64;

#[derive(Debug)]
pub(crate) struct PairForce {
    pub(super) pair: Pair,
    pub(super) stand_in: StandIn,
}

/// A run of the model of two bodies, which stands for each pair in turn.
#[derive(Clone, Debug)]
pub(super) struct StandIn {
    mode: Arc<WatchedMode>,
    run: RunState,
    transition: Transition,
}

impl PairForce {
    /// `model` has the states of two bodies, with any rates that keep the positions and velocities moving. Its events
    /// are the components of the force on the first.
    pub fn new(model: &Model, settings: Settings, body_count: usize) -> Result<Self> {
        settings.check()?;
        let equations = Arc::new(Equations::new(model)?);
        let usual = Taylor::new(settings.tolerance, None).order();
        let order = if body_count < LARGE_GROUP { usual } else { usual - usual / 7 };
        let sides = vec![Side::default(); equations.watched.len()];
        let run = RunState { values: equations.blank_values(), sides, ..RunState::default() };
        let mode = Modes::new(None).get(&equations, &ModeKey::default());
        Ok(Self { pair: equations.as_pair(order), stand_in: StandIn { mode, run, transition: Transition::default() } })
    }

    pub fn bytes_per_pair(&self) -> usize {
        /// A side, a description, and a share of a bundle.
        const PER_WATCH: usize = 96 + size_of::<Watch>();
        /// The values, the anchor, a transition, and a copy to evaluate at.
        const PER_FLAG: usize = 4 * size_of::<f64>();
        let of_switches = PER_WATCH * self.pair.guard_count() + PER_FLAG * self.pair.flag_count;
        self.pair.code.bytes_per_pair() + size_of::<[u32; 2]>() + of_switches
    }
}

impl StandIn {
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
        self.run.jump = whole.run.jump;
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
