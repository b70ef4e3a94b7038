//! Points where the motion is continuous but has no series, and poles that must not pass for them.

use carom::{ErrorKind, Method, ModelFile, Outcome, Settings};

use crate::support::{
    assert_close, assert_ends_with, assert_failed, assert_fails_with, both_methods, finished_by_dop853, with_dop853,
};

fn scalar(start: f64, rate: &str, until: f64) -> String {
    format!("state.x = {start}\nrates.x = '{rate}'\nrun.until = {until}")
}

#[track_caller]
fn assert_reaches(text: &str, x: f64, tolerance: f64) {
    assert_ends_with(text, &[("x", x)], tolerance);
    let (integrator, outcome) = with_dop853(text);
    assert_eq!(outcome.unwrap(), Outcome::Finished, "{text}");
    assert_close(integrator["x"], x, 100.0 * tolerance);
}

#[test]
fn a_state_that_arrives_in_finite_time_stays() {
    for rate in ["-cbrt(x)", "-sqrt(x)", "-sign(x)*sqrt(abs(x))", "-sign(x)*abs(x)^0.9", "-sign(x)*sqrt(abs(x)) - x"] {
        assert_reaches(&scalar(1.0, rate, 15.0), 0.0, 0.0);
    }
    assert_reaches(&scalar(2.0, "-sign(x - 1)*sqrt(abs(x - 1))", 15.0), 1.0, 1e-14);
}

#[test]
fn friction_in_a_plane_stops_a_puck() {
    let puck = |scale: &str| {
        format!(
            "state = {{ x = 0, u = 3, v = 4 }}\ndefine = {{ s = 'u^2 + v^2', k = '{scale}' }}
            rates = {{ x = 'u', u = '-k*u', v = '-k*v' }}\nrun.until = 9"
        )
    };
    assert_reaches(&puck("if(s > 0, 1/sqrt(s), 0)"), 7.5, 1e-13);
    assert_fails_with(&puck("1/sqrt(s)"), ErrorKind::Singular, &["`u`", "NaN"]);
}

#[test]
fn a_branch_may_divide_by_its_switch() {
    const SINE_INTEGRAL_OF_1: f64 = 0.946_083_070_367_183;
    assert_reaches(&scalar(0.0, "if(t == 0, 1, sin(t)/t)", 1.0), SINE_INTEGRAL_OF_1, 1e-15);
    assert_reaches(&scalar(0.0, "if(1 != t, sin(t - 1)/(t - 1), 1)", 2.0), 2.0 * SINE_INTEGRAL_OF_1, 1e-14);
    let lane_emden = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = 'if(t > 0, -x - 2*v/t, -x/3)' }\nrun.until = 2";
    assert_reaches(lane_emden, 2f64.sin() / 2.0, 1e-15);
}

#[test]
fn a_branch_may_be_unbounded_if_little_is_skipped() {
    assert_reaches(&scalar(0.0, "if(t > 1, log(t - 1), 0)", 2.0), -1.0, 1e-12);
    assert_reaches(&scalar(0.0, "if(t > 0, 1/sqrt(t), 0)", 1.0), 2.0, 1e-14);
}

#[test]
fn a_pole_at_a_switch_fails_the_run() {
    let event = format!("{}\nevent = [{{ name = 'e', zero = 'if(t > 1, 1/(t - 1), -1)' }}]", scalar(0.0, "1", 2.0));
    let rates =
        ["if(t > 1, 1/(t - 1), 0)", "if(t > 0, 1/t, 0)", "if(t > 1, (t - 1)^-1.5, 0)", "if(t > 1, (t - 1)^-0.5, 0)"];
    for text in rates.map(|rate| scalar(0.0, rate, 2.0)).into_iter().chain([event]) {
        assert_fails_with(&text, ErrorKind::Singular, &["pole"]);
        let (mut integrator, outcome) = with_dop853(&text);
        assert_failed(&integrator, outcome, ErrorKind::Singular, &[]);
        let second_try = integrator.run(2.0);
        assert_failed(&integrator, second_try, ErrorKind::Singular, &[]);
    }
}

/// The time-optimal control of a unit mass reaches the origin along its own switching curve.
#[test]
fn a_slide_may_end_where_its_switch_has_no_power() {
    let text = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = '-sign(x + v*abs(v)/2)' }\nrun.until = 5";
    assert_reaches(text, 0.0, 1e-14);
}

#[test]
fn a_run_may_start_on_a_singular_switch_and_go_either_way() {
    for rate in ["sqrt(abs(t))", "sqrt(abs(-t))"] {
        assert_reaches(&scalar(0.0, rate, 1.0), 2.0 / 3.0, 1e-14);
        assert_reaches(&scalar(0.0, rate, -1.0), -2.0 / 3.0, 1e-14);
    }
}

