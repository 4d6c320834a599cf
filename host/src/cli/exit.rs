//! The last thing that a successful process does.

use std::sync::Mutex;

use rowferry_core::checkpoint::Acknowledgement;
use rowferry_core::tasks::lock;

static ACKNOWLEDGEMENT: Mutex<Acknowledgement> = Mutex::new(None);

pub fn on_success(acknowledgement: Acknowledgement) {
    *lock(&ACKNOWLEDGEMENT) = acknowledgement;
}

pub fn succeed() -> ! {
    let acknowledge = lock(&ACKNOWLEDGEMENT).take();
    acknowledge.into_iter().for_each(|acknowledge| acknowledge());
    std::process::exit(0)
}
