//! Fits the restitution and the drag of a table tennis ball to the times of its bounces.

mod common;

use carom::math::abs;
use carom::nalgebra::{DMatrix, DVector};
use carom::{Model, Plot, Surface};

/// Made up for this example, as a microphone would time them: to a millisecond, from the closed form of each flight with
/// a restitution of 0.88 and a drag of 0.12 / m.
const MEASURED: [f64; 8] = [0.461, 1.181, 1.777, 2.277, 2.704, 3.071, 3.389, 3.665];

fn main() -> common::Result {
    let options = common::options();
    let mut model = Model::new();
    let [y, v] = model.states([("y", 1.0), ("v", 0.0)]);
    let (e, drag) = (model.param("e", 0.8), model.param("drag", 0.0));
    model.rate(y, v);
    model.rate(v, -9.81 - drag * v * abs(v));
    model.add("table", Surface::new(y, [y], [v]).restitution(e));
    let mut ball = model.compile()?.differentiate_by([e, drag])?;
    ball.record();

    let ([best_e, best_drag], runs) = common::least_squares::solve([0.8, 0.0], |guess| {
        ball.reset().and_then(|()| ball.set_param(e, guess[0])).and_then(|()| ball.set_param(drag, guess[1])).ok()?;
        ball.run(6.0).ok()?;
        let bounces: Vec<_> = ball.log().iter().collect();
        let bounces = bounces.get(..MEASURED.len())?;
        let misses = DVector::from_fn(bounces.len(), |i, _| bounces[i].time() - MEASURED[i]);
        Some((misses, DMatrix::from_fn(bounces.len(), 2, |i, by| bounces[i].time_sensitivity([e, drag][by]))))
    })?;

    println!("after {runs} runs: restitution {best_e:.4}, drag {best_drag:.4} / m");
    let measured = MEASURED.map(|time| [time, 0.0]);
    let figure = Plot::series(ball.trajectory(), [y]).points("times to fit", &measured).x_range(0.0, 4.0);
    options.save("fit.png", |path| figure.title("A fit to the times of eight bounces").save(path))
}
