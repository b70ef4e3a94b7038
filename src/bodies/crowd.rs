//! When any two bodies next collide, or pass a distance.
//!
//! Each body holds a *lease*: a ball that it stays in until some time. Whenever it takes a new one, because the old
//! has run out or its path has changed, it looks at the bodies whose balls are near its own, for as long as both
//! leases last, and keeps the first meeting. Every pair is thus covered by whichever of the two looked last. A meeting
//! with a body whose path has since changed is dropped when its time comes, and the body looks again.

use super::Point;
use super::grid::{Grid, bulk_extents, spacing};
use super::path::Path;
use super::rules::PairRule;
use super::separation::{Separation, rounding};
use crate::events::{Approach, Finding, ROUNDING_MARGIN};
use crate::numeric::{Time, prefetch};

/// So few bodies do better to look at all the others once than to renew leases.
const FEW: usize = 8;

/// The leash of bodies that need none.
const UNLEASHED: f64 = 1e150;

/// The grid is measured against the crowd again after this many leases for each body, or as much other work.
const LEASES_PER_REVIEW: usize = 32;
const VISITS_PER_LEASE: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Crowd<const D: usize> {
    rules: Vec<PairRule>,
    /// The greatest distance at which any rule acts.
    reach: f64,
    /// The greatest radius of a lease.
    leash: f64,
    grid: Grid<D>,
    leases: Vec<Lease<D>>,
    work: Work,
    meetings: Vec<Option<Meeting>>,
    /// For each body, the others that are within the distance of a rule, each with that rule.
    within: Vec<Vec<(usize, usize)>>,
    // Working space.
    separation: Separation<D>,
    terms: Vec<Point<D>>,
    nearby: Vec<usize>,
}

/// What has been done since the last review.
#[derive(Clone, Copy, Debug, Default)]
struct Work {
    leases: usize,
    /// Bodies met in the grid.
    visited: usize,
    /// Searches that found a body near.
    near: usize,
}

#[derive(Clone, Copy, Debug)]
struct Lease<const D: usize> {
    centre: Point<D>,
    /// How far from there the body's centre may get.
    slack: f64,
    body_radius: f64,
    end: Time,
    /// Counts the body's paths.
    version: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Meeting {
    pub other: usize,
    version: u64,
    rule: usize,
    pub approach: Approach,
}

impl<const D: usize> Crowd<D> {
    /// Nobody has looked for a meeting yet, and no pair is within a distance.
    pub fn new(rules: &[PairRule], radii: &[f64], paths: &[Path<D>], now: Time) -> Self {
        let lease =
            |&body_radius: &f64| Lease { centre: Point::zeros(), slack: 0.0, body_radius, end: now, version: 0 };
        let widest = 2.0 * radii.iter().copied().fold(0.0, f64::max);
        let mut crowd = Self {
            rules: rules.to_vec(),
            reach: rules.iter().map(|rule| rule.distance(widest)).fold(0.0, f64::max),
            leash: 0.0,
            grid: Grid::new(0, 1.0, [0.0; D]),
            leases: radii.iter().map(lease).collect(),
            work: Work::default(),
            meetings: vec![None; radii.len()],
            within: vec![Vec::new(); radii.len()],
            separation: Separation::new(),
            terms: Vec::new(),
            nearby: Vec::new(),
        };
        crowd.fit_grid(paths, now);
        crowd
    }

    /// Now and then, fits the grid to a crowd that has spread or gathered. If it does, every body must look again.
    #[inline]
    pub fn review(&mut self, paths: &[Path<D>], now: Time) -> bool {
        self.work.leases + self.work.visited / VISITS_PER_LEASE > LEASES_PER_REVIEW * paths.len()
            && self.fit_grid(paths, now)
    }

    fn fit_grid(&mut self, paths: &[Path<D>], now: Time) -> bool {
        let work = std::mem::take(&mut self.work);
        let extents = bulk_extents(paths.iter().map(|path| path.derivative(0, now)));
        // A shorter leash means more leases, and a longer one more neighbours for each.
        let leash = (0.35 * spacing(paths.len(), extents)).max(0.125 * self.reach);
        // Where the bodies that move meet nobody, as when one flies off from the rest, it keeps growing.
        let leash = if 16 * work.near < work.leases { leash.max(4.0 * self.leash).min(UNLEASHED) } else { leash };
        let leash = if paths.len() > FEW && leash > 0.0 { leash } else { UNLEASHED };
        if (0.5 * leash..2.0 * leash).contains(&self.leash) {
            return false;
        }
        (self.leash, self.grid) = (leash, Grid::new(paths.len(), self.reach + 2.0 * leash, extents));
        paths.iter().enumerate().for_each(|(body, path)| self.renew(body, path, now));
        true
    }

    /// Voids the meetings that others expect with a body.
    #[inline]
    pub fn note_new_path(&mut self, body: usize) {
        self.leases[body].version += 1;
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
        let lease = &mut self.leases[body];
        (lease.centre, lease.slack) = (start + travel * (0.5 * share), slack(share));
        lease.end = if share < 1.0 { now.plus(share * duration) } else { path.end };
        self.grid.file(body, lease.centre);
        self.work.leases += 1;
    }

