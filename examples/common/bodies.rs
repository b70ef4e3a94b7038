//! What the examples with many bodies share.

use carom::BodyIntegrator;
use carom::nalgebra::SVector;
use clap::{Args, Parser};
use fastrand::Rng;

use super::Options;

#[derive(Args)]
pub struct Group<Own: Args> {
    /// The number of bodies
    // The library has its own limit, but the list of bodies is made before it can see them.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    bodies: Option<u32>,

    /// The seed of their random start
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,

    #[command(flatten)]
    pub more: Own,
}

/// The options, the number of bodies and the seed.
pub fn options<Own: Args>(default_count: u32) -> (Options<Group<Own>>, usize, u64) {
    let options = Options::<Group<Own>>::parse();
    let (count, seed) = (options.own.bodies.unwrap_or(default_count), options.own.seed);
    (options, count as usize, seed)
}

/// Uniform between `-limit` and `limit` on each axis.
pub fn random_vector<const D: usize>(random: &mut Rng, limit: f64) -> SVector<f64, D> {
    SVector::from_fn(|_, _| limit * (2.0 * random.f64() - 1.0))
}

pub fn kinetic_energy<const D: usize>(group: &BodyIntegrator<D>) -> f64 {
    group.indices().map(|body| 0.5 * group.mass(body) * group.velocity(body).norm_squared()).sum()
}

/// The kinetic energy, and for each pair a `potential` of the product of their masses and their distance.
pub fn energy<const D: usize>(group: &BodyIntegrator<D>, potential: impl Fn(f64, f64) -> f64) -> f64 {
    let pairs = group.indices().flat_map(|a| (0..a).map(move |b| (a, b)));
    let of_pair = |(a, b)| potential(group.mass(a) * group.mass(b), (group.position(a) - group.position(b)).norm());
    kinetic_energy(group) + pairs.map(of_pair).sum::<f64>()
}
