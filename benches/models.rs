//! Times compiling and integrating each model in `benches/models`, the latter on every back end.

#![allow(missing_docs, reason = "criterion's macros define functions")]

use std::path::Path;
use std::time::Duration;

use carom::{Backend, ModelFile};
use criterion::{Criterion, criterion_group, criterion_main};

fn models(criterion: &mut Criterion) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/models");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        let mut group = criterion.benchmark_group(path.file_stem().unwrap().to_string_lossy());
        group.sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
        group.bench_function("compile", |bencher| bencher.iter(|| ModelFile::load(&path).unwrap().compile().unwrap()));
        let file = ModelFile::load(&path).unwrap();
        for backend in [Backend::Native, Backend::Simd, Backend::Portable] {
            let mut integrator = file.compile_with(file.settings().unwrap().backend(backend)).unwrap();
            integrator.record_events();
            group.bench_function(format!("{backend:?}"), |bencher| {
                bencher.iter(|| integrator.reset().and_then(|()| integrator.run(file.until()?)).unwrap());
            });
        }
        group.finish();
    }
}

criterion_group!(benches, models);
criterion_main!(benches);
