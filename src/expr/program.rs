//! Expressions evaluated at a single point: their values, and on request a gradient and a rounding error.
//!
//! Both come from the reverse mode of automatic differentiation: Griewank and Walther, "Evaluating Derivatives",
//! 2nd edition, SIAM (2008). The *adjoint* of a register is the derivative of the output by that register. Weighting
//! each rounding error by its adjoint is due to Linnainmaa, "Taylor expansion of the accumulated rounding error",
//! BIT 16 (1976).

use std::sync::Arc;

use super::graph::{Graph, Id, Node};
use super::operation::{Lookup, Operation};
use super::piecewise::Piecewise;
use crate::numeric::{Enclosure, Function};

/// The relative error of one rounding.
pub(super) const HALF_ULP: f64 = 0.5 * f64::EPSILON;

/// A straight-line program for some roots of a graph.
///
/// Its registers hold zero, the other numbers, the inputs and the results of the instructions, in that order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub(super) numbers: Vec<f64>,
    pub(super) inputs: Vec<u32>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) outputs: Vec<u32>,
    /// The graph's, unless it looks nothing up.
    pub(super) tables: Box<[Arc<Piecewise>]>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub operands: [u32; 3],
    /// The register with the derivative of a `Call` or a `Pow` by its first operand, if gradients were asked for.
    slope: u32,
}

/// Working space that any number of programs can share. It grows to fit the largest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registers {
    values: Vec<f64>,
    adjoints: Vec<f64>,
}

impl Program {
    pub fn new(graph: &Graph, roots: &[Id]) -> Self {
        Self::build(graph, graph.cone(roots), roots, &[])
    }

    /// A program whose results can be [differentiated](Evaluation::differentiate).
    pub fn differentiable(graph: &mut Graph, roots: &[Id]) -> Self {
        let mut cone = graph.cone(roots);
        let mut slopes: Vec<(Id, Id)> = Vec::new();
        for &id in &cone {
            match graph.node(id) {
                Node::Apply(Operation::Call(function), [x, ..]) => slopes.push((id, graph.slope(function, x, id))),
                Node::Apply(Operation::Pow, [base, exponent, _]) => {
                    let lowered = graph.sub(exponent, Id::ONE);
                    let power = graph.apply(Operation::Pow, &[base, lowered]);
                    slopes.push((id, graph.mul(exponent, power)));
                }
                _ => {}
            }
        }
        if !slopes.is_empty() {
            cone.extend(slopes.iter().map(|&(_, slope)| slope));
            cone = graph.cone(&cone);
        }
        Self::build(graph, cone, roots, &slopes)
    }

    fn build(graph: &Graph, cone: Vec<Id>, roots: &[Id], slopes: &[(Id, Id)]) -> Self {
        let count = |kind: fn(Node) -> bool| cone.iter().filter(|&&id| kind(graph.node(id))).count();
        let numbers = 1 + count(|node| matches!(node, Node::Number(_)));
        let inputs = count(|node| matches!(node, Node::Input(_)));
        let mut program = Self {
            numbers: Vec::with_capacity(numbers),
            inputs: Vec::with_capacity(inputs),
            instructions: Vec::with_capacity(cone.len() + 1 - numbers - inputs),
            outputs: Vec::new(),
            tables: Box::default(),
        };
        program.numbers.push(0.0);
        let mut results = numbers + inputs..;
        let assign = |&id: &Id| match graph.node(id) {
            Node::Number(bits) => {
                program.numbers.push(f64::from_bits(bits));
                program.numbers.len() - 1
            }
            Node::Input(index) => {
                program.inputs.push(index);
                numbers + program.inputs.len() - 1
            }
            Node::Apply(..) => results.next().unwrap_or_default(),
        };
        let registers: Vec<usize> = cone.iter().map(assign).collect();
        let register_of = |id: Id| match id {
            Id::ZERO => 0,
            _ => cone.binary_search(&id).map_or(0, |place| registers[place] as u32),
        };
        for &id in &cone {
            if let Node::Apply(operation, operands) = graph.node(id) {
                let slope = slopes.binary_search_by_key(&id, |pair| pair.0).map_or(0, |i| register_of(slopes[i].1));
                program.instructions.push(Instruction { operation, operands: operands.map(register_of), slope });
            }
        }
        if program.instructions.iter().any(|instruction| matches!(instruction.operation, Operation::Table(_))) {
            program.tables = graph.tables().into();
        }
        program.outputs = roots.iter().map(|&root| register_of(root)).collect();
        program
    }

