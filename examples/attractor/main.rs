//! Balls that accelerate at a constant rate toward an attractor, under a speed cap. A click moves the attractor.
//!
//! Options: `--bodies N`, `--seed S`, `--out DIR`, and `--live` for a window that takes real clicks.

#[path = "../common/mod.rs"]
mod common;
mod live;

use carom::nalgebra::Vector2;
use carom::{Bodies, Body, BodyIntegrator, ExprVector, Plot};
use common::bodies::random_vector;

pub(crate) const PULL: f64 = 0.02;
pub(crate) const CAP: f64 = 2.0;
pub(crate) const START: Vector2<f64> = Vector2::new(225.0, 225.0);
const CLICKS: [(f64, Vector2<f64>); 2] = [(400.0, Vector2::new(520.0, 90.0)), (800.0, Vector2::new(380.0, 400.0))];

pub(crate) fn system(balls: impl IntoIterator<Item = Body<2>>) -> Bodies<2> {
    let mut bodies = Bodies::new();
    bodies.extend(balls);
    let attractor = ExprVector::from([bodies.param("x", START.x), bodies.param("y", START.y)]);
    bodies.force(|ball| PULL * ball.mass() * (attractor - ball.position()).normalize());
    bodies.speed_cap("cap", CAP);
    bodies
}

pub(crate) fn scattered(count: usize, seed: u64) -> impl Iterator<Item = Body<2>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let ball = move |_| Body::at(START + random_vector(&mut random, 225.0)).velocity(random_vector(&mut random, 1.0));
    (0..count).map(ball).map(|ball| ball.radius(5.0))
}

pub(crate) fn move_attractor(balls: &mut BodyIntegrator<2>, to: Vector2<f64>) -> carom::Result<()> {
    balls.set_param("x", to.x)?;
    balls.set_param("y", to.y)
}

fn attractor_at(time: f64) -> Vector2<f64> {
    CLICKS.iter().rfind(|click| click.0 <= time).map_or(START, |click| click.1)
}

#[derive(clap::Args)]
struct Own {
    /// Open a window that takes clicks
    #[arg(long)]
    live: bool,
}

fn main() -> common::Result {
    let (options, count, seed) = common::bodies::options::<Own>(12);
    let mut bodies = system(scattered(count, seed));
    if options.own.more.live {
        return live::show(&mut bodies.compile()?, move_attractor);
    }
    let click = bodies.timer_at("click", CLICKS.map(|click| click.0));
    let mut balls = bodies.compile()?;
    balls.record();
    let mut top_speed: f64 = 0.0;
    let outcome = balls.run_with(1200.0, |hit, balls| {
        top_speed = hit.bodies().iter().map(|&ball| balls.velocity(ball).norm()).fold(top_speed, f64::max);
        if hit.is(click) { move_attractor(balls, attractor_at(hit.time())) } else { Ok(()) }
    })?;

    println!("{outcome} at t = {}, after {} clicks", balls.time(), balls.count(click));
    println!("the cap of {CAP} was reached {} times, at a speed of at most {top_speed}", balls.count("cap"));
    let figure =
        Plot::bodies(balls.tracks()).moving_point("attractor", attractor_at).title("Balls and a moving attractor");
    options.save_figures("attractor", &figure)
}
