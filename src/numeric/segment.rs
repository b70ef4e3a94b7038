//! The seam between the methods and the event engine.
//!
//! A stepper proposes a [`Segment`]: polynomials for the states and for every watched function, with error bounds.
//! The event engine reads segments and never learns the method.

use std::sync::Arc;

use super::polynomial::{MARGIN, MAX_TERMS, USUAL_DEGREE, magnitude};
use super::simd::{Cpu, Kernel, LANES, Lanewise, Pack, Vector};

/// Polynomials in the *offset* `(t - start) / scale`, which runs from 0 to `length` in either direction of time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Segment {
    /// Coefficients, four polynomials to a row. A stepper may keep its own work here too.
    pub(crate) rows: Vec<Pack>,
    pub(crate) layout: Arc<Layout>,
    pub(crate) cpu: Cpu,
    /// Time per unit of offset; negative in a backward run.
    pub(crate) scale: f64,
    pub(crate) length: f64,
    /// Whether the method evaluated the equations at points within the step. Its polynomials for the watches are
    /// then fits, whose roots it can refine.
    pub(crate) is_sampled: bool,
    pub(crate) errors: WatchErrors,
    /// The states at offset 1, where a method has them apart from its polynomials. Otherwise empty.
    pub(crate) end: Vec<f64>,
    /// Set if the rows already hold the series of the step that is about to be proposed. It is the base-2 logarithm of the
    /// length that they allow, or NaN if that has yet to be found.
    pub(crate) expanded: Option<f64>,
}

/// The errors of the watches' polynomials, beyond rounding. The tolerance is not among them: a step's states are as the
/// method has made them, and a crossing along them is a crossing, however loose that is.
#[derive(Clone, Debug, Default)]
pub(crate) struct WatchErrors {
    /// For each watch, the error of its fit per unit of offset. Empty where the polynomials are not fits.
    pub(crate) of_fits: Vec<f64>,
    /// Set where the polynomials are series that were cut off above the level of rounding.
    pub(crate) truncation: Option<Truncation>,
}

/// The terms that a series leaves out, which grow as a high power of the offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncation {
    /// Their size at `offset`, relative to that of the terms that it has.
    pub(crate) share: f64,
    pub(crate) offset: f64,
    pub(crate) power: i32,
}

impl WatchErrors {
    /// The error of a watch per unit of offset.
    #[inline]
    pub(crate) fn per_offset(&self, watch: usize) -> f64 {
        self.of_fits.get(watch).copied().unwrap_or(0.0)
    }

    /// How far from its polynomial a watch may be when the next step evaluates it afresh, at an offset. One of a
    /// lower degree than the series is exact.
    #[inline]
    pub(crate) fn mismatch(&self, coefficients: &[f64], offset: f64) -> f64 {
        let truncation = self.truncation.as_ref().filter(|it| coefficients.len() as i32 >= it.power);
        truncation.map_or(0.0, |it| it.size(coefficients, offset))
    }
}

impl Truncation {
    /// Never inlined, or the power is computed ahead of the test for `None`, and on garbage that can be very slow.
    #[inline(never)]
    fn size(&self, coefficients: &[f64], offset: f64) -> f64 {
        self.share * (offset / self.offset).powi(self.power) * magnitude(coefficients, offset)
    }
}

/// Where in the rows the polynomials are. A state that is left out is constant.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub states: Vec<Bundle>,
    pub watches: Vec<Bundle>,
}

/// Up to four polynomials side by side, in `degree + 1` consecutive rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bundle {
    pub first_row: usize,
    pub degree: usize,
    /// The index of the state or watch in each lane.
    pub members: [Option<u32>; LANES],
}

impl Bundle {
    /// Each occupied lane, with its member.
    #[inline(always)]
    pub fn lanes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.members.into_iter().enumerate().filter_map(|(lane, member)| Some((lane, member? as usize)))
    }

    #[inline(always)]
    pub fn rows<'a, Row>(&self, rows: &'a [Row]) -> &'a [Row] {
        &rows[self.first_row..=self.first_row + self.degree]
    }
}

impl Layout {
    /// All polynomials in order: the states, then the watches.
    pub fn dense(states: usize, state_degree: usize, watches: usize, watch_degree: usize) -> Self {
        let mut next_row = 0;
        let mut bundles = |count: usize, degree: usize| -> Vec<Bundle> {
            let bundle = |first: usize| {
                let members = std::array::from_fn(|lane| (first + lane < count).then_some((first + lane) as u32));
                next_row += degree + 1;
                Bundle { first_row: next_row - degree - 1, degree, members }
            };
            (0..count).step_by(LANES).map(bundle).collect()
        };
        Self { states: bundles(states, state_degree), watches: bundles(watches, watch_degree) }
    }

