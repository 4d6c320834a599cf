//! A job file at a URL.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::TlsConfig;
use url::Url;

use crate::error::{Result, error};
use crate::job::read_from;

const TIME_LIMIT: Duration = Duration::from_secs(60);

pub fn url(job: &str) -> Option<Url> {
    Url::parse(job).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
}

/// Its name for messages, which lacks the parts that may hold a secret, and its text.
pub fn job(url: &Url) -> Result<(PathBuf, String)> {
    let name = PathBuf::from(url.origin().ascii_serialization() + url.path());
    #[allow(deprecated)]
    let tls =
        TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    // Java takes no proxy from the environment.
    let agent = Agent::from(
        Agent::config_builder().tls_config(tls.build()).proxy(None).timeout_global(Some(TIME_LIMIT)).build(),
    );
    let response = agent.get(url.as_str()).call().map_err(|cause| match cause {
        ureq::Error::BadUri(_) => error!("{} is not a valid URL", name.display()),
        cause => error!("{} cannot be read: {cause}", name.display()),
    })?;
    read_from(Ok(response.into_body().into_reader()), &name).map(|text| (name, text))
}
