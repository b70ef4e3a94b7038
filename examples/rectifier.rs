//! A bridge rectifier charges a capacitor through a wire. The wire's inductance against the blocking diodes has a time
//! constant of picoseconds, so the problem is stiff, and carom changes to Radau by itself.

mod common;

use std::f64::consts::TAU;

use carom::math::{abs, if_else, sin, time};
use carom::{Event, Model, Plot};

fn main() -> common::Result {
    let options = common::options();
    let (inductance, capacitance, load) = (1e-4, 470e-6, 50.0);
    let mut model = Model::new();
    let [current, voltage] = model.states([("current", 0.0), ("voltage", 0.0)]);
    let source = abs(12.0 * sin(TAU * 50.0 * time())) - 1.4;
    let resistance = if_else(current.greater_than(0.0), 1.0, 1e7);
    model.rate(current, (source - voltage - resistance * current) / inductance);
    model.rate(voltage, (current - voltage / load) / capacitance);
    let on = model.add("diodes conduct", Event::rising(current));
    model.add("diodes block", Event::falling(current));

    let mut circuit = model.compile()?;
    circuit.record();
    circuit.run(0.05)?;

    println!("the diodes conducted {} times, in {} steps", circuit.count(on), circuit.steps());
    let figure = Plot::series(circuit.trajectory(), [voltage, current]).title("A bridge rectifier");
    options.save("rectifier.png", |path| figure.labels("seconds", "volts, amperes").save(path))
}
