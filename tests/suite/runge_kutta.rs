//! The two Runge-Kutta methods: their orders, their error control, and how they fail.

use std::cell::Cell;

use carom::nalgebra::{Vector1, Vector2, Vector3};
use carom::ode_solvers::{self, OutputType, System};
use carom::{Budget, ClosureModel, ErrorKind, Integrable, Integrator, Method, ModelFile, Outcome, Settings};

use crate::support::assert_close;

pub const METHODS: [Method; 2] = [Method::Dop853, Method::Dopri5];

/// An integrator for `y' = rate(t, y)`.
fn scalar(start: f64, settings: Settings, rate: impl Fn(f64, f64) -> f64) -> Integrator<impl Integrable> {
    ClosureModel::new(Vector1::new(start), move |t, y, dy| dy[0] = rate(t, y[0])).compile_with(settings).unwrap()
}

fn exact(t: f64) -> f64 {
    1.0 / (2.0 - t.sin())
}

/// The errors at the end and inside one step from `t = 0.3`, on a nonlinear problem that depends on `t`.
fn errors_of_one_step(method: Method, step: f64) -> [f64; 2] {
    let settings = Settings::new().method(method).tolerance(0.5).start_time(-2.0);
    let mut run = scalar(exact(-2.0), settings, |t, y| y * y * t.cos());
    run.run(0.3).unwrap();
    run.set(0, exact(0.3)).unwrap();
    run.record();
    let steps_before = run.steps();
    run.run(0.3 + step).unwrap();
    assert_eq!(run.steps(), steps_before + 1);
    let inside = run.trajectory().grid(20).map(|sample| (sample.state[0] - exact(sample.time)).abs());
    [(run[0] - exact(0.3 + step)).abs(), inside.fold(0.0, f64::max)]
}

#[test]
fn steps_and_dense_outputs_converge_at_their_orders() {
    for (method, step, orders) in [(Method::Dop853, 0.2, [8.0, 7.0]), (Method::Dopri5, 0.02, [5.0, 4.0])] {
        let (long, short) = (errors_of_one_step(method, step), errors_of_one_step(method, step / 1.5));
        // The error of one step is of one order higher than the method.
        let measured = [0, 1].map(|i| (long[i] / short[i]).log(1.5) - 1.0);
        let agree = measured.iter().zip(orders).all(|(got, want)| (got - want).abs() < 0.5);
        assert!(agree, "{method:?} has orders {measured:?}, from errors {long:?} and {short:?}");
    }
}

#[test]
fn the_error_follows_the_tolerance_forward_and_backward() {
    for (method, until) in METHODS.into_iter().flat_map(|method| [(method, 20.0), (method, -20.0)]) {
        for tolerance in [1e-7, 1e-10, 1e-13] {
            let mut run = scalar(0.5, Settings::new().method(method).tolerance(tolerance), |t, y| y * y * t.cos());
            run.record();
            assert_eq!(run.run(until).unwrap(), Outcome::Finished);
            for sample in run.trajectory().grid(200) {
                assert_close(sample.state[0], exact(sample.time), 100.0 * tolerance);
            }
        }
    }
}

struct Lorenz;

impl System<f64, Vector3<f64>> for Lorenz {
    fn system(&self, _t: f64, y: &Vector3<f64>, dy: &mut Vector3<f64>) {
        *dy = Vector3::new(10.0 * (y.y - y.x), y.x * (28.0 - y.z) - y.y, y.x * y.y - 8.0 / 3.0 * y.z);
    }
}

struct Duffing;

impl System<f64, Vector2<f64>> for Duffing {
    fn system(&self, t: f64, y: &Vector2<f64>, dy: &mut Vector2<f64>) {
        *dy = Vector2::new(y.y, y.x - y.x.powi(3) - 0.3 * y.y + 0.2 * (1.2 * t).cos());
    }
}

