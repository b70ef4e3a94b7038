//! Events that fire when a condition turns true.

use std::f64::consts::{PI, TAU};

use carom::math::{sin, time};
use carom::{Bodies, Body, ErrorKind, Event, Integrator, Method, Model, ModelFile, Outcome, Settings, WarningKind};

use crate::support::both_methods::{assert_fails_with, assert_finishes, for_each_run};
use crate::support::{assert_close, draws};

/// A model with one event for each condition, named after it.
fn watching(model: &str, conditions: &[(&str, &[f64])]) {
    let events = conditions.iter().map(|(it, _)| format!("[[event]]\nname = '{it}'\nbecomes = '{it}'\n"));
    assert_finishes(&format!("{model}\n{}", String::from_iter(events)), |run, slack| {
        for &(condition, times) in conditions {
            run.log().assert_fired(condition, times.iter().copied(), 1e-13 * slack);
        }
        assert_eq!(run.warnings(), []);
    });
}

fn order(run: &Integrator) -> String {
    Vec::from_iter(run.log().iter().map(|firing| format!("{}@{}", firing.name(), firing.time()))).join(" ")
}

#[test]
fn every_comparison_fires_where_it_is_passed() {
    let [up, down] = [PI / 6.0, 5.0 * PI / 6.0];
    watching(
        "state.x = 0\nrates.x = 'cos(t)'\nrun.until = 7",
        &[
            ("x > 0.5", &[up, up + TAU]),
            ("x >= 0.5", &[up, up + TAU]),
            ("x < 0.5", &[down]),
            ("2*x <= 1", &[down]),
            ("x == 0.5", &[up, down, up + TAU]),
            ("x != 0.5", &[up, down, up + TAU]),
            ("x == 0.5 and cos(t) < 0", &[down]),
            ("x > 0.5 or t > 2", &[up]),
            ("x > 0", &[0.0, TAU]),
            ("x >= 0", &[TAU]),
            ("x > 1.5", &[]),
            ("floor(t) == 3", &[3.0]),
            ("t >= 7", &[7.0]),
        ],
    );
}

#[test]
fn on_a_threshold_only_the_comparisons_with_equality_hold() {
    let rests: [(&str, &[f64]); 5] =
        [("x >= 1", &[1.0]), ("x == 1", &[1.0]), ("x > 1", &[3.0]), ("x <= 1", &[]), ("x != 1", &[3.0])];
    for rate in ["if(t < 1 or t > 3, 1, 0)", "if(x < 1 or t > 3, 1, -2)", "if(x < 1 or t > 3, 1, 0)"] {
        watching(&format!("state.x = 0\nrates.x = '{rate}'\nrun.until = 4"), &rests);
    }
    watching("state.x = 0\nrates.x = 1\nrun.until = 4", &[("min(x, 1) >= 1", &[1.0]), ("min(x, 1) > 1", &[])]);
}

#[test]
fn a_bounce_touches_its_floor_and_never_goes_below() {
    watching(
        "state = { y = 1, v = 0 }\nrates = { y = 'v', v = -2 }\nrun.until = 2.6
        surface = [{ name = 'floor', gap = 'y', position = ['y'], velocity = ['v'], restitution = 0.5 }]",
        &[
            ("y < 0", &[]),
            ("y <= 0", &[1.0, 2.0, 2.5]),
            ("y <= 0 and v < 0", &[1.0, 2.0, 2.5]),
            ("v > 0", &[1.0, 2.0, 2.5]),
        ],
    );
}

#[test]
fn a_body_that_settles_or_rests_on_a_surface_is_never_behind_it() {
    let floor = "surface = [{ name = 'floor', gap = 'y - 1', position = ['y'], velocity = ['v'], restitution = 0.5 }]";
    let dropped = format!("state = {{ y = 2, v = 0 }}\nrates = {{ y = 'v', v = -9.81 }}\nrun.until = 8\n{floor}");
    watching(&dropped, &[("y < 1", &[]), ("y^2 < 1", &[])]);
    assert_finishes(&format!("{dropped}\nevent = [{{ name = 'rest', becomes = 'y <= 1 and v == 0' }}]"), |run, _| {
        assert_eq!(run.count("rest"), 1)
    });
    let lifted =
        format!("state = {{ y = 1, v = 0 }}\nrates = {{ y = 'v', v = 'if(t < 2, -1, 1)' }}\nrun.until = 3\n{floor}");
    watching(&lifted, &[("y < 1", &[]), ("y != 1", &[2.0])]);
}

