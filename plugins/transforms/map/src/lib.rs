//! Filters rows, and computes, renames and selects columns. `docs/plugins/map.md` is the manual.
//!
//! Opening works the [`Settings`] into a [`Plan`]: the filter, and where each output column comes
//! from. [`sql`] makes a typed [`expression`] of each piece of SQL, out of the [`operators`] and [`functions`].

mod cast;
mod expression;
mod functions;
mod names;
mod operators;
mod plan;
mod settings;
mod sql;
#[cfg(test)]
mod tests;
mod time_zones;
mod values;

use rowferry_sdk::{Batch, Column, Context, Error, Reject, Result, Schema, Transformed, Transformer, Value};

use expression::Evaluation;
use plan::{Plan, Source};
use settings::Settings;

struct Map {
    plan: Plan,
}

impl Transformer for Map {
    type Settings = Settings;

    fn open(settings: Settings, context: &Context, input: &Schema) -> Result<Self> {
        Ok(Self { plan: Plan::new(&settings, input, context)? })
    }

    fn output(&self) -> Schema {
        self.plan.outputs.iter().map(|output| output.field.clone()).collect()
    }

    fn reads(&self) -> Option<Vec<usize>> {
        self.plan.reads.clone()
    }

    fn lineage(&self) -> Option<Vec<Vec<usize>>> {
        Some(self.plan.outputs.iter().map(|output| output.made_from.clone()).collect())
    }

    fn transform(&mut self, batch: Batch) -> Result<Transformed> {
        let Computed { mut rows, mut columns, rejects } = self.compute(&batch)?;
        let is_good = |row: &u32| rejects.binary_search_by_key(&(*row as usize), |reject| reject.row).is_err();
        if !rejects.is_empty() {
            let places = Vec::from_iter((0..).zip(&rows).filter(|(_, row)| is_good(row)).map(|(place, _)| place));
            columns = columns.iter().map(|column| column.take(&places)).collect::<Result<_, _>>()?;
            rows.retain(is_good);
        }

        // A plan passes no input column on twice, so where all rows stay it is moved, not copied.
        let keeps_all = rows.len() == batch.rows();
        let (mut inputs, mut computed) =
            (Vec::from_iter(batch.into_columns().into_iter().map(Some)), columns.into_iter());
        let columns = self.plan.outputs.iter().map(|output| {
            let column = match output.source {
                Source::Input(position) if keeps_all => inputs[position].take(),
                Source::Input(position) => inputs[position].take().map(|column| column.take(&rows)).transpose()?,
                Source::Computed(_) => computed.next(),
            };
            column.ok_or_else(|| Error::new("a column is used twice"))
        });
        let mut transformed = Transformed::from(Batch::new(rows.len(), columns.collect::<Result<_>>()?)?);
        (transformed.origins, transformed.rejects) = ((!keeps_all).then_some(rows), rejects);
        Ok(transformed)
    }
}

/// The computed columns, for the rows that the filter keeps.
struct Computed {
    rows: Vec<u32>,
    columns: Vec<Column>,
    /// The first fault of each row that has one.
    rejects: Vec<Reject>,
}

impl Map {
    fn compute(&self, batch: &Batch) -> Result<Computed> {
        let (mut evaluation, mut rows) = (Evaluation::new(batch.columns()), Vec::from_iter(0..batch.rows() as u32));
        if let Some(filter) = &self.plan.filter {
            let truths = evaluation.of(filter, &rows)?;
            rows.retain(|&row| matches!(truths.get(row as usize), Value::Boolean(true)));
            evaluation.rejects.iter_mut().for_each(|reject| reject.reason.insert_str(0, "in the filter: "));
        }
        let mut columns = Vec::new();
        for output in &self.plan.outputs {
            if let Source::Computed(expr) = &output.source {
                let earlier = evaluation.rejects.len();
                columns.push(evaluation.of(expr, &rows)?.into_column(rows.len())?);
                evaluation.rejects[earlier..]
                    .iter_mut()
                    .for_each(|reject| reject.column = Some(output.field.name.clone()));
            }
        }
        let mut rejects = evaluation.rejects;
        rejects.sort_by_key(|reject| reject.row);
        rejects.dedup_by_key(|reject| reject.row);
        Ok(Computed { rows, columns, rejects })
    }
}

rowferry_sdk::export_transformer!(Map);
