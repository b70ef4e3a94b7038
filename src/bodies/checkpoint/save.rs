//! From a run of bodies to its checkpoint.

use super::{BodyCheckpoint, schema};
use crate::bodies::BodyIntegrator;
use crate::bodies::collision::History;
use crate::bodies::crowd::{Crowd, Meeting, Work};
use crate::bodies::islands::Place;
use crate::bodies::periodic::Face;
use crate::bodies::plan::Plan;
use crate::bodies::queue::Slot;
use crate::events::{Approach, Due};
use crate::numeric::Time;
use crate::run::{SavedIsland, SavedWarning};

impl<const D: usize> BodyIntegrator<D> {
    /// Saves where the run is. It can be taken at any time, also in a callback, and changes no digit.
    ///
    /// The hit in hand counts as over. The restored run does not stop for it, and has no velocities from before it.
    pub fn checkpoint(&self) -> BodyCheckpoint {
        let (Plan { together, fixed, pairs }, islands) = (Plan::clone(&self.islands.plan), &self.islands);
        let island = |index: usize| schema::Island {
            index,
            stop: (!self.is_awake[index]).then(|| self.queue.get(Slot::Island(index)).parts()),
            run: SavedIsland::new(islands.system(), islands.run(index), &islands.monitors[index]),
        };
        let timer =
            |(time, due): (Time, Due)| if let Due::Timer(timer) = due { Some((timer, time.parts())) } else { None };
        BodyCheckpoint(schema::Saved {
            model: self.blueprint.identity(),
            params: self.params.clone(),
            time: self.time,
            now: self.now.parts(),
            bodies: self.indices().map(|body| self.saved_body(body)).collect(),
            plan: schema::Plan {
                together,
                fixed,
                pairs,
                is_stale: self.has_stale_plan,
                has_stale_links: self.has_stale_links,
            },
            islands: islands.all().into_iter().map(island).collect(),
            turns: self.awake.iter().copied().filter(|&island| self.is_awake[island]).collect(),
            placed: self.placed.clone(),
            search: self.crowd.as_ref().map(|crowd| self.saved_search(crowd)),
            timers: self.timers.booked().filter_map(timer).collect(),
            counts: self.counts.clone(),
            changes: self.changes.iter().map(|(&kind, &count)| (kind, count)).collect(),
            steps: self.steps,
            regularised: self.regularised,
            first_collapse: self.first_collapse,
            warnings: self.oddities.iter().map(SavedWarning::of).collect(),
        })
    }

    fn saved_body(&self, body: usize) -> schema::Body {
        let (History { last, stalled, loss, hardest, regularised, hoverings }, entry) =
            (self.histories[body], &self.roster.entries[body]);
        schema::Body {
            id: entry.id.clone(),
            is_fixed: entry.role.is_fixed,
            exerts: entry.role.exerts,
            removed_at: entry.removed_at,
            states: if let Place::Held(states) = &self.islands.places[body] { states.to_vec() } else { Vec::new() },
            last_collision: last.map(Time::parts),
            stalled,
            loss,
            hardest,
            regularised,
            hoverings,
        }
    }

    fn saved_search(&self, crowd: &Crowd<D>) -> schema::Search {
        let meeting = |meeting: Meeting| match meeting {
            Meeting::Body { other, rule, approach, .. } => schema::Meeting::Body {
                other,
                rule,
                is_clear: approach == Approach::Clear,
                is_sinking: approach == Approach::Sinking,
            },
            Meeting::Face(Face { axis, end }) => schema::Meeting::Face { axis, is_high: end == 1 },
        };
        let lease = |body: usize| schema::Lease {
            centre: crowd.leases[body].centre.as_slice().to_vec(),
            slack: crowd.leases[body].slack,
            end: crowd.leases[body].end.parts(),
            due: self.queue.get(Slot::Body(body)).parts(),
            meeting: crowd.meeting(body).map(meeting),
            within: crowd.within[body].clone(),
        };
        let Work { leases, neighbours, fruitful } = crowd.work;
        schema::Search {
            leash: crowd.leases.leash,
            work: [leases, neighbours, fruitful],
            leases: self.indices().map(lease).collect(),
            unsurveyed: self.unsurveyed.clone(),
        }
    }
}
