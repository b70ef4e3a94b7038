//! The assertions for users' tests pass and fail where they should.

use std::panic::{AssertUnwindSafe, catch_unwind};

use carom::{Event, Integrator, Model};

/// `x = sin(t)` to t = 7, and a stock that is refilled at t = 5.
fn swing() -> Integrator {
    let mut model = Model::new();
    let [x, v, n] = model.states([("x", 0.0), ("v", 1.0), ("n", 0.0)]);
    model.rate(x, v);
    model.rate(v, -x);
    model.rate(n, -1.0);
    model.output("energy", x * x + v * v);
    model.add("top", Event::falling(v));
    model.add("bottom", Event::rising(v));
    model.add("refill", Event::at([5.0]).set(n, 0.5));
    model.add("escape", Event::rising(x - 2.0));
    let mut run = model.compile().unwrap();
    run.record();
    run.run(7.0).unwrap();
    run
}

#[track_caller]
fn fails_with(words: &str, assertion: impl FnOnce()) {
    let message = *catch_unwind(AssertUnwindSafe(assertion)).unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains(words), "{message}");
}

#[test]
fn an_order_counts_only_the_events_that_it_names() {
    let run = swing();
    run.log().assert_order(["top", "bottom", "refill"]);
    run.log().assert_order(["top", "refill"]);
    fails_with("is `top` at t = 1.570796", || run.log().assert_order(["bottom", "top"]));
    fails_with("is missing, expected `top`", || run.log().assert_order(["top", "bottom", "top"]));
    fails_with("tpo", || run.log().assert_order(["tpo"]));
}

#[test]
fn an_event_that_must_not_fire_needs_a_log() {
    let mut run = swing();
    run.log().assert_never_fired("escape");
    fails_with("at 5.0, not expected", || run.log().assert_never_fired("refill"));
    run.clear_records();
    run.log().assert_never_fired("refill");

    let mut model = Model::new();
    let x = model.state("x", 0.0);
    model.rate(x, 1.0);
    model.add("full", Event::rising(x - 1.0));
    fails_with("no events were recorded", || model.compile().unwrap().log().assert_never_fired("full"));
    fails_with("record", || model.compile().unwrap().trajectory().assert_within("x", 0.0..));
}

#[test]
fn a_bound_is_checked_at_peaks_within_steps_and_on_both_sides_of_a_jump() {
    let run = swing();
    let path = run.trajectory();
    path.assert_within("x", -1.0 - 1e-14..=1.0 + 1e-14);
    path.assert_within("energy", 1.0 - 1e-14..1.0 + 1e-14);
    fails_with("at t = 1.5707", || path.assert_within("x", ..1.0 - 1e-13));
    fails_with("at t = 3.1415", || path.assert_within("v", -1.0 + 1e-13..));
    fails_with("at t = 5.0", || path.assert_within("n", -5.0 + 1e-9..));
    fails_with("`n` is 0.5 at t = 5.0", || path.assert_within("n", ..0.5));
}
