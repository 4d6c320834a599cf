//! Requests to the hosts that the job's `grants` name. One to any other stops the plugin.

use crate::{Error, Properties, Result};

/// A request that has not been sent yet.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Properties,
    pub body: Vec<u8>,
}

/// The server's answer, whatever its status. No redirect is followed.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Response {
    pub status: u16,
    /// With names in lower case.
    pub headers: Properties,
    pub body: Vec<u8>,
}

impl Request {
    /// One with no headers and no body.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.to_owned(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// A failed connection is a retryable error. A native build, for unit tests, has no network.
    pub fn send(self) -> Result<Response> {
        #[cfg(target_family = "wasm")]
        {
            use crate::component::{error_from_wire, host::http};
            let Self { method, url, headers, body } = self;
            let http::Response { status, headers, body } =
                http::send(&http::Request { method, url, headers, body }).map_err(error_from_wire)?;
            Ok(Response { status, headers, body })
        }

        #[cfg(not(target_family = "wasm"))]
        Err(Error::new("only a plugin that runs in rowferry can send a request"))
    }
}

impl Response {
    /// An error unless the status is 2xx, and a retryable one if it is 408, 429 or 5xx.
    pub fn successful(self) -> Result<Self> {
        let error = Error::new(format!("the server answered with status {}", self.status));
        match self.status {
            200..300 => Ok(self),
            408 | 429 | 500.. => Err(error.retryable()),
            _ => Err(error),
        }
    }
}
