//! A job that has been checked against its source and its target. `check` prints it; `run` runs it.

pub mod check_data;
pub mod export;
pub mod fitting;
pub mod routing;
pub mod table;

use rowferry_core::connector::{OpenRegistry, PinnedSource, Purpose, Target};
use rowferry_core::{CancelToken, Job, Metrics, Result};

use export::ExportPlan;
use table::TablePlan;

pub enum JobPlan {
    Table(Box<TablePlan>),
    Export(Box<ExportPlan>),
}

impl JobPlan {
    /// Writes no row.
    pub fn new(
        job: &Job,
        registry: OpenRegistry<'_>,
        purpose: Purpose,
        pinned: PinnedSource<'_>,
        metrics: &Metrics,
        cancel: &CancelToken,
    ) -> Result<Self> {
        let (section, registry) = (job.writer()?, registry(job, cancel)?);
        metrics.plugins.get_or_init(|| registry.usages());
        Ok(match registry.target(job, section)? {
            Target::Table(target) => {
                Self::Table(TablePlan::new(job, registry, target, purpose, pinned, cancel)?.into())
            }
            Target::Export(target) => Self::Export(ExportPlan::new(job, registry, target, purpose, cancel)?.into()),
        })
    }

    /// Labelled lines.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Table(plan) => plan.describe(),
            Self::Export(export) => export.describe(),
        }
    }
}
