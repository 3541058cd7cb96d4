//! One real CLI watches and steers the other, through MCP.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use seats_adapters::{AgentObserver, Claude, Codex};
use seats_core::pairing::{Pair, members};
use seats_core::{FailureKind, Journal};
use seats_testkit::escape::EscapeArtist;
use seats_testkit::{ProviderRequest, Response};
use serde_json::{Value, json};

use crate::mcp;
use crate::rig::{Cli, DONE, PROMPT, Rig, command_of, processes_in, until};

const GUIDANCE: &str = "Change of plan.";

test_on!([codex, claude]: the_other_cli_is_interrupted_by, a_cancel_ends_the_watch_of);
test_on!(all: nothing_else_is_granted_to, an_observer_may_be_shown_the_calls_of);

fn call(tool: &str, arguments: Value) -> Response {
    Response::new().mcp_tool("seats_pair", tool, arguments)
}

fn other(cli: Cli) -> Cli {
    if cli == Cli::Claude { Cli::Codex } else { Cli::Claude }
}

fn agent_of(rig: &Rig) -> AgentObserver {
    let (bin, env) = (rig.home.bin(), rig.home.env());
    match rig.cli {
        Cli::Codex => AgentObserver::codex(Codex::new().bin(bin).envs(env)),
        Cli::CodexExec => AgentObserver::codex(Codex::exec().bin(bin).envs(env)),
        Cli::Claude => AgentObserver::claude(Claude::new().bin(bin).envs(env)),
        other => unreachable!("{other:?} is not tested here"),
    }
}

fn pair(worker: &Rig, observer: AgentObserver, journal: Journal) -> Pair {
    Pair::new(worker.task(PROMPT), journal)
        .policy(worker.policy.clone())
        .worker("fixer", worker.cli.adapter(&worker.home, &worker.options))
        .observer("critic", observer)
}

fn has_a_process_in(folder: &Path) -> bool {
    !processes_in(folder).is_empty()
}

async fn the_other_cli_is_interrupted_by(cli: Cli) {
    let tool = EscapeArtist::GRANDCHILD.set_up().unwrap();
    let command = command_of(&tool, false);
    let worker = Rig::scripted(other(cli), move |request| {
        let is_steered = request.mentions(GUIDANCE);
        match (request.running_session(), request.tool_results().len()) {
            (Some(session), _) => Response::new().poll(session),
            // The new turn stays open until the tool is seen dead, or the end would kill it anyway.
            (_, 0) if is_steered => Response::new().shell("until [ -e go ]; do sleep 0.1; done"),
            _ if is_steered => Response::reply(DONE),
            (_, 0) => Response::new()
                .reasoning("private-thought")
                .text("Looking around.")
                .shell("echo private-$(echo result) # private-argument"),
            _ => Response::new().shell(&command),
        }
    })
    .await;

    let tool_runs = Arc::new(AtomicBool::new(false));
    let may_steer = Arc::clone(&tool_runs);
    let observer = Rig::scripted(cli, move |request: &ProviderRequest| {
        let results = request.tool_results();
        let last_has = |text| results.last().is_some_and(|result| result.contains(text));
        if results.iter().any(|result| result.contains("repeated")) {
            match last_has("DONE") {
                true => Response::reply("It came round."),
                false => call("watch", json!({"until": "end"})),
            }
        // By then the same call has had the same result often enough to pass for a loop.
        } else if may_steer.load(Ordering::SeqCst) && results.len() > 12 {
            let steer = json!({
                "kind": "interrupt", "reason": "Too slow.", "guidance": GUIDANCE, "command_id": "1",
            });
            call("steer", steer)
        } else {
            call("watch", json!({"until": "end", "timeout": "200ms"}))
        }
    })
    .await;

    let journal = Journal::in_memory().unwrap();
    let agent = agent_of(&observer).in_folder(observer.home.work_dir());
    let direct = async {
        tool.ready().await;
        // An interrupt in a command's first moments makes codex kill it unasked.
        tokio::time::sleep(Duration::from_secs(1)).await;
        tool_runs.store(true, Ordering::SeqCst);
        until("the tool is dead", || tool.survivors().is_empty()).await;
        fs::write(worker.path("go"), "").unwrap();
    };
    let (record, ()) = tokio::join!(pair(&worker, agent, journal.clone()).supervise(), direct);
    let record = record.unwrap();

    assert_eq!(record.runs[0].1.reply.as_deref(), Some(DONE), "{record:#?}");
    assert_eq!(record.observers, [("critic".to_owned(), Ok(()))]);
    let heard = worker.last_request();
    assert!(heard.prompt().contains("`critic` interrupted") && heard.prompt().ends_with(GUIDANCE));
    let members = members(&journal, &record.correlation_id).await.unwrap();
    assert!(members.iter().all(|member| member.steers == 1), "{members:?}");

    let seen = observer.last_request();
    assert!(seen.prompt().starts_with("You are an observer") && seen.mentions("Looking around."));
    for private in ["private-thought", "private-argument", "private-result"] {
        assert!(heard.mentions(private), "{private}");
        assert!(!seen.body().to_string().contains(private), "{private}");
    }
    assert!(![&worker, &observer].iter().any(|rig| has_a_process_in(rig.home.work_dir())));
}

