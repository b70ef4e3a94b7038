//! The `[plot]` table. It is read and checked in every build, so that a file means the same without figures.
#![cfg_attr(not(feature = "plot"), allow(dead_code))]

use super::constants::Constants;
use super::entry::{Entry, fields, table_or_empty};
use super::scope::Scope;
use super::source::Loaded;
use super::spelling::{composed, quoted, suggestion};
use crate::expr::{Expr, Var};
use crate::model::{self, Model};
#[cfg(feature = "plot")]
use crate::{plot::Plot, record::Trajectory};

#[derive(Debug)]
pub(super) struct Figure {
    subject: Subject,
    boundaries: Vec<String>,
    title: String,
    labels: [String; 2],
    ranges: [Option<[Expr; 2]>; 2],
    size: Option<[Expr; 2]>,
}

/// States and outputs go by index and events by name, so that any run of the file can be drawn.
#[derive(Debug)]
enum Subject {
    Auto,
    /// And whether they share one frame.
    Series(Vec<usize>, bool),
    Path([usize; 2]),
    Phase([usize; 2]),
    Section(String, [usize; 2]),
}

#[derive(Clone, Copy)]
enum Kind {
    Auto,
    Series,
    Path,
    Phase,
    Section,
}

impl Figure {
    pub fn read(table: Option<Entry>, model: &Model, scope: &Scope, name: Option<&str>) -> Loaded<Self> {
        let keywords = [
            "kind",
            "x",
            "y",
            "event",
            "boundaries",
            "title",
            "x_label",
            "y_label",
            "x_range",
            "y_range",
            "size",
            "together",
        ];
        let [kind, x, y, event, boundaries, title, x_label, y_label, x_range, y_range, size, together] =
            fields(table_or_empty(table)?, "in [plot]", keywords)?;
        let mut subject = subject([kind, x, y, event], model, scope)?;
        match (together, &mut subject) {
            (Some(entry), Subject::Series(_, is_together)) => *is_together = entry.flag()?,
            (Some(entry), _) => return Err(entry.key_fault("`together` is for a series, with a list as `y`")),
            (None, _) => {}
        }
        let boundaries = match (boundaries, &subject) {
            (Some(list), _) => list.items().map(|item| event_name(item, model)).collect::<Loaded<_>>()?,
            (None, Subject::Path(plane)) => surfaces_in(*plane, model),
            (None, _) => Vec::new(),
        };
        let text = |entry: Option<Entry>, default: &str| {
            entry.map_or(Ok(default), Entry::text).map(|text| composed(text).into_owned())
        };
        let range =
            |entry| pair(entry, "[low, high]", |[low, high]| low < high && (high - low).is_finite(), model, scope);
        let are_pixels = |sides: [f64; 2]| sides.iter().all(|side| (100.0..=8000.0).contains(side));
        Ok(Self {
            subject,
            boundaries,
            title: text(title, name.unwrap_or(""))?,
            labels: [text(x_label, "")?, text(y_label, "")?],
            ranges: [range(x_range)?, range(y_range)?],
            size: pair(size, "[width, height], each from 100 to 8000 pixels", are_pixels, model, scope)?,
        })
    }

    #[cfg(feature = "plot")]
    pub fn plot<'a>(&self, trajectory: &'a Trajectory, params: &[f64]) -> Plot<'a> {
        let names = trajectory.names();
        let name = |column: usize| names.states.iter().chain(&names.outputs).nth(column).map_or("", String::as_str);
        let plot = match self.subject {
            Subject::Auto => Plot::auto(trajectory),
            Subject::Series(ref states, is_together) => {
                let series = Plot::series(trajectory, states.iter().map(|&it| name(it)));
                if is_together { series.together() } else { series }
            }
            Subject::Path([x, y]) => Plot::path(trajectory, name(x), name(y)),
            Subject::Phase([x, y]) => Plot::phase(trajectory, name(x), name(y)),
            Subject::Section(ref event, [x, y]) => Plot::section(trajectory, event.as_str(), name(x), name(y)),
        };
        let mut plot = self.boundaries.iter().fold(plot, |plot, name| plot.boundary(name.as_str()));
        let values = |pair: &Option<[Expr; 2]>| pair.as_ref().map(|pair| evaluate(pair, params));
        if let Some([low, high]) = values(&self.ranges[0]) {
            plot = plot.x_range(low, high);
        }
        if let Some([low, high]) = values(&self.ranges[1]) {
            plot = plot.y_range(low, high);
        }
        if let Some([width, height]) = values(&self.size) {
            plot = plot.size(width as u32, height as u32);
        }
        plot.title(&self.title).labels(&self.labels[0], &self.labels[1])
    }
}

