//! Two periodic orbits, on which the error is the distance from the start after whole periods.

use std::f64::consts::TAU;
use std::hint::black_box;
use std::time::{Duration, Instant};

use carom::ode_solvers::{Dop853, OutputType, System, Vector4};
use carom::{ClosureModel, Settings};

pub type State = Vector4<f64>;

pub trait Orbit: System<f64, State> + Copy {
    const NAME: &str;
    const START: [f64; 4];
    const DURATION: f64;

    fn error(end: &[f64]) -> f64 {
        (State::from_column_slice(end) - State::from(Self::START)).norm()
    }

    /// The error of a run by carom's Runge-Kutta, set-up included.
    fn by_closures(self, settings: Settings) -> f64 {
        let model = ClosureModel::from_ode_solvers(black_box(State::from(Self::START)), self);
        let mut orbit = model.compile_with(settings).unwrap();
        orbit.run(Self::DURATION).unwrap();
        Self::error(orbit.state())
    }

    /// The error of a run by the `Dop853` of `ode_solvers`, with sparse output.
    fn by_ode_solvers(self, tolerance: f64) -> f64 {
        let start = black_box(State::from(Self::START));
        let mut solver = Dop853::new(self, 0.0, Self::DURATION, Self::DURATION, start, tolerance, tolerance);
        solver.set_output(OutputType::Sparse);
        solver.integrate().unwrap();
        Self::error(solver.y_out().last().unwrap().as_slice())
    }
}

/// A satellite of the Earth and the Moon, in their rotating frame.
#[derive(Clone, Copy)]
pub struct Arenstorf;

/// The Moon's share of the mass.
pub const MU: f64 = 0.012277471;

impl Orbit for Arenstorf {
    const NAME: &str = "Arenstorf, one period";
    const START: [f64; 4] = [0.994, 0.0, 0.0, -2.001_585_106_379_082_4];
    const DURATION: f64 = 17.065_216_560_157_964;
}

impl System<f64, State> for Arenstorf {
    fn system(&self, _t: f64, state: &State, rates: &mut State) {
        let [x, y, vx, vy] = (*state).into();
        let earth = (1.0 - MU) * inverse_cube(x + MU, y);
        let moon = MU * inverse_cube(x - 1.0 + MU, y);
        let ax = x + 2.0 * vy - earth * (x + MU) - moon * (x - 1.0 + MU);
        *rates = State::new(vx, vy, ax, y - 2.0 * vx - (earth + moon) * y);
    }
}

#[derive(Clone, Copy)]
pub struct Kepler;

impl Orbit for Kepler {
    const NAME: &str = "Kepler, 100 orbits of eccentricity 0.5";
    const START: [f64; 4] = [0.5, 0.0, 0.0, 1.732_050_807_568_877_2];
    const DURATION: f64 = 100.0 * TAU;
}

impl System<f64, State> for Kepler {
    fn system(&self, _t: f64, state: &State, rates: &mut State) {
        let [x, y, vx, vy] = (*state).into();
        let pull = inverse_cube(x, y);
        *rates = State::new(vx, vy, -pull * x, -pull * y);
    }
}

fn inverse_cube(x: f64, y: f64) -> f64 {
    let square = x * x + y * y;
    1.0 / (square * square.sqrt())
}

/// The least time of many runs, in seconds, which other load on the machine disturbs least.
pub fn least_time(mut run: impl FnMut() -> f64) -> f64 {
    let (begun, mut least) = (Instant::now(), Duration::MAX);
    while begun.elapsed() < Duration::from_millis(200) {
        let start = Instant::now();
        black_box(run());
        least = least.min(start.elapsed());
    }
    least.as_secs_f64()
}
