//! Job files. What a section's keys mean is up to the connector or plugin that reads it.

mod document;
mod mistakes;
mod quoting;
mod section;
mod settings;
mod variables;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Result, error};
use document::Document;
pub use document::{not_utf8, read_bytes, read_text};
pub use section::{Section, keys_of};
pub use settings::{Config as SettingsConfig, Counting, MAX_CHANNELS, Settings};
pub use variables::Variables;

/// Each takes an instance of its plugin for each split that is being read.
const MAX_TRANSFORMERS: usize = 64;

pub struct Job {
    pub name: String,
    /// Of its file, with the variables unfilled.
    pub text_digest: String,
    /// Where relative paths start.
    pub folder: PathBuf,
    pub reader: Section,
    pub transformers: Vec<Section>,
    /// Its error waits until it is needed: a preview needs neither a writer nor its password.
    pub writer: Result<Section>,
    pub settings: Settings,
}

#[derive(Deserialize, JsonSchema)]
pub struct TopLevel {
    /// For logs and the report. Default: the file's stem.
    name: Option<String>,
}

impl Job {
    /// `text` is that of the file at `path`. `databases` are the plugins that take SQL.
    pub fn parse(path: &Path, text: &str, variables: &Variables, databases: &[&str]) -> Result<Self> {
        let mut document = Document::parse(path, text, variables)?;
        document.databases = databases;
        let top: TopLevel = document.top_level(&["name"], &["reader", "transformer", "writer", "settings"])?.read()?;

        let mut settings = Settings::default();
        settings.apply_site(variables)?;
        document.optional("settings")?.iter().try_for_each(|section| settings.apply(section, document.folder()))?;
        let transformers = document.repeated("transformer")?;
        if let Some(excess) = transformers.get(MAX_TRANSFORMERS) {
            return Err(excess.locate(error!(
                "a job may have at most {MAX_TRANSFORMERS} [[transformer]] sections; one map can set many columns"
            )));
        }
        let job = Self {
            name: top.name.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned()),
            text_digest: crate::checkpoint::fingerprint(text),
            folder: document.folder().to_owned(),
            reader: document.required("reader")?,
            transformers,
            writer: document.required("writer"),
            settings,
        };
        // A writer that could not be filled may not have asked for all of its variables.
        if document.optional("writer").is_ok() {
            variables.refuse_misspellings().map_err(|cause| cause.within(path.display()))?;
        }
        Ok(job)
    }

    pub fn writer(&self) -> Result<&Section> {
        self.writer.as_ref().map_err(Clone::clone)
    }
}
