//! Checkpoints of format version 1 still restore, and their runs go on as closed forms say.
//!
//! The samples in `tests/formats/checkpoints-v1` were written by release 00ba398, and must never be written again.
//! Each is named `<model>-<method>.json`, after the model file beside it, and was made at the default tolerance. The
//! comment on each test says how its run was paused.

use std::f64::consts::PI;
use std::path::{Path, PathBuf};

use carom::ChangeKind::{self, ContactEnded, SlidingEnded, Switched};
use carom::nalgebra::Vector2;
use carom::{
    Budget, Checkpoint, ClosureEvent, ClosureModel, Direction, Integrable, Integrator, Method, ModelFile, Next,
    Outcome, Settings,
};

const METHODS: [Method; 3] = [Method::Taylor, Method::Dop853, Method::Dopri5];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/checkpoints-v1")
}

/// A run that has been restored from a sample, and records its events.
struct Resumed<D> {
    run: Integrator<D>,
    sample: String,
    /// The error allowed in times and states: some hundred times the method's default tolerance.
    tolerance: f64,
}

/// Restores a sample that was taken at `time`: once as loaded from its file, and once from its `data` through serde.
fn resume<D: Integrable>(
    name: &str,
    method: Method,
    time: f64,
    compile: impl Fn(Settings) -> Integrator<D>,
) -> [Resumed<D>; 2] {
    let sample = format!("{name}-{method:?}.json").to_lowercase();
    let path = folder().join(&sample);
    let envelope: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert_eq!(envelope["version"], 1, "{sample}");
    let through_serde: Checkpoint = serde_json::from_str(&envelope["data"].to_string()).unwrap();
    [Checkpoint::load(&path).unwrap(), through_serde].map(|checkpoint| {
        let mut run = compile(Settings::new().method(method));
        run.restore(&checkpoint).unwrap_or_else(|error| panic!("{sample}: {error}"));
        run.record_events();
        run.set_budget(Budget::new().steps(10_000));
        let tolerance = if method == Method::Taylor { 1e-13 } else { 1e-10 };
        let resumed = Resumed { run, sample: sample.clone(), tolerance };
        resumed.assert_close("the checkpoint's time", checkpoint.time(), time);
        resumed.assert_close("the restored time", resumed.run.time(), time);
        resumed
    })
}

fn model_file(name: &str) -> impl Fn(Settings) -> Integrator + use<> {
    let file = ModelFile::load(folder().join(name).with_extension("toml")).unwrap();
    move |settings| file.compile_with(settings).unwrap()
}

impl<D: Integrable> Resumed<D> {
    #[track_caller]
    fn assert_close(&self, what: &str, got: f64, want: f64) {
        assert!((got - want).abs() <= self.tolerance, "{}: {what} is {got:?}, not {want:?}", self.sample);
    }

    #[track_caller]
    fn assert_reaches(&mut self, until: f64, state: &[f64]) {
        let outcome = self.run.run(until);
        assert!(matches!(outcome, Ok(Outcome::Finished)), "{}: {outcome:?}", self.sample);
        assert_eq!(self.run.state().len(), state.len());
        for ((name, &got), &want) in self.run.state_names().iter().zip(self.run.state()).zip(state) {
            self.assert_close(name, got, want);
        }
    }

    /// Every firing and every change since the restore, in order. Changes of one kind at one instant count as one.
    #[track_caller]
    fn assert_logged(&self, firings: &[(&str, f64)], changes: &[(ChangeKind, f64)]) {
        let log = self.run.log();
        let mut changed: Vec<_> = log.changes().map(|change| (change.kind(), change.time())).collect();
        changed.dedup();
        self.assert_same(&changed, changes);
        self.assert_same(&Vec::from_iter(log.iter().map(|firing| (firing.name(), firing.time()))), firings);
    }

    #[track_caller]
    fn assert_same<T: PartialEq + std::fmt::Debug>(&self, got: &[(T, f64)], want: &[(T, f64)]) {
        let agree = got.iter().zip(want).all(|(got, want)| got.0 == want.0 && (got.1 - want.1).abs() <= self.tolerance);
        assert!(agree && got.len() == want.len(), "{}: logged {got:?}, not {want:?}", self.sample);
    }
}

