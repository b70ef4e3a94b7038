//! Periodic boxes, and pair forces with a cutoff.

use std::f64::consts::PI;

use carom::math::{if_else, max, round};
use carom::nalgebra::{SVector, Vector2};
use carom::{Bodies, Body, BodyIntegrator, Direction, ErrorKind, ExprVector, Outcome};

use crate::bodies::{assert_refused, random_vector, start};
use crate::bodies_forces::Plain;
use crate::bodies_impacts::kinetic_energy;
use crate::support::assert_close;

/// On a square lattice that fills a periodic box.
pub fn lattice<const D: usize>(columns: usize, spacing: f64, radius: f64) -> Bodies<D> {
    let (random, mut bodies) = (&mut fastrand::Rng::with_seed(1), Bodies::new());
    for index in 0..columns.pow(D as u32) {
        let site = SVector::<f64, D>::from_fn(|axis, _| spacing * (index / columns.pow(axis as u32) % columns) as f64);
        bodies.add(Body::at(site).velocity(random_vector(random, 1.0)).radius(radius));
    }
    bodies.periodic([0.0; D], [spacing * columns as f64; D]);
    bodies
}

/// Enskog's rate for each disc is `2 n d g sqrt(pi T / m)`, with `g` at contact from Henderson, Molecular Physics 30 (1975).
#[test]
fn hard_discs_collide_at_enskogs_rate() {
    let (count, covered) = (400.0, 0.3);
    let density = 4.0 * covered / PI;
    let mut bodies = lattice::<2>(20, density.sqrt().recip(), 0.5);
    bodies.collisions("collision", 1.0);
    let mut run = bodies.compile().unwrap();
    let (energy, drift) =
        (kinetic_energy(&run), run.indices().map(|it| run.velocity(it)).sum::<Vector2<f64>>() / count);
    run.run(20.0).unwrap();
    let earlier = run.count("collision");
    run.run(420.0).unwrap();
    let rate = 2.0 * (run.count("collision") - earlier) as f64 / count / 400.0;
    let temperature = (energy - 0.5 * count * drift.norm_squared()) / (count - 1.0);
    let at_contact = (1.0 - 7.0 * covered / 16.0) / (1.0 - covered).powi(2);
    assert_close(rate / (2.0 * density * at_contact * (PI * temperature).sqrt()), 1.0, 0.01);
    assert_close(kinetic_energy(&run) / energy, 1.0, 1e-12);
    assert!(run.indices().all(|a| (0..a).all(|b| run.offset(a, b).norm() > 1.0 - 1e-12)));
}

#[test]
fn two_bodies_meet_across_a_face_and_stay_in_the_box() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([-9.0, 5.0]).velocity([-1.0, 7.0]).radius(0.5));
    bodies.add(Body::at([7.0, 5.0]).velocity([0.0, 7.0]).radius(0.5));
    bodies.periodic([0.0, f64::NEG_INFINITY], [10.0, f64::INFINITY]);
    bodies.collisions("collision", 1.0);
    bodies.pair_distance("near", 3.0, Direction::Falling);
    let mut run = start(&bodies);
    run.run(20.0).unwrap();
    run.log().assert_fired("collision", [3.0, 11.0, 19.0], 1e-13);
    run.log().assert_fired("near", [1.0, 9.0, 17.0], 1e-13);
    assert!((run.position(1) - Vector2::new(8.0, 145.0)).norm() < 1e-12 && run.neighbours(0, 2.5) == [1]);
    assert!((0..=200).all(|tenth| (0.0..=10.0).contains(&run.tracks().position(0, 0.1 * f64::from(tenth)).unwrap().x)));
}

