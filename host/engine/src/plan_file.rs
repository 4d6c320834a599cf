//! The file that `plan` writes and workers read. It holds nothing of the job but a digest, and so no password.

use std::io::{BufReader, Write};
use std::path::Path;

use rowferry_columns::Schema;
use rowferry_core::checkpoint::Memo;
use rowferry_core::connector::manifest::Roster;
use rowferry_core::connector::source::Earlier;
use rowferry_core::error::{Result, error};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::Plan;

/// Fields are only ever added to it.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Frozen {
    version: u32,
    #[serde(rename = "run")]
    pub(crate) memo: Memo,
    /// After the transformers, in Hive's spelling.
    columns: Vec<String>,
    /// If the source tells.
    pub(crate) rows: Option<u64>,
    splits: Vec<Split>,
    files: Option<Roster>,
}

#[derive(Serialize, Deserialize)]
struct Split {
    source: String,
    /// At most so many, if the source tells.
    rows: Option<u64>,
}

impl Plan {
    pub(crate) fn freeze(&self, memo: Memo) -> Frozen {
        let feed = &self.feed;
        let split = |(split, size): (u32, &rowferry_core::connector::source::SplitSize)| Split {
            source: feed.source.locate_split(split),
            rows: size.rows,
        };
        Frozen {
            version: FORMAT_VERSION,
            memo: Memo { snapshot: feed.snapshot(), ..memo },
            columns: feed.schema().iter().map(ToString::to_string).collect(),
            rows: feed.rows_expected(),
            splits: (0..).zip(&feed.splits).map(split).collect(),
            files: feed.source.roster().cloned(),
        }
    }
}

impl Frozen {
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
        &self.memo.id
    }

    pub fn split_count(&self) -> usize {
        self.splits.len()
    }

    pub(crate) fn source(&self) -> Earlier<'_> {
        Earlier { snapshot: self.memo.snapshot.as_ref(), roster: self.files.as_ref() }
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
        if self.memo.job == identity {
            return Ok(());
        }
        Err(error!("the plan was made for another job; give the job and the variables that `rowferry plan` had"))
    }
}
