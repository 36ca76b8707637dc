//! The addresses of the services that the config names.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::access::is_loopback;
use crate::text_setting::text_setting;

/// The address of a service that is sent credentials: https, or http on loopback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceUrl(String);

impl ServiceUrl {
    /// Takes the address unchecked. This is for a default that the code itself spells.
    pub fn of_static(url: &'static str) -> Self {
        Self(url.into())
    }

    /// Without `path` at its end. The services' guides give their address with the API's own path,
    /// which each call then adds a second time.
    pub fn without_suffix(&self, path: &str) -> Self {
        Self(self.0.strip_suffix(path).unwrap_or(&self.0).into())
    }
}

impl FromStr for ServiceUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|_| "must be a URL such as https://example.com")?;
        let is_private = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url));
        if !is_private {
            return Err("must be https, or http on loopback".into());
        }
        // Messages show the address, so it must have no part that can hold a credential.
        let has_login = !url.username().is_empty() || url.password().is_some();
        if has_login || url.query().is_some() || url.fragment().is_some() {
            return Err("must have no user, password, query or fragment".into());
        }
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

impl fmt::Display for ServiceUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

text_setting!(ServiceUrl, "rollcall-url");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for good in [
            "https://example.com/base/",
            "http://127.0.0.1:8080",
            "http://localhost",
            "http://[::1]:1",
        ] {
            assert!(good.parse::<ServiceUrl>().is_ok(), "{good}");
        }
        for bad in [
            "http://example.com",
            "example.com",
            "https://u:p@example.com",
            "https://example.com?a=b",
        ] {
            assert!(bad.parse::<ServiceUrl>().is_err(), "{bad}");
        }
    }
}
