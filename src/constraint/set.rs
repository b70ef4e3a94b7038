//! Constraints that are solved together.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::arithmetic::{Arithmetic, Floats};
use super::row::{Row, unless_cancelled};

#[derive(Clone, Debug)]
pub(crate) struct ConstraintSet<T> {
    pub rows: Vec<Row<T>>,
}

#[derive(Debug)]
pub(crate) struct Solution<T> {
    /// The strength of each row's push.
    pub multipliers: Vec<T>,
    /// How much a unit push by each row changes its own function while the rows before it hold theirs at zero.
    pub pivots: Vec<T>,
}

/// `constant` plus the sum of each coefficient times its multiplier is zero.
struct Equation<T> {
    coefficients: BTreeMap<usize, T>,
    constant: T,
}

impl<T: Copy> ConstraintSet<T> {
    /// The pushes that make every function zero.
    pub fn solve<A: Arithmetic<Number = T>>(&self, arithmetic: &mut A) -> Solution<T> {
        self.cancel(arithmetic, self.rows.iter().map(|row| row.residual))
    }

    /// The pushes that would make the functions zero if they had these values.
    pub fn cancel<A: Arithmetic<Number = T>>(
        &self,
        arithmetic: &mut A,
        residuals: impl Iterator<Item = T>,
    ) -> Solution<T> {
        let pushes = self.pushes();
        let equation = |(row, constant): (&Row<T>, T)| {
            let mut coefficients: BTreeMap<usize, T> = BTreeMap::new();
            for (state, slope) in &row.gradient {
                for &(pusher, component) in pushes.get(state).into_iter().flatten() {
                    let coefficient = coefficients.entry(pusher).or_insert(A::ZERO);
                    *coefficient = arithmetic.add_product(*coefficient, *slope, component);
                }
            }
            Equation { coefficients, constant }
        };
        let equations = self.rows.iter().zip(residuals).map(equation).collect();
        eliminate(arithmetic, equations)
    }

    /// For each state that is pushed, the rows that push it, with their components.
    pub fn pushes(&self) -> FxHashMap<usize, Vec<(usize, T)>> {
        let mut pushes: FxHashMap<usize, Vec<(usize, T)>> = FxHashMap::default();
        for (index, row) in self.rows.iter().enumerate() {
            row.direction
                .iter()
                .for_each(|&(state, component)| pushes.entry(state).or_default().push((index, component)));
        }
        pushes
    }
}

impl ConstraintSet<f64> {
    /// Splits the gradient of another row into multiples of these, and a remainder. Returns the multiples, and how much
    /// of that row's response to itself they account for.
    pub fn decompose(&self, other: &Row<f64>) -> (Vec<f64>, f64) {
        let shares = self.cancel(&mut Floats, self.rows.iter().map(|row| -row.response_to(other))).multipliers;
        let explained = self.rows.iter().zip(&shares).map(|(row, share)| share * other.response_to(row)).sum();
        (shares, explained)
    }

    /// One Newton step toward zero for every row at once. It is left out if the rows do not determine it.
    pub fn enforce(&self, state: &mut [f64]) {
        let Solution { multipliers, .. } = self.solve(&mut Floats);
        if !multipliers.iter().all(|multiplier| multiplier.is_finite()) {
            return;
        }
        for (index, pushes) in self.pushes() {
            let changes = pushes.iter().map(|&(row, component)| multipliers[row] * component);
            let size = state[index].abs() + changes.clone().map(f64::abs).sum::<f64>();
            state[index] = unless_cancelled(changes.fold(state[index], |sum, change| sum + change), size);
        }
    }
}

