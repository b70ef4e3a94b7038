//! Version 2 of the stored format. Changing anything here changes that format, and that of bodies, which
//! holds a [`Run`] for each island.
//!
//! States, params, events, surfaces and timers are listed in the order in which the user declared them. A switch is
//! declared by nobody, and is known by the text of its function. The open step is not stored, but only what it takes to
//! propose it again, so the format need not know any method's working data.

use serde::{Deserialize, Serialize};

use crate::model::{Direction, Method};
use crate::record::ChangeKind;

/// The nearest `f64`, and what remains.
pub(super) type Time = [f64; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Saved {
    pub model: Identity,
    pub run: Run,
}

/// What a checkpoint knows its own model by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(super) states: Vec<String>,
    pub(super) params: Vec<String>,
    pub(super) events: Vec<String>,
    /// In hexadecimal, since many readers of JSON round large integers.
    pub(super) fingerprint: String,
    /// For closures, the rates at the saved state. None where one was not finite.
    pub(super) sampled_rates: Vec<Option<f64>>,
    pub(super) stepping: Stepping,
}

/// The settings that shape the steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stepping {
    /// For `auto`, the explicit method. Either can go on with the other's run.
    pub method: Method,
    pub tolerance: f64,
    /// Version 1 has the same record, without this.
    #[serde(default)]
    pub absolute_tolerance: f64,
    pub max_step: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    pub start: Time,
    pub time: Time,
    /// 1 forward, -1 backward, and 0 before the first step.
    pub way: i8,
    pub point: Both<Point>,
    pub surfaces: Vec<Surface>,
    /// One for each surface with friction.
    pub grips: Vec<Grip>,
    /// The events that fire at a zero.
    pub crossings: Vec<Watch>,
    pub switches: Vec<Switch>,
    /// When each event that is a timer is next due.
    pub timers: Vec<Option<Time>>,
    /// The params that those times were computed from.
    pub timer_params: Vec<f64>,
    /// The delays and the scheduled events, in order of time.
    pub appointments: Vec<Appointment>,
    /// None if the model has no `becomes`.
    pub conditions: Option<Conditions>,
    /// All events and surfaces.
    pub events: Vec<Event>,
    pub jump: Jump,
    pub open_step: Option<OpenStep>,
    pub history: StepHistory,
    /// The largest size of each state in an implicit step. Empty if there was none.
    pub peaks: Vec<f64>,
    pub steps: u64,
    pub steps_since_set: u32,
    pub pending: Pending,
    pub progress: Progress,
    pub warnings: Vec<Warning>,
    /// None unless the run is differentiated.
    pub derivatives: Option<Derivatives>,
}

