//! The loop that takes a group from one thing that happens to the next.
//!
//! The queue holds the next stop of each island, and the next meeting or end of lease of each body. Ties go in that
//! order, and before the group's timers. Only the islands that something happens to are moved. All others stay at the
//! start of their steps and are read from their paths, so stopping a run or looking at it changes no later digit.

use super::blueprint::of_body;
use super::queue::Slot;
use super::{BodyHit, BodyIntegrator};
use crate::error::{Error, Result};
use crate::events::{Advance, Labels, Turn, coincide};
use crate::model::Direction;
use crate::numeric::{Time, prefetch};
use crate::record::{ChangeEntry, ChangeKind, FiringEntry, Subject};
use crate::run::{Outcome, Pause, Zeno};
use crate::step::Quantity;

/// Fewer islands than this stay in the caches by themselves.
const CACHED_ISLANDS: usize = 256;

/// The monitor of an island is told of its work once in this many steps, so that it need not be in the cache.
const STEPS_PER_CHECK: u64 = 64;

/// None where work was done that callers do not see.
pub(super) type Tick = Option<Pause<BodyHit>>;

impl<const D: usize> BodyIntegrator<D> {
    /// Does the next thing on the way to `until`.
    #[inline]
    pub(super) fn tick(&mut self, until: f64) -> Result<Tick> {
        self.before.clear();
        if !self.placed.is_empty() {
            self.check_placed().map_err(|error| error.at(self.time))?;
        }
        if self.has_stale_plan {
            return self.follow_roster();
        }
        if self.has_stale_links {
            return self.link_pairs().map(|()| None);
        }
        if let Some(&island) = self.awake.front() {
            return self.give_turn(island, until).or_else(|error| self.unlink_or_fail(island, error));
        }
        self.survey();
        let (due, slot) = self.queue.first();
        let (target, is_timer) = self.timers.target(Time::new(until));
        // Rounding does not keep a meeting from happening at the end, or from coming before a timer.
        if due > target && !coincide(due, target) {
            self.move_clock(target, target);
            let Some(event) = is_timer.then(|| self.timers.pass_first(target, &mut self.due)).flatten() else {
                return Ok(Some(Pause::Ended(Outcome::Finished)));
            };
            return Ok(self.fire(event, &[], None, false));
        }
        self.move_clock(due, target);
        self.prefetch_upcoming();
        match slot {
            Slot::Island(island) => {
                self.islands.advance(island).map_err(|error| self.blame(island, error))?;
                self.mark_awake(island);
                Ok(None)
            }
            Slot::Body(body) => self.meet(body),
        }
    }

    /// Asks for the memory of the bodies whose turns are near: two turns ahead for their records, and one ahead for
    /// what those point to. Thousands of bodies outgrow the caches, and would otherwise wait for each piece in turn.
    #[inline]
    fn prefetch_upcoming(&self) {
        if self.paths.len() < CACHED_ISLANDS || !self.islands.plan.is_apart() {
            return;
        }
        for (slot, is_next) in self.queue.upcoming().into_iter().flatten().zip([true, false]) {
            let (body, collider, moves) = match (slot, &self.crowd) {
                (Slot::Island(island), _) => (island, None, true),
                (Slot::Body(body), Some(crowd)) if body < self.paths.len() => {
                    (body, crowd.collider(body), crowd.collider(body).is_some())
                }
                _ => continue,
            };
            for body in [body].into_iter().chain(collider).filter(|&body| body < self.paths.len()) {
                if is_next {
                    prefetch(&self.paths[body].terms[..]);
                } else {
                    prefetch(&self.paths[body]);
                    self.queue.prefetch(Slot::Body(body));
                    self.crowd.iter().for_each(|crowd| crowd.prefetch(body));
                }
                if moves && is_next {
                    self.islands.run(body).prefetch();
                    prefetch(&self.histories[body]);
                    prefetch(&self.islands.places[body]);
                    self.queue.prefetch(Slot::Island(body));
                } else if moves {
                    prefetch(self.islands.run(body));
                }
            }
        }
    }

    #[inline]
    fn move_clock(&mut self, time: Time, target: Time) {
        if time > self.now {
            self.now = time;
        }
        self.time = self.now.rounded().min(target.rounded());
        self.tracks.extend_to(self.time);
    }

    /// Brings an island to the present time, so that it can be changed.
    #[inline]
    pub(super) fn wake(&mut self, island: usize) -> Result<()> {
        if !self.is_awake[island] {
            self.islands.interrupt_at(island, self.now).map_err(|error| self.blame(island, error))?;
            self.mark_awake(island);
        }
        Ok(())
    }

    pub(super) fn wake_all(&mut self) -> Result<()> {
        self.islands.all().into_iter().try_for_each(|island| self.wake(island))
    }

    /// Wakes each island that has a body in a seat.
    #[inline]
    pub(super) fn wake_body(&mut self, body: usize) -> Result<()> {
        match self.islands.island_of(body) {
            Some(island) => self.wake(island),
            None => self.islands.plan.fixed_seat(body).map_or(Ok(()), |_| self.wake_all()),
        }
    }

    #[inline]
    pub(super) fn mark_awake(&mut self, island: usize) {
        self.is_awake[island] = true;
        self.awake.push_back(island);
    }

