//! Gives a trace registers, and encodes it.
//!
//! A row that has been stored stays in its register for as long as there is room, so that the next instruction need
//! not wait for it to come back from memory. Such a copy can be dropped at any time, so nothing is ever spilled.

use super::encode::{self, Encoder, Operand, Register, UNUSED};
use super::trace::{Kind, Step, Value};

use crate::tape::Row;

const REGISTERS: usize = 16;

#[derive(Clone, Copy, Default)]
struct Contents {
    /// The register must not change before this step has run.
    busy_until: usize,
    /// The row that it is a copy of, and the step that stored it.
    copy: Option<(Row, usize)>,
}

pub(super) fn assemble(steps: &[Step], code: &mut Encoder) -> Option<()> {
    let mut last_uses = vec![0; steps.len()];
    for (index, step) in steps.iter().enumerate() {
        for operand in step.operands {
            if let Value::Step(source) = operand {
                last_uses[source as usize] = index;
            }
        }
    }
    let mut assembler =
        Assembler { code, registers: [Contents::default(); REGISTERS], homes: Vec::with_capacity(steps.len()) };
    for (step, last_use) in steps.iter().zip(last_uses) {
        let home = assembler.encode(step)?;
        let busy_until = &mut assembler.registers[home as usize].busy_until;
        *busy_until = (last_use + 1).max(*busy_until);
        assembler.homes.push(home);
    }
    Some(())
}

struct Assembler<'a> {
    code: &'a mut Encoder,
    registers: [Contents; REGISTERS],
    /// The register with the result of each step so far.
    homes: Vec<Register>,
}

impl Assembler<'_> {
    /// The index of the step being encoded.
    fn now(&self) -> usize {
        self.homes.len()
    }

    fn locate(&mut self, value: Value) -> Option<Operand> {
        let register = match value {
            Value::Step(index) => self.homes[index as usize],
            Value::Row(row) => match self.registers.iter().position(|r| r.copy.is_some_and(|copy| copy.0 == row)) {
                Some(register) => register as Register,
                None => return Operand::row(row),
            },
        };
        Some(Operand::Register(self.hold(register)))
    }

    /// Keeps a register as it is during the current step.
    fn hold(&mut self, register: Register) -> Register {
        let now = self.now();
        let busy_until = &mut self.registers[register as usize].busy_until;
        *busy_until = (now + 1).max(*busy_until);
        register
    }

    /// An empty register, or else the one with the oldest copy.
    fn claim(&mut self) -> Option<Register> {
        let now = self.now();
        let free = self.registers.iter().enumerate().filter(|(_, contents)| contents.busy_until <= now);
        let (register, _) = free.min_by_key(|(_, contents)| contents.copy.map_or(0, |(_, stored)| stored + 1))?;
        self.registers[register].copy = None;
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
        let [mut a, mut b, c] =
            [self.locate(step.operands[0])?, self.locate(step.operands[1])?, self.locate(step.operands[2])?];
        if let (Kind::Add | Kind::Mul | Kind::MulAdd, Operand::Memory(..)) = (step.kind, a) {
            (a, b) = (b, a);
        }
        Some(match step.kind {
            Kind::Store(row) => {
                let register = self.in_register(a)?;
                self.code.emit(encode::STORE, register, UNUSED, Operand::row(row)?);
                self.registers[register as usize].copy = Some((row, self.now()));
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
                self.code.emit(encode::BLEND_BY_SIGN, result, otherwise, b).immediate(mask << 4);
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
        let contents = self.registers[register as usize];
        contents.copy.is_none() && contents.busy_until <= self.now() + 1
    }

    /// Picks the cheapest shuffle: a broadcast from memory costs only a load, and one within halves a single cycle.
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
