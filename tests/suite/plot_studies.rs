//! Figures of several runs, and of plain numbers.

use carom::{Bodies, Body, Event, Model, Plot};

use crate::plot::{ball, drift, file, recorded, says, svg, texts};

/// The centre and the radius of each circle.
fn circles(svg: &str) -> Vec<[f64; 3]> {
    let attribute = |element: &str, name: &str| {
        element.split(&format!(" {name}=\"")).nth(1).unwrap().split('"').next().unwrap().parse().unwrap()
    };
    svg.split("<circle").skip(1).map(|element| ["cx", "cy", "r"].map(|name| attribute(element, name))).collect()
}

#[test]
fn a_power_law_is_straight_on_log_axes() {
    let points = [1e-3, 1e-2, 1.0, 1e3].map(|x: f64| (x, x.powi(4)));
    let figure = svg(&Plot::new().points("", &points).log_x().log_y());
    let [a, b, c, d] = circles(&figure)[..] else { panic!("{figure}") };
    for axis in 0..2 {
        let share = |point: [f64; 3]| (point[axis] - a[axis]) / (d[axis] - a[axis]);
        assert!((share(b) - 1.0 / 6.0).abs() < 2e-3 && (share(c) - 0.5).abs() < 2e-3, "{figure}");
    }
    assert!(says(&figure, &["10⁻³"]), "{:?}", texts(&figure));
}

#[test]
fn a_log_axis_says_what_it_leaves_out() {
    let run = recorded(&drift(-1.0, 1.0), 100.0);
    assert!(says(&svg(&Plot::series(run.trajectory(), ["x"]).log_y()), &["negative values are left out"]));
}

#[test]
fn runs_and_outputs_share_a_frame_with_a_legend() {
    let mut model = drift(0.0, 1.0);
    model.output("twice", 2.0 * carom::math::time());
    let (slow, fast) = (recorded(&model, 1.0), recorded(&drift(0.0, 50.0), 1.0));
    let [slow_plot, fast_plot] = [&slow, &fast].map(|run| Plot::series(run.trajectory(), ["x"]));
    let both = svg(&slow_plot.label("slow").overlay(fast_plot.label("fast").color([1, 2, 3])));
    assert!(says(&both, &["slow", "fast", "50"]) && both.contains("#010203"), "{:?}", texts(&both));
    let together = svg(&Plot::series(slow.trajectory(), ["x", "twice"]).together());
    assert!(says(&together, &["x", "twice", "x, twice"]), "{:?}", texts(&together));
}

#[test]
fn panels_stand_side_by_side_and_keep_their_markers() {
    let panel = |title: &str, size: f64| Plot::new().points("", &[[0.0, 0.0]]).marker_size(size).title(title);
    let figure = svg(&panel("left", 4.0).beside(panel("right", 12.0)));
    let [left, right] = circles(&figure)[..] else { panic!("{figure}") };
    assert!(says(&figure, &["left", "right"]) && left[1] == right[1] && right[0] > 2.0 * left[0]);
    assert!((right[2] / left[2] - 3.0).abs() < 0.2);
}

#[test]
fn a_heat_map_has_x_changing_fastest_and_a_colour_bar() {
    let plot = Plot::heat_map("depth", &[0.0, 1.0], &[0.0, 1.0], &[10.0, 30.0, 10.0, f64::NAN]).size(400, 300);
    assert!(says(&svg(&plot), &["depth", "10", "30"]));
    let mut pixels = vec![0; 400 * 300 * 3];
    png::Decoder::new(std::io::Cursor::new(file(&plot, "map.png")))
        .read_info()
        .unwrap()
        .next_frame(&mut pixels)
        .unwrap();
    let at = |column: usize, row: usize| <[u8; 3]>::try_from(&pixels[3 * (400 * row + column)..][..3]).unwrap();
    // The ends of viridis.
    assert_eq!([at(110, 200), at(110, 70), at(260, 200)], [[68, 1, 84], [68, 1, 84], [254, 232, 37]]);
    let [red, green, blue] = at(260, 70);
    assert!(red == green && green == blue && red < 255);
}

#[test]
fn a_gif_has_the_frames_and_the_span_asked_for() {
    let (long, short) = (recorded(&ball("floor"), 6.0), recorded(&ball("floor"), 0.5));
    let frames = |plot: Plot| {
        let bytes = file(&plot.x_range(0.0, 3.0).y_range(0.0, 1.0).frames(7).size(200, 120), "figure.gif");
        Vec::from_iter(gif::DecodeOptions::new().read_info(&bytes[..]).unwrap().into_iter().flatten())
    };
    // Until t = 0.5 the ball is in the left sixth, below the clock.
    let moves_on_the_right = |frames: &[gif::Frame]| {
        let changes = |frame: &gif::Frame| {
            (40..100).any(|row| frame.buffer[200 * row + 100..][..100].iter().any(|&it| Some(it) != frame.transparent))
        };
        frames[1..].iter().any(changes)
    };
    let path = || Plot::phase(long.trajectory(), "x", "y");
    assert_eq!(frames(Plot::phase(short.trajectory(), "x", "y")).len(), 7);
    assert!(moves_on_the_right(&frames(path())) && !moves_on_the_right(&frames(path().time_span(0.0, 0.5))));
}

#[test]
fn a_frequent_timer_leaves_the_markers_of_other_events() {
    let mut model = ball("floor");
    model.add("sample", Event::every(1e-3));
    let figure = svg(&Plot::series(recorded(&model, 6.0).trajectory(), ["y"]));
    assert!(says(&figure, &["floor"]) && circles(&figure).len() == 3 + 1);
}

#[test]
fn a_failed_run_is_labelled() {
    let mut model = Model::new();
    let x = model.state("x", 1.0);
    model.rate(x, x * x);
    let mut run = model.compile().unwrap();
    run.record();
    let is_labelled =
        |run: &carom::Integrator| texts(&svg(&Plot::auto(run.trajectory()))).iter().any(|it| it.contains("failed"));
    run.run(0.5).unwrap();
    assert!(!is_labelled(&run));
    run.run(2.0).unwrap_err();
    assert!(is_labelled(&run));
}

#[test]
fn small_discs_keep_their_true_size() {
    let mut bodies = Bodies::new();
    for (x, radius) in [(0.0, 0.2), (100.0, 4.0)] {
        bodies.add(Body::at([x, x]).radius(radius));
    }
    let mut run = bodies.compile().unwrap();
    run.record();
    run.run(1.0).unwrap();
    let radii = Vec::from_iter(circles(&svg(&Plot::bodies(run.tracks()))).iter().map(|circle| circle[2]));
    let (least, most) = (radii.iter().copied().fold(f64::MAX, f64::min), radii.iter().copied().fold(0.0, f64::max));
    assert!((most / least / 20.0 - 1.0).abs() < 0.15, "{radii:?}");
}
