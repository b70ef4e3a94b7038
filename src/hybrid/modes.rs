//! The modes of a model, compiled when a run first enters them and shared by all its clones.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::events::{Role, Watch};
use crate::lower::{Mode, ModeKey, System, Target, Watched};

/// A run that visits more modes than this compiles some of them again, so that memory stays bounded.
const MOST_MODES_KEPT: usize = 256;

#[derive(Debug)]
pub(super) struct Modes {
    target: Option<Target>,
    compiled: Mutex<FxHashMap<ModeKey, Arc<WatchedMode>>>,
}

/// A mode, with what the engine needs to know of its watches.
#[derive(Debug)]
pub(super) struct WatchedMode {
    pub mode: Mode,
    pub watches: Vec<Watch>,
}

impl Modes {
    pub fn new(target: Option<Target>) -> Self {
        Self { target, compiled: Mutex::default() }
    }

    pub fn get(&self, system: &System, key: &ModeKey) -> Arc<WatchedMode> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(mode) = compiled.get(key) {
            return Arc::clone(mode);
        }
        if compiled.len() >= MOST_MODES_KEPT {
            compiled.clear();
        }
        let mut watches: Vec<Watch> = system.watched().map(|watched| describe(system, key, watched)).collect();
        if let Some(pairs) = &system.pairs {
            let pair = &pairs.pair.system;
            let guards = pair.watched().skip(pairs.pair.axes()).map(|guard| describe(pair, &ModeKey::default(), guard));
            watches.extend(Vec::from_iter(guards).repeat(pairs.members.len()));
        }
        let mode = Arc::new(WatchedMode { mode: Mode::new(system, key.clone(), self.target), watches });
        compiled.insert(key.clone(), Arc::clone(&mode));
        mode
    }
}

/// Contact and sliding end late, when the force or the weight is beyond doubt, so that the body does leave. The
/// motion is continuous there, and the delay changes nothing to first order.
fn describe(system: &System, key: &ModeKey, watched: Watched) -> Watch {
    let switch = |is_late: bool| Watch { role: Role::Switch, is_late, ends_step: true };
    match watched {
        Watched::Surface(index) if key.resting.contains(&index) => switch(true),
        Watched::Surface(_) => Watch { role: Role::Gap, is_late: false, ends_step: true },
        Watched::Crossing(index) => {
            let crossing = &system.crossings[index];
            let ends_step = !system.rules[crossing.event].assigned.is_empty();
            Watch { role: Role::Event(crossing.event, crossing.direction), is_late: false, ends_step }
        }
        Watched::Switch(index) => switch(key.sliding.contains(&index) || system.switches[index].guards_singularity),
        Watched::Range(_) => switch(false),
    }
}
