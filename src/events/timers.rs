//! Events at given times.

use crate::error::{Error, Result};
use crate::numeric::{Time, ulp};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timer {
    pub(crate) event: usize,
    pub(crate) schedule: Schedule,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Schedule {
    /// In increasing order.
    At(Vec<f64>),
    Every(f64),
}

impl Schedule {
    /// `name` is the event's, for errors.
    pub fn at(mut times: Vec<f64>, name: &str) -> Result<Self> {
        if let Some(time) = times.iter().find(|time| !time.is_finite()) {
            return Err(Error::invalid(format!("the times of `{name}` must be finite, but one is {time}")).about(name));
        }
        times.sort_by(f64::total_cmp);
        Ok(Self::At(times))
    }

    pub fn every(period: f64, name: &str) -> Result<Self> {
        match period > 0.0 && period.is_finite() {
            true => Ok(Self::Every(period)),
            false => {
                Err(Error::invalid(format!("the period of `{name}` must be positive and finite, but is {period:?}"))
                    .about(name))
            }
        }
    }

    /// The first time strictly beyond `now`, in a run that began at `start` and goes one `way`.
    pub fn next_after(&self, now: Time, start: Time, way: f64) -> Option<Time> {
        let is_ahead = |time: Time| way * time.since(now) > 0.0;
        match *self {
            Self::At(ref times) => {
                let split = times.partition_point(|&time| is_ahead(Time::new(time)) == (way < 0.0));
                times.get(if way < 0.0 { split.checked_sub(1)? } else { split }).map(|&time| Time::new(time))
            }
            // Each time is computed afresh from its number, so no error builds up.
            Self::Every(period) => {
                let passed = (way * now.since(start) / period).floor();
                let numbers = [passed, passed + 1.0, passed + 2.0].into_iter().filter(|&number| number != 0.0);
                numbers.map(|number| start.plus(way * number * period)).find(|&time| is_ahead(time))
            }
        }
    }
}

/// Whether only rounding separates two times, as it does `3 * 0.1` and `0.3`.
pub(super) fn coincide(a: Time, b: Time) -> bool {
    a.since(b).abs() <= 2.0 * ulp(b.rounded())
}
