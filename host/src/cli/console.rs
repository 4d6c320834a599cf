//! Standard output, and standard error, which log lines share with the progress bar.

use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::SystemTime;

use clap::ValueEnum;
use indicatif::MultiProgress;
use rowferry_core::units::shorten;
use rowferry_core::{Result, error, lock, secrets};
use serde_json::{Value, json};
use tracing::field::Field;
use tracing::{Event, Level, Span, span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, reload};

/// The log has the rest.
const MAX_REPORTED_WARNINGS: usize = 100;
/// Room for a statement or a list of columns.
const MAX_MESSAGE_BYTES: usize = 16 << 10;
/// Room for a path or a snapshot.
const MAX_WORD_BYTES: usize = 1000;

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static IS_ON_STDOUT: AtomicBool = AtomicBool::new(false);
static FORMAT: OnceLock<LogFormat> = OnceLock::new();
static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    /// For people
    Text,
    /// One object on each line
    Json,
}

/// A message as it may leave the process: with no secret, and not huge, whatever it quotes.
pub fn sanitized(message: &str) -> String {
    let words =
        String::from_iter(secrets::hide(message).split_inclusive(' ').map(|word| shorten(word, MAX_WORD_BYTES)));
    shorten(&words, MAX_MESSAGE_BYTES)
}

/// The same as a line of text.
pub fn printable(message: &str) -> String {
    escaped(&sanitized(message))
}

/// Escapes control characters, so that no value or plugin can steer a terminal or forge a line.
pub fn escaped(text: &str) -> String {
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escaped).collect()
}

/// Gives the span of the command, which is to [name its job](name_job).
pub fn start_logging(is_verbose: bool, format: LogFormat) -> Span {
    FORMAT.get_or_init(|| format);
    let (filter, handle) = reload::Layer::new(filter(if is_verbose { Level::DEBUG } else { Level::INFO }));
    FILTER.get_or_init(|| handle);
    tracing_subscriber::registry().with(filter).with(Console).init();
    tracing::error_span!("command", job = tracing::field::Empty)
}

/// A library's trouble reaches the user as our error; its own warnings are for `--verbose`.
fn filter(level: Level) -> Targets {
    Targets::new().with_target("rowferry", level).with_default((level == Level::DEBUG).then_some(Level::WARN))
}

pub fn set_level(level: Level) {
    FILTER.get().into_iter().for_each(|handle| drop(handle.reload(filter(level))));
}

pub fn log_to_stdout() {
    IS_ON_STDOUT.store(true, Ordering::Relaxed);
}

pub fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

pub fn name_job(name: &str) {
    Span::current().record("job", tracing::field::display(shorten(name, MAX_WORD_BYTES)));
}

/// Those logged so far, each once.
pub fn warnings() -> Vec<String> {
    lock(&WARNINGS).clone()
}

struct Console;

struct JobName(String);

impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Console {
    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        values.record(&mut |field: &Field, value: &dyn Debug| {
            if let Some(span) = context.span(id).filter(|_| field.name() == "job") {
                span.extensions_mut().replace(JobName(format!("{value:?}")));
            }
        });
    }

    /// Only a log in JSON shows an event's `report`.
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let (mut message, mut report) = (String::new(), None::<Value>);
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => message = sanitized(&format!("{value:?}")),
            "report" => report = serde_json::from_str(&format!("{value:?}")).ok(),
            _ => {}
        });
        let level = *event.metadata().level();
        let name = if level == Level::WARN { "warning".to_owned() } else { level.as_str().to_lowercase() };
        if level == Level::WARN {
            let mut kept = lock(&WARNINGS);
            if kept.len() < MAX_REPORTED_WARNINGS && !kept.contains(&message) {
                kept.push(message.clone());
            }
        }
        let text = if is_json() {
            let mut spans = context.event_scope(event).into_iter().flatten();
            let job = spans.find_map(|span| span.extensions().get::<JobName>().map(|job| job.0.clone()));
            let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
            let mut line = json!({"time": time, "level": name, "job": job, "message": message});
            report.into_iter().for_each(|report| line["report"] = report);
            line.to_string()
        } else if level == Level::INFO {
            escaped(&message)
        } else {
            format!("{name}: {}", escaped(&message))
        };
        let out: &mut dyn Write =
            if IS_ON_STDOUT.load(Ordering::Relaxed) { &mut std::io::stdout() } else { &mut std::io::stderr() };
        // A closed stream is no reason to stop moving rows.
        BARS.suspend(|| drop(out.write_all((text + "\n").as_bytes())));
    }
}

/// Writes to stdout. False if its reader has had enough, as `head` does.
fn try_writing(text: &str) -> Result<bool> {
    let mut stdout = std::io::stdout().lock();
    match BARS.suspend(|| stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())) {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).map_err(|cause| error!("cannot write the output: {cause}")),
    }
}

/// For a command whose exit code matters even if nobody reads on.
pub fn write_out(text: &str) -> Result<()> {
    try_writing(text).map(drop)
}

/// For one that then ends quietly.
pub fn print(text: &str) -> Result<()> {
    if try_writing(text)? { Ok(()) } else { std::process::exit(0) }
}
