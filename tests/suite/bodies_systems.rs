//! The systems of the examples, by the examples' own code: their invariants, and the same written as plain models.

#![allow(dead_code, clippy::duplicate_mod, reason = "the examples are compiled whole, for their systems")]

#[path = "../../examples/attractor/main.rs"]
mod attractor;
#[path = "../../examples/bodies_in_box.rs"]
mod bodies_in_box;
#[path = "../../examples/boids.rs"]
mod boids;
#[path = "../../examples/repulsion.rs"]
mod repulsion;

use std::f64::consts::TAU;

use carom::math::if_else;
use carom::nalgebra::{SVector, Vector2};
use carom::{Body, BodyIntegrator, ChangeKind, Event, ExprVector, Outcome, Plot};

use crate::bodies::{start, times};
use crate::bodies_forces::Plain;
use crate::support::assert_close;

/// Every body's position and velocity at many times on the dense output, and at every event.
fn samples<const D: usize>(run: &BodyIntegrator<D>) -> impl Iterator<Item = [SVector<f64, D>; 2]> {
    let grid = (0..2000).map(|sample| run.time() * f64::from(sample) / 2000.0);
    let times = grid.chain(run.log().iter().map(|firing| firing.time()));
    times.flat_map(move |time| {
        run.indices()
            .map(move |body| [run.tracks().position(body, time).unwrap(), run.tracks().velocity(body, time).unwrap()])
    })
}

#[test]
fn in_the_box_no_body_is_ever_outside_and_energy_holds() {
    for (bodies, softening) in [(bodies_in_box::sun_and_earth(), 0.0), (bodies_in_box::at_random(10, 1), 0.2)] {
        let mut run = start(&bodies_in_box::system(bodies, softening, 0.0, true));
        let initial = bodies_in_box::energy(&run, softening);
        run.run_with(20.0, |_, run| assert_close(bodies_in_box::energy(run, softening) / initial, 1.0, 1e-12)).unwrap();
        assert!(run.count("wall") >= 5);
        assert!(samples(&run).all(|[position, _]| position.amax() <= bodies_in_box::LIMIT + 1e-14));
    }
}

#[test]
fn in_the_box_drag_only_takes_energy() {
    let mut run = start(&bodies_in_box::system(bodies_in_box::at_random(6, 2), 0.2, 0.05, true));
    let mut last = bodies_in_box::energy(&run, 0.2);
    for step in 1..=400 {
        run.run(0.05 * f64::from(step)).unwrap();
        let energy = bodies_in_box::energy(&run, 0.2);
        assert!(energy < std::mem::replace(&mut last, energy));
    }
    assert!(run.count("wall") > 0);
}

#[test]
fn without_walls_or_drag_sun_and_earth_keep_keplers_period() {
    let mut run = start(&bodies_in_box::system(bodies_in_box::sun_and_earth(), 0.0, 0.0, false));
    let (offset, speed) = (run.position(1) - run.position(0), (run.velocity(1) - run.velocity(0)).norm());
    let mu = bodies_in_box::G * (run.mass(0) + run.mass(1));
    let axis = 1.0 / (2.0 / offset.norm() - speed * speed / mu);
    run.run(10.0 * TAU * (axis.powi(3) / mu).sqrt()).unwrap();
    assert!((run.position(1) - run.position(0) - offset).norm() < 1e-11);
}

#[test]
fn the_box_agrees_with_its_plain_model() {
    let mut run = start(&bodies_in_box::system(bodies_in_box::at_random(5, 3), 0.2, 0.02, true));
    let mut plain = Plain::like(&run);
    plain.set_forces(|d, _, masses| masses / (d.norm_squared() + 0.04).pow(1.5) * d, |v| -0.02 * v);
    plain.add_walls([-5.0; 3].into(), [5.0; 3].into(), 1.0);
    run.run(10.0).unwrap();
    let plain = plain.assert_agrees(&run, 1e-10);
    assert!(run.log().len() >= 3 && run.log().len() == plain.log().len());
    run.log().iter().zip(plain.log().iter()).for_each(|(ours, theirs)| assert_close(ours.time(), theirs.time(), 1e-11));
}

#[test]
fn repulsion_keeps_momentum_and_energy_through_a_thousand_switches() {
    for strength in [3.0, -3.0] {
        let mut run = start(&repulsion::system(repulsion::cloud(8, 1), strength));
        let (energy, momentum) = (repulsion::energy(&run, strength), repulsion::momentum(&run));
        while run.change_count(ChangeKind::Switched) < 1000 {
            assert_eq!(run.run(run.time() + 1.0).unwrap(), Outcome::Finished);
            assert_close(repulsion::energy(&run, strength), energy, 1e-11);
            assert!((repulsion::momentum(&run) - momentum).norm() < 1e-11);
        }
    }
}

