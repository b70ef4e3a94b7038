//! Pair forces, against closed forms and against the same systems written out as plain models.

use carom::math::{abs, exp, floor, if_else, max, sign, sin, sqrt, time};
use carom::nalgebra::SVector;
use carom::{
    Bodies, Body, BodyIntegrator, ChangeKind, ErrorKind, Expr, ExprVector, Integrator, Model, Outcome, Settings,
    Surface, Var,
};

use crate::bodies::{assert_refused, random_vector, start, times};
use crate::support::{BACKENDS, assert_close};

/// Bodies written out by hand: for each, a position and then a velocity.
pub struct Plain<const D: usize> {
    pub model: Model,
    pub positions: Vec<[Var; D]>,
    pub velocities: Vec<[Var; D]>,
    masses: Vec<f64>,
}

impl<const D: usize> Plain<D> {
    /// Takes the initial state from bodies that have not run yet.
    pub fn like(bodies: &BodyIntegrator<D>) -> Self {
        let (mut model, mut positions, mut velocities) = (Model::new(), Vec::new(), Vec::new());
        for body in bodies.indices() {
            let mut declare = |name: &str, initial: SVector<f64, D>| -> [Var; D] {
                std::array::from_fn(|axis| model.state(format!("{name} {body} {axis}"), initial[axis]))
            };
            positions.push(declare("x", bodies.position(body)));
            velocities.push(declare("v", bodies.velocity(body)));
            (0..D).for_each(|axis| model.rate(positions[body][axis], velocities[body][axis]));
        }
        Self { model, positions, velocities, masses: bodies.indices().map(|body| bodies.mass(body)).collect() }
    }

    pub fn set_force(&mut self, body: usize, force: &ExprVector<D>) {
        (0..D).for_each(|axis| self.model.rate(self.velocities[body][axis], &force[axis] / self.masses[body]));
    }

    /// `pair` takes the differences of position and of velocity, and the product of the masses. `own` takes the velocity.
    pub fn set_forces(
        &mut self,
        pair: impl Fn(ExprVector<D>, ExprVector<D>, Expr) -> ExprVector<D>,
        own: impl Fn(ExprVector<D>) -> ExprVector<D>,
    ) {
        let mut forces: Vec<ExprVector<D>> = self.velocities.iter().map(|&velocity| own(velocity.into())).collect();
        for (a, b) in (0..forces.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
            let [d, v] = [&self.positions, &self.velocities].map(|all| ExprVector::from(all[b]) - all[a]);
            let force = pair(d, v, (self.masses[a] * self.masses[b]).into());
            (forces[a], forces[b]) = (&forces[a] + &force, &forces[b] - &force);
        }
        forces.iter().enumerate().for_each(|(body, force)| self.set_force(body, force));
    }

    pub fn add_walls(&mut self, low: SVector<f64, D>, high: SVector<f64, D>, restitution: f64) {
        for (body, axis) in (0..self.masses.len()).flat_map(|body| (0..D).map(move |axis| (body, axis))) {
            let (x, v) = (self.positions[body][axis], self.velocities[body][axis]);
            for (side, gap) in [x - low[axis], high[axis] - x].into_iter().enumerate() {
                self.model
                    .add(format!("wall {body} {axis} {side}"), Surface::new(gap, [x], [v]).restitution(restitution));
            }
        }
    }

    /// Runs as far as the bodies have, and compares the states.
    #[track_caller]
    pub fn assert_agrees(&self, bodies: &BodyIntegrator<D>, tolerance: f64) -> Integrator {
        let mut plain = self.model.compile().unwrap();
        plain.record_events();
        assert_eq!(plain.run(bodies.time()).unwrap(), Outcome::Finished);
        for (body, axis) in bodies.indices().flat_map(|body| (0..D).map(move |axis| (body, axis))) {
            assert_close(bodies.position(body)[axis], plain[self.positions[body][axis]], tolerance);
            assert_close(bodies.velocity(body)[axis], plain[self.velocities[body][axis]], tolerance);
        }
        plain
    }
}

type Law = fn(ExprVector<2>, ExprVector<2>, Expr) -> ExprVector<2>;

