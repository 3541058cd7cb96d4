//! The real CLIs with no keeper, and with no more to go by than the process table, as on macOS.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use seats_core::{Adapter, FailureKind, Record, Run, StallPolicy, Task, Warning};
use seats_testkit::{AgentHome, FakeProvider, ProviderRequest, Response};
use serde_json::json;

use super::inspect::{TABLE_ONLY, has_details};
use crate::{Claude, Codex, Keeper};

const WINDOW: Duration = Duration::from_secs(4);

/// For longer than a window.
const COMPUTES: &str = "bash -c 'while ((SECONDS < 7)); do :; done; touch computed'";

const COMPUTING_SERVER: &str = r#"
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "tools/call") for (const end = Date.now() + 7000; Date.now() < end; );
  const result = {
    "initialize": { ...params, capabilities: { tools: {} }, serverInfo: { name: "a", version: "1" } },
    "tools/list": { tools: [{ name: "work", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "computed" }] },
  }[method];
  if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});"#;

macro_rules! on_both {
    ($($scenario:ident),+) => {$(
        mod $scenario {
            #[tokio::test]
            #[ignore = "needs the real CLIs: run scripts/test"]
            async fn codex() {
                super::without_details(super::$scenario(super::Cli::Codex)).await;
            }

            #[tokio::test]
            #[ignore = "needs the real CLIs: run scripts/test"]
            async fn claude() {
                super::without_details(super::$scenario(super::Cli::Claude)).await;
            }
        }
    )+};
}

on_both!(
    a_tool_and_then_its_daemon_compute_in_silence,
    an_mcp_server_computes_in_silence,
    a_hook_computes_in_silence,
    an_earlier_daemon_does_not_cover_for_a_hang,
    a_hung_tool_is_stopped_and_the_turn_goes_on
);

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn an_asynchronous_hook_is_not_stopped_with_a_tool() {
    without_details(async {
        let calls = ["tail -f /dev/null; true", "cp signalled signalled_in_the_turn"].map(shell);
        let mut turn = Turn::calling(Cli::Claude, calls.into()).await;
        let hook =
            "trap 'touch signalled; exit' TERM; touch began; sleep 170 & wait; touch signalled";
        let hook = json!({"type": "command", "command": hook, "async": true});
        turn.home = turn.home.with_hook_handler("UserPromptSubmit", hook).unwrap();
        turn.policy = turn.policy.stop_tools(true);
        // Only on a slow machine is the hook so much older that the tool can be told from it.
        let record = turn.record().await;
        let ending = (record.failure_kind(), record.stopped_tools.len());
        assert!(matches!(ending, (Some(FailureKind::Stuck), 0) | (None, 1)), "{record:#?}");
        assert!(turn.has("began") && !turn.has("signalled_in_the_turn"), "{record:#?}");
    })
    .await;
}

/// Runs the current test again in a process of its own.
async fn without_details(test: impl Future<Output = ()>) {
    if !has_details() {
        return test.await;
    }
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", thread::current().name().unwrap(), "--include-ignored"]);
    let output = again.env(TABLE_ONLY, "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

#[derive(Clone, Copy, PartialEq)]
enum Cli {
    Codex,
    Claude,
}

struct Turn {
    cli: Cli,
    provider: FakeProvider,
    home: AgentHome,
    policy: StallPolicy,
}

impl Turn {
    /// The model makes each call once, waits for it, and then replies.
    async fn calling(cli: Cli, calls: Vec<Response>) -> Self {
        let calls = std::sync::Mutex::new(calls.into_iter());
        let script = move |request: &ProviderRequest| match request.running_session() {
            Some(session) => Response::new().poll(session),
            None => calls.lock().unwrap().next().unwrap_or_else(|| Response::reply("Done.")),
        };
        let provider = FakeProvider::start(script).await.unwrap();
        let home = match cli {
            Cli::Codex => AgentHome::codex(provider.url()),
            Cli::Claude => AgentHome::claude(provider.url()),
        };
        let policy = StallPolicy::default().tool_stall(WINDOW).timeout(Duration::from_secs(90));
        Self { cli, provider, home: home.unwrap(), policy }
    }

    async fn record(&self) -> Record {
        let (bin, env) = (self.home.bin(), self.home.env());
        let agent: Box<dyn Adapter> = match self.cli {
            Cli::Codex => Box::new(Codex::new().bin(bin).env_clear().envs(env).keeper(Keeper::Off)),
            Cli::Claude => {
                Box::new(Claude::new().bin(bin).env_clear().envs(env).keeper(Keeper::Off))
            }
        };
        let task = Task::new("Do the work.").in_folder(self.home.work_dir());
        Run::new(agent, task).policy(self.policy.clone()).supervise().await
    }

    /// Returns how many tools were stopped.
    async fn run(&self, failure: Option<FailureKind>) -> usize {
        let record = self.record().await;
        assert_eq!(record.failure_kind(), failure, "{record:#?}");
        assert!(!record.warnings.contains(&Warning::EvidenceBlind), "{record:#?}");
        record.stopped_tools.len()
    }

    fn has(&self, file: &str) -> bool {
        self.home.work_dir().join(file).exists()
    }
}

fn shell(command: &str) -> Response {
    Response::new().shell(command)
}

async fn a_tool_and_then_its_daemon_compute_in_silence(cli: Cli) {
    let command = format!("{COMPUTES}; rm computed; setsid -f {COMPUTES} >log 2>&1; sleep 8");
    let turn = Turn::calling(cli, vec![shell(&command)]).await;
    turn.run(None).await;
    assert!(turn.has("computed"));
}

async fn an_mcp_server_computes_in_silence(cli: Cli) {
    let call = Response::new().mcp_tool("busy", "work", json!({}));
    let mut turn = Turn::calling(cli, vec![call]).await;
    turn.home = turn.home.with_mcp_server("busy", "node", ["-e", COMPUTING_SERVER]).unwrap();
    if cli == Cli::Codex {
        let required = json!({"mcp_servers": {"busy": {"required": true}}});
        turn.home = turn.home.with_config(required).unwrap();
    }
    turn.run(None).await;
    let results = turn.provider.requests().pop().unwrap().tool_results();
    assert!(results.concat().contains("computed"), "{results:?}");
}

async fn a_hook_computes_in_silence(cli: Cli) {
    let mut turn = Turn::calling(cli, vec![shell("true")]).await;
    turn.home = turn.home.with_hook("Stop", COMPUTES).unwrap();
    turn.policy = turn.policy.stall(WINDOW);
    turn.run(None).await;
    assert!(turn.has("computed"));
}

async fn an_earlier_daemon_does_not_cover_for_a_hang(cli: Cli) {
    let busy =
        "while ((SECONDS < 170)); do for ((i = 0; i < 9000; i++)); do :; done; sleep 0.1; done";
    let daemon = shell(&format!("setsid -f bash -c '{busy}' >log 2>&1; sleep 0.2"));
    let turn = Turn::calling(cli, vec![daemon, shell("sleep 170; true")]).await;
    turn.run(Some(FailureKind::Stuck)).await;
}

async fn a_hung_tool_is_stopped_and_the_turn_goes_on(cli: Cli) {
    let mut turn = Turn::calling(cli, vec![shell("tail -f /dev/null; true")]).await;
    turn.policy = turn.policy.stop_tools(true);
    assert_eq!(turn.run(None).await, 1);
}
