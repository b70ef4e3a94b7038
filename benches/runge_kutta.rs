//! carom's DOP853 against that of `ode_solvers`, on the same `System` and at an equal or smaller error.

mod orbits;

use carom::Settings;
use orbits::{Arenstorf, Kepler, Orbit, least_time};

const BASELINE_TOLERANCE: f64 = 1e-12;

/// The loosest tolerance that is as accurate as `error`. The two next tighter must be too, so that it is not one at
/// which errors happen to cancel.
fn matching_tolerance(orbit: impl Orbit, error: f64) -> f64 {
    let tolerances: Vec<f64> = (72..=112).map(|eighths| 10f64.powf(-f64::from(eighths) / 8.0)).collect();
    let is_accurate = |&tolerance: &f64| orbit.by_closures(Settings::new().tolerance(tolerance)) <= error;
    tolerances.windows(3).find(|three| three.iter().all(is_accurate)).expect("no tolerance is accurate enough")[0]
}

fn compare<O: Orbit>(orbit: O) {
    let theirs = || orbit.by_ode_solvers(BASELINE_TOLERANCE);
    let tolerance = matching_tolerance(orbit, theirs());
    let ours = || orbit.by_closures(Settings::new().tolerance(tolerance));

    let (their_time, our_time) = (least_time(theirs), least_time(ours));
    println!("{}: {:.2}x", O::NAME, their_time / our_time);
    println!("  ode_solvers at {BASELINE_TOLERANCE:.1e}: {:.3} ms, error {:.1e}", 1e3 * their_time, theirs());
    println!("  carom       at {tolerance:.1e}: {:.3} ms, error {:.1e}", 1e3 * our_time, ours());
}

fn main() {
    compare(Arenstorf);
    compare(Kepler);
}
