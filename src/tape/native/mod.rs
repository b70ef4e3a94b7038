//! Native AVX2 code for the passes after the first.
//!
//! [`trace`] runs the recurrences on a machine that only takes notes, [`assemble`] gives the notes registers,
//! and [`encode`] turns them into bytes.

#![allow(unsafe_code, reason = "calls generated code")]

mod assemble;
mod encode;
mod trace;

use memmap2::{Mmap, MmapMut};

use super::interpret::Checked;
use crate::numeric::{Cpu, Pack};

#[derive(Debug)]
pub(super) struct Code {
    /// Never writable and executable at once.
    buffer: Mmap,
    rows_needed: usize,
}

impl Code {
    /// None where the CPU lacks AVX2, the code would be too long to pay, or the system forbids executable memory.
    pub fn generate(tape: &Checked, cpu: Cpu) -> Option<Self> {
        let Cpu::Avx2(_) = cpu else { return None };
        let code = assemble::assemble(&trace::trace(tape)?)?;
        let mut buffer = MmapMut::map_anon(code.len()).ok()?;
        buffer.copy_from_slice(&code);
        Some(Self { buffer: buffer.make_exec().ok()?, rows_needed: tape.rows_needed() })
    }

    #[inline]
    pub fn run(&self, rows: &mut [Pack]) {
        assert!(rows.len() >= self.rows_needed);
        // SAFETY: the buffer holds one System V function of a pointer, in instructions that `generate` saw the CPU to
        // have. It touches the same rows as the interpreter, and they exist.
        unsafe {
            let function: extern "sysv64" fn(*mut Pack) = std::mem::transmute(self.buffer.as_ptr());
            function(rows.as_mut_ptr());
        }
    }
}
