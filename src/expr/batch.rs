//! A program evaluated at several points at once, which share the cost of interpreting it.

use super::operation::Operation;
use super::program::{Instruction, Program};
use crate::numeric::Batch;

/// A program's work in two parts: what depends on some of its inputs, the *variables*, and what does not. Iterations
/// that change only the variables repeat only the former.
#[derive(Debug)]
pub(crate) struct Dependents {
    /// The register and the index of each variable that is read.
    variables: Vec<[u32; 2]>,
    /// The instructions of each part, with the registers of their results.
    fixed: Vec<(Instruction, u32)>,
    dependent: Vec<(Instruction, u32)>,
}

impl Dependents {
    /// The variables are the first `count` inputs.
    pub fn new(program: &Program, count: usize) -> Self {
        let inputs = (program.numbers.len() as u32..).zip(&program.inputs).map(|(register, &index)| [register, index]);
        let variables: Vec<[u32; 2]> = inputs.filter(|&[_, index]| (index as usize) < count).collect();
        let mut depends = vec![false; program.registers_for_outputs()];
        variables.iter().for_each(|&[register, _]| depends[register as usize] = true);
        let results = program.first_result() as u32..depends.len() as u32;
        let (dependent, fixed) =
            program.instructions.iter().copied().zip(results).partition(|(instruction, result)| {
                depends[*result as usize] = instruction.operands.iter().any(|&operand| depends[operand as usize]);
                depends[*result as usize]
            });
        Self { variables, fixed, dependent }
    }

    /// Does the part that does not depend on the variables.
    #[inline(always)]
    pub fn prepare(&self, program: &Program, input: impl Fn(usize) -> Batch, registers: &mut Vec<Batch>) {
        registers.resize(program.registers_for_outputs(), Batch::default());
        let (numbers, inputs) = registers.split_at_mut(program.numbers.len());
        for (register, &number) in numbers.iter_mut().zip(&program.numbers) {
            *register = Batch::splat(number);
        }
        for (register, &index) in inputs.iter_mut().zip(&program.inputs) {
            *register = input(index as usize);
        }
        execute(program, &self.fixed, registers);
    }

    /// Does the rest, in registers that have been [prepared](Self::prepare).
    #[inline(always)]
    pub fn run(&self, program: &Program, variables: &[Batch], registers: &mut [Batch], outputs: &mut [Batch]) {
        for &[register, index] in &self.variables {
            registers[register as usize] = variables[index as usize];
        }
        execute(program, &self.dependent, registers);
        for (output, &register) in outputs.iter_mut().zip(&program.outputs) {
            *output = registers[register as usize];
        }
    }
}

#[inline(always)]
fn execute(program: &Program, instructions: &[(Instruction, u32)], registers: &mut [Batch]) {
    for &(Instruction { operation, operands: [a, b, c], .. }, result) in instructions {
        let (a, b) = (&registers[a as usize], &registers[b as usize]);
        registers[result as usize] = match operation {
            Operation::Add => *a + *b,
            Operation::Sub => *a - *b,
            Operation::Mul => *a * *b,
            Operation::Div => *a / *b,
            Operation::Neg => *a * Batch::splat(-1.0),
            _ => point_by_point(program, operation, [a, b, &registers[c as usize]]),
        };
    }
}

#[inline(never)]
fn point_by_point(program: &Program, operation: Operation, operands: [&Batch; 3]) -> Batch {
    let at = |point: usize| operation.apply(operands.map(|operand| operand.0[point]), &program.tables);
    // Functions of the params alone are the same everywhere.
    match operands.iter().all(|&operand| *operand == Batch::splat(operand.0[0])) {
        true => Batch::splat(at(0)),
        false => Batch::from_fn(at),
    }
}
