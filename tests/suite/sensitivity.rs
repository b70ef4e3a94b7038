//! Derivatives of a run against closed forms, and where there are none. `tests/generated` compares many more with differences.

use std::f64::consts::E;

use carom::{Method, ModelFile, WarningKind};

use crate::support::assert_close;

const NONE: f64 = f64::NAN;
const BALL: &str = "params = { g = 2, e = 0.5 }\nstate = { y = 1, v = 0 }\nrates = { y = 'v', v = '-g' }\n";
const BLOCK: &str = "rates = { x = 'vx', y = 'vy', vx = 'push', vy = -10 }\nrun.until = 2
    surface = [{ name = 'floor', gap = 'y', position = ['x', 'y'], velocity = ['vx', 'vy'], restitution = 0, friction = 'mu' }]\n";

fn surface(name: &str, gap: &str, position: &str, velocity: &str, restitution: &str) -> String {
    format!(
        "\n[[surface]]\nname = '{name}'\ngap = '{gap}'\nposition = [{position}]\nvelocity = [{velocity}]\nrestitution = '{restitution}'\n"
    )
}

/// Checks the derivatives of states or outputs by inputs, by every method. There must be a warning about each of `blamed`.
#[track_caller]
fn assert_derivatives(text: &str, expected: &[(&str, &str, f64)], blamed: &[&str]) {
    let mut file = ModelFile::parse(text).unwrap();
    file.differentiate_by(expected.iter().map(|it| it.1)).unwrap();
    for method in [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau] {
        let mut run = file.compile_with(file.settings().unwrap().method(method)).unwrap();
        run.run(file.until().unwrap()).unwrap();
        let (derivatives, warnings) = (run.sensitivity(), run.warnings());
        for &(name, by, want) in expected {
            let is_output = run.output_names().iter().any(|output| output == name);
            let got = if is_output { derivatives.output(name, by) } else { derivatives.state(name, by) };
            let is_right = if want.is_nan() { got.is_nan() } else { (got - want).abs() <= 1e-7 * (1.0 + want.abs()) };
            assert!(is_right, "{method:?}: d {name} / d {by} is {got}, not {want}; {warnings:?}");
        }
        assert!(warnings.iter().all(|warning| warning.kind() == WarningKind::NotDifferentiable));
        assert_eq!(Vec::from_iter(warnings.iter().map(|warning| warning.name())), blamed, "{method:?}");
    }
}

#[test]
fn an_elastic_ball_has_a_derivative_by_its_restitution() {
    // The second bounce is at 1 + 2e, and leaves at the speed 2e².
    let text = BALL.replace("0.5", "1") + "run.until = 3.5" + &surface("floor", "y", "'y'", "'v'", "e");
    assert_derivatives(&text, &[("y", "e", 0.0), ("v", "e", 8.0)], &[]);
}

#[test]
fn a_backward_run_has_derivatives() {
    let text = BALL.replace("y = 1", "y = 0.25")
        + "run = { from = 1.5, until = 0 }"
        + &surface("floor", "y", "'y'", "'v'", "e");
    assert_derivatives(&text, &[("y", "e", -4.0), ("v", "e", 4.0)], &[]);
}

#[test]
fn the_time_of_an_accumulation_has_a_derivative() {
    let text = BALL.to_owned() + "event = [{ name = 'floor', zero = 'y', direction = 'falling', set.v = '-e*v' }]";
    let mut ball = ModelFile::parse(&text).unwrap().compile().unwrap().differentiate_by(["e"]).unwrap();
    ball.run(9.0).unwrap();
    // It is (1 + e) / (1 - e).
    assert_close(ball.sensitivity().time("e"), 8.0, 1e-9);
}

#[test]
fn a_body_that_starts_on_a_floor_forgets_a_lift_unless_it_is_elastic() {
    let text = |e| {
        BALL.replace("y = 1", "y = 0").replace("'-g'", "'t - g'")
            + "run.until = 3"
            + &surface("floor", "y", "'y'", "'v'", e)
    };
    assert_derivatives(&text("e"), &[("y", "g", -0.5), ("y", "y", 0.0), ("v", "v", 0.0)], &[]);
    assert_derivatives(&text("1"), &[("y", "g", -0.5), ("y", "y", NONE), ("v", "v", NONE)], &["floor"]);
}

