//! Whether a checkpoint belongs to a system, and is whole. Each fault is the end of a sentence about the checkpoint.

use super::schema::{Conditions, End, Identity, OpenStep, Point, Review, Run, StepHistory, Stepping, Subject};
use crate::error::name_list;
use crate::numeric::{Time, ulp};
use crate::run::description::Catalogue;

/// Sampled rates may differ by this share, as they do with another maths library.
const SAMPLE_TOLERANCE: f64 = 1e-9;

/// Far beyond any run, and far enough from overflow that counting can go on.
const MOST_COUNTED: u64 = u64::MAX / 4;

impl Identity {
    pub fn check_same(&self, ours: &Self) -> Result<(), String> {
        same_names("states", &self.states, &ours.states)?;
        same_names("params", &self.params, &ours.params)?;
        same_names("events", &self.events, &ours.events)?;
        if self.fingerprint != ours.fingerprint {
            return Err("is from another model: the names are the same, but the rates or the events differ".to_owned());
        }
        let [theirs, ours] = [self.stepping, ours.stepping];
        match theirs == ours {
            true => Ok(()),
            false => Err(format!("was made with other settings: {}, not {}", describe(theirs), describe(ours))),
        }
    }
}

fn describe(Stepping { method, tolerance, absolute_tolerance, max_step }: Stepping) -> String {
    let limit = max_step.map_or(String::new(), |step| format!(" and max_step {step:?}"));
    let absolute = if absolute_tolerance > 0.0 {
        format!(" and absolute tolerance {absolute_tolerance:e}")
    } else {
        String::new()
    };
    format!("{method:?} at tolerance {tolerance:e}{absolute}{limit}")
}

fn same_names(what: &str, theirs: &[String], ours: &[String]) -> Result<(), String> {
    let common = theirs.iter().zip(ours).take_while(|(a, b)| a == b).count();
    let [a, b] = [theirs, ours].map(|names| match &names[common..] {
        [] => "nothing".to_owned(),
        rest => name_list(rest.iter().map(String::as_str)),
    });
    match theirs == ours {
        true => Ok(()),
        false => Err(format!("is from another model: among its {what} it has {a} where this has {b}")),
    }
}

/// `ours` has the rates at the saved state.
pub(super) fn same_rates(theirs: &Identity, ours: &Identity) -> Result<(), String> {
    let largest = ours.sampled_rates.iter().flatten().fold(0.0, |largest, rate| rate.abs().max(largest));
    let differing = theirs.sampled_rates.iter().zip(&ours.sampled_rates).position(|pair| match pair {
        (Some(a), Some(b)) => (a - b).abs() > SAMPLE_TOLERANCE * b.abs() + 16.0 * f64::EPSILON * largest,
        (a, b) => a != b,
    });
    differing
        .map_or(Ok(()), |state| Err(format!("is from another model: the rate of `{}` differs", ours.states[state])))
}

