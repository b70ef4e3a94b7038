//! Taking up a saved run.

use super::dynamics::Dynamics;
use super::engine::Engine;
use super::motion::{Course, Progress};
use crate::error::Result;
use crate::step::StepHistory;

/// Far beyond any run, and far enough from overflow that counting can go on.
const MOST_COUNTED: u64 = u64::MAX / 2;

impl<D: Dynamics> Engine<D> {
    /// The part of a saved run that no run of this system could have, if there is one.
    pub fn misfit(&self, saved: &Progress) -> Option<&'static str> {
        let (own, names) = (&self.motion.progress, self.dynamics.names());
        let fits = |saved: &[f64], own: &[f64]| saved.len() == own.len() && saved.iter().all(|x| x.is_finite());
        let is_length = |length: f64| length >= 0.0 && length.is_finite();
        let is_pace =
            |pace: StepHistory| [pace.proposed, pace.used, pace.longest, pace.next].into_iter().all(is_length);
        let is_count = |count: u32| count <= u32::MAX / 2;
        let is_course = |course: Course| {
            let is_placed = course.origin.is_normal() && is_length(course.offset) && course.room.is_none_or(is_length);
            is_placed && is_pace(course.pace_before) && saved.way != 0.0
        };
        let has_own_values = fits(&saved.values, &own.values) && fits(&saved.anchor, &own.anchor);
        let mut times = saved.due.iter().chain(&saved.cooling_until).flatten().chain([&saved.start, &saved.time]);
        let (sweep, surfaces) = (&saved.sweep, self.dynamics.surface_count());
        let parts = [
            ("values", has_own_values && fits(&saved.timer_params, &own.timer_params)),
            ("times", times.all(|time| time.is_normal()) && [-1.0, 0.0, 1.0].contains(&saved.way)),
            ("step", is_pace(saved.pace) && saved.course.is_none_or(is_course)),
            ("timers", saved.due.len() == own.due.len() && saved.cooling_until.len() == own.cooling_until.len()),
            ("sides", saved.sides.len() == own.sides.len()),
            ("sides", saved.sides.iter().all(|side| (-1..=1).contains(&side.stance.sign) && is_length(side.slack))),
            ("counts", saved.counts.len() == own.counts.len()),
            ("counts", saved.counts.iter().chain([&saved.steps]).all(|&count| count <= MOST_COUNTED)),
            ("counts", saved.sides.iter().all(|side| is_count(side.streak)) && is_count(sweep.passes)),
            ("pending events", saved.agenda.iter().all(|&(event, _)| event < names.events.len())),
            ("pending changes", saved.changes.iter().all(|change| change.subject.name(names).is_some())),
            ("pending impacts", sweep.next <= surfaces && sweep.closed.iter().all(|&(index, _)| index < surfaces)),
            ("accumulating events", saved.zeno.iter().all(|&watch| watch < own.sides.len())),
        ];
        parts.into_iter().find(|(_, is_sound)| !is_sound).map(|(part, _)| part)
    }

    /// Takes up a saved run that has no [`misfit`](Self::misfit). On failure nothing changes.
    pub fn restore(&mut self, saved: Progress) -> Result<()> {
        let earlier = self.motion.progress.clone();
        self.take_up(saved).or_else(|error| self.take_up(earlier).and(Err(error)))
    }

    fn take_up(&mut self, progress: Progress) -> Result<()> {
        let mut timer_values = progress.values.clone();
        timer_values[self.param_slots()].copy_from_slice(&progress.timer_params);
        self.timers = self.dynamics.timers(&timer_values)?;
        self.motion.params_changed = timer_values != progress.values;
        (self.motion.progress, self.has_own_step) = (progress, false);
        self.dynamics.restore(&self.motion.progress.anchor);
        let Some(course) = self.motion.progress.course.take() else { return Ok(()) };
        let pace = self.motion.progress.pace;
        self.propose(course, false)?;
        self.motion.progress.course = Some(course);
        let (marks, length) = (&self.motion.scanner.marks, self.motion.segment.length);
        let is_within = course.marks_passed <= marks.len() && course.offset <= length * (1.0 + 4.0 * f64::EPSILON);
        // Another machine or release may step differently. The run then goes on from the saved state.
        if self.motion.progress.pace != pace || !is_within {
            let elapsed = self.motion.progress.time.since(course.origin);
            let offset = (elapsed / self.motion.segment.scale).clamp(0.0, length);
            let marks_passed = marks.partition_point(|mark| mark.offset - mark.uncertainty <= offset);
            self.motion.progress.course = Some(Course { offset, marks_passed, ..course });
            self.motion.close();
        }
        Ok(())
    }
}
