//! The modes of a model, compiled when a run first enters them and shared by all its clones.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::events::{Labels, Role, Watch};
use crate::lower::{Equations, Grip, Mode, ModeKey, Target, Watched};
use crate::step::Quantity;

/// A run that visits more modes than this compiles some of them again, so that memory stays bounded.
const MOST_MODES_KEPT: usize = 256;

#[derive(Debug)]
pub(super) struct Modes {
    pub target: Option<Target>,
    compiled: Mutex<FxHashMap<ModeKey, Arc<WatchedMode>>>,
}

/// A mode, with what the engine needs to know of its watches.
#[derive(Debug)]
pub(crate) struct WatchedMode {
    pub equations: Arc<Equations>,
    pub mode: Mode,
    pub watches: Vec<Watch>,
}

impl Modes {
    pub fn new(target: Option<Target>) -> Self {
        Self { target, compiled: Mutex::default() }
    }

    pub fn get(&self, equations: &Arc<Equations>, key: &ModeKey) -> Arc<WatchedMode> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(mode) = compiled.get(key) {
            return Arc::clone(mode);
        }
        if compiled.len() >= MOST_MODES_KEPT {
            compiled.clear();
        }
        let mut watches: Vec<Watch> = equations.watched.iter().map(|&it| watch(equations, key, it)).collect();
        let read_by_gaps = FxHashSet::from_iter(equations.surfaces.iter().flat_map(|surface| surface.program.inputs()));
        for (index, switch) in equations.switches.iter().enumerate() {
            watches[equations.switch_watch(index)].is_kink = read_by_gaps.contains(&switch.latch.0);
        }
        if let Some(pairs) = &equations.pairs {
            let guards = pairs.pair.guards.iter().map(|guard| {
                let role = if guard.is_switch { Role::Switch } else { Role::Invariant };
                Watch { is_late: guard.is_late, ..Watch::new(role) }
            });
            watches.extend(Vec::from_iter(guards).repeat(pairs.members.len()));
        }
        let mode = Mode::new(equations, key.clone(), self.target);
        let mode = Arc::new(WatchedMode { equations: Arc::clone(equations), mode, watches });
        compiled.insert(key.clone(), Arc::clone(&mode));
        mode
    }
}

/// Contact and sliding end late, when the force or the weight is beyond doubt, so that the body does leave. The
/// motion is continuous there, and the delay changes nothing to first order.
fn watch(equations: &Equations, key: &ModeKey, watched: Watched) -> Watch {
    match watched {
        Watched::Surface(index) if key.resting.contains(&index) => {
            Watch { is_late: true, ..Watch::new(Role::Invariant) }
        }
        Watched::Surface(_) => Watch::new(Role::Gap),
        Watched::Grip(index) => Watch { is_late: key.grip(index) == Grip::Sticks, ..Watch::new(Role::Invariant) },
        Watched::Crossing(index) => {
            let crossing = &equations.crossings[index];
            let rule = &equations.rules[crossing.event];
            let ends_step = !rule.assigned.is_empty() && !rule.only_tallies;
            Watch { ends_step, ..Watch::new(Role::Event(crossing.event, crossing.direction)) }
        }
        Watched::Switch(index) => {
            let (switch, slides) = (&equations.switches[index], key.sliding.contains(&index));
            let is_threshold = !switch.triggers.is_empty() && !slides;
            Watch { is_late: slides || switch.guards_singularity, is_threshold, ..Watch::new(Role::Switch) }
        }
        Watched::Range(index) => {
            let switch = &equations.switches[index];
            Watch { is_late: switch.knots.is_some() && switch.guards_singularity, ..Watch::new(Role::Invariant) }
        }
    }
}

impl Labels for WatchedMode {
    fn name(&self, quantity: Quantity) -> &str {
        match quantity {
            Quantity::State(index) => &self.equations.names.states[index],
            Quantity::Watch(watch) => self.equations.watch_name(watch),
        }
    }

    fn describe_watch(&self, watch: usize) -> String {
        self.equations.describe_watch(watch, &self.mode.key)
    }
}
