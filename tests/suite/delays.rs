//! Delays, offsets, firings at the start, and events that a callback schedules.

use carom::nalgebra::Vector1;
use carom::{ClosureEvent, ClosureModel, ErrorKind, Event, Model, ModelFile, Outcome, Surface};

use crate::support::assert_close;
use crate::support::both_methods::{assert_fails_with, assert_finishes, for_each_run};

fn with_event(keys: &str) -> String {
    format!("state.x = 0\nrates.x = 1\nrun = {{ from = 10, until = 15 }}\nevent = [{{ name = 'e', {keys} }}]")
}

#[test]
fn timers_and_delays_fire_at_their_times() {
    for (keys, times) in [
        ("every = 2, at_start = true", &[10.0, 12.0, 14.0][..]),
        ("every = 2, offset = 0", &[12.0, 14.0]),
        ("every = 2, offset = 0.5, at_start = true", &[10.5, 12.5, 14.5]),
        ("every = 2, offset = -3", &[11.0, 13.0, 15.0]),
        ("every = 1.9, offset = -5.7, at_start = true", &[10.0, 11.9, 13.8]),
        ("every = 1.9, offset = -5.7", &[11.9, 13.8]),
        ("every = 1, offset = 3.5", &[13.5, 14.5]),
        ("at = [9, 10, 11], at_start = true", &[10.0, 11.0]),
        ("every = 1, after = 2.5", &[13.5, 14.5]),
        ("every = 1, after = '4 - x', if = 'x < 3.5'", &[14.0, 14.0, 14.0]),
        ("every = 1, after = 0.25, cooldown = 1.9", &[11.25, 13.25]),
        ("every = 1.1, cooldown = 1.1", &[11.1, 12.2, 13.3, 14.4]),
        ("zero = 'x - 1', after = 4", &[15.0]),
        ("zero = 'x - 1', after = 1e308", &[]),
        ("becomes = 'x >= 1', after = 1, set.x = 0", &[12.0, 14.0]),
    ] {
        println!("{keys}");
        assert_finishes(&with_event(keys), |run, _| run.log().assert_fired("e", times.iter().copied(), 1e-13));
    }
}

#[test]
fn the_stop_condition_and_the_assignments_see_the_end_of_the_delay() {
    assert_finishes(&with_event("zero = 'x - 1', after = 2, stop = 'x - 1 <= 0', set.x = '10*x'"), |run, _| {
        assert_close(run["x"], 32.0, 1e-12);
    });
    for_each_run(&with_event("zero = 'x - 1', after = 2, stop = 'x > 2'"), |run, outcome, _| {
        assert!(matches!(outcome, Ok(Outcome::Stopped(_))));
        assert_close(run.time(), 13.0, 1e-13);
    });
}

#[test]
fn a_bad_delay_fails_the_run_at_its_trigger() {
    assert_fails_with(&with_event("at = 12, after = '1 - x'"), ErrorKind::Invalid, &["delay of `e` is negative", "12"]);
    assert_fails_with(&with_event("at = 12, after = 'sqrt(-x)'"), ErrorKind::Singular, &["delay of `e` is undefined"]);
}

#[test]
fn keys_that_do_not_fit_are_refused_at_their_place() {
    for (keys, words) in [
        ("at = 11, offset = 1", "only shifts the times of `every`"),
        ("zero = 'x', at_start = true", "nothing crosses zero at the start"),
        ("becomes = 'x > 1', direction = 'rising'", "has no `direction`"),
        ("becomes = 'x - 1'", "expected a condition"),
        ("becomes = 'x > 1', zero = 'x'", "only one of"),
        ("every = 1, offset = 'x'", "not on states"),
        ("every = 1, offset = 1e300", "offset of `e`"),
        ("every = 1, at_start = 1", "true or false"),
    ] {
        let error = ModelFile::parse(&with_event(keys)).and_then(|file| file.compile()).unwrap_err().to_string();
        assert!(error.starts_with("line 4") && error.contains(words), "{error}");
    }
}

