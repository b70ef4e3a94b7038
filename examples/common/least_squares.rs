//! Hands a function with its Jacobian to the `levenberg-marquardt` crate.

use carom::nalgebra::{DMatrix, DVector, Dyn, Owned};
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};

/// Some residuals, and their derivatives by the unknowns. None where there are none.
pub type Residuals = Option<(DVector<f64>, DMatrix<f64>)>;

struct Problem<F> {
    function: F,
    unknowns: DVector<f64>,
    latest: Residuals,
}

impl<F: FnMut(&[f64]) -> Residuals> LeastSquaresProblem<f64, Dyn, Dyn> for Problem<F> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, unknowns: &DVector<f64>) {
        (self.unknowns, self.latest) = (unknowns.clone(), (self.function)(unknowns.as_slice()));
    }

    fn params(&self) -> DVector<f64> {
        self.unknowns.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some(self.latest.as_ref()?.0.clone())
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        Some(self.latest.as_ref()?.1.clone())
    }
}

/// The unknowns with the least sum of squares, from a guess, and the number of evaluations that it took.
pub fn solve<const N: usize>(
    guess: [f64; N],
    mut function: impl FnMut(&[f64]) -> Residuals,
) -> super::Result<([f64; N], usize)> {
    let problem = Problem { latest: function(&guess), function, unknowns: DVector::from_row_slice(&guess) };
    let (problem, report) = LevenbergMarquardt::new().minimize(problem);
    match report.termination.was_successful() {
        true => Ok((std::array::from_fn(|index| problem.unknowns[index]), report.number_of_evaluations)),
        false => Err(format!("the optimiser gave up: {:?}", report.termination).into()),
    }
}
