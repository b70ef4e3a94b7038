//! The command line that the examples share.

#![allow(dead_code, reason = "each example uses a part")]

pub mod bodies;
pub mod least_squares;

use std::path::PathBuf;
use std::str::FromStr;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The value of `--name VALUE`, or the default.
pub fn option<T: FromStr>(name: &str, default: T) -> Result<T> {
    let mut rest = std::env::args().skip_while(|argument| argument != name);
    match (rest.next(), rest.next()) {
        (None, _) => Ok(default),
        (_, None) => Err(format!("{name} needs a value").into()),
        (_, Some(value)) => value.parse().map_err(|_| format!("`{value}` is no value for {name}").into()),
    }
}

/// Has `write` make a file in the folder of `--out DIR`, and says where it is.
pub fn save(name: &str, write: impl FnOnce(&PathBuf) -> carom::Result<()>) -> Result {
    let folder: PathBuf = option("--out", "target/figures".into())?;
    std::fs::create_dir_all(&folder).map_err(|cause| format!("cannot create {}: {cause}", folder.display()))?;
    let path = folder.join(name);
    write(&path)?;
    println!("wrote {}", path.display());
    Ok(())
}
