//! The protocol has no word for a retry or a failed model, so agents hide them in other updates.

use std::time::Duration;

use seats_core::RetryCause;

use super::failure;
use crate::acp::wire::Update;

pub(super) enum Aside {
    Retry(Retry),
    /// Text that is not the model's.
    Remark(String),
    /// The turn has failed. The error follows as a message, and the turn still ends `end_turn`.
    Failing,
}

pub(super) struct Retry {
    pub(super) cause: RetryCause,
    pub(super) delay: Duration,
    /// It is the last try at a broken call. If that breaks too, it looks like a whole reply.
    pub(super) may_fail_unseen: bool,
}

pub(super) fn of_gemini(update: &Update) -> Option<Aside> {
    match update {
        // The model's own thoughts begin with `**`.
        Update::AgentThoughtChunk(chunk) => {
            let text = chunk.content.as_text()?;
            let is_remark = chunk.meta["retry"] == true;
            gemini_retry(text).or_else(|| is_remark.then(|| Aside::Remark(text.to_owned())))
        }
        Update::AgentMessageChunk(chunk) => {
            let text = chunk.content.as_text()?;
            let mode = text.strip_prefix("[MODE_UPDATE] ")?;
            (!mode.contains(char::is_whitespace)).then(|| Aside::Remark(text.to_owned()))
        }
        _ => None,
    }
}

/// Reads `[Retry 1/10] CAUSE. Retrying in 6s...`.
fn gemini_retry(text: &str) -> Option<Aside> {
    let (count, rest) = text.strip_prefix("[Retry ")?.split_once("] ")?;
    let (cause, wait) = rest.rsplit_once(". Retrying in ").unwrap_or((rest, ""));
    let seconds = wait.trim_end_matches(['s', '.']).parse().unwrap_or_default();
    let (failed, most) = count.split_once('/')?;
    let is_last = most.parse::<u64>().ok()?.checked_sub(failed.parse().ok()?) == Some(1);
    Some(Aside::Retry(Retry {
        cause: failure::retry_cause(cause),
        delay: Duration::from_secs(seconds),
        may_fail_unseen: is_last
            && ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"].contains(&cause),
    }))
}

pub(super) fn of_codex(update: &Update) -> Option<Aside> {
    let Update::SessionInfoUpdate { meta } = update else { return None };
    let (status, error) = (&meta["codex"]["threadStatus"], &meta["codex"]["error"]);
    if status["type"] == "systemError" {
        return Some(Aside::Failing);
    }
    let cause = error["additionalDetails"].as_str().or(error["message"].as_str())?;
    let retry =
        Retry { cause: failure::retry_cause(cause), delay: Duration::ZERO, may_fail_unseen: false };
    (error["willRetry"] == true).then_some(Aside::Retry(retry))
}
