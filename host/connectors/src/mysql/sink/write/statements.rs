//! The text of the statements that carry rows. Every name in them is quoted.

use rowferry_core::connector::{Mode, TargetTable};
use rowferry_core::{Result, error};

use crate::mysql::client::{Connection, TableName, quote_name};
use crate::mysql::sink::encode::encoding::Encoding;
use crate::mysql::sink::schema::identity::Identity;
use crate::mysql::sink::session::Session;
use crate::mysql::sink::settings::Settings;
use crate::sql::fault::Fault;

/// A temporary table, and so each connection's own.
const STAGE: &str = "_rowferry_stage";
const NEW_ROW: &str = "`_rowferry_new`";

pub struct Statements {
    /// What stands before and after the tuples of a multi-row INSERT.
    pub insert: (String, String),
    /// What stands after those that have a NULL in their key, or take a new id.
    pub after_keyless: String,
    /// Into the table, or for `upsert` into the stage.
    pub load: String,
    pub load_replacing: String,
    pub create_stage: String,
    pub empty_stage: String,
    pub upsert_from_stage: String,
    columns: usize,
}

impl Statements {
    pub fn new(
        name: &TableName,
        mode: Mode,
        mapped: &TargetTable,
        encodings: &[Encoding],
        identity: &Identity,
        session: &Session,
    ) -> Self {
        let table = name.quoted();
        let stage = TableName { table: STAGE.to_owned(), ..name.clone() }.quoted();
        let names: Vec<String> = mapped.columns.iter().map(|column| quote_name(&column.name)).collect();
        let list = names.join(", ");
        let old = Vec::from_iter(names.iter().map(|name| format!("{table}.{name}")));
        let update = |new: &dyn Fn(&String) -> String| {
            let new = Vec::from_iter(names.iter().map(new));
            [true, false]
                .map(|has_key| format!(" ON DUPLICATE KEY UPDATE {}", identity.assignments(&old, &new, has_key)))
        };
        let aliased = update(&|name| format!("{NEW_ROW}.{name}"));
        let (upsert_from_stage, nothing) = (&aliased[0], <[String; 2]>::default());

        let (verb, [after_tuples, after_keyless], load_into) = match mode {
            Mode::Insert | Mode::Overwrite | Mode::Mirror => ("INSERT", nothing, format!("INTO TABLE {table}")),
            Mode::Ignore => ("INSERT IGNORE", nothing, format!("IGNORE INTO TABLE {table}")),
            Mode::Replace => ("REPLACE", nothing, format!("REPLACE INTO TABLE {table}")),
            Mode::Upsert if session.has_row_aliases() => (
                "INSERT",
                aliased.each_ref().map(|update| format!(" AS {NEW_ROW}{update}")),
                format!("INTO TABLE {stage}"),
            ),
            Mode::Upsert => ("INSERT", update(&|name| format!("VALUES({name})")), format!("INTO TABLE {stage}")),
        };
        let load = |into| {
            format!("LOAD DATA LOCAL INFILE 'rows' {into} CHARACTER SET utf8mb4 {}", load_fields(&names, encodings))
        };
        Self {
            insert: (format!("{verb} INTO {table} ({list}) VALUES "), after_tuples),
            after_keyless,
            load: load(load_into),
            load_replacing: load(format!("REPLACE INTO TABLE {table}")),
            // With no key, InnoDB keeps the rows in the order that they came in.
            create_stage: format!("CREATE TEMPORARY TABLE {stage} ENGINE = InnoDB SELECT {list} FROM {table} LIMIT 0"),
            empty_stage: format!("TRUNCATE TABLE {stage}"),
            upsert_from_stage: format!(
                "INSERT INTO {table} ({list}) SELECT {list} FROM {stage} AS {NEW_ROW}{upsert_from_stage}"
            ),
            columns: names.len(),
        }
    }

    /// Finds a missing grant now, and not after the source has been read and `pre_sql` has run.
    pub fn check_allowed(&self, connection: &mut Connection, settings: &Settings) -> Result<()> {
        let (before, after) = &self.insert;
        match connection.check_statement(&format!("{before}({}){after}", vec!["NULL"; self.columns].join(","))) {
            Err(fault) if matches!(fault.code(), Some(1142 | 1143)) => {
                let grants = match settings.mode {
                    Mode::Insert | Mode::Ignore | Mode::Overwrite => "INSERT",
                    Mode::Upsert | Mode::Mirror => "SELECT, INSERT and UPDATE",
                    Mode::Replace => "INSERT and DELETE",
                };
                Err(error!("{fault}; mode {} needs {grants} on {}", settings.mode, settings.table).at_setting("url"))
            }
            // Any other refusal may be of preparing alone, as by a proxy.
            Ok(()) | Err(Fault::Refused(_)) => Ok(()),
            Err(fault) => Err(fault.into()),
        }
    }
}

/// `(a, @v1) SET b = UNHEX(@v1)`
fn load_fields(names: &[String], encodings: &[Encoding]) -> String {
    let (mut fields, mut assignments) = (Vec::new(), Vec::new());
    for (index, (name, encoding)) in names.iter().zip(encodings).enumerate() {
        let variable = format!("@rowferry_{index}");
        let expression = match encoding {
            Encoding::Hex => Some(format!("UNHEX({variable})")),
            Encoding::Bits => Some(format!("CAST({variable} AS UNSIGNED)")),
            _ => None,
        };
        fields.push(if expression.is_some() { variable } else { name.clone() });
        assignments.extend(expression.map(|expression| format!("{name} = {expression}")));
    }
    format!("({}){}{}", fields.join(", "), if assignments.is_empty() { "" } else { " SET " }, assignments.join(", "))
}
