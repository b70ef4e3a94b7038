//! Systems and events written as closures.

use std::cell::Cell;
use std::f64::consts::{LN_2, PI};

use carom::nalgebra::{DVector, Vector1, Vector2, Vector4, Vector5};
use carom::ode_solvers::System;
use carom::{
    Budget, ClosureEvent, ClosureModel, Direction, ErrorKind, Integrable, Integrator, Method, Outcome, Settings,
};

use crate::runge_kutta::METHODS;
use crate::support::assert_close;

type Line = Vector1<f64>;
type Plane = Vector2<f64>;

/// The states are the position, the velocity, and the time of the last impact.
pub fn wavy_ramp(settings: Settings) -> Integrator<impl Integrable> {
    type State = Vector5<f64>;
    let start = State::new(0.0, 1.2, 0.0, 0.0, 0.0);
    let mut model = ClosureModel::new(start, |_, y, dy| *dy = State::new(y[2], y[3], 0.0, -9.8, 0.0));
    let bounce = |gap: fn(f64, &State) -> f64, normal: fn(f64) -> Plane| {
        ClosureEvent::falling(gap).stop_if(|t, y| t - y[4] < 1e-6).apply(move |t, y| {
            let (normal, velocity) = (normal(y[0]).normalize(), Plane::new(y[2], y[3]));
            let velocity = velocity - 1.8 * velocity.dot(&normal) * normal;
            (y[2], y[3], y[4]) = (velocity.x, velocity.y, t);
        })
    };
    let gap = |_, y: &State| y[1] - (1.0 - y[0] + 0.05 * (11.0 * PI * y[0]).cos());
    model.add("ramp", bounce(gap, |x| Plane::new(1.0 + 0.55 * PI * (11.0 * PI * x).sin(), 1.0)));
    model.add("ground", bounce(|_, y| y[1], |_| Plane::y()));
    model.compile_with(settings).unwrap()
}

/// `y = t`, with one event, recording.
fn clock(method: Method, event: ClosureEvent<'_, Line>) -> Integrator<impl Integrable> {
    let mut model = ClosureModel::new(Line::zeros(), |_, _, dy| dy[0] = 1.0);
    model.add("event", event);
    let mut run = model.compile_with(Settings::new().method(method)).unwrap();
    run.set_budget(Budget::new().steps(20_000));
    run.record_events();
    run
}

#[test]
fn the_wavy_ramp_has_all_its_bounces_at_any_tolerance() {
    for settings in METHODS.map(|method| Settings::new().method(method)) {
        for (settings, error) in [(settings, 1e-8), (settings.tolerance(1e-13), 1e-8), (settings.tolerance(1e-3), 1e-4)]
        {
            for until in [10.0, 1e12] {
                let mut ball = wavy_ramp(settings);
                let outcome = ball.run(until).unwrap();
                assert_eq!(ball.describe(&outcome), "stopped by `ground`");
                // The impact that stops the run is no bounce.
                assert_eq!((ball.count("ramp"), ball.count("ground") - 1), (10, 59));
                assert_close(ball.time(), 4.7390191265417, error);
            }
        }
    }
}

#[test]
fn an_event_function_limits_the_step_at_any_frequency() {
    let mut random = fastrand::Rng::with_seed(2);
    for method in METHODS.into_iter().cycle().take(20) {
        let frequency = 10f64.powf(12.0 * random.f64() - 6.0);
        let mut run = clock(method, ClosureEvent::rising(move |_, y: &Line| (frequency * y[0]).sin() - 0.9999));
        assert_eq!(run.run(40.0 * PI / frequency).unwrap(), Outcome::Finished);
        let crests = (0..20).map(|turn| (0.9999f64.asin() + 2.0 * PI * f64::from(turn)) / frequency);
        run.log().assert_fired("event", crests, 1e-11 / frequency);
    }
}

#[test]
fn a_root_is_that_of_the_function_and_not_of_its_fit() {
    let mut model = ClosureModel::new(Line::zeros(), |_, _, dy| dy[0] = 1.0);
    model.add("root", ClosureEvent::crossing(|_, y: &Line| (5.0 * y[0]).sin()));
    let mut run = model.compile_with(Settings::new().tolerance(1e-3)).unwrap();
    run.record_events();
    assert_eq!(run.run(4.0).unwrap(), Outcome::Finished);
    run.log().assert_fired("root", (1..=6).map(|k| f64::from(k) * PI / 5.0), 4e-15);
}

