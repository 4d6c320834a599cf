//! The write path. `scripts/test` runs these on each server, under each `Profile`.

mod bad_rows;
mod connecting;
mod conversions;
mod creating;
mod faults;
mod interrupting;
mod leftovers;
mod mapping;
mod mirroring;
mod modes;
mod ordering;
mod overwriting;
mod owners;
mod pacing;
mod proxies;
mod reading;
mod rejects;
mod resuming;
mod scripts;
mod shards;
mod sorting;
mod types;
mod unchanged;
mod verifying;
mod watching;
mod workers;

use serde_json::json;

use crate::support::Workspace;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8))";
const ALL_ROWS: &str = "SELECT * FROM t ORDER BY 1";

/// A reader of `id` and `name`, with rows such as `1|n1`.
fn people(work: &Workspace, ids: impl IntoIterator<Item = u32>) -> String {
    work.rows(&["id int", "name string"], ids.into_iter().map(|id| json!([id, format!("n{id}")])))
}
