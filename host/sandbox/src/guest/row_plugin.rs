//! A transformer or a table writer, as the engine sees it.

use rowferry_columns::Field;
use rowferry_core::connector::plugin::{RowPlugin, Stage};
use rowferry_core::connector::table::TargetTable;
use rowferry_core::error::{Error, Result};

use super::transformer::Transformer;
use super::writer::Writer;
use crate::plugin::Plugin;

impl RowPlugin for Plugin {
    fn name(&self) -> &str {
        self.name()
    }

    fn describe(&self) -> String {
        self.describe()
    }

    fn locate(&self, cause: Error) -> Error {
        self.locate(cause)
    }

    fn open<'a>(&'a self, split: u32, input: &'a [Field], table: Option<&TargetTable>) -> Result<Stage<'a>> {
        table.map_or_else(|| Transformer::open(self, split, input), |table| Writer::open(self, split, input, table))
    }
}