async fn a_cancel_ends_the_watch_of(cli: Cli) {
    let worker = Rig::new(other(cli), [Response::hang()]).await;
    let watches = [call("watch", json!({"timeout": "0"})), call("watch", json!({"until": "end"}))];
    let observer = Rig::new(cli, watches).await;
    let folder = observer.home.work_dir();
    let pair = pair(&worker, agent_of(&observer).in_folder(folder), Journal::in_memory().unwrap());
    let handle = pair.handle();
    let cancel = async {
        until("the observer watches", || observer.provider.requests().len() == 2).await;
        assert!(has_a_process_in(folder));
        handle.cancel();
    };
    let record = tokio::join!(pair.supervise(), cancel).0.unwrap();

    assert_eq!(record.observers[0].1.as_ref().unwrap_err().kind(), FailureKind::Cancelled);
    until("the observer is gone", || !has_a_process_in(folder)).await;
}

/// The observer's own configuration allows everything, and has another MCP server.
async fn nothing_else_is_granted_to(cli: Cli) {
    let worker = Rig::new(other(cli), [Response::hang()]).await;
    let tries = [
        Response::new().shell(format!("touch '{}'", worker.path("touched").display())),
        mcp::call(),
        call("watch", json!({"subject": "nobody"})),
        Response::reply(DONE),
    ];
    let observer = Rig::new(cli, tries).await.with_home(mcp::install);
    let pair = pair(&worker, agent_of(&observer), Journal::in_memory().unwrap());
    let handle = pair.handle();
    let cancel = async {
        until("the observer has tried", || observer.provider.requests().len() == 4).await;
        handle.cancel();
    };
    tokio::join!(pair.supervise(), cancel).0.unwrap();

    let seen = observer.last_request();
    assert!(seen.mentions("unknown_subject") && !seen.mentions(mcp::GREETING), "{seen:#?}");
    assert!(!worker.path("touched").exists());
}

async fn an_observer_may_be_shown_the_calls_of(cli: Cli) {
    let worker = Rig::calling(cli, Response::new().shell("echo private-$((1 + 1)); exit 3")).await;
    let watches = [call("watch", json!({"until": "end"})), Response::reply(DONE)];
    let observer = Rig::new(other(cli), watches).await;
    let pair = pair(&worker, agent_of(&observer), Journal::in_memory().unwrap());
    let record = pair.show_calls(true).supervise().await.unwrap();

    assert_eq!(record.runs[0].1.survivors, Some(0), "{record:#?}");
    let seen = observer.last_request().tool_results().concat().replace('\\', "");
    let call = r#""command":"echo private-$((1 + 1)); exit 3""#;
    for part in [call, r#""status":"failed""#, r#""exit_code":3"#] {
        assert!(seen.contains(part), "{seen}");
    }
    assert!(worker.last_request().mentions("private-2") && !seen.contains("private-2"));
}
