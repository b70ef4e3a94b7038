//! Bodies that come, go and merge.

use carom::nalgebra::{Vector2, Vector3};
use carom::{Bodies, Body, BodyHit, BodyIntegrator, ChangeKind, ErrorKind, Event, Outcome};

use crate::bodies::{assert_refused, random_vector, start};
use crate::bodies_periodic::lattice;
use crate::support::assert_close;

/// Where there is no room, the two bounce.
pub fn merge_if_there_is_room<const D: usize>(hit: &mut BodyHit, run: &mut BodyIntegrator<D>) {
    if let &[a, b] = hit.bodies() {
        run.merge(a, b).err().inspect(|error| assert!(error.to_string().contains("cannot take in"), "{error}"));
    }
}

#[test]
fn mergers_keep_mass_momentum_volume_and_the_centre_of_mass() {
    // Apart, and under a force that is first a loop and then written out.
    for (count, has_gravity) in [(200, false), (16, true)] {
        let (random, mut bodies) = (&mut fastrand::Rng::with_seed(2), Bodies::new());
        for site in (0..count).map(|place| Vector3::new(place % 6, place / 6 % 6, place / 36).cast::<f64>()) {
            let velocity = random_vector(random, 0.3) - 0.2 * site;
            bodies.add(Body::at(site).velocity(velocity).radius(0.2).mass(0.5 + random.f64()));
        }
        if has_gravity {
            bodies.pair_force(|a, b| {
                let offset = b.position() - a.position();
                0.1 * a.mass() * b.mass() * offset.norm_squared().pow(-1.5) * offset
            });
        }
        bodies.collisions("collision", 0.9);
        let totals = |run: &BodyIntegrator<3>| {
            let each = run.present().map(|it| {
                let (mass, centre) = (run.mass(it), run.position(it) - run.time() * run.velocity(it));
                [Vector3::new(mass, run.radius(it).powi(3), 0.0), mass * run.velocity(it), mass * centre]
            });
            each.fold([Vector3::zeros(); 3], |sums, own| [0, 1, 2].map(|it| sums[it] + own[it]))
        };
        let mut run = start(&bodies);
        let initial = totals(&run);
        assert_eq!(run.run_with(8.0, merge_if_there_is_room).unwrap(), Outcome::Finished);
        assert!(run.present().count() < count as usize / 2, "{} are left", run.present().count());
        totals(&run).iter().zip(initial).for_each(|(now, then)| assert!((now - then).norm() < 1e-11, "{now} {then}"));
    }
}

#[test]
fn bodies_merge_across_the_faces_of_a_periodic_box() {
    let mut bodies = lattice::<2>(8, 2.0, 0.3);
    bodies.collisions("collision", 1.0);
    let mut run = start(&bodies);
    let check = |hit: &mut BodyHit, run: &mut BodyIntegrator<2>| {
        merge_if_there_is_room(hit, run);
        assert!(run.present().all(|a| {
            run.present().all(|b| a == b || run.offset(a, b).norm() > run.radius(a) + run.radius(b) - 1e-12)
        }));
    };
    run.run_with(30.0, check).unwrap();
    assert!(run.present().count() < 16 && run.present().map(|body| run.mass(body)).sum::<f64>() == 64.0);
}

/// A fountain: one ball leaves each second, and goes when it lands, two seconds later.
#[test]
fn indices_and_ids_stay_in_the_log_and_the_tracks() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([-1.0, 0.0]).fixed().id("nozzle"));
    bodies.force(|_| [0.0, -1.0]);
    let (_, landing) =
        (bodies.timer_every("shot", 1.0), bodies.event("landing", |it| Event::falling(it.position().y() - 0.1)));
    let mut run = start(&bodies);
    let shoot = |hit: &mut BodyHit, run: &mut BodyIntegrator<2>| match *hit.bodies() {
        [ball] => run.remove(ball),
        _ => run.add(Body::at([0.0, 0.1]).velocity([1.0, 1.0]).id(format!("ball {}", hit.time()))).map(drop),
    };
    run.run_with(50.5, shoot).unwrap();
    run.log().assert_fired(landing, (3..=50).map(f64::from), 1e-13);
    assert!(run.log().iter().filter(|hit| hit.is(landing)).map(|hit| hit.bodies()[0]).eq(1..=48));
    assert!(run.present().eq([0, 49, 50]) && !run.contains(7) && run.id(7) == "ball 7");
    assert_eq!(run.index_of("ball 49").unwrap(), 49);

    let (tracks, folder) = (run.tracks(), tempfile::tempdir().unwrap());
    assert_eq!([6.9, 8.0, 9.1].map(|time| tracks.position(7, time)), [None, Some(Vector2::new(1.0, 0.6)), None]);
    assert_close(tracks.lifetime(7).unwrap().1, 9.0, 1e-14);
    tracks.save_csv(folder.path().join("tracks"), 0.8).unwrap();
    let text = std::fs::read_to_string(folder.path().join("tracks")).unwrap();
    assert_eq!(text.lines().filter(|line| line.starts_with("ball 7,")).count(), 3);
}

/// A ball that no pair force reaches, with something of everything that a body remembers.
fn busy(is_coupled: bool) -> Bodies<2> {
    let mut bodies = Bodies::new();
    let (charge, count) = (bodies.variable("charge", 0.0), bodies.variable("count", 0.0));
    bodies.add(Body::at([0.0, 0.0]).velocity([1.0, 0.0]));
    bodies.force(|body| [-body.position().x() - 0.01 * carom::math::sign(body.velocity().x()), (-1).into()]);
    bodies.surface("floor", |body| body.position().y(), 0.5);
    bodies
        .event("right", |body| Event::becomes(body.position().x().greater_than(0.5)).set(count, body.get(count) + 1.0));
    bodies.event("echo", |body| Event::falling(body.position().x()).after(4.0));
    bodies.event("rare", |body| Event::crossing(body.position().x() - 0.2).cooldown(5.0));
    bodies.event("tick", |_| Event::every(1.7).at_start());
    is_coupled.then(|| bodies.pair_force(|a, b| a.get(charge) * b.get(charge) * (b.position() - a.position())));
    bodies
}

