//! Text, measured and outlined with an embedded font.
//!
//! plotters' own font code is left out. It ignores side bearings, which spaces letters unevenly, and it swaps the
//! embedded font for the system's as soon as any other crate in a program turns on plotters' default features.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, PxScaleFont, ScaleFont};
use plotters::style::text_anchor::HPos;

use super::geometry::Point;
use super::shape::{BLACK, Color, Shape};

/// The embedded font, and what a viewer of an SVG may take for it.
pub(super) const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";

static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid"));

#[derive(Clone, Copy, Debug)]
pub(super) enum Align {
    Start,
    Middle,
    End,
}

impl Align {
    pub fn for_plotters(self) -> HPos {
        match self {
            Self::Start => HPos::Left,
            Self::Middle => HPos::Center,
            Self::End => HPos::Right,
        }
    }
}

/// One line of text.
#[derive(Clone, Debug)]
pub(super) struct Text {
    pub content: String,
    /// Halfway up the small letters.
    pub anchor: Point,
    pub align: Align,
    /// The em.
    pub size: f64,
    pub color: Color,
    /// Whether it reads from the bottom up.
    pub is_upward: bool,
}

impl Text {
    pub const SMALL: f64 = 12.0;
    pub const LABEL: f64 = 14.0;
    pub const TITLE: f64 = 15.0;

    pub fn new(content: &str, size: f64) -> Self {
        /// More than fits on any page.
        const LONGEST: usize = 400;
        // XML cannot hold most of these, even escaped.
        let printable = |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
        let content = content.chars().take(LONGEST).map(printable).collect();
        Self { content, anchor: [0.0; 2], align: Align::Middle, size, color: BLACK, is_upward: false }
    }

    pub fn colored(self, color: Color) -> Self {
        Self { color, ..self }
    }

    /// A single letter stays upright, because a turned `v` reads as `>`.
    pub fn upward(self) -> Self {
        Self { is_upward: self.content.chars().count() > 1, ..self }
    }

    /// Shrinks the text a little, and then cuts it short, until it is no wider than `room`.
    pub fn within(mut self, room: f64) -> Self {
        self.size *= (room / self.width()).clamp(0.75, 1.0);
        let mut kept = self.content.clone();
        while self.width() > room + 0.5 && kept.pop().is_some() {
            self.content = format!("{kept}…");
        }
        self
    }

    pub fn at(self, anchor: Point, align: Align) -> Shape {
        Shape::Text(Self { anchor, align, ..self })
    }

    pub fn width(&self) -> f64 {
        f64::from(self.glyphs(1.0).1)
    }

    /// The glyphs along a baseline from the origin, and their width, at `zoom` pixels to the unit.
    fn glyphs(&self, zoom: f64) -> (Vec<Glyph>, f32) {
        let font = scaled_font(self.size * zoom);
        let (mut glyphs, mut advance) = (Vec::<Glyph>::new(), 0.0);
        for mut glyph in self.content.chars().map(|character| font.scaled_glyph(character)) {
            advance += glyphs.last().map_or(0.0, |previous| font.kern(previous.id, glyph.id));
            glyph.position.x = advance;
            advance += font.h_advance(glyph.id);
            glyphs.push(glyph);
        }
        (glyphs, advance)
    }

    /// Each pixel that the text touches, relative to the anchor, with the share of it that is covered.
    pub fn pixels(&self, zoom: f64) -> Vec<([i32; 2], f32)> {
        const HALF_X_HEIGHT: f64 = 0.273;
        let (glyphs, width) = self.glyphs(zoom);
        let start = match self.align {
            Align::Start => 0.0,
            Align::Middle => -0.5 * width,
            Align::End => -width,
        };
        let baseline = (HALF_X_HEIGHT * self.size * zoom) as f32;
        let mut pixels = Vec::new();
        for outline in glyphs.into_iter().filter_map(|glyph| FONT.outline_glyph(glyph)) {
            let corner = outline.px_bounds().min;
            let [left, top] = [corner.x + start, corner.y + baseline].map(|offset| offset.round() as i32);
            outline.draw(|column, row, coverage| {
                let (along, down) = (left + column as i32, top + row as i32);
                pixels.push((if self.is_upward { [down, -along] } else { [along, down] }, coverage.min(1.0)));
            });
        }
        pixels
    }
}

fn scaled_font(em: f64) -> PxScaleFont<&'static FontRef<'static>> {
    FONT.as_scaled(em as f32 * FONT.height_unscaled() / FONT.units_per_em().unwrap_or(1.0))
}
