//! The five things that a figure is made of, and their colours.

use std::f64::consts::TAU;

use plotters::style::RGBColor;
use plotters::style::colors::colormaps::ViridisRGB;

use super::geometry::{Point, Rect};
use super::text::Text;

pub(super) type Color = RGBColor;

pub(super) const PAPER: Color = RGBColor(255, 255, 255);
pub(super) const BLACK: Color = RGBColor(25, 25, 25);
pub(super) const GREY: Color = RGBColor(105, 105, 105);
pub(super) const SOLID: Color = RGBColor(215, 215, 215);

/// Okabe and Ito's colours, which stay distinct to colour-blind readers, with violet and brown for yellow and black.
pub(super) const HUES: [Color; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(93, 58, 155),
    RGBColor(128, 85, 45),
];

pub(super) const CURVE_WIDTH: f64 = 1.3;
pub(super) const RULE_WIDTH: f64 = 0.8;

pub(super) fn hue(index: usize) -> Color {
    HUES[index % HUES.len()]
}

/// The colour of a share from 0 to 1, which gets lighter evenly, also in grey. NaN has none.
pub(super) fn shade(share: f64) -> Color {
    if share.is_nan() { SOLID } else { ViridisRGB::get_color(share.clamp(0.0, 1.0)) }
}

pub(super) fn blend(from: Color, to: Color, share: f64) -> Color {
    let mix = |from: u8, to: u8| (f64::from(from) + share * (f64::from(to) - f64::from(from))).round() as u8;
    RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// With round ends and joints.
    Line {
        points: Vec<Point>,
        width: f64,
        color: Color,
    },
    Polygon {
        points: Vec<Point>,
        color: Color,
    },
    Disc {
        center: Point,
        radius: f64,
        color: Color,
    },
    Text(Text),
    /// Rows of pixels from the top, stretched over a frame.
    Image {
        frame: Rect,
        columns: usize,
        pixels: Vec<[u8; 3]>,
    },
}

impl Shape {
    pub fn rule(points: impl Into<Vec<Point>>, color: Color) -> Self {
        Self::Line { points: points.into(), width: RULE_WIDTH, color }
    }

    /// An image whose colours are given at fractions of the frame, across and up.
    pub fn image(frame: Rect, [columns, rows]: [usize; 2], color: impl Fn([f64; 2]) -> Color) -> Self {
        let pixel = |index: usize| {
            let [across, down] =
                [(index % columns, columns), (index / columns, rows)].map(|(at, of)| (at as f64 + 0.5) / of as f64);
            let RGBColor(red, green, blue) = color([across, 1.0 - down]);
            [red, green, blue]
        };
        Self::Image { frame, columns, pixels: (0..columns * rows).map(pixel).collect() }
    }

    pub fn move_right(&mut self, distance: f64) {
        match self {
            Self::Line { points, .. } | Self::Polygon { points, .. } => {
                points.iter_mut().for_each(|it| it[0] += distance)
            }
            Self::Disc { center: point, .. } | Self::Text(Text { anchor: point, .. }) => point[0] += distance,
            Self::Image { frame, .. } => {
                (frame.min[0], frame.max[0]) = (frame.min[0] + distance, frame.max[0] + distance)
            }
        }
    }
}

/// What stands for one set of data, in the figure and in its legend.
#[derive(Clone, Copy, Debug)]
pub(super) enum Symbol {
    Line(Color),
    /// Markers differ in outline as well as in colour, so that they survive printing in grey.
    Marker(usize, Color),
    Star,
}

impl Symbol {
    pub const RADIUS: f64 = 2.8;

    pub fn colored(self, color: Option<Color>) -> Self {
        match (self, color) {
            (Self::Marker(index, _), Some(color)) => Self::Marker(index, color),
            _ => self,
        }
    }

    pub fn color(self) -> Color {
        match self {
            Self::Line(color) | Self::Marker(_, color) => color,
            Self::Star => BLACK,
        }
    }

    pub fn shape(self, center: Point, radius: f64) -> Shape {
        let color = self.color();
        let polygon = |corners: usize, turn: f64, reaches: &[f64]| {
            let corner = |index: usize| {
                let (sin, cos) = (TAU * (turn + index as f64 / corners as f64)).sin_cos();
                let reach = radius * reaches[index % reaches.len()];
                [center[0] + reach * sin, center[1] - reach * cos]
            };
            Shape::Polygon { points: (0..corners).map(corner).collect(), color }
        };
        match self {
            Self::Line(_) => {
                let points = [-2.5, 2.5].map(|side| [center[0] + side * radius, center[1]]).to_vec();
                Shape::Line { points, width: 1.5 * CURVE_WIDTH, color }
            }
            Self::Star => polygon(10, 0.0, &[2.6, 1.05]),
            Self::Marker(index, _) => match index % 5 {
                0 => Shape::Disc { center, radius, color },
                1 => polygon(4, 0.0, &[1.25]),
                2 => polygon(3, 0.0, &[1.4]),
                3 => polygon(4, 0.125, &[1.2]),
                _ => polygon(3, 0.5, &[1.4]),
            },
        }
    }
}

/// What the user has chosen for one run or one set of points.
#[derive(Clone, Debug, Default)]
pub(super) struct Look {
    pub label: String,
    pub color: Option<Color>,
    pub marker_radius: Option<f64>,
}
