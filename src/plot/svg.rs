//! SVG, through plotters.
//!
//! plotters' coordinates are integers, so it draws on a much finer grid than the page, and the root element scales
//! that back. It cannot embed an image without a large further dependency, so those are written here, under all else.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plotters::prelude::{Color as _, DrawingBackend, FontTransform, IntoFont, SVGBackend};
use plotters::style::text_anchor::{Pos, VPos};

use super::bitmap::encode_png;
use super::figure::Figure;
use super::geometry::Point;
use super::shape::Shape;
use super::text::FAMILY;

/// Steps of the grid to the page unit.
const FINE: f64 = 20.0;

pub(super) fn write(figure: &mut Figure, out: &mut dyn Write) -> io::Result<()> {
    let [width, height] = figure.pixels;
    let corner = on_grid(figure.pixels.map(|pixels| f64::from(pixels) / figure.zoom));
    let mut document = String::new();
    let mut backend = SVGBackend::with_string(&mut document, (width, height));
    let shapes = figure.still();
    shapes.iter().try_for_each(|shape| draw(&mut backend, shape))?;
    backend.present().map_err(io::Error::other)?;
    drop(backend);

    let (_, body) = document.split_once('>').unwrap_or_default();
    write!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {} {}" "#,
        corner.0, corner.1
    )?;
    writeln!(out, r#"stroke-linecap="round" stroke-linejoin="round">"#)?;
    write!(out, r##"<rect width="{}" height="{}" fill="#FFFFFF"/>"##, corner.0, corner.1)?;
    shapes.iter().try_for_each(|shape| embed(shape, out))?;
    // Quotes in text are escaped, so only attributes can match.
    out.write_all(body.replace(r#" opacity="1""#, "").replace(r#" stroke="none" stroke-width="1""#, "").as_bytes())
}

fn embed(shape: &Shape, out: &mut dyn Write) -> io::Result<()> {
    let Shape::Image { frame, columns, pixels } = shape else { return Ok(()) };
    let ((x, y), (width, height), mut png) = (on_grid(frame.min), on_grid(frame.size()), Vec::new());
    encode_png(*columns, pixels, &mut png)?;
    write!(out, r#"<image x="{x}" y="{y}" width="{width}" height="{height}" preserveAspectRatio="none" "#)?;
    write!(out, r#"href="data:image/png;base64,{}"/>"#, BASE64_STANDARD.encode(png))
}

fn on_grid(point: Point) -> (i32, i32) {
    point.map(|length| (length * FINE).round() as i32).into()
}

fn draw(backend: &mut SVGBackend, shape: &Shape) -> io::Result<()> {
    /// plotters divides the size of a font by this.
    const SIZE_PER_EM: f64 = 1.24;
    let steps = |length: f64| (length * FINE).round() as u32;
    match shape {
        Shape::Line { points, width, color } => {
            backend.draw_path(points.iter().copied().map(on_grid), &color.stroke_width(steps(*width)))
        }
        Shape::Polygon { points, color } => backend.fill_polygon(points.iter().copied().map(on_grid), color),
        Shape::Disc { center, radius, color } => backend.draw_circle(on_grid(*center), steps(*radius), color, true),
        Shape::Image { .. } => Ok(()),
        Shape::Text(text) if text.content.is_empty() => Ok(()),
        Shape::Text(text) => {
            let turn = if text.is_upward { FontTransform::Rotate270 } else { FontTransform::None };
            let font = (FAMILY, text.size * FINE * SIZE_PER_EM).into_font().transform(turn);
            let style = font.color(&text.color).pos(Pos::new(text.align.for_plotters(), VPos::Center));
            backend.draw_text(&text.content, &style, on_grid(text.anchor))
        }
    }
    .map_err(io::Error::other)
}