/// One for each input. None where a derivative does not exist.
pub(super) type Numbers = Vec<Option<f64>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Derivatives {
    /// The params and states that they are by.
    pub inputs: Vec<String>,
    /// For each state. They follow the time of the `jump`.
    pub states: Vec<Numbers>,
    /// The largest size that each has had.
    pub peaks: Vec<Numbers>,
    /// Those of the time of the latest jump, if the run has made one at this instant.
    pub jump: Option<Numbers>,
    /// Likewise of the latest hit.
    pub hit: Option<Numbers>,
    /// Likewise of each event and surface that is due here.
    pub due: Vec<(usize, Numbers)>,
    pub delays: Vec<Delay>,
    /// Whether an event has been scheduled since the run began.
    pub has_unknown_schedule: bool,
    pub has_moved: bool,
    pub warnings: Vec<Missing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Delay {
    pub event: usize,
    pub end: f64,
    /// The derivatives of that time.
    pub shifts: Numbers,
}

/// The warning of a derivative that does not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Missing {
    pub time: f64,
    pub name: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Appointment {
    pub time: Time,
    pub event: usize,
    /// Whether it ends a delay. Otherwise it triggers the event.
    pub is_delay: bool,
    pub direction: Option<Direction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Conditions {
    /// Whether each holds at the `instant`, and whether after it.
    pub truths: Vec<[bool; 2]>,
    pub instant: Time,
    /// The switches that were crossed then, by their places in this checkpoint's list.
    pub arrivals: Vec<usize>,
    pub has_new_arrival: bool,
    pub review: Review,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Review {
    Done,
    OnceSettled,
    AtOnce,
    AtTurn,
    AtStart,
}

/// The last instant at which rounds were counted, and in how many of them each event was.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cascade {
    pub instant: Time,
    pub rounds: Vec<(usize, u32)>,
}

/// Something as it is now, and as it was at the start of the open step or, between steps, before the latest jumps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Both<T> {
    pub now: T,
    pub anchor: T,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Point {
    pub time: f64,
    pub states: Vec<f64>,
    pub params: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Surface {
    pub rests: Both<bool>,
    pub watch: Watch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Grip {
    /// 0 if it slips or is open, 1 if it sticks, and 2 if other contacts hold it.
    pub kind: Both<i8>,
    /// The sign of the slip that friction opposes, or 0.
    pub side: Both<i8>,
    /// 1 if the log last said that it sticks, -1 if that it slips, and otherwise 0.
    pub logged: Both<i8>,
    pub watch: Watch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Switch {
    pub function: String,
    pub side: Both<i8>,
    pub slides: Both<bool>,
    pub watch: Watch,
    pub floor: Option<Floor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Floor {
    /// For a table, the number of a knot.
    pub whole_number: Both<f64>,
    pub range: Watch,
}

/// What is remembered of a function whose zeros matter.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Watch {
    pub sign: i8,
    pub is_clear: bool,
    pub recoil: Recoil,
    pub carried_error: f64,
    pub coarsest_error: f64,
    pub arrival_rate: f64,
    pub last_fired: Option<Time>,
    pub repeats: u32,
    pub trend: Option<Trend>,
    /// Whether the run has ended at its accumulation.
    pub is_zeno: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Recoil {
    None,
    Reversed,
    Halted,
    Placed,
    Rebounding,
}

/// Intervals between firings, as base-2 logarithms.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Trend {
    pub pause: i16,
    pub longest: i16,
    pub shortest: i16,
    pub records: u8,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Warning {
    pub time: f64,
    pub event: usize,
    /// The event that jumped over this one. Without it, this one was passed through.
    pub jumped_over_by: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Event {
    pub count: u64,
    pub cooling_until: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Jump {
    None,
    Mode,
    Set,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OpenStep {
    pub origin: Time,
    pub history_before: StepHistory,
    pub jump_before: Jump,
    pub room: Option<f64>,
    pub has_interior: bool,
    pub offset: f64,
    pub marks_passed: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct StepHistory {
    pub proposed: f64,
    pub used: f64,
    pub longest: f64,
    pub next: f64,
    pub steps_since_check: u32,
    pub stiff_checks: u32,
    /// Version 1 has the same record, without the fields from here on.
    #[serde(default)]
    pub fallback_steps: u32,
    #[serde(default)]
    pub bridges: u32,
    #[serde(default)]
    pub tiny_steps: u32,
    #[serde(default)]
    pub longest_used: f64,
    #[serde(default)]
    pub implicit_steps: u32,
    #[serde(default)]
    pub steps_since_look: u32,
    #[serde(default)]
    pub stiff_looks: u32,
}

/// What is left to do at this instant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pending {
    pub changes: Vec<Change>,
    pub impacts: Option<Impacts>,
    pub events: Vec<(usize, Option<Direction>)>,
    pub next_round: Vec<(usize, Option<Direction>)>,
    pub cascade: Cascade,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    pub kind: ChangeKind,
    pub subject: Subject,
    pub time: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Subject {
    /// By its place in this checkpoint's list.
    Switch(usize),
    /// By its place among the events.
    Surface(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Impacts {
    pub closed: Vec<ClosedGap>,
    pub next: usize,
    pub passes: u32,
    pub struck_in_pass: bool,
    pub hardest: f64,
    pub is_resuming: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct ClosedGap {
    pub surface: usize,
    pub least_speed: f64,
    pub last_struck: Option<u32>,
    pub loss: f64,
}

/// How the latest hit ends the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum End {
    Stopped(usize),
    Failed(String),
}

/// The record by which an endless run is noticed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub last_progress: Time,
    /// The time run at the first firing after the last long pause, and at the latest.
    pub activity: [f64; 2],
    pub work_since_review: u64,
    pub reviews: u64,
    /// The steps taken and the time run at the last review.
    pub last_review: Option<(u64, f64)>,
    pub time_run_at_doublings: [f64; 5],
}
