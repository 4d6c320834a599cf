//! What a translation has to say. It goes on after a refusal, so that one try names every cause.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;

use rowferry_core::error::{Error, Result, error};

use super::variables::as_written;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Refusal,
    /// A kept variable stands where the translation needs its value.
    OpenQuestion,
    Warning,
    /// For the reader of a converted job.
    Note,
}

pub struct Findings {
    pub file: String,
    /// By line.
    found: RefCell<BTreeSet<(usize, Kind, String)>>,
}

impl Findings {
    pub fn new(file: &str) -> Self {
        Self { file: file.to_owned(), found: RefCell::default() }
    }

    pub fn add(&self, kind: Kind, line: usize, message: impl Display) {
        self.found.borrow_mut().insert((line, kind, as_written(&message.to_string())));
    }

    /// Each with its line.
    pub fn of(&self, wanted: Kind) -> Vec<(usize, String)> {
        let found = self.found.borrow();
        found.iter().filter(|(_, kind, _)| *kind == wanted).map(|(line, _, text)| (*line, text.clone())).collect()
    }

    pub fn located(&self, kind: Kind) -> Vec<String> {
        self.of(kind).iter().map(|(line, text)| format!("{}:{line}: {text}", self.file)).collect()
    }

    pub fn check(&self) -> Result<()> {
        match &[self.located(Kind::Refusal), self.located(Kind::OpenQuestion)].concat()[..] {
            [] => Ok(()),
            [cause] => Err(Error::new(cause)),
            causes => {
                let numbered = String::from_iter(causes.iter().zip(1..).map(|(cause, n)| format!(" ({n}) {cause}.")));
                Err(error!("the job is refused for {} reasons:{numbered}", causes.len()))
            }
        }
    }
}
