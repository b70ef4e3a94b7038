//! Debris on crossing orbits around a planet. Pieces that touch merge, and those that fall are swallowed.
//!
//! Options: `--bodies N`, `--seed S`, `--out DIR`.

mod common;

use std::f64::consts::TAU;

use carom::nalgebra::Vector2;
use carom::{Bodies, Body, BodyIntegrator, ErrorKind, Plot};
use common::bodies::random_vector;

/// A planet of mass and radius 1, and debris that feels its gravity and has none of its own.
fn system(count: usize, seed: u64) -> Bodies<2> {
    /// Steps of this share of a turn keep the pieces apart.
    const GOLDEN: f64 = 0.381_966_011_250_105;
    let (mut random, mut bodies) = (fastrand::Rng::with_seed(seed), Bodies::new());
    bodies.add(Body::at([0.0, 0.0]).radius(1.0).id("planet").fixed());
    for piece in 0..count {
        let (distance, angle) = ((2.0 + 14.0 * piece as f64 / count as f64).sqrt(), TAU * GOLDEN * piece as f64);
        let velocity = (Vector2::new(-angle.sin(), angle.cos()) + random_vector(&mut random, 0.15)) / distance.sqrt();
        let place = distance * Vector2::new(angle.cos(), angle.sin());
        bodies.add(Body::at(place).velocity(velocity).radius(0.5 / (count as f64).sqrt()).mass(1e-6).test_particle());
    }
    bodies.pair_force(|a, b| {
        let offset = b.position() - a.position();
        a.mass() * b.mass() * offset.norm_squared().pow(-1.5) * offset
    });
    bodies.collisions("touch", 0.8);
    bodies
}

fn mass(group: &BodyIntegrator<2>) -> f64 {
    group.present().map(|body| group.mass(body)).sum()
}

fn main() -> common::Result {
    let (options, count, seed) = common::bodies::options::<common::NoMore>(400);
    let mut debris = system(count, seed).compile()?;
    debris.record();
    let (start, mut falls) = (mass(&debris), 0);
    let outcome = debris.run_with(60.0, |hit, debris| {
        let &[a, b] = hit.bodies() else { return Ok(()) };
        match debris.merge(a, b) {
            // With a third piece in the way there is no room to merge, and the two bounce.
            Err(error) if error.kind() == ErrorKind::Penetration => Ok(()),
            merged => merged.map(|kept| falls += u32::from(debris.id(kept) == "planet")),
        }
    })?;

    let left = debris.present().count() - 1;
    println!("{outcome} at t = {}: {count} pieces have become {left}, and {falls} have fallen", debris.time());
    println!("relative change of mass: {:.1e}", mass(&debris) / start - 1.0);
    options.save_figures(
        "debris",
        &Plot::bodies(debris.tracks()).title(format!("{count} pieces of debris merge into {left}")),
    )
}
