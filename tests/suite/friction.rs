//! Coulomb's friction, at one contact and at several.

use carom::math::{cos, sin, sqrt};
use carom::{Budget, ErrorKind, Method, Model, ModelFile, Outcome, Settings, Surface};

use crate::support::both_methods::{assert_ends_with, assert_fails_with, assert_finishes, for_each_run};
use crate::support::{assert_close, draws};

fn block(keys: &str, push: &str, speed: f64) -> String {
    format!(
        "state = {{ x = 0, y = 0, vx = {speed}, vy = 0 }}\nrates = {{ x = 'vx', y = 'vy', vx = '{push}', vy = -10 }}\nrun.until = 4
        surface = [{{ name = 'floor', gap = 'y', position = ['x', 'y'], velocity = ['vx', 'vy'], {keys} }}]\n"
    )
}

/// A rigid body with a contact at each of some corners. `y` and `a` are its height and its tilt.
fn body(corners: &[[f64; 2]], keys: &str, start: &str, push: &str) -> String {
    let surface = |(index, [u, v]): (usize, &[f64; 2])| {
        format!(
            "[[surface]]\nname = 'c{index}'\ngap = 'y + {u}*sin(a) + {v}*cos(a)'\nslip = 'vx - ({u}*sin(a) + {v}*cos(a))*w'
            position = ['x', 'y', 'a']\nvelocity = ['vx', 'vy', 'w']\n{keys}\n"
        )
    };
    format!(
        "state = {{ x = 0, vy = 0, w = 0, {start} }}\nrun.until = 8\noutputs.load = 'force(c0)'
        mechanism = [{{ position = ['x', 'y', 'a'], velocity = ['vx', 'vy', 'w'], kinetic = '(vx^2 + vy^2 + 0.4*w^2)/2', force = ['{push}', -10, 0] }}]\n{}",
        String::from_iter(corners.iter().enumerate().map(surface))
    )
}

fn changes(run: &carom::Integrator) -> String {
    Vec::from_iter(run.log().changes().map(|it| format!("{} {:?} {:.3}", it.name(), it.kind(), it.time()))).join(", ")
}

#[test]
fn a_slip_that_reverses_under_a_strong_push_logs_no_stick() {
    assert_finishes(&block("friction = 0.2", "-4", 6.0), |run, slack| {
        assert_close(run["x"], 3.0 - 9.0, 1e-14 * slack);
        assert_eq!(changes(run), "floor ContactBegan 0.000, floor SlipBegan 0.000");
    });
}

#[test]
fn static_friction_can_exceed_kinetic() {
    assert_ends_with(&block("friction = 'if(vx == 0, 0.6, 0.4)'", "2*t", 0.0), &[("x", 4.0 / 3.0), ("vx", 3.0)], 1e-13);
}

#[test]
fn a_kick_or_a_new_coefficient_ends_a_stick() {
    let kicked = block("friction = 0.5", "0", 0.0)
        + "event = [{ name = 'kick', at = 1, set.vx = -5 }, { name = 'rests', becomes = 'vx == 0' }]";
    assert_finishes(&kicked, |run, slack| {
        assert_close(run["x"], -2.5, 1e-14 * slack);
        run.log().assert_fired("rests", [2.0], 1e-14 * slack);
    });
    assert_ends_with(&block("friction = 'if(t < 3, 0.5, 0)'", "2", 0.0), &[("x", 1.0)], 1e-14);
}

#[test]
fn stacked_blocks_break_away_one_after_the_other() {
    let text = "state = { x1 = 0, y1 = 0, x2 = 0, y2 = 1, u1 = 0, v1 = 0, u2 = 0, v2 = 0 }\nrun.until = 4
    rates = { x1 = 'u1', y1 = 'v1', x2 = 'u2', y2 = 'v2', u1 = '5*t/2', v1 = -10, u2 = 0, v2 = -10 }
    [[surface]]\nname = 'floor'\ngap = 'y1'\nposition = ['x1', 'y1']\nvelocity = ['u1', 'v1']\nmass = [2, 2]\nfriction = 0.2
    [[surface]]\nname = 'top'\ngap = 'y2 - y1 - 1'\nposition = ['x1', 'y1', 'x2', 'y2']\nvelocity = ['u1', 'v1', 'u2', 'v2']
    mass = [2, 2, 1, 1]\nfriction = 0.3\nslip = 'u2 - u1'";
    assert_finishes(text, |run, slack| {
        [("u1", 6.95), ("u2", 5.7)].into_iter().for_each(|(state, want)| assert_close(run[state], want, 1e-13 * slack));
        assert!(changes(run).ends_with("floor SlipBegan 1.200, top SlipBegan 3.000"), "{}", changes(run));
    });
}

