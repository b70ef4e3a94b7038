//! The loop that takes a group from one thing that happens to the next.
//!
//! The queue holds the next stop of each island, and the next meeting or end of lease of each body. Ties go in that
//! order, and before the group's timers. Only the islands that something happens to are moved. All others stay at the start of their
//! steps and are read from their paths, so stopping a run or looking at it changes no later digit.

use super::blueprint::of_body;
use super::collision::{Collider, Collision};
use super::crowd::Meeting;
use super::rules::PairRule;
use super::{BodyHit, BodyIntegrator};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Advance, Approach, Labels, NEVER, Turn, coincide};
use crate::model::Direction;
use crate::numeric::{Time, prefetch};
use crate::record::{ChangeEntry, ChangeKind, FiringEntry, Subject};
use crate::run::{Outcome, Pause, Zeno};
use crate::step::Quantity;

/// Fewer islands than this stay in the caches by themselves.
const CACHED_ISLANDS: usize = 256;

/// None where work was done that callers do not see.
type Tick = Option<Pause<BodyHit>>;

impl<const D: usize> BodyIntegrator<D> {
    /// Does the next thing on the way to `until`.
    #[inline]
    pub(super) fn tick(&mut self, until: f64) -> Result<Tick> {
        if !self.placed.is_empty() {
            self.check_placed().map_err(|error| error.at(self.time))?;
        }
        if let Some(&island) = self.awake.front() {
            return self.give_turn(island).map_err(|error| self.blame(island, error));
        }
        self.survey();
        let (due, slot) = self.queue.first();
        let (target, is_timer) = self.timers.target(Time::new(until));
        // As with a timer, rounding does not keep a meeting from happening at the end.
        let is_end = target == Time::new(until);
        if due > target && !(is_end && coincide(due, target)) {
            self.move_clock(target, until);
            let Some(event) = is_timer.then(|| self.timers.pass_first(target, &mut self.due)).flatten() else {
                return Ok(Some(Pause::Ended(Outcome::Finished)));
            };
            return Ok(self.fire(event, &[], None, false));
        }
        self.move_clock(due, until);
        self.prefetch_upcoming();
        match slot.checked_sub(self.islands.count()) {
            None => {
                self.islands.engine(slot).advance(NEVER, None).map_err(|error| self.blame(slot, error))?;
                self.mark_awake(slot);
                Ok(None)
            }
            Some(body) => self.meet(body),
        }
    }

    /// Asks for the memory of the bodies whose turns are near: two turns ahead for their records, and one ahead for
    /// what those point to. Thousands of bodies outgrow the caches, and would otherwise wait for each piece in turn.
    #[inline]
    fn prefetch_upcoming(&self) {
        let island_count = self.islands.count();
        if island_count < CACHED_ISLANDS {
            return;
        }
        for (slot, is_next) in self.queue.upcoming().into_iter().flatten().zip([true, false]) {
            let (body, collider) = match (slot.checked_sub(island_count), &self.crowd) {
                (None, _) => (slot, None),
                (Some(body), Some(crowd)) if body < island_count => (body, crowd.collider(body)),
                _ => continue,
            };
            let moves = slot < island_count || collider.is_some();
            for body in [body].into_iter().chain(collider) {
                if is_next {
                    prefetch(&self.paths[body].terms[..]);
                } else {
                    prefetch(&self.paths[body]);
                    self.queue.prefetch(island_count + body);
                    self.crowd.iter().for_each(|crowd| crowd.prefetch(body));
                }
                if moves && is_next {
                    self.islands.stored(body).prefetch();
                    prefetch(&self.histories[body]);
                    self.queue.prefetch(body);
                } else if moves {
                    prefetch(self.islands.stored(body));
                }
            }
        }
    }

    #[inline]
    fn move_clock(&mut self, time: Time, until: f64) {
        if time > self.now {
            self.now = time;
        }
        self.time = self.now.rounded().min(until);
        self.tracks.extend_to(self.time);
    }

    /// Brings an island to the present time, so that it can be changed.
    #[inline]
    pub(super) fn wake(&mut self, island: usize) -> Result<()> {
        if !self.is_awake[island] {
            self.islands.engine(island).interrupt_at(self.now).map_err(|error| self.blame(island, error))?;
            self.mark_awake(island);
        }
        Ok(())
    }