#[test]
fn a_slide_may_have_a_singular_side() {
    assert_reaches(&scalar(0.0, "if(x > 0.5, sqrt(x - 0.5), 2) - x", 3.0), 0.5, 1e-15);
    assert_reaches(&scalar(1.0, "sqrt(abs(x)) - 2*sign(x)", 3.0), 0.0, 1e-15);
}

#[test]
fn coupled_tanks_come_to_rest_on_the_level_of_the_sea() {
    let rates = "fore = '0.2*flow1 - 0.3*flow2', aft = '0.3*flow2', other = '-0.01*other'";
    for sea in [6.0, 8.3, 11.0, 15.0] {
        let flows = format!(
            "define.flow1 = 'sign({sea} - fore)*sqrt(abs({sea} - fore))'\n\
             define.flow2 = 'sign(fore - aft)*sqrt(abs(fore - aft))'"
        );
        let text = crate::on_zero::model("fore = 1, aft = 0.5, other = 1", rates, 200.0, &flows);
        crate::on_zero::assert_near(&text, &[("fore", sea), ("aft", sea), ("other", (-2f64).exp())], 1e-11);
    }
}

#[test]
fn a_state_rests_where_its_rate_has_an_infinite_slope() {
    let text = crate::on_zero::model("x = 2", "x = '-cbrt(x - 0.7)*(1 + t)'", 10.0, "");
    crate::on_zero::assert_near(&text, &[("x", 0.7)], 0.0);
}

#[test]
fn a_kink_that_a_state_decides_is_passed_late_in_time() {
    let text = "state = { s = 0, z = 0 }\nrates = { s = 1, z = 'abs(cos(s))^1.5*sin(s) + 1' }\nrun = { from = 1e7, until = 10000003.0 }";
    for (settings, _) in crate::on_zero::methods() {
        let (run, outcome) = crate::on_zero::run(text, settings.start_time(1e7));
        assert_eq!(outcome.unwrap(), carom::Outcome::Finished);
        crate::support::assert_close(run["z"], 3.0 + (1.0 + 3f64.cos().abs().powf(2.5)) / 2.5, 1e-6);
    }
}

#[test]
fn a_stretch_without_a_series_starts_on_the_scale_of_the_run() {
    let text = "state.z = 0\ndefine.u = '0.318*(287356.3218390804*(t - 0.00348) - 1.04)'\n\
                rates.z = '287356.3218390804*if(u > 0, u^2.69, 0)'\nrun = { from = 0.00348, until = 0.0035018544 }";
    let (run, _) = crate::on_zero::run(text, carom::Settings::new().tolerance(1e-4).start_time(0.00348));
    let speed = 318.0 / 1000.0_f64;
    crate::support::assert_close(run["z"], (speed * 5.24).powf(3.69) / 3.69 / speed, 0.01);
}

/// In each, `x` leaves its level as `t^2 / 2`, which at first is less than its last digit.
#[test]
fn a_state_leaves_the_zero_of_a_root_with_no_speed_in_either_direction() {
    for (level, way) in [0.0, 1.0, 0.2].into_iter().flat_map(|level| [(level, 1.0), (level, -1.0)]) {
        for power in [0.5, 1.5] {
            let rate = format!("{way}*(t + (t^2/2)^{power}) - sign(x - {level})*abs(x - {level})^{power}");
            assert_reaches(&scalar(level, &rate, 2.0), level + 2.0 * way, 1e-12);
        }
        let flow =
            format!("state = {{ h = {level}, x = 0 }}\nrates = {{ h = '{way}*t', x = 'sqrt({way}*(h - {level}))' }}");
        assert_reaches(&(flow + "\nrun.until = 2"), 2f64.sqrt(), 1e-13);
    }
}

#[test]
fn a_root_follows_a_state_that_a_ramp_lifts_off_zero_late_in_the_run() {
    for (ramp, x) in [("max(t - 1, 0)", 2f64.sqrt()), ("-max(t - 1, 0)^3", 4.0 / 3.0)] {
        let text = format!("state = {{ h = 0, x = 0 }}\nrates = {{ h = '{ramp}', x = 'sqrt(abs(h))' }}\nrun.until = 3");
        assert_reaches(&text, x, 1e-13);
        let mut by_radau =
            ModelFile::parse(&text).unwrap().compile_with(Settings::new().method(Method::Radau)).unwrap();
        by_radau.run(3.0).unwrap();
        assert_close(by_radau["x"], x, 1e-11);
    }
}

