//! From a [`Method`] to its stepper. This is the one place that lists the methods, and no arm here is a wildcard, so
//! the compiler shows what a new method has to fill in.

use super::fallback::{WithBridge, WithFallback};
use super::field::Field;
use super::runge_kutta::{Dop853, Dopri5, RungeKutta, Tableau};
use super::stall::Stall;
use super::stepper::{Start, StepHistory, Stepper};
use super::taylor::{SeriesField, Taylor};
use crate::model::{Method, Settings};
use crate::numeric::Segment;

/// The methods that can run a model.
#[derive(Clone, Debug)]
pub(crate) enum ModelStepper {
    Taylor(WithBridge<WithFallback>),
    Sampling(Box<ClosureStepper>),
}

/// The methods that only evaluate the equations at points, and so can run closures too.
#[derive(Clone, Debug)]
pub(crate) enum ClosureStepper {
    Dop853(WithBridge<RungeKutta<Dop853>>),
    Dopri5(WithBridge<RungeKutta<Dopri5>>),
}

impl ModelStepper {
    pub fn new(method: Method, settings: &Settings, state_count: usize, watch_count: usize) -> Self {
        let counts = [state_count, watch_count];
        match method {
            Method::Taylor => {
                let taylor = Taylor::new(settings.tolerance, settings.max_step);
                let tolerance = taylor.tolerance();
                let fallback = RungeKutta::new(tolerance, settings, counts);
                Self::Taylor(WithBridge::new(WithFallback::new(taylor, fallback), tolerance))
            }
            Method::Dop853 => Self::Sampling(Box::new(ClosureStepper::Dop853(runge_kutta(method, settings, counts)))),
            Method::Dopri5 => Self::Sampling(Box::new(ClosureStepper::Dopri5(runge_kutta(method, settings, counts)))),
        }
    }

    /// The order to which the model's Taylor series must be compiled, if the method reads them.
    pub fn series_order(&self) -> Option<usize> {
        match self {
            Self::Taylor(stepper) => Some(stepper.method.taylor.order()),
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

/// `method` is the one whose tableau this is.
fn runge_kutta<T: Tableau>(method: Method, settings: &Settings, counts: [usize; 2]) -> WithBridge<RungeKutta<T>> {
    let stepper = RungeKutta::new(settings.tolerance_for(method), settings, counts);
    let tolerance = stepper.tolerance();
    WithBridge::new(stepper, tolerance)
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