#[test]
fn repulsion_agrees_with_its_plain_model() {
    let mut run = start(&repulsion::system(repulsion::cloud(4, 2), 3.0));
    let mut plain = Plain::like(&run);
    let size =
        |d: carom::Expr, masses| if_else(d.less_than(1.0), -3.0 / (1.0 + d.powi(2)), 2.0 * masses / d.powi(2)) / d;
    plain.set_forces(|d, _, masses: carom::Expr| size(d.norm(), masses) * d, |_| [0.0; 3].into());
    run.run(6.0).unwrap();
    let switches = plain.assert_agrees(&run, 1e-10).log().changes().count() as u64;
    assert!(switches > 8 && switches == run.change_count(ChangeKind::Switched));
}

fn school(count: usize, seed: u64) -> boids::School {
    let mut school = boids::School::new(count, seed).unwrap();
    school.fish.record();
    school
}

#[test]
fn boids_align_within_their_limits() {
    let mut school = school(40, 1);
    let initial = school.alignment();
    for second in 1..=40 {
        school.swim(second.into()).unwrap();
        let thrust = |fish| Vector2::from(school.thrust.map(|component| school.fish.get(fish, component))).norm();
        assert!(school.fish.indices().all(|fish| thrust(fish) <= boids::TOP_ACCELERATION + 1e-15));
    }
    assert!(initial < 0.2 && school.alignment() > 0.6, "from {initial} to {}", school.alignment());
    let fish = &school.fish;
    assert!(["top speed", "edge", "too close"].iter().all(|&event| fish.count(event) > 10));
    for [position, velocity] in samples(fish) {
        // A northing is only as fine as 1e-9.
        assert!(((position - boids::CENTRE).abs() - boids::half_size(40)).max() <= 1e-8);
        assert!(velocity.norm() <= boids::TOP_SPEED + 1e-14);
    }
    for firing in fish.log().iter().filter(|firing| firing.bodies().len() == 2) {
        let [a, b] = [0, 1].map(|side| fish.tracks().position(firing.bodies()[side], firing.time()).unwrap());
        assert_close((a - b).norm(), boids::AVOIDANCE, 1e-7);
    }
}

#[test]
fn the_same_seed_gives_the_same_boids() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let mut school = school(20, seed);
        school.swim(15.0).unwrap();
        Vec::from_iter(samples(&school.fish))
    });
    assert!(first == again && first != other);
}

/// A strong brake past the cap makes the cap a sliding switch, which is another way to the same motion.
fn braked(force: ExprVector<2>, velocity: [carom::Var; 2], cap: f64) -> ExprVector<2> {
    let velocity = ExprVector::from(velocity);
    force - if_else(velocity.norm_squared().greater_than(cap * cap), 1.0, 0.0) * velocity
}

#[test]
fn boids_agree_with_their_plain_model() {
    const SECONDS: u32 = 20;
    let mut school = school(5, 3);
    let mut plain = Plain::like(&school.fish);
    // The plain fish replay the decisions.
    let mut thrusts = vec![ExprVector::from([0.0; 2]); 5];
    for second in 0..SECONDS {
        for (fish, thrust) in thrusts.iter_mut().enumerate() {
            let (has_begun, chosen) =
                (carom::math::time().at_least(f64::from(second)), school.thrust.map(|it| school.fish.get(fish, it)));
            *thrust = [0, 1].map(|axis| if_else(&has_begun, chosen[axis], &thrust[axis])).into();
        }
        school.swim((second + 1).into()).unwrap();
    }
    for (a, thrust) in thrusts.into_iter().enumerate() {
        plain.set_force(a, &braked(thrust, plain.velocities[a], boids::TOP_SPEED));
        for b in 0..a {
            let gap = (ExprVector::from(plain.positions[a]) - plain.positions[b]).norm_squared() - 0.36;
            plain.model.add(format!("near {a} {b}"), Event::falling(gap));
        }
    }
    plain.add_walls(boids::CENTRE - boids::half_size(5), boids::CENTRE + boids::half_size(5), 1.0);
    let plain = plain.assert_agrees(&school.fish, 1e-6);
    let near: Vec<f64> = plain.log().iter().filter(|it| it.name().starts_with("near")).map(|it| it.time()).collect();
    assert!(!near.is_empty() && near.len() as u64 == school.fish.count("too close"));
    times(&school.fish, "too close").into_iter().zip(near).for_each(|(ours, theirs)| assert_close(ours, theirs, 1e-6));
}

#[test]
fn the_attractor_gives_the_published_acceleration() {
    let mut run = start(&attractor::system([Body::at([195.65658976956914, 168.31340458364835])]));
    // From rest the ball keeps its direction, so its velocity after a unit of time is the acceleration.
    run.run(1.0).unwrap();
    assert!((run.velocity(0) - Vector2::new(0.009194083400046356, 0.01776144223966601)).norm() < 1e-17);
}

#[test]
fn attracted_balls_never_pass_the_cap() {
    let mut run = start(&attractor::system(attractor::scattered(20, 1)));
    run.run(2000.0).unwrap();
    attractor::move_attractor(&mut run, Vector2::new(700.0, 0.0)).unwrap();
    run.run(6000.0).unwrap();
    assert!(run.count("cap") >= 20 && run.change_count(ChangeKind::ContactEnded) >= 20);
    assert!(samples(&run).all(|[_, velocity]| velocity.norm() <= attractor::CAP + 1e-13));
}

