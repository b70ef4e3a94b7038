//! Where each body may be, and which bodies may come near a point.
//!
//! Each body holds a *lease*: a ball that its centre stays in until some time. No ball is wider than the *leash*, so a
//! search of the [`Grid`] need reach no further than that beyond what it looks for. What a search finds does not depend
//! on how the grid is laid out, so that can change at any time, and a checkpoint need not hold it.

use super::Point;
use super::body::Role;
use super::grid::{Grid, bulk_extents};
use super::path::Path;
use super::periodic::PeriodicBox;
use super::rules::PairRule;
use crate::numeric::{Time, prefetch};

/// The ratio of the radii on one level of the grid to those on the next. Each further level costs every search a visit,
/// and on each the smallest bodies are sought this much too widely.
const SIZE_RATIO: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lease<const D: usize> {
    pub centre: Point<D>,
    /// How far from there the body's centre may get.
    pub slack: f64,
    pub end: Time,
    /// Counts the body's paths.
    pub version: u64,
    pub body: Profile,
    level: u16,
}

/// What decides at which distances the rules act on a body.
#[derive(Clone, Copy, Debug)]
pub(super) struct Profile {
    pub radius: f64,
    pub role: Role,
}

/// How far apart two bodies can be for any rule to act.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reach {
    collides: bool,
    /// The longest of the distances, and the cutoff. Each is minus infinity if there is none.
    distance: f64,
    cutoff: f64,
}

impl Reach {
    pub fn of(rules: &[PairRule]) -> Self {
        let mut reach = Self { collides: false, distance: f64::NEG_INFINITY, cutoff: f64::NEG_INFINITY };
        for &rule in rules {
            match rule {
                PairRule::Collision { .. } => reach.collides = true,
                PairRule::Distance { distance, .. } => reach.distance = reach.distance.max(distance),
                PairRule::Cutoff(length) => reach.cutoff = length,
            }
        }
        reach
    }

    /// Minus infinity if no rule acts.
    #[inline]
    pub fn between(&self, a: Profile, b: Profile) -> f64 {
        let greater = |a: f64, b: f64| if a > b { a } else { b };
        let longest = if a.role.exerts | b.role.exerts { greater(self.cutoff, self.distance) } else { self.distance };
        if self.collides { greater(a.radius + b.radius, longest) } else { longest }
    }
}

/// A body, or in a periodic box one of its images.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbour<const D: usize> {
    pub body: usize,
    pub shift: Point<D>,
}

#[derive(Clone, Debug)]
pub(super) struct Leases<const D: usize> {
    pub reach: Reach,
    pub periodic: Option<PeriodicBox<D>>,
    pub leash: f64,
    all: Vec<Lease<D>>,
    is_present: Vec<bool>,
    grid: Grid<D>,
    /// For each level of the grid, its class, and a profile that reaches as far as any of its members.
    levels: Vec<(Class, Profile)>,
    /// The greatest radius in the lowest class of size.
    least_size: f64,
    /// How many more bodies the cells are good for.
    room: usize,
    terms: Vec<Point<D>>,
}

/// A class of size, and whether a cutoff reaches all that it meets.
type Class = (i32, bool);

impl<const D: usize> std::ops::Index<usize> for Leases<D> {
    type Output = Lease<D>;

    #[inline]
    fn index(&self, body: usize) -> &Lease<D> {
        &self.all[body]
    }
}

impl<const D: usize> Lease<D> {
    pub fn new(body: Profile, centre: Point<D>, slack: f64, end: Time, version: u64) -> Self {
        Self { centre, slack, end, version, body, level: 0 }
    }
}

impl<const D: usize> Leases<D> {
    /// Each lease comes with whether its body is present.
    pub fn new(reach: Reach, periodic: Option<PeriodicBox<D>>, leash: f64, leases: Vec<(Lease<D>, bool)>) -> Self {
        let ((all, is_present), (grid, levels, terms)) = (leases.into_iter().unzip(), Default::default());
        let mut leases =
            Self { reach, periodic, leash, all, is_present, grid, levels, least_size: 0.0, room: 0, terms };
        leases.lay_out();
        leases
    }