fn under(law: Law, count: usize) -> Bodies<2> {
    let (random, mut bodies) = (&mut fastrand::Rng::with_seed(count as u64), Bodies::new());
    bodies.extend(
        (0..count).map(|_| {
            Body::at(random_vector(random, 2.0)).velocity(random_vector(random, 1.0)).mass(0.5 + random.f64())
        }),
    );
    bodies.pair_force(|a, b| law(b.position() - a.position(), b.velocity() - a.velocity(), a.mass() * b.mass()));
    bodies
}

#[test]
fn every_kind_of_pair_force_agrees_with_its_plain_model() {
    let laws: [Law; 9] = [
        |d, _, masses| masses * (d.norm_squared() + 0.5).pow(-1.5) * d,
        |d, v, _| 0.2 * d + 0.1 * v,
        |d, _, _| exp(-d.norm_squared()) * sin(3.0 * time()) * d,
        |_, _, masses| [masses, 0.into()].into(),
        |d, v, _| v / (1.0 + d.norm_squared()),
        |d, _, _| -max(0.0, 1.0 - d.norm_squared()).powi(2) * d,
        |d, _, _| if_else(d.norm_squared().less_than(2.0), sqrt(2.1 - d.norm_squared()), abs(&d[0])) * d * 0.1,
        |d, v, _| [&d[0] * &v[1], sin(&d[1]) * &v[0] * sin(time())].into(),
        |d, _, _| [&d[0] - floor(&d[0] + 0.5), 0.1 * &d[1]].into(),
    ];
    // Few pairs are written out, unless there is a cutoff. 18 bodies fill more than one block of the loop.
    let groups = laws.into_iter().flat_map(|law| [(law, 2, true), (law, 5, true), (law, 4, false)]);
    for (law, count, has_cutoff) in groups.chain([(laws[0], 18, false), (laws[5], 18, false)]) {
        let mut bodies = under(law, count);
        has_cutoff.then(|| bodies.cutoff(1e3));
        let mut plain = Plain::like(&start(&bodies));
        plain.set_forces(law, |_| [0.0; 2].into());
        for backend in BACKENDS.into_iter().skip(1) {
            let mut run = bodies.compile_with(Settings::new().backend(backend)).unwrap();
            run.run(2.0).unwrap();
            plain.assert_agrees(&run, 1e-11);
        }
    }
}

#[test]
fn a_pair_force_can_tell_its_two_bodies_apart() {
    let mut bodies = Bodies::new();
    let charge = bodies.variable("charge", 1.0);
    bodies.extend([Body::at([1.0, 0.0]).with(charge, 4.0), Body::at([0.0, 0.0]).velocity([0.0, 1.0])]);
    bodies.pair_force(|a, b| [-a.get(charge) * &a.position()[0], b.get(charge) * abs(&b.position()[1])]);
    let mut run = start(&bodies);
    run.run(4.0).unwrap();
    assert_close(run.position(0).x, 8f64.cos(), 1e-14);
    assert_close(run.position(1).y, -(4.0 - std::f64::consts::PI).sinh(), 1e-14);
}

#[test]
fn coupled_bodies_rest_on_walls_and_leave_them_as_in_a_plain_model() {
    let law: Law = |d, v, _| 0.3 * d + 0.05 * v;
    let mut bodies = under(law, 3);
    bodies.force(|_| [0.0, -1.0]);
    bodies.walls("wall", [-2.0; 2], [2.0; 2], 0.0);
    let mut run = start(&bodies);
    let mut plain = Plain::like(&run);
    plain.set_forces(law, |_| [0.0, -1.0].into());
    plain.add_walls([-2.0; 2].into(), [2.0; 2].into(), 0.0);
    run.run(8.0).unwrap();
    plain.assert_agrees(&run, 1e-11);
    assert!(run.change_count(ChangeKind::ContactBegan) >= 3);
}

