//! The bound on the rows that a tape touches, and the recurrences against known series.

use std::collections::BTreeSet;

use super::interpret::Checked;
use super::recurrence::{self, Machine};
use super::{Cell, FIRST_FREE_ROW, Factor, Instruction, Operation, Power, Row, Series, Source, Tape, Term};
use crate::numeric::polynomial::MAX_TERMS;
use crate::numeric::{Cpu, Function, LANES, Lanewise, Pack};

/// The number of variants of [`Operation`].
pub(super) const KINDS: usize = 8;

/// The first row of the series with this index. Each has room for the highest order, and one more for an integral.
fn series_row(index: usize) -> Row {
    FIRST_FREE_ROW + index * (MAX_TERMS + 1)
}

/// Zeroed memory, with its tables.
fn fresh_memory(rows: usize) -> Vec<Pack> {
    let mut memory = vec![Pack::default(); rows];
    Tape::initialise(&mut memory);
    Tape::set_scale(&mut memory, 1.0);
    memory
}

/// Makes random instructions whose results stay finite. They read a few given series, and earlier results.
pub(super) struct RandomTape {
    random: fastrand::Rng,
    order: usize,
    /// The given series, and then the results so far.
    series: Vec<Series>,
    next_series: usize,
}

impl RandomTape {
    /// The degrees of the given series: a constant, polynomials, and series without end.
    const GIVEN: [usize; 6] = [0, 1, 2, 5, MAX_TERMS, MAX_TERMS];

    pub fn new(seed: u64, order: usize) -> Self {
        let given = |(index, degree): (usize, usize)| Series { row: series_row(index), degree: degree.min(order) };
        let series: Vec<Series> = Self::GIVEN.into_iter().enumerate().map(given).collect();
        Self { random: fastrand::Rng::with_seed(seed), order, next_series: series.len(), series }
    }

    /// Memory in which the given series start between 1 and 2, but for the last, which has lanes of both signs.
    pub fn memory(&self, rows: usize) -> Vec<Pack> {
        let (mut memory, mut random) = (fresh_memory(rows), self.random.clone());
        for series in &self.series[..Self::GIVEN.len()] {
            memory[series.row] = Pack([(); LANES].map(|()| 1.0 + random.f64()));
            for row in &mut memory[series.row + 1..=series.row + series.degree] {
                *row = Pack([(); LANES].map(|()| random.f64() - 0.5));
            }
        }
        memory[Self::mask()] = memory[Self::mask()] * Pack([1.0, -1.0, -1.0, 1.0]);
        memory
    }

    fn mask() -> Row {
        series_row(Self::GIVEN.len() - 1)
    }

    fn allocate(&mut self) -> Row {
        self.next_series += 1;
        series_row(self.next_series - 1)
    }

    /// A given series that starts between 1 and 2.
    fn positive(&mut self) -> Series {
        self.series[self.random.usize(..Self::GIVEN.len() - 1)]
    }

    fn any(&mut self) -> Series {
        self.series[self.random.usize(..self.series.len())]
    }

    fn term(&mut self) -> Term {
        let lanes = [(); LANES].map(|()| self.any());
        let (source, degree) = if self.random.bool() {
            (Source::Aligned(lanes[0].row), lanes[0].degree)
        } else {
            // Lanes that share a row are moved by one shuffle, so the number of different rows varies too.
            let rows = self.random.usize(1..=LANES);
            let cells =
                [(); LANES].map(|()| Cell::new(lanes[self.random.usize(..rows)].row, self.random.usize(..LANES)));
            (Source::Gathered { cells, used: [true; LANES] }, self.order)
        };
        let factor = [Factor::One, Factor::MinusOne, Factor::Row(self.positive().row)][self.random.usize(..3)];
        Term { source, factor, degree }
    }

    fn terms(&mut self) -> Vec<Term> {
        (0..self.random.usize(1..5)).map(|_| self.term()).collect()
    }

    /// An instruction of the variant with this index, below [`KINDS`].
    pub fn instruction(&mut self, kind: usize) -> Instruction {
        let operation = match kind {
            0 => Operation::Sum(self.terms()),
            1 => Operation::Integral(self.terms()),
            2 => Operation::Product(self.any(), self.positive()),
            3 => Operation::Square(self.positive()),
            4 => Operation::Quotient { numerator: self.any(), denominator: self.positive(), inverse: self.allocate() },
            5 => Operation::Power {
                base: self.positive(),
                exponent: self.positive().row,
                kind: [Power::Halves(-3), Power::CubeRoot, Power::General][self.random.usize(..3)],
                inverse: self.allocate(),
            },
            6 => Operation::Chain {
                argument: self.positive(),
                slope: self.any().row,
                rate: self.allocate(),
                functions: [Some(Function::Sin), Some(Function::Cos), Some(Function::Exp), None],
            },
            7 => Operation::Select { mask: Self::mask(), then: self.any().row, otherwise: self.any().row },
            _ => unreachable!(),
        };
        let last_pass = if self.random.u8(..4) == 0 { self.random.usize(1..=self.order) } else { self.order };
        let result = self.allocate();
        self.series.push(Series { row: result, degree: last_pass });
        Instruction { operation, result, last_pass }
    }
}

