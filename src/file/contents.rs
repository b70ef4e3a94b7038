//! Reads the tables of a file into a model and the numbers of its run.

use std::path::Path;

use rustc_hash::FxHashSet;
use toml::de::DeTable;

use super::constants::Constants;
use super::entry::{Entry, entries, fields, table_or_empty};
use super::figure::Figure;
use super::rules::{self, Reader};
use super::scope::{Loosening, Role, Scope};
use super::source::{Fault, Loaded};
use super::spelling::{composed, quoted};
use super::tables::{self, Tables};
use crate::error::{Error, ErrorKind};
use crate::expr::Expr;
use crate::model::{Method, Model, Settings};

/// The newest format that this code reads. A file that states none is version 1.
const VERSION: f64 = 1.0;

/// The method, and then the numbers.
const RUN_KEYS: [&str; 6] = ["method", "from", "until", "tolerance", "absolute_tolerance", "max_step"];

const METHODS: [(&str, Method); 5] = [
    ("auto", Method::Auto),
    ("taylor", Method::Taylor),
    ("dop853", Method::Dop853),
    ("dopri5", Method::Dopri5),
    ("radau", Method::Radau),
];

#[derive(Debug)]
pub(super) struct Contents {
    pub name: Option<String>,
    pub model: Model,
    pub scope: Scope,
    #[cfg_attr(not(feature = "plot"), allow(dead_code))]
    pub figure: Figure,
    method: Option<Method>,
    /// The numbers of `[run]` and the params: the name and the offset of each, and a program for their values.
    places: Vec<(Number, usize)>,
    numbers: Constants,
    /// `from` by itself, with its offset.
    start: Option<(usize, Constants)>,
}

#[derive(Debug)]
enum Number {
    Run(&'static str),
    Param(String),
}

impl Contents {
    /// `tables` are those of an earlier reading, so that their files are read once.
    pub fn read<'a>(
        document: &'a DeTable<'a>,
        text: &'a str,
        folder: &Path,
        tables: Option<Tables>,
        loosening: impl Fn(&str) -> Loosening,
    ) -> Loaded<Self> {
        if document.is_empty() {
            return Err(Fault::new(0, "the file is empty; a model needs [state] and [rates]"));
        }
        // First, because a newer format may have keys that this one does not know.
        entries(document, text).filter(|entry| entry.is("version")).try_for_each(check_version)?;
        let keywords = [
            "params",
            "state",
            "define",
            "rates",
            "event",
            "surface",
            "run",
            "plot",
            "tables",
            "outputs",
            "mechanism",
            "name",
            "version",
        ];
        let [params, states, definitions, rates, events, surfaces, run, plot, section, outputs, mechanisms, name, _] =
            fields(entries(document, text), "at the top level", keywords)?;
        let list = |table| table_or_empty(table).map(Vec::from_iter);
        let (params, initial_values, definitions) = (list(params)?, list(states)?, list(definitions)?);
        if initial_values.is_empty() {
            let offset = states.map_or(0, Entry::offset);
            return Err(Fault::new(offset, "the model has no states; give their initial values under [state]"));
        }

        let mut model = Model::new();
        let tables = tables.map_or_else(|| tables::read(section, folder), Ok)?;
        let name_of = |surface: Entry<'a>| surface.table().ok()?.find(|entry| entry.is("name"))?.text().ok();
        let surface_names = surfaces.into_iter().flat_map(Entry::items).map(|it| name_of(it).unwrap_or_default());
        let scope = Scope::new(
            &mut model,
            [&initial_values, &params, &definitions, &list(outputs)?],
            tables,
            surface_names,
            loosening,
        )?;
        model.initial_state = initial_values.iter().map(|&entry| scope.constant(entry)).collect::<Loaded<_>>()?;
        for rate in table_or_empty(rates)? {
            model.rate(scope.state(rate.key(), rate)?, scope.expression(rate)?);
        }
        for table in mechanisms.into_iter().flat_map(Entry::items) {
            model.mechanism(rules::mechanism(table, &scope)?);
        }
        add_rules(&mut model, &scope, [(surfaces, rules::surface), (events, rules::event)])?;

        let (mut places, mut exprs) = (Vec::new(), Vec::<Expr>::new());
        for param in params {
            if let Some(symbol) = scope.symbol(param.key()).filter(|symbol| symbol.role == Role::Derived) {
                places.push((Number::Param(symbol.name.clone()), param.offset()));
                exprs.push(scope.constant(param)?);
            }
        }
        let [method, numbers @ ..] = fields(table_or_empty(run)?, "in [run]", RUN_KEYS)?;
        let method = method.map(|entry| entry.choice(METHODS)).transpose()?;
        for (&key, entry) in RUN_KEYS[1..].iter().zip(numbers) {
            if let Some(entry) = entry {
                places.push((Number::Run(key), entry.offset()));
                exprs.push(scope.constant(entry)?);
            }
        }
        let name = name.map(Entry::text).transpose()?.map(|name| composed(name).into_owned());
        let figure = Figure::read(plot, &model, &scope, name.as_deref())?;
        let start = places.iter().zip(&exprs).find(|(place, _)| matches!(place.0, Number::Run("from")));
        let start = start.map(|(place, expr)| (place.1, Constants::new([expr])));
        Ok(Self { name, model, scope, figure, method, places, start, numbers: Constants::new(&exprs) })
    }

