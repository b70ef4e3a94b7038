//! Any text, as a model file, is compiled or refused: no panic, hang or overflow.
#![no_main]

use carom::ModelFile;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(mut file) = ModelFile::parse(text) else { return };
    let _ = file.set("height", 2.0);
    let _ = file.until();
    let _ = file.compile();
});
