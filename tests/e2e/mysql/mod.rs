//! The write path. `scripts/test` runs these on each server, under each `Profile`.

mod connecting;
mod interrupting;
mod modes;
mod monitoring;
mod reading;
mod recovery;
mod replicas;
mod shards;
mod throttling;
mod values;
mod verifying;
mod workers;

use serde_json::json;

use crate::support::Workspace;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8))";
const ALL_ROWS: &str = "SELECT * FROM t ORDER BY 1";

/// A reader of `id` and `name`, with rows such as `1|n1`.
fn people(work: &Workspace, ids: impl IntoIterator<Item = u32>) -> String {
    work.rows(&["id int", "name string"], ids.into_iter().map(|id| json!([id, format!("n{id}")])))
}
