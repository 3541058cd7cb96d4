//! Hooks, limits and later work in the real claude interface, which must end as they do headless.

use std::fs;
use std::time::{Duration, SystemTime};

use seats_adapters::Tmux;
use seats_core::{Decision, Event, FailureKind, Grant, Run, StallPolicy, ToolKind};
use seats_testkit::{Credential, ProviderError, Response};
use serde_json::{Value, json};

use crate::claude::{DONE, PROMPT, Rig};
use crate::rig::{Ended, Live, policy};

const WINDOW: Duration = Duration::from_secs(4);
const BRIEF: &str = "Take the steps.";
const STARTED: &str = "Started.";
const FOUND: &str = "All is well.";

impl Rig {
    async fn hooked(event: &str, command: &str) -> Self {
        let rig = Self::calling(Response::new().shell("true")).await;
        Self { home: rig.home.with_hook(event, command).unwrap(), ..rig }
    }

    fn tmux_with(&self, args: &[&str]) -> Tmux {
        Tmux::claude(self.claude().args(args))
    }

    async fn run(&self, args: &[&str], policy: StallPolicy) -> Ended {
        Live::of(Run::new(self.tmux_with(args), self.task(PROMPT)).policy(policy)).end().await
    }
}

/// The model hands [`BRIEF`] to a background agent with this call, and ends its turn.
async fn assert_awaited_and_listed_if_hung(tool: &'static str, input: Value) {
    let run = async |work: Response, policy| {
        let input = input.clone();
        let rig = Rig::new(move |request| match request.tool_results().len() {
            _ if !request.offers_tool("Workflow") => work.clone(), // only the main agent has it
            _ if request.mentions(FOUND) => Response::reply(DONE),
            0 => Response::new().tool(tool, input.clone()),
            _ => Response::reply(STARTED),
        })
        .await;
        let folder = rig.home.home_dir().join(".claude/skills/deep");
        fs::create_dir_all(&folder).unwrap();
        let skill = format!("---\nname: deep\ndescription: Deep\ncontext: fork\n---\n{BRIEF}\n");
        fs::write(folder.join("SKILL.md"), skill).unwrap();
        rig.run(&[&format!("--allowedTools={tool}")], policy).await
    };
    let (slow, hung) = tokio::join!(
        run(Response::new().pause(2 * WINDOW).text(FOUND), policy().model_stall(WINDOW)),
        run(Response::hang(), policy().tool_stall(WINDOW)),
    );
    slow.assert_reply(DONE);
    hung.assert_reply(STARTED);
    assert_eq!(hung.record.abandoned, [tool]);
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_stop_hook_has_the_tool_window() {
    let rig = Rig::hooked("Stop", "sleep 8; touch ended").await;
    rig.run(&[], policy().model_stall(WINDOW)).await.assert_reply(DONE);
    assert!(rig.has("ended"));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_prompt_waits_for_a_start_hook_which_is_named_if_it_hangs() {
    let rig = Rig::hooked("SessionStart", "sleep 170").await;
    let ended = rig.run(&[], policy().tool_stall(WINDOW)).await;
    ended.assert_failure(FailureKind::Stuck, "SessionStart");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_hook_that_blocks_or_halts_has_its_reason() {
    let block = "echo it is $((6 * 7)) >&2; exit 2";
    let halt = r#"echo '{"continue": false, "stopReason": "it is 42"}'"#;
    let run = async |event, command| {
        let ended = Rig::hooked(event, command).await.start().end().await;
        ended.assert_failure(FailureKind::Blocked, "it is 42");
    };
    tokio::join!(run("UserPromptSubmit", block), run("PostToolUse", halt), run("Stop", halt));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_weekly_limit_is_quota_until_it_resets() {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60 * 60 + 3 * 86_400;
    let spent = Response::error(ProviderError::RateLimited)
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", "seven_day")
        .header("anthropic-ratelimit-unified-reset", reset);
    let mut rig = Rig::new(move |_| spent.clone()).await;
    rig.home = rig.home.with_credential(Credential::Subscription).unwrap();
    let ended = rig.start().end().await;
    ended.assert_failure(FailureKind::Quota, "weekly limit");
    let reset = SystemTime::UNIX_EPOCH + Duration::from_secs(reset);
    assert_eq!(ended.record.failure.unwrap().retry_at(), Some(reset));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_denial_and_a_wake_up_are_listed() {
    let input = json!({"delaySeconds": 600, "reason": "CI", "prompt": "Look", "noop": false});
    let calls = Response::new().shell_needing_approval("touch made").tool("ScheduleWakeup", input);
    let rig = Rig::calling(calls).await;
    let ended = rig.run(&["--permission-mode=dontAsk"], policy().tool_stall(WINDOW)).await;
    ended.assert_reply(DONE);
    assert_eq!(ended.record.denied, ["touch made"]);
    assert_eq!(ended.record.abandoned, ["ScheduleWakeup"]);
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_batch_counts_once_and_a_caption_not_at_all() {
    let rig = Rig::new(|request| {
        let input = json!({"command": "true", "description": "again ".repeat(request.number())});
        (0..3).fold(Response::new(), |calls, _| calls.tool("Bash", input.clone()))
    })
    .await;
    let ended = rig.run(&[], policy().loop_repeats(3)).await;
    ended.assert_failure(FailureKind::Looping, "");
    let is_call =
        |event: &&Event| matches!(event, Event::ToolStarted(c) if c.kind == ToolKind::Command);
    assert!(ended.events.iter().filter(is_call).count() >= 7, "{ended:#?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_workflow_is_awaited_and_listed_if_it_hangs() {
    let meta = "export const meta = {name: 'w', description: 'd', phases: [{title: 'A'}]}";
    let input = json!({"script": format!("{meta}\nreturn await agent('{BRIEF}')")});
    assert_awaited_and_listed_if_hung("Workflow", input).await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_retry_does_not_name_the_conversation_again() {
    let rig = Rig::new(|request| match request.tool_results().is_empty() {
        _ if request.prompt().trim() != PROMPT => Response::reply(DONE),
        true => Response::new().shell("true"),
        false => Response::error(ProviderError::Internal),
    })
    .await;
    let id = "11111111-2222-4333-8444-555555555555";
    let ended = rig.run(&[&format!("--session-id={id}")], policy().retries(1)).await;
    ended.assert_reply(DONE);
    assert_eq!((ended.record.conversation_id.as_deref(), ended.record.attempts), (Some(id), 2));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_forked_skill_is_awaited_and_listed_if_it_hangs() {
    assert_awaited_and_listed_if_hung("Skill", json!({"skill": "deep"})).await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_web_search_has_the_tool_window() {
    let run = async |found: Response, policy| {
        let rig = Rig::new(move |request| match request.tool_results().len() {
            _ if request.offers_tool("web_search") => found.clone(),
            0 => Response::new().tool("WebSearch", json!({"query": "rust"})),
            _ => Response::reply(DONE),
        });
        rig.await.run(&["--allowedTools=WebSearch"], policy).await
    };
    let (slow, hung) = tokio::join!(
        run(Response::new().pause(2 * WINDOW).text(FOUND), policy().model_stall(WINDOW)),
        run(Response::hang(), policy().tool_stall(WINDOW)),
    );
    slow.assert_reply(DONE);
    hung.assert_failure(FailureKind::Stuck, "WebSearch");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_resumed_goal_ends_as_its_judge_says() {
    let run = async |verdict: Value| {
        let rig = Rig::new(move |request| match request.number() {
            0 => Response::error(ProviderError::Internal),
            _ if request.is_stop_check() => Response::reply(verdict.to_string()),
            _ => Response::reply(DONE),
        })
        .await;
        // In a pane, a prompt is never a command, so the goal is set headless.
        let headless = Run::new(rig.claude(), rig.task("/goal all tests pass")).policy(policy());
        let id = headless.supervise().await.conversation_id.unwrap();
        Live::start(rig.tmux(), rig.task(PROMPT).resuming(id)).end().await
    };
    let (met, impossible) = tokio::join!(
        run(json!({"ok": true, "reason": "they pass"})),
        run(json!({"ok": false, "impossible": true, "reason": "there are no tests"})),
    );
    met.assert_reply(DONE);
    impossible.assert_failure(FailureKind::Blocked, "there are no tests");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_compaction_has_the_tool_window() {
    let rig = Rig::new(|request| match request.number() {
        _ if request.is_compaction() => Response::hang(),
        0 => Response::new().shell("echo one"),
        _ => Response::new().shell("echo two").usage(990_000, 10),
    })
    .await;
    rig.run(&[], policy().tool_stall(WINDOW))
        .await
        .assert_failure(FailureKind::Stuck, "compaction");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_plan_is_for_the_approver_and_not_the_grant() {
    let rig = Rig::calling(Response::new().tool("ExitPlanMode", json!({}))).await;
    let task = rig.task(PROMPT).with_grant(Grant::new(["tool:ExitPlanMode"]).unwrap());
    let (tell, asked) = std::sync::mpsc::channel();
    let run =
        Run::new(rig.tmux_with(&["--permission-mode=plan"]), task).approver(move |approval| {
            tell.send(approval.needs_a_person).unwrap();
            async { Decision::Allow }
        });
    Live::of(run.policy(policy())).end().await.assert_reply(DONE);
    assert_eq!(asked.try_iter().collect::<Vec<_>>(), [true]);
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn auto_mode_without_its_check_blocks_the_turn() {
    let rig = Rig::calling(Response::new().shell("touch made; curl --version")).await;
    let ended = rig.run(&["--permission-mode=auto"], policy()).await;
    ended.assert_failure(FailureKind::Blocked, "auto mode");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_stop_hook_that_relents_is_no_failure_even_if_the_model_adds_nothing() {
    let rig = Rig::new(|request| match request.mentions("Stop hook feedback") {
        true => Response::new(),
        false => Response::reply(DONE),
    })
    .await;
    let once = "[ -e seen ] || { touch seen; echo more >&2; exit 2; }";
    let rig = Rig { home: rig.home.with_hook("Stop", once).unwrap(), ..rig };
    rig.start().end().await.assert_reply(DONE);
    assert!(rig.has("seen"));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_stop_hook_that_never_relents_is_blocked() {
    let rig = Rig::hooked("Stop", "echo $((6 * 7)) tests fail >&2; exit 2").await;
    rig.start().end().await.assert_failure(FailureKind::Blocked, "42 tests fail");
}
