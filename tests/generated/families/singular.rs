//! Motions that start from, end at or come close to a point where their rates have no series.

use super::one_of;
use crate::case::Case;
use crate::model::Model;
use crate::random::{Random, short};
use crate::roots::bisect;

pub fn from_or_to_zero(random: &mut Random) -> Case {
    one_of(random, &[draining_tank, substrate, drag_from_rest, path_from_rest, lags, steady_chain, root_of_decay])
}

/// A level that reaches zero in finite time, and stays.
fn draining_tank(random: &mut Random) -> Case {
    let (p, rate) = (random.pick(&[0.5, 0.5, 0.3, 0.75]), random.between(0.5, 2.0));
    let mut model = Model::until(short(random.between(0.5, 3.0) / (rate * (1.0 - p))));
    let root = if p == 0.5 { "sqrt(h)" } else { "h^p" };
    model.params([("p", p), ("rate", rate)]);
    model.define("flow", random.pick(&["rate*#", "if(h > 0, rate*#, 0)"]).replace('#', root));
    model.state("h", 1.0, "-flow");
    model.state("out", 0.0, "flow");
    let level = move |s: f64| (1.0 - rate * (1.0 - p) * s).max(0.0).powf(1.0 / (1.0 - p));
    Case::new(model)
        .keeps("h", 1.0, move |s, state| state[0] - level(s))
        .keeps("the volume", 1.0, |_, state| state[0] + state[1] - 1.0)
}

/// Michaelis and Menten's substrate runs out, just short of the pole of its rate.
fn substrate(random: &mut Random) -> Case {
    let (half, end) = (random.magnitude(0.01, 1.0), random.between(0.5, 4.0));
    let mut model = Model::until(end);
    model.state("c", 1.0, format!("-c/({half} + c)"));
    let logarithm = bisect(|log: f64| log.exp() + half * log - 1.0 + end, -1e3, 0.0);
    Case::new(model).ends_with("c", logarithm.exp(), 1.0)
}

fn drag_from_rest(random: &mut Random) -> Case {
    let (angle, pull) = (random.pick(&[0.0, 1.0]) * random.between(0.0, 6.0), random.between(0.5, 4.0));
    let mut model = Model::until(random.between(1.0, 5.0));
    model.params([("angle", angle), ("pull", pull)]);
    model.define("speed", random.pick(&["sqrt(p^2 + q^2)", "(p*p + q*q)^0.5"]));
    model.state("p", 0.0, "pull*(cos(angle) - speed*p)");
    model.state("q", 0.0, "pull*(sin(angle) - speed*q)");
    Case::new(model).keeps("p", 1.0, move |s, state| state[0] - angle.cos() * (pull * s).tanh()).keeps(
        "q",
        1.0,
        move |s, state| state[1] - angle.sin() * (pull * s).tanh(),
    )
}

/// The length of the path `(s^2/2, bend*s^3/3)`, which starts with no speed.
fn path_from_rest(random: &mut Random) -> Case {
    let (bend, end) = (random.between(0.5, 2.0), random.between(1.0, 2.0));
    let mut model = Model::until(end);
    model.coordinate("x", [0.0, 0.0], 1);
    model.coordinate("y", [0.0, 0.0], format!("2*{bend}*vx"));
    model.state("length", 0.0, "sqrt(vx^2 + vy^2)");
    let length = ((1.0 + (bend * end).powi(2)).powf(1.5) - 1.0) / (3.0 * bend * bend);
    Case::new(model).ends_with("length", length, 2.0 * length)
}

/// A chain of lags that starts empty, and a Hill function of the last, whose derivative is integrated.
fn lags(random: &mut Random) -> Case {
    let (count, end) = (random.whole(2, 5), random.between(3.0, 8.0));
    let n = if random.chance(0.5) { f64::from(random.whole(2, 4)) } else { random.between(1.2, 6.0) };
    let mut model = Model::until(end);
    model.param("n", n);
    model.define("x0", 1);
    (1..=count).for_each(|i| model.state(&format!("x{i}"), 0.0, format!("x{} - x{i}", i - 1)));
    model.define("dose", format!("2*x{count}"));
    model.state("effect", 0.0, format!("n*dose^(n - 1)/(1 + dose^n)^2*2*(x{} - x{count})", count - 1));
    let terms = (1..count).scan(1.0, |term, k| {
        *term *= end / f64::from(k);
        Some(*term)
    });
    let last = 1.0 - (-end).exp() * (1.0 + terms.sum::<f64>());
    Case::new(model).ends_with(&format!("x{count}"), last, 1.0).ends_with(
        "effect",
        1.0 - 1.0 / (1.0 + (2.0 * last).powf(n)),
        n,
    )
}

