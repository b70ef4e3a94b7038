//! Checkpoints, saved logs and trajectories, and their frozen formats.

use std::path::{Path, PathBuf};

use carom::nalgebra::Vector1;
use carom::{
    Budget, Checkpoint, ClosureModel, ErrorKind, Event, EventLog, Integrable, Integrator, Method, Model, ModelFile,
    Next, Outcome, Settings, Trajectory,
};
use serde_json::{Value, json};

use crate::support::assert_close;

const METHODS: [Method; 4] = [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau];

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn recorded_model() -> Integrator {
    ModelFile::load(sample("formats/recorded-v1.toml")).unwrap().model().compile().unwrap()
}

fn as_json(run: &Integrator<impl Integrable>) -> String {
    serde_json::to_string(&run.checkpoint()).unwrap()
}

/// Goes through two runs side by side, pausing at each hit and at random times. One is restored at each pause into a
/// new integrator. They must agree in every hit, and in everything that a checkpoint holds.
fn assert_restoring_changes_nothing<D: Integrable>(name: &str, new: impl Fn() -> Integrator<D>, end: f64) {
    let (mut whole, mut restored) = (new(), new());
    let (mut random, start) = (fastrand::Rng::with_seed(3), whole.time());
    let mut shares: Vec<f64> = (0..12).map(|_| random.f64()).collect();
    shares.sort_by(f64::total_cmp);
    for until in shares.into_iter().map(|share| start + share * (end - start)).chain([end]) {
        loop {
            let saved = as_json(&restored);
            assert_eq!(saved, as_json(&whole), "{name}");
            restored = new();
            restored.restore(&serde_json::from_str(&saved).unwrap()).unwrap();
            let [want, got] = [&mut whole, &mut restored].map(|run| match run.next_event(until) {
                Ok(Next::Hit(hit)) => Ok(format!("{hit:?}")),
                Ok(Next::End(outcome)) => Err(run.describe(&outcome)),
                Err(error) => Err(error.to_string()),
            });
            assert_eq!(got, want, "{name}");
            if want.is_err() {
                break;
            }
        }
    }
    assert_eq!(as_json(&restored), as_json(&whole), "{name}");
}

#[test]
fn restoring_at_events_and_random_times_gives_the_same_run() {
    let cases = [
        "attractor-speed-cap",
        "backward-direction",
        "bounces-accumulate-to-zeno",
        "coulomb-sticking",
        "dead-bounce-rests-then-lifts",
        "dome-slide-off",
        "event-function-turns-nan",
        "if-and-stop",
        "kinks-in-rates",
        "late-start",
        "mechanics/block-on-moving-belt",
        "mechanics/coupled-inertia-strikes-stop",
        "mechanics/ladder-slides-and-leaves-wall",
        "mechanics/spinning-ball-bounces-then-rolls",
        "modelling/battery-on-drive-cycle",
        "modelling/coated-tablets-with-lag",
        "modelling/controller-acts-after-offset",
        "modelling/gearbox-kickdown",
        "modelling/household-on-repeating-tariff",
        "modelling/spikes-travel-down-a-chain",
        "modelling/stiction-flag-after-halt",
        "modelling/wet-well-slides-on-pump-stages",
        "newtons-cradle",
        "relay-sliding-exit",
        "steps/logistic-step-far-ahead",
        "steps/sawtooth-by-atan-tan",
        "steps/squid-axon-spike-counter",
        "steps/tank-runs-dry-and-refills",
        "tank-drains-to-sqrt-zero",
        "twin-events",
        "two-clocks-nearly-coincide",
        "wavy-ramp-surfaces",
    ];
    for (case, method) in cases.into_iter().flat_map(|case| METHODS.map(|method| (case, method))) {
        let file = ModelFile::load(sample(&format!("cases/{case}.toml"))).unwrap();
        let new = || file.model().compile_with(file.settings().unwrap().method(method)).unwrap();
        assert_restoring_changes_nothing(&format!("{case} by {method:?}"), new, file.until().unwrap());
    }
}