#[test]
fn an_event_function_may_have_kinks_and_jumps() {
    for method in METHODS {
        let mut kinked = clock(method, ClosureEvent::crossing(|_, y: &Line| (y[0] - 1.0).abs() - 1e-3));
        assert_eq!(kinked.run(3.0).unwrap(), Outcome::Finished);
        kinked.log().assert_fired("event", [0.999, 1.001], 1e-12);

        let mut square =
            clock(method, ClosureEvent::crossing(|_, y: &Line| if y[0] % 2.0 < 1.0 { -1.0 } else { 0.01 }));
        assert_eq!(square.run(4.5).unwrap(), Outcome::Finished);
        square.log().assert_fired("event", [1.0, 2.0, 3.0, 4.0], 1e-11);
    }
}

#[test]
fn a_pole_or_nan_in_an_event_function_is_an_error_and_no_crossing() {
    let functions: [fn(f64, &Line) -> f64; 2] = [|_, y| 1.0 / (2.0 - y[0]) - 1.0, |_, y| (2.0 - y[0]).sqrt() - 1.0];
    for (method, function) in METHODS.into_iter().flat_map(|method| functions.map(|function| (method, function))) {
        let mut run = clock(method, ClosureEvent::crossing(function));
        let error = run.run(3.0).unwrap_err();
        assert_eq!((error.kind(), error.subject()), (ErrorKind::Singular, Some("event")), "{error}");
        assert_close(run.time(), 2.0, 1e-11);
        run.log().assert_fired("event", [1.0], 1e-14);
    }
}

#[test]
fn directions_conditions_and_timers_follow_the_rules_of_events() {
    let mut model = ClosureModel::new(Plane::new(0.0, 1.0), |_, y, dy| *dy = Plane::new(y[1], -y[0]));
    model.add("up", ClosureEvent::rising(|_, y: &Plane| y[0]));
    model.add("late", ClosureEvent::crossing(|_, y: &Plane| y[0]).when(|t, _| t.abs() > 7.0));
    model.add("touch", ClosureEvent::crossing(|_, y: &Plane| (y[0] - 0.3).powi(2)));
    model.add("tick", ClosureEvent::every(4.0));
    model.add("alarm", ClosureEvent::at([-2.5, 2.5]));
    for way in [1.0, -1.0] {
        let mut run = model.clone().compile().unwrap();
        run.record_events();
        assert_eq!(run.run(way * 13.0).unwrap(), Outcome::Finished);
        run.log().assert_fired("up", [2.0, 4.0].map(|k| way * k * PI), 1e-11);
        run.log().assert_fired("late", [3.0, 4.0].map(|k| way * k * PI), 1e-11);
        run.log().assert_fired("touch", [], 0.0);
        run.log().assert_fired("tick", [4.0, 8.0, 12.0].map(|t| way * t), 0.0);
        run.log().assert_fired("alarm", [way * 2.5], 0.0);
        assert_eq!(run.log().iter().find(|firing| firing.name() == "up").unwrap().direction(), Some(Direction::Rising));
    }
}

#[test]
fn accumulating_bounces_end_as_zeno() {
    for (method, restitution) in METHODS.into_iter().flat_map(|method| [0.05, 0.5, 0.9].map(|e| (method, e))) {
        let mut model = ClosureModel::new(Plane::new(1.0, 0.0), |_, y, dy| *dy = Plane::new(y[1], -2.0));
        model.add("ground", ClosureEvent::falling(|_, y: &Plane| y[0]).apply(|_, y| y[1] *= -restitution));
        let mut ball = model.compile_with(Settings::new().method(method)).unwrap();
        assert!(matches!(ball.run(100.0).unwrap(), Outcome::Zeno(_)));
        assert_close(ball.time(), (1.0 + restitution) / (1.0 - restitution), 1e-6);
    }
}

#[test]
fn a_callback_can_change_the_state_or_what_the_rates_borrow() {
    for method in METHODS {
        let growth = Cell::new(1.0);
        let mut model = ClosureModel::new(Line::new(1.0), |_, y, dy| dy[0] = growth.get() * y[0]);
        let high = model.add("high", ClosureEvent::rising(|_, y: &Line| y[0] - 2.0));
        model.add("low", ClosureEvent::falling(|_, y: &Line| y[0] - 0.5));
        let mut run = model.compile_with(Settings::new().method(method)).unwrap();
        run.record_events();
        run.run_with(6.5 * LN_2, |hit| if hit.is(high) { growth.set(-1.0) } else { hit.set(0, 1.0) }).unwrap();
        run.log().assert_fired("high", [LN_2], 1e-11);
        run.log().assert_fired("low", [3.0, 4.0, 5.0, 6.0].map(|k| k * LN_2), 1e-11);
    }
}

