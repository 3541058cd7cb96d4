use seats_testkit::ProviderError::*;
use seats_testkit::{FakeProvider, Response};

use crate::harness::{Cli, Run};

/// A response, then part of codex's message for it, then claude's name for it.
fn failures() -> Vec<(Response, &'static str, &'static str)> {
    let half = || Response::reply("Half a");
    let next_year = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 365 * 86_400;
    vec![
        (Response::error(BadRequest), "invalid_request_error", "unknown"),
        (Response::error(Unauthorized), "status 401", "authentication_failed"),
        (Response::error(Forbidden), "status 403", "authentication_failed"),
        (Response::error(NotFound), "does not exist", "model_not_found"),
        (Response::error(RateLimited), "last status: 429", "rate_limit"),
        (Response::error(Quota), "Quota exceeded", "billing_error"),
        (Response::error(UsageLimit { resets_at: next_year }), "usage limit", "rate_limit"),
        (Response::error(ContextTooLong), "ran out of room", "invalid_request"),
        (Response::error(Internal), "high demand", "server_error"),
        (Response::error(Unavailable), "status 503", "server_error"),
        (Response::error(Overloaded), "at capacity", "server_error"),
        (Response::error(InvalidPrompt), "usage policy", "unknown"),
        (half().then_error(Overloaded), "at capacity", "server_error"),
        (half().then_error(RateLimited), "rate limit exceeded", "rate_limit"),
        (half().then_error(Quota), "Quota exceeded", "billing_error"),
        (half().then_error(ContextTooLong), "ran out of room", "invalid_request"),
        (half().then_cut(), "stream disconnected", "server_error"),
        (half().then_refuse(), "content_filter", "invalid_request"),
        (half().then_max_tokens(), "max_output_tokens", "max_output_tokens"),
    ]
}

fn codex_message(run: &Run) -> String {
    run.event("turn.failed")["error"]["message"].to_string()
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_recognises_each_failure() {
    let mut misread = Vec::new();
    for (response, expected, _) in failures() {
        let message = codex_message(&Cli::Codex.run_against(response.clone()).await);
        if !message.contains(expected) {
            misread.push(format!("{response:?}: {message}"));
        }
    }
    assert!(misread.is_empty(), "{misread:#?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude_recognises_each_failure() {
    let mut misread = Vec::new();
    for (response, _, expected) in failures() {
        let run = Cli::Claude.run_against(response.clone()).await;
        let message = run.event("assistant");
        if run.succeeded || message["error"] != expected {
            misread.push(format!("{response:?}: {message}"));
        }
    }
    assert!(misread.is_empty(), "{misread:#?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn an_unreachable_provider_fails_the_turn() {
    for cli in Cli::BOTH {
        let run = cli.run(&cli.home(&FakeProvider::unreachable_url().unwrap())).await;
        match cli {
            Cli::Codex => assert!(codex_message(&run).contains("Connection failed"), "{run:?}"),
            Cli::Claude => assert_eq!(run.event("result")["api_error"], "connection_failed"),
        }
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn stalls_run_into_the_clis_own_timeouts() {
    let provider = FakeProvider::sequence([Response::reply("Half a").then_hang()]).await.unwrap();
    let patch = serde_json::json!({"model_providers": {"fake": {"stream_idle_timeout_ms": 300}}});
    let home = Cli::Codex.home(provider.url()).with_config(patch).unwrap();
    assert!(codex_message(&Cli::Codex.run(&home).await).contains("idle timeout"));

    let provider = FakeProvider::sequence([Response::hang()]).await.unwrap();
    let home = Cli::Claude.home(provider.url()).with_env("API_TIMEOUT_MS", "500");
    assert_eq!(Cli::Claude.run(&home).await.event("result")["terminal_reason"], "api_error");
}
