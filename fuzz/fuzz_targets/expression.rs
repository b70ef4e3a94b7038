//! Any text, as an expression, is read or refused with its line: no panic, hang or overflow.
#![no_main]

use carom::ModelFile;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Escaped, so that every input gets past TOML and reaches the expression parser.
    let escape = |c: char| if c.is_control() || "\"\\".contains(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    let expression: String = text.chars().map(escape).collect();
    let rest = "state = { x = 1, y = 2 }\nrates = { x = 0, y = 0 }";
    for place in ["define = { a = 3, b = 4, z =", "params = { a = 3, b = 4, z ="] {
        if let Err(error) = ModelFile::parse(&format!("{place} \"{expression}\" }}\n{rest}")) {
            assert!(error.to_string().starts_with("line 1: "), "{error}");
        }
    }
});
