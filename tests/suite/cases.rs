//! The model files in `tests/cases`, each against the reference values in its `.expect.json`.
//!
//! There, `t` and each state are `[value, absolute tolerance]`, and an event's times are keyed by the firing's index.

use std::path::Path;

use carom::{Backend, Budget, Integrator, ModelFile, Outcome, Settings};
use serde_json::Value;

/// The faults of every case, run with adjusted settings and tolerances `slack` times as wide.
pub fn faults(adjust: impl Fn(Settings) -> Settings, slack: f64) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut models: Vec<_> = paths.filter(|path| path.extension().is_some_and(|ending| ending == "toml")).collect();
    models.sort();
    assert!(models.len() >= 53);
    let faults_of = |path: &Path| {
        let file = ModelFile::load(path).unwrap();
        let want = serde_json::from_slice(&std::fs::read(path.with_extension("expect.json")).unwrap()).unwrap();
        let mut integrator = file.model().compile_with(adjust(file.settings().unwrap())).unwrap();
        integrator.record_events();
        integrator.set_budget(Budget::new().steps(1_000_000));
        let outcome = integrator.run(file.until().unwrap());
        let name = path.file_stem().unwrap().display().to_string();
        compare(&integrator, outcome, &want, slack).into_iter().map(move |fault| format!("{name}: {fault}"))
    };
    models.iter().flat_map(|path| faults_of(path)).collect()
}

fn compare(run: &Integrator, outcome: carom::Result<Outcome>, want: &Value, slack: f64) -> Vec<String> {
    let mut faults = Vec::new();
    let (kind, stopped_by) = match &outcome {
        Ok(Outcome::Stopped(event)) => ("stopped", Some(run.event_name(*event))),
        Ok(Outcome::Zeno(_)) => ("zeno", None),
        Ok(_) => ("finished", None),
        Err(error) if error.kind() == carom::ErrorKind::Budget => ("hung", None),
        Err(_) => ("failed", None),
    };
    if want["outcome"] != kind || want["stopped_by"].as_str() != stopped_by {
        faults.push(format!("{outcome:?} at t = {}", run.time()));
    }
    let mut numbers = vec![("t".to_owned(), Some(run.time()), &want["t"][0], &want["t"][1])];
    for (name, pair) in want["state"].as_object().into_iter().flatten() {
        numbers.push((name.clone(), Some(run[name.as_str()]), &pair[0], &pair[1]));
    }
    for (name, firings) in want["events"].as_object().into_iter().flatten() {
        let times = run.log().times(name.as_str());
        let count = times.len() as u64;
        if firings["count"].as_u64().is_some_and(|want| want != count) || firings["min_count"].as_u64() > Some(count) {
            faults.push(format!("{name} fired {count} times"));
        }
        for (key, time) in firings["times"].as_object().into_iter().flatten() {
            let index: isize = key.parse().unwrap();
            let got = times.get(if index < 0 { times.len().wrapping_add_signed(index) } else { index as usize });
            numbers.push((format!("{name}[{key}]"), got.copied(), time, &firings["tolerance"]));
        }
    }
    for (label, got, want, tolerance) in numbers {
        let (Some(want), Some(tolerance)) = (want.as_f64(), tolerance.as_f64()) else { continue };
        if !got.is_some_and(|got| (got - want).abs() <= tolerance * slack) {
            faults.push(format!("{label} is {got:?}, not within {:.0e} of {want:?}", tolerance * slack));
        }
    }
    faults
}

#[track_caller]
fn assert_all_pass(backend: Backend) {
    let faults = faults(|settings| settings.backend(backend), 1.0);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn pass_in_native_code() {
    assert_all_pass(Backend::Native);
}

#[test]
fn pass_in_simd_kernels() {
    assert_all_pass(Backend::Simd);
}

#[test]
fn pass_in_portable_code() {
    assert_all_pass(Backend::Portable);
}
