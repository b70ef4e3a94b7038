//! What derivatives cost: `kepler-apsides` by its four initial values, beside a plain run.

use std::process::ExitCode;
use std::time::Instant;

use carom::{Integrator, ModelFile};

/// Central differences take eight runs.
const MOST_RUNS: f64 = 4.0;

/// These take some ten seconds, which outlasts a busy spell of the machine.
const ROUNDS: usize = 1000;

fn seconds(run: &mut Integrator, until: f64) -> carom::Result<f64> {
    run.reset()?;
    let start = Instant::now();
    run.run(until).map(|_| start.elapsed().as_secs_f64())
}

fn main() -> carom::Result<ExitCode> {
    let file = ModelFile::parse(include_str!("models/kepler-apsides.toml"))?;
    let mut runs = [file.compile()?, file.compile()?.differentiate_by(["x", "y", "vx", "vy"])?];
    let mut least = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        for (least, run) in least.iter_mut().zip(&mut runs) {
            *least = least.min(seconds(run, file.until()?)?);
        }
    }
    // The flow keeps volumes in phase space.
    let volume = runs[1].sensitivity().jacobian().determinant();
    assert!((volume - 1.0).abs() < 1e-6, "the Jacobian has the determinant {volume}");
    let [plain, differentiated] = least.map(|seconds| 1e3 * seconds);
    let ratio = differentiated / plain;
    println!("plain: {plain:.2} ms; with four derivatives: {differentiated:.2} ms, or {ratio:.2} times as long");
    Ok(ExitCode::from(u8::from(ratio > MOST_RUNS)))
}
