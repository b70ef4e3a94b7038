//! Relays, dry friction and resets, solved piece by piece.

use std::f64::consts::{PI, TAU};

use super::one_of;
use crate::case::{Case, Ending};
use crate::model::{Model, Trigger};
use crate::random::{Random, short};
use crate::signal::Signal;

/// One of the ways in which people write the sign of `name`.
fn sign_of(random: &mut Random, name: &str) -> String {
    let forms = ["sign(#)", "sign(#)", "if(# > 0, 1, -1)", "if(# >= 0, 1, -1)", "if(# < 0, -1, 1)", "#/abs(#)"];
    random.pick(&forms).replace('#', name)
}

pub fn relays(random: &mut Random) -> Case {
    one_of(random, &[pushed_block, pushed_block, rubbing_oscillator, sliding_tracker, peak_detector])
}

/// A block halts under a friction of 1, sticks, and is freed by a push that grows.
fn pushed_block(random: &mut Random) -> Case {
    let growth = random.between(0.2, 1.0);
    let halt = random.between(0.2, 0.8) / growth;
    let is_static = random.chance(0.4);
    let grip = if is_static { random.between(1.1, 2.0) } else { 1.0 };
    let (release, end) = (grip / growth, short(grip / growth + random.between(0.5, 2.0)));
    let mut model = Model::until(end);
    model.define("push", format!("{growth}*s"));
    let rate = match is_static {
        true => format!("if(v == 0 and abs(push) <= {grip}, 0, push - sign(v))"),
        false => format!("push - {}", sign_of(random, "v")),
    };
    let gained = move |from: f64, to: f64| growth * (to * to - from * from) / 2.0 - (to - from);
    model.state("v", -gained(0.0, halt), rate);
    model.state("stuck", 0.0, random.pick(&["if(v == 0, 1, 0)", "if(v != 0, 0, 1)"]));
    let speed = move |s: f64| if s < halt { gained(halt, s) } else { gained(release, s.max(release)) };
    Case::new(model).keeps("v", 1.0 + speed(end), move |s, state| state[0] - speed(s)).ends_with(
        "stuck",
        release - halt,
        end,
    )
}

/// Each half swing of an oscillator with dry friction is shorter by twice the friction, until the spring is too weak.
fn rubbing_oscillator(random: &mut Random) -> Case {
    let (swings, friction) = (random.whole(1, 6), random.between(0.05, 0.3));
    let remainder = random.between(-0.7, 0.7) * friction;
    let start = 2.0 * friction * f64::from(swings) + remainder;
    let mut model = Model::until(short(PI * f64::from(swings) + random.between(1.0, 5.0)));
    model.coordinate("x", [start, 0.0], format!("-x - {friction}*{}", random.pick(&["sign(vx)", "if(vx > 0, 1, -1)"])));
    let scale = start * f64::from(swings + 1);
    Case::new(model).ends_with("x", remainder * (-1.0_f64).powi(swings), scale).ends_with("vx", 0.0, scale)
}

/// A relay that is faster than a signal catches up with it, and slides along it.
fn sliding_tracker(random: &mut Random) -> Case {
    let (end, depth) = (random.between(2.0, 5.0), random.whole(0, 2));
    let Signal { tree, steepness } = Signal::draw(random, end, depth);
    let (speed, lead) = (short(1.5 * steepness + 1.0), random.between(-1.0, 1.0));
    let mut model = Model::until(end);
    model.define("error", format!("x - {}", tree.text("s")));
    let start = tree.at(0.0) + lead;
    model.state("x", start, format!("-{speed}*{}", sign_of(random, "error")));
    Case { sharpness: speed, ..Case::new(model) }.keeps("x", 2.0, move |s, state| {
        let (chasing, target) = (start - speed.copysign(lead) * s, tree.at(s));
        state[0] - if lead > 0.0 { chasing.max(target) } else { chasing.min(target) }
    })
}

