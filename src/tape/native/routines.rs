//! Code for tapes too long to write out: shared routines, and a list of calls to them.
//!
//! There are two kinds of routine, and both are reused often enough to stay in the instruction cache.
//!
//! - Consecutive *linear* instructions (sums, integrals and selections) do the same work in most passes, one row
//!   further on. Their routine addresses rows from a register that advances with the pass, and so serves many passes.
//! - A product, quotient, power or chain has more terms in each pass, but within a pass all of one kind do the same
//!   work. Their routine takes its operands' addresses in registers, and so serves many instructions.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;

use super::assemble::Assembler;
use super::encode::{Encoder, OPERAND_BASES, PASS_BASE, Width, based};
use super::trace::Tracer;
use crate::tape::interpret::Checked;
use crate::tape::recurrence::{Block, divides_truly};
use crate::tape::{Instruction, Operation, Row};

/// The longest tape that gets routines. The list of calls grows with the tape, by up to 33 bytes for each instruction
/// in each pass, and a longer one outgrows the caches.
const MOST_INSTRUCTIONS: usize = 4000;
/// The most vector operations in all the routines together. At 4 to 10 bytes each, more would outgrow the caches too.
const MOST_STEPS: usize = 200_000;

/// The key of a routine: two pieces of work with equal shapes can share one.
#[derive(PartialEq, Eq, Hash)]
enum Shape {
    /// A run of linear instructions, known by its first. From pass to pass, instructions and terms drop out and none
    /// come back, so the number that are left tells which they are.
    Linear {
        first: *const Instruction,
        parts_left: usize,
        divides: bool,
    },
    Recurrence {
        kind: Discriminant<Operation>,
        degrees: [usize; 2],
        place_in_block: Option<usize>,
        pass: usize,
    },
}

/// Returns the code, and where in it to enter.
pub(super) fn generate(tape: &Checked, width: Width) -> Option<(Encoder, usize)> {
    if tape.instructions().len() > MOST_INSTRUCTIONS {
        return None;
    }
    let (mut code, mut steps) = (Encoder::new(width), 0);
    let mut routines: FxHashMap<Shape, usize> = FxHashMap::default();
    let mut calls: Vec<(usize, usize, Vec<Row>)> = Vec::new();
    for pass in 0..=tape.last_pass() {
        for run in tape.native_part(pass).chunk_by(|a, b| is_linear(a) && is_linear(b)) {
            let parts_left: usize = run.iter().map(|instruction| parts_left(instruction, pass)).sum();
            if parts_left == 0 {
                continue;
            }
            let (mut rebased, mut operands) = (None, Vec::new());
            let shape = if is_linear(&run[0]) {
                let divides =
                    divides_truly(pass + 1) && run.iter().any(|i| matches!(i.operation, Operation::Integral(_)));
                Shape::Linear { first: run.as_ptr(), parts_left, divides }
            } else {
                let instruction = rebased.insert(run[0].clone());
                let degrees = rebase(instruction, &mut operands).map(|degree| degree.min(pass));
                let place_in_block = Block::of(instruction, pass).map(|block| block.place);
                Shape::Recurrence { kind: discriminant(&instruction.operation), degrees, place_in_block, pass }
            };
            if !routines.contains_key(&shape) {
                let mut tracer = if rebased.is_some() { Tracer::default() } else { Tracer::relative_to(pass) };
                tracer.trace(rebased.as_ref().map_or(run, std::slice::from_ref), pass, MOST_STEPS - steps)?;
                steps += tracer.steps.len();
                calls.push((pass, *routines.entry(shape).or_insert(code.bytes.len()), operands));
                Assembler::new(&mut code).append(&tracer.steps)?;
                code.end_routine();
            } else {
                calls.push((pass, routines[&shape], operands));
            }
        }
    }
    let entry = code.bytes.len();
    for calls in calls.chunk_by(|a, b| a.0 == b.0) {
        code.point(PASS_BASE, calls[0].0)?;
        for (_, routine, operands) in calls {
            OPERAND_BASES.into_iter().zip(operands).try_for_each(|(base, &row)| code.point(base, row))?;
            code.call(*routine)?;
        }
    }
    Some((code, entry))
}

fn is_linear(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Sum(_) | Operation::Integral(_) | Operation::Select { .. })
}

fn parts_left(instruction: &Instruction, pass: usize) -> usize {
    match &instruction.operation {
        _ if pass > instruction.last_pass => 0,
        Operation::Sum(terms) | Operation::Integral(terms) => {
            1 + terms.iter().filter(|term| pass <= term.degree).count()
        }
        _ => 1,
    }
}

/// Moves the rows of an instruction to `operands`, and has it address each from a register instead. Returns the
/// degrees of its operands.
fn rebase(instruction: &mut Instruction, operands: &mut Vec<Row>) -> [usize; 2] {
    let mut take = |rows: &mut [&mut Row]| {
        for row in rows {
            operands.push(std::mem::replace(row, based(OPERAND_BASES[operands.len()], 0)));
        }
    };
    take(&mut [&mut instruction.result]);
    match &mut instruction.operation {
        Operation::Product(a, b) => {
            take(&mut [&mut a.row, &mut b.row]);
            [a.degree, b.degree]
        }
        Operation::Square(a) => {
            take(&mut [&mut a.row]);
            [a.degree, 0]
        }
        Operation::Quotient { numerator, denominator, inverse } => {
            take(&mut [&mut numerator.row, &mut denominator.row, inverse]);
            [denominator.degree, 0]
        }
        Operation::Power { base: a, exponent: second, inverse: third, .. }
        | Operation::Chain { argument: a, slope: second, rate: third, .. } => {
            take(&mut [&mut a.row, second, third]);
            [a.degree, 0]
        }
        Operation::Sum(_) | Operation::Integral(_) | Operation::Select { .. } => [0; 2],
    }
}
