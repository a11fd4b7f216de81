//! Windows.

pub mod files;
pub mod process;
pub mod terminal;

fn unsupported(what: &str) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::Unsupported, format!("{what} is not supported on Windows"))
}
