//! What happens at one instant.
//!
//! Switches go first, and alone: whatever else was about to cross is found again under the new equations, if it still
//! crosses. Otherwise it is first decided which events fire, and then the surfaces and the events run in their order.

use super::dynamics::{Crossing, Dynamics, Guards, Role};
use super::engine::{Advance, Engine, Fired};
use super::motion::Jump;
use super::scan::{Approach, Mark};
use super::side::SETTLED_STREAK;
use super::stop::Stop;
use super::timers::coincide;
use crate::error::Result;
use crate::model::Direction;
use crate::numeric::Time;

impl<D: Dynamics> Engine<D> {
    /// Decides what fires at a stop, where timers are due if it has a `timer_time`.
    pub(super) fn begin_instant(&mut self, stop: Option<Stop>, timer_time: Option<Time>) -> Result<()> {
        let first = self.motion.progress.course.map_or(0, |course| course.marks_passed);
        let range = first..stop.map_or(first, |stop| stop.marks_end);
        let time = self.motion.time();
        self.decide(range, timer_time).map_err(|error| {
            self.motion.progress.agenda.clear();
            error.at(time)
        })
    }

    fn decide(&mut self, range: std::ops::Range<usize>, timer_time: Option<Time>) -> Result<()> {
        let has_guards = self.dynamics.has_guards();
        let has_switches = has_guards && self.collect(range.clone(), Role::Switch);
        let has_gaps = has_guards && !has_switches && self.collect(range.clone(), Role::Gap);
        let is_settling = |crossing: &Crossing| crossing.approach != Approach::Clear;
        if has_switches || has_gaps && self.crossings.iter().all(is_settling) {
            self.motion.scanner.defer(range.clone(), &self.motion.progress.sides);
            self.pass_marks(range.end);
            return self.cross_guards(has_switches);
        }
        for index in range.clone() {
            let mark = self.motion.scanner.marks[index];
            if let (Some(approach), Role::Event(event, _)) = (mark.approach, self.dynamics.watches()[mark.watch].role) {
                self.consider_crossing(event, &mark, approach)?;
            }
        }
        if !self.motion.progress.zeno.is_empty() {
            self.motion.progress.agenda.clear();
            return Ok(());
        }
        if let Some(time) = timer_time {
            self.consider_timers(time)?;
        }
        self.motion.progress.agenda.make_contiguous().sort_unstable_by_key(|&(event, _)| event);
        self.pass_marks(range.end);
        if has_gaps { self.cross_guards(false) } else { Ok(()) }
    }

    /// Gathers the crossings of one kind of guard among some marks. Returns whether there are any.
    fn collect(&mut self, range: std::ops::Range<usize>, role: Role) -> bool {
        let watches = self.dynamics.watches();
        let marks = self.motion.scanner.marks[range].iter().filter(|mark| watches[mark.watch].role == role);
        self.crossings.clear();
        self.crossings.extend(
            marks.filter_map(|mark| {
                Some(Crossing { watch: mark.watch, sign: mark.stance.sign, approach: mark.approach? })
            }),
        );
        self.crossings.sort_unstable_by_key(|crossing| crossing.watch);
        !self.crossings.is_empty()
    }

    fn cross_guards(&mut self, are_switches: bool) -> Result<()> {
        self.motion.note_jump(Jump::Mode);
        let progress = &mut self.motion.progress;
        for crossing in &self.crossings {
            let was_clear = matches!(crossing.approach, Approach::Clear | Approach::Jumped);
            progress.sides[crossing.watch].note_firing(progress.time, progress.start, was_clear);
        }
        let guards = match are_switches {
            true => self.dynamics.cross_switches(&self.crossings, &mut self.motion)?,
            false => self.dynamics.cross_gaps(&self.crossings, &mut self.motion)?,
        };
        if let Guards::Zeno(watches) = guards {
            self.motion.progress.zeno = watches;
        }
        Ok(())
    }

