//! What happens where a body meets another, or a face of the periodic box.

use super::collision::{Collider, Collision};
use super::crowd::Meeting;
use super::periodic::{Face, offset};
use super::queue::Slot;
use super::rules::PairRule;
use super::schedule::Tick;
use super::{Body, BodyIntegrator, Point};
use crate::error::Result;
use crate::events::Approach;
use crate::model::Direction;
use crate::run::{Outcome, Pause, Zeno};

/// A body that crosses the cutoff so often without getting clear of it is held there. A shell of a lattice has fewer bodies.
const MOST_HOVERINGS: u32 = 1000;

impl<const D: usize> BodyIntegrator<D> {
    /// Has each body with a new lease look for its next meeting.
    #[inline]
    pub(super) fn survey(&mut self) {
        let Some(crowd) = &mut self.crowd else { return };
        if crowd.review(&self.paths, self.now) {
            self.unsurveyed = self.roster.present().filter(|&body| !self.roster.role(body).is_fixed).collect();
        }
        while let Some(body) = self.unsurveyed.pop() {
            if self.islands.island_of(body).is_some() {
                self.queue.set(Slot::Body(body), crowd.look(body, &self.paths, self.now));
            } else if self.islands.states(body).is_some() {
                self.unsurveyed.extend(crowd.visitors(body, &self.paths));
            }
        }
    }

    /// A body's meeting is due, or its lease is over.
    #[inline]
    pub(super) fn meet(&mut self, body: usize) -> Result<Tick> {
        let Some(crowd) = &mut self.crowd else { return Ok(None) };
        let (other, index, approach) = match crowd.meeting(body) {
            Some(Meeting::Body { other, rule, approach, .. }) => (other, rule, approach),
            Some(Meeting::Face(face)) => return self.wrap(body, face).map(|()| None),
            None => {
                crowd.renew(body, &self.paths[body], self.now);
                self.unsurveyed.push(body);
                return Ok(None);
            }
        };
        let pair = [body.min(other), body.max(other)];
        let fires = match self.rules.pairs[index] {
            PairRule::Collision { event, restitution } => {
                let is_sinking = approach == Approach::Sinking;
                return self.collide(pair, event, Collision { restitution, time: self.now, is_sinking });
            }
            PairRule::Distance { event, direction, .. } => Some((event, direction)),
            PairRule::Cutoff(_) if self.histories[body].hoverings >= MOST_HOVERINGS => {
                return Ok(self.zeno(pair, "cutoff"));
            }
            PairRule::Cutoff(_) => {
                let hoverings = &mut self.histories[body].hoverings;
                (*hoverings, self.has_stale_links) =
                    (if approach == Approach::Clear { 0 } else { *hoverings + 1 }, true);
                None
            }
        };
        crowd.renew(body, &self.paths[body], self.now);
        self.unsurveyed.push(body);
        let direction = if crowd.cross([body, other], index) { Direction::Falling } else { Direction::Rising };
        let fires = fires.filter(|(_, wanted)| wanted.is_none_or(|wanted| wanted == direction));
        Ok(fires.and_then(|(event, _)| self.fire(event, &pair, Some(direction), false)))
    }

    /// Takes a body from a face to the opposite one.
    fn wrap(&mut self, body: usize, Face { axis, end }: Face) -> Result<()> {
        let Some(periodic) = self.blueprint.periodic else { return Ok(()) };
        self.wake_body(body)?;
        self.islands.assign(body, axis, &[periodic.corners[1 - end][axis]]);
        self.follow_jump(body);
        Ok(())
    }

    fn collide(&mut self, pair: [usize; 2], event: usize, collision: Collision) -> Result<Tick> {
        let islands = pair.map(|body| self.islands.island_of(body));
        // A fixed body is as far gone as its partner.
        let movers = [
            if islands[0].is_some() { pair[0] } else { pair[1] },
            if islands[1].is_some() { pair[1] } else { pair[0] },
        ];
        let mut histories = movers.map(|body| self.histories[body]);
        if histories.iter().any(|history| history.is_jammed()) {
            return Ok(self.zeno(pair, &self.blueprint.names.events[event]));
        }
        islands.into_iter().flatten().try_for_each(|island| self.wake(island))?;
        let colliders @ [a, b] = [0, 1].map(|side| {
            let states = self.islands.states(pair[side]).unwrap_or_default();
            self.before.note(pair[side], states);
            Collider {
                position: Point::<D>::from_column_slice(&states[..D]),
                velocity: Point::from_column_slice(&states[D..2 * D]),
                acceleration: self.paths[pair[side]].derivative(2, self.now),
                radius: states[Body::<D>::RADIUS],
                mass: if islands[side].is_some() { states[Body::<D>::MASS] } else { f64::INFINITY },
            }
        });
        let offset = offset(self.blueprint.periodic.as_ref(), a.position, b.position);
        let (velocities, is_regularised) = collision.resolve(colliders, offset, &mut histories);
        for side in (0..2).filter(|&side| islands[side].is_some()) {
            self.histories[pair[side]] = histories[side];
            self.islands.assign(pair[side], D, velocities[side].cap_magnitude(self.rules.top_speed).as_slice());
        }
        if is_regularised {
            self.regularised += 1;
            self.first_collapse.get_or_insert((self.time, event, pair));
        }
        Ok(self.fire(event, &pair, Some(Direction::Falling), false))
    }

    fn zeno(&self, pair: [usize; 2], what: &str) -> Tick {
        Some(Pause::Ended(Outcome::Zeno(Zeno { names: pair.map(|body| format!("{}: {what}", self.id(body))).into() })))
    }
}