    pub fn row_count(&self) -> usize {
        self.states.iter().chain(&self.watches).map(|bundle| bundle.first_row + bundle.degree + 1).max().unwrap_or(0)
    }
}

impl Segment {
    /// Switches to a layout, with `row_count` rows of zeros, unless it is in use already. Returns whether it switched.
    #[inline]
    pub(crate) fn adopt(&mut self, layout: &Arc<Layout>, row_count: usize) -> bool {
        let is_new = !Arc::ptr_eq(&self.layout, layout);
        if is_new {
            self.layout = Arc::clone(layout);
            (self.is_sampled, self.errors.truncation) = (false, None);
            self.errors.of_fits.clear();
            self.end.clear();
            self.rows.clear();
            self.rows.resize(row_count, Pack::default());
        }
        is_new
    }

    /// Copies one polynomial to the front of `buffer`, without its trailing zeros.
    #[inline]
    pub(crate) fn polynomial<'a>(&self, bundle: &Bundle, lane: usize, buffer: &'a mut [f64; MAX_TERMS]) -> &'a [f64] {
        let rows = bundle.rows(&self.rows);
        let mut copy =
            |rows: &[Pack]| buffer.iter_mut().zip(rows).for_each(|(entry, row)| *entry = row.0[lane % LANES]);
        if bundle.degree == USUAL_DEGREE {
            copy(&rows[..=USUAL_DEGREE])
        } else {
            copy(rows)
        }
        let degree = buffer[..=bundle.degree].iter().rposition(|&coefficient| coefficient != 0.0).unwrap_or(0);
        &buffer[..=degree]
    }

    /// Writes the moving states at an offset. Returns whether all are finite.
    #[inline]
    pub(crate) fn write_state(&self, offset: f64, state: &mut [f64]) -> bool {
        if offset >= 1.0 && !self.end.is_empty() {
            state[..self.end.len()].copy_from_slice(&self.end);
            return true;
        }
        self.cpu.run(WriteState { segment: self, offset, state })
    }

    /// Writes the rounding error that summing its polynomial up to an offset gives each state.
    pub(crate) fn write_rounding_errors(&self, offset: f64, errors: &mut [f64]) {
        let mut buffer = [0.0; MAX_TERMS];
        errors.fill(0.0);
        for bundle in &self.layout.states {
            for (lane, state) in bundle.lanes() {
                errors[state] = f64::EPSILON * magnitude(self.polynomial(bundle, lane, &mut buffer), offset);
            }
        }
    }

    /// Sets the coefficients of each state. Those beyond the layout's degree are left out.
    #[inline]
    pub(crate) fn write_states<const TERMS: usize>(&mut self, polynomial: impl FnMut(usize) -> [f64; TERMS]) {
        write_polynomials(&mut self.rows, &self.layout.states, polynomial);
    }

    /// Sets the coefficients of each watch, in order.
    #[inline]
    pub(crate) fn write_watches<const TERMS: usize>(&mut self, polynomial: impl FnMut(usize) -> [f64; TERMS]) {
        write_polynomials(&mut self.rows, &self.layout.watches, polynomial);
    }

    /// Sets the first row of each bundle to the values of its members.
    #[inline]
    pub(crate) fn write_seeds(&mut self, bundles: &[Bundle], values: &[f64]) {
        self.cpu.run(WriteSeeds { rows: &mut self.rows, bundles, values });
    }

    /// The values of one bundle of watches.
    #[inline]
    pub(crate) fn watches_at(&self, bundle: usize, offset: f64) -> Pack {
        struct Values<'a>(&'a [Pack], f64);
        impl Kernel for Values<'_> {
            type Output = Pack;

            #[inline(always)]
            fn run<V: Vector>(self) -> Pack {
                values_at(self.0, V::splat(self.1)).pack()
            }
        }
        self.cpu.run(Values(self.layout.watches[bundle].rows(&self.rows), offset))
    }

    /// For each bundle of watches, numbers with the signs that they are sure to keep up to offset `end`, else 0 or NaN.
    #[inline]
    pub(crate) fn screen_watches(&self, end: f64, signs: &mut [Pack]) {
        self.cpu.run(Screen { segment: self, end, signs });
    }
}