#[test]
fn forces_that_balance_exactly_keep_their_derivatives() {
    let text = |push, speed| {
        format!("params = {{ mu = 0.5, push = {push} }}\nstate = {{ x = 0, y = 0, vx = {speed}, vy = 0 }}\n{BLOCK}")
    };
    assert_derivatives(&text(5, 1), &[("vx", "mu", -20.0), ("vx", "push", 2.0)], &[]);
    assert_derivatives(&text(0, 0), &[("x", "push", 0.0), ("x", "vx", 0.0), ("x", "x", 1.0)], &[]);
}

#[test]
fn a_param_acts_through_those_that_follow_it_even_if_they_are_inputs_too() {
    let text = "params = { a = 2, b = '3*a' }\nstate.x = 'b'\nrates.x = 'a*b'\noutputs.product = 'x*b'\nrun.until = 1";
    assert_derivatives(
        text,
        &[("x", "a", 15.0), ("x", "b", 3.0), ("product", "a", 144.0), ("product", "b", 36.0)],
        &[],
    );
}

#[test]
fn the_steps_of_a_staircase_move() {
    assert_derivatives(
        "params.a = 1.3\nstate.x = 0\nrates.x = 'floor(a*t)'\nrun.until = 3",
        &[("x", "a", 6.0 / 1.69)],
        &[],
    );
}

#[test]
fn an_equilibrium_has_derivatives_that_its_own_steps_would_not_resolve() {
    let text = "state = { a = 0, w = 0 }\nrates = { a = 'w', w = '-sin(a)' }\nrun.until = 100";
    assert_derivatives(text, &[("a", "a", 100f64.cos())], &[]);
}

#[test]
fn roots_and_powers_of_zero_have_derivatives_where_nothing_moves_the_zero() {
    let tank = "params.k = 1\nstate = { h = 1, out = 0 }\nrates = { h = '-k*sqrt(max(h, 0))', out = 'k*sqrt(max(h, 0))' }\nrun.until = 3";
    assert_derivatives(tank, &[("h", "k", 0.0), ("out", "k", 0.0), ("out", "h", 1.0)], &[]);
    // The effect comes to log(1 + dose^n) / n.
    let hill = "params = { n = 2.5, dose = 2 }\nstate = { x = 0, y = 0 }\nrates = { x = '-x', y = 'x^n/(1 + x^n)' }
        event = [{ name = 'dose', at = 1, set.x = 'x + dose' }]\nrun.until = 40";
    let power = 2f64.powf(2.5);
    let by_n = power * 2f64.ln() / (1.0 + power) / 2.5 - power.ln_1p() / 6.25;
    assert_derivatives(hill, &[("y", "dose", power / 2.0 / (1.0 + power)), ("y", "n", by_n)], &[]);
    let ramp = "params = { n = 0.5, a = 1 }\nstate = { x = 0, y = 0 }\nrates = { x = 'a', y = 'x^n' }\nrun.until = 1";
    assert_derivatives(ramp, &[("y", "n", -4.0 / 9.0), ("y", "a", 1.0 / 3.0)], &[]);
    let still = "state = { x = 0, y = 0 }\nrates = { x = '-x', y = 'sqrt(x)' }\nrun.until = 1";
    assert_derivatives(still, &[("y", "x", NONE), ("y", "y", 1.0)], &["y"]);
}

#[test]
fn a_derivative_that_passes_zero_beside_an_idle_root_is_kept() {
    let text = "state = { x = 0.5, v = 0 }\nrates = { x = 'v', v = '-x - max(x - 1, 0)^1.5' }\nrun = { until = 2, max_step = 'pi/8' }";
    assert_derivatives(text, &[("x", "x", 2f64.cos()), ("v", "x", -(2f64.sin()))], &[]);
}

#[test]
fn a_hertz_contact_gives_back_the_speed_that_it_took() {
    let text = "params.k = 9\nstate = { x = -1, v = 1 }\nrates = { x = 'v', v = '-k*max(x, 0)^1.5' }\nrun.until = 4";
    assert_derivatives(text, &[("v", "v", -1.0), ("v", "k", 0.0), ("v", "x", 0.0)], &[]);
}

