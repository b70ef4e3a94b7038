//! The log of events among bodies.

use std::sync::Arc;

use super::BodyHit;
use crate::model::{EventKey, Names, known};
use crate::record::{NOT_RECORDED, assert_times};

/// Every event, impact and collision of a run of bodies, in order.
#[derive(Clone, Debug)]
pub struct BodyLog {
    names: Arc<Names>,
    hits: Vec<BodyHit>,
    pub(super) is_kept: bool,
}

impl BodyLog {
    pub(super) fn new(names: Arc<Names>) -> Self {
        Self { names, hits: Vec::new(), is_kept: false }
    }

    #[inline]
    pub(super) fn note(&mut self, hit: &BodyHit) {
        if self.is_kept {
            self.hits.push(hit.clone());
        }
    }

    /// The number of hits.
    pub fn len(&self) -> usize {
        self.hits.len()
    }

    /// Whether nothing has fired.
    pub fn is_empty(&self) -> bool {
        self.hits.is_empty()
    }

    /// Every hit, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &BodyHit> + ExactSizeIterator {
        self.hits.iter()
    }

    /// The times at which one event fired, for any body.
    ///
    /// # Panics
    /// If the group has no such event, or events were not being recorded.
    #[track_caller]
    pub fn times(&self, event: impl EventKey) -> Vec<f64> {
        assert!(self.is_kept, "{NOT_RECORDED}");
        let event = known(event.event_index(&self.names));
        self.iter().filter(|hit| hit.event().index == event).map(BodyHit::time).collect()
    }

    /// Asserts that an event fired at exactly these times, each within `tolerance`. For tests.
    ///
    /// # Panics
    /// If it did not, with a table of the firings that differ.
    #[track_caller]
    pub fn assert_fired(&self, event: impl EventKey, expected: impl IntoIterator<Item = f64>, tolerance: f64) {
        let name = &self.names.events[known(event.event_index(&self.names))];
        assert_times(name, &self.times(event), &Vec::from_iter(expected), tolerance);
    }
}
