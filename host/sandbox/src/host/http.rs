//! A plugin's requests to the hosts that it was granted.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use ureq::Error::{BadUri, BodyExceedsLimit, Http, Io};
use ureq::tls::TlsConfig;
use ureq::{Agent, http};
use url::Url;

use super::imports::{HostResult, fatal_error};
use super::state::State;
use crate::bindings::{http as wire, types};

/// These could send the request to another site at that address, or pass a second one off as the body.
const HOSTS_OWN_HEADERS: [&str; 5] = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];

/// A redirect or a proxy would lead to a host that the job has not named.
static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let config = Agent::config_builder().tls_config(tls_config()).max_redirects(0).proxy(None);
    config.http_status_as_error(false).user_agent(concat!("rowferry/", env!("CARGO_PKG_VERSION"))).build().into()
});

/// With the database clients' provider, so that the binary has one and needs no more than a C compiler to build.
pub fn tls_config() -> TlsConfig {
    #[allow(deprecated)]
    TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider())).build()
}

impl wire::Host for State {
    fn send(&mut self, request: wire::Request) -> HostResult<wire::Response> {
        let url = match Url::parse(&request.url) {
            Ok(url) => url,
            Err(cause) => return Ok(Err(fatal_error(format_args!("a request's URL is not valid: {cause}")))),
        };
        self.grants.check_host(&url)?;
        self.run.cancel.check()?;
        let is_the_hosts = |name: &str| HOSTS_OWN_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name));
        if let Some((name, _)) = request.headers.iter().find(|(name, _)| is_the_hosts(name)) {
            return Ok(Err(fatal_error(format_args!("a request may not set the header {name}"))));
        }
        let started = Instant::now();
        let response = self.exchange(&url, request);
        self.waited += started.elapsed();
        // The rest of the URL may hold a secret.
        let host = url.origin().ascii_serialization();
        Ok(response.map_err(|cause| match cause {
            BodyExceedsLimit(_) => {
                fatal_error(format!("the answer of {host} is too large; raise settings.plugin_output"))
            }
            Http(_) | BadUri(_) => fatal_error(format!("a request to {host} is not valid HTTP")),
            // What TLS refuses, such as a certificate, no second try will mend.
            Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => fatal_error(format!("{host}: {cause}")),
            _ => types::Error { kind: types::ErrorKind::Retryable, ..fatal_error(format!("{host}: {cause}")) },
        }))
    }
}

impl State {
    fn exchange(&self, url: &Url, request: wire::Request) -> Result<wire::Response, ureq::Error> {
        let head = http::Request::builder().method(request.method.as_str()).uri(url.as_str());
        let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        let limit = Some(self.grants.http_timeout().0);
        let mut response = match request.body.is_empty() {
            true => AGENT.run(AGENT.configure_request(head.body(())?).timeout_global(limit).build()),
            false => AGENT.run(AGENT.configure_request(head.body(request.body)?).timeout_global(limit).build()),
        }?;
        let header = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        Ok(wire::Response {
            status: response.status().as_u16(),
            headers: response.headers().iter().map(header).collect(),
            body: response.body_mut().with_config().limit(self.run.settings.plugin_output.0 as u64).read_to_vec()?,
        })
    }
}