#[test]
fn simultaneous_jumps_have_a_derivative_if_their_order_does_not_matter() {
    let balls = "params.e = 0.5\nstate = { y = 1, v = 0, z = 1, w = 0 }\nrates = { y = 'v', v = -2, z = 'w', w = -2 }\nrun.until = 1.5"
        .to_owned() + &surface("a", "y", "'y'", "'v'", "e") + &surface("b", "z", "'z'", "'w'", "e");
    assert_derivatives(&balls, &[("v", "y", 1.5), ("w", "y", 0.0)], &[]);
    assert_derivatives(&balls.replace("until = 1.5", "until = 5"), &[("y", "y", 0.0), ("v", "y", 0.0)], &[]);
    let timers = |state: &str, rates: &str, first: &str, second: &str| {
        format!(
            "params.a = 1\nstate = {{ {state} }}\nrates = {{ {rates} }}\nrun.until = 2
            event = [{{ name = 'first', at = 'a', set.{first} }}, {{ name = 'second', at = 1, set.{second} }}]"
        )
    };
    assert_derivatives(&timers("x = 1", "x = '-x'", "x = 'x + 2'", "x = 'x + 1'"), &[("x", "a", 2.0 / E)], &[]);
    assert_derivatives(
        &timers("x = 1", "x = 0", "x = '2*x'", "x = 'x + 1'"),
        &[("x", "a", NONE), ("x", "x", 2.0)],
        &["first"],
    );
    let flags =
        |rate: &str| timers("x = 0, u = 0, w = 0", &format!("x = '{rate}', u = '0*x', w = 0"), "u = 1", "w = 3");
    assert_derivatives(&flags("u*w"), &[("x", "a", NONE)], &["first"]);
    assert_derivatives(&flags("if(u > 0.5 + 1e-3*t, 1, 0) + w"), &[("x", "a", -1.0)], &[]);
}

#[test]
fn switches_that_are_crossed_together_have_a_derivative_if_their_effects_add_up() {
    let text = |rate: &str| format!("params.a = 1\nstate.x = 0\nrates.x = '{rate}'\nrun.until = 2");
    assert_derivatives(&text("if(t > a, 1, 0) + if(t > 1, 2, 0)"), &[("x", "a", -1.0)], &[]);
    assert_derivatives(&text("if(t > a and t > 1, 1, 0)"), &[("x", "a", NONE)], &["t - 1"]);
}

#[test]
fn the_hits_of_an_instant_lose_their_derivatives_when_their_order_turns_out_to_matter() {
    let rod = "state = { y = 1, a = 0, v = 0, w = 0 }\nrates = { y = 'v', a = 'w', v = -2, w = 0 }\n".to_owned()
        + &["y - sin(a)", "y + sin(a)"]
            .map(|gap| surface(gap, gap, "'y', 'a'", "'v', 'w'", "0.5") + "mass = [1, 0.5]")
            .concat();
    let mut rod = ModelFile::parse(&rod).unwrap().compile().unwrap().differentiate_by(["y", "a"]).unwrap();
    rod.record_events();
    rod.run(1.1).unwrap();
    assert!(rod.log().len() >= 2);
    for firing in rod.log().iter() {
        assert_close(firing.time_sensitivity("y"), 0.5, 1e-14);
        assert!(firing.time_sensitivity("a").is_nan());
    }
}

#[test]
fn a_graze_ends_the_derivatives_that_move_it_if_it_could_change_the_motion() {
    let text = |rate: &str, rest: &str| {
        format!(
            "params.p = 1\nstate = {{ y = 0, v = 1, n = 0 }}\nrates = {{ y = 'v', v = '-y', n = '{rate}' }}\nrun.until = 3\n{rest}"
        )
    };
    let lost = [("n", "p", NONE), ("n", "n", 1.0)];
    assert_derivatives(&text("0", &surface("top", "p - y", "'y'", "'v'", "0.5")), &lost, &["top"]);
    assert_derivatives(&text("0", "event = [{ name = 'top', zero = 'sin(t) - p', set.n = 'n + 1' }]"), &lost, &["top"]);
    assert_derivatives(&text("if(sin(t) > p, 1, 0)", ""), &lost, &["p - sin(t)"]);
    assert_derivatives(&text("max(sin(t) - p, 0)", ""), &[("n", "p", 0.0)], &[]);
}

