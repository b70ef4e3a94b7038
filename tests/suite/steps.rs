//! What a method's own error estimate cannot see, and what no method can step across.
//!
//! Each model runs by every method, at its default tolerance and at loose ones, against a closed form.

use std::f64::consts::{FRAC_PI_4, LN_2, PI};

use carom::math::exp;
use carom::{Bodies, Body, Budget, ErrorKind, Integrator, Method, ModelFile, Outcome, Result};

use crate::support::{BACKENDS, assert_close, assert_ends_with, assert_failed, assert_fails_with};

const METHODS: [Method; 4] = [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau];

/// Hands each run to `check`, with its outcome, the relative error that it may have, and a description.
fn for_each_run(text: &str, check: impl Fn(&Integrator, Result<Outcome>, f64, &str)) {
    let file = ModelFile::parse(text).unwrap();
    for method in METHODS {
        let tightest = if method == Method::Taylor { f64::EPSILON } else { 1e-12 };
        for (tolerance, allowed) in [(tightest, 1e-10), (1e-6, 1e-4), (1e-3, 0.05)] {
            let mut run = file.compile_with(file.settings().unwrap().method(method).tolerance(tolerance)).unwrap();
            run.set_budget(Budget::new().steps(100_000));
            let outcome = run.run(file.until().unwrap());
            check(&run, outcome, allowed, &format!("{method:?} at {tolerance:e}, on\n{text}"));
        }
    }
}

fn assert_reaches(text: &str, state: &str, want: f64) {
    for_each_run(text, |run, outcome, allowed, label| {
        assert!(matches!(outcome, Ok(Outcome::Finished)), "{outcome:?} by {label}");
        assert!((run[state] - want).abs() <= allowed * want.abs().max(1.0), "{} for {want} by {label}", run[state]);
    });
}

fn scalar(start: f64, rate: &str, [from, until]: [f64; 2]) -> String {
    format!("state.x = {start:?}\nrates.x = '{rate}'\nrun = {{ from = {from:?}, until = {until:?} }}")
}

/// Integrates from zero, where a state has no size to measure errors by, and backward from a state that has.
fn assert_integral(rate: &str, [from, until]: [f64; 2], integral: f64) {
    assert_reaches(&scalar(0.0, rate, [from, until]), "x", integral);
    assert_reaches(&scalar(2.0 * integral, rate, [until, from]), "x", integral);
}

fn assert_fires(text: &str, count: u64) {
    for_each_run(text, |run, outcome, _, label| {
        assert!(matches!(outcome, Ok(Outcome::Finished)), "{outcome:?} by {label}");
        assert_eq!(run.count("e"), count, "{label}");
    });
}

fn with_event(model: &str, function: &str) -> String {
    format!("{model}\nevent = [{{ name = 'e', zero = '{function}' }}]")
}

/// Simpson's rule, for a smooth function.
fn quadrature(function: impl Fn(f64) -> f64, [from, until]: [f64; 2]) -> f64 {
    let width = (until - from) / 4000.0;
    let at = |place: f64| function(from + place * width);
    (0..4000).map(f64::from).map(|i| at(i) + 4.0 * at(i + 0.5) + at(i + 1.0)).sum::<f64>() * width / 6.0
}