/// Sparse Gaussian elimination, with the pivots on the diagonal. Expressions cannot be compared, so rows are never
/// exchanged, and need not be: the matrix of independent contacts is positive definite, and slides begin only where no pivot vanishes.
fn eliminate<A: Arithmetic>(arithmetic: &mut A, mut equations: Vec<Equation<A::Number>>) -> Solution<A::Number> {
    let mut pivots = Vec::with_capacity(equations.len());
    for index in 0..equations.len() {
        let (done, rest) = equations.split_at_mut(index + 1);
        let leader = &mut done[index];
        let pivot = leader.coefficients.remove(&index).unwrap_or(A::ZERO);
        pivots.push(pivot);
        for equation in rest {
            let Some(coefficient) = equation.coefficients.remove(&index) else { continue };
            let factor = arithmetic.minus_quotient(coefficient, pivot);
            for (&column, &entry) in &leader.coefficients {
                let target = equation.coefficients.entry(column).or_insert(A::ZERO);
                *target = arithmetic.add_product(*target, factor, entry);
            }
            equation.constant = arithmetic.add_product(equation.constant, factor, leader.constant);
        }
    }
    let mut multipliers = vec![A::ZERO; equations.len()];
    for (index, equation) in equations.iter().enumerate().rev() {
        let add = |sum, (&column, &entry): (&usize, _)| arithmetic.add_product(sum, entry, multipliers[column]);
        let remainder = equation.coefficients.iter().fold(equation.constant, add);
        multipliers[index] = arithmetic.minus_quotient(remainder, pivots[index]);
    }
    Solution { multipliers, pivots }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::super::InverseMass;
    use super::*;
    use crate::expr::{Graph, Program, Registers};

    /// Random contacts on coordinates with a full mass matrix, and the multipliers by a dense solve.
    fn contacts(seed: u64) -> (ConstraintSet<f64>, DVector<f64>) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, size) = (random.usize(1..5), 7);
        let mut matrix = |rows| DMatrix::from_fn(rows, size, |i, j| f64::from(i == j) + 0.3 * random.f64());
        let (root, normals, speeds) = (matrix(size), matrix(count), matrix(count).column(6).into_owned());
        let inverse = &root * root.transpose();
        let pattern = InverseMass { pattern: (0..size * size).map(|entry| [entry % size, entry / size]).collect() };
        let row = |index: usize| {
            let gradient: Vec<_> = normals.row(index).iter().copied().enumerate().collect();
            let mut direction = Vec::new();
            pattern.multiply(&mut Floats, inverse.iter().copied(), &gradient, &mut direction);
            Row { residual: speeds[index], gradient, direction }
        };
        let set = ConstraintSet { rows: (0..count).map(row).collect() };
        (set, (&normals * &inverse * normals.transpose()).lu().solve(&-speeds).unwrap())
    }

    #[test]
    fn floats_and_expressions_agree_with_a_dense_solve() {
        for (set, want) in (0..100).map(contacts) {
            let mut graph = Graph::new();
            let mut rows = Vec::new();
            for (input, row) in set.rows.iter().enumerate() {
                let [gradient, direction] = [&row.gradient, &row.direction]
                    .map(|vector| vector.iter().map(|&(state, value)| (state, graph.number(value))).collect());
                rows.push(Row { residual: graph.input(input), gradient, direction });
            }
            let symbolic = ConstraintSet { rows }.solve(&mut graph).multipliers;
            let residuals: Vec<f64> = set.rows.iter().map(|row| row.residual).collect();
            let program = Program::new(&graph, &symbolic);
            let evaluated = program.run(&residuals, &mut Registers::default()).outputs().collect();
            for got in [set.solve(&mut Floats).multipliers, evaluated] {
                assert!((DVector::from_vec(got) - &want).amax() < 1e-13);
            }
        }
    }

    #[test]
    fn a_dependent_row_has_no_pivot_and_moves_nothing() {
        let row = |scale: f64| Row { residual: 1.0, gradient: vec![(0, scale)], direction: vec![(0, scale)] };
        let (set, mut state) = (ConstraintSet { rows: vec![row(1.0), row(2.0)] }, [5.0]);
        set.enforce(&mut state);
        assert_eq!((set.solve(&mut Floats).pivots, state), (vec![1.0, 0.0], [5.0]));
    }
}
