//! Checkpoints, resets and ensembles of bodies.

use carom::{Bodies, Body, BodyCheckpoint, BodyHit, BodyIntegrator, Budget, ErrorKind, Event, Settings};
use serde_json::{Value, json};

use crate::bodies::{assert_refused, start};
use crate::bodies_periodic::{atoms, lattice};
use crate::bodies_population::merge_if_there_is_room;
use crate::support::{assert_close, on_threads};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/bodies-checkpoint-v1.json");

fn gas() -> Bodies<2> {
    let mut bodies = lattice::<2>(5, 1.5, 0.25);
    bodies.add(Body::at([0.75, 0.75]).radius(0.3).fixed());
    bodies.force(|body| -0.05 * body.velocity());
    bodies.collisions("collision", 0.8);
    bodies.event("echo", |body| Event::rising(body.position().x() - 3.2).after(0.7));
    bodies.timer_every("tick", 0.9);
    bodies
}

/// With a switch in the pair force, and bodies that come to rest on a floor.
fn pile(count: u32) -> Bodies<2> {
    let mut bodies = Bodies::new();
    bodies
        .extend((0..count).map(f64::from).map(|x| Body::at([x, 0.3 + 0.01 * x]).velocity([x.sin(), 0.0]).radius(0.1)));
    bodies.force(|_| [0.0, -1.0]);
    bodies.pair_force(|a, b| [0.02 * carom::math::sign((b.position() - a.position()).x() - 2.2), 0.into()]);
    bodies.surface("floor", |body| body.position().y(), 0.0);
    bodies.collisions("collision", 0.8);
    bodies
}

fn digits(run: &BodyIntegrator<2>) -> String {
    let bodies = Vec::from_iter(run.present().map(|it| (run.id(it), run.position(it), run.velocity(it), run.mass(it))));
    format!("{bodies:?} {:?} {} {:?}", run.time(), run.steps(), run.warnings())
}

/// Checkpoints are taken between runs, and in callbacks before the islands have followed a merger.
#[test]
fn a_checkpoint_restores_the_same_run() {
    let mut near = atoms::<2>(4, 1.5);
    near.pair_distance("near", 1.2, None);
    for (bodies, until, merges) in
        [(gas(), 6.0, false), (gas(), 6.0, true), (pile(4), 5.0, true), (pile(13), 1.5, true), (near, 0.6, false)]
    {
        let react = |hit: &mut BodyHit, run: &mut BodyIntegrator<2>| {
            merges.then(|| merge_if_there_is_room(hit, run));
        };
        let (mut whole, mut saved) = (start(&bodies), Vec::new());
        for end in [0.0, 0.31 * until, until] {
            let save = |hit: &mut BodyHit, run: &mut BodyIntegrator<2>| {
                react(hit, run);
                saved.push((run.checkpoint(), run.log().len()));
            };
            whole.run_with(end, save).unwrap();
            saved.push((whole.checkpoint(), whole.log().len()));
        }
        let (mut other, folder) = (start(&bodies), tempfile::tempdir().unwrap());
        assert!(saved.len() > 5);
        for (checkpoint, hits) in saved.iter().step_by(saved.len().div_ceil(7)) {
            checkpoint.save(folder.path().join("saved")).unwrap();
            other.restore(&BodyCheckpoint::load(folder.path().join("saved")).unwrap()).unwrap();
            other.run_with(until, react).unwrap();
            assert_eq!(digits(&other), digits(&whole), "from t = {}", checkpoint.time());
            assert!(other.log().iter().eq(whole.log().iter().skip(*hits)));
        }
    }
}

#[test]
fn a_checkpoint_of_other_bodies_is_refused() {
    let (checkpoint, mut bodies) = (start(&gas()).checkpoint(), gas());
    let mut coarse = bodies.compile_with(Settings::new().tolerance(1e-6)).unwrap();
    assert_refused(coarse.restore(&checkpoint), ErrorKind::Format, &["other settings"]);
    bodies.periodic([0.0; 2], [8.0; 2]);
    assert_refused(start(&bodies).restore(&checkpoint), ErrorKind::Format, &["another model"]);
    assert_refused(carom::Checkpoint::load(SAMPLE), ErrorKind::Format, &["checkpoint of bodies"]);
}

