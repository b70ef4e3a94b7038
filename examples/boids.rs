//! Fish that school by Reynolds' rules, in metres and seconds, in a study area given in UTM coordinates.
//!
//! Once a second each fish picks its acceleration. The speed cap and the edges of the area hold exactly in between.
//!
//! Options: `--bodies N`, `--seed S`, `--out DIR`.

mod common;

use carom::nalgebra::Vector2;
use carom::{Bodies, Body, BodyIntegrator, Direction, Event, EventId, Outcome, Plot, Var};
use common::bodies::random_vector;

pub(crate) const TOP_SPEED: f64 = 2.0;
pub(crate) const TOP_ACCELERATION: f64 = 1.0;
pub(crate) const PERCEPTION: f64 = 3.0;
pub(crate) const AVOIDANCE: f64 = 0.6;
pub(crate) const CENTRE: Vector2<f64> = Vector2::new(500_000.0, 5_000_000.0);

/// From the centre of the area to its corner.
pub(crate) fn half_size(count: usize) -> Vector2<f64> {
    Vector2::new(1.8, 1.2) * (count as f64).sqrt()
}

pub(crate) struct School {
    pub(crate) fish: BodyIntegrator<2>,
    pub(crate) thrust: [Var; 2],
    decision: EventId,
}

impl School {
    pub(crate) fn new(count: usize, seed: u64) -> carom::Result<Self> {
        let (random, half_size) = (&mut fastrand::Rng::with_seed(seed), half_size(count));
        let mut fish = Bodies::new();
        let thrust = ["ax", "ay"].map(|name| fish.variable(name, 0.0));
        for number in 1..=count {
            let body = Body::at(CENTRE + half_size.component_mul(&random_vector(random, 1.0)));
            let (body, push) = (body.velocity(random_vector(random, 1.0)), random_vector::<2>(random, 0.5));
            fish.add(body.with(thrust[0], push.x).with(thrust[1], push.y).id(format!("fish {number}")));
        }
        fish.force(|body| thrust.map(|component| body.mass() * body.get(component)));
        fish.speed_cap("top speed", TOP_SPEED);
        fish.walls("edge", CENTRE - half_size, CENTRE + half_size, 1.0);
        fish.pair_distance("too close", AVOIDANCE, Direction::Falling);
        let decision = fish.event("decision", |_| Event::every(1.0));
        Ok(Self { fish: fish.compile()?, thrust, decision })
    }

    pub(crate) fn swim(&mut self, until: f64) -> carom::Result<Outcome> {
        self.fish.run_with(until, |hit, fish| -> carom::Result<()> {
            if hit.is(self.decision) {
                let me = hit.bodies()[0];
                let choice = steer(fish, me);
                fish.set(me, self.thrust[0], choice.x)?;
                fish.set(me, self.thrust[1], choice.y)?;
            }
            Ok(())
        })
    }

    /// The mean cosine of the angle between the headings of fish that perceive each other.
    pub(crate) fn alignment(&mut self) -> f64 {
        let (fish, mut cosines) = (&mut self.fish, Vec::new());
        for me in fish.indices() {
            let seen = fish.neighbours(me, PERCEPTION);
            cosines.extend(seen.iter().map(|&other| fish.velocity(me).angle(&fish.velocity(other)).cos()));
        }
        cosines.iter().sum::<f64>() / cosines.len().max(1) as f64
    }
}

/// Cohesion, alignment and separation, and a wish to keep swimming.
fn steer(fish: &mut BodyIntegrator<2>, me: usize) -> Vector2<f64> {
    let (seen, velocity) = (fish.neighbours(me, PERCEPTION), fish.velocity(me));
    let mut wish = 0.1 * velocity;
    for &other in &seen {
        let offset = fish.position(other) - fish.position(me);
        wish += (0.1 * offset + 0.6 * (fish.velocity(other) - velocity)) / seen.len() as f64;
        if offset.norm() < AVOIDANCE {
            wish -= 0.3 * offset.try_normalize(0.0).unwrap_or_default();
        }
    }
    wish.cap_magnitude(TOP_ACCELERATION)
}

fn main() -> common::Result {
    let (options, count, seed) = common::bodies::options::<common::NoMore>(80);
    let mut school = School::new(count, seed)?;
    school.fish.record();
    let initial = school.alignment();
    let outcome = school.swim(60.0)?;

    println!("{outcome} at t = {}; alignment went from {initial:.2} to {:.2}", school.fish.time(), school.alignment());
    for event in ["decision", "top speed", "edge", "too close"] {
        println!("{event}: {}", school.fish.count(event));
    }
    let tracks = school.fish.tracks();
    options.save("boids.csv", |path| tracks.save_csv(path, 0.5))?;
    options.save("boids.geojson", |path| tracks.save_geojson(path, 0.5, Some("EPSG:32633")))?;
    options.save_figures(
        "boids",
        &Plot::bodies(tracks).labels("easting (m)", "northing (m)").title(format!("{count} boids")),
    )
}
