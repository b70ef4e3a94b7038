//! The law of collisions: exact however quick, adding no energy, and regularised only in a true collapse.

use carom::nalgebra::Vector2;
use carom::{Bodies, Body, BodyIntegrator, Event, Outcome, WarningKind};

use crate::bodies::{random_vector, start};
use crate::support::assert_close;

pub fn kinetic_energy<const D: usize>(run: &BodyIntegrator<D>) -> f64 {
    run.present().map(|body| 0.5 * run.mass(body) * run.velocity(body).norm_squared()).sum()
}

#[track_caller]
fn assert_exact<const D: usize>(run: &BodyIntegrator<D>) {
    assert_eq!((run.regularised(), run.warnings()), (0, vec![]));
}

/// The impacts alternate, so the velocities follow from a recursion in which no position appears.
#[test]
fn galperins_billiard_is_exact() {
    // The first ends with a speed of 0.444152.
    for (ratio, e, of_wall) in [(1e6, 0.999, 1.0), (1e6, 0.999, 0.999), (1e6, 1.0, 1.0), (100.0, 0.9, 0.9)] {
        let (mut light, mut heavy, mut count) = (0.0, -1.0, 0);
        while light > heavy || light < 0.0 {
            let change = (1.0 + e) * (light - heavy) / (1.0 + ratio);
            (light, heavy) =
                if count % 2 == 0 { (light - ratio * change, heavy + change) } else { (-of_wall * light, heavy) };
            count += 1;
        }
        let mut bodies = Bodies::new();
        bodies.add(Body::at([1.5, 0.0]).radius(0.5));
        bodies.add(Body::at([4.0, 0.0]).radius(0.5).mass(ratio).velocity([-1.0, 0.0]));
        bodies.surface("wall", |body| body.position().x() - body.radius(), of_wall);
        bodies.collisions("collision", e);
        let mut run = start(&bodies);
        assert_eq!(run.run(1e6).unwrap(), Outcome::Finished);
        assert_close(run.velocity(1).x, heavy, 1e-12);
        assert_eq!(run.log().len(), count);
        assert_exact(&run);
    }
}

fn stack(heights: [f64; 2], restitution: f64) -> Bodies<2> {
    let mut bodies = Bodies::new();
    bodies.extend(heights.map(|height| Body::at([0.0, height]).radius(0.5)));
    bodies.force(|_| [0.0, -9.8]);
    bodies.surface("floor", |body| body.position().y() - body.radius(), restitution);
    bodies.collisions("collision", restitution);
    bodies
}

fn energy_above_rest(run: &BodyIntegrator<2>) -> f64 {
    kinetic_energy(run) + 9.8 * (run.position(0).y - 0.5 + run.position(1).y - 1.5)
}

#[test]
fn elastic_balls_just_above_each_other_keep_their_energy() {
    let mut run = start(&stack([0.5 + 1e-5, 1.5 + 2e-5], 1.0));
    run.run_with(5.0, |_, run| assert_close(energy_above_rest(run) / (9.8 * 3e-5), 1.0, 1e-7)).unwrap();
    assert!(run.count("collision") > 1000);
    assert_exact(&run);
}

#[test]
fn a_stack_that_collapses_warns_and_keeps_no_more_energy_than_a_hop() {
    for restitution in [0.0, 0.5, 0.9] {
        let mut run = start(&stack([1.0, 2.5], restitution));
        let mut last = energy_above_rest(&run);
        let check = |_: &mut _, run: &mut BodyIntegrator<2>| {
            let most = if run.regularised() == 0 { last + 1e-13 } else { 2.0 * 9.8 * 3e-4 };
            last = energy_above_rest(run);
            assert!(last <= most, "{last} at {}", run.time());
        };
        assert_eq!(run.run_with(20.0, check).unwrap(), Outcome::Finished);
        let [warning] = &run.warnings()[..] else { panic!("{:?}", run.warnings()) };
        assert_eq!((warning.kind(), warning.name()), (WarningKind::InelasticCollapse, "collision"));
        assert!(warning.to_string().contains(&format!("{} of", run.regularised())), "{warning}");
    }
}

