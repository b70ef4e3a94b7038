//! A running integrator that records nothing allocates nothing. This needs an allocator, and so a binary, of its own.

#![cfg(feature = "file")]

use carom::{Method, ModelFile};

/// Bounces on a floor, a wall and each other, rest, stick and slip, timers, conditions and assignments, over and over.
const MODEL: &str = "
state = { x = 0, y = 1, vx = 1, vy = 0, n = 0 }
rates = { x = 'vx', y = 'vy', vx = '2*sin(t) - x - 1.5*sign(vx)', vy = -9.8, n = 0 }
surface = [{ name = 'floor', gap = 'y', position = ['y'], velocity = ['vy'], restitution = 0.5 }]
event = [
    { name = 'kick', every = 5, set = { vy = 3, n = 'n + 1' } },
    { name = 'middle', zero = 'x - 0.1*sin(3*t)', if = 'n > 0', stop = 'n < 0' },
]";

/// Pulses, jumps, a 0/0, and stretches in which an `exp` overflows, over and over.
const SINGULAR_MODEL: &str = "
state.x = 0
rates.x = 'sin(t)^60 + atan(tan(t)) + sin(3*cos(t))/cos(t) + 1/(1 + exp(1e3*sin(t))) - x'
event = [{ name = 'zero', zero = 'sin(7*t)' }]";

#[test]
fn steps_and_events_allocate_nothing() {
    assert_allocates_nothing(MODEL);
}

#[test]
fn nor_do_searches_fallbacks_and_bridges() {
    assert_allocates_nothing(SINGULAR_MODEL);
}

fn assert_allocates_nothing(model: &str) {
    let file = ModelFile::parse(model).unwrap();
    for method in [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau] {
        let mut integrator = file.compile_with(file.settings().unwrap().method(method)).unwrap();
        integrator.run(100.0).unwrap();
        let mut hits = 0;
        let counted = allocation_counter::measure(|| {
            integrator.run_with(200.0, |_| hits += 1).unwrap();
        });
        assert!(hits > 200, "{hits} hits");
        assert_eq!(counted.count_total, 0, "{method:?}");
    }
}
