//! Every integration test, in one binary to save link time.

#[cfg(feature = "cli")]
mod cli;
mod ensemble;
#[cfg(feature = "file")]
mod model_files;
