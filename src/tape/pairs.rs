//! One short tape, run over every pair of bodies.
//!
//! Each lane is a pair. The instructions for one pack of four are repeated for a *block* of packs, and that one tape
//! runs over block after block of memory, so the code does not grow with the number of bodies. Each pass gathers the
//! newest term of the bodies' states into the block, runs the tape, and adds the forces into a sum for each body.
//!
//! Most series are read only at the order being computed. These *slide*: each is given one row, and in pass `k` they
//! all lie `k` rows further on, overlapping where their earlier terms were.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::interpret::Checked;
use super::{Cell, FIRST_FREE_ROW, Factor, Instruction, Operation, Row, Source, Tape};
use crate::numeric::{Cpu, LANES, Pack};

/// Enough to make each block's own tables a small share of it.
const MOST_PACKS: usize = 32;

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
    fn row(self, pack: usize) -> usize {
        self.first as usize + pack * self.per_pack as usize
    }
}

/// The instructions for one pack, and where their rows go in a block.
#[derive(Debug)]
pub(crate) struct PairTape {
    instructions: Vec<Instruction>,
    places: BTreeMap<Row, Place>,
    rows_per_pack: usize,
    block_start: usize,
    kept_rows: usize,
}

impl PairTape {
    /// `instructions` have each series alone in lane 0. `inputs` are the series that are gathered, and `read` are
    /// the rows that are read from outside.
    pub fn new(mut instructions: Vec<Instruction>, inputs: &[Row], read: &[(Row, Need)], order: usize) -> Self {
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
        // A series that ends early cannot slide, because its later terms must read as zero.
        let endless = instructions.iter().filter(|instruction| instruction.last_pass == order);
        let mut sliding: Vec<Row> =
            endless.map(|instruction| instruction.result).chain(inputs.iter().copied()).collect();
        sliding.retain(|row| needs.get(row) == Some(&Need::NewestTerm));
        needs.retain(|row, _| !sliding.contains(row));

        let size = |need: Need| if need == Need::OneRow { 1 } else { order + 1 };
        let (slid, kept) = (sliding.len(), needs.values().copied().map(size).sum::<Row>());
        let block_start = FIRST_FREE_ROW + MOST_PACKS * slid + order;
        let mut places: BTreeMap<Row, Place> = sliding
            .into_iter()
            .zip(FIRST_FREE_ROW..)
            .map(|(row, first)| (row, Place { first, per_pack: slid }))
            .collect();
        let mut first = block_start;
        for (row, need) in needs {
            places.insert(row, Place { first, per_pack: kept });
            first += size(need);
        }
        let (block_start, kept_rows) = (block_start as usize, kept as usize);
        Self {
            instructions,
            places,
            rows_per_pack: kept_rows + block_start.div_ceil(MOST_PACKS),
            block_start,
            kept_rows,
        }
    }

    /// None for a row that nothing reads.
    pub fn place(&self, row: Row) -> Option<Place> {
        self.places.get(&row).copied()
    }

    pub fn bytes_per_pair(&self) -> usize {
        self.rows_per_pack * size_of::<f64>()
    }

    fn for_packs(&self, packs: usize) -> Checked {
        let in_pack = |pack: usize| {
            self.instructions.iter().cloned().map(move |mut instruction| {
                instruction.visit_rows(|row, _| *row = self.place(*row).map_or(*row, |place| place.row(pack)));
                instruction
            })
        };
        Checked::new((0..packs).flat_map(in_pack).collect())
    }
}

