//! Lines and markers of any number, as a bounded number of shapes.
//!
//! Skipping every so-many points would lose spikes and invent patterns. Instead every point is looked at, and only
//! what would add no ink is left out: first segments that retrace others, and at last, when even the rest is too
//! much, all but the set of inked cells on a grid finer than the line.

use super::geometry::{Point, Rect, View, between, distance, distance_to_segment, is_finite, simplify};
use super::shape::{Color, Shape, Symbol};

/// How far a drawn line may stray from the true one, in page units.
pub(super) const TOLERANCE: f64 = 0.04;

/// Which cells of a frame hold ink.
struct Ink {
    frame: Rect,
    cell: f64,
    columns: usize,
    is_inked: Vec<bool>,
    /// The cells inked since the last call of `runs`, if they are yet to be drawn.
    owed: Vec<usize>,
}

impl Ink {
    fn new(frame: Rect, cell: f64) -> Self {
        let [columns, rows] = frame.size().map(|length| (length / cell) as usize + 2);
        Self { frame, cell, columns, is_inked: vec![false; columns * rows], owed: Vec::new() }
    }

    /// Inks a segment inside the frame.
    fn cover(&mut self, ends: [Point; 2]) {
        let [from, to] = ends.map(|end| [0, 1].map(|axis| (end[axis] - self.frame.min[axis]) / self.cell));
        let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()) as u32 + 1;
        let stride = [0, 1].map(|axis| (to[axis] - from[axis]) / f64::from(steps));
        let mut place = from;
        for _ in 0..=steps {
            let index = place[1] as u32 as usize * self.columns + place[0] as u32 as usize;
            if !self.is_inked[index] {
                self.is_inked[index] = true;
                self.owed.push(index);
            }
            place = [place[0] + stride[0], place[1] + stride[1]];
        }
    }

    /// Whether more of the 25 cells around a point are inked than one line through them could ink.
    fn is_thick_around(&self, point: Point) -> bool {
        const MOST_ON_A_LINE: usize = 10;
        let [column, row] =
            [0, 1].map(|axis| (((point[axis] - self.frame.min[axis]) / self.cell) as usize).saturating_sub(2));
        let rows = self.is_inked.chunks(self.columns).skip(row).take(5);
        rows.flat_map(|row| row.iter().skip(column).take(5)).filter(|&&is_inked| is_inked).count() > MOST_ON_A_LINE
    }

    /// Each stretch of inked cells in a row that holds an owed one, as a line.
    fn runs(&mut self, width: f64, color: Color) -> Vec<Shape> {
        let mut owed = std::mem::take(&mut self.owed);
        owed.sort_unstable();
        let center = |index: usize| {
            let cells = [index % self.columns, index / self.columns];
            [0, 1].map(|axis| self.frame.min[axis] + (cells[axis] as f64 + 0.5) * self.cell)
        };
        let (mut runs, mut next) = (Vec::new(), 0);
        for index in owed {
            if index >= next {
                let row = index - index % self.columns;
                let is_inked = |cell: &usize| self.is_inked[*cell];
                let first = index - (row..index).rev().take_while(is_inked).count();
                next = index + (index..row + self.columns).take_while(is_inked).count();
                runs.push(Shape::Line { points: vec![center(first), center(next - 1)], width, color });
            }
        }
        runs
    }
}

/// Draws one line, with gaps, clipped to a frame.
pub(super) struct Pen {
    frame: Rect,
    width: f64,
    color: Color,
    position: Point,
    /// The unbroken line so far.
    stroke: Vec<Point>,
    lines: Vec<Vec<Point>>,
    /// The number of vertices that may be spent, and that were.
    budget: usize,
    spent: usize,
    ink: Option<Ink>,
    /// How often one call of [`trace`](Self::trace) may halve. A curve of rounding errors is nowhere straight.
    pub most_splits: u32,
}

impl Pen {
    /// A pen for one of `crowd` lines that share a figure.
    pub fn new(frame: Rect, width: f64, color: Color, crowd: usize) -> Self {
        let budget = (60_000 / crowd.max(1)).max(4000);
        let (stroke, lines) = (Vec::new(), Vec::new());
        Self {
            frame,
            width,
            color,
            position: [f64::NAN; 2],
            stroke,
            lines,
            budget,
            spent: 0,
            ink: None,
            most_splits: 2000,
        }
    }

    pub fn position(&self) -> Point {
        self.position
    }

    /// Puts the pen down somewhere else, which leaves a dot.
    pub fn move_to(&mut self, point: Point) {
        self.position = point;
        self.line_to(point);
    }

    /// A point that is not finite leaves a gap.
    pub fn line_to(&mut self, point: Point) {
        const LONGEST_STROKE: usize = 2048;
        let from = std::mem::replace(&mut self.position, point);
        let Some([from, to]) = self.frame.grown(1e-6).clip([from, point]) else { return };
        if self.stroke.last() != Some(&from) || self.stroke.len() >= LONGEST_STROKE {
            self.end_stroke();
            self.stroke.push(from);
        }
        self.stroke.push(to);
    }

    /// Follows `curve` from where the pen is, at the parameter `from`, to `to`, halving until it is straight.
    pub fn trace(&mut self, view: &View, curve: &impl Fn(f64) -> Point, from: f64, to: f64) {
        /// Enough to find a view that is one rounding error of the curve wide.
        const DEEPEST: u32 = 60;
        self.bisect(curve, [from, to], curve(to), TOLERANCE + view.rounding(), DEEPEST, &mut { self.most_splits });
    }

