//! Figures of real runs, read back from their files.

use std::f64::consts::PI;
use std::fs;

use carom::math::{cos, sin};
use carom::{ErrorKind, Event, Integrator, Model, Plot, Surface, Trajectory};

/// The records of a run that finishes.
pub fn recorded(model: &Model, until: f64) -> Integrator {
    let mut integrator = model.compile().unwrap();
    integrator.record();
    assert_eq!(integrator.run(until).unwrap(), carom::Outcome::Finished);
    integrator
}

pub fn file(plot: &Plot, name: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    plot.save(folder.path().join(name)).unwrap();
    fs::read(folder.path().join(name)).unwrap()
}

pub fn svg(plot: &Plot) -> String {
    String::from_utf8(file(plot, "figure.svg")).unwrap()
}

/// The content of each text element, still escaped.
pub fn texts(svg: &str) -> Vec<&str> {
    svg.split("<text ").skip(1).map(|element| element.split(['>', '<']).nth(1).unwrap().trim()).collect()
}

pub fn says(svg: &str, words: &[&str]) -> bool {
    words.iter().all(|word| texts(svg).contains(word))
}

const SOLID: &str = r##"<polygon fill="#D7D7D7""##;

/// An elastic ball that meets the floor at t = 1, 3, 5, ...
pub fn ball(floor_name: &str) -> Model {
    let mut model = Model::new();
    let [x, y, vx, vy] = model.states([("x", 0.0), ("y", 1.0), ("vx", 0.5), ("vy", 0.0)]);
    model.rate(x, vx);
    model.rate(y, vy);
    model.rate(vx, 0.0);
    model.rate(vy, -2.0);
    model.add(floor_name, Event::falling(y).set(vy, -vy));
    model.add("tick", Event::at([100.0]));
    model
}

pub fn drift(start: f64, rate: f64) -> Model {
    let mut model = Model::new();
    let x = model.state("x", start);
    model.rate(x, rate);
    model
}

#[test]
fn a_path_marks_each_bounce_and_names_the_events_that_fired() {
    let run = recorded(&ball("floor"), 6.0);
    let figure = svg(&Plot::path(run.trajectory(), "x", "y").title("Ball").labels("", "height"));
    assert!(says(&figure, &["Ball", "x", "height", "floor"]) && !says(&figure, &["tick"]));
    assert_eq!(figure.matches("<circle").count(), 3 + 1, "three bounces and the legend");
    assert_eq!(svg(&Plot::section(run.trajectory(), "floor", "x", "vy")).matches("<circle").count(), 3 + 1);
}

#[test]
fn a_boundary_is_the_region_of_its_function() {
    let run = recorded(&ball("floor"), 6.0);
    let path = || Plot::path(run.trajectory(), "x", "y");
    let filled = svg(&path().boundary("floor"));
    assert!(filled.contains(SOLID) && !svg(&path()).contains(SOLID));
    assert_eq!(filled, svg(&path().region(|_, y| y)));
}

#[test]
fn a_png_has_the_size_asked_for_and_the_solid_below_the_floor() {
    let run = recorded(&ball("floor"), 6.0);
    let plot = Plot::phase(run.trajectory(), "x", "y").boundary("floor").y_range(-1.5, 1.5).size(400, 300);
    let mut reader = png::Decoder::new(std::io::Cursor::new(file(&plot, "figure.PNG"))).read_info().unwrap();
    let mut pixels = vec![0; 400 * 300 * 3];
    let info = reader.next_frame(&mut pixels).unwrap();
    assert_eq!((info.width, info.height), (400, 300));
    let at = |column: usize, row: usize| &pixels[3 * (400 * row + column)..][..3];
    assert_eq!((at(200, 40), at(200, 200)), (&[255; 3][..], &[215; 3][..]));
}

#[test]
fn a_gif_moves_in_every_frame_forward_or_backward() {
    for until in [6.0, -6.0] {
        let run = recorded(&ball("floor"), until);
        let bytes = file(&Plot::phase(run.trajectory(), "x", "y").size(200, 120), "figure.gif");
        let frames: Vec<_> = gif::DecodeOptions::new().read_info(&bytes[..]).unwrap().into_iter().flatten().collect();
        assert_eq!(frames.len(), 100);
        // The clock is in the top sixth.
        let moves = |frame: &gif::Frame| frame.buffer[200 * 20..].iter().any(|&it| Some(it) != frame.transparent);
        assert!(frames.iter().all(moves), "until {until}");
    }
}

