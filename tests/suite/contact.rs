//! Impacts and resting contact, against closed forms.

use carom::{ChangeKind, ErrorKind, Method, Outcome, Settings};

use crate::support::both_methods::{assert_ends_with, assert_fails_with, assert_finishes, for_each_run};
use crate::support::{DOP853_SLACK, DOP853_TOLERANCE, assert_close, assert_failed, draws};

/// A ball in the plane. Each surface is its gap, then any further keys.
fn ball(state: [f64; 4], force: [&str; 2], until: f64, surfaces: &[(&str, &str)]) -> String {
    let ([x, y, vx, vy], [ax, ay]) = (state, force);
    let surfaces = surfaces.iter().enumerate().map(|(index, (gap, keys))| {
        format!(
            "[[surface]]\nname = 's{index}'\ngap = '{gap}'\nposition = ['x', 'y']\nvelocity = ['vx', 'vy']\n{keys}\n"
        )
    });
    format!(
        "state = {{ x = {x}, y = {y}, vx = {vx}, vy = {vy} }}\nrates = {{ x = 'vx', y = 'vy', vx = '{ax}', vy = '{ay}' }}
        run.until = {until}\n{}",
        surfaces.collect::<String>()
    )
}

fn stack(heights: [f64; 3], restitution: f64, top_force: &str, until: f64) -> String {
    let [a, b, c] = heights;
    format!(
        "state = {{ a = {a}, b = {b}, c = {c}, u = 0, v = 0, w = 0 }}\nrun.until = {until}
        rates = {{ a = 'u', b = 'v', c = 'w', u = -9.8, v = -9.8, w = '{top_force}' }}\nsurface = [
        {{ name = 'floor', gap = 'a', position = ['a'], velocity = ['u'], mass = [3], restitution = {restitution} }},
        {{ name = 'low', gap = 'b - a - 1', position = ['a', 'b'], velocity = ['u', 'v'], mass = [3, 0.7], restitution = {restitution} }},
        {{ name = 'high', gap = 'c - b - 1', position = ['b', 'c'], velocity = ['v', 'w'], mass = [0.7, 1.3], restitution = {restitution} }}]"
    )
}

#[test]
fn a_ball_settles_in_a_corner() {
    for e in [0.0, 0.3, 0.9] {
        let keys = format!("restitution = {e}");
        let text = ball([2.0, 1.5, -1.0, 0.0], ["-2", "-9.8"], 1e4, &[("y - 1", &keys), ("x", &keys)]);
        assert_ends_with(&text, &[("x", 0.0), ("y", 1.0), ("vx", 0.0), ("vy", 0.0)], 1e-13);
    }
}

#[test]
fn a_ball_settles_in_a_groove() {
    for (slope, e) in [(0.3, 0.0), (0.3, 0.7), (1.0, 0.5), (3.0, 0.0), (3.0, 0.6), (10.0, 0.2)] {
        for centre in [0.0, 0.7] {
            let keys = format!("restitution = {e}");
            let (left, right) = (format!("y + {slope}*(x - {centre})"), format!("y - 0.9*{slope}*(x - {centre})"));
            let text = ball([centre + 0.05, 1.0, 0.0, 0.0], ["0", "-9.8"], 1e3, &[(&left, &keys), (&right, &keys)]);
            assert_ends_with(&text, &[("x", centre), ("y", 0.0), ("vx", 0.0), ("vy", 0.0)], 1e-12);
        }
    }
}

#[test]
fn a_stack_of_three_settles() {
    for (heights, e) in [([0.0, 1.0, 2.0], 0.5), ([0.5, 1.7, 3.0], 0.0), ([0.5, 1.7, 3.0], 0.5), ([1.0, 2.0, 3.0], 0.8)]
    {
        let expected = [("a", 0.0), ("b", 1.0), ("c", 2.0), ("u", 0.0), ("v", 0.0), ("w", 0.0)];
        assert_ends_with(&stack(heights, e, "-9.8", 1e4), &expected, 1e-12);
    }
}

#[test]
fn the_top_of_a_stack_lifts_off_alone() {
    let text = stack([0.0, 1.0, 2.0], 0.5, "6*(t - 1)", 3.0);
    assert_ends_with(&text, &[("a", 0.0), ("b", 1.0), ("c", 10.0), ("w", 12.0)], 1e-13);
    assert_finishes(&text, |integrator, _slack| assert!(integrator.log().is_empty(), "resting contact is no impact"));
}

