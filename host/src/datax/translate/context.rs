//! What the translations of a job's parts tell each other.

use std::collections::HashSet;

use rowferry_columns::Zone;

use super::builder::SectionBuilder;

/// A server's address, and `database.table`.
pub type TableId = (String, String);

#[derive(Default)]
pub struct Context {
    /// From `-D`.
    pub hadoop_user: Option<String>,
    /// Whether the job is converted, to run later.
    pub keeps_variables: bool,
    /// None if a kept variable holds it.
    pub zone: Option<Zone>,
    /// DataX's count, or a variable that holds it.
    pub channels: Option<serde_json::Value>,
    pub formats: SectionBuilder,
    /// The `datax` transformer, which the reader, the steps and the writer each give keys to.
    pub transformer: SectionBuilder,
    /// How many columns the writer lists, if it does.
    pub columns_written: Option<usize>,
    /// How many columns the reader gives, if the file tells.
    pub columns_read: Option<usize>,
    /// How many tables or queries it reads, or streams it makes.
    pub parts: Option<usize>,
    /// DataX's values from MySQL differ in their spelling from those that it parses.
    pub reads_mysql: bool,
    /// Whether the reader is a single task in DataX, however many channels there are.
    pub is_one_task: bool,
    pub tables_read: HashSet<TableId>,
    /// Whether the writer may delete what the target has.
    pub deletes: bool,
}

impl Context {
    /// For a section that converts between dates and text.
    pub fn add_formats(&self, section: &mut SectionBuilder) {
        if !self.formats.values.is_empty() {
            section.insert("formats", self.formats.values.clone());
        }
    }
}
