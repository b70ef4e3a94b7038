//! Each kind of transition, as a value, against closed forms.

use super::Compiled;
use crate::error::ErrorKind;
use crate::events::{
    Approach, Cause, ClosedGap, Crossing, Draft, Events, Flow, GapVerdict, Guards, RunState, Side, SideChange,
    Transition, Watches,
};
use crate::expr::Var;
use crate::expr::math::{sign, time};
use crate::model::{Event, Model, Settings, Surface};
use crate::record::ChangeKind::{self, *};

/// A system, and a run of it that is moved by hand.
struct Bench {
    system: Compiled,
    run: RunState,
}

impl Bench {
    fn new<const N: usize>(state: [f64; N], build: impl FnOnce(&mut Model, [Var; N])) -> Self {
        let mut model = Model::new();
        let states = std::array::from_fn(|index| model.state(format!("x{index}"), state[index]));
        build(&mut model, states);
        let mut system = Compiled::new(&model, Settings::new()).unwrap();
        let mut values = system.equations.blank_values();
        system.initialise(&mut values).unwrap();
        let sides = vec![Side::default(); system.watches().len()];
        let mut bench =
            Self { system, run: RunState { way: 1.0, anchor: values.clone(), values, sides, ..RunState::default() } };
        bench.transit(Compiled::begin);
        bench.run.anchor.clone_from(&bench.run.values);
        bench
    }

