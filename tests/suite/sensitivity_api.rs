//! Derivatives at hits, along trajectories, through callbacks, and in checkpoints, ensembles and saved files.

use carom::{
    Budget, Checkpoint, ClosureModel, ErrorKind, Integrator, Method, ModelFile, Next, Settings, Trajectory, WarningKind,
};

use crate::support::{assert_close, draws};

/// It lands at sqrt(2 h / g), which is 1.
fn ball(keys: &str) -> Integrator {
    let text = format!(
        "params = {{ g = 2, e = 0.5, h = 1 }}\nstate = {{ y = 'h', v = 0 }}\nrates = {{ y = 'v', v = '-g' }}
        outputs.energy = 'g*y + v^2/2'\nevent = [{{ name = 'floor', zero = 'y', direction = 'falling'{keys} }}]"
    );
    ModelFile::parse(&text).unwrap().compile().unwrap().differentiate_by(["e", "h"]).unwrap()
}

fn bouncing() -> Integrator {
    ball(", set.v = '-e*v'")
}

#[track_caller]
fn assert_same(got: &Integrator, want: &Integrator, tolerance: f64) {
    let [got, want] = [got, want].map(|run| run.sensitivity().jacobian().clone());
    assert!(
        want.iter().all(|it| it.is_finite()) && got.relative_eq(&want, tolerance, tolerance),
        "{got} is not {want}"
    );
}

#[test]
fn at_a_hit_the_derivatives_follow_its_time() {
    let mut ball = bouncing();
    let Ok(Next::Hit(hit)) = ball.next_event(5.0) else { panic!("it lands") };
    let at_hit = hit.sensitivity();
    assert_eq!(Vec::from_iter(at_hit.inputs()), ["e", "h"]);
    let got = [
        at_hit.time("h"),
        at_hit.state("y", "h"),
        at_hit.state("v", "h"),
        at_hit.state("v", "e"),
        at_hit.output("energy", "e"),
    ];
    got.into_iter().zip([0.5, 0.0, 0.5, 2.0, 2.0]).for_each(|(got, want)| assert_close(got, want, 1e-14));
}

#[test]
fn a_trajectory_has_derivatives_at_any_time_and_keeps_them_when_saved() {
    let (mut ball, folder) = (bouncing(), tempfile::tempdir().unwrap());
    ball.record();
    ball.run(1.9).unwrap();
    let path = folder.path().join("ball.json");
    ball.trajectory().save(&path).unwrap();
    for trajectory in [ball.trajectory(), &Trajectory::load(&path).unwrap()] {
        for time in [0.0, 0.4, 1.2, 1.9] {
            let (here, since) = (trajectory.sensitivity(time).unwrap(), f64::max(time - 1.0, 0.0));
            assert_close(here.state("y", "e"), 2.0 * since, 1e-14);
            assert_close(here.output("energy", "h"), if time < 1.0 { 2.0 } else { 0.5 }, 1e-14);
        }
        assert!(trajectory.sensitivity(2.0).is_none());
        assert_close(trajectory.log().iter().next().unwrap().time_sensitivity("h"), 0.5, 1e-15);
    }
}

#[test]
fn a_callback_that_says_how_its_edit_depends_on_the_inputs_is_as_good_as_an_assignment() {
    let (mut edited, mut assigned) = (ball(""), bouncing());
    let outcome = edited.run_with(2.3, |hit| {
        let (e, v, before) = (hit.param("e"), hit["v"], hit.sensitivity());
        hit.set("v", -e * v);
        hit.set_sensitivity("v", &[-v - e * before.state("v", "e"), -e * before.state("v", "h")]);
    });
    outcome.and_then(|_| assigned.run(2.3)).unwrap();
    assert_same(&edited, &assigned, 1e-13);
    assert_eq!(edited.warnings(), []);
}

#[test]
fn an_edit_that_does_not_ends_the_derivatives_and_says_so() {
    type Edit = fn(&mut carom::Hit);
    let edits: [(Edit, &str); 3] = [
        (|hit| hit.set("v", 1.0), "v"),
        (|hit| hit.set_param("g", 3.0), "g"),
        (|hit| hit.schedule("floor", 1.2), "floor"),
    ];
    for (edit, name) in edits {
        let (mut ball, folder) = (bouncing(), tempfile::tempdir().unwrap());
        ball.record();
        ball.run_with(1.5, |hit| {
            if hit.time() < 1.1 {
                edit(hit)
            }
        })
        .unwrap();
        assert!(ball.sensitivity().jacobian().iter().all(|it| it.is_nan()));
        let [warning] = &ball.warnings()[..] else { panic!("{:?}", ball.warnings()) };
        assert_eq!((warning.kind(), warning.name()), (WarningKind::NotDifferentiable, name));

        ball.trajectory().save(folder.path().join("ball.json")).unwrap();
        let loaded = Trajectory::load(folder.path().join("ball.json")).unwrap();
        assert_eq!(loaded.sensitivity(0.5).unwrap().state("y", "h"), 1.0);
        assert!(loaded.sensitivity(1.4).unwrap().state("y", "h").is_nan());
    }
}

