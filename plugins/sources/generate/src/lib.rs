//! The `generate` reader. Each column's [`settings`] become a [`generator`], which draws on a stream of random
//! numbers of its own: so neither the size of a batch nor a column added at the end changes any value.

mod generator;
mod scale;
mod settings;
#[cfg(test)]
mod tests;

use std::ops::Range;

use fastrand::Rng;
use rowferry_sdk::{Batch, Context, Error, Result, Rows, Scan, Schema, Split, SystemReader, parse_settings};

use crate::generator::Generator;
use crate::settings::{ColumnSettings, Settings, number};

const MAX_SPLITS: u64 = 10_000;
const MAX_ROWS: u64 = 1_000_000_000_000;
const USUAL_COLUMNS: &str = r#"[
    {"name": "id", "type": "bigint", "start": 1},
    {"name": "name"},
    {"name": "city", "choices": ["Beijing", "Lagos", "Lima", "Oslo", "Pune"], "nulls": 0.1},
    {"name": "balance", "type": "decimal(8,2)"},
    {"name": "active", "type": "boolean"},
    {"name": "created", "type": "timestamp"}
]"#;

struct Generate {
    generators: Vec<Generator>,
    rows: u64,
    splits: u64,
    seed: u64,
    batch_rows: u64,
}

impl SystemReader for Generate {
    type Settings = Settings;
    type Scan = Generation;

    fn open(settings: Settings, context: &Context) -> Result<Self> {
        let rows = number("rows", &settings.rows, 0..=MAX_ROWS)?.unwrap_or(100);
        let splits = number("splits", &settings.splits, 1..=MAX_SPLITS)?.unwrap_or(1);
        let seed = number("seed", &settings.seed, 0..=u64::MAX)?.unwrap_or(context.seed);
        let columns: Vec<ColumnSettings> = settings.columns.map_or_else(|| parse_settings(USUAL_COLUMNS), Ok)?;
        if columns.is_empty() {
            return Err(Error::new("list at least one column, or leave columns out").at_setting("columns"));
        }
        let generator = |(index, column): (usize, &ColumnSettings)| {
            Generator::new(column, rows * splits, &context.time_zone).map_err(|error| {
                let setting = format!("columns[{index}].{}", error.setting.as_deref().unwrap_or("name"));
                error.within(format_args!("column {}", column.name)).at_setting(setting)
            })
        };
        let generators = columns.iter().enumerate().map(generator).collect::<Result<Vec<_>>>()?;
        let row_bytes = generators.iter().map(Generator::bytes).fold(0, usize::saturating_add);
        let batch_rows = (context.batch_bytes / row_bytes).min(context.batch_rows).max(1) as u64;
        Ok(Self { generators, rows, splits, seed, batch_rows })
    }

    fn schema(&self) -> Schema {
        self.generators.iter().map(|generator| generator.field.clone()).collect()
    }

    fn plan(&mut self) -> Result<Vec<Split>> {
        let split = |number: u64| {
            let mut split = Split::new(format!("generated split {}", number + 1), number.to_string());
            split.rows = Some(self.rows);
            split
        };
        Ok((0..self.splits).map(split).collect())
    }

    fn scan(&mut self, split: Split) -> Result<Generation> {
        let number: u64 = split.token.parse()?;
        let mut seeds = Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ number);
        Ok(Generation {
            columns: self.generators.iter().map(|generator| (generator.clone(), seeds.fork())).collect(),
            left: number * self.rows..(number + 1) * self.rows,
            batch_rows: self.batch_rows,
        })
    }
}

rowferry_sdk::export_system_reader!(Generate);

struct Generation {
    columns: Vec<(Generator, Rng)>,
    left: Range<u64>,
    batch_rows: u64,
}

impl Scan for Generation {
    fn next(&mut self) -> Result<Option<Rows>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let rows = self.left.start..self.left.end.min(self.left.start + self.batch_rows);
        self.left.start = rows.end;
        let columns = self.columns.iter_mut().map(|(generator, random)| generator.make(rows.clone(), random));
        Ok(Some(Batch::new((rows.end - rows.start) as usize, columns.collect::<Result<_>>()?)?.into()))
    }
}
