//! Frozen samples that fill the parts of each format which the smallest samples leave empty.
//! Once released, they must never be written again.

use std::path::{Path, PathBuf};

use carom::nalgebra::Vector2;
use carom::{Bodies, Body, BodyCheckpoint, Checkpoint, ExprVector, Integrator, ModelFile, Trajectory, WarningKind};

use crate::bodies::start;
use crate::bodies_impacts::kinetic_energy;
use crate::support::assert_close;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name)
}

fn workshop() -> Integrator {
    ModelFile::load(sample("workshop.toml")).unwrap().compile().unwrap().differentiate_by(["mu", "wait"]).unwrap()
}

/// Two bodies push each other off across the face of a periodic box, with a force of 1 from t = 0.25 to t = 2.25.
fn across_a_face() -> Bodies<2> {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.75, 1.0]).velocity([-1.0, 0.0]));
    bodies.add(Body::at([8.25, 1.0]).velocity([1.0, 0.0]));
    bodies.periodic([0.0, 0.0], [10.0, 10.0]);
    bodies.pair_force(|a, b| -carom::math::sign((b.position() - a.position()).x()) * ExprVector::from([1.0, 0.0]));
    bodies.cutoff(2.0);
    bodies
}

/// A ball that a fixed one pulls, and that has collapsed on it.
fn collapsed() -> Bodies<2> {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([0.0, 0.0]).radius(0.5).fixed());
    bodies.add(Body::at([0.0, 2.0]).radius(0.5));
    bodies.pair_force(|_, _| [0.0, 2.0]);
    bodies.collisions("collision", 0.5);
    bodies
}

#[test]
#[ignore = "writes the frozen samples"]
fn write_the_samples() {
    let mut run = workshop();
    run.run(4.75).and_then(|_| run.checkpoint().save(sample("workshop-checkpoint-v2.json"))).unwrap();
    let mut run = ModelFile::load(sample("workshop.toml")).unwrap().compile().unwrap();
    run.run(4.75).unwrap();
    run.record();
    run.run(7.0).and_then(|_| run.trajectory().save(sample("workshop-trajectory-v2.json"))).unwrap();
    for (bodies, until, name) in
        [(across_a_face(), 1.0, "bodies-cutoff-v1.json"), (collapsed(), 3.5, "bodies-collapse-v1.json")]
    {
        let mut run = start(&bodies);
        run.run(until).and_then(|_| run.checkpoint().save(sample(name))).unwrap();
    }
}

/// It was taken while the block stuck, and the alarm was on its way.
#[test]
fn a_checkpoint_with_friction_a_delay_a_warning_and_derivatives_goes_on() {
    let mut run = workshop();
    run.restore(&Checkpoint::load(sample("workshop-checkpoint-v2.json")).unwrap()).unwrap();
    run.run(7.0).unwrap();
    for (name, expected) in [("x", 2.0), ("y", 0.0), ("u", 2.0), ("count", 9.0), ("rang", 6.5)] {
        assert_close(run[name], expected, 1e-13);
    }
    assert_close(run.sensitivity().state("x", "mu"), -4.0, 1e-12);
    assert_close(run.sensitivity().state("rang", "wait"), 1.0, 1e-12);
    assert_eq!(Vec::from_iter(run.warnings().iter().map(|it| it.kind())), [WarningKind::JumpedOver]);
}

#[test]
fn a_trajectory_has_outputs_with_every_operation() {
    let (trajectory, t) = (Trajectory::load(sample("workshop-trajectory-v2.json")).unwrap(), 6.25_f64);
    let expected = [
        ("roots", t.sqrt() + t.cbrt() + t.hypot(1.0) + t.powf(t) - t / 3.0),
        ("logs", (-t).exp() + (-t).exp_m1() + t.ln() + t.ln_1p() + t.log2() + t.log10() + 1.0),
        ("waves", t.sin() + t.cos() + t.tan() + std::f64::consts::FRAC_PI_2 + t.atan() + t.atan2(2.0)),
        ("hyperbolic", t.exp() + t.tanh() + t.asinh() + (1.0 + t).acosh() + (t / 9.0).atanh()),
        ("pieces", 2.25 + 1.0 + 6.0 + 6.0 + 4.0 + t + 2.0),
    ];
    for (name, expected) in expected {
        assert_close(trajectory.output(name, t).unwrap() / expected, 1.0, 1e-14);
    }
}

#[test]
fn bodies_that_were_within_the_cutoff_across_a_face_go_on() {
    let mut run = start(&across_a_face());
    run.restore(&BodyCheckpoint::load(sample("bodies-cutoff-v1.json")).unwrap()).unwrap();
    run.run(3.0).unwrap();
    assert_close((run.position(0) - Vector2::new(1.25, 1.0)).norm(), 0.0, 1e-14);
    assert_close(kinetic_energy(&run), 1.0, 1e-14);
}

#[test]
fn a_ball_that_had_collapsed_on_a_fixed_one_keeps_hopping() {
    let mut run = start(&collapsed());
    run.restore(&BodyCheckpoint::load(sample("bodies-collapse-v1.json")).unwrap()).unwrap();
    run.run(4.0).unwrap();
    assert_close(run.position(1).y - 1.0 + kinetic_energy(&run) / 2.0, 1e-4, 1e-12);
    assert_eq!(run.warnings()[0].kind(), WarningKind::InelasticCollapse);
    assert_close(run.warnings()[0].time(), 3.0, 1e-6);
}
