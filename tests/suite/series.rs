//! Taylor series, against values that do not come from them.

use carom::math::*;
use carom::{Expr, Model, Settings};

use crate::support::{BACKENDS, assert_close, assert_ends_with};

/// Checks the integral of `f(u(t))` against Gauss-Legendre quadrature of the standard library's function, for an
/// argument that is linear in time and for one with a full series.
#[track_caller]
fn assert_integrates(expression: impl Fn(Expr) -> Expr, function: impl Fn(f64) -> f64) {
    let (inner, outer) =
        ((5.0 - 2.0 * (10f64 / 7.0).sqrt()).sqrt() / 3.0, (5.0 + 2.0 * (10f64 / 7.0).sqrt()).sqrt() / 3.0);
    let (heavy, light) = ((322.0 + 13.0 * 70f64.sqrt()) / 900.0, (322.0 - 13.0 * 70f64.sqrt()) / 900.0);
    let nodes = [(-outer, light), (-inner, heavy), (0.0, 128.0 / 225.0), (inner, heavy), (outer, light)];
    let quadrature = |argument: &dyn Fn(f64) -> f64| -> f64 {
        let panel = |i: i32| -> f64 {
            nodes.iter().map(|(x, weight)| weight * function(argument((f64::from(i) + 0.5 + 0.5 * x) / 32.0))).sum()
        };
        (0..64).map(panel).sum::<f64>() / 64.0
    };
    let mut model = Model::new();
    let [u, of_line, of_curve] = model.states([("u", 0.8), ("of_line", 0.0), ("of_curve", 0.0)]);
    model.rate(u, -0.5 * u);
    model.rate(of_line, expression(0.2 + 0.3 * time()));
    model.rate(of_curve, expression(u.into()));
    for backend in BACKENDS {
        let mut integrator = model.compile_with(Settings::new().backend(backend)).unwrap();
        integrator.run(2.0).unwrap();
        let expected = [quadrature(&|t| 0.2 + 0.3 * t), quadrature(&|t| 0.8 * (-0.5 * t).exp())];
        for (state, want) in [of_line, of_curve].into_iter().zip(expected) {
            assert_close(integrator[state], want, 4e-15 * want.abs().max(1.0));
        }
    }
}

macro_rules! recurrences {
    ($($name:ident: $expression:expr, $function:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_integrates($expression, $function);
        }
    )*};
}

recurrences! {
    square_root: sqrt, f64::sqrt;
    cube_root: |u| cbrt(-u), |u| (-u).cbrt();
    exponential: exp, f64::exp;
    logarithm: log, f64::ln;
    sine: sin, f64::sin;
    cosine: cos, f64::cos;
    tangent: tan, f64::tan;
    inverse_sine: asin, f64::asin;
    inverse_cosine: acos, f64::acos;
    inverse_tangent: atan, f64::atan;
    hyperbolic_sine: sinh, f64::sinh;
    hyperbolic_cosine: cosh, f64::cosh;
    hyperbolic_tangent: tanh, f64::tanh;
    inverse_hyperbolic_sine: asinh, f64::asinh;
    inverse_hyperbolic_cosine: |u| acosh(u + 1.0), |u| (u + 1.0).acosh();
    inverse_hyperbolic_tangent: atanh, f64::atanh;
    error_function: erf, libm::erf;
    angle: |u| atan2(&u, 0.5 - &u), |u| u.atan2(0.5 - u);
    product: |u| (&u + 1.0) * sin(&u), |u| (u + 1.0) * u.sin();
    quotient: |u| sin(&u) / (&u + 1.0), |u| u.sin() / (u + 1.0);
    whole_power: |u| u.powi(7), |u| u.powi(7);
    negative_power: |u| u.powi(-2), |u| u.powi(-2);
    half_power: |u| u.pow(-1.5), |u| u.powf(-1.5);
    real_power: |u| u.pow(0.37), |u| u.powf(0.37);
    moving_exponent: |u| u.pow(&u), |u| u.powf(u);
}

#[test]
fn a_root_does_not_run_through_zero() {
    let text = "state = { x = -1, y = 0 }\nrates = { x = 1, y = 'sqrt(x^2)' }\nrun.until = 3";
    assert_ends_with(text, &[("y", 2.5)], 1e-13);
    let text = "state = { y = 0 }\nrates = { y = 'sqrt(cos(t)^2)' }\nrun.until = '2*pi'";
    // The error at a kink depends on where in a step that falls. Over 60 starts it is up to 1.6e-12.
    assert_ends_with(text, &[("y", 4.0)], 2e-12);
}

