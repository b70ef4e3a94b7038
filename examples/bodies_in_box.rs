//! Gravitating bodies with drag, in a box whose walls reflect them.
//!
//! Options: `--setup random|sun-earth`, `--bodies N`, `--seed S`, `--drag K`, `--walls true|false`, `--out DIR`.

mod common;

use carom::{Bodies, Body, BodyIntegrator, Plot};
use common::bodies::random_vector;

pub(crate) const G: f64 = 1.0;
pub(crate) const LIMIT: f64 = 5.0;

pub(crate) fn sun_and_earth() -> Vec<Body<3>> {
    let sun = Body::at([0.0; 3]).velocity([0.0, -0.055, -0.018]).mass(100.0).id("sun");
    vec![sun, Body::at([4.0, 0.0, 0.0]).velocity([0.0, 5.5, 1.8]).id("earth")]
}

pub(crate) fn at_random(count: usize, seed: u64) -> Vec<Body<3>> {
    let random = &mut fastrand::Rng::with_seed(seed);
    let body = |_| {
        let mass = 12.0 * (0.5 + random.f64()) / count as f64;
        Body::at(random_vector(random, LIMIT)).velocity(random_vector(random, 1.2)).mass(mass)
    };
    (0..count).map(body).collect()
}

/// Drag makes pairs spiral in, which a `softening` length keeps from ending in a singularity.
pub(crate) fn system(start: Vec<Body<3>>, softening: f64, drag: f64, has_walls: bool) -> Bodies<3> {
    let mut bodies = Bodies::new();
    bodies.extend(start);
    bodies.pair_force(|a, b| {
        let d = b.position() - a.position();
        G * a.mass() * b.mass() * (d.norm_squared() + softening * softening).pow(-1.5) * d
    });
    bodies.force(|body| -drag * body.velocity());
    if has_walls {
        bodies.walls("wall", [-LIMIT; 3], [LIMIT; 3], 1.0);
    }
    bodies
}

pub(crate) fn energy(group: &BodyIntegrator<3>, softening: f64) -> f64 {
    common::bodies::energy(group, |masses, distance| -G * masses / distance.hypot(softening))
}

#[derive(clap::Args)]
struct Own {
    /// Where the bodies start
    #[arg(long, default_value = "random", value_parser = ["random", "sun-earth"])]
    setup: String,

    /// The coefficient of drag
    #[arg(long, value_name = "K", default_value_t = 0.0)]
    drag: f64,

    /// Whether the box has walls
    #[arg(long, default_value_t = true, action = clap::ArgAction::Set)]
    walls: bool,
}

fn main() -> common::Result {
    let (options, count, seed) = common::bodies::options::<Own>(8);
    let &Own { ref setup, drag, walls } = &options.own.more;
    let (start, softening) = if setup == "random" { (at_random(count, seed), 0.2) } else { (sun_and_earth(), 0.0) };
    let mut bodies = system(start, softening, drag, walls).compile()?;
    bodies.record();
    let (initial, mut hits) = (energy(&bodies, softening), Vec::new());
    let outcome = bodies.run_with(20.0, |hit, bodies| hits.push((hit.time(), bodies.position(hit.bodies()[0]))))?;

    println!("{outcome} at t = {}, after {} steps and {} wall hits", bodies.time(), bodies.steps(), hits.len());
    println!(
        "relative change of energy, with drag {drag}: {:.1e}",
        (energy(&bodies, softening) - initial) / initial.abs()
    );
    let figure = Plot::bodies(bodies.tracks()).timed_points("wall hit", hits).title("Gravitating bodies in a box");
    options.save_figures("bodies_in_box", &figure)
}
