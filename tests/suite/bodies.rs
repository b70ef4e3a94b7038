//! Bodies that no force couples: collisions, distances, edits and bad input.

use carom::nalgebra::{SVector, Vector2};
use carom::{Bodies, Body, BodyIntegrator, Budget, Direction, ErrorKind, Event, Outcome, Result};

use crate::support::assert_close;

pub fn random_vector<const D: usize>(random: &mut fastrand::Rng, limit: f64) -> SVector<f64, D> {
    SVector::from_fn(|_, _| limit * (2.0 * random.f64() - 1.0))
}

/// Recording, and with a budget, so that a test fails where it would hang.
pub fn start<const D: usize>(bodies: &Bodies<D>) -> BodyIntegrator<D> {
    let mut integrator = bodies.compile().unwrap();
    integrator.record();
    integrator.set_budget(Budget::new().steps(2_000_000));
    integrator
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.expect_err("it should be refused");
    assert!(error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)), "{error:?}");
}

pub fn times<const D: usize>(integrator: &BodyIntegrator<D>, event: &str) -> Vec<f64> {
    let firings = integrator.log().iter().filter(|firing| integrator.event_name(firing.event()) == event);
    firings.map(|firing| firing.time()).collect()
}

#[derive(Clone, Copy)]
struct Ball<const D: usize> {
    position: SVector<f64, D>,
    velocity: SVector<f64, D>,
    radius: f64,
    mass: f64,
}

fn scatter<const D: usize>(count: usize, limit: f64, seed: u64) -> Vec<Ball<D>> {
    let (random, mut balls) = (&mut fastrand::Rng::with_seed(seed), Vec::<Ball<D>>::new());
    while balls.len() < count {
        let (position, velocity) = (random_vector(random, limit - 0.5), random_vector(random, 1.0));
        let ball = Ball { position, velocity, radius: 0.2 + 0.3 * random.f64(), mass: 0.5 + random.f64() };
        if balls.iter().all(|other| (other.position - position).norm() > other.radius + ball.radius) {
            balls.push(ball);
        }
    }
    balls
}

fn in_box<const D: usize>(balls: &[Ball<D>], limit: f64, restitution: f64) -> Bodies<D> {
    let mut bodies = Bodies::new();
    bodies.extend(balls.iter().map(|it| Body::at(it.position).velocity(it.velocity).radius(it.radius).mass(it.mass)));
    bodies.walls("wall", [-limit; D], [limit; D], restitution);
    bodies.collisions("collision", restitution);
    bodies
}

/// Each impact's time and bodies, by trying every pair and every wall each time.
fn brute_force<const D: usize>(mut balls: Vec<Ball<D>>, limit: f64, until: f64) -> Vec<(f64, Vec<usize>)> {
    let (mut now, mut impacts) = (0.0, Vec::new());
    loop {
        let mut first = (f64::INFINITY, 0, Err(0));
        for (i, a) in balls.iter().enumerate() {
            for axis in 0..D {
                let wait = ((limit - a.radius).copysign(a.velocity[axis]) - a.position[axis]) / a.velocity[axis];
                first = if wait < first.0 { (wait, i, Err(axis)) } else { first };
            }
            for (j, b) in balls.iter().enumerate().skip(i + 1) {
                let (d, v) = (b.position - a.position, b.velocity - a.velocity);
                let gap = d.norm_squared() - (a.radius + b.radius).powi(2);
                let wait = gap / ((d.dot(&v).powi(2) - v.norm_squared() * gap).sqrt() - d.dot(&v));
                first = if d.dot(&v) < 0.0 && wait < first.0 { (wait, i, Ok(j)) } else { first };
            }
        }
        let (wait, i, target) = first;
        now += wait;
        if now > until {
            return impacts;
        }
        balls.iter_mut().for_each(|ball| ball.position += wait * ball.velocity);
        impacts.push((now, [i].into_iter().chain(target).collect()));
        match target {
            Err(axis) => balls[i].velocity[axis] *= -1.0,
            Ok(j) => {
                let (a, b) = (balls[i], balls[j]);
                let normal = (b.position - a.position).normalize();
                let impulse = 2.0 * (a.velocity - b.velocity).dot(&normal) / (1.0 / a.mass + 1.0 / b.mass) * normal;
                balls[i].velocity -= impulse / a.mass;
                balls[j].velocity += impulse / b.mass;
            }
        }
    }
}

