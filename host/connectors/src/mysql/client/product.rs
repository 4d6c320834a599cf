//! What answers at the address. Many databases speak MySQL's protocol and give one of its version numbers.

use rowferry_core::{Result, error};

use super::connection::Connection;
use crate::sql::fault::Fault;

/// As their versions or the comments on those spell them.
const LOOK_ALIKES: [(&str, Family); 8] = [
    ("TiDB", Family::TiDb),
    ("OceanBase", Family::OceanBase),
    ("Vitess", Family::Vitess),
    ("Doris", Family::Analytic),
    ("StarRocks", Family::Analytic),
    ("ClickHouse", Family::Analytic),
    ("SingleStore", Family::Analytic),
    ("MemSQL", Family::Analytic),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    MySql,
    MariaDb,
    TiDb,
    OceanBase,
    Vitess,
    /// It has no savepoints, and no snapshot that outlasts a statement.
    Analytic,
}

#[derive(Clone)]
pub struct Product {
    pub family: Family,
    pub name: &'static str,
    /// A look-alike's is that of the MySQL that it passes for.
    pub version: [u32; 3],
}

impl Product {
    pub fn learn(connection: &mut Connection) -> Result<Self, Fault> {
        let rows = connection.query("SELECT @@version, @@version_comment")?;
        Ok(rows.first().map_or_else(|| Self::parse("", ""), |row| Self::parse(&row.text(0), &row.text(1))))
    }

    fn parse(version: &str, comment: &str) -> Self {
        let usual = if version.contains("MariaDB") { ("MariaDB", Family::MariaDb) } else { ("MySQL", Family::MySql) };
        let named = LOOK_ALIKES.into_iter().find(|(name, _)| version.contains(name) || comment.contains(name));
        let (name, family) = named.unwrap_or(usual);
        let mut numbers = version.split(['.', '-']).map(|part| part.parse().unwrap_or(0));
        Self { family, name, version: std::array::from_fn(|_| numbers.next().unwrap_or(0)) }
    }

    /// Whether LOAD DATA is part of its transaction, and LOCK TABLES locks. A look-alike may accept both
    /// and do neither, as TiDB does.
    pub fn is_genuine(&self) -> bool {
        matches!(self.family, Family::MySql | Family::MariaDb)
    }

    /// Statements without which a transaction would not be whole, or would not lock what it must.
    pub fn needs(&self, takes_shared_locks: bool) -> &'static [&'static str] {
        const TIDB: [&str; 2] = ["SET tidb_txn_mode = 'pessimistic'", "SET tidb_enable_shared_lock_promotion = 1"];
        match self.family {
            Family::TiDb if takes_shared_locks => &TIDB,
            Family::TiDb => &TIDB[..1],
            // Makes it refuse a transaction over several shards, which it would commit one by one.
            Family::Vitess => &["SET transaction_mode = 'single'"],
            _ => &[],
        }
    }

    /// Refuses a target on which a row could be lost or doubled.
    pub fn check_target(&self, connection: &mut Connection, keeps_progress: bool) -> Result<()> {
        let name = self.name;
        if self.family == Family::Analytic {
            let cause = error!(
                "the server is {name}, whose transactions cannot undo a bad row or record progress; write files, and \
                 load them with its own loader"
            );
            return Err(cause.at_setting("url"));
        }
        for statement in self.needs(keeps_progress) {
            if !connection.run_if_allowed(statement)? {
                let advice = match self.needs(false).contains(statement) {
                    true => "its transactions need; upgrade it",
                    false => {
                        "the locks on the progress table need; upgrade it to 8.3 or later, or set state_table = \"\""
                    }
                };
                return Err(error!("the server is {name}, and refuses {statement}, which {advice}").at_setting("url"));
            }
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let (name, [major, minor, patch]) = (self.name, self.version);
        if self.is_genuine() { format!("{name} {major}.{minor}.{patch}") } else { name.to_owned() }
    }
}
