//! What the client sees of a turn.

use std::time::Duration;

use seats_core::transcript::{
    CallKind, CallStatus, FileChange, Item, Plan, Step, StepStatus, Text, ToolFinished, ToolOutput,
    ToolStarted, UsageReport,
};
use seats_core::{DeltaKind, Event, RetryCause, Task, Usage};
use serde_json::{Value, json};

use crate::rig::*;

fn item(item: Item) -> Event {
    Event::Item(Box::new(item))
}

fn delta(text: &str) -> Event {
    Event::Delta { kind: DeltaKind::Text, text: text.into() }
}

fn shown(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_message_is_sent_once_and_what_a_retry_resends_is_a_new_one() {
    let thought = Event::Delta { kind: DeltaKind::Reasoning, text: "Hm.".into() };
    let retry = Event::Retry { cause: RetryCause::Unstated, delay: Duration::ZERO };
    let script = begun().events([thought, delta("Hel"), retry, delta("Hel"), delta("lo")]);
    let agent = agent(script.reply("Hello, sesame-1234."));
    let server = server(&agent).task(Task::default().with_secret("sesame-1234"));
    let mut client = Client::offering(server, json!({"session": {"notices": {}}})).await;
    let session = client.open().await;
    let response = client.say(&session, "go").await;

    assert_eq!(response["result"]["_meta"]["seats"]["reply"], "Hello, [redacted].");
    assert_eq!(client.texts_of("agent_thought_chunk"), ["Hm."]);
    assert_eq!(client.texts_of("agent_message_chunk"), ["Hel", "Hel", "lo", ", [redacted]."]);
    let ids: Vec<_> =
        client.updates_of("agent_message_chunk").iter().map(|it| &it["messageId"]).collect();
    assert!(ids[0] != ids[1] && ids[1] == ids[2] && ids[2] == ids[3], "{ids:?}");
    assert_eq!(client.updates_of("notice").len(), 1);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn calls_plans_and_usage_are_shown_in_the_protocols_terms() {
    let mut command = ToolStarted::new("1", CallKind::Execute, "shell");
    (command.command, command.folder) = (Some("make".into()), Some("tmp".into()));
    let mut failed = ToolFinished::new("1", CallStatus::Failed, "a\nb\n");
    failed.exit_code = Some(2);
    let mut edit = ToolStarted::new("2", CallKind::Edit, "Edit");
    edit.paths = vec!["f".into()];
    let mut change = FileChange::new("f", "--- f\n+++ f\n@@ -1 +1 @@\n-old\n+new\n");
    change.call = Some("2".into());
    let mut usage = UsageReport::new(Usage::default().with_tokens(7, 1).with_cost_usd(0.5));
    let unsized_usage = usage.clone();
    (usage.context_tokens, usage.context_window) = (Some(8), Some(100));
    let script = begun()
        .events(
            [Item::ToolStarted(command), Item::ToolOutput(ToolOutput::new("1", "a\n"))].map(item),
        )
        .sleep(SECOND)
        .events(
            [
                Item::ToolFinished(failed),
                Item::ToolStarted(edit),
                Item::FileChange(change),
                Item::ToolFinished(ToolFinished::new("2", CallStatus::Ok, "")),
                Item::ToolStarted(ToolStarted::new("3", CallKind::Subagent, "Agent")),
                Item::Message(Text::new("Aside.", Some("3".into()))),
                Item::ToolFinished(ToolFinished::new("3", CallStatus::Ok, "")),
                Item::Plan(Plan::new(vec![Step::new("Test", StepStatus::InProgress)], None)),
                Item::Usage(unsized_usage),
                Item::Usage(usage),
            ]
            .map(item),
        );
    let mut client = Client::of(server(&agent(script.reply("Done.")))).await;
    let session = client.open().await;
    client.say(&session, "go").await;

    let (calls, news) = (client.updates_of("tool_call"), client.updates_of("tool_call_update"));
    assert_eq!(calls[0]["rawInput"], json!({"command": "make", "cwd": "/tmp"}));
    assert_eq!(json!([calls[0]["kind"], calls[0]["title"]]), json!(["execute", "make"]));
    assert_eq!((&news[0]["content"], news[0].get("status")), (&shown("a\n"), None));
    assert_eq!(
        json!([news[1]["status"], news[1]["rawOutput"]]),
        json!(["failed", {"exit_code": 2}])
    );
    assert_eq!(news[1]["content"], shown("a\nb\n"));
    assert_eq!(calls[1]["locations"], json!([{"path": "/f"}]));
    let diff = json!([{"type": "diff", "path": "/f", "oldText": "old\n", "newText": "new\n"}]);
    assert_eq!((&news[2]["content"], &news[2]["toolCallId"]), (&diff, &calls[1]["toolCallId"]));
    assert_eq!(news.last().unwrap()["content"], shown("Aside.\n"));
    assert_eq!(client.texts_of("agent_message_chunk"), ["Done."]);
    assert_eq!(client.updates_of("plan")[0]["entries"][0]["status"], "in_progress");
    let [unsized_usage, usage] =
        ["session_info_update", "usage_update"].map(|it| client.updates_of(it)[0]);
    assert_eq!(unsized_usage["_meta"]["seats"]["usage"]["input_tokens"], 7);
    assert_eq!(usage["_meta"], unsized_usage["_meta"]);
    assert_eq!(
        json!([usage["used"], usage["size"], usage["cost"]["amount"]]),
        json!([8, 100, 1.0])
    );

    let first_id = calls[0]["toolCallId"].clone();
    client.updates.clear();
    client.say(&session, "again").await;
    assert_ne!(client.updates_of("tool_call")[0]["toolCallId"], first_id);
}
