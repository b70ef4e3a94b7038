//! A ball bounces down a wavy ramp and along the ground, until two impacts come within a microsecond.

mod common;

use std::f64::consts::PI;

use carom::math::cos;
use carom::{Model, Plot, Surface};

fn main() -> common::Result {
    let options = common::options();
    let mut model = Model::new();
    let [x, y, vx, vy] = model.states([("x", 0.0), ("y", 1.2), ("vx", 0.0), ("vy", 0.0)]);
    model.rate(x, vx);
    model.rate(y, vy);
    model.rate(vx, 0.0);
    model.rate(vy, -9.8);
    let height = 1.0 - x + 0.05 * cos(11.0 * PI * x);
    let ramp = model.add("ramp", Surface::new(y - height, [x, y], [vx, vy]).restitution(0.8));
    let ground = model.add("ground", Surface::new(y, [y], [vy]).restitution(0.8));

    let mut ball = model.compile()?;
    ball.record();
    let mut bounces = Vec::new();
    let outcome = ball.run_with(10.0, |hit| match bounces.last() {
        Some(&(_, previous)) if hit.time() - previous < 1e-6 => hit.stop(),
        _ => bounces.push((hit.event(), hit.time())),
    })?;

    let bounces_on = |surface| bounces.iter().filter(|&&(event, _)| event == surface).count();
    println!("{} at t = {}", ball.describe(&outcome), ball.time());
    println!("{} bounces on the ramp, {} on the ground", bounces_on(ramp), bounces_on(ground));
    let figure = Plot::path(ball.trajectory(), x, y).boundary(ramp).boundary(ground).title("The wavy ramp");
    options.save("wavy_ramp.png", |path| figure.save(path))
}
