//! Radau, and the automatic choice of it.

use std::sync::atomic::{AtomicU32, Ordering};

use carom::nalgebra::{DVector, Vector2, Vector3};
use carom::{Backend, Budget, ClosureEvent, ClosureModel, ErrorKind, Integrator, Method, ModelFile, Outcome, Settings};

use crate::cases::faults;
use crate::support::{assert_close, assert_failed, draws};

const STIFF_METHODS: [Method; 2] = [Method::Auto, Method::Radau];

/// Prothero and Robinson's equation, whose solution from 0 is `sin(t)` whatever the rate `k`.
const FOLLOWER: &str = "params.k = 1e8\nstate.x = 0\nrates.x = 'k*(sin(t) - x) + cos(t)'
event = [{ name = 'half', zero = 'x - 0.5', direction = 'rising' }]";

fn compile(text: &str, settings: Settings) -> Integrator {
    let mut run = ModelFile::parse(text).unwrap().compile_with(settings).unwrap();
    run.record();
    run.set_budget(Budget::new().steps(100_000));
    run
}

fn finished(text: &str, settings: Settings, until: f64) -> Integrator {
    let mut run = compile(text, settings);
    assert_eq!(run.run(until).unwrap(), Outcome::Finished);
    run
}

fn by(method: Method) -> Settings {
    Settings::new().method(method)
}

/// Each rate is a small difference of large terms, whose rounding errors add up along the rod to more than the tolerance.
#[test]
fn the_steps_on_a_fine_grid_are_not_held_down_by_rounding_error() {
    let (cells, mut model) = (3000, carom::Model::new());
    let angle = std::f64::consts::PI / (cells + 1) as f64;
    let rod = Vec::from_iter((1..=cells).map(|cell| model.state(format!("u{cell}"), (angle * cell as f64).sin())));
    let at = |cell: usize| rod.get(cell).map_or(0.into(), |&heat| 1e6 / 3.0 * heat);
    (0..cells).for_each(|cell| model.rate(rod[cell], at(cell.wrapping_sub(1)) - 2.0 * at(cell) + at(cell + 1)));
    let mut run = model.compile_with(by(Method::Radau).tolerance(1e-14)).unwrap();
    run.set_budget(Budget::new().steps(40));
    run.run(10.0).unwrap();
    let decay = (-1e7 / 3.0 * (2.0 * (0.5 * angle).sin()).powi(2)).exp();
    assert_close(run[0] / angle.sin() / decay, 1.0, 1e-11);
}

#[test]
fn the_stiff_cases_pass_by_default_and_by_radau() {
    for (backend, flags) in [(Backend::Native, &[][..]), (Backend::Portable, &["--method", "radau"])] {
        assert_eq!(faults("stiff", backend, flags, 1.0), [""; 0], "{flags:?}");
    }
}

#[test]
fn the_other_cases_pass_by_radau() {
    for folder in [".", "sides", "contact"] {
        let faults = faults(folder, Backend::Native, &["--method", "radau", "--tolerance", "1e-12"], 1e5);
        assert_eq!(faults, [""; 0], "in {folder}");
    }
}

/// The errors at the end of a run of an oscillator, and inside its steps, which all have one length.
fn errors_with_step(step: f64) -> [f64; 2] {
    let settings = by(Method::Radau).tolerance(0.5).max_step(step);
    let run = finished("state = { x = 1, v = 0 }\nrates = { x = 'v', v = '-x' }", settings, 96.0);
    assert_eq!(run.steps() as f64, 96.0 / step);
    let error = |time: f64, state: &[f64]| (state[0] - time.cos()).hypot(state[1] + time.sin());
    let inside = run.trajectory().grid(1001).map(|sample| error(sample.time, &sample.state)).fold(0.0, f64::max);
    [error(96.0, run.state()), inside]
}

#[test]
fn the_order_is_13_at_the_ends_of_steps_and_8_inside() {
    let order = |part: usize, step: f64| (errors_with_step(step)[part] / errors_with_step(step / 2.0)[part]).log2();
    assert_close(order(0, 3.0), 13.0, 0.3);
    assert_close(order(1, 1.0), 8.0, 0.3);
}

#[test]
fn the_cost_does_not_grow_with_the_stiffness() {
    for (method, k) in STIFF_METHODS.into_iter().flat_map(|method| [1e5, 1e9, 1e14].map(|k| (method, k))) {
        let run = finished(&FOLLOWER.replace("1e8", &format!("{k:e}")), by(method), 10.0);
        assert_close(run["x"], 10f64.sin(), 1e-12);
        run.log().assert_fired("half", [0.5f64.asin(), 0.5f64.asin() + std::f64::consts::TAU], 1e-11);
        assert!(run.steps() < 500, "{} steps by {method:?} at {k:e}", run.steps());
    }
}