    fn consider_crossing(&mut self, event: usize, mark: &Mark, approach: Approach) -> Result<()> {
        let is_rising = f64::from(mark.stance.sign) * self.motion.progress.way > 0.0;
        if !self.consider(event, Some(if is_rising { Direction::Rising } else { Direction::Falling }))? {
            return Ok(());
        }
        let progress = &mut self.motion.progress;
        let previous = progress.sides[mark.watch].last_fired;
        progress.sides[mark.watch].note_firing(progress.time, progress.start, true);
        if matches!(approach, Approach::Immediate | Approach::Sinking)
            || progress.sides[mark.watch].streak >= SETTLED_STREAK
        {
            // Whatever has fired since this event last did is part of the same cycle.
            let is_involved = |&watch: &usize| match (progress.sides[watch].last_fired, previous) {
                (Some(fired), Some(previous)) => progress.way * fired.since(previous) >= 0.0,
                _ => watch == mark.watch,
            };
            let is_event = |&watch: &usize| matches!(self.dynamics.watches()[watch].role, Role::Event(..));
            progress.zeno = (0..progress.sides.len()).filter(is_event).filter(is_involved).collect();
        }
        Ok(())
    }

    fn consider_timers(&mut self, time: Time) -> Result<()> {
        for index in 0..self.timers.len() {
            let Some(due) = self.motion.progress.due[index].filter(|&due| coincide(due, time)) else { continue };
            self.consider(self.timers[index].event, None)?;
            let progress = &mut self.motion.progress;
            progress.due[index] = self.timers[index].schedule.next_after(due, progress.start, progress.way);
        }
        Ok(())
    }

    /// Puts an event on the agenda, unless it is cooling down or its condition fails. Returns whether it did.
    fn consider(&mut self, event: usize, direction: Option<Direction>) -> Result<bool> {
        let progress = &mut self.motion.progress;
        let is_cooling = progress.cooling_until[event].is_some_and(|end| progress.way * end.since(progress.time) > 0.0);
        let fires = !is_cooling && self.dynamics.is_enabled(event, &progress.values)?;
        progress.agenda.extend(fires.then_some((event, direction)));
        Ok(fires)
    }

    /// Does the next thing that is left at this instant, if anything is.
    #[inline]
    pub(super) fn continue_instant(&mut self) -> Result<Option<Advance>> {
        let progress = &self.motion.progress;
        if progress.changes.is_empty()
            & progress.sweep.closed.is_empty()
            & progress.agenda.is_empty()
            & progress.zeno.is_empty()
        {
            return Ok(None);
        }
        let time = self.motion.time();
        self.next_on_agenda().map_err(|error| error.at(time))
    }

    fn next_on_agenda(&mut self) -> Result<Option<Advance>> {
        if self.motion.progress.changes.is_empty()
            && !self.motion.progress.sweep.closed.is_empty()
            && let Some(impact) = self.dynamics.next_impact(&mut self.motion)?
        {
            let direction = if self.motion.progress.way > 0.0 { Direction::Falling } else { Direction::Rising };
            return Ok(Some(self.count(Fired {
                event: impact.event,
                direction: Some(direction),
                stops: impact.stops,
            })));
        }
        if let Some(change) = self.motion.progress.changes.pop_front() {
            return Ok(Some(Advance::Changed(change)));
        }
        let Some(&(event, direction)) = self.motion.progress.agenda.front() else {
            return Ok((!self.motion.progress.zeno.is_empty()).then_some(Advance::Zeno));
        };
        let stops = self.dynamics.stops(event, &self.motion.progress.values)?;
        let cooldown = self.dynamics.cooldown(event, &self.motion.progress.values)?;
        self.motion.remember_state();
        if self.dynamics.is_opaque() {
            self.motion.note_jump(Jump::Mode);
        }
        if !stops {
            self.dynamics.react(event, &mut self.motion)?;
        }
        let progress = &mut self.motion.progress;
        progress.agenda.pop_front();
        if cooldown > 0.0 {
            progress.cooling_until[event] = Some(progress.time.plus(progress.way * cooldown));
        }
        Ok(Some(self.count(Fired { event, direction, stops })))
    }

    fn count(&mut self, fired: Fired) -> Advance {
        let progress = &mut self.motion.progress;
        progress.counts[fired.event] += 1;
        if fired.stops {
            progress.agenda.clear();
        }
        Advance::Fired(fired)
    }
}