/// The machine that computes nothing, and notes each row that is read or written.
#[derive(Default)]
struct Recorder {
    touched: BTreeSet<Row>,
}

impl Machine for Recorder {
    type Value = ();

    fn load(&mut self, row: Row) {
        self.touched.insert(row);
    }

    fn gather(&mut self, source: &Source, order: usize) {
        match source {
            Source::Aligned(row) => self.load(row + order),
            // The interpreter reads the unused lanes too.
            Source::Gathered { cells, .. } => cells.iter().for_each(|cell| self.load(cell.row() + order)),
        }
    }

    fn store(&mut self, row: Row, (): ()) {
        self.touched.insert(row);
    }

    fn add(&mut self, (): (), (): ()) {}
    fn sub(&mut self, (): (), (): ()) {}
    fn mul(&mut self, (): (), (): ()) {}
    fn div(&mut self, (): (), (): ()) {}
    fn mul_add(&mut self, (): (), (): (), (): ()) {}
    fn if_negative(&mut self, (): (), (): (), (): ()) {}
}

/// Asserts that the instructions stay below their `rows_needed`, and returns how many of those rows are to spare.
#[track_caller]
fn spare_rows(instructions: Vec<Instruction>) -> usize {
    let mut recorder = Recorder::default();
    for instruction in &instructions {
        // In pass 0 these call a function in place of their recurrence, and touch only rows that they name.
        let calls = matches!(
            instruction.operation,
            Operation::Quotient { .. } | Operation::Power { .. } | Operation::Chain { .. }
        );
        (usize::from(calls)..=instruction.last_pass).for_each(|pass| {
            recurrence::execute(&mut recorder, instruction, pass, recurrence::Block::of(instruction, pass))
        });
    }
    let tape = Checked::new(instructions);
    let reach = recorder.touched.last().map_or(0, |highest| highest + 1);
    assert!(reach <= tape.rows_needed(), "{reach} rows are touched by {tape:?}");
    // That leaves those calls, which the interpreter's own debug assertions hold to the bound.
    tape.run(&mut vec![Pack::splat(1.0); tape.rows_needed()], Cpu::Portable);
    tape.rows_needed() - reach
}

/// One instruction of every variant and every form of term. Each takes the rows that it names from `rows`, in order.
fn every_operation(rows: [Row; 6], degree: usize, last_pass: usize) -> [Instruction; KINDS + 2] {
    let [result, a, b, c, d, e] = rows;
    let series = |row| Series { row, degree };
    let aligned = vec![
        Term { source: Source::Aligned(a), factor: Factor::MinusOne, degree },
        Term { source: Source::Aligned(b), factor: Factor::Row(c), degree },
    ];
    let cells = [a, b, c, d].map(|row| Cell::new(row, LANES - 1));
    let source = Source::Gathered { cells, used: [true, false, true, false] };
    let gathered = vec![Term { source, factor: Factor::Row(e), degree }];
    [
        Operation::Sum(aligned.clone()),
        Operation::Sum(gathered.clone()),
        Operation::Integral(aligned),
        Operation::Integral(gathered),
        Operation::Product(series(a), series(b)),
        Operation::Square(series(a)),
        Operation::Quotient { numerator: series(a), denominator: series(b), inverse: c },
        Operation::Power { base: series(a), exponent: b, kind: Power::General, inverse: c },
        Operation::Chain { argument: series(a), slope: b, rate: c, functions: [Some(Function::Exp); LANES] },
        Operation::Select { mask: a, then: b, otherwise: c },
    ]
    .map(|operation| Instruction { operation, result, last_pass })
}

/// Each row that an instruction names is in turn far above the others, so that a bound which forgets it fails.
#[test]
fn every_operation_stays_within_the_rows_needed() {
    let mut fewest_spare = usize::MAX;
    for highest in 0..6 {
        let rows = std::array::from_fn(|index| if index == highest { 1000 } else { series_row(index) });
        for (last_pass, degree) in (0..MAX_TERMS).flat_map(|pass| [0, 1, 2, 5, pass, MAX_TERMS].map(|it| (pass, it))) {
            for instruction in every_operation(rows, degree, last_pass) {
                fewest_spare = fewest_spare.min(spare_rows(vec![instruction]));
            }
        }
    }
    assert_eq!(fewest_spare, 0, "an integral writes the very last row");
}

#[test]
fn the_tables_are_within_the_rows_needed_however_low_the_operands_lie() {
    for last_pass in 0..MAX_TERMS {
        every_operation([0; 6], MAX_TERMS, last_pass).into_iter().for_each(|it| _ = spare_rows(vec![it]));
    }
}

