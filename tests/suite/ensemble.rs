//! Ensembles: order, independence, failure and memory.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use carom::nalgebra::Vector1;
use carom::{Budget, ClosureModel, ErrorKind, Event, Integrator, Model, Result, Surface};

use crate::support::on_threads;

/// With g = 2, a drop from `height` takes `sqrt(height)`.
fn ball() -> Integrator {
    let mut model = Model::new();
    let (height, g) = (model.param("height", 1.0), model.param("g", 2.0));
    let (y, v) = (model.state("y", height), model.state("v", 0.0));
    model.rate(y, v);
    model.rate(v, -g);
    model.add("floor", Surface::new(y, [y], [v]).stop());
    model.compile().unwrap()
}

fn landing_time(ball: &mut Integrator) -> Result<f64> {
    ball.run(1e6).map(|_| ball.time())
}

#[test]
fn results_come_in_input_order_and_a_failure_loses_no_other() {
    let height = |root: u32| if root.is_multiple_of(7) { -1.0 } else { f64::from(root * root) };
    let times = ball().ensemble(1..5000, |ball, root| {
        ball.set("y", height(root))?;
        landing_time(ball)
    });
    assert_eq!(times.len(), 4999);
    for (root, time) in (1..).zip(times) {
        match time {
            Ok(time) => assert!(root % 7 != 0 && (time / f64::from(root) - 1.0).abs() < 1e-15, "{root}: {time}"),
            Err(error) => assert_eq!((root % 7, error.kind()), (0, ErrorKind::Penetration)),
        }
    }
    assert!(ball().ensemble(0..0, |ball, _| landing_time(ball)).is_empty());
}

#[test]
fn a_member_sees_nothing_of_an_earlier_one() {
    let mut ball = ball();
    ball.set_param("height", 4.0).unwrap();
    ball.run(0.5).unwrap();
    let results = on_threads(1, move || {
        ball.ensemble([true, false], |ball, meddles| {
            if meddles {
                ball.set_param("height", 9.0)?;
                ball.set_param("g", 0.5)?;
                ball.reset()?;
            }
            let time = landing_time(ball)?;
            ball.set_budget(Budget::new().steps(0));
            Ok((time, ball.count("floor")))
        })
    });
    assert_eq!(results.into_iter().collect::<Result<Vec<_>>>().unwrap(), [(6.0, 1), (2.0, 1)]);
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let run = |threads| {
        let mut model = Model::new();
        let [angle, spin] = model.states([("angle", 1.0), ("spin", 0.0)]);
        model.rate(angle, spin);
        model.rate(spin, -carom::math::sin(angle) - 0.1 * carom::math::sign(spin));
        model.add("wall", Surface::new(angle + 0.2, [angle], [spin]).restitution(0.7));
        model.add("kick", Event::every(3.0).set(spin, spin + 0.5));
        let pendulum = model.compile().unwrap();
        let ends = on_threads(threads, move || {
            pendulum.ensemble(0..200, |pendulum, index| {
                pendulum.set(angle, 0.01 * f64::from(index))?;
                pendulum.run(20.0)?;
                Ok((pendulum.state().to_vec(), pendulum.steps()))
            })
        });
        ends.into_iter().collect::<Result<Vec<_>>>().unwrap()
    };
    assert_eq!(run(1), run(5));
}

#[test]
fn a_slow_member_does_not_let_results_pile_up() {
    const MEMBERS: usize = 20_000;
    let (started, mut received, mut greatest_backlog) = (AtomicUsize::new(0), 0, 0);
    let member = |_: &mut Integrator, index: usize| {
        started.fetch_add(1, SeqCst);
        if index == 3 {
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(index)
    };
    let sink = |index: Result<usize>| {
        assert_eq!(index?, received);
        greatest_backlog = greatest_backlog.max(started.load(SeqCst) - received);
        received += 1;
        Ok::<(), carom::Error>(())
    };
    on_threads(2, || ball().ensemble_streamed(0..MEMBERS, member, sink)).unwrap();
    assert_eq!(received, MEMBERS);
    assert!(greatest_backlog <= 2048, "{greatest_backlog}");
}

#[test]
fn a_failing_sink_ends_an_endless_ensemble() {
    let sink = |index: Result<u64>| index.ok().filter(|&index| index < 100).map(drop).ok_or("enough");
    assert_eq!(ball().ensemble_streamed(0.., |_, index| Ok(index), sink), Err("enough"));
}

#[test]
#[should_panic(expected = "member 5")]
fn a_panic_reaches_the_caller() {
    let member = |_: &mut Integrator, index: u64| if index == 5 { panic!("member 5") } else { Ok(()) };
    ball().ensemble_streamed(0.., member, |result| result).unwrap();
}

#[test]
fn closure_systems_make_ensembles_too() {
    let decay = ClosureModel::new(Vector1::new(1.0), |_t, x: &Vector1<f64>, rate| *rate = -x).compile().unwrap();
    let ends = decay.ensemble([1.0, 2.0, 3.0], |decay, until| decay.run(until).map(|_| decay[0]));
    for (end, until) in ends.into_iter().zip([1.0_f64, 2.0, 3.0]) {
        assert!((end.unwrap() - (-until).exp()).abs() < 1e-10);
    }
}

#[test]
fn initial_values_follow_a_param_that_a_member_sets() {
    let times = ball().ensemble([4.0, 9.0, 16.0], |ball, height| {
        ball.set_param("height", height)?;
        landing_time(ball)
    });
    assert_eq!(times.into_iter().collect::<Result<Vec<_>>>().unwrap(), [2.0, 3.0, 4.0]);
}
