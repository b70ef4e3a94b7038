//! Points where the motion is continuous but has no series, and poles that must not pass for them.

use carom::{ErrorKind, Outcome};

use crate::support::{assert_close, assert_ends_with, assert_failed, assert_fails_with, with_dop853};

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
