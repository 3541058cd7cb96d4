//! Names claude's failures. Its `subtype` says `success` even for these.

use std::time::Duration;

use seats_core::{Event, Failure, FailureKind, RetryCause};

use super::wire::{RateLimit, System, TurnResult};
use crate::json;
use crate::provider::{from_now, from_unix, kind_of_status, retrying_at};

/// What earlier lines of a turn said about the failure that its result will report.
#[derive(Default)]
pub(super) struct FailureHints {
    /// The `error` of the message that claude writes in place of the model's.
    pub(super) error: Option<String>,
    pub(super) rate_limit: Option<RateLimit>,
}

impl FailureHints {
    pub(super) fn failure_of(&self, result: &TurnResult, turn_began: bool) -> Failure {
        let by_reason = match result.terminal_reason.as_deref() {
            Some("max_turns" | "budget_exhausted") => Some(FailureKind::Budget),
            Some("prompt_too_long") => Some(FailureKind::MaxTokens),
            _ if result.stop_reason.as_deref() == Some("refusal") => Some(FailureKind::Refusal),
            _ => None,
        };
        let by_api_error = match result.api_error.as_deref() {
            Some("connection_failed") => Some(FailureKind::ProviderUnavailable),
            // claude files a 403 under authentication, though the credential was accepted.
            Some("request_forbidden") => Some(FailureKind::Rejected),
            Some("request_timeout") => Some(FailureKind::Stuck),
            _ => None,
        };
        let kind = by_reason
            .or(by_api_error)
            .or_else(|| kind_of(self.error.as_deref(), result.api_error_status))
            .unwrap_or(if turn_began { FailureKind::Exited } else { FailureKind::Setup });

        let errors = result.errors.as_ref().map(|errors| errors.join("; "));
        let said = [&result.result, &errors, &result.subtype].into_iter().flatten();
        let detail = said.map(String::as_str).find(|text| !text.is_empty());
        self.failure(kind, detail.unwrap_or("the turn failed"))
    }

    pub(super) fn retry(&self, notice: &System<'_>) -> Event {
        let seconds = notice.retry_delay_ms.unwrap_or(0.0) / 1000.0;
        let delay = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let error = json::text(notice.error);
        // A header timeout and a refused connection both come with no status.
        let cause = notice.error_status.map_or(RetryCause::Unstated, |status| {
            let kind = kind_of(Some(&error), Some(status)).unwrap_or(kind_of_status(status));
            let failure = self.failure(kind, &format!("the provider answered {status} ({error})"));
            let is_told_to_wait = failure.kind() == FailureKind::RateLimited;
            RetryCause::Error(retrying_at(failure, from_now(delay).filter(|_| is_told_to_wait)))
        });
        Event::Retry { cause, delay }
    }

    /// A subscription's usage limit arrives as a 429, after an event that says when it resets.
    fn failure(&self, kind: FailureKind, detail: &str) -> Failure {
        match self.rate_limit.as_ref().filter(|limit| limit.status == "rejected") {
            Some(limit) if matches!(kind, FailureKind::RateLimited | FailureKind::Quota) => {
                let resets_at = limit.resets_at.and_then(from_unix);
                retrying_at(Failure::new(FailureKind::Quota, detail), resets_at)
            }
            _ => Failure::new(kind, detail),
        }
    }
}

pub(super) fn kind_of(error: Option<&str>, status: Option<u16>) -> Option<FailureKind> {
    Some(match error {
        Some("authentication_failed") => FailureKind::NotAuthenticated,
        Some("billing_error") => FailureKind::Quota,
        Some("rate_limit") => FailureKind::RateLimited,
        Some("server_error" | "overloaded") => FailureKind::ProviderUnavailable,
        Some("max_output_tokens") => FailureKind::MaxTokens,
        Some("model_not_found" | "invalid_request") => FailureKind::Rejected,
        _ => return status.map(kind_of_status),
    })
}

#[cfg(test)]
mod tests {
    use seats_core::{Attempt, Task};

    use super::*;
    use crate::{Claude, Output};

    /// The real CLI shows this only under a subscription, which no test has.
    #[test]
    fn a_429_after_a_rejected_limit_is_quota_with_its_reset_time() {
        let lines = [
            r#"{"type":"system","subtype":"init"}"#,
            r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":99}}"#,
            r#"{"type":"result","is_error":true,"api_error_status":429}"#,
        ];
        let (mut codec, mut out) =
            (Claude::new().codec(&Attempt::new(Task::new("go"))), Output::default());
        lines.into_iter().for_each(|line| codec.line(line, &mut out));

        let last = std::iter::from_fn(|| out.next_event()).last();
        let Some(Event::Failed(failure)) = last else { panic!("{last:?}") };
        assert_eq!((failure.kind(), failure.retry_at()), (FailureKind::Quota, from_unix(99)));
    }
}
