//! From a checkpoint to a run.

use rustc_hash::FxHashMap;

use super::file::Checkpoint;
use super::schema::{self, Both, End, Saved};
use super::{check, derivatives, save};
use crate::error::{Error, ErrorKind, Result};
use crate::events::{
    Cascade, ClosedGap, Conditions, Due, ImpactChain, Jump, Oddity, OpenSegment, Recoil, Repeats, Review, RunState,
    Side, SignState, Timers, Trend, Truth,
};
use crate::model::ModeSlot;
use crate::numeric::Time;
use crate::record::{ChangeEntry, Subject};
use crate::run::description::Catalogue;
use crate::run::integrator::{Integrable, Integrator};
use crate::run::monitor::{ProgressMonitor, Reading};
use crate::step::StepHistory;

impl<D: Integrable> Integrator<D> {
    /// Goes to a checkpoint, and takes its params. What was recorded is cleared, and the budget is renewed.
    ///
    /// One from another model or other settings is an error of kind [`Format`](ErrorKind::Format), as is a damaged
    /// one, or one that lacks a derivative that this run carries. The integrator then stays as it was.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let refuse = |why: String| Error::new(ErrorKind::Format, format!("the checkpoint {why}"));
        let (Saved { model, run }, system, own) = (&checkpoint.0, &self.engine.system, &*self.engine.run);
        let catalogue = system.catalogue();
        model.check_same(&save::identity(system, &own.values)).map_err(refuse)?;
        check::is_whole(run, model, &catalogue, own.timers.count(), system.condition_events().len()).map_err(refuse)?;
        let places = match_switches(&run.switches, &catalogue, &system.names().switches);
        let state = run_state(run, &catalogue, &places, own.clone());
        check::same_rates(model, &save::identity(system, &state.values)).map_err(refuse)?;
        let pick = |tracker| derivatives::restore(run.derivatives.as_ref(), tracker, system.names()).map_err(refuse);
        let snapshot = self.tracker.as_deref().map(pick).transpose()?;
        let resumed = self.engine.resume(state);
        resumed.map_err(|cause| refuse(format!("cannot be taken up: {cause}")).caused_by(cause))?;
        self.begin_anew();
        self.tracker.iter_mut().zip(snapshot).for_each(|(tracker, snapshot)| tracker.take_up(snapshot));
        self.monitor = monitor(run);
        self.pending_end = run.pending.end.as_ref().map(|end| match end {
            End::Stopped(event) => Ok(self.engine.system.names().event_id(*event)),
            End::Failed(message) => Err(Error::invalid(message)),
        });
        Ok(())
    }
}

pub(super) fn monitor(run: &schema::Run) -> ProgressMonitor {
    ProgressMonitor {
        activity: run.progress.activity,
        steps_counted: run.steps,
        work: run.progress.work_since_review,
        reviews: run.progress.reviews,
        last: run.progress.last_review.map(|(steps, elapsed)| Reading { steps, elapsed }),
        doublings: run.progress.time_run_at_doublings,
    }
}

/// For each saved switch, its index in the model, if it has one. They are matched by name, or where a release has only
/// reworded the names, by place.
pub(super) fn match_switches(saved: &[schema::Switch], catalogue: &Catalogue, names: &[String]) -> Vec<Option<usize>> {
    let is_alike =
        |place: usize, index: usize| saved[place].floor.is_some() == catalogue.switches[index].floor.is_some();
    let mut by_name: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    names.iter().enumerate().rev().for_each(|(index, name)| by_name.entry(name).or_default().push(index));
    let named = |place: usize| by_name.get_mut(&*saved[place].function)?.pop().filter(|&index| is_alike(place, index));
    let places: Vec<Option<usize>> = (0..saved.len()).map(named).collect();
    let keeps_order = saved.len() == names.len()
        && places.iter().enumerate().all(|(place, index)| index.map_or(is_alike(place, place), |index| index == place));
    if keeps_order { (0..saved.len()).map(Some).collect() } else { places }
}

