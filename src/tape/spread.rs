//! Takes a tape apart, so that each series has rows of its own, and the lanes are free for as many runs.
//!
//! Each series keeps the operation and the degrees that it had in its pack, and so the order of its sums. A run therefore
//! gets the same digits in a lane as alone. What only moved series between lanes is left out.

use rustc_hash::FxHashMap;

use super::instruction::{Factor, Instruction, Operation, Series, Source, Term};
use super::memory::{Cell, FIRST_FREE_ROW, Row, ZEROS};
use crate::numeric::LANES;

pub(crate) struct Spreader<'a> {
    packed: &'a [Instruction],
    /// The instruction that writes each packed series.
    writers: FxHashMap<Row, usize>,
    literals: FxHashMap<Cell, f64>,
    /// The rows of one series.
    stride: usize,
    rows: FxHashMap<Cell, Row>,
    /// The lanes of instructions that are needed, and have yet to be spread.
    to_spread: Vec<(usize, usize)>,
    /// The cells that no instruction writes, each with its new row.
    pub constants: Vec<(Cell, Row)>,
    pub row_count: usize,
}

impl<'a> Spreader<'a> {
    pub(super) fn new(packed: &'a [Instruction], literals: &[(Cell, f64)]) -> Self {
        Self {
            packed,
            writers: packed.iter().enumerate().map(|(index, instruction)| (instruction.result, index)).collect(),
            literals: literals.iter().copied().collect(),
            stride: packed.iter().map(rows_written).max().unwrap_or(1),
            rows: FxHashMap::default(),
            to_spread: Vec::new(),
            constants: Vec::new(),
            row_count: FIRST_FREE_ROW,
        }
    }

    /// How many rows of a packed series the tape writes.
    pub fn rows_written(&self, row: Row) -> usize {
        self.writers.get(&row).map_or(0, |&writer| rows_written(&self.packed[writer]))
    }

    /// Asks for the series that begins in a cell, and gives its new row.
    pub fn series(&mut self, cell: Cell) -> Row {
        let cell = self.original(cell);
        self.row(cell, self.stride)
    }

    /// The same for a single number.
    pub fn constant(&mut self, cell: Cell) -> Row {
        self.row(cell, 1)
    }

    /// The instructions for all that has been asked for, in the order of those that they come from.
    pub fn instructions(&mut self) -> Vec<Instruction> {
        let mut spread = Vec::new();
        while let Some((index, lane)) = self.to_spread.pop() {
            let Instruction { ref operation, result, last_pass } = self.packed[index];
            let (operation, result) = (self.operation(operation, lane), self.rows[&Cell::new(result, lane)]);
            spread.push(((index, lane), Instruction { operation, result, last_pass }));
        }
        spread.sort_unstable_by_key(|&(origin, _)| origin);
        spread.into_iter().map(|(_, instruction)| instruction).collect()
    }

    /// The series that one is a copy of, or else itself.
    fn original(&self, mut cell: Cell) -> Cell {
        while let Some(Operation::Sum(terms)) = self.writers.get(&cell.row()).map(|&it| &self.packed[it].operation)
            && let [only] = &terms[..]
            && self.simplified(only.factor, cell.lane()) == Factor::One
        {
            cell = source(only, cell.lane());
        }
        cell
    }

    /// A pack multiplies by 1 or -1 where its other lanes have other factors.
    fn simplified(&self, factor: Factor, lane: usize) -> Factor {
        let Factor::Row(row) = factor else { return factor };
        match self.literals.get(&Cell::new(row, lane)) {
            Some(1.0) => Factor::One,
            Some(-1.0) => Factor::MinusOne,
            _ => factor,
        }
    }

    fn row(&mut self, cell: Cell, length: usize) -> Row {
        if let Some(&row) = self.rows.get(&cell).or((cell.row() == ZEROS).then_some(&ZEROS)) {
            return row;
        }
        let row = self.allocate(length);
        self.rows.insert(cell, row);
        match self.writers.get(&cell.row()) {
            Some(&writer) => self.to_spread.push((writer, cell.lane())),
            None => self.constants.push((cell, row)),
        }
        row
    }

    fn allocate(&mut self, length: usize) -> Row {
        self.row_count += length;
        self.row_count - length
    }

    fn operand(&mut self, operand: Series, lane: usize) -> Series {
        Series { row: self.series(Cell::new(operand.row, lane)), ..operand }
    }

    fn operation(&mut self, packed: &Operation, lane: usize) -> Operation {
        let cell = |row: Row| Cell::new(row, lane);
        match *packed {
            Operation::Sum(ref terms) => Operation::Sum(self.terms(terms, lane)),
            Operation::Integral(ref terms) => Operation::Integral(self.terms(terms, lane)),
            Operation::Product(a, b) => Operation::Product(self.operand(a, lane), self.operand(b, lane)),
            Operation::Square(a) => Operation::Square(self.operand(a, lane)),
            Operation::Quotient { numerator, denominator, .. } => Operation::Quotient {
                numerator: self.operand(numerator, lane),
                denominator: self.operand(denominator, lane),
                inverse: self.allocate(1),
            },
            Operation::Power { base, exponent, kind, .. } => Operation::Power {
                base: self.operand(base, lane),
                exponent: self.constant(cell(exponent)),
                kind,
                inverse: self.allocate(1),
            },
            Operation::Chain { argument, slope, functions, .. } => Operation::Chain {
                argument: self.operand(argument, lane),
                slope: self.series(cell(slope)),
                rate: self.allocate(self.stride),
                functions: [functions[lane]; LANES],
            },
            Operation::Select { mask, then, otherwise } => Operation::Select {
                mask: self.constant(cell(mask)),
                then: self.series(cell(then)),
                otherwise: self.series(cell(otherwise)),
            },
        }
    }

    /// Without the zeros that pad a short sum, and those of a constant's higher orders.
    fn terms(&mut self, packed: &[Term], lane: usize) -> Vec<Term> {
        let term = |term: &Term| {
            let cell = Some(self.original(source(term, lane))).filter(|cell| cell.row() != ZEROS)?;
            let factor = match self.simplified(term.factor, lane) {
                Factor::Row(row) => Factor::Row(self.constant(Cell::new(row, lane))),
                unit => unit,
            };
            let degree = if self.writers.contains_key(&cell.row()) { term.degree } else { 0 };
            Some(Term { source: Source::Aligned(self.series(cell)), factor, degree })
        };
        packed.iter().filter_map(term).collect()
    }
}

fn source(term: &Term, lane: usize) -> Cell {
    match term.source {
        Source::Aligned(row) => Cell::new(row, lane),
        Source::Gathered { cells, .. } => cells[lane],
    }
}

fn rows_written(instruction: &Instruction) -> usize {
    instruction.last_pass + if matches!(instruction.operation, Operation::Integral(_)) { 2 } else { 1 }
}
