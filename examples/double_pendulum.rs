//! A double pendulum, given by its energies, swings against an elastic wall.

mod common;

use carom::math::{cos, sin};
use carom::{Mechanism, Model, Plot, Surface};

fn main() -> common::Result {
    let options = common::options();
    let mut model = Model::new();
    let [a, b, wa, wb] = model.states([("a", 1.4), ("b", 1.9), ("wa", 0.0), ("wb", 0.0)]);
    let kinetic = wa * wa + 0.5 * wb * wb + cos(a - b) * wa * wb;
    let potential = -9.8 * (2.0 * cos(a) + cos(b));
    model.mechanism(Mechanism::with_kinetic([a, b], [wa, wb], &kinetic).potential(&potential));
    let (x, y) = (sin(a) + sin(b), -cos(a) - cos(b));
    let wall = model.add("wall", Surface::new(&x + 0.5, [a, b], [wa, wb]));
    model.output("x", x);
    model.output("y", y);
    model.output("energy", kinetic + potential);

    let mut pendulum = model.compile()?;
    let energy = pendulum.output("energy");
    pendulum.record();
    pendulum.run(8.0)?;

    println!("{} impacts changed the energy by {:.0e}", pendulum.count(wall), pendulum.output("energy") - energy);
    let figure =
        Plot::path(pendulum.trajectory(), "x", "y").region(|x, _| x + 0.5).title("The tip of a double pendulum");
    options.save("double_pendulum.png", |path| figure.save(path))
}
