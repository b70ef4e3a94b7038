//! Writes what the engine does into a trajectory and its log.

use std::sync::Arc;

use crate::events::{Fired, Motion};
use crate::model::Names;
use crate::record::{ChangeEntry, FiringEntry, Piece, Trajectory};

/// How much is kept.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Detail {
    Nothing,
    Events,
    Motion,
}

#[derive(Clone, Debug)]
pub(super) struct Recorder {
    pub detail: Detail,
    pub trajectory: Trajectory,
}

impl Recorder {
    pub fn new(names: Arc<Names>) -> Self {
        Self { detail: Detail::Nothing, trajectory: Trajectory::new(names) }
    }

    /// Forgets everything, and begins again from where the run is.
    pub fn restart(&mut self, motion: &Motion) {
        self.trajectory.log.clear();
        self.restart_motion(motion);
    }

    pub fn restart_motion(&mut self, motion: &Motion) {
        self.trajectory.pieces_mut().clear();
        self.jumped(motion);
    }

    #[inline]
    pub fn moved(&mut self, motion: &Motion, from_offset: f64, from_time: f64) {
        if self.detail == Detail::Motion {
            self.add_piece(motion, from_offset, from_time);
        }
    }

    fn add_piece(&mut self, motion: &Motion, from_offset: f64, from_time: f64) {
        let Some(course) = motion.progress.course else { return };
        let (segment, pieces) = (&motion.segment, self.trajectory.pieces_mut());
        drop_trailing_point(pieces);
        let terms = segment.layout.states.iter().map(|bundle| bundle.degree + 1).max().unwrap_or(1);
        let mut coefficients = vec![0.0; terms * motion.state_count];
        coefficients.chunks_mut(terms).zip(motion.state()).for_each(|(polynomial, &value)| polynomial[0] = value);
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes() {
                let polynomial = coefficients[state * terms..].iter_mut();
                polynomial.zip(bundle.rows(&segment.rows)).for_each(|(coefficient, row)| *coefficient = row.0[lane]);
            }
        }
        let (span, times) = ([from_offset, course.offset], [from_time, motion.time()]);
        pieces.push(Piece { origin: course.origin, scale: segment.scale, span, times, coefficients, terms });
    }

    /// Ends the trajectory with the state as it is now, which the next piece then takes over.
    pub fn jumped(&mut self, motion: &Motion) {
        if self.detail == Detail::Motion {
            let pieces = self.trajectory.pieces_mut();
            drop_trailing_point(pieces);
            pieces.push(Piece::point(motion.progress.time, motion.state()));
        }
    }

    #[inline]
    pub fn fired(&mut self, motion: &Motion, fired: Fired) {
        if self.detail >= Detail::Events {
            let entry = FiringEntry { event: fired.event, time: motion.time(), direction: fired.direction };
            self.trajectory.log.push(entry, &motion.before, motion.state());
            self.jumped(motion);
        }
    }

    /// Takes in a callback's edit to the latest firing.
    pub fn amend(&mut self, motion: &Motion) {
        if self.detail >= Detail::Events {
            self.trajectory.log.amend(motion.state());
            self.jumped(motion);
        }
    }

    pub fn changed(&mut self, change: ChangeEntry) {
        if self.detail >= Detail::Events {
            self.trajectory.log.push_change(change);
        }
    }
}

/// The first piece stays, as the state before anything that happens at the very start.
fn drop_trailing_point(pieces: &mut Vec<Piece>) {
    if pieces.len() > 1 {
        pieces.pop_if(|piece| piece.span[0] == piece.span[1]);
    }
}