#[test]
fn bodies_that_attract_collide_at_the_exact_times() {
    // The separation is 3 cos(2t) until it falls to 1, and an elastic bounce mirrors that.
    let mut bodies = Bodies::new();
    bodies.extend([-1.5, 1.5].map(|x| Body::at([x, 0.0, 0.0]).radius(0.5)));
    bodies.pair_force(|a, b| 2.0 * (b.position() - a.position()));
    bodies.collisions("collision", 1.0);
    let (mut run, fall) = (start(&bodies), 0.5 * (1.0f64 / 3.0).acos());
    run.run(20.0 * fall).unwrap();
    assert_eq!(run.count("collision"), 10);
    times(&run, "collision")
        .into_iter()
        .zip(0..)
        .for_each(|(time, k)| assert_close(time, f64::from(2 * k + 1) * fall, 1e-13));
}

#[test]
fn a_pair_switch_slides_where_it_is_written_out_and_otherwise_ends_the_run() {
    let mut bodies = Bodies::new();
    bodies.extend([Body::at([0.0, 0.0]), Body::at([0.0, 1.0]).velocity([1.0, 0.0])]);
    bodies.pair_force(|a, b| [sign(&(b.velocity() - a.velocity())[0]), 0.into()]);
    let mut run = start(&bodies);
    assert_eq!(run.run(2.0).unwrap(), Outcome::Finished);
    assert_close(run.position(0).x, 0.875, 1e-14);
    bodies.cutoff(10.0);
    let mut run = start(&bodies);
    assert!(matches!(run.run(2.0).unwrap(), Outcome::Zeno(_)));
    assert_close(run.time(), 0.5, 1e-12);
}

#[test]
fn a_hertz_contact_reverses_the_speeds() {
    for cutoff in [None, Some(1.0), Some(1.5)] {
        let mut bodies = Bodies::new();
        bodies.extend([-1.0, 1.0].map(|side| Body::at([side, 0.0]).velocity([-side, 0.0])));
        bodies.pair_force(|a, b| {
            let d = a.position() - b.position();
            1e3 * max(1.0 - d.norm(), 0.0).pow(1.5) * d.normalize()
        });
        cutoff.inspect(|&length| bodies.cutoff(length));
        let mut run = start(&bodies);
        assert_eq!(run.run(3.0).unwrap(), Outcome::Finished);
        assert_close(run.velocity(0).x, -1.0, 1e-11);
    }
}

#[test]
fn linear_and_quadratic_drag_stop_a_body_after_ln_2() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).velocity([0.6, 0.8]));
    bodies.force(|body| -(1.0 + body.velocity().norm()) * body.velocity());
    let mut run = start(&bodies);
    assert_eq!(run.run(2000.0).unwrap(), Outcome::Finished);
    assert_close(run.position(0).norm(), std::f64::consts::LN_2, 1e-14);
}

/// On springs, each moves by itself about the sources: `x'' = -k (x - centre)`, with `k` their number.
#[test]
fn test_particles_feel_the_others_and_move_nothing() {
    // Apart, written out, and in a loop. The sources come first, last, or in between.
    for (count, are_fixed, first_source) in
        [(40, true, 0), (40, true, 40), (40, true, 7), (3, false, 1), (40, false, 7)]
    {
        let (mut bodies, mut random) = (Bodies::new(), fastrand::Rng::with_seed(1));
        let mut all =
            Vec::from_iter((0..count).map(|_| Body::at(random_vector::<2>(&mut random, 3.0)).test_particle()));
        let sources = [-1.0, 1.0].map(|x| Body::at([x, 0.0])).map(|it| if are_fixed { it.fixed() } else { it });
        all.splice(first_source..first_source, sources);
        bodies.extend(all);
        bodies.pair_force(|a, b| b.position() - a.position());
        let (initial, mut run) = (start(&bodies), start(&bodies));
        run.run(5.0).unwrap();
        for body in run.indices() {
            let stays = are_fixed && (first_source..first_source + 2).contains(&body);
            let factor = if stays { 1.0 } else { (5.0 * 2f64.sqrt()).cos() };
            assert!((run.position(body) - factor * initial.position(body)).norm() < 1e-13, "{body} of {count}");
        }
    }
}

