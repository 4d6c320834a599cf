//! The arguments that name a job and its variables.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::Args;
use rowferry_core::job::Variables;
use rowferry_core::{Job, Result, ensure, error};

use super::console;
use crate::{datax, registry};

#[derive(Args, Clone)]
pub struct JobArguments {
    /// The job's TOML file, or a DataX job's JSON
    pub job: PathBuf,
    /// Sets the job's ${NAME}, ahead of the environment
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub variables: Vec<String>,
    #[arg(hide = true)]
    pub strays: Vec<String>,
}

impl JobArguments {
    pub fn values(&self) -> Result<HashMap<String, String>> {
        // Not left to the parser, whose error would repeat what may be a password.
        ensure!(self.strays.is_empty(), "name one job file, and put -D before each NAME=VALUE");
        let pair = |text: &String| text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned()));
        let values = self.variables.iter().map(pair).collect::<Option<_>>();
        values.ok_or_else(|| error!("each -D must be followed by NAME=VALUE"))
    }

    pub fn refuse_overwriting(&self, output: Option<&PathBuf>, setting: &str) -> Result<()> {
        let real = |path: &PathBuf| path.canonicalize().ok();
        let is_the_job = output.and_then(real).is_some_and(|output| Some(output) == real(&self.job));
        ensure!(!is_the_job, "{setting} would overwrite the job; give it another file");
        Ok(())
    }

    pub fn load(&self) -> Result<Job> {
        self.load_for_running().map(|(job, _)| job)
    }

    /// The job, and whether it asks only to be checked.
    pub fn load_for_running(&self) -> Result<(Job, bool)> {
        let (values, text) = (self.values()?, datax::read_job(&self.job)?);
        if datax::is_datax(&self.job, &text) {
            // Before it is loaded, which may log warnings.
            console::name_job(&self.job.file_stem().unwrap_or_default().to_string_lossy());
            return datax::JobFile { path: &self.job, text: &text, values: &values }.load();
        }
        let variables = Variables::new(values);
        let job = Job::parse(&self.job, &text, &variables, &registry::database_names())?;
        console::name_job(&job.name);
        // Schedulers pass the same variables to every job, so this is no error.
        for name in variables.unused().into_iter().filter(|_| job.writer.is_ok()) {
            tracing::warn!("the job does not use the variable \"{name}\"");
        }
        Ok((job, false))
    }
}