    /// Writes a transition, and takes on its values.
    fn transit<T>(&mut self, write: impl FnOnce(&mut Compiled, &mut Draft<'_>) -> T) -> (T, Transition) {
        let mut transition = Transition::default();
        let result = write(&mut self.system, &mut Draft::new(Cause::Guard, &self.run, &mut transition));
        if let Some(after) = transition.after() {
            self.run.values.clone_from(after);
            self.system.take_up(after);
        }
        (result, transition)
    }

    fn cross_gap(&mut self, approach: Approach) -> (crate::error::Result<GapVerdict>, Transition) {
        self.transit(|system, draft| system.cross_gap(Crossing { watch: 0, sign: -1, approach }, draft))
    }

    /// Returns what is logged.
    fn cross_switch(&mut self, sign: i8, approach: Approach) -> Vec<ChangeKind> {
        let (result, transition) =
            self.transit(|system, draft| system.cross_switch(Crossing { watch: 0, sign, approach }, draft));
        result.unwrap();
        kinds(&transition)
    }

    fn state(&self) -> &[f64] {
        self.run.values.state()
    }
}

fn kinds(transition: &Transition) -> Vec<ChangeKind> {
    transition.reports.iter().map(|report| report.0).collect()
}

/// A ball under gravity, on the slope `y = -3 x / 4`, whose unit normal is (3/5, 4/5).
fn on_slope(state: [f64; 4], finish: impl FnOnce(Surface) -> Surface) -> Bench {
    Bench::new(state, |model, [x, y, u, v]| {
        [(x, u), (y, v)].into_iter().for_each(|(position, velocity)| model.rate(position, velocity));
        model.rate(u, 0.0);
        model.rate(v, -1.0);
        model.add("slope", finish(Surface::new(4.0 * y + 3.0 * x, [x, y], [u, v])));
    })
}

/// A relay on zero, against a push of `t`.
fn relay(start: f64) -> Bench {
    Bench::new([start], |model, [x]| model.rate(x, time() - sign(x)))
}

#[test]
fn an_event_assigns_from_the_state_before_it() {
    let mut bench = Bench::new([1.0, 2.0], |model, [x, y]| {
        [x, y].into_iter().for_each(|state| model.rate(state, 0.0));
        model.add("swap", Event::every(1.0).set(x, y).set(y, x));
        model.add("break", Event::every(1.0).set(x, 5.0).set(y, y / 0.0));
    });
    bench.transit(|system, draft| system.fire(0, draft)).0.unwrap();
    assert_eq!(bench.state(), [2.0, 1.0]);
    assert_eq!(bench.transit(|system, draft| system.fire(1, draft)).0.unwrap_err().subject(), Some("break"));
}

#[test]
fn an_impact_reverses_the_normal_speed_and_keeps_the_rest() {
    let mut bench = on_slope([0.0, 0.0, 0.0, -25.0], |surface| surface.restitution(0.5));
    assert_eq!(bench.cross_gap(Approach::Clear).0.unwrap(), GapVerdict::Strikes);
    let impact = bench.transit(|system, draft| system.strike(ClosedGap::default(), draft)).0.unwrap().1.unwrap();
    assert_eq!((bench.state(), impact.approach, impact.loss), (&[0.0, 0.0, 18.0, -1.0][..], 20.0, 0.5));
    assert!(bench.transit(|system, draft| system.strike(ClosedGap::default(), draft)).0.is_none(), "it is leaving now");
}

#[test]
fn an_impulse_is_shared_by_the_inverse_masses() {
    let mut bench = Bench::new([0.0, 0.0, 4.0, 0.0], |model, [a, b, u, v]| {
        [(a, u), (b, v)].into_iter().for_each(|(position, velocity)| model.rate(position, velocity));
        [u, v].into_iter().for_each(|velocity| model.rate(velocity, 0.0));
        model.add("pair", Surface::new(b - a, [a, b], [u, v]).mass([1.0, 3.0]));
    });
    bench.transit(|system, draft| system.strike(ClosedGap::default(), draft));
    assert_eq!(bench.state(), [0.0, 0.0, -2.0, 2.0]);
}

#[test]
fn a_gap_that_sinks_becomes_a_contact_and_a_force_that_pulls_ends_it() {
    let mut bench = on_slope([0.0, 0.0, 0.0, -25.0], |surface| surface);
    let (verdict, transition) = bench.cross_gap(Approach::Sinking);
    assert_eq!((verdict.unwrap(), kinds(&transition)), (GapVerdict::Rests, vec![ContactBegan]));
    assert_eq!((bench.state(), bench.system.is_constrained()), (&[0.0, 0.0, 12.0, -9.0][..], true));
    assert_eq!((bench.cross_switch(-1, Approach::Clear), bench.system.is_constrained()), (vec![ContactEnded], false));
}

#[test]
fn a_gap_may_let_the_body_pass_and_must_not_start_behind() {
    let mut disabled = on_slope([0.0; 4], |surface| surface.when(time().greater_than(1.0)));
    assert_eq!(disabled.cross_gap(Approach::Clear).0.unwrap(), GapVerdict::Passes);
    let (verdict, transition) = on_slope([0.0, -1.0, 0.0, 0.0], |surface| surface).cross_gap(Approach::Jumped);
    assert!(verdict.unwrap_err().kind() == ErrorKind::Penetration && transition.after().is_none());
}

#[test]
fn drift_is_removed_along_the_normal_and_a_kick_ends_the_contact() {
    let mut bench = on_slope([0.0; 4], |surface| surface);
    bench.cross_gap(Approach::Sinking).0.unwrap();
    bench.run.values.state_mut().copy_from_slice(&[7.0, 1.0, 7.0, 1.0]);
    bench.transit(Compiled::remove_drift).0.unwrap();
    assert_eq!(bench.state(), [4.0, -3.0, 4.0, -3.0]);
    bench.run.anchor.clone_from(&bench.run.values);
    assert_eq!(kinds(&bench.transit(Compiled::follow_jump).1), []);
    bench.run.values.state_mut()[3] += 1.0;
    assert_eq!(kinds(&bench.transit(Compiled::follow_jump).1), [ContactEnded]);
}

#[test]
fn a_switch_is_crossed_slides_when_sent_back_and_lets_go() {
    let mut bench = relay(0.0);
    assert_eq!((bench.cross_switch(-1, Approach::Clear), bench.run.values.mode()), (vec![Switched], &[-1.0, 0.0][..]));
    assert_eq!(bench.cross_switch(1, Approach::Immediate), [SlidingBegan]);
    bench.run.values.set_time(1.0);
    bench.run.anchor.clone_from(&bench.run.values);
    assert_eq!(
        (bench.cross_switch(-1, Approach::Clear), bench.run.values.mode()),
        (vec![SlidingEnded], &[1.0, 0.0][..])
    );
    bench.run.values.set_time(2.0);
    assert_eq!(bench.cross_switch(-1, Approach::Immediate), [Switched], "both sides push upward now");
}

#[test]
fn a_latch_follows_a_state_that_is_set() {
    let mut bench = relay(1.0);
    bench.run.values.state_mut()[0] = -1.0;
    let transition = bench.transit(Compiled::follow_jump).1;
    assert_eq!((kinds(&transition), bench.run.values.mode()), (vec![Switched], &[-1.0, 0.0][..]));
    assert_eq!(transition.side_changes, [(0, SideChange::LeaveTo(-1)), (0, SideChange::Carry(0.0))]);
}