/// Three balls collapse below a restitution of `7 - 4 sqrt(3)`, which is 0.072, and then move as one.
#[test]
fn three_balls_collapse_only_below_the_critical_restitution() {
    for restitution in [0.0, 0.05, 0.1, 0.5] {
        let mut bodies = Bodies::new();
        bodies.extend(
            [(-2.0, 3.0), (0.0, 0.0), (1.5, 0.0)].map(|(x, v)| Body::at([x, 0.0]).velocity([v, 0.0]).radius(0.5)),
        );
        bodies.collisions("collision", restitution);
        let mut run = start(&bodies);
        assert_eq!(run.run(10.0).unwrap(), Outcome::Finished);
        assert_eq!(run.warnings().len(), usize::from(restitution < 0.072), "at {restitution}");
        if restitution < 0.072 {
            run.indices().for_each(|body| assert_close(run.velocity(body).x, 1.0, 1e-7));
        }
    }
}

/// The first pass gives the last ball its speed, and no later one catches up with it.
#[test]
fn a_blow_through_a_long_inelastic_row_is_exact() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([-2.0, 0.0]).velocity([1.0, 0.0]).radius(0.5));
    bodies.extend((0..40).map(|place| Body::at([place.into(), 0.0]).radius(0.5)));
    bodies.collisions("collision", 0.98);
    let mut run = start(&bodies);
    run.run(2.0).unwrap();
    assert_close(run.velocity(40).x, 0.99_f64.powi(40), 1e-14);
    assert!(run.count("collision") > 500);
    assert_exact(&run);
}

#[test]
fn no_collision_of_a_cooling_gas_adds_energy_or_momentum() {
    for (seed, restitution) in [(1, 0.0), (2, 0.3), (3, 0.9)] {
        let (random, mut bodies) = (&mut fastrand::Rng::with_seed(seed), Bodies::new());
        for site in (0..64).map(|place| Vector2::new(place % 8, place / 8).cast::<f64>()) {
            let body = Body::at(site + random_vector(random, 0.05)).velocity(random_vector(random, 1.0));
            bodies.add(body.radius(0.44).mass(0.5 + random.f64()));
        }
        bodies.periodic([-0.5; 2], [7.5; 2]);
        bodies.collisions("collision", restitution);
        let mut run = start(&bodies);
        let check = |hit: &mut carom::BodyHit, run: &mut BodyIntegrator<2>| {
            let velocities = hit.bodies().iter().map(|&it| (run.mass(it), run.velocity_before(it), run.velocity(it)));
            let energy: f64 =
                velocities.clone().map(|(mass, old, new)| mass * (new.norm_squared() - old.norm_squared())).sum();
            let momentum: Vector2<f64> = velocities.map(|(mass, old, new)| mass * (new - old)).sum();
            assert!(energy < 1e-15 && momentum.norm() < 1e-15, "{hit:?}: {energy:e}, {momentum:?}");
        };
        assert_eq!(run.run_with(30.0, check).unwrap(), Outcome::Finished);
        assert!(run.count("collision") > 500);
    }
}

#[test]
fn a_fixed_body_is_a_wall_whatever_its_mass_and_its_force() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).radius(1.0).mass(1e-9).fixed());
    bodies.add(Body::at([0.5, 0.0]).radius(0.2).fixed());
    bodies.add(Body::at([0.0, 2.5]).radius(0.5));
    bodies.force(|body| -2.0 * body.position().normalize());
    bodies.collisions("collision", 0.5);
    let mut run = start(&bodies);
    run.run(2.6).unwrap();
    run.log().assert_fired("collision", [1.0, 2.0, 2.5], 1e-13);
    assert_eq!((run.position(0), run.velocity(0)), Default::default());
}

#[test]
fn bodies_that_differ_a_thousandfold_in_size_all_meet() {
    let (mut bodies, mut expected) = (Bodies::new(), Vec::new());
    bodies.add(Body::at([0.0, 0.0]).radius(1000.0).mass(1e30));
    for index in 0..300 {
        let (angle, radius, gap) =
            (0.02 * f64::from(index), [1.0, 0.001, 6.0][index as usize % 3], 0.1 + 0.37 * f64::from(index));
        let outward = Vector2::new(angle.cos(), angle.sin());
        bodies.add(Body::at((1000.0 + radius + gap) * outward).velocity(-outward).radius(radius));
        expected.push(gap);
    }
    bodies.collisions("collision", 1.0);
    let mut run = start(&bodies);
    run.run(200.0).unwrap();
    run.log().assert_fired("collision", expected, 1e-11);
}

