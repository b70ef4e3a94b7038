//! Functions that are given by their values at some points.

use std::fmt;
use std::sync::Arc;

use super::fingerprint::Fingerprint;
use crate::error::{Error, Result};
use crate::expr::{Expr, Lookup, Operation, Piecewise};
use crate::numeric::{polynomial, spline, ulp};

/// A year of readings at one in every three seconds. A cubic table of this size takes 400 MB.
pub(crate) const MOST_TABLE_VALUES: usize = 10_000_000;

/// An argument counts as outside a table once it is beyond an end by this share of the range. One that stops on the end
/// has the error of the steps, and must not fail the run.
const LEEWAY: f64 = 1e-10;

/// How a [`Table`] goes from one point to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// In a straight line.
    #[default]
    Linear,
    /// It keeps the value of the last point at or before the argument.
    Hold,
    /// As the natural cubic spline, which has a continuous curvature, and can overshoot.
    Spline,
    /// As the monotone cubic of SciPy and MATLAB, which has a continuous slope, and never overshoots.
    Pchip,
}

/// What a table gives beyond its first and last points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outside {
    /// The value at that end.
    #[default]
    Hold,
    /// The first or last piece goes on, a cubic as a cubic.
    Extend,
    /// The table repeats, with its range as the period.
    Repeat,
    /// The run fails where the argument leaves the range.
    Error,
}

/// A function of one argument, given by points. Its knots are located like switches, and are not logged.
///
/// It may have up to ten million points. Cloning is cheap.
///
/// ```
/// use carom::{Interpolation, Model, Outside, Table, math::time};
///
/// let speed = Table::new("speed", &[0.0, 10.0, 30.0], &[0.0, 20.0, 20.0], Interpolation::Linear, Outside::Hold)?;
/// let mut model = Model::new();
/// let distance = model.state("distance", 0.0);
/// model.rate(distance, speed.at(time()));
///
/// let mut trip = model.compile()?;
/// trip.run(15.0)?;
/// assert_eq!((trip[distance], speed.value(5.0)), (200.0, 10.0));
/// # Ok::<(), carom::Error>(())
/// ```
#[derive(Clone)]
pub struct Table {
    /// Each row is a polynomial in the distance from the knot of its piece.
    pieces: Arc<Piecewise>,
    terms: usize,
}

/// A function of two arguments, bilinear between the points of a grid. In all else it is like a [`Table`].
#[derive(Clone)]
pub struct Table2 {
    /// Each row has a value and a slope for every `y`.
    along_x: Arc<Piecewise>,
    /// Each row has two columns of `along_x`, and the reciprocal of the distance from the first to the second.
    along_y: Arc<Piecewise>,
}

impl Table {
    /// `x` must increase, and every number be finite. The name is for messages.
    pub fn new(
        name: impl Into<String>,
        x: &[f64],
        y: &[f64],
        interpolation: Interpolation,
        outside: Outside,
    ) -> Result<Self> {
        let name: &str = &name.into();
        check_knots(name, "x", x, 1)?;
        check_values(name, "`y`", y, "x", x)?;
        let (terms, slopes) = match interpolation {
            Interpolation::Hold => (1, Vec::new()),
            Interpolation::Linear => (2, Vec::new()),
            Interpolation::Spline => (4, spline::natural_slopes(x, y)),
            Interpolation::Pchip => (4, spline::monotone_slopes(x, y)),
        };
        let write_row = |near: usize, far: usize, rows: &mut Vec<f64>| {
            let [x, y] = [x, y].map(|list| [list[near], list[far]]);
            let row = match slopes.is_empty() {
                _ if near == far => [y[0], 0.0, 0.0, 0.0],
                true => [y[0], (y[1] - y[0]) / (x[1] - x[0]), 0.0, 0.0],
                false => spline::hermite(x, y, [slopes[near], slopes[far]]),
            };
            rows.extend(&row[..terms]);
        };
        let jumps = interpolation == Interpolation::Hold || outside == Outside::Repeat && y.first() != y.last();
        let fingerprint = hash(&format!("{interpolation:?} {outside:?}"), [x, y]);
        let is_smooth = matches!(interpolation, Interpolation::Spline | Interpolation::Pchip);
        Ok(Self { pieces: piecewise(name, x, outside, [jumps, is_smooth], fingerprint, write_row)?, terms })
    }

