//! Model files: TOML that describes the same [`Model`] that Rust code builds.
//!
//! The text goes from `source` (bytes) through `syntax` (TOML) to `contents` (sections). Values are read in a `scope`
//! of names, by the `lexer` and the `parser`. What only the whole model shows, such as a missing rate, is left to
//! [`Model::compile`], whose error is then traced back to its line. `tables` may take their numbers from the `columns` of
//! a CSV file.

mod columns;
mod constants;
mod contents;
mod entry;
mod figure;
mod functions;
mod lexer;
mod numerals;
mod parser;
mod rules;
mod scope;
mod source;
mod spelling;
mod syntax;
mod tables;
mod trace;

use std::path::Path;
use std::sync::Arc;

use constants::Constants;
use contents::Contents;
use scope::{Loosening, Role, Symbol};
use source::{Fault, Source};
use spelling::{quoted, suggestion};
use tables::Tables;

use crate::error::Result;
use crate::model::{Model, Settings};
use crate::run::Integrator;

/// A model file that has been read. Its errors give the file, the line and the cause. Cloning is cheap.
///
/// ```
/// let mut file = carom::ModelFile::parse(
///     r#"
///     params = { half_life = 2, k = "log(2) / half_life" }
///     state = { x = 1 }
///     rates = { x = "-k*x" }
///     run = { until = "3*half_life" }
///     "#,
/// )?;
/// file.set("half_life", 5.0)?;
///
/// let mut sample = file.compile()?;
/// sample.run(file.until()?)?;
/// assert_eq!(sample.time(), 15.0);
/// assert!((sample["x"] - 0.125).abs() < 1e-15);
/// # Ok::<(), carom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ModelFile {
    source: Arc<Source>,
    contents: Arc<Contents>,
    /// By the names that the model uses.
    overrides: Vec<(String, f64)>,
    /// What a run is to be differentiated by, likewise.
    inputs: Vec<String>,
}

