//! The integrator as a program uses it: callbacks, stops, budgets, records and bad input.

use std::error::Error as _;
use std::time::Duration;

use carom::math::{sin, sqrt, time};
use carom::{
    Budget, Change, ChangeKind, Direction, ErrorKind, Event, EventId, Expr, Integrator, Model, Next, Observer, Outcome,
    Param, Settings, Step, Surface, Var,
};

use crate::support::assert_close;

/// Dropped from height 1 under gravity 2: it lands at `t = 1` with speed 2, and then at 2, 2.5, 2.75, ...
struct Ball {
    model: Model,
    y: Var,
    v: Var,
    g: Param,
}

impl Ball {
    fn new() -> Self {
        let mut model = Model::new();
        let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
        let g = model.param("g", 2.0);
        model.rate(y, v);
        model.rate(v, -g);
        Self { model, y, v, g }
    }

    fn floor(&self) -> Surface {
        Surface::new(self.y, [self.y], [self.v]).restitution(0.5)
    }

    fn on(&mut self, rule: impl Into<carom::Rule>) -> (Integrator, EventId) {
        let id = self.model.add("floor", rule);
        let mut integrator = self.model.compile().unwrap();
        integrator.record();
        (integrator, id)
    }
}

#[track_caller]
fn assert_invalid(model: &Model, words: &[&str]) {
    let error = model.compile().unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn a_callback_sees_the_hit_and_edits_the_state() {
    let mut ball = Ball::new();
    let (mut run, floor) = ball.on(Event::falling(ball.y));
    let mut seen = Vec::new();
    run.run_with(2.6, |hit| {
        hit.set(ball.v, -0.5 * hit[ball.v]);
        seen.push((hit.is(floor), hit.direction(), hit.before(ball.v)));
    })
    .unwrap();
    run.log().assert_fired(floor, [1.0, 2.0, 2.5], 1e-15);
    assert_eq!(seen[0], (true, Some(Direction::Falling), -2.0));
    assert_eq!(run.log().iter().next().unwrap().state_after()[1], 1.0);
}

#[test]
fn a_callback_changes_a_param() {
    let mut ball = Ball::new();
    let (mut run, floor) = ball.on(ball.floor());
    run.run_with(3.6, |hit| hit.set_param(ball.g, 0.5 * hit.param(ball.g))).unwrap();
    run.log().assert_fired(floor, [1.0, 3.0], 1e-15);
}

#[test]
fn a_failing_callback_keeps_its_error_and_the_run() {
    let mut ball = Ball::new();
    let (mut run, floor) = ball.on(ball.floor());
    let error = run.run_with(2.2, |_| Err(std::io::Error::other("disk full"))).unwrap_err();
    assert_eq!((error.kind(), error.time()), (ErrorKind::Callback, Some(1.0)));
    assert!(error.source().unwrap().is::<std::io::Error>());
    run.run(2.2).unwrap();
    run.log().assert_fired(floor, [1.0, 2.0], 1e-15);
}

#[test]
fn a_bad_edit_fails_the_run_and_is_left_out() {
    let mut ball = Ball::new();
    let (mut run, _) = ball.on(ball.floor());
    let error = run.run_with(9.0, |hit| hit.set(ball.v, f64::NAN)).unwrap_err();
    assert_eq!((error.subject(), run[ball.v]), (Some("v"), 1.0));
    assert!(run.set(Ball::new().v, 0.0).unwrap_err().to_string().contains("another model"));
    assert!(run.set_param("gravity", 1.0).unwrap_err().to_string().contains("`g`"));
    assert_eq!(run.run(f64::NAN).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_stopped_run_resumes_without_firing_again() {
    let mut ball = Ball::new();
    let (mut run, floor) = ball.on(Event::crossing(ball.y).stop());
    assert_eq!((run.run(2.0).unwrap(), run.time()), (Outcome::Stopped(floor), 1.0));
    assert_eq!((run.run(2.0).unwrap(), run.count(floor), run[ball.y]), (Outcome::Finished, 1, -3.0));
}

#[test]
fn a_surface_that_stops_bounces_on_resuming() {
    let mut ball = Ball::new();
    let (mut run, floor) = ball.on(ball.floor().stop());
    assert_eq!((run.run(9.0).unwrap(), run[ball.v]), (Outcome::Stopped(floor), -2.0));
    assert_eq!(run.run(9.0).unwrap(), Outcome::Stopped(floor));
    run.log().assert_fired(floor, [1.0, 2.0], 1e-15);
}

#[test]
fn hits_can_be_pulled() {
    let mut ball = Ball::new();
    let (mut run, floor) = ball.on(ball.floor().stop_if(time().greater_than(2.2)));
    let mut times = Vec::new();
    let outcome = loop {
        match run.next_event(9.0).unwrap() {
            Next::Hit(hit) => times.push(hit.time()),
            Next::End(outcome) => break outcome,
        }
    };
    assert_eq!((outcome, times), (Outcome::Stopped(floor), vec![1.0, 2.0, 2.5]));
}

#[test]
fn an_observer_sees_every_step_and_change() {
    #[derive(Default)]
    struct Log {
        reached: f64,
        changes: Vec<ChangeKind>,
    }
    impl Observer for Log {
        fn change(&mut self, change: Change<'_>, _: &[f64]) -> carom::Result<()> {
            self.changes.push(change.kind());
            Ok(())
        }

        fn step(&mut self, step: &mut Step<'_>) -> carom::Result<()> {
            assert_eq!(std::mem::replace(&mut self.reached, step.time()), step.start_time());
            if step.time() > 4.0 {
                step.interrupt();
            }
            Ok(())
        }
    }
    let mut ball = Ball::new();
    let (mut run, mut log) = (ball.on(ball.floor()).0, Log::default());
    assert_eq!(run.run_observed(1e9, &mut log).unwrap(), Outcome::Interrupted);
    assert_eq!((log.changes, log.reached), (vec![ChangeKind::ContactBegan], run.time()));
}

#[test]
fn running_out_of_budget_is_an_error_and_can_be_resumed() {
    let mut model = Model::new();
    let x = model.state("x", 0.0);
    model.rate(x, sin(time()));
    let wave = model.add("wave", Event::crossing(x - 1.0));
    for budget in [Budget::new().steps(20), Budget::new().events(20), Budget::new().wall_clock(Duration::ZERO)] {
        let mut run = model.compile().unwrap();
        run.set_budget(budget);
        assert_eq!(run.run(1000.0).unwrap_err().kind(), ErrorKind::Budget);
        assert!(run.count(wave) <= 21, "{budget:?}");
        assert_close(run[x], 1.0 - run.time().cos(), 1e-13);
        run.set_budget(Budget::new());
        assert_eq!((run.run(1000.0).unwrap(), run.count(wave)), (Outcome::Finished, 318));
    }
}

#[test]
fn a_budget_that_is_just_enough_suffices() {
    let mut ball = Ball::new();
    let (mut run, _) = ball.on(ball.floor());
    run.run(2.6).unwrap();
    let budget = Budget::new().events(3).steps(run.steps());
    run.reset().unwrap();
    run.set_budget(budget);
    assert_eq!(run.run(2.6).unwrap(), Outcome::Finished);
}

#[test]
fn a_trajectory_has_both_sides_of_a_jump_and_its_end() {
    let mut ball = Ball::new();
    let (mut run, _) = ball.on(ball.floor());
    run.run_with(9.0, |hit| {
        if hit.time() > 1.5 {
            hit.stop()
        }
    })
    .unwrap();
    let path = run.trajectory();
    assert_eq!((path.before(1.0).unwrap()[1], path.at(1.0).unwrap()[1]), (-2.0, 1.0));
    assert_close(path.at(1.3).unwrap()[0], 0.3 - 0.09, 1e-16);
    assert_eq!((path.at(2.1), path.at(f64::NAN)), (None, None));
    assert_eq!(Vec::from_iter(path.every(0.75).unwrap().map(|sample| sample.time)), [0.0, 0.75, 1.5, 2.0]);
    assert_eq!(path.grid(7).last().unwrap().state, run.state());
}

#[test]
fn recording_changes_nothing() {
    let file = carom::ModelFile::parse(include_str!("../cases/repulsion-inside-threshold.toml")).unwrap();
    let (mut plain, mut recorded) = (file.compile().unwrap(), file.compile().unwrap());
    recorded.record();
    assert_eq!(plain.run(60.0).unwrap(), recorded.run(60.0).unwrap());
    assert_eq!(plain.state(), recorded.state());
}

#[test]
fn a_run_can_turn_around() {
    let mut ball = Ball::new();
    let (mut run, floor) = ball.on(ball.floor());
    run.run(2.6).unwrap();
    run.run(0.0).unwrap();
    run.log().assert_fired(floor, [1.0, 2.0, 2.5, 2.5, 2.0, 1.0], 1e-14);
    assert_close(run[ball.y], 1.0, 1e-14);
}

#[test]
fn a_reset_takes_the_params_as_they_are() {
    let mut model = Model::new();
    let size = model.param("size", 4.0);
    let x = model.state("x", sqrt(size));
    model.rate(x, size);
    let mut run = model.compile().unwrap();
    run.set_param(size, 9.0).unwrap();
    run.reset().unwrap();
    run.run(1.0).unwrap();
    assert_eq!(run[x], 12.0);
}

/// Two states that stay at `sqrt(high - low)`, which is 2 at first.
fn two_roots() -> carom::Integrator {
    let mut model = Model::new();
    let root = sqrt(model.param("high", 4.0) - model.param("low", 0.0));
    for name in ["x", "y"] {
        let state = model.state(name, &root);
        model.rate(state, 0.0);
    }
    model.compile().unwrap()
}

#[test]
fn initial_values_follow_params_until_they_are_set_or_the_run_begins() {
    let mut run = two_roots();
    run.record();
    run.set("y", 2.0).unwrap();
    run.set_param("high", 9.0).unwrap();
    assert_eq!(run.state(), [3.0, 2.0]);
    run.run(1.0).unwrap();
    assert_eq!(run.trajectory().before(0.0).unwrap(), [3.0, 2.0]);
    run.set_param("high", 16.0).unwrap();
    assert_eq!(run.state(), [3.0, 2.0]);
    run.reset().unwrap();
    run.set_param("high", 25.0).unwrap();
    assert_eq!(run.state(), [5.0, 5.0]);
}

#[test]
fn an_undefined_initial_value_fails_the_run_unless_it_is_mended_first() {
    let mut run = two_roots();
    run.set_param("low", 5.0).unwrap();
    run.set("x", 7.0).unwrap();
    assert_eq!(run.run(1.0).unwrap_err().subject(), Some("y"));
    run.set_param("high", 6.0).unwrap();
    run.run(1.0).unwrap();
    assert_eq!(run.state(), [7.0, 1.0]);
}

#[test]
fn an_integrator_can_be_cloned_and_sent() {
    let mut ball = Ball::new();
    let (mut run, _) = ball.on(ball.floor());
    run.run(1.5).unwrap();
    let mut copy = run.clone();
    let copy = std::thread::spawn(move || copy.run(2.6).map(|_| copy)).join().unwrap().unwrap();
    run.run(2.6).unwrap();
    assert_eq!(copy.state(), run.state());
}

#[test]
fn faults_in_a_model_are_named() {
    let with = |change: fn(&mut Ball)| {
        let mut ball = Ball::new();
        change(&mut ball);
        ball.model
    };
    assert_invalid(&Model::new(), &["no states"]);
    assert_invalid(&with(|b| _ = b.model.state("idle", 0.0)), &["`idle`", "no rate"]);
    assert_invalid(&with(|b| b.model.rate(b.y, 1.0)), &["`y`", "more than one rate"]);
    assert_invalid(&with(|b| _ = b.model.param("y", 1.0)), &["`y`"]);
    assert_invalid(&with(|b| _ = b.model.param("p", f64::INFINITY)), &["`p`", "finite"]);
    assert_invalid(&with(|b| _ = b.model.add("e", Event::rising(Ball::new().y))), &["`e`", "another model"]);
    assert_invalid(&with(|b| _ = b.model.add("e", Event::every(0.0))), &["`e`", "period"]);
    assert_invalid(&with(|b| _ = b.model.add("e", Event::at([b.y]))), &["`e`", "not on states"]);
    assert_invalid(&with(|b| _ = b.model.add("s", b.floor().restitution(1.5))), &["`s`", "restitution"]);
    assert_invalid(&with(|b| _ = b.model.add("s", b.floor().mass([0.0]))), &["`s`", "mass"]);
    assert_invalid(&with(|b| _ = b.model.add("s", Surface::new(b.v, [b.v], [b.y]))), &["`s`", "not its rate"]);
    assert_invalid(&with(|b| _ = b.model.add("s", Surface::new(b.y + b.v, [b.y], [b.v]))), &["`s`", "`v`"]);
    let mut model = Model::new();
    let x = model.state("x", f64::NAN);
    model.rate(x, 0.0);
    assert_invalid(&model, &["`x`", "NaN"]);
    let error = Ball::new().model.compile_with(Settings::new().tolerance(-1.0)).unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("tolerance"), "{error}");
}

#[test]
fn a_very_long_sum_needs_no_deep_stack() {
    let mut model = Model::new();
    let x = model.state("x", 1.0);
    model.rate(x, (0..100_000).map(|_| -1e-5 * x).sum::<Expr>());
    let mut run = model.compile().unwrap();
    run.run(1.0).unwrap();
    assert_close(run[x], (-1f64).exp(), 1e-10);
}

fn unrecorded() -> carom::Integrator {
    let text = "state.x = 0\nrates.x = 1\nevent = [{ name = 'e', zero = 'x - 1' }]";
    let mut run = carom::ModelFile::parse(text).unwrap().compile().unwrap();
    run.run(2.0).unwrap();
    run
}

#[test]
#[should_panic(expected = "call `record` or `record_events`")]
fn a_log_that_was_not_kept_agrees_with_nothing() {
    unrecorded().log().assert_fired("e", [], 0.0);
}

#[test]
fn a_run_that_was_not_recorded_cannot_be_saved() {
    let (run, folder) = (unrecorded(), tempfile::tempdir().unwrap());
    let (path, trajectory) = (folder.path().join("out"), run.trajectory());
    for saved in [trajectory.save(&path), trajectory.save_csv(&path, trajectory.grid(5)), run.log().save_csv(&path)] {
        assert!(saved.unwrap_err().to_string().contains("call `record`"));
    }
}

#[test]
fn what_keeps_an_error_can_be_read_across_a_caught_panic() {
    let mut bodies = carom::Bodies::new();
    bodies.add(carom::Body::at([0.0, 0.0]));
    let run = bodies.compile().unwrap();
    let tracks = run.tracks();
    assert!(std::panic::catch_unwind(|| (tracks.span(), run.position(1))).is_err());
}
