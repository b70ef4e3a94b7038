//! What happens at one instant.
//!
//! Changes of mode go first, and alone: whatever else was about to cross is found again under the new equations, if it
//! still crosses. Otherwise it is first decided which events fire, and then the impacts and the events run in order.
//!
//! Which contacts rest and which switches slide is never solved for in one go. A wrong choice shows at once as a watch
//! that leaves its side: a contact force that pulls, a gap that sinks, a weight outside 0 to 1. Changing all of those
//! is block principal pivoting. If that repeats itself, only the first is changed, which is Murty's least-index rule
//! (Opsearch 11, 1974), and ends wherever the answer is unique.

use std::ops::Range;

use super::conditions::Review;
use super::engine::{Advance, Engine, Fired};
use super::journal::{self, Note};
use super::repeats::Repetition;
use super::side::{Recoil, SignState};
use super::state::{Jump, RunState};
use super::system::{GapVerdict, System};
use super::transition::Cause;
use super::watch::{Approach, Crossing, Role};
use super::{fault, firing, impacts, review, rounds};
use crate::error::Result;
use crate::numeric::Time;

/// Decides what is to happen for the marks up to `marks_end`, and for the timers that are due at a time.
pub(super) fn begin<S: System>(engine: &mut Engine<S>, marks_end: usize, timers_at: Option<Time>) -> Result<()> {
    let marks = engine.run.open.map_or(0..0, |open| open.marks_passed..marks_end);
    let mut crossings = std::mem::take(&mut engine.crossings);
    let result = decide(engine, marks, timers_at, &mut crossings);
    engine.crossings = crossings;
    result.map_err(|error| {
        engine.run.state.pending_events.clear();
        error.at(engine.run.time.rounded())
    })
}

fn decide<S: System>(
    engine: &mut Engine<S>,
    marks: Range<usize>,
    timers_at: Option<Time>,
    guards: &mut Vec<Crossing>,
) -> Result<()> {
    let watches = engine.system.watches();
    let crossings = engine.run.scanner.marks[marks.clone()].iter().filter_map(|mark| mark.crossing());
    let changes_mode = crossings.clone().any(|crossing| watches[crossing.watch].role.changes_mode());
    let is_due = |role: Role| if changes_mode { role.changes_mode() } else { role == Role::Gap };
    guards.clear();
    guards.extend(crossings.filter(|crossing| is_due(watches[crossing.watch].role)));
    guards.sort_unstable_by_key(|crossing| crossing.watch);
    let only_settles = !guards.is_empty() && guards.iter().all(|gap| gap.approach != Approach::Clear);
    if changes_mode || only_settles {
        engine.run.scanner.defer(marks.clone(), &engine.run.state.sides, watches);
    } else if !firing::queue(engine, marks.clone(), timers_at, !guards.is_empty())? {
        return Ok(());
    }
    engine.run.pass_marks(marks.end);
    if guards.is_empty() {
        return Ok(());
    }
    engine.run.note_jump(Jump::Mode);
    let state = &mut engine.run.state;
    for crossing in &*guards {
        journal::note(&mut engine.journal, Note::Crossed(*crossing));
        let repeats = &mut state.sides[crossing.watch].repeats;
        if !matches!(crossing.approach, Approach::Clear | Approach::Jumped) {
            repeats.note_firing_on_zero(state.time, state.start, state.last_progress);
        } else if repeats.note_firing(state.time) {
            state.last_progress = state.time;
        }
        // A body that is let go and caught again may only have sunk by the error of a long step.
        if repeats.has_reached(Repetition::Suspect) && engine.run.segment.is_sampled {
            state.history.shorten();
        }
    }
    if changes_mode { cross_switches(engine, guards) } else { cross_gaps(engine, guards) }
}

/// The crossings to act on now. The rest are found again by the next segment.
fn crossings_to_apply<'a, S: System>(engine: &Engine<S>, crossings: &'a [Crossing]) -> Result<&'a [Crossing]> {
    let any_is = |stage| crossings.iter().any(|crossing| engine.run.sides[crossing.watch].repeats.has_reached(stage));
    if any_is(Repetition::Hopeless) {
        return Err(fault::no_mode_holds(&engine.system, engine.run.repeating_watches()));
    }
    let may_cycle = any_is(Repetition::Stuck) && crossings.iter().any(|crossing| crossing.approach != Approach::Clear);
    Ok(if may_cycle { &crossings[..1] } else { crossings })
}