#[test]
fn a_state_that_leaves_the_domain_of_a_root_with_no_speed_fails() {
    let text = "state = { h = 0, x = 0 }\nrates = { h = '-t', x = 'sqrt(h)' }\nrun.until = 1";
    assert_fails_with(text, ErrorKind::Singular, &["`x`", "NaN"]);
}

/// The reference is SciPy's DOP853 at 1e-12, from the breakaway at t = 5. The root magnifies the last digit of the slip.
#[test]
fn friction_that_falls_with_the_root_of_the_slip_lets_go_on_a_belt() {
    let friction = "0.3 + 0.2*exp(-sqrt(abs(v - 0.2)/0.1))";
    let on_surface = format!(
        "state = {{ x = 0, y = 0, v = 0.2, w = 0 }}\nrates = {{ x = 'v', y = 'w', v = '-t', w = -10 }}\nrun.until = 6
        [[surface]]\nname = 'belt'\ngap = 'y'\nposition = ['x', 'y']\nvelocity = ['v', 'w']\nrestitution = 0
        slip = 'v - 0.2'\nfriction = '{friction}'"
    );
    let by_switch = format!(
        "state = {{ x = 0, v = 0.2 }}\nrates = {{ x = 'v', v = '-t - 10*sign(v - 0.2)*({friction})' }}\nrun.until = 6"
    );
    for text in [on_surface, by_switch] {
        assert_ends_with(&text, &[("x", 0.264717), ("v", -2.016626)], 1e-6);
        assert_close(finished_by_dop853(&text)["x"], 0.264717, 1e-6);
    }
}

#[test]
fn a_blow_passes_through_hertz_contacts_that_are_closed_to_the_last_digit() {
    let row = "state = { a = -1.5, b = 0, c = 1, d = 2, u = 1, v = 0, w = 0, z = 0 }\nrun.until = 2
        define = { f = '1e3*max(1 - (b - a), 0)^1.5', g = '1e3*max(1 - (c - b), 0)^1.5', h = '1e3*max(1 - (d - c), 0)^1.5' }
        rates = { a = 'u', b = 'v', c = 'w', d = 'z', u = '-f', v = 'f - g', w = 'g - h', z = 'h' }";
    both_methods::assert_finishes(row, |run, slack| {
        let speeds = &run.state()[4..];
        assert!(speeds.is_sorted() && run.steps() < 5000, "{speeds:?} after {} steps", run.steps());
        assert_close(speeds.iter().map(|speed| speed * speed).sum(), 1.0, 1e-13 * slack);
    });
    let pressed = "state = { x = 0.30000000000000004, v = 1, y = 0, w = 0 }\ndefine.f = '1e3*max(x - 0.3 - y, 0)^1.5'
        rates = { x = 'v', v = '-f', y = 'w', w = 'f' }\nrun.until = 1";
    both_methods::assert_ends_with(pressed, &[("v", 0.0), ("w", 1.0)], 1e-13);
}

/// Away from the origin, rounding has the path miss the centre by a few ulps. One period is `sqrt(32)`.
#[test]
fn a_bounded_pull_is_no_pole_to_a_body_that_falls_through_its_centre() {
    for angle in (0..10).map(|turn| 0.1 + 0.31 * f64::from(turn)) {
        let text = format!(
            "state = {{ x = '3 + cos({angle})', y = '2 + sin({angle})', u = 0, v = 0 }}\ndefine.r = 'hypot(x - 3, y - 2)'
            rates = {{ x = 'u', y = 'v', u = '(3 - x)/r', v = '(2 - y)/r' }}\nrun.until = 'sqrt(32)'"
        );
        assert_ends_with(&text, &[("x", 3.0 + angle.cos()), ("y", 2.0 + angle.sin())], 1e-11);
    }
}

#[test]
fn a_ball_that_comes_down_to_rocking_in_the_kink_of_a_gap_ends_as_zeno() {
    let text = "state = { x = 1, y = 2, u = 0, v = 0 }\nrates = { x = 'u', y = 'v', u = 0, v = -9.81 }
        surface = [{ name = 'valley', gap = 'y - 0.3*abs(x - 2) - 0.5', position = ['x', 'y'], velocity = ['u', 'v'], restitution = 0.3 }]";
    let mut ball = ModelFile::parse(text).unwrap().compile().unwrap();
    assert!(matches!(ball.run(60.0), Ok(Outcome::Zeno(_))));
    assert_close((ball["x"] - 2.0).hypot(ball["y"] - 0.5), 0.0, 1e-12);
}
