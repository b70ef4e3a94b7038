//! The log of events, and apart from them of switches and changes of contact.

use std::borrow::Cow;
use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::assertion::NOT_RECORDED;
use super::firings::{FiringEntry, Firings, Impulse};
use super::sensitivity::column;
use crate::destination::{csv_text, write_csv};
use crate::error::{Error, Result};
use crate::model::{Direction, EventId, EventKey, InputKey, Names, StateKey, known};
use crate::numeric::ulp;
use crate::store::{self, Stored};

/// Every event and impact of a run, in order, with the state before and after it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "StoredLog<'_>")]
pub struct EventLog {
    pub(crate) firings: Firings<FiringEntry>,
    /// For each firing, the state before and then the state after.
    states: Vec<f64>,
    changes: Vec<ChangeEntry>,
    /// The slots of what the run is differentiated by.
    pub(crate) inputs: Arc<[usize]>,
    /// For each firing, the derivative of its time by each of those.
    pub(crate) shifts: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ChangeEntry {
    pub kind: ChangeKind,
    pub subject: Subject,
    pub time: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Subject {
    Switch(usize),
    /// By its index among the events.
    Surface(usize),
}

impl Subject {
    pub(crate) fn name(self, names: &Names) -> Option<&String> {
        match self {
            Self::Switch(index) => names.switches.get(index),
            Self::Surface(index) => names.events.get(index),
        }
    }
}

/// One firing of an event, or one impact.
#[derive(Clone, Copy)]
pub struct Firing<'a> {
    entry: FiringEntry,
    names: &'a Names,
    states: &'a [f64],
    inputs: &'a [usize],
    shifts: &'a [f64],
}

impl<'a> Firing<'a> {
    /// The event or surface.
    pub fn event(&self) -> EventId {
        self.names.event_id(self.entry.event)
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        &self.names.events[self.entry.event]
    }

    /// The time of the firing.
    pub fn time(&self) -> f64 {
        self.entry.time
    }

    /// The way the event function crossed zero. A timer or a condition has none.
    pub fn direction(&self) -> Option<Direction> {
        self.entry.direction
    }

    /// The impulse of an impact. An event has none, and nor has an impact that stopped the run before its bounce.
    pub fn impulse(&self) -> Option<Impulse> {
        self.entry.impulse
    }

    /// The derivative of its time by an [input](crate::Integrator::differentiate_by), or NaN if there is none.
    ///
    /// # Panics
    /// If the run is not differentiated by that.
    #[track_caller]
    pub fn time_sensitivity(&self, by: impl InputKey) -> f64 {
        self.shifts[column(self.names, self.inputs, by)]
    }

    /// One state just before.
    ///
    /// # Panics
    /// If the system has no such state.
    #[track_caller]
    pub fn before(&self, state: impl StateKey) -> f64 {
        self.state_before()[known(state.state_index(self.names))]
    }

    /// One state just after, with any edit by a callback.
    ///
    /// # Panics
    /// If the system has no such state.
    #[track_caller]
    pub fn after(&self, state: impl StateKey) -> f64 {
        self.state_after()[known(state.state_index(self.names))]
    }

    /// Every state just before.
    pub fn state_before(&self) -> &'a [f64] {
        &self.states[..self.states.len() / 2]
    }

    /// Every state just after.
    pub fn state_after(&self) -> &'a [f64] {
        &self.states[self.states.len() / 2..]
    }
}

impl fmt::Debug for Firing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at t = {:?}: {:?} -> {:?}", self.name(), self.time(), self.state_before(), self.state_after())
    }
}

/// How the equations of motion changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// A switch went to its other branch.
    Switched,
    /// The motion began to slide along a switch.
    SlidingBegan,
    /// The motion left the switch that it slid along.
    SlidingEnded,
    /// A body came to rest on a surface.
    ContactBegan,
    /// A body left the surface that it rested on.
    ContactEnded,
    /// A body that rests on a rough surface began to stick to it, or to roll.
    StickBegan,
    /// A body that rests on a rough surface began to slip along it.
    SlipBegan,
}

/// A switch or a change of contact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change<'a> {
    kind: ChangeKind,
    name: &'a str,
    time: f64,
}

