//! Answers that say more than yes or no, and the host's own tools.

use std::fs;
use std::future::ready;

use seats_core::transcript::{CallStatus, Item};
use seats_core::{Access, Answer, Approval, Grant, HostTool, Inquiry, Warning};
use seats_testkit::{ProviderRequest, Response};
use serde_json::{Map, json};

use super::Told;
use crate::mcp;
use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!([claude]:
    a_call_is_changed_or_denied_with_a_reason,
    questions_and_forms_are_answered,
    a_plan_is_sent_back_and_then_carried_out,
    only_the_hosts_own_tools_run_unasked,
);

async fn answered(rig: &Rig, task: seats_core::Task, answer: fn(Approval) -> Answer) -> Told {
    Told::of(rig.prepare(task).answerer(move |asked| ready(answer(asked)))).await
}

async fn a_call_is_changed_or_denied_with_a_reason(cli: Cli) {
    let calls = Response::new().shell_needing_approval("echo theirs").write_file("a", "new\n");
    let rig = Rig::calling(cli, calls).await.with_home(|home| {
        let home = home.asking_for_approval()?;
        home.with_config(json!({"permissions": {"defaultMode": "default"}}))
    });
    let told = answered(&rig, rig.task(PROMPT), |asked| match asked.changes.is_empty() {
        true => Answer::allow_command("echo ours"),
        false => Answer::deny("Not that file."),
    });
    let told = told.await;

    assert_eq!(rig.last_request().tool_results(), ["ours", "Not that file."]);
    let calls = told.calls();
    let commands =
        calls.iter().filter_map(|(call, end)| Some((call.command.as_deref()?, &end.status)));
    let expected = [("echo theirs", &CallStatus::Denied), ("echo ours", &CallStatus::Ok)];
    assert_eq!(commands.collect::<Vec<_>>(), expected);
    let requests = all!(told, Item::Request(asked) => asked);
    assert_eq!(requests[0].call.as_ref(), Some(&calls[0].0.id));
    assert!(
        requests[0].input.as_ref().unwrap()["command"] == "echo theirs"
            && requests[0].reason.is_some()
    );
    assert!(requests[1].changes[0].diff.ends_with("+new\n") && !rig.path("a").exists());
}

async fn questions_and_forms_are_answered(cli: Cli) {
    let rig = Rig::scripted(cli, |request| match request.tool_results().len() {
        0 => Response::new().ask("Which?", ["Red", "Blue"]),
        1 => Response::new().mcp_tool("asking", "ask", json!({})),
        _ => Response::reply(DONE),
    });
    let rig = rig.await;
    let rig =
        rig.with_home(|home| home.with_mcp_server("asking", "node", ["-e", mcp::ASKING_SERVER]));
    let told = answered(&rig, rig.task(PROMPT), |asked| match asked.inquiry.unwrap() {
        Inquiry::Questions { questions } => {
            Answer::replies([(&questions[0].id, &questions[0].choices[1].label)])
        }
        Inquiry::Form(form) if form.message == "Who?" && form.schema.is_some() => {
            Answer::Form { values: Map::from_iter([("name".to_owned(), "Ada".into())]) }
        }
        _ => Answer::NoOneToAsk,
    });
    assert_eq!(told.await.ran.record.warnings, []);
    let results = rig.last_request().tool_results();
    assert!(results[0].contains(r#""Which?"="Blue""#) && results[1] == "got accept", "{results:?}");

    assert_eq!(rig.run().await.record.warnings, [Warning::QuestionUnanswered]);
    assert!(rig.last_request().mentions(Answer::NO_ONE_TO_ASK));
}

/// claude names the file in a reminder, and reads the plan from it.
fn write_plan(request: &ProviderRequest, plan: &str) -> Response {
    let body = request.body()["messages"].to_string();
    let file = body.split(' ').find(|word| word.contains("/plans/")).unwrap();
    Response::new().write_file(&file[..file.find(".md").unwrap() + 3], plan)
}

async fn a_plan_is_sent_back_and_then_carried_out(cli: Cli) {
    let rig = Rig::scripted(cli, |request| match request.tool_results().len() {
        0 => Response::new().write_file("early", "x"),
        1 => write_plan(request, "Paint it."),
        3 => write_plan(request, "Paint it, and test it."),
        2 | 4 => Response::new().tool("ExitPlanMode", json!({})),
        5 => Response::new().write_file("late", "x"),
        _ => Response::reply(DONE),
    });
    let rig = rig.await.with_home(|home| {
        let home = home.asking_for_approval()?;
        home.with_config(json!({"permissions": {"defaultMode": "default"}}))
    });
    let task = rig.task(PROMPT).planning_first().with_access(Access::Workspace);
    let task = task.with_grant(Grant::new(["write:early"]).unwrap());
    let told = answered(&rig, task, |asked| match asked.inquiry {
        Some(Inquiry::Plan { text }) if text.contains("test") => Answer::Allow,
        _ => Answer::deny("Say how you will test it."),
    });
    let told = told.await;

    let plans = all!(told, Item::Plan(plan) => plan.text.as_deref().unwrap());
    assert_eq!(plans, ["Paint it.", "Paint it, and test it."]);
    assert!(rig.last_request().tool_results()[2].contains("Say how you will test it."));
    assert!(!rig.path("early").exists() && fs::read(rig.path("late")).is_ok(), "{told:#?}");
}

async fn only_the_hosts_own_tools_run_unasked(cli: Cli) {
    let calls = Response::new()
        .host_tool("ticket", json!({"id": 7}))
        .host_tool("ticket", json!({"id": 8}))
        .mcp_tool("host", "ask", json!({}));
    let mut rig = Rig::calling(cli, calls).await;
    let server = json!({"command": "node", "args": ["-e", mcp::ASKING_SERVER]});
    fs::write(rig.path("mcp.json"), json!({"mcpServers": {"host": server}}).to_string()).unwrap();
    let tool = HostTool::new("ticket", "Reads one", json!({"type": "object"}), |input| {
        ready(if input["id"] == 7 { Ok("It is blank.".into()) } else { Err("No such.".into()) })
    });

    let mut task = rig.task(PROMPT).with_tool(tool);
    for mode in ["--permission-mode=dontAsk", "--permission-mode=plan"] {
        rig.options.args = vec![mode, "--mcp-config=mcp.json"];
        let told = Told::of(rig.prepare(task.clone())).await;
        let calls = told.calls();
        let own = calls.iter().map(|(call, end)| (&*call.name, end.status.clone(), &*end.output));
        let expected = [
            ("ticket", CallStatus::Ok, "It is blank."),
            ("ticket", CallStatus::Failed, "No such."),
        ];
        assert_eq!(own.take(2).collect::<Vec<_>>(), expected, "{told:#?}");
        // A resumed claude may begin before the user's server is up, and then has no such tool.
        let is_unknown = task.conversation_id().is_some() && calls[2].1.output.contains("No such");
        assert!(is_unknown || told.ran.record.denied == ["tool:mcp__host__ask"], "{calls:#?}");
        task = task.resuming(told.ran.conversation());
    }
}
