//! When any two bodies next collide or pass a distance, and when one leaves a periodic box.
//!
//! Whenever a body takes a new [lease](super::leases), because the old has run out or its path has changed, it looks at
//! the bodies whose balls are near its own, for as long as both leases last, and keeps the first meeting. Every pair is
//! thus covered by whichever of the two looked last. A meeting with a body whose path has since changed is dropped when
//! its time comes, and the body looks again. A fixed body never looks, but has its neighbours do so when it is placed.

use super::Point;
use super::grid::{bulk_extents, spacing};
use super::leases::{Leases, Neighbour, Profile, padded};
use super::path::Path;
use super::periodic::{Face, offset};
use super::rules::PairRule;
use super::separation::{Separation, rounding, stays_beyond};
use crate::events::{Approach, Finding, ROUNDING_MARGIN};
use crate::numeric::{Time, prefetch};

/// So few bodies do better to look at all the others once than to renew leases.
const FEW: usize = 8;

/// The leash of bodies that need none.
const UNLEASHED: f64 = 1e150;

/// The leash is measured against the crowd again after this many leases for each body, or as much other work.
const LEASES_PER_REVIEW: usize = 32;
const NEIGHBOURS_PER_LEASE: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Crowd<const D: usize> {
    rules: Vec<PairRule>,
    pub leases: Leases<D>,
    pub work: Work,
    pub meetings: Vec<Option<Meeting>>,
    /// For each body, the others that are within the distance of a rule, each with that rule.
    pub within: Vec<Vec<(usize, usize)>>,
    // Working space.
    separation: Separation<D>,
    nearby: Vec<Neighbour<D>>,
}

/// What has been done since the last review.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub leases: usize,
    /// Bodies that searches have found.
    pub neighbours: usize,
    /// Searches that found any.
    pub fruitful: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Meeting {
    /// With the path of this version.
    Body {
        other: usize,
        version: u64,
        rule: usize,
        approach: Approach,
    },
    Face(Face),
}

impl<const D: usize> Crowd<D> {
    /// Nobody has looked for a meeting yet, and no pair is within a distance.
    pub fn new(rules: &[PairRule], leases: Leases<D>, count: usize) -> Self {
        Self {
            rules: rules.to_vec(),
            leases,
            work: Work::default(),
            meetings: vec![None; count],
            within: vec![Vec::new(); count],
            separation: Separation::new(),
            nearby: Vec::new(),
        }
    }

    /// Now and then, fits the leash to a crowd that has spread or gathered. If it does, every body must look again.
    #[inline]
    pub fn review(&mut self, paths: &[Path<D>], now: Time) -> bool {
        self.work.leases + self.work.neighbours / NEIGHBOURS_PER_LEASE > LEASES_PER_REVIEW * paths.len()
            && self.fit_leash(paths, now)
    }

    pub fn fit_leash(&mut self, paths: &[Path<D>], now: Time) -> bool {
        let (work, present, old) =
            (std::mem::take(&mut self.work), Vec::from_iter(self.leases.present()), self.leases.leash);
        let extents = bulk_extents(present.iter().map(|&body| paths[body].position(now)));
        // A shorter leash means more leases, and a longer one more neighbours for each.
        let leash = (0.25 * spacing(present.len().max(1), extents)).max(0.125 * self.leases.typical_reach());
        // Where the bodies that move meet nobody, as when one flies off from the rest, it keeps growing.
        let leash = if 16 * work.fruitful < work.leases { leash.max(4.0 * old).min(UNLEASHED) } else { leash };
        let leash = if present.len() > FEW && leash > 0.0 { leash } else { UNLEASHED };
        let is_new = !(0.5 * leash..2.0 * leash).contains(&old);
        if is_new {
            self.leases.leash = leash;
            present.into_iter().for_each(|body| self.renew(body, &paths[body], now));
        }
        self.leases.lay_out();
        is_new
    }

    #[inline]
    pub fn renew(&mut self, body: usize, path: &Path<D>, now: Time) {
        self.leases.renew(body, path, now);
        self.work.leases += 1;
    }

    /// Takes in a new body, or a new profile of one.
    pub fn admit(&mut self, body: usize, profile: Profile, position: Point<D>, now: Time) {
        self.leases.admit(body, profile, position, now);
        if body == self.meetings.len() {
            self.meetings.push(None);
            self.within.push(Vec::new());
        }
    }

    pub fn remove(&mut self, body: usize) {
        self.leave_all(body);
        self.leases.remove(body);
        self.meetings[body] = None;
    }

