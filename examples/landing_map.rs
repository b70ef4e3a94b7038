//! Drops a ball from 100,000 points above the wavy ramp, on every core, and maps where each first reaches the ground.

mod common;

use std::error::Error;
use std::f64::consts::PI;
use std::path::Path;
use std::time::Instant;

use carom::math::cos;
use carom::{Event, Model, Outcome, Surface};
use plotters::prelude::*;

/// The starts span one wave of the ramp, and lie up to `HEIGHT` above it.
const LEFT: f64 = 0.58;
const RIGHT: f64 = 0.78;
const HEIGHT: f64 = 0.25;
const COLUMNS: u32 = 400;
const ROWS: u32 = 250;

/// A ball that has not reached the ground by then is taken to stay in its valley.
const PATIENCE: f64 = 5.0;

fn main() -> common::Result {
    let ramp = |x: carom::Expr| 1.0 - &x + 0.05 * cos(11.0 * PI * x);
    let mut model = Model::new();
    let (start, drop) = (model.param("start", 0.0), model.param("drop", HEIGHT));
    let (x, y) = (model.state("x", start), model.state("y", ramp(start.into()) + drop));
    let [vx, vy] = model.states([("vx", 0.0), ("vy", 0.0)]);
    model.rate(x, vx);
    model.rate(y, vy);
    model.rate(vx, 0.0);
    model.rate(vy, -9.8);
    model.add("ramp", Surface::new(y - ramp(x.into()), [x, y], [vx, vy]).restitution(0.8));
    model.add("ground", Event::falling(y).stop());

    let started = Instant::now();
    let landings = model.compile()?.ensemble(0..COLUMNS * ROWS, |ball, cell| {
        let (x0, height) = place(cell, 0.5);
        ball.set_param(start, x0)?;
        ball.set_param(drop, height)?;
        Ok(matches!(ball.run(PATIENCE)?, Outcome::Stopped(_)).then(|| ball[x]))
    });
    let landings: Vec<Option<f64>> = landings.into_iter().collect::<carom::Result<_>>()?;
    let landed = landings.iter().flatten().count();
    let (all, time) = (landings.len(), started.elapsed());
    println!("{all} runs in {time:.1?}: {landed} reach the ground, and {} stay in a valley", all - landed);

    common::save("landing_map.png", |path| draw(&landings, path).map_err(carom::Error::callback))
}

/// The point a fraction of the way along a cell's diagonal.
fn place(cell: u32, fraction: f64) -> (f64, f64) {
    let along = |index: u32, count: u32| (f64::from(index) + fraction) / f64::from(count);
    (LEFT + (RIGHT - LEFT) * along(cell % COLUMNS, COLUMNS), HEIGHT * along(cell / COLUMNS, ROWS))
}

fn draw(landings: &[Option<f64>], path: &Path) -> Result<(), Box<dyn Error + Send + Sync>> {
    const SIZE: (u32, u32) = (1490, 920);
    const FONT: (&str, u32) = ("sans-serif", 24);
    plotters::style::register_font(FONT.0, FontStyle::Normal, dejavu::sans::regular()).map_err(|_| "unusable font")?;
    let (near, far) = landings.iter().flatten().fold((f64::MAX, f64::MIN), |(a, b), &x| (a.min(x), b.max(x)));
    let colour = |x: f64| ViridisRGB::get_color_normalized(x, near, far);

    let mut pixels = vec![0; (3 * SIZE.0 * SIZE.1) as usize];
    {
        let page = BitMapBackend::with_buffer(&mut pixels, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let page = page
            .margin(15, 0, 0, 0)
            .titled("Where the ball first reaches the ground (grey: it stays in a valley)", (FONT.0, 30))?;
        let (left, right) = page.split_horizontally(1330);

        let mut map = ChartBuilder::on(&left);
        let mut map =
            map.margin(20).x_label_area_size(70).y_label_area_size(90).build_cartesian_2d(LEFT..RIGHT, 0.0..HEIGHT)?;
        map.draw_series((0..).zip(landings).map(|(cell, landing)| {
            Rectangle::new(
                [place(cell, 0.0), place(cell, 1.0)],
                landing.map_or(RGBColor(215, 215, 215), colour).filled(),
            )
        }))?;
        map.configure_mesh()
            .disable_mesh()
            .label_style(FONT)
            .x_label_formatter(&|x| format!("{x:.2}"))
            .y_label_formatter(&|y| format!("{y:.2}"))
            .y_labels(6)
            .x_desc("x at the start")
            .y_desc("height above the ramp")
            .draw()?;

        let mut key = ChartBuilder::on(&right);
        let mut key =
            key.margin(20).margin_bottom(90).right_y_label_area_size(90).build_cartesian_2d(0.0..1.0, near..far)?;
        let level = |band: u32| near + (far - near) * f64::from(band) / 256.0;
        key.draw_series(
            (0..256)
                .map(|band| Rectangle::new([(0.0, level(band)), (1.0, level(band + 1))], colour(level(band)).filled())),
        )?;
        key.configure_mesh()
            .disable_mesh()
            .label_style(FONT)
            .y_label_formatter(&|x| format!(" {x:.1}"))
            .y_desc("x on landing")
            .draw()?;
    }
    let mut png = png::Encoder::new(std::fs::File::create(path)?, SIZE.0, SIZE.1);
    png.set_color(png::ColorType::Rgb);
    Ok(png.write_header()?.write_image_data(&pixels)?)
}