#[test]
fn a_dynamic_vector_can_borrow_a_table() {
    let decay_rates: Vec<f64> = (1..=50).map(|i| f64::from(i) / 10.0).collect();
    let mut model = ClosureModel::new(DVector::repeat(50, 1.0), |_, y, dy| {
        dy.iter_mut().zip(y).zip(&decay_rates).for_each(|((rate, value), decay)| *rate -= decay * value);
    });
    model.add("half", ClosureEvent::falling(|_, y: &DVector<f64>| y.max() - 0.5).stop());
    let mut run = model.compile().unwrap();
    run.run(100.0).unwrap();
    assert_close(run.time(), 10.0 * LN_2, 1e-11);
    assert_close(run["y49"] * 2f64.powi(50), 1.0, 1e-10);
}

#[test]
fn solout_sees_each_step_and_can_end_the_run() {
    struct Decay(Vec<[f64; 3]>);
    impl System<f64, Line> for Decay {
        fn system(&self, _t: f64, y: &Line, dy: &mut Line) {
            *dy = -y;
        }

        fn solout(&mut self, t: f64, y: &Line, dy: &Line) -> bool {
            self.0.push([t, y[0], dy[0]]);
            y[0] < 0.1
        }
    }
    let mut run = ClosureModel::from_ode_solvers(Line::new(1.0), Decay(Vec::new())).compile().unwrap();
    assert_eq!(run.run(10.0).unwrap(), Outcome::Interrupted);
    let seen = &run.system().0;
    assert_eq!((seen.len() as u64, seen.last()), (run.steps(), Some(&[run.time(), run[0], -run[0]])));
    assert_eq!(seen.iter().filter(|[_, y, _]| *y < 0.1).count(), 1);
}

#[test]
fn closures_run_in_an_ensemble() {
    let mut model = ClosureModel::new(Line::new(1.0), |_, y, dy| *dy = -y);
    model.add("one", ClosureEvent::falling(|_, y: &Line| y[0] - 1.0).stop());
    let times = model
        .compile()
        .unwrap()
        .ensemble([2.0, 4.0], |run, start| run.set(0, start).and_then(|()| run.run(10.0)).map(|_| run.time()));
    times.into_iter().zip([LN_2, 2.0 * LN_2]).for_each(|(time, want)| assert_close(time.unwrap(), want, 1e-11));
}

#[test]
fn a_bad_model_is_refused_by_cause() {
    #[track_caller]
    fn assert_says<T: std::fmt::Debug>(result: carom::Result<T>, words: &str) {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let still = |start: Vector4<f64>| ClosureModel::new(start, |_, _, _| {});
    let with = |event| {
        let mut model = still(Vector4::zeros());
        model.add("event", event);
        model
    };
    assert_says(still(Vector4::new(0.0, f64::NAN, 0.0, 0.0)).compile(), "`y1` must be finite");
    assert_says(still(Vector4::zeros()).compile_with(Settings::new().method(Method::Taylor)), "needs a model of expr");
    assert_says(still(Vector4::zeros()).compile_with(Settings::new().tolerance(-1.0)), "tolerance");
    assert_says(with(ClosureEvent::every(0.0)).compile(), "the period of `event`");
    assert_says(
        with(ClosureEvent::at([1.0]).apply(|_, y: &mut Vector4<f64>| y[2] /= 0.0)).compile().unwrap().run(2.0),
        "sets `y2` to NaN",
    );
    assert_says(with(ClosureEvent::rising(|_, _| f64::NAN)).compile().unwrap().run(2.0), "`event` is NaN");
    let mut misnamed = still(Vector4::zeros());
    misnamed.name_states(["x", "v"]);
    assert_says(misnamed.compile(), "2 names were given for 4 states");

    assert_says(ClosureModel::new(DVector::zeros(0), |_, _, _| {}).compile(), "no states");
    assert_says(ClosureModel::new(DVector::zeros(2), |_, _, dy| *dy = DVector::zeros(3)).compile(), "3 rates for 2");
    let mut growing = ClosureModel::new(DVector::zeros(2), |_, _, _| {});
    growing.add("birth", ClosureEvent::at([1.0]).apply(|_, y: &mut DVector<f64>| *y = y.push(0.0)));
    assert_says(growing.compile().unwrap().run(2.0), "`birth` changes the number of states");
}

#[test]
fn a_run_that_has_begun_allocates_nothing() {
    for method in METHODS {
        let mut ball = wavy_ramp(Settings::new().method(method));
        ball.run(0.3).unwrap();
        assert_eq!(allocation_counter::measure(|| drop(ball.run(10.0))).count_total, 0);
        assert_eq!(ball.count("ground"), 60);
    }
}
