//! Allocates registers to the operations of a trace, in one pass, and encodes them.
//!
//! A row that has been stored stays in its register for as long as there is room, so that the next instruction need
//! not wait for it to come back from memory. Such a copy can be dropped at any time, so nothing is ever spilled.

use super::encode::{self, Encoder, Operand, Register, UNUSED, Width};
use super::trace::{Kind, Step, Value};

use crate::tape::Row;

/// AVX-512 has this many vector registers, and AVX2 half as many. The System V convention lets a function change them all.
const REGISTERS: usize = 32;

/// Marks a register that is no copy of a row. No memory is long enough to have this row.
const NO_ROW: Row = Row::MAX;

pub(super) struct Assembler<'a> {
    code: &'a mut Encoder,
    /// The registers that exist.
    count: usize,
    /// For each register, the index of the first step that may overwrite it.
    busy_until: [u32; REGISTERS],
    /// For each register, the row that it is a copy of.
    copies: [Row; REGISTERS],
    /// One more than the step that stored each copy, and 0 where there is none.
    stored_at: [u32; REGISTERS],
    /// The register with the result of each step so far in this trace.
    homes: Vec<Register>,
    earlier_steps: u32,
}

impl<'a> Assembler<'a> {
    pub fn new(code: &'a mut Encoder) -> Self {
        let (busy_until, copies, stored_at) = ([0; REGISTERS], [NO_ROW; REGISTERS], [0; REGISTERS]);
        let count = if code.width == Width::Eight { REGISTERS } else { REGISTERS / 2 };
        Self { code, count, busy_until, copies, stored_at, homes: Vec::new(), earlier_steps: 0 }
    }

    /// Appends a trace, which runs straight after the last and so finds its rows in the registers.
    pub fn append(&mut self, steps: &[Step]) -> Option<()> {
        self.earlier_steps = self.now();
        self.homes.clear();
        let mut last_uses = vec![0; steps.len()];
        for (step, index) in steps.iter().zip(self.earlier_steps..) {
            for operand in step.operands {
                if let Value::Step(source) = operand {
                    last_uses[source as usize] = index;
                }
            }
        }
        for (step, last_use) in steps.iter().zip(last_uses) {
            let home = self.encode(step)?;
            let busy_until = &mut self.busy_until[home as usize];
            *busy_until = (last_use + 1).max(*busy_until);
            self.homes.push(home);
        }
        Some(())
    }

    /// The index of the step being encoded.
    fn now(&self) -> u32 {
        self.earlier_steps + self.homes.len() as u32
    }

    fn locate(&mut self, value: Value) -> Option<Operand> {
        let register = match value {
            Value::Step(index) => self.homes[index as usize],
            Value::Row(row) => match self.copies[..self.count].iter().position(|&copy| copy == row) {
                Some(register) => register as Register,
                None => return Operand::row(row),
            },
        };
        Some(Operand::Register(self.hold(register)))
    }

    /// Reserves a register, so that the current step does not claim it for something else.
    fn hold(&mut self, register: Register) -> Register {
        let now = self.now();
        let busy_until = &mut self.busy_until[register as usize];
        *busy_until = (now + 1).max(*busy_until);
        register
    }

    /// An empty register, or else the one with the oldest copy.
    fn claim(&mut self) -> Option<Register> {
        let now = self.now();
        let is_free = |&register: &usize| self.busy_until[register] <= now;
        let free = || (0..self.count).filter(is_free);
        let register = free()
            .find(|&register| self.stored_at[register] == 0)
            .or_else(|| free().min_by_key(|&it| self.stored_at[it]))?;
        (self.copies[register], self.stored_at[register]) = (NO_ROW, 0);
        Some(self.hold(register as Register))
    }

    fn in_register(&mut self, operand: Operand) -> Option<Register> {
        match operand {
            Operand::Register(register) => Some(register),
            Operand::Memory(..) => self.fresh_copy(operand),
        }
    }

    fn fresh_copy(&mut self, operand: Operand) -> Option<Register> {
        let register = self.claim()?;
        self.code.emit(encode::LOAD, register, UNUSED, operand);
        Some(register)
    }

    /// Encodes a step, and returns the register with its result.
    fn encode(&mut self, step: &Step) -> Option<Register> {
        let [first, second, third] = step.operands;
        let mut a = self.locate(first)?;
        let mut b = if second == first { a } else { self.locate(second)? };
        let c = if third == first { a } else { self.locate(third)? };
        if let (Kind::Add | Kind::Mul | Kind::MulAdd, Operand::Memory(..)) = (step.kind, a) {
            (a, b) = (b, a);
        }
        Some(match step.kind {
            Kind::Load => self.in_register(a)?,
            Kind::Store(row) => {
                let register = self.in_register(a)?;
                if let Some(stale) = self.copies.iter().position(|&copy| copy == row) {
                    (self.copies[stale], self.stored_at[stale]) = (NO_ROW, 0);
                }
                self.code.emit(encode::STORE, register, UNUSED, Operand::row(row)?);
                (self.copies[register as usize], self.stored_at[register as usize]) = (row, self.now() + 1);
                register
            }
            Kind::MulAdd => {
                let total = match c {
                    Operand::Register(register) if self.may_overwrite(register) => register,
                    _ => self.fresh_copy(c)?,
                };
                let factor = self.in_register(a)?;
                self.code.emit(encode::MUL_ADD, total, factor, b);
                total
            }
            Kind::IfNegative => {
                let (mask, otherwise, result) = (self.in_register(a)?, self.in_register(c)?, self.claim()?);
                self.code.select(result, mask, b, otherwise);
                result
            }
            Kind::Permute { order, only } => {
                let result = self.claim()?;
                self.permute(result, a, order, only);
                result
            }
            kind => {
                let (first, result) = (self.in_register(a)?, self.claim()?);
                match kind {
                    Kind::Blend(lanes) => self.code.emit(encode::BLEND, result, first, b).immediate(lanes),
                    Kind::Add => _ = self.code.emit(encode::ADD, result, first, b),
                    Kind::Div => _ = self.code.emit(encode::DIV, result, first, b),
                    Kind::Sub => _ = self.code.emit(encode::SUB, result, first, b),
                    _ => _ = self.code.emit(encode::MUL, result, first, b),
                }
                result
            }
        })
    }

    fn may_overwrite(&self, register: Register) -> bool {
        self.copies[register as usize] == NO_ROW && self.busy_until[register as usize] <= self.now() + 1
    }

    /// Picks the cheapest instruction that rearranges the lanes. A broadcast from memory costs only a load, and a
    /// shuffle within each 128-bit half of a register is quicker than one that crosses between the halves.
    fn permute(&mut self, result: Register, source: Operand, order: u8, only: Option<u8>) {
        let lane = |index: u8| order >> (2 * index) & 3;
        match (source, only) {
            (Operand::Memory(base, offset), Some(only)) => {
                let offset = offset + i32::from(only) * size_of::<f64>() as i32;
                self.code.emit(encode::BROADCAST, result, UNUSED, Operand::Memory(base, offset));
            }
            _ if (0..4).all(|index| lane(index) / 2 == index / 2) => {
                let odd_lanes: u8 = (0..4).map(|index| (lane(index) & 1) << index).sum();
                self.code.emit(encode::PERMUTE_IN_HALVES, result, UNUSED, source).immediate(odd_lanes);
            }
            _ => self.code.emit(encode::PERMUTE, result, UNUSED, source).immediate(order),
        }
    }
}
