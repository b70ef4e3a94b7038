//! Finds the next place in the open segment at which something has to be done.

use super::run::Run;
use super::scan::Mark;
use super::state::OpenSegment;
use super::watch::Watch;
use crate::numeric::Time;

/// The next timer, or else the end of the run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub time: Time,
    pub is_timer: bool,
}

/// Some crossings, the target, or the end of the segment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Waypoint {
    pub offset: f64,
    /// The exact time, if this is the target.
    pub time: Option<Time>,
    /// The marks before this index have been passed, or share the instant.
    pub marks_end: usize,
    pub has_crossings: bool,
}

#[inline(always)]
pub(super) fn next_waypoint(run: &Run, watches: &[Watch], open: &OpenSegment, target: Target) -> Waypoint {
    let (segment, marks) = (&run.segment, &run.scanner.marks);
    let target_offset = target.time.since(open.origin) / segment.scale;
    let is_reached = target_offset <= segment.length * (1.0 + f64::EPSILON);
    let (offset, time) = if is_reached { (target_offset, Some(target.time)) } else { (segment.length, None) };
    let end = Waypoint { offset, time, marks_end: open.marks_passed, has_crossings: false };
    let next = if marks.len() == open.marks_passed { end } else { gather_crossings(run, watches, open, target, end) };
    Waypoint { offset: next.offset.max(open.offset), ..next }
}

/// Brings a waypoint forward to the first crossing. Those whose uncertainties overlap share an instant, which is placed
/// by the most precise of them.
#[inline]
fn gather_crossings(run: &Run, watches: &[Watch], open: &OpenSegment, target: Target, mut next: Waypoint) -> Waypoint {
    let (segment, marks) = (&run.segment, &run.scanner.marks);
    // The end of the run moves a crossing only if it must, so that stopping there changes nothing. A timer does move
    // it, and so does an end that the step was cut to, which would otherwise leave a sliver of a step.
    let target_attracts = target.is_timer || segment.is_sampled;
    let is_in_time = |mark: &Mark| {
        segment.scale * (open.origin.plus(mark.offset * segment.scale).rounded() - target.time.rounded()) <= 0.0
    };
    let mut uncertainty = 0.0;
    for (index, mark) in marks.iter().enumerate().skip(open.marks_passed) {
        // A crossing that is late on purpose must not be pulled back by a vaguer one.
        let pull = if watches[mark.watch].is_late { mark.uncertainty.min(uncertainty) } else { uncertainty };
        let (reach, distance) = (mark.uncertainty + pull, mark.offset - next.offset);
        if distance > reach || distance > 0.0 && mark.approach.is_none() && mark.state.is_clear {
            break;
        }
        if mark.approach.is_some() {
            let is_same_watch = |other: &Mark| other.watch == mark.watch && other.approach.is_some();
            if next.has_crossings && marks[open.marks_passed..index].iter().any(is_same_watch) {
                break;
            }
            let places_the_instant = match (next.has_crossings, next.time) {
                (true, _) => mark.uncertainty < uncertainty && is_in_time(mark),
                (false, None) => true,
                (false, Some(_)) => distance < -reach || !target_attracts && is_in_time(mark),
            };
            if places_the_instant {
                (next.offset, next.time, uncertainty) = (mark.offset, None, mark.uncertainty);
            }
            next.has_crossings = true;
        }
        next.marks_end = index + 1;
    }
    next
}
