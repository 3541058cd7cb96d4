//! When a call starts, what counts as its output, and how it ends.

use seats_adapters::Acp;
use seats_core::transcript::{CallStatus, Item};
use seats_core::{Access, Attempt, Event, ToolKind};
use serde_json::json;

use crate::agent::{Agent, CLAUDE, QWEN, content, shell, task};

fn output(text: &str) -> Event {
    Event::ToolOutput { id: "c".into(), text: text.into() }
}

#[test]
fn only_new_output_shows_that_a_tool_lives() {
    let mut agent = Agent::named("");
    agent.run("build");
    agent.events();
    for update in [
        json!({"content": content("one\n")}),
        json!({"status": "in_progress", "title": "10 s", "_meta": {"elapsedMs": 10_000}}),
        json!({"content": content("one\n")}),
        json!({"content": content("one\ntwo\n")}),
        json!({"content": content("…three\n")}),
        json!({"_meta": {"terminal_output_delta": {"data": "four\n"}}}),
    ] {
        agent.tell_of_call(update);
    }
    agent.say("");
    agent.update("session_info_update", json!({"title": "Building"}));
    agent.update("plan", json!({"entries": []}));
    assert_eq!(agent.events(), ["one\n", "two\n", "…three\n", "four\n"].map(output));
}

#[test]
fn raw_output_and_arguments_that_grow_are_work() {
    let mut agent = Agent::named("");
    agent.run("bui");
    agent.events();
    for _ in 0..2 {
        agent.tell_of_call(json!({"rawInput": {"command": "build"}}));
        agent.tell_of_call(json!({"rawOutput": "one"}));
    }
    assert_eq!(agent.events(), ["", "one"].map(output));
}

#[test]
fn a_call_that_outlasts_its_turn_is_left_open_for_the_record() {
    let mut agent = Agent::named("");
    agent.run("make");
    agent.events();
    agent.end("end_turn");
    assert_eq!(agent.events(), [Event::Finished { reply: String::new() }]);
}

#[test]
fn output_that_has_lost_its_start_is_not_repeated() {
    let lines =
        |numbers: std::ops::Range<u32>| numbers.map(|n| format!("{n}\n")).collect::<String>();
    let mut agent = Agent::named("");
    agent.run("seq 300");
    agent.tell_of_call(json!({"content": content(&lines(0..200))}));
    agent.events();
    agent.tell_of_call(json!({"content": content(&lines(100..300))}));
    assert_eq!(agent.events(), [output(&lines(200..300))]);
}

#[test]
fn a_call_whose_arguments_still_stream_is_a_wait_for_the_model() {
    let starts =
        |agent: &mut Agent| agent.events().iter().any(|it| matches!(it, Event::ToolStarted(_)));
    let mut agent = Agent::of(&Acp::opencode());
    agent.update("tool_call", shell(json!({"cwd": "/work"})));
    assert!(!starts(&mut agent));
    agent.tell_of_call(json!({"rawInput": {"command": "ls"}}));
    assert!(starts(&mut agent));

    // To any other agent, that may be a tool which takes no arguments.
    let mut agent = Agent::named("");
    agent.update("tool_call", shell(json!({})));
    assert!(starts(&mut agent));

    // qwen never describes a command that it does not ask about.
    let mut agent = Agent::named(QWEN);
    agent.update("tool_call", shell(json!({})));
    let meta = json!({"usage": {"inputTokens": 5, "outputTokens": 1}});
    agent.update(
        "agent_message_chunk",
        json!({"content": {"type": "text", "text": ""}, "_meta": meta}),
    );
    assert!(starts(&mut agent));
}

#[test]
fn an_exit_code_outranks_a_status() {
    for (end, status, code) in [
        (
            json!({"status": "completed", "rawOutput": {"metadata": {"exit": 3}}}),
            CallStatus::Failed,
            Some(3),
        ),
        (json!({"status": "completed", "rawOutput": {"exitCode": 0}}), CallStatus::Ok, Some(0)),
        (json!({"status": "completed"}), CallStatus::Ok, None),
        (json!({"status": "failed"}), CallStatus::Failed, None),
    ] {
        let mut agent = Agent::named("");
        agent.run("test");
        agent.tell_of_call(end.clone());
        let has_failed = agent.events().contains(&Event::ToolFailed { id: "c".into() });
        let Some(Item::ToolFinished(call)) = agent.items.pop() else { panic!("{end}") };
        assert_eq!((has_failed, call.exit_code), (status == CallStatus::Failed, code));
        assert_eq!(call.status, status);

        agent.tell_of_call(end);
        assert_eq!(agent.events(), [], "a late update began a call");
    }
}

