//! A JSON service behind a base URL and a bearer token.

use http::{HeaderMap, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rollcall_core::document::Fault;
use rollcall_core::names::fingerprint;
use rollcall_core::{Certificates, Problem, Reason, Result, ServiceUrl};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::{CALL_TIMEOUT, CONNECT_TIMEOUT, cause, of_status};
use crate::limits::{self, Buffer, Excess, ParseError, ReplyLimits};
use crate::{Cached, Context, SecretRef, SecretSetting, TlsSettings, tls};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Makes text safe as one path segment or query value.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ServiceConfig {
    /// https, or http on loopback.
    pub url: ServiceUrl,
    /// A bearer token.
    pub token: Option<SecretRef>,
    /// PEM certificates to trust instead of the system's.
    pub ca: Option<SecretRef>,
}

impl ServiceConfig {
    /// See [`ServiceUrl::without_suffix`].
    pub fn without_suffix(&self, path: &str) -> Self {
        Self {
            url: self.url.without_suffix(path),
            ..self.clone()
        }
    }

    /// For a service that cannot be used without a token.
    pub fn require_token(&self) -> Result<(), Fault> {
        match self.token {
            Some(_) => Ok(()),
            None => Err(Fault::new(&["token"], "is required")),
        }
    }
}

// All the keys of a service in the config.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ServiceSettings {
    #[serde(flatten)]
    pub(crate) config: ServiceConfig,
    #[serde(flatten)]
    pub(crate) tls: TlsSettings,
}

impl ServiceSettings {
    /// Checks the rules that a schema cannot state.
    pub fn validate(&self) -> Result<(), Fault> {
        self.tls.validate(self.config.ca.is_some())
    }

    /// As [`Self::validate`], for a service that cannot be used without a token.
    pub fn validate_with_token(&self) -> Result<(), Fault> {
        self.config.require_token()?;
        self.validate()
    }

    /// `api_path` is what each call adds to the URL, and so is taken off the URL's end.
    pub fn client(&self, api_path: &str, context: &Context) -> Service {
        Service::new(&self.config.without_suffix(api_path), context).with_tls(&self.tls)
    }
}

/// A client that follows no redirect and makes no retries.
pub struct Service {
    url: ServiceUrl,
    token: Option<SecretSetting>,
    ca: Option<SecretSetting>,
    /// `None` for a service whose address is not from the config.
    tls: Option<TlsSettings>,
    client: Cached<reqwest::Client>,
}

/// One call to a [`Service`].
#[derive(Clone)]
pub struct Request {
    method: Method,
    path: String,
    /// What messages show in place of `path`.
    shown: Option<&'static str>,
    headers: Vec<(&'static str, String)>,
    body: Option<Vec<u8>>,
}

impl Request {
    /// `path` starts with a slash and may have a query. It appears in messages, so it must hold no
    /// secret.
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            shown: None,
            headers: Vec::new(),
            body: None,
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    /// For a path that holds a secret after all.
    pub fn shown_as(self, path: &'static str) -> Self {
        Self {
            shown: Some(path),
            ..self
        }
    }

    /// Sets a header, in place of any earlier one of that name.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.into()));
        self
    }

    /// Sends `body` as it is.
    pub fn bytes(mut self, body: Vec<u8>) -> Self {
        self.body = Some(body);
        self.header("content-type", "application/octet-stream")
    }

    /// Sends `body` as JSON.
    pub fn json(mut self, body: &Value) -> Self {
        self.body = Some(body.to_string().into_bytes());
        self.header("content-type", "application/json")
    }

    /// The method and the path without its query, for messages.
    fn describe(&self) -> String {
        let without_query = match self.path.split_once('?') {
            Some((path, _)) => path,
            None => &self.path,
        };
        format!("{} {}", self.method, self.shown.unwrap_or(without_query))
    }
}

/// A reply of any status. It has no `Debug`, since a body may hold a credential.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    call: String,
}

impl Reply {
    /// What the status means, if it is no success.
    pub fn problem(&self) -> Problem {
        of_status(&self.call, self.status, &self.headers)
    }

    /// A problem that the body shows, in our own words.
    pub fn refusal(&self, reason: Reason, why: &str) -> Problem {
        reason.because(format!("{}: {why}", self.call))
    }

    /// The reply itself if its status is 2xx, and otherwise its problem.
    pub fn success(self) -> Result<Self> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(self.problem())
        }
    }

    /// The body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.problem());
        }
        let call = &self.call;
        limits::parse(&self.body, &ReplyLimits::SERVICE).map_err(|error| match error {
            ParseError::TooLarge(excess) => ReplyLimits::SERVICE.problem(excess).at(call),
            ParseError::Unexpected => {
                Reason::BadReply.because(format!("{call} answered with an unexpected body"))
            }
        })
    }
}