#[test]
fn an_initial_value_that_is_set_no_longer_follows_its_param_until_a_reset() {
    let mut ball = bouncing().differentiate_by(["y"]).unwrap();
    ball.set("y", 4.0).unwrap();
    ball.run(0.5).unwrap();
    assert_eq!(ball.sensitivity().jacobian().row(0).iter().collect::<Vec<_>>(), [&0.0, &0.0, &1.0]);
    ball.reset().and_then(|()| ball.run(0.5)).unwrap();
    assert_eq!(ball.sensitivity().state("y", "h"), 1.0);
}

#[test]
fn each_member_of_an_ensemble_has_its_own() {
    let shifts = ball(", stop = true").ensemble([1.0, 4.0, 16.0], |ball, height| {
        ball.set_param("h", height)?;
        ball.run(10.0).map(|_| ball.sensitivity().time("h"))
    });
    shifts.into_iter().zip([0.5, 0.25, 0.125]).for_each(|(got, want)| assert_close(got.unwrap(), want, 1e-15));
}

const BUSY: &str = "params = { lag = 0.31, period = 0.23, e = 0.6 }
    state = { y = 1, v = 0, u = 0, z = 0.4 }\nrates = { y = 'v', v = 'u - 9', u = 0, z = 'y - 0.7*sign(z)' }
    surface = [{ name = 'floor', gap = 'y', position = ['y'], velocity = ['v'], restitution = 'e' }]
    event = [
        { name = 'sample', every = 'period', after = 'lag + 0.1*z', set.u = 'u/2 + y + z' },
        { name = 'echo', every = 'period', set.z = 'z + 0.1*lag' },
        { name = 'high', becomes = 'u > 0.9', set.v = 'v + e' },
    ]";

#[test]
fn a_run_that_is_checkpointed_at_random_times_and_hits_has_the_same_derivatives() {
    let fresh =
        || ModelFile::parse(BUSY).unwrap().compile().unwrap().differentiate_by(["lag", "period", "e", "y"]).unwrap();
    let (mut whole, mut random) = (fresh(), fastrand::Rng::with_seed(15));
    whole.run(3.0).unwrap();
    for _ in 0..draws() / 10 {
        let (mut run, mut spare) = (fresh(), fresh());
        while run.time() < 3.0 {
            run.next_event((run.time() + 0.3 * random.f64()).min(3.0)).unwrap();
            let text = serde_json::to_string(&run.checkpoint()).unwrap();
            spare.restore(&serde_json::from_str::<Checkpoint>(&text).unwrap()).unwrap();
            assert_same(&spare, &run, 1e-12);
            std::mem::swap(&mut run, &mut spare);
        }
        assert_eq!(run.state(), whole.state());
        assert_same(&run, &whole, 1e-9);
    }
}

#[test]
fn a_checkpoint_must_have_the_derivatives_that_the_run_carries() {
    let file = ModelFile::parse(BUSY).unwrap();
    let [mut few, mut many] =
        [&["e"][..], &["lag", "e"]].map(|by| file.compile().unwrap().differentiate_by(by.iter().copied()).unwrap());
    many.run(1.0).and_then(|_| few.restore(&many.checkpoint())).unwrap();
    assert_eq!(few.sensitivity().state("y", "e"), many.sensitivity().state("y", "e"));
    file.compile().unwrap().restore(&many.checkpoint()).unwrap();
    let error = many.restore(&few.checkpoint()).unwrap_err();
    assert!(error.kind() == ErrorKind::Format && error.to_string().contains("no derivatives by `lag`"), "{error}");
}

#[test]
fn what_cannot_be_differentiated_is_refused() {
    let refusal = |result: carom::Result<Integrator>| result.unwrap_err().to_string();
    assert!(refusal(bouncing().differentiate_by(["mass"])).contains("no state or param is named `mass`"));
    let mut begun = bouncing();
    begun.run(0.1).unwrap();
    assert!(begun.set_sensitivity("y", &[1.0]).unwrap_err().to_string().contains("by 2 inputs"));
    assert!(refusal(begun.differentiate_by(["g"])).contains("before the run begins"));
    let mut file = ModelFile::parse("params.a = 1\nstate.x = 1\nrates.x = 't'\nrun.from = '2*a'").unwrap();
    file.differentiate_by(["a"]).unwrap();
    assert!(refusal(file.compile()).contains("start time"));
    let closures = ClosureModel::new(carom::nalgebra::Vector1::new(1.0), |_, _, rate| rate[0] = 1.0).compile().unwrap();
    assert!(closures.differentiate_by(["x"]).unwrap_err().to_string().contains("write the system as a `Model`"));
}

