//! Values that sit on zero, and accumulations, by every method, against closed forms.

use std::f64::consts::PI;

use carom::{ErrorKind, Integrator, Method, ModelFile, Next, Outcome, Result, Settings};

use crate::support::assert_close;

/// Each method with its settings, and the error allowed to it.
pub fn methods() -> [(Settings, f64); 3] {
    let of = |method| Settings::new().method(method);
    [(of(Method::Taylor), 1e-11), (of(Method::Dop853), 1e-9), (of(Method::Dopri5).tolerance(1e-9), 1e-6)]
}

pub fn model(state: &str, rates: &str, until: f64, rules: &str) -> String {
    format!("state = {{ {state} }}\nrates = {{ {rates} }}\nrun.until = {until:?}\n{rules}")
}

pub fn run(text: &str, settings: Settings) -> (Integrator, Result<Outcome>) {
    let file = ModelFile::parse(text).unwrap();
    let mut run = file.compile_with(settings).unwrap();
    run.record_events();
    run.set_budget(carom::Budget::new().steps(200_000));
    let outcome = run.run(file.until().unwrap());
    (run, outcome)
}

/// The run must finish with no warning, and with these states to within the method's error or `least_error`.
#[track_caller]
pub fn assert_near(text: &str, states: &[(&str, f64)], least_error: f64) {
    for (settings, error) in methods() {
        let (run, outcome) = run(text, settings);
        assert_eq!(outcome.map_err(|error| error.to_string()), Ok(Outcome::Finished), "{settings:?}\n{text}");
        assert_eq!(run.warnings(), [], "{text}");
        for &(name, want) in states {
            let allowed = error.max(least_error) * want.abs().max(1.0);
            assert!((run[name] - want).abs() <= allowed, "{name} is {}, not {want}\n{settings:?}\n{text}", run[name]);
        }
    }
}

#[track_caller]
fn assert_ends(text: &str, states: &[(&str, f64)]) {
    assert_near(text, states, 0.0);
}

fn floor(gap: &str, keys: &str) -> String {
    format!("[[surface]]\nname = 's'\ngap = '{gap}'\nposition = 'y'\nvelocity = 'v'\n{keys}\n")
}

#[test]
fn a_plateau_is_on_its_threshold() {
    for (rate, until, integral) in [
        ("if(max(2 - t, 0.5) < 0.5, 1, 0) + if(max(2 - t, 0.5) <= 0.5, 10, 0)", 4.0, 25.0),
        ("if(0.1*min(3*t, 0.7) == 0.1*0.7, 1, 0)", 1.0, 1.0 - 0.7 / 3.0),
        ("sign(max(1 - t, 0)^2)", 3.0, 1.0),
        ("sign(max(sin(t), 0))", 4.0 * PI, 2.0 * PI),
        ("sign(abs(t + 2) + t + 2)", -5.0, -2.0),
        ("floor(clamp(t, 1, 3))", 5.0, 10.0),
        ("floor(-min(t, 2))", 4.0, -7.0),
        ("if(2*sin(t) == clamp(2*sin(t), -1, 1), 1, 0)", 2.0 * PI, 2.0 * PI / 3.0),
    ] {
        assert_ends(&model("x = 0", &format!("x = '{rate}'"), until, ""), &[("x", integral)]);
    }
}

#[test]
fn a_state_that_stops_on_a_threshold_is_on_it() {
    let rates = "h = 'if(h < 2, 1, 0)', x = 'if(h >= 2, 1, 0) + if(h > 2, 10, 0) + if(h == 2, 100, 0)'";
    assert_ends(&model("h = 0, x = 0", rates, 5.0, ""), &[("h", 2.0), ("x", 303.0)]);
    let rates = "h = 'if(h >= 1.1, 0, h)', x = 'if(h > 1.1, 1, 0)'";
    assert_ends(&model("h = 0.3, x = 0", rates, 5.0, ""), &[("h", 1.1), ("x", 0.0)]);
    let halt = "event = [{ name = 'e', zero = 'h - 0.7', set.u = 0 }]";
    assert_ends(&model("h = 0, u = 1, x = 0", "h = 'u', u = 0, x = 'sign(h - 0.7)'", 2.0, halt), &[("x", -0.7)]);
    // An error of e in the level moves the time at which the tank is dry by about the root of e.
    for (start, outflow, is_dry) in [(1, "sqrt(h)", "not (h > 0)"), (2, "sqrt(max(h - 1, 0))", "h <= 1")] {
        let rates = format!("h = '-{outflow}', x = 'if({is_dry}, 1, 0)'");
        assert_near(&model(&format!("h = {start}, x = 0"), &rates, 6.0, ""), &[("x", 4.0)], 1e-4);
    }
}

