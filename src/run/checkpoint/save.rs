//! From a run to its checkpoint.

use super::derivatives;
use super::file::Checkpoint;
use super::schema::{self, Both, End, Identity, Saved, Stepping};
use crate::events::{
    ClosedGap, Conditions, Due, ImpactChain, Jump, Oddity, OpenSegment, Recoil, Repeats, Review, RunState, Side,
    SignState, Trend,
};
use crate::model::{Method, ModeSlot, Names, Settings, Values};
use crate::numeric::Time;
use crate::record::{ChangeEntry, Subject};
use crate::run::description::{Catalogue, Description, SwitchEntry};
use crate::run::integrator::{Integrable, Integrator};
use crate::run::monitor::ProgressMonitor;
use crate::step::StepHistory;

impl<D: Integrable> Integrator<D> {
    /// Saves where the run is. It can be taken at any time between runs, or between hits that are pulled.
    ///
    /// ```
    /// # use carom::{Event, Model};
    /// # let mut model = Model::new();
    /// # let x = model.state("x", 1.0);
    /// # model.rate(x, -x);
    /// let mut first = model.compile()?;
    /// first.run(1.0)?;
    /// let mut second = model.compile()?;
    /// second.restore(&first.checkpoint())?;
    ///
    /// first.run(2.0)?;
    /// second.run(2.0)?;
    /// assert_eq!(first.state(), second.state());
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn checkpoint(&self) -> Checkpoint {
        let (system, state, monitor) = (&self.engine.system, &*self.engine.run, &self.monitor);
        let end = self.pending_end.as_ref().map(|end| match end {
            Ok(event) => End::Stopped(event.index),
            Err(error) => End::Failed(error.to_string()),
        });
        let derivatives = self.tracker.as_ref().map(|tracker| derivatives::save(tracker, system.names()));
        let run = schema::Run { derivatives, ..run(system, state, end, monitor) };
        Checkpoint(Saved { model: identity(system, &state.values), run })
    }
}

pub(super) fn identity(system: &impl Description, values: &Values) -> Identity {
    Identity {
        sampled_rates: system.sample_rates(values).into_iter().map(|rate| rate.is_finite().then_some(rate)).collect(),
        ..Identity::new(system.names(), system.settings(), system.first_method(), system.fingerprint())
    }
}

impl Identity {
    pub fn new(names: &Names, settings: &Settings, method: Method, fingerprint: u64) -> Self {
        Self {
            states: names.states.clone(),
            params: names.params.clone(),
            events: names.events.clone(),
            fingerprint: format!("{fingerprint:016x}"),
            sampled_rates: Vec::new(),
            stepping: Stepping {
                method,
                tolerance: settings.tolerance_for(method),
                absolute_tolerance: settings.absolute_tolerance,
                max_step: settings.max_step.filter(|it| it.is_finite()),
            },
        }
    }
}

pub(super) fn run(
    system: &impl Description,
    state: &RunState,
    end: Option<End>,
    monitor: &ProgressMonitor,
) -> schema::Run {
    let catalogue = system.catalogue();
    let progress = schema::Progress {
        last_progress: state.last_progress.parts(),
        activity: monitor.activity,
        work_since_review: monitor.work + (state.steps - monitor.steps_counted),
        reviews: monitor.reviews,
        last_review: monitor.last.map(|last| (last.steps, last.elapsed)),
        time_run_at_doublings: monitor.doublings,
    };
    let flag = |slot: ModeSlot| both(state, |values| values.is_set(slot));
    let surface = |(index, &resting)| schema::Surface { rests: flag(resting), watch: watch(state, index) };
    let floor = |(centre, range)| schema::Floor {
        whole_number: both(state, |values| values.of(centre)),
        range: watch(state, range),
    };
    let switch = |(entry, function): (&SwitchEntry, &String)| schema::Switch {
        function: function.clone(),
        side: both(state, |values| values.of(entry.latch) as i8),
        slides: flag(entry.sliding),
        watch: watch(state, entry.watch),
        floor: entry.floor.map(floor),
    };
    let point = |values: &Values| schema::Point {
        time: values.time(),
        states: values.state().into(),
        params: values.params().into(),
    };
    let event = |(&count, end): (&u64, &Option<Time>)| schema::Event { count, cooling_until: end.map(Time::parts) };
    let grip = |&(slots, index): &([ModeSlot; 3], usize)| {
        let [kind, side, logged] = slots.map(|slot| both(state, |values| values.of(slot) as i8));
        schema::Grip { kind, side, logged, watch: watch(state, index) }
    };
    let (timers, appointments) = queue(state);
    schema::Run {
        derivatives: None,
        conditions: state.conditions.as_deref().map(|it| conditions(it, state.review, &catalogue)),
        start: state.start.parts(),
        time: state.time.parts(),
        way: state.way as i8,
        point: both(state, point),
        surfaces: catalogue.surfaces.iter().enumerate().map(surface).collect(),
        crossings: catalogue.crossings.map(|index| watch(state, index)).collect(),
        switches: catalogue.switches.iter().zip(&system.names().switches).map(switch).collect(),
        grips: catalogue.grips.iter().map(grip).collect(),
        timers,
        appointments,
        timer_params: state.timer_params.to_vec(),
        events: state.counts.iter().zip(&state.cooling_until).map(event).collect(),
        jump: jump(state.jump),
        open_step: state.open.map(open_step),
        history: history(state.history),
        peaks: state.peaks.clone(),
        steps: state.steps,
        steps_since_set: state.smooth_steps,
        pending: schema::Pending {
            changes: state.pending_changes.iter().map(change).collect(),
            impacts: (!state.impacts.closed.is_empty()).then(|| impacts(state.impacts.clone())),
            events: state.pending_events.iter().copied().collect(),
            next_round: state.next_round.clone(),
            cascade: schema::Cascade { instant: state.cascade.instant.parts(), rounds: state.cascade.rounds.clone() },
            end,
        },
        progress,
        warnings: state.oddities.iter().map(schema::Warning::of).collect(),
    }
}

