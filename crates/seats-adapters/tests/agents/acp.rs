//! gemini and opencode, beyond the conformance suite. Each takes seconds to start, so a test shows
//! several things. `tests/acp_agent` has the rest, with no process.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use seats_adapters::Acp;
use seats_core::transcript::{CallKind, CallStatus, Item};
use seats_core::{Access, Answer, Conversation, FailureKind, Grant, Record, Run};
use seats_testkit::{AgentHome, ProviderError, ProviderRequest, Response};
use serde_json::json;

use crate::rig::{Cli, DONE, PATIENCE, PROMPT, Ran, Rig, processes_in, until};

const MESSAGE: &str = "Change of plan.";

test_on!([gemini, opencode]:
    an_access_level_outranks_settings_that_allow_everything,
    steering_loses_neither_the_task_nor_a_result,
    quiet_work_goes_on_and_a_hang_is_retried_in_its_conversation,
    a_subagent_at_work_is_not_stuck,
    a_denials_reason_loses_no_work,
    a_provider_error_is_named,
    a_stopped_tool_lets_the_turn_go_on,
);
test_on!([gemini]: retries_that_end_in_nothing_are_no_success, a_bridges_traffic_is_seen);
test_on!([opencode]: workspace_access_stops_at_the_folder, the_port_needs_a_password, a_resumed_turn_costs_only_itself);

async fn with_transcript(run: Run<'_>) -> (Ran, Vec<Item>) {
    let (mut lines, mut items) = (run.handle().transcript(), Vec::new());
    let collect = async {
        while let Some(line) = lines.recv().await {
            items.push(line.item);
        }
    };
    (tokio::join!(Ran::of(run), collect).0, items)
}

async fn an_access_level_outranks_settings_that_allow_everything(cli: Cli) {
    let steps = [
        Response::new().write_file("note.txt", "new\n"),
        Response::new().shell("touch 'a b' && touch c"),
        Response::new().shell("touch refused"),
        Response::reply(DONE),
    ];
    let rig = Rig::new(cli, steps).await.with_home(|home| match cli {
        Cli::Opencode => home.with_config(json!({"agent": {"build": {"permission": "allow"}}})),
        _ => Ok(home),
    });
    let grant = Grant::new(["touch 'a b'", "touch c"]).unwrap();
    let task = rig.task(PROMPT).with_access(Access::Workspace).with_grant(grant);
    let (ran, items) = with_transcript(rig.prepare(task)).await;

    ran.assert_reply(DONE);
    assert_eq!(ran.record.denied, ["touch refused"]);
    let made = ["note.txt", "a b", "c", "refused"].map(|name| rig.path(name).exists());
    assert_eq!(made, [true, true, true, false]);
    let (mut started, mut ended, mut diffs) = (Vec::new(), Vec::new(), Vec::new());
    for item in items {
        match item {
            Item::ToolStarted(call) => started.push((call.kind, call.command, call.folder)),
            Item::ToolFinished(call) => ended.push(call.status),
            Item::FileChange(change) => diffs.push(change.diff),
            _ => {}
        }
    }
    let folder = Some(rig.home.work_dir().to_owned());
    assert_eq!(started[0], (CallKind::Edit, None, None));
    assert_eq!(started[1], (CallKind::Execute, Some("touch 'a b' && touch c".into()), folder));
    assert_eq!(ended, [CallStatus::Ok, CallStatus::Ok, CallStatus::Denied]);
    assert!(matches!(&diffs[..], [diff] if diff.ends_with("@@\n+new\n")), "{diffs:?}");
}

/// Both are a cancel and another prompt, so all depends on what the agent keeps of a cancelled one.
async fn steering_loses_neither_the_task_nor_a_result(cli: Cli) {
    let command = "touch began; until [ -e go ]; do sleep 0.1; done; printf %s-%s it ran";
    let script = move |request: &ProviderRequest| match request.number() {
        0 => Response::hang(),
        1 => Response::new().shell(command),
        _ if request.mentions(MESSAGE) => Response::reply(DONE),
        _ => Response::reply("Nobody has spoken."),
    };
    let rig = Rig::scripted(cli, script).await;
    let run = rig.prepare(rig.task(PROMPT));
    let handle = run.handle();
    let steer = async {
        until("the request hangs", || !rig.provider.requests().is_empty()).await;
        handle.interrupt("Wake up.").await.unwrap();
        until("the tool runs", || rig.path("began").exists()).await;
        handle.nudge(MESSAGE).await.unwrap();
        fs::write(rig.path("go"), "").unwrap();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), steer);

    ran.assert_reply(DONE);
    let told = rig.last_request().body().to_string();
    for words in [PROMPT, "Wake up.", "it-ran", MESSAGE] {
        assert!(told.contains(words), "{words} is not in {:#?}", rig.last_request().user_texts());
    }
}

