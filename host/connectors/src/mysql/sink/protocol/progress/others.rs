//! Other jobs' rows in the progress table.

use rowferry_core::checkpoint::VERSION;

use super::{FINISHED, Head, MICROSECONDS, Progress, SUPERSEDED, WRITING};
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::client::sql::quote_text;

const FINISHED_DAYS: u32 = 7;
pub const UNFINISHED_DAYS: u32 = 30;
const IS_UNREPORTED: &str = "LOCATE('\"unreported\":', body)";

impl Progress {
    /// `FROM … WHERE …` for the heads of the other jobs that write to the target.
    fn other_heads(&self) -> String {
        let (table, key, target) = (self.name.quoted(), &self.key, &self.target);
        format!("FROM {table} WHERE entry = 0 AND job <> '{key}' AND target = {target} AND version <= {VERSION}")
    }

    /// The keys of those whose runs have not finished, or not said so. In a transaction, so that a proxy asks the primary.
    pub fn unfinished_neighbours(&self, connection: &mut Connection) -> Result<Vec<String>, Fault> {
        let is_open = format!("status = '{WRITING}' OR status = '{FINISHED}' AND {IS_UNREPORTED}");
        connection.in_transaction(|connection| {
            keys(connection, &format!("SELECT job {} AND ({is_open})", self.other_heads()))
        })
    }

    /// Whether another job may have undone the work of the `head`'s run since its last commit: by the same
    /// `pre_sql`, or, if the job `replaces` rows, as the same file with other variables.
    pub fn is_overtaken(&self, connection: &mut Connection, head: &Head, replaces: bool) -> Result<bool, Fault> {
        let text = head.header.provenance.as_ref().map(|provenance| &provenance.text).filter(|_| replaces);
        let shares = |(field, digest): (&str, Option<&String>)| {
            Some(format!("LOCATE({}, body)", quote_text(&format!("\"{field}\":\"{}\"", digest?))))
        };
        let signs = Vec::from_iter([("pre_sql", head.pre_sql.as_ref()), ("text", text)].into_iter().filter_map(shares));
        if signs.is_empty() {
            return Ok(false);
        }
        let query = format!(
            "SELECT 1 {} AND run <> {} AND ({}) AND updated_at > (SELECT MAX(updated_at) {}) LIMIT 1",
            self.other_heads(),
            quote_text(&head.header.id),
            signs.join(" OR "),
            self.rows_from(0)
        );
        connection.in_transaction(|connection| Ok(!connection.query(&query)?.is_empty()))
    }

    /// Deletes the jobs that nobody has written or claimed for long.
    pub fn tidy(&self, connection: &mut Connection) -> Result<(), Fault> {
        let table = self.name.quoted();
        let is_open = format!("status IN ('{WRITING}', '{SUPERSEDED}') OR entry = 0 AND {IS_UNREPORTED}");
        let days = format!("IF(SUM({is_open}), {UNFINISHED_DAYS}, {FINISHED_DAYS})");
        let is_unclaimed = |epoch| format!("{epoch} < {MICROSECONDS} - {FINISHED_DAYS} * 86400000000");
        let old = format!(
            "SELECT job FROM {table} GROUP BY job HAVING MAX(version) <= {VERSION} AND {} \
             AND MAX(updated_at) < UTC_TIMESTAMP() - INTERVAL {days} DAY LIMIT 100",
            is_unclaimed("MAX(epoch)")
        );
        for key in keys(connection, &old)? {
            let rows = format!("FROM {table} WHERE job = '{key}'");
            connection.in_transaction(|connection| {
                // Its owner may have come back meanwhile.
                let head = format!("SELECT {} {rows} AND entry = 0 FOR UPDATE", is_unclaimed("epoch"));
                if connection.value(&head)? != Some(0) {
                    connection.run(format!("DELETE {rows}"))?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn keys(connection: &mut Connection, query: &str) -> Result<Vec<String>, Fault> {
    let keys = connection.query(query)?.into_iter().map(|row| row.text(0));
    Ok(keys.filter(|key| key.bytes().all(|byte| byte.is_ascii_hexdigit())).collect())
}
