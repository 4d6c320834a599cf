//! Lines for the run's log. The host adds the plugin's name.

#[cfg(target_family = "wasm")]
use crate::component::host::log::{Level, write};

/// Shown with `--verbose`.
pub fn debug(message: &str) {
    write(Level::Debug, message);
}

/// Something that the user would like to know.
pub fn info(message: &str) {
    write(Level::Info, message);
}

/// Something that the user should look into.
pub fn warning(message: &str) {
    write(Level::Warning, message);
}

#[cfg(not(target_family = "wasm"))]
#[derive(Debug)]
enum Level {
    Debug,
    Info,
    Warning,
}

#[cfg(not(target_family = "wasm"))]
fn write(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
}
