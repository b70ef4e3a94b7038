//! A ball with air drag, written for the `ode_solvers` crate. There it can only stop, a little below the ground.
//! The same `System` in carom bounces, exactly on it.

mod common;

use carom::ode_solvers::{Dopri5, System, Vector4};
use carom::{ClosureEvent, ClosureModel, Plot};

type State = Vector4<f64>;

const DT: f64 = 0.01;

struct Ball {
    drag: f64,
}

impl System<f64, State> for Ball {
    fn system(&self, _t: f64, y: &State, dy: &mut State) {
        let resistance = self.drag * y[2].hypot(y[3]);
        *dy = State::new(y[2], y[3], -resistance * y[2], -resistance * y[3] - 9.8);
    }

    fn solout(&mut self, _t: f64, y: &State, _dy: &State) -> bool {
        y[1] < -1e-9
    }
}

fn main() -> common::Result {
    let options = common::options();
    let thrown = State::new(0.0, 1.0, 6.0, 8.0);

    let mut solver = Dopri5::new(Ball { drag: 0.05 }, 0.0, 10.0, DT, thrown, 1e-10, 1e-10);
    solver.integrate()?;
    if let Some((t, y)) = solver.x_out().last().zip(solver.y_out().last()) {
        println!("ode_solvers stops at t = {t:.6}, at a height of {:.1e}", y[1]);
    }

    let mut model = ClosureModel::from_ode_solvers(thrown, Ball { drag: 0.05 });
    // As `dt` does in ode_solvers. Without it, `solout` is called only after each step, which can be very long.
    model.solout_every(DT);
    model.name_states(["x", "y", "vx", "vy"]);
    let ground = ClosureEvent::falling(|_t, y: &State| y[1]).stop_if(|_t, y| y[3] > -1.0).apply(|_t, y| y[3] *= -0.8);
    model.add("ground", ground);

    let mut ball = model.compile()?;
    ball.record();
    let outcome =
        ball.run_with(10.0, |hit| println!("carom lands at t = {:.6}, at a height of {:.1e}", hit.time(), hit["y"]))?;
    println!("{} at x = {:.6}", ball.describe(&outcome), ball["x"]);
    let figure = Plot::path(ball.trajectory(), "x", "y").title("An ode_solvers system that bounces");
    options.save("from_ode_solvers.png", |path| figure.save(path))
}
