//! Who is let in.

use axum::http::header::{AUTHORIZATION, AsHeaderName, HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::Origin;

pub(super) type Refusal = (StatusCode, &'static str);

pub(super) struct Access {
    origins: Vec<Origin>,
    /// A secret each, so that no operator can speak as another.
    operators: Vec<(String, String)>,
}

impl Access {
    pub(super) fn new(origins: Vec<Origin>, names: &[String]) -> Result<Self, getrandom::Error> {
        let operators = names.iter().map(|name| Ok((name.clone(), new_secret()?)));
        Ok(Self { origins, operators: operators.collect::<Result<_, getrandom::Error>>()? })
    }

    /// Each operator's link. A browser keeps the fragment out of requests, and so out of logs.
    pub(super) fn links(&self) -> impl Iterator<Item = (&str, String)> {
        self.operators.iter().flat_map(|(name, secret)| {
            let link = move |origin| (name.as_str(), format!("{origin}/#{name}:{secret}"));
            self.origins.iter().map(link)
        })
    }

    /// Refuses a site that has pointed its own name at this machine.
    pub(super) fn check_host(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match only(headers, HOST) {
            Some(host) if self.origins.iter().any(|origin| origin.has_host(host)) => Ok(()),
            _ => Err((StatusCode::MISDIRECTED_REQUEST, "this host is not listed with --origin")),
        }
    }

    /// The operator who sent a request.
    pub(super) fn admit(&self, headers: &HeaderMap) -> Result<&str, Refusal> {
        let origin = only(headers, ORIGIN).unwrap_or_default();
        if !self.origins.iter().any(|listed| listed.is(origin)) {
            return Err((StatusCode::FORBIDDEN, "this origin is not listed with --origin"));
        }
        let token = only(headers, AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        let (name, shown) = token.and_then(|token| token.split_once(':')).unwrap_or_default();
        match self.operators.iter().find(|(listed, _)| listed == name) {
            Some((name, secret)) if secret.as_bytes().ct_eq(shown.as_bytes()).into() => Ok(name),
            _ => Err((StatusCode::UNAUTHORIZED, "open the whole link that this session printed")),
        }
    }
}

fn new_secret() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

/// A header that is repeated counts as missing.
fn only(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