#[test]
fn a_function_that_jumps_onto_its_threshold_is_on_it() {
    let whole: &[f64] = &[1.0, 2.0, 3.0];
    watching(
        "state.x = 0\nrates.x = 1\nrun.until = 3.5\ntables.peak = { x = [0, 1, 2], y = [0, 5, 0], interpolation = 'pchip' }",
        &[
            ("mod(x, 1) == 0", whole),
            ("mod(t, 1) == 0", whole),
            ("mod(x, 1) <= 0", whole),
            ("mod(t, 1) < 0", &[]),
            ("x == floor(x)", whole),
            ("x == ceil(x)", whole),
            ("x > 2", &[2.0]),
            ("peak(t) >= 5", &[1.0]),
        ],
    );
}

#[test]
fn a_condition_never_sees_a_state_that_does_not_last() {
    // At t = 2 one part turns true, and the other false.
    watching(
        "state.x = 0\nrates.x = 1\nrun.until = 4",
        &[("t >= 2 and x + if(t >= 2, -10, 0) > 1", &[]), ("t >= 2 and x + if(t >= 2, 10, 0) > 5", &[2.0])],
    );
}

#[test]
fn looking_on_changes_neither_the_motion_nor_the_log_of_changes() {
    let model = "state = { x = 2, v = 0 }\nrates = { x = 'v', v = '-x - 0.3*sign(v)' }\nrun.until = 20\n";
    let looking = format!("{model}event = [{{ name = 'e', becomes = 'v == 0 or x > 0.7' }}]");
    let [plain, watched] = [model, &looking].map(|text| {
        let mut run = ModelFile::parse(text).unwrap().compile().unwrap();
        run.record();
        run.run(20.0).unwrap();
        (run["x"], Vec::from_iter(run.log().changes().map(|change| (change.name().to_owned(), change.kind()))))
    });
    assert_close(watched.0, plain.0, 1e-14);
    assert_eq!(watched.1, plain.1);
}

#[test]
fn rounds_run_in_file_order_and_keep_what_was_true_for_a_moment() {
    let text = "state = { a = 0, b = 0, x = 0 }\nrates = { a = 0, b = 0, x = 1 }\nrun.until = 3
    event = [
        { name = 'third', becomes = 'b == 1 and x > 1' },
        { name = 'undo', becomes = 'a == 1', set = { a = 0, b = 1 } },
        { name = 'late', becomes = 'a == 1' },
        { name = 'first', becomes = 'x > 1', set.a = 1 },
        { name = 'crossing', zero = 'x - 1' },
        { name = 'timer', at = 1 },
        { name = 'no delay', at = 1, after = 0 },
    ]";
    assert_finishes(text, |run, _| {
        assert_eq!(order(run), "first@1 crossing@1 timer@1 undo@1 late@1 no delay@1 third@1")
    });
}

#[test]
fn a_condition_that_holds_at_the_start_fires_there_only_if_asked() {
    let text = "state.x = 0\nrates.x = -1\nrun.until = 1
    event = [
        { name = 'quiet', becomes = 'x < 1' },
        { name = 'asked', becomes = 'x >= 0', at_start = true },
        { name = 'false', becomes = 'x > 0', at_start = true },
        { name = 'timer', every = 5, at_start = true },
    ]";
    assert_finishes(text, |run, _| assert_eq!(order(run), "asked@0 timer@0"));
}

#[test]
fn in_its_own_conditions_a_threshold_is_exact() {
    let text = "state.x = 0\nrates.x = 'cos(t)'\nrun.until = 60
    event = [
        { name = 'a', becomes = 'x > 0.3', if = 'x == 0.3' },
        { name = 'b', becomes = 'x > 0.3 and t > 0', if = 'x > 0.3' },
        { name = 'c', becomes = 'x >= 0.3', if = 'x < 0.3' },
    ]";
    assert_finishes(text, |run, _| assert_eq!(["a", "b", "c"].map(|event| run.count(event)), [10, 10, 0]));
}

