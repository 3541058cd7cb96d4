use std::fs;

use seats_testkit::{FakeProvider, Response};
use serde_json::json;

use crate::harness::{Cli, last_results, once};

/// An MCP server with one tool, `greet`.
const MCP_SERVER: &str = r#"
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    "initialize": {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "tiny", version: "1" },
    },
    "tools/list": { tools: [{ name: "greet", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: `hello, ${params?.arguments?.name}` }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
"#;

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn parallel_calls_run_unasked_and_unconfined() {
    for cli in Cli::BOTH {
        let calls = Response::reply("On it.")
            .shell("git status --short --branch")
            .shell(r#"(sleep 0 &); for n in $(seq 2); do touch "$HOME/outside$n"; done"#)
            .write_file("notes/a.txt", "one\n\ntwo\n")
            .tool("no_such_tool", json!({}));
        let provider = once(calls).await;
        let home = cli.home(provider.url());
        cli.run(&home).await.assert_success();

        let results = last_results(&provider);
        assert_eq!(results.len(), 4, "{results:#?}");
        assert!(results.iter().any(|result| result.contains("on main")), "{results:#?}");
        assert!(home.home_dir().join("outside2").exists(), "{results:#?}");
        let written = fs::read_to_string(home.work_dir().join("notes/a.txt"));
        assert_eq!(written.unwrap(), "one\n\ntwo\n");
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn an_mcp_tool_is_called() {
    for cli in Cli::BOTH {
        let provider =
            once(Response::new().mcp_tool("tiny", "greet", json!({"name": "Ada"}))).await;
        let home = cli.home(provider.url()).with_mcp_server("tiny", "node", ["-e", MCP_SERVER]);
        cli.run(&home.unwrap()).await.assert_success();
        let results = last_results(&provider);
        assert!(results[0].contains("hello, Ada"), "{results:#?}");
    }
}

/// Headless, nobody can approve. The `tui` tests see the question itself.
#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn only_calls_that_need_approval_are_held_back() {
    for cli in Cli::BOTH {
        let calls = Response::new()
            .shell("touch run")
            .write_file("written", "text\n")
            .shell_needing_approval("touch escalated")
            .write_file("../home/outside", "text\n");
        let provider = once(calls).await;
        let home = cli.home(provider.url()).asking_for_approval().unwrap();
        cli.run(&home).await.assert_success();

        let made = ["run", "written", "escalated", "../home/outside"]
            .map(|file| home.work_dir().join(file).exists());
        assert_eq!(made, [true, true, false, false], "{cli:?}: {:#?}", last_results(&provider));
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn the_codex_sandbox_keeps_writes_out_of_the_home() {
    let provider = once(Response::new().shell(r#"touch inside "$HOME/outside""#)).await;
    let home = Cli::Codex.home(provider.url()).sandboxed().unwrap();
    Cli::Codex.run(&home).await.assert_success();
    assert!(home.work_dir().join("inside").exists(), "{:#?}", last_results(&provider));
    assert!(!home.home_dir().join("outside").exists());
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_polls_a_command_that_it_left_running() {
    let folder = tempfile::tempdir().unwrap();
    let go = folder.path().join("go");
    let waits = format!("until [ -e '{}' ]; do sleep 0.1; done; echo woke", go.display());
    let provider = FakeProvider::start(move |request| match request.running_session() {
        Some(session) => {
            std::fs::write(&go, "").unwrap();
            Response::new().poll(session)
        }
        None if request.number() == 0 => {
            Response::new().tool("exec_command", json!({"cmd": waits, "yield_time_ms": 250}))
        }
        None => Response::reply("Done."),
    });
    let provider = provider.await.unwrap();
    Cli::Codex.run(&Cli::Codex.home(provider.url())).await.assert_success();
    let results = last_results(&provider);
    assert!(matches!(&results[..], [_, polled] if polled.contains("woke")), "{results:#?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_runs_code_with_its_default_model() {
    let provider = once(Response::new().code("text(`answer ${6 * 7}`)")).await;
    let home = Cli::Codex.home(provider.url()).with_config(json!({"model": null})).unwrap();
    Cli::Codex.run(&home).await.assert_success();
    let results = last_results(&provider);
    assert!(results[0].contains("answer 42"), "{results:#?}");
}
