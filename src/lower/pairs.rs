//! A force within every pair of bodies, lowered once for one pair.
//!
//! The system's states are those of each body in turn, and then for each body and axis the *sum* of its pair forces.
//! A sum is declared as a state so that all else treats it as something that moves, but it is never integrated: the
//! pair loop overwrites each of its terms. The latches of each pair follow the system's own values, and the watches of
//! each pair follow its own watches.

use std::sync::Arc;

use super::emit::PairCode;
use super::mode::{ModeKey, watch};
use super::system::System;
use crate::expr::{Evaluation, Id, Program, Registers};

/// The force within one pair.
#[derive(Debug)]
pub(crate) struct Pair {
    /// Two bodies, whose event functions are the components of the force. Its other watches are the force's switches.
    pub system: Arc<System>,
    /// Every watch.
    pub watches: Program,
    pub code: PairCode,
}

impl Pair {
    pub fn new(system: Arc<System>, order: usize) -> Self {
        let graph = &mut system.graph.clone();
        let watches: Vec<Id> =
            system.watched().map(|watched| watch(&system, graph, watched, &ModeKey::default())).collect();
        let code = PairCode::new(graph, &system.rates, &watches, system.crossings.len(), order);
        Self { watches: Program::new(graph, &watches), code, system }
    }

    pub fn axes(&self) -> usize {
        self.system.crossings.len()
    }

    /// The number of states of one body.
    pub fn width(&self) -> usize {
        self.system.state_count() / 2
    }

    /// The number of watches, not counting the components of the force.
    pub fn guard_count(&self) -> usize {
        self.code.watch_count() - self.axes()
    }

    /// The index among the pair's values of the first latch.
    pub fn first_flag(&self) -> usize {
        self.system.time_index() + 1 + self.system.param_values.len()
    }

    pub fn flag_count(&self) -> usize {
        self.system.value_count - self.first_flag()
    }
}

/// Every pair of a system's bodies.
#[derive(Debug)]
pub(crate) struct Pairs {
    pub pair: Pair,
    pub body_count: usize,
    pub members: Arc<[[u32; 2]]>,
    first_flag: usize,
    pub first_watch: usize,
    /// The index among the names of switches of the pair's first.
    pub first_switch: usize,
}

impl System {
    pub fn couple(&mut self, pair: Pair, body_count: usize) {
        let bodies = body_count as u32;
        let members: Arc<[_]> = (0..bodies).flat_map(|a| (a + 1..bodies).map(move |b| [a, b])).collect();
        let (first_flag, first_watch, first_switch) = (self.value_count, self.watched().count(), self.switches.len());
        self.value_count += members.len() * pair.flag_count();
        Arc::make_mut(&mut self.names).switches.extend_from_slice(&pair.system.names.switches);
        self.pairs = Some(Box::new(Pairs { pair, body_count, members, first_flag, first_watch, first_switch }));
    }

    /// The number of watches that belong to pairs.
    pub fn pair_watch_count(&self) -> usize {
        self.pairs.as_ref().map_or(0, |pairs| pairs.members.len() * pairs.pair.guard_count())
    }
}

impl Pairs {
    /// The states that are sums. The time follows them.
    pub fn sums(&self) -> std::ops::Range<usize> {
        self.body_count * self.pair.width()..self.body_count * (self.pair.width() + self.pair.axes())
    }

    /// Where a pair's latches are among the system's values.
    pub fn flags(&self, pair: usize) -> std::ops::Range<usize> {
        let first = self.first_flag + pair * self.pair.flag_count();
        first..first + self.pair.flag_count()
    }

    /// A pair's watches among the system's.
    pub fn guards(&self, pair: usize) -> std::ops::Range<usize> {
        let first = self.first_watch + pair * self.pair.guard_count();
        first..first + self.pair.guard_count()
    }

    /// The pair that one of the system's watches belongs to, and which of that pair's watches it is.
    pub fn locate(&self, watch: usize) -> Option<(usize, usize)> {
        let (place, guards) = (watch.checked_sub(self.first_watch)?, self.pair.guard_count());
        Some((place / guards, self.pair.axes() + place % guards))
    }

    /// Copies the values of one pair out of the system's.
    #[inline]
    pub fn load(&self, pair: usize, values: &[f64], into: &mut Vec<f64>) {
        let width = self.pair.width();
        into.clear();
        self.members[pair].iter().for_each(|&body| into.extend_from_slice(&values[body as usize * width..][..width]));
        into.extend_from_slice(&values[self.sums().end..][..self.pair.first_flag() - 2 * width]);
        into.extend_from_slice(&values[self.flags(pair)]);
    }

    /// Runs a program of the pair's system for one pair.
    #[inline]
    pub fn run<'a>(
        &self,
        program: &'a Program,
        pair: usize,
        values: &[f64],
        space: &'a mut PairSpace,
    ) -> Evaluation<'a> {
        self.load(pair, values, &mut space.values);
        program.run(&space.values, &mut space.registers)
    }

    /// Brings the sums among the values in line with the rest.
    pub fn add_up(&self, values: &mut [f64], space: &mut PairSpace) {
        let (sums, axes) = (self.sums(), self.pair.axes());
        values[sums.clone()].fill(0.0);
        for (pair, &[a, b]) in self.members.iter().enumerate() {
            for (axis, force) in self.run(&self.pair.watches, pair, values, space).outputs().take(axes).enumerate() {
                values[sums.start + a as usize * axes + axis] += force;
                values[sums.start + b as usize * axes + axis] -= force;
            }
        }
    }

    /// Writes the pairs' watches among the system's.
    pub fn write_watches(&self, values: &[f64], watches: &mut [f64], space: &mut PairSpace) {
        for pair in (0..self.members.len()).take_while(|_| self.pair.guard_count() > 0) {
            let evaluation = self.run(&self.pair.watches, pair, values, space);
            let guards = evaluation.outputs().skip(self.pair.axes());
            watches[self.guards(pair)].iter_mut().zip(guards).for_each(|(watch, value)| *watch = value);
        }
    }

    /// The rounding error of one of the system's watches, if it belongs to a pair.
    pub fn rounding(&self, watch: usize, values: &[f64], space: &mut PairSpace) -> Option<f64> {
        let (pair, watch) = self.locate(watch)?;
        let program = self.pair.system.usual_program(self.pair.system.watched().nth(watch)?);
        Some(self.run(program, pair, values, space).differentiate(0))
    }
}

/// Working space for evaluating one pair.
#[derive(Clone, Debug, Default)]
pub(crate) struct PairSpace {
    values: Vec<f64>,
    registers: Registers,
}