#[test]
fn a_run_that_is_never_stiff_has_the_digits_of_taylor() {
    let lorenz = "state = { x = 1, y = 1, z = 1 }
        rates = { x = '10*(y - x)', y = 'x*(28 - z) - y', z = 'x*y - 8*z/3' }";
    let [auto, taylor] = [Settings::new(), by(Method::Taylor)].map(|settings| finished(lorenz, settings, 300.0));
    assert!(auto.steps() > 3000);
    assert_eq!((auto.state(), auto.steps()), (taylor.state(), taylor.steps()));
}

#[test]
fn closures_that_are_never_stiff_have_the_digits_of_dop853_and_need_no_jacobian() {
    let calls = AtomicU32::new(0);
    let [auto, explicit] = [Method::Auto, Method::Dop853].map(|method| {
        let mut model = ClosureModel::new(Vector2::new(2.0, 0.0), |_, y, dy| *dy = Vector2::new(y[1], -y[0].sin()));
        model.jacobian(|_, _, _| _ = calls.fetch_add(1, Ordering::Relaxed));
        let mut run = model.compile_with(by(method)).unwrap();
        calls.store(0, Ordering::Relaxed);
        run.run(1000.0).unwrap();
        (run.state().to_vec(), run.steps(), calls.load(Ordering::Relaxed))
    });
    assert_eq!(auto, explicit);
    assert_eq!(auto.2, 0);
}

#[test]
fn taylor_takes_over_again_when_the_stiffness_ends() {
    let text = "state = { x = 0, y = 1, v = 0 }
        rates = { x = 'if(t < 5, 1e7, 0)*(sin(t) - x) + cos(t)', y = 'v', v = '-y' }";
    let mut run = finished(text, Settings::new(), 50.0);
    let before = run.steps();
    run.run(1050.0).unwrap();
    // Taylor's steps are about 3 long here, and Radau's 0.3.
    assert!(before < 600 && run.steps() - before < 500, "{before} steps, and then {}", run.steps() - before);
    assert_close(run["x"], 1050f64.sin(), 1e-11);
}

#[test]
fn taylor_by_name_refuses_and_names_the_remedy() {
    let mut run = compile(FOLLOWER, by(Method::Taylor));
    run.set_budget(Budget::new());
    let outcome = run.run(1000.0);
    assert_failed(&run, outcome, ErrorKind::Stiff, &["stiff", "`auto`", "`radau`"]);
}

#[test]
fn a_stiff_run_that_is_split_or_restored_anywhere_is_the_same() {
    let (whole, mut random) = (finished(FOLLOWER, Settings::new(), 10.0), fastrand::Rng::with_seed(3));
    for _ in 0..draws() / 10 {
        let first = finished(FOLLOWER, Settings::new(), 10f64.powf(1.0 - 8.0 * random.f64()));
        let mut second = compile(FOLLOWER, Settings::new());
        second.restore(&first.checkpoint()).unwrap();
        second.run(10.0).unwrap();
        assert_eq!((second.state(), second.steps(), second.count("half")), (whole.state(), whole.steps(), 2));
    }
}

#[test]
fn a_checkpoint_of_taylor_goes_on_under_the_default() {
    let first = finished(FOLLOWER, by(Method::Taylor), 1e-5);
    let mut second = compile(FOLLOWER, Settings::new());
    second.restore(&first.checkpoint()).unwrap();
    second.run(10.0).unwrap();
    assert_close(second["x"], 10f64.sin(), 1e-12);
}

#[test]
fn closures_solve_robertsons_problem_with_or_without_a_jacobian() {
    for (method, has_jacobian) in STIFF_METHODS.into_iter().flat_map(|method| [(method, false), (method, true)]) {
        let mut model = ClosureModel::new(Vector3::new(1.0, 0.0, 0.0), |_, y, dy| {
            let (first, second) = (0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] * y[1]);
            *dy = Vector3::new(-first, first - second, second);
        });
        if has_jacobian {
            model.jacobian(|_, y, entries| {
                for (state, slope) in [0.04, -1e4 * y[2], -1e4 * y[1]].into_iter().enumerate() {
                    entries.add(0, state, -slope);
                    entries.add(1, state, slope);
                }
                entries.add(1, 1, -6e7 * y[1]);
                entries.add(2, 1, 6e7 * y[1]);
            });
        }
        model.add("half", ClosureEvent::falling(|_, y: &Vector3<f64>| y[0] - 0.5));
        let mut run = model.compile_with(by(method)).unwrap();
        run.set_budget(Budget::new().steps(3000));
        run.run(1e11).unwrap();
        // The reference of the Bari IVP test set.
        assert_close(run.state()[0] / 0.2083340149701255e-7, 1.0, 1e-9);
        assert_close(run.state()[1] / 0.8333360770334713e-13, 1.0, 1e-9);
        assert_eq!(run.count("half"), 1);
    }
}