    /// The offset of the start time, if that depends on the param with an index.
    pub fn start_reading(&self, param: usize) -> Option<usize> {
        let (offset, reads) = self.start.as_ref()?;
        reads.reads(param).then_some(*offset)
    }

    /// The settings and the end time that follow from these values of the params.
    pub fn run(&self, params: &[f64]) -> Loaded<(Settings, Option<f64>)> {
        let (mut settings, mut until) = (Settings { method: self.method, ..Settings::new() }, None);
        for ((number, offset), value) in self.places.iter().zip(self.numbers.values(params)) {
            let name = match number {
                Number::Run(key) => *key,
                Number::Param(name) => name,
            };
            if !value.is_finite() {
                return Err(Fault::new(*offset, format!("{} must be a finite number, but is {value}", quoted(name))));
            }
            match number {
                Number::Run("from") => settings = settings.start_time(value),
                Number::Run("until") => until = Some(value),
                Number::Run("tolerance") => settings = settings.tolerance(value),
                Number::Run("absolute_tolerance") => settings = settings.absolute_tolerance(value),
                Number::Run(_) => settings = settings.max_step(value),
                Number::Param(_) => {}
            }
            settings.check().map_err(|error| Fault { offset: *offset, error })?;
        }
        Ok((settings, until))
    }
}

fn check_version(entry: Entry) -> Loaded<()> {
    let version = entry.text().map_or_else(|_| entry.literal().ok(), |text| text.trim().parse().ok());
    match version.filter(|version: &f64| *version >= 1.0 && version.fract() == 0.0) {
        Some(version) if version <= VERSION => Ok(()),
        Some(version) => {
            let message = format!("format version {version} is newer than version {VERSION}, which this carom reads");
            Err(Fault { offset: entry.offset(), error: Error::new(ErrorKind::Format, message) })
        }
        None => Err(entry.fault(format!("`version` is that of the file format, a whole number such as {VERSION}"))),
    }
}

fn add_rules(model: &mut Model, scope: &Scope, kinds: [(Option<Entry>, Reader); 2]) -> Loaded<()> {
    let mut names = FxHashSet::default();
    for (tables, read) in kinds {
        for table in tables.into_iter().flat_map(Entry::items) {
            let (entry, rule) = read(table, scope)?;
            let name = composed(entry.text()?);
            if name.trim().is_empty() {
                return Err(entry.fault("the name is empty"));
            }
            if !names.insert(name.clone()) {
                return Err(entry.fault(format!("another event or surface is already named {}", quoted(&name))));
            }
            model.add(name, rule);
        }
    }
    Ok(())
}