    /// Finds a body's first meeting, and returns its time, or else the time at which to look again.
    #[inline]
    pub fn look(&mut self, body: usize, paths: &[Path<D>], now: Time) -> Time {
        let own = self.leases[body];
        let (mut until, mut meeting) =
            if self.leases.periodic.is_some() { self.exit(body, &paths[body], now) } else { (own.end, None) };
        if self.rules.is_empty() {
            self.meetings[body] = meeting;
            return until;
        }
        self.find_in_reach(body, paths);
        let Self { rules, leases, separation, within, nearby, .. } = self;
        let own_flight = paths[body].parabola(now);
        for &Neighbour { body: other, shift } in nearby.iter().filter(|it| it.body != body) {
            let lease = &leases[other];
            let (window, mut is_formed) = (until.since(now).min(lease.end.since(now)), false);
            if window <= 0.0 {
                continue;
            }
            for (index, rule) in rules.iter().enumerate().filter(|it| it.1.acts_between(own.body.role, lease.body.role))
            {
                let distance = rule.distance(own.body.radius + lease.body.radius);
                let mut is_within = false;
                if !matches!(rule, PairRule::Collision { .. }) {
                    let apart = (lease.centre + shift - own.centre).norm();
                    let leeway = own.slack + lease.slack + (padded(distance, own.centre) - distance);
                    let difference = || paths[other].position(now) - paths[body].position(now);
                    if (apart - distance).abs() > leeway {
                        continue;
                    }
                    is_within = within[body].contains(&(other, index))
                        && leases.periodic.is_none_or(|periodic| periodic.nearest_shift(difference()) == shift);
                }
                if let (false, Some(a)) = (is_within, own_flight)
                    && let Some(b) = paths[other].parabola(now)
                {
                    let sizes = a[0].abs() + b[0].abs() + paths[body].terms[0].abs() + paths[other].terms[0].abs();
                    if stays_beyond([b[0] + shift - a[0], b[1] - a[1], b[2] - a[2]], window, padded(distance, sizes)) {
                        continue;
                    }
                }
                if !std::mem::replace(&mut is_formed, true) {
                    let searched = separation.form(&paths[body], &paths[other], shift, now, window);
                    if searched < 1.0 {
                        (until, meeting) = (now.plus(searched * window), None);
                    }
                }
                if let Some(Finding { offset: share, approach }) =
                    separation.crossing(distance, if is_within { -1 } else { 1 })
                    && now.plus(share * window) <= until
                {
                    until = now.plus(share * window);
                    meeting =
                        approach.map(|approach| Meeting::Body { other, version: lease.version, rule: index, approach });
                }
            }
        }
        self.meetings[body] = meeting;
        until
    }

    /// When a body leaves the periodic box, or else its lease ends.
    fn exit(&mut self, body: usize, path: &Path<D>, now: Time) -> (Time, Option<Meeting>) {
        let (own, mut first) = (&self.leases[body], (self.leases[body].end, None));
        let Some(periodic) = &self.leases.periodic else { return first };
        for face @ Face { axis, end } in periodic.faces() {
            let (inside, window) =
                ((own.centre[axis] - periodic.corners[end][axis]) * [1.0, -1.0][end], first.0.since(now));
            if inside <= padded(own.slack, own.centre)
                && window > 0.0
                && let Some(Finding { offset: share, approach }) =
                    self.separation.exit(path, periodic, face, now, window)
            {
                first = (now.plus(share * window), approach.map(|_| Meeting::Face(face)));
            }
        }
        first
    }

    /// Lists the bodies that one may meet during its lease, and itself.
    #[inline]
    fn find_in_reach(&mut self, body: usize, paths: &[Path<D>]) {
        let (own, reach) = (self.leases[body], self.leases.reach);
        self.leases.find(own.centre, |other| own.slack + reach.between(own.body, other), paths, &mut self.nearby);
        self.note_search(body);
    }

    #[inline]
    fn note_search(&mut self, body: usize) {
        self.work.neighbours += self.nearby.len();
        self.work.fruitful += usize::from(self.nearby.iter().any(|neighbour| neighbour.body != body));
    }

    /// The moving bodies that may meet a fixed one during their leases.
    pub fn visitors(&mut self, body: usize, paths: &[Path<D>]) -> impl Iterator<Item = usize> {
        self.find_in_reach(body, paths);
        self.nearby.iter().map(|neighbour| neighbour.body).filter(|&other| !self.leases[other].body.role.is_fixed)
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
        let Some(Meeting::Body { other, rule, .. }) = self.meetings[body] else { return None };
        matches!(self.rules[rule], PairRule::Collision { .. }).then_some(other)
    }

    /// The meeting that a body expects, unless the other has changed its path.
    #[inline]
    pub fn meeting(&self, body: usize) -> Option<Meeting> {
        self.meetings[body].filter(|meeting| match *meeting {
            Meeting::Body { other, version, .. } => self.leases[other].version == version,
            Meeting::Face(_) => true,
        })
    }