const TOOL_WINDOW: Duration = Duration::from_secs(13);

/// A command that computes for longer than the window, and prints nothing.
const BUSY: &str = "end=$((SECONDS + 18)); while ((SECONDS < end)); do sleep 0.05; done";

async fn quiet_work_goes_on_and_a_hang_is_retried_in_its_conversation(cli: Cli) {
    let steps = [
        Response::new().shell(format!("bash -c '{BUSY}; touch worked'")),
        Response::new().shell("sleep 600"),
        Response::new().shell("touch again"),
        Response::reply("Let me th").then_hang(),
        Response::reply(DONE),
    ];
    let rig = Rig::new(cli, steps).await;
    let rig = rig.with_policy(|policy| {
        policy.tool_stall(TOOL_WINDOW).model_stall(TOOL_WINDOW * 2).retries(2).timeout(4 * PATIENCE)
    });
    let ran = rig.run().await;

    ran.assert_reply(DONE);
    assert!(rig.path("worked").exists());
    assert_eq!(ran.record.attempts, 3, "{ran:#?}");
    let told = rig.last_request().body().to_string();
    assert!([PROMPT, "touch worked", "touch again"].iter().all(|it| told.contains(it)), "{ran:#?}");
    assert_eq!(processes_in(rig.home.work_dir()), [""; 0]);
}

/// Neither agent shows a subagent's words or its calls.
async fn a_subagent_at_work_is_not_stuck(cli: Cli) {
    let delegate = match cli {
        Cli::Gemini => Response::new()
            .tool("invoke_agent", json!({"agent_name": "generalist", "prompt": "Go."})),
        _ => Response::new().tool(
            "task",
            json!({"subagent_type": "general", "description": "Go", "prompt": "Go."}),
        ),
    };
    let thinking = (0..180).map(|n| format!("Thought {n} is this one. ")).collect::<String>();
    let slowly = Response::new().text(thinking).paced(Duration::from_millis(20));
    let report = match cli {
        Cli::Gemini => Response::new().tool("complete_task", json!({"result": {"response": "ok"}})),
        _ => Response::reply("ok"),
    };
    let steps = [
        delegate,
        slowly.shell(format!("bash -c '{BUSY}; touch worked'")),
        report,
        Response::reply(DONE),
    ];
    let rig = Rig::new(cli, steps).await;
    let rig = rig.with_policy(|policy| policy.tool_stall(TOOL_WINDOW).timeout(2 * PATIENCE));
    rig.run().await.assert_reply(DONE);
    assert!(rig.path("worked").exists());
}

/// Whether the agent ends its turn at a denial or goes on, the reason has to follow as a prompt.
async fn a_denials_reason_loses_no_work(cli: Cli) {
    let script = |request: &ProviderRequest| match request.number() {
        0 => Response::new().shell("printf %s-%s it ran | tee out"),
        1 => Response::new().shell("touch refused"),
        _ if request.mentions(MESSAGE) => Response::reply(DONE),
        _ => Response::hang(),
    };
    let rig = Rig::scripted(cli, script).await.with_home(AgentHome::asking_for_approval);
    let run = rig.prepare(rig.task(PROMPT).with_grant(Grant::new(["printf", "tee"]).unwrap()));
    Ran::of(run.answerer(|_| async { Answer::deny(MESSAGE) })).await.assert_reply(DONE);

    let told = rig.last_request().body().to_string();
    assert_eq!([PROMPT, "it-ran"].map(|words| told.contains(words)), [true; 2]);
}

async fn a_stopped_tool_lets_the_turn_go_on(cli: Cli) {
    let rig = Rig::new(cli, [Response::new().shell("sleep 600"), Response::reply(DONE)]).await;
    let rig = rig.with_policy(|policy| policy.tool_stall(Duration::from_secs(8)).stop_tools(true));
    let ran = rig.run().await;

    ran.assert_reply(DONE);
    assert_eq!((ran.record.attempts, ran.record.stopped_tools.len()), (1, 1));
    assert!(rig.last_request().body().to_string().contains("supervisor stopped"), "{ran:#?}");
}

async fn a_provider_error_is_named(cli: Cli) {
    for (error, kind) in [
        (ProviderError::Unauthorized, FailureKind::NotAuthenticated),
        (ProviderError::Internal, FailureKind::ProviderUnavailable),
    ] {
        Rig::new(cli, [Response::error(error)]).await.run().await.assert_failure(kind);
    }
}