/// When each timer is next due, and all else that is.
fn queue(state: &RunState) -> (Vec<Option<schema::Time>>, Vec<schema::Appointment>) {
    let (mut timers, mut others) = (vec![None; state.timers.count()], Vec::new());
    for (time, due) in state.timers.booked() {
        let time = time.parts();
        match due {
            Due::Timer(timer) => timers[timer] = Some(time),
            Due::Scheduled(event) => others.push(schema::Appointment { time, event, is_delay: false, direction: None }),
            Due::Delayed(event, direction) => {
                others.push(schema::Appointment { time, event, is_delay: true, direction })
            }
        }
    }
    (timers, others)
}

pub(super) fn both<T>(state: &RunState, read: impl Fn(&Values) -> T) -> Both<T> {
    Both { now: read(&state.values), anchor: read(&state.anchor) }
}

// Each struct is taken apart whole, so that a field that is added to one cannot be forgotten here.

pub(super) fn watch(state: &RunState, index: usize) -> schema::Watch {
    let Side { state: sign_state, carried_error, coarsest_error, arrival_rate, repeats } = state.sides[index];
    let (SignState { sign, is_clear, recoil }, Repeats { last_fired, count, trend }) = (sign_state, repeats);
    schema::Watch {
        sign,
        is_clear,
        recoil: match recoil {
            Recoil::None => schema::Recoil::None,
            Recoil::Reversed => schema::Recoil::Reversed,
            Recoil::Halted => schema::Recoil::Halted,
            Recoil::Placed => schema::Recoil::Placed,
            Recoil::Rebounding => schema::Recoil::Rebounding,
        },
        carried_error,
        coarsest_error,
        arrival_rate,
        last_fired: last_fired.map(Time::parts),
        repeats: count,
        trend: trend.map(|Trend { pause, longest, shortest, records }| schema::Trend {
            pause,
            longest,
            shortest,
            records,
        }),
        is_zeno: state.zeno.contains(&index),
    }
}

fn conditions(conditions: &Conditions, review: Review, catalogue: &Catalogue) -> schema::Conditions {
    let &Conditions { ref truths, instant, ref arrivals, has_new_arrival } = conditions;
    let place = |watch: &usize| catalogue.switches.binary_search_by_key(watch, |switch| switch.watch).ok();
    schema::Conditions {
        truths: truths.iter().map(|truth| [truth.now, truth.from_now_on]).collect(),
        instant: instant.parts(),
        arrivals: arrivals.iter().filter_map(place).collect(),
        has_new_arrival,
        review: match review {
            Review::Done => schema::Review::Done,
            Review::OnceSettled => schema::Review::OnceSettled,
            Review::AtOnce => schema::Review::AtOnce,
            Review::AtTurn => schema::Review::AtTurn,
            Review::AtStart => schema::Review::AtStart,
        },
    }
}

fn open_step(open: OpenSegment) -> schema::OpenStep {
    let OpenSegment { origin, history_before, jump_before, room, has_interior, offset, marks_passed } = open;
    let (origin, history_before, jump_before) = (origin.parts(), history(history_before), jump(jump_before));
    schema::OpenStep { origin, history_before, jump_before, room, has_interior, offset, marks_passed }
}

fn history(history: StepHistory) -> schema::StepHistory {
    let StepHistory {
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
    schema::StepHistory {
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

fn impacts(chain: ImpactChain) -> schema::Impacts {
    let ImpactChain { closed, next, passes, struck_in_pass, hardest, is_resuming } = chain;
    let gap = |ClosedGap { watch, least_speed, last_struck, loss }| schema::ClosedGap {
        surface: watch,
        least_speed,
        last_struck,
        loss,
    };
    schema::Impacts {
        closed: closed.into_iter().map(gap).collect(),
        next,
        passes,
        struck_in_pass,
        hardest,
        is_resuming,
    }
}

impl schema::Warning {
    pub fn of(&(time, event, oddity): &(f64, usize, Oddity)) -> Self {
        let jumped_over_by = match oddity {
            Oddity::JumpedOver { by } => Some(by),
            Oddity::PassedThrough => None,
        };
        Self { time, event, jumped_over_by }
    }
}

fn change(&ChangeEntry { kind, subject, time }: &ChangeEntry) -> schema::Change {
    let subject = match subject {
        Subject::Switch(index) => schema::Subject::Switch(index),
        Subject::Surface(event) => schema::Subject::Surface(event),
    };
    schema::Change { kind, subject, time }
}

fn jump(jump: Jump) -> schema::Jump {
    match jump {
        Jump::None => schema::Jump::None,
        Jump::Mode => schema::Jump::Mode,
        Jump::Set => schema::Jump::Set,
    }
}
