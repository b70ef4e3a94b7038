//! The gradients of all outputs of a program, which are the rows of a sparse Jacobian.
//!
//! Each comes from a reverse sweep over only the instructions that the output depends on, so the cost follows the
//! sparsity.

use super::program::{Evaluation, HALF_ULP, Program};

#[derive(Debug)]
pub(crate) struct Gradients {
    /// For each output in turn, the registers that it depends on and that move, the latest first.
    registers: Vec<u32>,
    /// Where each output's registers end.
    ends: Vec<usize>,
    /// The output and the input of each derivative.
    places: Vec<[u32; 2]>,
    /// For each register, whether it holds an input that is differentiated by.
    is_variable: Vec<bool>,
}

impl Gradients {
    /// For a [differentiable](Program::differentiable) program, by its first `variable_count` inputs. One more input,
    /// the `time`, moves too, and so adds to the rounding errors.
    pub fn new(program: &Program, variable_count: usize, time: usize) -> Self {
        let (first_input, first_result) = (program.numbers.len(), program.first_result());
        let mut moves = vec![false; first_input];
        moves.extend(program.inputs().map(|input| input < variable_count || input == time));
        for instruction in &program.instructions {
            moves.push(instruction.operands.iter().any(|&operand| moves[operand as usize]));
        }
        let mut is_variable = vec![false; first_input];
        is_variable.extend(program.inputs().map(|input| input < variable_count));
        is_variable.resize(moves.len(), false);
        let (mut registers, mut ends, mut places) = (Vec::<u32>::new(), Vec::new(), Vec::new());
        let (mut last_reached_by, mut to_visit) = (vec![u32::MAX; moves.len()], Vec::new());
        for (output, &root) in (0..).zip(&program.outputs) {
            let first = registers.len();
            to_visit.push(root);
            while let Some(register) = to_visit.pop() {
                let index = register as usize;
                if moves[index] && std::mem::replace(&mut last_reached_by[index], output) != output {
                    registers.push(register);
                    to_visit.extend(
                        index.checked_sub(first_result).iter().flat_map(|&it| program.instructions[it].operands),
                    );
                }
            }
            registers[first..].sort_unstable_by(|a, b| b.cmp(a));
            let variables = registers[first..].iter().map(|&it| it as usize).filter(|&it| is_variable[it]);
            places.extend(variables.map(|register| [output, program.inputs[register - first_input]]));
            ends.push(registers.len());
        }
        Self { registers, ends, places, is_variable }
    }

    /// The output and the input of each derivative that is not always zero.
    pub fn places(&self) -> &[[u32; 2]] {
        &self.places
    }

    /// Appends the derivatives, in the order of their [places](Self::places), and the rounding error of each output.
    /// What does not move is rounded the same way every time, and does not count.
    pub fn evaluate(&self, evaluation: &mut Evaluation<'_>, derivatives: &mut Vec<f64>, roundings: &mut Vec<f64>) {
        let (program, mut first) = (evaluation.program, 0);
        evaluation.adjoints.fill(0.0);
        for (&root, &end) in program.outputs.iter().zip(&self.ends) {
            evaluation.adjoints[root as usize] = 1.0;
            let mut rounding = 0.0;
            for register in self.registers[first..end].iter().map(|&register| register as usize) {
                if register >= program.first_result() {
                    evaluation.pull_back(register);
                } else if self.is_variable[register] {
                    derivatives.push(evaluation.adjoints[register]);
                }
                rounding += evaluation.rounding_through(register);
                evaluation.adjoints[register] = 0.0;
            }
            roundings.push(HALF_ULP * rounding);
            first = end;
        }
    }
}
