//! The tape of a force between two bodies, laid out for many pairs.
//!
//! Each lane is a pair. The instructions for one pack of four are repeated for a *block* of packs, and that code runs
//! over block after block of memory, so it does not grow with the number of bodies.
//!
//! To save memory, a pack has rows of its own only for the series whose earlier terms are read again and cannot be
//! copied from elsewhere. The rest use rows that all the packs of a block share:
//!
//! - The states of the two bodies, and their differences, are gathered again each time that they are needed.
//! - Series that are read only at the order being computed *overlap*. They start in consecutive rows, so the term of
//!   order `k` of one overwrites the term of order `k - 1` of the next, which is no longer needed.

use std::collections::BTreeMap;

use super::interpret::Checked;
use super::{FIRST_FREE_ROW, Factor, Instruction, Operation, Row, Source};
use crate::numeric::LANES;

/// The most packs in a block. Each block repeats the tables of constants and the shared rows, so more packs waste less
/// memory. But each pack has its own copy of the instructions, so fewer packs keep the code small.
pub(super) const MOST_PACKS: usize = 32;

/// How much of a series is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// It is a constant row, or one of working space.
    OneRow,
    NewestTerm,
    AllTerms,
}

/// Where a series lies in a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    first: Row,
    per_pack: Row,
}

impl Place {
    #[inline]
    pub(super) fn row(self, pack: usize) -> Row {
        self.first + pack * self.per_pack
    }
}

/// A series that is gathered from the two bodies: the same state of each, times 1, -1 or 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub row: Row,
    pub state: usize,
    pub weights: [f64; 2],
}

/// The instructions for one pack, and where their rows go in a block.
#[derive(Debug)]
pub(crate) struct PairTape {
    instructions: Vec<Instruction>,
    pub inputs: Vec<Input>,
    places: BTreeMap<Row, Place>,
    /// The rows of each pack that outlast a pass.
    pub(super) kept: Vec<(Place, Need)>,
    /// Where those begin, and how many each pack has.
    block_start: Row,
    kept_rows: usize,
}

impl PairTape {
    /// `instructions` have each series alone in lane 0. `inputs` are the states of the bodies, and `read` are the
    /// rows that are read from outside.
    pub fn new(mut instructions: Vec<Instruction>, mut inputs: Vec<Input>, read: &[(Row, Need)], order: usize) -> Self {
        let differences: Vec<Input> = instructions.iter().filter_map(|it| it.as_difference(&inputs)).collect();
        instructions.retain(|instruction| differences.iter().all(|input| input.row != instruction.result));
        inputs.extend(differences);

        let mut needs: BTreeMap<Row, Need> = BTreeMap::new();
        let mut note = |row: Row, need: Need| {
            let most = needs.entry(row).or_insert(need);
            *most = need.max(*most);
        };
        read.iter().for_each(|&(row, need)| note(row, need));
        for instruction in &mut instructions {
            instruction.visit_rows(|row, need| note(*row, need));
            if let Operation::Chain { functions, .. } = &mut instruction.operation {
                *functions = [functions[0]; LANES];
            }
        }
        needs.retain(|&row, _| row >= FIRST_FREE_ROW);
        inputs.retain(|input| needs.contains_key(&input.row));

        let (mut places, mut block_start) = (BTreeMap::new(), FIRST_FREE_ROW);
        let mut share = |row: Row, rows: usize| {
            places.insert(row, Place { first: block_start, per_pack: 0 });
            block_start += rows;
        };
        let gathered = inputs.iter().filter(|input| !read.contains(&(input.row, Need::AllTerms)));
        gathered.for_each(|input| share(input.row, order + 1));
        // A series that ends early cannot overlap, because its later terms must read as zero.
        let overlaps = |it: &&Instruction| it.last_pass == order && needs.get(&it.result) == Some(&Need::NewestTerm);
        instructions.iter().filter(overlaps).for_each(|instruction| share(instruction.result, 1));
        block_start += order;
        needs.retain(|row, _| !places.contains_key(row));

        let size = |need: Need| if need == Need::OneRow { 1 } else { order + 1 };
        let kept_rows = needs.values().copied().map(size).sum();
        let (mut first, mut kept) = (block_start, Vec::new());
        for (row, need) in needs {
            let place = Place { first, per_pack: kept_rows };
            places.insert(row, place);
            kept.push((place, need));
            first += size(need);
        }
        Self { instructions, inputs, places, kept, block_start, kept_rows }
    }

