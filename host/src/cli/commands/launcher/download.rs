//! A job file at a URL.

use std::path::PathBuf;
use std::time::Duration;

use rowferry_core::{Result, error};
use rowferry_sandbox::tls_config;
use ureq::Agent;
use url::Url;

use crate::datax::read_job_from;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// None for a path. The error does not repeat the URL, which may hold a password.
pub fn url(job: &str) -> Result<Option<Url>> {
    match Url::parse(job) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Some(url)),
        _ if job.starts_with("file://") || !job.contains("://") => Ok(None),
        Ok(_) => Err(error!("the job's URL must start with http://, https:// or file://")),
        Err(cause) => Err(error!("the job's URL is not valid: {cause}")),
    }
}

/// Its name for messages, which lacks the parts that may hold a secret, and its text.
pub fn job(url: &Url) -> Result<(PathBuf, String)> {
    let name = PathBuf::from(url.origin().ascii_serialization() + url.path());
    // Java takes no proxy from the environment.
    let config = Agent::config_builder().tls_config(tls_config()).proxy(None).timeout_global(Some(TIME_LIMIT));
    let response = Agent::from(config.build()).get(url.as_str()).call().map_err(|cause| match cause {
        ureq::Error::BadUri(_) => error!("{} is not a valid URL", name.display()),
        cause => error!("{} cannot be read: {cause}", name.display()),
    })?;
    read_job_from(Ok(response.into_body().into_reader()), &name).map(|text| (name, text))
}
