//! Scenes side by side on a page of known size, drawn frame by frame.

use super::layout::{Headings, Layout};
use super::region;
use super::scene::{Frame, Scene, Sheet};
use super::shape::{Color, GREY, Shape};
use super::text::{Align, Text};

/// The greatest width of a scene that has others beside it. Text then keeps a fair size on a printed page.
const SHARED_WIDTH: f64 = 460.0;

pub(super) struct Figure<'a> {
    pub columns: Vec<Column<'a>>,
    pub pixels: [u32; 2],
    /// Pixels to the page unit.
    pub zoom: f64,
    /// Those that the user has chosen.
    pub own_colors: Vec<Color>,
}

pub(super) struct Column<'a> {
    scene: Scene<'a>,
    pub layout: Layout,
    left: f64,
}

/// A scene, with its title and the label beside its panels.
pub(super) type Titled<'a> = (Scene<'a>, [&'a str; 2]);

fn lay_out((scene, [title, side]): &Titled<'_>, is_animated: bool, size: Option<[f64; 2]>) -> Layout {
    let has_caption = is_animated || !scene.caption.is_empty();
    Layout::new(&scene.panels, &Headings { title, side, has_caption, alert: &scene.alert }, size)
}

impl<'a> Figure<'a> {
    /// Without a size in pixels, the figure takes the shape that suits it, at `zoom`.
    pub fn new(scenes: Vec<Titled<'a>>, is_animated: bool, pixels: Option<[u32; 2]>, zoom: f64) -> Self {
        let (natural, is_alone) =
            (Vec::from_iter(scenes.iter().map(|it| lay_out(it, is_animated, None))), scenes.len() == 1);
        let widths =
            Vec::from_iter(natural.iter().map(|it| if is_alone { it.size[0] } else { it.size[0].min(SHARED_WIDTH) }));
        let usual = [widths.iter().sum(), natural.iter().map(|it| it.size[1]).fold(0.0, f64::max)];
        let (size, zoom) = pixels.map_or((usual, zoom), |pixels| {
            // Text and lines grow with the picture, but never so far that they crowd out the data.
            let [width, height] = pixels.map(f64::from);
            let around =
                |it: &Layout| it.size[1] - it.views.iter().map(|view| view.frame.size()[1] - 80.0).sum::<f64>();
            let least = [usual[0].min(380.0 * scenes.len() as f64), natural.iter().map(around).fold(0.0, f64::max)];
            let zoom =
                (width * height / (usual[0] * usual[1])).sqrt().max(1.0).min(width / least[0]).min(height / least[1]);
            ([width / zoom, height / zoom], zoom)
        });
        let (mut columns, mut left) = (Vec::new(), 0.0);
        for ((titled, natural), width) in scenes.into_iter().zip(natural).zip(widths) {
            let own = [size[0] * (width / usual[0]), size[1]];
            let layout = if is_alone && pixels.is_none() { natural } else { lay_out(&titled, is_animated, Some(own)) };
            columns.push(Column { scene: titled.0, layout, left });
            left += own[0];
        }
        Self {
            columns,
            pixels: pixels.unwrap_or(size.map(|length| (length * zoom).round() as u32)),
            zoom,
            own_colors: Vec::new(),
        }
    }

    pub fn frames(&self, is_animated: bool) -> impl Iterator<Item = Frame> + use<> {
        let mut moving =
            self.columns.iter().map(|it| &it.scene).filter(|scene| is_animated && scene.window.0 != scene.window.1);
        let last = moving.next().map_or(0, |scene| scene.frames - 1);
        (0..=last).map(move |index| Frame { index, last, is_animated })
    }

    pub fn does_backdrop_move(&self) -> bool {
        self.columns.iter().flat_map(|column| &column.scene.panels).any(|panel| panel.do_solids_move)
    }

    pub fn has_heat_map(&self) -> bool {
        self.columns.iter().flat_map(|column| &column.scene.panels).any(|panel| panel.heat_map.is_some())
    }

    /// What lies under the data.
    pub fn backdrop(&self, frame: Frame) -> Vec<Shape> {
        let cell = if frame.is_animated && self.does_backdrop_move() { 3.0 } else { 1.0 };
        self.columns.iter().flat_map(|column| column.placed(column.backdrop(frame, cell))).collect()
    }

    /// The data since the last call.
    pub fn advance(&mut self, frame: Frame) -> Sheet {
        let mut sheet = Sheet::default();
        for column in &mut self.columns {
            let Sheet { lasting, passing } = column.advance(frame);
            sheet.lasting.extend(column.placed(lasting));
            sheet.passing.extend(column.placed(passing));
        }
        sheet
    }

    /// The whole run in one picture.
    pub fn still(&mut self) -> Vec<Shape> {
        let frame = Frame { index: 0, last: 0, is_animated: false };
        let Sheet { lasting, passing } = self.advance(frame);
        self.backdrop(frame).into_iter().chain(lasting).chain(passing).collect()
    }
}

impl Column<'_> {
    fn placed(&self, mut shapes: Vec<Shape>) -> Vec<Shape> {
        shapes.iter_mut().for_each(|shape| shape.move_right(self.left));
        shapes
    }

    fn backdrop(&self, frame: Frame, cell: f64) -> Vec<Shape> {
        let (moment, mut shapes) = (self.scene.moment(frame), Vec::new());
        for (panel, view) in self.scene.panels.iter().zip(&self.layout.views).filter(|it| !it.0.is_empty()) {
            shapes.extend(panel.heat_map.map(|map| map.image(view)));
            if !panel.solids.is_empty() {
                let mut solids: Vec<_> = panel.solids.iter().map(|solid| solid(&moment)).collect();
                shapes.extend(region::fill(view, cell, |values| solids.iter_mut().any(|contains| contains(values))));
            }
        }
        shapes.extend_from_slice(&self.layout.furniture);
        shapes
    }

    fn advance(&mut self, frame: Frame) -> Sheet {
        let (moment, mut sheet) = (self.scene.moment(frame), Sheet::default());
        for (panel, view) in self.scene.panels.iter_mut().zip(&self.layout.views) {
            panel.layers.iter_mut().for_each(|layer| layer.advance(view, &moment, &mut sheet));
        }
        let has_clock = frame.is_animated && self.scene.span.0 != self.scene.span.1;
        let caption = if has_clock { moment.clock() } else { self.scene.caption.clone() };
        let caption = Text::new(&caption, Text::SMALL).colored(GREY).within(0.8 * self.layout.size[0]);
        sheet.passing.push(caption.at(self.layout.caption_anchor, Align::Middle));
        sheet
    }
}