#[test]
fn a_condition_can_stop_the_run_where_the_equations_end() {
    for condition in ["h <= 0", "h < 0"] {
        let text = format!(
            "state.h = 1\nrates.h = '-1 - sqrt(max(h, 0))'\nrun.until = 5\nevent = [{{ name = 'empty', becomes = '{condition}', stop = true }}]"
        );
        for_each_run(&text, |run, outcome, _| {
            assert!(matches!(outcome, Ok(Outcome::Stopped(_))), "{outcome:?}");
            assert_close(run.time(), 2.0 - 4f64.ln(), 1e-10);
        });
    }
}

#[test]
fn a_long_cascade_runs_and_an_endless_one_fails_with_its_names() {
    let counter = |most: u32| {
        format!(
            "state = {{ n = 0, go = 0 }}\nrates = {{ n = 0, go = 0 }}\nrun.until = 2
            event = [
                {{ name = 'start', at = 1, set.go = 1 }},
                {{ name = 'tick', becomes = 'go == 1', set = {{ n = 'n + 1', go = 2 }} }},
                {{ name = 'tock', becomes = 'go == 2 and n < {most}', set.go = 1 }},
            ]"
        )
    };
    assert_finishes(&counter(5000), |run, _| assert_eq!(run["n"], 5000.0));
    assert_fails_with(&counter(u32::MAX), ErrorKind::Ambiguous, &["cascade of `tick` and `tock` never"]);
    let toggles =
        (0..4).map(|it| format!("[[event]]\nname = 'e{it}'\nbecomes = 'p == 1'\nat_start = true\nset.p = '1 - p'\n"));
    let doubling = format!("state.p = 1\nrates.p = 0\nrun.until = 1\n{}", String::from_iter(toggles));
    assert_fails_with(&doubling, ErrorKind::Ambiguous, &["`e0`", "`e3`"]);
}

#[test]
fn bounces_on_a_condition_accumulate_and_do_not_fall_through_in_silence() {
    for (condition, e) in
        ["y < 0", "y <= 0", "y == 0"].into_iter().flat_map(|it| [0.9, 0.5, 1e-3, 0.0].map(|e| (it, e)))
    {
        for floor in [0.0, 3.0] {
            let text = format!(
                "state = {{ z = {}, v = 0 }}\ndefine.y = 'z - {floor}'\nrates = {{ z = 'v', v = -2 }}\nrun.until = 30
                event = [{{ name = 'ground', becomes = '{condition}', set.v = '-{e}*v' }}]",
                floor + 1.0
            );
            for_each_run(&text, |run, outcome, _| match outcome.unwrap() {
                Outcome::Zeno(zeno) if e > 0.0 => {
                    assert_eq!(zeno.names(), ["ground"]);
                    assert_close(run.time(), (1.0 + e) / (1.0 - e), 1e-4);
                }
                other => {
                    assert_eq!((e, other), (0.0, Outcome::Finished), "{text}");
                    assert_eq!(Vec::from_iter(run.warnings().iter().map(|it| it.kind())), [WarningKind::PassedThrough]);
                }
            });
        }
    }
}

#[test]
fn a_relay_without_hysteresis_is_zeno_by_the_names_of_its_events() {
    let text = "state = { x = -1, u = 1 }\nrates = { x = 'u', u = 0 }\nrun.until = 3
    event = [{ name = 'off', becomes = 'x > 0', set.u = -1 }, { name = 'on', becomes = 'x < 0', set.u = 1 }]";
    for_each_run(text, |run, outcome, _| {
        assert!(matches!(&outcome, Ok(Outcome::Zeno(zeno)) if zeno.names() == ["off", "on"]), "{outcome:?}");
        assert_close(run.time(), 1.0, 1e-12);
    });
}

#[test]
fn an_undefined_condition_fails_the_run() {
    let text = "state.k = 1\nrates.k = 0\nrun.until = 3
    event = [{ name = 'flip', at = 1, set.k = -1 }, { name = 'check', becomes = 'sqrt(k) > 2' }]";
    assert_fails_with(text, ErrorKind::Singular, &["`check`", "undefined"]);
}

