//! The rules of events and timers, beyond those in the cases.

use std::f64::consts::PI;

use carom::{ErrorKind, ModelFile, Outcome};

use crate::support::{
    assert_close, assert_ends_with, assert_failed, assert_fails_with, assert_finished, finished_by_dop853,
    on_every_backend,
};

const OSCILLATOR: &str = "state = { x = 0, v = 1, n = 0 }\nrates = { x = 'v', v = '-x', n = 0 }\n";

#[track_caller]
fn assert_fires(text: &str, times: &[f64], tolerance: f64) {
    on_every_backend(text, |integrator, outcome| {
        assert_eq!(outcome.unwrap(), Outcome::Finished);
        integrator.log().assert_fired("e", times.iter().copied(), tolerance);
    });
}

#[track_caller]
fn assert_zeno(text: &str, names: &[&str], limit: f64, tolerance: f64) {
    on_every_backend(text, |integrator, outcome| {
        let Outcome::Zeno(zeno) = outcome.unwrap() else { panic!("no Zeno, and {integrator:?}") };
        assert_eq!(zeno.names(), names);
        assert_close(integrator.time(), limit, tolerance);
        assert!(matches!(integrator.clone().run(2.0 * limit), Ok(Outcome::Zeno(_))), "it must not go on");
    });
}

#[test]
fn an_exact_tangency_stays_a_touch_through_a_long_run() {
    assert_fires(&format!("{OSCILLATOR}run.until = 2000\nevent = [{{ name = 'e', zero = 'x - 1' }}]"), &[], 0.0);
}

#[test]
fn a_function_that_is_zero_to_rounding_never_fires() {
    assert_fires(&format!("{OSCILLATOR}run.until = 200\nevent = [{{ name = 'e', zero = 'x^2 + v^2 - 1' }}]"), &[], 0.0);
}

#[test]
fn a_switch_inside_the_function_fires_it() {
    let text = format!("{OSCILLATOR}run.until = 7\nevent = [{{ name = 'e', zero = 'if(x > 0.5, 1, -1)' }}]");
    assert_fires(&text, &[PI / 6.0, 5.0 * PI / 6.0, 13.0 * PI / 6.0], 1e-14);
    let text = format!("{OSCILLATOR}run.until = 7\nevent = [{{ name = 'e', zero = 'sign(x)' }}]");
    assert_fires(&text, &[PI, 2.0 * PI], 1e-14);
    let text = format!("{OSCILLATOR}run.until = 4\nevent = [{{ name = 'e', zero = 'floor(t) - 2.5' }}]");
    assert_fires(&text, &[3.0], 1e-15);
}

#[test]
fn a_kink_on_zero_is_a_touch() {
    assert_fires(&format!("{OSCILLATOR}run.until = 20\nevent = [{{ name = 'e', zero = 'abs(x - 0.3)' }}]"), &[], 0.0);
}

#[test]
fn a_function_that_pauses_on_zero_fires_when_it_leaves_on_the_far_side() {
    let text = format!("{OSCILLATOR}run.until = 4\nevent = [{{ name = 'e', zero = 'min(t - 1, 0) + max(t - 2, 0)' }}]");
    assert_fires(&text, &[2.0], 1e-14);
}

#[test]
fn being_set_onto_zero_is_no_crossing() {
    let text = "state.x = 3\nrates.x = -1\nrun.until = 2
        event = [{ name = 'drop', at = [1], set.x = 0 }, { name = 'e', zero = 'x' }]";
    assert_fires(text, &[], 0.0);
}

#[test]
fn which_events_fire_is_decided_before_any_runs() {
    let text = "state = { x = 0, n = 0 }\nrates = { x = 1, n = 0 }\nrun.until = 1.5\nevent = [
        { name = 'reset', zero = 'x - 1', set = { x = 0, n = 1 } },
        { name = 'tick', at = [1], set.n = '10*n' },
        { name = 'e', zero = '2*x - 2', if = 'n == 0', set.n = 'n + 5' }]";
    assert_ends_with(text, &[("n", 15.0), ("x", 0.5)], 1e-15);
}

#[test]
fn a_cooldown_hides_firings() {
    let text = format!("{OSCILLATOR}run.until = 16\nevent = [{{ name = 'e', zero = 'x', cooldown = 4 }}]");
    assert_fires(&text, &[PI, 3.0 * PI, 5.0 * PI], 1e-14);
}

#[test]
fn timers_run_backward_and_skip_the_start() {
    let text = format!("{OSCILLATOR}run = {{ from = 1, until = -0.5 }}\nevent = [{{ name = 'e', every = 0.5 }}]");
    assert_fires(&text, &[0.5, 0.0, -0.5], 0.0);
    let text =
        format!("{OSCILLATOR}run = {{ from = 1, until = -2 }}\nevent = [{{ name = 'e', at = [-1, 3, 1, 0.25] }}]");
    assert_fires(&text, &[0.25, -1.0], 0.0);
}

#[test]
fn a_timer_within_rounding_of_the_end_fires() {
    let text = format!("{OSCILLATOR}run.until = 0.3\nevent = [{{ name = 'e', every = 0.1 }}]");
    assert_fires(&text, &[0.1, 0.2, 0.3], 0.0);
}

