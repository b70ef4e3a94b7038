//! How long a chain of ten links takes to compile, from its energies and with a wall at its tip.

use std::process::ExitCode;
use std::time::Instant;

use carom::math::{cos, sin};
use carom::{Expr, Mechanism, Model, Surface, Var};

const LINKS: usize = 10;
const MOST_SECONDS: f64 = 0.1;
const ROUNDS: usize = 7;

fn chain() -> Model {
    let mut model = Model::new();
    let angles: Vec<Var> = (0..LINKS).map(|link| model.state(format!("angle {link}"), 1.0)).collect();
    let spins: Vec<Var> = (0..LINKS).map(|link| model.state(format!("spin {link}"), 0.0)).collect();
    let [mut x, mut y, mut vx, mut vy, mut kinetic, mut potential] = [0; 6].map(Expr::from);
    for (&angle, &spin) in angles.iter().zip(&spins) {
        (x, y, vx, vy) = (x + sin(angle), y - cos(angle), vx + cos(angle) * spin, vy + sin(angle) * spin);
        kinetic += 0.5 * (vx.powi(2) + vy.powi(2));
        potential += 9.8 * &y;
    }
    model.mechanism(Mechanism::with_kinetic(angles.clone(), spins.clone(), &kinetic).potential(&potential));
    model.add("wall", Surface::new(x + 1.0, angles, spins));
    model.output("energy", kinetic + potential);
    model
}

fn main() -> carom::Result<ExitCode> {
    let mut seconds = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        drop(chain().compile()?);
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    let mut run = chain().compile()?;
    let (energy, start) = (run.output("energy"), Instant::now());
    run.run(5.0)?;
    println!("{LINKS} links compile in {seconds:.4} s; the limit is {MOST_SECONDS}");
    let drift = run.output("energy") / energy - 1.0;
    println!(
        "{} steps and {} impacts take {:.1?}, and change the energy by {drift:.0e}",
        run.steps(),
        run.count("wall"),
        start.elapsed()
    );
    Ok(ExitCode::from(u8::from(seconds > MOST_SECONDS)))
}