/// The `Dop853` of that crate is only right where the rates do not depend on `t`, so its `Dopri5` checks the rest.
#[test]
fn agrees_with_ode_solvers() {
    let (lorenz, duffing) = (Vector3::new(1.0, 1.0, 1.0), Vector2::new(1.0, 0.0));
    let mut autonomous = ode_solvers::Dop853::new(Lorenz, 0.0, 3.0, 3.0, lorenz, 1e-13, 1e-13);
    autonomous.set_output(OutputType::Sparse);
    autonomous.integrate().unwrap();
    let mut forced = ode_solvers::Dopri5::new(Duffing, 0.0, 10.0, 10.0, duffing, 1e-13, 1e-13);
    forced.set_output(OutputType::Sparse);
    forced.integrate().unwrap();

    fn assert_passes_through<'a>(
        mut run: Integrator<impl Integrable>,
        times: &[f64],
        states: impl Iterator<Item = &'a [f64]>,
    ) {
        run.record();
        run.run(*times.last().unwrap()).unwrap();
        assert!(times.len() > 50);
        for (&time, theirs) in times.iter().zip(states) {
            run.trajectory().at(time).unwrap().iter().zip(theirs).for_each(|(&a, &b)| assert_close(a, b, 1e-9));
        }
    }
    for settings in METHODS.map(|method| Settings::new().method(method)) {
        let run = ClosureModel::from_ode_solvers(lorenz, Lorenz).compile_with(settings).unwrap();
        assert_passes_through(run, autonomous.x_out(), autonomous.y_out().iter().map(|y| y.as_slice()));
        let run = ClosureModel::from_ode_solvers(duffing, Duffing).compile_with(settings).unwrap();
        assert_passes_through(run, forced.x_out(), forced.y_out().iter().map(|y| y.as_slice()));
    }
}

#[test]
fn the_cases_pass_with_both_methods() {
    for method in ["dop853", "dopri5"] {
        let flags = ["--method", method, "--tolerance", "1e-13"];
        let faults = crate::cases::faults(".", carom::Backend::default(), &flags, 1e4);
        assert!(faults.is_empty(), "{method}: {}", faults.join("\n"));
    }
}

#[test]
fn recording_changes_no_digit() {
    for settings in METHODS.map(|method| Settings::new().method(method)) {
        let ends = [false, true].map(|records| {
            let mut run = ClosureModel::from_ode_solvers(Vector3::x(), Lorenz).compile_with(settings).unwrap();
            if records {
                run.record();
            }
            assert_eq!(run.run(20.0).unwrap(), Outcome::Finished);
            (run.state().to_vec(), run.steps())
        });
        assert_eq!(ends[0], ends[1]);
    }
}

#[test]
fn rates_are_never_sampled_past_the_end() {
    let mut random = fastrand::Rng::with_seed(1);
    for method in METHODS.into_iter().cycle().take(200) {
        let (latest, until) = (Cell::new(f64::MIN), random.f64());
        let settings = Settings::new().method(method).tolerance(1e-4).start_time(-random.f64());
        let mut run = scalar(1.0, settings, |t, y| {
            latest.set(latest.get().max(t));
            -y
        });
        run.record();
        assert_eq!(run.run(until).unwrap(), Outcome::Finished);
        assert!(latest.get() <= until, "sampled at {} in a run until {until}", latest.get());
    }
}