#[test]
fn a_run_that_is_split_with_delays_pending_logs_the_same_events_as_the_whole() {
    for case in
        ["coated-tablets-with-lag", "gearbox-kickdown", "spikes-travel-down-a-chain", "stiction-flag-after-halt"]
    {
        let file = ModelFile::load(sample(&format!("cases/modelling/{case}.toml"))).unwrap();
        let end = file.until().unwrap();
        for (method, seed) in METHODS.into_iter().flat_map(|method| (0..4).map(move |seed| (method, seed))) {
            let [mut whole, mut split] = [(); 2].map(|()| file.compile_with(Settings::new().method(method)).unwrap());
            whole.record_events();
            split.record_events();
            whole.run(end).unwrap();
            // At random times, and at the very times of events.
            let mut random = fastrand::Rng::with_seed(seed);
            let mut times: Vec<f64> = (0..10).map(|_| end * random.f64()).chain([end]).collect();
            times.extend(whole.log().iter().map(|firing| firing.time()).filter(|_| random.bool()));
            times.sort_by(f64::total_cmp);
            times.into_iter().for_each(|time| assert_eq!(split.run(time).unwrap(), Outcome::Finished));
            let tolerance = if method == Method::Taylor { 1e-13 } else { 1e-8 };
            for event in whole.events() {
                split.log().assert_fired(whole.event_name(event), whole.log().times(event), tolerance);
            }
        }
    }
}

#[test]
fn restoring_closures_gives_the_same_run() {
    for settings in crate::runge_kutta::METHODS.map(|method| Settings::new().method(method)) {
        assert_restoring_changes_nothing("the wavy ramp", || crate::closures::wavy_ramp(settings), 5.0);
    }
}

/// A budget pauses a run without ending a step, so this holds for Runge-Kutta too.
#[test]
fn a_run_through_files_is_bit_for_bit_the_uninterrupted_one() {
    let (folder, file) =
        (tempfile::tempdir().unwrap(), ModelFile::load(sample("cases/coulomb-sticking.toml")).unwrap());
    let path = folder.path().join("run.json");
    for method in METHODS {
        let new = || file.model().compile_with(Settings::new().method(method).tolerance(1e-9)).unwrap();
        let (mut whole, mut part) = (new(), new());
        whole.run(10.0).unwrap();
        part.set_budget(Budget::new().steps(1));
        while let Err(error) = part.run(10.0) {
            assert_eq!(error.kind(), ErrorKind::Budget);
            part.checkpoint().save(&path).unwrap();
            part = new();
            part.restore(&Checkpoint::load(&path).unwrap()).unwrap();
            part.set_budget(Budget::new().steps(whole.steps() / 7));
        }
        assert_eq!((part.state(), part.steps()), (whole.state(), whole.steps()));
    }
}

#[test]
fn what_a_callback_left_pending_is_saved() {
    let mut model = Model::new();
    let (x, period) = (model.state("x", 0.0), model.param("period", 1.0));
    model.rate(x, 1.0);
    let tick = model.add("tick", Event::every(period));
    let restored_after = |edit: fn(&mut carom::Hit<'_>)| {
        let (mut first, mut second) = (model.compile().unwrap(), model.compile().unwrap());
        let Next::Hit(mut hit) = first.next_event(5.0).unwrap() else { panic!("the timer should fire") };
        edit(&mut hit);
        second.restore(&first.checkpoint()).unwrap();
        second.record_events();
        second
    };
    let mut stopped = restored_after(|hit| hit.stop());
    assert!(matches!(stopped.next_event(5.0), Ok(Next::End(Outcome::Stopped(event))) if event == tick));
    let mut failed = restored_after(|hit| hit.set("x", f64::NAN));
    assert!(failed.run(5.0).unwrap_err().to_string().contains("`x` must be finite"));
    let mut retimed = restored_after(|hit| hit.set_param("period", 0.75));
    retimed.run(2.5).unwrap();
    retimed.log().assert_fired(tick, [1.5, 2.25], 0.0);
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: carom::Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Format && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_checkpoint_of_another_model_or_other_settings_is_refused() {
    let decay = |name: &str, rate: f64, settings: Settings| {
        let mut model = Model::new();
        let x = model.state(name, 1.0);
        model.rate(x, rate * x);
        model.compile_with(settings).unwrap()
    };
    let (saved, usual) = (decay("x", -1.0, Settings::new()).checkpoint(), Settings::new());
    assert_refused(decay("z", -1.0, usual).restore(&saved), "among its states it has `x` where this has `z`");
    assert_refused(decay("x", -2.0, usual).restore(&saved), "the rates or the events differ");
    assert_refused(decay("x", -1.0, usual.method(Method::Dopri5)).restore(&saved), "not Dopri5 at tolerance 1e-12");
    assert_refused(decay("x", -1.0, usual.max_step(0.5)).restore(&saved), "max_step 0.5");
    decay("x", -1.0, usual.method(Method::Taylor)).restore(&saved).unwrap();

    let closure = |rate: f64| ClosureModel::new(Vector1::new(1.0), move |_, y, dy| *dy = rate * y).compile().unwrap();
    assert_refused(closure(-2.0).restore(&closure(-1.0).checkpoint()), "the rate of `y0` differs");
}

#[test]
fn a_truncated_newer_or_foreign_file_is_refused() {
    let (folder, text) =
        (tempfile::tempdir().unwrap(), std::fs::read_to_string(sample("formats/checkpoint-v1.json")).unwrap());
    let load = |text: &str| {
        std::fs::write(folder.path().join("run.json"), text).unwrap();
        Checkpoint::load(folder.path().join("run.json"))
    };
    for length in (0..text.trim_end().len()).step_by(7) {
        assert_refused(load(&text[..length]), "is truncated");
    }
    assert_refused(load(&text.replace("\"version\":1", "\"version\":3")), "version 3, newer than version 2");
    assert_refused(load(&text.replace("\"sides\"", "\"slides\"")), "missing field `sides`");
    assert_refused(Checkpoint::load(sample("formats/log-v1.json")), "holds a carom event log");
    assert_eq!(Checkpoint::load(folder.path().join("none.json")).unwrap_err().kind(), ErrorKind::Io);
}

/// The JSON pointer of every number and list.
fn pointers(value: &Value, here: String) -> Vec<String> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| pointers(value, format!("{here}/{key}"))).collect(),
        Value::Array(list) => {
            let inner = list.iter().enumerate().flat_map(|(index, value)| pointers(value, format!("{here}/{index}")));
            inner.chain([here.clone()]).collect()
        }
        _ => Vec::from_iter(value.is_number().then_some(here)),
    }
}