#[test]
fn a_fixed_source_that_is_moved_pulls_from_there() {
    let mut bodies = Bodies::new();
    bodies.extend([
        Body::at([0.0, 0.0]).fixed().id("post"),
        Body::at([1.0, 0.0]).test_particle(),
        Body::at([1.0, 0.0]).test_particle(),
    ]);
    bodies.pair_force(|a, b| b.position() - a.position());
    let mut run = start(&bodies);
    run.run(std::f64::consts::PI).unwrap();
    run.set_position(0, [2.0, 0.0]).unwrap();
    run.run(std::f64::consts::TAU).unwrap();
    [1, 2].into_iter().for_each(|body| assert_close(run.position(body).x, 5.0, 1e-14));
    assert_refused(run.set_velocity(0, [1.0, 0.0]), ErrorKind::Invalid, &["`post`", "fixed"]);
}

#[test]
fn stiff_bodies_just_run_or_get_the_verdict() {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).id("mote"));
    bodies.force(|body| 1e8 * (ExprVector::from([sin(time()), 1.into()]) - body.velocity()));
    let mut run = start(&bodies);
    run.run(100.0).unwrap();
    assert_close(run.position(0).x, 1.0 - 100f64.cos() - 1e-8 * 100f64.sin(), 1e-10);
    let mut run = bodies.compile_with(Settings::new().method(carom::Method::Taylor)).unwrap();
    assert_refused(run.run(100.0), ErrorKind::Stiff, &["`mote`", "stiff"]);
    run.set_budget(carom::Budget::new().steps(100));
    assert_refused(run.run(100.0), ErrorKind::Budget, &["`mote`", "stiff"]);
}

fn gravitating(places: impl IntoIterator<Item = (String, f64)>) -> Bodies<3> {
    let mut bodies = Bodies::new();
    bodies.extend(places.into_iter().map(|(id, x)| Body::at([x, 0.0, 0.0]).id(id)));
    bodies.pair_force(|a, b| (b.position() - a.position()) / (b.position() - a.position()).norm().powi(3));
    bodies
}

#[test]
fn point_masses_that_meet_are_named() {
    let run = |x: f64| {
        start(&gravitating([("far", 1e3), ("castor", 0.0), ("pollux", x)].map(|(id, x)| (id.into(), x)))).run(9.0)
    };
    assert_refused(run(0.0), ErrorKind::Penetration, &["`castor` and `pollux`", "same place"]);
    assert_refused(run(1.0), ErrorKind::Singular, &["castor", "pollux"]);
}

#[test]
fn a_group_too_large_for_memory_is_refused_until_the_limit_is_raised() {
    let row = |count: u32| gravitating((0..count).map(|index| (index.to_string(), index.into())));
    assert_refused(
        row(100_000).compile(),
        ErrorKind::Invalid,
        &["100000 bodies need about", "2048.0 MiB", "memory_limit"],
    );
    let mut bodies = row(40);
    bodies.memory_limit(1 << 19);
    assert_refused(bodies.compile(), ErrorKind::Invalid, &["0.5 MiB"]);
    bodies.memory_limit(1 << 23);
    assert!(bodies.compile().is_ok());
}

/// Far apart, the force underflows to zero. The barrier is 50 high, and the bodies have an energy of 1.
#[test]
fn bodies_from_afar_do_not_step_over_a_gaussian_barrier() {
    let mut bodies = Bodies::new();
    bodies.extend([Body::at([-500.0, 0.0]).velocity([1.0, 0.0]), Body::at([500.0, 0.0]).velocity([-1.0, 0.0])]);
    bodies.pair_force(|a, b| {
        let d = a.position() - b.position();
        100.0 * exp(-d.norm_squared()) * d
    });
    let mut run = start(&bodies);
    run.run(1000.0).unwrap();
    assert_close(run.velocity(0).x, -1.0, 1e-13);
}

/// Springs between all pairs pull each body toward the centre of mass, here with a frequency of 2.
#[test]
fn a_large_group_is_as_accurate_as_a_small_one() {
    let (mut bodies, place) = (Bodies::new(), |index: usize| index as f64 - 34.5);
    bodies.extend((0..70).map(|index| Body::at([place(index), 0.0]).velocity([0.0, 2.0 * place(index)])));
    bodies.pair_force(|a, b| (b.position() - a.position()) * (4.0 / 70.0));
    let mut run = start(&bodies);
    run.run(10.0).unwrap();
    run.indices().for_each(|body| assert_close(run.position(body).x, place(body) * 20f64.cos(), 1e-12));
}
