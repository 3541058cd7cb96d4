//! Names codex's failures: by their type where app-server gives one, and else by codex's message.

use std::time::{Duration, SystemTime};

use jiff::Zoned;
use jiff::civil::{DateTime, Time};
use seats_core::{Event, Failure, FailureKind, RetryCause};

use super::meanings::{self, ErrorType};
use super::wire::Error;
use crate::codec::Output;
use crate::json;
use crate::provider::{end_of_wait, kind_of_status, retrying_at};

/// In order: the first rows are causes that the later, vaguer ones are wrapped around.
const MESSAGES: &[(&str, FailureKind)] = &[
    ("reason: content_filter", FailureKind::Refusal),
    ("flagged", FailureKind::Refusal),
    // codex drops the code `invalid_prompt`, and passes on only the provider's words.
    ("invalid prompt", FailureKind::Refusal),
    ("invalid_prompt", FailureKind::Refusal),
    ("usage policy", FailureKind::Refusal),
    ("reason: max_output_tokens", FailureKind::MaxTokens),
    ("context window", FailureKind::MaxTokens),
    ("context_length_exceeded", FailureKind::MaxTokens),
    ("idle timeout", FailureKind::Stuck),
    ("quota exceeded", FailureKind::Quota),
    ("usage limit", FailureKind::Quota),
    ("out of credits", FailureKind::Quota),
    ("missing environment variable", FailureKind::NotAuthenticated),
    ("access token could not be refreshed", FailureKind::NotAuthenticated),
    ("rate limit", FailureKind::RateLimited),
];

const OUTAGES: &[&str] = &[
    "high demand",
    "at capacity",
    "stream disconnected",
    "connection failed",
    "waiting for network",
];

/// A final error. One that says nothing else is the provider's own message, passed through.
pub(super) fn name(error: &Error, quota_resets_at: Option<SystemTime>) -> Failure {
    let failure = failure(error, FailureKind::Rejected);
    let is_quota = failure.kind() == FailureKind::Quota;
    retrying_at(failure, quota_resets_at.filter(|_| is_quota))
}

pub(super) fn retry(error: &Error) -> Event {
    let is_upgrade = ["url: ws://", "url: wss://"].iter().any(|url| error.mentions(url));
    retry_event(failure(error, FailureKind::ProviderUnavailable), is_upgrade)
}

/// The screen cuts a long notice short, and with it the address that tells the transports apart.
#[cfg(feature = "tmux")]
pub(super) fn retry_on_screen(notice: String) -> Event {
    let error = Error { message: notice, ..Error::default() };
    let may_be_upgrade = error.mentions("nexpected status") && !error.mentions("url: http");
    retry_event(failure(&error, FailureKind::ProviderUnavailable), may_be_upgrade)
}

/// A refused WebSocket upgrade says nothing of the request, which codex goes on to send by HTTPS.
fn retry_event(failure: Failure, is_upgrade: bool) -> Event {
    let cause = match failure.kind() {
        FailureKind::Stuck => RetryCause::Silence,
        kind if is_upgrade && !kind.is_retryable() => {
            RetryCause::Error(Failure::new(FailureKind::ProviderUnavailable, failure.detail()))
        }
        _ => RetryCause::Error(failure),
    };
    Event::Retry { cause, delay: Duration::ZERO }
}

/// Reports a type of error that is not known. Such an error is named by its status or message.
pub(super) fn check_type(error: &Error, out: &mut Output) {
    if let Some(name) = type_of(error).filter(|name| meanings::error_type(name).is_none()) {
        out.unknown("codexErrorInfo", name);
    }
}

/// The type is a string, or an object's only key.
fn type_of(error: &Error) -> Option<&str> {
    error.codex_error_info.as_deref()?.get().split('"').nth(1)
}

fn failure(error: &Error, otherwise: FailureKind) -> Failure {
    let detail = match error.additional_details.as_deref() {
        Some(cause) if !error.message.contains(cause) => format!("{} ({cause})", error.message),
        _ => error.message.clone(),
    };
    let info = error.codex_error_info.as_deref().map_or("", |info| info.get());
    let text = detail.to_lowercase();
    let status = json::find(info, "httpStatusCode").and_then(|code| code.parse().ok());
    let is_outage = OUTAGES.iter().any(|words| text.contains(words));
    let by_message = MESSAGES.iter().find(|(words, _)| text.contains(words)).map(|(_, kind)| *kind);
    let kind = match (by_type(error), status.or_else(|| status_in(&text)).map(kind_of_status)) {
        (Some(kind), _) => kind,
        // The body of a 400 may say more than its status does.
        (None, Some(FailureKind::Rejected)) => by_message.unwrap_or(FailureKind::Rejected),
        (None, Some(kind)) => kind,
        (None, None) if is_outage => by_message.unwrap_or(FailureKind::ProviderUnavailable),
        (None, None) => by_message.unwrap_or(otherwise),
    };
    retrying_at(Failure::new(kind, &detail), retry_time(&text))
}

fn by_type(error: &Error) -> Option<FailureKind> {
    match meanings::error_type(type_of(error)?)? {
        ErrorType::Named(kind) => Some(kind),
        ErrorType::ByStatusOrMessage => None,
    }
}

fn status_in(text: &str) -> Option<u16> {
    let (_, rest) =
        ["unexpected status ", "last status: "].iter().find_map(|s| text.split_once(s))?;
    rest.get(..3)?.parse().ok()
}

/// Reads `try again in 2s`, `try again at 3:33 am` or `try again at may 18th, 2033 3:33 am`.
fn retry_time(text: &str) -> Option<SystemTime> {
    let (_, rest) = text.split_once("try again ")?;
    if let Some(rest) = rest.strip_prefix("in ") {
        return end_of_wait(rest.split([' ', ')', ',']));
    }
    // codex writes the time in this machine's zone.
    let when = rest.strip_prefix("at ")?.split(['.', ')']).next()?;
    let now = Zoned::now();
    let local = match when.split_once(", ") {
        Some((day, year_and_time)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {year_and_time}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    local.to_zoned(now.time_zone().clone()).ok().map(|time| time.timestamp().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_times_are_read_from_prose() {
        let seconds_away = |text| {
            let time = retry_time(text).unwrap();
            time.duration_since(SystemTime::now()).unwrap().as_secs_f64()
        };
        assert!((3000.0..=3600.0).contains(&seconds_away("please try again in 3600s. visit us")));
        assert!((3000.0..=3600.0).contains(&seconds_away("(try again in 60 minutes.)")));

        let local = |text| Zoned::try_from(retry_time(text).unwrap()).unwrap().datetime();
        let may = jiff::civil::date(2033, 5, 1).at(15, 3, 0, 0);
        assert_eq!(local("try again at may 1st, 2033 3:03 pm."), may);
        assert_eq!(local("try again at 3:03 pm.").time(), may.time());
        assert_eq!(retry_time("try again later."), None);
    }
}