/// Two feet that stick are one constraint too many, so their shares of the friction are not determined.
#[test]
fn a_body_on_two_feet_stops_and_breaks_away_as_one_block_does() {
    let feet = [[-1.0, -0.2], [1.0, -0.2]];
    assert_ends_with(&body(&feet, "friction = 0.5", "y = 0.2, a = 0, vx = 3", "0"), &[("x", 0.9), ("vx", 0.0)], 1e-14);
    assert_finishes(&body(&feet, "friction = 0.5", "y = 0.2, a = 0, vx = 0", "5*t"), |run, slack| {
        assert_close(run["vx"], 2.5 * 49.0, 1e-12 * slack);
        assert_close(run.output("load"), 4.5, 1e-13 * slack);
        assert!(
            changes(run).ends_with("c1 StickBegan 0.000, c0 SlipBegan 1.000, c1 SlipBegan 1.000"),
            "{}",
            changes(run)
        );
    });
}

#[test]
fn a_tall_block_rocks_to_rest_without_slipping() {
    let text = body(
        &[[-1.0, -3.0], [1.0, -3.0]],
        "friction = 2\nrestitution = 0",
        "y = '3*cos(0.1) + sin(0.1)', a = 0.1, vx = 0",
        "0",
    );
    assert_ends_with(&text, &[("x", 3.0 * 0.1f64.sin() + 1.0 - 0.1f64.cos()), ("a", 0.0), ("w", 0.0)], 1e-10);
}

/// It can stand if `tan(lean) >= (1 - floor * wall) / (2 * floor)`, which for these is a floor of 0.2845.
#[test]
fn a_ladder_stands_just_if_the_two_frictions_together_can_hold_it() {
    for (floor, stands) in [(0.5, true), (0.286, true), (0.283, false)] {
        let surface = "position = ['x', 'y', 'a'], velocity = ['vx', 'vy', 'w'], mass = [3, 3, 1]";
        let text = format!(
            "state = {{ x = 'cos(1)', y = 'sin(1)', a = 1, vx = 0, vy = 0, w = 0 }}\nrun.until = 1
            rates = {{ x = 'vx', y = 'vy', a = 'w', vx = 0, vy = -10, w = 0 }}
            surface = [
                {{ name = 'floor', gap = 'y - sin(a)', slip = 'vx - sin(a)*w', friction = {floor}, {surface} }},
                {{ name = 'wall', gap = 'x - cos(a)', slip = 'vy + cos(a)*w', friction = 0.4, {surface} }},
            ]"
        );
        assert_finishes(&text, |run, _| assert_eq!((run["a"] - 1.0).abs() < 1e-12, stands, "{floor}"));
    }
}

fn rod(lean: f64, speed: f64, spin: f64, lift: f64) -> String {
    format!(
        "state = {{ x = 0, y = 'sin({lean})/2 + {lift}', a = {lean}, vx = {speed}, vy = 'cos({lean})*{spin}/2', w = {spin} }}
        rates = {{ x = 'vx', y = 'vy', a = 'w', vx = 0, vy = -9.8, w = 0 }}\nrun.until = 0.3
        [[surface]]\nname = 'board'\ngap = 'y - sin(a)/2'\nslip = 'vx + sin(a)*w/2'\nposition = ['x', 'y', 'a']
        velocity = ['vx', 'vy', 'w']\nmass = [12, 12, 1]\nfriction = 2\nrestitution = 0.5"
    )
}

#[test]
fn painleves_paradox_fails_the_run_with_no_solution_with_several_and_when_it_is_reached() {
    for text in [rod(1.1, -1.0, 0.0, 0.0), rod(1.1, -10.0, 8.0, 0.0), rod(0.5, -30.0, 3.0, 0.0)] {
        assert_fails_with(&text, ErrorKind::Ambiguous, &["`board`", "Painlevé"]);
    }
    // Where the foot grips there is none. It stays where it was.
    assert_finishes(&rod(1.1, 0.0, 0.0, 0.0), |run, _| {
        assert_close(run["x"] - run["a"].cos() / 2.0, -1.1f64.cos() / 2.0, 1e-11)
    });
    assert_finishes(&rod(1.1, -1.0, 0.0, 0.01), |run, _| assert!(changes(run).contains("StickBegan")));
}

#[test]
fn friction_that_turns_negative_or_runs_backward_fails_the_run() {
    for_each_run(&block("friction = '0.5 - t'", "0", 9.0), |run, outcome, _| {
        assert!(outcome.unwrap_err().to_string().contains("friction of the surface `floor` is negative"));
        assert_close(run.time(), 0.5, 1e-11);
    });
    let mut run = ModelFile::parse(&block("friction = 0.5", "0", 1.0)).unwrap().compile().unwrap();
    assert!(run.run(-1.0).unwrap_err().to_string().contains("backward"));
}

