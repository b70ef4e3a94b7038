//! Switches and sliding, against closed forms.

use std::f64::consts::PI;

use carom::{ChangeKind, ErrorKind, Outcome};

use crate::support::both_methods::{assert_ends_with, assert_fails_with, assert_finishes, for_each_run};
use crate::support::{DOP853_SLACK, assert_close};

#[test]
fn a_ramp_starts_late() {
    assert_ends_with("state.x = 0\nrates.x = 'max(t - 1, 0)'\nrun.until = 3", &[("x", 2.0)], 1e-15);
}

#[test]
fn the_sign_of_zero_is_zero() {
    assert_ends_with(
        "state = { x = 0, y = 0 }\nrates = { x = 'sign(x)', y = 'sign(x)' }\nrun.until = 1",
        &[("x", 0.0), ("y", 0.0)],
        0.0,
    );
    let text = "state = { x = 0, y = 0 }\nrates = { x = 'x', y = 'if(x >= 0, 1, 5) + if(x > 0, 10, 0) + if(x == 0, 100, 0)' }\nrun.until = 1";
    assert_ends_with(text, &[("y", 101.0)], 1e-13);
}

#[test]
fn a_switch_in_an_untaken_branch_may_be_undefined() {
    let text = "state.y = 0\nrates.y = 'if(t > 1, abs(log(t - 0.5)), if(sqrt(1.5 - t) > 1, 1, 0))'\nrun.until = 2.5";
    let integral = |u: f64| u * u.ln() - u;
    assert_ends_with(text, &[("y", 0.5 + integral(0.5) + integral(2.0) - 2.0 * integral(1.0))], 1e-13);
}

#[test]
fn a_branch_may_be_singular_on_entry() {
    assert_ends_with("state.y = 0\nrates.y = 'if(t > 1, sqrt(t - 1), 0)'\nrun.until = 5", &[("y", 16.0 / 3.0)], 1e-13);
    let text = "state = { x = -0.7, y = 0 }\nrates = { x = 1, y = 'sqrt(max(x, 0))' }\nrun.until = 4.7";
    assert_ends_with(text, &[("y", 16.0 / 3.0)], 1e-13);
    assert_ends_with("state.y = 0\nrates.y = 'sqrt(abs(t - 1))'\nrun.until = 5", &[("y", 6.0)], 1e-13);
    assert_ends_with("state.y = 0\nrates.y = 'max(1 - t, 0)^1.5'\nrun.until = 5", &[("y", 0.4)], 1e-14);
}

/// With `u = sqrt(h)`, filling at rate 1 takes `-2 (u + ln(1 - u))`.
#[test]
fn an_empty_tank_refills() {
    let until = 5.0 - 2.0 * (0.5 + 0.5f64.ln());
    for outflow in ["if(h > 0, sqrt(h), 0)", "sqrt(max(h, 0))", "if(h >= 0, sqrt(h), 0)"] {
        let text = format!("state.h = 1\nrates.h = 'if(t > 5, 1, 0) - {outflow}'\nrun.until = {until}");
        assert_ends_with(&text, &[("h", 0.25)], 1e-13);
    }
}

/// A Hertzian contact gives back the speed that it was given.
#[test]
fn a_soft_wall_conserves_energy() {
    let text = "state = { x = 1, v = -1 }\nrates = { x = 'v', v = 'if(x < 0, 100*(-x)^1.5, 0)' }\nrun.until = 3";
    assert_ends_with(text, &[("v", 1.0)], 1e-13);
}

#[test]
fn switches_run_backward() {
    assert_ends_with(
        "state.y = 0\nrates.y = 'abs(sin(t)) + floor(t)'\nrun.until = '-pi'",
        &[("y", 4.0 + 4.0 * (PI - 3.0))],
        1e-14,
    );
}

#[test]
fn a_set_changes_the_branch() {
    let text = "state = { x = 1, y = 0 }\nrates = { x = 0.001, y = 'if(x > 0, 1, -2) + floor(x)' }\nrun.until = 3
        event = [{ name = 'flip', at = [1], set.x = -7.5 }]";
    assert_ends_with(text, &[("y", 2.0 - 20.0)], 1e-14);
}