    /// The indices of the inputs that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().map(|&index| index as usize)
    }

    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    pub(super) fn first_result(&self) -> usize {
        self.numbers.len() + self.inputs.len()
    }

    /// What comes after the last output serves only gradients.
    pub(super) fn registers_for_outputs(&self) -> usize {
        self.outputs.iter().max().map_or(0, |&last| last as usize + 1).max(self.first_result())
    }

    pub fn run<'a>(&'a self, inputs: &[f64], registers: &'a mut Registers) -> Evaluation<'a> {
        let size = self.first_result() + self.instructions.len();
        if registers.values.len() < size {
            registers.values.resize(size, 0.0);
            registers.adjoints.resize(size, 0.0);
        }
        let values = &mut registers.values[..size];
        values[..self.numbers.len()].copy_from_slice(&self.numbers);
        for (value, &index) in values[self.numbers.len()..].iter_mut().zip(&self.inputs) {
            *value = inputs[index as usize];
        }
        for (instruction, result) in self.instructions.iter().zip(self.first_result()..) {
            let [a, b, c] = instruction.operands;
            values[result] =
                instruction.operation.apply([values[a as usize], values[b as usize], values[c as usize]], &self.tables);
        }
        Evaluation { program: self, values, adjoints: &mut registers.adjoints[..size] }
    }

    /// Encloses each output while the inputs move within their enclosures.
    pub fn enclose(&self, inputs: &[Enclosure], registers: &mut Vec<Enclosure>) -> impl Iterator<Item = Enclosure> {
        registers.clear();
        registers.extend(self.numbers.iter().map(|&number| Enclosure::constant(number)));
        registers.extend(self.inputs().map(|index| inputs[index]));
        let needed = self.registers_for_outputs() - registers.len();
        for &Instruction { operation, operands: [a, b, c], .. } in &self.instructions[..needed] {
            let operands = [a, b, c].map(|register| &registers[register as usize]);
            registers.push(operation.enclose(operands, a == b, &self.tables));
        }
        self.outputs.iter().map(|&register| registers[register as usize])
    }
}

/// The results of one run of a program.
pub(crate) struct Evaluation<'a> {
    pub(super) program: &'a Program,
    pub(super) values: &'a [f64],
    pub(super) adjoints: &'a mut [f64],
}

