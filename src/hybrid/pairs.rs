//! A force within every pair of bodies, and its switches, which each pair has for itself.
//!
//! The force is compiled once, as a model of two bodies. To set a pair's latches, its values and sides are copied into
//! a run of that model and back, so they follow the rules of any other switch, except that they never slide.

use std::sync::Arc;

use super::compiled::Compiled;
use super::switching::ACCUMULATED_STREAK;
use crate::error::Result;
use crate::events::{Crossing, Dynamics, Engine, Guards, Motion, Watch};
use crate::lower::{Pair, System, Watched};
use crate::model::{Backend, Model, Settings};
use crate::record::{ChangeKind, Subject};
use crate::step::Taylor;

/// From this many bodies on, products are nearly all the cost of a step and events cut many steps short. A lower order
/// is then faster.
const LARGE_GROUP: usize = 64;

#[derive(Debug)]
pub(crate) struct PairForce {
    pair: Pair,
    model: PairModel,
    settings: Settings,
}

/// The model of two bodies, and a run of it that stands for each pair in turn.
#[derive(Clone, Debug)]
pub(super) struct PairModel {
    dynamics: Compiled,
    motion: Motion,
}

impl PairForce {
    /// `model` has the states of two bodies, with any rates that keep the positions and velocities moving. Its events
    /// are the components of the force on the first.
    pub fn new(model: &Model, settings: Settings, body_count: usize) -> Result<Self> {
        let Engine { dynamics, motion, .. } = Engine::new(Compiled::new(model, settings.backend(Backend::Portable))?)?;
        let usual = Taylor::new(settings.tolerance, None).order();
        let order = if body_count < LARGE_GROUP { usual } else { usual - usual / 7 };
        let pair = Pair::new(Arc::clone(&dynamics.system), order);
        Ok(Self { pair, model: PairModel { dynamics, motion }, settings })
    }

    pub fn bytes_per_pair(&self) -> usize {
        /// A side, a description, and a share of a bundle.
        const PER_WATCH: usize = 96 + size_of::<Watch>();
        /// The values, the anchor, and a copy to evaluate at.
        const PER_FLAG: usize = 3 * size_of::<f64>();
        let pair = &self.pair;
        pair.code.bytes_per_pair()
            + size_of::<[u32; 2]>()
            + PER_WATCH * pair.guard_count()
            + PER_FLAG * pair.flag_count()
    }

    /// `model` has the states of each body, and then the sums of the force on each. The rate of a sum is never used,
    /// but must depend on itself and on the time, so that both have whole series.
    pub fn compile(self, model: &Model, body_count: usize) -> Result<Compiled> {
        let mut system = System::new(model)?;
        system.couple(self.pair, body_count);
        // Generated code could not be interleaved with the loop.
        let backend = if self.settings.backend == Backend::Native { Backend::Simd } else { self.settings.backend };
        let mut compiled = Compiled::of(model, Arc::new(system), self.settings.backend(backend));
        compiled.pair_model = Some(Box::new(self.model));
        Ok(compiled)
    }
}

impl Compiled {
    /// Has `act` work on each pair's latches, as if the pair were a model of its own.
    pub(super) fn for_each_pair(&mut self, motion: &mut Motion, act: impl Fn(&mut Compiled, &mut Motion)) {
        let (Some(pairs), Some(model)) = (&self.system.pairs, &mut self.pair_model) else { return };
        let PairModel { dynamics, motion: own } = &mut **model;
        own.progress.jump = motion.progress.jump;
        for pair in (0..pairs.members.len()).take_while(|_| pairs.pair.guard_count() > 0) {
            let (progress, axes) = (&mut motion.progress, pairs.pair.axes());
            pairs.load(pair, &progress.values, &mut own.progress.values);
            own.progress.sides[axes..].copy_from_slice(&progress.sides[pairs.guards(pair)]);
            act(dynamics, own);
            progress.sides[pairs.guards(pair)].copy_from_slice(&own.progress.sides[axes..]);
            progress.values[pairs.flags(pair)].copy_from_slice(&own.progress.values[pairs.pair.first_flag()..]);
            for change in own.progress.changes.drain(..) {
                if let Subject::Switch(switch) = change.subject {
                    motion.report(change.kind, Subject::Switch(pairs.first_switch + switch));
                }
            }
        }
    }

    /// After a jump, brings the pairs' latches in line with the state, and the sums if anything reads their values.
    pub(super) fn relatch_pairs(&mut self, motion: &mut Motion) {
        self.for_each_pair(motion, |pair, motion| pair.relatch(motion, true));
        let key = &self.current.mode.key;
        if let Some(pairs) = self.system.pairs.as_ref().filter(|_| self.system.switches.len() + key.resting.len() > 0) {
            pairs.add_up(&mut motion.progress.values, &mut self.pair_space);
        }
    }

    pub(super) fn cross_pair_switches(&mut self, crossings: &[Crossing], motion: &mut Motion) -> Guards {
        let Some(pairs) = &self.system.pairs else { return Guards::Handled };
        let watches = crossings.iter().map(|crossing| crossing.watch);
        let stalled: Vec<usize> =
            watches.filter(|&watch| motion.progress.sides[watch].streak >= ACCUMULATED_STREAK).collect();
        if !stalled.is_empty() {
            return Guards::Zeno(stalled);
        }
        for crossing in crossings {
            let Some((pair, watch)) = pairs.locate(crossing.watch) else { continue };
            let mut sign = 1; // The next step's relatching moves a `floor` on.
            if let Some(Watched::Switch(switch)) = pairs.pair.system.watched().nth(watch) {
                let latch = pairs.pair.system.switches[switch].latch - pairs.pair.first_flag();
                sign = crossing.sign;
                motion.progress.values[pairs.flags(pair).start + latch] = f64::from(sign);
                motion.report(ChangeKind::Switched, Subject::Switch(pairs.first_switch + switch));
            }
            motion.progress.sides[crossing.watch].leave_to(sign);
        }
        Guards::Handled
    }

    /// If a watch belongs to a pair, the name of its switch and the two bodies.
    pub(super) fn pair_watch(&self, watch: usize) -> Option<(&str, [u32; 2])> {
        let pairs = self.system.pairs.as_ref()?;
        let (pair, watch) = pairs.locate(watch)?;
        Some((self.pair_model.as_ref()?.dynamics.watch_name(watch), pairs.members[pair]))
    }
}
