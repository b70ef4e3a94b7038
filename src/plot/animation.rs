//! Animated GIF.
//!
//! What lasts is drawn once and kept, and a frame stores only the pixels that changed. The colours of a figure are
//! known in advance, so one palette serves all frames and nothing flickers.

use std::io::{self, Write};

use super::bitmap::Bitmap;
use super::figure::Figure;
use super::scene::Frame;
use super::shape::{BLACK, Color, HUES, PAPER, SOLID, blend, shade};

/// How long a frame and the last frame are shown, in hundredths of a second.
const DELAY: u16 = 5;
const LAST_DELAY: u16 = 150;

/// The index of a pixel that stays as it was.
const UNCHANGED: u8 = u8::MAX;

pub(super) fn write_gif(figure: &mut Figure, out: &mut dyn Write) -> io::Result<()> {
    let [width, height] = figure.pixels.map(|count| count as u16);
    let mut screen = Screen::new(figure);
    let mut encoder = gif::Encoder::new(out, width, height, &screen.palette.table()).map_err(io::Error::other)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
    let (mut kept, mut picture, mut history) = (Bitmap::blank(figure), Bitmap::blank(figure), Vec::new());
    for frame @ Frame { index, last, .. } in figure.frames(true) {
        if index == 0 || figure.does_backdrop_move() {
            kept = Bitmap::blank(figure);
            kept.draw(&figure.backdrop(frame))?;
            kept.draw(&history)?;
        }
        let sheet = figure.advance(frame);
        kept.draw(&sheet.lasting)?;
        history.extend(sheet.lasting);
        picture.copy_from(&kept);
        picture.draw(&sheet.passing)?;
        let frame = gif::Frame {
            width,
            height,
            buffer: screen.show(&mut picture, index == 0).into(),
            transparent: Some(UNCHANGED),
            dispose: gif::DisposalMethod::Keep,
            delay: if index == last { LAST_DELAY } else { DELAY },
            ..gif::Frame::default()
        };
        encoder.write_frame(&frame).map_err(io::Error::other)?;
    }
    encoder.into_inner().map(drop).map_err(io::Error::other)
}

/// What a viewer of the animation sees.
struct Screen {
    palette: Palette,
    picture: Bitmap,
    indices: Vec<u8>,
    columns: usize,
}

impl Screen {
    fn new(figure: &Figure) -> Self {
        let [columns, rows] = figure.pixels.map(|count| count as usize);
        Self {
            palette: Palette::new(figure.has_heat_map(), &figure.own_colors),
            picture: Bitmap::blank(figure),
            indices: vec![UNCHANGED; columns * rows],
            columns,
        }
    }

    /// Swaps `picture` for the one before, and returns the frame that leads from that to it.
    fn show(&mut self, picture: &mut Bitmap, is_first: bool) -> Vec<u8> {
        /// Pixels that are compared at once, to pass quickly over what did not change.
        const BLOCK: usize = 8;
        let mut frame = vec![UNCHANGED; self.indices.len()];
        for row in 0..self.indices.len() / self.columns {
            let differs = |first: usize, count: usize| {
                is_first || !picture.block(first, row, count).eq(self.picture.block(first, row, count))
            };
            if !differs(0, self.columns) {
                continue;
            }
            for first in (0..self.columns).step_by(BLOCK) {
                let count = BLOCK.min(self.columns - first);
                for column in first..first + if differs(first, count) { count } else { 0 } {
                    let (at, index) = (row * self.columns + column, self.palette.index(picture.pixel(column, row)));
                    if std::mem::replace(&mut self.indices[at], index) != index {
                        frame[at] = index;
                    }
                }
            }
        }
        std::mem::swap(&mut self.picture, picture);
        frame
    }
}

struct Palette {
    colors: Vec<[u8; 3]>,
    /// The nearest colour to each of 64³ others, once it has been asked for.
    nearest: Vec<Option<u8>>,
}

impl Palette {
    /// Each ink, and its blends with what it may be drawn over. The user's colours and the shades get the room that is left.
    fn new(has_shades: bool, own: &[Color]) -> Self {
        const SHADES: u32 = 48;
        let ramp = |from: Color, to: Color, steps: u32| {
            (0..steps).map(move |step| blend(from, to, f64::from(step) / f64::from(steps)))
        };
        let greys = ramp(PAPER, SOLID, 3).chain(ramp(SOLID, BLACK, 14)).chain([BLACK]);
        let hues = HUES.into_iter().flat_map(|hue| {
            let blends = ramp(hue, SOLID, 4).skip(1).chain(ramp(hue, BLACK, 5).skip(1));
            ramp(hue, PAPER, 10).chain(blends).chain(ramp(blend(hue, BLACK, 0.6), PAPER, 4).skip(1))
        });
        let shades =
            (0..if has_shades { SHADES } else { 0 }).map(|step| shade(f64::from(step) / f64::from(SHADES - 1)));
        let own = [0.0, 0.5, 0.25, 0.75]
            .into_iter()
            .flat_map(|share| own.iter().map(move |&color| blend(color, PAPER, share)));
        Self {
            colors: greys
                .chain(hues)
                .chain(shades)
                .chain(own)
                .take(UNCHANGED.into())
                .map(|color| [color.0, color.1, color.2])
                .collect(),
            nearest: vec![None; 1 << 18],
        }
    }

    fn table(&self) -> Vec<u8> {
        let mut table = self.colors.concat();
        table.resize(3 * 256, u8::MAX);
        table
    }

    fn index(&mut self, color: [u8; 3]) -> u8 {
        let key = usize::from(color[0] >> 2) << 12 | usize::from(color[1] >> 2) << 6 | usize::from(color[2] >> 2);
        *self.nearest[key].get_or_insert_with(|| {
            let error = |entry: [u8; 3]| (0..3).map(|at| u32::from(entry[at].abs_diff(color[at])).pow(2)).sum::<u32>();
            (0..self.colors.len()).min_by_key(|&index| error(self.colors[index])).unwrap_or_default() as u8
        })
    }
}
