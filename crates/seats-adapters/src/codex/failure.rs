//! Names codex's failures: by their type where app-server gives one, and else by codex's message.

use std::time::{Duration, SystemTime};

use jiff::Zoned;
use jiff::civil::{DateTime, Time};
use seats_core::{Event, Failure, FailureKind, RetryCause, Window};

use super::wire::Error;
use crate::json;
use crate::provider::{from_now, kind_of_status, retrying_at};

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
    let failure = failure(error, FailureKind::ProviderUnavailable);
    let is_silence = failure.kind() == FailureKind::Stuck;
    let cause = if is_silence { RetryCause::Silence } else { RetryCause::Error(failure) };
    Event::Retry { cause, delay: Duration::ZERO }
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
    let kind = match (by_type(info), status.or_else(|| status_in(&text)).map(kind_of_status)) {
        (Some(kind), _) => kind,
        // The body of a 400 may say more than its status does.
        (None, Some(FailureKind::Rejected)) => by_message.unwrap_or(FailureKind::Rejected),
        (None, Some(kind)) => kind,
        (None, None) if is_outage => by_message.unwrap_or(FailureKind::ProviderUnavailable),
        (None, None) => by_message.unwrap_or(otherwise),
    };
    retrying_at(Failure::new(kind, &detail), retry_time(&text))
}

fn by_type(info: &str) -> Option<FailureKind> {
    Some(match info.trim_matches('"') {
        "contextWindowExceeded" => FailureKind::MaxTokens,
        "sessionBudgetExceeded" => FailureKind::Budget,
        "usageLimitExceeded" => FailureKind::Quota,
        name if name.ends_with("SpendLimitExceeded") => FailureKind::Quota,
        "rateLimitExceeded" => FailureKind::RateLimited,
        "serverOverloaded" | "internalServerError" | "flexUnavailable" => {
            FailureKind::ProviderUnavailable
        }
        "policyCapacityUnavailable" => FailureKind::ProviderUnavailable,
        "cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" => FailureKind::Refusal,
        "tooManyDenials" | "inferenceHookDenied" => FailureKind::Refusal,
        "unauthorized" => FailureKind::NotAuthenticated,
        "modelNotFound" => FailureKind::Rejected,
        "sandboxError" => FailureKind::Setup,
        _ => return None,
    })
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
        let words: Vec<_> = rest.split([' ', ')', ',']).take(2).collect();
        let read = |text: &str| text.trim_end_matches('.').parse::<Window>().ok()?.get();
        return from_now(read(&words.join(" ")).or_else(|| read(words.first()?))?);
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