#[test]
fn a_switch_that_starts_or_rests_on_zero_has_a_derivative_only_if_its_sides_meet() {
    let text = |x: &str, y: &str| {
        format!("params.p = 0\nstate = {{ x = 0, y = 0 }}\nrates = {{ x = '{x}', y = '{y}' }}\nrun.until = 1")
    };
    assert_derivatives(&text("1 + if(x > 0, 1, 0)", "0"), &[("x", "x", NONE)], &["x"]);
    assert_derivatives(&text("1 - x*abs(x)", "0"), &[("x", "x", 1.0 - 1f64.tanh().powi(2))], &[]);
    assert_derivatives(&text("-x", "abs(x)"), &[("y", "x", NONE)], &["x"]);
    assert_derivatives(&text("-x*abs(x)", "0"), &[("x", "x", 1.0)], &[]);
    assert_derivatives(&text("0.5 - 2*sign(x)", "sign(x)"), &[("x", "x", 0.0), ("y", "x", 0.5)], &[]);
    assert_derivatives(&text("abs(p)", "0"), &[("x", "p", NONE), ("x", "x", 1.0)], &["x"]);
}

#[test]
fn a_tie_in_a_condition_an_assignment_or_an_initial_value_ends_a_derivative() {
    let text = |start: &str, keys: &str| {
        format!(
            "params.p = 1\nstate.x = '{start}'\nrates.x = 0\nrun.until = 2\nevent = [{{ name = 'tick', at = 1, {keys} }}]"
        )
    };
    assert_derivatives(&text("1", "if = 'x >= p', set.x = 0"), &[("x", "p", NONE)], &["tick"]);
    assert_derivatives(&text("1", "if = 'x > p', set.x = 0"), &[("x", "p", NONE)], &["tick"]);
    assert_derivatives(&text("1", "set.x = 'max(x, p)'"), &[("x", "p", NONE)], &["tick"]);
    assert_derivatives(&text("floor(p)", "set.x = '2*x'"), &[("x", "p", NONE)], &["x"]);
    assert_derivatives(&text("p", "set.x = 'max(x, p)'"), &[("x", "p", 1.0)], &[]);
}

#[test]
fn a_jump_at_the_very_end_leaves_no_derivative_there_but_one_later() {
    let text =
        "params.p = 0.5\nstate.x = 0\nrates.x = 1\nevent = [{ name = 'tick', every = 'p', set.x = 0 }]\nrun.until = 1";
    assert_derivatives(text, &[("x", "p", NONE), ("x", "x", 0.0)], &["tick"]);
    assert_derivatives(
        "params.p = 1\nstate.x = 0\nrates.x = 'if(t < p, 1, 0)'\nrun.until = 1",
        &[("x", "p", NONE)],
        &["t - p"],
    );
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap().differentiate_by(["p"]).unwrap();
    run.run(1.0).and_then(|_| run.run(1.2)).unwrap();
    assert_eq!((run.sensitivity().state("x", "p"), run.warnings()), (-2.0, Vec::new()));
}

#[test]
fn derivatives_that_overflow_end_and_the_run_goes_on() {
    let text = "state = { x = 0, y = 1 }\nrates = { x = 'x', y = '-0.001*y' }\nrun.until = 1000";
    assert_derivatives(text, &[("x", "x", NONE), ("y", "y", 1.0 / E)], &["t"]);
}

#[test]
fn the_time_at_which_a_tank_runs_dry_has_a_derivative() {
    // It is 2 sqrt(h) / k.
    let text =
        "params.k = 1\nstate = { h = 1, dry = 0 }\nrates = { h = 'if(h > 0, -k*sqrt(h), 0)', dry = 'if(h > 0, 0, 1)' }";
    let mut tank = ModelFile::parse(text).unwrap().compile().unwrap().differentiate_by(["k", "h"]).unwrap();
    tank.run(6.0).unwrap();
    assert_close(tank.sensitivity().state("dry", "k"), 2.0, 1e-6);
    assert_close(tank.sensitivity().state("dry", "h"), -1.0, 1e-6);
}

#[test]
fn a_root_that_is_passed_through_keeps_its_derivative() {
    let text = "params.a = 1\nstate = { x = 1, z = 0 }\nrates = { x = '-a', z = 'sqrt(abs(x))' }\nrun.until = 2";
    assert_derivatives(text, &[("z", "a", 2.0 / 3.0)], &[]);
}

