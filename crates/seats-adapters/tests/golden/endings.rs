//! Every way in which a turn was seen to end, with the CLIs' own retries left on.

use crate::scenarios::Cli;
use crate::{outcome, replay, transcript};

#[test]
fn claude_endings_are_named() {
    assert_named(
        Cli::Claude,
        &[
            ("plain", "ok"),
            ("denied", "ok"),
            ("empty", "empty_reply"),
            ("http_400", "rejected"),
            ("http_400_credit", "quota"),
            ("http_400_too_long", "max_tokens"),
            ("no_key", "not_authenticated"),
            ("http_401", "not_authenticated"),
            ("http_403", "rejected"),
            ("http_404", "rejected"),
            ("http_429", "rate_limited"),
            ("http_429_after_3600", "rate_limited"),
            ("http_500", "provider_unavailable"),
            ("http_529", "provider_unavailable"),
            ("cut", "provider_unavailable"),
            ("refusal", "refusal"),
            ("max_tokens", "max_tokens"),
            ("max_turns", "budget"),
            ("max_budget", "budget"),
            // claude exits with 0 after this one.
            ("sigint", "exited"),
            ("sigterm", "exited"),
        ],
    );
}

#[test]
fn codex_endings_are_named() {
    assert_named(
        Cli::CodexExec,
        &[
            ("stream_cut", "provider_unavailable"),
            ("http_400", "rejected"),
            ("http_401", "not_authenticated"),
            ("http_429_rate", "rate_limited"),
            ("http_429_retry_after", "rate_limited"),
            ("sse_rate", "rate_limited"),
            ("http_429_quota", "quota"),
            ("http_429_usage", "quota"),
            ("http_500", "provider_unavailable"),
            ("http_503", "provider_unavailable"),
            ("http_503_overloaded", "provider_unavailable"),
            ("sse_overloaded", "provider_unavailable"),
            ("http_400_context", "max_tokens"),
            ("sse_context", "max_tokens"),
            ("max_output_tokens", "max_tokens"),
            ("content_filter", "refusal_retry_loop"),
            // A failure is never read from the agent's prose.
            ("refusal_text", "ok"),
            ("refusal_part", "empty_reply"),
            ("empty_reply", "empty_reply"),
        ],
    );
}

fn assert_named(cli: Cli, expected: &[(&str, &str)]) {
    let misnamed = expected.iter().filter_map(|&(name, expected)| {
        let replayed = replay(cli, &transcript("endings", cli, name));
        let is_wrong = outcome(&replayed.record) != expected;
        is_wrong.then(|| format!("{name} should be {expected}:\n{}\n", replayed.timeline))
    });
    let misnamed: String = misnamed.collect();
    assert!(misnamed.is_empty(), "{misnamed}");
}