impl Service {
    /// Reads the token and the CA on first use.
    pub fn new(config: &ServiceConfig, context: &Context) -> Self {
        let setting =
            |reference: &Option<SecretRef>| Some(SecretSetting::new(reference.clone()?, context));
        Self {
            url: config.url.clone(),
            token: setting(&config.token),
            ca: setting(&config.ca),
            tls: None,
            client: Cached::default(),
        }
    }

    pub(crate) fn with_tls(self, tls: &TlsSettings) -> Self {
        Self {
            tls: Some(tls.clone()),
            ..self
        }
    }

    /// Fails only when there is no reply; the caller judges the status.
    pub async fn send(&self, request: Request) -> Result<Reply> {
        let call = request.describe();
        let client = self.client.get(self.connect()).await?;
        let mut builder = client.request(request.method, format!("{}{}", self.url, request.path));
        for (name, value) in request.headers {
            builder = builder.header(name, value);
        }
        if let Some(token) = &self.token {
            builder = builder.bearer_auth(token.token().await?.expose());
        }
        if let Some(body) = request.body {
            builder = builder.body(body);
        }
        let failed = |error: reqwest::Error| {
            let reason = if error.is_timeout() {
                Reason::Timeout
            } else {
                Reason::Unreachable
            };
            reason.because(format!(
                "{call} at {}: {}",
                self.url,
                cause(&error.without_url())
            ))
        };
        let mut response = match builder.send().await {
            Ok(response) => response,
            Err(error) if self.tls.is_some() && tls::is_about_certificate(&error) => {
                // The CA may have been replaced along with the server's certificate.
                if let Some(ca) = &self.ca {
                    ca.forget().await;
                    self.client.forget().await;
                }
                return Err(failed(error).with_remedy(tls::CERTIFICATE_REMEDY));
            }
            Err(error) => return Err(failed(error)),
        };
        let is_success = response.status().is_success();
        let limits = if is_success {
            ReplyLimits::SERVICE
        } else {
            ReplyLimits::REFUSAL
        };
        let body = self.read_body(&mut response, &limits).await;
        let body = match body.map_err(failed)? {
            Ok(body) => body,
            Err(excess) if is_success => return Err(limits.problem(excess).at(call)),
            Err(_) => Vec::new(),
        };
        // The token may have been rotated, so the next call reads it again.
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(token) = &self.token
        {
            token.forget().await;
        }
        Ok(Reply {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body,
            call,
        })
    }

    /// Is the same for all clients that have this URL and token, and shows neither.
    pub(crate) async fn account(&self) -> Result<String> {
        let url = self.url.to_string();
        Ok(match &self.token {
            Some(token) => fingerprint([url.as_str(), token.get().await?.expose()]),
            None => fingerprint([url]),
        })
    }

    async fn read_body(
        &self,
        response: &mut reqwest::Response,
        limits: &ReplyLimits,
    ) -> reqwest::Result<Result<Vec<u8>, Excess>> {
        let server = self.url.to_string();
        let mut buffer = match Buffer::new(&server, limits, response.content_length()) {
            Ok(buffer) => buffer,
            Err(excess) => return Ok(Err(excess)),
        };
        while let Some(chunk) = response.chunk().await? {
            if let Err(excess) = buffer.push(&chunk).await {
                return Ok(Err(excess));
            }
        }
        Ok(Ok(buffer.finish()))
    }

    async fn connect(&self) -> Result<reqwest::Client> {
        let unusable = |why: String| {
            Reason::SettingUnavailable.because(format!("cannot set up TLS for {}: {why}", self.url))
        };
        // A redirect would carry a kubeconfig to an address that nobody configured.
        let mut builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .user_agent(concat!("rollcall/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(CALL_TIMEOUT);
        let ca = match &self.ca {
            Some(ca) => {
                let ca = Certificates::parse(ca.get().await?.expose().as_bytes());
                Some(ca.ok_or_else(|| unusable("`ca` holds no PEM certificate".into()))?)
            }
            None => None,
        };
        let settings = self.tls.as_ref();
        if self.url.to_string().starts_with("http:") {
            // Loopback needs no roots, and its plain text must not go to a proxy.
            builder = builder.tls_certs_only([]).no_proxy();
        } else if settings.is_some_and(TlsSettings::is_insecure) {
            builder = builder.tls_danger_accept_invalid_certs(true);
        } else if let Some(name) = settings.and_then(TlsSettings::server_name) {
            let config = tls::expecting_name(name, ca.as_ref());
            builder = builder
                .tls_backend_preconfigured(config.map_err(|error| unusable(cause(&*error)))?);
        } else if let Some(ca) = &ca {
            let roots = reqwest::Certificate::from_pem_bundle(ca.pem().as_bytes());
            builder = builder.tls_certs_only(roots.map_err(|error| unusable(cause(&error)))?);
        }
        builder.build().map_err(|error| unusable(cause(&error)))
    }
}