#[test]
fn every_form_of_a_switch_shares_one_weight() {
    let text = "params.k = 3\nstate = { x = 0, a = 0, b = 0, c = 0 }\nrun.until = 2
        rates = { x = '0.5 - sign(x)', a = 'if(0 < x, 1, 0)', b = 'sign(-k*x)', c = 'exp(sign(x))' }";
    assert_ends_with(
        text,
        &[("x", 0.0), ("a", 1.5), ("b", -1.0), ("c", 1.5 * 1f64.exp() + 0.5 * (-1f64).exp())],
        1e-14,
    );
}

#[test]
fn a_floor_can_slide() {
    assert_ends_with("state.x = 0.5\nrates.x = '2.5 - floor(x)'\nrun.until = 9", &[("x", 3.0)], 1e-15);
}

#[test]
fn independent_switches_slide_at_once() {
    let text = "state = { x = 1, y = -0.5 }\nrates = { x = '0.2*t - sign(x)', y = '0.1*t - sign(y)' }\nrun.until = 12";
    assert_ends_with(text, &[("x", 4.9), ("y", 0.2)], 1e-13);
}

/// Filippov's example: the motion spirals in to the origin in finite time, and stays there.
#[test]
fn switches_that_spiral_in_slide_together() {
    for centre in [0, 1] {
        let text = format!(
            "state = {{ x = 2, y = 1.5 }}\ndefine = {{ a = 'sign(x - {centre})', b = 'sign(y - {centre})' }}
            rates = {{ x = '-a + 2*b', y = '-2*a - b' }}\nrun.until = 5"
        );
        assert_ends_with(&text, &[("x", centre.into()), ("y", centre.into())], 1e-14);
    }
}

#[test]
fn sliding_with_no_unique_answer_names_the_switches() {
    let text = "state = { x = 1, y = 2, z = 0 }\nrates = { x = '-sign(x)', y = '-sign(y)', z = 'sign(x)*sign(y)' }\nrun.until = 3";
    assert_fails_with(text, ErrorKind::Ambiguous, &["`x`", "`y`"]);
}

#[test]
fn sliding_on_a_circle_does_not_drift() {
    let text = "state = { x = 0.5, y = 0 }\ndefine.s = 'sign(x^2 + y^2 - 1)'\nrates = { x = '-y - s*x', y = 'x - s*y' }\nrun.until = 1000";
    assert_finishes(text, |integrator, slack| {
        // The drift is removed between steps, so this is the rounding error of one.
        assert_close(integrator["x"].hypot(integrator["y"]), 1.0, 5e-15 * slack);
        assert_close(integrator["x"], 1000f64.cos(), 1e-11 * slack);
        let most_steps = if slack == DOP853_SLACK { 20_000 } else { 2000 };
        assert!(integrator.steps() < most_steps, "{} steps", integrator.steps());
    });
}

/// The upper block drags the lower one along until they share a speed, and floor friction then stops both.
#[test]
fn stacked_blocks_stick_to_each_other_and_to_the_floor() {
    let text = "state = { u = 3, v = 0, x = 0 }\nrun.until = 9
        rates = { u = '-sign(u - v)', v = 'sign(u - v) - 0.5*sign(v)', x = 'v' }";
    assert_ends_with(text, &[("u", 0.0), ("v", 0.0), ("x", 3.0)], 1e-14);
}

/// Each half swing of this twisting controller shrinks by a fixed ratio.
#[test]
fn accumulating_switches_are_zeno() {
    let text = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = '-2*sign(x) - sign(v)' }\nrun.until = 20";
    for_each_run(text, |integrator, outcome, slack| {
        assert!(matches!(outcome, Ok(Outcome::Zeno(_))), "{outcome:?}");
        assert_close(integrator.time(), 2f64.sqrt() * (4.0 / 3.0) / (1.0 - 3f64.powf(-0.5)), 1e-12 * slack);
    });
}