fn cross_switches<S: System>(engine: &mut Engine<S>, crossings: &[Crossing]) -> Result<()> {
    let has_accumulated = |crossing: &Crossing| {
        engine.system.watches()[crossing.watch].role == Role::Switch
            && engine.run.sides[crossing.watch].repeats.has_reached(Repetition::Accumulated)
    };
    if crossings.iter().any(has_accumulated) && !engine.run.has_dying_bounces(engine.system.watches()) {
        let watches = engine.run.repeating_watches();
        if !engine.transit(Cause::Guard, |system, draft| system.slide_together(&watches, draft))? {
            engine.run.state.zeno = watches;
        }
        return Ok(());
    }
    for &crossing in crossings_to_apply(engine, crossings)? {
        let rebounds = engine.run.sides[crossing.watch].state.recoil == Recoil::Reversed;
        let note = Note::Changed { watch: Some(crossing.watch) };
        engine.transit_as(note, Cause::Guard, |system, draft| system.cross_switch(crossing, draft))?;
        if rebounds {
            engine.run.state.sides[crossing.watch].state.recoil = Recoil::Rebounding;
        }
    }
    Ok(())
}

fn cross_gaps<S: System>(engine: &mut Engine<S>, crossings: &[Crossing]) -> Result<()> {
    // A body stays in front of a surface unless that lets it pass, also if the run fails here.
    crossings.iter().for_each(|gap| engine.run.state.sides[gap.watch].state = SignState::leaving(1));
    let mut has_impact = false;
    for &gap in crossings_to_apply(engine, crossings)? {
        let note = Note::Changed { watch: Some(gap.watch) };
        let verdict = engine.transit_as(note, Cause::Guard, |system, draft| system.cross_gap(gap, draft));
        match verdict.inspect_err(|_| engine.run.note_jump(Jump::Set))? {
            GapVerdict::Passes => {
                let side = &mut engine.run.state.sides[gap.watch];
                (side.state, side.repeats.count) = (SignState::leaving(-1), 0);
            }
            GapVerdict::Rests => {}
            GapVerdict::Strikes => has_impact = true,
        }
    }
    if has_impact { impacts::begin_chain(engine) } else { Ok(()) }
}

/// Whether nothing is left to do at this instant. This is asked at every step, where one branch is cheaper than six.
#[inline(always)]
pub(super) fn is_over(run: &RunState) -> bool {
    run.pending_changes.is_empty()
        & run.impacts.closed.is_empty()
        & run.pending_events.is_empty()
        & run.next_round.is_empty()
        & (run.review < Review::AtOnce)
        & run.zeno.is_empty()
}

/// Does the next thing that is left at this instant, if anything is.
#[inline]
pub(super) fn proceed<S: System>(engine: &mut Engine<S>) -> Result<Option<Advance>> {
    match is_over(&engine.run) {
        true => Ok(None),
        false => next_pending(engine).map_err(|error| error.at(engine.run.time.rounded())),
    }
}

fn next_pending<S: System>(engine: &mut Engine<S>) -> Result<Option<Advance>> {
    match engine.run.review {
        Review::Done | Review::OnceSettled => {}
        Review::AtOnce => review::follow_assignment(engine)?,
        first @ (Review::AtTurn | Review::AtStart) => review::begin(engine, first == Review::AtStart)?,
    }
    if engine.run.pending_events.is_empty() && !engine.run.next_round.is_empty() {
        rounds::begin_next(engine)?;
    }
    let has_impacts = engine.run.pending_changes.is_empty() && !engine.run.impacts.closed.is_empty();
    let fired = if has_impacts && let Some(impact) = impacts::next_impact(engine)? {
        impact
    } else if let Some(change) = engine.run.state.pending_changes.pop_front() {
        return Ok(Some(Advance::Changed(change)));
    } else if let Some(&(event, direction)) = engine.run.pending_events.front() {
        Fired { event, direction, stops: firing::fire(engine, event)?, impulse: None }
    } else {
        return Ok((!engine.run.zeno.is_empty()).then_some(Advance::Zeno));
    };
    engine.run.state.counts[fired.event] += 1;
    if fired.stops {
        engine.run.state.pending_events.clear();
        engine.run.state.next_round.clear();
    }
    Ok(Some(Advance::Fired(fired)))
}
