//! Each warning, where it is due and where it is not.

use carom::nalgebra::Vector2;
use carom::{ClosureEvent, ClosureModel, Method, ModelFile, Outcome, Settings, WarningKind};

use crate::on_zero::{methods, model, run};

/// The kind, the name and the time of each warning, which must be the same by every method.
fn warnings(state: &str, rates: &str, events: &str) -> Vec<(WarningKind, String, f64)> {
    let text = model(state, rates, 5.0, &format!("params.k = -2\nevent = [{events}]"));
    let [first, rest @ ..] = methods().map(|(settings, _)| {
        let (run, outcome) = run(&text, settings);
        assert_eq!(outcome.unwrap(), Outcome::Finished);
        Vec::from_iter(
            run.warnings().iter().map(|it| (it.kind(), it.name().to_owned(), (it.time() * 1e6).round() / 1e6)),
        )
    });
    assert!(rest.iter().all(|other| *other == first), "{first:?} {rest:?}");
    first
}

#[test]
fn a_function_that_cannot_change_sign() {
    let kinds = |function: &str| warnings("x = -1", "x = 1", &format!("{{ name = 'e', zero = '{function}' }}"));
    for function in ["if(x > 0, 1, 0)", "abs(x)", "k*x^2", "max(x, 0)", "-exp(x) - 1", "min(0, x)", "clamp(x, 0, 1)"] {
        assert_eq!(kinds(function), [(WarningKind::NeverChangesSign, "e".to_owned(), 0.0)], "{function}");
    }
    for function in ["if(x > 0, 1, -1)", "abs(x) + k", "x^3", "max(x, k)", "log(2 + x)", "if(x > 0, 1, k)", "sign(x)"] {
        assert_eq!(kinds(function), [], "{function}");
    }
}

#[test]
fn a_jump_over_a_threshold_that_would_have_fired() {
    let kinds = |keys: &str| {
        let events = format!("{{ name = 'kick', every = 1, set.x = 'x + 1' }}, {{ name = 'e', {keys} }}");
        warnings("x = 0", "x = 0", &events)
    };
    for keys in
        ["zero = 'x - 1.5'", "zero = 'sin(2*x)', direction = 'falling'", "zero = 'if(x > 1.5, 1, -1)', if = 't > 1'"]
    {
        assert_eq!(kinds(keys), [(WarningKind::JumpedOver, "e".to_owned(), 2.0)], "{keys}");
    }
    for keys in ["zero = 'x - 1.5', direction = 'falling'", "zero = 'x - 1.5', if = 't > 3'", "zero = 'x - 9'"] {
        assert_eq!(kinds(keys), [], "{keys}");
    }
    assert_eq!(warnings("x = 0", "x = 1", "{ name = 'e', zero = 'x - 1', set.x = 0 }"), [], "its own jump");
}

#[test]
fn a_halt_on_zero_that_the_motion_goes_through() {
    let kinds = |force: &str, set: &str| {
        let event = format!("{{ name = 'e', zero = 'y - 1', direction = 'falling', set.v = '{set}' }}");
        warnings("y = 2, v = 0", &format!("y = 'v', v = '{force}'"), &event)
    };
    assert_eq!(kinds("-2", "0*v"), [(WarningKind::PassedThrough, "e".to_owned(), 1.0)]);
    assert_eq!(
        kinds("if(t < 1.5 and v == 0 and t > 0.5, 0, -2)", "0"),
        [(WarningKind::PassedThrough, "e".to_owned(), 1.5)]
    );
    for (force, set) in [("-2", "v/2"), ("-2", "-v"), ("if(t < 0.9, -2, 0)", "0"), ("if(t < 0.9, -2, 1)", "0")] {
        assert_eq!(kinds(force, set), [], "{force} {set}");
    }
}

#[test]
fn a_timer_at_the_start() {
    let kinds = |keys: &str| warnings("x = 0", "x = 1", &format!("{{ name = 'e', {keys} }}"));
    assert_eq!(kinds("at = [3, 0, 0]"), [(WarningKind::TimerAtStart, "e".to_owned(), 0.0)]);
    assert_eq!([kinds("at = [-1, 1e-9]"), kinds("every = 1")], [[], []]);
}

#[test]
fn a_tolerance_out_of_reach_names_one_within_it() {
    let file = ModelFile::parse("state.x = 1\nrates.x = '-x'").unwrap();
    for method in [Method::Taylor, Method::Dop853, Method::Dopri5] {
        let warnings =
            |tolerance| file.compile_with(Settings::new().method(method).tolerance(tolerance)).unwrap().warnings();
        let [warning] = &warnings(1e-20)[..] else { panic!("one warning is due") };
        assert_eq!(warning.kind(), WarningKind::ToleranceTooTight);
        let advised = warning.to_string().split("ask for ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        assert_eq!(warnings(advised), []);
    }
}

#[test]
fn closures_warn_too_and_a_checkpoint_keeps_that_until_a_reset() {
    let [mut first, mut second] = [(); 2].map(|()| {
        let mut model = ClosureModel::new(Vector2::zeros(), |_, _, _| ());
        model.add("kick", ClosureEvent::every(1.0).apply(|_, y: &mut Vector2<f64>| y[0] += 1.0));
        model.add("alarm", ClosureEvent::rising(|_, y: &Vector2<f64>| y[0] - 1.5));
        model.compile().unwrap()
    });
    first.run(3.0).unwrap();
    second.restore(&first.checkpoint()).unwrap();
    let [warning] = &second.warnings()[..] else { panic!("one warning is due") };
    assert!(warning.to_string().contains("`kick` carried the function of `alarm`"), "{warning}");
    second.reset().unwrap();
    assert_eq!(second.warnings(), []);
}