#[test]
fn a_jump_without_a_switch_ends_the_derivatives() {
    for rate in ["atan(2/x)", "x/sqrt(x^2)"] {
        let text = format!("state = {{ x = -5, z = 0 }}\nrates = {{ x = 1, z = '{rate}' }}\nrun.until = 10");
        assert_derivatives(&text, &[("z", "x", NONE)], &["z"]);
    }
}

#[test]
fn a_param_on_a_knot_or_a_kink_has_no_derivative_unless_the_table_is_smooth() {
    let text = |rate: &str, interpolation: &str| {
        format!(
            "params.p = 1\nstate.x = 0\nrates.x = '{rate}'\noutputs.size = 'abs(p - 1)'\nrun.until = 2
            tables.f = {{ x = [0, 1, 2], y = [0, 1, 4], interpolation = '{interpolation}' }}"
        )
    };
    assert_derivatives(&text("f(p)", "linear"), &[("x", "p", NONE)], &["x"]);
    assert_derivatives(&text("t*max(p, 1)", "linear"), &[("x", "p", NONE)], &["x"]);
    assert_derivatives(&text("f(p)", "spline"), &[("x", "p", 4.0), ("size", "p", NONE)], &["size"]);
}

#[test]
fn a_timer_on_the_start_or_on_the_end_of_its_cooldown_has_no_derivative() {
    let text = |keys: &str| {
        format!(
            "params = {{ p = 0, q = 1 }}\nstate.x = 0\nrates.x = '1 - x'\nrun.until = 4.2\nevent = [{{ name = 'tick', set.x = 0, {keys} }}]"
        )
    };
    assert_derivatives(&text("every = 2, offset = 'p'"), &[("x", "p", NONE), ("x", "q", 0.0)], &["tick"]);
    assert_derivatives(&text("every = 0.5, cooldown = 'q'"), &[("x", "p", 0.0), ("x", "q", NONE)], &["tick"]);
}

#[test]
fn a_body_that_starts_on_a_curve_has_no_derivative_by_a_lift() {
    let text =
        "state = { x = 0, y = 1, vx = 0.5, vy = 0 }\nrates = { x = 'vx', y = 'vy', vx = 0, vy = -9.8 }\nrun.until = 1";
    assert_derivatives(
        &(text.to_owned() + &surface("dome", "x^2 + y^2 - 1", "'x', 'y'", "'vx', 'vy'", "0")),
        &[("x", "y", NONE)],
        &["dome"],
    );
}

#[test]
fn a_slope_that_a_body_runs_onto_has_a_derivative() {
    // From t = 1/3 on, vx is (3 - g s (t - 1/3)) / (1 + s²).
    let text = "params.s = 0.5\nstate = { x = -1, y = 0, vx = 3, vy = 0 }\nrates = { x = 'vx', y = 'vy', vx = 0, vy = -9.8 }\nrun.until = 1";
    let slope = -9.8 * 2.0 / 3.0 / 1.25 - (3.0 - 9.8 / 3.0) / 1.5625;
    assert_derivatives(
        &(text.to_owned() + &surface("ramp", "y - s*max(x, 0)", "'x', 'y'", "'vx', 'vy'", "0")),
        &[("vx", "s", slope)],
        &[],
    );
}

#[test]
fn a_stiff_run_has_derivatives_by_its_fast_rate_at_little_cost() {
    let text = "params.fast = 1e8\nstate = { x = 1, y = 0 }\nrates = { x = '-x', y = 'fast*(x - y)' }";
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap().differentiate_by(["fast", "x"]).unwrap();
    run.set_budget(carom::Budget::new().steps(5000));
    run.run(1.0).unwrap();
    // y comes to x fast / (fast - 1).
    assert_close(run.sensitivity().state("y", "fast") * 1e16, -1.0 / E, 1e-3);
    assert_close(run.sensitivity().state("y", "x"), 1.0 / E, 1e-8);
}

/// The bounces accumulate at `(1 + e) / (1 - e)`.
#[test]
fn a_condition_that_turns_true_as_bounces_die_has_the_derivative_of_their_limit() {
    let model = "params = { g = 2, e = 0.5 }\nstate = { y = 1.2, v = 0, z = 0 }\nrates = { y = 'v', v = '-g', z = 0 }
        event = [{ name = 'rests', becomes = 'y == 0.2 and v == 0', set.z = 't' }]\nrun.until = 4";
    let mut file = ModelFile::parse(&(model.to_owned() + &surface("floor", "y - 0.2", "'y'", "'v'", "e"))).unwrap();
    file.differentiate_by(["e"]).unwrap();
    for method in [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau] {
        let mut ball = file.compile_with(file.settings().unwrap().method(method)).unwrap();
        ball.run(4.0).unwrap();
        assert_close(ball.sensitivity().state("z", "e"), 8.0, 1e-4);
    }
}

