use std::time::Duration;

use seats_testkit::{FakeProvider, ProviderRequest, Response};
use serde_json::json;

use crate::harness::{Cli, PROMPT, last_results, once};

const TICK: Duration = Duration::from_millis(10);

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_reply_arrives_with_its_reasoning_and_usage() {
    for cli in Cli::BOTH {
        let thought = Response::new().pings(TICK, 2).reasoning("Let me see.");
        let provider = once(thought.text("All is ").pause(TICK).text("well.").paced(TICK)).await;
        let run = cli.run(&cli.home(provider.url())).await;

        run.assert_success();
        assert!(run.output.contains("Let me see.") && run.output.contains("All is well."));
        assert_eq!(
            Vec::from_iter(provider.requests().iter().map(ProviderRequest::user_texts)),
            [[PROMPT]]
        );
        let (event, input, cached) = match cli {
            Cli::Codex => ("turn.completed", 100, "cached_input_tokens"),
            Cli::Claude => ("result", 60, "cache_read_input_tokens"),
        };
        let usage = &run.event(event)["usage"];
        assert_eq!(
            ["input_tokens", cached, "output_tokens"].map(|key| &usage[key]),
            [input, 40, 10]
        );
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn an_empty_reply_is_a_success() {
    for cli in Cli::BOTH {
        let provider = FakeProvider::sequence([Response::new()]).await.unwrap();
        cli.run(&cli.home(provider.url())).await.assert_success();
        assert_eq!(provider.requests().last().unwrap().prompt(), PROMPT);
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_shows_nothing_of_a_refusal_part() {
    let run = Cli::Codex.run_against(Response::refusal_part()).await;
    run.assert_success();
    assert!(!run.output.contains("agent_message"), "{}", run.output);
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude_takes_a_whole_message_when_streams_break() {
    let provider = FakeProvider::start(|request| match request.body()["stream"] == true {
        true => Response::new().then_cut(),
        false => Response::reply("In one piece."),
    });
    let provider = provider.await.unwrap();
    let run = Cli::Claude.run(&Cli::Claude.home(provider.url())).await;
    assert_eq!(run.event("result")["result"], "In one piece.");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude_without_tools_still_reaches_the_script() {
    let provider = once(Response::reply("No tools.")).await;
    let home = Cli::Claude.home(provider.url());
    let run = Cli::Claude.run_with(&home, &["--tools", "", "--", PROMPT]).await;
    assert_eq!(run.event("result")["result"], "No tools.");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn compactions_reach_the_script() {
    for cli in Cli::BOTH {
        let provider = once(Response::new().shell("echo ran")).await;
        let mut home = cli.home(provider.url());
        if cli == Cli::Codex {
            home = home.with_config(json!({"model_auto_compact_token_limit": 50})).unwrap();
        }
        cli.run(&home).await.assert_success();
        if cli == Cli::Claude {
            assert_eq!(last_results(&provider), ["ran"]);
            cli.run_with(&home, &["--continue", "/compact"]).await.assert_success();
        }

        let requests = provider.requests();
        let compaction = requests.iter().find(|request| request.is_compaction());
        assert_eq!(compaction.map(ProviderRequest::prompt), Some(PROMPT), "{requests:#?}");
        assert!(!requests[0].is_compaction());
    }
}