#[test]
fn callbacks_and_edits_between_runs_trigger_conditions() {
    let mut model = Model::new();
    let (x, limit) = (model.state("x", 0.0), model.param("limit", 5.0));
    model.rate(x, 0.0);
    model.add("tick", Event::at([1.0]));
    let alarm = model.add("alarm", Event::becomes(x.greater_than(limit)).set(x, 3.0));
    let mut run = model.compile().unwrap();
    run.record_events();
    run.run_with(2.0, |hit| {
        if hit.is("tick") {
            hit.set(x, 6.0)
        }
    })
    .unwrap();
    run.set_param(limit, 1.0).unwrap();
    run.run(3.0).unwrap();
    run.log().assert_fired(alarm, [1.0, 2.0], 0.0);
}

#[test]
fn each_body_has_its_own_conditions_and_delays() {
    let mut bodies = Bodies::<2>::new();
    let drag = bodies.variable("drag", 0.0);
    bodies.force(|body| body.velocity() * -body.get(drag));
    bodies.event("brake", |body| Event::becomes(body.position()[0].greater_than(2.0)).after(0.5).set(drag, 1.0));
    for speed in [1.0, 2.0] {
        bodies.add(Body::at([0.0, speed]).velocity([speed, 0.0]));
    }
    let mut run = bodies.compile().unwrap();
    run.run(50.0).unwrap();
    [3.5, 5.0].into_iter().enumerate().for_each(|(body, want)| assert_close(run.position(body)[0], want, 1e-14));
}

/// `sin(t)` with random steps added, against a threshold: the times follow from `asin`, step by step.
#[test]
fn a_condition_on_a_motion_with_random_jumps_fires_just_where_it_turns_true() {
    for seed in 0..draws() {
        let mut random = fastrand::Rng::with_seed(seed);
        let (threshold, period) = (random.f64() - 0.5, 0.5 + 3.0 * random.f64());
        let levels: Vec<f64> = [0.0].into_iter().chain((0..8).map(|_| 3.0 * random.f64() - 1.5)).collect();
        let mut model = Model::new();
        let [x, level] = model.states([("x", 0.0), ("level", 0.0)]);
        model.rate(x, sin(time() + 0.5 * PI));
        model.rate(level, 0.0);
        let mut want = Vec::new();
        for (index, &height) in levels.iter().enumerate() {
            let (from, to) = (index as f64 * period, (index + 1) as f64 * period);
            if index > 0 {
                model.add(format!("step {index}"), Event::at([from]).set(level, height));
                want.extend(
                    (from.sin() + levels[index - 1] < threshold && from.sin() + height > threshold).then_some(from),
                );
            }
            let crossings = (0..8).map(|turn| (threshold - height).asin() + TAU * f64::from(turn));
            want.extend(crossings.filter(|time| (from..to).contains(time)));
        }
        let sum = x + level;
        let over = model.add(
            "over",
            Event::becomes(if random.bool() { sum.greater_than(threshold) } else { sum.at_least(threshold) }),
        );
        let method = [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau][seed as usize % 4];
        let mut run = model.compile_with(Settings::new().method(method)).unwrap();
        run.record_events();
        run.run(9.0 * period).unwrap();
        run.log().assert_fired(over, want, 1e-8);
    }
}

/// The push reaches the limit of friction, which is 8, at t = 4.
#[test]
fn a_body_that_starts_on_a_floor_is_at_rest_before_a_condition_is_read() {
    let text = "state = { x = 0, y = 0, u = 0, v = 0 }\nrates = { x = 'u', y = 'v', u = 't^1.5', v = -16 }\nrun.until = 5
        surface = [{ name = 'floor', gap = 'y', position = ['x', 'y'], velocity = ['u', 'v'], restitution = 0.5, friction = 0.5 }]
        event = [{ name = 'moves', becomes = 'u > 0' }, { name = 'leaves', becomes = 'v != 0' }]";
    assert_finishes(text, |run, slack| {
        run.log().assert_fired("moves", [4.0], 1e-13 * slack);
        run.log().assert_never_fired("leaves");
    });
}
