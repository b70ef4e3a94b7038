//! Drops a ball from 100,000 points above the wavy ramp, on every core, and maps where each first reaches the ground.

mod common;

use std::f64::consts::PI;
use std::time::Instant;

use carom::math::cos;
use carom::{Event, Model, Outcome, Plot, Surface};

/// The starts span one wave of the ramp, and lie up to `HEIGHT` above it.
const LEFT: f64 = 0.58;
const RIGHT: f64 = 0.78;
const HEIGHT: f64 = 0.25;
const COLUMNS: u32 = 400;
const ROWS: u32 = 250;

/// A ball that has not reached the ground by then is taken to stay in its valley.
const PATIENCE: f64 = 5.0;

fn main() -> common::Result {
    let options = common::options();
    let ramp = |x: carom::Expr| 1.0 - &x + 0.05 * cos(11.0 * PI * x);
    let mut model = Model::new();
    let (start, drop) = (model.param("start", 0.0), model.param("drop", HEIGHT));
    let (x, y) = (model.state("x", start), model.state("y", ramp(start.into()) + drop));
    let [vx, vy] = model.states([("vx", 0.0), ("vy", 0.0)]);
    model.rate(x, vx);
    model.rate(y, vy);
    model.rate(vx, 0.0);
    model.rate(vy, -9.8);
    model.add("ramp", Surface::new(y - ramp(x.into()), [x, y], [vx, vy]).restitution(0.8));
    model.add("ground", Event::falling(y).stop());

    let centres = |count: u32, from: f64, to: f64| {
        Vec::from_iter((0..count).map(|cell| from + (to - from) * (f64::from(cell) + 0.5) / f64::from(count)))
    };
    let (places, heights, started) = (centres(COLUMNS, LEFT, RIGHT), centres(ROWS, 0.0, HEIGHT), Instant::now());
    let landings = model.compile()?.batch(
        heights.iter().flat_map(|&height| places.iter().map(move |&place| (place, height))),
        |ball, &(place, height)| ball.set_param(start, place).and(ball.set_param(drop, height)).map(|()| PATIENCE),
        |ball, _, outcome| if matches!(outcome, Outcome::Stopped(_)) { ball[x] } else { f64::NAN },
    );
    let landings: Vec<f64> = landings.into_iter().collect::<carom::Result<_>>()?;
    let (all, stuck) = (landings.len(), landings.iter().filter(|x| x.is_nan()).count());
    println!("{all} runs in {:.1?}: {} reach the ground, and {stuck} stay in a valley", started.elapsed(), all - stuck);

    let figure = Plot::heat_map("x on landing", &places, &heights, &landings)
        .labels("x at the start", "height above the ramp")
        .title("Where the ball first reaches the ground (grey: it stays in a valley)");
    options.save("landing_map.png", |path| figure.save(path))
}
