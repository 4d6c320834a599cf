//! `plugin test`: whether a plugin keeps the rules that exact and resumed runs rely on.
//!
//! Every answer also passes the checks that a run makes, of its types and its row accounts.

mod file_writers;
mod outcomes;
mod readers;
mod sample_rows;
mod stages;

use std::path::Path;
use std::sync::Arc;

use rowferry_columns::{Batch, Schema};
use rowferry_core::metrics::plugins::Kind;
use rowferry_core::{CancelToken, Job, Result, Section, Settings, ensure, error};
use rowferry_engine::InputPlan;
use rowferry_sandbox::{Interface, Plugin, Sandbox, SystemWriter};

use crate::registry::{self, Connectors};
use outcomes::TestResults;

/// `name` takes the place of the job's plugin of its kind. With no job, it gets no settings and made-up rows.
pub fn run_tests(name: &str, mut job: Option<Job>) -> Result<TestResults> {
    let (defaults, cancel) = (Settings::default(), CancelToken::default());
    let (settings, folder) = job.as_ref().map_or((&defaults, Path::new("")), |job| (&job.settings, &job.folder));
    let sandbox = Sandbox::new(settings, registry::catalog(folder), &cancel)?;
    let zone = settings.zone()?;
    let mut plugin = sandbox.load_alone(name)?;
    let mut results = vec![("describes itself", check_description(&plugin, &sandbox))];
    let (advice, interface) = ("name a job that gives it settings and rows, with --job", plugin.interface());

    let sample = match (&mut job, interface.kind()) {
        (None, Kind::Reader) => return Err(error!("a reader needs something to read; {advice}")),
        (None, _) => sample_rows::rows()?,
        (Some(job), Kind::Reader) => {
            job.reader = job.reader.with_plugin(name);
            results.extend(readers::run_tests(job, &sandbox, &cancel)?);
            return Ok(results);
        }
        (Some(job), Kind::Transformer) => {
            let section = take_own_section(&mut job.transformers, &plugin)?.with_plugin(name);
            plugin = sandbox.load(&section, Kind::Transformer, |_| Vec::new())?;
            first_rows(job, &sandbox, &cancel)?
        }
        (Some(job), Kind::Writer) => {
            plugin = Connectors(sandbox.clone()).writer(&job.writer()?.with_plugin(name))?;
            first_rows(job, &sandbox, &cancel)?
        }
    };
    let checked = match interface {
        // More would write to the system.
        Interface::SystemWriter => SystemWriter::open(&plugin, 0, &sample.0)
            .map(|mut writer| vec![("opens and closes; its writing is not tried", writer.close())]),
        Interface::FileWriter => file_writers::run_tests(&plugin, &sample.0, &sample.1, zone),
        _ => stages::run_tests(&plugin, &sample.0, &sample.1),
    };
    let explain = |cause| if job.is_none() { error!("{cause}; {advice}") } else { plugin.locate(cause) };
    results.extend(checked.map_err(explain)?);
    Ok(results)
}

fn check_description(plugin: &Plugin, sandbox: &Sandbox) -> Result<()> {
    let about = &plugin.about;
    sandbox.catalog.check_name(&about.name)?;
    ensure!(!about.version.is_empty() && !about.summary.is_empty(), "it has no version or no summary");
    Ok(())
}

/// Leaves the transformers before it.
fn take_own_section(sections: &mut Vec<Section>, plugin: &Plugin) -> Result<Section> {
    let stem = |name: &str| Path::new(name).file_stem().map(ToOwned::to_owned);
    let is_its = |section: &Section| {
        section.plugin().is_ok_and(|name| name == plugin.about.name || stem(name) == stem(plugin.name()))
    };
    let position = sections.iter().position(is_its).or((sections.len() == 1).then_some(0));
    let position = position.ok_or_else(|| error!("no [[transformer]] of the job names {}", plugin.about.name))?;
    Ok(sections.split_off(position).swap_remove(0))
}

fn first_rows(job: &Job, sandbox: &Sandbox, cancel: &CancelToken) -> Result<(Schema, Batch)> {
    let input = InputPlan::new(job, Arc::new(Connectors(sandbox.clone())), Default::default(), cancel)?;
    let mut first = None;
    input.preview(1, |batch, _| {
        first = Some(batch.clone()).filter(|batch| batch.rows() > 0);
        Ok(())
    })?;
    Ok((input.schema().clone(), first.ok_or_else(|| error!("the job gives the plugin no rows to be tested on"))?))
}
