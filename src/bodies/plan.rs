//! Which bodies share their steps, and which pairs the pair force acts within.
//!
//! The model of an island has a *seat* for each body in it: first those that move, and then the fixed bodies that pull on
//! them. While no moving body acts on another, each has an island of its own, and all run one model.

use super::blueprint::Blueprint;
use super::body::Role;
use super::roster::Roster;
use crate::error::Result;

/// Up to this many pairs, those of twelve bodies, the force is written out for each as in any model. Its steps then take
/// half the time of a loop over the pairs. With more, compiling each mode would take tens of milliseconds.
const MOST_WRITTEN_OUT: usize = 66;

/// The pairs that are listed for a cutoff are those within this many times its length (Verlet, Physical Review 159, 1967).
/// When another comes in, the island is compiled again. A wider skin makes that rarer, and every step dearer.
const SKIN: f64 = 1.15;

/// In a thin gas the skin is widened, to list this many pairs for each body at least and at most.
const LISTED_PER_BODY: [usize; 2] = [3, 12];

#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    /// The moving bodies, if they share one island.
    pub together: Vec<usize>,
    pub fixed: Vec<usize>,
    /// By their seats, with the body that was added earlier first.
    pub pairs: Vec<[u32; 2]>,
}

/// Finds the bodies within a distance of one.
pub(super) type Neighbours<'a> = &'a mut dyn FnMut(usize, f64) -> Vec<usize>;

impl Plan {
    pub fn new<const D: usize>(
        blueprint: &Blueprint<D>,
        roster: &Roster,
        cutoff: Option<(f64, Neighbours<'_>)>,
    ) -> Result<Self> {
        let census = Census::of(roster, None);
        if blueprint.bodies.pair_force.is_none() || census.pairs() == 0 {
            return Ok(Self::default());
        }
        let (mut fixed, moving): (Vec<usize>, Vec<usize>) = roster.present().partition(|&it| roster.role(it).is_fixed);
        fixed.retain(|&body| roster.role(body).exerts);
        // One model serves all only if each fixed body is the first of all its pairs, or the second.
        let (first, last) = (moving[0], moving[moving.len() - 1]);
        let is_apart =
            (census.moving_sources == 0 || moving.len() == 1) && cutoff.is_none() && fixed.len() <= MOST_WRITTEN_OUT;
        if is_apart && fixed.iter().all(|body| !(first..last).contains(body)) {
            let pairs = fixed.iter().zip(1..).map(|(&body, seat)| if body < first { [seat, 0] } else { [0, seat] });
            return Ok(Self { together: Vec::new(), pairs: pairs.collect(), fixed });
        }
        let pairs = match cutoff {
            Some((cutoff, neighbours)) => near_pairs(blueprint, roster, cutoff, neighbours)?,
            None => {
                blueprint.check_memory(roster.present_count, census.pairs())?;
                pairs_among(blueprint, roster, &mut |_| roster.present().collect())?
            }
        };
        let mut seats = vec![0; roster.len()];
        moving.iter().chain(&fixed).zip(0..).for_each(|(&body, seat)| seats[body] = seat);
        Ok(Self {
            together: moving,
            fixed,
            pairs: pairs.into_iter().map(|pair| pair.map(|body| seats[body])).collect(),
        })
    }

    #[inline]
    pub fn is_apart(&self) -> bool {
        self.together.is_empty()
    }

    #[inline]
    pub fn moving_seats(&self) -> usize {
        self.together.len().max(1)
    }

    /// Whether it holds as it is for one more body.
    pub fn admits(&self, newcomer: Role, roster: &Roster) -> bool {
        let has_every_source = self.is_apart() && self.fixed.len() == roster.source_count;
        !newcomer.exerts && (newcomer.is_fixed || has_every_source && self.pairs.iter().all(|&[_, second]| second == 0))
    }

    /// The seat of a fixed body, on every island.
    pub fn fixed_seat(&self, body: usize) -> Option<usize> {
        Some(self.moving_seats() + self.fixed.binary_search(&body).ok()?)
    }

    /// Whether the force is computed by a loop over the pairs.
    pub fn is_looped(&self, has_cutoff: bool) -> bool {
        self.pairs.len() > if has_cutoff { 0 } else { MOST_WRITTEN_OUT }
    }

    #[inline]
    pub fn body_in(&self, island: usize, seat: usize) -> usize {
        match seat.checked_sub(self.moving_seats()) {
            Some(place) => self.fixed[place],
            None => self.together.get(seat).copied().unwrap_or(island),
        }
    }
}

/// How many bodies there are of each role.
#[derive(Default)]
pub(super) struct Census {
    moving_sources: usize,
    fixed_sources: usize,
    test_particles: usize,
}

impl Census {
    pub fn of(roster: &Roster, newcomer: Option<Role>) -> Self {
        let mut census = Self::default();
        for Role { is_fixed, exerts } in roster.present().map(|body| roster.role(body)).chain(newcomer) {
            census.moving_sources += usize::from(exerts && !is_fixed);
            census.fixed_sources += usize::from(exerts && is_fixed);
            census.test_particles += usize::from(!exerts && !is_fixed);
        }
        census
    }

    /// Those that a force without a cutoff acts within.
    pub fn pairs(&self) -> usize {
        let Self { moving_sources: moving, fixed_sources: fixed, test_particles } = *self;
        moving * moving.saturating_sub(1) / 2 + moving * fixed + test_particles * (moving + fixed)
    }
}

/// The pairs of each body that exerts the force with those of its `candidates` that it acts on, or that act on it.
fn pairs_among<const D: usize>(
    blueprint: &Blueprint<D>,
    roster: &Roster,
    candidates: &mut dyn FnMut(usize) -> Vec<usize>,
) -> Result<Vec<[usize; 2]>> {
    let mut pairs = Vec::new();
    for source in roster.present().filter(|&body| roster.role(body).exerts) {
        let is_new = |&other: &usize| other > source || !roster.role(other).exerts;
        let others = candidates(source).into_iter().filter(is_new);
        let others = others.filter(|&other| roster.role(source).interacts_with(roster.role(other)));
        pairs.extend(others.map(|other| [source.min(other), source.max(other)]));
        blueprint.check_memory(roster.present_count, pairs.len())?;
    }
    // The pairs of a test particle come together, so that a loop over the pairs reads its series from memory once.
    pairs.sort_unstable_by_key(|&[a, b]| if roster.role(b).exerts { [a, b] } else { [b, a] });
    Ok(pairs)
}

fn near_pairs<const D: usize>(
    blueprint: &Blueprint<D>,
    roster: &Roster,
    cutoff: f64,
    neighbours: Neighbours<'_>,
) -> Result<Vec<[usize; 2]>> {
    /// Each widening about doubles the pairs. This many reach a million times the cutoff.
    const WIDENINGS: i32 = 42;
    let [fewest, most] = LISTED_PER_BODY.map(|each| each * roster.present_count);
    let mut within = |distance: f64| pairs_among(blueprint, roster, &mut |body| neighbours(body, distance));
    let (mut pairs, enough) = (within(SKIN * cutoff)?, fewest.min(Census::of(roster, None).pairs()));
    for widening in 1..=WIDENINGS {
        match (pairs.len() < enough).then(|| within(SKIN * cutoff * 1.4_f64.powi(widening))) {
            Some(Ok(wider)) if wider.len() <= most => pairs = wider,
            _ => break,
        }
    }
    Ok(pairs)
}