impl<'a> Change<'a> {
    pub(crate) fn new(entry: ChangeEntry, names: &'a Names) -> Self {
        Self { kind: entry.kind, name: entry.subject.name(names).map_or("", String::as_str), time: entry.time }
    }

    /// What changed.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// The surface's name, or the switch's function as text.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The time of the change.
    pub fn time(&self) -> f64 {
        self.time
    }
}

impl EventLog {
    pub(crate) fn new(names: Arc<Names>) -> Self {
        let (states, changes, inputs, shifts) = Default::default();
        Self { firings: Firings::new(names), states, changes, inputs, shifts }
    }

    pub(crate) fn clear(&mut self) {
        self.firings.entries.clear();
        self.states.clear();
        self.changes.clear();
        self.shifts.clear();
    }

    pub(crate) fn push(&mut self, entry: FiringEntry, before: &[f64], after: &[f64]) {
        self.firings.entries.push(entry);
        self.states.extend_from_slice(before);
        self.states.extend_from_slice(after);
    }

    /// Replaces the state after the latest firing.
    pub(crate) fn amend(&mut self, after: &[f64]) {
        if let Some(first) = self.states.len().checked_sub(after.len()) {
            self.states[first..].copy_from_slice(after);
        }
    }

    /// Takes back the derivative of the time by one input, for the latest firings, which were at this time.
    pub(crate) fn retract(&mut self, time: f64, column: usize) {
        let firings = self.firings.entries.iter().rev().zip(self.shifts.rchunks_mut(self.inputs.len()));
        firings
            .take_while(|(entry, _)| (entry.time - time).abs() <= 4.0 * ulp(time))
            .for_each(|(_, shifts)| shifts[column] = f64::NAN);
    }

    pub(crate) fn push_change(&mut self, entry: ChangeEntry) {
        self.changes.push(entry);
    }

    pub(crate) fn check_kept(&self) -> Result<()> {
        self.firings.is_kept.then_some(()).ok_or_else(|| Error::invalid(NOT_RECORDED))
    }

    /// The number of firings.
    pub fn len(&self) -> usize {
        self.firings.entries.len()
    }

    /// Whether nothing has fired.
    pub fn is_empty(&self) -> bool {
        self.firings.entries.is_empty()
    }

    /// The names of the states, in the order of [`Firing::state_before`] and [`Firing::state_after`].
    pub fn state_names(&self) -> &[String] {
        &self.firings.names.states
    }

