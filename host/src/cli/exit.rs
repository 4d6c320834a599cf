//! Exit codes, and the last thing that a successful process does.

use std::sync::Mutex;

use rowferry_core::checkpoint::Acknowledgement;
use rowferry_core::{Error, ErrorKind, lock};

static ACKNOWLEDGEMENT: Mutex<Acknowledgement> = Mutex::new(None);

/// An error, with the exit code that it ends the command with.
pub struct Failure {
    pub cause: Error,
    pub code: u8,
}

impl Failure {
    pub fn while_running(cause: Error) -> Self {
        cause.or_kind(ErrorKind::Failed).into()
    }
}

/// An error with no kind of its own is a refusal.
impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        let code = if cause.kind().is_none_or(ErrorKind::needs_a_person) { 2 } else { 1 };
        Self { cause: cause.or_kind(ErrorKind::Refused), code }
    }
}

pub fn on_success(acknowledgement: Acknowledgement) {
    *lock(&ACKNOWLEDGEMENT) = acknowledgement;
}

pub fn succeed() -> ! {
    let acknowledge = lock(&ACKNOWLEDGEMENT).take();
    acknowledge.into_iter().for_each(|acknowledge| acknowledge());
    std::process::exit(0)
}
