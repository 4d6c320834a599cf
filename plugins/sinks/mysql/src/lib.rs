//! Fits rows to the columns of a MySQL or MariaDB table, so that the server stores them unchanged.
//!
//! The server truncates, rounds and guesses, at times with no warning. So every value is judged
//! here, and one that would not read back the same rejects its row. `docs/reference/types.md` has the rules.
//!
//! [`sql_type`] reads a column's type into a [`target::Target`], which knows what such a column
//! holds. A [`Fitter`] takes one input column to one target. With DataX's conversions, a
//! [`datax::Cast`] comes before that.

mod conversion;
mod datax;
mod fit_error;
mod fitter;
mod json;
mod settings;
mod source_time;
mod sql_type;
mod target;
#[cfg(test)]
mod tests;

use rowferry_sdk::{Batch, Context, Error, Fitted, Result, Schema, Table, TableWriter};

use conversion::BatchReport;
use datax::Datax;
use fitter::Fitter;
use settings::Settings;

struct MySqlWriter {
    fitters: Vec<Fitter>,
}

impl TableWriter for MySqlWriter {
    type Settings = Settings;

    fn open(settings: Settings, context: &Context, input: &Schema, table: &Table) -> Result<Self> {
        if input.len() != table.columns.len() {
            return Err(Error::new(format!("{} columns cannot go into {}", input.len(), table.columns.len())));
        }
        let datax = Datax::new(&settings, context, table)?;
        let pairs = input.iter().zip(&table.columns);
        let fitters = pairs.map(|(field, column)| Fitter::new(field, column, &settings, datax.as_ref(), context));
        Ok(Self { fitters: fitters.collect::<Result<_>>()? })
    }

    fn output(&self) -> Schema {
        self.fitters.iter().map(|fitter| fitter.output().clone()).collect()
    }

    fn fit(&mut self, batch: Batch) -> Result<Fitted> {
        let rows = batch.rows();
        let mut report = BatchReport::default();
        let pairs = self.fitters.iter().zip(batch.into_columns());
        let columns = pairs.map(|(fitter, column)| fitter.fit(column, &mut report)).collect::<Result<_>>()?;
        report.apply_to(Batch::new(rows, columns)?)
    }
}

rowferry_sdk::export_writer!(MySqlWriter);
