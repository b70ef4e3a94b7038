//! Pixels, through plotters, and PNG.
//!
//! plotters draws on whole pixels, so it gets a finer bitmap than is wanted, which is then averaged down.

use std::io::{self, Write};

use plotters::prelude::{BitMapBackend, Color as _, DrawingBackend};

use super::figure::Figure;
use super::geometry::{Point, distance};
use super::shape::{Color, Shape};

#[derive(Clone)]
pub(super) struct Bitmap {
    /// Red, green and blue of each fine pixel, row after row.
    samples: Vec<u8>,
    pixels: [usize; 2],
    /// Fine pixels along the side of one that is wanted.
    fineness: usize,
    /// Fine pixels to the page unit.
    zoom: f64,
}

impl Bitmap {
    pub fn blank(figure: &Figure) -> Self {
        const MOST_FINE_PIXELS: usize = 40_000_000;
        let pixels = figure.pixels.map(|count| count as usize);
        let area = pixels[0] * pixels[1];
        let fineness = (MOST_FINE_PIXELS / area).isqrt().clamp(1, 3);
        let samples = vec![u8::MAX; 3 * area * fineness * fineness];
        Self { samples, pixels, fineness, zoom: figure.zoom * fineness as f64 }
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.samples.copy_from_slice(&other.samples);
    }

    pub fn draw(&mut self, shapes: &[Shape]) -> io::Result<()> {
        let size = self.pixels.map(|count| (count * self.fineness) as u32).into();
        let mut brush = Brush { backend: BitMapBackend::with_buffer(&mut self.samples, size), zoom: self.zoom };
        shapes.iter().try_for_each(|shape| brush.draw(shape))
    }

    /// The samples of `count` wanted pixels in a row, fine row by fine row.
    pub fn block(&self, column: usize, row: usize, count: usize) -> impl Iterator<Item = &[u8]> {
        let (step, first) = (3 * self.fineness, row * self.fineness);
        (first..first + self.fineness)
            .map(move |fine_row| &self.samples[(fine_row * self.pixels[0] + column) * step..][..count * step])
    }

    pub fn pixel(&self, column: usize, row: usize) -> [u8; 3] {
        let mut sums = [0; 3];
        for samples in self.block(column, row, 1) {
            for &[red, green, blue] in samples.as_chunks().0 {
                sums = [sums[0] + u32::from(red), sums[1] + u32::from(green), sums[2] + u32::from(blue)];
            }
        }
        let count = (self.fineness * self.fineness) as u32;
        [(sums[0] / count) as u8, (sums[1] / count) as u8, (sums[2] / count) as u8]
    }
}

struct Brush<'a> {
    backend: BitMapBackend<'a>,
    zoom: f64,
}

impl Brush<'_> {
    fn draw(&mut self, shape: &Shape) -> io::Result<()> {
        match shape {
            Shape::Line { points, width, color } => self.line(points, *width, color),
            Shape::Polygon { points, color } => self.polygon(points, color),
            Shape::Disc { center, radius, color } => self.disc(*center, *radius, color),
            Shape::Image { frame, columns, pixels } => {
                let ((left, top), (right, bottom)) = (self.pixel(frame.min), self.pixel(frame.max));
                let [width, height] = [right - left, bottom - top].map(|length| length.max(0) as usize);
                let row = |y: usize| &pixels[y * (pixels.len() / columns) / height * columns..];
                let stretched = (0..height).flat_map(|y| (0..width).flat_map(move |x| row(y)[x * columns / width]));
                let size = (width as u32, height as u32);
                self.backend.blit_bitmap((left, top), size, &Vec::from_iter(stretched)).map_err(io::Error::other)
            }
            Shape::Text(text) => {
                let (x, y) = self.pixel(text.anchor);
                text.pixels(self.zoom).into_iter().try_for_each(|([right, down], coverage)| {
                    let color = text.color.mix(f64::from(coverage)).to_backend_color();
                    self.backend.draw_pixel((x + right, y + down), color).map_err(io::Error::other)
                })
            }
        }
    }

    fn pixel(&self, [x, y]: Point) -> (i32, i32) {
        ((x * self.zoom) as i32, (y * self.zoom) as i32)
    }

    /// plotters' own wide lines have holes where they cross themselves and spikes at sharp turns, like a bounce.
    fn line(&mut self, points: &[Point], width: f64, color: &Color) -> io::Result<()> {
        // A polygon covers the pixels on its edge too.
        let reach = (0.5 * (width - 1.0 / self.zoom)).max(0.0);
        for pair in points.windows(2).filter(|pair| pair[0] != pair[1]) {
            let (from, to) = (pair[0], pair[1]);
            let scale = reach / distance(from, to);
            let normal = [(from[1] - to[1]) * scale, (to[0] - from[0]) * scale];
            let beside = |end: Point, side: f64| [end[0] + side * normal[0], end[1] + side * normal[1]];
            if from[1] == to[1] {
                // Far quicker, and the longest runs are drawn as level lines.
                let (left, top) = self.pixel([from[0].min(to[0]), from[1] - reach]);
                let (right, bottom) = self.pixel([from[0].max(to[0]), from[1] + reach]);
                self.backend.draw_rect((left, top), (right + 1, bottom + 1), color, true).map_err(io::Error::other)?;
            } else {
                self.polygon(&[beside(from, 1.0), beside(to, 1.0), beside(to, -1.0), beside(from, -1.0)], color)?;
            }
        }
        points.iter().try_for_each(|&joint| self.disc(joint, reach, color))
    }

    fn polygon(&mut self, points: &[Point], color: &Color) -> io::Result<()> {
        let corners: Vec<_> = points.iter().map(|&point| self.pixel(point)).collect();
        self.backend.fill_polygon(corners, color).map_err(io::Error::other)
    }

    fn disc(&mut self, center: Point, radius: f64, color: &Color) -> io::Result<()> {
        self.backend.draw_circle(self.pixel(center), (radius * self.zoom) as u32, color, true).map_err(io::Error::other)
    }
}

pub(super) fn write_png(figure: &mut Figure, out: &mut dyn Write) -> io::Result<()> {
    let mut bitmap = Bitmap::blank(figure);
    bitmap.draw(&figure.still())?;
    let [columns, rows] = bitmap.pixels;
    let mut image = Vec::with_capacity(columns * rows);
    for row in 0..rows {
        image.extend((0..columns).map(|column| bitmap.pixel(column, row)));
    }
    encode_png(columns, &image, out)
}

pub(super) fn encode_png(columns: usize, image: &[[u8; 3]], out: &mut dyn Write) -> io::Result<()> {
    let mut encoder = png::Encoder::new(out, columns as u32, (image.len() / columns) as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(image.as_flattened())?;
    Ok(writer.finish()?)
}
