//! The coefficients of the method, which all follow from the number of stages.
//!
//! The unknowns of a step are the *changes* of each state from the start to each node, as one [`Batch`]. After the
//! nodes it has one more point, the *probe*, at which the polynomial is checked. Matrices are lists of columns.

use std::sync::LazyLock;

use faer::c64;
use nalgebra::{DMatrix, DVector};

use super::modes::Modes;
use crate::numeric::{Batch, LANES};
use crate::step::sampling::CHEBYSHEV_POWERS;

/// With the probe, seven stages fill a batch, and their four shifts fill the lanes. Fewer would cost as much.
pub(super) const STAGES: usize = Batch::POINTS - 1;

/// The places in a batch of the end of the step, and of the probe.
pub(super) const END: usize = STAGES - 1;
pub(super) const PROBE: usize = STAGES;

pub(super) static COLLOCATION: LazyLock<Collocation> = LazyLock::new(Collocation::new);

#[derive(Debug)]
pub(super) struct Collocation {
    /// The nodes and then the probe, as shares of the step.
    pub points: Batch,
    /// From the changes to the slopes of their polynomial at the points.
    pub differentiation: [Batch; STAGES],
    /// The same for its slope at the start, as one row.
    first_slope: Batch,
    /// The eigenvalues of that matrix at the nodes: the real one, and then one of each complex pair.
    pub shifts: Modes,
    /// To the coordinates in which it multiplies by the shifts.
    pub to_modes: [Batch; STAGES],
    /// From those to the changes at the points.
    pub from_modes: [Batch; Batch::POINTS],
    /// From the changes to the Chebyshev series of the polynomial over the offset, and from that to its powers. One
    /// matrix for both would have entries so large that its rounding errors would show.
    to_series: [Batch; STAGES],
    to_powers: [Batch; STAGES],
}

impl Collocation {
    fn new() -> Self {
        let nodes = nodes(STAGES);
        // The polynomial errs most in the widest gap between nodes, which is near the middle.
        let probe = 0.5 * (nodes[STAGES / 2 - 1] + nodes[STAGES / 2]);
        let points = [&nodes[..], &[probe]].concat();
        let basis = |point: usize, node: usize| lagrange(&nodes, node, points[point]);
        let interpolation = DMatrix::from_fn(STAGES + 1, STAGES, |point, node| basis(point, node).0);
        let differentiation = DMatrix::from_fn(STAGES + 1, STAGES, |point, node| basis(point, node).1);

        let (shifts, modes) = modes(&differentiation.rows(0, STAGES).into());
        // The real eigenvalue has no imaginary part, whose place stays empty.
        let to_modes = inverse(modes.clone()).insert_row(LANES, 0.0);
        let from_modes = (interpolation * modes).insert_column(LANES, 0.0);

        let chebyshev = |k: usize, x: f64| libm::cos(k as f64 * libm::acos(1.0 - 2.0 * x));
        let to_series = inverse(DMatrix::from_fn(STAGES, STAGES, |node, k| nodes[node] * chebyshev(k, nodes[node])));
        let to_powers = DMatrix::from_fn(STAGES, STAGES, |power, k| CHEBYSHEV_POWERS[k][power]).insert_row(0, 0.0);
        Self {
            points: batch(&points),
            differentiation: columns(&differentiation),
            first_slope: batch(&Vec::from_iter((0..STAGES).map(|node| lagrange(&nodes, node, 0.0).1))),
            shifts,
            to_modes: columns(&to_modes),
            from_modes: columns(&from_modes),
            to_series: columns(&to_series),
            to_powers: columns(&to_powers),
        }
    }

    /// The real eigenvalue.
    #[inline(always)]
    pub fn real_shift(&self) -> f64 {
        self.shifts.re.0[0]
    }

    /// The slope at the start of the polynomial with these changes.
    #[inline(always)]
    pub fn first_slope(&self, changes: &Batch) -> f64 {
        (self.first_slope * *changes).sum()
    }

    /// The coefficients in the offset of the polynomial with these changes. The constant one is 0.
    #[inline(always)]
    pub fn polynomial(&self, changes: &Batch) -> Batch {
        changes.transformed(&self.to_series).transformed(&self.to_powers)
    }
}