#[test]
fn a_threshold_that_is_only_approached_is_not_reached() {
    let tick = "event = [{ name = 'e', every = 0.25, set.n = 'n + 1' }]";
    for rules in ["", tick] {
        let text = model("h = 0, x = 0, n = 0", "h = '1 - h', x = 'if(h < 1, 1, 0)', n = 0", 60.0, rules);
        assert_ends(&text, &[("x", 60.0)]);
    }
    assert_ends(&model("h = 1, x = 0", "h = '-h', x = 'sign(h)'", 100.0, ""), &[("x", 100.0)]);
}

/// `x` is `exp(t/20) sin(w t) / w`, and its second crest is the last.
#[test]
fn a_peak_detector_holds_the_last_crest() {
    let w = (1.0 - 0.0025_f64).sqrt();
    let crest = (3.0 * PI - (w / 0.05).atan()) / w;
    for test in ["x >= p", "x > p"] {
        let rates = format!("x = 'v', v = '0.1*v - x', p = 'if({test} and v > 0, v, 0)'");
        assert_ends(
            &model("x = 0, v = 1, p = 0", &rates, 9.0, ""),
            &[("p", (crest / 20.0).exp() * (w * crest).sin() / w)],
        );
    }
}

#[test]
fn an_equality_sees_a_slide_as_zero() {
    let rates = "v = '0.5 - sign(v)', x = 'if(v == 0, 1, 0) + if(v != 0, 10, 0) + if(sign(v) == 1, 100, 0)'";
    assert_ends(&model("v = 1, x = 0", rates, 5.0, ""), &[("x", 223.0)]);
}

/// Each block halts before t = 1, and sticks until the push overcomes the friction.
#[test]
fn dry_friction_may_be_written_in_many_ways() {
    for (start, rate, until, speed) in [
        (0.5, "t/2 - if(v != 0, v/abs(v), 0)", 4.0, 1.0),
        (0.0, "t/2 - abs(v)/v", 4.0, 1.0),
        (3.5, "-t/2 - (v - 3)/abs(v - 3)", 4.0, 2.0),
        (0.5, "if(v == 0, t/2, t/2 - sign(v))", 4.0, 1.0),
        (-0.1, "if(v != 0 or t > 1.5, -t - sign(v), 0)", 3.0, -1.875),
        (0.1, "if(v == 0 and t <= 0.5, 0, t - sign(v))", 3.0, 2.0),
        (2.1, "if(v == 2 and abs(t) <= 1.5, 0, t - sign(v - 2))", 3.0, 3.875),
        (1.0, "-9*(v - if(t < 1, t, 1/t))/abs(v - if(t < 1, t, 1/t))", 4.0, 0.25),
        (1.0, "if(v == 0, 0, -1)", 3.0, 0.0),
        (1.0, "if(v == 0, -5, -1)", 3.0, -2.0),
    ] {
        assert_ends(&model(&format!("v = {start}"), &format!("v = '{rate}'"), until, ""), &[("v", speed)]);
    }
}

#[test]
fn conditions_see_their_own_function_a_slide_and_a_contact_as_zero() {
    let event = |keys: &str| format!("[[event]]\nname = 'e'\nset.n = 'n + 1'\n{keys}\n");
    let own = event("zero = '3*(x - 0.3)'\nif = 'x >= 0.3 and x <= 0.3 and sign(0.3 - x) == 0'\nstop = 'x != 0.3'");
    assert_ends(&model("x = 0, n = 0", "x = 'cos(t)', n = 0", 20.0, &own), &[("n", 7.0)]);
    let sliding = event("every = 1\nif = 'x == 0.3*sin(t) + 0.1'\nstop = 'x > 0.1 + 0.3*sin(t)'");
    let rates = "x = 'cos(t) - 2*sign(x - 0.3*sin(t) - 0.1)', n = 0";
    assert_ends(&model("x = 0.5, n = 0", rates, 10.0, &sliding), &[("n", 10.0)]);
    let resting = floor("y - 0.1*sin(t)", "restitution = 0") + &event("every = 2\nif = 'y == 0.1*sin(t)'");
    assert_ends(&model("y = 1, v = 0, n = 0", "y = 'v', v = -2, n = 0", 9.0, &resting), &[("n", 4.0)]);
}

