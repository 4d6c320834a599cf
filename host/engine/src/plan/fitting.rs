//! Takes a plan's rows through the writer plugin, each on the way to its shard.

use std::collections::HashSet;
use std::ops::ControlFlow;

use rowferry_columns::{Batch, Schema};
use rowferry_core::connector::{Placement, TargetTable};
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::tasks::cores;
use rowferry_core::{Metrics, Result, Rows, error};

use super::table::TablePlan;
use crate::input::memory::MemoryBudget;

/// Is told the fitted keys of rejected rows, or that some have none.
pub type Spare<'a> = &'a (dyn Fn(Option<&Batch>) -> Result<()> + Sync);

impl TablePlan {
    /// Takes some splits through the plugins, on all cores, and hands on their rows a batch at a time.
    pub(crate) fn fit(
        &self,
        splits: &[u32],
        budget: &MemoryBudget,
        metrics: &Metrics,
        spare: Option<Spare<'_>>,
        deliver: impl Fn(Placement, Rows) -> Result<()> + Sync,
    ) -> Result<()> {
        let input = &self.input;
        if budget.splits_at_once(input.largest_split()) < cores().min(splits.len()) {
            metrics.wants_memory.get_or_init(|| ());
        }
        input.each_split(cores(), splits, budget, |split| {
            let here = |cause| input.in_split(split, cause);
            let mut writer = self.writer.open(split, input.schema(), Some(&self.sink.info().table)).map_err(here)?;
            if writer.output != self.fitted {
                return Err(here(error!(
                    "plugin {} gave other columns than when the run was planned",
                    self.writer.name()
                )));
            }
            let mut router = self.route.open(input, split).map_err(here)?;
            let _ended = input.read(split, metrics, |rows| {
                for (shard, rows) in router.part(rows).map_err(here)? {
                    let (keys, bad_before) = (spare.map(|_| self.keys_of(&rows)).transpose()?, rows.bad.len());
                    let fitted = writer.instance.process(rows, metrics).map_err(here)?;
                    if let Some((spare, keys)) = spare.zip(keys).filter(|_| !fitted.bad.is_empty()) {
                        let known = (bad_before == 0).then(|| self.fit_rejected(split, keys, &fitted)).transpose();
                        spare(known.map_err(here)?.flatten().as_ref())?;
                    }
                    deliver(Placement { split, shard }, self.reject_null_keys(split, fitted)?)?;
                }
                Ok(ControlFlow::Continue(()))
            })?;
            router.close().and_then(|()| writer.instance.close()).map_err(here)
        })
    }

    /// The same for every split, after which the source is let go.
    pub(crate) fn fit_all(
        &self,
        budget: &MemoryBudget,
        metrics: &Metrics,
        deliver: impl Fn(Placement, Rows) -> Result<()> + Sync,
    ) -> Result<()> {
        self.fit(&self.input.all_splits(), budget, metrics, None, deliver).map(|()| self.input.finish_reading(metrics))
    }

    /// A unique key takes any number of NULLs, so each run would add such a row again.
    fn reject_null_keys(&self, split: u32, mut rows: Rows) -> Result<Rows> {
        let (keys, columns) = (&self.sink.info().nullable_keys, rows.batch.columns());
        if keys.is_empty() {
            return Ok(rows);
        }
        let mut kept = Vec::new();
        for (row, &ordinal) in rows.ordinals.iter().enumerate() {
            let null_in = |key: &Vec<usize>| key.iter().copied().find(|&column| columns[column].is_null(row));
            let Some(column) = null_in(&keys[0]).filter(|_| keys.iter().all(|key| null_in(key).is_some())) else {
                kept.push(row as u32);
                continue;
            };
            let reason = "with NULL in its unique key the row meets no other, so every run would add it again; fill \
                          the column, delete the old rows in pre_sql, or use mode mirror";
            let column = Some(self.sink.info().table.columns[column].name.clone());
            let bad = BadRow { column, ..BadRow::new(Origin { split, ordinal }, reason) };
            rows.bad.push(bad.with_values(&self.fitted, &rows.batch, row));
        }
        rows.take(&kept)
    }

    fn keys_of(&self, rows: &Rows) -> Result<Rows> {
        let columns = self.sink.info().key_columns.iter().map(|&column| rows.batch.columns()[column].clone());
        Ok(Rows::new(Batch::new(rows.batch.rows(), columns.collect())?, rows.ordinals.clone()))
    }

    /// Fits only the `keys` of the rows that the writer has rejected. None if that fails for one.
    fn fit_rejected(&self, split: u32, keys: Rows, fitted: &Rows) -> Result<Option<Batch>> {
        let (positions, table) = (&self.sink.info().key_columns, &self.sink.info().table);
        let schema = Schema::from_iter(positions.iter().map(|&column| self.input.schema()[column].clone()));
        let columns = positions.iter().map(|&column| table.columns[column].clone()).collect();
        let mut writer = self.writer.open(split, &schema, Some(&TargetTable { columns, ..table.clone() }))?;
        let rejected = HashSet::<u64>::from_iter(fitted.bad.iter().map(|bad| bad.origin.ordinal));
        let keys = writer.instance.process(keys.retain(|ordinal| rejected.contains(&ordinal))?, &Metrics::default())?;
        writer.instance.close().map(|()| keys.bad.is_empty().then_some(keys.batch))
    }
}
