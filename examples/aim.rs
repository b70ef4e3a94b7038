//! Aims a throw so that, after two bounces on the wavy ramp, the ball passes through a hoop.

mod common;

use std::f64::consts::PI;

use carom::math::cos;
use carom::nalgebra::DVector;
use carom::{Model, Plot, Surface};

const HOOP: [f64; 2] = [0.9, 0.75];
/// When it is to get there.
const ARRIVAL: f64 = 0.9;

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
    let mut ball = model.compile()?.differentiate_by([vx, vy])?;
    ball.record();

    let (throw, runs) = common::least_squares::solve([0.0, 0.0], |throw| {
        ball.reset().and_then(|()| ball.set(vx, throw[0])).and_then(|()| ball.set(vy, throw[1])).ok()?;
        ball.run(ARRIVAL).ok()?;
        let miss = DVector::from_vec(vec![ball[x] - HOOP[0], ball[y] - HOOP[1]]);
        Some((miss, ball.sensitivity().jacobian().rows(0, 2).into()))
    })?;

    let miss = (ball[x] - HOOP[0]).hypot(ball[y] - HOOP[1]);
    println!("after {runs} runs: a throw of {throw:.6?} bounces {} times, and misses by {miss:.0e}", ball.count(ramp));
    let figure = Plot::path(ball.trajectory(), x, y).boundary(ramp).points("hoop", &[HOOP]);
    options.save("aim.png", |path| figure.title("A shot through two bounces").save(path))
}
