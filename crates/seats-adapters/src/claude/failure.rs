//! Names claude's failures. A result's `subtype` says `success` even for these.

use std::time::SystemTime;

use jiff::Timestamp;
use seats_core::{Event, Failure, FailureKind, RetryCause};

use super::halt::Halt;
use super::limits;
use super::meanings::{self, ApiError, Ending};
use super::wire::{RateLimit, System, TurnResult};
use crate::codec::Output;
use crate::json;
use crate::provider::{from_now, from_unix, kind_of_status, milliseconds, retrying_at};

/// What earlier lines of a turn said about the failure that its result will report.
#[derive(Default)]
pub(super) struct FailureHints {
    /// The `error` of the message that claude writes in place of the model's.
    pub(super) error: Option<ApiError>,
    pub(super) rate_limit: Option<RateLimit>,
    pub(super) halt: Halt,
    /// The prompt was a command, and it failed. This is the name if its output suggests no other.
    pub(super) command_failure: Option<FailureKind>,
}

impl FailureHints {
    /// `None` if the turn succeeded.
    pub(super) fn failure_of(
        &self,
        result: &TurnResult<'_>,
        ending: Ending,
        turn_began: bool,
    ) -> Option<Failure> {
        let errors = result.errors.as_ref().map(|errors| errors.join("; "));
        let said = [&result.result, &errors, &result.terminal_reason, &result.subtype];
        let detail = said.into_iter().flatten().map(String::as_str).find(|text| !text.is_empty());
        let detail = detail.unwrap_or("the turn failed");

        let otherwise = match ending {
            Ending::Failed(FailureKind::Blocked) => {
                let reason = result.terminal_reason.as_deref().unwrap_or_default();
                let unexplained = format!("a hook ended the turn ({reason})");
                let reason = self.halt.reason().unwrap_or(&unexplained);
                return Some(Failure::new(FailureKind::Blocked, reason));
            }
            // The result's text may be the model's own.
            Ending::Failed(kind) if !result.is_error && errors.is_none() => {
                let name = result.terminal_reason.as_ref().or(result.subtype.as_ref());
                return Some(self.failure(kind, name.map_or(detail, String::as_str)));
            }
            Ending::Failed(kind) => return Some(self.failure(kind, detail)),
            Ending::Completed | Ending::Interrupted if !result.is_error => {
                let of_command =
                    |kind| self.failure(kind_of(None, None, detail).unwrap_or(kind), detail);
                return self.halt.failure().or(self.command_failure.map(of_command));
            }
            Ending::Error if self.error.is_none() && turn_began => FailureKind::Exited,
            Ending::Error if self.error.is_none() => FailureKind::Setup,
            _ => FailureKind::ProviderUnavailable,
        };
        let kind = match result.api_error.as_deref() {
            _ if result.stop_reason.as_deref() == Some("refusal") => FailureKind::Refusal,
            Some("connection_failed") => FailureKind::ProviderUnavailable,
            // claude files a 403 under authentication, though the credential was accepted.
            Some("request_forbidden") => FailureKind::Rejected,
            Some("request_timeout") => FailureKind::Stuck,
            Some("usage_limit_reached") => FailureKind::Quota,
            _ => kind_of(self.error, result.api_error_status, detail).unwrap_or(otherwise),
        };
        Some(self.failure(kind, detail))
    }

    pub(super) fn retry(&self, notice: &System<'_>, line: &str, out: &mut Output) {
        let delay = notice.retry_delay_ms.and_then(milliseconds).unwrap_or_default();
        let error = json::text(notice.error);
        // A header timeout and a refused connection both come with no status.
        let cause = notice.error_status.map_or(RetryCause::Unstated, |status| {
            let detail = format!("the provider answered {status} ({error})");
            if let Some(limit) = &notice.usage_limit {
                let spent = Failure::new(FailureKind::Quota, detail);
                return RetryCause::Error(retrying_at(spent, unix_time(limit.resets_at)));
            }
            let error = notice.error.map(|_| read_error(&error, line, out));
            let kind = kind_of(error, Some(status), "").unwrap_or(kind_of_status(status));
            let failure = self.failure(kind, &detail);
            let is_told_to_wait = failure.kind() == FailureKind::RateLimited;
            RetryCause::Error(retrying_at(failure, from_now(delay).filter(|_| is_told_to_wait)))
        });
        out.emit(Event::Retry { cause, delay });
    }

