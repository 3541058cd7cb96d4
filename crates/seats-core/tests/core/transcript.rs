//! What a transcript holds, and what it keeps out.

use futures::StreamExt;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use seats_core::transcript::{
    self, CallKind, CallStatus, ConversationInfo, FileChange, Item, Line, ReadError, Text,
    ToolFinished, ToolStarted,
};
use seats_core::{
    Answer, Approval, Capability, Event, FailureKind, McpServerSpec, Run, Secrets, Task, ToolCall,
    ToolKind,
};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json, to_string, to_value};

use crate::support::*;

const KEY: &str = "sk-live-0123456789abcdefghij";

/// The fields of each line that is not a state, without those that differ between runs.
fn shapes(lines: &[Line]) -> Vec<Value> {
    let shown =
        lines.iter().filter(|line| !matches!(line.item, Item::State(_) | Item::Record { .. }));
    let mut shapes: Vec<_> = shown.map(|line| to_value(&line.item).unwrap()).collect();
    for shape in &mut shapes {
        shape.as_object_mut().unwrap().retain(|_, value| !value.is_null() && *value != json!([]));
    }
    shapes
}

fn streamed(lines: &[Line]) -> String {
    let piece = |line: &Line| match &line.item {
        Item::Delta(piece) => Some(piece.text.clone()),
        _ => None,
    };
    lines.iter().filter_map(piece).collect()
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_reports_only_events_still_has_a_transcript() {
    let make = ToolCall::new("1", ToolKind::Command, "sh").with_input("make");
    let events = [conversation("c"), Event::ToolStarted(make), output("1")];
    let ending = [Event::ToolFailed { id: "1".into() }, finished("1"), delta("do"), notice()];
    let script = turn().events(events).events(ending).reply("done");
    let (record, lines) = transcribed(run(&Scripted::new(script))).await;

    let expected = json!([
        {"type": "prompt", "text": "go"},
        {"type": "conversation", "id": "c"},
        {"type": "tool_started", "id": "1", "name": "sh", "kind": "execute", "command": "make"},
        {"type": "tool_output", "id": "1", "output": "compiling"},
        {"type": "tool_finished", "id": "1", "status": "failed", "output": ""},
        {"type": "delta", "text": "do"},
        {"type": "notice", "text": "still here"},
        {"type": "message", "text": "done"},
        {"type": "warning", "warning": "every_command_failed", "detail": "the only shell command failed"},
    ]);
    assert_eq!(Value::from(shapes(&lines)), expected);
    assert_eq!(lines.last().unwrap().item, Item::Record { record: Box::new(record) });
}

#[tokio::test(start_paused = true)]
async fn a_workers_own_items_replace_those_and_fill_the_record() {
    let change = |path| item(Item::FileChange(FileChange::new(path, "")));
    let info = item(Item::Conversation(ConversationInfo::new("c", Some("large".into()))));
    let forged = item(Item::Missed { count: 1 });
    let script = turn().events([conversation("c"), info, change("a"), change("b"), change("a")]);
    let agent = Scripted::new(script.event(forged).reply("done"));
    let agent = agent.with_capabilities([Capability::Transcript]);

    let (_, lines) = transcribed(run(&agent)).await;
    let types: Vec<_> = shapes(&lines).iter().map(|shape| shape["type"].clone()).collect();
    assert_eq!(types, ["prompt", "conversation", "file_change", "file_change", "file_change"]);

    let (record, events) = watched(run(&agent)).await;
    assert_eq!(record.model.as_deref(), Some("large"));
    assert_eq!(to_value(record.changed_files).unwrap(), json!(["a", "b"]));
    assert!(!format!("{events:?}").contains("FileChange"));
}

#[tokio::test(start_paused = true)]
async fn items_are_no_progress() {
    let words = item(Item::Message(Text::new("busy", None)));
    assert_eq!(end(&play(turn().every(secs(1), words)).await), ("stuck", T));
}

#[tokio::test(start_paused = true)]
async fn lines_are_numbered_across_attempts_and_what_was_left_open_gets_an_end() {
    let first = calling(ToolKind::Command).event(ask("a", "rm"));
    let first = first.event(Event::Failed(failure(FailureKind::Exited)));
    let agent = Scripted::new(first).then(Script::new().reply("done"));
    let run = run(&agent).policy(policy().retries(1)).approver(|_| std::future::pending());
    let (record, lines) = transcribed(run).await;

    assert!(lines.iter().zip(1..).all(|(line, seq)| line.seq == seq));
    assert!(lines.iter().all(|line| line.v == 1 && line.run_id == record.run_id));
    assert_eq!((lines[0].attempt, lines.last().unwrap().attempt), (1, 2));
    let shapes = shapes(&lines);
    assert_eq!(shapes[3], json!({"type": "answer", "id": "a"}));
    assert_eq!([&shapes[4]["id"], &shapes[4]["status"]], ["1", "interrupted"]);
    assert_eq!([&shapes[5]["step"], &shapes[5]["failure"]["kind"]], ["retry", "exited"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_refused_has_its_record_as_its_only_line() {
    let run = Run::new(Scripted::new(turn()), Task::new("go").resuming("c"));
    let (record, lines) = transcribed(run).await;
    assert_eq!(end(&record), ("unsupported", 0));
    assert!(matches!(&lines[..], [Line { seq: 1, attempt: 0, item: Item::Record { .. }, .. }]));
}

#[tokio::test(start_paused = true)]
async fn a_refused_call_ends_as_denied() {
    let mut approval = Approval::new("a", command("rm"));
    approval.call = Some("1".into());
    let script = calling(ToolKind::Command).event(Event::ApprovalRequested(approval));
    let script = script.await_control().event(finished("1")).event(done());
    let agent = Scripted::new(script).with_capabilities([Capability::Answers]);
    let run = run(&agent).answerer(|_| async { Answer::deny("not today") });
    let shapes = shapes(&transcribed(run).await.1);
    assert_eq!(shapes[3]["answer"], json!({"kind": "deny", "reason": "not today"}));
    assert_eq!(shapes[4]["status"], "denied");
}

#[tokio::test(start_paused = true)]
async fn credentials_are_concealed_in_every_field_but_not_in_the_hosts_record() {
    let mut call = ToolStarted::new("1", CallKind::Other, "post");
    call.input = Some(json!({"type": KEY, KEY: [{"deep": KEY}]}));
    let result = ToolFinished::new("1", CallStatus::Ok, "Bearer header-value-123");
    let items = [Item::ToolStarted(call), Item::ToolFinished(result)].map(item);
    let script = turn().events(items).event(ask("a", KEY)).await_control().reply(KEY);
    let agent = Scripted::new(script).with_capabilities([Capability::McpServers]);
    let server = McpServerSpec::http("u").with_header("Authorization", "Bearer header-value-123");
    // `ok` is a word of the format too.
    let task =
        Task::new(KEY).with_env("API_KEY", KEY).with_secret("ok").with_mcp_server("s", server);
    let (record, lines) = transcribed(Run::new(agent, task)).await;

    let text = to_string(&lines).unwrap();
    assert!(!text.contains("0123456789") && !text.contains("header-value"), "{text}");
    assert_eq!(text.matches("[redacted]").count(), 8, "{text}");
    assert!(!lines.iter().any(|line| line.item == Item::Unknown), "{text}");
    assert_eq!(record.reply.as_deref(), Some(KEY));
}

#[test]
fn a_servers_credentials_are_known_wherever_it_has_them() {
    let web =
        McpServerSpec::http("https://me:pass-word@docs.test/mcp?team=shown-as-is&api_key=in-query");
    let local = McpServerSpec::command("docs", ["--token", "after-flag", "--secret=in-a-flag"]);
    let task = Task::new("go").with_mcp_server("web", web.with_header("Cookie", "session=1"));
    let secrets = Secrets::of(&Scripted::new(turn()), &task.with_mcp_server("local", local));
    let text = "pass-word in-query after-flag in-a-flag session=1 shown-as-is";
    assert_eq!(secrets.conceal(text), "[redacted] ".repeat(5) + "shown-as-is");
}

#[test]
fn a_credential_is_known_as_json_writes_it() {
    let (mut secrets, password) = (Secrets::default(), r#"pa"ss\w0rd"#);
    secrets.insert(password);
    assert_eq!(secrets.conceal(&json!([password]).to_string()), r#"["[redacted]"]"#);
}

proptest! {
    #![proptest_config(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_key_is_concealed_however_the_stream_cuts_it(
        before in "[a-zé -]{0,9}", after in "[ é][a-z -]{0,9}", cuts in any::<[u8; 32]>(),
    ) {
        let (text, mut script) = (format!("{before}{KEY}{after}"), turn());
        let (mut chars, mut cuts) = (text.chars().peekable(), cuts.iter().cycle());
        while chars.peek().is_some() {
            let length = usize::from(cuts.next().unwrap() % 7) + 1;
            script = script.event(delta(&chars.by_ref().take(length).collect::<String>()));
        }
        let run = Run::new(Scripted::new(script.event(done())), Task::new("go").with_secret(KEY));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (_, lines) = runtime.block_on(transcribed(run));
        prop_assert_eq!(streamed(&lines), format!("{before}[redacted]{after}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_that_lags_is_told_how_much_it_missed() {
    let script = turn().events((0..3000).map(|n| delta(&n.to_string()))).event(done());
    let run = run(&Scripted::new(script));
    let lines = run.handle().transcript();
    assert_eq!(end(&run.supervise().await), ("ok", 0));

    let lines: Vec<_> = lines.collect().await;
    assert_eq!((lines[0].seq, &lines[0].item), (0, &Item::Missed { count: lines[1].seq - 1 }));
    assert!(matches!(lines.last().unwrap().item, Item::Record { .. }));
}

#[test]
fn a_reader_passes_over_what_it_does_not_know_and_names_what_is_damaged() {
    let line = |v: u32, rest: &str| {
        format!(
            r#"{{"v":{v},"seq":1,"at":"2026-01-02T03:04:05Z","run_id":"r","attempt":1,{rest}}}"#
        )
    };
    let message = line(1, r#""type":"message","text":"hi","later":[1]"#);
    let text = [
        format!("\u{feff}{message}\r"),
        String::new(),
        line(1, r#""type":"hologram","text":7"#),
        message[..40].to_owned(),
        line(2, r#""type":"message","text":{}"#),
        message,
    ];
    let read: Vec<_> = transcript::read(text.join("\n").as_bytes()).collect();

    let hi = Item::Message(Text::new("hi", None));
    assert!(
        matches!(&read[..], [
        Ok(first), Ok(Line { item: Item::Unknown, .. }), Err(ReadError::Damaged { line: 4, .. }),
        Err(ReadError::Newer { line: 5, version: 2, .. }), Ok(last),
    ] if first.item == hi && last.item == hi),
        "{read:#?}"
    );
}

#[test]
fn a_reader_gives_up_on_a_line_without_end() {
    let read: Vec<_> = transcript::read(std::io::repeat(b'x')).collect();
    assert!(matches!(read[..], [Err(ReadError::TooLong { line: 1, .. })]));
}
