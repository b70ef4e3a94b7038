//! Version 1 of the stored format, and its migration.
//!
//! Its values were the states, the time and the params; then for each switch its side and its flag for sliding, with
//! the whole number of a `floor` before them; and last a flag for each surface. Its watches were those of the surfaces,
//! the event functions, the switches and the ranges of the `floor`s.

use serde::Deserialize;

use super::schema::{self, Both, Change, End, Jump, Saved, StepHistory, Stepping};
use crate::model::Direction;

/// How the name of a `floor`'s switch ends.
const FLOOR_SUFFIX: &str = "- (whole number)";

pub(super) struct Checkpoint {
    pub names: Names,
    pub fingerprint: String,
    pub sampled_rates: Vec<Option<f64>>,
    pub stepping: Stepping,
    pub progress: Progress,
    pub verdict: Option<End>,
}

#[derive(Deserialize)]
pub(super) struct Names {
    states: Vec<String>,
    params: Vec<String>,
    events: Vec<String>,
    switches: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Progress {
    start: Time,
    time: Time,
    way: f64,
    values: Vec<f64>,
    anchor: Vec<f64>,
    course: Option<Course>,
    jump: Jump,
    pace: StepHistory,
    sides: Vec<Side>,
    due: Vec<Option<Time>>,
    timer_params: Vec<f64>,
    cooling_until: Vec<Option<Time>>,
    changes: Vec<Change>,
    sweep: Sweep,
    agenda: Vec<(usize, Option<Direction>)>,
    zeno: Vec<usize>,
    counts: Vec<u64>,
    steps: u64,
    smooth_steps: u32,
}

#[derive(Clone, Copy, Deserialize)]
struct Time {
    high: f64,
    low: f64,
}

#[derive(Deserialize)]
struct Course {
    origin: Time,
    pace_before: StepHistory,
    jump_before: Jump,
    room: Option<f64>,
    has_interior: bool,
    offset: f64,
    marks_passed: usize,
}

#[derive(Deserialize)]
struct Sweep {
    closed: Vec<(usize, bool)>,
    next: usize,
    passes: u32,
    struck_in_pass: bool,
    has_lost_energy: bool,
    hardest: f64,
    is_resuming: bool,
}

#[derive(Deserialize)]
struct Side {
    stance: Stance,
    slack: f64,
    arrival_rate: f64,
    last_fired: Option<Time>,
    streak: u32,
}

#[derive(Deserialize)]
struct Stance {
    sign: i8,
    is_clear: bool,
    is_rebounding: bool,
}

impl Time {
    fn parts(self) -> schema::Time {
        [self.high, self.low]
    }
}

impl Checkpoint {
    /// None if its lists cannot belong together.
    pub fn migrate(self) -> Option<Saved> {
        let Self { names, fingerprint, sampled_rates, stepping, progress: old, verdict } = self;
        let (time_slot, first_of_mode) = (names.states.len(), names.states.len() + 1 + names.params.len());
        let first_switch = names.events.len().checked_sub(old.due.len())?;
        let floor_count = old.sides.len().checked_sub(first_switch + names.switches.len())?;
        let first_flag = first_of_mode + 2 * names.switches.len() + floor_count;
        let surface_count = old.values.len().checked_sub(first_flag).filter(|&count| count <= first_switch)?;
        let is_whole = old.anchor.len() == old.values.len() && old.counts.len() == old.cooling_until.len();
        is_whole.then_some(())?;

        let value = |slot: usize| Both { now: old.values[slot], anchor: old.anchor[slot] };
        let flag = |slot: usize| Both { now: old.values[slot] != 0.0, anchor: old.anchor[slot] != 0.0 };
        let point = |values: &[f64]| schema::Point {
            time: values[time_slot],
            states: values[..time_slot].to_vec(),
            params: values[time_slot + 1..first_of_mode].to_vec(),
        };
        let floors = find_floors(&names.switches, &old.values[first_of_mode..first_flag], floor_count)?;
        let (mut slot, mut range) = (first_of_mode, first_switch + names.switches.len());
        let mut switches = Vec::new();
        for (index, (function, is_floor)) in names.switches.into_iter().zip(floors).enumerate() {
            let floor = is_floor.then(|| schema::Floor { whole_number: value(slot), range: old.watch(range) });
            (slot, range) = (slot + usize::from(is_floor), range + usize::from(is_floor));
            let side = Both { now: old.values[slot] as i8, anchor: old.anchor[slot] as i8 };
            let watch = old.watch(first_switch + index);
            switches.push(schema::Switch { function, side, slides: flag(slot + 1), watch, floor });
            slot += 2;
        }
        let surface = |index: usize| schema::Surface { rests: flag(first_flag + index), watch: old.watch(index) };
        let event = |(&count, end): (&u64, &Option<Time>)| schema::Event { count, cooling_until: end.map(Time::parts) };
        let run = schema::Run {
            derivatives: None,
            peaks: Vec::new(),
            start: old.start.parts(),
            time: old.time.parts(),
            way: old.way as i8,
            point: Both { now: point(&old.values), anchor: point(&old.anchor) },
            surfaces: (0..surface_count).map(surface).collect(),
            crossings: (surface_count..first_switch).map(|watch| old.watch(watch)).collect(),
            switches,
            timers: old.due.iter().map(|due| due.map(Time::parts)).collect(),
            events: old.counts.iter().zip(&old.cooling_until).map(event).collect(),
            timer_params: old.timer_params,
            appointments: Vec::new(),
            grips: Vec::new(),
            conditions: None,
            jump: old.jump,
            open_step: old.course.map(Course::migrate),
            history: old.pace,
            steps: old.steps,
            steps_since_set: old.smooth_steps,
            pending: schema::Pending {
                changes: old.changes,
                impacts: Some(old.sweep).filter(|sweep| !sweep.closed.is_empty()).map(Sweep::migrate),
                events: old.agenda,
                next_round: Vec::new(),
                cascade: schema::Cascade::default(),
                end: verdict,
            },
            progress: schema::Progress { last_progress: old.start.parts(), ..schema::Progress::default() },
            warnings: Vec::new(),
        };
        let Names { states, params, events, .. } = names;
        Some(Saved { model: schema::Identity { states, params, events, fingerprint, sampled_rates, stepping }, run })
    }
}

/// Which switches are `floor`s. Every `floor` has a name that says so, but so may a switch that only reads one. Of those
/// that might be, the ones that are have their three values in the right ranges, and come first among any that remain.
fn find_floors(names: &[String], mut values: &[f64], mut count: usize) -> Option<Vec<bool>> {
    let may_be_floor = |name: &String| name.ends_with(FLOOR_SUFFIX) || name == "-(whole number)";
    let mut floors = Vec::new();
    for name in names {
        let fits = matches!(*values, [_, side, slides, ..] if side.abs() <= 1.0 && (slides == 0.0 || slides == 1.0 && side == 0.0));
        let is_floor = count > 0 && may_be_floor(name) && fits;
        (values, count) = (values.get(2 + usize::from(is_floor)..)?, count - usize::from(is_floor));
        floors.push(is_floor);
    }
    (count == 0).then_some(floors)
}

impl Progress {
    fn watch(&self, index: usize) -> schema::Watch {
        let Side { stance: Stance { sign, is_clear, is_rebounding }, slack, arrival_rate, last_fired, streak } =
            self.sides[index];
        schema::Watch {
            sign,
            is_clear,
            recoil: if is_rebounding { schema::Recoil::Reversed } else { schema::Recoil::None },
            carried_error: slack,
            coarsest_error: slack,
            arrival_rate,
            last_fired: last_fired.map(Time::parts),
            repeats: streak,
            trend: None,
            is_zeno: self.zeno.contains(&index),
        }
    }
}

impl Sweep {
    /// It did not record how much energy was lost, and where, so the count of that begins again.
    fn migrate(self) -> schema::Impacts {
        let Self { closed, next, passes, struck_in_pass, has_lost_energy, hardest, is_resuming } = self;
        let gap = |(surface, was_struck): (usize, bool)| {
            let loss = if was_struck && has_lost_energy { f64::EPSILON } else { 0.0 };
            schema::ClosedGap { surface, least_speed: 0.0, last_struck: was_struck.then_some(passes), loss }
        };
        schema::Impacts {
            closed: closed.into_iter().map(gap).collect(),
            next,
            passes,
            struck_in_pass,
            hardest,
            is_resuming,
        }
    }
}

impl Course {
    fn migrate(self) -> schema::OpenStep {
        let Self { origin, pace_before: history_before, jump_before, room, has_interior, offset, marks_passed } = self;
        schema::OpenStep {
            origin: origin.parts(),
            history_before,
            jump_before,
            room,
            has_interior,
            offset,
            marks_passed,
        }
    }
}