#[test]
fn calls_that_are_known_only_in_part_are_never_a_loop() {
    let by_title = json!({"title": "a.txt", "kind": "read"});
    let by_first_argument = json!({"kind": "edit", "rawInput": {"file_path": "a.txt"}});
    for (name, call, are_alike) in [
        ("", &by_title, false),
        (CLAUDE, &by_first_argument, false),
        ("", &by_first_argument, true),
    ] {
        let (mut agent, mut call) = (Agent::named(name), call.clone());
        for id in ["1", "2"] {
            call["toolCallId"] = id.into();
            agent.update("tool_call", call.clone());
        }
        let inputs = agent.events().into_iter().filter_map(|event| match event {
            Event::ToolStarted(call) => call.comparable_input,
            _ => None,
        });
        let inputs: Vec<_> = inputs.collect();
        assert_eq!(inputs[0] == inputs[1], are_alike, "{name} {call}");
    }
}

#[test]
fn an_edit_of_many_files_names_them_all() {
    let diff = |n| json!({"type": "diff", "path": format!("/work/{n}"), "newText": "x"});
    let content: Vec<_> = (0..5000).map(diff).collect();
    let mut agent = Agent::named("");
    agent.tell_of_call(json!({"kind": "edit", "status": "completed", "content": content}));
    agent.events();
    let diffs = agent.items.iter().filter_map(|item| match item {
        Item::FileChange(change) => Some(&change.diff),
        _ => None,
    });
    assert_eq!((diffs.clone().count(), diffs.filter(|diff| !diff.is_empty()).count()), (5000, 32));
}

#[test]
fn a_subagent_and_a_compaction_wait_for_a_model() {
    let mut agent = Agent::of(&Acp::opencode());
    agent.update("compaction_update", json!({"compactionId": "k", "status": "in_progress"}));
    agent.update("tool_call", json!({"toolCallId": "c", "title": "task", "kind": "think"}));
    agent.tell_of_call(json!({"status": "in_progress"}));
    agent.end("cancelled");
    let (mut kinds, mut open) = (Vec::new(), Vec::new());
    for event in agent.events() {
        match event {
            Event::ToolStarted(call) => {
                kinds.push(call.kind);
                open.push(call.id);
            }
            Event::ToolFinished { id, .. } => open.retain(|open| *open != id),
            _ => {}
        }
    }
    assert_eq!(kinds, [ToolKind::Compaction, ToolKind::Subagent, ToolKind::Other]);
    assert_eq!(open, [""; 0]);
}

#[test]
fn a_result_that_is_too_long_to_read_still_ends_its_call() {
    let mut agent = Agent::named("");
    agent.run("cat big");
    let head =
        r#"{"jsonrpc":"2.0","method":"session/update","params":{"update":{"toolCallId":"c","#;
    agent.send_ends(head, r#"aaa"}}],"status":"completed"}}}"#);
    assert!(agent.events().iter().any(|event| matches!(event, Event::ToolFinished { .. })));
}

#[test]
fn an_unasked_write_shows_that_read_only_access_has_no_effect() {
    for (preset, write) in [
        (Acp::gemini(), json!({"kind": "edit"})),
        (Acp::opencode(), shell(json!({"command": "> notes.txt"}))),
    ] {
        let mut agent = Agent::start(&preset, &Attempt::new(task().with_access(Access::ReadOnly)));
        agent.greet("", json!({}));
        agent.serve("session/new", json!({"sessionId": "s"}));
        agent.serve("session/set_mode", json!({}));
        agent.read("session/prompt");
        agent.tell_of_call(write);
        agent.tell_of_call(json!({"status": "completed", "rawOutput": {"metadata": {"exit": 0}}}));
        assert_eq!(agent.verdict(), "unsupported");
    }
}