    /// A subscription's usage limit arrives as a 429, after an event that says when it resets.
    fn failure(&self, kind: FailureKind, detail: &str) -> Failure {
        match self.rate_limit.as_ref().filter(|limit| limit.is_spent()) {
            Some(limit) if matches!(kind, FailureKind::RateLimited | FailureKind::Quota) => {
                retrying_at(worded(FailureKind::Quota, detail), unix_time(limit.resets_at))
            }
            _ => worded(kind, detail),
        }
    }
}

impl RateLimit {
    /// While paid overage carries the requests, the plan's own limit still reads `rejected`.
    fn is_spent(&self) -> bool {
        let has_overage = self.is_using_overage == Some(true)
            || matches!(self.overage_status.as_deref(), Some("allowed" | "allowed_warning"));
        self.status == "rejected" && !has_overage
    }
}

/// Auto mode's review ended the turn, or refused calls that it could not check.
pub(super) fn stopped_by_review(result: &TurnResult<'_>) -> Option<Failure> {
    let denials = result.permission_denials.iter().flatten();
    let unchecked = denials.filter_map(|denial| denial.auto_mode_unchecked.as_deref()).next_back();
    let kind = match unchecked.filter(|_| result.is_error) {
        Some("no_verdict") => FailureKind::ProviderUnavailable,
        None if result.stopped_by_permission_check != Some(true) => return None,
        _ => FailureKind::Blocked,
    };
    let errors = result.errors.iter().flatten();
    let reason = errors.map(String::as_str).find(|error| !error.starts_with("[ede_diagnostic]"));
    Some(Failure::new(kind, reason.unwrap_or("claude's permission check stopped the turn")))
}

/// How a result says that the turn ended. A name that is not known is reported, and decides nothing.
pub(super) fn ending_of(result: &TurnResult<'_>, line: &str, out: &mut Output) -> Ending {
    let mut read = |field: &str, name: Option<&str>, meaning: fn(&str) -> Option<Ending>| {
        let name = name?;
        let ending = meaning(name);
        if ending.is_none() {
            out.unknown(&format!("result/{field}/{name}"), line);
        }
        ending
    };
    let reason =
        read("terminal_reason", result.terminal_reason.as_deref(), meanings::terminal_reason);
    let subtype = read("subtype", result.subtype.as_deref(), meanings::result_subtype);
    match (reason, subtype) {
        (None | Some(Ending::Completed), Some(ending)) | (Some(ending), _) => ending,
        (None, None) if result.is_error => Ending::Error,
        (None, None) => Ending::Completed,
    }
}

pub(super) fn read_error(name: &str, line: &str, out: &mut Output) -> ApiError {
    meanings::api_error(name).unwrap_or_else(|| {
        out.unknown(&format!("error/{name}"), line);
        ApiError::Unnamed
    })
}

/// Names a failed request from its error, its status and the message that claude shows for it.
pub(super) fn kind_of(
    error: Option<ApiError>,
    status: Option<u16>,
    message: &str,
) -> Option<FailureKind> {
    let stated = || message.split_once("API Error: ")?.1.get(..3)?.parse().ok();
    Some(match (error, status.or_else(stated)) {
        _ if limits::is_spent(message) => FailureKind::Quota,
        _ if message.starts_with("Prompt is too long") => FailureKind::MaxTokens,
        (Some(ApiError::Named(kind)), _) => kind,
        _ if message.contains("Please run /login") => FailureKind::NotAuthenticated,
        (_, status) => kind_of_status(status?),
    })
}

/// A failure, with the time at which its message says that a limit ends.
pub(super) fn worded(kind: FailureKind, message: &str) -> Failure {
    let is_limit = kind == FailureKind::Quota;
    let reset = is_limit.then(|| limits::reset_time(message, Timestamp::now())).flatten();
    retrying_at(Failure::new(kind, message), reset)
}

fn unix_time(seconds: Option<f64>) -> Option<SystemTime> {
    from_unix(seconds? as u64)
}
