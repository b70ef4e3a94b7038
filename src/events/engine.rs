//! The loop that takes a run from one thing that happens to the next.

use super::dynamics::{Crossing, Dynamics};
use super::motion::{Course, Jump, Motion, Progress};
use super::scan::{Scanner, Situation};
use super::side::Side;
use super::stop::Stop;
use super::timers::{Timer, coincide};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Direction;
use crate::numeric::{Time, Workspace};
use crate::record::ChangeEntry;
use crate::step::{Quantity, Stall, Start};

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
    /// The watches in [`Progress::zeno`] accumulate here.
    Zeno,
}

/// An event or an impact. The state before it is in [`Motion::before`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fired {
    pub event: usize,
    pub direction: Option<Direction>,
    pub stops: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Engine<D> {
    pub dynamics: D,
    pub motion: Motion,
    /// Whether anything will be read from inside the steps.
    pub needs_interior: bool,
    /// Set where many runs share the engine.
    pub workspace: Option<Box<Workspace>>,
    /// Whether the last step proposed was of this run.
    pub(super) has_own_step: bool,
    pub(super) timers: Vec<Timer>,
    pub(super) crossings: Vec<Crossing>,
}

impl<D: Dynamics> Engine<D> {
    pub fn new(dynamics: D) -> Result<Self> {
        dynamics.settings().check()?;
        let progress = Progress { values: dynamics.blank_values(), ..Progress::default() };
        let mut motion = Motion { scanner: Scanner::new(progress.values.len()), ..Motion::default() };
        (motion.progress, motion.state_count) = (progress, dynamics.names().states.len());
        let mut engine = Self {
            dynamics,
            motion,
            needs_interior: false,
            workspace: None,
            has_own_step: false,
            timers: Vec::new(),
            crossings: Vec::new(),
        };
        engine.reset()?;
        Ok(engine)
    }

    /// Goes back to the start, with the params as they are now. On failure nothing changes.
    pub fn reset(&mut self) -> Result<()> {
        let start = Time::new(self.dynamics.settings().start_time);
        let mut values = self.motion.progress.values.clone();
        values[self.motion.state_count] = start.rounded();
        self.dynamics.initialise(&mut values)?;
        self.timers = self.dynamics.timers(&values)?;
        let events = self.dynamics.names().events.len();
        self.motion.progress = Progress {
            start,
            time: start,

            anchor: values.clone(),
            timer_params: values[self.param_slots()].to_vec(),
            values,
            sides: vec![Side::default(); self.dynamics.watches().len()],
            due: vec![None; self.timers.len()],
            cooling_until: vec![None; events],
            counts: vec![0; events],
            ..Progress::default()
        };
        self.motion.params_changed = false;
        Ok(())
    }

    /// Where among the values the params are.
    pub(super) fn param_slots(&self) -> std::ops::Range<usize> {
        self.motion.param_slot(0)..self.motion.param_slot(self.dynamics.names().params.len())
    }

    /// Points the run toward `until`. Returns whether that turns it around.
    pub fn aim(&mut self, until: f64) -> Result<bool> {
        if !until.is_finite() {
            return Err(Error::invalid(format!("the time to run until must be finite, but is {until}")));
        }
        let (old_way, distance) = (self.motion.progress.way, until - self.motion.time());
        if old_way != 0.0 && distance * old_way >= 0.0 || distance == 0.0 {
            return Ok(false);
        }
        self.motion.note_jump(Jump::Set);
        let progress = &mut self.motion.progress;
        progress.way = distance.signum();
        progress.zeno.clear();
        progress.sides.fill(Side::default());
        progress.cooling_until.fill(None);
        for (due, timer) in progress.due.iter_mut().zip(&self.timers) {
            *due = timer.schedule.next_after(progress.time, progress.start, progress.way);
        }
        self.dynamics.begin(&mut self.motion);
        Ok(old_way != 0.0)
    }