#[test]
fn a_dead_bounce_on_a_slope_is_one_impact() {
    assert_finishes(
        &ball([0.0, 1.0, 0.0, 0.0], ["0", "-2"], 2.0, &[("y + 0.75*x", "restitution = 0")]),
        |ball, slack| {
            ball.log().assert_fired("s0", [1.0], 1e-15 * slack);
            assert_close(ball["x"], 0.8 * (1.2 + 0.6), 1e-14 * slack);
            let changes: Vec<_> = ball.log().changes().map(|change| (change.kind(), change.name())).collect();
            assert_eq!(changes, [(ChangeKind::ContactBegan, "s0")]);
        },
    );
}

#[test]
fn two_masses_stick_together_once() {
    let text = "state = { a = 0, b = 1, u = 0.7, v = -0.3 }\nrates = { a = 'u', b = 'v', u = 0, v = 0 }\nrun.until = 1e3
        surface = [{ name = 's', gap = 'b - a', position = ['a', 'b'], velocity = ['u', 'v'], mass = [3, 7], restitution = 0 }]";
    assert_finishes(text, |pair, slack| pair.log().assert_fired("s", [1.0], 1e-15 * slack));
    assert_ends_with(text, &[("a", 0.7), ("b", 0.7)], 1e-12);
}

/// The table's acceleration passes that of gravity where `sin(t) = 1/2`.
#[test]
fn a_shaking_table_throws_the_ball_off() {
    let text = ball([0.0, 0.0, 0.0, 2.0], ["0", "-1"], 1.0, &[("y - 2*sin(t)", "restitution = 0.5")]);
    let flight = 1.0 - std::f64::consts::FRAC_PI_6;
    assert_ends_with(&text, &[("y", 1.0 + 3f64.sqrt() * flight - 0.5 * flight * flight)], 1e-14);
}

#[test]
fn friction_stops_a_resting_block() {
    let text = ball([0.0, 1.0, 3.0, 0.0], ["-0.5*sign(vx)", "-9.8"], 20.0, &[("y", "restitution = 0.5")]);
    assert_ends_with(&text, &[("x", 9.0), ("y", 0.0), ("vx", 0.0), ("vy", 0.0)], 1e-13);
}

#[test]
fn a_ball_with_drag_comes_to_rest() {
    for gap in ["y", "y + 1"] {
        let text = ball([0.0, 1.0, 0.0, 0.0], ["0", "-9.8 - 0.3*vy*abs(vy)"], 20.0, &[(gap, "restitution = 0.7")]);
        assert_ends_with(&text, &[("y", if gap == "y" { 0.0 } else { -1.0 }), ("vy", 0.0)], 1e-14);
    }
}

#[test]
fn a_ball_drops_off_the_end_of_a_shelf() {
    let text = ball([0.0, 0.0, 1.0, 0.0], ["0", "-2"], 3.0, &[("y", "if = 'x < 1'")]);
    assert_ends_with(&text, &[("y", -4.0)], 1e-14);
}

#[test]
fn a_one_way_platform_lets_the_ball_up() {
    let text = ball([0.0, -3.0, 0.0, 4.0], ["0", "-2"], 4.0, &[("y", "if = 'vy < 0'")]);
    assert_finishes(&text, |ball, slack| ball.log().assert_fired("s0", [3.0], 1e-14 * slack));
}

#[test]
fn a_kick_lifts_a_resting_ball() {
    let text = ball([0.0, 0.0, 0.0, 0.0], ["0", "-2"], 3.5, &[("y", "restitution = 0")]);
    assert_finishes(&format!("{text}[[event]]\nname = 'kick'\nat = [1]\nset.vy = 2"), |ball, slack| {
        ball.log().assert_fired("s0", [3.0], 1e-15 * slack)
    });
}

#[test]
fn a_closed_gap_that_approaches_is_an_impact() {
    let text = ball([0.0, 0.0, 0.0, -2.0], ["0", "0"], 1.0, &[("y", "restitution = 0.5")]);
    assert_finishes(&text, |ball, _slack| ball.log().assert_fired("s0", [0.0], 0.0));
    let text = ball([0.0, 0.0, 0.0, 0.0], ["0", "-1"], 1.0, &[("y", "restitution = 0.5")]);
    assert_ends_with(&format!("{text}[[event]]\nname = 'push'\nat = [1]\nset.vy = -2"), &[("vy", 1.0)], 0.0);
}

#[test]
fn the_same_surface_twice_is_harmless() {
    let text =
        ball([0.0, 1.0, 1.0, 0.0], ["0", "-2"], 9.0, &[("y", "restitution = 0.5"), ("3*y", "restitution = 0.5")]);
    assert_ends_with(&text, &[("x", 9.0), ("y", 0.0), ("vy", 0.0)], 1e-14);
}

#[test]
fn a_sliding_ball_meets_a_kink_in_the_floor() {
    let text = ball([-1.0, 0.0, 1.0, 0.0], ["0", "-1"], 1.5, &[("y - max(x, 0)", "restitution = 0")]);
    assert_ends_with(&text, &[("x", 0.1875), ("y", 0.1875)], 1e-14);
}