#[test]
fn changes_are_logged_apart_from_events() {
    assert_finishes("state.x = 0.75\nrates.x = '0.5*t - sign(x)'\nrun.until = 3", |integrator, slack| {
        assert!(integrator.log().is_empty());
        let changes: Vec<_> = integrator.log().changes().collect();
        let kinds: Vec<_> = changes.iter().map(|change| (change.kind(), change.name())).collect();
        assert_eq!(
            kinds,
            [(ChangeKind::Switched, "x"), (ChangeKind::SlidingBegan, "x"), (ChangeKind::SlidingEnded, "x")]
        );
        assert_close(changes[1].time(), 1.0, 1e-15 * slack);
        assert_close(changes[2].time(), 2.0, 1e-13 * slack);
    });
}

#[test]
fn a_stuck_block_is_freed_when_friction_is_switched_off() {
    let text = "state = { v = 0, mu = 2 }\nrates = { v = '1 - mu*sign(v)', mu = 0 }\nrun.until = 3
        event = [{ name = 'oil', at = [1], set.mu = 0 }]";
    assert_ends_with(text, &[("v", 2.0)], 1e-15);
}

#[test]
fn a_switch_on_one_side_of_a_slide_is_found() {
    assert_ends_with("state.x = 0\nrates.x = 'if(x < 1 and t < 5, 1, -1)'\nrun.until = 7", &[("x", -1.0)], 1e-14);
    assert_ends_with("state.x = 0\nrates.x = 'if(x < 1, 1, if(t > 5, 1, -1))'\nrun.until = 7", &[("x", 3.0)], 1e-14);
    assert_ends_with("state.x = 0\nrates.x = 'if(x < 1, 4.5 - floor(t), -1)'\nrun.until = 7", &[("x", -1.0)], 1e-14);
}

/// On the slide the rate mixes -1 and 1/2 one to two, whatever the limits cut off.
#[test]
fn a_limit_on_a_relay_holds_on_both_sides_of_a_slide() {
    let text = "state = { x = 1, y = 0 }\nrun.until = 4
        rates = { x = 'clamp(sin(t) - 3*sign(x), -1, 0.5)', y = 'sign(x)' }";
    assert_ends_with(text, &[("x", 0.0), ("y", 0.0)], 1e-14);
    let text = "state = { x = 0, y = 0 }\nrates = { x = '-sign(x) + 0.5', y = 'max(sign(x) + t, 0)' }\nrun.until = 2";
    assert_ends_with(text, &[("y", 0.75 * 4.0 + 0.25 * 0.5)], 1e-14);
}

#[test]
fn a_floor_that_jumps_across_a_slide_is_refused() {
    let text = "state = { x = 0, y = 0 }\nrates = { x = '0.5 - sign(x)', y = 'floor(2*sign(x) + t)' }\nrun.until = 2";
    assert_fails_with(text, ErrorKind::Ambiguous, &["jumps across a slide"]);
}

/// The slide at 3 begins at t = 1/3 and has the weight 3/4.
#[test]
fn switches_that_coincide_share_a_weight() {
    for (other, below, above) in [("floor(x)", 2.0, 3.0), ("sign(9 - x^2)", 1.0, -1.0), ("sign(log(x/3))", -1.0, 1.0)] {
        let text = format!(
            "state = {{ x = 2.5, y = 0 }}\nrates = {{ x = '0.5 - sign(x - 3)', y = '{other}' }}\nrun.until = 1"
        );
        assert_ends_with(&text, &[("y", below / 3.0 + (0.75 * above + 0.25 * below) * 2.0 / 3.0)], 1e-14);
    }
    assert_ends_with("state.x = 1\nrates.x = 'if(x > 0, -1, floor(x) + 0.5)'\nrun.until = 2", &[("x", -0.5)], 1e-14);
}

#[test]
fn a_switch_that_only_touches_a_slide_parts_from_it() {
    let text = "state = { x = 0, y = 0 }\nrates = { x = '0.5 - sign(x)', y = 'sign(x - t^2)' }\nrun.until = 2";
    assert_ends_with(text, &[("y", -2.0)], 1e-14);
}

#[test]
fn a_slide_whose_sides_come_to_agree_leaves_that_way() {
    let text = "state.x = 1\nrates.x = 'if(x < 0, if(t < 2, 1, -2), -sign(x))'\nrun.until = 3";
    assert_ends_with(text, &[("x", -2.0)], 1e-14);
}