    pub fn present(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.all.len()).filter(|&body| self.is_present[body])
    }

    /// No body has a greater radius.
    pub fn widest(&self) -> f64 {
        self.levels.iter().map(|level| level.1.radius).fold(0.0, f64::max)
    }

    /// The reach between two bodies of the median size, or 0.
    pub fn typical_reach(&self) -> f64 {
        let mut profiles = Vec::from_iter(self.present().map(|body| self.all[body].body));
        let middle = profiles.len() / 2;
        if profiles.is_empty() {
            return 0.0;
        }
        let median = *profiles.select_nth_unstable_by(middle, |a, b| a.radius.total_cmp(&b.radius)).1;
        let source = Profile { role: Role { is_fixed: false, exerts: true }, ..median };
        self.reach.between(source, source).max(0.0)
    }

    fn class(&self, body: Profile) -> Class {
        let is_large = self.reach.collides && body.radius > self.least_size;
        let size = if is_large { (body.radius / self.least_size).log(SIZE_RATIO).ceil() as i32 } else { 0 };
        (size, body.role.exerts && self.reach.cutoff > 0.0)
    }

    /// Fits the grid to the bodies, as they are now.
    pub fn lay_out(&mut self) {
        let (present, mut counts) = (Vec::from_iter(self.present()), Vec::new());
        (self.least_size, self.room) = (self.typical_reach().max(self.leash).max(f64::MIN_POSITIVE), present.len());
        (self.grid, self.levels) = Default::default();
        for &body in &present {
            let level = self.join_level(body).unwrap_or_else(|| {
                self.levels.push((self.class(self.all[body].body), self.all[body].body));
                counts.push(0);
                self.all[body].level = self.levels.len() as u16 - 1;
                self.levels.len() - 1
            });
            counts[level] += 1;
        }
        let extents = bulk_extents(present.iter().map(|&body| self.all[body].centre));
        for (&(_, widest), count) in self.levels.iter().zip(counts) {
            self.grid.add_level(count, self.reach.between(widest, widest).max(0.0) + 2.0 * self.leash, extents);
        }
        self.grid.reserve(self.all.len());
        present.into_iter().for_each(|body| self.file(body));
    }

    /// None if its class has no level.
    fn join_level(&mut self, body: usize) -> Option<usize> {
        let class = self.class(self.all[body].body);
        let level = self.levels.iter().position(|level| level.0 == class)?;
        let (lease, widest) = (&mut self.all[body], &mut self.levels[level].1);
        (lease.level, widest.radius) = (level as u16, widest.radius.max(lease.body.radius));
        Some(level)
    }

    #[inline]
    fn file(&mut self, body: usize) {
        self.grid.file(body, self.all[body].level.into(), self.all[body].centre);
    }

    /// Takes in a new body, or a new profile of one. Its lease is yet to be renewed.
    pub fn admit(&mut self, body: usize, profile: Profile, position: Point<D>, now: Time) {
        if body == self.all.len() {
            self.all.push(Lease::new(profile, position, 0.0, now, 0));
            self.is_present.push(true);
            self.grid.reserve(self.all.len());
            self.room = self.room.saturating_sub(1);
        }
        self.all[body].body = profile;
        if self.room == 0 || self.join_level(body).is_none() {
            self.lay_out();
        }
    }

    pub fn remove(&mut self, body: usize) {
        self.is_present[body] = false;
        self.grid.remove(body);
        self.note_new_path(body);
    }

    #[inline]
    pub fn note_new_path(&mut self, body: usize) {
        self.all[body].version += 1;
    }

    /// Gives a body a new lease, as long as its path and the leash allow.
    #[inline]
    pub fn renew(&mut self, body: usize, path: &Path<D>, now: Time) {
        let duration = path.end.since(now).max(0.0);
        path.around(now, duration, &mut self.terms);
        let (start, travel) = (self.terms[0], self.terms.get(1).copied().unwrap_or_else(Point::zeros));
        let (half_length, bends) = (0.5 * travel.norm(), self.terms.get(2..).unwrap_or_default());
        let bend =
            |share: f64| bends.iter().rev().fold(Point::<D>::zeros(), |sum, term| sum * share + term.abs()).norm();
        let slack = |share: f64| share * (half_length + share * bend(share));
        // The slack is convex in the share, so scaling it down in proportion is safe.
        let mut share = (self.leash / slack(1.0)).min(1.0);
        while !bends.is_empty() && share > 0.0 && share < 0.5 && slack(2.0 * share) <= self.leash {
            share *= 2.0;
        }
        let lease = &mut self.all[body];
        (lease.centre, lease.slack) = (start + travel * (0.5 * share), slack(share));
        lease.end = if share < 1.0 { now.plus(share * duration) } else { path.end };
        self.file(body);
    }

    /// Lists the bodies whose leases come within a `distance` of a point, in order. That may depend on the body, and
    /// grows with its radius. It works in stages, so that the memory of each stage is loaded all at once.
    #[inline]
    pub fn find(
        &mut self,
        point: Point<D>,
        distance: impl Fn(Profile) -> f64,
        paths: &[Path<D>],
        found: &mut Vec<Neighbour<D>>,
    ) {
        found.clear();
        for (level, &(_, widest)) in self.levels.iter().enumerate() {
            let furthest = padded(distance(widest), point) + self.leash;
            let mut visit = |shift: Point<D>| {
                found.extend(self.grid.near(level, point - shift, furthest).iter().map(|&body| {
                    prefetch(&self.all[body as usize]);
                    prefetch(&paths[body as usize]);
                    Neighbour { body: body as usize, shift }
                }));
            };
            match &self.periodic {
                _ if furthest < 0.0 => {}
                // A lease may reach out of the box.
                Some(periodic) => periodic.for_each_shift(point, furthest + self.leash, visit),
                None => visit(Point::zeros()),
            }
        }
        let mut count = 0;
        for place in 0..found.len() {
            let (neighbour, lease) = (found[place], &self.all[found[place].body]);
            let furthest = padded(distance(lease.body), point) + lease.slack;
            found[count] = neighbour;
            count += usize::from((lease.centre + neighbour.shift - point).norm_squared() <= furthest * furthest.abs());
        }
        found.truncate(count);
        found.sort_by_key(|neighbour| neighbour.body);
        found.iter().for_each(|neighbour| prefetch(&paths[neighbour.body].terms[..]));
    }
}

/// A distance from a point, widened well past the rounding of either.
#[inline]
pub(super) fn padded<const D: usize>(distance: f64, point: Point<D>) -> f64 {
    distance * (1.0 + 1e-6) + 1024.0 * f64::EPSILON * point.amax()
}
