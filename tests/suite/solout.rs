//! The `solout` of an `ode_solvers` system: when it is called, and what it may leave behind.

use carom::nalgebra::Vector1;
use carom::ode_solvers::System;
use carom::{ClosureEvent, ClosureModel, Closures, Integrator, Outcome, Result, Settings};

use crate::support::assert_close;

type Line = Vector1<f64>;

/// A cart with one speed before `t = 1` and another after it.
#[derive(Clone)]
struct Cart {
    speeds: [f64; 2],
    calls: Vec<f64>,
    solout: fn(&mut Cart, f64) -> bool,
}

impl System<f64, Line> for Cart {
    fn system(&self, t: f64, _y: &Line, dy: &mut Line) {
        dy[0] = self.speeds[usize::from(t > 1.0)];
    }

    fn solout(&mut self, t: f64, _y: &Line, _dy: &Line) -> bool {
        self.calls.push(t);
        (self.solout)(self, t)
    }
}

fn model(solout: fn(&mut Cart, f64) -> bool) -> ClosureModel<'static, Line, Cart> {
    ClosureModel::from_ode_solvers(Line::zeros(), Cart { speeds: [1.0; 2], calls: Vec::new(), solout })
}

fn end_of(run: &mut Integrator<Closures<'_, Line, Cart>>) -> Result<(f64, f64)> {
    run.run(4.0).map(|_| (run.time(), run[0]))
}

/// Each leaves a trace: in the rates where it is called, in those at the start, and in its own verdict.
const MEDDLERS: [fn(&mut Cart, f64) -> bool; 3] = [
    |cart, t| {
        cart.speeds[1] += f64::from(t > 3.0);
        false
    },
    |cart, t| {
        cart.speeds[0] += f64::from(t > 3.0);
        false
    },
    |cart, _| cart.calls.len() >= 2,
];

#[test]
fn an_interval_lets_solout_stop_within_a_short_window() {
    let in_window = |_: &mut Cart, t: f64| (50.05..50.2).contains(&t.abs());
    for way in [1.0, -1.0] {
        assert_eq!(model(in_window).compile().unwrap().run(way * 100.0).unwrap(), Outcome::Finished);
        let mut model = model(in_window);
        model.solout_every(0.1);
        let mut run = model.compile().unwrap();
        assert_eq!(run.run(way * 100.0).unwrap(), Outcome::Interrupted);
        assert_close(run.time(), way * 50.1, 1e-12);
    }
}

#[test]
fn an_interval_counts_from_the_start_and_changes_no_event() {
    let mut model = model(|_, _| false);
    model.solout_every(0.25);
    model.add("on the grid", ClosureEvent::rising(|t, _: &Line| t - 0.625));
    model.add("clock", ClosureEvent::every(0.5));
    let mut run = model.compile_with(Settings::new().start_time(0.125)).unwrap();
    for until in [0.7, 1.375, 2.0] {
        assert_eq!((run.run(until).unwrap(), run.time()), (Outcome::Finished, until));
    }
    assert_eq!((run.count("on the grid"), run.count("clock")), (1, 3));
    assert!((1..8).all(|k| run.system().calls.contains(&(0.125 + 0.25 * f64::from(k)))), "{:?}", run.system().calls);
}

#[test]
fn an_interval_must_be_positive_and_finite() {
    for interval in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let mut model = model(|_, _| false);
        model.solout_every(interval);
        assert!(model.compile().unwrap_err().to_string().contains("the interval of `solout`"));
    }
}

#[test]
fn a_member_inherits_nothing_from_the_solout_of_another() {
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for solout in MEDDLERS {
        let run = model(solout).compile().unwrap();
        let alone = end_of(&mut run.clone()).unwrap();
        let ends = one_thread.install(|| run.ensemble(0..3, |member, _| end_of(member)));
        assert_eq!(ends.into_iter().collect::<Result<Vec<_>>>().unwrap(), [alone; 3]);
    }
}

#[test]
fn a_system_that_solout_has_changed_starts_again_only_when_replaced() {
    for solout in MEDDLERS {
        let mut run = model(solout).compile().unwrap();
        let fresh = run.system().clone();
        let first = end_of(&mut run).unwrap();
        let in_ensemble = run.ensemble([()], |member, ()| end_of(member)).remove(0);
        for again in [in_ensemble, run.reset().and_then(|()| end_of(&mut run))] {
            assert!(again.unwrap_err().to_string().contains("`reset_system`"));
        }
        run.reset_system(fresh).unwrap();
        assert_eq!(end_of(&mut run).unwrap(), first);
    }
}

#[test]
fn a_solout_that_only_gathers_and_tests_survives_a_reset() {
    let mut run = model(|_, t| t > 0.5).compile().unwrap();
    let (first, calls) = (end_of(&mut run).unwrap(), run.system().calls.len());
    run.reset().unwrap();
    assert_eq!((end_of(&mut run).unwrap(), run.system().calls.len()), (first, 2 * calls));
}
