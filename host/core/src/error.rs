//! The error that ends a command.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A message for the user: the place, the cause and the way out. It never holds a password.
#[derive(Debug, Clone)]
pub struct Error {
    message: String,
    /// The key at fault, until the job's section turns it into a line.
    setting: Option<String>,
    recovery: Option<Recovery>,
    kind: Option<ErrorKind>,
}

/// What a scheduler can tell from an error. The serialized names are the report's `error_kind`.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The job, the source or the target is wrong, as was found before any row was read.
    Refused,
    /// A server could not be reached, or was lost for longer than the job waits.
    Unavailable,
    /// The source is not there yet, or its writer has not finished.
    NotReady,
    /// Another run is working on the same job or target.
    Busy,
    /// There are more bad rows than the job allows.
    BadRows,
    /// An unfinished run can be neither continued nor safely repeated.
    CannotResume,
    /// By a signal.
    Stopped,
    /// Any other failure while running.
    Failed,
}

impl ErrorKind {
    /// Whether the job is refused until a person acts, so that a scheduler need not try again.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Refused | Self::CannotResume)
    }
}

/// What may still bring a run to its end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Recovery {
    /// The same task, with a fresh instance of its plugin.
    Retry,
    /// Finding out anew what is committed, and going on from there.
    Resume,
    /// Writing every row again, which is safe.
    StartOver,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), setting: None, recovery: None, kind: None }
    }

    /// Puts a place, such as a file, before the message.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub fn at_setting(self, setting: impl Into<String>) -> Self {
        Self { setting: Some(setting.into()), ..self }
    }

    /// Blames a key, unless one is blamed already.
    pub fn or_at_setting(self, setting: &str) -> Self {
        if self.setting.is_some() { self } else { self.at_setting(setting) }
    }

    pub fn with_recovery(self, recovery: Recovery) -> Self {
        Self { recovery: Some(recovery), ..self }
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Gives it a kind, unless it has one already.
    pub fn or_kind(self, kind: ErrorKind) -> Self {
        Self { kind: self.kind.or(Some(kind)), ..self }
    }

    pub fn kind(&self) -> Option<ErrorKind> {
        self.kind
    }

    pub fn recovery(&self) -> Option<Recovery> {
        self.recovery
    }

    pub fn setting(&self) -> Option<&str> {
        self.setting.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<rowferry_columns::Invalid> for Error {
    fn from(invalid: rowferry_columns::Invalid) -> Self {
        Self::new(invalid)
    }
}

/// An [`Error`] from a format string.
#[macro_export]
macro_rules! format_error {
    ($($format:tt)*) => { $crate::error::Error::new(format_args!($($format)*)) };
}

pub use format_error as error;

/// Returns an [`Error`] from a format string, unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => { if !$condition { return Err($crate::error!($($format)*).into()) } };
}

/// `; did you mean "x"?` for the known name nearest to a wrong one, if any is near.
pub fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let wrong = wrong.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&wrong, &name.to_lowercase()), name));
    let (_, nearest) = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("; did you mean \"{nearest}\"?"))
}
