//! The connector for an outside system, which its plugin reaches through the job's grants.

use rowferry_columns::{Batch, Schema};
use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::{Source, SplitReader, SplitSize};
use rowferry_core::rows::{Origin, Place};
use rowferry_core::{Result, Rows, counted, error, secrets};
use rowferry_sandbox::{Plugin, Split, SystemReader};

/// A guess, since a split does not say.
const BYTES_TO_READ_A_SPLIT: usize = 16 << 20;

pub struct SystemSource {
    plugin: Plugin,
    schema: Schema,
    splits: Vec<Split>,
}

impl SystemSource {
    pub fn plan(plugin: Plugin) -> Result<Self> {
        let planned = plugin.retrying(|| {
            let mut reader = SystemReader::open(&plugin, 0)?;
            let splits = reader.plan()?;
            reader.close().map(|()| (reader.schema, splits))
        });
        let (schema, splits) = planned.map_err(|cause| plugin.locate(cause))?;
        Ok(Self { plugin, schema, splits })
    }
}

impl Source for SystemSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(&self) -> Vec<SplitSize> {
        let size = |split: &Split| SplitSize { rows: split.rows, is_exact: true, memory: BYTES_TO_READ_A_SPLIT };
        self.splits.iter().map(size).collect()
    }

    /// Only the start is retried. After rows were given, nothing tells where a second read would differ.
    fn read(&self, number: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        let split = &self.splits[number as usize];
        let (reader, first) = self.plugin.retrying(|| {
            let mut reader = SystemReader::open(&self.plugin, number)?;
            if reader.schema != self.schema {
                return Err(error!("plugin {} gave other columns than when the run was planned", self.plugin.name()));
            }
            reader.start(split)?;
            reader.next().map(|first| (reader, Some(first)))
        })?;
        Ok(Box::new(Scan { reader, first, split, columns: columns.to_vec() }))
    }

    fn locate(&self, origin: Origin) -> Place {
        Place { source: self.locate_split(origin.split), row: origin.ordinal + 1, after_byte: 0 }
    }

    fn locate_split(&self, split: u32) -> String {
        // The plugin may have named it by a URL with a token.
        secrets::hide(&self.splits[split as usize].name)
    }

    /// Without the tokens, which may be new for each plan.
    fn fingerprint(&self) -> String {
        fingerprint(String::from_iter(self.splits.iter().map(|split| format!("{:?}{:?}", split.name, split.rows))))
    }

    fn describe(&self) -> String {
        format!("{}, read by {}", counted(self.splits.len(), "split"), self.plugin.describe())
    }
}

struct Scan<'a> {
    reader: SystemReader<'a>,
    /// Its first answer, until that is taken.
    first: Option<Option<Rows>>,
    split: &'a Split,
    columns: Vec<usize>,
}

impl SplitReader for Scan<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        let Some(Rows { batch, ordinals, bad }) = self.first.take().map_or_else(|| self.reader.next(), Ok)? else {
            let given = self.reader.rows_given();
            return match self.split.rows.filter(|&planned| planned != given) {
                Some(planned) => Err(error!("it was to hold {}, but gave {given}; run again", counted(planned, "row"))),
                None => self.reader.close().map(|()| None),
            };
        };
        let mut all = Vec::from_iter(batch.into_columns().into_iter().map(Some));
        let wanted = self.columns.iter().filter_map(|&column| all[column].take()).collect();
        Ok(Some(Rows { batch: Batch::new(ordinals.len(), wanted)?, ordinals, bad }))
    }
}
