//! `verify` and `check --diff`: the differences between the source and the table, in words.

use rowferry_columns::Value;
use rowferry_core::connector::{Form, OnRepeat};
use rowferry_core::rows::{BadRow, HIDDEN, Record, is_unique};
use rowferry_core::{Metrics, Result, lock};

use super::{Difference, Reading, body, check_deletes};
use crate::plan::table::TablePlan;

#[derive(Default)]
pub struct Findings {
    pub equal: u64,
    pub missing: Finding,
    pub extra: Finding,
    pub different: Finding,
    /// Extra rows that a mirror would keep, for the sake of bad ones.
    pub spared: u64,
}

#[derive(Default)]
pub struct Finding {
    pub rows: u64,
    /// The first few, in words.
    pub examples: Vec<String>,
}

impl Finding {
    fn add(&mut self, limit: usize, describe: impl FnOnce() -> String) {
        self.rows += 1;
        if self.examples.len() < limit {
            self.examples.push(describe());
        }
    }
}

impl TablePlan {
    /// Counts the source's bad rows and repeated keys in the `metrics`. Gives `limit` examples of each kind.
    pub fn verify(&self, limit: usize, metrics: &Metrics) -> Result<Findings> {
        if let Some(previous) = self.sink.status(&self.identity, None)?.into_iter().find_map(|seen| seen.previous) {
            *lock(self.input.registry.clock_and_seed()) = previous.header.clock_and_seed;
        }
        self.compare(false, limit, metrics)
    }

    /// The same, as the next run would find them, and whether it would then delete too much.
    pub fn diff(&self, limit: usize, metrics: &Metrics) -> Result<(Findings, Result<()>)> {
        let mut findings = self.compare(self.sink.info().max_deletes.is_some(), limit, metrics)?;
        if !self.sink.info().mode.owns_table() {
            findings.extra = Finding::default();
        }
        let Findings { equal, extra, different, spared, .. } = &findings;
        let compared = equal + extra.rows + different.rows + spared;
        let result = self.sink.info().max_deletes.map_or(Ok(()), |most| check_deletes(extra.rows, compared, most));
        Ok((findings, result))
    }

    fn compare(&self, spares: bool, limit: usize, metrics: &Metrics) -> Result<Findings> {
        let reject = |bad: Vec<BadRow>| {
            metrics.rows_rejected.add(bad.len());
            Ok(())
        };
        let sides = self.sort_both(&Reading { form: Form::Shown, spares, reject: &reject, between: None }, metrics)?;
        let from =
            |record: Record<'_>| format!("{} ({})", self.name(record), self.input.source.locate(record.origin()));
        let mut findings = Findings::default();
        self.differences(&sides, |difference| {
            match difference {
                Difference::Equal => findings.equal += 1,
                Difference::Spared => findings.spared += 1,
                Difference::Missing(ours) => findings.missing.add(limit, || from(ours)),
                Difference::Extra(theirs) => findings.extra.add(limit, || self.name(theirs)),
                Difference::Changed(ours, theirs) => {
                    findings.different.add(limit, || format!("{}: {}", from(ours), self.contrast(ours, theirs)));
                }
                Difference::Repeat { .. } => {
                    metrics.keys_repeated.add(1);
                    metrics.rows_rejected.add(self.sink.info().mode.on_repeat() == OnRepeat::BadRow);
                }
            }
            Ok(())
        })?;
        Ok(findings)
    }

    /// By its key, or else by all its values.
    fn name(&self, record: Record<'_>) -> String {
        let values = self.sink.values_of(body(record));
        let columns =
            if is_unique(record.key()) { self.sink.info().key_columns.clone() } else { (0..values.len()).collect() };
        let cell = |&column: &usize| {
            format!("{} = {}", self.sink.info().table.columns[column].name, self.show(column, &values[column], 0))
        };
        Vec::from_iter(columns.iter().map(cell)).join(", ")
    }

    fn contrast(&self, ours: Record<'_>, theirs: Record<'_>) -> String {
        let pairs = self.sink.values_of(body(ours)).into_iter().zip(self.sink.values_of(body(theirs))).enumerate();
        let contrasts = pairs.filter(|(_, (ours, theirs))| ours != theirs).map(|(column, (ours, theirs))| {
            let pairs = ours.iter().zip(&theirs).flat_map(|(a, b)| a.bytes().zip(b.bytes()));
            let shared = pairs.take_while(|(a, b)| a == b).count();
            let [ours, theirs] = [ours, theirs].map(|value| self.show(column, &value, shared));
            format!("{} is {ours} in the source and {theirs} in the table", self.sink.info().table.columns[column].name)
        });
        Vec::from_iter(contrasts).join("; ")
    }

    /// A long value is shown from shortly before the byte `around`.
    fn show(&self, column: usize, value: &Option<String>, around: usize) -> String {
        const LEAD: usize = 40;
        match value {
            _ if self.input.redactor.hides(&self.sink.info().table.columns[column].name) => HIDDEN.to_owned(),
            None => "NULL".to_owned(),
            Some(text) => {
                let start = text.floor_char_boundary(around.saturating_sub(LEAD));
                format!("\"{}{}\"", if start > 0 { "…" } else { "" }, Value::Text(&text[start..]).abridged())
            }
        }
    }
}
