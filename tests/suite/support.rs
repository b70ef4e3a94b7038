//! What the tests of the integrator share.

use carom::{Backend, Budget, ErrorKind, Integrator, Method, ModelFile, Outcome, Result, Settings};

pub const BACKENDS: [Backend; 3] = [Backend::Native, Backend::Simd, Backend::Portable];

pub const DOP853_TOLERANCE: f64 = 1e-13;
/// How many times Taylor's error DOP853 may make: the ratio of their tolerances, 450, rounded up.
pub const DOP853_SLACK: f64 = 1e3;

#[track_caller]
pub fn assert_close(got: f64, want: f64, tolerance: f64) {
    assert!((got - want).abs() <= tolerance, "got {got:?}, want {want:?}: off by {:.1e}", got - want);
}

/// Runs the text of a model file to its end, recording.
fn run(text: &str, adjust: impl Fn(Settings) -> Settings) -> (Integrator, Result<Outcome>) {
    let file = ModelFile::parse(text).unwrap();
    let mut integrator = file.compile_with(adjust(file.settings().unwrap())).unwrap();
    integrator.record();
    integrator.set_budget(Budget::new().steps(200_000));
    let outcome = integrator.run(file.until().unwrap());
    (integrator, outcome)
}

/// Runs the text of a model file by Taylor on every back end, recording, and hands each result to `check`.
pub fn on_every_backend(text: &str, check: impl Fn(&Integrator, Result<Outcome>)) {
    for backend in BACKENDS {
        let (integrator, outcome) = run(text, |settings| settings.backend(backend));
        check(&integrator, outcome);
    }
}

/// Runs the text of a model file by DOP853, recording.
pub fn with_dop853(text: &str) -> (Integrator, Result<Outcome>) {
    run(text, |settings| settings.method(Method::Dop853).tolerance(DOP853_TOLERANCE))
}

/// Like [`with_dop853`], for a run that must finish.
#[track_caller]
pub fn finished_by_dop853(text: &str) -> Integrator {
    let (integrator, outcome) = with_dop853(text);
    assert_finished(&integrator, outcome);
    integrator
}

#[track_caller]
pub fn assert_finished(integrator: &Integrator, outcome: Result<Outcome>) {
    assert!(matches!(outcome, Ok(Outcome::Finished)), "{outcome:?}, with {integrator:?}");
}

#[track_caller]
fn assert_states(integrator: &Integrator, states: &[(&str, f64)], tolerance: f64) {
    for &(name, want) in states {
        let got = integrator[name];
        assert!((got - want).abs() <= tolerance, "{name} is {got:?}, want {want:?}: off by {:.1e}", got - want);
    }
}

#[track_caller]
pub fn assert_failed(integrator: &Integrator, outcome: Result<Outcome>, kind: ErrorKind, words: &[&str]) {
    let error = outcome.expect_err("the run should fail");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    assert_eq!(error.time(), Some(integrator.time()));
    assert!(integrator.state().iter().all(|value| value.is_finite()));
}

/// Like [`on_every_backend`], for a run that must finish with these states.
pub fn assert_ends_with(text: &str, states: &[(&str, f64)], tolerance: f64) {
    on_every_backend(text, |integrator, outcome| {
        assert_finished(integrator, outcome);
        assert_states(integrator, states, tolerance);
    });
}

/// Like [`on_every_backend`], for a run that must fail with these words in its message.
pub fn assert_fails_with(text: &str, kind: ErrorKind, words: &[&str]) {
    on_every_backend(text, |integrator, outcome| assert_failed(integrator, outcome, kind, words));
}

/// Checks that run by Taylor on every back end, and then by DOP853. Tolerances are stated for Taylor, and are
/// multiplied by a *slack*: 1 for Taylor, and [`DOP853_SLACK`] for DOP853.
pub mod both_methods {
    use super::*;

    /// Hands each run to `check`, with its outcome and its slack.
    pub fn for_each_run(text: &str, check: impl Fn(&Integrator, Result<Outcome>, f64)) {
        on_every_backend(text, |integrator, outcome| check(integrator, outcome, 1.0));
        // The test harness shows this only on a failure, where it tells which method failed.
        println!("Taylor has passed, and DOP853 runs:\n{text}");
        let (integrator, outcome) = with_dop853(text);
        check(&integrator, outcome, DOP853_SLACK);
    }

    /// Each run must finish, and is then handed to `check` with its slack.
    pub fn assert_finishes(text: &str, check: impl Fn(&Integrator, f64)) {
        for_each_run(text, |integrator, outcome, slack| {
            assert_finished(integrator, outcome);
            check(integrator, slack);
        });
    }

    pub fn assert_ends_with(text: &str, states: &[(&str, f64)], tolerance: f64) {
        assert_finishes(text, |integrator, slack| assert_states(integrator, states, tolerance * slack));
    }

    pub fn assert_fails_with(text: &str, kind: ErrorKind, words: &[&str]) {
        for_each_run(text, |integrator, outcome, _slack| assert_failed(integrator, outcome, kind, words));
    }
}

/// How many draws a property test makes. `CAROM_DRAWS` asks for more.
pub fn draws() -> u64 {
    std::env::var("CAROM_DRAWS").map_or(200, |draws| draws.parse().unwrap())
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// All that a run has come to, with every digit.
pub fn digits(run: &Integrator, outcome: &Result<Outcome>) -> String {
    let firings = Vec::from_iter(run.log().iter().map(|firing| (firing.name().to_owned(), firing.time())));
    format!("{outcome:?} after {} steps, {run:?}, {firings:?}, {:?}", run.steps(), run.warnings())
}
