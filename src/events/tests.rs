//! How transitions take effect, and the engine's own bookkeeping.

use super::*;
use crate::model::{ModeSlot, Values};
use crate::numeric::Time;
use crate::record::{ChangeKind, Subject};

const FLAG: ModeSlot = ModeSlot(3);

/// Two states, one flag, and one watch that is rebounding.
fn run() -> Run {
    let values = Values::new(2, &[], 1);
    let state = SignState { recoil: Recoil::Reversed, ..SignState::leaving(-1) };
    let sides = vec![Side { state, carried_error: 2.0, arrival_rate: -1.0, ..Side::default() }];
    Run {
        state: RunState { anchor: values.clone(), values, sides, zeno: vec![0], ..RunState::default() },
        ..Run::default()
    }
}

fn after(cause: Cause, write: impl FnOnce(&mut Draft<'_>)) -> Run {
    let (mut run, mut transition) = (run(), Transition::default());
    write(&mut Draft::new(cause, &run, &mut transition));
    run.apply(&mut transition);
    run
}

#[test]
fn each_cause_makes_its_kind_of_jump() {
    let causes = [
        (Cause::Event, Jump::Set),
        (Cause::Impact, Jump::Set),
        (Cause::Guard, Jump::Mode),
        (Cause::Correction, Jump::None),
    ];
    for (cause, jump) in causes {
        let run = after(cause, |draft| draft.set_state(1, 5.0));
        assert_eq!((run.jump, run.values.state(), run.anchor.state()), (jump, &[0.0, 5.0][..], &[0.0, 0.0][..]));
        assert_eq!(run.zeno.is_empty(), cause == Cause::Event, "only a reset lets a run go on from an accumulation");
    }
}

#[test]
fn setting_the_same_value_is_no_jump() {
    let mut run = after(Cause::Event, |draft| draft.set_state(0, 0.0));
    run.set_state(1, 0.0);
    assert_eq!((run.jump, run.zeno.len()), (Jump::None, 1));
}

#[test]
fn a_draft_reads_its_own_changes_and_leaves_the_run_alone() {
    let (run, mut transition) = (run(), Transition::default());
    let mut draft = Draft::new(Cause::Guard, &run, &mut transition);
    draft.set_mode(FLAG, true);
    draft.report(ChangeKind::Switched, Subject::Switch(0));
    assert!(draft.values().is_set(FLAG) && !draft.run.values.is_set(FLAG));
    assert!(!Draft::new(Cause::Guard, &run, &mut transition).values().is_set(FLAG));
    assert!(transition.after().is_none() && transition.reports.is_empty(), "nothing is left of a dropped draft");
}

#[test]
fn sides_change_in_order() {
    let error = |changes: &[SideChange]| {
        after(Cause::Guard, |draft| changes.iter().for_each(|&it| draft.change_side(0, it))).sides[0].carried_error
    };
    assert_eq!(error(&[SideChange::Widen(1.0)]), 2.0);
    assert_eq!(error(&[SideChange::Widen(3.0), SideChange::LeaveTo(1)]), 3.0);
    assert_eq!(error(&[SideChange::Widen(3.0), SideChange::Carry(0.5)]), 0.5);
    assert_eq!(after(Cause::Guard, |draft| draft.restart_watch(0, 1, 0.0)).sides[0].state, SignState::leaving(1));
}

#[test]
fn a_contact_moves_the_anchor_and_ends_rebounds() {
    let run = after(Cause::Guard, |draft| {
        draft.set_state(0, 7.0);
        draft.note_settled_contacts();
        draft.report(ChangeKind::ContactBegan, Subject::Surface(0));
    });
    assert_eq!((run.anchor.state()[0], run.sides[0].state.recoil, run.sides[0].arrival_rate), (7.0, Recoil::None, 0.0));
    assert_eq!(run.pending_changes[0].kind, ChangeKind::ContactBegan);
}

#[test]
fn timers_come_in_order_and_meet_the_end_within_rounding() {
    let timer = |event: usize, schedule: Schedule| Timer { event, schedule, at_start: false };
    let with_period =
        |period| vec![timer(4, Schedule::Every { period, offset: 0.0 }), timer(7, Schedule::At(vec![0.0, 0.2]))];
    let (start, end) = (Time::new(0.0), Time::new(0.3));
    let mut timers = Timers::new(with_period(0.1), start);
    timers.aim(start, 1.0);
    let mut fired = Vec::new();
    while let (time, true) = timers.target(end) {
        fired.push((time.rounded(), timers.pass_first(time, &mut Vec::new()).unwrap()));
    }
    assert_eq!(fired, [(0.1, 4), (0.2, 4), (0.2, 7), (0.3, 4)]);
    timers.reschedule(with_period(0.25), end);
    assert_eq!(Vec::from_iter(timers.booked()), [(Time::new(0.5), Due::Timer(0))]);
}

#[test]
fn an_offset_shifts_a_period_and_leaves_out_what_lies_between_it_and_the_start() {
    let times = |offset: f64, from: f64, way: f64| {
        let schedule = Schedule::Every { period: 2.0, offset };
        let next = |&now: &Time| schedule.next_after(now, Time::new(10.0), way);
        Vec::from_iter(std::iter::successors(Some(Time::new(from)), next).skip(1).take(3).map(Time::rounded))
    };
    assert_eq!(times(0.5, 10.0, 1.0), [10.5, 12.5, 14.5]);
    assert_eq!(times(-4.0, 10.0, 1.0), [12.0, 14.0, 16.0]);
    assert_eq!(times(21.0, 10.0, 1.0), [31.0, 33.0, 35.0]);
    assert_eq!(times(21.0, 34.0, -1.0), [33.0, 31.0, 9.0]);
    assert_eq!(times(0.0, 7.0, 1.0), [8.0, 12.0, 14.0]);
    assert!(Schedule::Every { period: 0.1, offset: -0.3 }.includes_start(Time::new(0.0)));
}

/// The number of firings with these intervals after which a watch is stuck, if it ever is.
fn stuck_after(start: f64, intervals: impl Iterator<Item = f64>) -> Option<usize> {
    let (mut repeats, mut now) = (Repeats::default(), Time::new(start));
    intervals.take(500).position(|interval| {
        now = now.plus(interval);
        repeats.note_firing(now);
        repeats.has_reached(Repetition::Stuck)
    })
}

#[test]
fn accumulation_does_not_depend_on_the_origin_of_time() {
    let halving = || (0..).map(|power| 0.5f64.powi(power));
    assert!(stuck_after(0.0, halving()).is_some_and(|firings| (50..64).contains(&firings)));
    assert_eq!(stuck_after(1e9, halving()), stuck_after(0.0, halving()));
    assert_eq!(stuck_after(0.0, [1.0, 1e9, 1e9, 1e9].into_iter().chain(std::iter::repeat(4e-7))), None);
    assert_eq!(stuck_after(1e9, std::iter::repeat(0.0)), Some(8));
}
