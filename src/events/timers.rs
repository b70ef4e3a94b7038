//! What is due at a given time: timers, events that a callback has scheduled, and delays. All wait in one queue.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::schedule::{Schedule, Timer};
use crate::error::{Error, Result};
use crate::model::Direction;
use crate::numeric::{Time, ulp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Due {
    /// By its place among the timers.
    Timer(usize),
    /// An event is triggered, as by a timer.
    Scheduled(usize),
    /// The delay of an event ends.
    Delayed(usize, Option<Direction>),
}

#[derive(Clone, Copy, Debug)]
struct Appointment {
    time: Time,
    is_backward: bool,
    due: Due,
}

/// The next in the run is the greatest. No two that differ are equal, so the order does not depend on the heap's history.
impl Ord for Appointment {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |due: Due| match due {
            Due::Timer(timer) => (0, timer),
            Due::Scheduled(event) => (1, event),
            Due::Delayed(event, direction) => (2 + direction.map_or(0, |it| 1 + it as u8), event),
        };
        let earlier = other.time.partial_cmp(&self.time).unwrap_or(Ordering::Equal);
        if self.is_backward { earlier.reverse() } else { earlier }.then(rank(other.due).cmp(&rank(self.due)))
    }
}

impl PartialOrd for Appointment {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Appointment {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Appointment {}

/// Some timers, and all that is due in one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timers {
    timers: Arc<[Timer]>,
    queue: BinaryHeap<Appointment>,
    start: Time,
    way: f64,
}

impl Timers {
    /// None is due until they are [aimed](Self::aim).
    pub fn new(timers: Vec<Timer>, start: Time) -> Self {
        Self { timers: timers.into(), start, ..Self::default() }
    }

    /// The same timers in another run, with nothing due yet.
    pub fn for_run(&self, start: Time, way: f64) -> Self {
        Self { timers: Arc::clone(&self.timers), queue: BinaryHeap::new(), start, way }
    }

    /// Takes other schedules for the same timers, and leaves what is due as it is.
    pub fn set_schedules(&mut self, timers: Vec<Timer>) {
        self.timers = timers.into();
    }

    pub fn count(&self) -> usize {
        self.timers.len()
    }

    pub fn event_of(&self, timer: usize) -> usize {
        self.timers[timer].event
    }

    /// Begins a run, or turns it around. Delays and scheduled events lie ahead, so a run that turns drops them.
    pub fn aim(&mut self, now: Time, way: f64) {
        let is_start = std::mem::replace(&mut self.way, way) == 0.0;
        if !is_start || way < 0.0 {
            self.queue.clear();
        }
        for index in 0..self.timers.len() {
            let timer = &self.timers[index];
            match is_start && timer.at_start && timer.schedule.includes_start(self.start) {
                true => self.book(now, Due::Timer(index)),
                false => self.book_next(index, now),
            }
        }
    }

    pub fn book(&mut self, time: Time, due: Due) {
        self.queue.push(Appointment { time, is_backward: self.way < 0.0, due });
    }

    /// Moves a timer that has fired at a time on to its next.
    pub fn book_next(&mut self, timer: usize, after: Time) {
        if let Some(time) = self.timers[timer].schedule.next_after(after, self.start, self.way) {
            self.book(time, Due::Timer(timer));
        }
    }

    /// Everything in the queue, in order.
    pub fn booked(&self) -> impl Iterator<Item = (Time, Due)> {
        self.queue.clone().into_sorted_vec().into_iter().rev().map(|it| (it.time, it.due))
    }

    /// Fails if new schedules have a period so short that floats cannot count its multiples up to now.
    pub fn check(&self, timers: &[Timer], now: Time, events: &[String]) -> Result<()> {
        let shortest = 2.0 * ulp(now.since(self.start));
        let is_too_short = |it: &&Timer| matches!(it.schedule, Schedule::Every { period, .. } if period < shortest);
        timers.iter().find(is_too_short).map_or(Ok(()), |timer| {
            let name = &events[timer.event];
            let message = format!("the period of `{name}` must be at least {shortest:.1e} this late in the run");
            Err(Error::invalid(message).about(name))
        })
    }

    /// Takes new schedules for the same timers. Those that have changed count from now.
    pub fn reschedule(&mut self, timers: Vec<Timer>, now: Time) {
        if *self.timers != *timers {
            let (old, new) = (std::mem::replace(&mut self.timers, timers.into()), Arc::clone(&self.timers));
            self.queue.retain(|it| !matches!(it.due, Due::Timer(timer) if old[timer] != new[timer]));
            let has_begun = self.way != 0.0;
            (0..old.len()).filter(|&it| has_begun && old[it] != new[it]).for_each(|timer| self.book_next(timer, now));
        }
    }

    /// The next time in the queue or `until`, whichever comes first, and whether something is due there.
    #[inline]
    pub fn target(&self, until: Time) -> (Time, bool) {
        match self.queue.peek().filter(|_| self.way != 0.0) {
            Some(next) if coincide(next.time, until) => (until, true),
            Some(next) if self.way * next.time.since(until) < 0.0 => (next.time, true),
            _ => (until, false),
        }
    }

    /// The places of those whose schedules hold the start of the run, whether they fire there or not.
    pub fn due_at_start(&self) -> impl Iterator<Item = usize> {
        (0..self.timers.len()).filter(|&timer| self.timers[timer].schedule.includes_start(self.start))
    }

    /// The events with a listed time that is the start of the run, and that do not fire there.
    pub fn missed_at_start(&self) -> impl Iterator<Item = usize> {
        let lists_it =
            |timer: &&Timer| matches!(timer.schedule, Schedule::At(_)) && timer.schedule.includes_start(self.start);
        self.timers.iter().filter(|timer| !timer.at_start).filter(lists_it).map(|timer| timer.event)
    }

    /// Moves all that is due at a time out of the queue, into a list.
    pub fn take_due(&mut self, time: Time, taken: &mut Vec<(Time, Due)>) {
        while let Some(&next) = self.queue.peek().filter(|next| coincide(next.time, time)) {
            taken.push((next.time, next.due));
            self.queue.pop();
        }
    }

    /// The event of the first timer that is due at a time, which moves on to its next. `taken` is a buffer.
    pub fn pass_first(&mut self, time: Time, taken: &mut Vec<(Time, Due)>) -> Option<usize> {
        self.take_due(time, taken);
        let timer_of =
            |&(time, due): &(Time, Due)| if let Due::Timer(timer) = due { Some((timer, time)) } else { None };
        let first = taken.iter().filter_map(timer_of).min_by_key(|&(timer, _)| timer);
        taken.drain(..).filter(|it| timer_of(it) != first).for_each(|(time, due)| self.book(time, due));
        first.inspect(|&(timer, time)| self.book_next(timer, time)).map(|(timer, _)| self.event_of(timer))
    }
}

/// Whether only rounding separates two times, as it does `3 * 0.1` and `0.3`.
pub(crate) fn coincide(a: Time, b: Time) -> bool {
    a.since(b).abs() <= 2.0 * ulp(b.rounded())
}
