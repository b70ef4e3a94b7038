//! Tests on trajectories built by hand, whose true shape is known.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::geometry::{Point, View, distance, distance_to_segment};
use super::scene::uneven_shares;
use super::shape::{BLACK, Color, Shape, hue};
use super::swarm::SwarmMark;
use super::*;
use crate::model::Names;
use crate::numeric::Time;
use crate::record::Piece;

/// States `x` and `y` on pieces of unit duration, as polynomials in the time since the piece began.
fn trajectory<const TERMS: usize>(pieces: impl IntoIterator<Item = [[f64; TERMS]; 2]>) -> Trajectory {
    let states = vec!["x".to_owned(), "y".to_owned()];
    let mut trajectory = Trajectory::new(Arc::new(Names { stamps: None, states, ..Names::new() }));
    trajectory.pieces_mut().extend((0..).map(f64::from).zip(pieces).map(|(start, polynomials)| Piece {
        origin: Time::new(start),
        scale: 1.0,
        span: [0.0, 1.0],
        times: [start, start + 1.0],
        coefficients: polynomials.concat(),
        terms: TERMS,
        readout: None,
    }));
    trajectory
}

/// Straight pieces through points.
fn through(points: &[Point]) -> Trajectory {
    trajectory(points.windows(2).map(|pair| [0, 1].map(|axis| [pair[0][axis], pair[1][axis] - pair[0][axis]])))
}

struct Drawing {
    view: View,
    shapes: Vec<Shape>,
}

impl Drawing {
    fn of(plot: &Plot) -> Self {
        let mut figure = plot.figure(false, 1.0).unwrap();
        Self { shapes: figure.still(), view: figure.columns[0].layout.views[0] }
    }

    fn segments(&self, wanted: impl Fn(Color) -> bool) -> Vec<[Point; 2]> {
        let lines = self.shapes.iter().filter_map(|shape| match shape {
            Shape::Line { points, color, .. } if wanted(*color) => Some(points),
            _ => None,
        });
        lines.flat_map(|points| points.windows(2).map(|pair| [pair[0], pair[1]])).collect()
    }

    fn curve(&self) -> Vec<[Point; 2]> {
        self.segments(|color| color == hue(0))
    }

    /// How far on the page the nearest of the segments is from a pair of values.
    fn miss(&self, segments: &[[Point; 2]], values: [f64; 2]) -> f64 {
        let point = self.view.place(values);
        segments.iter().map(|&[from, to]| distance_to_segment(point, from, to)).fold(f64::INFINITY, f64::min)
    }

    fn says(&self, words: &str) -> bool {
        self.shapes.iter().any(|shape| matches!(shape, Shape::Text(text) if text.content.contains(words)))
    }
}

fn arches(count: u32) -> Trajectory {
    trajectory((0..count).map(|arch| [[f64::from(arch), 1.0, 0.0], [0.0, 4.0, -4.0]]))
}

#[test]
fn a_line_follows_the_motion_through_its_bounces_on_equal_axes() {
    let drawing = Drawing::of(&Plot::path(&arches(3), "x", "y"));
    let curve = drawing.curve();
    for x in (0..=300).map(|step| f64::from(step) / 100.0) {
        let most = if x.fract() == 0.0 { 1e-9 } else { 0.1 };
        assert!(drawing.miss(&curve, [x, 4.0 * x.fract() * (1.0 - x.fract())]) < most, "at x = {x}");
    }
    assert!((drawing.view.length(0, 1.0) / drawing.view.length(1, 1.0) - 1.0).abs() < 1e-12);
}

#[test]
fn a_line_is_cut_off_at_the_axes_however_narrow_they_are() {
    for height in [0.5, 1e-15] {
        let drawing = Drawing::of(&Plot::phase(&arches(1), "x", "y").x_range(0.0, height).y_range(0.0, height));
        let curve = drawing.curve();
        let exit = 0.5 * height / (1.0 + (1.0 - height).sqrt());
        assert!(drawing.miss(&curve, [exit, height]) < 0.1);
        assert!(drawing.miss(&curve, [0.9 * height, height]) > 100.0, "the line runs along the frame");
        assert!(curve.as_flattened().iter().all(|&point| drawing.view.frame.grown(0.01).contains(point)));
    }
}

#[test]
fn a_jump_is_dashed_and_not_part_of_the_line() {
    let drawing = Drawing::of(&Plot::series(&trajectory([[[0.0], [0.0]], [[0.0], [1.0]]]), ["y"]));
    assert!(drawing.miss(&drawing.curve(), [1.0, 0.5]) > 100.0);
    let dashes = drawing.segments(|color| color != hue(0) && color != BLACK);
    assert!(drawing.miss(&dashes, [1.0, 0.5]) < 2.0);
    let x = drawing.view.place([1.0, 0.0])[0];
    assert!(dashes.iter().all(|&[from, to]| from[0] == x && to[0] == x && distance(from, to) < 5.0));
}

#[test]
fn values_that_are_not_finite_leave_a_gap() {
    let broken = trajectory([1.0, f64::NAN, f64::INFINITY, 2.0].map(|y| [[0.0], [y]]));
    let drawing = Drawing::of(&Plot::series(&broken, ["y"]));
    let times = drawing.segments(|color| color != BLACK).concat().into_iter().map(|end| drawing.view.values(end)[0]);
    assert!(times.into_iter().all(|time| !(1.01..2.99).contains(&time)));
    assert!(drawing.miss(&drawing.curve(), [0.5, 1.0]).max(drawing.miss(&drawing.curve(), [3.5, 2.0])) < 0.1);
}

