//! Keeps the islands in line with the bodies that there are, and with the pairs that are within the cutoff.
//!
//! An edit only marks them as stale. They are compiled again when the run goes on, so many edits cost as much as one.

use super::BodyIntegrator;
use super::islands::{Islands, Place};
use super::plan::{Neighbours, Plan};
use super::queue::Slot;
use super::schedule::Tick;
use super::transfer::Transfer;
use crate::error::{Error, ErrorKind, Result};
use crate::events::Advance;

impl<const D: usize> BodyIntegrator<D> {
    /// Calls for a new plan.
    pub(super) fn outdate_plan(&mut self) -> Result<()> {
        if !self.has_stale_plan {
            self.wake_all()?;
            self.has_stale_plan = true;
        }
        Ok(())
    }

    /// Has the old islands do the next thing that is left at this instant, or else replaces them.
    #[cold]
    pub(super) fn follow_roster(&mut self) -> Result<Tick> {
        let Some(&island) = self.awake.front() else {
            return self.regroup().map(|()| None).map_err(|error| error.at(self.time));
        };
        let left = if self.is_awake[island] { self.islands.engine(island).finish_instant() } else { Ok(None) };
        match left.map_err(|error| self.blame(island, error))? {
            // Events that still accumulate after the change will do so again.
            None | Some(Advance::Zeno) => self.awake.pop_front(),
            Some(advance) => return Ok(self.report(island, advance)),
        };
        Ok(None)
    }

    fn regroup(&mut self) -> Result<()> {
        let held = |body: usize| self.islands.states(body).map_or(Place::Removed, |states| Place::Held(states.into()));
        let places = self.indices().map(held).collect();
        let mut islands = self.new_islands(places)?;
        let width = self.blueprint.width();
        Transfer::out_of(&mut self.islands, width).into_islands(&mut islands, width)?;
        self.take_islands(islands);
        Ok(())
    }

    /// Launches islands for bodies whose states are held.
    pub(super) fn new_islands(&mut self, places: Vec<Place>) -> Result<Islands> {
        let Self { blueprint, roster, rules, crowd, paths, now, params, .. } = self;
        let mut neighbours = |body: usize, distance: f64| {
            crowd.as_mut().map_or(Vec::new(), |it| it.neighbours(body, distance, paths, *now))
        };
        let cutoff = rules.cutoff().map(|(_, length)| (length, &mut neighbours as Neighbours<'_>));
        let mut islands = Islands::new(blueprint, Plan::new(blueprint, roster, cutoff)?, roster, places, params)?;
        match islands.plan.is_apart() {
            true => roster
                .present()
                .filter(|&it| !roster.role(it).is_fixed)
                .try_for_each(|it| islands.launch(it, params, *now))?,
            false => islands.launch(0, params, *now)?,
        }
        Ok(islands)
    }

    pub(super) fn take_islands(&mut self, islands: Islands) {
        self.islands.all().into_iter().for_each(|island| self.queue.clear(Slot::Island(island)));
        self.is_awake.fill(false);
        (self.islands, self.has_stale_plan) = (islands, false);
        self.islands.all().into_iter().for_each(|island| self.mark_awake(island));
        self.outdate_links();
    }

    /// Notes that pairs may have crossed the cutoff, or have other nearest images.
    pub(super) fn outdate_links(&mut self) {
        self.has_stale_links = self.rules.cutoff().is_some();
    }

    /// A force may be undefined past the cutoff, and a step can end there by rounding before the crossing has been seen.
    #[cold]
    pub(super) fn unlink_or_fail(&mut self, island: usize, error: Error) -> Result<Tick> {
        if let (ErrorKind::Singular, Some(crowd), Some((rule, _))) =
            (error.kind(), &mut self.crowd, self.rules.cutoff())
            && crowd.let_go(rule, &self.paths, self.now)
        {
            self.outdate_links();
            return Ok(None);
        }
        Err(self.blame(island, error))
    }

    /// A pair that has come within the cutoff and is not listed calls for a new plan.
    pub(super) fn link_pairs(&mut self) -> Result<()> {
        if !self.islands.plan.is_apart() {
            self.wake(0)?;
        }
        self.has_stale_links = false;
        let (Some(crowd), Some((rule, _))) = (&self.crowd, self.rules.cutoff()) else { return Ok(()) };
        let linked =
            self.islands.link_pairs(|[a, b]| crowd.within[b].contains(&(a, rule)), self.blueprint.periodic.as_ref());
        let within = crowd.within.iter().flatten().filter(|entry| entry.1 == rule).count() / 2;
        if linked < within { self.outdate_plan() } else { Ok(()) }
    }
}
