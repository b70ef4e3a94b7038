//! Systems of bodies that only the benchmarks run.

use std::f64::consts::TAU;

use carom::nalgebra::{Vector2, Vector3};
use carom::{AnyBody, Bodies, Body, ExprVector, Model, Var};

/// Steps of this share of a turn spread points evenly.
const GOLDEN: f64 = 0.381_966_011_250_105;

/// A place and a velocity on a circular orbit about a unit mass.
fn orbit(distance: f64, index: usize) -> [Vector2<f64>; 2] {
    let (sin, cos) = (TAU * GOLDEN * index as f64).sin_cos();
    [distance * Vector2::new(cos, sin), Vector2::new(-sin, cos) / distance.sqrt()]
}

/// Particles around a planet that is a thousand times their size. It is a body, which feels no force, or a surface.
pub fn ring(count: usize, is_body: bool) -> Bodies<2> {
    let (mut bodies, mut random) = (Bodies::new(), fastrand::Rng::with_seed(1));
    // The area grows with the number of particles, and the unit of time stays that of an orbit.
    let size = (count as f64 / 1e4).sqrt();
    let softening = bodies.variable("softening", 0.0);
    for index in 0..count {
        let [place, velocity] = orbit((1.2 + index as f64 / count as f64).sqrt(), index);
        let stirring = 0.1 / size * Vector2::new(random.f64() - 0.5, random.f64() - 0.5);
        bodies.add(Body::at(size * place).velocity(size * (velocity + stirring)).radius(1e-3));
    }
    if is_body {
        bodies.add(Body::at([0.0, 0.0]).radius(size).mass(1e12).with(softening, 1e6));
    } else {
        bodies.surface("planet", |body| body.position().norm_squared() - (size + body.radius()).powi(2), 0.9);
    }
    bodies.force(|it| {
        -size.powi(3) * it.mass() * (it.position().norm_squared() + it.get(softening)).pow(-1.5) * it.position()
    });
    bodies.collisions("collision", 0.9);
    bodies
}

fn gravity(a: AnyBody<3>, b: AnyBody<3>) -> ExprVector<3> {
    let offset = b.position() - a.position();
    a.mass() * b.mass() * offset.norm_squared().pow(-1.5) * offset
}

/// The mass, the place and the velocity of a sun and of its planets.
fn solar_system(planets: usize) -> impl Iterator<Item = (f64, [Vector3<f64>; 2])> {
    let planet = |index: usize| (1e-4, orbit(1.6_f64.powi(index as i32), index).map(|it| it.push(0.02 * it.x)));
    [(1.0, [Vector3::zeros(); 2])].into_iter().chain((0..planets).map(planet))
}

pub fn planets(count: usize) -> Bodies<3> {
    let mut bodies = Bodies::new();
    bodies.extend(solar_system(count).map(|(mass, [place, velocity])| Body::at(place).velocity(velocity).mass(mass)));
    bodies.pair_force(gravity);
    bodies
}

pub fn planets_as_model(count: usize) -> Model {
    let (mut model, mut bodies) = (Model::new(), Vec::new());
    for (index, (mass, start)) in solar_system(count).enumerate() {
        let mut states = |kind: usize| -> [Var; 3] {
            [0, 1, 2].map(|axis| model.state(format!("{index} {kind} {axis}"), start[kind][axis]))
        };
        bodies.push((mass, states(0), states(1), ExprVector::from([0.0; 3])));
    }
    for (a, b) in (0..bodies.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
        let offset = ExprVector::from(bodies[b].1) - bodies[a].1;
        let pull = offset.norm_squared().pow(-1.5) * offset;
        (bodies[a].3, bodies[b].3) = (&bodies[a].3 + bodies[b].0 * &pull, &bodies[b].3 - bodies[a].0 * &pull);
    }
    for ((_, place, velocity, acceleration), axis) in
        bodies.iter().flat_map(|body| (0..3).map(move |axis| (body, axis)))
    {
        model.rate(place[axis], velocity[axis]);
        model.rate(velocity[axis], &acceleration[axis]);
    }
    model
}

/// Test particles among ten massive bodies.
pub fn asteroids(count: usize) -> Bodies<3> {
    let mut bodies = planets(9);
    for index in 0..count {
        let [place, velocity] = orbit(2.0 + 3.0 * index as f64 / count as f64, index);
        bodies.add(Body::at(place.push(0.3)).velocity(velocity.push(0.0)).test_particle());
    }
    bodies
}

/// A Lennard-Jones liquid in a periodic square.
pub fn atoms(count: usize) -> Bodies<2> {
    const SPACING: f64 = 1.2;
    let (mut bodies, mut random, columns) =
        (Bodies::new(), fastrand::Rng::with_seed(1), (count as f64).sqrt().ceil() as usize);
    let mut shake = |size: f64| size * Vector2::new(random.f64() - 0.5, random.f64() - 0.5);
    for index in 0..count {
        let site = SPACING * Vector2::new(index % columns, index / columns).cast::<f64>();
        bodies.add(Body::at(site + shake(0.2)).velocity(shake(3.0)));
    }
    bodies.periodic([0.0; 2], [SPACING * columns as f64; 2]);
    bodies.pair_force(|a, b| {
        let offset = b.position() - a.position();
        let inverse = 1.0 / offset.norm_squared();
        24.0 * inverse.powi(4) * (1.0 - 2.0 * inverse.powi(3)) * offset
    });
    bodies.cutoff(2.5);
    bodies
}