#[test]
fn no_damage_makes_a_restored_run_panic_or_hang() {
    let damage =
        [json!(99), json!(-1), json!(0), json!(u32::MAX), json!(1e300), json!([]), json!([99]), json!([[99, true]])];
    let (file, mut refusals) = (ModelFile::load(sample("formats/recorded-v1.toml")).unwrap(), 0);
    for method in [Method::Taylor, Method::Dop853] {
        let mut original = file.model().compile_with(Settings::new().method(method)).unwrap();
        original.run(4.25).unwrap();
        let (saved, before) = (serde_json::to_value(original.checkpoint()).unwrap(), as_json(&original));
        for (pointer, value) in pointers(&saved, String::new()).iter().flat_map(|p| damage.iter().map(move |v| (p, v)))
        {
            let (mut damaged, mut run) = (saved.clone(), original.clone());
            *damaged.pointer_mut(pointer).unwrap() = value.clone();
            let Ok(checkpoint) = serde_json::from_value(damaged) else { continue };
            if let Err(error) = run.restore(&checkpoint) {
                assert_eq!((error.kind(), as_json(&run)), (ErrorKind::Format, before.clone()), "{pointer}");
                refusals += 1;
            } else {
                run.set_budget(Budget::new().steps(50).events(50));
                let outcome = run.run(13.0);
                assert!(outcome.is_err() || run.state().iter().all(|value| value.is_finite()), "{pointer}");
            }
        }
    }
    assert!(refusals > 100);
}

/// The relay is `1 - t + t^2 / 20` until it is zero. It leaves at `t = 10`, as `(t - 10)^2 / 20`.
#[test]
fn the_frozen_checkpoints_still_continue() {
    for name in ["formats/checkpoint-v1.json", "formats/checkpoint-v2.json"] {
        let (saved, mut run) = (Checkpoint::load(sample(name)).unwrap(), recorded_model());
        run.restore(&saved).unwrap();
        run.record_events();
        assert_eq!((saved.time(), run.run(13.0).unwrap()), (4.25, Outcome::Finished));
        run.log().assert_fired("tick", [6.0, 8.0, 10.0, 12.0], 0.0);
        run.log().assert_fired("risen", [12.0], 1e-12);
        assert_eq!((run.count("ground"), run["ticks"]), (1, 6.0));
        assert_close(run["y"], 0.0, 1e-15);
    }
}

