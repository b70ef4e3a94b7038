//! Whether the parts of a checkpoint of bodies fit together. A fault is the end of a sentence about the checkpoint.

use super::schema::{self, Saved, Search};
use crate::bodies::blueprint::Blueprint;
use crate::bodies::rules::Rules;
use crate::events::NEVER;
use crate::numeric::Time;

/// Far beyond any run, and far enough from overflow that counting can go on.
const MOST_COUNTED: u64 = u64::MAX / 4;

/// Fails for a run that no run of these bodies could be.
pub(super) fn check_parts<const D: usize>(
    saved: &Saved,
    blueprint: &Blueprint<D>,
    rules: &Rules,
) -> Result<(), String> {
    let (Saved { bodies, plan, islands, .. }, events) = (saved, blueprint.names.events.len());
    let is_time = |&time: &schema::Time| Time::from_parts(time).is_normal();
    let is_body = |body: &usize| *body < bodies.len();
    let is_present = |body: &usize| bodies.get(*body).is_some_and(|body| body.removed_at.is_none());
    let is_seated = |body: &usize| is_present(body) && bodies[*body].states.is_empty();
    let is_mover = |body: &usize| bodies.get(*body).is_some_and(|body| !body.is_fixed);
    let is_held = |states: &[f64]| states.len() == blueprint.width() && states.iter().all(|state| state.is_finite());
    let is_sound = |body: &schema::Body| match body.states.is_empty() {
        true => body.removed_at.is_some() || !body.is_fixed,
        false => is_held(&body.states) && (body.is_fixed || plan.is_stale),
    };

    let (seated, listed) =
        (Vec::from_iter((0..bodies.len()).filter(is_seated)), islands.iter().map(|island| island.index));
    let has_islands = match plan.together.is_empty() {
        true => listed.eq(seated.iter().copied()),
        false => {
            listed.eq([0])
                && plan
                    .together
                    .iter()
                    .copied()
                    .filter(|it| !plan.is_stale || is_present(it))
                    .eq(seated.iter().copied())
        }
    };
    let seats = plan.together.len().max(1) + plan.fixed.len();
    let is_plan = plan.together.iter().all(is_mover)
        && plan.fixed.is_sorted_by(|a, b| a < b)
        && plan.fixed.iter().all(|body| is_body(body) && !is_mover(body))
        && plan
            .pairs
            .iter()
            .all(|&[a, b]| a != b && (a.max(b) as usize) < seats && (a.min(b) as usize) < seats - plan.fixed.len())
        && (plan.pairs.is_empty() || blueprint.bodies.pair_force.is_some());
    let mut awake = Vec::from_iter(islands.iter().filter(|island| island.stop.is_none()).map(|island| island.index));
    let mut turns = saved.turns.clone();
    turns.sort_unstable();
    // Under a stale plan all islands are awake, and some have had their last turns.
    let are_all_awake = awake.len() == islands.len();
    awake.retain(|island| !plan.is_stale || turns.binary_search(island).is_ok());

    let is_meeting = |body: usize, meeting: schema::Meeting| match meeting {
        schema::Meeting::Body { other, rule, .. } => is_present(&other) && other != body && rule < rules.pairs.len(),
        schema::Meeting::Face { axis, .. } => {
            blueprint.periodic.is_some_and(|it| it.faces().any(|face| face.axis == axis))
        }
    };
    let is_lease = |(body, it): (usize, &schema::Lease)| {
        let is_ball = it.centre.len() == D && it.centre.iter().all(|x| x.is_finite()) && it.slack >= 0.0;
        let can_meet = is_seated(&body) || it.due[0] >= NEVER;
        let are_within = it.within.iter().all(|(other, rule)| is_present(other) && *rule < rules.pairs.len());
        is_ball
            && can_meet
            && are_within
            && is_time(&it.end)
            && is_time(&it.due)
            && it.meeting.is_none_or(|it| is_meeting(body, it))
    };
    let is_search = |it: &Search| {
        let is_whole = it.leases.len() == bodies.len() && it.leases.iter().enumerate().all(is_lease);
        is_whole
            && it.leash > 0.0
            && it.unsurveyed.iter().all(is_body)
            && it.work.iter().all(|&it| it <= u32::MAX as usize)
    };
    let counts =
        saved.counts.iter().chain(saved.changes.iter().map(|it| &it.1)).chain([&saved.steps, &saved.regularised]);
    let parts = [
        ("params", saved.params.len() == blueprint.names.params.len()),
        (
            "times",
            saved.time.is_finite() && is_time(&saved.now) && islands.iter().all(|it| it.stop.iter().all(is_time)),
        ),
        ("bodies", !bodies.is_empty() && bodies.iter().all(is_sound) && saved.placed.iter().all(is_body)),
        ("islands", is_plan && has_islands && turns == awake && (are_all_awake || !plan.is_stale)),
        ("meetings", saved.search.as_ref().map_or(rules.pairs.is_empty() && blueprint.periodic.is_none(), is_search)),
        ("timers", saved.timers.iter().all(|(timer, time)| *timer < rules.timers.len() && is_time(time))),
        ("counts", saved.counts.len() == events && counts.copied().all(|count| count <= MOST_COUNTED)),
        ("warnings", saved.warnings.iter().all(|it| it.event.max(it.jumped_over_by.unwrap_or(0)) < events)),
        ("warnings", saved.first_collapse.is_none_or(|(_, event, pair)| event < events && pair.iter().all(is_body))),
    ];
    let damaged = parts.into_iter().find(|&(_, is_sound)| !is_sound);
    damaged.map_or(Ok(()), |(part, _)| Err(format!("is damaged: its {part} cannot belong to these bodies")))
}
