//! How the cost of many bodies grows with their number: `cargo bench --bench bodies [NAME...]`.
//!
//! The systems are those of the examples, and of [`systems`]. Every measurement runs in a process of its own, so that its peak memory is
//! its own. Sizes take turns, the best of each is shown, and growth in time is the median over the turns, so that a
//! busy machine treats them alike.

#![allow(dead_code, clippy::duplicate_mod, reason = "the examples are compiled whole, for their systems")]

#[path = "../examples/attractor/main.rs"]
mod attractor;
#[path = "../examples/bodies_in_box.rs"]
mod bodies_in_box;
#[path = "../examples/boids.rs"]
mod boids;
#[path = "../examples/hard_discs.rs"]
mod hard_discs;
mod systems;

use std::process::Command;
use std::time::Instant;

use carom::{Bodies, BodyIntegrator, Budget, ErrorKind};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 5;

/// A name, what is counted, the two sizes, and the most that the time for each may grow.
const SYSTEMS: [(&str, &str, [usize; 2], f64); 6] = [
    ("discs", "collision", [1000, 10_000], 1.5),
    ("attractor", "event", [1000, 10_000], 1.5),
    ("boids", "event", [1000, 10_000], 1.5),
    ("gravity", "step", [25, 250], 100.0),
    ("asteroids", "step", [1000, 10_000], 15.0),
    ("atoms", "step", [1000, 10_000], 15.0),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, system, count] = &arguments[..]
        && flag == "--one"
    {
        println!("{}", measure(system, count.parse()?)?.map(|figure| figure.to_string()).join(" "));
        return Ok(());
    }
    let is_wanted = |system: &str| arguments.is_empty() || arguments.iter().any(|name| name == system);
    is_wanted("planets").then(planets).transpose()?;
    is_wanted("planet").then(planet).transpose()?;
    for (system, unit, sizes, most) in SYSTEMS.into_iter().filter(|system| is_wanted(system.0)) {
        let (mut best, mut times) = ([[f64::INFINITY; 3]; 2], Vec::new());
        for size in (0..2 * ROUNDS).map(|turn| turn % 2) {
            let output =
                Command::new(std::env::current_exe()?).args(["--one", system, &sizes[size].to_string()]).output()?;
            if !output.status.success() {
                return Err(String::from_utf8(output.stderr)?.into());
            }
            let text = String::from_utf8(output.stdout)?;
            let figures = text.split_whitespace().map(str::parse).collect::<std::result::Result<Vec<f64>, _>>()?;
            best[size].iter_mut().zip(&figures).for_each(|(best, &figure)| *best = best.min(figure));
            times.push(figures[0]);
        }
        for (count, [each, compile, bytes]) in sizes.into_iter().zip(best) {
            let (micros, rate, millis, megabytes) = (1e6 * each, each.recip(), 1e3 * compile, bytes / 1e6);
            print!("{system:9} {count:6}: {micros:9.2} us per {unit} ({rate:.0} a second), ");
            println!("compiled in {millis:.1} ms, {megabytes:.1} MB");
        }
        let mut ratios: Vec<f64> = times.chunks(2).map(|turn| turn[1] / turn[0]).collect();
        ratios.sort_by(f64::total_cmp);
        println!("{system:9} growth: time per {unit} {:.2}x (target {most}x)\n", ratios[ROUNDS / 2]);
    }
    Ok(())
}

/// The seconds for each thing counted, the seconds to compile, and the bytes that the run added to the peak.
fn measure(system: &str, count: usize) -> Result<[f64; 3]> {
    // A first, small run brings the code into memory. What it frees is used again, so a tiny system adds nothing.
    run(system, 36.min(count / 2))?;
    let before = peak_memory();
    let [mut each, compile] = run(system, count)?;
    let bytes = peak_memory() - before;
    // Every size takes about as long, or the best of the short runs would be the luckier.
    let runs = if ["gravity", "asteroids", "atoms"].contains(&system) { 1 } else { (10_000 / count).max(1) };
    for _ in 1..runs {
        each += run(system, count)?[0];
    }
    Ok([each / runs as f64, compile, bytes])
}