async fn retries_that_end_in_nothing_are_no_success(cli: Cli) {
    let steps = [Response::new().text("I will look.").shell("true"), Response::new().then_refuse()];
    let rig = Rig::new(cli, steps)
        .await
        .with_home(|home| home.with_config(json!({"general": {"maxAttempts": 2}})));
    rig.run().await.assert_failure(FailureKind::Refusal);
}

/// `sed` makes it an agent that seats does not know, whose CLI is one of its helpers.
async fn a_bridges_traffic_is_seen(cli: Cli) {
    let rig = Rig::new(cli, [Response::reply("Let me th").then_hang()]).await;
    let script = r#""$0" --acp | sed -u s/gemini-cli/bridge/"#;
    let bridge = Acp::new("sh").args(["-c", script]).arg(rig.home.bin());
    let policy = rig.policy.clone().model_stall(Duration::from_secs(15));
    let run = Run::new(bridge.env_clear().envs(rig.home.env()), rig.task(PROMPT)).policy(policy);
    let failure = Ran::of(run).await.record.into_result().unwrap_err();
    assert!(failure.detail().ends_with("cause: provider_silent"), "{failure}");
}

async fn workspace_access_stops_at_the_folder(cli: Cli) {
    let write = |path| Response::new().write_file(path, "new");
    let files = ["inside", "../outside", "opencode.json"];
    let rig = Rig::new(cli, files.map(write).into_iter().chain([Response::reply(DONE)])).await;
    fs::create_dir(rig.path("sub")).unwrap();
    let task = rig.task(PROMPT).in_folder(rig.path("sub")).with_access(Access::Workspace);
    let ran = rig.run_task(task).await;

    ran.assert_reply(DONE);
    assert_eq!(files.map(|name| rig.path("sub").join(name).exists()), [true, false, false]);
    assert_eq!(ran.record.changed_files, [rig.path("sub/inside")]);
}

async fn the_port_needs_a_password(cli: Cli) {
    let rig = Rig::new(cli, [Response::reply(DONE)]).await;
    let open_to_all = json!({"server": {"hostname": "0.0.0.0"}});
    let rig = rig.with_home(|home| home.with_config(open_to_all));
    let chat = Conversation::new(Arc::<dyn seats_core::Adapter>::from(
        cli.adapter(&rig.home, &rig.options),
    ));
    assert_eq!(chat.turn(rig.task(PROMPT)).supervise().await.into_result().unwrap(), DONE);

    let addresses = listening_in(rig.home.work_dir());
    let [(host, port)] = &addresses[..] else { panic!("it listens on {addresses:?}") };
    assert_eq!(host, "0100007F");
    let mut socket = TcpStream::connect(("127.0.0.1", *port)).unwrap();
    socket.write_all(b"GET /session HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert!(status.ends_with(b" 401"), "{}", String::from_utf8_lossy(&status));
    chat.close().await;
}

/// The TCP addresses on which this folder's processes listen, with the host as `/proc` writes it.
fn listening_in(folder: &std::path::Path) -> Vec<(String, u16)> {
    let open = processes_in(folder).into_iter().flat_map(|pid| {
        fs::read_dir(format!("/proc/{}/fd", pid.display())).into_iter().flatten().flatten()
    });
    let open: Vec<_> = open.filter_map(|file| fs::read_link(file.path()).ok()).collect();
    let table = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")));
    let table: String = table.into_iter().flatten().collect();
    let listening = |row: &str| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let is_theirs = open.contains(&format!("socket:[{}]", fields[9]).into());
        let (host, port) = fields[1].split_once(':').filter(|_| is_theirs && fields[3] == "0A")?;
        Some((host.to_owned(), u16::from_str_radix(port, 16).unwrap()))
    };
    table.lines().filter_map(listening).collect()
}

async fn a_resumed_turn_costs_only_itself(cli: Cli) {
    let steps = [Response::reply(DONE).usage(1000, 100), Response::reply(DONE).usage(2000, 100)];
    let rig = Rig::new(cli, steps).await;
    let first = rig.run().await;
    let second = rig.run_task(rig.task(MESSAGE).resuming(first.conversation())).await;

    let spent = |Record { usage, .. }: &Record| {
        (usage.input_tokens, usage.cost_usd.map(|cost| (cost * 1e6).round()))
    };
    assert_eq!(spent(&first.record), (Some(1000), Some(4500.0)));
    assert_eq!(spent(&second.record), (Some(2000), Some(7500.0)));
    assert_eq!(rig.provider.requests().len(), 2);
    assert_eq!(rig.last_request().user_texts(), [PROMPT, MESSAGE]);
}
