//! From a checkpoint to a run of bodies. Each fault is the end of a sentence about the checkpoint.

use std::sync::Arc;

use super::BodyCheckpoint;
use super::check::check_parts;
use super::schema::{self, Saved, Search};
use crate::bodies::body::Role;
use crate::bodies::collision::History;
use crate::bodies::crowd::{Meeting, Work};
use crate::bodies::islands::Place;
use crate::bodies::leases::Lease;
use crate::bodies::path::Path;
use crate::bodies::periodic::Face;
use crate::bodies::plan::Plan;
use crate::bodies::queue::Slot;
use crate::bodies::roster::Roster;
use crate::bodies::{Body, BodyIntegrator, Point};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{Approach, Due, Turn};
use crate::numeric::Time;
use crate::run::IslandFormat;

impl<const D: usize> BodyIntegrator<D> {
    /// Goes to a checkpoint, and takes its bodies and its params. What was recorded is cleared, and the budget is renewed.
    ///
    /// One with other forces, events or settings is an error of kind [`Format`](ErrorKind::Format), as is a damaged one.
    /// The integrator then stays as it was.
    pub fn restore(&mut self, checkpoint: &BodyCheckpoint) -> Result<()> {
        let restored = self
            .restored(&checkpoint.0)
            .map_err(|why| Error::new(ErrorKind::Format, format!("the checkpoint {why}")))?;
        self.replace(restored);
        Ok(())
    }

    fn restored(&self, saved: &Saved) -> Result<Self, String> {
        saved.model.check_same(&self.blueprint.identity())?;
        check_parts(saved, &self.blueprint, &self.rules)?;
        let (mut roster, mut places) = (Roster::default(), Vec::new());
        for (index, body) in saved.bodies.iter().enumerate() {
            roster.push(
                roster.next_id(Some(&body.id)).map_err(refused)?,
                Role { is_fixed: body.is_fixed, exerts: body.exerts },
            );
            body.removed_at.inspect(|&time| roster.remove(index, time));
            places.push(if body.removed_at.is_some() { Place::Removed } else { Place::Held(body.states[..].into()) });
        }
        let schema::Plan { together, fixed, pairs, is_stale, has_stale_links } = saved.plan.clone();
        self.blueprint.check_memory(roster.present_count, pairs.len()).map_err(refused)?;
        let (blueprint, plan, now) =
            (Arc::clone(&self.blueprint), Plan { together, fixed, pairs }, Time::from_parts(saved.now));
        let fresh = Self::without_runs(blueprint, saved.params.clone(), roster, plan, places, now).map_err(refused)?;
        let mut group = Self {
            has_stale_plan: is_stale,
            has_stale_links,
            time: saved.time,
            histories: saved.bodies.iter().map(history).collect(),
            timers: fresh.timers.for_run(Time::new(self.blueprint.settings.start_time), 1.0),
            awake: saved.turns.iter().copied().collect(),
            placed: saved.placed.clone(),
            counts: saved.counts.clone(),
            changes: saved.changes.iter().copied().collect(),
            steps: saved.steps,
            regularised: saved.regularised,
            first_collapse: saved.first_collapse,
            oddities: saved.warnings.iter().map(|warning| warning.oddity()).collect(),
            ..fresh
        };
        saved.timers.iter().for_each(|&(timer, time)| group.timers.book(Time::from_parts(time), Due::Timer(timer)));
        match (group.restore_islands(saved)?, &saved.search) {
            (true, Some(search)) => group.restore_search(search),
            (true, None) => {}
            (false, _) => group.place_all(),
        }
        Ok(group)
    }

    /// Returns whether every step is the very one that was saved, as it is on the same machine.
    fn restore_islands(&mut self, saved: &Saved) -> Result<bool, String> {
        let (format, mut is_exact) = (IslandFormat::new(self.islands.system()), true);
        saved.islands.iter().for_each(|island| self.islands.seat(island.index));
        self.paths = vec![Path::still(self.now, Point::zeros()); self.roster.len()];
        for &schema::Island { index, stop, ref run } in &saved.islands {
            let engine = self.islands.reset(index, &self.params).map_err(refused)?;
            let (monitor, mut stop) = (format.restore(run, engine)?, stop.map(Time::from_parts));
            if stop.is_some() && engine.run.open.is_none() {
                let Turn::Waits(time) = engine.take_turn().map_err(refused)? else {
                    return Err("cannot be taken up: a step that was under way has become an event".to_owned());
                };
                (stop, is_exact) = (Some(time), false);
            }
            (self.islands.monitors[index], self.is_awake[index]) = (monitor, stop.is_none());
            if let Some(stop) = stop {
                self.queue.set(Slot::Island(index), stop);
                self.islands.read_paths(stop, &mut self.paths);
            }
        }
        for body in self.indices() {
            if self
                .islands
                .states(body)
                .is_some_and(|states| !(states[Body::<D>::MASS] > 0.0 && states[Body::<D>::RADIUS] >= 0.0))
            {
                return Err(format!("is damaged: no body has the mass or the radius of `{}`", self.id(body)));
            } else if self.islands.island_of(body).is_none_or(|island| self.is_awake[island]) {
                self.paths[body] = self.present_path(body);
            }
        }
        Ok(is_exact)
    }

    fn restore_search(&mut self, Search { leash, work, leases, unsurveyed }: &Search) {
        let lease = |(body, it): (usize, &schema::Lease)| {
            Lease::new(self.profile(body), Point::from_column_slice(&it.centre), it.slack, Time::from_parts(it.end), 0)
        };
        let mut crowd = self.crowd_with(*leash, leases.iter().enumerate().map(lease));
        crowd.work = Work { leases: work[0], neighbours: work[1], fruitful: work[2] };
        for (body, lease) in leases.iter().enumerate() {
            (crowd.meetings[body], crowd.within[body]) = (lease.meeting.map(meeting), lease.within.clone());
            self.queue.set(Slot::Body(body), Time::from_parts(lease.due));
        }
        (self.crowd, self.unsurveyed) = (Some(crowd), unsurveyed.clone());
    }
}

fn refused(cause: Error) -> String {
    format!("cannot be taken up: {cause}")
}

fn history(
    &schema::Body { last_collision, stalled, loss, hardest, regularised, hoverings, .. }: &schema::Body,
) -> History {
    History { last: last_collision.map(Time::from_parts), stalled, loss, hardest, regularised, hoverings }
}

fn meeting(saved: schema::Meeting) -> Meeting {
    match saved {
        schema::Meeting::Face { axis, is_high } => Meeting::Face(Face { axis, end: is_high.into() }),
        schema::Meeting::Body { other, rule, is_clear, is_sinking } => {
            let on_zero = if is_sinking { Approach::Sinking } else { Approach::Immediate };
            Meeting::Body { other, version: 0, rule, approach: if is_clear { Approach::Clear } else { on_zero } }
        }
    }
}
