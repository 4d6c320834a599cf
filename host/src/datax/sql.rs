//! What a job's own SQL seems to do, by its words. Only guards and warnings depend on it.

use super::variables::as_written;

const DELETING: [&str; 5] = ["delete", "truncate", "drop", "rename", "call"];
const BEFORE_A_WRITTEN_TABLE: [&str; 5] = ["into", "update", "truncate", "table", "exists"];

/// In lower case, and without backticks. `db.table` is one word.
fn words(sql: &str) -> Vec<String> {
    let sql = as_written(sql).to_lowercase().replace('`', "");
    let words = sql.split(|c: char| !c.is_alphanumeric() && !"_.${}".contains(c));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

pub fn may_delete(sql: &str) -> bool {
    words(sql).iter().any(|word| DELETING.contains(&word.as_str()))
}

/// Whether it sets an `sql_mode` in which the server cuts a value that does not fit.
pub fn ends_strict_mode(sql: &str) -> bool {
    let words = words(sql);
    let Some(at) = words.iter().position(|word| word.ends_with("sql_mode")) else { return false };
    let value = &words[at + 1..];
    let is_strict = |word: &String| {
        word.starts_with("strict_") || word.ends_with("sql_mode") || word == "traditional" || word == "default"
    };
    !value.iter().any(is_strict) || value.iter().any(|word| word == "replace") && sql.to_lowercase().contains("strict_")
}

/// A server's address, and `database.table`.
pub type Place = (String, String);

fn place(url: &str, name: &str) -> Place {
    let url = as_written(url).to_lowercase();
    let (server, database) = url.rsplit_once('/').unwrap_or((&url, ""));
    let server = server.trim_end_matches(":3306").replace("//localhost", "//127.0.0.1");
    (server, if name.contains('.') { name.to_owned() } else { format!("{database}.{name}") })
}

/// All that may be tables in a query, or in an entry of `table`.
pub fn tables_named(url: &str, sql: &str) -> Vec<Place> {
    words(sql).iter().map(|word| place(url, word)).collect()
}

pub fn tables_written(url: &str, sql: &str) -> Vec<Place> {
    let mut words = words(sql);
    words.retain(|word| !["ignore", "low_priority", "quick"].contains(&word.as_str()));
    let is_written = |at: &usize| match &words[..*at] {
        [.., verb, from] if verb == "delete" && from == "from" => true,
        before => before.last().is_some_and(|word| BEFORE_A_WRITTEN_TABLE.contains(&word.as_str())),
    };
    let is_a_keyword = |at: &usize| ["table", "if", "select"].contains(&words[*at].as_str());
    (0..words.len()).filter(|at| is_written(at) && !is_a_keyword(at)).map(|at| place(url, &words[at])).collect()
}