fn pointers(value: &Value, path: &str, all: &mut Vec<String>) {
    all.push(path.to_owned());
    match value {
        Value::Array(items) => {
            items.iter().take(2).enumerate().for_each(|(key, it)| pointers(it, &format!("{path}/{key}"), all))
        }
        Value::Object(fields) => fields.iter().for_each(|(key, it)| pointers(it, &format!("{path}/{key}"), all)),
        _ => {}
    }
}

#[test]
fn a_damaged_checkpoint_is_refused_or_runs_and_never_panics() {
    let mut refusals = 0;
    for bodies in [sample_bodies(), atoms::<2>(2, 2.6)] {
        let mut run = bodies.compile().unwrap();
        run.run(0.6).unwrap();
        run.set_budget(Budget::new().steps(20).events(20));
        let (sound, mut places) = (json!(run.checkpoint()), Vec::new());
        pointers(&sound, "", &mut places);
        for (place, damage) in
            places.iter().flat_map(|place| [json!(0), json!(77), json!([]), json!(true)].map(|it| (place, it)))
        {
            let mut damaged = sound.clone();
            *damaged.pointer_mut(place).unwrap() = damage;
            let Ok(checkpoint) = serde_json::from_value(damaged) else { continue };
            println!("{place}");
            match run.restore(&checkpoint) {
                Ok(()) => _ = run.run(run.time() + 0.5),
                Err(error) => refusals += u32::from(error.kind() == ErrorKind::Format),
            }
        }
    }
    assert!(refusals > 100, "{refusals}");
}

/// The first two merge at t = 0.5, at x = -2.9/3, and go on at a speed of 1 to meet the third across the face.
fn sample_bodies() -> Bodies<2> {
    let mut bodies = Bodies::new();
    bodies.add(Body::at([1.0, 0.0]).velocity([-3.0, 0.0]).radius(0.3).id("quick"));
    bodies.add(Body::at([-1.2, 0.0]).radius(0.4).mass(2.0).id("slow"));
    bodies.add(Body::at([3.0, 0.0]).radius(0.5).id("post").fixed());
    bodies.periodic([-5.0; 2], [5.0; 2]);
    bodies.collisions("collision", 1.0);
    bodies.timer_every("tick", 2.0);
    bodies
}

#[test]
#[ignore = "writes the frozen sample"]
fn write_the_sample() {
    let mut run = start(&sample_bodies());
    run.run_with(3.0, merge_if_there_is_room).unwrap();
    run.checkpoint().save(SAMPLE).unwrap();
}

#[test]
fn the_frozen_sample_goes_on() {
    let mut run = start(&sample_bodies());
    run.restore(&BodyCheckpoint::load(SAMPLE).unwrap()).unwrap();
    run.run(7.0).unwrap();
    run.log().assert_fired("collision", [0.5 + (6.0 - 2.9 / 3.0)], 1e-13);
    run.log().assert_fired("tick", [4.0, 6.0], 0.0);
    assert!(run.present().eq([0, 2]) && run.mass(0) == 3.0 && run.count("collision") == 2);
}

#[test]
fn members_of_an_ensemble_begin_at_the_start_and_fail_alone() {
    let mut bodies = Bodies::new();
    let g = bodies.param("g", 1.0);
    bodies.add(Body::at([0.0, 1.0]));
    bodies.force(|_| [0.into(), -g]);
    bodies.event("ground", |body| Event::falling(body.position().y()).stop());
    let mut run = start(&bodies);
    run.set_param(g, 2.0).unwrap();
    run.run(0.5).and_then(|_| run.remove(0)).unwrap();
    let member = |run: &mut BodyIntegrator<2>, root: f64| {
        run.set_position(0, [0.0, root * root])?;
        run.run(100.0).map(|_| run.time())
    };
    let times = on_threads(2, || run.ensemble([3.0, f64::NAN, 5.0], member));
    assert_refused(times[1].clone(), ErrorKind::Invalid, &["finite"]);
    [(0, 3.0), (2, 5.0)].into_iter().for_each(|(place, time)| assert_close(times[place].clone().unwrap(), time, 1e-14));
}
