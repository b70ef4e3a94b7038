//! What an implicit method asks of the equations.

use faer::sparse::{Pair, SymbolicSparseColMat};

use crate::numeric::Batch;
use crate::step::field::Field;

/// The products with the Jacobian that bring out its fastest mode, and then as many that measure its rate.
const POWER_ITERATIONS: i32 = 6;

/// Why `faer` cannot fail.
pub(super) const FITS_IN_MEMORY: &str = "the Jacobian's pattern fits in memory";

/// Equations that an implicit method can step.
pub(crate) trait StiffField: Field {
    /// Readies the equations for calls of [`rates_at_points`](Self::rates_at_points) that all have these times.
    fn set_times(&mut self, _times: &Batch) {}

    /// The rates at several points.
    fn rates_at_points(&mut self, times: &Batch, states: &[Batch], rates: &mut [Batch]);

    /// Writes the Jacobian at a point. If it is found by differences, those suit the `sizes` of the states.
    fn linearise(&mut self, time: f64, state: &[f64], sizes: &[f64], jacobian: &mut Jacobian);
}

/// The rates at a point, with their rounding errors and their derivatives by the states.
#[derive(Clone, Debug, Default)]
pub(crate) struct Jacobian {
    pub rates: Vec<f64>,
    pub roundings: Vec<f64>,
    /// The row and the column of each slope, in any order. Slopes in one place add up.
    pub places: Vec<[u32; 2]>,
    pub slopes: Vec<f64>,
}

impl Jacobian {
    pub fn clear(&mut self) {
        [&mut self.rates, &mut self.roundings, &mut self.slopes].into_iter().for_each(Vec::clear);
        self.places.clear();
    }

    pub fn add(&mut self, row: usize, column: usize, slope: f64) {
        self.places.push([row as u32, column as u32]);
        self.slopes.push(slope);
    }

    /// Leaves out the slopes that are not finite, such as that of a root at zero. Newton's method then only converges
    /// more slowly.
    pub(super) fn drop_undefined(&mut self) {
        self.slopes.iter_mut().filter(|slope| !slope.is_finite()).for_each(|slope| *slope = 0.0);
    }

    /// Each row, column and slope.
    #[inline]
    pub(super) fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.places.iter().zip(&self.slopes).map(|(&[row, column], &slope)| (row as usize, column as usize, slope))
    }

    /// Roughly the largest size of an eigenvalue, by the power method. Each state is measured against its size.
    pub(super) fn fastest_rate(&self, sizes: &[f64], [vector, product]: &mut [Vec<f64>; 2]) -> f64 {
        vector.clear();
        vector.extend(sizes.iter().enumerate().map(|(state, size)| irregular(state) * size));
        let mut rate = 1.0;
        for iteration in 0..2 * POWER_ITERATIONS {
            product.clear();
            product.resize(sizes.len(), 0.0);
            self.entries().for_each(|(row, column, slope)| product[row] += slope * vector[column]);
            let growth = product.iter().zip(sizes).fold(0.0, |most, (value, size)| (value / size).abs().max(most));
            if growth == 0.0 || growth == f64::INFINITY {
                return growth;
            }
            vector.iter_mut().zip(&*product).for_each(|(value, product)| *value = product / growth);
            // The growth of a mode that oscillates is uneven, so its geometric mean is taken.
            if iteration >= POWER_ITERATIONS {
                rate *= libm::pow(growth, f64::from(POWER_ITERATIONS).recip());
            }
        }
        rate
    }
}

/// The pattern of a square matrix with entries at these rows and columns, and all along its diagonal.
pub(super) fn compress(places: impl Iterator<Item = [u32; 2]>, size: usize) -> SymbolicSparseColMat<u32> {
    let pairs = places.chain((0..size as u32).map(|index| [index; 2])).map(|[row, col]| Pair { row, col });
    SymbolicSparseColMat::try_new_from_indices(size, size, &Vec::from_iter(pairs)).expect(FITS_IN_MEMORY).0
}

/// Numbers between -1 and 1 that follow no pattern which a model is likely to share: multiples of the golden ratio.
pub(super) fn irregular(index: usize) -> f64 {
    const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
    (index as u64 + 1).wrapping_mul(GOLDEN) as i64 as f64 / i64::MAX as f64
}
