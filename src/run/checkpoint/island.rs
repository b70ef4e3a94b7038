//! The run of one island, as a part of a checkpoint of bodies.

use serde::{Deserialize, Serialize};

use super::schema::{self, Both, Identity, Subject};
use super::{check, restore, save};
use crate::events::{Engine, Events, RunState};
use crate::hybrid::Compiled;
use crate::record::{self, ChangeEntry};
use crate::run::description::{Catalogue, Description};
use crate::run::monitor::ProgressMonitor;

/// The run of any model, and what a loop over pairs adds to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedIsland {
    run: schema::Run,
    /// The latches and the params of each pair in turn.
    pair_values: Both<Vec<f64>>,
    pair_watches: Vec<schema::Watch>,
    /// Those of the pairs that are yet to be counted.
    pair_changes: Vec<schema::Change>,
}

impl SavedIsland {
    pub fn new(system: &Compiled, state: &RunState, monitor: &ProgressMonitor) -> Self {
        let (mut run, [first_slot, first_watch]) =
            (save::run(system, state, None, monitor), first_of_pairs(system, state));
        let own_switches = run.switches.len();
        let is_of_pair =
            |it: &mut schema::Change| matches!(it.subject, Subject::Switch(index) if index >= own_switches);
        Self {
            pair_values: save::both(state, |values| values[first_slot..].to_vec()),
            pair_watches: (first_watch..state.sides.len()).map(|watch| save::watch(state, watch)).collect(),
            pair_changes: run.pending.changes.extract_if(.., is_of_pair).collect(),
            run,
        }
    }
}

/// Where the slots and the watches of the pairs begin.
fn first_of_pairs(system: &Compiled, state: &RunState) -> [usize; 2] {
    let pairs = system.equations.pairs.as_ref();
    pairs.map_or([state.values.len(), state.sides.len()], |pairs| [pairs.first_flag, pairs.first_watch])
}

/// What it takes to read the runs of one system, found once for all its islands.
pub(crate) struct IslandFormat {
    identity: Identity,
    catalogue: Catalogue,
}

impl IslandFormat {
    pub fn new(system: &Compiled) -> Self {
        let identity = Identity::new(system.names(), system.settings(), system.first_method(), 0);
        Self { identity, catalogue: system.catalogue() }
    }

    /// Replaces the engine's run. A fault is the end of a sentence about the checkpoint.
    pub fn restore(&self, saved: &SavedIsland, engine: &mut Engine<Compiled>) -> Result<ProgressMonitor, String> {
        let (SavedIsland { run, pair_values, pair_watches, pair_changes }, catalogue) = (saved, &self.catalogue);
        let (system, own) = (&engine.system, &*engine.run);
        check::is_whole(run, &self.identity, catalogue, own.timers.count(), system.condition_events().len())?;
        let [first_slot, first_watch] = first_of_pairs(system, own);
        let counts = [pair_values.now.len(), pair_values.anchor.len()];
        if run.way != 1
            || counts != [own.values.len() - first_slot; 2]
            || pair_watches.len() != own.sides.len() - first_watch
        {
            return Err("is damaged: its pairs cannot belong to these bodies".to_owned());
        }
        let names = &system.names().switches[..catalogue.switches.len()];
        let mut state =
            restore::run_state(run, catalogue, &restore::match_switches(&run.switches, catalogue, names), own.clone());
        state.values.all_mut()[first_slot..].copy_from_slice(&pair_values.now);
        state.anchor.all_mut()[first_slot..].copy_from_slice(&pair_values.anchor);
        (first_watch..).zip(pair_watches).for_each(|(index, &watch)| restore::set_watch(&mut state, index, watch));
        let subject = record::Subject::Switch(names.len());
        state.pending_changes.extend(pair_changes.iter().map(|it| ChangeEntry {
            kind: it.kind,
            subject,
            time: it.time,
        }));
        engine.resume(state).map_err(|cause| format!("cannot be taken up: {cause}"))?;
        Ok(restore::monitor(run))
    }
}