#[test]
fn extreme_ranges_fill_the_frame_and_state_their_scale() {
    for (low, high, note) in [
        (0.0, 1e-15, "×10⁻¹⁵"),
        (1.0 - 1e-15, 1.0 + 1e-15, "×10⁻¹⁵ + 1"),
        (-1e300, 1e300, "×10³⁰⁰"),
        (0.0, f64::MAX, "×10³⁰⁸"),
        (0.0, 1e-300, "×10⁻³⁰⁰"),
    ] {
        let line = through(&[[low; 2], [high; 2]]);
        for plot in [Plot::path(&line, "x", "y"), Plot::phase(&line, "x", "y"), Plot::series(&line, ["y"])] {
            let drawing = Drawing::of(&plot);
            let heights = Extent::of(drawing.curve().concat().into_iter().map(|point| point[1]));
            assert!(drawing.says(note), "{note}");
            assert!(2.0 * heights.half() > 0.8 * drawing.view.frame.size()[1], "{note}: {heights:?}");
        }
    }
}

#[test]
fn a_constant_is_a_level_line_or_a_dot() {
    for value in [0.0, -3.0, 1e-300, 1e300] {
        let still = through(&[[value; 2]; 2]);
        let series = Drawing::of(&Plot::series(&still, ["y"]));
        assert!(series.miss(&series.curve(), [0.5, value]) < 1e-9);
        let path = Drawing::of(&Plot::path(&still, "x", "y"));
        let middle = path.view.frame.center();
        assert!(
            path.shapes.iter().any(|it| matches!(it, Shape::Disc { center, .. } if distance(*center, middle) < 0.1))
        );
    }
}

#[test]
fn one_spike_among_very_many_pieces_is_drawn() {
    let height = |step: u32| if step == 123_457 { 5.0 } else { f64::from(step % 2) };
    let points: Vec<Point> = (0..200_000).map(|step| [0.0, height(step)]).collect();
    let drawing = Drawing::of(&Plot::series(&through(&points), ["y"]));
    let curve = drawing.curve();
    assert!(curve.len() < 40_000, "{}", curve.len());
    assert!(drawing.miss(&curve, [123_457.0, 5.0]) < 0.1);
    assert!(uneven_shares(100).all(|share| drawing.miss(&curve, [2e5 * share, 0.5]) < 0.7));
}

#[test]
fn a_tangle_takes_a_bounded_number_of_shapes_and_keeps_its_outline() {
    let mut random = fastrand::Rng::with_seed(3);
    let on_circle = |turn: f64| [(TAU * turn).cos(), (TAU * turn).sin()];
    // Chords of at most a sixth of the circle stay outside the radius cos(30°).
    let turns = (0..200_000).scan(0.0, |turn, _| Some(std::mem::replace(turn, *turn + random.f64() / 6.0)));
    let drawing = Drawing::of(&Plot::path(&through(&turns.map(on_circle).collect::<Vec<_>>()), "x", "y"));
    let curve = drawing.curve();
    assert!(curve.len() < 60_000, "{}", curve.len());
    for point in uneven_shares(20).map(on_circle) {
        assert!(drawing.miss(&curve, point.map(|it| 0.93 * it)) < 0.7);
        assert!(drawing.miss(&curve, point.map(|it| 0.85 * it)) > 1.0);
    }
}

/// Bodies of radius 0.25 in a row, which rise to a corner at t = 0.3 and then fall.
fn swarm(dimension: usize, count: usize) -> Swarm<'static> {
    Swarm {
        dimension,
        radii: vec![0.25; count],
        radius: Box::new(|_, _| 0.25),
        surfaces: None,
        look: Default::default(),
        failure: None,
        span: (0.0, 1.0),
        position: Box::new(|body, time| [body as f64 + time, 1.0 - (time - 0.3).abs(), time]),
        breaks: Some(Box::new(|_, _, _| vec![0.3])),
        bounds: None,
        marks: vec![
            SwarmMark::Points { label: "turn".to_owned(), points: vec![(0.3, [0.3, 1.0, 0.3])] },
            SwarmMark::Moving { label: "lure".to_owned(), position: Box::new(|time| [time; 3]) },
        ],
    }
}

#[test]
fn bodies_end_as_discs_of_their_radius_after_trails_through_their_bounces() {
    let drawing = Drawing::of(&Plot::swarm(Ok(swarm(2, 2))));
    let (place, size) = (drawing.view.place([2.0, 0.3]), drawing.view.length(0, 0.25));
    assert!(drawing.shapes.iter().any(|shape| {
        matches!(shape, Shape::Disc { center, radius, .. } if distance(*center, place) < 1e-9 && *radius == size)
    }));
    assert!(drawing.miss(&drawing.segments(|color| color != BLACK), [1.3, 1.0]) < 1e-9);
    assert!(drawing.says("turn") && drawing.says("lure") && drawing.says("t = 1"));
}

#[test]
fn every_body_of_a_crowd_is_drawn_inside_the_frame() {
    for dimension in [2, 3] {
        let Drawing { view, shapes } = Drawing::of(&Plot::swarm(Ok(swarm(dimension, 10_000))));
        let discs = shapes.iter().filter(|it| matches!(it, Shape::Disc { center, .. } if view.frame.contains(*center)));
        assert_eq!(discs.count(), 10_000);
        assert!(Drawing::of(&Plot::swarm(Ok(swarm(dimension, 0)))).says("no bodies"));
    }
}
