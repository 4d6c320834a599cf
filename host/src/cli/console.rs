//! Standard error, which log lines share with the progress bar.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::SystemTime;

use clap::ValueEnum;
use indicatif::MultiProgress;
use log::{Level, LevelFilter, Log, Metadata, Record};
use rowferry_core::secrets;
use rowferry_core::tasks::lock;
use rowferry_core::units::shorten;
use serde_json::{Value, json};

/// The log has the rest.
const MAX_REPORTED_WARNINGS: usize = 100;
/// Room for a statement or a list of columns.
const MAX_MESSAGE_BYTES: usize = 16 << 10;
/// Room for a path or a snapshot.
const MAX_WORD_BYTES: usize = 1000;

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static IS_ON_STDOUT: AtomicBool = AtomicBool::new(false);
static FORMAT: OnceLock<LogFormat> = OnceLock::new();
static JOB: OnceLock<String> = OnceLock::new();
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    /// For people
    Text,
    /// One object on each line
    Json,
}

/// A message as it may leave the process: with no secret, and not huge, whatever it quotes.
pub fn presentable(message: &str) -> String {
    let words =
        String::from_iter(secrets::hide(message).split_inclusive(' ').map(|word| shorten(word, MAX_WORD_BYTES)));
    shorten(&words, MAX_MESSAGE_BYTES)
}

/// The same as a line of text.
pub fn printable(message: &str) -> String {
    escaped(&presentable(message))
}

/// Escapes control characters, so that no value or plugin can steer a terminal or forge a line.
pub fn escaped(text: &str) -> String {
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escaped).collect()
}

pub fn start_logging(is_verbose: bool, format: LogFormat) {
    FORMAT.get_or_init(|| format);
    if log::set_logger(&Console).is_ok() {
        log::set_max_level(if is_verbose { LevelFilter::Debug } else { LevelFilter::Info });
    }
}

pub fn log_to_stdout() {
    IS_ON_STDOUT.store(true, Ordering::Relaxed);
}

pub fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

pub fn name_job(name: &str) {
    JOB.get_or_init(|| shorten(name, MAX_WORD_BYTES));
}

/// Those logged so far, each once.
pub fn warnings() -> Vec<String> {
    lock(&WARNINGS).clone()
}

fn keep_warning(message: &str) {
    let mut kept = lock(&WARNINGS);
    if kept.len() < MAX_REPORTED_WARNINGS && !kept.iter().any(|known| known == message) {
        kept.push(message.to_owned());
    }
}

/// Only a log in JSON shows the `report`.
pub fn write(level: Level, message: &str, report: Option<Value>) {
    let name = match level {
        _ if level > log::max_level() => return,
        Level::Error => "error",
        Level::Warn => "warning",
        Level::Info => "info",
        Level::Debug | Level::Trace => "debug",
    };
    let message = &presentable(message);
    if level == Level::Warn {
        keep_warning(message);
    }
    let text = if is_json() {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line = json!({"time": time, "level": name, "job": JOB.get(), "message": message});
        report.into_iter().for_each(|report| line["report"] = report);
        line.to_string()
    } else if level == Level::Info {
        escaped(message)
    } else {
        format!("{name}: {}", escaped(message))
    };
    let out: &mut dyn Write =
        if IS_ON_STDOUT.load(Ordering::Relaxed) { &mut std::io::stdout() } else { &mut std::io::stderr() };
    // A closed stream is no reason to stop moving rows.
    BARS.suspend(|| drop(out.write_all((text + "\n").as_bytes())));
}

struct Console;

impl Log for Console {
    /// A library's trouble reaches the user as our error; its own warnings are for `--verbose`.
    fn enabled(&self, line: &Metadata<'_>) -> bool {
        line.target().starts_with("rowferry") || line.level() <= Level::Warn && log::max_level() == LevelFilter::Debug
    }

    fn log(&self, line: &Record<'_>) {
        if self.enabled(line.metadata()) {
            write(line.level(), &line.args().to_string(), None);
        }
    }

    fn flush(&self) {}
}