/// From rest at a distance `d` the ball arrives after `sqrt(2 d / PULL)`, and stops as far beyond after as long again.
/// From 200 away it reaches the cap after 100 and arrives after 150, and so stops only 100 beyond.
#[test]
fn a_ball_aimed_at_the_attractor_passes_through() {
    let slanted = Vector2::new(195.65658976956914, 168.31340458364835) - attractor::START;
    for (offset, until, end_offset) in [
        (Vector2::new(-25.0, 0.0), 100.0, Vector2::new(25.0, 0.0)),
        (Vector2::new(-25.0, 0.0), 1000.0, Vector2::new(-25.0, 0.0)),
        (Vector2::new(-200.0, 0.0), 250.0, Vector2::new(100.0, 0.0)),
        (slanted, 2.0 * (2.0 * slanted.norm() / attractor::PULL).sqrt(), -slanted),
    ] {
        let mut run = start(&attractor::system([Body::at(attractor::START + offset)]));
        assert_eq!(run.run(until).unwrap(), Outcome::Finished);
        let errors = [(run.position(0) - attractor::START - end_offset).norm(), run.velocity(0).norm()];
        assert!(errors.iter().all(|&error| error < 1e-9), "from {offset:?}: off by {errors:?}");
    }
}

#[test]
fn every_ball_that_is_released_from_rest_passes_through() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let offset: Vector2<f64> = crate::bodies::random_vector(&mut random, 70.0);
        let mut run = start(&attractor::system([Body::at(attractor::START + offset)]));
        assert_eq!(run.run(2.0 * (2.0 * offset.norm() / attractor::PULL).sqrt()).unwrap(), Outcome::Finished);
        assert!((run.position(0) - attractor::START + offset).norm() < 1e-8, "from {offset:?}");
    }
}

#[test]
fn surfaces_are_drawn_in_a_plane_and_in_space() {
    fn solids<const D: usize>(has_surface: bool) -> usize {
        let mut bodies = carom::Bodies::<D>::new();
        bodies.add(Body::at([2.0; D]).velocity([-1.0; D]).radius(0.1));
        bodies.walls("wall", [-3.0; D], [3.0; D], 1.0);
        has_surface.then(|| bodies.surface("post", |body| body.position().norm() - 1.0 - body.radius(), 1.0));
        let (mut run, folder) = (start(&bodies), tempfile::tempdir().unwrap());
        run.run(3.0).unwrap();
        Plot::bodies(run.tracks()).size(200, 200).save(folder.path().join("bodies.svg")).unwrap();
        std::fs::read_to_string(folder.path().join("bodies.svg")).unwrap().matches("<polygon").count()
    }
    assert_eq!([solids::<2>(true), solids::<3>(true)], [solids::<2>(false) + 1, solids::<3>(false) + 1]);
}

#[test]
fn a_ball_that_starts_on_the_attractor_is_named() {
    let error = start(&attractor::system([Body::at(attractor::START).id("arrow")])).run(1000.0).unwrap_err();
    assert_eq!((error.kind(), error.time()), (carom::ErrorKind::Singular, Some(0.0)));
    assert!(error.to_string().contains("`arrow`"), "{error}");
}

#[test]
fn the_attractor_agrees_with_its_plain_model_and_with_quadruple_precision() {
    let mut bodies =
        attractor::system([Body::at([40.0, 60.0]).velocity([0.9, -0.5])].into_iter().chain(attractor::scattered(2, 5)));
    let (click, target) = (bodies.timer_at("click", [400.0]), Vector2::new(520.0, 90.0));
    let mut run = start(&bodies);
    let mut plain = Plain::like(&run);
    let place = ExprVector::from([0, 1].map(|axis| if_else(carom::math::time().less_than(400.0), 225.0, target[axis])));
    for ball in run.indices() {
        let offset = &place - plain.positions[ball];
        plain.set_force(ball, &braked(0.02 / offset.norm() * offset, plain.velocities[ball], 2.0));
    }
    run.run_with(1000.0, |hit, run| if hit.is(click) { attractor::move_attractor(run, target) } else { Ok(()) })
        .unwrap();
    plain.assert_agrees(&run, 1e-9);
    assert!((run.position(0) - Vector2::new(445.5269991086102, 100.21841672280857)).amax() < 1e-11);
}

#[test]
fn bodies_are_drawn_once_they_are_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bodies.svg");
    let mut run = attractor::system(attractor::scattered(3, 1)).compile().unwrap();
    assert!(Plot::bodies(run.tracks()).save(&path).unwrap_err().to_string().contains("`record`"));
    run.record();
    run.run(100.0).unwrap();
    Plot::bodies(run.tracks()).moving_point("the goal", |_| attractor::START).save(&path).unwrap();
    assert!(std::fs::read_to_string(&path).unwrap().contains("the goal"));
}
