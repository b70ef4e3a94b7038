//! Gives each pack of series its rows, and writes the instructions that fill them.

use rustc_hash::FxHashMap;

use crate::expr::{Graph, Id};
use crate::lower::packing::{Lanes, Packing};
use crate::lower::series::{Network, Scaled, Series};
use crate::numeric::{Bundle, LANES};
use crate::tape::{self, Cell, FIRST_FREE_ROW, Factor, Instruction, Operation, Row, Source, Term, ZEROS};

type ScaledLanes = [Option<Scaled>; LANES];

pub(super) struct Emitter<'a> {
    pub graph: &'a mut Graph,
    pub network: &'a Network,
    pub packing: &'a Packing,
    pub order: usize,
    /// The rows of one series.
    pub stride: Row,
    pub next_row: Row,
    pub instructions: Vec<Instruction>,
    pub constants: Vec<(Cell, Id)>,
    constant_rows: FxHashMap<[Id; LANES], Row>,
    /// Operands that have been gathered into a series of their own.
    copies: FxHashMap<ScaledLanes, Row>,
}

impl<'a> Emitter<'a> {
    pub fn new(graph: &'a mut Graph, network: &'a Network, packing: &'a Packing, order: usize) -> Self {
        let stride = network.degrees.iter().max().map_or(0, |&degree| degree.min(order)) + 1;
        Self {
            graph,
            network,
            packing,
            order,
            stride,
            next_row: FIRST_FREE_ROW + stride * packing.packs.len(),
            instructions: Vec::new(),
            constants: Vec::new(),
            constant_rows: FxHashMap::default(),
            copies: FxHashMap::default(),
        }
    }

    pub fn pack_row(&self, pack: usize) -> Row {
        FIRST_FREE_ROW + self.stride * pack
    }

    pub fn cell(&self, series: usize) -> Cell {
        self.packing.places[series]
            .map_or(Cell::new(ZEROS, 0), |place| Cell::new(self.pack_row(place.pack), place.lane))
    }

    fn allocate(&mut self, rows: Row) -> Row {
        self.next_row += rows;
        self.next_row - rows
    }

    fn constant_row(&mut self, lanes: [Option<Id>; LANES]) -> Row {
        let lanes = lanes.map(|id| id.unwrap_or(Id::ZERO));
        if let Some(&row) = self.constant_rows.get(&lanes) {
            return row;
        }
        let row = self.allocate(1);
        self.constants.extend(lanes.into_iter().enumerate().map(|(lane, id)| (Cell::new(row, lane), id)));
        *self.constant_rows.entry(lanes).or_insert(row)
    }

    /// A row that is negative in the lanes where a condition holds.
    pub fn mask_row(&mut self, conditions: [Option<Id>; LANES]) -> Row {
        let minus_one = self.graph.number(-1.0);
        let masks = conditions.map(|condition| Some(self.graph.select(condition?, minus_one, Id::ZERO)));
        self.constant_row(masks)
    }