    /// The table at an argument, as an expression.
    pub fn at(&self, x: impl Into<Expr>) -> Expr {
        let place = Place::new(&self.pieces, x.into());
        let highest = place.entry((self.terms - 1) as f64);
        (0..self.terms - 1).rev().fold(highest, |rest, power| place.entry(power as f64) + &place.distance * rest)
    }

    /// The table at a number, as closures need it. It is NaN where a run would fail.
    pub fn value(&self, x: f64) -> f64 {
        let piece = self.pieces.piece(x);
        let row: [f64; 4] = std::array::from_fn(|power| self.pieces.entry(piece, power as f64));
        polynomial::value(&row[..self.terms], x - self.pieces.knot(piece))
    }
}

impl Table2 {
    /// `z[i][j]` is the value at `x[i]` and `y[j]`. `outside` applies to each argument.
    pub fn new(
        name: impl Into<String>,
        x: &[f64],
        y: &[f64],
        z: &[impl AsRef<[f64]>],
        outside: Outside,
    ) -> Result<Self> {
        let name: &str = &name.into();
        check_knots(name, "x", x, y.len())?;
        check_knots(name, "y", y, x.len())?;
        if z.len() != x.len() {
            return Err(refuse(name, format!("`z` has {} rows, but `x` has {} numbers", z.len(), x.len())));
        }
        let z: Vec<&[f64]> = z.iter().map(AsRef::as_ref).collect();
        (1..).zip(&z).try_for_each(|(row, values)| check_values(name, &format!("row {row} of `z`"), values, "y", y))?;
        let reciprocal = |knots: &[f64], near: usize, far: usize| match near == far {
            true => 0.0,
            false => (knots[far] - knots[near]).recip(),
        };
        let write_lines = |near: usize, far: usize, rows: &mut Vec<f64>| {
            rows.extend(z[near].iter().zip(z[far]).flat_map(|(&a, &b)| [a, (b - a) * reciprocal(x, near, far)]));
        };
        let write_columns = |near: usize, far: usize, rows: &mut Vec<f64>| {
            rows.extend([(2 * near) as f64, (2 * far) as f64, reciprocal(y, near, far)]);
        };
        let fingerprint = hash(&format!("{outside:?}"), [x, y].into_iter().chain(z.iter().copied()));
        let jumps = outside == Outside::Repeat;
        Ok(Self {
            along_x: piecewise(name, x, outside, [jumps, false], fingerprint, write_lines)?,
            along_y: piecewise(name, y, outside, [jumps, false], fingerprint, write_columns)?,
        })
    }

    /// The table at two arguments, as an expression.
    pub fn at(&self, x: impl Into<Expr>, y: impl Into<Expr>) -> Expr {
        let (x, y) = (Place::new(&self.along_x, x.into()), Place::new(&self.along_y, y.into()));
        let [near, far] = [0.0, 1.0].map(|it| x.entry(y.entry(it)) + &x.distance * x.entry(y.entry(it) + 1.0));
        &near + &y.distance * y.entry(2.0) * (far - &near)
    }

    /// The table at two numbers, as closures need it. It is NaN where a run would fail.
    pub fn value(&self, x: f64, y: f64) -> f64 {
        let (Self { along_x, along_y }, i, j) = (self, self.along_x.piece(x), self.along_y.piece(y));
        let line = |column: f64| along_x.entry(i, column) + (x - along_x.knot(i)) * along_x.entry(i, column + 1.0);
        let [near, far] = [0.0, 1.0].map(|column| line(along_y.entry(j, column)));
        near + (y - along_y.knot(j)) * along_y.entry(j, 2.0) * (far - near)
    }
}

/// Where an argument lies among some knots.
struct Place {
    table: Expr,
    piece: Expr,
    /// From the knot of that piece.
    distance: Expr,
}