/// A state that follows a growing wave upward, and holds its last crest.
fn peak_detector(random: &mut Random) -> Case {
    let growth = random.between(0.05, 0.2);
    let crest = TAU * f64::from(random.whole(0, 2)) + PI / 2.0 + growth.atan();
    let mut model = Model::until(short(crest + random.between(0.5, 3.0)));
    model.param("growth", growth);
    model.define("wave", "exp(growth*s)*sin(s)");
    model.define("slope", "exp(growth*s)*(growth*sin(s) + cos(s))");
    model.state("peak", 0.0, "if(wave >= peak and slope > 0, slope, 0)");
    let peak = (growth * crest).exp() * crest.sin();
    Case::new(model).ends_with("peak", peak, peak)
}

pub fn resets(random: &mut Random) -> Case {
    one_of(random, &[thermostat, leaky_neuron, ball_by_event])
}

/// A temperature relaxes toward 1 or -1, and a heater switches at the edges of a band around 0.
fn thermostat(random: &mut Random) -> Case {
    let (edge, count) = (random.between(0.1, 0.6), random.whole(2, 8));
    let (first, half_period) = (-(1.0 - edge).ln(), 2.0 * edge.atanh());
    let switch_time = |k: i32| first + f64::from(k) * half_period;
    let mut model = Model::until(switch_time(count - 1) + half_period / 2.0);
    model.state("x", 0.0, random.pick(&["heater - x", "if(heater > 0, 1, -1) - x"]));
    model.state("heater", 1.0, 0);
    model.event("off", Trigger::Rising(format!("x - {edge}"))).set("heater", -1);
    model.event("on", Trigger::Falling(format!("x + {edge}"))).set("heater", 1);
    let times = |parity: i32| (parity..count).step_by(2).map(switch_time).collect();
    // An error in `x` delays every later switch, by itself over the slope.
    let scale = f64::from(count) * edge / (1.0 - edge);
    Case::new(model).fires("off", times(0), scale).fires("on", times(1), scale)
}

fn leaky_neuron(random: &mut Random) -> Case {
    let (drive, count) = (random.between(1.3, 4.0), random.whole(1, 8));
    let period = (drive / (drive - 1.0)).ln();
    let mut model = Model::until(period * (f64::from(count) + 0.5));
    model.state("x", 0.0, format!("{drive} - x"));
    let spike = model.event("spike", Trigger::Rising("x - 1".to_owned())).set("x", random.pick(&["0", "x - 1"]));
    spike.condition = random.pick(&[None, Some("x >= 1".to_owned())]);
    let times = (1..=count).map(|k| f64::from(k) * period).collect();
    Case::new(model).fires("spike", times, f64::from(count) / (drive - 1.0))
}

/// A ball falls for a time of 1 and bounces by a plain event, a few times or until the bounces accumulate.
fn ball_by_event(random: &mut Random) -> Case {
    let (restitution, floor) = (random.between(0.3, 0.9), random.pick(&[0.0, 0.0, 1.0, -3.0]));
    let limit = (1.0 + restitution) / (1.0 - restitution);
    let bounce = |k: i32| limit - (limit - 1.0) * restitution.powi(k);
    let (count, accumulates) = (random.whole(1, 3), random.chance(0.5));
    let mut model =
        Model::until(if accumulates { short(1.5 * limit) } else { bounce(count - 1).midpoint(bounce(count)) });
    model.param("ground", floor);
    model.coordinate("y", [floor + 1.0, 0.0], -2);
    let trigger = random.pick(&[Trigger::Falling as fn(_) -> _, Trigger::Crossing])("y - ground".to_owned());
    let event = model.event("bounce", trigger).set("vy", format!("-{restitution}*vy"));
    event.condition = random.pick(&[None, Some("vy < 0"), Some("y <= ground and vy < 0")]).map(str::to_owned);
    let scale = limit * (1.0 + floor.abs());
    match accumulates {
        true => Case { ending: Ending::Zeno { time: limit, scale }, ..Case::new(model) },
        false => Case::new(model).fires("bounce", (0..count).map(bounce).collect(), scale),
    }
}