    /// Takes a pair across the distance of a rule. Returns whether they are now within it.
    pub fn cross(&mut self, [body, other]: [usize; 2], rule: usize) -> bool {
        // The other may expect the same crossing.
        self.meetings[other].take_if(|meeting| matches!(*meeting, Meeting::Body { other, .. } if other == body));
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

    fn leave_all(&mut self, body: usize) {
        for (other, rule) in std::mem::take(&mut self.within[body]) {
            self.set_within([body, other], rule, false);
        }
    }

    /// The other bodies whose centres are within a distance of this one's, in order.
    pub fn neighbours(&mut self, body: usize, distance: f64, paths: &[Path<D>], now: Time) -> Vec<usize> {
        let position = paths[body].position(now);
        self.leases.find(position, |_| distance, paths, &mut self.nearby);
        // A new leash would move the meetings by their rounding errors, and a query must change no digit.
        if self.rules.is_empty() && self.leases.periodic.is_none() {
            self.note_search(body);
        }
        let is_within = |it: &&Neighbour<D>| {
            it.body != body && (paths[it.body].position(now) - position + it.shift).norm() <= distance
        };
        let mut found = Vec::from_iter(self.nearby.iter().filter(is_within).map(|neighbour| neighbour.body));
        found.dedup();
        found
    }

    /// The bodies that one of some profile would overlap at a position, itself included if it is there already.
    pub fn overlapped(&mut self, position: Point<D>, own: Profile, paths: &[Path<D>], now: Time) -> Vec<usize> {
        let Some(rule) = self.rules.iter().find(|rule| matches!(rule, PairRule::Collision { .. })) else {
            return Vec::new();
        };
        self.leases.find(position, |other| own.radius + other.radius, paths, &mut self.nearby);
        let overlaps = |&other: &usize| {
            let (there, profile) = (paths[other].position(now), self.leases[other].body);
            let (offset, band) = self.offset_with_band(position, there);
            let gap = offset.norm_squared() - (own.radius + profile.radius).powi(2);
            rule.acts_between(own.role, profile.role) && (gap < -band || there == position)
        };
        self.nearby.iter().map(|neighbour| neighbour.body).filter(overlaps).collect()
    }

    /// Takes out of a rule each pair that is leaving its distance, and within rounding of that. Returns whether there was one.
    pub fn let_go(&mut self, rule: usize, paths: &[Path<D>], now: Time) -> bool {
        let pairs = self.within.iter().enumerate().flat_map(|(body, within)| within.iter().map(move |&it| (body, it)));
        let is_leaving = |&(body, (other, index)): &(usize, (usize, usize))| {
            let (offset, band) = self.offset_with_band(paths[body].position(now), paths[other].position(now));
            index == rule
                && offset.norm_squared() - self.rules[rule].distance(0.0).powi(2) >= -band
                && (paths[other].derivative(1, now) - paths[body].derivative(1, now)).dot(&offset) > 0.0
        };
        let leaving = Vec::from_iter(pairs.filter(is_leaving));
        leaving.iter().for_each(|&(body, (other, _))| self.set_within([body, other], rule, false));
        !leaving.is_empty()
    }

    /// The way from one position to another, and the band of rounding error of its square.
    fn offset_with_band(&self, from: Point<D>, to: Point<D>) -> (Point<D>, f64) {
        let offset = offset(self.leases.periodic.as_ref(), from, to);
        (offset, ROUNDING_MARGIN * rounding(offset, from.abs() + to.abs()))
    }

    /// Notes which side of each distance a body that has just been placed is on. A pair that is at the distance takes
    /// the side that it is going to.
    pub fn place(&mut self, body: usize, paths: &[Path<D>], now: Time) {
        self.leave_all(body);
        if let [PairRule::Collision { .. }] | [] = self.rules[..] {
            return;
        }
        let (position, own, reach) = (paths[body].position(now), self.leases[body].body, self.leases.reach);
        self.leases.find(position, |other| reach.between(own, other), paths, &mut self.nearby);
        for other in Vec::from_iter(self.nearby.iter().map(|it| it.body).filter(|&other| other != body)) {
            let (offset, band) = self.offset_with_band(position, paths[other].position(now));
            for index in 0..self.rules.len() {
                let rule = self.rules[index];
                let gap = offset.norm_squared() - rule.distance(0.0).powi(2);
                let is_closing =
                    || (paths[body].derivative(1, now) - paths[other].derivative(1, now)).dot(&offset) > 0.0;
                let acts = !matches!(rule, PairRule::Collision { .. })
                    && rule.acts_between(own.role, self.leases[other].body.role);
                if acts && (gap < -band || gap <= band && is_closing()) {
                    self.set_within([body, other], index, true);
                }
            }
        }
    }
}
