//! The bytes of the few AVX2 instructions that a trace needs.
//!
//! They all share one format, so this is shorter than the glue to an assembler crate would be. `dynasm` 5 also
//! encodes two of them wrongly: `vfmadd231pd` as its single-precision twin, and `vblendpd` with operands swapped.

pub(super) type Register = u8;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    /// Bytes from the address in `rdi`.
    Memory(i32),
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

/// Stands for the middle operand of an instruction that has none.
pub(super) const UNUSED: Register = 0;

const RDI: u8 = 7;

pub(super) struct Encoder(pub Vec<u8>);

impl Encoder {
    /// Appends `opcode first, middle, last`, which [`immediate`](Self::immediate) may follow.
    #[inline]
    pub fn emit(&mut self, opcode: Opcode, first: Register, middle: Register, last: Operand) -> &mut Self {
        let (mode, base) = match last {
            Operand::Register(register) => (0b11, register),
            Operand::Memory(_) => (0b10, RDI),
        };
        // The prefix holds register numbers inverted. Its last bits say 256 bits and double precision.
        let (high_first, tail) = (!first >> 3 & 1, (!middle & 15) << 3 | 0b101);
        if opcode.map == 1 && base < 8 {
            self.0.extend([0xC5, high_first << 7 | tail]);
        } else {
            let extensions = high_first << 7 | 1 << 6 | (!base >> 3 & 1) << 5;
            self.0.extend([0xC4, extensions | opcode.map, u8::from(opcode.is_wide) << 7 | tail]);
        }
        self.0.extend([opcode.byte, mode << 6 | (first & 7) << 3 | base & 7]);
        if let Operand::Memory(offset) = last {
            self.0.extend(offset.to_le_bytes());
        }
        self
    }

    pub fn immediate(&mut self, byte: u8) {
        self.0.push(byte);
    }

    /// Appends `vzeroupper; ret`.
    pub fn finish(mut self) -> Vec<u8> {
        self.0.extend([0xC5, 0xF8, 0x77, 0xC3]);
        self.0
    }
}