#[test]
fn a_body_may_start_on_a_face_run_along_one_or_leave_by_a_corner() {
    let mut bodies = Bodies::new();
    bodies.extend(
        [[-1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [-1.0, -1.0], [0.0, 0.0]].map(|it| Body::at([0.0, 0.0]).velocity(it)),
    );
    bodies.periodic([0.0; 2], [1.0; 2]);
    let mut run = start(&bodies);
    run.run(100.25).unwrap();
    for (body, end) in [[0.75, 0.0], [0.0, 0.25], [0.25, 0.25], [0.75, 0.75], [0.0, 0.0]].into_iter().enumerate() {
        assert!((run.position(body) - Vector2::from(end)).norm() < 1e-12, "{body}: {:?}", run.position(body));
    }
}

/// Lennard-Jones atoms, whose force is simply cut off.
pub fn atoms<const D: usize>(columns: usize, spacing: f64) -> Bodies<D> {
    let mut bodies = lattice(columns, spacing, 0.0);
    bodies.pair_force(|a, b| lennard_jones(b.position() - a.position()));
    bodies.cutoff(2.5);
    bodies
}

fn lennard_jones<const D: usize>(offset: ExprVector<D>) -> ExprVector<D> {
    let inverse = 1.0 / offset.norm_squared();
    24.0 * inverse.powi(4) * (1.0 - 2.0 * inverse.powi(3)) * offset
}

fn energy<const D: usize>(run: &BodyIntegrator<D>) -> f64 {
    let potential = |distance: f64| 4.0 * (distance.powi(-12) - distance.powi(-6));
    let distances = run.indices().flat_map(|a| (0..a).map(move |b| run.offset(a, b).norm()));
    kinetic_energy(run) + distances.map(|distance| potential(distance.min(2.5)) - potential(2.5)).sum::<f64>()
}

#[test]
fn atoms_keep_their_energy_as_pairs_come_and_go() {
    fn check<const D: usize>(bodies: Bodies<D>, until: f64) {
        let mut run = start(&bodies);
        let initial = energy(&run);
        assert_eq!(run.run(until).unwrap(), Outcome::Finished);
        assert_close(energy(&run), initial, 1e-10);
    }
    check(atoms::<2>(6, 1.25), 1.0);
    check(atoms::<2>(6, 4.0), 10.0);
    check(atoms::<3>(3, 1.8), 0.5);
}

/// The plain model has no box, and takes the nearest image by rounding.
#[test]
fn atoms_agree_with_their_plain_model() {
    let mut run = start(&atoms::<2>(2, 2.75));
    let mut plain = Plain::like(&run);
    let force = |offset: ExprVector<2>, _, _| {
        let nearest = ExprVector::from([0, 1].map(|axis| &offset[axis] - 5.5 * round(&offset[axis] / 5.5)));
        if_else(nearest.norm_squared().less_than(6.25), 1.0, 0.0) * lennard_jones(nearest)
    };
    plain.set_forces(force, |_| [0.0; 2].into());
    let mut model = plain.model.compile().unwrap();
    model.run(6.0).unwrap();
    run.run(6.0).unwrap();
    for (body, axis) in run.indices().flat_map(|body| [(body, 0), (body, 1)]) {
        assert_close(run.position(body)[axis], model[plain.positions[body][axis]].rem_euclid(5.5), 1e-9);
        assert_close(run.velocity(body)[axis], model[plain.velocities[body][axis]], 1e-9);
    }
}

#[test]
fn what_reaches_half_across_the_box_is_refused() {
    let with = |change: fn(&mut Bodies<2>)| {
        let mut bodies = Bodies::new();
        bodies.extend([Body::at([1.0, 1.0]).radius(1.0).id("small"), Body::at([5.0, 3.0]).radius(1.5).id("large")]);
        bodies.periodic([0.0; 2], [10.0, 6.0]);
        bodies.collisions("collision", 1.0);
        change(&mut bodies);
        bodies.compile()
    };
    let refused = |change, words: &[&str]| assert_refused(with(change), ErrorKind::Invalid, words);
    refused(|it| it.periodic([0.0; 2], [10.0, 5.0]), &["`large` and `small`", "2.5", "5.0 wide in y"]);
    refused(|it| it.periodic([0.0; 2], [10.0, f64::INFINITY]), &["periodic box", "in y"]);
    refused(|it| it.periodic([0.0; 2], [f64::NAN, 6.0]), &["periodic box", "in x"]);
    refused(|it| _ = it.pair_distance("near", 3.0, None), &["`near`", "half"]);
    refused(|it| it.pair_force(|a, b| b.position() - a.position()), &["needs a `cutoff`"]);
    refused(|it| it.cutoff(1.0), &["no pair force"]);
    let mut run = with(|it| {
        let cutoff = it.param("cutoff", 2.0);
        it.pair_force(|a, b| b.position() - a.position());
        it.cutoff(cutoff);
    })
    .unwrap();
    assert_refused(run.set_param("cutoff", 3.0), ErrorKind::Invalid, &["cutoff", "half"]);
    assert_refused(run.add(Body::at([8.5, 1.0]).radius(1.5).id("new")), ErrorKind::Invalid, &["`new` and `large`"]);
    assert_eq!((run.run(1.0).unwrap(), run.param("cutoff"), run.indices().len()), (Outcome::Finished, 2.0, 2));
}

#[test]
fn a_hertz_force_may_end_at_the_cutoff_or_be_undefined_past_it() {
    let random = &mut fastrand::Rng::with_seed(3);
    for is_clamped in [true, false].repeat(20) {
        let (mut bodies, place, speed) = (Bodies::new(), random_vector(random, 10.0), 0.2 + random.f64());
        bodies.add(Body::at(place).velocity([speed, 0.0]));
        bodies.add(Body::at(place + Vector2::new(1.1, 0.9 * random.f64())).velocity([-speed, 0.0]));
        bodies.pair_force(|a, b| {
            let offset = b.position() - a.position();
            let overlap = if is_clamped { max(1.0 - offset.norm(), 0.0) } else { 1.0 - offset.norm() };
            -1e3 * overlap.pow(1.5) * offset.normalize()
        });
        bodies.cutoff(1.0);
        let mut run = start(&bodies);
        assert_eq!(run.run(3.0).unwrap(), Outcome::Finished);
        assert!(run.velocity(0).x < 0.9 * speed && run.steps() < 1000);
        assert_close(kinetic_energy(&run), speed * speed, 1e-12);
    }
}

#[test]
fn a_channel_has_walls_on_one_axis_and_is_periodic_on_the_other() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.5, 0.5]).velocity([1.0, 1.0]));
    bodies.periodic([0.0, f64::NEG_INFINITY], [2.0, f64::INFINITY]);
    bodies.walls("wall", [f64::NEG_INFINITY, 0.0], [f64::INFINITY, 1.0], 1.0);
    let mut run = start(&bodies);
    run.run(2.25).unwrap();
    run.log().assert_fired("wall", [0.5, 1.5], 1e-15);
    assert_close((run.position(0) - Vector2::new(0.75, 0.75)).norm(), 0.0, 1e-15);
}