    /// None for a row that nothing reads.
    pub fn place(&self, row: Row) -> Option<Place> {
        self.places.get(&row).copied()
    }

    pub fn bytes_per_pair(&self) -> usize {
        self.block_rows(MOST_PACKS).div_ceil(MOST_PACKS) * size_of::<f64>()
    }

    pub(super) fn block_rows(&self, packs: usize) -> usize {
        self.block_start + packs * self.kept_rows
    }

    /// The instructions for one pack of a block.
    pub(super) fn for_pack(&self, pack: usize) -> Checked {
        let mut instructions = self.instructions.clone();
        for instruction in &mut instructions {
            instruction.visit_rows(|row, _| *row = self.place(*row).map_or(*row, |place| place.row(pack)));
        }
        Checked::new(instructions)
    }
}

impl Instruction {
    /// If this instruction subtracts one body's state from the same state of the other, an input that can replace it.
    fn as_difference(&self, states: &[Input]) -> Option<Input> {
        let Operation::Sum(terms) = &self.operation else { return None };
        let [a, b] = &terms[..] else { return None };
        let state = |row: Row| states.iter().find(|input| input.row == row);
        let (plus, minus) = match ((a.factor, a.source), (b.factor, b.source)) {
            ((Factor::One, Source::Aligned(plus)), (Factor::MinusOne, Source::Aligned(minus)))
            | ((Factor::MinusOne, Source::Aligned(minus)), (Factor::One, Source::Aligned(plus))) => {
                (state(plus)?, state(minus)?)
            }
            _ => return None,
        };
        let weights = [0, 1].map(|side| plus.weights[side] - minus.weights[side]);
        (plus.state == minus.state).then_some(Input { row: self.result, state: plus.state, weights })
    }

    fn visit_rows(&mut self, mut visit: impl FnMut(&mut Row, Need)) {
        use Need::*;
        let is_recursive = matches!(self.operation, Operation::Quotient { .. } | Operation::Power { .. });
        visit(&mut self.result, if is_recursive { AllTerms } else { NewestTerm });
        let rows: Vec<(&mut Row, Need)> = match &mut self.operation {
            Operation::Sum(terms) | Operation::Integral(terms) => {
                let parts = terms.iter_mut().flat_map(|term| {
                    let Source::Aligned(source) = &mut term.source else { unreachable!("every series is in lane 0") };
                    let factor = if let Factor::Row(row) = &mut term.factor { Some((row, OneRow)) } else { None };
                    factor.into_iter().chain([(source, if term.degree == 0 { OneRow } else { NewestTerm })])
                });
                parts.collect()
            }
            Operation::Product(a, b) => vec![(&mut a.row, AllTerms), (&mut b.row, AllTerms)],
            Operation::Square(a) => vec![(&mut a.row, AllTerms)],
            Operation::Quotient { numerator, denominator, inverse } => {
                vec![(&mut numerator.row, NewestTerm), (&mut denominator.row, AllTerms), (inverse, OneRow)]
            }
            Operation::Power { base, exponent, inverse, .. } => {
                vec![(&mut base.row, AllTerms), (exponent, OneRow), (inverse, OneRow)]
            }
            Operation::Chain { argument, slope, rate, .. } => {
                vec![(&mut argument.row, NewestTerm), (slope, AllTerms), (rate, AllTerms)]
            }
            Operation::Select { mask, then, otherwise } => {
                vec![(mask, OneRow), (then, NewestTerm), (otherwise, NewestTerm)]
            }
        };
        rows.into_iter().for_each(|(row, need)| visit(row, need));
    }
}
