//! What a job's own SQL seems to do, by its words. Only guards and warnings depend on it.

use std::collections::HashSet;

use crate::datax::parse::variables::as_written;
use crate::datax::translate::context::TableId;

const SIGNS: &str = "(),;";
const DELETING: [&str; 5] = ["delete", "truncate", "drop", "rename", "call"];
const BEFORE_A_TABLE: [&str; 3] = ["from", "join", "straight_join"];
const AFTER_THE_TABLES: [&str; 9] = ["select", "where", "group", "having", "window", "order", "limit", "set", "values"];
const MODIFIERS: [&str; 9] =
    ["ignore", "low_priority", "high_priority", "delayed", "quick", "into", "table", "if", "exists"];

/// In lower case, and without backticks. `db.table` is one word, and so is each of `(),;`.
fn words(sql: &str) -> Vec<String> {
    let sql = without_comments(&as_written(sql)).to_lowercase().replace('`', "");
    let sql = SIGNS.chars().fold(sql, |sql, sign| sql.replace(sign, &format!(" {sign} ")));
    let words = sql.split(|c: char| !c.is_alphanumeric() && !"_.${}".contains(c) && !SIGNS.contains(c));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Those that it starts with, which would hide its verb.
fn without_comments(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start();
        let end = match sql {
            _ if sql.starts_with("/*") && !sql.starts_with("/*!") => "*/",
            _ if sql.starts_with("--") || sql.starts_with('#') => "\n",
            _ => return sql,
        };
        sql = sql.split_once(end).unwrap_or_default().1;
    }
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

fn table_id(url: &str, name: &str) -> TableId {
    let url = as_written(url).to_lowercase();
    let (server, database) = url.rsplit_once('/').unwrap_or((&url, ""));
    let server = server.trim_end_matches(":3306").replace("//localhost", "//127.0.0.1");
    (server, if name.contains('.') { name.to_owned() } else { format!("{database}.{name}") })
}

/// The words that stand where a query names its tables.
fn tables_in(words: &[String]) -> Vec<&str> {
    // For each open bracket, whether a comma goes on to another table.
    let (mut tables, mut in_a_list, mut is_due) = (Vec::new(), vec![false], false);
    for word in words.iter().map(String::as_str) {
        let depth = in_a_list.len() - 1;
        match word {
            "(" => in_a_list.push(is_due),
            ")" => in_a_list.truncate(depth.max(1)),
            "," => is_due = in_a_list[depth],
            _ if BEFORE_A_TABLE.contains(&word) => (in_a_list[depth], is_due) = (true, true),
            _ if AFTER_THE_TABLES.contains(&word) => (in_a_list[depth], is_due) = (false, false),
            _ => tables.extend(std::mem::take(&mut is_due).then_some(word)),
        }
    }
    tables
}

pub fn tables_read(url: &str, query: &str) -> Vec<TableId> {
    tables_in(&words(query)).into_iter().map(|name| table_id(url, name)).collect()
}

/// One of the tables that are `read` whose rows the statements may change.
pub fn changed(url: &str, sql: &str, read: &HashSet<TableId>) -> Option<String> {
    let mut words = words(sql);
    words.retain(|word| !MODIFIERS.contains(&word.as_str()));
    let changed_by = |statement: &[String]| {
        let (verb, rest) = statement.split_first()?;
        let listed = [&["from".to_owned()][..], rest].concat();
        let (mut names, next) = (rest.iter().map(String::as_str), rest.first().map(String::as_str));
        let is_a_table = |word: &&str| !["not", "or", "replace", "view"].contains(word);
        let written = match verb.as_str() {
            // A procedure may write any table of its server.
            "call" => return read.iter().filter(|(server, _)| *server == table_id(url, "").0).min().cloned(),
            "create" if next == Some("not") && !rest.contains(&"select".into()) => Vec::new(),
            "insert" | "replace" | "truncate" | "alter" | "create" => Vec::from_iter(names.find(is_a_table)),
            "drop" | "rename" | "load" => names.collect(),
            "delete" if next == Some("from") => Vec::from_iter(names.nth(1)),
            // Any of the tables that it joins.
            "delete" | "update" => tables_in(listed.split(|word| word == "set" || word == "where").next()?),
            _ => Vec::new(),
        };
        written.into_iter().map(|name| table_id(url, name)).find(|id| read.contains(id))
    };
    words.split(|word| word == ";").find_map(changed_by).map(|(_, table)| table)
}
