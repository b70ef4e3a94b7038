//! Native AVX2 or AVX-512 code for all of a tape but its function calls.
//!
//! [`trace`] runs the recurrences on a machine that only lists the vector operations, [`assemble`] allocates registers
//! to those, and [`encode`] turns them into bytes. A short tape becomes one straight line of code. A longer one
//! becomes calls to shared [`routines`].

#![allow(unsafe_code, reason = "calls generated code")]

mod assemble;
mod encode;
mod routines;
#[cfg(test)]
mod tests;
mod trace;

use memmap2::{Mmap, MmapMut};

use self::assemble::Assembler;
use self::encode::{Encoder, Width};
use self::trace::Tracer;
use super::interpret::Checked;
use crate::numeric::{Cpu, LANES, Pack};

/// The most vector operations in straight-line code. Each runs only once in an expansion, so in longer code the time
/// goes into fetching and decoding instructions, and shared routines are faster.
const LONGEST_STRAIGHT_LINE: usize = 30_000;

#[derive(Debug)]
pub(super) struct Code {
    /// Never writable and executable at once.
    buffer: Mmap,
    entry: usize,
    packs_needed: usize,
}

impl Code {
    /// None where the CPU lacks AVX2, the code would be too long to pay, or the system forbids executable memory.
    pub fn generate(tape: &Checked, cpu: Cpu) -> Option<Self> {
        let width = match cpu {
            Cpu::Portable => return None,
            Cpu::Avx2(_) => Width::Four,
            Cpu::Avx512(..) => Width::Eight,
        };
        let packs_needed = tape.rows_needed() * (cpu.lanes() / LANES);
        i32::try_from(packs_needed * size_of::<Pack>()).ok()?;
        let straight = straight_line(tape, width).map(|code| (code, 0));
        let (mut code, entry) = straight.or_else(|| routines::generate(tape, width))?;
        code.end_function();
        let mut buffer = MmapMut::map_anon(code.bytes.len()).ok()?;
        buffer.copy_from_slice(&code.bytes);
        Some(Self { buffer: buffer.make_exec().ok()?, entry, packs_needed })
    }

    #[inline]
    pub fn run(&self, rows: &mut [Pack]) {
        assert!(rows.len() >= self.packs_needed);
        // SAFETY: at the entry is a System V function of a pointer, in instructions that `generate` saw the CPU to
        // have. It touches the same rows as the interpreter, and they exist.
        unsafe {
            let function: extern "sysv64" fn(*mut Pack) = std::mem::transmute(self.buffer[self.entry..].as_ptr());
            function(rows.as_mut_ptr());
        }
    }
}

fn straight_line(tape: &Checked, width: Width) -> Option<Encoder> {
    let (mut tracer, mut code, mut steps_left) = (Tracer::default(), Encoder::new(width), LONGEST_STRAIGHT_LINE);
    let mut assembler = Assembler::new(&mut code);
    for pass in 0..=tape.last_pass() {
        tracer.steps.clear();
        tracer.trace(tape.native_part(pass), pass, steps_left)?;
        steps_left -= tracer.steps.len();
        assembler.append(&tracer.steps)?;
    }
    Some(code)
}
