//! A gas of hard discs in a box. Between collisions each disc is integrated by itself.
//!
//! Options: `--bodies N`, `--seed S`, `--restitution E`, `--out DIR`.

mod common;

use carom::{Bodies, Body, Plot};
use common::bodies::{kinetic_energy, random_vector};

/// Discs of diameter 1 on a shaken lattice, covering 30% of the box.
pub(crate) fn gas(count: usize, seed: u64, restitution: f64) -> Bodies<2> {
    const SPACING: f64 = 1.6;
    let (mut random, columns) = (fastrand::Rng::with_seed(seed), (count as f64).sqrt().ceil() as usize);
    let mut discs = Bodies::new();
    for index in 0..count {
        let site = [index % columns, index / columns].map(|place| SPACING * (place as f64 + 0.5));
        let position = random_vector(&mut random, 0.25) + carom::nalgebra::Vector2::from(site);
        discs.add(Body::at(position).velocity(random_vector(&mut random, 1.0)).radius(0.5));
    }
    discs.walls("wall", [0.0; 2], [SPACING * columns as f64; 2], 1.0);
    discs.collisions("collision", restitution);
    discs
}

#[derive(clap::Args)]
struct Own {
    /// The share of the normal speed that a collision returns
    #[arg(long, value_name = "E", default_value_t = 1.0)]
    restitution: f64,
}

fn main() -> common::Result {
    let (options, count, seed) = common::bodies::options::<Own>(200);
    let mut discs = gas(count, seed, options.own.more.restitution).compile()?;
    discs.record();
    let start = kinetic_energy(&discs);
    let outcome = discs.run(20.0)?;

    println!("{outcome} at t = {}", discs.time());
    println!("{} collisions, {} wall hits", discs.count("collision"), discs.count("wall"));
    println!("relative change of energy: {:.1e}", kinetic_energy(&discs) / start - 1.0);
    options.save_figures("hard_discs", &Plot::bodies(discs.tracks()).title(format!("{count} hard discs")))
}