#[test]
fn random_tapes_stay_within_the_rows_needed() {
    for seed in 0..300 {
        let (mut tape, mut random) = (RandomTape::new(seed, 1 + seed as usize % 31), fastrand::Rng::with_seed(seed));
        spare_rows((0..random.usize(1..20)).map(|_| tape.instruction(random.usize(..KINDS))).collect());
    }
}

#[test]
#[should_panic(expected = "rows_needed")]
fn memory_that_is_one_row_short_is_refused() {
    let tape = Tape::new(exponential(8).0, Cpu::best(), true);
    tape.expand(&mut vec![Pack::default(); tape.rows_needed() - 1]);
}

#[test]
#[should_panic(expected = "the tables stop at order 31")]
fn an_order_beyond_the_tables_is_refused() {
    Checked::new(every_operation([FIRST_FREE_ROW; 6], 1, MAX_TERMS).into());
}

/// The instructions for `x' = x` up to an order, memory in which `x` starts at 1, and the row of `x`.
pub(super) fn exponential(order: usize) -> (Vec<Instruction>, Vec<Pack>, Row) {
    let (x, mut memory) = (series_row(0), fresh_memory(series_row(1)));
    memory[x] = Pack::splat(1.0);
    let rate = Term { source: Source::Aligned(x), factor: Factor::One, degree: order };
    (vec![Instruction { operation: Operation::Integral(vec![rate]), result: x, last_pass: order - 1 }], memory, x)
}

fn factorial(k: usize) -> f64 {
    (1..=k).map(|factor| factor as f64).product()
}

/// The coefficient of `t^k` in `(1 + t)^exponent`.
fn binomial(exponent: f64, k: usize) -> f64 {
    (0..k).map(|j| (exponent - j as f64) / (j + 1) as f64).product()
}

#[test]
fn the_scale_multiplies_each_order_once_more() {
    let (instructions, mut memory, x) = exponential(20);
    Tape::set_scale(&mut memory, -4.0);
    Tape::new(instructions, Cpu::Portable, false).expand(&mut memory);
    for k in 0..=20 {
        assert!((memory[x + k].0[0] * factorial(k) / (-4f64).powi(k as i32) - 1.0).abs() < 1e-14, "order {k}");
    }
}

#[test]
fn the_recurrences_give_known_series() {
    const ORDER: usize = 20;
    let [line, growth, root, exponent, work, result] = std::array::from_fn(series_row);
    let mut given = fresh_memory(series_row(7));
    (given[line], given[line + 1], given[exponent]) = (Pack::splat(1.0), Pack::splat(1.0), Pack::splat(-1.5));
    for k in 0..=ORDER {
        (given[growth + k], given[root + k]) = (Pack::splat(1.0 / factorial(k)), Pack::splat(binomial(0.5, k)));
    }
    // These are `1 + t`, `e^t` and `sqrt(1 + t)`.
    let [line, growth, root] = [(line, 1), (growth, ORDER), (root, ORDER)].map(|(row, degree)| Series { row, degree });
    let power = |base, kind| Operation::Power { base, exponent, kind, inverse: work };
    let exp = [Some(Function::Exp); LANES];
    type Coefficient = fn(usize) -> f64;
    let cases: [(Operation, Coefficient); 9] = [
        (Operation::Product(line, growth), |k| (k + 1) as f64 / factorial(k)),
        (Operation::Product(growth, growth), |k| 2f64.powi(k as i32) / factorial(k)),
        (Operation::Square(growth), |k| 2f64.powi(k as i32) / factorial(k)),
        (Operation::Square(line), |k| binomial(2.0, k)),
        (Operation::Quotient { numerator: line, denominator: root, inverse: work }, |k| binomial(0.5, k)),
        (Operation::Quotient { numerator: root, denominator: line, inverse: work }, |k| binomial(-0.5, k)),
        (power(line, Power::Halves(-3)), |k| binomial(-1.5, k)),
        (power(root, Power::General), |k| binomial(-0.75, k)),
        (Operation::Chain { argument: line, slope: result, rate: work, functions: exp }, |k| 1f64.exp() / factorial(k)),
    ];
    for (operation, coefficient) in cases {
        for (cpu, may_generate_code) in [(Cpu::Portable, false), (Cpu::best(), false), (Cpu::best(), true)] {
            let (instruction, mut memory) =
                (Instruction { operation: operation.clone(), result, last_pass: ORDER }, given.clone());
            Tape::new(vec![instruction], cpu, may_generate_code).expand(&mut memory);
            for k in 0..=ORDER {
                let (got, want) = (memory[result + k], coefficient(k));
                let is_close = |got: &f64| (got - want).abs() <= 1e-13 * want.abs();
                assert!(got.0.iter().all(is_close), "order {k} of {operation:?} is {got:?}, not {want:?}");
            }
        }
    }
}
