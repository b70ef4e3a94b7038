//! Where a signal crosses a level, if that is beyond doubt.

use crate::signal::Signal;

/// Within this distance of the level, a signal must be on its way through. It exceeds any error of a sound run.
const BAND: f64 = 0.1;
const LEAST_SLOPE: f64 = 0.3;
/// The search may step over a feature of this height, but over none that is higher.
const RESOLUTION: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Crossing {
    pub time: f64,
    pub is_rising: bool,
}

pub struct Crossings {
    pub all: Vec<Crossing>,
    /// The most by which an error of 1 in the signal moves any of them.
    pub sensitivity: f64,
}

/// The crossings in `[0, end]`, or `None` if the signal grazes the level, lingers near it, or starts or ends there.
pub fn crossings(signal: &Signal, level: f64, end: f64) -> Option<Crossings> {
    let height = |time: f64| signal.tree.at(time) - level;
    if height(0.0).abs() < BAND || height(end).abs() < BAND {
        return None;
    }
    let mut found = Crossings { all: Vec::new(), sensitivity: 0.0 };
    let (mut time, mut value) = (0.0, height(0.0));
    let mut rises_through_band = None;
    while time < end {
        // Even at its steepest, the signal cannot reach the level sooner.
        let next_time = end.min(time + value.abs().max(RESOLUTION) / signal.steepness);
        let next_value = height(next_time);
        if value.abs() < BAND {
            let slope = (next_value - value) / (next_time - time);
            if slope.abs() < LEAST_SLOPE || *rises_through_band.get_or_insert(slope > 0.0) != (slope > 0.0) {
                return None;
            }
            found.sensitivity = found.sensitivity.max(1.0 / slope.abs());
        } else {
            rises_through_band = None;
        }
        if (value < 0.0) != (next_value < 0.0) {
            if value.abs() >= BAND {
                return None;
            }
            found.all.push(Crossing { time: bisect(height, time, next_time), is_rising: value < 0.0 });
        }
        (time, value) = (next_time, next_value);
    }
    Some(found)
}

/// The root of a function that changes sign once between `low` and `high`, to the last bit.
pub fn bisect(function: impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> f64 {
    let starts_negative = function(low) < 0.0;
    loop {
        let middle = low.midpoint(high);
        if middle == low || middle == high {
            return middle;
        }
        *(if (function(middle) < 0.0) == starts_negative { &mut low } else { &mut high }) = middle;
    }
}

#[test]
fn clear_crossings_are_found_and_doubtful_ones_declined() {
    use std::f64::consts::PI;

    let sine = Signal { tree: crate::tree::Tree::Variable.call("sin"), steepness: 1.0 };
    let found = crossings(&sine, 0.5, 7.5).unwrap().all;
    assert_eq!(found.iter().map(|crossing| crossing.is_rising).collect::<Vec<_>>(), [true, false, true]);
    for (crossing, sixths) in found.iter().zip([1.0, 5.0, 13.0]) {
        assert!((crossing.time - sixths * PI / 6.0).abs() < 1e-14);
    }
    for level in [0.0, 0.95, 1.05] {
        assert!(crossings(&sine, level, 4.0).is_none(), "{level}");
    }
}
