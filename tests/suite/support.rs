//! What the tests of the integrator share.

use carom::{Backend, Integrator, Method, ModelFile, Outcome, Result};

pub const BACKENDS: [Backend; 3] = [Backend::Native, Backend::Simd, Backend::Portable];

#[track_caller]
pub fn assert_close(got: f64, want: f64, tolerance: f64) {
    assert!((got - want).abs() <= tolerance, "got {got:?}, want {want:?}: off by {:.1e}", got - want);
}

/// Runs the text of a model file on every back end, recording, and hands each result to `check`.
pub fn on_every_backend(text: &str, check: impl Fn(&Integrator, Result<Outcome>)) {
    let file = ModelFile::parse(text).unwrap();
    for backend in BACKENDS {
        let mut integrator = file.model().compile_with(file.settings().unwrap().backend(backend)).unwrap();
        integrator.record();
        integrator.set_budget(carom::Budget::new().steps(200_000));
        let outcome = integrator.run(file.until().unwrap());
        check(&integrator, outcome);
    }
}

/// Runs the text of a model file by DOP853, recording.
pub fn with_dop853(text: &str) -> (Integrator, Result<Outcome>) {
    let file = ModelFile::parse(text).unwrap();
    let mut integrator = file.compile_with(file.settings().unwrap().method(Method::Dop853).tolerance(1e-13)).unwrap();
    integrator.record();
    integrator.set_budget(carom::Budget::new().steps(200_000));
    let outcome = integrator.run(file.until().unwrap());
    (integrator, outcome)
}

/// Like [`on_every_backend`], for a run that must finish with these states.
#[track_caller]
pub fn assert_ends_with(text: &str, states: &[(&str, f64)], tolerance: f64) {
    on_every_backend(text, |integrator, outcome| {
        assert_eq!(outcome.unwrap(), Outcome::Finished, "at t = {}", integrator.time());
        for &(name, want) in states {
            let got = integrator[name];
            assert!((got - want).abs() <= tolerance, "{name} is {got:?}, want {want:?}: off by {:.1e}", got - want);
        }
    });
}

/// Like [`on_every_backend`], for a run that must fail with these words in its message.
#[track_caller]
pub fn assert_fails_with(text: &str, kind: carom::ErrorKind, words: &[&str]) {
    on_every_backend(text, |integrator, outcome| {
        let error = outcome.expect_err("the run should fail");
        assert_eq!(error.kind(), kind, "{error}");
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
        assert_eq!(error.time(), Some(integrator.time()));
        assert!(integrator.state().iter().all(|value| value.is_finite()));
    });
}

/// How many draws a property test makes. `CAROM_DRAWS` asks for more.
pub fn draws() -> u64 {
    std::env::var("CAROM_DRAWS").map_or(200, |draws| draws.parse().unwrap())
}
