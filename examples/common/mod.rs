//! The command line that the examples share.

#![allow(dead_code, reason = "each example uses a part")]

pub mod bodies;
pub mod least_squares;

use std::path::PathBuf;

use clap::{Args, Parser};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// An example of carom.
#[derive(Parser)]
pub struct Options<Own: Args = NoMore> {
    /// The folder for the figures
    #[arg(long, value_name = "DIR", default_value = "target/figures")]
    out: PathBuf,

    #[command(flatten)]
    pub own: Own,
}

#[derive(Args)]
pub struct NoMore {}

/// Those of an example that has none of its own.
pub fn options() -> Options {
    Options::parse()
}

impl<Own: Args> Options<Own> {
    /// Has `write` make a file in the folder, and says where it is.
    pub fn save(&self, name: &str, write: impl FnOnce(&PathBuf) -> carom::Result<()>) -> Result {
        std::fs::create_dir_all(&self.out).map_err(|cause| format!("cannot create {}: {cause}", self.out.display()))?;
        let path = self.out.join(name);
        write(&path)?;
        println!("wrote {}", path.display());
        Ok(())
    }

    /// Writes a figure as a still and as an animation.
    #[cfg(feature = "plot")]
    pub fn save_figures(&self, name: &str, figure: &carom::Plot) -> Result {
        ["png", "gif"]
            .into_iter()
            .try_for_each(|ending| self.save(&format!("{name}.{ending}"), |path| figure.save(path)))
    }
}
