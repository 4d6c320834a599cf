//! What `tracing` lacks.

use std::fmt::Display;

use tracing::{Level, Span};

/// For a level that is known only at run time.
pub fn log_at(level: Level, message: impl Display) {
    match level {
        Level::WARN => tracing::warn!("{message}"),
        Level::INFO => tracing::info!("{message}"),
        _ => tracing::debug!("{message}"),
    }
}

/// For a new thread, so that its log lines name the job too.
pub fn in_current_span<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let span = Span::current();
    move || span.in_scope(work)
}
