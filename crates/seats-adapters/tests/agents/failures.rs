//! Each way in which a turn fails, and the name that it gets.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use seats_core::{Event, FailureKind};
use seats_testkit::{FakeProvider, ProviderError, Response};

use crate::rig::{Cli, DONE, PROMPT, Rig};

/// Scenarios in which the provider always gives one response.
macro_rules! named {
    ($($scenario:ident: $response:expr => $kind:ident,)+) => {
        $(async fn $scenario(cli: Cli) {
            Rig::new(cli, [$response]).await.run().await.assert_failure(FailureKind::$kind);
        })+
        test_on!(all: $($scenario),+);
    };
}

named! {
    status_400: Response::error(ProviderError::BadRequest) => Rejected,
    status_401: Response::error(ProviderError::Unauthorized) => NotAuthenticated,
    status_403: Response::error(ProviderError::Forbidden) => Rejected,
    status_404: Response::error(ProviderError::NotFound) => Rejected,
    status_429: Response::error(ProviderError::RateLimited) => RateLimited,
    status_500: Response::error(ProviderError::Internal) => ProviderUnavailable,
    quota: Response::error(ProviderError::Quota) => Quota,
    overloaded: Response::error(ProviderError::Overloaded) => ProviderUnavailable,
    context_too_long: Response::error(ProviderError::ContextTooLong) => MaxTokens,
    cut_stream: Response::reply("Half a").then_cut() => ProviderUnavailable,
    max_tokens: Response::reply("Half a").then_max_tokens() => MaxTokens,
    refusal: Response::reply("Half a").then_refuse() => Refusal,
    empty_reply: Response::new() => EmptyReply,
}

test_on!(all:
    a_hang_before_headers,
    a_hang_mid_stream,
    a_usage_limit,
    an_invalid_prompt,
    an_unreachable_provider,
    no_key,
    an_unknown_conversation,
    bad_arguments,
);

async fn a_hang_before_headers(cli: Cli) {
    hang(cli, Response::hang(), |_| true).await;
}

async fn a_hang_mid_stream(cli: Cli) {
    let is_delta = |event: &Event| matches!(event, Event::Delta { .. });
    let has_streamed = |events: &[Event]| cli == Cli::CodexExec || events.iter().any(is_delta);
    hang(cli, Response::reply("Let me th").then_hang(), has_streamed).await;
}

/// A busy machine can use up a short window before the hang is reached, so the window grows.
async fn hang(cli: Cli, response: Response, was_reached: impl Fn(&[Event]) -> bool) {
    for window in [2, 8, 32].map(Duration::from_secs) {
        let rig = Rig::new(cli, [response.clone()]).await.with_policy(|p| p.model_stall(window));
        let ran = rig.run().await;
        ran.assert_failure(FailureKind::Stuck);
        if !rig.provider.requests().is_empty() && was_reached(&ran.events) {
            return;
        }
    }
    panic!("the CLI never got as far as the hang");
}

async fn a_usage_limit(cli: Cli) {
    // On the minute, which is as exact as codex's message is.
    let resets_at = (UNIX_EPOCH.elapsed().unwrap().as_secs() / 60 + 3 * 24 * 60) * 60;
    let rig = Rig::new(cli, [Response::error(ProviderError::UsageLimit { resets_at })]).await;
    let ran = rig.run().await;

    if cli == Cli::Claude {
        // It reports the limit and its reset time only to a subscriber, and this is an API key.
        return ran.assert_failure(FailureKind::RateLimited);
    }
    ran.assert_failure(FailureKind::Quota);
    let expected: SystemTime = UNIX_EPOCH + Duration::from_secs(resets_at);
    assert_eq!(ran.record.failure.unwrap().retry_at(), Some(expected));
}

async fn an_invalid_prompt(cli: Cli) {
    let rig = Rig::new(cli, [Response::error(ProviderError::InvalidPrompt)]).await;
    // Anthropic's wire does not tell this from any other 400.
    let kind = if cli == Cli::Claude { FailureKind::Rejected } else { FailureKind::Refusal };
    rig.run().await.assert_failure(kind);
}

async fn an_unreachable_provider(cli: Cli) {
    let rig = Rig::new(cli, [Response::reply(DONE)]).await;
    let rig = rig.with_home(|_| cli.home(&FakeProvider::unreachable_url()?));
    rig.run().await.assert_failure(FailureKind::ProviderUnavailable);
}

async fn no_key(cli: Cli) {
    let mut rig = Rig::new(cli, [Response::reply(DONE)]).await;
    rig.options.withheld = vec!["ANTHROPIC_API_KEY", "OPENAI_API_KEY"];
    rig.run().await.assert_failure(FailureKind::NotAuthenticated);
}

async fn an_unknown_conversation(cli: Cli) {
    let rig = Rig::new(cli, [Response::reply(DONE)]).await;
    for id in ["0198c5a0-0000-7000-8000-000000000000", "not-a-uuid"] {
        rig.run_task(rig.task(PROMPT).resuming(id)).await.assert_failure(FailureKind::Setup);
    }
    assert!(rig.provider.requests().is_empty());
}

async fn bad_arguments(cli: Cli) {
    let mut rig = Rig::new(cli, [Response::reply(DONE)]).await;
    rig.options.args = vec!["--no-such-flag"];
    let ran = rig.run().await;

    ran.assert_failure(FailureKind::Setup);
    assert!(ran.record.failure.unwrap().detail().contains("--no-such-flag"));
}
