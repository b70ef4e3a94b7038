//! A thermostat holds a room between 18 and 22 degrees through a day, while the weather outside changes.

mod common;

use std::f64::consts::TAU;

use carom::math::{cos, time};
use carom::{Event, Model, Plot};

fn main() -> common::Result {
    let options = common::options();
    let mut model = Model::new();
    let [room, heater] = model.states([("temperature", 20.0), ("heater", 0.0)]);
    let outside = 8.0 - 6.0 * cos(TAU / 24.0 * time());
    model.rate(room, 8.0 * heater - 0.3 * (room - outside));
    model.rate(heater, 0.0);
    let on = model.add("on", Event::falling(room - 18.0).set(heater, 1.0));
    model.add("off", Event::rising(room - 22.0).set(heater, 0.0));

    let mut house = model.compile()?;
    house.record();
    house.run(24.0)?;

    println!("the heater came on {} times, first at t = {}", house.count(on), house.log().times(on)[0]);
    let figure = Plot::series(house.trajectory(), [room, heater]).title("A thermostat").labels("hours", "");
    options.save("thermostat.png", |path| figure.save(path))
}
