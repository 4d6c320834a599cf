//! Plugins that fit rows to a database table.

use crate::{Batch, Context, Properties, Reject, Result, Schema, Settings};

/// Fits rows to a table's column types. The host encodes them and owns the transaction.
pub trait TableWriter: Sized + 'static {
    /// Its keys in the job's `[writer]`, beside the host's own such as `url` and `mode`.
    type Settings: Settings;

    /// Checks that each input column can go into the table's column at the same position.
    fn open(settings: Self::Settings, context: &Context, input: &Schema, table: &Table) -> Result<Self>;

    /// The schema of the fitted batches: one field for each column, none of them nested.
    fn output(&self) -> Schema;

    /// Fits one batch.
    fn fit(&mut self, batch: Batch) -> Result<Fitted>;

    /// Called when the task has gone well. An error still fails it.
    fn close(self) -> Result<()> {
        Ok(())
    }
}

/// The table that rows go into.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Table {
    /// Its name.
    pub name: String,
    /// `mysql` or `mariadb`.
    pub database: String,
    /// One for each input column, in the same order.
    pub columns: Vec<TargetColumn>,
}

impl Table {
    /// A table, for a plugin's own tests.
    pub fn new(name: impl Into<String>, database: impl Into<String>, columns: Vec<TargetColumn>) -> Self {
        Self { name: name.into(), database: database.into(), columns }
    }
}

/// A column of the table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TargetColumn {
    /// Its name.
    pub name: String,
    /// As the database spells it: `decimal(19,4)`, `int unsigned`, `enum('a','b')`.
    pub sql_type: String,
    /// Whether it takes NULL.
    pub nullable: bool,
    /// From MySQL, for a column that has one: `character-set`.
    pub properties: Properties,
}

impl TargetColumn {
    /// A nullable column, for a plugin's own tests.
    pub fn new(name: impl Into<String>, sql_type: impl Into<String>) -> Self {
        Self { name: name.into(), sql_type: sql_type.into(), nullable: true, properties: Vec::new() }
    }

    /// The value of one of its properties.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// A batch that the table holds exactly.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fitted {
    /// Every input row that was not rejected, in order.
    pub batch: Batch,
    /// The input rows that do not fit.
    pub rejects: Vec<Reject>,
    /// How many values in the batch were rounded to fit.
    pub rounded: u64,
}

impl From<Batch> for Fitted {
    fn from(batch: Batch) -> Self {
        Self { batch, rejects: Vec::new(), rounded: 0 }
    }
}
