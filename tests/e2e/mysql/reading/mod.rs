//! MySQL as a source.

mod keys;
mod parts;
mod settings;
mod snapshots;
mod types;

use serde_json::{Value, json};

use crate::support::{Database, Outcome};

/// A table `digits`, and a view `numbers` of `n` from 0 to 9,999.
const NUMBERS: &str = "CREATE TABLE digits (d INT); INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9);
    CREATE VIEW numbers AS SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d AS n FROM digits a, digits b, digits c, digits e";

/// The three lines of a `[reader]`, and `more`.
pub fn reader(db: &Database, more: &str) -> String {
    reader_at(&db.url(db.port), more)
}

pub fn reader_at(url: &str, more: &str) -> String {
    format!("[reader]\nplugin = 'mysql'\nurl = '{url}'\n{more}\n")
}

/// A DataX job that copies `s` to `t`, with more parameters for each end.
pub fn datax_copy(db: &Database, setting: Value, reader: Value, writer: Value) -> String {
    let url = format!("jdbc:mysql://127.0.0.1:{}/{}", db.port, db.name);
    let plugin = |name, connection: Value, mut parameter: Value| {
        parameter["username"] = json!(db.name);
        parameter["password"] = json!(Database::PASSWORD);
        (parameter["column"], parameter["connection"]) = (json!(["*"]), json!([connection]));
        json!({ "name": name, "parameter": parameter })
    };
    let reader = plugin("mysqlreader", json!({ "jdbcUrl": [url], "table": ["s"] }), reader);
    let writer = plugin("mysqlwriter", json!({ "jdbcUrl": url, "table": ["t"] }), writer);
    json!({ "job": { "setting": setting, "content": [{ "reader": reader, "writer": writer }] } }).to_string()
}

/// The rows that a preview printed.
#[track_caller]
fn lines(outcome: Outcome) -> Vec<String> {
    outcome.succeeds().stdout.lines().map(str::to_owned).collect()
}
