//! Measures error against time for each method, and draws `docs/images/work_precision.png`.

mod orbits;

use std::error::Error;

use carom::{Expr, Model, Settings};
use orbits::{Arenstorf, Kepler, MU, Orbit, least_time};
use plotters::coord::Shift;
use plotters::prelude::*;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The accelerations, from the position and the velocity.
type Forces = fn([Expr; 4]) -> [Expr; 2];

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/images/work_precision.png");
const TOLERANCES: [f64; 9] = [1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15];

/// Each point is timed in every round, so that a busy spell of the machine bends no curve.
const ROUNDS: usize = 6;

const SIZE: (u32, u32) = (1600, 700);

/// plotters does not smooth lines, so the figure is drawn this much larger and averaged down.
const ZOOM: u32 = 3;
const FONT: (&str, u32) = ("sans-serif", 24 * ZOOM);

const METHODS: [(&str, RGBColor); 3] = [
    ("carom, Taylor", RGBColor(0, 114, 178)),
    ("carom, DOP853", RGBColor(213, 94, 0)),
    ("ode_solvers, Dop853", RGBColor(110, 110, 110)),
];

fn main() -> Result {
    plotters::style::register_font(FONT.0, FontStyle::Normal, dejavu::sans::regular()).map_err(|_| "unusable font")?;
    let (width, height) = (ZOOM * SIZE.0, ZOOM * SIZE.1);
    let mut pixels = vec![0; (3 * width * height) as usize];
    {
        let page = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
        page.fill(&WHITE)?;
        let (left, right) = page.split_horizontally(width / 2);
        draw(&left, Arenstorf::NAME, &measure(Arenstorf, arenstorf)?)?;
        draw(&right, Kepler::NAME, &measure(Kepler, kepler)?)?;
    }
    let average = |index: u32| {
        let (x, y, channel) = (index / 3 % SIZE.0 * ZOOM, index / 3 / SIZE.0 * ZOOM, index % 3);
        let block = (0..ZOOM * ZOOM).map(|i| pixels[(3 * ((y + i / ZOOM) * width + x + i % ZOOM) + channel) as usize]);
        (block.map(u32::from).sum::<u32>() / (ZOOM * ZOOM)) as u8
    };
    let mut png = png::Encoder::new(std::fs::File::create(PATH)?, SIZE.0, SIZE.1);
    png.set_color(png::ColorType::Rgb);
    png.write_header()?.write_image_data(&Vec::from_iter((0..3 * SIZE.0 * SIZE.1).map(average)))?;
    println!("wrote {PATH}");
    Ok(())
}

fn inverse_cube(x: &Expr, y: &Expr) -> Expr {
    (x * x + y * y).pow(-1.5)
}

fn arenstorf([x, y, vx, vy]: [Expr; 4]) -> [Expr; 2] {
    let (from_earth, from_moon) = (&x + MU, &x - 1.0 + MU);
    let (earth, moon) = ((1.0 - MU) * inverse_cube(&from_earth, &y), MU * inverse_cube(&from_moon, &y));
    [x + 2.0 * vy - &earth * from_earth - &moon * from_moon, &y - 2.0 * vx - (earth + moon) * &y]
}

fn kepler([x, y, ..]: [Expr; 4]) -> [Expr; 2] {
    let pull = -inverse_cube(&x, &y);
    [&pull * x, pull * y]
}

/// For each of the methods, the time in milliseconds and the error at each tolerance.
fn measure<O: Orbit>(orbit: O, forces: Forces) -> Result<[Vec<(f64, f64)>; 3]> {
    let mut model = Model::new();
    let states = model.states([0, 1, 2, 3].map(|i| (["x", "y", "vx", "vy"][i], O::START[i])));
    let [ax, ay] = forces(states.map(Expr::from));
    for (state, rate) in states.into_iter().zip([states[2].into(), states[3].into(), ax, ay]) {
        model.rate(state, rate);
    }
    println!("{}", O::NAME);
    let mut curves = [(); 3].map(|()| vec![(f64::INFINITY, 0.0); TOLERANCES.len()]);
    for (point, tolerance) in (0..ROUNDS).flat_map(|_| TOLERANCES.into_iter().enumerate()) {
        let settings = Settings::new().tolerance(tolerance);
        let mut taylor = model.compile_with(settings)?;
        let runs: [&mut dyn FnMut() -> f64; 3] = [
            &mut || taylor.reset().and_then(|()| taylor.run(O::DURATION)).map(|_| O::error(taylor.state())).unwrap(),
            &mut || orbit.by_closures(settings),
            &mut || orbit.by_ode_solvers(tolerance),
        ];
        for (run, curve) in runs.into_iter().zip(&mut curves) {
            let error = run();
            curve[point] = (curve[point].0.min(1e3 * least_time(run)), error);
        }
    }
    for (curve, (name, _)) in curves.iter().zip(METHODS) {
        for (tolerance, (time, error)) in TOLERANCES.iter().zip(curve) {
            println!("  {name:20} at {tolerance:5.0e}: {time:7.3} ms, error {error:.1e}");
        }
    }
    Ok(curves)
}

fn draw(area: &DrawingArea<BitMapBackend, Shift>, title: &str, curves: &[Vec<(f64, f64)>; 3]) -> Result {
    let range = |part: fn(&(f64, f64)) -> f64, margin: f64| {
        let values = || curves.iter().flatten().map(part);
        values().fold(f64::MAX, f64::min) / margin..values().fold(0.0, f64::max) * margin
    };
    let (times, errors) = (range(|point| point.0, 1.2), range(|point| point.1, 3.0));
    let ticks = (-3..3).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
    let ticks = ticks.filter(|tick| times.contains(tick)).collect();
    let mut chart = ChartBuilder::on(area)
        .caption(title, FONT)
        .margin(20 * ZOOM)
        .x_label_area_size(70 * ZOOM)
        .y_label_area_size(110 * ZOOM)
        .build_cartesian_2d(times.log_scale().with_key_points(ticks), errors.log_scale())?;
    chart
        .configure_mesh()
        .label_style(FONT)
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.12).stroke_width(ZOOM))
        .axis_style(BLACK.stroke_width(ZOOM))
        .set_all_tick_mark_size(6 * ZOOM)
        .x_label_formatter(&|&time| (time as f32).to_string())
        .y_label_formatter(&|error| format!("{error:.0e}"))
        .x_desc("time (ms)")
        .y_desc("error at the end")
        .draw()?;
    for (curve, (name, colour)) in curves.iter().zip(METHODS) {
        let line = LineSeries::new(curve.iter().copied(), colour.filled().stroke_width(2 * ZOOM)).point_size(5 * ZOOM);
        chart.draw_series(line)?.label(name).legend(move |place| Circle::new(place, 6 * ZOOM, colour.filled()));
    }
    chart
        .configure_series_labels()
        .label_font(FONT)
        .legend_area_size(16 * ZOOM)
        .background_style(WHITE)
        .position(SeriesLabelPosition::UpperRight)
        .draw()?;
    Ok(())
}
