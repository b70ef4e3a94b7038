//! What the examples with many bodies share.

use carom::BodyIntegrator;
use carom::nalgebra::SVector;
use fastrand::Rng;

use super::{Result, option};

/// The values of `--bodies N` and `--seed S`.
pub fn count_and_seed(default_count: usize) -> Result<(usize, u64)> {
    /// The library has its own limit, but the list of bodies is made before it can see them.
    const MOST_BODIES: usize = 10_000_000;
    match option("--bodies", default_count)? {
        count @ 1..=MOST_BODIES => Ok((count, option("--seed", 1)?)),
        count => Err(format!("--bodies must be from 1 to {MOST_BODIES}, but is {count}").into()),
    }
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

/// Writes a figure as a still and as an animation.
#[cfg(feature = "plot")]
pub fn save_figures(name: &str, figure: &carom::Plot) -> Result {
    ["png", "gif"].into_iter().try_for_each(|ending| super::save(&format!("{name}.{ending}"), |path| figure.save(path)))
}
