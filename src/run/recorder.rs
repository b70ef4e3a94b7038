//! Writes what the engine does into a trajectory and its log.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::description::Description;
use super::outputs::Outputs;
use crate::error::Error;
use crate::events::{Fired, Run};
use crate::model::Names;
use crate::record::{ChangeEntry, Piece, Readout, Sensitivity, Trajectory};
use crate::sensitivity::Tracker;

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
    outputs: Option<Box<Outputs>>,
}

impl Recorder {
    pub fn new(names: Arc<Names>, outputs: Option<Outputs>) -> Self {
        Self { detail: Detail::Nothing, trajectory: Trajectory::new(names), outputs: outputs.map(Box::new) }
    }

    /// The value of every output now.
    pub fn outputs(&self, run: &Run) -> Vec<f64> {
        self.outputs
            .as_ref()
            .map_or(Vec::new(), |outputs| outputs.readout(run).values(run.values.state(), run.values.time()))
    }

    /// The derivatives now, with those of the outputs. Without a tracker, they are by nothing.
    pub fn sensitivity(&self, tracker: Option<&Tracker>, run: &Run) -> Sensitivity {
        let (log, state) = (&self.trajectory.log, run.values.state());
        let nothing = || Sensitivity::new(&log.firings.names, &log.inputs, Vec::new(), DMatrix::zeros(state.len(), 0));
        let readout = self.outputs.as_ref().map(|outputs| outputs.readout(run));
        tracker.map_or_else(nothing, Tracker::sensitivity).with_outputs(readout.as_ref(), state, run.values.time())
    }

    fn readout(&mut self, run: &Run) -> Option<Arc<Readout>> {
        let last = self.trajectory.pieces_mut().last().and_then(|piece| piece.readout.as_ref());
        let readout = self.outputs.as_ref()?.readout(run);
        Some(last.filter(|last| ***last == readout).map_or_else(|| readout.into(), Arc::clone))
    }

    /// Takes the formulas of the contact forces from the system's current mode.
    #[inline]
    pub fn follow_mode(&mut self, system: &impl Description) {
        if let (Some(outputs), Some(forces)) = (&mut self.outputs, system.forces())
            && outputs.forces.as_ref().is_none_or(|known| !Arc::ptr_eq(&known.0, &forces.0))
        {
            outputs.forces = Some(forces.clone());
        }
    }

    /// Forgets everything, and begins again from where the run is.
    pub fn restart(&mut self, run: &Run) {
        self.trajectory.log.clear();
        self.trajectory.failure = None;
        self.restart_motion(run);
    }

    /// An error without a time is a refusal to begin, and no failure of the run.
    #[inline]
    pub fn note_ending(&mut self, error: Option<&Error>) {
        if error.is_none_or(|error| error.time().is_some()) {
            self.trajectory.failure = error.cloned();
        }
    }

    pub fn restart_motion(&mut self, run: &Run) {
        self.trajectory.pieces_mut().clear();
        self.trajectory.tangents.clear();
        self.jumped(run);
    }

    #[inline]
    pub fn moved(&mut self, run: &Run, from_offset: f64, from_time: f64) {
        if self.detail == Detail::Motion {
            self.add_piece(run, from_offset, from_time);
        }
    }

    fn add_piece(&mut self, run: &Run, from_offset: f64, from_time: f64) {
        let Some(open) = run.open else { return };
        let is_log_empty = self.trajectory.log.is_empty();
        let (readout, segment, pieces) = (self.readout(run), run.segment(), self.trajectory.pieces_mut());
        drop_trailing_point(pieces);
        let (span, times) = ([from_offset, open.offset], [from_time, run.time.rounded()]);
        let piece = Piece { readout, ..Piece::of(segment, open.origin, span, times, 0, run.values.state()) };
        // The start was noted before the run had found its contacts, and so without their forces.
        if let [start] = &mut pieces[..]
            && start.span[0] == start.span[1]
            && is_log_empty
            && (0..run.values.state().len()).all(|state| start.value_at(state, 0.0) == piece.value_at(state, 0.0))
        {
            start.readout.clone_from(&piece.readout);
        }
        pieces.push(piece);
    }

    /// Ends the trajectory with the state as it is now, which the next piece then takes over.
    pub fn jumped(&mut self, run: &Run) {
        if self.detail == Detail::Motion {
            let (readout, pieces) = (self.readout(run), self.trajectory.pieces_mut());
            drop_trailing_point(pieces);
            pieces.push(Piece::point(run.time, run.values.state(), readout));
        }
    }

    #[inline]
    pub fn fired(&mut self, run: &Run, before: &[f64], fired: Fired) {
        if self.detail >= Detail::Events {
            self.trajectory.log.push(fired.entry(run.time.rounded()), before, run.values.state());
            self.jumped(run);
        }
    }

    /// Takes in a callback's edit to the latest firing.
    pub fn amend(&mut self, run: &Run) {
        if self.detail >= Detail::Events {
            self.trajectory.log.amend(run.values.state());
            self.jumped(run);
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