impl Instruction {
    fn visit_rows(&mut self, mut visit: impl FnMut(&mut Row, Need)) {
        use Need::*;
        let is_recursive = matches!(self.operation, Operation::Quotient { .. } | Operation::Power { .. });
        visit(&mut self.result, if is_recursive { AllTerms } else { NewestTerm });
        let rows: Vec<(&mut Row, Need)> = match &mut self.operation {
            Operation::Sum(terms) | Operation::Integral(terms) => {
                let parts = terms.iter_mut().flat_map(|term| {
                    let Source::Aligned(source) = &mut term.source else { unreachable!("every series is in lane 0") };
                    let factor = if let Factor::Row(row) = &mut term.factor { Some((row, OneRow)) } else { None };
                    factor.into_iter().chain([(source, NewestTerm)])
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

/// A series of the pair tape, and for each body the series outside that it is exchanged with.
#[derive(Debug)]
pub(crate) struct Port {
    pub place: Place,
    pub cells: Vec<Cell>,
}

#[derive(Debug)]
pub(crate) struct PairLoop {
    block: Checked,
    first_row: usize,
    block_rows: usize,
    block_pairs: usize,
    pairs: Arc<[[u32; 2]]>,
    /// What is gathered from the first body of each pair, and from the second.
    pub inputs: [Vec<Port>; 2],
    /// Added for the first body, and subtracted for the second.
    pub outputs: Vec<Port>,
    pub last_pass: usize,
}

impl PairLoop {
    /// A loop with no ports yet, in the memory from `first_row` on.
    pub fn new(tape: &PairTape, pairs: Arc<[[u32; 2]]>, first_row: usize, last_pass: usize) -> Self {
        let packs = pairs.len().div_ceil(LANES);
        let block_packs = packs.div_ceil(packs.div_ceil(MOST_PACKS));
        let block = tape.for_packs(block_packs);
        let block_rows = block.rows_needed().max(tape.block_start + block_packs * tape.kept_rows);
        let (inputs, outputs) = Default::default();
        Self { block, first_row, block_rows, block_pairs: LANES * block_packs, pairs, inputs, outputs, last_pass }
    }

    pub fn rows_needed(&self) -> usize {
        self.first_row + self.pairs.len().div_ceil(self.block_pairs) * self.block_rows
    }

    /// The first row of a pair's series. Its lane is the pair's index modulo the lanes.
    #[inline]
    pub fn row(&self, pair: usize, place: Place) -> usize {
        self.first_row + pair / self.block_pairs * self.block_rows + place.row(pair % self.block_pairs / LANES)
    }

    /// Fills in the tables of each block, in fresh, zeroed memory.
    pub fn initialise(&self, rows: &mut [Pack]) {
        rows[self.first_row..self.rows_needed()].chunks_mut(self.block_rows).for_each(Tape::initialise);
    }

    /// Computes one term of the sums, from the terms of the states up to the same order.
    pub(super) fn run_pass(&self, rows: &mut [Pack], cpu: Cpu, pass: usize) {
        let (outside, blocks) = rows.split_at_mut(self.first_row);
        let (order, outside) = (pass as usize, &mut outside[pass as usize..]);
        self.outputs.iter().flat_map(|port| &port.cells).for_each(|cell| cell.write(outside, 0.0));
        for (block, pairs) in blocks.chunks_mut(self.block_rows).zip(self.pairs.chunks(self.block_pairs)) {
            for (side, ports) in self.inputs.iter().enumerate() {
                for Port { place, cells } in ports {
                    for (pack, pairs) in pairs.chunks(LANES).enumerate() {
                        let lanes = block[place.row(pack) + order].0.iter_mut().zip(pairs);
                        lanes.for_each(|(term, pair)| *term = *cells[pair[side] as usize].of(outside));
                    }
                }
            }
            self.block.run_pass(block, cpu, pass);
            for (pack, pairs) in pairs.chunks(LANES).enumerate() {
                for Port { place, cells } in &self.outputs {
                    for (force, &[a, b]) in block[place.row(pack) + order].0.into_iter().zip(pairs) {
                        *cells[a as usize].of(outside) += force;
                        *cells[b as usize].of(outside) -= force;
                    }
                }
            }
        }
    }
}

impl Cell {
    #[inline]
    fn of(self, rows: &mut [Pack]) -> &mut f64 {
        &mut rows[self.row() as usize].0[self.lane()]
    }
}
