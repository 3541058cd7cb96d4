//! The real claude interface, against a fake provider.

use std::fs;
use std::time::Duration;

use seats_adapters::{Claude, Tmux};
use seats_core::{Decision, Event, FailureKind, Grant, Run, State, Task, ToolKind};
use seats_testkit::{AgentHome, FakeProvider, ProviderError, ProviderRequest, Response};
use serde_json::json;

use crate::rig::{Live, UsersServer, is_alive, policy, until};

pub(crate) const PROMPT: &str = "Do the work.";
const NUDGE: &str = "Change of plan.";
pub(crate) const DONE: &str = "Done.";

pub(crate) struct Rig {
    pub(crate) provider: FakeProvider,
    pub(crate) home: AgentHome,
}

impl Rig {
    pub(crate) async fn new(
        script: impl Fn(&ProviderRequest) -> Response + Send + Sync + 'static,
    ) -> Self {
        let provider = FakeProvider::start(script).await.unwrap();
        let home = AgentHome::claude(provider.url()).and_then(AgentHome::asking_for_approval);
        Self { home: home.and_then(AgentHome::without_retries).unwrap(), provider }
    }

    /// The provider answers a prompt with `calls`, and their results with [`DONE`].
    pub(crate) async fn calling(calls: Response) -> Self {
        Self::new(move |request| match request.tool_results().is_empty() {
            true => calls.clone(),
            false => Response::reply(DONE),
        })
        .await
    }

    pub(crate) fn claude(&self) -> Claude {
        Claude::new().bin(self.home.bin()).env_clear().envs(self.home.env())
    }

    pub(crate) fn tmux(&self) -> Tmux {
        Tmux::claude(self.claude())
    }

    pub(crate) fn task(&self, prompt: &str) -> Task {
        Task::new(prompt).in_folder(self.home.work_dir())
    }

