//! Diagnoses and stopped tools: what the command shows of them, and what it stores.

use seats_testkit::{AgentHome, FakeProvider, ProviderRequest, Response};
use serde_json::{Value, json};

use crate::account::Rig;
use crate::harness::*;

/// Options under which [`hangs_until_told`] has its command stopped soon.
pub(crate) const STOPS_TOOLS: &str = "--stop-tools --blocked-stall 2s --tool-stall 4s";

const STOPPED: &str = "seats: stopped `tail -f .git/HEAD`: ";

pub(crate) fn hangs_until_told(request: &ProviderRequest) -> Response {
    match request.running_session() {
        _ if request.mentions("stopped the command") => Response::reply("Done."),
        Some(session) => Response::new().poll(session),
        None => Response::new().shell("tail -f .git/HEAD"),
    }
}

#[tokio::test]
async fn a_stuck_run_says_why_and_only_its_cause_is_logged() {
    let rig = Rig::new();
    let options = "--stall 2s --json --record record --transcript all --job-summary";
    let ended = finish(rig.at(shell(options, "echo half$((1 + 1))way; sleep 600; true"))).await;
    let diagnosis = &ended.record()["diagnosis"];
    let (cause, summary) = (&diagnosis["cause"], diagnosis["summary"].as_str().unwrap());
    assert!(ended.code == 10 && ended.last_words().starts_with("seats: stuck: "), "{ended:?}");
    assert!(
        ended.stderr.contains(&format!("seats: diagnosis: {summary}\n  call: sh -c 'echo")),
        "{ended:?}"
    );
    assert!(cause == "sleep" && ended.stderr.contains(" (sleep) waits for: "), "{ended:?}");
    assert_eq!(ended.stderr.matches("half2way").count(), 1, "{ended:?}");

    let stored: Value = rig.read("record").parse().unwrap();
    let transcribed = crate::events::last_record(&rig.read("all"));
    assert_eq!([&stored["diagnosis"], &transcribed["diagnosis"]], [diagnosis; 2]);
    assert!(rig.read("summary").contains("| Diagnosis | "));

    let mut line: Value = rig.read("seats/turns/command.jsonl").parse().unwrap();
    assert_eq!(line["cause"].take(), *cause);
    assert!(!["sleep", "half2way"].iter().any(|word| line.to_string().contains(word)), "{line}");
    let report = finish(rig.at(seats("report --json"))).await.record();
    assert_eq!(report["causes"], json!({"sleep": 1}));
    assert!(finish(rig.at(seats("report"))).await.stdout.contains("Cause of stall"));
}

#[tokio::test]
async fn a_worker_that_cannot_stop_a_tool_is_not_started() {
    let touch = "touch started";
    let mut exec = seats("run codex hi --exec --stop-tools --json --bin");
    exec.arg(CLAUDE).env("SCRIPT", touch);
    let remote = claude("hi --stop-tools --json --via env --remote", touch);
    for seats in [shell("--stop-tools --json", touch), exec, remote] {
        let rig = Rig::new();
        let ended = finish(rig.at(seats)).await;
        assert!(ended.last_words().starts_with("seats: unsupported: "), "{ended:?}");
        assert!(ended.record()["attempts"] == 0 && !rig.path("started").exists());
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_stopped_tool_is_shown_and_its_turn_is_no_guide_to_a_window() {
    let provider = FakeProvider::start(hangs_until_told).await.unwrap();
    let (rig, home) = (Rig::new(), AgentHome::claude(provider.url()).unwrap());
    let mut run = seats(&format!("run claude hi {STOPS_TOOLS} --transcript all --bin"));
    run.arg(home.bin()).arg("--cwd").arg(home.work_dir()).env_clear().envs(home.env());
    let ended = finish(rig.at(run)).await;
    assert_eq!((ended.code, &*ended.stdout), (0, "Done.\n"), "{ended:?}");
    assert!(ended.stderr.contains(STOPPED) && !ended.stderr.contains("diagnosis"), "{ended:?}");

    let lines = crate::events::whole_transcript(&rig.read("all"));
    let step = lines.iter().find(|line| line["step"] == "stop_tool").unwrap();
    let line = rig.read("seats/turns/claude.jsonl");
    assert!(!line.contains("tail"), "{line}");
    assert_eq!(line.parse::<Value>().unwrap()["cause"], step["diagnosis"]["cause"]);
    let report = finish(rig.at(seats("report --json"))).await.record();
    assert_eq!((&report["ok"], &report["windows"]), (&json!(1), &json!([])));
}
