//! Bodies on surfaces: they stay in front, gain no energy, and come to rest where geometry says.
//!
//! Gravity is 2 throughout, so that a fall from a height of 1 takes a time of 1.

use super::one_of;
use crate::case::Case;
use crate::model::{Model, Trigger};
use crate::random::{Random, short};
use crate::signal::Signal;

const PLANE: [(&str, f64); 2] = [("x", 1.0), ("y", 1.0)];

/// Several times what the slowest of these bodies takes to come to rest. Rest costs next to nothing.
const SETTLED: f64 = 100.0;

/// 0, or a restitution that is low enough for bounces to die out soon.
fn lossy(random: &mut Random) -> f64 {
    random.pick(&[0.0, 1.0, 1.0]) * random.between(0.05, 0.6)
}

pub fn floors(random: &mut Random) -> Case {
    one_of(random, &[dropped_ball, dropped_ball, lift_off, shaken_table])
}

fn dropped_ball(random: &mut Random) -> Case {
    let (restitution, floor) = (lossy(random), random.pick(&[0.0, 0.0, 1.0, -3.0]));
    let limit = (1.0 + restitution) / (1.0 - restitution);
    let mut model = Model::until(short(limit * random.between(1.1, 2.0)));
    model.param("ground", floor);
    model.coordinate("y", [floor + 1.0, 0.0], -2);
    let gap = random.pick(&["y - ground", "y - ground", "1e-6*(y - ground)", "exp(y - ground) - 1"]);
    model.surface("floor", gap, &[("y", 1.0)], restitution).condition =
        random.pick(&[None, None, Some("vy <= 0".to_owned())]);
    if random.chance(0.3) {
        model.event("watch", Trigger::Falling("y - ground".to_owned()));
    }
    let height = move |s: f64| {
        // Each flight is a parabola, with its top in the middle.
        let (mut top, mut half) = (0.0, 1.0);
        while s > top + half && half > 1e-9 {
            (top, half) = (top + half + restitution * half, restitution * half);
        }
        (half * half - (s - top).powi(2)).max(0.0)
    };
    let scale = limit * (1.0 + floor.abs());
    Case::new(model).keeps("y", scale, move |s, state| state[0] - floor - height(s)).ends_with("vy", 0.0, scale)
}

/// A resting body is lifted off by a pull that grows.
fn lift_off(random: &mut Random) -> Case {
    let (growth, flight) = (random.between(0.5, 2.0), random.between(0.5, 2.0));
    let release = 2.0 / growth;
    let mut model = Model::until(release + flight);
    model.coordinate("y", [0.0, 0.0], format!("{growth}*s - 2"));
    model.state("rested", 0.0, random.pick(&["if(y == 0, 1, 0)", "if(y > 0, 0, 1)", "1 - sign(y)"]));
    model.surface("floor", "y", &[("y", 1.0)], lossy(random));
    Case::new(model).ends_with("y", growth * flight.powi(3) / 6.0, 4.0).ends_with("rested", release, release)
}

/// A ball settles on a table that moves too gently to throw it.
fn shaken_table(random: &mut Random) -> Case {
    let (frequency, end) = (random.between(1.0, 3.0), random.between(15.0, 20.0));
    let amplitude = short(random.between(0.05, 0.3) / frequency.powi(2));
    let mut model = Model::until(end);
    model.coordinate("y", [1.0, 0.0], -2);
    model.surface("table", &format!("y - {amplitude}*sin({frequency}*s)"), &[("y", 1.0)], lossy(random));
    Case::new(model)
        .keeps("staying above the table", 1.0, move |s, state| (state[0] - amplitude * (frequency * s).sin()).min(0.0))
        .ends_with("y", amplitude * (frequency * end).sin(), 1.0)
        .ends_with("vy", amplitude * frequency * (frequency * end).cos(), frequency)
}

pub fn arenas(random: &mut Random) -> Case {
    one_of(random, &[box_with_random_floor, box_with_random_floor, bowl])
}

fn ball(end: f64, x: [f64; 2], y: [f64; 2]) -> Model {
    let mut model = Model::until(end);
    model.coordinate("x", x, 0);
    model.coordinate("y", y, -2);
    model
}

/// Claims that a [`ball`] gains no energy, and that it loses none if `is_lossless`.
fn with_energy(model: Model, start: [f64; 4], is_lossless: bool) -> Case {
    let energy = |state: &[f64]| (state[1].powi(2) + state[3].powi(2)) / 2.0 + 2.0 * state[2];
    // The energy is of size 4 or so, and its errors add up over a few swings or bounces.
    Case::new(model).keeps("the energy", 10.0, move |_, state| {
        let gain = energy(state) - energy(&start);
        if is_lossless { gain } else { gain.max(0.0) }
    })
}