/// The zeros of the difference of two successive Legendre polynomials, moved to the step. Each is found by bisection,
/// and lies near that of the Chebyshev polynomials.
fn nodes(stages: usize) -> Vec<f64> {
    let difference = |x: f64| {
        let next = |(before, last): (f64, f64), k: f64| {
            (last, ((2.0 * k + 1.0) * (2.0 * x - 1.0) * last - k * before) / (k + 1.0))
        };
        let (before, last) = (0..stages).map(|k| k as f64).fold((0.0, 1.0), next);
        last - before
    };
    let bound = |index: usize| 0.5 - 0.5 * libm::cos(std::f64::consts::PI * index as f64 / stages as f64);
    let node = |index: usize| {
        let (mut low, mut high) = (bound(index), bound(index + 1));
        while low.next_up() < high {
            let middle = 0.5 * (low + high);
            *(if difference(middle) * difference(low) > 0.0 { &mut low } else { &mut high }) = middle;
        }
        high
    };
    (0..stages - 1).map(node).chain([1.0]).collect()
}

/// The value and the slope of the polynomial that is 1 at one node, and 0 at the others and at the start.
fn lagrange(nodes: &[f64], node: usize, x: f64) -> (f64, f64) {
    let zeros = nodes.iter().chain(&[0.0]).filter(|&&zero| zero != nodes[node]);
    zeros.fold((1.0, 0.0), |(value, slope), zero| {
        let span = nodes[node] - zero;
        (value * (x - zero) / span, (slope * (x - zero) + value) / span)
    })
}

/// The eigenvalues with no negative imaginary part. Also, as columns, the real vectors that the real parts of their
/// coordinates multiply, and then those of the imaginary parts.
fn modes(matrix: &DMatrix<f64>) -> (Modes, DMatrix<f64>) {
    /// Inverse iteration gains as many digits as the shift has right, and an exact one would make its matrix singular.
    const NEAR: f64 = 1.0 + 1e-13;
    let mut eigenvalues = Vec::from_iter(matrix.complex_eigenvalues().iter().copied().filter(|it| it.im >= 0.0));
    eigenvalues.sort_by(|a, b| a.im.total_cmp(&b.im));
    let (mut shifts, mut columns) = (Modes::default(), DMatrix::zeros(STAGES, 2 * LANES));
    for (lane, shift) in eigenvalues.into_iter().enumerate() {
        let shifted = matrix.map(c64::from) - DMatrix::from_diagonal_element(STAGES, STAGES, shift * NEAR);
        let vector = shifted.lu().solve(&DVector::from_element(STAGES, c64::ONE)).expect("the shift is not exact");
        let vector = &vector / vector[END];
        shifts.set_lane(lane, shift);
        columns.set_column(lane, &vector.map(|entry| entry.re));
        columns.set_column(LANES + lane, &vector.map(|entry| -entry.im));
    }
    (shifts, columns.remove_column(LANES))
}

fn inverse(matrix: DMatrix<f64>) -> DMatrix<f64> {
    matrix.lu().try_inverse().expect("its columns are a basis")
}

fn columns<const N: usize>(matrix: &DMatrix<f64>) -> [Batch; N] {
    std::array::from_fn(|column| batch(matrix.column(column).as_slice()))
}

fn batch(entries: &[f64]) -> Batch {
    Batch::from_fn(|point| entries.get(point).copied().unwrap_or(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_stages_have_the_published_nodes() {
        let want = [(4.0 - 6f64.sqrt()) / 10.0, (4.0 + 6f64.sqrt()) / 10.0, 1.0];
        assert!(nodes(3).iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-15), "{:?}", nodes(3));
    }

    #[test]
    fn the_modes_turn_differentiation_into_multiplication() {
        let method = &*COLLOCATION;
        let changes = Batch::from_fn(|point| libm::expm1(method.points.0[point]));
        let product = Batch::from(method.shifts * changes.transformed(&method.to_modes).into());
        let miss = product.transformed(&method.from_modes) - changes.transformed(&method.differentiation);
        assert!(miss.0[..STAGES].iter().all(|miss| miss.abs() < 1e-8), "{miss:?}");
    }
}
