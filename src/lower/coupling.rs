//! Lowers the model of two bodies to a [`Pair`], and adds such pairs to the equations of many.

use std::sync::Arc;

use super::emit::PairCode;
use super::equations::{Equations, Watched};
use super::mode_key::ModeKey;
use super::motion::watch;
use super::pairs::{Pair, PairGuard, Pairs};
use crate::expr::{Id, Program};
use crate::tape::Partners;

impl Equations {
    /// These are the equations of two bodies, whose event functions are the components of the force between them.
    pub fn as_pair(&self, order: usize) -> Pair {
        let (graph, axes) = (&mut self.graph.clone(), self.crossings.len());
        let watches: Vec<Id> = self.watched.iter().map(|&it| watch(self, graph, it, &ModeKey::default())).collect();
        let guard = |index: usize| PairGuard {
            name: self.watch_name(index).to_owned(),
            program: self.usual_program(index).clone(),
            is_switch: matches!(self.watched[index], Watched::Switch(_)),
            is_late: matches!(self.watched[index], Watched::Switch(it) if self.switches[it].guards_singularity),
        };
        Pair {
            slots: self.slots,
            flag_count: self.mode_count,
            guards: (axes..watches.len()).map(guard).collect(),
            code: PairCode::new(graph, &self.rates, &watches, axes, order),
            watches: Program::new(graph, &watches),
        }
    }

    pub fn couple(&mut self, pair: Pair, body_count: usize, members: Arc<[Partners]>) {
        let (first_flag, first_watch) = (self.slots.first_of_mode() + self.mode_count, self.watched.len());
        let names = pair.guards.iter().filter(|guard| guard.is_switch).map(|guard| guard.name.clone());
        Arc::make_mut(&mut self.names).switches.extend(names);
        let (slots, first_switch) = (self.slots, self.switches.len());
        let pairs = Pairs { pair, body_count, members, slots, first_flag, first_watch, first_switch };
        self.mode_count += pairs.members.len() * pairs.values_per_pair();
        self.pairs = Some(Box::new(pairs));
    }
}
