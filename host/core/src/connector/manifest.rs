//! Which files a source is made of, so that a worker can pass over those that came after its plan.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::units::counted;

/// The identities of the files, and of a transactional table's bases and deltas, which count even when empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileManifest(BTreeSet<String>);

impl FileManifest {
    pub fn of(identities: impl Iterator<Item = String>) -> Self {
        Self(identities.collect())
    }

    pub fn has(&self, identity: &str) -> bool {
        self.0.contains(identity)
    }

    pub fn check_all_in(&self, found: &Self) -> Result<()> {
        let mut gone = self.0.difference(&found.0);
        let Some(first) = gone.next() else { return Ok(()) };
        Err(error!(
            "the source has lost {} since the plan was made, first {first}, as when Hive's cleaner follows a \
             compaction; make a new plan",
            counted(gone.count() + 1, "path")
        ))
    }
}
