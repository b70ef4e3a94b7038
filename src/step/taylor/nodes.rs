//! What the series of the nonlinear operations say about a step.
//!
//! The last terms of a state's series measure its error only if the terms after them are smaller still. That fails
//! where some operation within the rate is negligible now and grows fast: `12/x^13` from afar, or `sin(t)^60` near a
//! zero. The series of that operation itself then shows it, by terms that do not decay over the step.

use crate::numeric::{Kernel, LANES, Lanewise, NEGLIGIBLE, Pack, Segment, Vector, clearance};
use crate::step::field::Quantity;

/// A series converges over a step if its last terms are at most this share of those in its middle.
const DECAY: f64 = 1.0 / 8.0;

/// The series of up to four nonlinear operations: quotients, powers, long products and functions that are not bounded
/// waves.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub row: usize,
    /// The row of a mask that is negative in the lanes that count. A branch that is not taken does not.
    pub mask: usize,
    /// For each lane, something that it feeds.
    pub quantities: [Option<Quantity>; LANES],
    /// For fractional powers that can reach zero, the row of their bases.
    pub base_row: Option<usize>,
}

/// Whether every node converges over the segment. One that has underflowed, or that starts too flat to have any terms,
/// does not. `order` is the highest that the nodes have.
#[inline]
pub(super) fn converge(nodes: &[Node], order: usize, segment: &Segment) -> bool {
    segment.cpu.run(Converge { rows: &segment.rows, nodes, order, length: segment.length })
}

/// Shortens the segment until no base of a fractional power can reach zero within it, and returns something that
/// the last to do so feeds. The series of a power runs straight through such a zero, as that of `sqrt(x^2)` does.
///
/// The length becomes 0 if a base is leaving zero now, since its power has no series there.
#[inline]
pub(super) fn stay_off_zero(nodes: &[Node], order: usize, segment: &mut Segment) -> Option<Quantity> {
    let culprit;
    (segment.length, culprit) =
        segment.cpu.run(StayOffZero { rows: &segment.rows, nodes, order, length: segment.length });
    culprit
}

/// Something that is fed by a fractional power whose base, by its slope, is within an offset of zero, ahead or behind.
#[cold]
pub(super) fn with_zero_within(nodes: &[Node], offset: f64, segment: &Segment) -> Option<Quantity> {
    nodes.iter().find_map(|node| {
        let [mask, base, slope] = [node.mask, node.base_row?, node.base_row? + 1].map(|row| segment.rows[row].0);
        let is_near = |&lane: &usize| mask[lane] < 0.0 && base[lane].abs() < offset * slope[lane].abs();
        node.quantities[(0..LANES).find(is_near)?]
    })
}

struct Converge<'a> {
    rows: &'a [Pack],
    nodes: &'a [Node],
    order: usize,
    length: f64,
}

impl Kernel for Converge<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<V: Vector>(self) -> bool {
        divergent(self.rows, self.nodes, self.order, V::splat(self.length)).pack() == Pack::default()
    }
}

/// Not zero in the lanes where a node fails to [`converge`].
#[inline(always)]
pub(super) fn divergent<V: Lanewise>(rows: &[V::Row], nodes: &[Node], order: usize, length: V) -> V {
    let (middle, zero) = (order / 2, V::splat(0.0));
    let (mut growth, mut square, mut exponent) = (V::splat(DECAY.recip()), length, order - middle);
    while exponent > 0 {
        growth = if exponent % 2 == 1 { growth * square } else { growth };
        (square, exponent) = (square * square, exponent / 2);
    }
    let mut failures = zero;
    for node in nodes {
        let series = &rows[node.row..=node.row + order];
        // Two terms each, since every second one vanishes in a function that is even or odd.
        let halfway = V::load(&series[middle]).abs().mul_add(length, V::load(&series[middle - 1]).abs());
        let last = V::load(&series[order]).abs().mul_add(length, V::load(&series[order - 1]).abs());
        // Terms that have underflowed have not decayed. `max` turns NaN into zero.
        let margin = (halfway - (last + V::splat(NEGLIGIBLE)) * growth).max(zero);
        failures = failures + margin.if_zero(V::load(&rows[node.mask]), zero);
    }
    failures
}

/// Not zero in the lanes where a base may not [`stay_off_zero`].
#[inline(always)]
pub(super) fn near_zero<V: Lanewise>(rows: &[V::Row], nodes: &[Node], order: usize, length: V) -> V {
    let (zero, mut failures) = (V::splat(0.0), V::splat(0.0));
    for node in nodes {
        let Some(base_row) = node.base_row else { continue };
        let margin = clearance(&rows[base_row..=base_row + order], length).max(zero);
        failures = failures + margin.if_zero(V::load(&rows[node.mask]), zero);
    }
    failures
}

struct StayOffZero<'a> {
    rows: &'a [Pack],
    nodes: &'a [Node],
    order: usize,
    length: f64,
}

impl Kernel for StayOffZero<'_> {
    type Output = (f64, Option<Quantity>);

    #[inline(always)]
    fn run<V: Vector>(self) -> Self::Output {
        let (mut length, mut culprit) = (self.length, None);
        for node in self.nodes {
            let Some(base_row) = node.base_row else { continue };
            let base = &self.rows[base_row..=base_row + self.order];
            let mut clear = clearance(base, V::splat(length)).pack();
            for lane in (0..LANES).filter(|&lane| self.rows[node.mask].0[lane] < 0.0) {
                if base[0].0[lane] == 0.0 {
                    if base.iter().any(|row| row.0[lane] != 0.0) {
                        return (0.0, node.quantities[lane]);
                    }
                    continue;
                }
                while clear.0[lane] <= 0.0 && length > 0.0 {
                    (length, culprit) = (0.5 * length, node.quantities[lane]);
                    clear = clearance(base, V::splat(length)).pack();
                }
            }
        }
        (length, culprit)
    }
}