/// Another release may take other steps, and may number, name or find its switches differently. The switches change at
/// 1, 2 and 4, and `e` fires at 2.5, which is within the step that is open at 3.
#[test]
fn a_checkpoint_does_not_depend_on_the_compiler_or_the_steps() {
    let text = "state = { x = 0, y = 0 }\nrates = { x = 1, y = 'sign(x - 1) + 10*sign(2 - x) + 100*sign(x - 4)' }
        event = [{ name = 'e', zero = 'x - 2.5' }]";
    let edits: [fn(&mut Value); 5] = [
        |run| run["switches"].as_array_mut().unwrap().reverse(),
        |run| run["switches"][1]["function"] = json!("another name"),
        |run| drop(run["switches"].as_array_mut().unwrap().remove(0)),
        |run| run["open_step"]["history_before"]["used"] = json!(1e-4),
        |run| {
            ["used", "proposed", "next"].into_iter().for_each(|it| run["open_step"]["history_before"][it] = json!(1e-4))
        },
    ];
    for (method, edit) in METHODS.into_iter().flat_map(|method| edits.map(|edit| (method, edit))) {
        let mut run = ModelFile::parse(text).unwrap().compile_with(Settings::new().method(method)).unwrap();
        run.run(3.0).unwrap();
        let mut saved = serde_json::to_value(run.checkpoint()).unwrap();
        edit(&mut saved["run"]);
        run.restore(&serde_json::from_value(saved).unwrap()).unwrap();
        assert_eq!((run.run(5.0).unwrap(), run.count("e")), (Outcome::Finished, 1));
        assert_close(run["y"], 3.0 - 10.0 - 300.0, 1e-11);
    }
}

/// The intervals are `1/n²`, which only the trend over several hundred thousand events shows to accumulate.
#[test]
fn a_restored_run_notices_an_accumulation_when_the_whole_run_does() {
    let text = "state = { x = 0, n = 1 }\nrates = { x = 1, n = 0 }
        event = [{ name = 'e', zero = 'x - 1/n^2', set = { x = 0, n = 'n + 1' } }]";
    let [mut whole, mut first, mut second] = [(); 3].map(|()| ModelFile::parse(text).unwrap().compile().unwrap());
    first.set_budget(Budget::new().events(400_000));
    assert_eq!(first.run(2.0).unwrap_err().kind(), ErrorKind::Budget);
    second.restore(&serde_json::from_str(&as_json(&first)).unwrap()).unwrap();
    for run in [&mut whole, &mut second] {
        assert!(matches!(run.run(2.0), Ok(Outcome::Zeno(_))));
    }
    assert_eq!(second.count("e"), whole.count("e"));
}

#[test]
fn frozen_and_fresh_logs_and_trajectories_load() {
    let (folder, mut run) = (tempfile::tempdir().unwrap(), recorded_model());
    run.record();
    run.run(4.25).unwrap();
    run.log().save(folder.path().join("log-v1.json")).unwrap();
    run.trajectory().save(folder.path().join("trajectory-v1.json")).unwrap();
    for folder in [folder.path(), &sample("formats")] {
        let trajectory = Trajectory::load(folder.join("trajectory-v1.json")).unwrap();
        for log in [trajectory.log(), &EventLog::load(folder.join("log-v1.json")).unwrap()] {
            log.assert_fired("ground", [1.0], 1e-15);
            log.assert_fired("tick", [2.0, 4.0], 0.0);
            assert!(log.changes().any(|change| change.kind() == carom::ChangeKind::SlidingBegan));
        }
        assert_eq!(trajectory.span(), Some((0.0, 4.25)));
        let state = trajectory.at(0.5).unwrap();
        state.iter().zip([0.75, -1.0, 0.5125, 0.0]).for_each(|(&got, want)| assert_close(got, want, 1e-15));
    }
}

/// A new format version gets samples of its own from this; those of older versions stay as they are.
#[test]
#[ignore = "writes the frozen sample"]
fn write_the_sample() {
    let mut run = recorded_model();
    run.record();
    run.run(4.25).unwrap();
    run.checkpoint().save(sample("formats/checkpoint-v2.json")).unwrap();
}

#[test]
#[should_panic(expected = "`tick` fired 2 times, expected 3; 2 differ by more than 1e-9:\n  [1] at 4.0, expected 4.5")]
fn a_failed_assertion_on_a_log_lists_what_differs() {
    EventLog::load(sample("formats/log-v1.json")).unwrap().assert_fired("tick", [2.0, 4.5, 6.0], 1e-9);
}
