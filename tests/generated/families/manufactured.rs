//! Models made of random signals: some around a solution that is chosen first, and some that contract.

use crate::case::{Case, Claim, Ending};
use crate::model::{Model, Trigger};
use crate::random::{Random, short};
use crate::roots::{self, Crossing, Crossings};
use crate::signal::Signal;

/// Functions of `#` that vanish at 0, with slopes of at most 1.
const COUPLINGS: [&str; 10] = [
    "#",
    "sin(#)",
    "tanh(#)",
    "atan(#)",
    "asinh(#)",
    "#/(1 + #^2)",
    "(1 - cos(#))",
    "clamp(#, -0.1, 0.1)",
    "abs(#)",
    "max(#, 0)",
];

/// Adds the state `name`, whose solution is `offset + signal`. Its error decays faster than the error of `other` feeds
/// it, so no error grows.
fn follow(random: &mut Random, model: &mut Model, [name, other]: [&str; 2], signal: &Signal, offset: (&str, f64)) {
    let decay = random.pick(&[0.0, 1.0, 1.0]) * random.magnitude(0.2, 5.0);
    let coupling = random.pick(&COUPLINGS).replace('#', &format!("error_{other}"));
    let feedback = if decay == 0.0 { String::new() } else { format!(" + {decay}*({coupling}/2 - error_{name})") };
    model.define(&format!("error_{name}"), format!("{name} - {} - {}", offset.0, signal.tree.text("s")));
    model.state(name, offset.1 + signal.tree.at(0.0), signal.tree.derivative().text("s") + &feedback);
}

fn draw_signal(random: &mut Random, end: f64) -> Signal {
    let depth = random.whole(1, 3);
    Signal::draw(random, end, depth)
}

/// Two coupled states follow their signals, while a timer kicks one of them along with its offset.
pub fn tracking(random: &mut Random) -> Case {
    let end = random.between(2.0, 6.0);
    let (f, g) = (draw_signal(random, end), draw_signal(random, end));
    let (offset, kick) = (random.pick(&[0.0, 0.0, 2.0, -20.0]), random.between(-0.3, 0.3));
    let mut model = Model::until(end);
    model.params([("offset", offset), ("kick", kick)]);
    follow(random, &mut model, ["x", "y"], &f, ("offset", offset));
    follow(random, &mut model, ["y", "x"], &g, ("base", 0.0));
    model.state("base", 0.0, 0);

    let count = random.whole(0, 4);
    let period = short(end / (f64::from(count) + 0.5));
    let ticks: Vec<f64> = (1..=count).map(|k| f64::from(k) * period).collect();
    let trigger = if count > 0 && random.chance(0.5) { Trigger::At(ticks.clone()) } else { Trigger::Every(period) };
    model.event("tick", trigger).set("y", "y + kick").set("base", "base + kick");

    // The error of a step is relative to the state or to its change, and each state feeds the other.
    let scale = 2.0 + offset.abs();
    let sharpness = 1.0 + f.steepness + g.steepness;
    Case { sharpness, ..Case::new(model) }
        .fires("tick", ticks, 1.0)
        .ends_with("base", f64::from(count) * kick, 1.0)
        .keeps("x", scale, move |s, state| state[0] - offset - f.tree.at(s))
        .keeps("y", scale, move |s, state| state[1] - state[2] - g.tree.at(s))
}

fn draw_crossings(random: &mut Random, end: f64) -> (Signal, f64, Crossings) {
    loop {
        let (signal, level) = (draw_signal(random, end), random.between(-0.8, 0.8));
        if let Some(crossings) = roots::crossings(&signal, level, end).filter(|found| !found.all.is_empty()) {
            return (signal, level, crossings);
        }
    }
}

/// An event on a signal, or on a state that follows it, with a direction, a condition, a counter and perhaps a stop.
pub fn crossings(random: &mut Random) -> Case {
    let end = random.between(3.0, 8.0);
    let (signal, level, Crossings { all: mut due, sensitivity }) = draw_crossings(random, end);
    let offset = random.pick(&[0.0, 0.0, 2.0, 10.0]);
    let mut model = Model::until(end);
    model.params([("offset", offset), ("level", level)]);
    model.state("count", 0.0, 0);
    if random.chance(0.7) {
        follow(random, &mut model, ["x", "x"], &signal, ("offset", offset));
        model.define("height", "x - offset - level");
    } else {
        model.define("height", signal.tree.text("s") + " - level");
    }

    let form = random.pick(&["height", "height", "height", "1e-12*height", "tanh(50*height)", "sign(height)"]);
    let trigger = match random.pick(&[None, Some(true), Some(false)]) {
        None => Trigger::Crossing(form.to_owned()),
        Some(is_rising) => {
            due.retain(|crossing| crossing.is_rising == is_rising);
            if is_rising { Trigger::Rising(form.to_owned()) } else { Trigger::Falling(form.to_owned()) }
        }
    };
    let event = model.event("cross", trigger).set("count", "count + 1");
    let mut times: Vec<f64> = due.iter().map(|&Crossing { time, .. }| time).collect();
    let scale = (2.0 + offset) * sensitivity;
    let mut ending = Ending::Finished;
    match random.whole(0, 5) {
        0 if form == "height" => {
            event.condition = Some(random.pick(&["height == 0", "height >= 0", "not height > 0"]).to_owned());
        }
        1 => {
            event.condition = Some("count < 1.5".to_owned());
            times.truncate(2);
        }
        2 if times.len() >= 2 => {
            event.stop = Some("count > 0.5".to_owned());
            times.truncate(2);
            ending = Ending::Stopped { time: times[1], scale };
        }
        _ => {}
    }
    // An event that stops the run makes no assignments.
    let count = times.len() - usize::from(matches!(ending, Ending::Stopped { .. }));
    Case { ending, sharpness: 1.0 + signal.steepness, ..Case::new(model) }.fires("cross", times, scale).ends_with(
        "count",
        count as f64,
        1.0,
    )
}

/// A ring of states, each driven by a signal of the next and by a rough input. Each decays twice as fast as the next
/// can move it, so runs stay as close as their errors.
pub fn network(random: &mut Random) -> Case {
    const INPUTS: [&str; 6] = [
        "sin(#)",
        "sign(sin(#))",
        "(# - floor(#))",
        "if(cos(#) >= 0.5 or s < 1, 1, 0)",
        "atan2(sin(#), cos(#))/pi",
        "abs(cos(#))^1.5",
    ];
    let (count, mut model) = (random.whole(2, 3), Model::until(random.between(2.0, 5.0)));
    for i in 0..count {
        let depth = random.whole(1, 2);
        let signal = Signal::draw(random, 2.0, depth);
        let gain = short((0.5 / signal.steepness).min(1.0));
        let drive = signal.tree.text(&format!("(1 + tanh(x{}))", (i + 1) % count));
        let phase = format!("{}*s + {}", random.between(0.5, 3.0), random.between(0.1, 0.9));
        let input = random.pick(&INPUTS).replace('#', &phase);
        let rate = format!("{}*({gain}*{drive} + {input} - x{i})", random.magnitude(0.3, 3.0));
        model.state(&format!("x{i}"), random.pick(&[0.0, 1.0]) * random.between(-1.0, 1.0), rate);
    }
    Case::new(model).claim(Claim::RunsAgree { scale: 2.0 })
}