/// An oscillator beside a chain whose rates are nothing but rounding.
fn steady_chain(random: &mut Random) -> Case {
    let (supply, loss, fast) = (random.between(1.0, 5.0), random.magnitude(0.01, 1.0), random.magnitude(2.0, 50.0));
    let end = random.between(5.0, 20.0);
    let mut model = Model::until(end);
    model.params([("supply", supply), ("loss", loss), ("fast", fast)]);
    model.state("a", supply / loss, "supply - loss*a");
    model.state("b", supply / loss, "a - b");
    model.state("c", supply / loss / fast, "b - fast*c");
    model.coordinate("x", [1.0, 0.0], "-x");
    Case::new(model).ends_with("x", end.cos(), end / 2.0).ends_with("c", supply / loss / fast, supply / loss / fast)
}

/// A fractional power of a state that decays, in some draws until it underflows.
fn root_of_decay(random: &mut Random) -> Case {
    let (p, end) = (random.pick(&[0.5, 0.25, 1.5, 2.5]), random.magnitude(5.0, 900.0));
    let mut model = Model::until(end);
    model.state("x", 1.0, "-x");
    model.state("y", 0.0, if p == 0.5 { "sqrt(x)".to_owned() } else { format!("x^{p}") });
    Case::new(model).ends_with("y", -(-p * end).exp_m1() / p, 1.0 + 1.0 / p)
}

pub fn soft_walls(random: &mut Random) -> Case {
    one_of(random, &[wall_from_afar, hertz_spring])
}

/// A particle comes from far away at speed 1, and a steep potential sends it back.
fn wall_from_afar(random: &mut Random) -> Case {
    type Potential = fn(f64, f64) -> f64;
    const WALLS: [(&str, Potential); 4] = [
        ("n/x^(n + 1)", |x, n| x.powf(-n)),
        ("n*exp(-n*x)", |x, n| (-n * x).exp()),
        ("2*n*x*exp(-n*x^2)", |x, n| (-n * x * x).exp()),
        ("2*n*x/(1 + n*x^2)^2", |x, n| 1.0 / (1.0 + n * x * x)),
    ];
    let ((force, potential), n) = (random.pick(&WALLS), f64::from(random.whole(2, 12)));
    let distance = random.magnitude(5.0, 1000.0);
    let mut model = Model::until(2.0 * distance);
    model.param("n", n);
    model.coordinate("x", [distance, -1.0], force);
    let energy = move |x: f64, v: f64| v * v / 2.0 + potential(x, n);
    // The force multiplies an error in the position, whose own size is near 1 at the wall.
    Case::new(model).keeps("the energy", n, move |_, state| energy(state[0], state[1]) - energy(distance, -1.0)).keeps(
        "staying in front of the wall",
        1.0,
        |_, state| state[0].min(0.0),
    )
}

/// A ball falls on a spring that only pushes, or is let go just touching it.
fn hertz_spring(random: &mut Random) -> Case {
    let (p, stiffness) = (random.pick(&[1.5, 1.5, 1.0, 1.25, 2.5]), random.magnitude(10.0, 1e4));
    let height = random.pick(&[0.0, 1.0]) * random.between(0.2, 1.0);
    let sag = (1.0 / stiffness).powf(1.0 / p);
    let mut model = Model::until(short(random.between(5.0, 12.0) * (height + sag).sqrt()));
    model.params([("p", p), ("k", stiffness)]);
    model.coordinate("y", [height, 0.0], random.pick(&["k*max(-y, 0)^p - 1", "if(y < 0, k*(-y)^p, 0) - 1"]));
    let energy = move |y: f64, v: f64| v * v / 2.0 + y + stiffness * (-y).max(0.0).powf(p + 1.0) / (p + 1.0);
    // Errors in the energy add up over as many as four bounces.
    Case::new(model).keeps("the energy", 8.0 * (height + sag), move |_, state| energy(state[0], state[1]) - height)
}
