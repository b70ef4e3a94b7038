//! The log of events among bodies.

use super::BodyHit;
use crate::model::EventKey;
use crate::record::Firings;

/// Every event, impact and collision of a run of bodies, in order.
#[derive(Clone, Debug)]
pub struct BodyLog(pub(super) Firings<BodyHit>);

impl BodyLog {
    /// The number of hits.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether nothing has fired.
    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    /// Every hit, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &BodyHit> + ExactSizeIterator {
        self.0.entries.iter()
    }

    /// The times at which one event fired, for any body.
    ///
    /// # Panics
    /// If the group has no such event, or events were not being recorded.
    #[track_caller]
    pub fn times(&self, event: impl EventKey) -> Vec<f64> {
        self.0.times(event)
    }

    /// Asserts that an event fired at exactly these times, each within `tolerance`. For tests.
    ///
    /// # Panics
    /// If it did not, with a table of the firings that differ.
    #[track_caller]
    pub fn assert_fired(&self, event: impl EventKey, expected: impl IntoIterator<Item = f64>, tolerance: f64) {
        self.0.assert_fired(event, expected, tolerance);
    }

    /// Asserts that the events which are named fired in exactly this order. Others do not count. For tests.
    ///
    /// # Panics
    /// If they did not, with the first firing that differs.
    #[track_caller]
    pub fn assert_order(&self, events: impl IntoIterator<Item = impl EventKey>) {
        self.0.assert_order(events);
    }

    /// Asserts that an event did not fire. For tests.
    ///
    /// # Panics
    /// If it did, with its first times.
    #[track_caller]
    pub fn assert_never_fired(&self, event: impl EventKey) {
        self.0.assert_fired(event, [], 0.0);
    }
}