impl ModelFile {
    /// Reads a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(Source::read(path.as_ref())?)
    }

    /// Reads the text of a file. The files of its tables are looked for in the working directory.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_source(Source::decode(None, text.into())?)
    }

    fn from_source(mut source: Source) -> Result<Self> {
        let contents = read_contents(&source, None, &[], &[]).or_else(|error| {
            source.text = syntax::mended(&source.text).ok_or(error)?;
            read_contents(&source, None, &[], &[])
        })?;
        let file = Self { source: source.into(), contents: contents.into(), overrides: Vec::new(), inputs: Vec::new() };
        file.run_table().map(|_| file)
    }

    /// The value of a param, or the initial value of a state.
    pub fn get(&self, name: &str) -> Result<f64> {
        let symbol = self.settable(name)?;
        let expr = match (self.overrides.iter().find(|(other, _)| *other == symbol.name), symbol.role) {
            (Some(&(_, value)), _) => return Ok(value),
            (None, Role::State(state)) => self.contents.model.initial_state[state.index].clone(),
            (None, _) => symbol.expression().unwrap_or_else(|| f64::NAN.into()),
        };
        Ok(Constants::evaluate(&expr, &self.param_values()))
    }

    /// Overrides a param or the initial value of a state. Whatever depends on the param follows it.
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        let Symbol { name, role, .. } = self.settable(name)?.clone();
        if !value.is_finite() {
            return Err(self.source.refuse(format!("`{name}` cannot be set to {value}")).about(&name));
        }
        self.overrides.retain(|(other, _)| *other != name);
        self.overrides.push((name, value));
        if role == Role::Derived { self.read_again() } else { Ok(()) }
    }

    /// Has [`compile`](Self::compile) make an integrator that is [differentiated](Integrator::differentiate_by) by some
    /// params and initial values.
    ///
    /// Here a param may be an expression of others. It then still follows those, and the model gets a param of its name,
    /// which is 0 and is added to it.
    pub fn differentiate_by(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let symbols =
            names.into_iter().map(|name| self.settable(name.as_ref()).cloned()).collect::<Result<Vec<_>>>()?;
        self.inputs.extend(symbols.iter().map(|symbol| symbol.name.clone()));
        if symbols.iter().any(|symbol| symbol.role == Role::Derived) { self.read_again() } else { Ok(()) }
    }

    /// The expression of a param stands in every use of it, so those are read again when it is loosened.
    fn read_again(&mut self) -> Result<()> {
        let tables = Some(self.contents.scope.tables.clone());
        read_contents(&self.source, tables, &self.overrides, &self.inputs).map(|it| self.contents = it.into())
    }

    fn settable(&self, name: &str) -> Result<&Symbol> {
        let scope = &self.contents.scope;
        let is_settable = |role: Role| !matches!(role, Role::Definition | Role::Output);
        scope.symbol(name).filter(|symbol| is_settable(symbol.role)).ok_or_else(|| {
            let advice = suggestion(name, scope.names_of(is_settable));
            self.source.refuse(format!("no param or state is named {}{advice}", quoted(name))).about(name)
        })
    }

    /// The file's `name`.
    pub fn name(&self) -> Option<&str> {
        self.contents.name.as_deref()
    }

    /// The model. A param that is an expression of other params is not among its params: it follows them.
    pub fn model(&self) -> Model {
        let mut model = self.contents.model.clone();
        model.param_values = self.param_values();
        for (role, value) in self.overridden() {
            if let Role::State(state) = role {
                model.initial_state[state.index] = value.into();
            }
        }
        model
    }

    /// All of `[run]` but `until`. An error if an override has made one of them unusable.
    pub fn settings(&self) -> Result<Settings> {
        Ok(self.run_table()?.0)
    }

    /// The `until` of `[run]`. An error if the file has none.
    pub fn until(&self) -> Result<f64> {
        self.run_table()?.1.ok_or_else(|| self.source.refuse("there is no end time; set `until` under [run]"))
    }

    /// Makes an integrator with the file's settings. Unlike those of [`Model::compile`], its errors give the line.
    pub fn compile(&self) -> Result<Integrator> {
        self.compile_with(self.settings()?)
    }

    /// Like [`compile`](Self::compile), with these settings in place of the file's.
    pub fn compile_with(&self, settings: Settings) -> Result<Integrator> {
        let compiled = match self.overrides.is_empty() {
            true => self.contents.model.compile_with(settings),
            false => self.model().compile_with(settings),
        };
        for name in &self.inputs {
            let param = self.contents.model.names.params.iter().position(|param| param == name);
            if let Some(offset) = param.and_then(|param| self.contents.start_reading(param)) {
                let message =
                    format!("`from` depends on `{name}`, and a run cannot be differentiated by its start time");
                return Err(self.source.point(Fault::new(offset, message)).about(name));
            }
        }
        compiled
            .map_err(|error| trace::trace(error, &self.source, &self.contents.scope))?
            .differentiate_by(&self.inputs)
    }

    /// The figure that the `[plot]` table describes, of a run of this file. Without the table, an automatic one.
    #[cfg(feature = "plot")]
    pub fn plot<'a>(&self, trajectory: &'a crate::Trajectory) -> crate::Plot<'a> {
        self.contents.figure.plot(trajectory, &self.param_values())
    }

    fn run_table(&self) -> Result<(Settings, Option<f64>)> {
        self.contents.run(&self.param_values()).map_err(|fault| self.source.point(fault))
    }

    fn param_values(&self) -> Vec<f64> {
        let mut values = self.contents.model.param_values.clone();
        for (role, value) in self.overridden() {
            if let Role::Param(param) = role {
                values[param.index] = value;
            }
        }
        values
    }

    fn overridden(&self) -> impl Iterator<Item = (Role, f64)> {
        self.overrides.iter().filter_map(|(name, value)| Some((self.contents.scope.symbol(name)?.role, *value)))
    }
}

fn read_contents(
    source: &Source,
    tables: Option<Tables>,
    overrides: &[(String, f64)],
    inputs: &[String],
) -> Result<Contents> {
    let loosening = |name: &str| match overrides.iter().any(|(other, _)| other == name) {
        true => Loosening::Pinned,
        false if inputs.iter().any(|input| input == name) => Loosening::Nudged,
        false => Loosening::None,
    };
    let contents = syntax::parse(source)
        .and_then(|document| Contents::read(&document, &source.text, source.folder(), tables, loosening));
    contents.map_err(|fault| source.point(fault))
}
