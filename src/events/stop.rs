//! Gathers the crossings that share an instant, and places it.

use super::dynamics::Dynamics;
use super::engine::Engine;
use super::motion::Course;
use super::scan::Mark;
use crate::numeric::Time;

/// The next place in the open segment at which something has to be done.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stop {
    pub offset: f64,
    /// The exact time, where a timer or the end of the run gives one.
    pub time: Option<Time>,
    /// The marks before this index are passed or share the instant.
    pub marks_end: usize,
    pub has_crossings: bool,
}

impl<D: Dynamics> Engine<D> {
    /// Crossings whose uncertainties overlap share an instant, which is placed by the most precise of them.
    #[inline]
    pub(super) fn next_stop(&self, course: &Course, target: Time, is_timer: bool) -> Stop {
        let (segment, marks) = (&self.motion.segment, &self.motion.scanner.marks);
        let target_offset = target.since(course.origin) / segment.scale;
        let is_reached = target_offset <= segment.length * (1.0 + f64::EPSILON);
        let (offset, time) = if is_reached { (target_offset, Some(target)) } else { (segment.length, None) };
        let mut stop = Stop { offset, time, marks_end: course.marks_passed, has_crossings: false };
        if marks.len() == course.marks_passed {
            return Stop { offset: offset.max(course.offset), ..stop };
        }
        // The end of the run moves a crossing only if it must, so that stopping there changes nothing. A timer does
        // move it, and so does an end that the step was cut to, which would otherwise leave a sliver of a step.
        let target_attracts = is_timer || segment.is_sampled;
        let is_in_time = |mark: &Mark| {
            segment.scale * (course.origin.plus(mark.offset * segment.scale).rounded() - target.rounded()) <= 0.0
        };
        let mut uncertainty = 0.0;
        for (index, mark) in marks.iter().enumerate().skip(course.marks_passed) {
            // A crossing that is late on purpose must not be pulled back by a vaguer one.
            let is_late = self.dynamics.watches()[mark.watch].is_late;
            let reach = mark.uncertainty + if is_late { mark.uncertainty.min(uncertainty) } else { uncertainty };
            let distance = mark.offset - stop.offset;
            if distance > reach || distance > 0.0 && mark.approach.is_none() && mark.stance.is_clear {
                break;
            }
            if mark.approach.is_some() {
                let is_repeat = |other: &Mark| other.watch == mark.watch && other.approach.is_some();
                if stop.has_crossings && marks[course.marks_passed..index].iter().any(is_repeat) {
                    break;
                }
                let places_it = match (stop.has_crossings, stop.time) {
                    (true, _) => mark.uncertainty < uncertainty && is_in_time(mark),
                    (false, None) => true,
                    (false, Some(_)) => distance < -reach || !target_attracts && is_in_time(mark),
                };
                if places_it {
                    (stop.offset, stop.time, uncertainty) = (mark.offset, None, mark.uncertainty);
                }
                stop.has_crossings = true;
            }
            stop.marks_end = index + 1;
        }
        stop.offset = stop.offset.max(course.offset);
        stop
    }
}
