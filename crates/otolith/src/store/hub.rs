//! The two requests that a download needs: what is this file, and give me its bytes.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{CONTROLS, utf8_percent_encode};
use ureq::http::{Method, Request, Response, StatusCode, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::Error;
use super::name::RepoId;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Generous, because a mirror may fetch a whole file before it sends the first byte.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 10;

/// A client for one repository.
pub(super) struct Hub<'a> {
    agent: Agent,
    endpoint: &'a str,
    token: Option<&'a str>,
    repo: &'a RepoId,
}

/// One file of one revision.
pub(super) struct RemoteFile {
    pub name: String,
    pub commit: String,
    /// In hexadecimal: the SHA-256 of a large file, or Git's SHA-1 of a small one.
    pub hash: String,
    pub size: u64,
    pub url: String,
}

impl<'a> Hub<'a> {
    pub fn new(endpoint: &'a str, token: Option<&'a str>, repo: &'a RepoId) -> Self {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds everywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider)
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .user_agent(concat!("otolith/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .build();
        Self { agent: config.into(), endpoint: endpoint.trim_end_matches('/'), token, repo }
    }

    /// Looks a file up; `None` if the revision does not have it.
    pub fn describe(&self, revision: &str, name: &str) -> Result<Option<RemoteFile>, Error> {
        let url = self.url(revision, name);
        let responses = self.send(Method::HEAD, &url, 0)?;
        let last = &responses[responses.len() - 1];
        if last.status() == StatusCode::NOT_FOUND && text(last, "x-error-code") != Some("RepoNotFound") {
            return Ok(None);
        }
        if !last.status().is_redirection() {
            self.check_status(&url, last)?;
        }
        let first = |name| responses.iter().find_map(|response| text(response, name));
        let commit = first("x-repo-commit").filter(|commit| is_hash(commit));
        let hash = first("x-linked-etag")
            .or(text(last, "etag"))
            .map(|etag| etag.trim_start_matches("W/").trim_matches('"'))
            .filter(|hash| is_hash(hash));
        let size = first("x-linked-size").or(text(last, "content-length")).and_then(|size| size.parse().ok());
        let (Some(commit), Some(hash), Some(size)) = (commit, hash, size) else {
            return Err(network(
                &url,
                "the answer is not that of a Hugging Face hub (is HF_ENDPOINT right?)",
            ));
        };
        let url = self.url(commit, name);
        Ok(Some(RemoteFile { name: name.into(), commit: commit.into(), hash: hash.into(), size, url }))
    }

    /// Asks for a file from `offset` on. Returns where the bytes really start, as servers may ignore that.
    pub fn open(&self, file: &RemoteFile, offset: u64) -> Result<(u64, impl Read + use<>), Error> {
        let mut responses = self.send(Method::GET, &file.url, offset)?;
        let response = responses.swap_remove(responses.len() - 1);
        self.check_status(&file.url, &response)?;
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
        Ok((start, response.into_body().into_reader()))
    }

    fn url(&self, revision: &str, name: &str) -> String {
        // A few voices have accents in their names.
        let name = utf8_percent_encode(name, CONTROLS);
        format!("{}/{}/resolve/{revision}/{name}", self.endpoint, self.repo.as_str())
    }

    /// Follows redirects, and returns every response on the way: at least one.
    fn send(&self, method: Method, url: &str, offset: u64) -> Result<Vec<Response<Body>>, Error> {
        let mut responses = Vec::new();
        let mut target = url.to_owned();
        while responses.len() <= MAX_REDIRECTS {
            let mut request = Request::builder().method(&method).uri(&target);
            request = request.header(header::ACCEPT_ENCODING, "identity");
            if let Some(token) = self.token.filter(|_| origin(&target) == origin(self.endpoint)) {
                request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
            }
            if offset > 0 {
                request = request.header(header::RANGE, format!("bytes={offset}-"));
            }
            let request = request.body(()).map_err(|error| network(url, error))?;
            let response = self.agent.run(request).map_err(|error| network(url, error))?;

            // The hub describes a large file in the redirect to its storage host.
            let described = method == Method::HEAD && text(&response, "x-linked-size").is_some();
            let next = text(&response, "location")
                .filter(|_| response.status().is_redirection() && !described)
                .map(|location| follow(&target, location));
            responses.push(response);
            match next {
                Some(next) => target = next,
                None => return Ok(responses),
            }
        }
        Err(network(url, "too many redirects"))
    }

    fn check_status(&self, url: &str, response: &Response<Body>) -> Result<(), Error> {
        match response.status().as_u16() {
            200..300 => Ok(()),
            status @ (401 | 403 | 404) => Err(Error::Unavailable {
                model: self.repo.as_str().into(),
                endpoint: self.endpoint.into(),
                status,
            }),
            _ => Err(network(url, format!("HTTP {}", response.status()))),
        }
    }
}

pub(super) fn network(url: &str, reason: impl ToString) -> Error {
    Error::Network { url: url.into(), reason: reason.to_string() }
}

fn text<'r>(response: &'r Response<Body>, header: &str) -> Option<&'r str> {
    response.headers().get(header)?.to_str().ok()
}

/// Hashes become file names, so nothing else may pass for one.
fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The scheme, host and port of `url`.
fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    Some(format!("{}://{}", uri.scheme()?, uri.authority()?))
}

/// The URL that a redirect from `url` to `location` leads to.
fn follow(url: &str, location: &str) -> String {
    let base = if location.starts_with("//") {
        url.split_inclusive(':').next().map(String::from)
    } else if location.starts_with('/') {
        origin(url)
    } else {
        None
    };
    base.unwrap_or_default() + location
}