/// `state` is any state of the same system, which gives the lists their lengths.
pub(super) fn run_state(
    run: &schema::Run,
    catalogue: &Catalogue,
    places: &[Option<usize>],
    mut state: RunState,
) -> RunState {
    for (values, point) in [(&mut state.values, &run.point.now), (&mut state.anchor, &run.point.anchor)] {
        values.state_mut().copy_from_slice(&point.states);
        values.set_time(point.time);
        values.params_mut().copy_from_slice(&point.params);
        values.mode_mut().fill(0.0);
    }
    state.sides.fill(Side::default());
    state.zeno.clear();
    for (index, (surface, &resting)) in run.surfaces.iter().zip(&catalogue.surfaces).enumerate() {
        set_mode(&mut state, resting, surface.rests);
        set_watch(&mut state, index, surface.watch);
    }
    catalogue.crossings.clone().zip(&run.crossings).for_each(|(index, &watch)| set_watch(&mut state, index, watch));
    for (switch, entry) in run.switches.iter().zip(places).filter_map(|(it, &to)| Some((it, &catalogue.switches[to?])))
    {
        set_mode(&mut state, entry.latch, switch.side);
        set_mode(&mut state, entry.sliding, switch.slides);
        set_watch(&mut state, entry.watch, switch.watch);
        if let (Some(floor), Some((centre, range))) = (&switch.floor, entry.floor) {
            set_mode(&mut state, centre, floor.whole_number);
            set_watch(&mut state, range, floor.range);
        }
    }
    for (grip, &(slots, index)) in run.grips.iter().zip(&catalogue.grips) {
        slots
            .into_iter()
            .zip([grip.kind, grip.side, grip.logged])
            .for_each(|(slot, it)| set_mode(&mut state, slot, it));
        set_watch(&mut state, index, grip.watch);
    }
    state.zeno.sort_unstable();
    let watch_of = |place: usize| Some(catalogue.switches[places[place]?].watch);
    // A switch that the saving release did not have takes its side from the state, as after a `set`.
    let knows_every_switch = places.iter().flatten().count() == catalogue.switches.len();
    RunState {
        start: Time::from_parts(run.start),
        time: Time::from_parts(run.time),
        way: f64::from(run.way),
        open: run.open_step.as_ref().filter(|_| knows_every_switch).map(open_segment),
        jump: if knows_every_switch { jump(run.jump) } else { Jump::Set },
        history: history(run.history),
        peaks: run.peaks.clone(),
        timers: timers(run, &state.timers),
        conditions: run.conditions.as_ref().map(|it| conditions(it, watch_of).into()),
        review: match run.conditions.as_ref().map(|it| it.review) {
            None | Some(schema::Review::Done) => Review::Done,
            Some(schema::Review::OnceSettled) => Review::OnceSettled,
            Some(schema::Review::AtOnce) => Review::AtOnce,
            Some(schema::Review::AtTurn) => Review::AtTurn,
            Some(schema::Review::AtStart) => Review::AtStart,
        },
        next_round: run.pending.next_round.clone(),
        cascade: Cascade {
            instant: Time::from_parts(run.pending.cascade.instant),
            rounds: run.pending.cascade.rounds.clone(),
        },
        timer_params: run.timer_params.as_slice().into(),
        cooling_until: run.events.iter().map(|event| event.cooling_until.map(Time::from_parts)).collect(),
        counts: run.events.iter().map(|event| event.count).collect(),
        pending_changes: run.pending.changes.iter().filter_map(|&it| change(it, places)).collect(),
        impacts: run.pending.impacts.clone().map(impacts).unwrap_or_default(),
        pending_events: run.pending.events.iter().copied().collect(),
        last_progress: Time::from_parts(run.progress.last_progress),
        oddities: run.warnings.iter().map(schema::Warning::oddity).collect(),
        steps: run.steps,
        smooth_steps: run.steps_since_set,
        ..state
    }
}

fn timers(run: &schema::Run, own: &Timers) -> Timers {
    let mut timers = own.for_run(Time::from_parts(run.start), f64::from(run.way));
    for (timer, due) in run.timers.iter().enumerate() {
        due.inspect(|&time| timers.book(Time::from_parts(time), Due::Timer(timer)));
    }
    for &schema::Appointment { time, event, is_delay, direction } in &run.appointments {
        timers.book(
            Time::from_parts(time),
            if is_delay { Due::Delayed(event, direction) } else { Due::Scheduled(event) },
        );
    }
    timers
}

