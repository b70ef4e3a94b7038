//! The machine that computes at once, on vectors of any width.

#![allow(unsafe_code, reason = "bounds are checked once for the whole tape, not at each of its many loads")]

use super::recurrence::{self, Block, Machine};
use super::{FIRST_FREE_ROW, Factor, Instruction, Operation, Power, Row, Source};
use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{Cpu, Function, LANES, LARGEST_ANGLE, Lanewise, LanewiseKernel, Pack, lanes_of, sine};

/// Instructions, with a bound on the rows that they touch. Each way to run them first checks the length of the memory
/// against that bound, which is what makes the unchecked loads below and the generated code safe.
#[derive(Debug)]
pub(super) struct Checked {
    instructions: Vec<Instruction>,
    last_pass: usize,
    /// The number of instructions up to the last one that calls a function in pass 0.
    calls_end: usize,
    rows_needed: usize,
}

impl Checked {
    pub fn new(instructions: Vec<Instruction>) -> Self {
        let last_pass = instructions.iter().map(|instruction| instruction.last_pass).max().unwrap_or(0);
        assert!(last_pass < MAX_TERMS, "the tables stop at order {}", MAX_TERMS - 1);
        // No recurrence reaches further than `last_pass + 1` rows past a row that its instruction names.
        let highest = instructions.iter().map(highest_row).fold(FIRST_FREE_ROW, Row::max);
        let calls = |instruction: &Instruction| {
            matches!(
                instruction.operation,
                Operation::Quotient { .. } | Operation::Power { .. } | Operation::Chain { .. }
            )
        };
        let calls_end = instructions.iter().rposition(calls).map_or(0, |last| last + 1);
        Self { instructions, last_pass, calls_end, rows_needed: highest + last_pass + 2 }
    }

    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    pub fn last_pass(&self) -> usize {
        self.last_pass
    }

    pub fn rows_needed(&self) -> usize {
        self.rows_needed
    }

    /// Panics unless the memory is long enough, with rows as wide as the vectors of the CPU.
    #[inline]
    fn check(&self, rows: &[Pack], cpu: Cpu) {
        assert!(rows.len() >= self.rows_needed * (cpu.lanes() / LANES));
    }

    /// The instructions of a pass that generated code runs. It cannot call functions such as `sin`, so the start of
    /// pass 0 is left to [`run_calls`](Self::run_calls).
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only generated code needs it"))]
    pub fn native_part(&self, pass: usize) -> &[Instruction] {
        &self.instructions[if pass == 0 { self.calls_end } else { 0 }..]
    }

    /// Runs every pass.
    #[inline]
    pub fn run(&self, rows: &mut [Pack], cpu: Cpu) {
        self.check(rows, cpu);
        cpu.run_lanewise(Passes { instructions: &self.instructions, rows, first_pass: 0, last_pass: self.last_pass });
    }

    /// Runs pass 0 up to the last instruction that calls a function.
    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only generated code needs it"))]
    pub fn run_calls(&self, rows: &mut [Pack], cpu: Cpu) {
        self.check(rows, cpu);
        if self.calls_end > 0 {
            cpu.run_lanewise(Passes {
                instructions: &self.instructions[..self.calls_end],
                rows,
                first_pass: 0,
                last_pass: 0,
            });
        }
    }

    /// Runs one pass, if the tape has it.
    #[inline]
    pub fn run_pass(&self, rows: &mut [Pack], cpu: Cpu, pass: usize) {
        self.check(rows, cpu);
        let last_pass = pass.min(self.last_pass);
        cpu.run_lanewise(Passes { instructions: &self.instructions, rows, first_pass: pass, last_pass });
    }
}

/// The highest row that an instruction names, as its result, an operand or working space.
fn highest_row(instruction: &Instruction) -> Row {
    instruction.result.max(match instruction.operation {
        Operation::Sum(ref terms) | Operation::Integral(ref terms) => terms.iter().fold(0, |highest, term| {
            let factor = if let Factor::Row(row) = term.factor { row } else { 0 };
            highest.max(factor).max(match term.source {
                Source::Aligned(row) => row,
                Source::Gathered { cells, .. } => cells.iter().fold(0, |highest, cell| cell.row().max(highest)),
            })
        }),
        Operation::Product(a, b) => a.row.max(b.row),
        Operation::Square(a) => a.row,
        Operation::Quotient { numerator, denominator, inverse } => numerator.row.max(denominator.row).max(inverse),
        Operation::Power { base, exponent, inverse, .. } => base.row.max(exponent).max(inverse),
        Operation::Chain { argument, slope, rate, .. } => argument.row.max(slope).max(rate),
        Operation::Select { mask, then, otherwise } => mask.max(then).max(otherwise),
    })
}

/// Made only by [`Checked`], which has checked the length of `rows`.
struct Passes<'a> {
    instructions: &'a [Instruction],
    rows: &'a mut [Pack],
    first_pass: usize,
    last_pass: usize,
}

impl LanewiseKernel for Passes<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanewise>(self) {
        let mut machine = Interpreter::<V> { rows: bytemuck::cast_slice_mut(self.rows) };
        if self.first_pass == 0 {
            for instruction in self.instructions {
                machine.start(instruction);
            }
        }
        for pass in self.first_pass.max(1)..=self.last_pass {
            for instruction in self.instructions {
                if pass <= instruction.last_pass {
                    // Only a run of all passes has blocks. One that is run by itself may be repeated, or share its rows.
                    let block = (self.first_pass == 0).then(|| Block::of(instruction, pass)).flatten();
                    recurrence::execute(&mut machine, instruction, pass, block);
                }
            }
        }
    }
}

