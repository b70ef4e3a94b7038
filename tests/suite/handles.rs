//! A handle fits the model that made it and the clones taken afterwards, and no other.

use std::panic::{AssertUnwindSafe, catch_unwind};

use carom::nalgebra::Vector1;
use carom::{Bodies, Body, ClosureEvent, ClosureModel, Event, Model, Outcome};

#[track_caller]
fn assert_foreign<T>(result: carom::Result<T>) {
    let message = result.err().expect("the handle should be refused").to_string();
    assert!(message.contains("from another model"), "{message}");
}

#[test]
fn clones_of_a_model_share_only_the_handles_made_before() {
    let mut first = Model::new();
    let (x, speed) = (first.state("x", 0.0), first.param("speed", 1.0));
    first.rate(x, speed);
    let full = first.add("full", Event::rising(x - 1.0).stop());
    let mut second = first.clone();
    let [in_first, in_second] = [&mut first, &mut second].map(|model| {
        let (y, k) = (model.state("y", 0.0), model.param("k", 1.0));
        model.rate(y, k);
        (y, k, model.add("tick", Event::every(0.3)))
    });
    assert_ne!(in_first.2, in_second.2);

    for (model, (y, k, tick), (other_y, other_k, other_tick)) in
        [(first, in_first, in_second), (second, in_second, in_first)]
    {
        let mut run = model.compile().unwrap();
        run.set_param(speed, 2.0).and_then(|()| run.set_param(k, 4.0)).unwrap();
        assert_eq!(run.run(1.0).unwrap(), Outcome::Stopped(full));
        assert_eq!((run[x], run[y], run.count(tick)), (1.0, 2.0, 1));

        assert_foreign(run.set(other_y, 0.0));
        assert_foreign(run.set_param(other_k, 0.0));
        assert!(catch_unwind(AssertUnwindSafe(|| run.count(other_tick))).is_err());
        for event in [Event::crossing(other_y), Event::every(other_k), Event::every(1.0).set(other_y, 0.0)] {
            let mut model = model.clone();
            model.add("foreign", event);
            assert_foreign(model.compile());
        }
    }
}

#[test]
fn clones_of_a_closure_model_share_only_the_events_added_before() {
    let mut first = ClosureModel::new(Vector1::new(0.0), |_, _, _| {});
    let shared = first.add("shared", ClosureEvent::every(1.0));
    let mut second = first.clone();
    let (foreign, own) = (first.add("a", ClosureEvent::every(1.0)), second.add("b", ClosureEvent::every(2.0)));
    let mut run = second.compile().unwrap();
    run.run(4.5).unwrap();
    assert_eq!((run.count(shared), run.count(own)), (4, 2));
    assert!(catch_unwind(AssertUnwindSafe(|| run.count(foreign))).is_err());
}

#[test]
fn clones_of_bodies_share_only_the_handles_made_before() {
    let mut first = Bodies::<2>::new();
    first.extend([Body::at([0.0, 0.0]), Body::at([1.0, 0.0])]);
    let (charge, field) = (first.variable("charge", 1.0), first.param("field", 1.0));
    let mut second = first.clone();
    let (foreign, foreign_param) = (first.variable("age", 1.0), first.param("a", 1.0));
    let (own, own_param) = (second.variable("spin", 1.0), second.param("b", 1.0));

    let pushed = |variable, param| {
        let mut bodies = second.clone();
        bodies.force(|body| [body.get(variable) * param, 0.0.into()]);
        bodies.compile()
    };
    let paired = |variable| {
        let mut bodies = second.clone();
        bodies.pair_force(|one, other| (one.position() - other.position()) * other.get(variable));
        bodies.compile()
    };
    for compiled in [pushed(charge, field), pushed(own, own_param), paired(charge), paired(own)] {
        compiled.unwrap().run(1.0).unwrap();
    }
    for compiled in [pushed(foreign, field), pushed(charge, foreign_param), paired(foreign)] {
        assert_foreign(compiled);
    }
    assert_foreign(second.compile().unwrap().set_param(foreign_param, 2.0));
}
