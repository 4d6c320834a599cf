//! Plugins: their sandbox and grants, finding and making them, and the bundled transformers.

mod commands;
mod expressions;
mod grants;
mod limits;
mod systems;
mod transformers;

use serde_json::json;

use crate::support::{Workspace, plugin};

/// Six rows, and the start of a `[[transformer]]` that does the `act`.
fn unruly(work: &Workspace, act: &str) -> String {
    let reader = work.rows(&["id int"], (0..6).map(|id| json!([id])));
    format!("{reader}[[transformer]]\nplugin = {:?}\nact = {act:?}\n", plugin("unruly"))
}