#[test]
fn a_direction_flips_where_its_length_vanishes() {
    let text = "state = { x = 224, y = 0 }\nrates = { x = 1, y = '(x - 225)/sqrt((x - 225)^2)' }\nrun.until = 3.5";
    assert_ends_with(text, &[("y", 1.5)], 1e-11);
}

#[test]
fn starts_where_there_is_no_series() {
    assert_ends_with("state.x = 0\nrates.x = 'sqrt(t)'\nrun.until = 4", &[("x", 16.0 / 3.0)], 1e-13);
    assert_ends_with(
        "state.x = 0\nrates.x = 'sqrt(t - 1)'\nrun = { from = 1, until = 5 }",
        &[("x", 16.0 / 3.0)],
        1e-13,
    );
    let drag =
        "state = { u = 0, v = 0 }\nrates = { u = '-u*sqrt(u^2 + v^2)', v = '1 - v*sqrt(u^2 + v^2)' }\nrun.until = 2";
    assert_ends_with(drag, &[("u", 0.0), ("v", 2f64.tanh())], 1e-13);
}

#[test]
fn a_root_of_a_state_at_rest_is_no_obstacle() {
    let text = "state = { x = 1, v = 0 }\nrates = { x = '-x', v = '-v*sqrt(v^2)' }\nrun.until = 2";
    assert_ends_with(text, &[("x", (-2f64).exp()), ("v", 0.0)], 1e-15);
}

#[test]
fn a_power_by_a_param_passes_through_zero() {
    let text = "params.n = 2\nstate.y = 0\nrates.y = '(t - 1)^n'\nrun.until = 3";
    assert_ends_with(text, &[("y", 3.0)], 1e-13);
}

#[test]
fn series_that_look_flat_are_not_trusted() {
    let text = "state = { x = 0, s = 0, c = 1 }\nrates = { x = 't^40', s = 'c', c = '-s' }\nrun.until = 1";
    assert_ends_with(text, &[("x", 1.0 / 41.0)], 1e-15);
    assert_ends_with("state.x = 1\nrates.x = 't^4*x'\nrun.until = 1.5", &[("x", (1.5f64.powi(5) / 5.0).exp())], 1e-14);
    assert_ends_with("state.x = 1\nrates.x = 't^29'\nrun.until = 1", &[("x", 31.0 / 30.0)], 1e-14);
}

#[test]
fn the_angle_jumps_at_its_cut() {
    let text = "state.y = 0\nrates.y = 'atan2(sin(t), cos(t))'\nrun.until = '3*pi'";
    assert_ends_with(text, &[("y", std::f64::consts::PI.powi(2) / 2.0)], 1e-13);
}

#[test]
fn each_state_keeps_its_own_relative_accuracy() {
    for backend in BACKENDS {
        let mut model = Model::new();
        let [huge, tiny] = model.states([("huge", 1e100), ("tiny", 1e-100)]);
        model.rate(huge, -0.01 * huge);
        model.rate(tiny, -30.0 * tiny);
        let mut integrator = model.compile_with(Settings::new().backend(backend)).unwrap();
        integrator.run(2.0).unwrap();
        assert_close(integrator[tiny] / (1e-100 * (-60f64).exp()), 1.0, 1e-13);
        assert_close(integrator[huge] / (1e100 * (-0.02f64).exp()), 1.0, 1e-15);
    }
}

#[test]
fn a_looser_tolerance_bounds_the_error() {
    let mut model = Model::new();
    let [x, v] = model.states([("x", 0.0), ("v", 1.0)]);
    model.rate(x, v);
    model.rate(v, -x);
    for tolerance in [1e-3, 1e-6, 1e-9, 1e-12] {
        let mut integrator = model.compile_with(Settings::new().tolerance(tolerance)).unwrap();
        integrator.run(20.0).unwrap();
        assert_close(integrator[x], 20f64.sin(), tolerance);
    }
}

