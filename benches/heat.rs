//! How the time and the memory of a stiff run grow with its size: heat in a rod of 2,000 cells, and of 20,000.

use std::f64::consts::PI;
use std::process::ExitCode;
use std::time::Instant;

use carom::{Expr, Model, Var};

/// Ten times the cells may take this many times the time and the memory.
const MOST_GROWTH: f64 = 15.0;
const ROUNDS: usize = 7;

/// Builds, compiles and runs the model at default settings, and checks it against the decay of its one mode.
fn cool(cells: usize) -> carom::Result<()> {
    let (spacing, until) = (1.0 / (cells + 1) as f64, 0.5);
    let shape = |cell: usize| (PI * spacing * (cell + 1) as f64).sin();
    let mut model = Model::new();
    let rod: Vec<Var> = (0..cells).map(|cell| model.state(format!("u{cell}"), shape(cell))).collect();
    let at = |cell: usize| rod.get(cell).map_or(0.into(), Expr::from);
    for (cell, &heat) in rod.iter().enumerate() {
        model.rate(heat, (at(cell.wrapping_sub(1)) - 2.0 * heat + at(cell + 1)) / (spacing * spacing));
    }
    let mut run = model.compile()?;
    run.run(until)?;
    let decay = (-until * (2.0 * (0.5 * PI * spacing).sin() / spacing).powi(2)).exp();
    let error = run[cells / 2] / (decay * shape(cells / 2)) - 1.0;
    assert!(error.abs() < 1e-8, "{cells} cells are off by {error:e}");
    Ok(())
}

/// The least seconds of several rounds, and the most megabytes in use.
fn measure(cells: usize) -> [f64; 2] {
    let mut seconds = f64::INFINITY;
    let memory = allocation_counter::measure(|| {
        for _ in 0..ROUNDS {
            let start = Instant::now();
            cool(cells).expect("the run finishes");
            seconds = seconds.min(start.elapsed().as_secs_f64());
        }
    });
    let megabytes = memory.bytes_max as f64 / 1e6;
    println!("{cells:>6} cells: {seconds:.3} s, {megabytes:.1} MB");
    [seconds, megabytes]
}

fn main() -> ExitCode {
    let [small, large] = [2_000, 20_000].map(measure);
    let [time, memory] = [0, 1].map(|part| large[part] / small[part]);
    println!("ten times the cells: {time:.1} times the time, {memory:.1} times the memory; the limit is {MOST_GROWTH}");
    ExitCode::from(u8::from(time.max(memory) > MOST_GROWTH))
}