#[test]
fn auto_draws_the_wavy_ramp_as_a_path_over_its_walls() {
    for has_surfaces in [false, true] {
        let mut model = Model::new();
        let [x, y, vx, vy] = model.states([("along", 0.0), ("up", 1.2), ("u", 0.0), ("w", 0.0)]);
        model.rate(x, vx);
        model.rate(y, vy);
        model.rate(vx, 0.0);
        model.rate(vy, -9.8);
        let gap = y - (1.0 - x + 0.05 * cos(11.0 * PI * x));
        if has_surfaces {
            model.add("ramp", Surface::new(gap, [x, y], [vx, vy]).restitution(0.8));
            model.add("ground", Surface::new(y, [x, y], [vx, vy]).restitution(0.8));
        } else {
            let slope = 1.0 + 0.55 * PI * sin(11.0 * PI * x);
            let kick = 1.8 * (vx * &slope + vy) / (&slope * &slope + 1.0);
            model.add("ramp", Event::falling(gap).set(vx, vx - &kick * slope).set(vy, vy - kick));
            model.add("ground", Event::falling(y).set(vy, -0.8 * vy));
        }
        let run = recorded(&model, 4.0);
        let by_hand = Plot::path(run.trajectory(), x, y).boundary("ramp").boundary("ground");
        assert!(svg(&Plot::auto(run.trajectory())) == svg(&by_hand), "with surfaces: {has_surfaces}");
    }
}

#[test]
fn auto_draws_crossings_as_a_time_series_or_when_many_as_a_section() {
    let mut model = Model::new();
    let [a, b, va, vb] = model.states([("a", 1.0), ("b", 1.0), ("va", 0.0), ("vb", 0.0)]);
    model.rate(a, va);
    model.rate(b, vb);
    model.rate(va, -a);
    model.rate(vb, -2.0 * b);
    model.add("cut", Event::rising(a));
    let (short, long) = (recorded(&model, 20.0), recorded(&model, 700.0));
    assert!(svg(&Plot::auto(short.trajectory())) == svg(&Plot::series(short.trajectory(), [a, b, va, vb])));
    assert!(svg(&Plot::auto(long.trajectory())) == svg(&Plot::section(long.trajectory(), "cut", b, vb)));
}

#[test]
fn auto_fills_no_event_that_is_only_grazed() {
    let mut model = Model::new();
    let [x, v] = model.states([("x", 0.0), ("v", 1.0)]);
    model.rate(x, v);
    model.rate(v, -x);
    model.add("peak", Event::rising(x - (1.0 - 1e-9)));
    let figure = svg(&Plot::auto(recorded(&model, 10.0).trajectory()));
    assert!(says(&figure, &["peak"]) && !figure.contains(SOLID));
}

#[test]
fn a_moving_boundary_says_when_it_is_shown() {
    let mut model = Model::new();
    let [x, y, vx, vy] = model.states([("x", 0.0), ("y", 1.0), ("vx", 0.0), ("vy", 0.0)]);
    model.rate(x, 1.0);
    model.rate(y, vy);
    model.rate(vx, 0.0);
    model.rate(vy, -2.0);
    model.add("lift", Event::falling(y - 0.1 * x * x - 0.1 * vy).stop());
    let run = recorded(&model, 0.75);
    assert!(says(&svg(&Plot::path(run.trajectory(), x, y).boundary("lift")), &["boundaries as at t = 0.75"]));
}

#[test]
fn states_of_very_different_size_each_keep_a_scale() {
    for count in [2, 14] {
        let mut model = Model::new();
        for index in 0..count {
            let state = model.state(format!("s{index}"), 0.0);
            model.rate(state, [3e-9, 3e9][index % 2]);
        }
        let run = recorded(&model, 1.0);
        assert!(says(&svg(&Plot::series(run.trajectory(), 0..count)), &["×10⁻⁹", "×10⁹", "s0", "s1"]));
    }
}

#[test]
fn names_stay_text_in_svg() {
    let name = "</text><script>\"a\" & 'b'\u{0}\u{1b}, =θ";
    let run = recorded(&ball(name), 2.0);
    let figure = svg(&Plot::path(run.trajectory(), "x", "y").title(name).labels(name, "").points(name, &[[0.5; 2]]));
    let escaped = "&lt;/text&gt;&lt;script&gt;&quot;a&quot; &amp; &apos;b&apos;  , =θ";
    assert_eq!(texts(&figure).into_iter().filter(|&text| text == escaped).count(), 4);
    assert!(!figure.contains("<script") && !figure.contains(['\u{0}', '\u{1b}']));
}