/// A ball that falls 1 under a gravity of 2, with a restitution of 1/2, rests from t = 3.
#[test]
fn a_gap_in_contact_is_zero() {
    for (level, rate) in [(1, "if(y > 1, 0, 1) + if(y < 1, 10, 0)"), (0, "if(y == 0 and v == 0, 1, 0)")] {
        let (state, rates) = (format!("y = {}, v = 0, x = 0", level + 1), format!("y = 'v', v = -2, x = '{rate}'"));
        let text = model(&state, &rates, 5.0, &floor(&format!("y - {level}"), "restitution = 0.5"));
        assert_near(&text, &[("x", 2.0)], 1e-6);
    }
}

#[test]
fn a_body_rests_on_a_one_way_platform_while_its_condition_allows() {
    let ball = |state: &str, until: f64, floor: String| model(state, "y = 'v', v = -2", until, &floor);
    assert_ends(&ball("y = -3, v = 4", 20.0, floor("y", "restitution = 0.5\nif = 'v < 0'")), &[("y", 0.0), ("v", 0.0)]);
    assert_ends(
        &ball("y = 2, v = 0", 20.0, floor("y - 1", "restitution = 0.5\nif = 'v < 0 and y <= 1'")),
        &[("y", 1.0)],
    );
    assert_ends(&ball("y = 0, v = 0", 3.0, floor("y", "if = '0 > v and t < 2'")), &[("y", -1.0), ("v", -2.0)]);
}

#[test]
fn a_one_way_platform_holds_in_other_units() {
    let floor = floor("1e-6*(y/0.22 - 1)", "restitution = 0.5\nif = 'v/0.006 < 0'");
    assert_ends(&model("y = 0.44, v = 0", "y = 'v', v = -3e-4", 300.0, &floor), &[("y", 0.22), ("v", 0.0)]);
}

#[test]
fn a_one_way_platform_holds_whatever_the_form_of_its_gap() {
    for gap in ["exp(y - 1) - 1", "1 - 1/y", "-log(1/y)", "y^3 - 1"] {
        for condition in ["v <= 0", "v < 0"] {
            let floor = floor(gap, &format!("restitution = 0.355\nif = '{condition}'"));
            assert_near(&model("y = 2, v = 0", "y = 'v', v = -2", 4.0, &floor), &[("y", 1.0), ("v", 0.0)], 1e-9);
        }
    }
}

#[test]
fn events_that_follow_dying_bounces_end_with_them() {
    for (level, function) in [(0, "v"), (1, "y^2 - 1"), (1, "y - 1")] {
        let event = format!("[[event]]\nname = 'e'\nzero = '{function}'\ndirection = 'falling'\nset.n = 'n + 1'");
        let rules = floor(&format!("y - {level}"), "restitution = 0.7") + &event;
        let text = model(&format!("y = {}, v = 0, n = 0", level + 1), "y = 'v', v = -2, n = 0", 9.0, &rules);
        assert_ends(&text, &[("y", level.into()), ("v", 0.0)]);
    }
}

/// Each limit is the sum of a geometric series.
#[test]
fn accumulations_are_zeno_however_they_are_written() {
    let events = |first: &str, second: &str| format!("event = [{{ name = 'a', {first} }}, {{ name = 'b', {second} }}]");
    let one = |keys: &str| format!("event = [{{ name = 'a', {keys} }}]");
    let (relay, ball) = (["x = 20, u = 1, d = 1", "x = 'u', u = 0, d = 0"], ["y = 2, v = 0", "y = 'v', v = -2"]);
    let table = [
        (
            relay,
            4.0,
            events(
                "zero = 'x - 20 - d', direction = 'rising', set = { u = -1, d = 'd/2' }",
                "zero = 'x - 20 + d', direction = 'falling', set = { u = 1, d = 'd/2' }",
            ),
        ),
        (relay, 1.0 + 1.1 / 0.9, one("zero = 'x - 20 - d', set = { u = '-u', d = '-0.1*d' }")),
        (
            ["a = 2, b = 2, u = 1", "a = '1.5*u - 1', b = '0.5 - 1.5*u', u = 0"],
            4.0,
            events(
                "zero = 'a - 1', direction = 'falling', set.u = 1",
                "zero = 'b - 1', direction = 'falling', set.u = 0",
            ),
        ),
        (
            ["x = 3, v = 1", "x = 'v', v = 'if(x > 4, 2, -2)'"],
            1.0 / 0.7,
            events(
                "zero = 'x - 3', direction = 'falling', set = { x = 5, v = '0.3*v' }",
                "zero = 'x - 5', direction = 'rising', set = { x = 3, v = '0.3*v' }",
            ),
        ),
        (
            ["x = 1, n = 0", "x = -1, n = 0"],
            1.0,
            one("zero = 'x - 0.5', set = { x = '0.5 + 0.5^(n + 2)', n = 'n + 1' }"),
        ),
        (["x = 1", "x = -8"], 1.0, one("zero = 'x', set.x = '1 - t'")),
        (ball, 3.0, one("zero = 'y - 1', if = 'v < 0', set.v = '-0.5*v'")),
    ];
    for (([state, rates], limit, rules), (settings, _)) in table.iter().flat_map(|row| methods().map(|it| (row, it))) {
        let (run, outcome) = run(&model(state, rates, 9.0, rules), settings);
        assert!(matches!(outcome, Ok(Outcome::Zeno(_))), "{outcome:?} {settings:?}\n{rules}");
        assert_close(run.time(), *limit, 1e-4);
    }
}

