//! Corners, grooves and stacks come to rest where geometry says, by every method and in any units.

use carom::{Outcome, Settings};

use crate::on_zero::{methods, model, run};
use crate::support::assert_close;

/// Balls of diameter 1 above a floor, each `gap` above the last.
fn stack(masses: &[f64], gap: f64, restitution: f64, until: f64) -> String {
    let each = |text: &dyn Fn(usize) -> String| (0..masses.len()).map(text).collect::<Vec<_>>().join(", ");
    let surface = |i: usize| match i.checked_sub(1) {
        None => format!("gap = 'y0', position = 'y0', velocity = 'v0', mass = {}", masses[0]),
        Some(j) => format!(
            "gap = 'y{i} - y{j} - 1', position = ['y{j}', 'y{i}'], velocity = ['v{j}', 'v{i}'], mass = [{}, {}]",
            masses[j], masses[i]
        ),
    };
    model(
        &each(&|i| format!("y{i} = {}, v{i} = 0", i as f64 + (i + 1) as f64 * gap)),
        &each(&|i| format!("y{i} = 'v{i}', v{i} = -9.8")),
        until,
        &format!(
            "surface = [{}]",
            each(&|i| format!("{{ name = 's{i}', restitution = {restitution}, {} }}", surface(i)))
        ),
    )
}

#[test]
fn a_dropped_stack_settles() {
    let mixed: Vec<f64> = (0..12).map(|i| [1.0, 5.0, 0.3][i % 3]).collect();
    for (masses, restitution) in [(&[1.0; 20][..], 0.5), (&[1.0; 6], 0.8), (&mixed, 0.0), (&mixed, 0.3)] {
        for (settings, _) in methods() {
            let (run, outcome) = run(&stack(masses, 0.05, restitution, 20.0), settings);
            assert_eq!(outcome.unwrap(), Outcome::Finished);
            for (i, ball) in run.state().chunks(2).enumerate() {
                assert_close(ball[0], i as f64, 1e-9);
                assert_close(ball[1], 0.0, 1e-9);
            }
        }
    }
}

#[test]
fn a_resting_stack_logs_no_impact() {
    for (settings, _) in methods() {
        let (run, outcome) = run(&stack(&[1.0; 40], 0.0, 0.9, 5.0), settings);
        assert_eq!((outcome.unwrap(), run.log().len()), (Outcome::Finished, 0));
        assert_close(run["y39"], 39.0, 1e-11);
    }
}

/// The groove is where `y = -x` meets `y = x + x^3`, in lengths of `length` and times of `time`, around `origin`.
#[test]
fn a_ball_settles_in_a_curved_groove_in_any_units() {
    for (length, time, origin) in
        [(1.0, 1.0, 0.0), (1e-9, 1e-6, 0.0), (1e7, 1e3, 0.0), (1.0, 1.0, 1e4), (1e-3, 1e9, 7.0)]
    {
        for (restitution, (settings, _)) in [0.0, 0.5, 0.8].into_iter().flat_map(|e| methods().map(|it| (e, it))) {
            let [x, y] = ["x", "y"].map(|axis| format!("({axis}/{length:e} - {origin})"));
            let keys = format!("position = ['x', 'y'], velocity = ['u', 'v'], restitution = {restitution}");
            let text = model(
                &format!("x = {:e}, y = {:e}, u = 0, v = 0", (origin - 0.4) * length, (origin + 1.0) * length),
                &format!("x = 'u', y = 'v', u = 0, v = {:e}", -9.8 * length / time / time),
                30.0 * time,
                &format!(
                    "surface = [{{ name = 'a', gap = '{y} + {x}', {keys} }}, {{ name = 'b', gap = '{y} - {x} - {x}^3', {keys} }}]"
                ),
            );
            let (run, outcome) = run(&text, settings);
            assert_eq!(outcome.map_err(|error| error.to_string()), Ok(Outcome::Finished), "{settings:?}\n{text}");
            ["x", "y"].into_iter().for_each(|axis| assert_close(run[axis] / length, origin, 1e-9));
        }
    }
}

/// Galperin's billiard with no room, so that all its collisions are at one instant. They lose energy, and yet they end,
/// as a loop over the two laws shows.
#[test]
fn a_long_chain_of_impacts_that_ends_is_exact() {
    let (mass, restitution) = (4e6, 0.9999);
    let (mut light, mut heavy) = (0.0, -1.0_f64);
    while heavy < light {
        let impulse = (1.0 + restitution) * (light - heavy) / (1.0 + 1.0 / mass);
        (light, heavy) = (f64::abs(light - impulse), heavy + impulse / mass);
    }
    let surfaces = format!(
        "surface = [{{ name = 'wall', gap = 'a', position = 'a', velocity = 'u' }}, {{ name = 'pair', gap = 'b - a',
        position = ['a', 'b'], velocity = ['u', 'v'], mass = [1, {mass}], restitution = {restitution} }}]"
    );
    let text = model("a = 0, b = 0, u = 0, v = -1", "a = 'u', b = 'v', u = 0, v = 0", 1.0, &surfaces);
    assert_close(run(&text, Settings::new()).0["v"], heavy, 1e-11);
}

#[test]
fn a_mass_may_switch_during_contact() {
    let pair = "[[surface]]\nname = 'pair'\ngap = 'b - a'\nposition = ['a', 'b']\nvelocity = ['va', 'vb']\n\
                mass = ['if(t < 5, 1, 3)', 1]\nrestitution = 0";
    let text = crate::on_zero::model("a = 1, va = 0, b = 1, vb = 0", "a = 'va', va = -1, b = 'vb', vb = -2", 9.0, pair);
    // Their common acceleration is the mean of the two, weighted by mass: 3/2, and then 5/4.
    crate::on_zero::assert_near(&text, &[("va", -12.5), ("vb", -12.5)], 1e-10);
}
