//! A coated tablet every six hours, which opens eight hours after it is taken. So two can be on their way at once.

mod common;

use carom::math::time;
use carom::{Event, Model, Plot};

fn main() -> common::Result {
    let options = common::options();
    let (absorption, elimination, litres) = (1.1, 0.15, 30.0);
    let mut model = Model::new();
    let [gut, body] = model.states([("gut", 0.0), ("body", 0.0)]);
    model.rate(gut, -absorption * gut);
    model.rate(body, absorption * gut - elimination * body);
    let tablet = Event::every(6.0).at_start().when(time().less_than(36.0));
    model.add("tablet opens", tablet.after(8.0).set(gut, gut + 100.0));
    let effective = model.add("effective", Event::becomes((body / litres).at_least(3.0)));
    model.output("mg/L", body / litres);

    let mut patient = model.compile()?;
    patient.record();
    patient.run(60.0)?;

    println!("effective from hour {:.2}", patient.log().times(effective)[0]);
    let figure = Plot::series(patient.trajectory(), ["gut", "mg/L"]).title("Repeated doses with a lag");
    options.save("dosing.png", |path| figure.labels("hours", "").save(path))
}