#[test]
fn a_backward_run_inverts_the_restitution() {
    let text = ball([0.0, 1.0, 0.0, 1.0], ["0", "0"], -2.0, &[("y", "restitution = 0.5")]);
    assert_ends_with(&text, &[("y", 2.0), ("vy", -2.0)], 1e-15);
    assert_fails_with(&text.replace("0.5", "0"), ErrorKind::Invalid, &["`s0`", "backward"]);
}

#[test]
fn a_body_behind_a_surface_is_an_error() {
    assert_fails_with(&ball([0.0, -0.1, 0.0, 5.0], ["0", "0"], 1.0, &[("y", "")]), ErrorKind::Penetration, &["`s0`"]);
    for height in [0.0, 1.0] {
        let text = ball([0.0, height, 0.0, 0.0], ["0", "-1"], 2.0, &[("y", "")]);
        let text = format!("{text}[[event]]\nname = 'sink'\nat = [1]\nset.y = -0.1");
        for_each_run(&text, |ball, outcome, _slack| {
            assert_failed(ball, outcome, ErrorKind::Penetration, &["`s0`"]);
            // It must not fall through on a second try.
            let mut ball = ball.clone();
            let outcome = ball.run(3.0);
            assert_failed(&ball, outcome, ErrorKind::Penetration, &["`s0`"]);
        });
    }
}

#[test]
fn a_crushed_body_is_an_error() {
    for keys in ["restitution = 0", "restitution = 0.5"] {
        let text = ball([0.0, 0.0, 0.0, 0.0], ["0", "-1"], 2.0, &[("y", keys), ("1 - t - y", keys)]);
        assert_fails_with(&text, ErrorKind::Ambiguous, &["`s0`", "`s1`"]);
    }
}

#[test]
fn a_block_slides_in_a_bowl_for_long_without_drift() {
    let text = ball([0.6, -0.8, 0.0, 0.0], ["0", "-1"], 1e4, &[("1 - x^2 - y^2", "")]);
    let pendulum = "state = { a = 0.6435011087932844, w = 0 }\nrates = { a = 'w', w = '-sin(a)' }\nrun.until = 1e4";
    let mut smooth = carom::ModelFile::parse(pendulum).unwrap().model().compile().unwrap();
    assert_eq!(smooth.run(1e4).unwrap(), Outcome::Finished);
    let steps_by_dop853 = crate::support::finished_by_dop853(pendulum).steps();
    assert_finishes(&text, |block, slack| {
        for sample in block.trajectory().grid(50_000) {
            assert_close(sample.state[0].hypot(sample.state[1]), 1.0, 1e-12 * slack);
        }
        assert_close(block["x"], smooth["a"].sin(), 1e-8 * slack);
        let smooth_steps = if slack == DOP853_SLACK { steps_by_dop853 } else { smooth.steps() };
        assert!(block.steps() < 2 * smooth_steps, "{} steps against {smooth_steps}", block.steps());
    });
}

#[test]
fn a_heavy_body_does_not_press_a_light_one_through_the_floor() {
    for mass in [1e3, 1e6, 1e9, 1e12] {
        let text = format!(
            "state = {{ a = 0, b = 2, u = 0, v = 0 }}\nrates = {{ a = 'u', b = 'v', u = -9.8, v = -9.8 }}\nrun.until = 1e3
            surface = [{{ name = 'floor', gap = 'a', position = ['a'], velocity = ['u'], restitution = 0 }},
            {{ name = 'top', gap = 'b - a - 1', position = ['a', 'b'], velocity = ['u', 'v'], mass = [1, {mass}], restitution = 0 }}]"
        );
        assert_ends_with(&text, &[("a", 0.0), ("b", 1.0), ("u", 0.0), ("v", 0.0)], 1e-15);
    }
}

#[test]
fn a_block_flies_off_the_ridge_of_a_roof() {
    for speed in [1.3, 1.7, 2.0, 2.9_f64] {
        let at_ridge = (speed * speed - 0.7).sqrt();
        let text = ball([-0.7, -0.7, speed, speed], ["0", "-1"], 1.5, &[("y + abs(x)", "")]);
        assert_ends_with(&text, &[("x", at_ridge * (1.5 - 2.0 * (speed - at_ridge)))], 1e-14);
    }
}