/// On the dense output, no two bodies overlap and none is outside the box.
#[track_caller]
fn assert_apart<const D: usize>(run: &BodyIntegrator<D>, limit: f64, samples: u32) {
    for time in (0..=samples).map(|sample| run.time() * (f64::from(sample) / f64::from(samples))) {
        let places: Vec<_> = run.indices().map(|body| run.tracks().position(body, time).unwrap()).collect();
        for a in run.indices() {
            assert!(places[a].amax() + run.radius(a) <= limit + 1e-12, "{a} is outside at {time}");
            for b in 0..a {
                let gap = (places[a] - places[b]).norm() - run.radius(a) - run.radius(b);
                assert!(gap >= -1e-12, "{a} and {b} overlap by {gap:e} at {time}");
            }
        }
    }
}

fn assert_matches_brute_force<const D: usize>(limit: f64, seed: u64) {
    let balls = scatter::<D>(200, limit, seed);
    let (mut run, expected) = (start(&in_box(&balls, limit, 1.0)), brute_force(balls, limit, 4.0));
    run.run(4.0).unwrap();
    assert!(expected.len() > 400 && expected.len() == run.log().len(), "{} for {}", run.log().len(), expected.len());
    for (firing, (time, bodies)) in run.log().iter().zip(expected) {
        assert_eq!(firing.bodies(), bodies, "at {time}");
        assert_close(firing.time(), time, 1e-6);
    }
    run.run(40.0).unwrap();
    assert_apart(&run, limit, 200);
}

#[test]
fn collisions_come_in_the_order_of_a_search_of_all_pairs() {
    (0..2).for_each(|seed| assert_matches_brute_force::<2>(9.0, seed));
    assert_matches_brute_force::<3>(3.5, 2);
}

#[test]
fn an_inelastic_collision_keeps_momentum_and_scales_the_normal_speed() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).velocity([2.0, 0.0]).radius(0.25).mass(3.0));
    bodies.add(Body::at([2.8, 0.6]).radius(0.75));
    bodies.collisions("collision", 0.5);
    let mut run = start(&bodies);
    run.run(2.0).unwrap();
    // The normal is (0.8, 0.6), and the impulse 1.5 * 1.6 * 3/4.
    assert_close(times(&run, "collision")[0], 1.0, 1e-15);
    assert!((run.velocity(1) - Vector2::new(1.44, 1.08)).norm() < 1e-15);
    assert!((run.velocity(0) - Vector2::new(1.52, -0.36)).norm() < 1e-15);
}

#[test]
fn a_blow_passes_along_a_row_of_touching_bodies_at_once() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([-2.0, 0.0]).velocity([1.0, 0.0]).radius(0.5));
    bodies.extend((0..20).map(|place| Body::at([place.into(), 0.0]).radius(0.5)));
    bodies.collisions("collision", 1.0);
    let mut run = start(&bodies);
    run.run(2.0).unwrap();
    assert_eq!(times(&run, "collision"), [1.0; 20]);
    assert_eq!((run.velocity(19).x, run.position(20).x), (0.0, 20.0));
    // The one that flies off must not cross the grid cell by cell.
    run.set_budget(Budget::new().wall_clock(std::time::Duration::from_secs(10)));
    run.run(1e15).unwrap();
    assert_close(run.position(20).x, 1e15 + 18.0, 1.0);
}

#[test]
fn dense_inelastic_clusters_do_not_hang() {
    for (restitution, gravity, count, until) in
        [(0.0, 0.0, 100, 60.0), (0.2, 0.0, 100, 60.0), (0.3, 1.0, 16, 8.0), (0.0, 1.0, 16, 6.0)]
    {
        let limit = 0.52 * f64::from(count).sqrt();
        let mut bodies = in_box(&scatter::<2>(count as usize, limit, 3), limit, restitution);
        bodies.force(|body| [0.0.into(), -gravity * body.mass()]);
        let mut run = start(&bodies);
        assert_eq!(run.run(until).unwrap(), Outcome::Finished);
        assert_apart(&run, limit, 200);
        let fastest = run.indices().map(|body| run.velocity(body).norm()).fold(0.0, f64::max);
        assert!(gravity > 0.0 || fastest < 0.2, "the bodies should have slowed, but one moves at {fastest}");
    }
}

