//! The options that `run` and `sweep` share, and the reading of their values.

use std::path::PathBuf;
use std::time::Duration;

use carom::{Budget, Integrator, Method, ModelFile, Settings};
use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Options {
    /// The model file, in TOML
    pub file: PathBuf,

    /// Override a param or an initial value; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, f64)>,

    /// Differentiate the run by these params and initial values
    #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',')]
    sensitivity: Vec<String>,

    /// The end time, in place of the file's
    #[arg(long, value_name = "TIME", value_parser = number, allow_hyphen_values = true)]
    until: Option<f64>,

    /// The relative error allowed in one step, in place of the file's
    #[arg(long, value_parser = number, allow_hyphen_values = true)]
    tolerance: Option<f64>,

    /// An error that is always acceptable in a state, in place of the file's
    #[arg(long, value_name = "ERROR", value_parser = number, allow_hyphen_values = true)]
    absolute_tolerance: Option<f64>,

    /// The longest step, in place of the file's
    #[arg(long, value_name = "TIME", value_parser = positive, allow_hyphen_values = true)]
    max_step: Option<f64>,

    /// The integration method, in place of the file's; without either, `auto`
    #[arg(long, value_enum, ignore_case = true)]
    method: Option<MethodName>,

    /// Fail a run that takes more steps than this
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Budget")]
    max_steps: Option<u64>,

    /// Fail a run that has more events than this
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Budget")]
    max_events: Option<u64>,

    /// Fail a run that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = duration, help_heading = "Budget")]
    max_seconds: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    Auto,
    Taylor,
    Dop853,
    Dopri5,
    Radau,
}

impl From<MethodName> for Method {
    fn from(name: MethodName) -> Self {
        match name {
            MethodName::Auto => Self::Auto,
            MethodName::Taylor => Self::Taylor,
            MethodName::Dop853 => Self::Dop853,
            MethodName::Dopri5 => Self::Dopri5,
            MethodName::Radau => Self::Radau,
        }
    }
}

impl Options {
    pub fn read(&self) -> carom::Result<ModelFile> {
        let mut file = ModelFile::load(&self.file)?;
        self.set.iter().try_for_each(|(name, value)| file.set(name, *value))?;
        file.differentiate_by(self.sensitivity.iter().map(|name| name.trim()))?;
        Ok(file)
    }

    pub fn until(&self, file: &ModelFile) -> carom::Result<f64> {
        self.until.map_or_else(|| file.until(), Ok)
    }

    pub fn settings(&self, file: &ModelFile) -> carom::Result<Settings> {
        let settings = file.settings()?;
        let settings = self.method.map_or(settings, |method| settings.method(method.into()));
        let settings = self.absolute_tolerance.map_or(settings, |error| settings.absolute_tolerance(error));
        let settings = self.max_step.map_or(settings, |step| settings.max_step(step));
        Ok(self.tolerance.map_or(settings, |tolerance| settings.tolerance(tolerance)))
    }

    pub fn compile(&self, file: &ModelFile) -> carom::Result<Integrator> {
        let mut integrator = file.compile_with(self.settings(file)?)?;
        integrator.set_budget(self.budget());
        Ok(integrator)
    }

    fn budget(&self) -> Budget {
        let budget = Budget::new();
        let budget = self.max_steps.map_or(budget, |steps| budget.steps(steps));
        let budget = self.max_events.map_or(budget, |events| budget.events(events));
        self.max_seconds.map_or(budget, |duration| budget.wall_clock(duration))
    }
}

pub fn number(text: &str) -> Result<f64, String> {
    match text.trim().replace('\u{2212}', "-").parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        Err(_) if text.contains(',') && number(&text.replace(',', ".")).is_ok() => {
            Err(format!("`{text}` has a comma; write a decimal point, and no thousands separator"))
        }
        _ => Err(format!("`{text}` is not a finite number")),
    }
}

pub fn positive(text: &str) -> Result<f64, String> {
    Some(number(text)?).filter(|&value| value > 0.0).ok_or_else(|| format!("`{text}` is not positive"))
}

/// A positive whole number, which may be written as `1e6`.
pub fn count(text: &str) -> Result<u64, String> {
    const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match number(text)? {
        value if value.fract() == 0.0 && (1.0..=LARGEST_EXACT).contains(&value) => Ok(value as u64),
        _ => Err(format!("`{text}` is not a whole number from 1 to 2^53")),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    Ok(Duration::try_from_secs_f64(positive(text)?).unwrap_or(Duration::MAX))
}

fn assignment(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, as in e=0.9")?;
    if value.contains('=') {
        return Err("expected one NAME=VALUE; repeat the option for more".to_owned());
    }
    Ok((name.trim().to_owned(), number(value)?))
}
