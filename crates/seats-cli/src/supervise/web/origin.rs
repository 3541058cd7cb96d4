//! An address at which a browser may have loaded the page.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use axum::http::uri::Authority;

/// A scheme and a host, spelled as a browser sends them.
#[derive(Clone)]
pub(super) struct Origin {
    scheme: &'static str,
    host: String,
}

impl Origin {
    pub(super) fn of(address: SocketAddr) -> Self {
        Self::new("http", &address.to_string())
    }

    fn new(scheme: &'static str, host: &str) -> Self {
        let implied_port = if scheme == "https" { ":443" } else { ":80" };
        Self { scheme, host: host.strip_suffix(implied_port).unwrap_or(host).to_ascii_lowercase() }
    }

    pub(super) fn is(&self, origin: &str) -> bool {
        origin.split_once("://") == Some((self.scheme, &self.host))
    }

    pub(super) fn has_host(&self, host: &str) -> bool {
        self.host.eq_ignore_ascii_case(host)
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "write a scheme and one host, such as http://localhost:9000";
        let (scheme, host) =
            text.strip_suffix('/').unwrap_or(text).split_once("://").ok_or(HINT)?;
        let scheme = ["http", "https"].into_iter().find(|known| *known == scheme).ok_or(HINT)?;
        if host.contains(['*', '@']) || host.parse::<Authority>().is_err() {
            return Err(HINT);
        }
        Ok(Self::new(scheme, host))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)
    }
}