#[test]
fn a_body_set_down_on_another_stays_there() {
    let mut bodies = Bodies::new();
    bodies.extend([0.5, 1.5].map(|height| Body::at([0.0, height]).radius(0.5)));
    bodies.force(|_| [0.0, -9.8]);
    bodies.surface("floor", |body| &body.position()[1] - body.radius(), 0.0);
    bodies.collisions("collision", 0.0);
    let mut run = start(&bodies);
    assert_eq!(run.run(5.0).unwrap(), Outcome::Finished);
    assert_close(run.position(1).y, 1.5, 1e-3);
}

#[test]
fn a_jammed_row_ends_as_zeno() {
    let mut bodies = Bodies::new();
    bodies.extend([Body::at([-0.5, 0.0]).velocity([1.0, 0.0]), Body::at([0.5, 0.0])].map(|body| body.radius(0.5)));
    bodies.walls("wall", [-1.0; 2], [1.0; 2], 1.0);
    bodies.collisions("collision", 1.0);
    match start(&bodies).run(1.0) {
        Ok(Outcome::Zeno(zeno)) => assert!(!zeno.names().is_empty()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn distances_on_curved_paths_fire_at_the_exact_times() {
    // Circles about the origin at the rates 1 and 2 have the squared distance 5 - 4 cos(t).
    let mut bodies = Bodies::new();
    let stiffness = bodies.variable("stiffness", 1.0);
    bodies.add(Body::at([1.0, 0.0]).velocity([0.0, 1.0]));
    bodies.add(Body::at([2.0, 0.0]).velocity([0.0, 4.0]).with(stiffness, 4.0));
    bodies.force(|body| -body.get(stiffness) * body.position());
    bodies.pair_distance("either", 3f64.sqrt(), None);
    bodies.pair_distance("closing", 7f64.sqrt(), Direction::Falling);
    let mut run = start(&bodies);
    run.run(13.0).unwrap();
    let expected =
        [("either", 1, Direction::Rising), ("closing", 4, Direction::Falling), ("either", 5, Direction::Falling)];
    assert_eq!(run.log().len(), 6);
    for (index, firing) in run.log().iter().enumerate() {
        let (name, sixths, direction) = expected[index % 3];
        assert_eq!(
            (run.event_name(firing.event()), firing.direction(), firing.bodies()),
            (name, Some(direction), &[0, 1][..])
        );
        assert_close(firing.time(), std::f64::consts::FRAC_PI_3 * (sixths + index / 3 * 6) as f64, 1e-13);
    }
}

#[test]
fn every_pair_of_a_spreading_crowd_passes_a_distance_when_it_should() {
    let balls = scatter::<2>(150, 9.0, 4);
    let mut bodies = Bodies::new();
    bodies.extend(balls.iter().map(|ball| Body::at(ball.position).velocity(ball.velocity)));
    bodies.pair_distance("near", 1.5, None);
    let mut run = start(&bodies);
    run.run(1e5).unwrap();
    let mut expected = Vec::new();
    for (i, a) in balls.iter().enumerate() {
        for (j, b) in balls.iter().enumerate().skip(i + 1) {
            let (d, v) = (b.position - a.position, b.velocity - a.velocity);
            let root = (d.dot(&v).powi(2) - v.norm_squared() * (d.norm_squared() - 2.25)).sqrt();
            let times = [-root, root].map(|root| (root - d.dot(&v)) / v.norm_squared());
            expected.extend(times.into_iter().filter(|&time| time > 0.0).map(|time| (time, [i, j])));
        }
    }
    expected.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert_eq!(run.log().len(), expected.len());
    for (firing, (time, pair)) in run.log().iter().zip(expected) {
        assert_eq!(firing.bodies(), pair);
        assert_close(firing.time(), time, 1e-11 * (1.0 + time));
    }
}

#[test]
fn neighbours_are_those_that_a_pass_over_all_finds() {
    let mut bodies = Bodies::new();
    bodies.extend(scatter::<3>(300, 6.0, 5).iter().map(|ball| Body::at(ball.position).velocity(ball.velocity)));
    bodies.force(|body| -0.1 * body.position());
    bodies.timer_every("look", 0.7);
    let mut run = start(&bodies);
    let mut found = 0;
    run.run_with(10.0, |_, run| {
        run.set_position(7, run.position(8) + SVector::from([0.1; 3])).unwrap();
        for (body, distance) in run.indices().zip([0.5, 2.0, 30.0].into_iter().cycle()) {
            let is_near =
                |&other: &usize| other != body && (run.position(other) - run.position(body)).norm() <= distance;
            let expected: Vec<usize> = run.indices().filter(is_near).collect();
            found += expected.len();
            assert_eq!(run.neighbours(body, distance), expected);
        }
    })
    .unwrap();
    assert!(run.count("look") == 14 && found > 10_000);
}

#[test]
fn stopping_and_looking_change_no_digit() {
    let mut bodies = in_box(&scatter::<2>(40, 4.0, 6), 4.0, 0.9);
    bodies.force(|body| -0.3 * body.position());
    let (mut whole, mut split) = (start(&bodies), start(&bodies));
    whole.run(10.0).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    while split.time() < 10.0 {
        let until = (split.time() + 0.2 * random.f64()).min(10.0);
        split
            .run_with(until, |hit, _| {
                if random.bool() {
                    hit.stop()
                }
            })
            .unwrap();
        split.neighbours(0, 2.0);
    }
    assert!(whole.log().len() > 200 && whole.log().iter().eq(split.log().iter()));
    assert!(whole.indices().all(|body| whole.position(body) == split.position(body)));
}

#[test]
fn each_body_has_its_own_events_and_follows_a_change_of_params() {
    let mut bodies = Bodies::new();
    let (period, push) = (bodies.param("period", 1.0), bodies.variable("push", 0.0));
    bodies.extend([1.0, 2.0].map(|speed| Body::at([0.0, 0.0]).velocity([speed, 0.0])));
    bodies.force(|body| [0.0.into(), body.get(push)]);
    bodies.event("gate", |body| Event::rising(&body.position()[0] - 3.0).set(push, 2.0));
    bodies.event("tick", |_| Event::every(period));
    bodies.timer_every("tock", period);
    let mut run = start(&bodies);
    run.run(2.2).unwrap();
    run.set_param(period, 2.5).unwrap();
    run.run(5.0).unwrap();
    assert_eq!(times(&run, "gate"), [1.5, 3.0]);
    assert_eq!(times(&run, "tock"), [1.0, 2.0, 2.5, 5.0]);
    assert_eq!(times(&run, "tick"), [1.0, 1.0, 2.0, 2.0, 2.5, 2.5, 5.0, 5.0]);
    assert_close(run.position(0).y, 4.0, 1e-14);
    assert_close(run.position(1).y, 12.25, 1e-14);
}

#[test]
fn a_collision_leaves_a_light_body_at_its_speed_cap() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).velocity([1.5, 0.0]).mass(100.0).radius(0.5));
    bodies.add(Body::at([2.0, 0.0]).radius(0.5));
    bodies.collisions("collision", 1.0);
    bodies.speed_cap("cap", 2.0);
    let mut run = start(&bodies);
    run.run(2.0).unwrap();
    assert_close(run.velocity(1).x, 2.0, 1e-15);
}

