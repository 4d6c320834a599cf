//! A target table's keys and generated ids, as far as the source fills them.

use rowferry_core::connector::{Mode, TargetTable};
use rowferry_core::{Result, error};

use crate::mysql::client::{Column, Connection, KeyPart, Table, UniqueKey, quote_name};
use crate::mysql::sink::session::Session;
use crate::mysql::sink::settings::Settings;
use crate::sql::fault::Fault;

impl Table {
    /// The unique keys in which a row has the same value each time that it is written.
    pub fn stable_keys(&self, mapped: &TargetTable) -> impl Iterator<Item = &UniqueKey> {
        let is_stable = |part: &KeyPart| {
            self.column(&part.column).is_none_or(|column| {
                column.is_generated || column.has_constant_default || mapped.columns.contains(&column.target)
            })
        };
        self.unique_keys.iter().filter(move |key| key.parts.iter().all(is_stable))
    }

    /// Whether rows may meet on more than one key.
    pub fn has_second_key(&self, mapped: &TargetTable) -> bool {
        let has_own_ids = self.integer_id().is_some_and(|id| mapped.position(id).is_none());
        self.unique_keys.len() > 1 + usize::from(has_own_ids)
    }

    /// Makes its columns what the job takes them for.
    pub fn seen_by(mut self, settings: &Settings) -> Self {
        for Column { target, is_auto_increment, .. } in &mut self.columns {
            target.nullable |= *is_auto_increment && settings.generate_ids;
            if let Some(digits) = target.sql_type.strip_prefix("timestamp").filter(|_| settings.timestamp_as_datetime) {
                target.sql_type = format!("datetime{digits}");
            }
        }
        self
    }

    /// The position among the `mapped` columns of the one that is AUTO_INCREMENT.
    pub fn mapped_id(&self, mapped: &TargetTable) -> Option<usize> {
        let id = self.columns.iter().find(|column| column.is_auto_increment)?;
        mapped.columns.iter().position(|column| *column == id.target)
    }

    /// The name of its primary key's column, if that is one integer.
    pub fn integer_id(&self) -> Option<&str> {
        let [part] = &self.unique_keys.first().filter(|key| key.name == "PRIMARY")?.parts[..] else { return None };
        let column = self.columns.iter().find(|column| column.target.name == part.column)?;
        column.target.sql_type.split(['(', ' ']).next()?.ends_with("int").then_some(&part.column)
    }

    pub fn generates_ids(&self) -> bool {
        self.columns.iter().any(|column| column.is_auto_increment)
    }

    /// The check that generated ids need, if any. Warns when they are running out.
    pub fn id_limit(
        &self,
        connection: &mut Connection,
        mapped: &TargetTable,
        session: &Session,
        mode: Mode,
    ) -> Result<Option<IdLimit>> {
        let generated = self.columns.iter().find(|column| column.is_auto_increment).map(|column| &column.target);
        let Some(id) = generated.filter(|id| id.nullable || !mapped.columns.contains(id)) else { return Ok(None) };
        let widths = [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32)];
        let Some((_, bits)) = widths.into_iter().find(|(name, _)| id.sql_type.starts_with(name)) else {
            return Ok(None);
        };
        let greatest = (1_u64 << (bits - u32::from(!id.sql_type.contains("unsigned")))) - 1;

        let query = format!("SELECT MAX({}) FROM {}", quote_name(&id.name), self.name.quoted());
        let used = match connection.value::<u64>(&query) {
            // A plain insert fails by itself when the ids run out, so it need not have SELECT.
            Err(Fault::Refused(_)) if !mode.meets_old_rows() => None,
            used => used?,
        };
        if used.is_some_and(|used| used > greatest / 4 * 3) {
            tracing::warn!(
                "the column {} of {} has used most of its {greatest} ids; make it a BIGINT",
                id.name,
                self.name
            );
        }
        let last_safe = greatest.saturating_sub(session.auto_increment_step);
        Ok(mode.meets_old_rows().then(|| IdLimit { column: id.name.clone(), query, last_safe }))
    }
}

/// When its ids run out, the server gives the last one to every new row. Each would then meet the
/// one before it, to be ignored or to take its place, with no error.
pub struct IdLimit {
    column: String,
    query: String,
    last_safe: u64,
}

impl IdLimit {
    /// Call it before COMMIT.
    pub fn check(&self, connection: &mut Connection) -> Result<(), Fault> {
        if connection.value::<u64>(&self.query)?.is_some_and(|used| used > self.last_safe) {
            return Err(Fault::Final(error!(
                "the AUTO_INCREMENT column {} is out of ids; make it a BIGINT",
                self.column
            )));
        }
        Ok(())
    }
}