#[test]
fn a_callback_and_the_tracks_show_the_state_before_a_hit() {
    let mut bodies = Bodies::new();
    let laps = bodies.variable("laps", 0.0);
    bodies.add(Body::at([0.0, 0.0]).velocity([2.0, 0.0]));
    let wall = bodies.walls("wall", [-2.0; 2], [2.0; 2], 0.5);
    bodies.event("line", |body| Event::rising(body.position().x() - 1.0).set(laps, body.get(laps) + 1.0));
    let (mut run, mut seen) = (start(&bodies), Vec::new());
    run.run_with(1.5, |hit, run| {
        seen.push((hit.is(wall), run.velocity_before(0).x, run.get_before(0, laps), run.get(0, laps)))
    })
    .unwrap();
    assert_eq!(seen, [(false, 2.0, 0.0, 1.0), (true, 2.0, 1.0, 1.0)]);
    assert_eq!([run.velocity_before(0).x, run.tracks().velocity(0, 1.0).unwrap().x], [-1.0; 2]);
    assert_eq!(run.tracks().velocity_before(0, 1.0).unwrap().x, 2.0);
}

#[test]
fn bodies_get_the_warnings_of_a_model_once_for_all() {
    for is_coupled in [false, true] {
        let mut bodies = Bodies::new();
        let level = bodies.variable("level", 1.0);
        bodies.extend([0.0, 1.0].map(|x| Body::at([x, 0.0])));
        is_coupled.then(|| bodies.pair_force(|a, b| b.position() - a.position()));
        bodies.event("never", |body| Event::crossing(body.position().norm_squared() + 1.0));
        bodies.event("skipped", |body| Event::crossing(body.get(level)));
        bodies.event("flip", |_| Event::at([1.0]).set(level, -1.0));
        bodies.timer_at("early", [0.0]);
        let mut run = start(&bodies);
        run.run(2.0).unwrap();
        let warnings = run.warnings();
        assert_eq!(
            Vec::from_iter(warnings.iter().map(|it| (it.kind(), it.name()))),
            [
                (WarningKind::NeverChangesSign, "never"),
                (WarningKind::TimerAtStart, "early"),
                (WarningKind::JumpedOver, "skipped")
            ]
        );
    }
}

#[test]
fn a_collision_comes_before_a_timer_of_its_instant_however_the_run_is_split() {
    for time in (10..40).map(|tenths| f64::from(tenths) / 10.0) {
        let mut bodies = Bodies::new();
        bodies.add(Body::at([0.0, 0.0]).velocity([1.0, 0.0]).radius(0.5));
        bodies.add(Body::at([1.0 + time, 0.0]).radius(0.5));
        bodies.collisions("collision", 1.0);
        bodies.timer_at("timer", [time]);
        for pause in [0.0, time] {
            let mut run = start(&bodies);
            run.run(pause).and_then(|_| run.run(5.0)).unwrap();
            run.log().assert_order(["collision", "timer"]);
            run.log().assert_fired("timer", [time], 0.0);
        }
    }
}

#[test]
fn the_tracks_of_a_run_that_stops_at_a_collision_end_after_it() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).velocity([1.0, 0.0]).radius(0.5));
    bodies.add(Body::at([2.0, 0.0]).radius(0.5));
    bodies.collisions("collision", 1.0);
    let mut run = start(&bodies);
    run.run_with(5.0, |hit, _| hit.stop()).unwrap();
    assert_eq!(run.tracks().velocity(1, run.time()), Some(Vector2::new(1.0, 0.0)));
    assert_eq!(run.tracks().velocity_before(1, run.time()), Some(Vector2::zeros()));
}

/// Their centres pass one radius apart, so the struck one leaves at 30 degrees.
#[test]
fn small_bodies_that_meet_from_afar_do_so_to_the_rounding_of_their_positions() {
    for (radius, distance) in [(1e-3, 4.151), (1e-5, 6.069), (3e-6, 2.37)] {
        let mut bodies = Bodies::new();
        bodies.add(Body::at([0.0, 0.0]).velocity([1.0, 0.0]).radius(radius));
        bodies.add(Body::at([distance, radius]).radius(radius));
        bodies.collisions("collision", 1.0);
        let mut run = start(&bodies);
        run.run(10.0).unwrap();
        assert_close(run.velocity(1).x, 0.75, 2e-15 / radius);
    }
}

#[test]
fn a_pebble_that_has_collapsed_on_a_boulder_hops_by_a_share_of_its_own_size() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.101]).radius(0.1));
    bodies.add(Body::at([0.0, -100.0]).radius(100.0).fixed());
    bodies.force(|body| body.mass() * carom::ExprVector::from([0.0, -9.8]));
    bodies.collisions("collision", 0.5);
    let mut run = start(&bodies);
    run.run(1.0).unwrap();
    let reach = run.position(0).y - 0.1 + run.velocity(0).norm_squared() / (2.0 * 9.8);
    assert!(run.regularised() > 0);
    assert_close(reach, 1e-4 * 0.2, 1e-9);
}
