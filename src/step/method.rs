//! From a [`Method`] to its stepper. This is the one place that lists the methods, and no arm here is a wildcard, so
//! the compiler shows what a new method has to fill in.

use super::auto::Auto;
use super::fallback::{WithBridge, WithFallback};
use super::radau::{Radau, StiffField};
use super::runge_kutta::{Dop853, Dopri5, RungeKutta};
use super::stall::Stall;
use super::stepper::{Start, StepHistory, Stepper};
use super::taylor::{SeriesField, Taylor};
use crate::model::{Method, Settings};
use crate::numeric::Segment;

/// The methods that can run a model.
#[derive(Clone, Debug)]
pub(crate) enum ModelStepper {
    Taylor(WithBridge<Auto<WithFallback>>),
    Sampling(Box<ClosureStepper>),
}

/// The methods that only evaluate the equations at points, and so can run closures too.
#[derive(Clone, Debug)]
pub(crate) enum ClosureStepper {
    Dop853(WithBridge<Auto<RungeKutta<Dop853>>>),
    Dopri5(WithBridge<RungeKutta<Dopri5>>),
    Radau(WithBridge<Radau>),
}

impl ModelStepper {
    /// `counts` are those of the states and of the watches.
    pub fn new(method: Method, settings: &Settings, counts: [usize; 2]) -> Self {
        if let Some(stepper) = ClosureStepper::new(method.first(Method::Taylor), settings, counts) {
            return Self::Sampling(Box::new(stepper));
        }
        let taylor = Taylor::new(settings);
        let tolerance = taylor.tolerance();
        let explicit = WithFallback::new(taylor, RungeKutta::new(tolerance, settings, counts));
        Self::Taylor(WithBridge::new(Auto::new(explicit, method, tolerance, settings), tolerance, counts))
    }

    /// The order to which the model's Taylor series must be compiled, if the method reads them.
    pub fn series_order(&self) -> Option<usize> {
        self.taylor().map(Taylor::order)
    }

    #[inline]
    pub(super) fn taylor(&self) -> Option<&Taylor> {
        match self {
            Self::Taylor(stepper) => Some(&stepper.method.explicit.taylor),
            Self::Sampling(_) => None,
        }
    }
}

impl ClosureStepper {
    /// None for a method that needs expressions.
    pub fn new(method: Method, settings: &Settings, counts: [usize; 2]) -> Option<Self> {
        let first = method.first(Method::Dop853);
        let tolerance = settings.tolerance_for(first).max(first.tightest_tolerance());
        Some(match method {
            Method::Taylor => return None,
            Method::Dop853 | Method::Auto => {
                let explicit = RungeKutta::new(tolerance, settings, counts);
                Self::Dop853(WithBridge::new(Auto::new(explicit, method, tolerance, settings), tolerance, counts))
            }
            Method::Dopri5 => {
                Self::Dopri5(WithBridge::new(RungeKutta::new(tolerance, settings, counts), tolerance, counts))
            }
            Method::Radau => Self::Radau(WithBridge::new(Radau::new(tolerance, settings, counts), tolerance, counts)),
        })
    }
}

/// Implements [`Stepper`] for an enum, by passing each call on to the variant that it holds.
macro_rules! dispatch {
    (impl<$($lifetime:lifetime,)? F: $first:path $(| $second:path)?> for $choice:ident { $($variant:ident),* }) => {
        impl<$($lifetime,)? F: $first $(+ $second)?> Stepper<F> for $choice {
            #[inline]
            fn propose(
                &mut self,
                field: &mut F,
                start: &Start<'_>,
                history: &mut StepHistory,
                segment: &mut Segment,
            ) -> Result<(), Stall> {
                match self {
                    $(Self::$variant(stepper) => stepper.propose(field, start, history, segment),)*
                }
            }

            fn is_stiff(&self, field: &F, history: &StepHistory, segment: &Segment) -> bool {
                match self {
                    $(Self::$variant(stepper) => stepper.is_stiff(field, history, segment),)*
                }
            }

            fn refine_root(
                &mut self,
                field: &mut F,
                start: &Start<'_>,
                segment: &Segment,
                watch: usize,
                bracket: [f64; 2],
            ) -> Option<f64> {
                match self {
                    $(Self::$variant(stepper) => stepper.refine_root(field, start, segment, watch, bracket),)*
                }
            }
        }
    };
}

dispatch!(impl<'a, F: SeriesField<'a> | StiffField> for ModelStepper { Taylor, Sampling });
dispatch!(impl<F: StiffField> for ClosureStepper { Dop853, Dopri5, Radau });
