//! Places a scene on a page: frames, ticks, labels and legends.
//!
//! Legends go above their panel, where they can hide no data.

use super::axis::{Axis, Ticks};
use super::geometry::{Point, Rect, View};
use super::heat_map::HeatMap;
use super::scene::{Axes, Panel};
use super::shape::{BLACK, GREY, HUES, Shape, Symbol, shade};
use super::text::{Align, Text};

/// The width of a page that nothing else decides.
const PAGE_WIDTH: f64 = 640.0;
const EDGE: f64 = 10.0;
const RIGHT_MARGIN: f64 = 22.0;
/// What a colour bar adds to that.
const BAR_MARGIN: f64 = 72.0;
/// The height of a line of text.
const LINE: f64 = 20.0;
pub(super) const TICK: f64 = 4.0;

/// The text around the panels.
pub(super) struct Headings<'a> {
    pub title: &'a str,
    /// A label for the vertical axes of several panels together.
    pub side: &'a str,
    pub has_caption: bool,
    pub alert: &'a str,
}

pub(super) struct Layout {
    pub size: [f64; 2],
    pub views: Vec<View>,
    pub caption_anchor: Point,
    /// Everything but the data.
    pub furniture: Vec<Shape>,
}

impl Layout {
    /// Fills a page of the given size, or else chooses a size that suits the panels.
    pub fn new(panels: &[Panel], headings: &Headings, size: Option<[f64; 2]>) -> Self {
        // Tick labels decide the margin, the margin the frame, and the frame the ticks.
        let mut draft = Draft { panels, headings, size, left: 3.0 * LINE };
        for _ in 0..3 {
            let (_, views) = draft.views();
            let ticks = panels.iter().zip(&views).map(|(panel, view)| ticks(panel, view, 1));
            let widest = ticks.map(|ticks| widest_label(&ticks)).fold(0.0, f64::max);
            let labels = if headings.side.is_empty() { LINE } else { 2.0 * LINE };
            draft.left = draft.left.max(EDGE + labels + widest + 3.0 * TICK);
        }
        draft.finish()
    }
}

struct Draft<'a, 'b> {
    panels: &'a [Panel<'b>],
    headings: &'a Headings<'a>,
    size: Option<[f64; 2]>,
    /// The margin that the vertical axes need.
    left: f64,
}

impl Draft<'_, '_> {
    /// Where the title and the caption end.
    fn top(&self) -> f64 {
        let title = if self.headings.title.is_empty() { 0.0 } else { LINE + TICK };
        0.5 * EDGE
            + title
            + LINE * f64::from(u8::from(self.headings.has_caption) + u8::from(!self.headings.alert.is_empty()))
    }

    /// The size of the page, and the view of each panel.
    fn views(&self) -> ([f64; 2], Vec<View>) {
        let (first, count) = (&self.panels[0], self.panels.len() as f64);
        let [left, right, bottom] = match first.axes {
            Axes::Hidden => [EDGE; 3],
            _ => [self.left, RIGHT_MARGIN + first.heat_map.map_or(0.0, |_| BAR_MARGIN), 2.0 * LINE + EDGE],
        };
        let room = self.size.map_or(PAGE_WIDTH, |[width, _]| width) - left - right;
        let [width, height] = match (self.size, first.axes) {
            (None, Axes::Equal | Axes::Hidden) => equal_frame(first, room),
            _ => [room, (400.0 / count).clamp(105.0, 340.0)],
        };
        let header = |panel: &Panel| {
            let view = fit(panel, Rect { min: [0.0; 2], max: [width, height] });
            let rows = legend_rows(panel, width).len() + usize::from(!ticks(panel, &view, 1).note.is_empty());
            (rows as f64 * LINE + TICK).max(EDGE + 2.0)
        };
        let headers: Vec<f64> = self.panels.iter().map(header).collect();
        let taken = self.top() + headers.iter().sum::<f64>() + bottom;
        let size = self.size.unwrap_or([left + width + right, taken + count * height]);
        let height = ((size[1] - taken) / count).max(LINE);
        let mut above = self.top();
        let view = |(panel, header): (&Panel, f64)| {
            above += header + height;
            fit(panel, Rect { min: [left, above - height], max: [left + width, above] })
        };
        (size, self.panels.iter().zip(headers).map(view).collect())
    }

