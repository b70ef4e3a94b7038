//! Gets the derivatives ready for a reader, at a hit or at the end of a run.
//!
//! Where something acts at that very time, and an input would move it, the reader's side of it is a toss-up. That leaves a
//! *gap*: there is no derivative just here, though there is one once the run has gone on.

use super::instant::agree;
use super::tracker::{Gap, Tracker};
use crate::events::{RunState, coincide};
use crate::lower::Equations;
use crate::numeric::Time;

/// Where the run has paused.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pause {
    /// At a hit that others may follow.
    Hit,
    /// At a stop or an accumulation, in a run that would otherwise go on `until` some time.
    Stop { until: f64 },
    /// At a time that is held still.
    End,
}

/// The columns that part something from the reader's time, and its name.
type Rival<'a> = (Vec<usize>, &'a str);

impl Tracker {
    pub(super) fn pause(&mut self, run: &RunState, pause: Pause) {
        if pause != Pause::Hit && self.instant.origin.is_some() {
            self.tangent.mode = self.programs.system.mode_of(&self.tangent.values);
            let code = self.code();
            self.check_order(&code);
        }
        let equations = self.equations();
        let mut rivals = self.rival_timings(&equations);
        if let Pause::Stop { until } = pause {
            rivals.extend(self.rivals_of_stop(&equations, run, until));
        }
        if pause != Pause::Hit && self.has_moved && self.instant.origin.is_none() {
            self.looking_at(self.tangent.clone(), self.instant.frame, |tracker| {
                for watch in 0..equations.watched.len() {
                    let edge = tracker.on_edge(watch, run);
                    rivals.extend(edge.map(|it| (tracker.columns(|at| it.is_moved[at]), equations.watch_name(watch))));
                }
            });
        }
        self.gap = rivals.iter().find(|rival| !rival.0.is_empty()).map(|&(_, name)| {
            let columns = self.columns(|column| rivals.iter().any(|it| it.0.contains(&column)));
            let cause = format!("`{name}` acts at this very time, and the least change puts it earlier or later");
            let loss = self.describe(&columns, "just here", name, &cause);
            Gap { columns, is_at_stop: matches!(pause, Pause::Stop { .. }), loss }
        });
    }

    /// The columns in which these shifts are not the reader's.
    fn parting(&self, shifts: &[f64]) -> Vec<usize> {
        let frame = &self.instant.timings[self.instant.frame];
        self.columns(|column| !agree(shifts[column], frame.shifts[column]))
    }

    /// The other events, impacts and switches of this instant that act.
    fn rival_timings<'a>(&mut self, equations: &'a Equations) -> Vec<Rival<'a>> {
        let (frame, mut rivals) = (self.instant.frame, Vec::new());
        for place in (0..self.instant.timings.len()).filter(|&place| place != frame) {
            let timing = &self.instant.timings[place];
            let switch = timing.crossing.map(|it| it.0).filter(|&watch| watch >= equations.switch_watch(0));
            let columns = if timing.acts || switch.is_some() { self.parting(&timing.shifts) } else { continue };
            if !columns.is_empty()
                && (timing.acts || switch.is_some_and(|watch| self.acts(watch) || self.slides(watch)))
            {
                let due = self.instant.due.iter().find(|due| due.1 == place);
                let event = due.map(|due| &*equations.names.events[due.0]);
                rivals.push((columns, event.or(switch.map(|watch| equations.watch_name(watch))).unwrap_or("t")));
            }
        }
        rivals
    }

    fn slides(&self, watch: usize) -> bool {
        self.equations().switch_of(watch).is_some_and(|switch| self.tangent.values.is_set(switch.sliding))
    }

    /// What a stop has only just come before: the end of a delay, or that of the run.
    fn rivals_of_stop<'a>(&self, equations: &'a Equations, run: &RunState, until: f64) -> Vec<Rival<'a>> {
        let is_now = |time: f64| coincide(Time::new(time), run.time);
        let mut rivals = Vec::new();
        for (&event, queue) in self.delays.iter().filter(|delay| self.event_acts(*delay.0)) {
            let ending = queue.iter().filter(|delay| is_now(delay.0));
            rivals.extend(ending.map(|delay| (self.parting(&delay.1), &*equations.names.events[event])));
        }
        rivals.extend(is_now(until).then(|| (self.parting(&self.instant.timings[0].shifts), "until")));
        rivals
    }
}
