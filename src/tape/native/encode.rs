//! The bytes of the few AVX2 instructions that a trace needs.
//!
//! They all share one format, so this is shorter than the glue to an assembler crate would be. `dynasm` 5 also
//! encodes two of them wrongly: `vfmadd231pd` as its single-precision twin, and `vblendpd` with operands swapped.
//!
//! The format is the VEX prefix of the Intel 64 and IA-32 Architectures Software Developer's Manual, volume 2,
//! chapter 2. The use of the general registers follows the System V AMD64 ABI.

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
    /// Bytes from the address in a register.
    Memory(Base, i32),
}

impl Operand {
    pub fn row(row: Row) -> Option<Self> {
        let offset = (row & ((1 << BASE_SHIFT) - 1)) * size_of::<Pack>();
        Some(Self::Memory(Base((row >> BASE_SHIFT) as u8 ^ ROWS.0), i32::try_from(offset).ok()?))
    }
}

/// A 256-bit instruction with a VEX prefix, as Intel's manual lists it.
#[derive(Clone, Copy)]
pub(super) struct Opcode {
    /// 1 for `0F`, 2 for `0F38`, 3 for `0F3A`.
    map: u8,
    byte: u8,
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

/// Stands for the middle operand of an instruction that has none. The manual asks for the bits 1111 there, and the
/// prefix holds register numbers inverted.
pub(super) const UNUSED: Register = 0;

#[derive(Default)]
pub(super) struct Encoder {
    pub bytes: Vec<u8>,
}

impl Encoder {
    /// Appends `opcode first, middle, last`, which [`immediate`](Self::immediate) may follow.
    #[inline]
    pub fn emit(&mut self, opcode: Opcode, first: Register, middle: Register, last: Operand) -> &mut Self {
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

    pub fn immediate(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    /// Appends `lea base, [rdi + row]`.
    pub fn point(&mut self, base: Base, row: Row) -> Option<()> {
        self.bytes.extend([0x48 | base.0 >> 3 << 2, 0x8D, 0b10 << 6 | (base.0 & 7) << 3 | ROWS.0]);
        self.bytes.extend(i32::try_from(row * size_of::<Pack>()).ok()?.to_le_bytes());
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
