//! The simplest passive walker: its gait, the Floquet multipliers of that, and the slope at which it begins to limp.
//!
//! The model is from Garcia, Chatterjee, Ruina and Coleman, Journal of Biomechanical Engineering 120 (1998).

mod common;

use carom::math::{cos, sin};
use carom::nalgebra::{DMatrix, DVector};
use carom::{Event, Integrator, Model, Next, Plot};

/// The angle of the stance leg and its rate, just after a heel strike, decide the whole next stride.
const SECTION: [&str; 2] = ["theta0", "omega0"];

fn walker() -> carom::Result<Integrator> {
    let mut model = Model::new();
    let (slope, [theta0, omega0]) = (model.param("slope", 0.0), SECTION.map(|name| model.param(name, 0.0)));
    let (theta, omega) = (model.state("theta", theta0), model.state("omega", omega0));
    let (phi, psi) = (model.state("phi", 2.0 * theta0), model.state("psi", (1.0 - cos(2.0 * theta0)) * omega0));
    model.rate(theta, omega);
    model.rate(omega, sin(theta - slope));
    model.rate(phi, psi);
    model.rate(psi, sin(theta - slope) + (omega * omega - cos(theta - slope)) * sin(phi));
    // The swing foot also scuffs the ground as it passes the other, which does not count.
    let (strike, share) = (Event::rising(phi - 2.0 * theta).when(theta.less_than(-0.05)), cos(2.0 * theta));
    let strike = strike.set(theta, -theta).set(phi, -2.0 * theta).set(omega, &share * omega);
    model.add("heel strike", strike.set(psi, &share * (1.0 - &share) * omega));
    model.compile()?.differentiate_by(SECTION)
}

/// Where one stride leads, and the Jacobian of that map.
fn stride(walker: &mut Integrator, start: &[f64]) -> common::least_squares::Residuals {
    walker.reset().ok()?;
    SECTION.iter().zip(start).try_for_each(|(&name, &value)| walker.set_param(name, value)).ok()?;
    let Ok(Next::Hit(hit)) = walker.next_event(10.0) else { return None };
    Some((DVector::from_row_slice(&hit.state()[..2]), hit.sensitivity().jacobian().rows(0, 2).into()))
}

/// Brings a guess to the gait on a slope. Gives the least real part of its multipliers.
fn find_gait(walker: &mut Integrator, slope: f64, gait: &mut [f64; 2]) -> common::Result<f64> {
    walker.reset().and_then(|()| walker.set_param("slope", slope))?;
    (*gait, _) = common::least_squares::solve(*gait, |start| {
        let (end, jacobian) = stride(walker, start)?;
        Some((end - DVector::from_row_slice(start), jacobian - DMatrix::identity(2, 2)))
    })?;
    let multipliers = stride(walker, gait).ok_or("the walker falls")?.1.complex_eigenvalues();
    println!("slope {slope:.6}: gait {gait:.6?}, multipliers {:.4} and {:.4}", multipliers[0], multipliers[1]);
    Ok(multipliers[0].re.min(multipliers[1].re))
}

fn main() -> common::Result {
    let options = common::options();
    let (mut walker, mut gait) = (walker()?, [0.23, -0.22]);
    // The period doubles where a multiplier passes -1. The secant method finds that slope.
    let [mut last, mut next] = [[0.014, 0.0], [0.016, 0.0]];
    last[1] = 1.0 + find_gait(&mut walker, last[0], &mut gait)?;
    while (next[0] - last[0]).abs() > 1e-7 {
        next[1] = 1.0 + find_gait(&mut walker, next[0], &mut gait)?;
        (last, next) = (next, [next[0] - next[1] * (next[0] - last[0]) / (next[1] - last[1]), 0.0]);
    }
    println!("the period doubles at a slope of {:.5}", next[0]);

    walker.reset()?;
    walker.record();
    walker.run(12.0)?;
    let figure = Plot::series(walker.trajectory(), ["theta", "phi"]).title("The gait that is about to limp");
    options.save("walker.png", |path| figure.save(path))
}