impl Evaluation<'_> {
    pub fn output(&self, index: usize) -> f64 {
        self.values[self.program.outputs[index] as usize]
    }

    pub fn outputs(&self) -> impl Iterator<Item = f64> {
        self.program.outputs.iter().map(|&register| self.values[register as usize])
    }

    /// A table that leaves an output undefined, because its argument is outside its range.
    #[cold]
    pub fn exceeded_table(&self) -> Option<&Piecewise> {
        let Self { program, values, .. } = self;
        program.outputs.iter().find_map(|&output| {
            let mut register = output as usize;
            while values[register].is_nan() {
                let instruction = program.instructions.get(register.checked_sub(program.first_result())?)?;
                let [a, b, c] = instruction.operands.map(|operand| operand as usize);
                register = match instruction.operation {
                    Operation::Table(Lookup::Entry) if program.tables[values[a] as usize].is_outside(values[b]) => {
                        return Some(&*program.tables[values[a] as usize]);
                    }
                    Operation::Select if values[a] == 0.0 => c,
                    _ => [a, b, c].into_iter().find(|&operand| values[operand].is_nan())?,
                };
            }
            None
        })
    }

    /// Finds the [`gradient`](Self::gradient) of one output by a reverse sweep, and returns the output's rounding
    /// error: how far it moves, to first order, when every input and intermediate result moves by half an ulp.
    pub fn differentiate(&mut self, output: usize) -> f64 {
        self.sweep_from(self.program.outputs[output] as usize)
    }

    /// The same rounding error, with what slopes do not show: that of roots and powers of zero, and that of a denominator so
    /// large that the slope by it underflows, as in `1/(1 + exp(500))`.
    pub fn rounding(&mut self, output: usize) -> f64 {
        let (program, values, mut rounding) = (self.program, self.values, self.differentiate(output));
        for (instruction, result) in program.instructions.iter().zip(program.first_result()..) {
            let ([a, b, _], weight) = (instruction.operands.map(|it| it as usize), self.adjoints[result].abs());
            // A base moves by whole ulps.
            let mut of_power = |exponent: f64| (2.0 * self.sweep_from(a)).powf(exponent);
            let unseen = match instruction.operation {
                _ if !(weight > 0.0 && weight.is_finite()) => continue,
                Operation::Pow if values[a] == 0.0 && values[b] > 0.0 => of_power(values[b]),
                Operation::Call(Function::Sqrt) if values[a] == 0.0 => of_power(0.5),
                Operation::Call(Function::Cbrt) if values[a] == 0.0 => of_power(1.0 / 3.0),
                Operation::Div if values[result] != 0.0 && (values[result] / values[b]).abs() < f64::MIN_POSITIVE => {
                    (self.sweep_from(b) / values[b] * values[result]).abs()
                }
                _ => continue,
            };
            rounding += weight * unseen;
            self.differentiate(output);
        }
        rounding
    }

    #[inline]
    fn sweep_from(&mut self, register: usize) -> f64 {
        let (program, values) = (self.program, self.values);
        self.adjoints.fill(0.0);
        self.adjoints[register] = 1.0;
        (program.first_result()..values.len()).rev().for_each(|result| self.pull_back(result));
        HALF_ULP * (program.numbers.len()..values.len()).map(|register| self.rounding_through(register)).sum::<f64>()
    }

    /// Passes the adjoint of an instruction's result on to its operands.
    #[inline(always)]
    pub(super) fn pull_back(&mut self, result: usize) {
        let (adjoint, values) = (self.adjoints[result], self.values);
        // Besides saving work, this skips a branch that is not taken, whose NaN would spread through `0 * NaN`.
        if adjoint != 0.0 {
            let instruction = &self.program.instructions[result - self.program.first_result()];
            let [a, b, c] = instruction.operands.map(|register| register as usize);
            let [by_a, by_b, by_c] = partials(instruction, [values[a], values[b]], values[result], values);
            self.adjoints[a] += adjoint * by_a;
            self.adjoints[b] += adjoint * by_b;
            if by_c != 0.0 {
                self.adjoints[c] += adjoint * by_c;
            }
        }
    }

    /// How far the output moves for each relative change of one register.
    #[inline(always)]
    pub(super) fn rounding_through(&self, register: usize) -> f64 {
        let value = self.values[register];
        // Subnormal numbers are as far apart as the least normal ones.
        let effect = (if value.is_subnormal() { f64::MIN_POSITIVE } else { value } * self.adjoints[register]).abs();
        if effect.is_finite() { effect } else { 0.0 }
    }

    /// Each input that the program reads, with the derivative by it of the output last differentiated.
    pub fn gradient(&self) -> impl Iterator<Item = (usize, f64)> {
        let adjoints = &self.adjoints[self.program.numbers.len()..];
        self.program.inputs.iter().zip(adjoints).map(|(&index, &adjoint)| (index as usize, adjoint))
    }
}

/// The derivative of an operation's result by each of its operands.
#[inline(always)]
pub(super) fn partials(instruction: &Instruction, [a, b]: [f64; 2], result: f64, values: &[f64]) -> [f64; 3] {
    use Operation::*;
    let slope = || values[instruction.slope as usize];
    match instruction.operation {
        Add => [1.0, 1.0, 0.0],
        Sub => [1.0, -1.0, 0.0],
        Mul => [b, a, 0.0],
        Div => [1.0 / b, -result / b, 0.0],
        Neg => [-1.0, 0.0, 0.0],
        Pow => [slope(), if a > 0.0 { result * Function::Log.apply(a) } else { 0.0 }, 0.0],
        Atan2 => [b / (a * a + b * b), -a / (a * a + b * b), 0.0],
        Hypot => [a / result, b / result, 0.0],
        Call(_) => [slope(), 0.0, 0.0],
        Abs => [a.signum(), 0.0, 0.0],
        Min | Max => [f64::from(result == a), f64::from(result != a), 0.0],
        Select => [0.0, f64::from(a != 0.0), f64::from(a == 0.0)],
        Sign | Floor | Round | Less | AtMost | Equal | Table(_) => [0.0; 3],
    }
}
