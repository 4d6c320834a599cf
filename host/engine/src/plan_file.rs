//! The file that `plan` writes and workers read. It holds nothing of the job but a digest, and so no password.

use std::io::{BufReader, Write};
use std::path::Path;

use rowferry_columns::Schema;
use rowferry_core::checkpoint::RunHeader;
use rowferry_core::connector::{FileManifest, PinnedSource, SplitSize};
use rowferry_core::{Result, error};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::table::TablePlan;

/// Fields are only ever added to it.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct PlanFile {
    version: u32,
    #[serde(rename = "run")]
    pub(crate) header: RunHeader,
    /// After the transformers, in Hive's spelling.
    columns: Vec<String>,
    /// If the source tells.
    pub(crate) rows: Option<u64>,
    splits: Vec<Split>,
    files: Option<FileManifest>,
}

#[derive(Serialize, Deserialize)]
struct Split {
    source: String,
    /// At most so many, if the source tells.
    rows: Option<u64>,
}

impl TablePlan {
    pub(crate) fn to_plan_file(&self, header: RunHeader) -> PlanFile {
        let input = &self.input;
        let split =
            |(split, size): (u32, &SplitSize)| Split { source: input.source.locate_split(split), rows: size.rows };
        PlanFile {
            version: FORMAT_VERSION,
            header: RunHeader { snapshot: input.snapshot(), ..header },
            columns: input.schema().iter().map(ToString::to_string).collect(),
            rows: input.rows_expected(),
            splits: (0..).zip(&input.splits).map(split).collect(),
            files: input.source.manifest().cloned(),
        }
    }
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        let file =
            std::fs::File::open(path).map_err(|cause| error!("cannot read the plan {}: {cause}", path.display()))?;
        let damaged =
            |cause| error!("{} is no plan of rowferry's ({cause}); `rowferry plan` makes one", path.display());
        let json: Value = serde_json::from_reader(BufReader::new(file)).map_err(damaged)?;
        if json["version"].as_u64() > Some(FORMAT_VERSION.into()) {
            return Err(error!("the plan {} was made by a later rowferry; use that one", path.display()));
        }
        serde_json::from_value(json).map_err(damaged)
    }

    pub fn write(&self, mut out: impl Write) -> std::io::Result<()> {
        out.write_all((serde_json::to_string_pretty(self)? + "\n").as_bytes())
    }

    pub fn run(&self) -> &str {
        &self.header.id
    }

    pub fn split_count(&self) -> usize {
        self.splits.len()
    }

    pub(crate) fn source(&self) -> PinnedSource<'_> {
        PinnedSource { snapshot: self.header.snapshot.as_ref(), manifest: self.files.as_ref() }
    }

    pub(crate) fn schema(&self) -> Result<Schema> {
        self.columns.iter().map(|column| Ok(column.parse()?)).collect()
    }

    /// What each split is likely to cost.
    pub(crate) fn weights(&self) -> Vec<u64> {
        let rows = self.splits.iter().map(|split| split.rows).collect::<Option<_>>();
        rows.unwrap_or_else(|| vec![1; self.splits.len()])
    }

    pub(crate) fn check_job(&self, identity: &str) -> Result<()> {
        let way_out = "give the job and the variables that `rowferry plan` had";
        if self.header.job == identity { Ok(()) } else { Err(error!("the plan was made for another job; {way_out}")) }
    }
}
