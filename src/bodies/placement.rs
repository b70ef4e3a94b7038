//! Whether there is room for a body where it is put.

use super::body::Role;
use super::leases::Profile;
use super::periodic::offset;
use super::{Body, BodyIntegrator, Point};
use crate::error::{Error, ErrorKind, Result};

impl<const D: usize> BodyIntegrator<D> {
    /// Fails if a body with these states could not be here now, in place of some that it `replaces`.
    pub(super) fn check_room(&mut self, id: &str, states: &[f64], role: Role, replaces: &[usize]) -> Result<()> {
        let (position, radius) = (Point::<D>::from_column_slice(&states[..D]), states[Body::<D>::RADIUS]);
        self.check_size(id, radius, replaces)?;
        if !role.is_fixed {
            self.blueprint.scenery.check(id, states, self.time, &self.params)?;
        }
        let mut others = self.overlapped(position, Profile { radius, role });
        if self.blueprint.bodies.pair_force.is_some() && radius == 0.0 {
            let is_listed = !self.has_stale_plan && self.islands.plan.admits(role, &self.roster);
            let partners = if is_listed { self.islands.plan.fixed.clone() } else { self.present().collect() };
            let coincides = |&other: &usize| self.radius(other) == 0.0 && self.position(other) == position;
            others
                .extend(partners.into_iter().filter(|&it| role.interacts_with(self.roster.role(it))).filter(coincides));
        }
        let other = others.into_iter().find(|other| !replaces.contains(other));
        other.map_or(Ok(()), |other| Err(self.overlap(other, id, position, radius)))
    }

    /// Fails if a body could touch two images of another at once.
    pub(super) fn check_size(&self, id: &str, radius: f64, except: &[usize]) -> Result<()> {
        let (Some(periodic), Some(crowd), true) = (&self.blueprint.periodic, &self.crowd, self.rules.has_collisions())
        else {
            return Ok(());
        };
        if periodic.check_reach(radius + crowd.leases.widest(), String::new).is_ok() {
            return Ok(());
        }
        match self.largest(except) {
            None => periodic.check_reach(radius, || format!("the radius of `{id}`")),
            Some(other) => {
                let what = || format!("the sum of the radii of `{id}` and `{}`", self.id(other));
                periodic.check_reach(radius + self.radius(other), what)
            }
        }
        .map_err(|error| error.about(id))
    }

    pub(super) fn largest(&self, except: &[usize]) -> Option<usize> {
        self.present().filter(|body| !except.contains(body)).min_by(|&a, &b| self.radius(b).total_cmp(&self.radius(a)))
    }

    /// Refuses bodies that have been put inside each other. On failure they stay to be checked.
    pub(super) fn check_placed(&mut self) -> Result<()> {
        self.placed.retain(|&body| self.islands.states(body).is_some());
        let mut fault = self.blueprint.bodies.pair_force.as_ref().and_then(|_| self.coincident_points());
        for body in self.placed.clone() {
            let other =
                self.overlapped(self.position(body), self.profile(body)).into_iter().find(|&other| other != body);
            fault = fault.or(other.map(|other| [body.min(other), body.max(other)]));
            if let Some([a, b]) = fault {
                return Err(self.overlap(a, self.id(b), self.position(b), self.radius(b)));
            }
            self.crowd.iter_mut().for_each(|crowd| crowd.place(body, &self.paths, self.now));
        }
        self.placed.clear();
        self.outdate_links();
        Ok(())
    }

    fn overlapped(&mut self, position: Point<D>, profile: Profile) -> Vec<usize> {
        self.crowd.as_mut().map_or(Vec::new(), |crowd| crowd.overlapped(position, profile, &self.paths, self.now))
    }

    /// Two point masses at one place, with the pair force between them.
    fn coincident_points(&self) -> Option<[usize; 2]> {
        let place = |body: usize| self.position(body).data.0[0].map(|x| (x + 0.0).to_bits());
        let mut points = Vec::from_iter(self.present().filter(|&it| self.radius(it) == 0.0).map(|it| (place(it), it)));
        points.sort_unstable();
        points.chunk_by(|a, b| a.0 == b.0).find_map(|heap| {
            let (bodies, role) = (heap.iter().map(|point| point.1), |body: usize| self.roster.role(body));
            bodies.clone().filter(|&source| role(source).exerts).find_map(|source| {
                let other = bodies.clone().find(|&other| other != source && role(other).feels(role(source)))?;
                Some([source.min(other), source.max(other)])
            })
        })
    }

    /// The error for a body that is, and one that would be, at one place.
    fn overlap(&self, body: usize, id: &str, position: Point<D>, radius: f64) -> Error {
        let distance = offset(self.blueprint.periodic.as_ref(), self.position(body), position).norm();
        let fault = match self.radius(body) + radius {
            0.0 => "are point masses at the same place".to_owned(),
            radii => format!("overlap: their centres are {distance:?} apart, and their radii add up to {radii:?}"),
        };
        Error::new(ErrorKind::Penetration, format!("the bodies `{}` and `{id}` {fault}", self.id(body)))
    }
}