    #[inline]
    fn mark_awake(&mut self, island: usize) {
        self.is_awake[island] = true;
        self.awake.push_back(island);
    }

    #[inline]
    fn give_turn(&mut self, island: usize) -> Result<Tick> {
        let engine = self.islands.engine(island);
        let steps_before = engine.run.steps;
        let turn = engine.take_turn()?;
        self.steps += engine.run.steps - steps_before;
        Ok(match turn {
            Turn::Waits(stop) => {
                self.put_to_sleep(island, stop);
                None
            }
            Turn::Did(Advance::Fired(fired)) => {
                let (event, body) = self.own_event(island, fired.event);
                self.fire(event, &[body], fired.direction, fired.stops)
            }
            Turn::Did(Advance::Changed(change)) => self.note_change(island, change),
            Turn::Did(Advance::Zeno) => {
                let zeno = &engine.run.zeno;
                let mut names: Vec<String> =
                    zeno.iter().map(|&watch| engine.system.name(Quantity::Watch(watch)).into()).collect();
                if !self.blueprint.has_pair_force {
                    names.iter_mut().for_each(|name| *name = format!("{}: {name}", self.id(island)));
                }
                Some(Pause::Ended(Outcome::Zeno(Zeno { names })))
            }
            Turn::Did(Advance::Moved { .. } | Advance::Reached) => None,
        })
    }

    #[inline]
    fn put_to_sleep(&mut self, island: usize, stop: Time) {
        self.awake.pop_front();
        self.is_awake[island] = false;
        self.queue.set(island, stop);
        let bodies = self.islands.bodies_on(island);
        self.islands.read_paths(stop, &mut self.paths[bodies.clone()]);
        for body in bodies {
            self.tracks.add(body, self.time, &self.paths[body]);
            if let Some(crowd) = &mut self.crowd {
                crowd.note_new_path(body);
                crowd.renew(body, &self.paths[body], self.now);
                self.unsurveyed.push(body);
            }
        }
    }

    /// The group's event and the body, for an event of an island.
    #[inline]
    fn own_event(&self, island: usize, event: usize) -> (usize, usize) {
        let events = &self.blueprint.own_events;
        (events[event % events.len()], self.islands.bodies_on(island).start + event / events.len())
    }

    fn note_change(&mut self, island: usize, change: ChangeEntry) -> Tick {
        *self.changes.entry(change.kind).or_default() += 1;
        let (ChangeKind::ContactBegan, Subject::Surface(surface)) = (change.kind, change.subject) else {
            return None;
        };
        match self.own_event(island, surface) {
            (event, body) if self.rules.caps.contains(&event) => {
                self.fire(event, &[body], Some(Direction::Falling), false)
            }
            _ => None,
        }
    }

    #[inline]
    fn fire(&mut self, event: usize, bodies: &[usize], direction: Option<Direction>, stops: bool) -> Tick {
        self.counts[event] += 1;
        let entry = FiringEntry { event, time: self.time, direction, impulse: None };
        Some(Pause::Fired(BodyHit::new(&self.blueprint.names, entry, bodies, stops)))
    }

    /// Has each body with a new lease look for its next meeting.
    #[inline]
    fn survey(&mut self) {
        let Some(crowd) = &mut self.crowd else { return };
        if crowd.review(&self.paths, self.now) {
            self.unsurveyed.clear();
            self.unsurveyed.extend(0..self.paths.len());
        }
        for body in self.unsurveyed.drain(..) {
            self.queue.set(self.islands.count() + body, crowd.look(body, &self.paths, self.now));
        }
    }

