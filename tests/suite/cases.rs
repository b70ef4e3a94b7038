//! The model files in `tests/cases`, each against the reference values in its `.expect.json`.
//!
//! | key | holds |
//! | --- | --- |
//! | `reference` | where the values come from |
//! | `outcome`, `stopped_by` | `finished`, `stopped`, `zeno` or `failed`, and the event that stops the run |
//! | `error`, `error_kind` | words that a failure's message must hold, which it must list, and its `ErrorKind` |
//! | `t`, `state`, `outputs` | `[value, absolute tolerance]`, for the final time, and for each state and output by name |
//! | `events` | by name: `count` or `min_count`, and `times` by the firing's index, with their `tolerance` |
//! | `flags` | `--sensitivity` as for the command; or `--method` and `--tolerance`, in place of the flags that the test gives |
//! | `sensitivity` | by input: `t`, `state`, and `events` by name and index, each `[value, absolute tolerance]` |
//! | `most_steps` | a bound on the number of steps |
//! | `warnings` | the kinds of warning, in order. Without it there must be none |

use std::path::{Path, PathBuf};

use carom::{Backend, Budget, ErrorKind, Integrator, ModelFile, Outcome, Settings};
use serde_json::{Value, json};

use crate::support::{digits, on_threads};

/// Any other key is a fault, since what it asks for would go unchecked.
const KEYS: [&str; 13] = [
    "reference",
    "outcome",
    "stopped_by",
    "error",
    "error_kind",
    "t",
    "state",
    "outputs",
    "events",
    "flags",
    "most_steps",
    "warnings",
    "sensitivity",
];

/// The model files in a folder, which is taken relative to `tests/cases`.
fn models(folder: &Path) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(folder);
    let paths = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let mut models: Vec<_> = paths.filter(|path| path.extension().is_some_and(|ending| ending == "toml")).collect();
    models.sort();
    assert!(!models.is_empty(), "{} has no cases", folder.display());
    models
}

fn expectations(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path.with_extension("expect.json")).unwrap()).unwrap()
}

/// A case that is ready to run, and its end. `flags` serve if it has none of its own.
fn prepare(path: &Path, want: &Value, backend: Backend, flags: &[&str]) -> carom::Result<(Integrator, f64)> {
    let own = strings(&want["flags"]);
    let (inputs, flags) = match own[..] {
        ["--sensitivity", inputs] => (Some(inputs), flags),
        _ => (None, if want["flags"].is_null() { flags } else { &own }),
    };
    let mut file = ModelFile::load(path)?;
    file.differentiate_by(inputs.into_iter().flat_map(|inputs| inputs.split(',')))?;
    let mut integrator = file.compile_with(with_flags(file.settings()?.backend(backend), flags))?;
    integrator.record_events();
    integrator.set_budget(Budget::new().steps(1_000_000));
    Ok((integrator, file.until()?))
}

/// The faults of the cases in `tests/cases` (`"."`) or one of its folders, with tolerances `slack` times as wide.
pub fn faults(folder: impl AsRef<Path>, backend: Backend, flags: &[&str], slack: f64) -> Vec<String> {
    let faults_of = |path: &Path| {
        let want = expectations(path);
        let faults = match prepare(path, &want, backend, flags) {
            Ok((mut integrator, until)) => {
                let outcome = integrator.run(until);
                compare(&integrator, outcome, &want, slack)
            }
            Err(error) => vec![error.to_string()],
        };
        let name = path.file_stem().unwrap().display().to_string();
        faults.into_iter().map(move |fault| format!("{name}: {fault}"))
    };
    models(folder.as_ref()).iter().flat_map(|path| faults_of(path)).collect()
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|word| word.as_str().unwrap()).collect()
}

fn with_flags(settings: Settings, flags: &[&str]) -> Settings {
    flags.chunks(2).fold(settings, |settings, flag| match *flag {
        ["--method", name] => settings.method(serde_json::from_value(json!(name)).unwrap()),
        ["--tolerance", tolerance] => settings.tolerance(tolerance.parse().unwrap()),
        _ => panic!("unknown flag {flag:?}"),
    })
}

