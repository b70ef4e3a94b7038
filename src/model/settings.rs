//! How a system is integrated, and how much work a run may take.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// An integration method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Adaptive Taylor series. It needs expressions, so it cannot serve closures.
    Taylor,
    /// Dormand and Prince's Runge-Kutta method of order 8.
    Dop853,
    /// Dormand and Prince's Runge-Kutta method of order 5.
    Dopri5,
    /// The implicit Radau IIA method of order 13, for stiff problems.
    Radau,
    /// The default: Taylor for a model and DOP853 for closures, with Radau for as long as the problem is stiff.
    Auto,
}

impl Method {
    /// The method with which a run begins, if this is the `explicit` one that suits the system.
    pub(crate) fn first(self, explicit: Self) -> Self {
        if self == Self::Auto { explicit } else { self }
    }

    /// Below this, the method's estimate of its error is only rounding error.
    pub(crate) fn tightest_tolerance(self) -> f64 {
        match self {
            Self::Taylor | Self::Auto => f64::EPSILON,
            Self::Dop853 | Self::Dopri5 => 4.0 * f64::EPSILON,
            Self::Radau => 32.0 * f64::EPSILON,
        }
    }
}

/// The code that computes Taylor series. All are as accurate, but portable code does not fuse products and sums,
/// and so has other last digits. A chaotic run, or an event that only grazes, can make much of those.
///
/// One that the machine cannot run gives way to the next in this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Machine code generated for the model, where that is faster than the kernels.
    #[default]
    Native,
    /// Precompiled AVX2 or NEON kernels. No code is generated.
    Simd,
    /// Plain Rust, for any CPU.
    Portable,
}

/// How a system is integrated. The default is full accuracy, from `t = 0`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Settings {
    pub(crate) method: Option<Method>,
    pub(crate) backend: Backend,
    pub(crate) tolerance: Option<f64>,
    pub(crate) absolute_tolerance: f64,
    pub(crate) max_step: Option<f64>,
    pub(crate) start_time: f64,
}

impl Settings {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Picks the method.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Picks the code that computes Taylor series.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The error allowed in one step, relative to each state's own size. The default is machine precision for
    /// Taylor, and 1e-12 for the other methods.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// An error that is always acceptable in a state, however small that is. The default is 0, with which units do not
    /// matter.
    pub fn absolute_tolerance(self, absolute_tolerance: f64) -> Self {
        Self { absolute_tolerance, ..self }
    }

    /// The longest step, for inputs that the method cannot see coming, such as a narrow pulse in a closure.
    pub fn max_step(self, max_step: f64) -> Self {
        Self { max_step: Some(max_step), ..self }
    }

    /// The time of the initial state.
    pub fn start_time(self, start_time: f64) -> Self {
        Self { start_time, ..self }
    }

    /// The tolerance that is asked of a method.
    pub(crate) fn tolerance_for(&self, method: Method) -> f64 {
        self.tolerance.unwrap_or(match method {
            Method::Taylor | Method::Auto => f64::EPSILON,
            Method::Dop853 | Method::Dopri5 | Method::Radau => 1e-12,
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(tolerance) = self.tolerance.filter(|&tolerance| !(tolerance > 0.0 && tolerance < 1.0)) {
            return Err(Error::invalid(format!("the tolerance must lie between 0 and 1, but is {tolerance:?}")));
        }
        if !(self.absolute_tolerance >= 0.0 && self.absolute_tolerance.is_finite()) {
            let wrong = self.absolute_tolerance;
            return Err(Error::invalid(format!(
                "the absolute tolerance must be finite and not negative, but is {wrong:?}"
            )));
        }
        if let Some(step) = self.max_step.filter(|step| step.is_nan() || *step <= 0.0) {
            return Err(Error::invalid(format!("max_step must be positive, but is {step:?}")));
        }
        if !self.start_time.is_finite() {
            return Err(Error::invalid(format!("the start time must be finite, but is {}", self.start_time)));
        }
        Ok(())
    }
}

/// A limit on the work of an integrator. Running out is an error of kind [`Budget`](crate::ErrorKind::Budget), after
/// which the run can go on under a new budget. The default sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Budget {
    pub(crate) steps: Option<u64>,
    pub(crate) events: Option<u64>,
    pub(crate) wall_clock: Option<Duration>,
}

impl Budget {
    /// No limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows this many steps.
    pub fn steps(self, steps: u64) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// Allows this many events and impacts. The run ends just after the one that is too many.
    pub fn events(self, events: u64) -> Self {
        Self { events: Some(events), ..self }
    }

    /// Allows this much real time, counted from the first step under the budget.
    pub fn wall_clock(self, duration: Duration) -> Self {
        Self { wall_clock: Some(duration), ..self }
    }
}