#[test]
fn an_imprecise_root_does_not_move_a_precise_one() {
    let text = "state.y = -0.343\nrates.y = '3*(t - 0.7)^2'\nrun.until = 2
        event = [{ name = 'flat', zero = 'y' }, { name = 'e', zero = '(t - 0.699999)*(t - 0.700001)' }]";
    on_every_backend(text, |integrator, outcome| {
        assert_finished(integrator, outcome);
        integrator.log().assert_fired("e", [0.699999, 0.700001], 1e-9);
        integrator.log().assert_fired("flat", [0.7], 1e-4);
    });
}

#[test]
fn bounces_accumulate_on_a_floor_at_any_height() {
    for (height, e) in [(0.0, 0.01), (1.0, 0.01), (1.0, 0.5), (-3.0, 0.95), (100.0, 0.8)] {
        let text = format!(
            "state = {{ y = {}, v = 0 }}\nrates = {{ y = 'v', v = -2 }}\nrun.until = 100
            event = [{{ name = 'e', zero = 'y - {height}', set.v = '-{e}*v' }}]",
            height + 1.0
        );
        assert_zeno(&text, &["e"], (1.0 + e) / (1.0 - e), 1e-5);
    }
}

#[test]
fn bounces_with_drag_accumulate() {
    let text = "state = { y = 2, v = 0 }\nrates = { y = 'v', v = '-2 - 1e-9*v*abs(v)' }\nrun.until = 100
        event = [{ name = 'e', zero = 'y - 1', direction = 'falling', set.v = '-0.5*v' }]";
    assert_zeno(text, &["e"], 3.0, 1e-5);
}

/// One hose refills whichever tank has run dry, more slowly than the two drain.
#[test]
fn two_events_accumulate_together() {
    for level in [0, 1] {
        let text = format!(
            "state = {{ a = {0}, b = {0}, hose = 0 }}\nrates = {{ a = '0.75*(1 - hose) - 0.5', b = '0.75*hose - 0.5', hose = 0 }}
            run.until = 20\nevent = [{{ name = 'a', zero = 'a - {level}', direction = 'falling', set.hose = 0 }},
                {{ name = 'b', zero = 'b - {level}', direction = 'falling', set.hose = 1 }}]",
            level + 1
        );
        assert_zeno(&text, &["a", "b"], 8.0, 1e-11);
    }
}

#[test]
fn fast_switching_is_no_zeno() {
    let text = "state = { x = 0, u = 1 }\nrates = { x = 'u', u = 0 }\nrun = { from = 1e6, until = 1000000.00001 }
        event = [{ name = 'e', zero = 'x*u - 1e-9', direction = 'rising', set.u = '-u' }]";
    on_every_backend(text, |integrator, outcome| {
        assert_eq!(outcome.unwrap(), Outcome::Finished);
        assert_eq!(integrator.count("e"), 5000);
    });
}

#[test]
fn poles_fail_the_run_and_are_named() {
    for (start, function) in
        [(0, "tan(t) + 1e3"), (0, "1/(t - 1.3)"), (0, "log(1.3 - x) - 9"), (1000, "1/(x - 1001.3)")]
    {
        let text =
            format!("state.x = {start}\nrates.x = 1\nrun.until = 3\nevent = [{{ name = 'e', zero = '{function}' }}]");
        assert_fails_with(&text, ErrorKind::Singular, &["`e`"]);
    }
    for rate in ["1/(1.3 - t)", "x^2", "exp(x)", "-1/x", "sqrt(1.3 - t)", "1/(t - 1)^2", "log(1.3 - t)"] {
        assert_fails_with(&format!("state.x = 1\nrates.x = '{rate}'\nrun.until = 3"), ErrorKind::Singular, &["`x`"]);
    }
}

#[test]
fn overflow_fails_the_run() {
    assert_fails_with("state.x = 1\nrates.x = 'x'\nrun.until = 1000", ErrorKind::Singular, &["`x`"]);
    assert_fails_with("state.x = 1\nrates.x = 1e300\nrun.until = 1e10", ErrorKind::Singular, &["`x`"]);
}

#[test]
fn an_undefined_assignment_fails_the_run() {
    let text = format!("{OSCILLATOR}run.until = 7\nevent = [{{ name = 'e', zero = 'v', set.n = 'sqrt(-x)' }}]");
    assert_fails_with(&text, ErrorKind::Singular, &["`e`", "`n`"]);
}

#[test]
fn a_state_that_falls_to_zero_and_turns_only_touches() {
    let swing = "state = { x = 2, v = 0 }\nrates = { x = 'v', v = '1 - x' }\nrun.until = 2000\n";
    assert_fires(&format!("{swing}event = [{{ name = 'e', zero = 'x' }}]"), &[], 0.0);
    for gap in ["x", "2 - x"] {
        let surface = format!("surface = [{{ name = 'e', gap = '{gap}', position = ['x'], velocity = ['v'] }}]");
        assert_fires(&format!("{swing}{surface}"), &[], 0.0);
    }
}