    fn finish(self) -> Layout {
        let (size, views) = self.views();
        let [first, last] = [views[0].frame, views[views.len() - 1].frame];
        let middle = first.center()[0];
        let title = Text::new(self.headings.title, Text::TITLE).within(2.0 * (size[0] - middle - TICK));
        let side = Text::new(self.headings.side, Text::LABEL).within(last.max[1] - first.min[1]).upward();
        let alert = Text::new(self.headings.alert, Text::SMALL).within(size[0] - 2.0 * EDGE);
        let alert_rise = if self.headings.has_caption { 1.3 * LINE } else { 0.3 * LINE };
        let mut furniture = vec![
            title.at([middle, EDGE + 0.5 * LINE], Align::Middle),
            alert.colored(HUES[1]).at([0.5 * size[0], self.top() - alert_rise], Align::Middle),
            side.at([EDGE + 0.4 * LINE, first.min[1].midpoint(last.max[1])], Align::Middle),
        ];
        let label_offset = self.left - EDGE - if self.headings.side.is_empty() { 0.4 * LINE } else { 1.4 * LINE };
        for (panel, view) in self.panels.iter().zip(&views) {
            if panel.axes != Axes::Hidden {
                furniture.push(Shape::rule(view.frame.outline(), BLACK));
                draw_vertical_axis(panel, view, label_offset, &mut furniture);
                draw_horizontal_axis(panel, view, view.frame == last, &mut furniture);
            }
            draw_legend(panel, view, &mut furniture);
            panel.heat_map.inspect(|map| draw_color_bar(map, view.frame, &mut furniture));
            if panel.is_empty() {
                let excuse = Text::new(&panel.excuse, Text::LABEL).within(view.frame.size()[0]).colored(GREY);
                furniture.push(excuse.at(view.frame.center(), Align::Middle));
            }
        }
        Layout { size, views, caption_anchor: [middle, self.top() - 0.3 * LINE], furniture }
    }
}

/// Two axes of which at least one has a width, with the same margin on both.
fn equal_axes(panel: &Panel) -> [Axis; 2] {
    let bare = panel.quantities.each_ref().map(|quantity| Axis::over(quantity.extent));
    let larger = bare[0].half.max(bare[1].half);
    if larger == 0.0 {
        return bare.map(Axis::opened);
    }
    let margin = |axis: usize| 1.2 * panel.quantities[axis].margin * larger;
    [0, 1].map(|axis| bare[axis].with_half(bare[axis].half + margin(axis)))
}

/// A frame of the shape of the data, within reason.
fn equal_frame(panel: &Panel, room: f64) -> [f64; 2] {
    let tallest = if panel.axes == Axes::Hidden { 520.0 } else { 440.0 };
    let [x, y] = equal_axes(panel);
    let aspect = y.half / x.half;
    [(tallest / aspect).clamp(240.0, room), (room * aspect).clamp(120.0, tallest)]
}

/// The view of a panel in a frame. Equal axes widen a range to fill the frame, unless the user has set that range.
fn fit(panel: &Panel, mut frame: Rect) -> View {
    const NARROWEST: f64 = 60.0;
    if panel.axes == Axes::Free {
        return View { frame, axes: panel.quantities.each_ref().map(|quantity| quantity.axis().opened()) };
    }
    let (mut axes, size) = (equal_axes(panel), frame.size());
    let tight = usize::from(axes[1].half / size[1] > axes[0].half / size[0]);
    let loose = 1 - tight;
    axes[tight] = axes[tight].opened();
    if panel.quantities[loose].is_exact() {
        let needed = (axes[loose].half / axes[tight].half * size[tight]).max(NARROWEST);
        let spare = 0.5 * (size[loose] - needed).max(0.0);
        (frame.min[loose], frame.max[loose]) = (frame.min[loose] + spare, frame.max[loose] - spare);
    }
    axes[loose] = axes[loose].with_half(axes[tight].half * (frame.size()[loose] / size[tight]));
    View { frame, axes }
}

fn ticks(panel: &Panel, view: &View, axis: usize) -> Ticks {
    if panel.axes == Axes::Hidden || panel.quantities[axis].extent.is_empty() {
        return Ticks::default();
    }
    let length = view.frame.size()[axis];
    let spacing = if panel.axes == Axes::Equal { 65.0 } else { [80.0, 50.0][axis] };
    let ticks = view.axes[axis].ticks(length / spacing);
    let labels = ticks.marks.iter().filter(|(_, label)| !label.is_empty()).count();
    let is_crowded = axis == 0 && (widest_label(&ticks) + 2.0 * EDGE) * labels as f64 > length;
    if is_crowded { view.axes[axis].ticks(0.5 * length / spacing) } else { ticks }
}

fn widest_label(ticks: &Ticks) -> f64 {
    ticks.marks.iter().map(|(_, label)| Text::new(label, Text::SMALL).width()).fold(0.0, f64::max)
}

fn tick_length(label: &str) -> f64 {
    if label.is_empty() { 0.55 * TICK } else { TICK }
}

