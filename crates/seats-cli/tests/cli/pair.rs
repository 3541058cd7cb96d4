//! `seats pair`.

use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use seats_testkit::{AgentHome, FakeProvider, ProviderRequest, Response};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::account;
use crate::diagnosis::STOPS_TOOLS;
use crate::harness::*;
use crate::ps::run_that;

const GUIDANCE: &str = "Change of plan.";

/// A real codex that hangs until it has guidance, and a real claude that observes it.
struct Rig {
    worker: FakeProvider,
    observer: FakeProvider,
    codex: AgentHome,
    claude: AgentHome,
    folder: TempDir,
}

impl Rig {
    async fn new(observer: impl Fn(&ProviderRequest) -> Response + Send + Sync + 'static) -> Self {
        let worker = FakeProvider::start(|request| match request.mentions(GUIDANCE) {
            true => Response::reply("Done."),
            false => Response::hang(),
        });
        let (worker, observer) = tokio::try_join!(worker, FakeProvider::start(observer)).unwrap();
        let codex = AgentHome::codex(worker.url()).unwrap();
        let claude = AgentHome::claude(observer.url()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        if claude.bin().is_absolute() {
            symlink(claude.bin(), folder.path().join("claude")).unwrap();
        }
        Self { worker, observer, codex, claude, folder }
    }

    fn pair(&self) -> Command {
        let mut seats = seats("pair codex work --observer claude:critical --bin");
        seats.arg(self.codex.bin()).arg("--cwd").arg(self.codex.work_dir());
        seats.arg("--state").arg(self.folder.path().join("state"));
        seats.arg("--log-dir").arg(self.folder.path().join("turns"));
        for (name, _) in self.claude.env() {
            seats.arg("--observer-env").arg(name);
        }
        let path = format!("{}:{}", self.folder.path().display(), std::env::var("PATH").unwrap());
        seats.env_clear().envs(self.claude.env()).envs(self.codex.env()).env("PATH", path);
        seats
    }

    /// The one line of this seat.
    fn logged(&self, seat: &str) -> Value {
        let file = self.folder.path().join(format!("turns/{seat}.jsonl"));
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude_interrupts_codex() {
    let call = |tool, arguments| Response::new().mcp_tool("seats_pair", tool, arguments);
    let steer =
        json!({"kind": "interrupt", "reason": "slow", "guidance": GUIDANCE, "command_id": "1"});
    let worker_hangs = Arc::new(AtomicBool::new(false));
    let may_steer = Arc::clone(&worker_hangs);
    let rig = Rig::new(move |request| match request.mentions("repeated") {
        true if request.mentions("DONE") => Response::reply("It came round."),
        true => call("watch", json!({"until": "end"})),
        false if may_steer.load(Ordering::SeqCst) => call("steer", steer.clone()),
        false => call("watch", json!({"until": "end", "timeout": "200ms"})),
    })
    .await;
    let seats = rig.pair().spawn().unwrap();
    soon(rig.worker.wait_for_requests(1)).await;
    worker_hangs.store(true, Ordering::SeqCst);
    let supervision = "seats: observer claude-1 interrupts (slow): Change of plan.\n\
                       seats: observer claude-1 is done: It came round.\n";

    assert_eq!(ended(seats).await.all(), (0, "Done.\n", supervision));
    assert_eq!(rig.observer.requests()[0].model(), "critical");
    assert!(rig.worker.requests().pop().unwrap().mentions("`claude-1`"));

    let (worker, observer) = (rig.logged("codex"), rig.logged("codex.claude-1"));
    assert_eq!([&worker["outcome"], &observer["outcome"]], ["delivered", "delivered"]);
    assert_eq!([&observer["agent"], &observer["trigger"]], ["claude", "observer"]);
    assert!(observer["input_tokens"].as_u64() > Some(0), "{observer}");
    assert!(observer["quiet_ms"]["tool"].is_null(), "{observer}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn its_runs_are_listed_and_sigint_cancels_them() {
    let (rig, listed) = (Rig::new(|_| Response::hang()).await, account::Rig::new());
    let seats = listed.at(rig.pair()).args(["--seat", "fixer"]).spawn().unwrap();
    soon(rig.worker.wait_for_requests(1)).await;
    soon(rig.observer.wait_for_requests(1)).await;
    for (seat, is_resumable) in [("fixer", true), ("fixer.claude-1", false)] {
        let run = run_that(&listed, |run| run["seat"] == seat && run["has_begun"] == true);
        assert_eq!(run.await["resume"].is_string(), is_resumable);
    }
    signal(&seats, "INT");

    let ended = ended(seats).await;
    assert!(ended.code == 130 && ended.last_words().starts_with("seats: cancelled"), "{ended:?}");
    for seat in ["fixer", "fixer.claude-1"] {
        assert_eq!(rig.logged(seat)["outcome"], "cancelled");
    }
}

#[tokio::test]
async fn a_wrong_argument_starts_nothing() {
    for (words, complaint) in [
        ("", "--observer <AGENT[:MODEL]>"),
        ("--observer command", "write codex or claude"),
        ("--observer claude:", "name a model"),
        (&"--observer claude ".repeat(5), "at most 4"),
        ("--observer claude --steer-limit 17", "1..=16"),
        ("--observer claude --observer-env KEY=hunter2", "is not the name of a variable"),
        ("--observer claude --fallback claude", "only for `seats run`"),
        ("--observer claude --record mine", "only for `seats run`"),
        ("--observer claude", "--observer cannot start"),
    ] {
        let mut seats = seats(&format!("pair codex work {words}"));
        seats.env("PATH", "/nowhere");
        let ended = finish(seats).await;
        assert!(ended.code == 2 && ended.stderr.contains(complaint), "{words}: {ended:?}");
        assert!(!ended.stderr.contains("hunter2"));
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_stopped_tool_and_a_diagnosis_are_shown() {
    let mut rig = Rig::new(|_| Response::reply("Nothing to add.")).await;
    let script = [Response::new().shell("tail -f .git/HEAD"), Response::hang()];
    rig.worker = FakeProvider::sequence(script).await.unwrap();
    rig.codex = AgentHome::codex(rig.worker.url()).unwrap();
    let mut seats = rig.pair();
    seats.args(STOPS_TOOLS.split(' ')).args(["--model-stall", "5s"]);
    let ended = finish(seats).await;
    let is_shown = ["seats: stopped `", "seats: diagnosis: "].map(|it| ended.stderr.contains(it));
    assert_eq!((ended.code, is_shown), (10, [true; 2]), "{ended:?}");
}