    pub(crate) fn start(&self) -> Live {
        Live::start(self.tmux(), self.task(PROMPT))
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.home.work_dir().join(file).exists()
    }
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_long_brief_arrives_as_text_and_the_conversation_resumes() {
    let rig = Rig::new(|_| Response::reply(DONE)).await;
    let rules: String = (0..60).map(|n| format!("- Rule {n}: leave `#{{pid}}`; é\n\n")).collect();
    let brief = format!("!touch ran\n/exit\n{rules}{}path\\", "word ".repeat(300));
    let settings = || fs::read(rig.home.home_dir().join(".claude/settings.json")).unwrap();
    let before = settings();
    let ended = Live::start(rig.tmux(), rig.task(&brief)).end().await;

    ended.assert_reply(DONE);
    assert_eq!(rig.provider.requests()[0].prompt().trim(), brief);
    assert!(!rig.has("ran") && settings() == before);

    let task = rig.task("/exit").resuming(ended.record.conversation_id.unwrap());
    Live::start(rig.tmux(), task).end().await.assert_reply(DONE);
    let last = rig.provider.requests().pop().unwrap();
    assert!(last.mentions("Rule 59") && last.prompt().trim() == "Message: /exit");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_hang_is_stuck_though_the_spinner_moves() {
    let rig = Rig::new(|_| Response::hang()).await;
    let policy = policy().model_stall(Duration::from_secs(3));
    let ended = Live::of(Run::new(rig.tmux(), rig.task(PROMPT)).policy(policy)).end().await;
    ended.assert_failure(FailureKind::Stuck, "the model");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_streaming_reply_is_progress() {
    let words: String = (0..40).map(|n| format!("consideration{n} ")).collect();
    let rig = Rig::new(move |_| Response::reply(&words).paced(Duration::from_millis(300))).await;
    let live = rig.start();
    live.event(|event| (*event == Event::Progress).then_some(())).await;
    live.cancel().await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_retry_on_the_screen_is_a_wait_for_the_provider() {
    let mut rig = Rig::new(|_| Response::error(ProviderError::Internal)).await;
    rig.home = rig.home.with_env("CLAUDE_CODE_MAX_RETRIES", "10");
    let live = rig.start();
    live.event(|event| matches!(event, Event::Retry { .. }).then_some(())).await;
    assert_eq!(live.handle.status().unwrap().state, State::WaitingProvider);
    live.cancel().await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_provider_failure_has_its_name() {
    let rig = Rig::new(|_| Response::error(ProviderError::Quota)).await;
    rig.start().end().await.assert_failure(FailureKind::Quota, "");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_grant_allows_and_an_approver_denies() {
    let calls = Response::new().shell_needing_approval("touch granted");
    let rig = Rig::calling(calls.shell_needing_approval("touch denied")).await;
    let task = rig.task(PROMPT).with_grant(Grant::new(["touch granted"]).unwrap());
    let run = Run::new(rig.tmux(), task).policy(policy()).approver(|_| async { Decision::Deny });
    let ended = Live::of(run).end().await;

    ended.assert_reply(DONE);
    assert!(rig.has("granted") && !rig.has("denied"));
    assert_eq!(ended.record.denied.len(), 1, "{ended:#?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_request_is_left_for_a_person_and_a_nudge_does_not_answer_it() {
    let rig = Rig::calling(Response::new().shell_needing_approval("touch made")).await;
    let live = rig.start();
    let pane = live.pane().await;
    let asked = live.event(|event| match event {
        Event::ApprovalRequested(approval) => Some(approval.clone()),
        _ => None,
    });
    let asked = asked.await;
    assert_eq!(asked.request.to_string(), "touch made");
    pane.shows("1. Yes").await;

    live.handle.nudge(NUDGE).await.unwrap();
    assert!(live.undelivered().await.starts_with("a dialog is open"));
    assert_eq!(live.handle.status().unwrap().state, State::WaitingApproval);
    assert!(!rig.has("made"));

    pane.run("send-keys", &["Enter"]);
    let ended = live.end().await;
    ended.assert_reply(DONE);
    assert!(rig.has("made") && ended.events.contains(&Event::ApprovalWithdrawn { id: asked.id }));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_background_subagent_is_awaited() {
    let rig = Rig::new(|request| match request.tool_results().len() {
        0 if !request.mentions(PROMPT) => {
            Response::new().shell("until [ -e go ]; do sleep .2; done")
        }
        _ if !request.mentions(PROMPT) => Response::reply("All is well."),
        _ if request.mentions("All is well.") => Response::reply(DONE),
        0 => {
            let input =
                json!({"description": "Look", "prompt": "Look.", "run_in_background": true});
            Response::new().tool("Agent", input)
        }
        _ => Response::reply("Started."),
    })
    .await;
    let live = rig.start();
    live.event(|event| matches!(event, Event::ToolPolled { .. }).then_some(())).await;
    assert_eq!(live.handle.status().unwrap().state, State::Working);
    fs::write(rig.home.work_dir().join("go"), "").unwrap();

    let ended = live.end().await;
    ended.assert_reply(DONE);
    assert!(ended.record.abandoned.is_empty(), "{ended:#?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_nudge_lets_the_tool_finish_and_keeps_a_draft() {
    let rig = Rig::new(|request| match request.mentions(NUDGE) {
        true => Response::reply(DONE),
        false => Response::new().shell("touch began; until [ -e go ]; do sleep .2; done; echo hi"),
    })
    .await;
    let live = rig.start();
    let pane = live.pane().await;
    until("the tool runs", || rig.has("began")).await;
    pane.run("send-keys", &["-l", "half a thought"]);
    pane.shows("half a thought").await;

    live.handle.nudge(NUDGE).await.unwrap();
    let is_back = |text: String| text.contains(NUDGE) && text.contains("half a thought");
    until("the draft is back", || is_back(pane.text())).await;
    fs::write(rig.home.work_dir().join("go"), "").unwrap();

    let ended = live.end().await;
    ended.assert_reply(DONE);
    ended.assert_delivered();
    assert!(!rig.provider.requests().iter().any(|request| request.mentions("half a thought")));
    let is_shell = |e: &Event| matches!(e, Event::ToolStarted(c) if c.kind == ToolKind::Command);
    let is_result =
        |e: &Event| matches!(e, Event::ToolFinished { output, .. } if output.contains("hi"));
    assert!(ended.events.iter().any(is_shell) && ended.events.iter().any(is_result), "{ended:#?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn an_interrupt_ends_a_hang_and_keeps_the_prompt() {
    let rig = Rig::new(|request| match request.mentions(NUDGE) {
        true => Response::reply(if request.mentions(PROMPT) { DONE } else { "What plan?" }),
        false => Response::hang(),
    })
    .await;
    let live = rig.start();
    live.pane().await;
    rig.provider.wait_for_requests(1).await;
    live.handle.interrupt(NUDGE).await.unwrap();
    live.end().await.assert_reply(DONE);
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_first_run_dialog_is_named() {
    let rig = Rig::new(|_| Response::reply(DONE)).await;
    let untrusted = tempfile::tempdir().unwrap();
    let ended = Live::start(rig.tmux(), Task::new(PROMPT).in_folder(untrusted.path())).end().await;
    ended.assert_failure(FailureKind::Setup, "Trust this folder?");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_users_own_claude_takes_a_turn_and_lives_on() {
    let rig = Rig::calling(Response::new().shell_needing_approval("touch made")).await;
    let env = rig.home.env().into_iter().map(|(n, v)| format!("{}={}", n.display(), v.display()));
    let start = ["env", "-i", "-C", rig.home.work_dir().to_str().unwrap(), "TERM=tmux-256color"];
    let words = start.map(String::from).into_iter().chain(env);
    let words: Vec<_> = words.chain([rig.home.bin().display().to_string()]).collect();
    let server = UsersServer::new();
    let pane = server.session("mine", &words.iter().map(String::as_str).collect::<Vec<_>>());

    let task = Task::new(PROMPT).with_grant(Grant::new(["touch made"]).unwrap());
    Live::start(rig.tmux().attach(&pane.socket, &pane.id), task).end().await.assert_reply(DONE);
    let pid = pane.fact("pane_pid");
    assert!(rig.has("made") && is_alive(&pid));
    drop(server);
    until("claude has stopped writing to its home", || !is_alive(&pid)).await;
}