/// Fails for a run that no run of this system could be.
pub(super) fn is_whole(
    run: &Run,
    model: &Identity,
    catalogue: &Catalogue,
    timer_count: usize,
    condition_count: usize,
) -> Result<(), String> {
    let fits = |values: &[f64], names: &[String]| values.len() == names.len() && values.iter().all(|x| x.is_finite());
    let is_point =
        |it: &Point| it.time.is_finite() && fits(&it.states, &model.states) && fits(&it.params, &model.params);
    let is_time = |&time: &[f64; 2]| Time::from_parts(time).is_normal();
    let is_length = |length: f64| length >= 0.0 && length.is_finite();
    let is_count = |count: u32| count <= u32::MAX / 2;
    let is_history = |it: &StepHistory| {
        [it.proposed, it.used, it.longest, it.longest_used, it.next].into_iter().all(is_length)
            && is_count(it.fallback_steps.max(it.bridges).max(it.steps_since_look))
    };
    let is_step = |it: &OpenStep| {
        let is_placed = is_time(&it.origin) && is_length(it.offset) && it.room.is_none_or(is_length);
        is_placed && is_history(&it.history_before) && run.way != 0
    };
    let cooldowns = run.events.iter().filter_map(|event| event.cooling_until.as_ref());
    let mut times = run
        .timers
        .iter()
        .flatten()
        .chain(cooldowns)
        .chain(run.appointments.iter().map(|it| &it.time))
        .chain([&run.start, &run.time]);
    let of_switches = run.switches.iter().flat_map(|it| it.floor.iter().map(|floor| &floor.range).chain([&it.watch]));
    let mut watches = run
        .surfaces
        .iter()
        .map(|it| &it.watch)
        .chain(&run.crossings)
        .chain(of_switches)
        .chain(run.grips.iter().map(|it| &it.watch));
    let mut latches = run.switches.iter().flat_map(|switch| [switch.side.now, switch.side.anchor]);
    let (progress, pending, events) = (&run.progress, &run.pending, model.events.len());
    let totals = [run.steps, progress.work_since_review, progress.reviews, progress.last_review.map_or(0, |it| it.0)];
    let is_subject = |subject: Subject| match subject {
        Subject::Switch(index) => index < run.switches.len(),
        Subject::Surface(event) => event < events,
    };
    let is_sign = |sign: i8| (-1..=1).contains(&sign);
    let is_to_come = |time: [f64; 2]| f64::from(run.way) * (time[0] - run.time[0]) >= -2.0 * ulp(run.time[0]);
    // A run that has not begun has not looked at its conditions.
    let are_conditions = |it: &Conditions| {
        let count = if run.way == 0 || matches!(it.review, Review::AtStart) { 0 } else { condition_count };
        condition_count > 0
            && it.truths.len() == count
            && it.arrivals.iter().all(|&place| place < run.switches.len())
            && (run.way != 0 || matches!(it.review, Review::Done))
    };
    let parts = [
        ("values", is_point(&run.point.now) && is_point(&run.point.anchor) && fits(&run.timer_params, &model.params)),
        ("times", times.all(is_time) && is_sign(run.way)),
        ("step", is_history(&run.history) && run.open_step.iter().all(is_step)),
        ("peaks", run.peaks.is_empty() || fits(&run.peaks, &model.states)),
        ("timers", run.timers.len() == timer_count),
        ("delays", run.appointments.iter().all(|it| it.event < events && is_to_come(it.time))),
        ("conditions", run.conditions.as_ref().map_or(condition_count == 0, are_conditions)),
        ("cascade", pending.cascade.rounds.iter().all(|&(event, rounds)| event < events && is_count(rounds))),
        ("sides", run.surfaces.len() == catalogue.surfaces.len() && run.crossings.len() == catalogue.crossings.len()),
        ("sides", watches.all(|it| is_sign(it.sign) && is_length(it.carried_error) && is_count(it.repeats))),
        (
            "grips",
            run.grips.len() == catalogue.grips.len()
                && run.grips.iter().all(|it| is_sign(it.side.now) && is_sign(it.side.anchor)),
        ),
        ("branches", latches.all(is_sign)),
        ("counts", run.events.len() == events),
        ("counts", run.events.iter().map(|event| event.count).chain(totals).all(|count| count <= MOST_COUNTED)),
        ("pending events", pending.events.iter().chain(&pending.next_round).all(|&(event, _)| event < events)),
        ("pending changes", pending.changes.iter().all(|change| is_subject(change.subject))),
        (
            "pending impacts",
            pending.impacts.iter().all(|it| {
                it.next <= it.closed.len()
                    && is_count(it.passes)
                    && it
                        .closed
                        .iter()
                        .all(|gap| gap.surface < run.surfaces.len() && gap.last_struck.is_none_or(is_count))
            }),
        ),
        ("warnings", run.warnings.iter().all(|it| it.event.max(it.jumped_over_by.unwrap_or(0)) < events)),
        ("stopping event", !matches!(pending.end, Some(End::Stopped(event)) if event >= events)),
    ];
    let damaged = parts.into_iter().find(|&(_, is_sound)| !is_sound);
    damaged.map_or(Ok(()), |(part, _)| Err(format!("is damaged: its {part} cannot belong to this model")))
}
