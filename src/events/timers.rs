//! Events at given times, for models and for groups of bodies.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::numeric::{Time, ulp};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timer {
    pub event: usize,
    pub schedule: Schedule,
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

/// Some timers, and when each is next due in one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timers {
    timers: Arc<[Timer]>,
    pub due: Box<[Option<Time>]>,
    start: Time,
    way: f64,
}

impl Timers {
    /// None is due until they are [aimed](Self::aim).
    pub fn new(timers: Vec<Timer>, start: Time, way: f64) -> Self {
        Self { due: vec![None; timers.len()].into(), timers: timers.into(), start, way }
    }

    pub fn aim(&mut self, now: Time, way: f64) {
        self.way = way;
        (0..self.due.len()).for_each(|timer| self.schedule_next(timer, now));
    }

    /// Fails if new schedules have a period so short that floats cannot count its multiples up to now.
    pub fn check(&self, timers: &[Timer], now: Time, events: &[String]) -> Result<()> {
        let shortest = 2.0 * ulp(now.since(self.start));
        let is_too_short = |timer: &&Timer| matches!(timer.schedule, Schedule::Every(period) if period < shortest);
        timers.iter().find(is_too_short).map_or(Ok(()), |timer| {
            let name = &events[timer.event];
            let message = format!("the period of `{name}` must be at least {shortest:.1e} this late in the run");
            Err(Error::invalid(message).about(name))
        })
    }

    /// Takes new schedules for the same timers. Those that have changed count from now.
    pub fn reschedule(&mut self, timers: Vec<Timer>, now: Time) {
        if *self.timers != *timers {
            let old = std::mem::replace(&mut self.timers, timers.into());
            for timer in 0..old.len() {
                if old[timer] != self.timers[timer] {
                    self.schedule_next(timer, now);
                }
            }
        }
    }

    /// The next timer's time or `until`, whichever comes first, and whether a timer is due there.
    #[inline]
    pub fn target(&self, until: Time) -> (Time, bool) {
        let earlier = |a: Time, b: Time| if self.way * b.since(a) < 0.0 { b } else { a };
        match self.due.iter().flatten().copied().reduce(earlier) {
            Some(due) if coincide(due, until) => (until, true),
            Some(due) if earlier(until, due) == due => (due, true),
            _ => (until, false),
        }
    }

    /// The events with a listed time that is the start of the run.
    pub fn listed_at_start(&self) -> impl Iterator<Item = usize> {
        let lists_it =
            |timer: &&Timer| matches!(&timer.schedule, Schedule::At(it) if it.contains(&self.start.rounded()));
        self.timers.iter().filter(lists_it).map(|timer| timer.event)
    }

    /// The index and the event of each timer that is due at a time.
    pub fn due_at(&self, time: Time) -> impl Iterator<Item = (usize, usize)> {
        let is_due = move |&timer: &usize| self.due[timer].is_some_and(|due| coincide(due, time));
        (0..self.due.len()).filter(is_due).map(|timer| (timer, self.timers[timer].event))
    }

    /// Moves a timer that has fired on to its next time, if it is due at this one.
    pub fn pass(&mut self, timer: usize, time: Time) {
        if let Some(due) = self.due[timer].filter(|&due| coincide(due, time)) {
            self.schedule_next(timer, due);
        }
    }

    fn schedule_next(&mut self, timer: usize, after: Time) {
        self.due[timer] = self.timers[timer].schedule.next_after(after, self.start, self.way);
    }
}

/// Whether only rounding separates two times, as it does `3 * 0.1` and `0.3`.
pub(crate) fn coincide(a: Time, b: Time) -> bool {
    a.since(b).abs() <= 2.0 * ulp(b.rounded())
}