    /// A body's meeting is due, or its lease is over.
    #[inline]
    fn meet(&mut self, body: usize) -> Result<Tick> {
        let Some(crowd) = &mut self.crowd else { return Ok(None) };
        let expected = crowd.meeting(body);
        if let Some((meeting, PairRule::Collision { event, restitution })) = expected {
            return self.collide(body, meeting, event, restitution);
        }
        crowd.renew(body, &self.paths[body], self.now);
        self.unsurveyed.push(body);
        let Some((meeting, PairRule::Distance { event, direction: wanted, .. })) = expected else {
            return Ok(None);
        };
        let direction = if crowd.cross(body, meeting) { Direction::Falling } else { Direction::Rising };
        Ok(match wanted.is_none_or(|wanted| wanted == direction) {
            true => self.fire(event, &in_order(body, meeting.other), Some(direction), false),
            false => None,
        })
    }

    fn collide(&mut self, body: usize, meeting: Meeting, event: usize, restitution: f64) -> Result<Tick> {
        let pair @ [a, b] = in_order(body, meeting.other);
        if pair.iter().any(|&body| self.histories[body].is_jammed()) {
            let names = pair.map(|body| format!("{}: {}", self.id(body), self.blueprint.names.events[event]));
            return Ok(Some(Pause::Ended(Outcome::Zeno(Zeno { names: names.into() }))));
        }
        pair.into_iter().try_for_each(|body| self.wake(self.islands.island_of(body)))?;
        let [first, second] = pair.map(|body| {
            let acceleration = self.paths[body].derivative(2, self.now);
            (self.position(body), self.velocity(body), acceleration, self.mass(body))
        });
        let (before, after) = self.histories.split_at_mut(b);
        let colliders = [(first, &mut before[a]), (second, &mut after[0])].map(
            |((position, velocity, acceleration, mass), history)| Collider {
                position,
                velocity,
                acceleration,
                mass,
                history,
            },
        );
        let is_sinking = meeting.approach == Approach::Sinking;
        let velocities = Collision { restitution, time: self.now, is_sinking }.resolve(colliders);
        for (body, velocity) in pair.into_iter().zip(velocities) {
            self.islands.assign(body, D, velocity.cap_magnitude(self.rules.top_speed).as_slice());
        }
        Ok(self.fire(event, &pair, Some(Direction::Falling), false))
    }

    /// Refuses bodies that have been put inside each other. On failure they stay to be checked.
    fn check_placed(&mut self) -> Result<()> {
        let mut fault = if self.blueprint.has_pair_force { self.coincident_points() } else { None };
        if let Some(crowd) = &mut self.crowd {
            for &body in &self.placed {
                fault = fault.or_else(|| Some(in_order(body, crowd.place(body, &self.paths, self.now)?)));
            }
        }
        let Some([a, b]) = fault else {
            self.placed.clear();
            return Ok(());
        };
        let (distance, radii) = ((self.position(a) - self.position(b)).norm(), self.radius(a) + self.radius(b));
        let fault = match radii > 0.0 {
            true => format!("overlap: their centres are {distance:?} apart, and their radii add up to {radii:?}"),
            false => "are point masses at the same place".to_owned(),
        };
        Err(Error::new(ErrorKind::Penetration, format!("the bodies `{}` and `{}` {fault}", self.id(a), self.id(b))))
    }

    fn coincident_points(&self) -> Option<[usize; 2]> {
        let place = |body: usize| self.position(body).data.0[0].map(|x| (x + 0.0).to_bits());
        let mut points: Vec<_> =
            self.indices().filter(|&body| self.radius(body) == 0.0).map(|body| (place(body), body)).collect();
        points.sort_unstable();
        points.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| [pair[0].1, pair[1].1])
    }

    /// Names the bodies in an error of an island. In one of many bodies, each name begins with an id already.
    #[cold]
    fn blame(&self, island: usize, error: Error) -> Error {
        if !self.blueprint.has_pair_force {
            return of_body(error, self.id(island));
        }
        let Some(body) = error.subject().and_then(|state| self.islands.body_with_state(state)) else { return error };
        let distances = self.indices().map(|other| ((self.position(other) - self.position(body)).norm(), other));
        match distances.filter(|&(_, other)| other != body).min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((distance, other)) => error
                .reworded(|message| {
                    format!("{message}; the nearest body, `{}`, is {distance:.1e} away", self.id(other))
                })
                .about(self.id(body)),
            None => error,
        }
    }
}

fn in_order(a: usize, b: usize) -> [usize; 2] {
    [a.min(b), a.max(b)]
}
