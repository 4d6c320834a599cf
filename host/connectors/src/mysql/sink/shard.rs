//! A table as the engine sees it.

use rowferry_core::connector::{Form, KeyLookup, MatchingRows, Mode, OnRepeat, Shard, SinkInfo};
use rowferry_core::rows::{Origin, Record, RecordStream, Records};
use rowferry_core::{Result, Rows, counted, error};
use serde_json::json;

use super::encode::encoder::Encoder;
use super::encode::encoding;
use super::lookup::comparison::Comparison;
use super::lookup::{collisions, mirroring, misplaced};
use super::schema::safeguards;
use super::settings::Settings;
use super::table::MySqlTable;

impl Shard for MySqlTable {
    fn encode(&self, split: u32, rows: &Rows, with_keys: bool) -> Records {
        let columns = &*encoding::with_zeros_as_null(rows.batch.columns(), self.generated_id);
        self.collisions.note(columns, self.generated_id);
        let mut records = Records::with_capacity(2 * rows.batch.byte_size());
        let (mut encoder, mut key, mut line) = (Encoder::new(&self.encodings, columns), Vec::new(), Vec::new());
        for (row, &ordinal) in rows.ordinals.iter().enumerate() {
            key.clear();
            line.clear();
            if let Some(sort_key) = self.key.as_ref().filter(|_| with_keys) {
                sort_key.write(sort_key.columns().map(|column| columns[column].get(row)), &mut key);
            }
            encoder.write_line(row, &mut line);
            records.push(&key, Origin { split, ordinal }, &line);
        }
        records
    }

    fn values_of(&self, payload: &[u8]) -> Vec<Option<String>> {
        let fields = encoding::fields(payload).take(self.encodings.len());
        fields.map(|field| field.map(encoding::unescape)).collect()
    }

    /// A unique key takes any number of NULLs.
    fn would_double(&self, records: &Records) -> bool {
        let mut nullable = self.key_columns().into_iter().filter(|&column| self.mapped.columns[column].nullable);
        let is_null = |record: Record<'_>, column| encoding::fields(record.payload()).nth(column) == Some(None);
        nullable.any(|column| records.iter().any(|row| is_null(row, column)))
    }

    fn encode_comparably(&self, split: u32, rows: &Rows, form: Form) -> Records {
        let columns = encoding::with_zeros_as_null(rows.batch.columns(), self.generated_id);
        Comparison::new(self).encode(&columns, rows.ordinals.iter().map(|&ordinal| Origin { split, ordinal }), form)
    }

    fn scan(&self, form: Form, deliver: &dyn Fn(Records) -> Result<()>) -> Result<()> {
        Comparison::new(self).scan(form, &mut |records| deliver(records)).map_err(|fault| self.unreadable(fault))
    }

    fn find(&self, keys: KeyLookup<'_>) -> Result<MatchingRows> {
        mirroring::find(self, keys).map_err(|fault| self.unreadable(fault))
    }

    fn addresses(&self, records: &Records) -> Records {
        misplaced::addresses(self, records)
    }

    fn look_up(&self, addresses: &mut dyn RecordStream, found: &mut dyn FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        misplaced::look_up(self, addresses, found).map_err(|fault| self.unreadable(fault))
    }

    fn place(&self) -> Result<String> {
        misplaced::place(self).map_err(|fault| self.unreadable(fault))
    }

    fn obstacle_to_moving(&self) -> Result<Option<String>> {
        misplaced::obstacle_to_moving(self).map_err(|fault| self.unreadable(fault))
    }

    fn may_collide(&self, allows_bad_rows: bool) -> bool {
        self.collisions.are_possible(self.settings.mode.on_repeat() == OnRepeat::BadRow && !allows_bad_rows)
    }

    fn unique_values(&self, rows: &mut dyn RecordStream, deliver: &dyn Fn(Records) -> Result<()>) -> Result<()> {
        collisions::unique_values(self, rows, deliver).map_err(|fault| self.unreadable(fault))
    }

    fn dependencies(&self, rows: &[Record<'_>]) -> Result<Vec<(usize, usize)>> {
        collisions::dependencies(self, rows).map_err(|fault| self.unreadable(fault))
    }
}

impl MySqlTable {
    pub fn info(&self) -> SinkInfo {
        let settings @ Settings { table, mode, columns, pre_sql, server, condition, .. } = &self.settings;
        SinkInfo {
            table: self.mapped.clone(),
            mode: *mode,
            shards: None,
            key_columns: self.key_columns(),
            ordered_because: self.ordered_because,
            has_second_key: self.table.has_second_key(&self.mapped),
            has_parents: self.has_parents,
            has_pre_sql: !pre_sql.is_empty(),
            nullable_keys: safeguards::nullable_keys(settings, &self.table, &self.mapped, self.generated_id),
            max_deletes: (*mode == Mode::Mirror).then_some(settings.max_deletes),
            allow_empty: self.allow_empty(),
            // Not the address, which a fail-over changes: progress is kept on the server itself.
            identity: json!([table.quoted(), mode.to_string(), columns, pre_sql, server.session, condition]),
            clocks: vec![self.session.clock(settings, &self.table)],
            definitions: self.ddl.iter().chain(self.progress_plan.iter().flat_map(|(_, sql)| sql)).cloned().collect(),
            description: self.description(),
        }
    }

    fn allow_empty(&self) -> Result<()> {
        let (key, what) = match self.settings.mode {
            _ if self.settings.allow_empty => return Ok(()),
            Mode::Overwrite => ("mode", "the table was not overwritten"),
            Mode::Mirror => ("mode", "the table was left as it is"),
            _ if self.settings.pre_sql.is_empty() => return Ok(()),
            _ => ("pre_sql", "pre_sql was not run"),
        };
        let cause = error!("there are no rows to write, so {what}; if that is fine, set allow_empty = true");
        Err(self.settings.section.locate(cause.at_setting(key)))
    }

    fn description(&self) -> Vec<(&'static str, String)> {
        let Settings { table, mode, pre_sql, post_sql, condition, .. } = &self.settings;
        let mut lines = vec![
            ("target", format!("{table} on {}, {}", self.session.product(), self.connector.describe())),
            ("mode", format!("{mode}, by {}", self.method)),
        ];
        if *mode == Mode::Mirror {
            let slice = condition.as_ref().map_or("the whole table".to_owned(), |sql| format!("the rows where {sql}"));
            lines.push(("slice", format!("{slice}, with max_deletes = {}", self.settings.max_deletes)));
        }
        let replicas = Vec::from_iter(self.settings.replicas.iter().map(|replica| replica.address.to_string()));
        let lag = || ("replicas", format!("{}, at most {} behind", replicas.join(", "), self.settings.max_lag));
        lines.extend((!replicas.is_empty()).then(lag));
        lines.extend(self.ordered_because.map(|why| ("keep_order", format!("one channel writes, since {why}"))));
        lines.extend(self.slower_because.clone().map(|why| ("note", why)));
        if self.settings.create_table {
            let outcome =
                if self.ddl.is_some() { "a run creates it as shown below" } else { "it exists, and stays as it is" };
            lines.push(("create_table", outcome.to_owned()));
        }
        for (key, script) in [("pre_sql", pre_sql), ("post_sql", post_sql)] {
            lines.extend((!script.is_empty()).then(|| (key, counted(script.len(), "statement"))));
        }
        lines.extend(self.progress_plan.iter().map(|(place, _)| ("progress", place.clone())));
        lines.push(("key", self.key.as_ref().map_or("none that the source fills".to_owned(), ToString::to_string)));
        lines
    }
}
