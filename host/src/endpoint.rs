//! A server's base URL and the credential that goes with it.

use std::fmt;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;

use crate::Error;

/// A server's base URL and its `Authorization` header. Printing one shows only the URL.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    base: String,
    loopback: bool,
    authorization: Option<String>,
}

impl Endpoint {
    /// Reads an `http` or `https` base URL, which may have a path.
    pub fn new(url: &str) -> Result<Self, Error> {
        Self::parse("URL", url)
    }

    /// Refuses plain http to another host, unless `insecure`.
    pub(crate) fn guarded(setting: &str, url: &str, insecure: bool) -> Result<Self, Error> {
        let endpoint = Self::parse(setting, url)?;
        if endpoint.is_exposed() && !insecure {
            let fault = format!("{endpoint} is on another host; use https, or pass --insecure");
            return Err(Error::setting(setting, fault));
        }
        Ok(endpoint)
    }

    /// The value is never echoed: a mistyped URL may hold a password.
    fn parse(setting: &str, url: &str) -> Result<Self, Error> {
        let malformed = || Error::setting(setting, "expected a URL such as http://127.0.0.1:PORT");
        let uri: Uri = url.trim().parse().map_err(|_| malformed())?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (uri.scheme_str(), uri.authority())
        else {
            return Err(malformed());
        };
        if authority.as_str().contains('@') || uri.query().is_some() {
            let fault =
                "give the URL without credentials or a query; credentials come from variables";
            return Err(Error::setting(setting, fault));
        }
        let host = authority.host();
        if host.is_empty() || (authority.as_str() != host && authority.port_u16().is_none()) {
            return Err(malformed());
        }
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        Ok(Self {
            base: format!("{scheme}://{authority}{}", uri.path().trim_end_matches('/')),
            loopback: host.eq_ignore_ascii_case("localhost")
                || address.is_ok_and(|ip| ip.is_loopback()),
            authorization: None,
        })
    }

    /// Sends `token` as a bearer token.
    pub fn with_token(self, token: &str) -> Self {
        Self { authorization: Some(format!("Bearer {token}")), ..self }
    }

    /// Sends this user name and password, as HTTP basic authentication.
    pub fn with_password(self, username: &str, password: &str) -> Self {
        let credential = BASE64_STANDARD.encode(format!("{username}:{password}"));
        Self { authorization: Some(format!("Basic {credential}")), ..self }
    }

    /// The URL of `path`, which starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    /// The `ws` or `wss` URL of `path`.
    pub fn socket_url(&self, path: &str) -> String {
        self.url(path).replacen("http", "ws", 1)
    }

    /// The value of the `Authorization` header, if there is a credential.
    pub fn authorization(&self) -> Option<&str> {
        self.authorization.as_deref()
    }

    /// Whether the URL is `https`.
    pub fn uses_tls(&self) -> bool {
        self.base.starts_with("https:")
    }

    fn is_exposed(&self) -> bool {
        !self.loopback && !self.uses_tls()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.base)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_path_is_kept_and_a_trailing_slash_is_not() {
        let endpoint = Endpoint::new("https://relay.example/aep/").unwrap();
        assert_eq!(endpoint.socket_url("/socket"), "wss://relay.example/aep/socket");
    }

    #[test]
    fn only_plain_http_to_another_host_is_exposed() {
        let exposed = |url| Endpoint::new(url).unwrap().is_exposed();
        assert!(exposed("http://relay.example"));
        assert!(exposed("http://localhost.example"));
        assert!(!exposed("https://relay.example"));
        assert!(!exposed("http://[::1]:8787"));
        assert!(!exposed("http://LOCALHOST:8787"));
    }

    #[test]
    fn a_bad_url_is_refused_without_being_echoed() {
        for url in
            ["http://me:hunter2@host", "hunter2:4096", "ftp://hunter2", "http://host:hunter2"]
        {
            let message = Endpoint::new(url).unwrap_err().to_string();
            assert!(!message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn printing_hides_the_credential() {
        let endpoint = Endpoint::new("http://127.0.0.1:1").unwrap().with_token("hunter2");
        assert_eq!(format!("{endpoint:?}"), "http://127.0.0.1:1");
    }
}
