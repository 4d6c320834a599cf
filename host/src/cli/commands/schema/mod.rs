//! `rowferry schema`: every key of a job, from the types that read them.
//!
//! `job_keys` says which `group`s of keys each `plugin` takes. They are written out as `json_schema` for editors,
//! and as the `reference` page.

mod group;
mod job_keys;
mod json_schema;
mod reference;

use std::path::PathBuf;

use clap::Args;
use rowferry_core::{Result, error};

use crate::cli::console::print;
pub use group::Group;
use job_keys::JobKeys;
pub use job_keys::host_groups;
pub use reference::kind_of_value;

#[derive(Args)]
pub struct Arguments {
    /// Writes it there as job.schema.json, with the same keys for people in reference.md, replacing both
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
}

pub fn schema(arguments: &Arguments) -> Result<()> {
    let job = JobKeys::gather()?;
    let schema = format!("{:#}\n", json_schema::schema(&job));
    let Some(folder) = &arguments.into else { return print(&schema) };
    for (name, text) in [("job.schema.json", schema), ("reference.md", reference::page(&job))] {
        let path = folder.join(name);
        std::fs::write(&path, text).map_err(|cause| error!("cannot write {}: {cause}", path.display()))?;
    }
    Ok(())
}
