//! A figure before it has a size: panels of layers, which can draw themselves up to any moment of the run.

use super::axis::{Axis, Extent, number, shortest_within};
use super::geometry::View;
use super::heat_map::HeatMap;
use super::pen::Stamp;
use super::shape::{Color, HUES, Shape, Symbol, hue};
use crate::error::Error;

pub(super) struct Scene<'a> {
    /// From top to bottom. They share the horizontal axis of the last.
    pub panels: Vec<Panel<'a>>,
    /// The first and the last time.
    pub span: (f64, f64),
    /// The part of that which an animation shows, and its number of frames.
    pub window: (f64, f64),
    pub frames: usize,
    /// What the reader of a still must know, such as the time that it shows.
    pub caption: String,
    /// Says that a run has failed, if one has.
    pub alert: String,
}

/// One picture of an animation, or the only one of a still.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub index: usize,
    pub last: usize,
    pub is_animated: bool,
}

impl<'a> Scene<'a> {
    pub const FRAMES: usize = 100;

    pub fn new(panels: Vec<Panel<'a>>, span: (f64, f64)) -> Self {
        Self { panels, span, window: span, frames: Self::FRAMES, caption: String::new(), alert: String::new() }
    }

    pub fn moment(&self, Frame { index, last, is_animated }: Frame) -> Moment {
        let ((start, end), share) = (if is_animated { self.window } else { self.span }, index as f64 / last as f64);
        let time = if index == last { end } else { start + (share * end - share * start) };
        Moment { time, is_last: index == last && end == self.span.1, is_animated, span: (start, end) }
    }

    pub fn note_failure(&mut self, label: &str, failure: Option<&Error>) {
        if let Some(error) = failure.filter(|_| self.alert.is_empty()) {
            self.alert = format!("{} failed {error}", if label.is_empty() { "the run" } else { label });
        }
    }

    /// Draws another scene with as many panels into the same frames.
    pub fn overlay(&mut self, other: Self) {
        for (panel, more) in self.panels.iter_mut().zip(other.panels) {
            for (quantity, more) in panel.quantities.iter_mut().zip(more.quantities) {
                quantity.extent = quantity.extent.union(more.extent);
                quantity.has_negatives |= more.has_negatives;
                if quantity.label != more.label {
                    quantity.label = format!("{}, {}", quantity.label, more.label);
                }
            }
            panel.solids.extend(more.solids);
            panel.layers.extend(more.layers);
            (panel.do_solids_move, panel.hues_used) = (panel.do_solids_move || more.do_solids_move, more.hues_used);
            let known = std::mem::take(&mut panel.legend);
            let new = Vec::from_iter(more.legend.into_iter().filter(|entry| known.iter().all(|it| it.1 != entry.1)));
            panel.legend = [known, new].concat();
            panel.legend.sort_by_key(|(symbol, _)| !matches!(symbol, Symbol::Line(_)));
        }
        let (times, is_backward) =
            (Extent::of([self.span.0, self.span.1, other.span.0, other.span.1]), self.span.1 < self.span.0);
        self.span = if is_backward { (times.high, times.low) } else { (times.low, times.high) };
        self.window = self.span;
        if self.alert.is_empty() {
            self.alert = other.alert;
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub time: f64,
    /// Whether it is the end of the run.
    is_last: bool,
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
    pub is_log: bool,
    /// Whether it is logarithmic, and has had to leave out negative values.
    pub has_negatives: bool,
}

impl Quantity {
    pub const MARGIN: f64 = 0.05;

    pub fn new(label: &str, extent: Extent) -> Self {
        Self { label: label.to_owned(), extent, margin: Self::MARGIN, is_log: false, has_negatives: false }
    }

    pub fn of(label: &str, is_log: bool, values: impl IntoIterator<Item = f64>) -> Self {
        let mut quantity = Self { is_log, ..Self::new(label, Extent::EMPTY) };
        quantity.include(values);
        quantity
    }

    /// Makes room for some values.
    pub fn include(&mut self, values: impl IntoIterator<Item = f64>) {
        let shown = values.into_iter().filter(|&value| {
            self.has_negatives |= self.is_log && value < 0.0;
            !self.is_log || value > 0.0
        });
        self.extent = Extent::of(shown).union(self.extent);
    }

    /// That of a constant has no width yet.
    pub fn axis(&self) -> Axis {
        let axis = if self.is_log { Axis::log_over(self.extent) } else { Axis::over(self.extent) };
        axis.with_half((1.0 + 2.0 * self.margin) * axis.half)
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
    pub heat_map: Option<&'a HeatMap>,
    /// By its curves.
    pub hues_used: usize,
    markers_used: usize,
}

impl<'a> Panel<'a> {
    pub fn new(quantities: [Quantity; 2], axes: Axes) -> Self {
        let (solids, layers, legend) = (Vec::new(), Vec::new(), Vec::new());
        let excuse = "no finite values".to_owned();
        let axes = if quantities.iter().any(|quantity| quantity.is_log) { Axes::Free } else { axes };
        Self {
            quantities,
            axes,
            solids,
            do_solids_move: false,
            layers,
            legend,
            excuse,
            heat_map: None,
            hues_used: 0,
            markers_used: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.quantities.iter().any(|quantity| quantity.extent.is_empty())
    }

    /// Takes the next kind of marker, and names it.
    pub fn new_marker(&mut self, label: &str, color: Option<Color>) -> Symbol {
        // The first hue is that of a curve.
        let symbol = Symbol::Marker(self.markers_used, hue(1 + self.markers_used % (HUES.len() - 1))).colored(color);
        self.markers_used += 1;
        self.name(symbol, label);
        symbol
    }

    pub fn new_hue(&mut self, color: Option<Color>) -> Color {
        self.hues_used += 1;
        color.unwrap_or(hue(self.hues_used - 1))
    }

    /// Lists a symbol in the legend, unless the label is empty.
    pub fn name(&mut self, symbol: Symbol, label: &str) {
        self.legend.extend((!label.is_empty()).then(|| (symbol, label.to_owned())));
    }

    /// Adds markers, and makes room for them. Without a radius, they are the smaller the greater the `crowd` that they are in.
    pub fn mark(&mut self, symbol: Symbol, marks: Vec<Mark>, crowd: usize, radius: Option<f64>) {
        for (axis, quantity) in self.quantities.iter_mut().enumerate() {
            quantity.include(marks.iter().map(|mark| mark.values[axis]));
        }
        self.layers.push(Box::new(Marks { symbol, marks, crowd, radius, shown: 0, stamp: None }));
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
    radius: Option<f64>,
    shown: usize,
    stamp: Option<Stamp>,
}

impl Layer for Marks {
    fn advance(&mut self, view: &View, moment: &Moment, sheet: &mut Sheet) {
        let waiting = &self.marks[self.shown..];
        let due = waiting.partition_point(|mark| mark.time.is_none_or(|time| moment.has_reached(time)));
        self.shown += due;
        let place = |mark: &Mark| view.place(mark.values);
        let stamp = (self.stamp).get_or_insert_with(|| {
            Stamp::new(view.frame, self.symbol, waiting.iter().map(place), self.crowd, self.radius)
        });
        sheet.lasting.extend(stamp.shapes(waiting[..due].iter().map(place)));
    }
}
