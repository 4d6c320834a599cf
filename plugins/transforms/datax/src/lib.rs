//! Gives rows the values that DataX would. `docs/reference/datax-values.md` is the manual.
//!
//! A row goes through DataX's three stages: [`reading`] picks and types its columns, [`steps`] are the
//! `dx_` transformers, and [`writing`] converts for a file. Each works on whole columns, and leaves one
//! that already suits as it is. [`RowFilter`] keeps account of the rows that are dirty or filtered out.

mod parser;
mod reading;
mod row_filter;
mod settings;
mod steps;
#[cfg(test)]
mod tests;
mod writing;

use rowferry_casts::{Casts, Kind, ReadFrom};
use rowferry_sdk::{Batch, Context, Error, Field, Result, Schema, Transformed, Transformer};

use reading::Reading;
use row_filter::RowFilter;
use settings::Settings;
use steps::Step;
use writing::Writing;

/// A column between the stages.
#[derive(Clone)]
struct StageColumn {
    field: Field,
    /// Not always that of its type: a double that was read from text stays text.
    kind: Kind,
    read_from: ReadFrom,
}

struct Datax {
    casts: Casts,
    reading: Reading,
    steps: Vec<Step>,
    writings: Vec<Writing>,
}

impl Transformer for Datax {
    type Settings = Settings;

    fn open(settings: Settings, context: &Context, input: &Schema) -> Result<Self> {
        let casts = Casts::new(&settings.formats, context)?;
        let (reading, mut slots) = Reading::new(&settings, input, &casts)?;
        let steps = settings.steps.iter().enumerate().map(|(position, entry)| {
            Step::new(entry, &mut slots, &casts).map_err(|cause| at_entry(cause.within(&entry.name), "steps", position))
        });
        let steps = steps.collect::<Result<_>>()?;
        let writings = Writing::all(&settings, slots, &casts)?;
        Ok(Self { casts, reading, steps, writings })
    }

    fn output(&self) -> Schema {
        self.writings.iter().map(|writing| writing.output.clone()).collect()
    }

    fn reads(&self) -> Option<Vec<usize>> {
        self.reading.reads.clone()
    }

    fn lineage(&self) -> Option<Vec<Vec<usize>>> {
        Some(self.reading.lineage())
    }

    fn transform(&mut self, batch: Batch) -> Result<Transformed> {
        let mut row_filter = RowFilter::new(batch.rows());
        let mut columns = self.reading.apply(batch, &self.casts, &mut row_filter)?;
        for step in &self.steps {
            step.apply(&mut columns, &self.casts, &mut row_filter)?;
        }
        let pairs = self.writings.iter().zip(columns);
        let columns = pairs.map(|(writing, column)| writing.apply(column, &self.casts, &mut row_filter));
        let columns = columns.collect::<Result<_>>()?;
        row_filter.finish(columns)
    }
}

/// Points at an entry of a list, unless the error already points elsewhere.
fn at_entry(cause: Error, list: &str, position: usize) -> Error {
    if cause.setting.is_some() { cause } else { cause.at_setting(format!("{list}[{position}]")) }
}

rowferry_sdk::export_transformer!(Datax);