#[test]
fn a_multiple_root_does_not_pass_for_one_that_nothing_moves() {
    let text = "params = { c = 0.77, other = 1 }\nstate = { x = 0, z = 0 }\nrates = { x = 1.3, z = 'other' }
        event = [{ name = 'flat', zero = '(x - c)^3', stop = true }]";
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap().differentiate_by(["c", "other"]).unwrap();
    run.run(2.0).unwrap();
    assert!(run.sensitivity().time("c").is_nan() && run.warnings()[0].name() == "flat");
    assert_close(run.sensitivity().state("z", "other"), 0.77 / 1.3, 1e-5);
}

#[test]
fn a_tie_that_decides_whether_something_happens_ends_a_derivative() {
    let ties = [
        "{ name = 'dose', every = 0.5, set.x = 'x + 0.25' }, { name = 'tie', becomes = 'x >= c', set.z = 't' }",
        "{ name = 'dose', at = [1], set.x = 1 }, { name = 'tie', becomes = 'x > c', set.z = 't' }",
        "{ name = 'tie', every = 0.1, if = 't <= 0.3*c', set.z = 't' }",
        "{ name = 'tie', zero = 'clock - 1', after = 0.2, set.z = 't' }, { name = 'back', at = ['c'], set.clock = -5 }",
    ];
    for events in ties {
        let text = format!(
            "params.c = 1\nstate = {{ x = 0, z = 0, clock = 0 }}\nrates = {{ x = 0, z = 0, clock = 1 }}
            event = [{events}]\nrun.until = 2.25"
        );
        assert_derivatives(&text, &[("z", "c", NONE)], &["tie"]);
    }
    let trapdoor = format!("{BALL}run.until = 1.5{}if = 't < 2*e'", surface("floor", "y", "'y'", "'v'", "0.5"));
    assert_derivatives(&trapdoor, &[("y", "e", NONE)], &["floor"]);
}

#[test]
fn a_contact_on_the_very_edge_of_slipping_or_lifting_has_no_derivative() {
    let block = format!("params = {{ push = 3, mu = 0.3 }}\nstate = {{ x = 0, y = 0, vx = 0, vy = 0 }}\n{BLOCK}");
    assert_derivatives(&block, &[("x", "push", NONE), ("x", "x", 1.0)], &["floor"]);
    let lifted =
        "params.lift = 2\nstate = { y = 0, v = 0 }\nrates = { y = 'v', v = 'lift*min(t, 1) - 2' }\nrun.until = 3";
    assert_derivatives(
        &(lifted.to_owned() + &surface("floor", "y", "'y'", "'v'", "0")),
        &[("y", "lift", NONE)],
        &["floor"],
    );
}

#[test]
fn a_crossing_on_a_kink_of_its_own_function_has_a_derivative_only_if_the_sides_agree() {
    let race = |zero: &str| {
        format!(
            "params.p = 1\nstate = {{ x = 0, y = 0, z = 0 }}\nrates = {{ x = 'p', y = 1, z = 0 }}\nrun.until = 3
            event = [{{ name = 'line', zero = '{zero}', set.z = 't' }}]"
        )
    };
    assert_derivatives(&race("max(x, y) - 1"), &[("z", "p", NONE), ("z", "z", 0.0)], &["line"]);
    assert_derivatives(&race("x - 1 + (x - y)*abs(x - y)"), &[("z", "p", -1.0)], &[]);

    let drop = |gap: &str| {
        "state = { x = 0, y = 1, vx = 0, vy = -1 }\nrates = { x = 'vx', y = 'vy', vx = 0, vy = 0 }\nrun.until = 3"
            .to_owned()
            + &surface("roof", gap, "'x', 'y'", "'vx', 'vy'", "1")
    };
    assert_derivatives(&drop("y + 0.3*abs(x)"), &[("vx", "x", NONE), ("vy", "y", 0.0)], &["roof"]);
    // The slope is the same on both sides of the first, but not the curvature. The second turns the normal by 2x.
    assert_derivatives(&drop("y + x*abs(x)"), &[("vx", "x", NONE)], &["roof"]);
    assert_derivatives(&drop("y + x^2 + abs(x)^3"), &[("vx", "x", 4.0)], &[]);
}

