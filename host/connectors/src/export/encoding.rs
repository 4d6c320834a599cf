//! A file writer plugin, with the columns that it is given.

use rowferry_columns::{Batch, DataType, Field, Schema, Zone};
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::{Result, Rows, error};
use rowferry_sandbox::{FileFormat, FileWriter, Interface, Plugin};

use crate::files::convert::Conversion;

pub struct Encoding {
    pub plugin: Plugin,
    input: Schema,
    pub format: FileFormat,
    conversion: Conversion,
}

/// Rows with the types that a file holds. They may be of several splits.
pub struct TypedRows {
    pub batch: Batch,
    pub origins: Vec<Origin>,
}

impl Encoding {
    /// Errors have their line.
    pub fn new(plugin: Plugin, input: &[Field], zone: Zone) -> Result<Self> {
        if plugin.interface() != Interface::FileWriter {
            let cause = error!("\"{}\" writes no files, so it is no format", plugin.name());
            return Err(plugin.locate(cause.at_setting("format")));
        }
        // An empty folder tells no columns, and the plugin is still to check its settings.
        let input = if input.is_empty() { vec![Field::new("_col0", DataType::Text)] } else { input.to_vec() };
        let format = FileWriter::open(&plugin, 0, &input).map_err(|cause| plugin.locate(cause))?.format;
        let conversion = Conversion::for_writing(zone);
        let is_refused = |(own, held): &(&Field, &Field)| !conversion.allows(&own.data_type, &held.data_type);
        if let Some((own, held)) = input.iter().zip(&format.schema).find(is_refused) {
            let (name, held) = (plugin.name(), &held.data_type);
            return Err(plugin
                .locate(error!("plugin {name} holds \"{own}\" as {held}, which it cannot be made; cast it with map")));
        }
        Ok(Self { plugin, input, format, conversion })
    }

    /// Adds the rows that the file's types cannot hold to the `bad`.
    pub fn fit(&self, split: u32, rows: Rows, bad: &mut Vec<BadRow>) -> Result<TypedRows> {
        let advice =
            |own: &DataType| format!("that is how {} holds {own}, so cast the column with map", self.plugin.name());
        let (rows, _) = self.conversion.fit(split, rows, &self.format.schema, &advice)?;
        bad.extend(rows.bad);
        let origins = rows.ordinals.into_iter().map(|ordinal| Origin { split, ordinal }).collect();
        Ok(TypedRows { batch: rows.batch, origins })
    }

    /// Starts a run's file of this number.
    pub fn open(&self, file: u32) -> Result<FileWriter<'_>> {
        let writer = FileWriter::open(&self.plugin, file, &self.input)?;
        if writer.format != self.format {
            return Err(error!("plugin {} gave another format than when the run was planned", self.plugin.name()));
        }
        Ok(writer)
    }

    /// Encodes rows only to add those that would be refused to the `bad`.
    pub fn try_rows(&self, split: u32, rows: Rows, bad: &mut Vec<BadRow>) -> Result<()> {
        let TypedRows { batch, origins } = self.fit(split, rows, bad)?;
        self.open(0)?.write(batch, &origins).map(|(_, refused)| bad.extend(refused))
    }

    /// For the plan: the columns, and what a file holds otherwise than it is given.
    pub fn describe(&self) -> (&'static str, String) {
        let column = |(own, held): (&Field, &Field)| match own.data_type == held.data_type {
            true => own.to_string(),
            false => format!("{own} as {}", held.data_type),
        };
        ("columns", Vec::from_iter(self.input.iter().zip(&self.format.schema).map(column)).join(", "))
    }
}
