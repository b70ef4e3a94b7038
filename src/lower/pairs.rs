//! A force within every pair of bodies, lowered once for one pair.
//!
//! The system's states are those of each body in turn, and then for each body and axis the *sum* of its pair forces.
//! A sum is declared as a state so that all else treats it as something that moves, but it is never integrated: the
//! pair loop overwrites each of its terms. The latches and the params of each pair follow the system's own values, and the
//! watches of each pair follow its own watches.

use std::sync::Arc;

use super::emit::PairCode;
use crate::expr::{Evaluation, Program, Registers};
use crate::model::Slots;
use crate::numeric::Enclosure;
use crate::step::Bounds;
use crate::tape::Partners;

/// The force within one pair. Its programs read the values of a model of two bodies.
#[derive(Debug)]
pub(crate) struct Pair {
    pub(super) slots: Slots,
    /// The number of values in its mode.
    pub flag_count: usize,
    /// The components of the force, and then the guards.
    pub watches: Program,
    pub guards: Vec<PairGuard>,
    pub code: PairCode,
}

/// A switch in the force, or the range of a `floor` there.
#[derive(Debug)]
pub(crate) struct PairGuard {
    pub name: String,
    pub(super) program: Program,
    pub is_switch: bool,
    pub is_late: bool,
}

impl Pair {
    pub fn axes(&self) -> usize {
        self.code.watch_count() - self.guard_count()
    }

    /// The number of states of one body.
    pub fn width(&self) -> usize {
        self.slots.states().len() / 2
    }

    pub fn guard_count(&self) -> usize {
        self.guards.len()
    }
}

/// The pairs of a system's bodies that the force acts within.
#[derive(Debug)]
pub(crate) struct Pairs {
    pub pair: Pair,
    pub body_count: usize,
    pub members: Arc<[Partners]>,
    /// Those of the whole system.
    pub(super) slots: Slots,
    pub first_flag: usize,
    pub first_watch: usize,
    /// The index among the names of switches of the pair's first.
    pub first_switch: usize,
}

impl Pairs {
    /// The states that are sums.
    pub fn sums(&self) -> std::ops::Range<usize> {
        self.body_count * self.pair.width()..self.slots.states().end
    }

    /// The slots of a pair's latches among the system's values.
    pub fn flags(&self, pair: usize) -> std::ops::Range<usize> {
        let first = self.first_flag + pair * self.values_per_pair();
        first..first + self.pair.flag_count
    }

    /// The slots of the params that a pair has beyond those of the system.
    pub fn own_params(&self, pair: usize) -> std::ops::Range<usize> {
        self.flags(pair).end..self.flags(pair + 1).start
    }

    pub(super) fn values_per_pair(&self) -> usize {
        self.pair.flag_count + self.pair.slots.params().len() - self.slots.params().len()
    }

    /// The place among the sums of a component of the force on each body of a pair, if it feels that.
    fn sums_of(&self, partners: &Partners, axis: usize) -> [Option<usize>; 2] {
        let (sums, axes) = (self.sums(), self.pair.axes());
        partners.receivers.map(|body| Some(sums.start + body as usize * axes + axis).filter(|sum| sums.contains(sum)))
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
    pub fn load<T: Copy>(&self, pair: usize, values: &[T], into: &mut [T]) {
        let (width, own) = (self.pair.width(), self.pair.slots);
        for (states, body) in into[own.states()].chunks_mut(width).zip(self.members[pair].bodies) {
            states.copy_from_slice(&values[body as usize * width..][..width]);
        }
        into[own.time()] = values[self.slots.time()];
        let (shared, of_pair) = into[own.params()].split_at_mut(self.slots.params().len());
        shared.copy_from_slice(&values[self.slots.params()]);
        of_pair.copy_from_slice(&values[self.own_params(pair)]);
        into[own.first_of_mode()..].copy_from_slice(&values[self.flags(pair)]);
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
        space.values.resize(self.pair.slots.first_of_mode() + self.pair.flag_count, 0.0);
        self.load(pair, values, &mut space.values);
        program.run(&space.values, &mut space.registers)
    }

    /// Brings the sums among the values in line with the rest.
    pub fn add_up(&self, values: &mut [f64], space: &mut PairSpace) {
        let (sums, axes) = (self.sums(), self.pair.axes());
        values[sums.clone()].fill(0.0);
        for (pair, partners) in self.members.iter().enumerate() {
            for (axis, force) in self.run(&self.pair.watches, pair, values, space).outputs().take(axes).enumerate() {
                for (sum, force) in self.sums_of(partners, axis).into_iter().zip([force, -force]) {
                    sum.inspect(|&sum| values[sum] += force);
                }
            }
        }
    }

    /// Encloses the sums among the inputs, and fills in what the pairs' watches may hide.
    pub fn enclose(&self, bounds: &mut Bounds, space: &mut PairSpace) {
        let (sums, axes) = (self.sums(), self.pair.axes());
        bounds.inputs[sums.clone()].fill(Enclosure::constant(0.0));
        space.enclosures.resize(self.pair.slots.first_of_mode() + self.pair.flag_count, Enclosure::default());
        for (pair, partners) in self.members.iter().enumerate() {
            self.load(pair, &bounds.inputs, &mut space.enclosures);
            let mut outputs = self.pair.watches.enclose(&space.enclosures, &mut bounds.registers);
            for (axis, force) in outputs.by_ref().take(axes).enumerate() {
                for (sum, force) in self.sums_of(partners, axis).into_iter().zip([force, -force]) {
                    sum.inspect(|&sum| bounds.inputs[sum] = bounds.inputs[sum] + force);
                }
            }
            let hidden = &mut bounds.hidden[sums.end..][self.guards(pair)];
            hidden.iter_mut().zip(outputs).for_each(|(hidden, watch)| *hidden = watch.hidden);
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
        let program = &self.pair.guards[watch - self.pair.axes()].program;
        Some(self.run(program, pair, values, space).differentiate(0))
    }
}

/// Working space for evaluating one pair.
#[derive(Clone, Debug, Default)]
pub(crate) struct PairSpace {
    values: Vec<f64>,
    registers: Registers,
    enclosures: Vec<Enclosure>,
}