/// Paused by `next_event` at `mark`, which assigns nothing and so leaves every method in the middle of a step.
#[test]
fn a_slide_goes_on_and_ends() {
    for mut relay in METHODS.into_iter().flat_map(|method| resume("relay", method, 1.5, model_file("relay"))) {
        relay.assert_reaches(1.75, &[0.0, 0.75 + 1.75 * 1.75 / 4.0]);
        relay.assert_reaches(3.0, &[0.25, 2.75]);
        relay.assert_logged(&[], &[(SlidingEnded, 2.0)]);
        assert_eq!(relay.run.count("mark"), 1);
    }
}

/// Paused by `run(0.75)`. On the dome the angle `a` from the top obeys `a' = 2 sin(a/2)`, so `tan(a/4)` grows as `e^t`.
#[test]
fn a_contact_on_a_curved_surface_goes_on_and_ends() {
    let on_dome = |time: f64| {
        let angle = 4.0 * (0.05_f64.tan() * time.exp()).atan();
        let speed = 2.0 * (angle / 2.0).sin();
        [angle.sin(), angle.cos(), speed * angle.cos(), -speed * angle.sin()]
    };
    let leaves = (((2.0_f64 / 3.0).acos() / 4.0).tan() / 0.05_f64.tan()).ln();
    let [x, y, vx, vy] = on_dome(leaves);
    for mut block in METHODS.into_iter().flat_map(|method| resume("dome", method, 0.75, model_file("dome"))) {
        block.assert_reaches(1.25, &on_dome(1.25));
        block.assert_reaches(leaves + 1.0, &[x + vx, y + vy - 0.5, vx, vy - 1.0]);
        block.assert_logged(&[], &[(ContactEnded, leaves)]);
    }
}

/// Paused by `run(2)`. The block has come to a stop at `x = 5/12`.
#[test]
fn a_contact_and_a_slide_at_once_go_on_and_end() {
    for mut block in METHODS.into_iter().flat_map(|method| resume("block", method, 2.0, model_file("block"))) {
        block.assert_reaches(5.0, &[5.0 / 12.0 + 1.0 / 24.0, 8.0 / 6.0, 1.0 / 8.0, 2.0]);
        block.assert_logged(&[], &[(ContactEnded, 3.0), (SlidingEnded, 4.0)]);
    }
}

/// Paused by `run(3.4)`, during the slide.
#[test]
fn floors_that_slide_coincide_and_nest_go_on() {
    let arrives = 0.5 / 2.75 + 1.0 / 1.75 + 1.0 / 0.75;
    for mut floors in METHODS.into_iter().flat_map(|method| resume("floors", method, 3.4, model_file("floors"))) {
        floors.assert_reaches(4.9, &[3.0, arrives - 0.5 * (4.9 - arrives), 4.0 * 0.5 - 0.25 + 0.65, 2.0 * 0.4]);
        floors.assert_logged(&[], &[(Switched, 4.0), (Switched, 4.25), (Switched, 4.5)]);
    }
}

/// Paused by `run(-0.8)`, after one tick.
#[test]
fn a_backward_run_goes_on() {
    for method in [Method::Taylor, Method::Dopri5] {
        for mut ball in resume("backward", method, -0.8, model_file("backward")) {
            ball.assert_reaches(-2.1, &[1.7, -2.0, 1.0 + 2.0 + 0.3]);
            ball.assert_logged(&[("floor", -1.25), ("tick", -1.5)], &[(Switched, -1.0), (Switched, -2.0)]);
            ball.assert_reaches(-2.5, &[2.5, -2.0, 1.0 + 2.0 + 1.5]);
            assert_eq!((ball.run.count("tick"), ball.run.count("high")), (3, 1));
        }
    }
}

/// Paused by `next_event` at `first`.
#[test]
fn the_pending_events_of_an_instant_fire() {
    for method in [Method::Taylor, Method::Dop853] {
        for mut events in resume("instant", method, 1.0, model_file("instant")) {
            events.assert_reaches(1.5, &[0.5, 123.0]);
            events.assert_logged(&[("second", 1.0), ("third", 1.0)], &[]);
            let directions: Vec<_> = events.run.log().iter().map(|firing| firing.direction()).collect();
            assert_eq!(directions, [None, Some(Direction::Falling)]);
        }
    }
}