#[inline]
fn write_polynomials<const TERMS: usize>(
    rows: &mut [Pack],
    bundles: &[Bundle],
    mut polynomial: impl FnMut(usize) -> [f64; TERMS],
) {
    for bundle in bundles {
        let rows = &mut rows[bundle.first_row..=bundle.first_row + bundle.degree];
        for (lane, member) in bundle.lanes() {
            rows.iter_mut().zip(polynomial(member)).for_each(|(row, coefficient)| row.0[lane] = coefficient);
        }
    }
}

struct WriteState<'a> {
    segment: &'a Segment,
    offset: f64,
    state: &'a mut [f64],
}

impl Kernel for WriteState<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<V: Vector>(self) -> bool {
        let mut all_finite = true;
        for bundle in &self.segment.layout.states {
            let values = values_at(bundle.rows(&self.segment.rows), V::splat(self.offset)).pack();
            for (lane, state) in bundle.lanes() {
                self.state[state] = values.0[lane];
                all_finite &= values.0[lane].is_finite();
            }
        }
        all_finite
    }
}

/// Stores whole rows: a vector load stalls on a row that was written one float at a time.
struct WriteSeeds<'a> {
    rows: &'a mut [Pack],
    bundles: &'a [Bundle],
    values: &'a [f64],
}

impl Kernel for WriteSeeds<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        for bundle in self.bundles {
            let value = |lane: usize| bundle.members[lane].map_or(0.0, |index| self.values[index as usize]);
            self.rows[bundle.first_row] = V::from_lanes([value(0), value(1), value(2), value(3)]).pack();
        }
    }
}

struct Screen<'a> {
    segment: &'a Segment,
    end: f64,
    signs: &'a mut [Pack],
}

impl Kernel for Screen<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        for (bundle, signs) in self.segment.layout.watches.iter().zip(self.signs) {
            *signs = kept_signs(bundle.rows(&self.segment.rows), V::splat(self.end)).pack();
        }
    }
}

/// The values of the polynomials in some rows.
#[inline(always)]
pub(crate) fn values_at<V: Lanewise>(rows: &[V::Row], x: V) -> V {
    let higher = match rows.len() - 1 {
        USUAL_DEGREE => horner(&rows[1..=USUAL_DEGREE], x, None),
        _ => horner(&rows[1..], x, None),
    };
    higher.mul_add(x, V::load(&rows[0]))
}

/// Numbers with the signs that they are sure to keep up to `end`, else 0 or NaN.
#[inline(always)]
pub(crate) fn kept_signs<V: Lanewise>(rows: &[V::Row], end: V) -> V {
    let clearance = match rows.len() - 1 {
        USUAL_DEGREE => clearance(&rows[..=USUAL_DEGREE], end),
        _ => clearance(rows, end),
    };
    V::splat(0.0).max(clearance) * V::load(&rows[0]).if_negative(V::splat(-1.0), V::splat(1.0))
}

/// Positive only where a polynomial keeps well away from zero up to `end`.
///
/// Leaving out the higher terms that push away from zero gives a concave lower bound, whose least value is at an end.
#[inline(always)]
pub(crate) fn clearance<V: Lanewise>(rows: &[V::Row], end: V) -> V {
    let (zero, start) = (V::splat(0.0), V::load(&rows[0]));
    let distance = start.abs() * V::splat(MARGIN);
    let [_, linear, higher @ ..] = rows else { return distance };
    let side = start.if_negative(V::splat(-1.0), V::splat(1.0));
    distance + zero.min(horner(higher, end, Some(side)).mul_add(end, side * V::load(linear)) * end)
}

/// Horner's rule in each lane, in four independent chains. Given a `side`, only the terms that pull from it count.
#[inline(always)]
fn horner<V: Lanewise>(rows: &[V::Row], x: V, side: Option<V>) -> V {
    #[inline(always)]
    fn term<V: Lanewise>(row: &V::Row, side: Option<V>) -> V {
        match side {
            Some(side) => V::splat(0.0).min(side * V::load(row)),
            None => V::load(row),
        }
    }
    let (blocks, highest) = rows.as_chunks::<4>();
    let mut sums = [V::splat(0.0); 4];
    for row in highest.iter().rev() {
        sums[0] = sums[0].mul_add(x, term(row, side));
    }
    if blocks.is_empty() {
        return sums[0];
    }
    let square = x * x;
    for block in blocks.iter().rev() {
        for i in 0..4 {
            sums[i] = sums[i].mul_add(square * square, term(&block[i], side));
        }
    }
    sums[3].mul_add(x, sums[2]).mul_add(square, sums[1].mul_add(x, sums[0]))
}