#[test]
fn empty_failed_constant_and_extreme_runs_say_what_they_are_in_every_format() {
    let mut blow_up = Model::new();
    let x = blow_up.state("x", 1.0);
    blow_up.rate(x, x * x);
    let mut failed = blow_up.compile().unwrap();
    failed.record();
    assert_eq!(failed.run(2.0).unwrap_err().kind(), carom::ErrorKind::Singular);
    for (run, words) in [
        (recorded(&drift(7.0, 1.0), 0.0), &["7.0"][..]),
        (failed, &["0.8", "1.0"]),
        (recorded(&drift(7.0, 0.0), 1.0), &["7.0"]),
        (recorded(&drift(0.0, 2e-15), 1.0), &["×10⁻¹⁵"]),
        (recorded(&drift(1.0 - 1e-15, 2e-15), 1.0), &["×10⁻¹⁵ + 1"]),
        (recorded(&drift(-1e300, 2e300), 1.0), &["×10³⁰⁰"]),
        (recorded(&drift(0.0, 1.0), 2e-15), &["×10⁻¹⁵"]),
    ] {
        let figure = svg(&Plot::auto(run.trajectory()));
        assert!(says(&figure, words), "{words:?} in {:?}", texts(&figure));
        let small = Plot::path(run.trajectory(), "x", "x").region(|x, _| x).size(100, 100);
        assert!(file(&small, "figure.png").starts_with(b"\x89PNG") && file(&small, "figure.gif").starts_with(b"GIF"));
    }
    let run = recorded(&ball("floor"), 0.5);
    assert!(says(&svg(&Plot::section(run.trajectory(), "floor", "x", "y")), &["floor never fired"]));
}

#[test]
fn mistakes_are_named_and_leave_an_earlier_file_whole() {
    let (run, folder) = (recorded(&ball("floor"), 2.0), tempfile::tempdir().unwrap());
    let [earlier, stored] = ["figure.png", "run.json"].map(|name| folder.path().join(name));
    fs::write(&earlier, "earlier").unwrap();
    run.trajectory().save(&stored).unwrap();
    let (trajectory, loaded) = (run.trajectory(), Trajectory::load(&stored).unwrap());
    let path = || Plot::path(trajectory, "x", "y");
    let unrecorded = ball("floor").compile().unwrap();
    for (plot, cause) in [
        (Plot::auto(unrecorded.trajectory()), "call `record`"),
        (Plot::path(trajectory, "x", "z"), "no state is named `z`"),
        (Plot::phase(trajectory, Model::new().state("x", 0.0), "y"), "another model"),
        (Plot::series(trajectory, 0..0), "at least one state"),
        (path().boundary("wall"), "no event is named `wall`"),
        (path().boundary("tick"), "timer"),
        (Plot::phase(trajectory, "x", "vx").boundary("floor"), "none of the plotted states"),
        (Plot::path(&loaded, "x", "y").boundary("floor"), "use `region`"),
        (path().x_range(1.0, 1.0), "x range"),
        (path().y_range(0.0, f64::INFINITY), "y range"),
        (path().y_range(f64::NAN, 1.0), "y range"),
        (path().size(0, 500), "0 by 500"),
        (path().size(500, u32::MAX), "100 to 8000"),
        (path().log_y().y_range(0.0, 1.0), "positive"),
        (path().marker_size(f64::NAN), "size of a marker"),
        (path().frames(1), "2 to 10000 frames"),
        (path().time_span(1.0, 3.0), "no part of the run"),
        (path().together(), "time series"),
        (path().overlay(Plot::series(trajectory, ["x", "y"])), "2 panels"),
        (path().overlay(Plot::new()), "only plots of trajectories"),
        (path().beside(Plot::path(trajectory, "x", "z")), "no state is named `z`"),
        (Plot::new().color([0; 3]), "follows the run"),
        (Plot::heat_map("", &[0.0, 1.0], &[0.0], &[1.0]), "2 by 1 cells"),
        (Plot::heat_map("", &[0.0, 2.0, 1.0], &[0.0], &[1.0; 3]), "all rise or all fall"),
    ] {
        let error = plot.save(&earlier).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error:?}");
    }
    assert!(path().save(folder.path().join("figure.jpg")).unwrap_err().to_string().contains(".png, .svg or .gif"));
    assert_eq!(path().save(folder.path().join("missing/figure.svg")).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(fs::read_to_string(earlier).unwrap(), "earlier");
}
