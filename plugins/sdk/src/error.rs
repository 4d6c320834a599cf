//! Errors that end a plugin's task.

use std::fmt::{self, Display};

/// The result of a plugin's call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a task cannot go on. For a single bad row, return a [`Reject`](crate::Reject) instead.
///
/// `?` turns any standard error into one.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Error {
    /// The cause and what to do about it. The host adds the plugin's name and the file.
    pub message: String,
    /// Whether a fresh instance may succeed.
    pub retryable: bool,
    /// The setting at fault.
    pub setting: Option<String>,
}

impl Error {
    /// An error that trying again would not cure.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), retryable: false, setting: None }
    }

    /// Says that a fresh instance may succeed.
    pub fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }

    /// Names the setting at fault, such as `rename.city`, so that the host can point at its line.
    pub fn at_setting(self, setting: impl Into<String>) -> Self {
        Self { setting: Some(setting.into()), ..self }
    }

    /// Puts a place, such as a stripe, before the message.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
