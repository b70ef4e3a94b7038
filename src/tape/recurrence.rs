//! The Taylor recurrences, written once for every machine.
//!
//! Below, `a_j` is the coefficient of order `j` of a series, and `k` is the order being computed. A sum over
//! `a_j b_(k-j)` starts at `j = k / 2` and works outward. Its outermost terms hold the newest coefficients, so the
//! processor can add up the others while those are still being computed.
//!
//! Each such term costs two loads for one multiplication. So the higher orders come in *blocks*: the first pass of a block
//! also sums, for the later ones, all terms whose coefficients exist already, and each load then serves four of them. Those
//! partial sums wait in the rows of their results.
//!
//! The recurrences are those of Jorba and Zou, "A software package for the numerical integration of ODEs by means of
//! high-order Taylor methods", Experimental Mathematics 14 (2005).

use super::instruction::{Factor, Instruction, Operation, Series, Source, Term};
use super::memory::{DIVISORS, INTEGERS, RECIPROCALS, Row, STEP_FACTORS, ZEROS};

/// Arithmetic on rows, done at once or written down for later.
pub(super) trait Machine {
    type Value: Copy;

    fn load(&mut self, row: Row) -> Self::Value;
    /// Loads a row that will be used again soon, before the next [`release`](Self::release).
    #[inline(always)]
    fn hold(&mut self, row: Row) -> Self::Value {
        self.load(row)
    }
    #[inline(always)]
    fn release(&mut self) {}
    fn gather(&mut self, source: &Source, order: usize) -> Self::Value;
    fn store(&mut self, row: Row, value: Self::Value);
    fn add(&mut self, a: Self::Value, b: Self::Value) -> Self::Value;
    fn sub(&mut self, a: Self::Value, b: Self::Value) -> Self::Value;
    fn mul(&mut self, a: Self::Value, b: Self::Value) -> Self::Value;
    fn div(&mut self, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `a * b + c`.
    fn mul_add(&mut self, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value;
    fn if_negative(&mut self, mask: Self::Value, then: Self::Value, otherwise: Self::Value) -> Self::Value;
}

/// The passes in a block. Their sums, and the coefficients that those share, just fit in 16 registers.
const BLOCK: usize = 4;

/// Below this order, too few terms can be summed ahead.
const FIRST_BLOCK: usize = 8;

/// Where a pass stands in its block.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// The number of passes of the block before this one.
    pub place: usize,
    /// The row of the result in this pass.
    partial_sum: Row,
}

impl Block {
    /// Blocks end with the last pass. Only convolutions of two whole series have any.
    #[inline(always)]
    pub fn of(instruction: &Instruction, k: usize) -> Option<Self> {
        let degree = match instruction.operation {
            Operation::Product(a, b) => a.degree.min(b.degree),
            Operation::Square(a)
            | Operation::Quotient { denominator: a, .. }
            | Operation::Chain { argument: a, .. } => a.degree,
            _ => return None,
        };
        let place = BLOCK - 1 - (instruction.last_pass - k) % BLOCK;
        (degree >= instruction.last_pass && k >= FIRST_BLOCK + place)
            .then_some(Self { place, partial_sum: instruction.result + k })
    }
}

/// Runs one instruction in pass `k`. At order 0, quotients, powers and chains need a function call instead.
#[inline(always)]
pub(super) fn execute<M: Machine>(m: &mut M, instruction: &Instruction, k: usize, block: Option<Block>) {
    let result = instruction.result;
    let value = match instruction.operation {
        Operation::Sum(ref terms) => sum(m, terms, k),
        Operation::Integral(ref terms) => {
            let rate = sum(m, terms, k);
            let next = divided(m, rate, STEP_FACTORS + k, k + 1);
            return m.store(result + k + 1, next);
        }
        Operation::Product(a, b) => product(m, a, b, k, block),
        Operation::Square(a) => square(m, a, k, block),
        Operation::Quotient { numerator, denominator, inverse } => {
            let remainder = quotient_remainder(m, numerator, denominator, result, k, block);
            times_row(m, remainder, inverse)
        }
        Operation::Power { base, exponent, inverse, .. } => power(m, base, exponent, inverse, result, k),
        Operation::Chain { argument, slope, rate, .. } => chain(m, argument, slope, rate, k, block),
        Operation::Select { mask, then, otherwise } => {
            let (then, otherwise) = (m.gather(&Source::Aligned(then), k), m.gather(&Source::Aligned(otherwise), k));
            let mask = m.load(mask);
            m.if_negative(mask, then, otherwise)
        }
    };
    m.store(result + k, value);
}

#[inline(always)]
fn times_row<M: Machine>(m: &mut M, value: M::Value, row: Row) -> M::Value {
    let factor = m.load(row);
    m.mul(value, factor)
}

/// `value` times a row of the tables that holds `1 / divisor` or `scale / divisor`. Where [`divides_truly`] says so,
/// it divides by the inverse of that row instead, which is slower but has no bias.
#[inline(always)]
fn divided<M: Machine>(m: &mut M, value: M::Value, reciprocal: Row, divisor: usize) -> M::Value {
    if !divides_truly(divisor) {
        return times_row(m, value, reciprocal);
    }
    let divisor = m.load(reciprocal + DIVISORS);
    m.div(value, divisor)
}

/// Whether a division by this order is too important to replace by a multiplication. A rounded reciprocal errs the
/// same way at every step, which makes energy drift. The reciprocals of 1, 2, 4 and 8 are exact, and terms of higher
/// order are too small for their last digit to matter.
#[inline(always)]
pub(super) fn divides_truly(divisor: usize) -> bool {
    matches!(divisor, 3 | 5 | 6 | 7)
}

/// `total + a * b`, where there may be no total yet.
#[inline(always)]
fn accumulate<M: Machine>(m: &mut M, total: Option<M::Value>, a: M::Value, b: Row) -> M::Value {
    let b = m.load(b);
    match total {
        Some(total) => m.mul_add(a, b, total),
        None => m.mul(a, b),
    }
}

#[inline(always)]
fn accumulate_rows<M: Machine>(m: &mut M, total: Option<M::Value>, a: Row, b: Row) -> M::Value {
    let a = m.load(a);
    accumulate(m, total, a, b)
}

#[inline(always)]
fn or_zero<M: Machine>(m: &mut M, total: Option<M::Value>) -> M::Value {
    match total {
        Some(total) => total,
        None => m.load(ZEROS),
    }
}

#[inline(always)]
fn sum<M: Machine>(m: &mut M, terms: &[Term], k: usize) -> M::Value {
    let Some(place) = terms.iter().position(|term| k <= term.degree) else { return m.load(ZEROS) };
    let mut total = m.gather(&terms[place].source, k);
    match terms[place].factor {
        Factor::One => {}
        Factor::Row(factor) => total = times_row(m, total, factor),
        Factor::MinusOne => {
            let zero = m.load(ZEROS);
            total = m.sub(zero, total);
        }
    }
    for term in &terms[place + 1..] {
        if k <= term.degree {
            let value = m.gather(&term.source, k);
            total = match term.factor {
                Factor::One => m.add(total, value),
                Factor::MinusOne => m.sub(total, value),
                Factor::Row(factor) => accumulate(m, Some(total), value, factor),
            };
        }
    }
    total
}

/// For each pass `k + i` of a block, `Σ a_j b_(k+i-j)` for `i < j < (k + i) / 2`.
#[inline(always)]
fn half_sums<M: Machine>(m: &mut M, a: Row, b: Row, k: usize) -> [M::Value; BLOCK] {
    #[inline(always)]
    fn add_terms<M: Machine>(
        m: &mut M,
        sums: &mut [M::Value; BLOCK],
        [a, b]: [Row; 2],
        has_term: impl Fn(usize) -> bool,
    ) {
        for (i, sum) in sums.iter_mut().enumerate() {
            if has_term(i) {
                let (a, b) = (m.hold(a), m.hold(b + i));
                *sum = m.mul_add(a, b, *sum);
            }
        }
    }
    let (mut sums, middle) = ([m.load(ZEROS); BLOCK], k.div_ceil(2));
    for j in (middle..middle + BLOCK / 2).rev() {
        add_terms(m, &mut sums, [a + j, b + k - j], |i| 2 * j < k + i);
    }
    for j in (BLOCK..middle).rev() {
        add_terms(m, &mut sums, [a + j, b + k - j], |_| true);
    }
    for j in (1..BLOCK).rev() {
        add_terms(m, &mut sums, [a + j, b + k - j], |i| i < j);
    }
    m.release();
    sums
}

/// Keeps the sums for the later passes of a block, and gives that for its first.
#[inline(always)]
fn set_aside<M: Machine>(m: &mut M, sums: [M::Value; BLOCK], block: Block) -> M::Value {
    for (i, &sum) in sums.iter().enumerate().skip(1) {
        m.store(block.partial_sum + i, sum);
    }
    sums[0]
}

/// [`inner_terms`] in a block.
#[inline(always)]
fn inner_terms_in_block<M: Machine>(m: &mut M, a: Row, b: Row, k: usize, block: Block) -> M::Value {
    if block.place == 0 {
        let (mut sums, others) = (half_sums(m, a, b, k), half_sums(m, b, a, k));
        for (i, (sum, other)) in sums.iter_mut().zip(others).enumerate() {
            if (k + i).is_multiple_of(2) {
                *sum = accumulate_rows(m, Some(*sum), a + (k + i) / 2, b + (k + i) / 2);
            }
            *sum = m.add(*sum, other);
        }
        return set_aside(m, sums, block);
    }
    let mut total = m.load(block.partial_sum);
    for j in (1..=block.place).rev() {
        total = accumulate_rows(m, Some(total), a + j, b + k - j);
        total = accumulate_rows(m, Some(total), b + j, a + k - j);
    }
    total
}

/// `Σ a_j b_(k-j)` for `0 < j < k`, without the terms that the degrees make zero.
#[inline(always)]
fn inner_terms<M: Machine>(m: &mut M, a: Series, b: Series, k: usize, block: Option<Block>) -> Option<M::Value> {
    if let Some(block) = block {
        return Some(inner_terms_in_block(m, a.row, b.row, k, block));
    }
    // Below order 4 there are at most two terms, too few to split into two running sums.
    if k < 4 || a.degree.min(b.degree) < k - 1 {
        let mut total = None;
        for j in (k.saturating_sub(b.degree).max(1)..k.min(a.degree + 1)).rev() {
            total = Some(accumulate_rows(m, total, a.row + j, b.row + k - j));
        }
        return total;
    }
    let middle = (k - 1) / 2;
    let mut low = accumulate_rows(m, None, a.row + middle, b.row + k - middle);
    let mut high = accumulate_rows(m, None, a.row + k - middle, b.row + middle);
    if k.is_multiple_of(2) {
        low = accumulate_rows(m, Some(low), a.row + k / 2, b.row + k / 2);
    }
    for j in (1..middle).rev() {
        low = accumulate_rows(m, Some(low), a.row + j, b.row + k - j);
        high = accumulate_rows(m, Some(high), a.row + k - j, b.row + j);
    }
    Some(m.add(low, high))
}

/// `total + a_k b_0`.
#[inline(always)]
fn with_last_term<M: Machine>(m: &mut M, total: Option<M::Value>, a: Series, b: Row, k: usize) -> Option<M::Value> {
    if k <= a.degree { Some(accumulate_rows(m, total, a.row + k, b)) } else { total }
}

#[inline(always)]
fn product<M: Machine>(m: &mut M, a: Series, b: Series, k: usize, block: Option<Block>) -> M::Value {
    let mut total = inner_terms(m, a, b, k, block);
    total = with_last_term(m, total, a, b.row, k);
    if k > 0 {
        total = with_last_term(m, total, b, a.row, k);
    }
    or_zero(m, total)
}

/// The product of a series with itself. The terms `a_j a_(k-j)` come in equal pairs, so only half are computed.
#[inline(always)]
fn square<M: Machine>(m: &mut M, a: Series, k: usize, block: Option<Block>) -> M::Value {
    let (mut half, end) = match block {
        None => (None, k.div_ceil(2)),
        Some(block @ Block { place: 0, .. }) => {
            let sums = half_sums(m, a.row, a.row, k);
            (Some(set_aside(m, sums, block)), 1)
        }
        Some(block) => (Some(m.load(block.partial_sum)), block.place + 1),
    };
    for j in (k.saturating_sub(a.degree)..end).rev() {
        half = Some(accumulate_rows(m, half, a.row + j, a.row + k - j));
    }
    let mut total = None;
    if k.is_multiple_of(2) {
        total = Some(accumulate_rows(m, None, a.row + k / 2, a.row + k / 2));
    }
    match half {
        Some(half) => accumulate(m, total, half, INTEGERS + 2),
        None => or_zero(m, total),
    }
}

/// For `q = a / b`: `b_0 q_k = a_k - Σ b_j q_(k-j)` over `j > 0`.
#[inline(always)]
fn quotient_remainder<M: Machine>(m: &mut M, a: Series, b: Series, q: Row, k: usize, block: Option<Block>) -> M::Value {
    let inner = inner_terms(m, b, Series { row: q, degree: k }, k, block);
    let known = with_last_term(m, inner, b, q, k);
    let (numerator, known) = (m.load(a.row + k), or_zero(m, known));
    m.sub(numerator, known)
}

/// For `u = f(a)` with `s = f'(a)`: `k u_k = Σ j a_j s_(k-j)` over `j > 0`. The series `rate` keeps `j a_j`.
#[inline(always)]
fn chain<M: Machine>(m: &mut M, a: Series, slope: Row, rate: Row, k: usize, block: Option<Block>) -> M::Value {
    if k <= a.degree {
        let scaled = accumulate_rows(m, None, a.row + k, INTEGERS + k);
        m.store(rate + k, scaled);
    }
    let rate = Series { row: rate, degree: a.degree };
    let inner = inner_terms(m, rate, Series { row: slope, degree: k }, k, block);
    let total = with_last_term(m, inner, rate, slope, k);
    let total = or_zero(m, total);
    divided(m, total, RECIPROCALS + k, k)
}

/// For `u = a^e`: `k a_0 u_k = Σ (e j - (k - j)) a_j u_(k-j)` over `j > 0`.
#[inline(always)]
fn power<M: Machine>(m: &mut M, a: Series, exponent: Row, inverse: Row, u: Row, k: usize) -> M::Value {
    let (exponent, one) = (m.load(exponent), m.load(INTEGERS + 1));
    let weight_step = m.add(exponent, one);
    let last = k.min(a.degree);
    // Two running sums start at the middle: one goes up to `last`, the other down to 1.
    let middle = last / 2 + 1;
    let (scaled, rest) = (accumulate(m, None, exponent, INTEGERS + middle), m.load(INTEGERS + k - middle));
    let mut high_weight = m.sub(scaled, rest);
    let mut low_weight = high_weight;
    let mut high = weighted_term(m, None, high_weight, a.row + middle, u + k - middle);
    let mut low = None;
    for distance in 1..middle {
        low_weight = m.sub(low_weight, weight_step);
        low = Some(weighted_term(m, low, low_weight, a.row + middle - distance, u + k - middle + distance));
        if middle + distance <= last {
            high_weight = m.add(high_weight, weight_step);
            high = weighted_term(m, Some(high), high_weight, a.row + middle + distance, u + k - middle - distance);
        }
    }
    let total = match low {
        Some(low) => m.add(low, high),
        None => high,
    };
    let inverse = m.load(inverse);
    let scale = divided(m, inverse, RECIPROCALS + k, k);
    m.mul(total, scale)
}

/// `total + weight * a * u`.
#[inline(always)]
fn weighted_term<M: Machine>(m: &mut M, total: Option<M::Value>, weight: M::Value, a: Row, u: Row) -> M::Value {
    let weighted = times_row(m, weight, a);
    accumulate(m, total, weighted, u)
}