#[test]
fn a_graze_just_beyond_rounding_fires_twice() {
    let half_width = 2e-13_f64.sqrt();
    let times: Vec<f64> = [0.5, 2.5, 4.5].iter().flat_map(|k| [k * PI - half_width, k * PI + half_width]).collect();
    assert_fires(
        &format!("{OSCILLATOR}run.until = 20\nevent = [{{ name = 'e', zero = 'x - 1 + 1e-13' }}]"),
        &times,
        2e-8,
    );
}

#[test]
fn roots_of_a_product_are_as_sharp_as_its_factors() {
    let text =
        |zero: &str| format!("state.x = 0\nrates.x = 1\nrun.until = 4\nevent = [{{ name = 'e', zero = '{zero}' }}]");
    for (zero, times) in [
        ("(t - 1)*(t - 1.00000001)", &[1.0, 1.00000001][..]),
        ("(x - 1)*(x - 1.00001)*(x - 1.00002)", &[1.0, 1.00001, 1.00002]),
    ] {
        assert_fires(&text(zero), times, 1e-15);
        finished_by_dop853(&text(zero)).log().assert_fired("e", times.iter().copied(), 1e-14);
    }
    assert_fires(&text("sin(t)^3"), &[PI], 1e-11);
    assert_fires(&text("(x - 0.7)^7"), &[0.7], 1e-11);
    assert_fires(&text("(x - 0.7)^4"), &[], 0.0);
}

#[test]
fn a_level_that_is_only_approached_never_fires() {
    for (start, level) in [(0, 1), (1, 0)] {
        let text = format!(
            "state.x = {start}\nrates.x = '{level} - x'\nrun.until = 2000\nevent = [{{ name = 'e', zero = 'x - {level}' }}]"
        );
        assert_fires(&text, &[], 0.0);
        assert_eq!(finished_by_dop853(&text).count("e"), 0);
    }
}

#[test]
fn events_that_accumulate_slowly_are_zeno_too() {
    let text = "state = { x = 0, n = 1 }\nrates = { x = 1, n = 0 }
        event = [{ name = 'e', zero = 'x - 1/n^2', set = { x = 0, n = 'n + 1' } }]";
    let mut run = carom::ModelFile::parse(text).unwrap().compile().unwrap();
    let outcome = run.run(2.0).unwrap();
    assert_eq!(run.describe(&outcome), "ended at the accumulation of `e`");
    assert_close(run.time(), PI * PI / 6.0, 1e-5);
}

/// The intervals between Galperin's collisions shrink like `1/n²` for long, and then grow again.
#[test]
fn a_crowd_of_events_that_thins_out_is_no_zeno() {
    let text = "state = { a = 1, b = 2, u = 0, v = -1 }\nrates = { a = 'u', b = 'v', u = 0, v = 0 }\nsurface = [
        { name = 'wall', gap = 'a', position = ['a'], velocity = ['u'] },
        { name = 'pair', gap = 'b - a', position = ['a', 'b'], velocity = ['u', 'v'], mass = [1, 1e12] }]";
    let mut run = carom::ModelFile::parse(text).unwrap().compile().unwrap();
    assert_eq!(run.run(1e3).unwrap(), Outcome::Finished);
    assert_eq!(run.count("wall") + run.count("pair"), 3_141_592);
}

#[test]
fn an_event_at_a_switch_fires_once_also_at_the_end() {
    for rate in ["floor(t)", "if(t < 4, 1, 2)", "if(t < 4, 1, sqrt(1 + x))", "if(t > 4, sqrt(t - 4), 1)"] {
        for until in [4, 5] {
            let text = format!(
                "state.x = 0\nrates.x = '{rate}'\nrun.until = {until}\nevent = [{{ name = 'e', zero = 't - 4' }}]"
            );
            assert_fires(&text, &[4.0], 0.0);
            finished_by_dop853(&text).log().assert_fired("e", [4.0], 1e-14);
        }
    }
}

#[test]
fn a_function_that_a_slide_or_a_contact_holds_on_zero_never_fires() {
    let slide = "state.x = 1\nrates.x = '-2*sign(x - cos(t))'\nevent = [{ name = 'e', zero = 'cos(t) - x' }]";
    let contact = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = -2 }\nevent = [{ name = 'e', zero = 'x - cos(t)' }]
        surface = [{ name = 's', gap = 'x - cos(t)', position = 'x', velocity = 'v' }]";
    for text in [slide, contact].map(|text| format!("{text}\nrun.until = 50")) {
        assert_fires(&text, &[], 0.0);
        assert_eq!(finished_by_dop853(&text).count("e"), 0);
    }
}

#[test]
fn a_period_below_the_resolution_of_the_time_does_not_stop_in_silence() {
    let text = "params.period = 1\nstate.x = 0\nrates.x = 1\nevent = [{ name = 'tick', every = 'period' }]";
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap();
    run.run(2.5).unwrap();
    run.set_param("period", 1e-20).unwrap();
    let outcome = run.run(5.0);
    assert_failed(&run, outcome, ErrorKind::Invalid, &["the period of `tick` must be at least"]);
}
