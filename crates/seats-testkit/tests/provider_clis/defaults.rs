//! Homes as users have them.

use seats_testkit::{AgentHome, Credential, FakeProvider, ProviderError, Response};

use crate::harness::{Cli, PROMPT, last_results, once};

fn home(cli: Cli, provider: &FakeProvider) -> AgentHome {
    cli.home(provider.url()).with_defaults().unwrap()
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_runs_scripts_over_a_websocket_and_over_what_it_falls_back_on() {
    for refusal in [None, Some(426)] {
        let calls = Response::new().write_file("note", "kept").shell("echo out$((1 + 1))");
        let provider = once(calls.in_code_mode()).await;
        if let Some(status) = refusal {
            provider.refuse_websockets(status);
        }
        let home = home(Cli::Codex, &provider);
        let run = Cli::Codex.run(&home).await;

        run.assert_success();
        assert!(!run.output.contains("MCP server unavailable"), "{}", run.output);
        assert!(home.work_dir().join("note").exists());
        let output = last_results(&provider).pop().unwrap();
        assert!(output.starts_with("Script completed") && output.contains("out2"), "{output}");
        // The warm-up is not among the requests, and the second holds the first one's prompt.
        let requests = provider.requests();
        assert_eq!(Vec::from_iter(requests.iter().map(|r| r.user_texts())), [[PROMPT]; 2]);
        assert_eq!(requests[1].is_over_websocket(), refusal.is_none());
        assert_eq!(requests[1].body()["previous_response_id"].is_string(), refusal.is_none());
        assert_eq!(requests[1].header("content-encoding"), refusal.map(|_| "zstd"));
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_understands_errors_and_cuts_on_a_websocket() {
    let responses = [Response::reply("Half").then_cut(), Response::error(ProviderError::Quota)];
    let provider = FakeProvider::sequence(responses).await.unwrap();
    let run = Cli::Codex.run(&home(Cli::Codex, &provider)).await;

    let message = run.event("turn.failed")["error"]["message"].to_string();
    assert!(message.contains("Quota exceeded"), "{}", run.output);
    assert!(provider.requests()[1].is_over_websocket());
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn each_credential_reaches_the_provider() {
    use Credential::{SignedOut, StoredKey, Subscription};
    for (cli, credential, header, start) in [
        (Cli::Codex, Subscription, "authorization", Some("Bearer ey")),
        (Cli::Codex, StoredKey, "authorization", Some("Bearer sk-seats")),
        (Cli::Codex, SignedOut, "authorization", None),
        (Cli::Claude, Subscription, "authorization", Some("Bearer dummy")),
        (Cli::Claude, StoredKey, "x-api-key", Some("sk-seats")),
        (Cli::Claude, SignedOut, "x-api-key", None),
    ] {
        let provider = once(Response::reply("Hello.")).await;
        let home = home(cli, &provider).with_credential(credential.clone()).unwrap();
        cli.run(&home).await;

        let requests = provider.requests();
        let sent = requests.first().and_then(|request| request.header(header));
        let sent_start = sent.map(|sent| &sent[..start.map_or(0, str::len)]);
        assert_eq!(sent_start, start, "{cli:?} with {credential:?}");
    }
}
