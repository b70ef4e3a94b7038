//! The times at which a timer fires.

use crate::error::{Error, Result};
use crate::numeric::{Time, ulp};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timer {
    pub event: usize,
    pub schedule: Schedule,
    /// Whether it fires if it is due at the start of the run.
    pub at_start: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Schedule {
    /// In increasing order.
    At(Vec<f64>),
    /// At the start plus the offset plus any multiple of the period, but not from the start up to the offset.
    Every { period: f64, offset: f64 },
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

    pub fn every(period: f64, offset: f64, name: &str) -> Result<Self> {
        let fault = if !(period > 0.0 && period.is_finite()) {
            format!("the period of `{name}` must be positive and finite, but is {period:?}")
        } else if !offset.is_finite() || period < 8.0 * ulp(offset) {
            format!("the offset of `{name}` must be finite, and less than 1e14 times its interval, but is {offset:?}")
        } else {
            return Ok(Self::Every { period, offset });
        };
        Err(Error::invalid(fault).about(name))
    }

    pub fn includes_start(&self, start: Time) -> bool {
        match *self {
            Self::At(ref times) => times.contains(&start.rounded()),
            Self::Every { period, offset } => offset <= 0.0 && nth(period, offset, (-offset / period).round()) == 0.0,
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
            Self::Every { period, offset } => {
                // The search may have to leap the stretch between the start and the offset, to its far end.
                let far_end = if way > 0.0 { offset.max(0.0) } else { 0.0 };
                let numbers = [now.since(start), far_end].into_iter().flat_map(|elapsed| {
                    let passed = (way * (elapsed - offset) / period).floor();
                    [passed, passed + 1.0, passed + 2.0].map(|number| way * number)
                });
                let elapsed = numbers.map(|number| nth(period, offset, number));
                let due = elapsed.filter(|&elapsed| elapsed < 0.0 || elapsed > 0.0 && elapsed >= offset);
                due.map(|elapsed| start.plus(elapsed)).find(|&time| is_ahead(time))
            }
        }
    }
}

/// The time from the start to one firing. Each is computed afresh from its number, so no error builds up. What is left
/// where a negative offset cancels is rounding error.
fn nth(period: f64, offset: f64, number: f64) -> f64 {
    Some(offset + number * period).filter(|elapsed| elapsed.abs() > 4.0 * f64::EPSILON * offset.abs()).unwrap_or(0.0)
}