#[test]
fn a_gap_may_have_any_scale_whose_square_is_a_float() {
    let drop = |gap: &str| ball([0.0, 1.0, 0.0, 0.0], ["0", "-2"], 5.0, &[(gap, "restitution = 0.5")]);
    ["1e100*y", "1e-100*y"].iter().for_each(|gap| assert_ends_with(&drop(gap), &[("y", 0.0), ("vy", 0.0)], 1e-15));
    ["1e160*y", "1e-200*y"]
        .iter()
        .for_each(|gap| assert_fails_with(&drop(gap), ErrorKind::Invalid, &["`s0`", "rescale"]));
}

/// Each kick of 2 gives bounces of 1, 1/2, ..., which end 2 later. Before the first, the bounces had died out too.
#[test]
fn a_ball_that_has_come_to_rest_bounces_when_kicked_into_the_floor() {
    for (restitution, speed) in [(0.5, 0.8), (0.0, 0.0)] {
        let text = ball([0.0, 1.0, 0.0, 0.0], ["0", "-2"], 400.1, &[("y", &format!("restitution = {restitution}"))]);
        assert_finishes(&format!("{text}[[event]]\nname = 'kick'\nevery = 4\nset.vy = -2"), |ball, slack| {
            assert_eq!(ball.log().times("s0").iter().filter(|&time| time % 4.0 == 0.0).count(), 100);
            assert_close(ball["vy"], speed, 1e-12 * slack);
        });
    }
}

/// `abs(vy)` switches at the bottom of each trough, where correcting the drift can change its sign.
#[test]
fn a_block_with_drag_slides_through_troughs() {
    for speed in [0.5, 1.0, 1.5, 2.0] {
        let surface = ("y - 0.25*cos(5*x)", "restitution = 0.2");
        let text = ball([0.25, 2.0, speed, -1.5], ["0", "-9.8 - 0.2*vy*abs(vy)"], 20.0, &[surface]);
        assert_finishes(&text, |block, slack| {
            assert_close(block["y"], 0.25 * (5.0 * block["x"]).cos(), 1e-14 * slack);
        });
    }
}

/// The floor at 0 resolves far smaller bounces than the contacts above it.
#[test]
fn stacks_of_any_masses_and_restitutions_settle() {
    // The last has so many impacts that the run reviews whether it can end.
    for seed in (0..draws()).chain([5950]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let [a, b, c] = [(); 3].map(|()| [1.0, 1.0, 0.7, 30.0][random.usize(..4)]);
        let [e, f, g] = [(); 3].map(|()| [0.0, 0.2, 0.5, 0.8][random.usize(..4)]);
        let [low, high, kick] = [(); 3].map(|()| random.f64() * f64::from(random.bool()));
        let text = format!(
            "state = {{ a = 0, b = '1 + {low}', c = '2 + {low} + {high}', u = {kick}, v = 0, w = 0 }}\nrun.until = 60
            rates = {{ a = 'u', b = 'v', c = 'w', u = '-9.8 - u', v = -9.8, w = -9.8 }}\nsurface = [
            {{ name = 'floor', gap = 'a', position = 'a', velocity = 'u', mass = {a}, restitution = {e} }},
            {{ name = 'low', gap = 'b - a - 1', position = ['a', 'b'], velocity = ['u', 'v'], mass = [{a}, {b}], restitution = {f} }},
            {{ name = 'high', gap = 'c - b - 1', position = ['b', 'c'], velocity = ['v', 'w'], mass = [{b}, {c}], restitution = {g} }}]"
        );
        let dop853 = Settings::new().method(Method::Dop853).tolerance(DOP853_TOLERANCE);
        for (settings, slack) in [(Settings::new(), 1.0), (dop853, DOP853_SLACK)] {
            let mut stack = carom::ModelFile::parse(&text).unwrap().compile_with(settings).unwrap();
            let outcome = stack.run(60.0);
            assert!(matches!(outcome, Ok(Outcome::Finished)), "seed {seed}, {settings:?}: {outcome:?}");
            let errors = stack.state().iter().zip([0.0, 1.0, 2.0, 0.0, 0.0, 0.0]).map(|(got, want)| (got - want).abs());
            assert!(errors.fold(0.0, f64::max) < 1e-12 * slack, "seed {seed}, {settings:?}: {stack:?}");
        }
    }
}

#[test]
fn a_dead_bounce_ends_a_slide_that_it_leads_off() {
    // It lands at t = 1 with vx = 1, which falls at the rate (3 - 2 - 0.5) / 2.
    let text = "state = { x = 0, y = 1, vx = 0, vy = 0 }
        rates = { x = 'vx', y = 'vy', vx = '0.5 - 3*sign(vx)', vy = -2 }
        surface = [{ name = 'slope', gap = 'y + x', position = ['x', 'y'], velocity = ['vx', 'vy'], restitution = 0 }]
        run.until = 6";
    assert_ends_with(text, &[("x", 2.0), ("y", -2.0), ("vx", 0.0)], 1e-14);
}
