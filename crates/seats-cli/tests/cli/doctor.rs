//! `seats doctor`, and the preflight's version check.

use std::fs;
use std::os::unix::fs::symlink;

use seats_adapters::{Claude, Codex};
use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::harness::*;

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/installed.sh");

/// A home that is also the whole of `PATH`, with stand-ins for these programs.
struct Machine(TempDir);

impl Machine {
    fn with(programs: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        symlink("/bin/true", folder.path().join("true")).unwrap();
        programs.iter().for_each(|name| symlink(STAND_IN, folder.path().join(name)).unwrap());
        Self(folder)
    }

    /// `version` and `status` are the stand-ins' answers, in shell.
    async fn run(&self, words: &str, version: &str, status: &str) -> Ended {
        finish(self.command(words, version, status)).await
    }

    fn command(&self, words: &str, version: &str, status: &str) -> Command {
        let mut seats = seats(words);
        seats.env_clear().envs(["HOME", "PATH"].map(|name| (name, self.0.path())));
        seats.env("VERSION", version).env("STATUS", status).current_dir(self.0.path());
        seats
    }
}

#[track_caller]
fn finding(ended: &Ended, check: &str) -> Value {
    let findings = ended.record()["findings"].as_array().unwrap().clone();
    let found = findings.into_iter().find(|finding| finding["check"] == check);
    found.unwrap_or_else(|| panic!("no {check} in {ended:?}"))
}

#[test]
fn the_tested_versions_are_the_pinned_ones() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/with-agents");
    let script = fs::read_to_string(script).unwrap();
    assert!(script.contains(&format!("CODEX_VERSION={}\n", Codex::TESTED_VERSION)));
    assert!(script.contains(&format!("CLAUDE_VERSION={}\n", Claude::TESTED_VERSION)));
}

#[tokio::test]
async fn one_usable_agent_is_enough_and_none_is_not() {
    let version = format!("echo codex-cli {}", Codex::TESTED_VERSION);
    let machine = Machine::with(&["codex"]);
    let ended = machine.run("doctor --json", &version, "true").await;
    let codex = finding(&ended, "codex");
    assert_eq!((ended.code, &codex["status"]), (0, &json!("ok")), "{ended:?}");
    assert_eq!(codex["path"], json!(machine.0.path().join("codex")));
    assert_eq!(finding(&ended, "claude")["status"], "missing");
    assert_eq!(finding(&ended, "tmux")["status"], "missing");
    assert_eq!(finding(&ended, "containment")["level"], "tree");

    let ended = Machine::with(&[]).run("doctor", "", "").await;
    assert_eq!(ended.code, 1);
    assert!(ended.stdout.contains("broken   agents       none is usable\n"), "{ended:?}");
}

#[tokio::test]
async fn only_a_version_that_cannot_work_is_refused() {
    let machine = Machine::with(&["claude"]);
    for (version, status, refusal) in [
        ("echo 9.0.0", "warning", None),
        ("echo 2.0.1", "warning", None),
        (
            "echo 1.0.99",
            "broken",
            Some("unsupported: `claude` is version 1.0.99, which is too old"),
        ),
        ("echo hello", "broken", Some("unsupported: `claude --version` names no version")),
        ("echo no node >&2; exit 127", "broken", Some("no node")),
    ] {
        let ended = machine.run("doctor --json", version, "").await;
        assert_eq!(finding(&ended, "claude")["status"], status, "{ended:?}");
        assert_eq!(ended.code, i32::from(refusal.is_some()), "{ended:?}");

        let ended = machine.run("run claude hi --preflight --json", version, "").await;
        assert_eq!(ended.record()["attempts"] == 0, refusal.is_some(), "{ended:?}");
        assert!(ended.last_words().contains(refusal.unwrap_or_default()), "{ended:?}");
    }
}

#[tokio::test]
async fn a_version_below_the_floor_is_pointed_out() {
    let floor = Claude::FLOOR_VERSION.to_string();
    for (program, version, is_old) in [
        ("claude", "2.0.1", true),
        ("claude", &floor, false),
        ("claude", "0.0.0", false),
        ("tmux", "tmux 2.9a", true),
        ("tmux", "tmux 3.2a", false),
        ("tmux", "tmux next-3.10", false),
        ("tmux", "tmux master", false),
    ] {
        let machine = Machine::with(&[program]);
        let found =
            finding(&machine.run("doctor --json", &format!("echo {version}"), "").await, program);
        let names_floor = found["advice"].to_string().contains(found["floor"].as_str().unwrap());
        assert_eq!(names_floor, is_old, "{found}");
    }
}