#[test]
fn a_function_that_is_set_onto_zero_again_and_again_is_no_zeno() {
    let rules = "event = [{ name = 'a', zero = 'v', direction = 'falling', set.top = 'x' },
        { name = 'b', zero = 'x - top', direction = 'falling' }]";
    let text = model("x = 0, v = 1, top = 5", "x = 'v', v = '-x', top = 0", 300.0, rules);
    assert_near(&text, &[("x", 300f64.sin())], 1e-6);
}

#[test]
fn the_verdict_does_not_depend_on_the_origin_of_time() {
    let relay = "event = [{ name = 'go', at = [1e9], set.u = 1 },
        { name = 'a', zero = 'x - 1e-7', direction = 'rising', set = { u = -1, n = 'n + 1' } },
        { name = 'b', zero = 'x + 1e-7', direction = 'falling', set.u = 1 }]";
    let until = 1e9 + 1.0 / 1024.0;
    assert_ends(&model("x = 0, u = 0, n = 0", "x = 'u', u = 0, n = 0", until, relay), &[("n", 2442.0)]);
    let late =
        model("y = 2, v = 0", "y = 'v', v = '-if(t > 1e9, 2, 0)'", 1e9 + 9.0, &floor("y - 1", "restitution = 0.5"));
    assert_ends(&late, &[("y", 1.0), ("v", 0.0)]);
}

#[test]
fn a_run_goes_back_from_a_bounce() {
    let text = model("y = 1.3, v = 0", "y = 'v', v = '-2 - 0.1*v'", 9.0, &floor("y - 0.1*sin(t)", "restitution = 0.8"));
    for ((settings, error), bounces) in methods().into_iter().flat_map(|method| [1, 2, 3].map(|it| (method, it))) {
        let mut ball = ModelFile::parse(&text).unwrap().compile_with(settings).unwrap();
        (0..bounces).for_each(|_| assert!(matches!(ball.next_event(9.0), Ok(Next::Hit(_)))));
        assert_eq!((ball.run(0.0).unwrap(), ball.count("s")), (Outcome::Finished, 2 * bounces));
        assert_close(ball["y"], 1.3, 10.0 * error);
    }
}

#[test]
fn a_message_shows_a_switch_as_it_was_written() {
    let rates = "x = '0.5 - sign(x)', y = 'floor(2*sign(x) + abs(t)^3)'";
    let error = run(&model("x = 0, y = 0", rates, 2.0, ""), Settings::new()).1.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Ambiguous && error.to_string().contains("`floor(2*sign(x) + abs(t)^3)`"),
        "{error}"
    );
}

#[test]
fn bounces_under_a_condition_accumulate_at_any_restitution() {
    for restitution in (300..900).step_by(4).map(|it| f64::from(it) / 1000.0) {
        let event = format!("[[event]]\nname = 'e'\nzero = 'y - 1'\nif = 'v < 0'\nset.v = '-{restitution}*v'");
        for (settings, _) in methods() {
            let (run, outcome) = run(&model("y = 2, v = 0", "y = 'v', v = -2", 30.0, &event), settings);
            assert!(matches!(outcome, Ok(Outcome::Zeno(_))), "{outcome:?} at a restitution of {restitution}");
            assert_close(run.time(), (1.0 + restitution) / (1.0 - restitution), 1e-4);
        }
    }
}

#[test]
fn a_loose_tolerance_does_not_hide_a_pulse_that_is_written_with_a_switch() {
    for centre in (200..300).map(|it| f64::from(it) / 100.0) {
        let rate = format!("z = '2380*max(1 - (2380*(t - {centre}))^2, 0) + 0.5*cos(t)'");
        let (run, _) = run(&model("z = 0", &rate, 3.25, ""), Settings::new().tolerance(1e-4));
        assert_close(run["z"], 4.0 / 3.0 + 0.5 * 3.25f64.sin(), 1e-3);
    }
}
