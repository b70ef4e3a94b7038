//! The bytes of the few vector instructions that a trace needs.
//!
//! They all share one format at each width, so this is shorter than the glue to an assembler crate would be. `dynasm` 5 also
//! encodes two of them wrongly: `vfmadd231pd` as its single-precision twin, and `vblendpd` with operands swapped.
//!
//! The format is the VEX prefix, or for AVX-512 the EVEX prefix, of the Intel 64 and IA-32 Architectures Software
//! Developer's Manual, volume 2, chapter 2. The use of the general registers follows the System V AMD64 ABI.

use crate::numeric::Pack;
use crate::tape::Row;

pub(super) type Register = u8;

/// A general register that holds the address of a row.
#[derive(Clone, Copy)]
pub(super) struct Base(u8);

/// `rdi`, the function's argument, points to row 0.
const ROWS: Base = Base(7);
/// `rsi` points to the row whose index is the pass.
pub(super) const PASS_BASE: Base = Base(6);
/// `rax`, `rcx`, `rdx` and `r8`. A function may change these, as it may `rsi`.
pub(super) const OPERAND_BASES: [Base; 4] = [Base(0), Base(1), Base(2), Base(8)];

/// A [`Row`] can be relative to a register other than [`ROWS`]. Its bits from this one up then name that register, so
/// the recurrences can add to it as to any row. A real index never reaches them: offsets are limited to 32 bits.
const BASE_SHIFT: u32 = 48;

/// The row that lies `row` rows past the one that a register points to.
pub(super) fn based(base: Base, row: Row) -> Row {
    usize::from(base.0 ^ ROWS.0) << BASE_SHIFT | row
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    /// Bytes from the address in a register, if rows have four lanes. The encoder doubles them for eight.
    Memory(Base, i32),
}

impl Operand {
    pub fn row(row: Row) -> Option<Self> {
        let offset = (row & ((1 << BASE_SHIFT) - 1)) * size_of::<Pack>();
        Some(Self::Memory(Base((row >> BASE_SHIFT) as u8 ^ ROWS.0), i32::try_from(offset).ok()?))
    }
}

/// An instruction on doubles, as Intel's manual lists it.
#[derive(Clone, Copy)]
pub(super) struct Opcode {
    /// 1 for `0F`, 2 for `0F38`, 3 for `0F3A`.
    map: u8,
    byte: u8,
    /// The bit `W` of the VEX prefix. In the EVEX prefix, all of these have it set.
    is_wide: bool,
}

const fn opcode(map: u8, byte: u8, is_wide: bool) -> Opcode {
    Opcode { map, byte, is_wide }
}

pub(super) const LOAD: Opcode = opcode(1, 0x28, false); // vmovapd
pub(super) const STORE: Opcode = opcode(1, 0x29, false); // vmovapd
pub(super) const ADD: Opcode = opcode(1, 0x58, false); // vaddpd
pub(super) const MUL: Opcode = opcode(1, 0x59, false); // vmulpd
pub(super) const SUB: Opcode = opcode(1, 0x5C, false); // vsubpd
pub(super) const DIV: Opcode = opcode(1, 0x5E, false); // vdivpd
pub(super) const BROADCAST: Opcode = opcode(2, 0x19, false); // vbroadcastsd
pub(super) const MUL_ADD: Opcode = opcode(2, 0xB8, true); // vfmadd231pd
pub(super) const PERMUTE: Opcode = opcode(3, 0x01, true); // vpermpd
pub(super) const PERMUTE_IN_HALVES: Opcode = opcode(3, 0x05, false); // vpermilpd
pub(super) const BLEND: Opcode = opcode(3, 0x0D, false); // vblendpd
pub(super) const BLEND_BY_SIGN: Opcode = opcode(3, 0x4B, false); // vblendvpd
const SIGNS_TO_MASK: Opcode = opcode(2, 0x39, true); // vpmovq2m
const BLEND_BY_MASK: Opcode = opcode(2, 0x65, true); // vblendmpd

/// The implied prefixes `66`, of arithmetic on doubles, and `F3`, of [`SIGNS_TO_MASK`].
const DOUBLES: u8 = 0b01;
const TO_MASK: u8 = 0b10;

/// The mask registers `k0`, which stands for all lanes, and `k1`.
const NO_MASK: u8 = 0;
const MASK: u8 = 1;

/// Stands for the middle operand of an instruction that has none. The manual asks for the bits 1111 there, and the
/// prefix holds register numbers inverted.
pub(super) const UNUSED: Register = 0;

/// The lanes of a row and of a register.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Width {
    #[default]
    Four = 1,
    Eight = 2,
}

