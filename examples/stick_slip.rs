//! A block on a spring is pulled along at a steady speed. Dry friction makes it stick and slip by turns.

mod common;

use carom::math::{abs, exp, sign, time};
use carom::{ChangeKind, Model, Plot};

fn main() -> common::Result {
    let options = common::options();
    let mut model = Model::new();
    let [x, v] = model.states([("position", 0.0), ("speed", 0.0)]);
    let spring = 0.2 * time() - x;
    // Friction is 1 at rest and falls toward 0.5 with speed. `sign(v)` is all that it takes to make the block stick.
    let friction = (0.5 + 0.5 * exp(-5.0 * abs(v))) * sign(v);
    model.rate(x, v);
    model.rate(v, spring - friction);

    let mut block = model.compile()?;
    block.record();
    block.run(35.0)?;

    for change in block.log().changes() {
        match change.kind() {
            ChangeKind::SlidingBegan => println!("sticks at t = {:.6}", change.time()),
            ChangeKind::SlidingEnded => println!("slips  at t = {:.6}", change.time()),
            _ => {}
        }
    }
    options.save("stick_slip.png", |path| Plot::series(block.trajectory(), [x, v]).title("Stick and slip").save(path))
}