    fn bisect(
        &mut self,
        curve: &impl Fn(f64) -> Point,
        [from, to]: [f64; 2],
        end: Point,
        tolerance: f64,
        depth: u32,
        splits: &mut u32,
    ) {
        /// A chord longer than this cannot be clipped accurately.
        const LONGEST_CHORD: f64 = 1e9;
        let (start, halfway) = (self.position, from.midpoint(to));
        let middle = curve(halfway);
        let points = [start, middle, end];
        let is_settled = match points.map(is_finite) {
            [true, true, true] => {
                // Measured from the chord's middle half, so that a turn back along the chord shows too.
                let bulge = distance_to_segment(middle, between(start, end, 0.4), between(start, end, 0.6));
                (bulge <= tolerance && distance(start, end) < LONGEST_CHORD)
                    || self.frame.grown(2.0 * bulge).excludes(&points)
            }
            finite => finite == [false; 3],
        };
        if is_settled || depth == 0 || *splits == 0 || halfway == from || halfway == to {
            return self.line_to(end);
        }
        *splits -= 1;
        self.bisect(curve, [from, halfway], middle, tolerance, depth - 1, splits);
        self.bisect(curve, [halfway, to], end, tolerance, depth - 1, splits);
    }

    fn end_stroke(&mut self) {
        /// What starting a line costs in an SVG, in vertices.
        const OVERHEAD: usize = 4;
        // In a bitmap, a segment costs by its length.
        let cost = |pair: &[Point]| 1 + (distance(pair[0], pair[1]) / 25.0) as usize;
        let mut stroke = std::mem::take(&mut self.stroke);
        if self.spent < self.budget / 3 {
            let line = simplify(&stroke, TOLERANCE);
            self.spent += line.windows(2).map(cost).sum::<usize>() + OVERHEAD;
            self.lines.extend((!line.is_empty()).then_some(line));
        } else {
            let ink = self.ink.get_or_insert_with(|| Ink::new(self.frame, (0.55 * self.width).max(0.5)));
            for pair in stroke.windows(2) {
                ink.cover([pair[0], pair[1]]);
                if self.spent < self.budget && !ink.owed.is_empty() {
                    ink.owed.clear();
                    self.spent += cost(pair);
                    match self.lines.last_mut() {
                        Some(line) if line.last() == Some(&pair[0]) => line.push(pair[1]),
                        _ => {
                            self.spent += OVERHEAD;
                            self.lines.push(pair.to_vec());
                        }
                    }
                }
            }
        }
        stroke.clear();
        self.stroke = stroke;
    }

    /// What was drawn since the last call.
    pub fn shapes(&mut self) -> Vec<Shape> {
        self.end_stroke();
        let (width, color) = (self.width, self.color);
        let lines = self.lines.drain(..).map(|points| Shape::Line { points, width, color });
        lines.chain(self.ink.iter_mut().flat_map(|ink| ink.runs(width, color))).collect()
    }
}

/// Draws one set of markers: the more there are, the smaller.
pub(super) struct Stamp {
    symbol: Symbol,
    radius: f64,
    /// The places that have a marker.
    stamped: Ink,
    /// Where there are very many: the cells that any falls in, and those that have been drawn as part of an area.
    areas: Option<[Ink; 2]>,
}

impl Stamp {
    /// Markers this close are as good as one.
    const CELL: f64 = 0.5;

    /// A stamp for these centres, in a figure of `crowd` markers in all.
    pub fn new(
        frame: Rect,
        symbol: Symbol,
        centers: impl ExactSizeIterator<Item = Point>,
        crowd: usize,
        radius: Option<f64>,
    ) -> Self {
        const MOST_MARKERS: usize = 20_000;
        let (count, [mut fine, mut coarse]) = (centers.len(), [Self::CELL, 1.0].map(|cell| Ink::new(frame, cell)));
        for center in centers.filter(|&center| frame.contains(center)) {
            fine.cover([center; 2]);
            coarse.cover([center; 2]);
        }
        // Markers that coincide, as on a periodic orbit, or that are out of view, crowd nothing.
        let crowd = if 10 * fine.owed.len() < count { crowd / count * fine.owed.len() } else { crowd };
        let radius = radius.unwrap_or((Symbol::RADIUS * (100.0 / crowd as f64).powf(0.3)).clamp(0.65, Symbol::RADIUS));
        let areas = (crowd > MOST_MARKERS).then(|| [coarse, Ink::new(frame, 1.0)]);
        Self { symbol, radius, stamped: Ink::new(frame, Self::CELL), areas }
    }

    /// A marker that is one of a thick cloud only inks its cell. One on a branch stays in its place, so the branch is smooth.
    pub fn shapes(&mut self, centers: impl Iterator<Item = Point>) -> Vec<Shape> {
        let (frame, mut shapes) = (self.stamped.frame.grown(0.1), Vec::new());
        for center in centers.filter(|&center| frame.contains(center)) {
            match &mut self.areas {
                Some([all, drawn]) if all.is_thick_around(center) => drawn.cover([center; 2]),
                _ => self.stamped.cover([center; 2]),
            }
            shapes.extend(self.stamped.owed.pop().map(|_| self.symbol.shape(center, self.radius)));
        }
        shapes.extend(self.areas.iter_mut().flat_map(|[_, drawn]| drawn.runs(2.0 * self.radius, self.symbol.color())));
        shapes
    }
}