/// The centre of the disc keeps above a sum of two waves, and the gap is its distance from that to first order.
#[test]
fn a_rough_disc_on_a_random_wavy_floor_stays_above_it_and_never_gains_energy() {
    for seed in 0..draws() {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut between = |low: f64, high: f64| low + (high - low) * random.f64();
        let (radius, inertia) = (between(0.05, 0.3), between(0.3, 1.0));
        let mut model = Model::new();
        let position @ [x, y, _] = model.states([("x", between(-3.0, 3.0)), ("y", between(0.65, 1.5)), ("angle", 0.0)]);
        let velocity @ [vx, vy, spin] =
            model.states([("vx", between(-3.0, 3.0)), ("vy", 0.0), ("spin", between(-30.0, 30.0))]);
        position.into_iter().zip(velocity).for_each(|(state, rate)| model.rate(state, rate));
        velocity.into_iter().zip([0.0, -9.8, 0.0]).for_each(|(state, rate)| model.rate(state, rate));
        let floor = between(0.0, 0.4) * sin(between(0.5, 2.0) * x) + between(0.0, 0.2) * cos(between(2.0, 5.0) * x);
        let slope = floor.derivative(x).unwrap();
        let stretch = sqrt(1.0 + slope.powi(2));
        let (gap, slip) = ((y - floor) / &stretch, (vx + slope * vy) / stretch + radius * spin);
        let surface = Surface::new(&gap, position, velocity).mass([1.0, 1.0, inertia * radius * radius]).slip(slip);
        model.add("floor", surface.friction(between(0.0, 1.0).powi(2) * 1.5).restitution(between(-0.2, 0.8).max(0.0)));
        model.output("gap", gap);
        model.output("energy", 0.5 * (vx * vx + vy * vy + inertia * (radius * spin).powi(2)) + 9.8 * y);

        let (method, error) = if seed % 4 == 3 { (Method::Dop853, 1e-9) } else { (Method::Auto, 1e-12) };
        let mut run = model.compile_with(Settings::new().method(method)).unwrap();
        run.record();
        run.set_budget(Budget::new().steps(100_000));
        assert_eq!(run.run(6.0).map_err(|error| error.to_string()), Ok(Outcome::Finished), "seed {seed}");
        let mut least = f64::INFINITY;
        for sample in run.trajectory().grid(400) {
            let (gap, energy) = (sample.outputs[0], sample.outputs[1]);
            assert!(gap > -error && energy < least + 100.0 * error, "seed {seed}: {sample:?} after {least}");
            least = least.min(energy);
        }
    }
}

#[test]
fn a_crate_that_starts_at_rest_on_two_corners_slides_when_the_push_exceeds_friction() {
    let text = body(&[[-0.5, -1.0], [0.5, -1.0]], "restitution = 0\nfriction = 0.2", "y = 1, a = 0, vx = 0", "5");
    assert_ends_with(&text, &[("vx", 8.0 * (5.0 - 0.2 * 10.0)), ("a", 0.0)], 1e-12);
}

#[test]
fn a_crate_that_sways_within_its_cones_logs_no_slip() {
    let text =
        body(&[[-0.4, -1.0], [0.4, -1.0]], "restitution = 0\nfriction = 0.7", "y = 1, a = 0, vx = 0", "3*sin(8*t)");
    assert_finishes(&text, |run, slack| {
        assert_close(run["x"], 0.0, 1e-14 * slack);
        assert!(!changes(run).contains("SlipBegan"), "{}", changes(run));
    });
}

#[test]
fn three_stacked_logs_stay_at_rest_when_friction_exceeds_two_minus_root_three() {
    let starts = [("-1", "1"), ("1", "1"), ("0", "1 + sqrt(3)")];
    let mut text = String::from("run.until = 6\n");
    for (i, (x, y)) in starts.iter().enumerate() {
        text += &format!("state.x{i} = '{x}'\nstate.y{i} = '{y}'\nrates.u{i} = 0\nrates.v{i} = -10\nrates.w{i} = 0\n");
        text += &format!("rates.x{i} = 'u{i}'\nrates.y{i} = 'v{i}'\nrates.a{i} = 'w{i}'\n");
        text += &String::from_iter(["a", "u", "v", "w"].map(|name| format!("state.{name}{i} = 0\n")));
    }
    for i in 0..2 {
        text += &format!(
            "[[surface]]\nname = 'floor{i}'\ngap = 'y{i} - 1'\nslip = 'u{i} + w{i}'\nrestitution = 0\nfriction = 0.3
            position = ['x{i}', 'y{i}', 'a{i}']\nvelocity = ['u{i}', 'v{i}', 'w{i}']\nmass = [1, 1, 0.5]\n"
        );
    }
    for (i, j) in [(0, 1), (0, 2), (1, 2)] {
        let (dx, dy) = (format!("(x{j} - x{i})"), format!("(y{j} - y{i})"));
        text += &format!(
            "[[surface]]\nname = 'pair{i}{j}'\ngap = 'hypot({dx}, {dy}) - 2'\nrestitution = 0\nfriction = 0.3
            slip = '({dx}*(v{j} - v{i}) - {dy}*(u{j} - u{i}))/hypot({dx}, {dy}) - w{i} - w{j}'
            position = ['x{i}', 'y{i}', 'a{i}', 'x{j}', 'y{j}', 'a{j}']
            velocity = ['u{i}', 'v{i}', 'w{i}', 'u{j}', 'v{j}', 'w{j}']\nmass = [1, 1, 0.5, 1, 1, 0.5]\n"
        );
    }
    assert_ends_with(&text, &[("x0", -1.0), ("x1", 1.0), ("y2", 1.0 + 3.0_f64.sqrt())], 1e-12);
}
