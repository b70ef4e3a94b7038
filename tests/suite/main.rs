//! Every integration test, in one binary to save link time. Many write their models as files.

#![cfg(feature = "file")]

mod advice;
mod assertions;
mod batch;
mod bodies;
mod bodies_checkpoints;
mod bodies_forces;
mod bodies_impacts;
mod bodies_periodic;
mod bodies_population;
#[cfg(feature = "plot")]
mod bodies_systems;
mod cases;
mod checkpoints;
mod checkpoints_v1;
#[cfg(feature = "cli")]
mod cli;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod cli_output;
mod closures;
#[cfg(feature = "cli")]
mod command;
mod conditions;
mod contact;
mod delays;
mod ensemble;
mod events;
mod friction;
mod frozen;
mod handles;
mod integrator;
mod layers;
mod mechanisms;
mod model_files;
mod on_zero;
mod outputs;
#[cfg(feature = "plot")]
mod plot;
#[cfg(feature = "plot")]
mod plot_studies;
mod properties;
mod runge_kutta;
mod sensitivity;
mod sensitivity_api;
mod series;
mod settling;
mod singular;
mod solout;
mod step_counts;
mod steps;
mod stiff;
mod support;
mod switches;
mod tables;
mod warnings;
