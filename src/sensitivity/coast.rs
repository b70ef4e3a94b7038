//! Keeps up with the run's [quiet steps](crate::step::NextSeries).
//!
//! Such a step is smooth, and comes near no zero of a watch, so nothing in it can spoil a derivative. All that there is to
//! do is to open the flow's next step where its last one ends. The tangent is read only there, and is otherwise left behind.

use super::singular::has_dwindled;
use super::tracker::Tracker;
use crate::events::Run;
use crate::numeric::Time;

/// A flow that takes more steps than this for one of the run's does not coast, since a budget could not interrupt it.
const FEW_STEPS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pace {
    /// Each move needs a look.
    Watchful,
    /// The last move showed nothing to watch.
    Calm,
    /// The run has taken quiet steps since, and is ahead of the tangent.
    Coasting,
}

impl Tracker {
    /// After a move that has been looked at.
    pub(super) fn note_calm(&mut self, run: &Run) {
        let is_near_trouble = self.has_base_on_zero || self.has_bridged || !self.grazing.is_empty();
        if !is_near_trouble && self.approach.is_empty() && run.history.implicit_steps == 0 {
            self.pace = Pace::Calm;
        }
    }

    /// Whether the run may take a quiet step.
    pub fn can_coast(&self, run: &Run) -> bool {
        self.pace != Pace::Watchful && self.instant.origin.is_none() && self.effort.1 <= FEW_STEPS && !has_dwindled(run)
    }

    /// Has the flow cover a quiet step, which began at `origin`.
    pub fn coast(&mut self, run: &Run, origin: Time) {
        self.pace = Pace::Coasting;
        let (segment, mut time) = (run.segment(), origin);
        while let Some(flow) = &self.flow {
            // A flow that has just lost a column has no step yet, and begins where it failed.
            time = flow.end(run.way).unwrap_or(time);
            if run.way * run.time.since(time) <= 0.0 {
                return;
            }
            let values = self.tangent.values_mut();
            segment.write_state((time.since(origin) / segment.scale).max(0.0), values.state_mut());
            values.set_time(time.rounded());
            self.step(run, time);
            self.tangent.note_peaks();
            self.renew_flow();
        }
    }

    /// Must be called before anything but a quiet step is done with the run or with its derivatives.
    pub fn stop_coasting(&mut self, run: &Run) {
        if std::mem::replace(&mut self.pace, Pace::Watchful) == Pace::Coasting {
            self.draw_level(run);
        }
    }
}
