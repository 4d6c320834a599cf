//! The last thing that a successful process does.
//!
//! To its scheduler, a run that is killed after its last commit has failed, and the retry must not add the rows
//! again. So a finished run stays on record as unreported until the moment before the process exits with 0.

use std::sync::Mutex;

use rowferry_core::tasks::lock;

static ACKNOWLEDGEMENT: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

/// `acknowledge` records that the run has reported its success. It should take one system call.
pub fn on_success(acknowledge: impl FnOnce() + Send + 'static) {
    *lock(&ACKNOWLEDGEMENT) = Some(Box::new(acknowledge));
}

pub fn succeed() -> ! {
    let acknowledge = lock(&ACKNOWLEDGEMENT).take();
    acknowledge.into_iter().for_each(|acknowledge| acknowledge());
    std::process::exit(0)
}