#[derive(Default)]
pub(super) struct Encoder {
    pub bytes: Vec<u8>,
    pub width: Width,
}

impl Encoder {
    pub fn new(width: Width) -> Self {
        Self { bytes: Vec::new(), width }
    }

    /// Appends `opcode first, middle, last`, which [`immediate`](Self::immediate) may follow.
    #[inline]
    pub fn emit(&mut self, opcode: Opcode, first: Register, middle: Register, last: Operand) -> &mut Self {
        if self.width == Width::Eight {
            return self.emit_evex(opcode, [DOUBLES, NO_MASK], first, middle, last);
        }
        let (mode, base) = match last {
            Operand::Register(register) => (0b11, register),
            Operand::Memory(base, _) => (0b10, base.0),
        };
        // The prefix holds register numbers inverted. Its last bits say 256 bits and double precision.
        let (high_first, tail) = (!first >> 3 & 1, (!middle & 15) << 3 | 0b101);
        if opcode.map == 1 && base < 8 {
            self.bytes.extend([0xC5, high_first << 7 | tail]);
        } else {
            let extensions = high_first << 7 | 1 << 6 | (!base >> 3 & 1) << 5;
            self.bytes.extend([0xC4, extensions | opcode.map, u8::from(opcode.is_wide) << 7 | tail]);
        }
        self.bytes.extend([opcode.byte, mode << 6 | (first & 7) << 3 | base & 7]);
        if let Operand::Memory(_, offset) = last {
            self.bytes.extend(offset.to_le_bytes());
        }
        self
    }

    /// The same for 512 bits, with an implied prefix and a mask register. A near row takes one byte, which counts rows.
    fn emit_evex(
        &mut self,
        opcode: Opcode,
        [prefix, mask]: [u8; 2],
        first: Register,
        middle: Register,
        last: Operand,
    ) -> &mut Self {
        let (mode, base, displacement) = match last {
            Operand::Register(register) => (0b11, register, &[][..]),
            Operand::Memory(base, offset) => match i8::try_from(offset / size_of::<Pack>() as i32) {
                Ok(rows) => (0b01, base.0, &rows.to_le_bytes()[..]),
                Err(_) => (0b10, base.0, &(2 * offset).to_le_bytes()[..]),
            },
        };
        let inverted = |register: Register, bit: u8| !register >> bit & 1;
        let extensions = inverted(first, 3) << 3 | inverted(base, 4) << 2 | inverted(base, 3) << 1 | inverted(first, 4);
        self.bytes.extend([
            0x62,
            extensions << 4 | opcode.map,
            1 << 7 | (!middle & 15) << 3 | 1 << 2 | prefix,
            0b10 << 5 | inverted(middle, 4) << 3 | mask,
            opcode.byte,
            mode << 6 | (first & 7) << 3 | base & 7,
        ]);
        self.bytes.extend_from_slice(displacement);
        self
    }

    /// Sets `result` to `then` in the lanes where `test` is negative.
    pub fn select(&mut self, result: Register, test: Register, then: Operand, otherwise: Register) {
        match self.width {
            Width::Four => self.emit(BLEND_BY_SIGN, result, otherwise, then).immediate(test << 4),
            Width::Eight => {
                self.emit_evex(SIGNS_TO_MASK, [TO_MASK, NO_MASK], MASK, UNUSED, Operand::Register(test));
                self.emit_evex(BLEND_BY_MASK, [DOUBLES, MASK], result, otherwise, then);
            }
        }
    }

    pub fn immediate(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    /// Appends `lea base, [rdi + row]`.
    pub fn point(&mut self, base: Base, row: Row) -> Option<()> {
        self.bytes.extend([0x48 | base.0 >> 3 << 2, 0x8D, 0b10 << 6 | (base.0 & 7) << 3 | ROWS.0]);
        self.bytes.extend(i32::try_from(row * size_of::<Pack>() * self.width as usize).ok()?.to_le_bytes());
        Some(())
    }

    /// Appends a `call` of the routine that starts at an earlier byte.
    pub fn call(&mut self, routine: usize) -> Option<()> {
        /// The bytes of a `call`, whose distance is counted from its end.
        const LENGTH: usize = 5;
        let distance = i32::try_from(self.bytes.len() + LENGTH - routine).ok()?;
        self.bytes.push(0xE8);
        self.bytes.extend((-distance).to_le_bytes());
        Some(())
    }

    /// Appends `ret`.
    pub fn end_routine(&mut self) {
        self.bytes.push(0xC3);
    }

    /// Appends `vzeroupper` and `ret`.
    pub fn end_function(&mut self) {
        self.bytes.extend([0xC5, 0xF8, 0x77]);
        self.end_routine();
    }
}