/// Random sums and products exercise every way of packing and gathering.
#[test]
fn back_ends_agree_with_a_plain_integration_of_random_models() {
    for seed in 0..crate::support::draws() / 2 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(1..14);
        let term = |random: &mut fastrand::Rng| {
            (random.f64() - 0.5, random.u8(..6), random.usize(..size), random.usize(..size))
        };
        let terms: Vec<Vec<_>> =
            (0..size).map(|_| (0..random.usize(..5)).map(|_| term(&mut random)).collect()).collect();
        let start: Vec<f64> = (0..size).map(|_| random.f64() - 0.5).collect();

        let mut model = Model::new();
        let x: Vec<_> = start.iter().enumerate().map(|(i, &value)| model.state(format!("x{i}"), value)).collect();
        for (&state, terms) in x.iter().zip(&terms) {
            let term = |&(factor, kind, i, j): &(f64, u8, usize, usize)| {
                let shapes = [
                    x[i] - x[j],
                    x[i] * x[j],
                    sin(x[i] + time()),
                    x[i] / (2.0 + x[j].powi(2)),
                    (1.0 + x[i].powi(2)).pow(-1.5),
                    1.into(),
                ];
                factor * &shapes[kind as usize]
            };
            model.rate(state, terms.iter().map(term).sum::<Expr>());
        }
        let rates = |t: f64, x: &[f64]| -> Vec<f64> {
            let term = |&(factor, kind, i, j): &(f64, u8, usize, usize)| {
                let (a, b) = (x[i], x[j]);
                factor * [a - b, a * b, (a + t).sin(), a / (2.0 + b * b), (1.0 + a * a).powf(-1.5), 1.0][kind as usize]
            };
            terms.iter().map(|terms| terms.iter().map(term).sum()).collect()
        };
        let (mut want, h) = (start, 1.0 / 256.0);
        for t in (0..256).map(|step| f64::from(step) * h) {
            let along =
                |slope: &[f64], by: f64| -> Vec<f64> { want.iter().zip(slope).map(|(x, k)| x + by * k).collect() };
            let k1 = rates(t, &want);
            let k2 = rates(t + h / 2.0, &along(&k1, h / 2.0));
            let k3 = rates(t + h / 2.0, &along(&k2, h / 2.0));
            let k4 = rates(t + h, &along(&k3, h));
            want = (0..size).map(|i| want[i] + h / 6.0 * (k1[i] + 2.0 * (k2[i] + k3[i]) + k4[i])).collect();
        }
        let results = BACKENDS.map(|backend| {
            let mut integrator = model.compile_with(Settings::new().backend(backend)).unwrap();
            integrator.run(1.0).unwrap();
            integrator.state().to_vec()
        });
        for i in 0..size {
            assert_close(results[0][i], want[i], 1e-10);
            assert_close(results[1][i], results[0][i], 1e-14);
            assert_close(results[2][i], results[0][i], 1e-14);
        }
    }
}

/// With `y = x e^t`, the solution is a plain integral.
#[test]
fn a_high_power_is_not_hidden_by_the_rest_of_a_rate() {
    for from in [0.0f64, 0.01] {
        let text = format!("state.x = 1\nrates.x = 't^40*exp(-t) - x'\nrun = {{ from = {from}, until = 1.2 }}");
        assert_ends_with(&text, &[("x", (from.exp() + 1.2f64.powi(41) / 41.0) * (-1.2f64).exp())], 1e-13);
    }
}

#[test]
fn far_narrow_pulses_and_steps_are_seen_coming() {
    let root_pi = std::f64::consts::PI.sqrt();
    let inputs = [
        ("exp(-(1e3*(t - 7))^2)*1e3", root_pi),
        ("tanh(1e4*(t - 7))", -4.0),
        ("erf(1e4*(t - 7))", -4.0),
        ("1/(1 + exp(90*(7 - t)))", 3.0),
    ];
    for (input, integral) in inputs {
        let text = format!("state.x = 1\nrates.x = 'cos(t) + {input}'\nrun.until = 10");
        assert_ends_with(&text, &[("x", 1.0 + 10f64.sin() + integral)], 1e-11);
    }
}

/// The `exp` overflows until `t` is 6.3. The factor in the closed form is the mean of `exp(t - 7)` across the step.
#[test]
fn a_stretch_without_a_series_is_carried_by_runge_kutta() {
    let text = "state.x = 1\nrates.x = '1/(1 + exp(1e3*(7 - t))) - x'\nrun.until = 10";
    let angle = std::f64::consts::PI / 1e3;
    assert_ends_with(text, &[("x", (-10f64).exp() + 1.0 - (-3f64).exp() * angle / angle.sin())], 1e-13);
}

#[test]
fn last_terms_that_are_small_by_chance_are_not_trusted() {
    let text = "state.x = 1\nrates.x = '5*t^4*x'\nrun = { from = 1e-10, until = 1.2 }";
    assert_ends_with(text, &[("x", 1.2f64.powi(5).exp())], 1e-12);
}