fn box_with_random_floor(random: &mut Random) -> Case {
    // A ball that slides into a kink of a single gap has no defined motion, so only elastic balls meet kinks.
    let restitution = if random.chance(0.6) { 1.0 } else { lossy(random) };
    let depth = if restitution == 1.0 { random.whole(0, 2) } else { 0 };
    let Signal { tree, steepness } = Signal::draw(random, 3.0, depth);
    let floor = tree * short((1.0 / steepness).min(0.3));
    let (x, y) = ([random.between(0.7, 2.3), random.between(-1.5, 1.5)], [random.between(0.5, 1.5), 0.0]);
    let mut model = ball(random.between(4.0, 10.0), x, y);
    model.surface("floor", &format!("y - {}", floor.text("clamp(x, 0, 3)")), &PLANE, restitution);
    model.surface("left", "x - 0.5", &PLANE, restitution);
    model.surface("right", "2.5 - x", &PLANE, restitution);
    with_energy(model, [x[0], x[1], y[0], y[1]], restitution == 1.0).keeps("staying inside", 3.0, move |_, state| {
        (state[2] - floor.at(state[0])).min(state[0] - 0.5).min(2.5 - state[0]).min(0.0)
    })
}

/// A ball bounces inside the unit circle, or is let go on its lower half and swings like a pendulum.
fn bowl(random: &mut Random) -> Case {
    let (angle, is_touching) = (random.between(-1.4, 1.4), random.chance(0.4));
    let restitution = if random.chance(0.5) { 1.0 } else { lossy(random) };
    let (radius, speed) = if is_touching { (1.0, 0.0) } else { (random.between(0.0, 0.7), random.between(-1.0, 1.0)) };
    let (x, y) = ([radius * angle.sin(), speed], [-radius * angle.cos(), 0.0]);
    let mut model = ball(random.between(4.0, 10.0), x, y);
    model.surface("bowl", random.pick(&["1 - x^2 - y^2", "1 - sqrt(x^2 + y^2)"]), &PLANE, restitution);
    with_energy(model, [x[0], x[1], y[0], y[1]], is_touching || restitution == 1.0).keeps(
        "staying inside",
        1.0,
        |_, state| (state[0].hypot(state[2]) - 1.0).max(0.0),
    )
}

pub fn piles(random: &mut Random) -> Case {
    one_of(random, &[groove, stack])
}

/// A ball ends at the vertex between two walls, which may be curved. Some draws have a third surface through it.
fn groove(random: &mut Random) -> Case {
    let [vertex_x, vertex_y] = [(); 2].map(|()| random.pick(&[0.0, 1.0]) * random.between(-2.0, 2.0));
    let x = [vertex_x + random.between(-0.3, 0.3), random.between(-0.5, 0.5)];
    let mut model = ball(SETTLED, x, [vertex_y + random.between(1.0, 1.5), 0.0]);
    model.define("across", format!("x - {vertex_x}"));
    model.define("up", format!("y - {vertex_y}"));
    let restitution = lossy(random);
    for (name, side) in [("left", -1.0), ("right", 1.0)] {
        let shape = random.pick(&["across", "across", "sinh(across)", "(across + across^3)"]);
        model.surface(name, &format!("up - {}*{shape}", side * random.between(0.6, 2.0)), &PLANE, restitution);
    }
    if random.chance(0.3) {
        model.surface("third", &format!("up - {}*across", random.between(-0.5, 0.5)), &PLANE, restitution);
    }
    let rest = [("x", vertex_x), ("y", vertex_y), ("vx", 0.0), ("vy", 0.0)];
    rest.into_iter().fold(Case::new(model), |case, (state, value)| case.ends_with(state, value, 3.0))
}

/// Balls of different masses are dropped on one another, or start in a stack.
fn stack(random: &mut Random) -> Case {
    let (count, diameter, restitution) = (random.whole(2, 5), random.between(0.1, 0.5), lossy(random));
    let spacing = diameter + random.pick(&[0.0, 1.0, 1.0]) * random.between(0.05, 0.3);
    let balls: Vec<(String, f64)> = (1..=count).map(|i| (format!("y{i}"), random.magnitude(0.5, 2.0))).collect();
    let balls: Vec<(&str, f64)> = balls.iter().map(|(name, mass)| (name.as_str(), *mass)).collect();
    let mut model = Model::until(SETTLED);
    for (&(name, _), place) in balls.iter().zip(1..) {
        model.coordinate(name, [f64::from(place) * spacing, 0.0], -2);
    }
    model.surface("floor", &format!("y1 - {diameter}"), &balls[..1], restitution);
    for pair in balls.windows(2) {
        let (lower, upper) = (pair[0].0, pair[1].0);
        model.surface(&format!("under_{upper}"), &format!("{upper} - {lower} - {diameter}"), pair, restitution);
    }
    balls.iter().zip(1..).fold(Case::new(model), |case, (&(name, _), place)| {
        case.ends_with(name, f64::from(place) * diameter, 3.0).ends_with(&format!("v{name}"), 0.0, 3.0)
    })
}
