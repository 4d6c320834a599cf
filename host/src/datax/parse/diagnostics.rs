//! What a translation has to say. It goes on after a refusal, so that one try names every cause.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use rowferry_core::{Error, Result, error};

use super::variables::as_written;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Refusal,
    /// A kept variable stands where the translation needs its value.
    Unresolved,
    Warning,
    /// For the reader of a converted job.
    Note,
}

pub struct Diagnostics {
    pub file: String,
    /// By line.
    found: RefCell<BTreeSet<(usize, Severity, String)>>,
}

impl Diagnostics {
    pub fn new(file: &Path) -> Self {
        Self { file: file.display().to_string(), found: RefCell::default() }
    }

    pub fn add(&self, severity: Severity, line: usize, message: impl Display) {
        self.found.borrow_mut().insert((line, severity, as_written(&message.to_string())));
    }

    /// Each with its line.
    pub fn of(&self, wanted: Severity) -> Vec<(usize, String)> {
        let found = self.found.borrow();
        let found = found.iter().filter(|(_, severity, _)| *severity == wanted);
        found.map(|(line, _, text)| (*line, text.clone())).collect()
    }

    pub fn located(&self, severity: Severity) -> Vec<String> {
        self.of(severity).iter().map(|(line, text)| format!("{}:{line}: {text}", self.file)).collect()
    }

    /// Logs the warnings, and fails if anything is worse.
    pub fn check(&self) -> Result<()> {
        self.located(Severity::Warning).iter().for_each(|warning| tracing::warn!("{warning}"));
        match &[self.located(Severity::Refusal), self.located(Severity::Unresolved)].concat()[..] {
            [] => Ok(()),
            [cause] => Err(Error::new(cause)),
            causes => {
                let numbered = String::from_iter(causes.iter().zip(1..).map(|(cause, n)| format!(" ({n}) {cause}.")));
                Err(error!("the job is refused for {} reasons:{numbered}", causes.len()))
            }
        }
    }
}
