//! A ball is thrown with backspin. It skids through its first bounces, grips, and rolls back.

mod common;

use carom::{ChangeKind, Model, Plot, Surface};

fn main() -> common::Result {
    let options = common::options();
    let (mass, radius) = (0.6, 0.12);
    let mut model = Model::new();
    let [x, y, angle] = model.states([("x", 0.0), ("y", 1.0), ("angle", 0.0)]);
    let [vx, vy, spin] = model.states([("vx", 2.0), ("vy", 0.0), ("spin", 35.0)]);
    for (state, rate) in [(x, vx), (y, vy), (angle, spin)] {
        model.rate(state, rate);
    }
    for (state, rate) in [(vx, 0.0), (vy, -9.8), (spin, 0.0)] {
        model.rate(state, rate);
    }
    let masses = [mass, mass, 2.0 / 3.0 * mass * radius * radius];
    let floor = Surface::new(y - radius, [x, y, angle], [vx, vy, spin]).mass(masses).restitution(0.7);
    let floor = model.add("floor", floor.friction(0.15).slip(vx + radius * spin));

    let mut ball = model.compile()?;
    ball.record();
    ball.run(4.5)?;

    for change in ball.log().changes().filter(|change| change.kind() == ChangeKind::StickBegan) {
        println!("it rolls from t = {:.3}, at {:.3} m/s", change.time(), ball[vx]);
    }
    let figure = Plot::path(ball.trajectory(), x, y).boundary(floor).title("A ball with backspin");
    options.save("backspin.png", |path| figure.save(path))
}