#[test]
fn a_body_goes_on_undisturbed_while_others_come_and_go() {
    let own_hits = |run: &BodyIntegrator<2>| Vec::from_iter(run.log().iter().filter(|it| it.bodies() == [0]).cloned());
    let mut alone = start(&busy(false));
    alone.run(20.0).unwrap();
    for (is_coupled, seed) in [(false, 1), (true, 2), (true, 3)] {
        let (mut run, mut random) = (start(&busy(is_coupled)), fastrand::Rng::with_seed(seed));
        let meddle = |hit: &mut BodyHit, run: &mut BodyIntegrator<2>| {
            let body = Body::at([random.f64(), 1.0]).velocity([0.0, 1.0]);
            let others = Vec::from_iter(run.present().skip(1));
            match (hit.bodies(), random.u8(..5)) {
                ([0], 0) => run.add(body).map(drop),
                ([0], 1) => run.add(body.test_particle()).map(drop),
                ([0], 2) => run.add(body.velocity([0.0; 2]).fixed()).map(drop),
                ([0], _) => others.into_iter().try_for_each(|other| run.remove(other)),
                _ => Ok(()),
            }
        };
        assert_eq!(run.run_with(20.0, meddle).unwrap(), Outcome::Finished);
        assert_eq!(own_hits(&run).len(), own_hits(&alone).len());
        for (hit, expected) in own_hits(&run).iter().zip(own_hits(&alone)) {
            assert!(
                hit.name() == expected.name() && (hit.time() - expected.time()).abs() < 1e-12,
                "{hit:?}, not {expected:?}"
            );
        }
        assert!((run.position(0) - alone.position(0)).norm() < 1e-12 && run.indices().len() > 8);
    }
    assert_eq!(alone.change_count(ChangeKind::ContactBegan), 1);
}

#[test]
fn a_body_that_is_added_pulls_from_then_on() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([1.0, 0.0]));
    bodies.pair_force(|a, b| 0.5 * (b.position() - a.position()));
    let mut run = start(&bodies);
    run.run(1.0).unwrap();
    let partner = run.add(Body::at([-1.0, 0.0])).unwrap();
    run.run(2.0).unwrap();
    run.remove(partner).unwrap();
    run.run(3.0).unwrap();
    assert_close(run.position(0).x, 1f64.cos() - 1f64.sin(), 1e-15);
}

#[test]
fn bad_newcomers_and_removed_bodies_are_named_and_change_nothing() {
    let mut bodies = Bodies::new();
    let row = [("a", 0.0), ("b", 2.0), ("c", 4.0), ("gone", 6.0)];
    bodies.extend(row.map(|(id, x)| Body::at([x, 0.0]).velocity([0.1 * x, 1.0]).radius(0.5).id(id)));
    bodies.walls("wall", [-9.0; 2], [9.0; 2], 1.0);
    bodies.speed_cap("cap", 3.0);
    bodies.collisions("collision", 1.0);
    let [mut run, mut untouched] = [(); 2].map(|()| start(&bodies));
    for run in [&mut run, &mut untouched] {
        run.run(1.0).and_then(|_| run.remove(3)).unwrap();
    }
    let new = |x: f64| Body::at([x, 1.0]).radius(0.5).id("new");
    assert_refused(run.add(new(2.5)), ErrorKind::Penetration, &["`b` and `new` overlap"]);
    assert_refused(run.add(new(8.6)), ErrorKind::Penetration, &["`new`", "wall (high x)"]);
    assert_refused(run.add(new(7.0).velocity([4.0, 0.0])), ErrorKind::Penetration, &["`new`", "`cap`"]);
    assert_refused(run.add(new(7.0).mass(0.0)), ErrorKind::Invalid, &["`new`", "mass"]);
    assert_refused(run.add(new(7.0).id("a")), ErrorKind::Invalid, &["more than one", "`a`"]);
    assert_refused(run.merge(0, 2), ErrorKind::Penetration, &["`a` cannot take in `c`", "`b`"]);
    assert_refused(run.merge(1, 1), ErrorKind::Invalid, &["`b`", "itself"]);
    let uses = [run.add(new(7.0).id("gone")), run.index_of("gone"), run.merge(0, 3), run.remove(3).map(|()| 0)];
    for result in uses.into_iter().chain([run.set_velocity(3, [0.0; 2]).map(|()| 0)]) {
        assert_refused(result, ErrorKind::Invalid, &["`gone`", "removed at t = 1.0"]);
    }
    [&mut run, &mut untouched].into_iter().for_each(|run| _ = run.run(100.0).unwrap());
    assert!(run.indices().eq(0..4) && run.log().iter().eq(untouched.log().iter()));
}

#[test]
#[should_panic(expected = "the body `1` was removed")]
fn reading_a_removed_body_says_so() {
    let mut run = start(&lattice::<2>(2, 1.0, 0.0));
    run.remove(1).unwrap();
    run.position(1);
}

#[test]
fn a_body_without_an_id_gets_one_that_is_free() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).id("1"));
    let mut run = start(&bodies);
    let added = [1.0, 2.0].map(|x| run.add(Body::at([x, 0.0])).unwrap());
    assert_eq!(added.map(|body| run.id(body)), ["1'", "2"]);
}
