//! The insides of a hit and of a log, for models and for bodies.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::assertion::{NOT_RECORDED, assert_order, assert_times};
use crate::model::{Direction, EventKey, Names, known};

/// One firing of an event, or one impact.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FiringEntry {
    pub event: usize,
    pub time: f64,
    pub direction: Option<Direction>,
    /// Version 1 of the log has none.
    #[serde(default)]
    pub impulse: Option<Impulse>,
}

/// What a surface did in an impact.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Impulse {
    /// The multiplier of the gradient of the gap as written. If the gap is a distance, it is the change of momentum.
    pub normal: f64,
    /// The multiplier of the slip's gradient in the velocities, and 0 on a smooth surface. The default slip is as steep as
    /// the gap, and is positive where the surface is on the body's right.
    pub friction: f64,
}

/// What a log keeps for one firing.
pub(crate) trait Logged {
    fn entry(&self) -> FiringEntry;
}

impl Logged for FiringEntry {
    fn entry(&self) -> Self {
        *self
    }
}

/// Firings in order, each as an `E` that may hold more.
#[derive(Clone, Debug)]
pub(crate) struct Firings<E> {
    pub names: Arc<Names>,
    pub entries: Vec<E>,
    /// Whether recording has been asked for.
    pub is_kept: bool,
}

impl<E: Logged> Firings<E> {
    pub fn new(names: Arc<Names>) -> Self {
        Self { names, entries: Vec::new(), is_kept: false }
    }

    #[track_caller]
    pub fn times(&self, event: impl EventKey) -> Vec<f64> {
        assert!(self.is_kept, "{NOT_RECORDED}");
        let event = known(event.event_index(&self.names));
        self.entries.iter().map(E::entry).filter(|entry| entry.event == event).map(|entry| entry.time).collect()
    }

    #[track_caller]
    pub fn assert_fired(&self, event: impl EventKey, expected: impl IntoIterator<Item = f64>, tolerance: f64) {
        let name = &self.names.events[known(event.event_index(&self.names))];
        assert_times(name, &self.times(event), &Vec::from_iter(expected), tolerance);
    }

    #[track_caller]
    pub fn assert_order(&self, events: impl IntoIterator<Item = impl EventKey>) {
        assert!(self.is_kept, "{NOT_RECORDED}");
        let (mut expected, mut is_named) = (Vec::new(), vec![false; self.names.events.len()]);
        for event in events {
            let event = known(event.event_index(&self.names));
            expected.push(&*self.names.events[event]);
            is_named[event] = true;
        }
        let actual = self.entries.iter().map(E::entry).filter(|entry| is_named[entry.event]);
        assert_order(&Vec::from_iter(actual.map(|entry| (&*self.names.events[entry.event], entry.time))), &expected);
    }
}
