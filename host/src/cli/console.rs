//! Standard error, which log lines share with the progress bar.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::MultiProgress;
use log::{Level, LevelFilter, Log, Metadata, Record};

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static IS_ON_STDOUT: AtomicBool = AtomicBool::new(false);

/// Escapes control characters, so that no value or plugin can steer a terminal or forge a line.
pub fn printable(text: &str) -> String {
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escaped).collect()
}

pub fn start_logging(is_verbose: bool) {
    if log::set_logger(&Console).is_ok() {
        log::set_max_level(if is_verbose { LevelFilter::Debug } else { LevelFilter::Info });
    }
}

pub fn log_to_stdout() {
    IS_ON_STDOUT.store(true, Ordering::Relaxed);
}

struct Console;

impl Log for Console {
    /// A library's trouble reaches the user as our error; its own warnings are for `--verbose`.
    fn enabled(&self, line: &Metadata<'_>) -> bool {
        line.target().starts_with("rowferry") || line.level() <= Level::Warn && log::max_level() == LevelFilter::Debug
    }

    fn log(&self, line: &Record<'_>) {
        let label = match line.level() {
            _ if !self.enabled(line.metadata()) => return,
            Level::Error => "error: ",
            Level::Warn => "warning: ",
            Level::Info => "",
            Level::Debug | Level::Trace => "debug: ",
        };
        let text = format!("{label}{}\n", printable(&line.args().to_string()));
        let out: &mut dyn Write =
            if IS_ON_STDOUT.load(Ordering::Relaxed) { &mut std::io::stdout() } else { &mut std::io::stderr() };
        // A closed stream is no reason to stop moving rows.
        BARS.suspend(|| drop(out.write_all(text.as_bytes())));
    }

    fn flush(&self) {}
}
