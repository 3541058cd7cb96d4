//! The real codex in a pane, with a provider that answers as the test says.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use seats_adapters::{Codex, Tmux};
use seats_core::{Event, FailureKind, Grant, RetryCause, Run, Task};
use seats_testkit::{AgentHome, FakeProvider, ProviderError, ProviderRequest, Response};
use serde_json::json;

use crate::rig::{Ended, Live, UsersServer, is_alive, policy, until};

pub(crate) const PROMPT: &str = "Do the work.";
const MESSAGE: &str = "Change of plan.";
pub(crate) const DONE: &str = "Done.";

/// Runs until the test lets it go.
const HELD: &str = "echo $$ > pid.new; mv pid.new pid; until [ -e go ]; do sleep 0.1; done";

pub(crate) struct Rig {
    pub(crate) home: AgentHome,
    pub(crate) provider: FakeProvider,
}

impl Rig {
    pub(crate) async fn new(
        script: impl Fn(&ProviderRequest) -> Response + Send + Sync + 'static,
    ) -> Self {
        // The interface also asks for a title, in JSON.
        let script = move |request: &ProviderRequest| match request.body().pointer("/text/format") {
            Some(_) => Response::reply(r#"{"title":"Work"}"#),
            None => script(request),
        };
        let provider = FakeProvider::start(script).await.unwrap();
        let home = AgentHome::codex(provider.url()).and_then(AgentHome::without_retries).unwrap();
        Self { home, provider }
    }

    /// The model answers [`PROMPT`] with `calls` and waits for them, and repeats anything else.
    async fn calling(calls: Response) -> Self {
        Self::new(move |request| match request.running_session() {
            _ if request.prompt() != PROMPT => Response::reply(request.prompt()),
            Some(session) => Response::new().poll(session),
            None if request.tool_results().is_empty() => calls.clone(),
            None => Response::reply(DONE),
        })
        .await
    }

    pub(crate) fn with(self, change: impl FnOnce(AgentHome) -> io::Result<AgentHome>) -> Self {
        Self { home: change(self.home).unwrap(), ..self }
    }

    pub(crate) fn codex(&self) -> Codex {
        Codex::new().bin(self.home.bin()).env_clear().envs(self.home.env())
    }

    pub(crate) fn task(&self, prompt: &str) -> Task {
        Task::new(prompt).in_folder(self.home.work_dir())
    }

    fn start(&self, task: Task) -> Live {
        Live::start(Tmux::codex(self.codex()), task)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.work_dir().join(name)
    }

    /// Waits for [`HELD`] to run, and gives its pid.
    async fn held(&self) -> String {
        until("the tool runs", || self.path("pid").exists()).await;
        fs::read_to_string(self.path("pid")).unwrap().trim().to_owned()
    }
}

pub(crate) fn code_mode(home: AgentHome) -> io::Result<AgentHome> {
    home.with_config(json!({"model": null}))
}

async fn asked(live: &Live) -> seats_core::Request {
    live.event(|event| match event {
        Event::ApprovalRequested(approval) => Some(approval.request.clone()),
        _ => None,
    })
    .await
}

fn count(ended: &Ended, is_it: impl Fn(&Event) -> bool) -> usize {
    ended.events.iter().filter(|event| is_it(event)).count()
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn command_like_text_arrives_as_text_in_each_panes_own_thread() {
    let rig = Rig::calling(Response::new()).await;
    let prompts = ["!touch ran; look at @READ", "/status costs $HO"];
    for (live, prompt) in prompts.map(|prompt| (rig.start(rig.task(prompt)), prompt)) {
        live.end().await.assert_reply(prompt);
    }
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_resumed_run_reports_only_what_is_new() {
    let history =
        |request: &ProviderRequest| format!("{} {:?}", request.model(), request.user_texts());
    let rig = Rig::new(move |request| Response::reply(history(request))).await;
    let first = rig.start(rig.task("one")).end().await;
    first.assert_reply(r#"gpt-5.5 ["one"]"#);

    let task = rig.task("two").resuming(first.record.conversation_id.as_ref().unwrap());
    let second = Live::start(Tmux::codex(rig.codex().model("other")), task).end().await;
    second.assert_reply(r#"other ["one", "two"]"#);
    assert_eq!(second.record.conversation_id, first.record.conversation_id);
    assert_eq!(second.record.usage.input_tokens, Some(100));
    assert_eq!(count(&second, |event| matches!(event, Event::Message { .. })), 1);
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_long_brief_runs_a_polled_tool_in_the_sandbox() {
    let brief = "## Gates\n\t- `cargo test`; naïve 🦀 #{pane_id}\n\n".repeat(100) + "The end.";
    let command = format!("touch ../home/escaped; {HELD}");
    let rig = Rig::new(move |request| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None if request.tool_results().is_empty() => {
            Response::new().tool("exec_command", json!({"cmd": command, "yield_time_ms": 250}))
        }
        None => Response::reply(request.prompt()),
    });
    let rig = rig.await.with(AgentHome::sandboxed);
    let config = || fs::read_to_string(rig.home.home_dir().join(".codex/config.toml")).unwrap();
    let (before, live) = (config(), rig.start(rig.task(&brief)));
    live.event(|event| matches!(event, Event::ToolPolled { .. }).then_some(())).await;
    fs::write(rig.path("go"), "").unwrap();

    let ended = live.end().await;
    ended.assert_reply(&brief);
    assert_eq!(count(&ended, |event| matches!(event, Event::ToolStarted(_))), 1);
    assert_eq!(count(&ended, |event| matches!(event, Event::ToolFinished { .. })), 1);
    assert!(rig.path("pid").exists() && !rig.home.home_dir().join("escaped").exists());
    // codex itself appends which tips it has shown.
    assert!(config().starts_with(&before) && !config().contains("terminal_title"));
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_spinner_is_not_progress() {
    let rig = Rig::new(|_| Response::hang()).await;
    let run = Run::new(Tmux::codex(rig.codex()), rig.task(PROMPT));
    let live = Live::of(run.policy(policy().model_stall(Duration::from_secs(3))));
    live.end().await.assert_failure(FailureKind::Stuck, "the model");
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_provider_failure_has_its_name() {
    let rig = Rig::new(|_| Response::error(ProviderError::Unauthorized)).await;
    rig.start(rig.task(PROMPT)).end().await.assert_failure(FailureKind::NotAuthenticated, "401");
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_retry_is_reported_with_its_cause() {
    let retries = json!({"model_providers": {"fake": {"stream_max_retries": 50}}});
    let rig = Rig::new(|_| Response::error(ProviderError::Unavailable)).await;
    let rig = rig.with(|home| home.with_config(retries));
    let live = rig.start(rig.task(PROMPT));
    live.event(|event| match event {
        Event::Retry { cause: RetryCause::Error(cause), .. } => {
            cause.detail().contains("status 503").then_some(())
        }
        _ => None,
    })
    .await;
    live.cancel().await;
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_granted_command_and_a_granted_write_go_ahead() {
    let rig = Rig::new(|request| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None if !request.mentions("touch") => {
            Response::new().shell_needing_approval("touch 'a  b'")
        }
        None if !request.mentions("notes.txt") => {
            Response::new().write_file("../home/notes.txt", "x")
        }
        None => Response::reply(DONE),
    });
    let rig = rig.await.with(AgentHome::asking_for_approval);
    let notes = rig.home.home_dir().join("notes.txt");
    let grant = Grant::new(["touch 'a  b'".to_owned(), format!("write:{}", notes.display())]);

    rig.start(rig.task(PROMPT).with_grant(grant.unwrap())).end().await.assert_reply(DONE);
    assert!(rig.path("a  b").exists() && notes.exists());
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_command_in_a_script_is_granted_too() {
    let input =
        r#"{cmd: "touch made", sandbox_permissions: "require_escalated", justification: "?"}"#;
    let rig =
        Rig::calling(Response::new().code(format!("await tools.exec_command({input})"))).await;
    let rig = rig.with(code_mode).with(AgentHome::asking_for_approval);
    let task = rig.task(PROMPT).with_grant(Grant::new(["touch made"]).unwrap());
    rig.start(task).end().await.assert_reply(DONE);
    assert!(rig.path("made").exists());
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_request_outside_the_grant_waits_for_a_person() {
    let rig = Rig::calling(Response::new().shell_needing_approval("touch made")).await;
    let rig = rig.with(AgentHome::asking_for_approval);
    let live = rig.start(rig.task(PROMPT));
    let cwd = Some(rig.home.work_dir().to_owned());
    assert_eq!(asked(&live).await, seats_core::Request::Command { line: "touch made".into(), cwd });

    live.handle.nudge(MESSAGE).await.unwrap();
    assert!(live.undelivered().await.contains("an approval"));
    assert!(!rig.path("made").exists());

    live.pane().await.run("send-keys", &["y"]);
    let ended = live.end().await;
    ended.assert_reply(DONE);
    assert_eq!(count(&ended, |event| matches!(event, Event::ApprovalWithdrawn { .. })), 1);
    assert!(rig.path("made").exists());
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn the_work_goes_on_after_a_denial() {
    let rig = Rig::calling(Response::new().shell_needing_approval("touch made")).await;
    let rig = rig.with(AgentHome::asking_for_approval);
    let run = Run::new(Tmux::codex(rig.codex()), rig.task(PROMPT)).policy(policy());
    let ended = Live::of(run.approver(|_| async { seats_core::Decision::Deny })).end().await;
    ended.assert_reply("That request was denied. Carry on without it.");
    assert!(!rig.path("made").exists());
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_nudge_arrives_and_a_draft_survives_unsent() {
    let rig = Rig::calling(Response::hang()).await;
    let live = rig.start(rig.task(PROMPT));
    let pane = live.pane().await;
    let is_the_turn = |request: &ProviderRequest| request.prompt() == PROMPT;
    until("the model is asked", || rig.provider.requests().iter().any(is_the_turn)).await;
    pane.run("send-keys", &["-l", "half a thought"]);
    pane.shows("› half a thought").await;

    live.handle.nudge(MESSAGE).await.unwrap();
    pane.shows(&format!("↳ {MESSAGE}")).await;
    pane.shows("› half a thought").await;
    // This makes codex give up the request, and send what is queued.
    pane.run("send-keys", &["Escape"]);

    let ended = live.end().await;
    ended.assert_reply(MESSAGE);
    ended.assert_delivered();
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn an_interrupt_ends_the_tool_and_a_cancel_leaves_nothing() {
    let rig = Rig::new(|request| match request.running_session() {
        _ if request.prompt() == MESSAGE => {
            Response::new().text(DONE).shell("sleep 170").then_hang()
        }
        Some(session) => Response::new().poll(session),
        None => Response::new().tool("exec_command", json!({"cmd": HELD, "yield_time_ms": 250})),
    });
    let rig = rig.await;
    let live = rig.start(rig.task(PROMPT));
    let (pane, tool) = (live.pane().await, rig.held().await);
    live.event(|event| matches!(event, Event::ToolPolled { .. }).then_some(())).await;

    live.handle.interrupt(MESSAGE).await.unwrap();
    live.event(|event| (*event == Event::Message { text: DONE.into() }).then_some(())).await;
    until("the tool ends", || !is_alive(&tool)).await;

    let pids = [pane.fact("pid"), pane.fact("pane_pid")];
    live.cancel().await.assert_delivered();
    until("the pane and its server end", || !pids.iter().any(|pid| is_alive(pid))).await;
    assert!(!pane.socket.exists());
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_subagent_and_the_command_that_its_script_polls_are_followed() {
    let spawn = json!({"task_name": "look", "message": "Look into it.", "fork_turns": "all"});
    let rig = Rig::new(move |request| {
        let last = request.tool_results().pop().unwrap_or_default();
        let session =
            last.split_once(r#""session_id":"#).and_then(|(_, rest)| rest.split(',').next());
        let call = |tool, input| Response::new().code(format!("text(await tools.{tool}({input}))"));
        match session {
            Some(id) => call("write_stdin", format!("{{session_id: {id}, chars: ''}}")),
            None if request.mentions("Found it.") => Response::reply(DONE),
            None if last.contains("exit_code") => Response::reply("Found it."),
            None if request.mentions("NEW_TASK\nTask name: /root/look") => {
                call("exec_command", json!({"cmd": HELD, "yield_time_ms": 250}).to_string())
            }
            None if last.is_empty() => {
                Response::new().tool("collaboration.spawn_agent", spawn.clone())
            }
            None => {
                Response::new().tool("collaboration.wait_agent", json!({"timeout_ms": 600_000}))
            }
        }
    });
    let rig = rig.await.with(code_mode);
    let live = rig.start(rig.task(PROMPT));
    let is_wait = |event: &Event| matches!(event, Event::ToolStarted(call) if call.name == "agent");
    live.event(|event| is_wait(event).then_some(())).await;
    live.event(|event| matches!(event, Event::ToolPolled { .. }).then_some(())).await;
    fs::write(rig.path("go"), "").unwrap();

    let ended = live.end().await;
    ended.assert_reply(DONE);
    let names = ended.events.iter().filter_map(|event| match event {
        Event::ToolStarted(call) => Some(call.name.as_str()),
        _ => None,
    });
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    assert_eq!(names, ["agent", "exec", "spawn_agent"], "{ended:#?}");
    assert!(ended.record.abandoned.is_empty(), "{ended:#?}");
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_first_run_dialog_is_named_and_left_unanswered() {
    let rig = Rig::calling(Response::new()).await;
    let rig = rig.with(|home| home.with_config(json!({"projects": null})));
    let ended = rig.start(rig.task(PROMPT)).end().await;
    ended.assert_failure(FailureKind::Setup, "Trust this folder?");
    let config = fs::read_to_string(rig.home.home_dir().join(".codex/config.toml")).unwrap();
    assert!(!config.contains("trust"));
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_users_own_codex_takes_turns_and_lives_on() {
    let (rig, server) = (Rig::calling(Response::new()).await, UsersServer::new());
    let env = rig.home.env().into_iter();
    let env: Vec<_> =
        env.map(|(name, value)| format!("{}={}", name.display(), value.display())).collect();
    let (folder, bin) = (rig.home.work_dir().to_str().unwrap(), rig.home.bin());
    let mut command = vec!["-c", folder, "env", "-i", "TERM=tmux-256color"];
    command.extend(env.iter().map(String::as_str).chain([bin.to_str().unwrap(), "--no-daemon"]));
    let pane = server.session("mine", &command);

    for prompt in ["one", "two"] {
        let tmux = Tmux::codex(Codex::new()).attach(&pane.socket, &pane.id);
        Live::start(tmux, Task::new(prompt)).end().await.assert_reply(prompt);
    }
    assert!(is_alive(&pane.fact("pane_pid")));
}
