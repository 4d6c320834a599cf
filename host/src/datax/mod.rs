//! DataX job files, translated into our own sections so that nothing else knows of DataX.
//!
//! ```text
//! text ─► parse ─► translate ─┬─► a `Job`, whose errors name the DataX file's lines
//!                             └─► TOML
//! ```
//!
//! DataX's ways with values are not here: they are the `datax` transformer's, and the `mysql` writer's
//! with `conversions = "datax"`.

mod dry_run;
mod parse;
mod to_toml;
mod translate;
mod unset;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use rowferry_core::job::{Counting, Variables};
use rowferry_core::{Job, Result, Settings};

pub use parse::diagnostics::Severity;
pub use parse::text::{has_json_name, is_datax, read_job, read_job_from};
pub use parse::variables::Values;
use parse::{diagnostics::Diagnostics, json, param::Param, variables::Unset};
pub use translate::files::wildcards::files_below;
use translate::{Translation, settings};

/// A job file's text.
pub struct JobFile<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub values: &'a Values,
}

impl JobFile<'_> {
    /// The job, and whether it asks only to be checked.
    pub fn load(&self) -> Result<(Job, bool)> {
        let (diagnostics, settings) = (Diagnostics::new(self.path), self.site_settings()?);
        let translation = self.translate(Unset::StaysText, &settings, &diagnostics)?;
        diagnostics.check()?;
        let is_dry_run = translation.is_dry_run;
        Ok((self.job(translation, settings, &diagnostics.file)?, is_dry_run))
    }

    fn job(&self, translation: Translation, mut settings: Settings, file: &str) -> Result<Job> {
        let Translation { reader, transformer, writer, .. } = translation;
        // As in DataX, relative paths start at the working directory.
        let folder = PathBuf::new();
        // Only a job with no `errorLimit` takes DataX's default.
        if translation.settings.has("max_rejects") {
            settings.count_rejects = Counting::Early;
        }
        settings.apply(&translation.settings.build(file, "the settings"), &folder)?;
        Ok(Job {
            name: self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            text_digest: rowferry_core::checkpoint::fingerprint(self.text),
            folder,
            reader: reader.build(file, "the reader"),
            transformers: Vec::from_iter(transformer.map(|builder| builder.build(file, "the transformer"))),
            writer: Ok(writer.build(file, "the writer")),
            settings,
        })
    }

    /// The same job as TOML, with the variables that have no value kept.
    pub fn convert(&self) -> Result<String> {
        let (diagnostics, site) = (Diagnostics::new(self.path), self.site_settings()?);
        let mut translation = self.translate(Unset::IsKept, &site, &diagnostics)?;
        diagnostics.check()?;
        settings::state_defaults(&mut translation.settings, &site);
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        Ok(to_toml::write(&name, translation, diagnostics.of(Severity::Note).into_iter().map(|(_, note)| note)))
    }

    /// Whether it will run, as far as its file tells: its most severe diagnostics. An error is a refusal too.
    pub fn check(&self) -> Result<(Severity, Vec<(usize, String)>)> {
        let (diagnostics, site) = (Diagnostics::new(self.path), self.site_settings()?);
        let translation = self.translate(Unset::IsKept, &site, &diagnostics)?;
        let obstacle = [Severity::Refusal, Severity::Unresolved].into_iter().find(|&it| !diagnostics.of(it).is_empty());
        if obstacle.is_none() {
            dry_run::open_plugins(&self.job(dry_run::without_variables(translation), site, &diagnostics.file)?)?;
        }
        let severity = obstacle.unwrap_or(Severity::Warning);
        Ok((severity, diagnostics.of(severity)))
    }

    /// The site file's, over DataX's defaults.
    fn site_settings(&self) -> Result<Settings> {
        let mut settings = settings::defaults();
        settings.apply_site(&Variables::new(self.values.clone()))?;
        Ok(settings)
    }

    fn translate(&self, unset: Unset, site: &Settings, diagnostics: &Diagnostics) -> Result<Translation> {
        let (root, without_value) = json::parse(&diagnostics.file, self.text, self.values, unset)?;
        let translation = Translation::new(Param::root(&root, diagnostics), self.values, unset, site);
        if unset == Unset::StaysText {
            unset::check(&without_value, &translation, diagnostics);
        }
        Ok(translation)
    }
}