    /// Finds a body's first meeting, and returns its time, or else the time at which to look again.
    #[inline]
    pub fn look(&mut self, body: usize, paths: &[Path<D>], now: Time) -> Time {
        let own = self.leases[body];
        let (mut until, mut meeting) = (own.end, None);
        if self.rules.is_empty() {
            return until;
        }
        self.find_nearby(body, own.centre, own.slack + padded(self.reach, own.centre), paths);
        let Self { rules, leases, separation, within, nearby, .. } = self;
        for &other in &*nearby {
            let lease = &leases[other];
            let window = until.since(now).min(lease.end.since(now));
            if window <= 0.0 {
                continue;
            }
            let searched = separation.form(&paths[body], &paths[other], now, window);
            if searched < 1.0 {
                (until, meeting) = (now.plus(searched * window), None);
            }
            for (index, rule) in rules.iter().enumerate() {
                let distance = rule.distance(own.body_radius + lease.body_radius);
                let is_within = matches!(rule, PairRule::Distance { .. }) && within[body].contains(&(other, index));
                if let Some(Finding { offset: share, approach }) =
                    separation.crossing(distance, if is_within { -1 } else { 1 })
                    && now.plus(share * window) <= until
                {
                    until = now.plus(share * window);
                    meeting = approach.map(|approach| Meeting { other, version: lease.version, rule: index, approach });
                }
            }
        }
        self.meetings[body] = meeting;
        until
    }

    /// Lists the other bodies whose leases come within a distance of a point. It works in stages, so that the memory
    /// of each stage is loaded all at once.
    #[inline]
    fn find_nearby(&mut self, body: usize, point: Point<D>, distance: f64, paths: &[Path<D>]) {
        let Self { grid, leases, nearby, work, .. } = self;
        nearby.clear();
        grid.visit(point, distance + self.leash, |other| {
            prefetch(&leases[other]);
            prefetch(&paths[other]);
            nearby.push(other);
        });
        let mut count = 0;
        for place in 0..nearby.len() {
            let (other, lease) = (nearby[place], &leases[nearby[place]]);
            let is_near = (lease.centre - point).norm_squared() <= (distance + lease.slack).powi(2);
            nearby[count] = other;
            count += usize::from(is_near & (other != body));
        }
        (work.visited, work.near) = (work.visited + nearby.len(), work.near + count.min(1));
        nearby.truncate(count);
        nearby.iter().for_each(|&other| prefetch(&paths[other].terms[..]));
    }

    /// Asks for the memory of a body's own entries.
    #[inline]
    pub fn prefetch(&self, body: usize) {
        prefetch(&self.leases[body]);
        prefetch(&self.meetings[body]);
    }

    /// The body that another expects to collide with.
    #[inline]
    pub fn collider(&self, body: usize) -> Option<usize> {
        let is_collision = |meeting: &Meeting| matches!(self.rules[meeting.rule], PairRule::Collision { .. });
        self.meetings[body].filter(is_collision).map(|meeting| meeting.other)
    }

    /// The meeting that a body expects, with its rule, unless the other has changed its path.
    #[inline]
    pub fn meeting(&self, body: usize) -> Option<(Meeting, PairRule)> {
        let meeting = self.meetings[body].filter(|meeting| self.leases[meeting.other].version == meeting.version)?;
        Some((meeting, self.rules[meeting.rule]))
    }

    /// Takes a pair across the distance of their meeting. Returns whether they are now within it.
    pub fn cross(&mut self, body: usize, Meeting { other, rule, .. }: Meeting) -> bool {
        // The other may expect the same crossing.
        self.meetings[other].take_if(|meeting| meeting.other == body);
        let is_within = !self.within[body].contains(&(other, rule));
        self.set_within([body, other], rule, is_within);
        is_within
    }

    fn set_within(&mut self, [a, b]: [usize; 2], rule: usize, is_within: bool) {
        for (body, other) in [(a, b), (b, a)] {
            self.within[body].retain(|&entry| entry != (other, rule));
            self.within[body].extend(is_within.then_some((other, rule)));
        }
    }

    /// The other bodies whose centres are within a distance of this one's, in order.
    pub fn neighbours(&mut self, body: usize, distance: f64, paths: &[Path<D>], now: Time) -> Vec<usize> {
        let (position, work) = (paths[body].derivative(0, now), self.work);
        self.find_nearby(body, position, padded(distance, position), paths);
        if !self.rules.is_empty() {
            // A new grid would move the meetings by their rounding errors, and a query must change no digit.
            self.work = work;
        }
        let mut found = self.nearby.clone();
        found.retain(|&other| (paths[other].derivative(0, now) - position).norm() <= distance);
        found.sort_unstable();
        found
    }

    /// Notes which side of each distance a body that has just been placed is on. A pair that is at the distance takes
    /// the side that it is going to. Returns a body that it overlaps, if there is one.
    pub fn place(&mut self, body: usize, paths: &[Path<D>], now: Time) -> Option<usize> {
        for (other, rule) in std::mem::take(&mut self.within[body]) {
            self.set_within([body, other], rule, false);
        }
        let (position, mut overlapped) = (paths[body].derivative(0, now), None);
        for other in self.neighbours(body, padded(self.reach, position), paths, now) {
            let there = paths[other].derivative(0, now);
            let band = ROUNDING_MARGIN * rounding(there - position, there.abs() + position.abs());
            let radii = self.leases[body].body_radius + self.leases[other].body_radius;
            for index in 0..self.rules.len() {
                let gap = (there - position).norm_squared() - self.rules[index].distance(radii).powi(2);
                let closing =
                    (paths[body].derivative(1, now) - paths[other].derivative(1, now)).dot(&(there - position));
                match self.rules[index] {
                    PairRule::Collision { .. } if gap < -band || there == position => {
                        overlapped = overlapped.or(Some(other))
                    }
                    PairRule::Distance { .. } if gap < -band || gap <= band && closing > 0.0 => {
                        self.set_within([body, other], index, true);
                    }
                    _ => {}
                }
            }
        }
        overlapped
    }
}

/// A distance from a point, widened well past the rounding of either.
#[inline]
fn padded<const D: usize>(distance: f64, point: Point<D>) -> f64 {
    distance * (1.0 + 1e-6) + 1024.0 * f64::EPSILON * point.amax()
}