fn subject([kind, x, y, event]: [Option<Entry>; 4], model: &Model, scope: &Scope) -> Loaded<Subject> {
    let Some(first) = kind.or(x).or(y).or(event) else { return Ok(Subject::Auto) };
    let state = |entry: Entry| match model.names.output_index(&composed(entry.text()?.trim())) {
        Ok(output) => Ok(model.initial_state.len() + output),
        Err(_) => scope.state(entry.text()?, entry).map(Var::index),
    };
    let x = x.filter(|x| x.value().as_str() != Some("t"));
    let kinds = [
        ("auto", Kind::Auto),
        ("series", Kind::Series),
        ("path", Kind::Path),
        ("phase", Kind::Phase),
        ("section", Kind::Section),
    ];
    let kind = match (kind, x, event) {
        (Some(kind), ..) => kind.choice(kinds)?,
        (None, _, Some(_)) => Kind::Section,
        (None, Some(_), None) => Kind::Phase,
        (None, None, None) => Kind::Series,
    };
    Ok(match (kind, x, y, event) {
        (Kind::Auto, None, None, None) => Subject::Auto,
        (Kind::Series, None, None, None) => {
            Subject::Series((0..model.initial_state.len() + model.outputs.len()).collect(), false)
        }
        (Kind::Series, None, Some(y), None) => Subject::Series(y.items().map(state).collect::<Loaded<_>>()?, false),
        (Kind::Path, Some(x), Some(y), None) => Subject::Path([state(x)?, state(y)?]),
        (Kind::Phase, Some(x), Some(y), None) => Subject::Phase([state(x)?, state(y)?]),
        (Kind::Section, Some(x), Some(y), Some(event)) => {
            Subject::Section(event_name(event, model)?, [state(x)?, state(y)?])
        }
        (Kind::Auto, ..) => return Err(first.fault("an automatic plot takes no `x`, `y` or `event`")),
        (Kind::Series, ..) => return Err(first.fault("a series takes states as `y`, and no `x` or `event`")),
        (Kind::Path | Kind::Phase, ..) => {
            return Err(first.fault("a plot of a plane takes one state as `x`, one as `y`, and no `event`"));
        }
        (Kind::Section, ..) => return Err(first.fault("a section takes one state as `x`, one as `y`, and an `event`")),
    })
}

fn event_name(entry: Entry, model: &Model) -> Loaded<String> {
    let (name, known) = (composed(entry.text()?).into_owned(), &model.names.events);
    if !known.contains(&name) {
        let advice = suggestion(&name, known.iter().map(String::as_str));
        return Err(entry.fault(format!("no event or surface is named {}{advice}", quoted(&name))));
    }
    Ok(name)
}

/// The surfaces that are walls in the plane of two states.
fn surfaces_in(plane: [usize; 2], model: &Model) -> Vec<String> {
    let is_wall = |rule: &model::Kind| match rule {
        model::Kind::Surface(surface) => surface.position.iter().flatten().all(|state| plane.contains(&state.index)),
        _ => false,
    };
    model
        .rules
        .iter()
        .zip(&model.names.events)
        .filter(|(rule, _)| is_wall(rule))
        .map(|(_, name)| name.clone())
        .collect()
}

fn pair(
    entry: Option<Entry>,
    form: &str,
    is_usable: impl Fn([f64; 2]) -> bool,
    model: &Model,
    scope: &Scope,
) -> Loaded<Option<[Expr; 2]>> {
    let Some(entry) = entry else { return Ok(None) };
    let items: Vec<Expr> = entry.items().map(|item| scope.constant(item)).collect::<Loaded<_>>()?;
    let pair = items.try_into().ok().filter(|pair| is_usable(evaluate(pair, &model.param_values)));
    pair.map(Some).ok_or_else(|| entry.fault(format!("{} must be {form}", quoted(entry.key()))))
}

fn evaluate(pair: &[Expr; 2], params: &[f64]) -> [f64; 2] {
    pair.each_ref().map(|expr| Constants::evaluate(expr, params))
}