fn run(system: &str, count: usize) -> Result<[f64; 2]> {
    let events = |group: &BodyIntegrator<2>, names: &[&str]| names.iter().map(|&name| group.count(name)).sum::<u64>();
    let clock = Instant::now();
    let compile;
    let counted = match system {
        "discs" => {
            let mut discs = hard_discs::gas(count, 1, 1.0).compile()?;
            compile = clock.elapsed();
            discs.run(20.0)?;
            discs.count("collision")
        }
        "attractor" => {
            let mut balls = attractor::system(attractor::scattered(count, 1)).compile()?;
            compile = clock.elapsed();
            balls.run(300.0)?;
            balls.count("cap")
        }
        "boids" => {
            let mut school = boids::School::new(count, 1)?;
            compile = clock.elapsed();
            school.swim(10.0)?;
            events(&school.fish, &["decision", "top speed", "edge", "too close"])
        }
        "gravity" => {
            return time_steps(
                &bodies_in_box::system(bodies_in_box::at_random(count, 1), 0.2, 0.0, true),
                1_000_000 / count.pow(2),
            );
        }
        "asteroids" => return time_steps(&systems::asteroids(count), 30_000 / count),
        "atoms" => return time_steps(&systems::atoms(count), 30_000 / count),
        _ => return Err(format!("there is no system `{system}`").into()),
    };
    Ok([(clock.elapsed() - compile).as_secs_f64() / counted as f64, compile.as_secs_f64()])
}

/// The first step, which is the first to touch the memory, is not timed.
fn time_steps<const D: usize>(bodies: &Bodies<D>, steps: usize) -> Result<[f64; 2]> {
    let clock = Instant::now();
    let mut bodies = bodies.compile()?;
    let compile = clock.elapsed();
    bodies.run(0.0)?;
    bodies.set_budget(Budget::new().steps(steps.clamp(3, 1600) as u64));
    let (clock, steps_before) = (Instant::now(), bodies.steps());
    match bodies.run(1e9) {
        Err(error) if error.kind() == ErrorKind::Budget => {}
        other => return Err(format!("the run ended early: {other:?}").into()),
    }
    Ok([clock.elapsed().as_secs_f64() / (bodies.steps() - steps_before) as f64, compile.as_secs_f64()])
}

/// The least seconds of two runs, which take turns.
fn side_by_side(runs: [&mut dyn FnMut() -> carom::Result<f64>; 2]) -> Result<[f64; 2]> {
    let mut best = [f64::INFINITY; 2];
    for turn in 0..2 * ROUNDS {
        best[turn % 2] = best[turn % 2].min(runs[turn % 2]()?);
    }
    Ok(best)
}

fn seconds(run: impl FnOnce() -> carom::Result<carom::Outcome>) -> carom::Result<f64> {
    let clock = Instant::now();
    run().map(|_| clock.elapsed().as_secs_f64())
}

/// A sun and five planets, as bodies and as a model.
fn planets() -> Result<()> {
    let (bodies, model) = (systems::planets(5).compile()?, systems::planets_as_model(5).compile()?);
    let [ours, plain] =
        side_by_side([&mut || seconds(|| bodies.clone().run(1e4)), &mut || seconds(|| model.clone().run(1e4))])?;
    println!("planets: {ours:.4} s as bodies, {plain:.4} s as a model, {:.2}x (target 1.3x)\n", ours / plain);
    Ok(())
}

/// A ring, with its planet as a body and as a surface.
fn planet() -> Result<()> {
    let run = |is_body: bool| seconds(|| systems::ring(10_000, is_body).compile()?.run(0.29));
    let [body, surface] = side_by_side([&mut || run(true), &mut || run(false)])?;
    println!("planet: {body:.3} s as a body, {surface:.3} s as a surface, {:.2}x\n", body / surface);
    Ok(())
}

/// In bytes. NaN where there is no `/proc`.
fn peak_memory() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    1024.0 * kilobytes.unwrap_or(f64::NAN)
}