fn conditions(saved: &schema::Conditions, watch_of: impl Fn(usize) -> Option<usize>) -> Conditions {
    Conditions {
        truths: saved.truths.iter().map(|&[now, from_now_on]| Truth { now, from_now_on }).collect(),
        instant: Time::from_parts(saved.instant),
        arrivals: saved.arrivals.iter().copied().filter_map(watch_of).collect(),
        has_new_arrival: saved.has_new_arrival,
    }
}

fn set_mode(state: &mut RunState, slot: ModeSlot, value: Both<impl Into<f64>>) {
    state.values.set(slot, value.now);
    state.anchor.set(slot, value.anchor);
}

pub(super) fn set_watch(state: &mut RunState, index: usize, watch: schema::Watch) {
    let schema::Watch { sign, is_clear, carried_error, coarsest_error, arrival_rate, .. } = watch;
    let recoil = match watch.recoil {
        schema::Recoil::None => Recoil::None,
        schema::Recoil::Reversed => Recoil::Reversed,
        schema::Recoil::Halted => Recoil::Halted,
        schema::Recoil::Placed => Recoil::Placed,
        schema::Recoil::Rebounding => Recoil::Rebounding,
    };
    let trend = |schema::Trend { pause, longest, shortest, records }| Trend { pause, longest, shortest, records };
    let repeats = Repeats {
        last_fired: watch.last_fired.map(Time::from_parts),
        count: watch.repeats,
        trend: watch.trend.map(trend),
    };
    state.sides[index] =
        Side { state: SignState { sign, is_clear, recoil }, carried_error, coarsest_error, arrival_rate, repeats };
    state.zeno.extend(watch.is_zeno.then_some(index));
}

fn open_segment(step: &schema::OpenStep) -> OpenSegment {
    let &schema::OpenStep { origin, history_before, jump_before, room, has_interior, offset, marks_passed } = step;
    let (origin, history_before, jump_before) = (Time::from_parts(origin), history(history_before), jump(jump_before));
    OpenSegment { origin, history_before, jump_before, room, has_interior, offset, marks_passed }
}

fn history(history: schema::StepHistory) -> StepHistory {
    let schema::StepHistory {
        proposed,
        used,
        longest,
        next,
        steps_since_check,
        stiff_checks,
        fallback_steps,
        bridges,
        tiny_steps,
        longest_used,
        implicit_steps,
        steps_since_look,
        stiff_looks,
    } = history;
    StepHistory {
        proposed,
        used,
        longest,
        next,
        steps_since_check,
        stiff_checks,
        fallback_steps,
        bridges,
        tiny_steps,
        longest_used,
        implicit_steps,
        steps_since_look,
        stiff_looks,
    }
}

fn impacts(impacts: schema::Impacts) -> ImpactChain {
    let schema::Impacts { closed, next, passes, struck_in_pass, hardest, is_resuming } = impacts;
    let gap = |schema::ClosedGap { surface, least_speed, last_struck, loss }| ClosedGap {
        watch: surface,
        least_speed,
        last_struck,
        loss,
    };
    ImpactChain { closed: closed.into_iter().map(gap).collect(), next, passes, struck_in_pass, hardest, is_resuming }
}

impl schema::Warning {
    pub fn oddity(&self) -> (f64, usize, Oddity) {
        (self.time, self.event, self.jumped_over_by.map_or(Oddity::PassedThrough, |by| Oddity::JumpedOver { by }))
    }
}

fn change(schema::Change { kind, subject, time }: schema::Change, places: &[Option<usize>]) -> Option<ChangeEntry> {
    let subject = match subject {
        schema::Subject::Switch(place) => Subject::Switch(places[place]?),
        schema::Subject::Surface(event) => Subject::Surface(event),
    };
    Some(ChangeEntry { kind, subject, time })
}

fn jump(jump: schema::Jump) -> Jump {
    match jump {
        schema::Jump::None => Jump::None,
        schema::Jump::Mode => Jump::Mode,
        schema::Jump::Set => Jump::Set,
    }
}
