//! A figure before it has a size: panels of layers, which can draw themselves up to any moment of the run.

use super::axis::{Extent, number, shortest_within};
use super::geometry::View;
use super::pen::Stamp;
use super::shape::{Shape, Symbol};

pub(super) struct Scene<'a> {
    /// From top to bottom. They share the horizontal axis of the last.
    pub panels: Vec<Panel<'a>>,
    /// The first and the last time.
    pub span: (f64, f64),
    /// The number of frames in an animation.
    pub frames: usize,
    /// What the reader of a still must know, such as the time that it shows.
    pub caption: String,
}

impl<'a> Scene<'a> {
    pub const FRAMES: usize = 100;

    pub fn new(panels: Vec<Panel<'a>>, span: (f64, f64)) -> Self {
        Self { panels, span, frames: Self::FRAMES, caption: String::new() }
    }

    /// The moments of an animation, or the one of a still.
    pub fn moments(&self, is_animated: bool) -> impl Iterator<Item = Moment> + use<> {
        let (start, end) = self.span;
        let last = if is_animated && start != end { self.frames - 1 } else { 0 };
        (0..=last).map(move |frame| {
            let (is_last, share) = (frame == last, frame as f64 / last as f64);
            let time = if is_last { end } else { start + (share * end - share * start) };
            Moment { time, is_last, is_animated, span: (start, end) }
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub time: f64,
    pub is_last: bool,
    pub is_animated: bool,
    span: (f64, f64),
}

impl Moment {
    /// Whether the run, forward or backward, has come as far as `time`.
    pub fn has_reached(&self, time: f64) -> bool {
        self.is_last || if self.span.0 <= self.span.1 { time <= self.time } else { time >= self.time }
    }

    /// The time, in a form that keeps its width from frame to frame where it can.
    pub fn clock(&self) -> String {
        let duration = (self.span.1 - self.span.0).abs();
        match (1e-3..1e6).contains(&duration) {
            true => format!("t = {:.*}", (3.0 - duration.log10()).max(0.0) as usize, self.time).replace('-', "−"),
            false => clock(self.time, duration),
        }
    }
}

/// A time, to the digits that matter beside `duration`.
pub(super) fn clock(time: f64, duration: f64) -> String {
    format!("t = {}", number(shortest_within(time, 1e-3 * duration.abs())))
}

/// Fractions from 0 to 1 that no periodic motion keeps step with.
pub(super) fn uneven_shares(count: u32) -> impl Iterator<Item = f64> + Clone {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    (0..count).map(|index| (f64::from(index) * GOLDEN).fract())
}

/// What one axis of a panel measures.
#[derive(Clone, Debug)]
pub(super) struct Quantity {
    pub label: String,
    pub extent: Extent,
    /// How far the axis reaches past each end of the extent, as a share of it. If 0, the ends are fixed.
    pub margin: f64,
}

impl Quantity {
    pub const MARGIN: f64 = 0.05;

    pub fn new(label: &str, extent: Extent) -> Self {
        Self { label: label.to_owned(), extent, margin: Self::MARGIN }
    }

    pub fn is_exact(&self) -> bool {
        self.margin == 0.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Axes {
    Free,
    /// A unit is as long on one as on the other.
    Equal,
    /// Equal, and not drawn.
    Hidden,
}

/// Whether the pair of values lies in a solid, at a moment.
pub(super) type Solid<'a> = Box<dyn Fn(&Moment) -> Box<dyn FnMut([f64; 2]) -> bool + 'a> + 'a>;

pub(super) struct Panel<'a> {
    pub quantities: [Quantity; 2],
    pub axes: Axes,
    pub solids: Vec<Solid<'a>>,
    pub do_solids_move: bool,
    pub layers: Vec<Box<dyn Layer + 'a>>,
    pub legend: Vec<(Symbol, String)>,
    /// Written across the panel if it has no data.
    pub excuse: String,
    markers_used: usize,
}

impl<'a> Panel<'a> {
    pub fn new(quantities: [Quantity; 2], axes: Axes) -> Self {
        let (solids, layers, legend) = (Vec::new(), Vec::new(), Vec::new());
        let excuse = "no finite values".to_owned();
        Self { quantities, axes, solids, do_solids_move: false, layers, legend, excuse, markers_used: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.quantities.iter().any(|quantity| quantity.extent.is_empty())
    }

    /// Takes the next kind of marker, and names it.
    pub fn new_marker(&mut self, label: &str) -> Symbol {
        let symbol = Symbol::Marker(self.markers_used);
        self.markers_used += 1;
        self.name(symbol, label);
        symbol
    }

    /// Lists a symbol in the legend, unless the label is empty.
    pub fn name(&mut self, symbol: Symbol, label: &str) {
        self.legend.extend((!label.is_empty()).then(|| (symbol, label.to_owned())));
    }

    /// Adds markers, among `crowd` in all, and makes room for them.
    pub fn mark(&mut self, symbol: Symbol, marks: Vec<Mark>, crowd: usize) {
        for (axis, quantity) in self.quantities.iter_mut().enumerate() {
            quantity.extent = quantity.extent.union(Extent::of(marks.iter().map(|mark| mark.values[axis])));
        }
        self.layers.push(Box::new(Marks { symbol, marks, crowd, shown: 0, stamp: None }));
    }
}

/// What the layers draw for one moment.
#[derive(Default)]
pub(super) struct Sheet {
    /// Added to what earlier moments left.
    pub lasting: Vec<Shape>,
    /// On top, and gone at the next moment.
    pub passing: Vec<Shape>,
}

pub(super) trait Layer {
    /// Draws what has happened since the last call. The view is always the same.
    fn advance(&mut self, view: &View, moment: &Moment, sheet: &mut Sheet);
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    /// When it appears; none if it is always there.
    pub time: Option<f64>,
    pub values: [f64; 2],
}

struct Marks {
    symbol: Symbol,
    /// In the order of the run.
    marks: Vec<Mark>,
    crowd: usize,
    shown: usize,
    stamp: Option<Stamp>,
}

impl Layer for Marks {
    fn advance(&mut self, view: &View, moment: &Moment, sheet: &mut Sheet) {
        let waiting = &self.marks[self.shown..];
        let due = waiting.partition_point(|mark| mark.time.is_none_or(|time| moment.has_reached(time)));
        self.shown += due;
        let place = |mark: &Mark| view.place(mark.values);
        let stamp = (self.stamp)
            .get_or_insert_with(|| Stamp::new(view.frame, self.symbol, waiting.iter().map(place), self.crowd));
        sheet.lasting.extend(stamp.shapes(waiting[..due].iter().map(place)));
    }
}