#[test]
fn bad_bodies_are_named() {
    let with = |body: Body<2>| {
        let mut bodies = Bodies::new();
        bodies.extend([Body::at([0.0, 0.0]).radius(1.0).id("first"), body]);
        bodies.walls("wall", [-5.0; 2], [5.0; 2], 1.0);
        bodies.collisions("collision", 1.0);
        bodies.speed_cap("cap", 2.0);
        bodies.compile().and_then(|mut run| run.run(1.0))
    };
    let second = || Body::at([3.0, 0.0]).id("second");
    for mass in [0.0, -1.0, f64::NAN] {
        assert_refused(with(second().mass(mass)), ErrorKind::Invalid, &["`second`", "mass"]);
    }
    assert_refused(with(second().radius(-1.0)), ErrorKind::Invalid, &["`second`", "radius"]);
    assert_refused(with(second().velocity([0.0, f64::NAN])), ErrorKind::Invalid, &["`second`", "vy", "NaN"]);
    assert_refused(with(second().id("first")), ErrorKind::Invalid, &["more than one", "`first`"]);
    assert_refused(with(second().velocity([3.0, 0.0])), ErrorKind::Penetration, &["`second`", "`cap`"]);
    assert_refused(with(Body::at([1.5, 0.0]).radius(1.0)), ErrorKind::Penetration, &["`first` and `1` overlap"]);
    assert_refused(with(Body::at([4.5, 0.0]).radius(1.0)), ErrorKind::Penetration, &["`1`", "wall (high x)"]);
    assert_refused(Bodies::<2>::new().compile(), ErrorKind::Invalid, &["no bodies"]);
}