#[test]
fn a_firing_at_the_start_follows_params_and_may_mend_the_initial_state() {
    let text = "params.first = 5\nstate = { x = 0, y = 0 }\nrates = { x = 0, y = 'if(t < 9, 1/x, 0)' }
    event = [{ name = 'e', at = 'first', at_start = true, set.x = 2 }]";
    let mut run = ModelFile::parse(text).unwrap().compile().unwrap();
    run.set_param("first", 0.0).unwrap();
    run.run(1.0).unwrap();
    assert_eq!((run["y"], run.warnings()), (0.5, vec![]));
}

#[test]
fn any_number_of_delays_may_end_together() {
    let mut model = Model::new();
    let count = model.state("count", 0.0);
    model.rate(count, 0.0);
    model.add("e", Event::every(1.0).after(20_000.5 - carom::math::time()).set(count, count + 1.0));
    let mut run = model.compile().unwrap();
    run.run(20_000.75).unwrap();
    assert_eq!(run[count], 20_000.0);
}

#[test]
fn a_backward_run_delays_backward_and_turning_drops_what_is_pending() {
    let mut run = ModelFile::parse(&with_event("zero = 'x + 1', after = 2")).unwrap().compile().unwrap();
    run.record_events();
    run.run(6.0).unwrap();
    run.run(10.0).unwrap();
    run.run(9.5).unwrap();
    run.run(15.0).unwrap();
    run.log().assert_fired("e", [7.0], 1e-14);
}

#[test]
fn scheduling_is_checked_and_survives_a_checkpoint() {
    let mut model = Model::new();
    let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
    model.rate(y, v);
    model.rate(v, 0.0);
    let (bell, floor) = (model.add("bell", Event::scheduled()), model.add("floor", Surface::new(y, [y], [v])));
    let mut first = model.compile().unwrap();
    [3.0, 0.0, 2.0].into_iter().for_each(|time| first.schedule(bell, time).unwrap());
    first.run(1.0).unwrap();
    for (event, time, words) in [(bell, 0.5, "passed"), (bell, f64::NAN, "finite"), (floor, 2.0, "surface")] {
        assert!(first.schedule(event, time).unwrap_err().to_string().contains(words));
    }
    let mut second = model.compile().unwrap();
    second.restore(&first.checkpoint()).unwrap();
    second.record_events();
    second.run(5.0).unwrap();
    second.log().assert_fired(bell, [2.0, 3.0], 0.0);
    assert_eq!(second.count(bell), 3);

    second.schedule(bell, 6.0).unwrap();
    let endless = second.run_with(7.0, |hit| hit.schedule(bell, hit.time())).unwrap_err();
    assert!(endless.to_string().contains("cascade of `bell`"), "{endless}");
}

#[test]
fn closures_have_the_same_timing() {
    type State = Vector1<f64>;
    let mut model = ClosureModel::new(State::new(0.0), |_, _, dy| dy[0] = 1.0);
    model.add("shifted", ClosureEvent::every(2.0).offset(0.5));
    model.add("first", ClosureEvent::at([0.0]).at_start());
    model.add(
        "late",
        ClosureEvent::rising(|_, y: &State| y[0] - 1.0).after(|_, y| 2.0 * y[0]).apply(|_, y| y[0] *= 2.0),
    );
    model.add("echo", ClosureEvent::scheduled());
    let mut run = model.compile().unwrap();
    run.record_events();
    run.run_with(5.0, |hit| {
        if hit.is("late") {
            hit.schedule("echo", hit.time() + 1.0)
        }
    })
    .unwrap();
    for (event, times) in [("shifted", &[0.5, 2.5, 4.5][..]), ("first", &[0.0]), ("late", &[3.0]), ("echo", &[4.0])] {
        run.log().assert_fired(event, times.iter().copied(), 1e-13);
    }
    assert_close(run.state()[0], 8.0, 1e-13);
}
