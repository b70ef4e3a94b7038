//! How many steps runs take. Time belongs in the benchmarks, but most losses of speed show here first.

use carom::{Integrator, ModelFile, Settings};

use crate::support::assert_close;

fn run(file: &ModelFile, adjust: impl Fn(Settings) -> Settings) -> Integrator {
    let mut run = file.compile_with(adjust(file.settings().unwrap())).unwrap();
    run.run(file.until().unwrap()).unwrap();
    run
}

fn benchmark(name: &str) -> ModelFile {
    ModelFile::load(format!("{}/benches/models/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// These are snapshots of carom's own counts, and no reference. The margin is for the rounding of other CPUs.
#[test]
fn the_benchmarks_take_as_many_steps_as_they_did() {
    let snapshots = [
        ("wavy-ramp", 106),
        ("henon-heiles-section", 2772),
        ("kepler-apsides", 4220),
        ("pendulum-wall", 2019),
        ("thresholds-loose", 1462),
        ("planets", 4688),
        ("planets-close-approach", 4688),
        ("box-16", 141),
        ("discs-36", 212),
    ];
    let counts = snapshots.map(|(name, was)| (name, run(&benchmark(name), |settings| settings).steps(), was));
    assert!(counts.iter().all(|&(_, is, was)| is.abs_diff(was) <= was / 50), "{counts:?}");
}

/// A looser tolerance also has a lower order, so each of its steps is cheaper.
#[test]
fn a_looser_tolerance_takes_no_more_steps() {
    for name in ["kepler-apsides", "pendulum-wall", "thresholds-loose"] {
        let steps =
            [1e-16, 1e-12, 1e-9, 1e-6].map(|tolerance| run(&benchmark(name), |it| it.tolerance(tolerance)).steps());
        assert!(steps.is_sorted_by(|tight, loose| loose <= &(tight + tight / 50)), "{name}: {steps:?}");
    }
}

/// An oscillator, with an event at each of a hundred levels.
fn with_levels(assignment: &str, rate_of_v: &str) -> ModelFile {
    let mut text =
        format!("state = {{ x = 0, v = 1, n = 0 }}\nrates = {{ x = 'v', v = '{rate_of_v}', n = 0 }}\nrun.until = 19\n");
    for level in 0..100 {
        text += &format!("[[event]]\nname = 'e{level}'\nzero = 'x - {level}.5 / 100'\n{assignment}\n");
    }
    ModelFile::parse(&text).unwrap()
}

#[test]
fn events_that_only_count_cost_no_step_and_change_no_digit() {
    let watched = run(&with_levels("", "-x"), |settings| settings);
    let mut counted = with_levels("set.n = 'n + 1'", "-x").compile().unwrap();
    counted.record();
    counted.run(10.0).unwrap();
    let checkpoint = counted.checkpoint();
    counted.run(19.0).unwrap();
    // Three whole humps, and the first 15 levels of a fourth, since sin(19) = 0.1499.
    assert_eq!((counted["n"], counted["x"], counted.steps()), (615.0, watched["x"], watched.steps()));
    assert_eq!(counted.trajectory().at(0.5_f64.asin()).unwrap()[2], 50.0);
    counted.restore(&checkpoint).unwrap();
    counted.run(19.0).unwrap();
    assert_eq!((counted["n"], counted["x"]), (615.0, watched["x"]));
}

#[test]
fn a_count_that_the_motion_reads_takes_effect_at_once() {
    // From the first level on, the force is off.
    let run = run(&with_levels("set.n = 'n + 1'", "if(n > 0, 0, -x)"), |settings| settings);
    assert_close(run["v"], (1.0 - 0.005_f64.powi(2)).sqrt(), 1e-15);
}