#[test]
fn a_zero_that_is_reached_just_as_the_motion_turns_is_a_graze() {
    let text = "params.p = 1\nstate = { x = 0, n = 0 }\nrates = { x = 'if(t < 1, 1, -1)', n = 0 }\nrun.until = 3
        event = [{ name = 'top', zero = 'x - p', direction = 'rising', set.n = 1 }]";
    assert_derivatives(text, &[("n", "p", NONE), ("n", "n", 1.0)], &["top"]);
    let text =
        "state = { x = -1, y = 0, vx = 1, vy = 0 }\nrates = { x = 'vx', y = 'vy', vx = 0, vy = 0 }\nrun.until = 3";
    let tip = surface("tip", "y + abs(x)", "'x', 'y'", "'vx', 'vy'", "1");
    assert_derivatives(&(text.to_owned() + &tip), &[("vy", "y", NONE), ("x", "x", 1.0)], &["tip"]);
}

#[test]
fn a_stop_that_ties_with_something_has_no_derivative_of_its_time() {
    let ties = [
        ("{ name = 'end', zero = 'x - 1', stop = true }, { name = 'tie', zero = 'x - p', stop = true }", 3, "tie"),
        ("{ name = 'end', at = [1], stop = true }, { name = 'tie', at = ['p'], stop = true }", 3, "tie"),
        (
            "{ name = 'end', zero = 'x - 1', stop = true }, { name = 'tie', zero = 'x - p/2', after = 0.5, set.x = 0 }",
            3,
            "tie",
        ),
        ("{ name = 'end', zero = 'x - p', stop = true }", 1, "until"),
        ("{ name = 'end', zero = 't - 2', stop = true }", 3, "x - 2*p"),
    ];
    for (events, until, blamed) in ties {
        let text = format!("params.p = 1\nstate.x = 0\nrates.x = 'if(x < 2*p, 1, -1)'\nevent = [{events}]");
        let mut run = ModelFile::parse(&text).unwrap().compile().unwrap().differentiate_by(["p"]).unwrap();
        run.run(f64::from(until)).unwrap();
        assert!(run.sensitivity().time("p").is_nan() && run.sensitivity().state("x", "p").is_nan(), "{events}");
        assert_eq!(Vec::from_iter(run.warnings().iter().map(|warning| warning.name())), [blamed]);
    }
}

#[test]
fn a_condition_that_starts_on_its_edge_might_never_turn_true() {
    let text = |condition: &str| {
        format!(
            "params.p = 0\nstate = {{ x = 0, n = 0 }}\nrates = {{ x = 1, n = 0 }}\nrun.until = 2
            event = [{{ name = 'go', {condition}, set = {{ x = 5, n = 1 }} }}]"
        )
    };
    assert_derivatives(&text("becomes = 'x > p'"), &[("n", "p", NONE), ("n", "n", 0.0)], &["go"]);
    // The function and the condition are both on zero.
    assert_derivatives(&text("zero = 'x - p', if = 't > 0'"), &[("n", "p", NONE), ("n", "n", 1.0)], &["go"]);
}

#[test]
fn an_event_function_that_a_bounce_turns_back_just_on_zero_is_on_an_edge() {
    let text =
        format!("{BALL}run.until = 1.5\nevent = [{{ name = 'rise', zero = 'y', direction = 'rising', set.v = 0 }}]");
    assert_derivatives(&(text + &surface("floor", "y + 0.5 - e", "'y'", "'v'", "1")), &[("y", "e", NONE)], &["rise"]);
}

#[test]
fn an_event_function_that_rests_on_zero_might_leave_it_and_come_back() {
    let text = "params.p = 0\nstate = { x = 0, n = 0 }\nrates = { x = 'if(t < 1, p, 1)', n = 0 }\nrun.until = 2
        event = [{ name = 'back', zero = 'x', set.n = 1 }]";
    assert_derivatives(text, &[("n", "p", NONE), ("n", "n", 1.0)], &["back"]);
}

