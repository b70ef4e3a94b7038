//! Bodies that come, go and merge during a run.

use super::body::Role;
use super::collision::History;
use super::path::Path;
use super::plan::Census;
use super::queue::Slot;
use super::{Body, BodyIntegrator, Point};
use crate::error::{Error, Result};
use crate::model::Names;

impl<const D: usize> BodyIntegrator<D> {
    /// Adds a body at the present time, and returns its index, which no other body has had. Its own timers keep step with
    /// those of the others, and its `at_start` events fire as the run goes on.
    ///
    /// A body that would overlap another or lie behind a wall, or that has an id which is or was in use, is an error. The
    /// run then stays as it was.
    pub fn add(&mut self, body: Body<D>) -> Result<usize> {
        let (index, id, role) = (self.roster.len(), self.roster.next_id(body.id.as_deref())?, body.role);
        let (states, bodies) = (self.blueprint.states_of(&body, &id)?, &self.blueprint.bodies);
        let fits_plan =
            bodies.pair_force.is_none() || !self.has_stale_plan && self.islands.plan.admits(role, &self.roster);
        let pairs = if fits_plan || bodies.cutoff.is_some() { 0 } else { Census::of(&self.roster, Some(role)).pairs() };
        self.blueprint.check_memory(self.roster.present_count + 1, pairs)?;
        self.check_room(&id, &states, role, &[])?;
        if !fits_plan {
            self.outdate_plan()?;
        }
        self.roster.push(id, role);
        self.islands.hold(states);
        self.queue.reserve(index + 1);
        self.histories.push(History::default());
        self.is_awake.push(false);
        self.paths.push(self.present_path(index));
        self.tracks.open(self.roster.id(index), self.time, self.radius(index), &self.paths[index]);
        self.settle(index);
        if fits_plan && !role.is_fixed {
            self.islands.launch(index, &self.params, self.now)?;
            self.mark_awake(index);
        }
        Ok(index)
    }

    /// Takes a body out of the run. It keeps its index and its id, in the log and the tracks too.
    pub fn remove(&mut self, body: usize) -> Result<()> {
        self.roster.checked(body)?;
        match self.islands.island_of(body) {
            Some(island) if self.islands.plan.is_apart() => {
                self.is_awake[island] = false;
                self.queue.clear(Slot::Island(island));
            }
            None if self.islands.plan.fixed_seat(body).is_none() => {}
            _ => self.outdate_plan()?,
        }
        self.paths[body] = Path::still(self.now, self.position(body));
        self.crowd.iter_mut().for_each(|crowd| crowd.remove(body));
        self.queue.clear(Slot::Body(body));
        self.islands.remove(body);
        self.tracks.close(body, self.time);
        self.roster.remove(body, self.time);
        Ok(())
    }

    /// Makes two bodies one, with their mass, momentum and centre of mass, and their volume or in a plane their area.
    /// Returns the one that remains, with its variables: the first, unless only the second is fixed. A fixed body stays
    /// where it is. The result exerts the pair force if either did.
    ///
    /// If it would overlap a third body or lie behind a wall, that is an error, and the run stays as it was.
    ///
    /// ```
    /// use carom::{Bodies, Body};
    ///
    /// let mut bodies = Bodies::new();
    /// bodies.add(Body::at([0.0, 0.0]).velocity([4.0, 0.0]).radius(0.3));
    /// bodies.add(Body::at([2.0, 0.0]).mass(3.0).radius(0.4));
    /// bodies.collisions("touch", 0.0);
    ///
    /// let mut drops = bodies.compile()?;
    /// drops.run_with(1.0, |hit, drops| drops.merge(hit.bodies()[0], hit.bodies()[1]).map(drop))?;
    /// assert!(drops.present().eq([0]));
    /// assert_eq!((drops.mass(0), drops.velocity(0).x, drops.radius(0)), (4.0, 1.0, 0.5));
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn merge(&mut self, first: usize, second: usize) -> Result<usize> {
        let [a, b] = [self.roster.checked(first)?, self.roster.checked(second)?].map(|body| self.roster.role(body));
        let [kept, gone] = if b.is_fixed && !a.is_fixed { [second, first] } else { [first, second] };
        let (id, role) =
            (self.id(kept).to_owned(), Role { is_fixed: a.is_fixed || b.is_fixed, exerts: a.exerts || b.exerts });
        if kept == gone {
            return Err(Error::invalid(format!("the body `{id}` cannot merge with itself")).about(&id));
        }
        let states = self.merged_states(kept, gone);
        Names::check_finite("the value of", &self.blueprint.names.states, &states)
            .and_then(|()| self.check_room(&id, &states, role, &[kept, gone]))
            .map_err(|error| error.reworded(|cause| format!("`{id}` cannot take in `{}`: {cause}", self.id(gone))))?;
        self.wake_body(kept)?;
        if role != self.roster.role(kept) {
            self.blueprint.bodies.pair_force.is_some().then(|| self.outdate_plan()).transpose()?;
            self.roster.make_source(kept);
        }
        self.remove(gone)?;
        self.islands.assign(kept, 0, &states);
        self.histories[kept] = History::default();
        self.tracks.resize(kept, self.time, self.radius(kept));
        self.settle(kept);
        Ok(kept)
    }

    fn merged_states(&self, kept: usize, gone: usize) -> Vec<f64> {
        let (masses, radii) = ([kept, gone].map(|it| self.mass(it)), [kept, gone].map(|it| self.radius(it)));
        let (mass, mut states) = (masses[0] + masses[1], self.states(kept).to_vec());
        if !self.roster.role(kept).is_fixed {
            let centre = self.blueprint.wrap(self.position(kept) + self.offset(kept, gone) * (masses[1] / mass));
            let velocity: Point<D> = (self.velocity(kept) * masses[0] + self.velocity(gone) * masses[1]) / mass;
            states.iter_mut().zip(centre.iter().chain(&velocity)).for_each(|(state, &value)| *state = value);
        }
        states[Body::<D>::MASS] = mass;
        states[Body::<D>::RADIUS] =
            if D == 2 { radii[0].hypot(radii[1]) } else { (radii[0].powi(3) + radii[1].powi(3)).cbrt() };
        states
    }

    /// Has the crowd take in a body that is new, or has changed, and for which there is room.
    fn settle(&mut self, body: usize) {
        let (profile, position) = (self.profile(body), self.position(body));
        self.crowd.iter_mut().for_each(|crowd| crowd.admit(body, profile, position, self.now));
        self.follow_jump(body);
        self.crowd.iter_mut().for_each(|crowd| crowd.place(body, &self.paths, self.now));
    }
}
