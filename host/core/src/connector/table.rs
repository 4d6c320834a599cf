//! A target table, as a table writer plugin is told of it.

#[derive(Debug, Clone, PartialEq)]
pub struct TargetTable {
    pub name: String,
    /// The kind of server.
    pub database: &'static str,
    /// One for each column of the source, in its order.
    pub columns: Vec<TargetColumn>,
}

impl TargetTable {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct TargetColumn {
    pub name: String,
    pub sql_type: String,
    pub nullable: bool,
    pub properties: Vec<(String, String)>,
}