#[test]
fn the_cases_pass_by_every_method() {
    for folder in ["steps", "singular"] {
        let by_taylor = BACKENDS.map(|backend| crate::cases::faults(folder, backend, &[], 1.0));
        let sampled =
            ["dop853", "dopri5"].map(|name| crate::cases::faults(folder, BACKENDS[0], &["--method", name], 1.0));
        let faults = [by_taylor.concat(), sampled.concat()].concat();
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

#[test]
fn a_far_narrow_pulse_in_a_rate_is_found() {
    for width in [1.0, 1e-3f64] {
        let pulses = [
            ("exp(-u^2)", PI.sqrt()),
            ("1/cosh(u)^2", 2.0),
            ("1/(1 + u^2)", (70.0 / width).atan() + (30.0 / width).atan()),
            ("tanh(u) - tanh(u - 5)", 10.0),
            ("erf(u) - erf(u - 5)", 10.0),
        ];
        for (pulse, area) in pulses {
            let model = scalar(1.0, &format!("({pulse})/{width}"), [0.0, 100.0]);
            assert_reaches(&format!("{model}\ndefine.u = '(t - 70)/{width}'"), "x", 1.0 + area);
        }
    }
}

#[test]
fn a_pulse_is_found_in_any_units_and_on_top_of_a_signal() {
    assert_integral("1e15*exp(-(1e15*t - 500)^2)", [0.0, 1e-12], PI.sqrt());
    assert_integral("cos(t) + 1e-3*exp(-(1e3*(t - 7))^2)", [0.0, 10.0], 10f64.sin() + 1e-6 * PI.sqrt());
    assert_ends_with(&scalar(0.0, "exp(-(t - 1e9 - 500)^2)", [1e9, 1e9 + 1e3]), &[("x", PI.sqrt())], 1e-6);
}

#[test]
fn a_pulse_is_found_from_where_its_tail_is_about_to_underflow() {
    // At the start the tail is between 1e-323 and 1e-293.
    for distance in [26.0, 26.6, 26.85, 27.1, 27.25] {
        for unit in [1e-3, 1e3, 1e7] {
            let rate = format!("(15*exp(-(15*t/{unit} - {distance})^2) + 0.5*cos(t/{unit}))/{unit}");
            assert_reaches(&scalar(1.0, &rate, [0.0, 2.6 * unit]), "x", 1.0 + PI.sqrt() + 0.5 * 2.6f64.sin());
        }
    }
}

#[test]
fn the_noise_of_a_late_clock_is_seen_in_a_quotient_that_is_all_but_zero() {
    for (rate, area) in [("1/cosh(70*(t - 1e6) - 220)^2", 2.0 / 70.0), ("1/(1 + exp(600 - 400*(t - 1e6)))", 3.5)] {
        for_each_run(&scalar(0.0, rate, [1e6, 1e6 + 5.0]), |run, outcome, allowed, label| {
            assert!(matches!(outcome, Ok(Outcome::Finished)), "{outcome:?} by {label}");
            assert!((run["x"] - area).abs() <= allowed.max(1e-6) * area, "{} by {label}", run["x"]);
        });
    }
}

#[test]
fn a_branch_that_is_left_soon_after_it_is_entered_excuses_no_error_by_what_lies_beyond() {
    for speed in [30.0, 2700.0] {
        assert_integral(&format!("{speed}*max(1 - ({speed}*(t - 1.34))^2, 0)"), [0.0, 5.0], 4.0 / 3.0);
    }
}

#[test]
fn a_high_power_is_a_pulse_too() {
    for power in [12, 60, 400] {
        let mean: f64 = (1..=power / 2).map(|k| 1.0 - 0.5 / f64::from(k)).product();
        for exponent in [power.to_string(), "n".to_owned()] {
            let model = scalar(1.0, &format!("sin(t)^{exponent}"), [0.0, 10.0 * PI]);
            assert_reaches(&format!("{model}\nparams.n = {power}"), "x", 1.0 + 10.0 * PI * mean);
        }
    }
}

#[test]
fn a_pulse_a_kink_or_a_jump_in_an_event_function_fires() {
    let functions = [
        ("exp(-(1e6*(t - 7))^2) - 0.5", 2),
        ("1/(1 + (1e3*(t - 7))^8) - 0.5", 2),
        ("sin(t)^400 - 0.5", 6),
        ("asin(sin(t)) - 1.5", 4),
        ("sqrt((t - 5)^2) - 1e-4", 2),
        ("atan(tan(t)) - 1.5", 6),
        ("atan(1/(t - 5))", 1),
    ];
    for ((function, count), span) in functions.into_iter().flat_map(|it| [(it, [0.0, 10.0]), (it, [10.0, 0.0])]) {
        assert_fires(&with_event(&scalar(0.0, "0", span), function), count);
    }
}

#[test]
fn a_steep_wall_reflects_what_comes_from_afar() {
    for (distance, force) in [(1e3, "12/x^13"), (1e6, "6/x^7"), (50.0, "48/x^49"), (1e4, "exp(-50*x)")] {
        let text = format!("state = {{ x = {distance}, v = -1 }}\nrates = {{ x = 'v', v = '{force}' }}");
        assert_reaches(&format!("{text}\nrun.until = {}", 2.0 * distance), "v", 1.0);
    }
}

#[test]
fn a_steep_wall_between_two_bodies_does_too() {
    for is_exponential in [false, true] {
        let mut bodies = Bodies::new();
        bodies.extend([Body::at([0.0, 0.0]).velocity([1.0, 0.0]), Body::at([1e3, 0.0])]);
        bodies.pair_force(|a, b| {
            let distance = &(b.position() - a.position())[0];
            [if is_exponential { -exp(-50.0 * distance) } else { -12.0 / distance.powi(13) }, 0.into()]
        });
        let mut run = crate::bodies::start(&bodies);
        run.run(2e3).unwrap();
        assert_close(run.velocity(0)[0], 0.0, 1e-10);
        assert_close(run.velocity(1)[0], 1.0, 1e-10);
    }
}

#[test]
fn a_jump_or_a_kink_that_no_switch_announces_is_crossed() {
    assert_integral("atan(2/(t - 5)) + 1", [0.0, 10.0], 10.0);
    assert_integral("atan(0.01/t) + 1", [-5.0, 5.0], 10.0);
    assert_integral("atan(1/t)", [0.0, 1.0], FRAC_PI_4 + LN_2 / 2.0);
    assert_integral("atan(tan(t)) + 1", [0.0, 10.0], 10.0 + (10.0 - 3.0 * PI).powi(2) / 2.0);
    assert_integral("asin(sin(t))", [0.0, 7.0 * PI], PI * PI / 4.0);
    assert_integral("acos(cos(t))", [0.0, 6.0 * PI], 3.0 * PI * PI);
    assert_integral("sqrt(1 - cos(t)^2)", [0.0, 5.0 * PI], 10.0);
    assert_integral("cbrt(t - 1)", [0.0, 9.0], 11.25);
}

/// Near zero the root is a staircase of rounding error, and the switch is on its first stair.
#[test]
fn a_jump_right_after_a_switch_is_crossed_too() {
    let text = "state = { y = 0, x = 1 }\nrates = { y = 0.3, x = 'max(sqrt(1 - cos(y)), 0)^2.5' }\nrun.until = 5";
    assert_reaches(text, "x", 1.0 + quadrature(|t| (1.0 - (0.3 * t).cos()).powf(1.25), [0.0, 5.0]));
}

#[test]
fn a_removable_singularity_is_passed_or_left() {
    let sinc = |t: f64| if t == 0.0 { 1.0 } else { t.sin() / t };
    let exprel = |t: f64| if t == 0.0 { 1.0 } else { -t / (-t).exp_m1() };
    for span in [[-2.0, 3.0], [0.0, 3.0]] {
        assert_integral("sin(t)/t", span, quadrature(sinc, span));
        assert_integral("t/(1 - exp(-t))", span, quadrature(exprel, span));
    }
    assert_reaches(&scalar(0.0, "x/sin(x)", [0.0, quadrature(sinc, [0.0, 1.0])]), "x", 1.0);
    // Within 1e-8 of zero this one rounds to 0, so a run that closes in on it loses some 1e-8 of the area.
    let area = quadrature(|t| 0.5 * sinc(0.5 * t).powi(2), [-2.0, 3.0]);
    assert_ends_with(&scalar(0.0, "(1 - cos(t))/t^2", [-2.0, 3.0]), &[("x", area)], 5e-8);
}

#[test]
fn overflow_and_underflow_inside_a_bounded_rate_do_no_harm() {
    assert_integral("1/(1 + exp(1e3*(60 - t)))", [0.0, 100.0], 40.0);
    assert_integral("exp(-1/t)/t^2", [0.0, 2.0], (-0.5f64).exp());
    assert_reaches("state = { x = 1, y = 0 }\nrates = { x = '-10*x', y = 'x^0.3' }\nrun.until = 200", "y", 1.0 / 3.0);
    // The series of the root underflows long before the root does, and `y` depends on nothing else.
    let fed = "state = { x = 1, y = 0 }\nrates = { x = '-x', y = 'sqrt(x) - y' }\nrun.until = 600";
    assert_ends_with(fed, &[("y", 2.0 * (-300f64).exp())], 1e-11 * (-300f64).exp());
}

#[test]
fn a_power_that_underflows_near_the_zero_of_its_base_does_not_hold_the_step() {
    let text = "params.n = 300\nstate.s = 0\nrates.s = 1\nrun.until = 4.92";
    assert_fires(&with_event(text, "cos(3.26*(s - 1.5))^n - 0.326"), 10);
    assert_reaches(&scalar(0.0, "(t^2)^0.3225", [0.0, 1.0]), "x", 1.0 / 1.645);
}

#[test]
fn a_very_short_run_from_rest_is_as_accurate_as_any() {
    let text = "state = { u = 0, v = 0, s = 0 }\nrates = { u = 1e8, v = '3e8*u', s = '1e8*sqrt(u^2 + v^2)' }";
    assert_reaches(&format!("{text}\nrun.until = 1e-8"), "s", 4.0 / 27.0 * (3.25f64.powf(1.5) - 1.0));
}

#[test]
fn a_singularity_with_an_integral_is_passed() {
    for power in [0.2, 0.5, 0.8] {
        let area = 1.0 / (1.0 - power);
        assert_reaches(&scalar(0.0, &format!("t^-{power}"), [0.0, 1.0]), "x", area);
        assert_reaches(&scalar(0.0, &format!("abs(t)^-{power}"), [-1.0, 1.0]), "x", 2.0 * area);
        assert_reaches(&scalar(0.0, &format!("(t^2)^-{}", power / 2.0), [-1.0, 1.0]), "x", 2.0 * area);
    }
    assert_integral("(t - 1)^-0.2", [1.0, 2.0], 1.25);
    assert_integral("log((t - 1)^2)", [0.0, 2.0], -4.0);
}

#[test]
fn one_that_floats_cannot_resolve_is_refused_with_advice_that_works() {
    assert_fails_with(&scalar(0.0, "(t - 1)^-0.5", [1.0, 2.0]), ErrorKind::Singular, &["`x`", "pole is at zero"]);
    assert_ends_with(&scalar(0.0, "t^-0.5", [0.0, 1.0]), &[("x", 2.0)], 1e-13);
}

#[test]
fn a_state_comes_to_rest_at_any_level() {
    assert_reaches(&scalar(2.0, "-sqrt(x - 1)", [0.0, 9.0]), "x", 1.0);
    assert_reaches(&scalar(0.0, "sqrt(1 - x^2)", [0.0, 3.0]), "x", 1.0);
    assert_ends_with(&scalar(2.0, "-cbrt(x - 1)", [0.0, 9.0]), &[("x", 1.0)], 0.0);
}

#[test]
fn a_pole_or_a_blow_up_fails_the_run_and_is_named() {
    let rates = [
        (0.0, "1/(t - 1)", [0.0, 2.0]),
        (0.0, "1/t^2", [-1.0, 1.0]),
        (0.0, "1/t", [0.0, 1.0]),
        (0.0, "tan(t)", [0.0, -2.0]),
        (1.0, "1 + 1e-6/(t - 1)", [0.0, 2.0]),
        (1e3, "1/(t - 1)", [2.0, 0.0]),
        (0.0, "1/(t - 1e9 - 1)", [1e9, 1e9 + 2.0]),
        (1.0, "x^2", [0.0, 2.0]),
        (0.0, "exp(x)", [0.0, 2.0]),
        (1.0, "-1/x", [0.0, 2.0]),
    ];
    let in_rates = rates.map(|(start, rate, span)| (scalar(start, rate, span), "`x`"));
    let in_events = ["1/(t - 1)", "tan(t) + 5", "1 + 1e-9/(t - 1)^2"]
        .map(|function| (with_event(&scalar(0.0, "1", [0.0, 2.0]), function), "`e`"));
    let of_states =
        [0.0, 1e6].map(|at| (with_event(&scalar(at, "1", [0.0, 2.0]), &format!("tan(x - {at}) - 1")), "`e`"));
    for (text, name) in in_rates.into_iter().chain(in_events).chain(of_states) {
        for_each_run(&text, |run, outcome, _, label| {
            assert!(outcome.is_err(), "{label}");
            assert_failed(run, outcome, ErrorKind::Singular, &[name]);
        });
    }
}

#[test]
fn an_event_may_end_a_blow_up_far_below_the_resolution_of_time() {
    let text = format!(
        "{}\nevent = [{{ name = 'e', zero = 'x - 60', set = {{ x = 0 }} }}]",
        scalar(0.0, "exp(x)", [0.0, 5.5])
    );
    assert_fires(&text, 5);
    assert_reaches(&text, "x", LN_2);
}

#[test]
fn noise_passes_down_a_chain_from_zero() {
    let text = "state = { d = 0, c = 0, b = 0, a = 0 }\nrates = { d = 'c', c = 'b', b = 'a', a = '1 - cos(t)' }";
    assert_reaches(&format!("{text}\nrun.until = 2"), "d", 2.0 / 3.0 - 1.0 - 2f64.cos());
}

#[test]
fn a_loose_tolerance_neither_hides_nor_invents_a_crossing() {
    for (offset, level) in [(20.0, 0.8), (50.0, 0.5)] {
        let wave =
            format!("state = {{ x = {offset}, v = 1 }}\nrates = {{ x = 'v', v = '{offset} - x' }}\nrun.until = 62");
        assert_fires(&with_event(&wave, &format!("x - {}", offset + level)), 20);
    }
    assert_fires(&with_event(&scalar(0.0, "50*(1 - x)", [0.0, 60.0]), "x - 1"), 0);
    let overdamped = "state = { x = 0, v = 0 }\nrates = { x = 'v', v = '2*(1 - x) - 3*v' }\nrun.until = 300";
    assert_fires(&with_event(overdamped, "x - 1"), 0);
    let two_modes = "state = { x = 0, y = 5 }\nrates = { x = 'y - x', y = '100*(1 + x - 2*y)' }\nrun.until = 100";
    assert_fires(&with_event(two_modes, "x - 1"), 0);
    // Each firing ends a step, and the next one must not find the same crossing again.
    let counted = "state = { x = 0, v = 1, n = 0 }\nrates = { x = 'v', v = '-x', n = 0 }\nrun.until = 62
        event = [{ name = 'e', zero = 'exp(3*x) - 2', set = { n = 'n + 1' } }]";
    assert_fires(counted, 20);
}

#[test]
fn a_looser_tolerance_takes_fewer_taylor_steps() {
    let levels: String =
        (1..=20).map(|i| format!("{{ name = 'e{i}', zero = 'x*v - {}' }},", 0.02 * f64::from(i))).collect();
    for rate in ["-sin(x)", "-x"] {
        let text = format!("state = {{ x = 1, v = 0 }}\nrates = {{ x = 'v', v = '{rate}' }}\nevent = [{levels}]");
        let file = ModelFile::parse(&text).unwrap();
        let steps = [1e-16, 1e-12, 1e-9, 1e-6, 1e-3].map(|tolerance| {
            let mut run = file.compile_with(file.settings().unwrap().tolerance(tolerance)).unwrap();
            run.run(300.0).unwrap();
            run.steps()
        });
        assert!(steps.is_sorted_by(|tight, loose| loose <= tight), "{steps:?} for {rate}");
    }
}

#[test]
fn taylor_takes_over_again_and_pausing_changes_no_digit() {
    let file = ModelFile::parse(&scalar(1.0, "1/(1 + exp(1e3*(2 - t))) + cos(t) - x", [0.0, 1000.0])).unwrap();
    let [mut whole, mut paused] = [(); 2].map(|()| file.compile().unwrap());
    whole.run(1000.0).unwrap();
    for until in [1e-3, 0.5, 1.2, 2.0, 1000.0] {
        paused.run(until).unwrap();
    }
    assert_eq!((paused["x"], paused.steps()), (whole["x"], whole.steps()));
    assert_close(whole["x"], 1.0 + 0.5 * (1000f64.sin() + 1000f64.cos()), 1e-13);
    // Runge-Kutta would take some 10,000 at this tolerance.
    assert!(whole.steps() < 1000, "{} steps", whole.steps());
}

#[test]
fn a_high_power_leaves_zero_far_from_the_origin_of_time() {
    let rate = "16*(t + 1e6)^15/(1 + (t + 1e6)^16)^2";
    for_each_run(&scalar(0.0, rate, [-1e6, -999_998.0]), |run, outcome, allowed, label| {
        assert!(matches!(outcome, Ok(Outcome::Finished)), "{outcome:?} by {label}");
        // The time is only known to 1e-10 there.
        assert!((run["x"] - 65536.0 / 65537.0).abs() < allowed.max(1e-8), "{} by {label}", run["x"]);
    });
}

#[test]
fn a_decay_may_underflow_inside_a_root() {
    let text = "state = { x = 1, y = 0 }\nrates = { x = '-x', y = 'x^0.25' }\nrun.until = 2000";
    assert_reaches(text, "y", 4.0);
}

#[test]
fn a_thousand_kinks_in_a_state_are_all_passed() {
    let text = "state = { x = 0, s = 0 }\nrates = { x = 'abs(cos(s))^1.5*sin(s) + 1', s = 1 }\nrun.until = 3000";
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap();
    run.set_budget(Budget::new().steps(1_000_000));
    run.run(3000.0).unwrap();
    let cosine = 3000f64.cos();
    assert_close(run["x"], 3000.0 + 0.4 * (1.0 - cosine * cosine.abs().powf(1.5)), 1e-9);
}