impl Place {
    fn new(pieces: &Arc<Piecewise>, argument: Expr) -> Self {
        let table = Expr::table(Arc::clone(pieces));
        let piece = Expr::apply(Operation::Table(Lookup::Piece), [table.clone(), argument.clone()]);
        let knot = Expr::apply(Operation::Table(Lookup::Knot), [table.clone(), piece.clone()]);
        Self { table, piece, distance: argument - knot }
    }

    fn entry(&self, column: impl Into<Expr>) -> Expr {
        Expr::apply(Operation::Table(Lookup::Entry), [self.table.clone(), self.piece.clone(), column.into()])
    }
}

/// `write_row` appends the row of a piece that is measured from the point `near`, and passes through the point `far`. For
/// a piece that is constant, the two are the same.
fn piecewise(
    name: &str,
    x: &[f64],
    outside: Outside,
    [jumps, is_smooth]: [bool; 2],
    Fingerprint(fingerprint): Fingerprint,
    write_row: impl Fn(usize, usize, &mut Vec<f64>),
) -> Result<Arc<Piecewise>> {
    let (last, reach) = (x.len() - 1, usize::from(outside == Outside::Extend));
    let range = (outside == Outside::Error).then_some([x[0], x[last]]);
    let (mut knots, mut rows) = (x.to_vec(), Vec::new());
    // The leeway is one more piece at each end.
    if let Some([low, high]) = range {
        let leeway = (LEEWAY * (high - low)).max(64.0 * ulp(low.abs().max(high.abs())));
        knots = [&[low - leeway], x, &[high + leeway]].concat();
    }
    let ends = 0..1 + usize::from(range.is_some());
    ends.clone().for_each(|_| write_row(0, reach, &mut rows));
    (0..last).for_each(|piece| write_row(piece, piece + 1, &mut rows));
    ends.for_each(|_| write_row(last, last - reach, &mut rows));
    if !rows.iter().chain(&knots).chain([&(x[last] - x[0])]).all(|number| number.is_finite()) {
        return Err(refuse(
            name,
            "the knots are so close, or so far apart, that a coefficient overflows or underflows".to_owned(),
        ));
    }
    let (name, repeats) = (name.to_owned(), outside == Outside::Repeat);
    Ok(Arc::new(Piecewise { name, knots, rows, repeats, range, jumps, is_smooth, fingerprint }))
}

fn hash<'a>(options: &str, lists: impl IntoIterator<Item = &'a [f64]>) -> Fingerprint {
    let of_list = |list: &[f64]| Fingerprint::of("list").words(list.iter().map(|number| (number + 0.0).to_bits()));
    Fingerprint::of(options).parts(lists.into_iter().map(of_list))
}

fn refuse(name: &str, fault: String) -> Error {
    Error::invalid(format!("in the table `{name}`, {fault}")).about(name)
}

fn check_knots(name: &str, axis: &str, knots: &[f64], values_at_each: usize) -> Result<()> {
    if knots.len().saturating_mul(values_at_each) > MOST_TABLE_VALUES {
        return Err(refuse(name, format!("there are more than {MOST_TABLE_VALUES} values, which is the limit")));
    } else if knots.len() < 2 {
        return Err(refuse(name, format!("`{axis}` needs at least two numbers, but has {}", knots.len())));
    }
    check_values(name, &format!("`{axis}`"), knots, axis, knots)?;
    knots.windows(2).position(|pair| pair[0] >= pair[1]).map_or(Ok(()), |place| {
        let (number, earlier, later) = (place + 2, knots[place], knots[place + 1]);
        Err(refuse(name, format!("`{axis}` must increase, but its number {number} is {later:?}, after {earlier:?}")))
    })
}

fn check_values(name: &str, what: &str, values: &[f64], axis: &str, knots: &[f64]) -> Result<()> {
    if values.len() != knots.len() {
        return Err(refuse(name, format!("{what} has {} numbers, but `{axis}` has {}", values.len(), knots.len())));
    }
    let undefined = values.iter().find(|value| !value.is_finite());
    undefined.map_or(Ok(()), |value| Err(refuse(name, format!("{what} must hold finite numbers, but one is {value}"))))
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("name", &self.pieces.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for Table2 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table2").field("name", &self.along_x.name).finish_non_exhaustive()
    }
}
