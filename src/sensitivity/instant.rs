//! What has happened at the present instant, as far as derivatives care.

use super::programs::{Formula, Programs};
use super::tangent::Tangent;
use crate::lower::Regime;

/// When a trigger happens, as the inputs change.
#[derive(Clone, Debug)]
pub(super) struct Timing {
    /// The derivative of its time in each column.
    pub shifts: Vec<f64>,
    /// The watch that has crossed, and how far from zero that was.
    pub crossing: Option<(usize, f64)>,
    /// Whether it sets off an impact, or an event that assigns or stops.
    pub acts: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    /// An event fires, or a surface makes its assignments.
    Assign(usize),
    /// An event stops the run, or begins its delay. That changes no value, but it must happen in every order.
    Decide(usize),
    Bounce {
        surface: usize,
        regime: Regime,
        is_backward: bool,
    },
    /// A slot of the mode takes a value. It `follows` from an earlier jump, or else has a crossing of its own.
    Mode {
        slot: usize,
        value: f64,
        follows: bool,
    },
    /// A callback sets a state, in a way that cannot be repeated.
    Edit(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Jump {
    pub timing: usize,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub(super) struct Instant {
    /// The first is that of a time held still.
    pub timings: Vec<Timing>,
    /// The events and surfaces that are due, each with its timing.
    pub due: Vec<(usize, usize)>,
    /// The gaps that close after a hop within rounding error. They have no timing of their own.
    pub sinking: Vec<usize>,
    pub jumps: Vec<Jump>,
    /// The timing of the latest jump, which whatever follows from that shares.
    pub cause: usize,
    /// The timing that a reader sees the derivatives in: that of the latest hit.
    pub frame: usize,
    /// The tangent before the first jump that changed it.
    pub origin: Option<Box<Tangent>>,
}

impl Instant {
    pub fn new(columns: usize) -> Self {
        let timings = vec![Timing { shifts: vec![0.0; columns], crossing: None, acts: false }];
        Self { timings, due: Vec::new(), sinking: Vec::new(), jumps: Vec::new(), cause: 0, frame: 0, origin: None }
    }

    pub fn clear(&mut self) {
        self.timings.truncate(1);
        self.due.clear();
        self.sinking.clear();
        self.jumps.clear();
        (self.cause, self.frame, self.origin, self.timings[0].acts) = (0, 0, None, false);
    }

    /// Returns the place of the new timing.
    pub fn add(&mut self, shifts: Vec<f64>, crossing: Option<(usize, f64)>) -> usize {
        self.timings.push(Timing { shifts, crossing, acts: false });
        self.timings.len() - 1
    }

    pub fn timing_of_watch(&self, watch: usize) -> Option<usize> {
        self.timings.iter().rposition(|timing| timing.crossing.is_some_and(|it| it.0 == watch))
    }

    pub fn has_crossed(&self, watch: usize) -> bool {
        self.timing_of_watch(watch).is_some() || self.sinking.contains(&watch)
    }

    pub fn timing_of_event(&self, event: usize) -> Option<usize> {
        self.due.iter().rfind(|due| due.0 == event).map(|due| due.1)
    }
}

impl Change {
    /// The slots that it writes.
    pub fn slots<'a>(&'a self, programs: &'a Programs) -> &'a [usize] {
        match self {
            Self::Assign(event) => &programs.system.equations.rules[*event].assigned,
            Self::Decide(_) => &[],
            Self::Bounce { surface, .. } => &programs.system.equations.surfaces[*surface].velocity,
            Self::Mode { slot, .. } | Self::Edit(slot) => std::slice::from_ref(slot),
        }
    }

    /// Makes the change to a tangent, which must be at its timing.
    pub fn make(self, tangent: &mut Tangent, programs: &mut Programs) {
        let formula = match self {
            Self::Assign(event) => Formula::Assignments(event),
            Self::Bounce { surface, regime, is_backward } => Formula::Bounce { surface, regime, is_backward },
            Self::Decide(_) => return,
            Self::Mode { slot, value, .. } => return tangent.values_mut().all_mut()[slot] = value,
            Self::Edit(state) => return tangent.set_total(state, std::iter::repeat(f64::NAN)),
        };
        let program = programs.get(formula);
        tangent.assign(self.slots(programs), &program);
    }
}

/// Whether two shifts are the same, but for the errors of the method.
pub(super) fn agree(a: f64, b: f64) -> bool {
    (a - b).abs() <= super::tangent::NOISE * a.abs().max(b.abs())
}
