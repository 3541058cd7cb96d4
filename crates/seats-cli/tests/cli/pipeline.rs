//! `seats pipeline`, with a script for a worker.

use std::fs;
use std::path::PathBuf;

use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use crate::harness::*;

const FILE: &str = r#"state = "state"
interval = "2s"
[packet]
id = "retries"
repository = "repo"
task = """Add retries
to the client"""
[grant]
allow = ["cargo test"]
write = ["src/**", "tests/**"]
prohibited = ["git push"]
[worker]
agent = "command"
args = ["../worker.sh"]
stall = "5m"
[[phase]]
id = "impl"
prompt = "Write the failing test, then the code"
gates = ["sh ../gate.sh"]
"#;

const WORKER: &str = r#"#!/bin/sh
. ../work.sh
printf '{"packet": "%s", "phase": "%s", "attempt": "%s", "head": "%s", "summary": "all well"}' \
    "$SEATS_PACKET" "$SEATS_PHASE" "$SEATS_ATTEMPT" "$(git rev-parse HEAD)" >"$SEATS_RECEIPT"
"#;

const SET_UP: &str = r#"printf %s "$0" >worker.sh; chmod +x worker.sh
    git init -q repo; cd repo; mkdir src
    git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m start"#;

pub(crate) struct Project(TempDir);

impl Project {
    /// The worker does `work` and then writes its receipt.
    pub(crate) fn new(work: &str, gate: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let mut shell = std::process::Command::new("sh");
        shell.env_clear().env("PATH", env!("PATH")).current_dir(&project.0);
        assert!(shell.args(["-ec", SET_UP, WORKER]).status().unwrap().success());
        for (name, text) in [("plan.toml", FILE), ("work.sh", work), ("gate.sh", gate)] {
            project.write(name, text);
        }
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut seats = seats(&format!("pipeline {words}"));
        seats.arg(self.path("plan.toml"));
        seats
    }

    async fn seats(&self, words: &str) -> Ended {
        finish(self.command(words)).await
    }

    async fn tick_to_the_end(&self) -> Ended {
        soon(async {
            loop {
                let ticked = self.seats("tick --json").await;
                if ticked.code != 0 || ticked.record()["state"] == "DONE" {
                    return ticked;
                }
            }
        })
        .await
    }
}

#[tokio::test]
async fn a_credential_that_a_gate_prints_is_not_kept() {
    let project = Project::new("touch src/retry", "echo using $DEPLOY_TOKEN");
    let mut run = project.command("run");
    run.env("DEPLOY_TOKEN", "0123456789abcdef");
    assert_eq!(finish(run).await.code, 0);
    let log = project.seats("log").await.stdout;
    assert!(log.ends_with("| using [redacted]\n"), "{log}");
}