/// A block on a ramp at an angle `a`, launched along it by the values or the event that `launch` gives.
fn ramp(angle: f64, launch: &str, restitution: &str) -> String {
    format!(
        "params = {{ g = 9.3, v = 7.3, a = {angle}, lift = 0, when = 0.3 }}\nrun.until = 0.8
        rates = {{ x = 'vx', y = 'vy', vx = 0, vy = '-g' }}\n{launch}"
    ) + &surface("ramp", "y*cos(a) - x*sin(a)", "'x', 'y'", "'vx', 'vy'", restitution)
}

#[test]
fn a_block_that_is_launched_along_a_ramp_keeps_its_derivatives() {
    for angle in [0.1, 0.23, 0.3, 0.41, 0.5, 0.62] {
        let (sin, cos) = f64::sin_cos(angle);
        for distance in [0, 1] {
            let values = format!(
                "{{ x = '{distance}*cos(a)', y = '{distance}*sin(a) + lift', vx = 'v*cos(a)', vy = 'v*sin(a)' }}"
            );
            let expected = [("vx", "g", -0.8 * sin * cos), ("vx", "v", cos), ("x", "lift", sin * cos)];
            assert_derivatives(&ramp(angle, &format!("state = {values}"), "0.5"), &expected, &[]);

            let event = format!(
                "state = {{ x = 0, y = 5, vx = 0, vy = 0 }}\nevent = [{{ name = 'go', at = ['when'], set = {values} }}]"
            );
            let expected = [("vx", "g", -0.5 * sin * cos), ("vx", "when", 9.3 * sin * cos), ("x", "lift", sin * cos)];
            assert_derivatives(&ramp(angle, &event, "0.5"), &expected, &[]);
            // On an elastic ramp, a lift leaves it hopping at a speed that goes as the square root.
            assert_derivatives(&ramp(angle, &event, "1"), &[expected[0], ("vy", "lift", NONE)], &["ramp"]);
        }
    }
}

#[test]
fn derivatives_that_sticking_holds_on_zero_do_not_stall_the_steps() {
    for (slope, mass) in [(0.166, 1.21), (0.1, 1.21), (0.07, 0.7), (0.23, 1.21)] {
        let text = format!(
            "params = {{ g = 9.3, belt = 0.054 }}\nstate = {{ x = 0, y = 0, vx = 'belt', vy = '{slope}*belt' }}
            rates = {{ x = 'vx', y = 'vy', vx = '-0.27*vx^2', vy = '-g + 0.88*vx*t' }}\nrun.until = 2"
        ) + &surface("belt_top", &format!("y - {slope}*x"), "'x', 'y'", "'vx', 'vy'", "0")
            + &format!("mass = [{mass}, 1.88]\nfriction = 0.6\nslip = 'vx - belt'");
        assert_derivatives(&text, &[("x", "g", 0.0), ("x", "belt", 2.0), ("y", "belt", 2.0 * slope)], &[]);
    }
}

#[test]
fn a_warning_tells_of_inputs_that_are_lost_later_under_the_same_name() {
    let text = "params = { p = 0, q = 0 }\nstate.x = 0\nrates.x = 0
        event = [{ name = 'kick', at = [1, 2], set.x = 'if(t < 1.5, abs(p), abs(q))' }]";
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap().differentiate_by(["p", "q"]).unwrap();
    run.run(3.0).unwrap();
    let [warning] = &run.warnings()[..] else { panic!("{:?}", run.warnings()) };
    let message = warning.to_string();
    assert!(message.contains("t = 1.0: there is no derivative by `p`"), "{message}");
    assert!(message.contains("t = 2.0: there is no derivative by `q`"), "{message}");
}

#[test]
fn a_body_that_starts_in_step_with_a_shaking_table_keeps_its_derivatives() {
    for height in [0.1, 0.23, 0.3, 0.41, 0.52, 0.62] {
        let text = format!(
            "params = {{ g = 9.3, a = {height}, w = 0.9 }}\nstate = {{ y = 0, v = 'a*w*9' }}
            rates = {{ y = 'v', v = '-g' }}\nrun.until = 0.02"
        ) + &surface("table", "y - a*sin(w*9*t)", "'y'", "'v'", "0.3");
        // It is still riding the table.
        assert_derivatives(&text, &[("y", "g", 0.0), ("y", "a", f64::sin(8.1 * 0.02))], &[]);
    }
}