    #[inline]
    fn give_turn(&mut self, island: usize, until: f64) -> Result<Tick> {
        if !self.is_awake[island] {
            self.awake.pop_front(); // Its body has been removed.
            return Ok(None);
        }
        let (steps_before, turn) = (self.islands.run(island).steps, self.islands.take_turn(island)?);
        let steps = self.islands.run(island).steps;
        self.steps += steps - steps_before;
        if !self.islands.run(island).oddities.is_empty() {
            self.note_oddities(island);
        }
        let stop = match turn {
            Turn::Did(advance) => return Ok(self.report(island, advance)),
            Turn::Waits(stop) => stop,
        };
        if steps > steps_before && steps.is_multiple_of(STEPS_PER_CHECK) {
            self.check_progress(island, until)?;
        }
        self.put_to_sleep(island, stop);
        Ok(None)
    }

    /// Ends a run that is too stiff, or that gets nowhere, as a model would. Each step counts for all its bodies.
    #[cold]
    fn check_progress(&mut self, island: usize, until: f64) -> Result<()> {
        let seats = self.islands.plan.moving_seats();
        // A stall is for the law of collisions to end.
        let mut histories = (0..seats).map(|seat| &self.histories[self.islands.plan.body_in(island, seat)]);
        let is_stalled = histories.any(|history| history.stalled > 1 && history.last == Some(self.now));
        let (_, engine, monitor) = self.islands.resident();
        monitor.work += STEPS_PER_CHECK * (seats as u64 - 1);
        monitor.check(engine, until, is_stalled || self.meter.budget.steps.is_some())
    }

    #[inline]
    fn put_to_sleep(&mut self, island: usize, stop: Time) {
        self.awake.pop_front();
        self.is_awake[island] = false;
        self.queue.set(Slot::Island(island), stop);
        self.islands.read_paths(stop, &mut self.paths);
        for seat in 0..self.islands.plan.moving_seats() {
            self.follow_path(self.islands.plan.body_in(island, seat));
        }
    }

    /// Takes in a body's new path.
    #[inline]
    pub(super) fn follow_path(&mut self, body: usize) {
        self.tracks.add(body, self.time, &self.paths[body]);
        if let Some(crowd) = &mut self.crowd {
            crowd.leases.note_new_path(body);
            crowd.renew(body, &self.paths[body], self.now);
            self.unsurveyed.push(body);
        }
    }

    /// Passes on what the island in the engine has done.
    #[inline]
    pub(super) fn report(&mut self, island: usize, advance: Advance) -> Tick {
        match advance {
            Advance::Fired(fired) => {
                let (event, seat) = self.own_event(fired.event);
                let (body, width) = (self.islands.plan.body_in(island, seat), self.blueprint.width());
                self.islands.island_of(body)?;
                self.before.note(body, &self.islands.engine(island).before[seat * width..][..width]);
                self.fire(event, &[body], fired.direction, fired.stops)
            }
            Advance::Changed(change) => self.note_change(island, change),
            Advance::Zeno => {
                let prefix =
                    if self.islands.plan.is_apart() { format!("{}: ", self.id(island)) } else { String::new() };
                let name = |&watch: &usize| format!("{prefix}{}", self.islands.system().name(Quantity::Watch(watch)));
                Some(Pause::Ended(Outcome::Zeno(Zeno {
                    names: self.islands.run(island).zeno.iter().map(name).collect(),
                })))
            }
            Advance::Moved { .. } | Advance::Reached => None,
        }
    }

    /// The group's event and the seat, for an event of an island.
    #[inline]
    pub(super) fn own_event(&self, event: usize) -> (usize, usize) {
        let rules = &self.blueprint.bodies.own_rules;
        (rules[event % rules.len()].event, event / rules.len())
    }

    fn note_change(&mut self, island: usize, change: ChangeEntry) -> Tick {
        *self.changes.entry(change.kind).or_default() += 1;
        let (ChangeKind::ContactBegan, Subject::Surface(surface)) = (change.kind, change.subject) else {
            return None;
        };
        let (event, seat) = self.own_event(surface);
        let body = self.islands.plan.body_in(island, seat);
        self.islands.island_of(body).filter(|_| self.rules.caps.contains(&event))?;
        self.fire(event, &[body], Some(Direction::Falling), false)
    }

    #[inline]
    pub(super) fn fire(&mut self, event: usize, bodies: &[usize], direction: Option<Direction>, stops: bool) -> Tick {
        self.counts[event] += 1;
        let entry = FiringEntry { event, time: self.time, direction, impulse: None };
        Some(Pause::Fired(BodyHit::new(&self.blueprint.names, entry, bodies, stops)))
    }

    /// Names the bodies in an error of an island. In one of many bodies, each name begins with an id already.
    #[cold]
    pub(super) fn blame(&self, island: usize, error: Error) -> Error {
        let culprit = error.subject().and_then(|state| self.islands.body_with_state(island, state));
        let error = if self.islands.plan.is_apart() { of_body(error, self.id(island)) } else { error };
        let Some(body) = culprit.filter(|&body| self.contains(body) && !self.islands.plan.pairs.is_empty()) else {
            return error;
        };
        let is_partner =
            |&other: &usize| other != body && self.roster.role(body).interacts_with(self.roster.role(other));
        let distances = self.present().filter(is_partner).map(|other| (self.offset(body, other).norm(), other));
        let Some((distance, other)) = distances.min_by(|a, b| a.0.total_cmp(&b.0)) else { return error };
        let nearest = format!("the nearest body, `{}`, is {distance:.1e} away", self.id(other));
        error.reworded(|message| format!("{message}; {nearest}")).about(self.id(body))
    }
}
