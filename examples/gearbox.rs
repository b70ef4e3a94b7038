//! An automatic gearbox on a drive cycle. The driver follows a table of speeds, and each shift takes time.

mod common;

use carom::math::{clamp, if_else, time};
use carom::{Event, Interpolation, Model, Outside, Plot, Table, Table2};

fn main() -> common::Result {
    let options = common::options();
    let (seconds, speeds) = ([0.0, 22.0, 40.0, 46.0, 62.0, 90.0], [0.0, 19.0, 19.0, 30.0, 30.0, 3.0]);
    let cycle = Table::new("cycle", &seconds, &speeds, Interpolation::Linear, Outside::Hold)?;
    let ratio = Table::new("ratio", &[1.0, 2.0, 3.0, 4.0], &[3.5, 2.1, 1.4, 1.0], Interpolation::Hold, Outside::Error)?;
    let newton_metres = [[0.0, 120.0], [-15.0, 210.0], [-30.0, 170.0]];
    let torque = Table2::new("torque", &[800.0, 3500.0, 6000.0], &[0.0, 1.0], &newton_metres, Outside::Hold)?;

    let mut model = Model::new();
    let [speed, gear, wanted] = model.states([("speed", 0.0), ("gear", 1.0), ("wanted", 1.0)]);
    let demand = 0.4 * (cycle.at(time()) - speed);
    let (pedal, brake) = (clamp(&demand, 0.0, 1.0), clamp(-&demand, 0.0, 1.0));
    let (engaged, rpm) = (wanted.equals(gear), 110.0 * ratio.at(gear) * speed);
    let drive = if_else(&engaged, 11.5 * ratio.at(gear) * torque.at(&rpm, &pedal), 0.0);
    model.rate(speed, (drive - 6000.0 * brake - 0.4 * speed * speed) / 1300.0);
    model.rate(gear, 0.0);
    model.rate(wanted, 0.0);
    let should_rise = &engaged & gear.less_than(4.0) & rpm.greater_than(2000.0 + 3500.0 * &pedal);
    let should_drop = &engaged & gear.greater_than(1.0) & rpm.less_than(900.0 + 1900.0 * &pedal);
    let up = model.add("shift up", Event::becomes(should_rise).set(wanted, gear + 1.0));
    let down = model.add("shift down", Event::becomes(should_drop).set(wanted, gear - 1.0));
    model.add("engage", Event::becomes(!engaged).after(0.3).set(gear, wanted));
    model.output("rpm", rpm);
    model.output("pedal", pedal);

    let mut car = model.compile()?;
    car.record();
    car.run(90.0)?;

    println!("{} shifts up and {} down, ending at {:.0} rpm", car.count(up), car.count(down), car.output("rpm"));
    let figure = Plot::series(car.trajectory(), ["speed", "pedal", "rpm", "gear"]).title("An automatic gearbox");
    options.save("gearbox.png", |path| figure.labels("seconds", "").save(path))
}
