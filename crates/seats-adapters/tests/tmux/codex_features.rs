//! codex's hooks, goals, reviewer and other features, in a pane.

use std::time::Duration;

use seats_adapters::Tmux;
use seats_core::{Event, FailureKind, Run, StallPolicy, ToolKind, Warning};
use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::json;

use crate::codex::{DONE, PROMPT, Rig, code_mode};
use crate::rig::{Ended, Live, policy};

const WINDOW: Duration = Duration::from_secs(4);
const SILENCE: Duration = Duration::from_secs(7);

/// The provider gives `responses` in order, and then repeats the last.
async fn giving(responses: impl IntoIterator<Item = Response>) -> Rig {
    let provider = FakeProvider::sequence(responses).await.unwrap();
    let home = AgentHome::codex(provider.url()).and_then(AgentHome::without_retries).unwrap();
    Rig { home, provider }
}

async fn run(rig: &Rig, policy: StallPolicy) -> Ended {
    let run = Run::new(Tmux::codex(rig.codex()), rig.task(PROMPT)).policy(policy);
    Live::of(run).end().await
}

fn compacting(home: AgentHome) -> std::io::Result<AgentHome> {
    home.with_config(json!({"model_auto_compact_token_limit": 1000}))
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_hook_has_the_tool_window() {
    let sleep = format!("sleep {}", SILENCE.as_secs());
    let slow = giving([Response::reply(DONE)]).await.with(|home| home.with_hook("Stop", sleep));
    let handler = json!({"type": "command", "command": "sleep 170", "statusMessage": "Vetting"});
    let hung = giving([Response::reply(DONE)]).await;
    let hung = hung.with(|home| home.with_hook_handler("UserPromptSubmit", handler));
    let (slow, hung) = tokio::join!(
        run(&slow, policy().model_stall(WINDOW)),
        run(&hung, policy().tool_stall(WINDOW))
    );
    slow.assert_reply(DONE);
    hung.assert_failure(FailureKind::Stuck, "`Vetting`");
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_hook_that_blocks_the_prompt_or_halts_the_turn_gives_its_reason() {
    let halt = r#"echo '{"continue": false, "stopReason": "not today"}'"#;
    for (event, command) in
        [("UserPromptSubmit", "echo 'not today' >&2; exit 2"), ("PreCompact", halt), ("Stop", halt)]
    {
        let rig =
            giving([Response::new().shell("true").usage(5000, 10), Response::reply(DONE)]).await;
        let rig = rig.with(|home| compacting(home)?.with_hook(event, command));
        run(&rig, policy()).await.assert_failure(FailureKind::Blocked, "not today");
    }
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_goal_is_awaited_and_judged_by_how_it_ends() {
    let ending_as = async |status: &str| {
        let rig = giving([
            Response::new().code("await tools.goals__create_goal({objective: 'All'})"),
            Response::reply("Halfway."),
            Response::new().code(format!("await tools.goals__update_goal({{status: '{status}'}})")),
            Response::reply(DONE),
        ]);
        // The sandbox has codex show a warning in its footer.
        run(&rig.await.with(code_mode).with(AgentHome::sandboxed), policy()).await
    };
    let (met, unmet) = tokio::join!(ending_as("complete"), ending_as("blocked"));
    met.assert_reply(DONE);
    unmet.assert_failure(FailureKind::Blocked, "goal");
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn the_reviewer_blocks_the_turn_after_too_many_denials() {
    let provider = FakeProvider::start(|request| match request.tool_results().len() {
        _ if request.body()["text"].to_string().contains("outcome") => Response::reply(
            json!({"risk_level": "high", "outcome": "deny", "rationale": "No."}).to_string(),
        ),
        n => Response::new().shell_needing_approval(format!("touch file{n}")),
    });
    let provider = provider.await.unwrap();
    let home = AgentHome::codex(provider.url()).and_then(AgentHome::asking_for_approval).unwrap();
    let home = home.with_config(json!({"approvals_reviewer": "auto_review"})).unwrap();

    let ended = run(&Rig { home, provider }, policy()).await;
    ended.assert_failure(FailureKind::Blocked, "review");
    assert_eq!(ended.record.denied, ["touch file0", "touch file1", "touch file2"]);
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_refused_websocket_is_no_rejected_request() {
    let rig = giving([Response::reply(DONE)]).await.with(AgentHome::with_defaults);
    rig.provider.refuse_websockets(403);
    run(&rig, policy()).await.assert_reply(DONE);
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_compaction_has_the_tool_window() {
    let summary = Response::new().pause(SILENCE).text("So far, so good.");
    let rig =
        giving([Response::new().shell("true").usage(5000, 10), summary, Response::reply(DONE)]);
    let ended = run(&rig.await.with(compacting), policy().model_stall(WINDOW)).await;
    ended.assert_reply(DONE);
    let compacts = |event: &Event| matches!(event, Event::ToolStarted(call) if call.kind == ToolKind::Compaction);
    assert!(ended.events.iter().any(compacts), "{ended:#?}");
}

#[tokio::test]
#[ignore = "needs the real codex"]
async fn a_timer_a_question_a_failed_command_and_an_answer_in_parts_are_all_read() {
    let content = json!([{"type": "output_text", "text": "One."}]);
    let part = json!({"type": "message", "role": "assistant", "phase": "partial_answer", "content": content});
    let rig = giving([
        Response::new().tool("clock.sleep", json!({"duration_ms": SILENCE.as_millis()})),
        Response::new().tool("request_user_input_async", json!({"questions": [{"title": "Red?"}]})),
        Response::new().shell("exit 3").in_code_mode(),
        Response::new()
            .event(json!({"type": "response.output_item.done", "item": part}))
            .text("Two."),
    ]);
    let mut ended = run(&rig.await.with(code_mode), policy().tool_stall(WINDOW)).await;
    ended.assert_reply("One.\n\nTwo.");
    ended.record.warnings.sort();
    assert_eq!(ended.record.warnings, [Warning::EveryCommandFailed, Warning::QuestionUnanswered]);
}
