//! `seats ps`, and the runs that the other commands list.

use std::{fs, io};

use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::account::Rig;
use crate::harness::*;
use crate::pipeline::Project;
use crate::terminal::Terminal;

async fn ps(rig: &Rig, words: &str) -> Ended {
    finish(rig.at(seats(&format!("ps {words}")))).await
}

pub(crate) async fn run_that(rig: &Rig, is_ready: impl Fn(&Value) -> bool) -> Value {
    soon(async {
        loop {
            let runs = ps(rig, "--json").await.record();
            if let Some(run) = runs.as_array().unwrap().iter().find(|run| is_ready(run)) {
                return run.clone();
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    })
    .await
}

async fn lose(rig: &Rig, mut host: Child) -> Value {
    let pid = host.id().unwrap();
    host.kill().await.unwrap();
    run_that(rig, |run| run["host_pid"] == pid && run["state"] == "LOST").await
}

/// The command that resumes it, as if pasted into a shell somewhere else.
fn resuming(rig: &Rig, run: &Value) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", run["resume"].as_str().unwrap()]).kill_on_drop(true);
    shell.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
    shell.current_dir("/").env("XDG_STATE_HOME", rig.path(""));
    shell
}

#[track_caller]
fn assert_nothing_holds(rig: &Rig, words: &[&str]) {
    let files = rig.files().into_iter().filter(|file| file.starts_with(rig.path("seats")));
    let stored: String = files.map(|file| rig.read(file)).collect();
    assert!(stored.contains("run_id") && !words.iter().any(|it| stored.contains(it)), "{stored}");
}

#[tokio::test]
async fn a_run_is_shown_diagnosed_suspended_lost_and_cleared() {
    let rig = Rig::new();
    assert_eq!(ps(&rig, "").await.all(), (0, "No run is live.\n", ""));
    assert_eq!(ps(&rig, "--json").await.all(), (0, "[]\n", ""));
    assert_eq!(rig.files().len(), 0);

    let script = "echo MARKER; sleep 600; true";
    let host = rig.at(shell("MARKER --seat build\u{1b}[2J", script)).spawn().unwrap();
    let other = rig.at(shell("--seat other", script)).spawn().unwrap();
    run_that(&rig, |run| run["seat"] == "other").await;
    let run = run_that(&rig, |run| run["tool"] == "sh" && run["seat"] != "other").await;
    let id = run["run_id"].as_str().unwrap();
    let (start, end) = (&id[..2], &id[28..]);
    let table = ps(&rig, "").await.stdout;
    let row = table.lines().find(|row| row.starts_with(end)).expect(&table);
    assert!(row.contains("  build [2J  command  WORKING  a tool  "), "{table}");

    let one = soon(async {
        loop {
            let one = ps(&rig, end).await;
            if one.stdout.contains("diagnosis: `sleep` (pid ") {
                return one;
            }
        }
    });
    assert!(one.await.stdout.contains(id));
    assert_eq!(ps(&rig, &format!("{id} --json")).await.record()[0]["diagnosis"]["cause"], "sleep");
    assert_nothing_holds(&rig, &["MARKER"]);
    for (words, problem) in [(start, "fits 2"), ("zz", "no run is"), ("other --clear", "not lost")]
    {
        let ended = ps(&rig, words).await;
        assert!(ended.code == 2 && ended.stderr.contains(problem), "{ended:?}");
    }

    signal(&host, "STOP");
    run_that(&rig, |run| run["state"] == "SUSPENDED").await;
    assert_eq!(lose(&rig, host).await["resume"], Value::Null);
    signal(&other, "TERM");
    assert_eq!(ended(other).await.code, 130);
    assert_eq!(ps(&rig, "--clear").await.all(), (0, "", "seats: lost runs cleared: 1\n"));
    assert_eq!(fs::read_dir(rig.path("seats/runs")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_folder_that_cannot_be_used_fails_only_the_reader() {
    let rig = Rig::new();
    fs::create_dir(rig.path("seats")).unwrap();
    fs::write(rig.path("seats/runs"), "").unwrap();
    assert_eq!(finish(rig.at(shell("", "sleep 0.2; echo hi"))).await.all(), (0, "hi\n", ""));
    let ended = ps(&rig, "").await;
    assert!(ended.code == 1 && ended.stderr.starts_with("seats: cannot use `"), "{ended:?}");
}

#[tokio::test]
async fn the_command_keeps_the_options_and_names_those_that_it_cannot_store() {
    let rig = Rig::new();
    let mut host = rig.at(claude("MARKER --stall 1h --instructions MARKER", "exec sleep 600"));
    host.args(["--allow", "cargo test", "--", "--append-system-prompt", "MARKER"]);
    let host = host.spawn().unwrap();
    run_that(&rig, |run| run["has_begun"] == true).await;
    let lost = lose(&rig, host).await;

    let resume = lost["resume"].as_str().unwrap();
    assert!(resume.contains("seats run claude --resume thread '"), "{resume}");
    assert!(resume.contains(" --allow 'cargo test'") && resume.contains(" --stall 1h"), "{resume}");
    assert_eq!(finish(resuming(&rig, &lost)).await.code, 2, "a shell should refuse {resume}");
    let advice = format!("leaves out --instructions, the arguments after --):\n  {resume}\n");
    assert!(ps(&rig, "").await.stdout.ends_with(&advice));
    assert_nothing_holds(&rig, &["MARKER"]);
}

#[tokio::test]
async fn a_launcher_with_a_credential_is_not_stored() {
    let rig = Rig::new();
    let mut host = rig.at(claude("go", "exec sleep 600"));
    let host = host.args(["--via", "env DB=postgres://u:MARKER@db"]).spawn().unwrap();
    run_that(&rig, |run| run["has_begun"] == true).await;
    assert!(lose(&rig, host).await["resume"].as_str().unwrap().ends_with(" <FILL IN>"));
    assert_nothing_holds(&rig, &["MARKER"]);
}

#[tokio::test]
async fn a_turn_that_had_not_begun_is_not_resumed() {
    let rig = Rig::new();
    let mut host = rig.at(claude("go --resume thread", ""));
    let host = host.args(["--via", "sh -c 'exec sleep 600'"]).spawn().unwrap();
    run_that(&rig, |run| run["conversation_id"] == "thread").await;
    assert_eq!(lose(&rig, host).await["resume"], Value::Null);
    assert!(ps(&rig, "").await.stdout.contains("had not begun"));
}

#[tokio::test]
async fn a_run_that_waits_for_its_account_says_so() {
    let rig = Rig::new();
    let start = || rig.at(claude("go --account team --account-limit 1", "exec sleep 600")).spawn();
    let _hosts = [start().unwrap(), start().unwrap()];
    run_that(&rig, |run| run["state"] == "WORKING").await;
    run_that(&rig, |run| run["state"] == "QUEUED").await;
    let table = ps(&rig, "").await.stdout;
    assert!(
        table.lines().any(|it| it.contains(" QUEUED ") && it.contains("its account")),
        "{table}"
    );
}

#[tokio::test]
async fn a_run_that_was_handed_off_is_resumed_as_its_fallback() {
    let rig = Rig::new();
    std::os::unix::fs::symlink(CLAUDE, rig.path("claude")).unwrap();
    let refuses = r#"read -r line; id=${line#*'"id":'}; id=${id%%[,\}]*}
        error='{"code": -32000, "message": "Authentication required"}'
        echo "{\"jsonrpc\": \"2.0\", \"id\": $id, \"error\": $error}"; cat >/dev/null"#;
    let mut host = rig.at(seats("run acp go --fallback claude --account team --stall 1h -- sh -c"));
    host.arg(refuses).env("SCRIPT", "exec sleep 600");
    host.env("PATH", format!("{}:{}", rig.path("").display(), env!("PATH")));
    let host = host.spawn().unwrap();
    run_that(&rig, |run| {
        run["agent"] == "claude" && run["conversation_id"] == "thread" && run["has_begun"] == true
    })
    .await;

    let lost = lose(&rig, host).await;
    let resume = lost["resume"].as_str().unwrap();
    assert!(resume.contains(" run claude --resume thread '"), "{lost}");
    assert!(resume.ends_with("' --stall 1h") && lost["resume_note"].is_null(), "{lost}");
}

#[tokio::test]
async fn a_lost_pipeline_is_resumed_by_its_own_command() {
    let (rig, project) = (Rig::new(), Project::new("", "exec sleep 600"));
    let host = rig.at(project.command("run")).spawn().unwrap();
    run_that(&rig, |run| run["seat"] == "retries.gate" && run["state"] == "WORKING").await;
    let lost = lose(&rig, host).await;

    project.write("gate.sh", "until test -e ../go; do sleep 0.1; done");
    let resumed = resuming(&rig, &lost).spawn().unwrap();
    let entry = rig.path(format!("seats/runs/{}.json", lost["run_id"].as_str().unwrap()));
    until(|| !entry.exists()).await;
    project.write("go", "");
    let ended = ended(resumed).await;
    assert!(ended.code == 0 && ended.stdout.contains("DONE"), "{ended:?}");
    assert_eq!(ps(&rig, "--json").await.record(), json!([]));
}

#[tokio::test]
async fn a_pipeline_writes_no_list_in_its_own_work_tree() {
    let project = Project::new("sleep 1", "true");
    let mut run = project.command("run");
    run.env("XDG_STATE_HOME", project.path("repo")).env("SEATS_TURN_LOG_DIR", project.path("log"));
    let ended = finish(run).await;
    assert!(ended.code == 0 && !project.path("repo/seats/runs").exists(), "{ended:?}");
}

#[tokio::test]
async fn a_turn_of_the_acp_server_is_resumed_in_the_clients_folder() {
    let rig = Rig::new();
    let mut server = rig.at(seats("acp claude --seat editor --no-store --bin"));
    let mut server = server.arg(CLAUDE).env("SCRIPT", "exec sleep 600").spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut request = async |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    };
    fs::create_dir(rig.path("it's $here")).unwrap();
    request("session/new", json!({"cwd": rig.path("it's $here"), "mcpServers": []})).await;
    let created: Value = soon(output.next_line()).await.unwrap().unwrap().parse().unwrap();
    assert_eq!(ps(&rig, "--json").await.record(), json!([]));
    let prompt = json!([{"type": "text", "text": "Go."}]);
    request(
        "session/prompt",
        json!({"sessionId": created["result"]["sessionId"], "prompt": prompt}),
    )
    .await;
    run_that(&rig, |run| {
        run["seat"] == "editor" && run["conversation_id"] == "thread" && run["has_begun"] == true
    })
    .await;

    let mut resumed = resuming(&rig, &lose(&rig, server).await);
    resumed.env("SCRIPT", r#"reply "${PWD##*/} $*""#);
    let ended = finish(resumed).await;
    assert!(
        ended.stdout.starts_with("it's $here ") && ended.stdout.contains("thread"),
        "{ended:?}"
    );
}

#[tokio::test]
async fn watching_a_pipe_gives_a_line_for_each_refresh_until_it_closes() {
    let rig = Rig::new();
    let mut watch = rig.at(seats("ps --watch --json")).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    assert_eq!(soon(lines.next_line()).await.unwrap().unwrap(), "[]");
    let _host = rig.at(shell("", "sleep 600")).spawn().unwrap();
    soon(async { while lines.next_line().await.unwrap().unwrap() == "[]" {} }).await;
    drop(lines);
    assert_eq!(ended(watch).await.all(), (0, "", ""));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn watching_fills_a_terminal_of_any_size_and_gives_it_back() {
    let rig = Rig::new();
    let watch = r#"echo before; XDG_STATE_HOME=$STATE "$SEATS" ps --watch"#;
    let terminal = Terminal::with_env(watch, [("STATE", rig.path(""))]);
    terminal.screen_that(|screen| screen == "No run is live.").await;
    let hosts = ["--tmux", "", ""].map(|how| rig.at(shell(how, "sleep 600")).spawn().unwrap());
    terminal.screen_that(|it| it.contains("  tmux -S ") && it.lines().count() == 4).await;

    terminal.tmux(&["resize-window", "-x", "30", "-y", "4"]);
    let screen = terminal.screen_with("and 2 more lines").await;
    assert!(screen.starts_with("RUN ") && screen.lines().count() == 3, "{screen}");
    terminal.tmux(&["resize-window", "-x", "200", "-y", "100"]);
    terminal.keys(&["C-c"]);
    let screen = terminal.screen_with("status 130").await;
    assert!(screen.contains("before") && !screen.contains("RUN "), "{screen}");
    for host in hosts {
        signal(&host, "TERM");
        ended(host).await;
    }
}

/// The host is killed during a tool, and the command that is shown finishes the turn.
async fn is_resumed(agent: &str, home: fn(String) -> io::Result<AgentHome>) {
    let provider = FakeProvider::start(|request| match request.running_session() {
        _ if request.mentions("cut short") && request.mentions("MARKER") => {
            Response::reply("Done.")
        }
        Some(session) => Response::new().poll(session),
        None => Response::new().text("MARKER").shell("echo MARKER; touch begun; tail -f .git/HEAD"),
    });
    let provider = provider.await.unwrap();
    let (rig, home) = (Rig::new(), home(provider.url().to_owned()).unwrap());
    let mut host = seats(&format!("run {agent} MARKER --bin"));
    host.arg(home.bin()).arg("--cwd").arg(home.work_dir()).env_clear().envs(home.env());
    let host = rig.at(host).spawn().unwrap();
    until(|| home.work_dir().join("begun").exists()).await;

    let run = run_that(&rig, |run| run["waiting_for"] == "tool" && run["tool"].is_string()).await;
    assert!(run["agent"] == agent && run["conversation_id"].is_string(), "{run}");
    let diagnosed = ps(&rig, &format!("{agent} --json")).await;
    assert!(diagnosed.record()[0]["diagnosis"]["summary"].is_string(), "{diagnosed:?}");
    let lost = lose(&rig, host).await;
    assert_nothing_holds(&rig, &["MARKER", AgentHome::API_KEY]);

    let mut resumed = resuming(&rig, &lost);
    resumed.env_clear().envs(home.env()).env("XDG_STATE_HOME", rig.path(""));
    let ended = finish(resumed).await;
    assert_eq!((ended.code, ended.stdout.trim()), (0, "Done."), "{lost} {ended:?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_lost_codex_is_resumed() {
    is_resumed("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_lost_claude_is_resumed() {
    is_resumed("claude", AgentHome::claude).await;
}