    /// Does the next thing on the way to `until`, at which the run has been [aimed](Self::aim).
    #[inline]
    pub fn advance(&mut self, until: f64) -> Result<Advance> {
        self.advance_by(until, Self::move_to)
    }

    /// `travel` is called where the next thing is to move along the segment.
    #[inline]
    pub(super) fn advance_by(
        &mut self,
        until: f64,
        travel: impl FnOnce(&mut Self, Course, Stop) -> Result<Advance>,
    ) -> Result<Advance> {
        loop {
            if let Some(advance) = self.continue_instant()? {
                return Ok(advance);
            }
            self.refresh_timers()?;
            let (target, is_timer) = self.target(until);
            let is_at_until = self.motion.time() == until && !is_timer;
            if self.motion.is_spent(target) {
                self.motion.close();
            }
            if self.motion.progress.course.is_none() {
                // A jump at the very end may still set off impacts, which only a new segment can show.
                let is_settled = self.motion.progress.jump == Jump::None || !self.dynamics.has_guards();
                if is_at_until && is_settled || self.motion.progress.way == 0.0 {
                    return Ok(Advance::Reached);
                }
                if is_timer && target == self.motion.progress.time && is_settled {
                    self.begin_instant(None, Some(target))?;
                    continue;
                }
                match self.open(target).or_else(|error| self.open_on_other_branch(target, error)) {
                    Err(error) if is_at_until && error.kind() == ErrorKind::Singular => return Ok(Advance::Reached),
                    opened => opened?,
                }
            }
            // Changes of mode on opening are reported first.
            let (Some(course), true) = (self.motion.progress.course, self.motion.progress.changes.is_empty()) else {
                continue;
            };
            let stop = self.next_stop(&course, target, is_timer);
            if stop.offset > course.offset {
                return travel(self, course, stop);
            }
            if stop.has_crossings || stop.time.is_some() && is_timer {
                self.begin_instant(Some(stop), stop.time.filter(|_| is_timer))?;
            } else if stop.time.is_some() {
                return Ok(Advance::Reached);
            } else {
                self.pass_marks(stop.marks_end);
                self.motion.close();
            }
        }
    }

    /// The next timer or `until`, whichever comes first, and whether a timer is due there.
    #[inline]
    fn target(&self, until: f64) -> (Time, bool) {
        let (progress, until) = (&self.motion.progress, Time::new(until));
        if progress.due.is_empty() {
            return (until, false);
        }
        let earlier = |a: Time, b: Time| if progress.way * b.since(a) < 0.0 { b } else { a };
        match progress.due.iter().flatten().copied().reduce(earlier) {
            Some(due) if coincide(due, until) => (until, true),
            Some(due) if earlier(until, due) == due => (due, true),
            _ => (until, false),
        }
    }

    #[inline]
    pub(super) fn refresh_timers(&mut self) -> Result<()> {
        if !self.motion.params_changed {
            return Ok(());
        }
        let (params, progress) = (self.param_slots(), &mut self.motion.progress);
        let timers = self.dynamics.timers(&progress.values).map_err(|error| error.at(progress.time.rounded()))?;
        for ((due, old), new) in progress.due.iter_mut().zip(&self.timers).zip(&timers) {
            if old != new {
                *due = new.schedule.next_after(progress.time, progress.start, progress.way);
            }
        }
        progress.timer_params.copy_from_slice(&progress.values[params]);
        (self.timers, self.motion.params_changed) = (timers, false);
        Ok(())
    }

    /// Proposes and scans a segment from where the run is.
    #[inline]
    fn open(&mut self, target: Time) -> Result<()> {
        let is_prepared = self.dynamics.prepare(&mut self.motion);
        is_prepared.map_err(|error| error.at(self.motion.time()))?;
        let progress = &mut self.motion.progress;
        progress.anchor.copy_from_slice(&progress.values);
        progress.smooth_steps = if progress.jump == Jump::Set { 0 } else { progress.smooth_steps.saturating_add(1) };
        let room = progress.way * target.since(progress.time);
        let course = Course {
            origin: progress.time,
            pace_before: progress.pace,
            jump_before: progress.jump,
            room: (room > 0.0).then_some(room),
            has_interior: self.needs_interior,
            offset: 0.0,
            marks_passed: 0,
        };
        self.propose(course, self.workspace.is_none())?;
        let progress = &mut self.motion.progress;
        (progress.course, progress.jump) = (Some(course), Jump::None);
        progress.steps += 1;
        Ok(())
    }