#[tokio::test]
async fn sign_in_is_told_without_showing_a_credential() {
    const KEY: &str = "sk-dummy-never-shown";
    for (agent, status, key, sign_in) in [
        ("codex", "echo API key $CODEX_API_KEY >&2", KEY, "signed_in"),
        ("codex", "echo Not logged in >&2; exit 1", KEY, "variable"),
        ("codex", "echo Not logged in >&2; exit 1", "", "signed_out"),
        ("codex", "echo Error >&2; exit 1", "", "unknown"),
        ("claude", r#"echo '{"loggedIn": true}'"#, "", "signed_in"),
        ("claude", r#"echo '{"loggedIn": false}'; exit 1"#, "", "signed_out"),
        ("claude", "echo unknown option >&2; exit 1", "", "unknown"),
    ] {
        let machine = Machine::with(&[agent]);
        let mut doctor = machine.command("doctor --json", "echo 9.0.0", status);
        doctor.env("CODEX_API_KEY", key);
        let ended = finish(doctor).await;
        assert_eq!(finding(&ended, agent)["sign_in"], sign_in, "{status}");
        assert_eq!(ended.code, i32::from(sign_in == "signed_out"), "{ended:?}");
        assert!(!format!("{ended:?}").contains(KEY));
    }
}

#[tokio::test]
async fn a_seat_is_named_after_three_bad_turns_in_a_row() {
    let machine = Machine::with(&["codex"]);
    for (seat, outcomes) in [
        ("failing", "failed delivered failed cancelled failed reply_lost cancelled"),
        ("recovered", "failed failed failed silent"),
        ("twice", "failed cancelled failed"),
    ] {
        let line =
            |outcome| json!({"ts": "2026-01-02T03:04:05Z", "seat": seat, "outcome": outcome});
        let lines: String = outcomes.split(' ').map(|word| format!("{}\n", line(word))).collect();
        fs::write(machine.0.path().join(format!("{seat}.jsonl")), lines).unwrap();
    }
    let ended = machine.run("doctor --log-dir .", "echo 9.0.0", "").await;
    let named: Vec<_> = ended.stdout.lines().filter(|line| line.starts_with("broken")).collect();
    let detail = "failing: 3 turns in a row were not ok, last reply_lost at 2026-01-02T03:04:05Z";
    assert_eq!((ended.code, named), (1, vec![&*format!("broken   seat         {detail}")]));

    assert_eq!(machine.run("doctor --log-dir nowhere", "", "").await.code, 2);
}

async fn is_found_and_passes_preflight(agent: &str, home: AgentHome, key: &str, sign_in: &str) {
    let links = TempDir::new().unwrap();
    symlink(home.bin(), links.path().join(agent)).unwrap();
    let path = format!("{}:{}", links.path().display(), std::env::var("PATH").unwrap());
    let command = |words: &str| {
        let mut seats = seats(words);
        seats.env_clear().envs(home.env()).env("PATH", &path).current_dir(home.work_dir());
        seats
    };

    let found = finding(&finish(command("doctor --json")).await, agent);
    assert!(found["version"].is_string() && found["sign_in"] == sign_in, "{found}");

    let mut keyless = command("doctor --json");
    keyless.env_remove(key);
    assert_eq!(finding(&finish(keyless).await, agent)["sign_in"], "signed_out");

    let run = finish(command(&format!("run {agent} hi --preflight --credential {key}"))).await;
    assert_eq!((run.code, &*run.stdout), (0, "Done.\n"), "{run:?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn real_codex() {
    let provider = FakeProvider::sequence([Response::reply("Done.")]).await.unwrap();
    let home = AgentHome::codex(provider.url()).unwrap();
    is_found_and_passes_preflight("codex", home, "OPENAI_API_KEY", "variable").await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn real_claude() {
    let provider = FakeProvider::sequence([Response::reply("Done.")]).await.unwrap();
    let home = AgentHome::claude(provider.url()).unwrap();
    is_found_and_passes_preflight("claude", home, "ANTHROPIC_API_KEY", "signed_in").await;
}
