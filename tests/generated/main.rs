//! Seeded models with known answers, composed from the whole expression language.
//!
//! A seed gives one model of one of the [`families`]. It is written as a model file and run three times, so that it
//! meets every method and every tolerance, each time in units of its own. The worst of the three is its verdict.
//!
//! `CAROM_DRAWS` sets the number of models, `CAROM_SEED` the first seed, and `CAROM_FAMILY` keeps to one family:
//!
//! ```sh
//! CAROM_DRAWS=100000 cargo test --release --test generated -- --nocapture
//! ```

#![cfg(feature = "file")]

mod case;
mod derivatives;
mod families;
mod judge;
mod model;
mod random;
mod report;
mod roots;
mod signal;
mod tree;

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::families::{FAMILIES, family_of};
use crate::judge::{Judgement, judge};
use crate::random::Random;
use crate::report::Report;

const QUICK_DRAWS: u64 = 300;

/// Every model has an answer, so a refusal is a shortcoming, though an honest one.
const MOST_REFUSED_SHARE: f64 = 0.01;

/// A budget is checked between steps. This catches a run that never comes back from one.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn seeds() -> BTreeSet<u64> {
    let only = env::var("CAROM_FAMILY").ok();
    let is_wanted = |family: &str| only.as_ref().is_none_or(|only| only == family);
    let names = FAMILIES.map(|(name, _)| name);
    assert!(names.into_iter().any(is_wanted), "CAROM_FAMILY must be one of {names:?}");
    let wanted = (setting("CAROM_SEED", 0)..).filter(|&seed| is_wanted(family_of(seed).0));
    wanted.take(setting("CAROM_DRAWS", QUICK_DRAWS) as usize).collect()
}

fn try_seed(seed: u64) -> (&'static str, Judgement) {
    let (family, draw) = family_of(seed);
    let random = &mut Random::new(seed);
    (family, judge(&draw(random), random))
}

#[test]
fn generated_models_are_right_or_refused() {
    let mut awaited = seeds();
    let seeds = awaited.clone().into_iter();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || seeds.par_bridge().try_for_each(|seed| sender.send((seed, try_seed(seed))).ok()));

    let mut report = Report::default();
    while let Ok((seed, (family, judgement))) = receiver.recv_timeout(LONGEST_SILENCE) {
        awaited.remove(&seed);
        report.add(family, seed, judgement);
    }
    println!("{report}");
    assert_eq!(awaited.first(), None, "this seed never came back");
    assert_eq!(report.faults(), 0, "models were wrong, hung or panicked");
    assert!(report.refused_share() <= MOST_REFUSED_SHARE, "{:.2}% were refused", 100.0 * report.refused_share());
}