fn draw_color_bar(map: &HeatMap, beside: Rect, shapes: &mut Vec<Shape>) {
    const SHADES: usize = 256;
    let bar =
        Rect { min: [beside.max[0] + 3.0 * TICK, beside.min[1]], max: [beside.max[0] + 6.5 * TICK, beside.max[1]] };
    shapes.extend([Shape::image(bar, [1, SHADES], |[_, up]| shade(up)), Shape::rule(bar.outline(), BLACK)]);
    let ticks =
        if map.quantity.extent.is_empty() { Ticks::default() } else { map.color_axis().ticks(bar.size()[1] / 50.0) };
    let [right, height] = [bar.max[0], bar.size()[1]];
    let label = Text::new(&map.quantity.label, Text::LABEL).within(height).upward();
    let outer = right + (widest_label(&ticks) + 2.0 * TICK + 0.7 * LINE).min(BAR_MARGIN - 3.0 * TICK);
    shapes.push(label.at([outer, bar.center()[1]], Align::Middle));
    shapes.push(Text::new(&ticks.note, Text::SMALL).at([right + 2.0 * LINE, bar.min[1] - 0.35 * LINE], Align::End));
    for (fraction, label) in ticks.marks {
        let y = bar.max[1] - fraction * height;
        shapes.push(Shape::rule([[right, y], [right + TICK, y]], BLACK));
        shapes.push(Text::new(&label, Text::SMALL).at([right + 1.7 * TICK, y + 1.0], Align::Start));
    }
}

fn draw_vertical_axis(panel: &Panel, view: &View, label_offset: f64, shapes: &mut Vec<Shape>) {
    let (Ticks { marks, note }, frame) = (ticks(panel, view, 1), view.frame);
    for (fraction, label) in marks {
        let [x, y] = view.at_fractions([0.0, fraction]);
        shapes.push(Shape::rule([[x - tick_length(&label), y], [x, y]], BLACK));
        shapes.push(Text::new(&label, Text::SMALL).at([x - 2.0 * TICK, y + 1.0], Align::End));
    }
    shapes.push(Text::new(&note, Text::SMALL).at([frame.min[0], frame.min[1] - 0.5 * LINE], Align::Start));
    let label = Text::new(&panel.quantities[1].label, Text::LABEL).within(frame.size()[1] + EDGE).upward();
    shapes.push(label.at([frame.min[0] - label_offset, frame.center()[1]], Align::Middle));
}

fn draw_horizontal_axis(panel: &Panel, view: &View, is_labelled: bool, shapes: &mut Vec<Shape>) {
    let (Ticks { marks, note }, frame) = (ticks(panel, view, 0), view.frame);
    for (fraction, label) in marks {
        let [x, y] = view.at_fractions([fraction, 0.0]);
        shapes.push(Shape::rule([[x, y], [x, y + tick_length(&label)]], BLACK));
        shapes.extend(is_labelled.then(|| Text::new(&label, Text::SMALL).at([x, y + 0.75 * LINE], Align::Middle)));
    }
    if is_labelled {
        let (note, y) = (Text::new(&note, Text::SMALL), frame.max[1] + 1.75 * LINE);
        let room = (frame.size()[0] - 2.0 * note.width()).max(2.0 * LINE);
        let label = Text::new(&panel.quantities[0].label, Text::LABEL).within(room);
        shapes.extend([label.at([frame.center()[0], y], Align::Middle), note.at([frame.max[0], y], Align::End)]);
    }
}

/// One item of a legend, and where in its row it starts.
struct Entry {
    offset: f64,
    symbol: Option<Symbol>,
    text: Text,
}

fn legend_rows(panel: &Panel, width: f64) -> Vec<Vec<Entry>> {
    const MOST_ENTRIES: usize = 12;
    let hidden = panel.legend.len().saturating_sub(MOST_ENTRIES);
    let shown = panel.legend.iter().take(MOST_ENTRIES).map(|(symbol, label)| (Some(*symbol), label.clone()));
    let (mut rows, mut offset) = (Vec::<Vec<Entry>>::new(), f64::INFINITY);
    for (symbol, label) in shown.chain((hidden > 0).then(|| (None, format!("and {hidden} more")))) {
        let text = Text::new(&label, Text::SMALL).within(width - LINE);
        let length = LINE + text.width();
        if offset + length > width {
            rows.push(Vec::new());
            offset = 0.0;
        }
        rows.last_mut().into_iter().for_each(|row| row.push(Entry { offset, symbol, text: text.clone() }));
        offset += length + EDGE;
    }
    rows
}

fn draw_legend(panel: &Panel, view: &View, shapes: &mut Vec<Shape>) {
    let frame = view.frame;
    let below = usize::from(!ticks(panel, view, 1).note.is_empty());
    for (rise, row) in legend_rows(panel, frame.size()[0].max(240.0)).into_iter().rev().enumerate() {
        let y = frame.min[1] - ((below + rise) as f64 + 0.6) * LINE;
        let start = frame.max[0] - row.last().map_or(0.0, |last| last.offset + LINE + last.text.width());
        for Entry { offset, symbol, text } in row {
            shapes.extend(symbol.map(|symbol| symbol.shape([start + offset + 0.45 * LINE, y], 1.1 * Symbol::RADIUS)));
            shapes.push(text.at([start + offset + LINE, y], Align::Start));
        }
    }
}