fn sample(name: &str) -> String {
    format!("{}/tests/formats/{name}-v2-derivatives.json", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_frozen_samples_open_with_their_derivatives() {
    let (mut ball, trajectory) = (bouncing(), Trajectory::load(sample("trajectory")).unwrap());
    assert_close(trajectory.sensitivity(0.5).unwrap().output("energy", "h"), 2.0, 1e-14);
    assert_close(trajectory.log().iter().next().unwrap().time_sensitivity("h"), 0.5, 1e-14);
    ball.restore(&Checkpoint::load(sample("checkpoint")).unwrap()).unwrap();
    assert_close(ball.sensitivity().time("h"), 0.5, 1e-14);
    ball.run(1.5).unwrap();
    assert_close(ball.sensitivity().state("v", "h"), 1.5, 1e-14);
}

#[test]
#[ignore = "writes the frozen samples"]
fn write_the_samples() {
    let mut ball = bouncing();
    ball.record();
    ball.next_event(5.0).unwrap();
    ball.trajectory().save(sample("trajectory")).and_then(|()| ball.checkpoint().save(sample("checkpoint"))).unwrap();
}

/// `x = cos(w t)`, with an event that is many steps from the next.
fn swinging() -> Integrator {
    let text = "[params]\nw = 3\n[state]\nx = 1\nv = 0\n[rates]\nx = 'v'\nv = '-w^2*x'\n\
                [[event]]\nname = 'rare'\nzero = 'sin(t/20)'";
    ModelFile::parse(text).unwrap().compile().unwrap().differentiate_by(["w", "x"]).unwrap()
}

#[test]
fn a_run_that_a_budget_ends_between_events_has_the_derivatives_of_that_time() {
    let mut run = swinging();
    for steps in 1..20 {
        run.set_budget(Budget::new().steps(steps));
        assert_eq!(run.run(1e9).unwrap_err().kind(), ErrorKind::Budget);
        let (time, here) = (run.time(), run.sensitivity());
        assert_close(here.state("x", "w"), -time * (3.0 * time).sin(), 1e-11 * time);
        assert_close(here.state("x", "x"), (3.0 * time).cos(), 1e-11);
    }
}

#[test]
fn recording_changes_no_digit_of_a_derivative() {
    let [mut plain, mut recorded] = [swinging(), swinging()];
    recorded.record();
    plain.run(300.0).and(recorded.run(300.0)).unwrap();
    assert_eq!(plain.sensitivity().jacobian(), recorded.sensitivity().jacobian());
    assert_close(plain.sensitivity().state("x", "w"), -300.0 * 900f64.sin(), 1e-9);
}

#[test]
fn a_derivative_that_overflows_between_events_takes_no_other_with_it() {
    let text = "[state]\nx = 1e-250\ny = 1\n[rates]\nx = 'x'\ny = '-y/800'";
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap().differentiate_by(["x", "y"]).unwrap();
    run.run(800.0).unwrap();
    assert!(run.sensitivity().state("x", "x").is_nan());
    assert_close(run.sensitivity().state("y", "y"), (-1f64).exp(), 1e-12);
    assert_eq!(Vec::from_iter(run.warnings().iter().map(|it| it.kind())), [WarningKind::NotDifferentiable]);
}

/// The derivatives take more steps than the run, and each restore makes them begin again.
#[test]
fn a_run_gets_on_by_small_budgets_with_a_checkpoint_after_each() {
    let text = "params.k = 30\nstate = { x = 1e-20, clock = 1 }\nrates = { x = '-k*x', clock = 1 }";
    for method in [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau] {
        let settings = Settings::new().method(method).absolute_tolerance(1e-12);
        let mut run = ModelFile::parse(text).unwrap().compile_with(settings).unwrap().differentiate_by(["x"]).unwrap();
        let has_ended = (0..1000).any(|stage| {
            if stage % 2 == 1 {
                run.restore(&run.checkpoint()).unwrap();
            }
            run.set_budget(Budget::new().steps(2));
            run.run(0.25).is_ok()
        });
        assert!(has_ended, "{method:?} got to {}", run.time());
        assert_close(run.sensitivity().state("x", "x"), (-7.5f64).exp(), 1e-10);
    }
}