fn compare(run: &Integrator, outcome: carom::Result<Outcome>, want: &Value, slack: f64) -> Vec<String> {
    let unknown = want.as_object().unwrap().keys().filter(|key| !KEYS.contains(&key.as_str()));
    let mut faults: Vec<String> = unknown.map(|key| format!("nothing checks `{key}`")).collect();
    let (kind, stopped_by) = match &outcome {
        Ok(Outcome::Finished) => ("finished", None),
        Ok(Outcome::Stopped(event)) => ("stopped", Some(run.event_name(*event))),
        Ok(Outcome::Zeno(_)) => ("zeno", None),
        Ok(_) => ("interrupted", None),
        Err(error) if error.kind() == ErrorKind::Budget => ("hung", None),
        Err(_) => ("failed", None),
    };
    if want["outcome"] != kind || want["stopped_by"].as_str() != stopped_by {
        faults.push(format!("{outcome:?} at t = {}", run.time()));
    } else if let Err(error) = &outcome {
        let words = strings(&want["error"]);
        if words.is_empty() {
            faults.push(format!("`error` lists no words of {error:?}"));
        }
        let missing = words.into_iter().filter(|word| !error.to_string().contains(word));
        faults.extend(missing.map(|word| format!("the error does not say {word}: {error}")));
        if let Some(kind) = want["error_kind"].as_str().filter(|&kind| kind != format!("{:?}", error.kind())) {
            faults.push(format!("the error is not of kind {kind}: {error:?}"));
        }
    }
    let warnings = Value::from_iter(run.warnings().iter().map(|warning| json!(warning.kind())));
    if strings(&warnings) != strings(&want["warnings"]) {
        faults.push(format!("the warnings are {:?}", run.warnings()));
    }
    if let Some(most) = want["most_steps"].as_u64().filter(|&most| run.steps() > most) {
        faults.push(format!("{} steps, not at most {most}", run.steps()));
    }
    let mut numbers = Vec::from_iter(want.get("t").map(|t| ("t".to_owned(), Some(run.time()), &t[0], &t[1])));
    for (name, pair) in want["state"].as_object().into_iter().flatten() {
        numbers.push((name.clone(), Some(run[name.as_str()]), &pair[0], &pair[1]));
    }
    for (name, pair) in want["outputs"].as_object().into_iter().flatten() {
        numbers.push((name.clone(), Some(run.output(name)), &pair[0], &pair[1]));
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
    let derivatives = run.sensitivity();
    for (by, want) in want["sensitivity"].as_object().into_iter().flatten() {
        numbers.extend(want.get("t").map(|t| (format!("d t / d {by}"), Some(derivatives.time(by)), &t[0], &t[1])));
        for (name, pair) in want["state"].as_object().into_iter().flatten() {
            numbers.push((format!("d {name} / d {by}"), Some(derivatives.state(name, by)), &pair[0], &pair[1]));
        }
        for (name, firings) in want["events"].as_object().into_iter().flatten() {
            for (key, pair) in firings.as_object().unwrap() {
                let firing = run.log().iter().filter(|firing| firing.name() == name).nth(key.parse().unwrap());
                let got = firing.map(|firing| firing.time_sensitivity(by));
                numbers.push((format!("d {name}[{key}] / d {by}"), got, &pair[0], &pair[1]));
            }
        }
    }
    for (label, got, want, tolerance) in numbers {
        let (want, tolerance) = (want.as_f64().expect("a value"), tolerance.as_f64().expect("a tolerance"));
        if !got.is_some_and(|got| (got - want).abs() <= tolerance * slack) {
            faults.push(format!("{label} is {got:?}, not within {:.0e} of {want:?}", tolerance * slack));
        }
    }
    faults
}

/// Each case runs alone, where recording makes every step go the full way, and then as a member of a batch.
#[track_caller]
fn assert_all_pass(backend: Backend) {
    let folders = [".", "contact", "mechanics", "modelling", "sensitivity", "sides", "singular", "steps", "stiff"];
    let paths = Vec::from_iter(folders.into_iter().flat_map(|folder| models(Path::new(folder))));
    assert!(paths.len() >= 150);
    for path in paths {
        let want = expectations(&path);
        let (original, until) = prepare(&path, &want, backend, &[]).unwrap();
        let mut alone = original.clone();
        alone.record();
        let outcome = alone.run(until);
        let digits_alone = digits(&alone, &outcome);
        assert_eq!(compare(&alone, outcome, &want, 1.0), [""; 0], "{}", path.display());

        let finish =
            |member: &Integrator, (), outcome| (digits(member, &outcome), compare(member, outcome, &want, 1.0));
        let check = |member| if member == (digits_alone.clone(), vec![]) { Ok(()) } else { Err(member) };
        let batch = on_threads(1, || original.batch_streamed([(); 3], |_, ()| Ok(until), finish, check));
        assert_eq!(batch, Ok(()), "{}, which alone gives {digits_alone}", path.display());
    }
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

#[test]
fn values_on_zero_and_contacts_are_right_by_every_method() {
    for folder in ["sides", "contact"] {
        for (backend, flags, slack) in [
            (Backend::Native, &[][..], 1.0),
            (Backend::Portable, &[], 1.0),
            (Backend::Native, &["--method", "dop853", "--tolerance", "1e-13"], 1e2),
            (Backend::Native, &["--method", "dopri5"], 1e3),
        ] {
            let faults = faults(folder, backend, flags, slack);
            assert!(faults.is_empty(), "{backend:?} {flags:?}:\n{}", faults.join("\n"));
        }
    }
}

#[test]
fn conditions_delays_tables_and_outputs_are_right_by_every_method() {
    for (backend, flags, slack) in [
        (Backend::Native, &["--method", "taylor"][..], 1.0),
        (Backend::Portable, &[], 1.0),
        (Backend::Native, &["--method", "dop853", "--tolerance", "1e-13"], 1e2),
        (Backend::Native, &["--method", "radau"], 1e3),
    ] {
        let faults = faults("modelling", backend, flags, slack);
        assert!(faults.is_empty(), "{backend:?} {flags:?}:\n{}", faults.join("\n"));
    }
}

#[test]
fn derivatives_are_right() {
    for (backend, flags) in
        [(Backend::Native, &[][..]), (Backend::Portable, &[]), (Backend::Native, &["--method", "radau"])]
    {
        let faults = faults("sensitivity", backend, flags, 1.0);
        assert!(faults.is_empty(), "{backend:?} {flags:?}:\n{}", faults.join("\n"));
    }
}

#[test]
fn a_case_that_misses_its_expectations_has_faults() {
    let folder = tempfile::tempdir().unwrap();
    let faults_of = |rate: &str, flags: &[&str], want: Value| {
        let model = format!("state.x = 1\nrates.x = '{rate}'\nrun.until = 2");
        std::fs::write(folder.path().join("case.toml"), model).unwrap();
        std::fs::write(folder.path().join("case.expect.json"), want.to_string()).unwrap();
        faults(folder.path(), Backend::Portable, flags, 1.0).join("\n")
    };
    let blow_up = |want| faults_of("x^2", &[], want);
    assert_eq!(blow_up(json!({ "outcome": "failed", "error": ["`x`"], "error_kind": "Singular" })), "");
    assert!(blow_up(json!({ "outcome": "finished" })).contains("Singular"));
    assert!(blow_up(json!({ "outcome": "failed" })).contains("lists no words"));
    assert!(blow_up(json!({ "outcome": "failed", "error": ["`y`"] })).contains("does not say `y`"));
    assert!(blow_up(json!({ "outcome": "failed", "error": ["`x`"], "error_kind": "Stiff" })).contains("kind Stiff"));

    let (coarse, state) = (["--method", "dopri5", "--tolerance", "1e-3"], json!({ "x": [(-2f64).exp(), 1e-14] }));
    assert!(faults_of("-x", &coarse, json!({ "outcome": "finished", "state": state })).contains("x is"));
    assert_eq!(faults_of("-x", &coarse, json!({ "outcome": "finished", "state": state, "flags": [] })), "");
    let few_steps = |flags: &[&str]| json!({ "outcome": "finished", "most_steps": 20, "flags": flags });
    assert_eq!(faults_of("-x", &[], few_steps(&coarse)), "");
    assert!(faults_of("-x", &[], few_steps(&coarse[..2])).contains("not at most 20"));
    assert!(faults_of("-x", &[], json!({ "outcome": "finished", "sate": state })).contains("nothing checks `sate`"));
}
