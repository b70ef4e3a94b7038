//! Times compiling and integrating each model in `benches/models`, the latter on every back end.

#[allow(dead_code, reason = "only its timer is used")]
mod orbits;

use std::path::Path;

use carom::{Backend, ModelFile};
use orbits::least_time;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/models");
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    println!("{:24}{:>10}{:>10}{:>10}{:>10}", "least ms", "compile", "native", "simd", "portable");
    for path in paths {
        let file = ModelFile::load(&path)?;
        let compile =
            least_time(|| ModelFile::load(&path).and_then(|file| file.compile()).expect("it compiles").time());
        print!("{:24}{:10.3}", path.file_stem().unwrap_or_default().to_string_lossy(), 1e3 * compile);
        for backend in [Backend::Native, Backend::Simd, Backend::Portable] {
            let (mut run, until) = (file.compile_with(file.settings()?.backend(backend))?, file.until()?);
            run.record_events();
            print!(
                "{:10.3}",
                1e3 * least_time(|| run.reset().and_then(|()| run.run(until)).map(|_| until).expect("it runs"))
            );
        }
        println!();
    }
    Ok(())
}
