//! Gravity that turns into a repulsion within a threshold. The force jumps there, so each pair carries a switch.
//!
//! Options: `--bodies N`, `--seed S`, `--strength F` (negative pulls inward), `--out DIR`.

mod common;

use carom::math::if_else;
use carom::nalgebra::Vector3;
use carom::{Bodies, Body, BodyIntegrator, ChangeKind, Plot};
use common::bodies::random_vector;

pub(crate) const G: f64 = 2.0;
pub(crate) const THRESHOLD: f64 = 1.0;

pub(crate) fn system(start: impl IntoIterator<Item = Body<3>>, strength: f64) -> Bodies<3> {
    let mut bodies = Bodies::new();
    bodies.extend(start);
    bodies.pair_force(|a, b| {
        let d = b.position() - a.position();
        let squared = d.norm_squared();
        let (repulsion, gravity) = (-strength / (1.0 + &squared), G * a.mass() * b.mass() / &squared);
        if_else(squared.less_than(THRESHOLD * THRESHOLD), repulsion, gravity) * d.normalize()
    });
    bodies
}

/// A slow cloud, which stays bound.
pub(crate) fn cloud(count: usize, seed: u64) -> impl Iterator<Item = Body<3>> {
    let (mut random, size) = (fastrand::Rng::with_seed(seed), (count as f64).cbrt());
    (0..count).map(move |_| Body::at(random_vector(&mut random, size)).velocity(random_vector(&mut random, 0.2)))
}

pub(crate) fn energy(group: &BodyIntegrator<3>, strength: f64) -> f64 {
    common::bodies::energy(group, |masses, d| match d < THRESHOLD {
        true => -G * masses / THRESHOLD + strength * (THRESHOLD.atan() - d.atan()),
        false => -G * masses / d,
    })
}

pub(crate) fn momentum(group: &BodyIntegrator<3>) -> Vector3<f64> {
    group.indices().map(|body| group.mass(body) * group.velocity(body)).sum()
}

#[derive(clap::Args)]
struct Own {
    /// The strength of the repulsion
    #[arg(long, value_name = "F", default_value_t = 3.0, allow_hyphen_values = true)]
    strength: f64,
}

fn main() -> common::Result {
    let (options, count, seed) = common::bodies::options::<Own>(12);
    let strength = options.own.more.strength;
    let mut bodies = system(cloud(count, seed), strength).compile()?;
    bodies.record();
    let (initial_energy, initial_momentum) = (energy(&bodies, strength), momentum(&bodies));
    let outcome = bodies.run(20.0)?;

    println!("{outcome} at t = {}, after {} switches", bodies.time(), bodies.change_count(ChangeKind::Switched));
    println!("relative change of energy: {:.1e}", energy(&bodies, strength) / initial_energy - 1.0);
    println!("change of momentum: {:.1e}", (momentum(&bodies) - initial_momentum).norm());
    options.save_figures("repulsion", &Plot::bodies(bodies.tracks()).title("Gravity with a short-range repulsion"))
}
