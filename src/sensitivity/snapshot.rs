//! All that the derivatives of a run depend on, in the terms of the model as it was written.

use super::instant::{Change, Jump};
use super::tracker::{Loss, Tracker};

/// Each list of numbers has one for each input, and NaN for a derivative that does not exist.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    /// For each state, its total derivatives, which follow the time of the latest jump.
    pub states: Vec<Vec<f64>>,
    pub peaks: Vec<Vec<f64>>,
    /// The derivatives of that time, if the run has jumped at this instant.
    pub jump: Option<Vec<f64>>,
    /// Those of the time of the latest hit, if the run is at one.
    pub hit: Option<Vec<f64>>,
    /// The events and surfaces that are due at this instant, with the derivatives of their times.
    pub due: Vec<(usize, Vec<f64>)>,
    /// Likewise those whose delays are running, with the time at which each ends.
    pub delays: Vec<(usize, f64, Vec<f64>)>,
    pub has_unknown_schedule: bool,
    pub has_moved: bool,
    pub losses: Vec<Loss>,
}

impl Tracker {
    pub fn snapshot(&self) -> Snapshot {
        let mut own = self.clone();
        own.conclude_edits();
        let Self { tangent, instant, delays, losses, .. } = own;
        let shifts = |timing: usize| instant.timings[timing].shifts.clone();
        let totals = |state: usize| (0..tangent.inputs.len()).map(|column| tangent.total(state, column)).collect();
        let delays = delays.into_iter().flat_map(|(event, queue)| queue.into_iter().map(move |it| (event, it.0, it.1)));
        let mut delays = Vec::from_iter(delays);
        delays.sort_by_key(|delay| delay.0);
        Snapshot {
            states: (0..tangent.carried.len()).map(totals).collect(),
            peaks: tangent.peaks.row_iter().map(|row| row.iter().copied().collect()).collect(),
            jump: instant.origin.is_some().then(|| tangent.shifts.clone()),
            hit: (instant.frame > 0).then(|| shifts(instant.frame)),
            due: instant.due.iter().map(|&(event, timing)| (event, shifts(timing))).collect(),
            delays,
            has_unknown_schedule: self.has_unknown_schedule,
            has_moved: self.has_moved,
            losses,
        }
    }

    /// Takes up a snapshot, in a tracker that has just been [restarted](Self::restarted) at its values.
    pub fn take_up(&mut self, snapshot: Snapshot) {
        let Snapshot { states, peaks, jump, hit, due, delays, has_unknown_schedule, has_moved, losses } = snapshot;
        (self.has_unknown_schedule, self.has_moved, self.losses) = (has_unknown_schedule, has_moved, losses);
        // The first step will tell.
        self.has_base_on_zero = has_moved;
        if let Some(shifts) = jump {
            let timing = self.instant.add(shifts.clone(), None);
            // What has happened so far cannot be played through again in another order.
            self.instant.jumps.push(Jump { timing, change: Change::Edit(0) });
            (self.instant.cause, self.instant.timings[timing].acts) = (timing, true);
            self.tangent.shifts = shifts;
        }
        for (state, (totals, peaks)) in states.into_iter().zip(peaks).enumerate() {
            self.tangent.set_total(state, totals);
            self.tangent.peaks.row_mut(state).copy_from_slice(&peaks);
        }
        self.instant.origin = (!self.instant.jumps.is_empty()).then(|| self.tangent.clone().into());
        self.is_lost =
            self.tangent.states.column_iter().map(|column| column.iter().any(|it| !it.is_finite())).collect();
        hit.iter().for_each(|shifts| self.last_shifts.clone_from(shifts));
        self.instant.frame = hit.map_or(0, |shifts| self.instant.add(shifts, None));
        self.instant.due = due.into_iter().map(|(event, shifts)| (event, self.instant.add(shifts, None))).collect();
        delays
            .into_iter()
            .for_each(|(event, end, shifts)| self.delays.entry(event).or_default().push_back((end, shifts)));
    }
}