    /// One field of the series in each lane.
    pub fn column<T>(&self, lanes: Lanes, field: impl Fn(&'a Series) -> Option<T>) -> [Option<T>; LANES] {
        lanes.map(|lane| field(&self.network.series[lane?]))
    }

    pub fn degree(&self, lanes: Lanes) -> usize {
        lanes.into_iter().flatten().map(|series| self.network.degrees[series].min(self.order)).max().unwrap_or(0)
    }

    pub fn write_instructions(&mut self) {
        let mut slopes = Vec::new();
        let mut integrals = Vec::new();
        for &pack in &self.packing.order {
            let (lanes, result) = (self.packing.packs[pack], self.pack_row(pack));
            let is_watched = lanes.into_iter().flatten().any(|series| self.packing.is_watched[series]);
            let last_pass = self.degree(lanes).min(self.order - usize::from(!is_watched));
            match self.column(lanes, Some).into_iter().flatten().next() {
                Some(Series::Constant(_)) | None => {
                    let ids =
                        self.column(lanes, |series| if let Series::Constant(id) = series { Some(*id) } else { None });
                    self.constants.extend((0..LANES).filter_map(|lane| Some((Cell::new(result, lane), ids[lane]?))));
                }
                Some(Series::State { .. }) => {
                    let operation = Operation::Integral(self.terms(lanes));
                    integrals.push(Instruction { operation, result, last_pass: self.degree(lanes) - 1 });
                }
                Some(first) => {
                    let operation = self.operation(first, lanes, last_pass, &mut slopes);
                    self.instructions.push(Instruction { operation, result, last_pass });
                }
            }
        }
        // A slope is needed one order late, and may depend on anything, so it is gathered last.
        self.instructions.extend(slopes.into_iter().chain(integrals));
    }

    fn operation(
        &mut self,
        first: &Series,
        lanes: Lanes,
        last_pass: usize,
        slopes: &mut Vec<Instruction>,
    ) -> Operation {
        let [a, b] = [0, 1].map(|place| self.column(lanes, |series| series.operands().nth(place)));
        let constant = self.column(lanes, |series| match *series {
            Series::Power { exponent: id, .. } | Series::Select { condition: id, .. } => Some(id),
            _ => None,
        });
        match *first {
            Series::Product(..) if a == b => Operation::Square(self.operand(a)),
            Series::Product(..) => Operation::Product(self.operand(a), self.operand(b)),
            Series::Quotient(..) => Operation::Quotient {
                numerator: self.operand(a),
                denominator: self.operand(b),
                inverse: self.allocate(1),
            },
            Series::Power { kind, .. } => Operation::Power {
                base: self.operand(a),
                exponent: self.constant_row(constant),
                kind,
                inverse: self.allocate(1),
            },
            Series::Select { .. } => Operation::Select {
                mask: self.mask_row(constant),
                then: self.operand(a).row,
                otherwise: self.operand(b).row,
            },
            Series::Chain { .. } => {
                let parts = self.column(lanes, |series| match *series {
                    Series::Chain { function, slope, .. } => Some((function, slope)),
                    _ => None,
                });
                let (slope, gathering) = self.gathered(parts.map(|part| Some(part?.1)), last_pass - 1);
                slopes.extend(gathering);
                let functions = parts.map(|part| Some(part?.0));
                Operation::Chain { argument: self.operand(a), slope, rate: self.allocate(self.stride), functions }
            }
            _ => Operation::Sum(self.terms(lanes)),
        }
    }

    /// The terms of four sums or rates, the first of each together, and so on.
    fn terms(&mut self, lanes: Lanes) -> Vec<Term> {
        let sums = self.column(lanes, |series| match series {
            Series::Sum(terms) | Series::State { rate: terms, .. } => Some(terms),
            _ => None,
        });
        let longest = sums.iter().flatten().map(|terms| terms.len()).max().unwrap_or(0);
        let used = lanes.map(|lane| lane.is_some());
        (0..longest).map(|place| self.term(sums.map(|terms| terms?.get(place).copied()), used)).collect()
    }

    /// A lane that is used but has no term adds zero.
    fn term(&mut self, lanes: ScaledLanes, used: [bool; LANES]) -> Term {
        let wanted = |lane: usize| lanes[lane].map_or(Cell::new(ZEROS, lane), |term| self.cell(term.series));
        let first = wanted(used.iter().position(|&is_used| is_used).unwrap_or(0));
        let source = match (0..LANES).all(|lane| !used[lane] || wanted(lane) == Cell::new(first.row(), lane)) {
            true => Source::Aligned(first.row()),
            false => Source::Gathered {
                cells: std::array::from_fn(|lane| if used[lane] { wanted(lane) } else { first }),
                used,
            },
        };
        let all_are = |value: f64| lanes.iter().flatten().all(|term| self.graph.value(term.factor) == Some(value));
        let factor = match (all_are(1.0), all_are(-1.0)) {
            (true, _) => Factor::One,
            (_, true) => Factor::MinusOne,
            _ => Factor::Row(self.constant_row(lanes.map(|term| Some(term?.factor)))),
        };
        Term { source, factor, degree: self.degree(lanes.map(|term| Some(term?.series))) }
    }

    /// The row of a series with these lanes, and the instruction that fills it, unless it exists already.
    fn gathered(&mut self, lanes: ScaledLanes, last_pass: usize) -> (Row, Option<Instruction>) {
        match self.term(lanes, lanes.map(|lane| lane.is_some())) {
            Term { source: Source::Aligned(row), factor: Factor::One, .. } => (row, None),
            term => {
                let (result, last_pass) = (self.allocate(self.stride), last_pass.min(term.degree));
                (result, Some(Instruction { operation: Operation::Sum(vec![term]), result, last_pass }))
            }
        }
    }

    pub fn operand(&mut self, lanes: Lanes) -> tape::Series {
        let scaled = lanes.map(|lane| Some(Scaled { factor: Id::ONE, series: lane? }));
        let row = self.copies.get(&scaled).copied().unwrap_or_else(|| {
            let (row, gathering) = self.gathered(scaled, self.order);
            self.instructions.extend(gathering);
            *self.copies.entry(scaled).or_insert(row)
        });
        tape::Series { row, degree: self.degree(lanes) }
    }

    /// Each state's input and series.
    pub fn states(&self) -> impl Iterator<Item = (usize, usize)> + use<'a> {
        self.network.series.iter().enumerate().filter_map(|(index, series)| match *series {
            Series::State { input, .. } => Some((input, index)),
            _ => None,
        })
    }

    /// Groups members, each given with its series, by pack.
    pub fn bundles(&self, members: impl Iterator<Item = (usize, usize)>) -> Vec<Bundle> {
        let mut members: Vec<(Cell, usize, usize)> =
            members.map(|(member, series)| (self.cell(series), member, series)).collect();
        members.sort_by_key(|member| member.0.row());
        let mut bundles: Vec<Bundle> = Vec::new();
        for (cell, member, series) in members {
            let first_row = cell.row();
            // Two events can share one function, and then need a bundle each.
            if bundles.last().is_none_or(|last| last.first_row != first_row || last.members[cell.lane()].is_some()) {
                bundles.push(Bundle { first_row, degree: 0, members: [None; LANES] });
            }
            let newest = bundles.len() - 1;
            bundles[newest].members[cell.lane()] = Some(member as u32);
            bundles[newest].degree = bundles[newest].degree.max(self.degree([Some(series), None, None, None]));
        }
        bundles
    }
}