    /// Every firing, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Firing<'_>> + ExactSizeIterator {
        let width = 2 * self.firings.names.states.len();
        self.firings.entries.iter().enumerate().map(move |(index, &entry)| Firing {
            entry,
            names: &self.firings.names,
            states: &self.states[index * width..][..width],
            inputs: &self.inputs,
            shifts: &self.shifts[index * self.inputs.len()..][..self.inputs.len()],
        })
    }

    /// Every switch and change of contact, in order.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = Change<'_>> + ExactSizeIterator {
        self.changes.iter().map(|&entry| Change::new(entry, &self.firings.names))
    }

    /// The times at which one event fired.
    ///
    /// # Panics
    /// If the system has no such event, or events were not being recorded.
    #[track_caller]
    pub fn times(&self, event: impl EventKey) -> Vec<f64> {
        self.firings.times(event)
    }

    /// Asserts that an event fired at exactly these times, each within `tolerance`. For tests.
    ///
    /// # Panics
    /// If it did not, with a table of the firings that differ.
    #[track_caller]
    pub fn assert_fired(&self, event: impl EventKey, expected: impl IntoIterator<Item = f64>, tolerance: f64) {
        self.firings.assert_fired(event, expected, tolerance);
    }

    /// Asserts that the events which are named fired in exactly this order. Others do not count. For tests.
    ///
    /// # Panics
    /// If they did not, with the first firing that differs.
    #[track_caller]
    pub fn assert_order(&self, events: impl IntoIterator<Item = impl EventKey>) {
        self.firings.assert_order(events);
    }

    /// Asserts that an event did not fire. For tests.
    ///
    /// # Panics
    /// If it did, with its first times.
    #[track_caller]
    pub fn assert_never_fired(&self, event: impl EventKey) {
        self.firings.assert_fired(event, [], 0.0);
    }

    /// Writes one row for each firing: `t`, `event`, `direction`, the states before, the states after, and if the model
    /// has friction or a mechanism that strikes a surface, `normal_impulse` and `friction_impulse`.
    pub fn save_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check_kept()?;
        store::write_atomically(path.as_ref(), |out| self.write_csv(out, true))
    }

    /// Writes the same to a stream. Without the header, it goes on from the rows of a log that has since been
    /// [cleared](crate::Integrator::clear_records).
    pub fn write_csv(&self, mut out: impl io::Write, with_header: bool) -> io::Result<()> {
        self.check_kept().map_err(io::Error::other)?;
        let Names { states, surfaces, has_complex_impacts, .. } = &*self.firings.names;
        // A log that was loaded knows of friction only by its impacts.
        let has_impulses = *has_complex_impacts && !surfaces.is_empty()
            || self.iter().any(|firing| firing.impulse().is_some_and(|it| it.friction != 0.0));
        let impulses = if has_impulses { 2 } else { 0 };
        write_csv(&mut out, |csv| {
            if with_header {
                let [before, after] = ["before", "after"]
                    .map(|side| Vec::from_iter(states.iter().map(|it| csv_text(&format!("{it}_{side}")))));
                csv.serialize((
                    ["t", "event", "direction"],
                    before,
                    after,
                    &["normal_impulse", "friction_impulse"][..impulses],
                ))?;
            }
            self.iter().try_for_each(|firing| {
                let impulse = firing.impulse().map_or([None; 2], |it| [Some(it.normal), Some(it.friction)]);
                csv.serialize((
                    firing.time(),
                    csv_text(firing.name()),
                    firing.direction(),
                    firing.states,
                    &impulse[..impulses],
                ))
            })
        })
    }

    /// Writes the log as versioned JSON. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check_kept()?;
        store::save(self, path.as_ref())
    }

    /// Reads a log that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        store::load(path.as_ref())
    }
}

impl Stored for EventLog {
    const FORMAT: &'static str = "carom event log";
    const VERSION: u32 = 2;
}

/// The stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename = "EventLog")]
struct StoredLog<'a> {
    names: Arc<Names>,
    firings: Cow<'a, [FiringEntry]>,
    states: Cow<'a, [f64]>,
    changes: Cow<'a, [ChangeEntry]>,
    /// By their names. Version 1 has neither these nor the shifts.
    #[serde(default)]
    inputs: Vec<String>,
    #[serde(default)]
    shifts: Vec<Option<f64>>,
}

impl Serialize for EventLog {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (names, firings) = (Arc::clone(&self.firings.names), Cow::from(&self.firings.entries));
        let inputs = self.inputs.iter().map(|&slot| names.of_slot(slot).to_owned()).collect();
        let shifts = self.shifts.iter().map(|&shift| shift.is_finite().then_some(shift)).collect();
        StoredLog { names, firings, states: Cow::from(&self.states), changes: Cow::from(&self.changes), inputs, shifts }
            .serialize(serializer)
    }
}

impl TryFrom<StoredLog<'_>> for EventLog {
    type Error = &'static str;

    fn try_from(
        StoredLog { names, firings, states, changes, inputs, shifts }: StoredLog<'_>,
    ) -> Result<Self, Self::Error> {
        const MISMATCH: &str = "the log does not match its own names";
        let is_whole = states.len() == 2 * names.states.len() * firings.len()
            && shifts.len() == inputs.len() * firings.len()
            && firings.iter().all(|entry| entry.event < names.events.len())
            && changes.iter().all(|entry| entry.subject.name(&names).is_some());
        let inputs = inputs.iter().map(|name| name.slot(&names).or(Err(MISMATCH))).collect::<Result<_, _>>()?;
        let shifts = shifts.into_iter().map(|shift| shift.unwrap_or(f64::NAN)).collect();
        let firings = Firings { names, entries: firings.into_owned(), is_kept: true };
        let log = Self { firings, states: states.into_owned(), changes: changes.into_owned(), inputs, shifts };
        is_whole.then_some(log).ok_or(MISMATCH)
    }
}