    #[cold]
    fn open_on_other_branch(&mut self, target: Time, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::Singular || !self.dynamics.leave_undefined_branch(&mut self.motion) {
            return Err(error);
        }
        self.motion.note_jump(Jump::Mode);
        self.open(target)
    }

    #[inline]
    pub(super) fn propose(&mut self, course: Course, follows_own_step: bool) -> Result<()> {
        let Motion { progress, segment, scanner, .. } = &mut self.motion;
        let start = Start {
            time: course.origin,
            values: &progress.anchor,
            way: progress.way,
            room: course.room.unwrap_or(f64::INFINITY),
            follows_jump: course.jump_before != Jump::None,
            follows_own_step: follows_own_step && std::mem::replace(&mut self.has_own_step, true),
            needs_interior: course.has_interior,
        };
        let mut pace = course.pace_before;
        let dynamics = &mut self.dynamics;
        let proposed = match &mut self.workspace {
            Some(shared) => dynamics.propose(&start, &mut pace, &mut shared.segment).map(|()| shared.copy_to(segment)),
            None => dynamics.propose(&start, &mut pace, segment),
        };
        let proposed = proposed.and_then(|()| {
            let situation = Situation {
                values: &progress.anchor,
                sides: &progress.sides,
                jump: course.jump_before,
                smooth_steps: progress.smooth_steps,
                last_step: if start.follows_jump { 0.0 } else { course.pace_before.used },
            };
            scanner.scan(segment, &situation, dynamics).map_err(|watch| Stall::Undefined(Quantity::Watch(watch)))
        });
        match proposed {
            Ok(()) => progress.pace = pace,
            Err(stall) => return Err(self.singular(stall.explain())),
        }
        if segment.is_sampled {
            scanner.refine(segment.length, |watch, bracket| dynamics.refine_root(&start, segment, watch, bracket));
        }
        Ok(())
    }

    #[cold]
    fn singular(&self, (quantity, fault): (Quantity, &str)) -> Error {
        let (description, name) = self.dynamics.describe(quantity);
        Error::new(ErrorKind::Singular, format!("{description} {fault}")).about(name).at(self.motion.time())
    }

    #[inline]
    pub(super) fn move_to(&mut self, course: Course, stop: Stop) -> Result<Advance> {
        let Motion { progress, segment, state_count, .. } = &mut self.motion;
        if !segment.write_state(stop.offset, &mut progress.values) {
            let overflowed = progress.values.iter().position(|value| !value.is_finite()).unwrap_or(0);
            progress.values[..*state_count].copy_from_slice(&progress.anchor[..*state_count]);
            if course.offset > 0.0 {
                segment.write_state(course.offset, &mut progress.values);
            }
            return Err(self.singular((Quantity::State(overflowed), "blows up")));
        }
        let from_time = progress.time.rounded();
        progress.time = stop.time.unwrap_or_else(|| course.origin.plus(stop.offset * segment.scale));
        progress.values[*state_count] = progress.time.rounded();
        progress.course = Some(Course { offset: stop.offset, ..course });
        let passed = course.marks_passed..stop.marks_end;
        let silent = self.motion.scanner.marks[passed].iter().take_while(|mark| mark.approach.is_none()).count();
        self.pass_marks(course.marks_passed + silent);
        Ok(Advance::Moved { from_offset: course.offset, from_time })
    }

    #[inline]
    pub(super) fn pass_marks(&mut self, end: usize) {
        if let Some(course) = &mut self.motion.progress.course {
            course.marks_passed = end;
        }
    }
}
