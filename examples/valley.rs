//! A ball lands in a valley of the wavy ramp. Its bounces die out, and it goes on sliding back and forth.

mod common;

use std::f64::consts::PI;

use carom::math::cos;
use carom::{Model, Plot, Surface};

fn main() -> common::Result {
    let options = common::options();
    let mut model = Model::new();
    let [x, y, vx, vy] = model.states([("x", 0.466), ("y", 0.55), ("vx", 0.0), ("vy", 0.0)]);
    let drag = 1.5;
    model.rate(x, vx);
    model.rate(y, vy);
    model.rate(vx, -drag * vx);
    model.rate(vy, -drag * vy - 9.8);
    let height = 1.0 - x + 0.05 * cos(11.0 * PI * x);
    let ramp = model.add("ramp", Surface::new(y - height, [x, y], [vx, vy]).restitution(0.7));

    let mut ball = model.compile()?;
    ball.record();
    ball.run(30.0)?;

    for change in ball.log().changes() {
        println!("{:?} on `{}` at t = {}", change.kind(), change.name(), change.time());
    }
    println!("after {} bounces the ball lies at ({:.6}, {:.6})", ball.count(ramp), ball[x], ball[y]);
    let figure = Plot::path(ball.trajectory(), x, y).boundary(ramp).points("at rest", &[[ball[x], ball[y]]]);
    let figure = figure.x_range(0.41, 0.56).title("Coming to rest in a valley");
    options.save("valley.png", |path| figure.save(path))
}
