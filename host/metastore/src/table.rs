use crate::client::{Client, PAGE, request, response};
use crate::error::{CallError, Error, Result};
use crate::storage::{Column, Interner, Parameters, Storage};
use crate::thrift::Struct;

/// The `ClientCapability` without which Hive 3 and 4 refuse to describe an insert-only table.
const INSERT_ONLY_TABLES: i32 = 2;
/// What we can read, so that Hive 4's metadata transformer describes such tables as they are.
const PROCESSOR_CAPABILITIES: [&str; 5] =
    ["EXTREAD", "HIVEFULLACIDREAD", "HIVEMANAGEDINSERTREAD", "HIVEBUCKET2", "ACCEPTS_UNMODIFIED_METADATA"];
/// Our name in the metastore's log and in SHOW LOCKS.
pub(crate) const AGENT: &str = "rowferry";

/// A table or view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// The database's name, in the metastore's spelling.
    pub database: String,
    /// The table's name, in the metastore's spelling.
    pub name: String,
    /// What it is.
    pub kind: TableKind,
    /// The partition columns, outermost first.
    pub partition_columns: Vec<Column>,
    /// Its `TBLPROPERTIES`.
    pub parameters: Parameters,
    /// Its folder, format and columns.
    pub storage: Storage,
}

/// Hive's table type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableKind {
    /// Hive owns the files.
    Managed,
    /// Somebody else does.
    External,
    /// A query, with no files.
    View,
    /// A query, with its result in files.
    MaterializedView,
    /// Any other, by Hive's name for it.
    Other(String),
}

impl Table {
    /// `database.name`.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.database, self.name)
    }

    /// The columns, without the partition columns.
    pub fn columns(&self) -> &[Column] {
        &self.storage.columns
    }

    /// Whether its files are in `base_*` and `delta_*` folders, and so need a [`Snapshot`](crate::Snapshot).
    pub fn is_transactional(&self) -> bool {
        self.has_parameter("transactional", "true")
    }

    /// Whether it is transactional, but with plain files in those folders.
    pub fn is_insert_only(&self) -> bool {
        self.is_transactional() && self.has_parameter("transactional_properties", "insert_only")
    }

    /// The Java class that keeps the rows elsewhere, as for HBase or Iceberg. The location's files are then not the table.
    pub fn storage_handler(&self) -> Option<&str> {
        self.parameters.get("storage_handler")
    }

    fn has_parameter(&self, key: &str, value: &str) -> bool {
        self.parameters.iter().any(|entry| entry.0.eq_ignore_ascii_case(key) && entry.1.eq_ignore_ascii_case(value))
    }

    /// The arguments by which most calls name a table.
    pub(crate) fn as_arguments(&self) -> Struct {
        Struct::new().with(1, &*self.database).with(2, &*self.name)
    }

    fn read(table: &Struct) -> Result<Self> {
        let mut interner = Interner::default();
        Ok(Self {
            name: table.get(1, "tableName")?,
            database: table.get(2, "dbName")?,
            storage: interner.storage(table.optional(7, "sd")?)?,
            partition_columns: Column::read_all(table.or_default(8, "partitionKeys")?)?,
            parameters: interner.parameters(table.or_default(9, "parameters")?),
            kind: match table.optional(12, "tableType")? {
                Some("MANAGED_TABLE") | None => TableKind::Managed,
                Some("EXTERNAL_TABLE") => TableKind::External,
                Some("VIRTUAL_VIEW") => TableKind::View,
                Some("MATERIALIZED_VIEW") => TableKind::MaterializedView,
                Some(other) => TableKind::Other(other.into()),
            },
        })
    }
}

impl Client {
    /// Describes a table of the default catalog. The names' letter case does not matter.
    pub fn table(&mut self, database: &str, name: &str) -> Result<Table> {
        Table::read(&self.whole_table(database, name)?)
    }

    /// The names of the default catalog's databases.
    pub fn databases(&mut self) -> Result<Vec<String>> {
        self.call("get_all_databases", Struct::new())?.get(0, "the databases' names")
    }

    /// The first of a database's tables that is `wanted`. It may fetch them all.
    pub fn find_table(&mut self, database: &str, mut wanted: impl FnMut(&Table) -> bool) -> Result<Option<Table>> {
        let listing = self.call("get_all_tables", Struct::new().with(1, database))?;
        for page in listing.get::<Vec<&str>>(0, "the tables' names")?.chunks(PAGE) {
            let names = Struct::new().with(1, database).with(2, page.to_vec());
            let capabilities = Struct::new().with(1, vec![INSERT_ONLY_TABLES]);
            let full = names.clone().with(3, capabilities).with(5, PROCESSOR_CAPABILITIES.to_vec()).with(6, AGENT);
            let (result, field) = match self.call("get_table_objects_by_name_req", request(full)) {
                Err(CallError::UnknownCall(_)) => (self.call("get_table_objects_by_name", names)?, 0),
                result => (response(&result?)?.clone(), 1),
            };
            for table in result.get::<Vec<&Struct>>(field, "the tables")? {
                if let Some(table) = Some(Table::read(table)?).filter(&mut wanted) {
                    return Ok(Some(table));
                }
            }
        }
        Ok(None)
    }

    /// With all that the metastore says of it.
    pub(crate) fn whole_table(&mut self, database: &str, name: &str) -> Result<Struct> {
        match self.get_table(database, name) {
            // NoSuchObjectException is the second of get_table's exceptions, and the first of get_database's.
            Err(CallError::Thrown { number: 2, .. }) => {
                match self.call("get_database", Struct::new().with(1, database)) {
                    Err(CallError::Thrown { number: 1, .. }) => Err(Error::NoSuchDatabase(database.into())),
                    _ => Err(Error::NoSuchTable { database: database.into(), table: name.into() }),
                }
            }
            table => Ok(table?),
        }
    }

    /// Hive 4 has only the newer call, and those before 2.3 only the older.
    fn get_table(&mut self, database: &str, name: &str) -> Result<Struct, CallError> {
        let names = Struct::new().with(1, database).with(2, name);
        let capabilities = Struct::new().with(1, vec![INSERT_ONLY_TABLES]);
        let full = names.clone().with(3, capabilities).with(8, PROCESSOR_CAPABILITIES.to_vec()).with(9, AGENT);
        Ok(match self.call("get_table_req", request(full)) {
            Err(CallError::UnknownCall(_)) => response(&self.call("get_table", names)?)?.clone(),
            result => response(&result?)?.get::<&Struct>(1, "table")?.clone(),
        })
    }
}
