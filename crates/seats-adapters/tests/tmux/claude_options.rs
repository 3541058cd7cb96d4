//! The transcript, answers and a task's options, in the real claude interface.

use std::future::ready;

use seats_adapters::Tmux;
use seats_core::transcript::{CallStatus, Item};
use seats_core::{
    Access, Adapter, Answer, Approval, Capability, Effort, Inquiry, McpServerSpec, Run, Task,
};
use seats_testkit::Response;
use serde_json::json;

use crate::claude::{DONE, PROMPT, Rig};
use crate::rig::{Ended, Live, policy};

async fn answered(rig: &Rig, task: Task, answer: fn(Approval) -> Answer) -> (Ended, Vec<Item>) {
    let run = Run::new(rig.tmux(), task).policy(policy()).answerer(move |it| ready(answer(it)));
    let (mut feed, mut items) = (run.handle().transcript(), Vec::new());
    let live = Live::of(run);
    while let Some(line) = feed.recv().await {
        items.push(line.item);
    }
    (live.end().await, items)
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_transcript_has_real_results_and_requests_get_whole_answers() {
    let rig = Rig::new(|request| match (request.prompt().trim(), request.tool_results().len()) {
        (PROMPT, 0) => Response::new().shell("echo bad; exit 3"),
        (PROMPT, 1) => Response::new().write_file("a", "new\n"),
        (PROMPT, 2) => Response::new().ask("Which?", ["Red", "Blue"]),
        (PROMPT, 3) => Response::new().shell_needing_approval("echo theirs"),
        (PROMPT, 4) => {
            let input = json!({"command": "sleep 2; echo late", "run_in_background": true});
            Response::new().tool("Bash", input)
        }
        _ => Response::reply(DONE),
    });
    let rig = rig.await;
    let answer = |asked: Approval| match asked.inquiry {
        Some(Inquiry::Questions { questions }) => Answer::replies([(&questions[0].id, "Blue")]),
        _ => Answer::allow_command("echo ours"),
    };
    let (ended, items) = answered(&rig, rig.task(PROMPT), answer).await;

    ended.assert_reply(DONE);
    let request = rig.provider.requests().pop().unwrap();
    assert!(request.mentions(r#""Which?"="Blue""#) && request.mentions("echo ours"));
    let ends = items.iter().filter_map(|item| match item {
        Item::ToolFinished(end) => Some((end.status.clone(), end.exit_code, end.output.trim())),
        _ => None,
    });
    let ends: Vec<_> = ends.collect();
    assert_eq!((ends.len(), &ends[0]), (5, &(CallStatus::Failed, Some(3), "bad")), "{items:#?}");
    assert_eq!((&ends[3].0, &ends[4]), (&CallStatus::Denied, &(CallStatus::Ok, Some(0), "late")));
    assert!(
        items.iter().any(|it| matches!(it, Item::FileChange(it) if it.diff.ends_with("+new\n")))
    );
    assert!(items.iter().any(|it| matches!(it, Item::Message(it) if it.text == DONE)));
    assert_eq!(ended.record.model.as_deref(), Some(request.model()));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn options_reach_a_fork_and_a_plan_is_carried_out() {
    let rig = Rig::new(|request| match (request.prompt().trim(), request.tool_results().len()) {
        (PROMPT, 0) => Response::new().shell("touch early"),
        ("Plan it.", 0) => Response::new().tool("ExitPlanMode", json!({})),
        ("Plan it.", 1) => Response::new().write_file("late", "x"),
        _ => Response::reply(DONE),
    });
    let rig = rig.await;
    let answer = |asked: Approval| match asked.inquiry {
        Some(Inquiry::Plan { .. }) => Answer::Allow,
        _ => Answer::deny("Only read."),
    };
    let server =
        McpServerSpec::command("sh", ["-c", r#"touch "$FILE""#]).with_env("FILE", "served");
    let task = rig.task(PROMPT).with_access(Access::ReadOnly).with_mcp_server("mute", server);
    let (first, _) = answered(&rig, task, answer).await;
    assert!(rig.provider.requests().pop().unwrap().mentions("Only read."), "{first:#?}");
    assert!(rig.has("served") && !rig.has("early"));

    let id = first.record.conversation_id.unwrap();
    let task = rig.task("Plan it.").resuming(&id).forking().planning_first();
    let task =
        task.with_access(Access::Workspace).with_instructions("Be brief.").with_effort(Effort::Low);
    let (fork, items) = answered(&rig, task, answer).await;
    let request = rig.provider.requests().pop().unwrap();
    assert!(request.mentions(PROMPT) && request.body()["system"].to_string().contains("Be brief."));
    assert_eq!(request.body()["output_config"]["effort"], "low");
    assert!(
        items.iter().any(|item| matches!(item, Item::Plan(_))) && rig.has("late"),
        "{items:#?}"
    );
    assert_ne!(fork.record.conversation_id, Some(id));
}

#[test]
fn a_pane_claims_only_what_it_can_do() {
    let launched = Tmux::claude(seats_adapters::Claude::new());
    let attached = launched.clone().attach("unused", "%0");
    let of = |capability| [&launched, &attached].map(|tmux| tmux.supports(capability));
    assert_eq!([Capability::StayWarm, Capability::HostTools].map(of), [[false; 2]; 2]);
    assert_eq!([Capability::Transcript, Capability::Effort].map(of), [[true; 2], [true, false]]);
}
