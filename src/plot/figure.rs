//! A scene on a page of known size, drawn moment by moment.

use super::layout::{Headings, Layout};
use super::region;
use super::scene::{Moment, Scene, Sheet};
use super::shape::{GREY, Shape};
use super::text::{Align, Text};

pub(super) struct Figure<'a> {
    scene: Scene<'a>,
    pub layout: Layout,
    pub pixels: [u32; 2],
    /// Pixels to the page unit.
    pub zoom: f64,
}

impl<'a> Figure<'a> {
    /// Without a size in pixels, the figure takes the shape that suits it, at `zoom`.
    pub fn new(scene: Scene<'a>, headings: &Headings, pixels: Option<[u32; 2]>, zoom: f64) -> Self {
        let natural = Layout::new(&scene.panels, headings, None);
        let Some(pixels) = pixels else {
            return Self {
                pixels: natural.size.map(|length| (length * zoom).round() as u32),
                zoom,
                scene,
                layout: natural,
            };
        };
        // Text and lines grow with the picture, but never so far that they crowd out the data.
        let ([width, height], [usual_width, usual_height]) = (pixels.map(f64::from), natural.size);
        let frames: f64 = natural.views.iter().map(|view| view.frame.size()[1] - 80.0).sum();
        let zoom = (width * height / (usual_width * usual_height)).sqrt().max(1.0);
        let zoom = zoom.min(width / usual_width.min(380.0)).min(height / (usual_height - frames));
        let layout = Layout::new(&scene.panels, headings, Some([width / zoom, height / zoom]));
        Self { scene, layout, pixels, zoom }
    }

    pub fn moments(&self, is_animated: bool) -> impl Iterator<Item = Moment> + use<> {
        self.scene.moments(is_animated)
    }

    pub fn does_backdrop_move(&self) -> bool {
        self.scene.panels.iter().any(|panel| panel.do_solids_move)
    }

    /// What lies under the data.
    pub fn backdrop(&self, moment: &Moment) -> Vec<Shape> {
        let cell = if moment.is_animated && self.does_backdrop_move() { 3.0 } else { 1.0 };
        let mut shapes = Vec::new();
        for (panel, view) in self.scene.panels.iter().zip(&self.layout.views) {
            if !panel.solids.is_empty() && !panel.is_empty() {
                let mut solids: Vec<_> = panel.solids.iter().map(|solid| solid(moment)).collect();
                shapes.extend(region::fill(view, cell, |values| solids.iter_mut().any(|contains| contains(values))));
            }
        }
        shapes.extend_from_slice(&self.layout.furniture);
        shapes
    }

    /// The data since the last call.
    pub fn advance(&mut self, moment: &Moment) -> Sheet {
        let mut sheet = Sheet::default();
        for (panel, view) in self.scene.panels.iter_mut().zip(&self.layout.views) {
            panel.layers.iter_mut().for_each(|layer| layer.advance(view, moment, &mut sheet));
        }
        let caption = if moment.is_animated { moment.clock() } else { self.scene.caption.clone() };
        let caption = Text::new(&caption, Text::SMALL).colored(GREY).within(0.8 * self.layout.size[0]);
        sheet.passing.push(caption.at(self.layout.caption_anchor, Align::Middle));
        sheet
    }

    /// The whole run in one picture.
    pub fn still(&mut self) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for moment in self.moments(false) {
            let Sheet { lasting, passing } = self.advance(&moment);
            shapes.extend(self.backdrop(&moment).into_iter().chain(lasting).chain(passing));
        }
        shapes
    }
}