#[test]
fn a_stiff_problem_says_so_with_the_time() {
    for settings in METHODS.map(|method| Settings::new().method(method)) {
        let mut run = scalar(1.0, settings, |t, y| -1e9 * (y - t.cos()));
        let unlimited = run.run(10.0).unwrap_err();
        assert_eq!((unlimited.kind(), unlimited.time()), (ErrorKind::Stiff, Some(run.time())));
        run.set_budget(Budget::new().steps(1000));
        let message = run.run(10.0).unwrap_err().to_string();
        assert!(["at t = ", "stiff", "1000 steps"].iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_long_smooth_run_is_not_called_stiff() {
    for (method, tolerance) in METHODS.into_iter().flat_map(|method| [(method, 1e-6), (method, 1e-12)]) {
        let settings = Settings::new().method(method).tolerance(tolerance);
        let mut run = ClosureModel::from_ode_solvers(Vector2::x(), Duffing).compile_with(settings).unwrap();
        for _ in 0..50 {
            run.set_budget(Budget::new().steps(37));
            let error = run.run(1e9).unwrap_err();
            assert!(error.kind() == ErrorKind::Budget && !error.to_string().contains("stiff"), "{method:?}: {error}");
        }
    }
}

#[test]
fn nan_in_a_trial_stage_shortens_the_step() {
    for method in METHODS {
        let failures = Cell::new(0);
        // A long step overshoots the decay into negative numbers, which the solution never reaches.
        let mut run = scalar(1.0, Settings::new().method(method).tolerance(0.1), |_, y| {
            failures.set(failures.get() + u32::from(y < 0.0));
            -y.sqrt().powi(2)
        });
        assert_eq!(run.run(40.0).unwrap(), Outcome::Finished);
        assert!(failures.get() > 0, "{method:?} never met the NaN");
        assert_close(run[0].ln(), -40.0, 1.0);
    }
}

#[test]
fn a_singularity_is_an_error_with_its_time_and_state() {
    let rates: [fn(f64, f64) -> f64; 4] =
        [|t, _| (1.0 - t).sqrt(), |_, y| y * y, |t, _| 1.0 / (1.0 - t), |t, _| if t < 1.0 { 1.0 } else { f64::NAN }];
    for (rate, tolerance) in rates.into_iter().flat_map(|rate| [(rate, 1e-6), (rate, 1e-12)]) {
        for method in METHODS {
            let mut run = scalar(1.0, Settings::new().method(method).tolerance(tolerance), rate);
            run.set_budget(Budget::new().steps(50_000));
            let error = run.run(2.0).expect_err(&format!("{method:?} at {tolerance:e}, with {}", rate(0.5, 3.0)));
            assert_eq!((error.kind(), error.subject()), (ErrorKind::Singular, Some("y0")), "{method:?}: {error}");
            assert_close(error.time().unwrap(), 1.0, 1e-9 + 100.0 * tolerance);
            assert!(run[0].is_finite());
        }
    }
}

#[test]
fn a_jump_or_a_kink_in_a_closure_is_crossed() {
    type Case = (f64, fn(f64, f64) -> f64, f64);
    let cases: [Case; 4] = [
        (0.0, |t, _| f64::from(t > 1.0), 2.0),
        (0.0, |t, _| (t - 1.0).max(0.0), 2.0),
        (1.0, |_, y| if y < 2.0 { 1.0 } else { 3.0 }, 8.0),
        (1e6, |_, y| if y < 1e6 + 1.0 { 1.0 } else { 3.0 }, 1e6 + 7.0),
    ];
    for (start, rate, end) in cases {
        for method in METHODS {
            let mut run = scalar(start, Settings::new().method(method), rate);
            run.set_budget(Budget::new().steps(20_000));
            run.run(3.0).unwrap();
            assert_close(run[0], end, 1e-9 * end);
        }
    }
}

/// Near rest, these rates are mostly rounding error, and no step is short enough to make that small beside the state.
#[test]
fn rounding_error_in_a_closure_does_not_crush_the_step() {
    for settings in METHODS.map(|method| Settings::new().method(method)) {
        let mut decay = scalar(1.0, settings, |_, y| (-y).exp() - 1.0);
        decay.set_budget(Budget::new().steps(5000));
        decay.run(24.0).unwrap();
        assert_close(decay[0], (1f64.exp_m1() * (-24f64).exp()).ln_1p(), 1e-14);

        let hanging = ClosureModel::new(Vector2::zeros(), |_, y, dy| *dy = Vector2::new(y.y, -3.0 * y.x - y.y - 9.8));
        let mut spring = hanging.compile_with(settings).unwrap();
        spring.set_budget(Budget::new().steps(20_000));
        spring.run(200.0).unwrap();
        assert_close(spring[0], -9.8 / 3.0, 1e-12);
    }
}

#[test]
fn a_body_slides_on_a_curved_surface_without_drift() {
    let text = "state = { x = 0.5, y = 0.25, u = 0, v = 0 }\nrates = { x = 'u', y = 'v', u = 0, v = -1 }\n\
        [[surface]]\nname = 'bowl'\ngap = 'y - x^2'\nposition = ['x', 'y']\nvelocity = ['u', 'v']";
    for method in METHODS {
        let mut run = ModelFile::parse(text).unwrap().model().compile_with(Settings::new().method(method)).unwrap();
        assert_eq!(run.run(100.0).unwrap(), Outcome::Finished);
        assert_close(run["y"], run["x"].powi(2), 1e-12);
        assert_close(run["y"] + 0.5 * run["u"].hypot(run["v"]).powi(2), 0.25, 1e-9);
        assert_eq!(run.count("bowl"), 0);
    }
}
