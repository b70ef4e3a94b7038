//! A system joined to a run of it.

use super::conditions::{Review, Truth};
use super::journal::{Journal, Note};
use super::run::Run;
use super::side::Side;
use super::state::{Jump, RunState};
use super::system::System;
use super::timers::{Due, Timers};
use super::transition::{Cause, Draft, Transition};
use super::trigger::Triggered;
use super::watch::{Crossing, Role};
use crate::error::{Error, Result};
use crate::model::{Direction, Values};
use crate::numeric::{Time, Workspace};
use crate::record::{ChangeEntry, FiringEntry, Impulse};
use crate::step::{Quantity, Survey};

/// One thing that happened.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Advance {
    /// The run went along the open segment, from this offset and time to where it is now.
    Moved {
        from_offset: f64,
        from_time: f64,
    },
    Fired(Fired),
    Changed(ChangeEntry),
    /// The run is at the time asked for.
    Reached,
    /// The watches in [`RunState::zeno`] accumulate here.
    Zeno,
}

/// An event or an impact.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fired {
    pub event: usize,
    pub direction: Option<Direction>,
    pub stops: bool,
    pub impulse: Option<Impulse>,
}

impl Fired {
    pub fn entry(self, time: f64) -> FiringEntry {
        FiringEntry { event: self.event, time, direction: self.direction, impulse: self.impulse }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Engine<S> {
    pub system: S,
    pub run: Run,
    /// The states just before the latest event or impact.
    pub before: Vec<f64>,
    /// Whether anything will be read from inside the steps.
    pub needs_interior: bool,
    /// Where steps are proposed if many runs share the engine.
    pub workspace: Option<Box<Workspace>>,
    pub journal: Option<Box<Journal>>,
    /// Whether the last step that the system proposed was for this run.
    pub(super) has_own_step: bool,
    /// How [`correct`](super::segments::correct) went, if that was done ahead of the segment that is to open next.
    pub(super) corrected: Option<Result<()>>,
    // Buffers, kept so that a run allocates nothing.
    pub(super) survey: Survey,
    pub(super) transition: Transition,
    pub(super) crossings: Vec<Crossing>,
    pub(super) moved: Vec<usize>,
    pub(super) triggered: Vec<Triggered>,
    pub(super) taken: Vec<(Time, Due)>,
    pub(super) truths: Vec<Truth>,
}

impl<S: System> Engine<S> {
    /// Of the `values`, only the params count.
    pub fn new(system: S, values: Values, start_time: f64) -> Result<Self> {
        let mut engine = Self {
            system,
            run: Run::default(),
            before: Vec::new(),
            needs_interior: false,
            workspace: None,
            journal: None,
            has_own_step: false,
            corrected: None,
            survey: Survey::default(),
            transition: Transition::default(),
            crossings: Vec::new(),
            moved: Vec::new(),
            triggered: Vec::new(),
            taken: Vec::new(),
            truths: Vec::new(),
        };
        engine.reset(values, start_time).map(|()| engine)
    }

    /// Begins a new run, with the params among some values. On failure nothing changes.
    pub fn reset(&mut self, mut values: Values, start_time: f64) -> Result<()> {
        let (start, events) = (Time::new(start_time), self.system.event_names().len());
        values.set_time(start_time);
        self.system.initialise(&mut values)?;
        self.run.state = RunState {
            start,
            time: start,
            timers: Timers::new(self.system.timers(&values)?, start),
            conditions: (!self.system.condition_events().is_empty()).then(Box::default),
            timer_params: values.params().into(),
            anchor: values.clone(),
            values,
            sides: vec![Side::default(); self.system.watches().len()],
            cooling_until: vec![None; events].into(),
            counts: vec![0; events].into(),
            ..RunState::default()
        };
        self.run.has_stale_timers = false;
        self.system.take_up(&self.run.anchor);
        Ok(())
    }

    /// Points the run toward `until`. Returns whether that turns it around.
    pub fn aim(&mut self, until: f64) -> Result<bool> {
        if !until.is_finite() {
            return Err(Error::invalid(format!("the time to run until must be finite, but is {until}")));
        }
        let (old_way, distance) = (self.run.way, until - self.run.time.rounded());
        if old_way != 0.0 && distance * old_way >= 0.0 || distance == 0.0 {
            return Ok(false);
        }
        self.refresh_timers()?;
        self.run.note_jump(Jump::Set);
        let state = &mut self.run.state;
        state.way = distance.signum();
        state.zeno.clear();
        // A watch on zero is as near to it as before, as when a run goes back from a bounce.
        state.sides.iter_mut().for_each(|side| *side = Side { carried_error: side.carried_error, ..Side::default() });
        state.last_progress = state.time;
        state.cooling_until.fill(None);
        state.timers.aim(state.time, state.way);
        self.transit(Cause::Correction, |system, draft| {
            system.begin(draft);
            Ok(())
        })?;
        if self.run.conditions.is_some() {
            self.run.state.review = if old_way == 0.0 { Review::AtStart } else { Review::AtTurn };
        }
        Ok(old_way != 0.0)
    }

    /// Has the system write a transition, and applies it unless that fails.
    #[inline]
    pub(super) fn transit<T>(
        &mut self,
        cause: Cause,
        write: impl FnOnce(&mut S, &mut Draft<'_>) -> Result<T>,
    ) -> Result<T> {
        self.transit_as(Note::Changed { watch: None }, cause, write)
    }

    /// The same, with a note for the journal.
    #[inline]
    pub(super) fn transit_as<T>(
        &mut self,
        note: Note,
        cause: Cause,
        write: impl FnOnce(&mut S, &mut Draft<'_>) -> Result<T>,
    ) -> Result<T> {
        let result = write(&mut self.system, &mut Draft::new(cause, &self.run.state, &mut self.transition))?;
        self.apply(note);
        if self.transition.settles_contacts {
            // A contact ends the bounces that any switch was following.
            let switches =
                self.run.state.sides.iter_mut().zip(self.system.watches()).filter(|it| it.1.role == Role::Switch);
            switches.for_each(|(side, _)| side.repeats.count = 0);
        }
        Ok(result)
    }

    /// Applies the transition that has been written.
    #[inline]
    pub(super) fn apply(&mut self, note: Note) {
        self.run.apply(&mut self.transition);
        if let Some(journal) = &mut self.journal {
            journal.write(note, self.transition.replaced_values().and(Some(&self.run.values)));
        }
    }

    /// Whether stability limits the open segment. A run that shares the engine can tell only if it took the last step.
    pub fn is_stiff(&mut self) -> bool {
        let segment = self.workspace.as_ref().map_or(&self.run.segment, |shared| &shared.segment);
        (self.has_own_step || self.workspace.is_none())
            && self.system.is_stiff(&self.run.anchor, &self.run.history, segment)
    }

    /// What has accumulated. A threshold goes by the names of the conditions that it has been firing.
    pub fn zeno_names(&self) -> Vec<String> {
        let mut names: Vec<&str> = Vec::new();
        for &watch in &self.run.zeno {
            let events = self.system.conditions_on(watch).iter().filter(|&&event| self.run.counts[event] > 0);
            let mut own: Vec<&str> = events.map(|&event| &*self.system.event_names()[event]).collect();
            own.extend(own.is_empty().then(|| self.system.name(Quantity::Watch(watch))));
            own.retain(|name| !names.contains(name));
            names.extend(own);
        }
        names.into_iter().map(str::to_owned).collect()
    }

    /// Called just before an event or an impact takes effect.
    #[inline]
    pub(super) fn remember_state(&mut self) {
        self.run.values.state().clone_into(&mut self.before);
    }

    /// Brings the timers in line with params that have been set.
    #[inline]
    pub fn refresh_timers(&mut self) -> Result<()> {
        if self.run.has_stale_timers {
            let state = &mut self.run.state;
            let here = |error: Error| error.at(state.time.rounded());
            let timers = self.system.timers(&state.values).map_err(here)?;
            state.timers.check(&timers, state.time, self.system.event_names()).map_err(here)?;
            state.timers.reschedule(timers, state.time);
            state.timer_params.copy_from_slice(state.values.params());
            self.run.has_stale_timers = false;
        }
        Ok(())
    }
}
