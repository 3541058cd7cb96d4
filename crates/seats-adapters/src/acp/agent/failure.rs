//! Names an agent's failures: by a type or a status where it gives one, and else by its words.

use std::time::SystemTime;

use seats_core::FailureKind::{self, *};
use seats_core::{Failure, Record, RetryCause};
use serde::Deserialize;
use serde_json::Value;

use crate::acp::wire::RpcError;
use crate::json;
use crate::provider::{end_of_wait, kind_of_status, retrying_at};

/// The values of `errorKind`, `codexErrorInfo` and `errorName`, in an error's data.
const TYPES: &[(&str, FailureKind)] = &[
    ("authentication_failed", NotAuthenticated),
    ("billing_error", Quota),
    ("max_output_tokens", MaxTokens),
    ("overloaded", ProviderUnavailable),
    ("rate_limit", RateLimited),
    ("server_error", ProviderUnavailable),
    ("contextWindowExceeded", MaxTokens),
    ("usageLimitExceeded", Quota),
    ("ContextOverflowError", MaxTokens),
];

/// Causes that say more than the status or type that they come with.
const CAUSES: &[(FailureKind, &[&str])] = &[
    (Refusal, &["content_filter", "usage policy", "safety_blocked", "recitation_blocked"]),
    (MaxTokens, &["max_output_tokens", "max_tokens_exceeded", "context window", "context length"]),
    (MaxTokens, &["context_length", "prompt is too long", "maximum number of tokens"]),
    (Quota, &["insufficient_quota", "current quota", "daily quota", "usage limit"]),
    (Quota, &["credit balance", "insufficient balance", "insufficient credits", "out of credits"]),
    (Quota, &["spending cap"]),
    // gemini gives these two the statuses 400 and 500.
    (NotAuthenticated, &["api key not valid", "api_key_invalid", "api key expired"]),
    (Rejected, &["was not found", "is not found"]),
];

/// Words that stand in for a status, where an agent passes on only the provider's message.
const STATUS_WORDS: &[(FailureKind, &[&str])] = &[
    (EmptyReply, &["no_response_text", "thinking_only_response", "empty response"]),
    (RateLimited, &["rate limit", "rate_limit", "too many requests", "slow down"]),
    (Quota, &["quota", "billing"]),
    (NotAuthenticated, &["api key", "api-key", "unauthorized", "authentication", "credential"]),
    (ProviderUnavailable, &["overloaded", "unavailable", "high demand", "at capacity"]),
    (ProviderUnavailable, &["server error", "server had an error", "bad gateway", "timed out"]),
    (ProviderUnavailable, &["connect", "fetch failed", "socket", "terminated", "timeout"]),
];

/// The failure in the record that `seats acp` puts in a response's `_meta` or an error's `data`.
pub(super) fn in_record(holder: &Value) -> Option<Failure> {
    Record::deserialize(&holder["seats"]).ok()?.into_result().err()
}

/// An error in answer to a prompt. One that says nothing else is the provider's own message.
pub(super) fn of_prompt(error: &RpcError) -> Failure {
    if let Some(failure) = in_record(&error.data) {
        return failure;
    }
    let has_type = |name| {
        ["errorKind", "codexErrorInfo", "errorName"].iter().any(|key| error.data[key] == name)
    };
    let stated = match error.code {
        RpcError::SIGN_IN => Some(NotAuthenticated),
        RpcError::PARSE | RpcError::INVALID_REQUEST | RpcError::UNKNOWN_METHOD => Some(Protocol),
        RpcError::INVALID_PARAMS | RpcError::NOT_FOUND => Some(Setup),
        code => status(code).map(kind_of_status),
    };
    let typed = TYPES.iter().find(|(name, _)| has_type(*name)).map(|(_, kind)| *kind);
    named(&detail(error), stated.or(typed), Rejected)
}

/// An error in answer to anything before the prompt. `step` says what was asked for.
pub(super) fn of_handshake(error: &RpcError, step: &str, otherwise: FailureKind) -> Failure {
    let (kind, advice) = match error.code {
        RpcError::SIGN_IN => (NotAuthenticated, "; sign in with the agent's own command"),
        RpcError::UNKNOWN_METHOD => (Unsupported, ""),
        _ => (otherwise, ""),
    };
    let failure = || Failure::new(kind, format!("could not {step}: {}{advice}", detail(error)));
    in_record(&error.data).unwrap_or_else(failure)
}

/// An error that came as a message's text.
pub(super) fn of_text(text: &str) -> Failure {
    named(text.trim(), None, Rejected)
}

pub(super) fn retry_cause(text: &str) -> RetryCause {
    if ["UND_ERR_BODY_TIMEOUT", "idle timeout"].iter().any(|words| text.contains(words)) {
        RetryCause::Silence
    } else if text.contains("fetch failed") {
        // Node says this both of a refused connection and of one that sent no headers.
        RetryCause::Unstated
    } else {
        RetryCause::Error(named(text, None, ProviderUnavailable))
    }
}

fn detail(error: &RpcError) -> String {
    let more = [&error.data["details"], &error.data["message"], &error.data];
    let message = error.message.strip_prefix("Internal error: ").unwrap_or(&error.message);
    match more.into_iter().find_map(Value::as_str) {
        Some(more) if message == "Internal error" => more.to_owned(),
        Some(more) if !message.contains(more) => format!("{message} ({more})"),
        _ if message.is_empty() => format!("error {}", error.code),
        _ => message.to_owned(),
    }
}

fn named(detail: &str, stated: Option<FailureKind>, otherwise: FailureKind) -> Failure {
    let text = detail.to_lowercase();
    let find = |table: &[(FailureKind, &[&str])]| {
        let row = table.iter().find(|(_, words)| words.iter().any(|word| text.contains(word)));
        row.map(|(kind, _)| *kind)
    };
    let retry_at = retry_time(&text);
    let stated = stated.or_else(|| status_in(&text).map(kind_of_status));
    let kind = match find(CAUSES) {
        // Google speaks of a quota for its limit per minute too, and then says when to come back.
        Some(Quota) if stated == Some(RateLimited) && retry_at.is_some() => RateLimited,
        cause => cause.or(stated).or_else(|| find(STATUS_WORDS)).unwrap_or(otherwise),
    };
    // gemini passes on the provider's whole body.
    let body: Value = serde_json::from_str(detail).unwrap_or_default();
    retrying_at(Failure::new(kind, body["error"]["message"].as_str().unwrap_or(detail)), retry_at)
}

fn status(code: i64) -> Option<u16> {
    u16::try_from(code).ok().filter(|code| (400..600).contains(code))
}

/// Reads a status that leads the text, that follows a word for it, or that is a body's `code`.
fn status_in(text: &str) -> Option<u16> {
    let leads = ["status ", "status: ", "status code ", "api error: "];
    let after_leads = leads.iter().filter_map(|lead| Some(text.split_once(lead)?.1));
    let unescaped = text.replace('\\', "");
    let mut places = [text].into_iter().chain(after_leads).chain(json::find(&unescaped, "code"));
    places
        .find_map(|place| status(place.split(|c: char| !c.is_alphanumeric()).next()?.parse().ok()?))
}

/// Reads `retry after 3600s`, `retry in 41.5s` or `try again in 20s`.
fn retry_time(text: &str) -> Option<SystemTime> {
    let leads = ["retry after ", "retry in ", "try again in "];
    let (_, rest) = leads.iter().find_map(|lead| text.split_once(lead))?;
    end_of_wait(rest.split([' ', '\n', '"', '\\', ')', ',']))
}