#[test]
fn a_jacobian_that_is_wrong_costs_steps_and_one_that_is_too_large_is_refused() {
    let compile = |state: usize, slope: f64| {
        let mut model = ClosureModel::new(DVector::zeros(1), |t, y, dy| dy[0] = 1e3 * (t.sin() - y[0]) + t.cos());
        model.jacobian(move |_, _, entries| entries.add(0, state, slope));
        model.compile_with(by(Method::Radau))
    };
    for slope in [0.0, 1e3, -1e5, f64::NAN] {
        let mut run = compile(0, slope).unwrap();
        run.run(1.0).unwrap();
        assert_close(run.state()[0], 1f64.sin(), 1e-10);
    }
    assert!(compile(1, 1.0).unwrap_err().to_string().contains("(0, 1)"));
}

/// `a` turns into `b`, and `b` into `c`, in units that differ.
#[test]
fn a_chain_from_zero_is_right_in_any_units() {
    let mut random = fastrand::Rng::with_seed(4);
    for method in STIFF_METHODS.into_iter().cycle().take(draws() as usize / 4) {
        let [ua, ub, uc] = [(); 3].map(|()| 10f64.powi(random.i32(-60..60)));
        let (k, until) = (10f64.powf(4.0 + 6.0 * random.f64()), 1.0 + 4.0 * random.f64());
        let text = format!(
            "state = {{ a = {ua:e}, b = 0, c = 0 }}
            rates = {{ a = '-a', b = '{:e}*a - {k:e}*b', c = '{:e}*b' }}",
            ub / ua,
            k * uc / ub
        );
        let run = finished(&text, by(method), until);
        let b = (-until).exp() / (k - 1.0);
        assert_close(run["b"] / ub / b, 1.0, 1e-11);
        assert_close(run["c"] / uc, 1.0 - (-until).exp() - b, 1e-11);
        assert!(run.steps() < 400, "{} steps by {method:?} for {text}", run.steps());
    }
}

#[test]
fn a_state_that_has_faded_keeps_its_digits() {
    let text = "state = { x = 0, y = 1 }
        rates = { x = '1e8*(sin(t) - x) + cos(t)', y = '100*(t - 2)*y' }
        event = [{ name = 'tiny', zero = 'y - exp(-150)' }]";
    for method in STIFF_METHODS {
        let run = finished(text, by(method), 4.0);
        assert_close(run["y"], 1.0, 1e-9);
        run.log().assert_fired("tiny", [1.0, 3.0], 1e-11);
    }
}

#[test]
fn an_absolute_tolerance_spares_the_steps_of_a_decay() {
    let text = "state = { x = 1, y = 0 }\nrates = { x = '-x', y = '1e-3*x' }";
    for method in [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau] {
        let [strict, easy] = [0.0, 1e-9].map(|it| finished(text, by(method).absolute_tolerance(it), 200.0));
        assert_close(strict["x"] / (-200f64).exp(), 1.0, 1e-8);
        assert_close(easy["x"], 0.0, 1e-7);
        assert_close(easy["y"], 1e-3, 1e-7);
        assert!(easy.steps() * 3 < strict.steps() * 2, "{method:?}: {} against {}", easy.steps(), strict.steps());
    }
    for wrong in [-1.0, f64::NAN, f64::INFINITY] {
        let error = ModelFile::parse(text).unwrap().compile_with(Settings::new().absolute_tolerance(wrong));
        assert!(error.unwrap_err().to_string().contains("absolute tolerance"));
    }
}

/// Both bodies have the acceleration `cos(t)`. The last digit of a position is a force of up to 200 in the spring.
#[test]
fn the_noise_of_a_very_stiff_spring_does_not_excuse_an_error_in_the_common_motion() {
    for (method, k) in STIFF_METHODS.into_iter().flat_map(|method| [1e10, 1e14, 1e18].map(|k| (method, k))) {
        let text = format!(
            "state = {{ x = 0, y = 0, u = 0, v = 0 }}
            define.spring = '{k:e}*(y - x) + 1e3*(v - u)'
            rates = {{ x = 'u', y = 'v', u = 'spring + cos(t)', v = '(1.3*cos(t) - spring)/1.3' }}"
        );
        assert_close(finished(&text, by(method), 10.0)["x"], 1.0 - 10f64.cos(), 1e-10);
    }
}

#[test]
fn iterations_that_cannot_converge_fail_with_the_time_and_the_state() {
    for method in STIFF_METHODS {
        let text = "state = { x = 0, tank = 1 }\nrates = { x = '1e8*(sin(t) - x)', tank = '-0.5/tank' }";
        let mut run = compile(text, by(method));
        let outcome = run.run(2.0);
        assert_failed(&run, outcome, ErrorKind::Singular, &["`tank`"]);
        assert_close(run.time(), 1.0, 1e-9);
    }
}