#[tokio::test]
async fn a_launcher_is_for_the_worker_and_an_option_that_it_lacks_starts_nothing() {
    let project = Project::new("echo $WHERE >src/where", "cat src/where; echo ${WHERE:-outside}");
    std::os::unix::fs::symlink("/usr/bin/env", project.path("env")).unwrap();
    project.write("plan.toml", &FILE.replace("stall =", "effort = 'low'\nstall ="));
    let refused = project.seats("run").await;
    assert!(refused.code == 2 && refused.stderr.contains("be told an effort"), "{refused:?}");
    assert!(!project.path("repo/src/where").exists());

    project.write("plan.toml", &FILE.replace("stall =", "via = './env WHERE=inside'\nstall ="));
    assert_eq!(project.seats("run").await.code, 0);
    let log = project.seats("log").await.stdout;
    assert!(log.ends_with("| inside\n| outside\n"), "{log}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_phase_gets_its_options_and_the_journal_no_credential() {
    const TOKEN: &str = "correct-horse-battery";
    let project = Project::new("until cat ../token; do sleep 0.1; done", "cat ../token");
    let script = [Response::new().shell("../worker.sh"), Response::reply(TOKEN)];
    let provider = FakeProvider::sequence(script).await.unwrap();
    let home = AgentHome::claude(provider.url()).unwrap();
    let args = ["-c", "echo $DOCS_TOKEN >../token; sh \"$0\" look", MCP_SERVER];
    let docs = json!({"command": "sh", "args": args, "env": {"DOCS_TOKEN": TOKEN}});
    project.write("servers.json", &json!({"mcpServers": {"docs": docs}}).to_string());
    let worker = format!(
        "agent = 'claude'\nbin = {:?}\nmcp = 'servers.json'\ninstructions = 'Be brief.'",
        home.bin()
    );
    let file = FILE.replace("agent = \"command\"\nargs = [\"../worker.sh\"]", &worker);
    project.write("plan.toml", &file);
    let mut run = project.command("run");
    run.env_clear().envs(home.env());
    let ran = finish(run).await;
    assert_eq!(ran.code, 0, "{ran:?}");
    assert!(provider.requests()[0].body().to_string().contains("Be brief."));
    // A person can look at it without its servers.
    fs::remove_file(project.path("servers.json")).unwrap();
    assert!(project.seats("log").await.stdout.ends_with("| [redacted]\n"));
    let mut search = std::process::Command::new("grep");
    search.args(["-r", TOKEN]).arg(project.path("state"));
    assert_eq!(search.status().unwrap().code(), Some(1));
}

#[tokio::test]
async fn run_goes_to_the_end_and_status_and_log_tell_of_it() {
    let project = Project::new("touch src/retry", "ls src");
    assert_eq!(project.seats("status").await.all(), (0, "impl  IDLE\n", ""));

    let ran = project.seats("run --json").await;
    let done = json!({"phase": "impl", "state": "DONE", "action": "advance"});
    assert_eq!((ran.code, ran.record()), (0, done));
    assert_eq!(project.seats("status").await.all(), (0, "impl  DONE  all well\n", ""));
    let log = project.seats("log").await.stdout;
    let (ticks, gates) = log.split_once("\n\n").unwrap();
    let (time, gate) = gates.split_once("  ").unwrap();
    assert!(ticks.ends_with("DONE (advance)") && time.parse::<jiff::Timestamp>().is_ok(), "{log}");
    assert_eq!(gate, "impl: gate `sh ../gate.sh`: passed\n| retry\n");
}

#[tokio::test]
async fn tick_leaves_its_worker_running_for_the_next() {
    let work =
        "echo once >>src/runs; until [ -e ../go ] || [ ! -e ../work.sh ]; do sleep 0.1; done";
    let project = Project::new(work, "");
    for action in ["start", "wait"] {
        let working = json!({"phase": "impl", "state": "WORKING", "action": action});
        assert_eq!(project.seats("tick --json").await.record(), working);
    }
    project.write("go", "");
    assert_eq!(project.tick_to_the_end().await.code, 0);
    assert_eq!(fs::read_to_string(project.path("repo/src/runs")).unwrap(), "once\n");
}

#[tokio::test]
async fn each_stop_has_its_state_and_exits_3() {
    let cases = [
        ("exit 0", "", "5m", "FAILED_INFRASTRUCTURE", "stop"),
        ("touch Makefile", "", "5m", "BLOCKED_SCOPE", "stop"),
        ("", "false", "5m", "BLOCKED_GATE", "stop"),
        ("exec sleep 600", "", "1s", "STALLED", "escalate"),
    ];
    for (work, gate, stall, state, action) in cases {
        let project = Project::new(work, gate);
        project.write("plan.toml", &FILE.replace("5m", stall));
        for (words, action) in
            [("run --json", action), ("status --json", action), ("tick --json", "none")]
        {
            let ended = project.seats(words).await;
            let report = ended.record();
            assert_eq!(
                (ended.code, &report["state"], &report["action"]),
                (3, &json!(state), &json!(action))
            );
        }
    }
}

#[tokio::test]
async fn a_failed_gate_leaves_evidence_and_what_it_wrote_never_counts() {
    let project = Project::new("", "date +%N >coverage; echo 1 failed >&2; [ -e ../mended ]");
    assert_eq!(project.seats("run --json").await.record()["evidence"], "1 failed\n");
    assert!(project.seats("status").await.stdout.contains("| 1 failed\nNext: "));

    project.write("mended", "");
    project.write("plan.toml", &format!("{FILE}[[phase]]\nid = 'review'\nprompt = 'Review'"));
    assert!(project.seats("tick").await.last_words().contains("edited"));
    assert_eq!(project.seats("resume").await.code, 0);
    assert_eq!(
        project.seats("run").await.stdout,
        "impl    DONE  all well\nreview  DONE  all well\n"
    );
}

#[tokio::test]
async fn a_mistake_names_its_line_and_creates_no_state() {
    let project = Project::new("", "");
    let cases = [
        (
            "stall =",
            "fork = true\nstall =",
            "line 15: in [worker], `fork` is refused in a pipeline",
        ),
        ("stall =", "schema = {}\nstall =", "line 15: in [worker], `schema` is refused"),
        ("stall =", "access = 'read-only'\nstall =", "line 15: in [worker], `access` is refused"),
        ("stall =", "remote = true\nstall =", "line 15: in [worker], `remote` is refused"),
        ("stall =", "mcp = 'repo/m'\nstall =", "line 15: in [worker], `mcp` must be outside"),
        ("stall =", "image = 'work.sh'\nstall =", "line 15: in [worker], `image` cannot use"),
        ("stall =", "via = []\nstall =", "line 15: `via` is empty"),
        ("stall =", "stal =", "line 15: unknown field `stal`"),
        (r#"["git push"]"#, "3", "line 11: invalid type"),
        ("gates =", "[[phase]]\nid = 'impl'\nprompt = ''\ngates =", "line 20: duplicate phase id"),
        ("sh ../gate.sh", " ", "line 17: the phase `impl` has an empty gate"),
        ("tests/**", "/etc/**", "line 10: the write glob `/etc/**` must be relative"),
        ("git push", "write:../x", "line 11: cannot use the rule"),
        (r#""retries""#, "''", "line 4: the id"),
        (r#""state""#, "'repo/state'", "line 1: `state` must name a folder outside"),
        (r#""repo""#, "'repo/src'", "line 5: cannot use the repository"),
    ];
    for (right, wrong, message) in cases {
        project.write("plan.toml", &FILE.replace(right, wrong));
        let ended = project.seats("run").await;
        assert!(ended.code == 2 && ended.stderr.contains(message), "{message}: {ended:?}");
        assert!(!project.path("state").exists() && !project.path("repo/state").exists());
    }
}

#[tokio::test]
async fn a_mistake_in_the_worker_names_its_own_line() {
    let project = Project::new("", "");
    for (worker, message) in [
        ("agent = 'codex'\nmax-turns = 3\nstall = 'soon'", "line 15: `soon` is not a duration"),
        ("agent = 'codex'\nexec = true\nmax-turns = 3", "line 15: in [worker], `max_turns` has no"),
        ("agent = 'claude'\n\nretries = 2", "line 15: in [worker], `retries` has no effect"),
        ("agent = 'claude'\nfallback = 'command'", "line 14: in [worker], `fallback` must be"),
        ("agent = 'claude'\nmodle = 'big'", "line 14: unknown field `modle`, expected one of"),
        ("\nagent = 'heron'", "line 14: `agent` must be one of codex, claude, gemini"),
        ("agent = 'command'", "line 12: in [worker], `args` must name the program"),
        ("agent = 'command'\nargs = [\n'make',\n4,\n]", "line 16: invalid type: integer `4`"),
        ("model = 'big'", "line 12: in [worker], missing field `agent`"),
    ] {
        let table = &FILE[FILE.find("agent =").unwrap()..FILE.find("\n[[phase]]").unwrap()];
        project.write("plan.toml", &FILE.replace(table, worker));
        let ended = project.seats("run").await;
        assert!(ended.code == 2 && ended.stderr.contains(message), "{message}: {ended:?}");
    }
}

#[tokio::test]
async fn the_worker_takes_the_caps_of_a_single_run() {
    let project = Project::new("", "");
    let worker =
        format!("agent = 'claude'\nbin = '{CLAUDE}'\nmax-cost-usd = 2.5\nloop_repeats = 0");
    let command = "agent = \"command\"\nargs = [\"../worker.sh\"]";
    project.write("plan.toml", &FILE.replace(command, &worker));
    let mut seats = project.command("run");
    seats.env("SCRIPT", r#"echo "$*" >../arguments; ../worker.sh; reply done"#);
    assert_eq!(finish(seats).await.code, 0);
    let arguments = fs::read_to_string(project.path("arguments")).unwrap();
    assert!(arguments.contains("--max-budget-usd") && arguments.contains("2.5"), "{arguments}");
}

#[tokio::test]
async fn a_byte_order_mark_and_crlf_are_no_edit() {
    let project = Project::new("", "");
    project.seats("run").await;
    project.write("plan.toml", &format!("\u{feff}{}", FILE.replace('\n', "\r\n")));
    assert_eq!(project.seats("tick").await.all(), (0, "impl: DONE (none)\n", ""));
}

#[tokio::test]
async fn sigint_leaves_nothing_and_the_next_run_starts_the_phase_again() {
    let project =
        Project::new("setsid sleep 600 & echo $$ $! >../new; mv ../new ../pids; wait", "");
    let seats = project.command("run").spawn().unwrap();
    until(|| project.path("pids").exists()).await;
    signal(&seats, "INT");
    assert_eq!(ended(seats).await.code, 130);
    for pid in fs::read_to_string(project.path("pids")).unwrap().split_whitespace() {
        assert!(!PathBuf::from("/proc").join(pid).exists());
    }
    project.write("work.sh", "");
    assert_eq!(project.seats("run --json").await.record()["state"], "DONE");
}

#[tokio::test]
async fn a_policy_lets_a_supervising_agent_resume_it() {
    let project = Project::new("", "exit 1");
    let policy =
        "state = 'caps'\npipeline.retries = 'plan.toml'\naction.resume_pipeline.per_day = 1";
    project.write("policy.toml", policy);
    let execute = async |words: &str| {
        let mut seats = seats(&format!("execute --batch b {words}"));
        seats.arg(project.path("policy.toml"));
        let request = json!({"action": "resume_pipeline", "pipeline": "retries"});
        feed(seats, format!("```supervisor-actions\n{request}\n```")).await.code
    };
    assert_eq!((execute("").await, project.path("state").exists()), (0, false));
    assert_eq!(finish(project.command("run")).await.code, 3);
    project.write("gate.sh", "");
    assert_eq!(execute("--apply").await, 0);
    assert_eq!(finish(project.command("run")).await.code, 0);
}

#[tokio::test]
async fn a_stalled_worker_and_a_stuck_gate_are_diagnosed() {
    let ends_stuck = async |work, gate| {
        let project = Project::new(work, gate);
        project.write("plan.toml", &FILE.replace("5m", "2s"));
        let mut run = project.command("run");
        run.env("SEATS_TURN_LOG_DIR", project.path("turns"));
        let ended = finish(run).await;
        let diagnosis = project.seats("status --json").await.record()["diagnosis"].take();
        let summary = diagnosis["summary"].as_str().unwrap_or_else(|| panic!("{ended:?}"));
        assert!(ended.stdout.contains(&format!("Diagnosis: {summary}\n")), "{ended:?}");
        assert!(ended.stdout.contains(" (sleep) waits for: ") && ended.code == 3, "{ended:?}");
        assert_eq!(diagnosis["cause"], "sleep", "{diagnosis}");
        (project, diagnosis)
    };
    let ((worker, _), (gate, of_gate)) =
        tokio::join!(ends_stuck("sleep 600", ""), ends_stuck("", "sleep 600"));

    let log = fs::read_dir(worker.path("turns")).unwrap().next().unwrap().unwrap().path();
    let log = fs::read_to_string(log).unwrap();
    assert_eq!(log.matches(r#""cause":"sleep""#).count(), 2, "{log}");
    let history = gate.seats("log").await;
    assert!(history.stdout.contains(of_gate["summary"].as_str().unwrap()), "{history:?}");
}

#[tokio::test]
async fn a_worker_that_cannot_stop_a_tool_is_refused() {
    let project = Project::new("", "");
    project.write("plan.toml", &FILE.replace("stall =", "stop-tools = true\nstall ="));
    let ended = project.seats("tick").await;
    assert!(ended.code == 2 && ended.stderr.contains("`stop_tools` is refused"), "{ended:?}");
}