/// Paused by `next_event` at `first`.
#[test]
fn a_chain_of_impacts_goes_on() {
    for method in [Method::Taylor, Method::Dop853] {
        for mut cradle in resume("cradle", method, 1.0, model_file("cradle")) {
            cradle.assert_reaches(3.0, &[0.0, 1.0, 2.0, 5.0, 0.0, 0.0, 0.0, 1.0]);
            cradle.assert_logged(&[("second", 1.0), ("third", 1.0)], &[]);
            assert_eq!(["first", "second", "third"].map(|surface| cradle.run.count(surface)), [1; 3]);
        }
    }
}

/// With Taylor, `run` had returned the stop. With DOP853, `next_event` had given the hit but not yet the stop.
#[test]
fn a_surface_that_stopped_the_run_makes_its_bounce_unlogged() {
    for method in [Method::Taylor, Method::Dop853] {
        for mut ball in resume("stop", method, 1.0, model_file("stop")) {
            if method == Method::Dop853 {
                let Ok(Next::End(outcome)) = ball.run.next_event(2.25) else { panic!("the stop was lost") };
                assert_eq!(ball.run.describe(&outcome), "stopped by `floor`");
            }
            ball.assert_close("the speed before the bounce", ball.run["v"], -2.0);
            ball.assert_reaches(2.25, &[0.0625, 0.0]);
            ball.assert_logged(&[("floor", 2.0)], &[]);
            assert_eq!(ball.run.count("floor"), 2);
        }
    }
}

/// Paused by `next_event` at the tick at `t = 4`, whose hit set `period` to 0.75. `zero` had fired at `t = pi`.
#[test]
fn a_cooldown_holds_and_a_changed_period_takes_effect() {
    let mut firings: Vec<_> = (6..=13).map(|tick| ("tick", 0.75 * f64::from(tick))).collect();
    firings.insert(7, ("zero", 3.0 * PI));
    for method in [Method::Taylor, Method::Dop853] {
        for mut timers in resume("timers", method, 4.0, model_file("timers")) {
            assert_eq!(timers.run.param("period"), 0.75);
            timers.assert_reaches(10.0, &[10f64.sin(), 10f64.cos()]);
            timers.assert_logged(&firings, &[]);
        }
    }
}

/// Saved after `run(10)` had ended as Zeno.
#[test]
fn a_zeno_end_stays_until_something_is_set() {
    for mut ball in resume("zeno", Method::Taylor, 3.0, model_file("zeno")) {
        let outcome = ball.run.run(10.0).unwrap();
        assert_eq!(ball.run.describe(&outcome), "ended at the accumulation of `bounce`");
        ball.assert_close("the time", ball.run.time(), 3.0);
        ball.run.set_state(&[1.0, 0.0]).unwrap();
        ball.assert_reaches(4.5, &[0.25, 0.0]);
        ball.assert_logged(&[("bounce", 4.0)], &[]);
    }
}

/// Paused by `next_event` at the first `apex`, in the middle of a step.
#[test]
fn a_closure_model_goes_on() {
    type State = Vector2<f64>;
    let compile = |settings| {
        let mut model = ClosureModel::new(State::new(1.0, 0.0), |_, y, dy| *dy = State::new(y[1], -2.0));
        model.add("bounce", ClosureEvent::falling(|_, y: &State| y[0]).apply(|_, y| y[1] *= -0.5));
        model.add("apex", ClosureEvent::falling(|_, y: &State| y[1]));
        model.add("tick", ClosureEvent::every(0.8));
        model.compile_with(settings).unwrap()
    };
    for method in [Method::Dop853, Method::Dopri5] {
        for mut ball in resume("closure", method, 1.5, compile) {
            ball.assert_reaches(2.45, &[0.5 * 0.45 - 0.45 * 0.45, 0.5 - 0.9]);
            ball.assert_logged(&[("tick", 1.6), ("bounce", 2.0), ("apex", 2.25), ("tick", 2.4)], &[]);
        }
    }
}
