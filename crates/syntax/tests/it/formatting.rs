//! Each `.out` file is what `tofu fmt` made of its `.in` file.

use std::fs;
use std::path::Path;

use tempeh_syntax::{Source, format};

#[test]
fn formats_as_opentofu_does() {
    for name in ["alignment-and-spacing", "comments-and-heredocs", "crlf", "legacy-syntax", "oddities"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format").join(name);
        let [input, expected] = ["in", "out"].map(|ending| fs::read_to_string(path.with_extension(ending)).unwrap());
        assert_eq!(format(&Source::detached(input)).unwrap(), expected, "{name}");
    }
}

#[test]
fn keeps_an_interpolation_that_unwrapping_would_break() {
    let text = "a = \"${b # why\n}\"\n";
    assert_eq!(format(&Source::detached(text)).unwrap(), text);
}