#[test]
fn bad_rules_and_edits_are_refused_and_the_run_can_go_on() {
    let mut bodies = Bodies::new();
    let restitution = bodies.param("e", 1.0);
    bodies.extend([0.0, 3.0].map(|x| Body::at([x, 0.0]).velocity([0.0, 1.0]).radius(1.0)));
    bodies.collisions("collision", restitution);
    bodies.timer_every("tick", 1.0);
    let mut run = start(&bodies);
    run.run(1.5).unwrap();
    assert_refused(run.run(1.0), ErrorKind::Invalid, &["forward"]);
    assert_refused(run.run(f64::NAN), ErrorKind::Invalid, &["NaN"]);
    assert_refused(run.set_param("e", 1.5), ErrorKind::Invalid, &["restitution", "`collision`"]);
    assert_refused(run.set_velocity(2, [0.0; 2]), ErrorKind::Invalid, &["no body 2"]);
    assert_refused(run.set_position(1, [f64::INFINITY; 2]), ErrorKind::Invalid, &["`1`", "finite"]);
    run.set_position(1, [1.0, 1.5]).unwrap();
    assert_refused(run.run(2.0), ErrorKind::Penetration, &["`0` and `1` overlap"]);
    run.set_position(1, [2.0, 1.5]).unwrap();
    run.set_budget(Budget::new().events(2));
    assert_refused(run.run(9.0), ErrorKind::Budget, &["2 events"]);
    run.set_budget(Budget::new());
    assert_eq!((run.run(9.0).unwrap(), run.count("tick"), run.position(1)), (Outcome::Finished, 9, [2.0, 9.0].into()));

    let foreign = carom::Model::new().state("x", 0.0);
    bodies.force(|body| [body.get(foreign), 0.0.into()]);
    assert_refused(bodies.compile(), ErrorKind::Invalid, &["another model"]);
}

#[test]
fn exports_keep_ids_as_text_and_coordinates_whole() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([500_000.125, 5_000_000.001]).velocity([1.0, 0.0]).id("=a,\"b\""));
    let mut run = start(&bodies);
    run.run(1.5).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tracks");
    run.tracks().save_csv(&path, 1.0).unwrap();
    let text = std::fs::read_to_string(&path).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!((lines.len(), lines[0]), (4, "id,t,x,y,vx,vy"));
    assert_eq!(lines[3], r#""'=a,""b""",1.5,500001.625,5000000.001,1.0,0.0"#);

    run.tracks().save_geojson(&path, 1.0, Some("EPSG:32633")).unwrap();
    let json: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
    assert_eq!(json["crs"]["properties"]["name"], "EPSG:32633");
    assert_eq!(
        json["features"][2]["properties"],
        serde_json::json!({ "id": "=a,\"b\"", "t": 1.5, "vx": 1.0, "vy": 0.0 })
    );
    assert_eq!(json["features"][2]["geometry"]["coordinates"], serde_json::json!([500_001.625, 5_000_000.001]));
    for crs in [
        "urn:ogc:def:crs:EPSG::32633",
        "urn:ogc:def:crs:OGC:1.3:CRS84",
        "http://www.opengis.net/def/crs/EPSG/0/4326",
        "IGNF:LAMB93",
        "EPSG:32633+5773",
        "WGS84",
    ] {
        run.tracks().save_geojson(&path, 1.0, Some(crs)).unwrap();
    }
    for crs in ["UTM 33N", "32633", "EPSG 32633", "EPSG:", "EPSG:32633:x", ""] {
        assert_refused(run.tracks().save_geojson(&path, 1.0, Some(crs)), ErrorKind::Invalid, &["reference system"]);
    }
    assert_refused(run.tracks().save_csv(&path, 0.0), ErrorKind::Invalid, &["step"]);
}