struct Interpreter<'a, V: Lanewise> {
    rows: &'a mut [V::Row],
}

impl<V: Lanewise> Interpreter<'_, V> {
    /// Pass 0, which evaluates the functions themselves.
    #[inline(always)]
    fn start(&mut self, instruction: &Instruction) {
        let one = V::splat(1.0);
        let value = match instruction.operation {
            Operation::Quotient { numerator, denominator, inverse } => {
                let denominator = self.load(denominator.row);
                self.store(inverse, one / denominator);
                self.load(numerator.row) / denominator
            }
            Operation::Power { base, exponent, kind, inverse } => {
                let base = self.load(base.row);
                // A base of zero gets the "inverse" zero, so the power's series is all zeros and not NaN. That is right
                // only while the base stays at zero, which the Taylor method checks.
                self.store(inverse, base.if_zero(base, one / base));
                match kind {
                    Power::Halves(halves) => {
                        let mut power = base.sqrt();
                        for _ in 0..halves.abs() / 2 {
                            power = power * base;
                        }
                        if halves < 0 { one / power } else { power }
                    }
                    Power::CubeRoot => V::load(&each_lane([base.pack(); 2], |base, _| base.cbrt())),
                    Power::General => V::load(&each_lane([base.pack(), self.load(exponent).pack()], f64::powf)),
                }
            }
            Operation::Chain { argument, ref functions, .. } => apply(functions, self.load(argument.row)),
            _ => return recurrence::execute(self, instruction, 0, None),
        };
        self.store(instruction.result, value);
    }
}

fn each_lane<Row: bytemuck::Pod>([mut first, mut second]: [Row; 2], function: fn(f64, f64) -> f64) -> Row {
    lanes_of(&mut first).iter_mut().zip(lanes_of(&mut second)).for_each(|(a, b)| *a = function(*a, *b));
    first
}

/// The lanes of a row of eight take the functions twice.
#[inline(always)]
fn apply<V: Lanewise>(functions: &[Option<Function>; LANES], arguments: V) -> V {
    let is_wave = |function: Function| V::IS_FUSED && matches!(function, Function::Sin | Function::Cos);
    let mut values = V::splat(0.0);
    if functions.iter().any(|function| function.is_some_and(is_wave)) {
        let turns = |lane: usize| f64::from(functions[lane] == Some(Function::Cos));
        values = sine(arguments, V::from_lanes([turns(0), turns(1), turns(2), turns(3)]));
        let are_small = lanes_of(&mut arguments.pack()).iter().fold(true, |all, it| all & (it.abs() <= LARGEST_ANGLE));
        if are_small && functions.iter().all(|function| function.is_none_or(is_wave)) {
            return values;
        }
    }
    let (mut values, mut arguments) = (values.pack(), arguments.pack());
    for (lane, (value, &mut argument)) in lanes_of(&mut values).iter_mut().zip(lanes_of(&mut arguments)).enumerate() {
        if let Some(function) = functions[lane % LANES].filter(|&it| !is_wave(it) || argument.abs() > LARGEST_ANGLE) {
            *value = function.apply(argument);
        }
    }
    V::load(&values)
}

impl<V: Lanewise> Machine for Interpreter<'_, V> {
    type Value = V;

    #[inline(always)]
    fn load(&mut self, row: Row) -> V {
        debug_assert!(row < self.rows.len());
        // SAFETY: `Checked` has checked that every row within the reach of the instructions exists.
        V::load(unsafe { self.rows.get_unchecked(row) })
    }

    #[inline(always)]
    fn gather(&mut self, source: &Source, order: usize) -> V {
        match *source {
            Source::Aligned(row) => self.load(row + order),
            Source::Gathered { cells: [a, b, c, d], .. } => {
                debug_assert!([a, b, c, d].iter().all(|cell| cell.row() + order < self.rows.len()));
                let floats = self.rows.as_ptr().wrapping_add(order).cast::<f64>();
                // SAFETY: the rows of the cells are within the reach that `Checked` has checked, and a row
                // is at least four floats with no padding.
                let read = |cell: super::Cell| unsafe { *floats.add(cell.0 as usize) };
                V::from_lanes([read(a), read(b), read(c), read(d)])
            }
        }
    }

    #[inline(always)]
    fn store(&mut self, row: Row, value: V) {
        debug_assert!(row < self.rows.len());
        // SAFETY: as in `load`.
        *unsafe { self.rows.get_unchecked_mut(row) } = value.pack();
    }

    #[inline(always)]
    fn add(&mut self, a: V, b: V) -> V {
        a + b
    }

    #[inline(always)]
    fn sub(&mut self, a: V, b: V) -> V {
        a - b
    }

    #[inline(always)]
    fn mul(&mut self, a: V, b: V) -> V {
        a * b
    }

    #[inline(always)]
    fn div(&mut self, a: V, b: V) -> V {
        a / b
    }

    #[inline(always)]
    fn mul_add(&mut self, a: V, b: V, c: V) -> V {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn if_negative(&mut self, mask: V, then: V, otherwise: V) -> V {
        mask.if_negative(then, otherwise)
    }
}
