//! From a [`Method`] to its stepper. This is the one place that lists the methods, and no arm here is a wildcard, so
//! the compiler shows what a new method has to fill in.

use super::escape::WithEscape;
use super::field::Field;
use super::runge_kutta::{Dop853, Dopri5, RungeKutta};
use super::stall::Stall;
use super::stepper::{Start, StepHistory, Stepper};
use super::taylor::{SeriesField, Taylor};
use crate::model::{Method, Settings};
use crate::numeric::Segment;

/// The methods that can run a model.
#[derive(Clone, Debug)]
pub(crate) enum ModelStepper {
    Taylor(WithEscape<Taylor>),
    Sampling(Box<ClosureStepper>),
}

/// The methods that only evaluate the equations at points, and so can run closures too.
#[derive(Clone, Debug)]
pub(crate) enum ClosureStepper {
    Dop853(WithEscape<RungeKutta<Dop853>>),
    Dopri5(WithEscape<RungeKutta<Dopri5>>),
}

impl ModelStepper {
    pub fn new(method: Method, settings: &Settings, state_count: usize, watch_count: usize) -> Self {
        match method {
            Method::Taylor => Self::Taylor(WithEscape::new(Taylor::new(settings.tolerance, settings.max_step))),
            Method::Dop853 => {
                let stepper = WithEscape::new(RungeKutta::new(method, settings, state_count, watch_count));
                Self::Sampling(Box::new(ClosureStepper::Dop853(stepper)))
            }
            Method::Dopri5 => {
                let stepper = WithEscape::new(RungeKutta::new(method, settings, state_count, watch_count));
                Self::Sampling(Box::new(ClosureStepper::Dopri5(stepper)))
            }
        }
    }

    /// The order to which the model's Taylor series must be compiled, if the method reads them.
    pub fn series_order(&self) -> Option<usize> {
        match self {
            Self::Taylor(stepper) => Some(stepper.method.order()),
            Self::Sampling(_) => None,
        }
    }
}

impl ClosureStepper {
    /// None for a method that needs expressions.
    pub fn new(method: Method, settings: &Settings, state_count: usize, watch_count: usize) -> Option<Self> {
        match ModelStepper::new(method, settings, state_count, watch_count) {
            ModelStepper::Taylor(_) => None,
            ModelStepper::Sampling(stepper) => Some(*stepper),
        }
    }
}

/// Implements [`Stepper`] for an enum, by passing each call on to the variant that it holds.
macro_rules! dispatch {
    (impl<$($lifetime:lifetime,)? F: $bound:path> for $choice:ident { $($variant:ident),* }) => {
        impl<$($lifetime,)? F: $bound> Stepper<F> for $choice {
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

dispatch!(impl<'a, F: SeriesField<'a>> for ModelStepper { Taylor, Sampling });
dispatch!(impl<F: Field> for ClosureStepper { Dop853, Dopri5 });
