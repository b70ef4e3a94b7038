//! Packed instructions that compute Taylor series, and the two ways to run them.
//!
//! Memory is a list of *rows* of four floats. A *series* is a run of consecutive rows, one for each order, holding
//! four unrelated Taylor series side by side. Each instruction makes one row of one series from rows that are ready,
//! so a pass over the tape raises every series by one order.
//!
//! The recurrences are written once, against an abstract machine. The interpreter is a machine that computes at once;
//! the native back end is one that writes the computation down as AVX2 or AVX-512 code. A small tape spends its time
//! waiting for one result after another, and gains most from that. The code for a very large one would outgrow the
//! caches, so it is interpreted.
//!
//! A tape can also be [`spread`], so that each lane serves another run. Its rows are then as wide as the CPU allows.

mod instruction;
mod interpret;
mod memory;
#[cfg(target_arch = "x86_64")]
mod native;
mod pair_loop;
mod pairs;
mod recurrence;
mod spread;
#[cfg(test)]
mod tests;

pub(crate) use instruction::{Factor, Instruction, Operation, Power, Series, Source, Term};
pub(crate) use memory::{Cell, FIRST_FREE_ROW, Row, SCALES, ZEROS};
pub(crate) use pair_loop::{PairLoop, Partners, Port, Ports};
pub(crate) use pairs::{Input, Need, PairTape, Place};
pub(crate) use spread::Spreader;

use crate::numeric::{Batch, Cpu, LANES, Lanewise, LanewiseKernel, Pack};

/// Instructions, ready to run.
#[derive(Debug)]
pub(crate) struct Tape {
    instructions: interpret::Checked,
    cpu: Cpu,
    may_generate_code: bool,
    pairs: Option<Box<PairLoop>>,
    #[cfg(target_arch = "x86_64")]
    native: Option<native::Code>,
}

impl Tape {
    pub fn new(instructions: Vec<Instruction>, cpu: Cpu, may_generate_code: bool) -> Self {
        let instructions = interpret::Checked::new(instructions);
        Self {
            #[cfg(target_arch = "x86_64")]
            native: may_generate_code.then(|| native::Code::generate(&instructions, cpu)).flatten(),
            instructions,
            cpu,
            may_generate_code,
            pairs: None,
        }
    }

    /// Adds the loop that computes the forces between pairs of bodies. It runs between the passes of this tape.
    pub fn add_pairs(&mut self, pairs: PairLoop) {
        self.pairs = Some(Box::new(pairs));
    }

    pub fn pairs(&self) -> Option<&PairLoop> {
        self.pairs.as_deref()
    }

    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// The least memory that [`expand`](Self::expand) accepts.
    pub fn rows_needed(&self) -> usize {
        self.instructions.rows_needed()
    }

    /// Fills in the tables at the front of fresh, zeroed memory.
    pub fn initialise(rows: &mut [Pack]) {
        memory::initialise(rows, LANES);
    }

    /// The same for rows of any width.
    pub fn initialise_lanes(&self, rows: &mut [Pack]) {
        memory::initialise(rows, self.cpu.lanes());
    }

    /// Makes the variable of the series `(t - start) / scale`. A power of two scales them without rounding.
    #[inline]
    pub fn set_scale(rows: &mut [Pack], scale: f64) {
        if rows[SCALES].0[0] != scale {
            memory::set_scales(rows, Pack::splat(scale));
        }
    }

    /// The same with a scale for each lane.
    pub fn set_scales(&self, rows: &mut [Pack], scales: &Batch) {
        struct SetScales<'a>(&'a mut [Pack], &'a Batch);
        impl LanewiseKernel for SetScales<'_> {
            type Output = ();

            #[inline(always)]
            fn run<V: Lanewise>(self) {
                memory::set_scales(bytemuck::cast_slice_mut(self.0), self.1.load::<V>());
            }
        }
        self.cpu.run_lanewise(SetScales(rows, scales));
    }

    /// Begins a tape that computes some of these series for several runs at once.
    /// `literals` are the constants that no run changes.
    pub fn spreader(&self, literals: &[(Cell, f64)]) -> Spreader<'_> {
        Spreader::new(self.instructions.instructions(), literals)
    }

    /// A tape of other instructions, which generates code if this one may.
    pub fn with_instructions(&self, instructions: Vec<Instruction>, cpu: Cpu) -> Self {
        Self::new(instructions, cpu, self.may_generate_code)
    }

    /// Computes every series from the constants and the values of the states, which the caller has written.
    #[inline]
    pub fn expand(&self, rows: &mut [Pack]) {
        if let Some(pairs) = &self.pairs {
            return pairs.expand(&self.instructions, rows, self.cpu);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(code) = &self.native {
            self.instructions.run_calls(rows, self.cpu);
            return code.run(rows);
        }
        self.instructions.run(rows, self.cpu);
    }
}
