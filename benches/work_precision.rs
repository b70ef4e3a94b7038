//! Measures error against time for each method, and draws `docs/images/work_precision.png`.

mod orbits;

use std::error::Error;

use carom::{Expr, Model, Plot, Settings};
use orbits::{Arenstorf, Kepler, MU, Orbit, least_time};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The accelerations, from the position and the velocity.
type Forces = fn([Expr; 4]) -> [Expr; 2];

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/images/work_precision.png");
const TOLERANCES: [f64; 9] = [1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15];

/// Each point is timed in every round, so that a busy spell of the machine bends no curve.
const ROUNDS: usize = 6;

const METHODS: [&str; 3] = ["carom, Taylor", "carom, DOP853", "ode_solvers"];

fn main() -> Result {
    let left = figure(Arenstorf::NAME, &measure(Arenstorf, arenstorf)?);
    left.beside(figure(Kepler::NAME, &measure(Kepler, kepler)?)).save(PATH)?;
    println!("wrote {PATH}");
    Ok(())
}

fn inverse_cube(x: &Expr, y: &Expr) -> Expr {
    (x * x + y * y).pow(-1.5)
}

fn arenstorf([x, y, vx, vy]: [Expr; 4]) -> [Expr; 2] {
    let (from_earth, from_moon) = (&x + MU, &x - 1.0 + MU);
    let (earth, moon) = ((1.0 - MU) * inverse_cube(&from_earth, &y), MU * inverse_cube(&from_moon, &y));
    [x + 2.0 * vy - &earth * from_earth - &moon * from_moon, &y - 2.0 * vx - (earth + moon) * &y]
}

fn kepler([x, y, ..]: [Expr; 4]) -> [Expr; 2] {
    let pull = -inverse_cube(&x, &y);
    [&pull * x, pull * y]
}

/// For each of the methods, the time in milliseconds and the error at each tolerance.
fn measure<O: Orbit>(orbit: O, forces: Forces) -> Result<[Vec<(f64, f64)>; 3]> {
    let mut model = Model::new();
    let states = model.states([0, 1, 2, 3].map(|i| (["x", "y", "vx", "vy"][i], O::START[i])));
    let [ax, ay] = forces(states.map(Expr::from));
    for (state, rate) in states.into_iter().zip([states[2].into(), states[3].into(), ax, ay]) {
        model.rate(state, rate);
    }
    println!("{}", O::NAME);
    let mut curves = [(); 3].map(|()| vec![(f64::INFINITY, 0.0); TOLERANCES.len()]);
    for (point, tolerance) in (0..ROUNDS).flat_map(|_| TOLERANCES.into_iter().enumerate()) {
        let settings = Settings::new().tolerance(tolerance);
        let mut taylor = model.compile_with(settings)?;
        let runs: [&mut dyn FnMut() -> f64; 3] = [
            &mut || taylor.reset().and_then(|()| taylor.run(O::DURATION)).map(|_| O::error(taylor.state())).unwrap(),
            &mut || orbit.by_closures(settings),
            &mut || orbit.by_ode_solvers(tolerance),
        ];
        for (run, curve) in runs.into_iter().zip(&mut curves) {
            let error = run();
            curve[point] = (curve[point].0.min(1e3 * least_time(run)), error);
        }
    }
    for (curve, name) in curves.iter().zip(METHODS) {
        for (tolerance, (time, error)) in TOLERANCES.iter().zip(curve) {
            println!("  {name:20} at {tolerance:5.0e}: {time:7.3} ms, error {error:.1e}");
        }
    }
    Ok(curves)
}

fn figure(title: &str, curves: &[Vec<(f64, f64)>; 3]) -> Plot<'static> {
    let frame = Plot::new().log_x().log_y().labels("time (ms)", "error at the end").title(title);
    curves.iter().zip(METHODS).fold(frame, |frame, (curve, name)| frame.line(name, curve).marker_size(5.0))
}
