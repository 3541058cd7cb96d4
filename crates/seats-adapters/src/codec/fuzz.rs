//! The codecs, on damaged transcripts, and the supervisor on whatever they make of them.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use seats_core::transcript::Item;
use seats_core::{
    Answer, Attempt, Control, Decision, Event, Exit, HostTool, Record, StallPolicy, Task,
    supervise_run,
};
use seats_fuzz::{Fuzzer, Rng, assert_short_line};
use seats_testkit::{Script, Scripted};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Codec, EXCERPT_BYTES, Output};
use crate::{Claude, Codex};

/// The files in a folder of `tests/golden` that have this extension, by name.
pub(crate) fn recorded(folder: &str, extension: &str) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(folder);
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == extension));
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

pub(crate) fn events(out: &mut Output) -> Vec<Event> {
    std::iter::from_fn(|| out.next_event_or_item()).collect()
}

/// What holds of any worker's events. Returns whether they are more than noise.
pub(crate) fn check(events: Vec<Event>) -> bool {
    let is_noise = |event: &Event| matches!(event, Event::Notice { .. } | Event::Unknown { .. });
    let is_understood = !events.iter().all(is_noise);
    let mut started = HashSet::new();
    for event in &events {
        match event {
            Event::Notice { text } => assert!(text.len() <= EXCERPT_BYTES),
            Event::Unknown { kind, raw } => assert!(kind.len().max(raw.len()) <= EXCERPT_BYTES),
            Event::Failed(failure) => assert_short_line(failure.detail()),
            Event::Item(item) => {
                serde_json::from_str::<Item>(&serde_json::to_string(item).unwrap()).unwrap();
            }
            Event::ToolStarted(call) => drop(started.insert(&call.id)),
            Event::ToolYielded { id } | Event::ToolPolled { id } => assert!(started.contains(id)),
            _ => {}
        }
    }

    // Whether or not the worker then hangs, the run ends, and its record can be stored.
    let (worker, policy) =
        (Scripted::new(Script::new().events(events).hang()), StallPolicy::default());
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let record = runtime.block_on(supervise_run(&worker, Task::new("go"), &policy));
    assert!(record.duration.as_secs() <= 3 * 60 * 60, "{record:?}");
    let stored: Record = serde_json::from_str(&serde_json::to_string(&record).unwrap()).unwrap();
    assert_eq!(stored.failure_kind(), record.failure_kind());
    assert!(record.usage.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0), "{record:?}");
    is_understood
}

/// What each transcript has on stdout.
pub(crate) fn transcripts(folders: &[&str]) -> Vec<String> {
    #[derive(serde::Deserialize)]
    struct Entry<'a> {
        #[serde(borrow)]
        stdout: Option<&'a RawValue>,
    }

    let stdout = |transcript: String| {
        let entries =
            transcript.lines().map(|line| serde_json::from_str::<Entry<'_>>(line).unwrap());
        entries.filter_map(|entry| Some(format!("{}\n", entry.stdout?))).collect()
    };
    folders.iter().flat_map(|folder| recorded(folder, "jsonl")).map(stdout).collect()
}

/// Plays a CLI's output, with steering at random, and refuses every request.
fn play(
    mut codec: Box<dyn Codec>,
    text: &str,
    mut rng: Rng,
    noise: &[&str],
) -> (Vec<Event>, Vec<u8>) {
    let (mut out, mut seen) = (Output::default(), Vec::new());
    codec.open(&mut out);
    for line in text.lines() {
        noise.iter().for_each(|noise| codec.line(noise, &mut out));
        match rng.u8(..100) {
            0 => codec.control(Control::Nudge("go on".into()), &mut out),
            1 => codec.control(Control::Interrupt("stop".into()), &mut out),
            2 => drop(codec.wind_down(&mut out)),
            3 => {
                let (head, tail) = line.split_at_checked(line.len() / 2).unwrap_or_default();
                codec.long_line(head, tail, &mut out);
            }
            4 => codec.control(Control::CancelTurn, &mut out),
            _ => {}
        }
        codec.line(line, &mut out);
        for event in events(&mut out) {
            if let Some(control) = reaction_to(&event, &mut rng) {
                codec.control(control, &mut out);
            }
            seen.push(event);
        }
    }
    if !out.has_final_event() && rng.bool() {
        codec.exited_early(Exit { code: Some(1), signal: None }, text, &mut out);
        assert!(out.has_final_event());
    }
    seen.extend(events(&mut out));
    (seen, out.take_input())
}

fn reaction_to(event: &Event, rng: &mut Rng) -> Option<Control> {
    Some(match event {
        Event::ApprovalRequested(approval) => {
            let id = approval.id.clone();
            match rng.u8(..3) {
                0 => Control::Answer { id, decision: Decision::Deny },
                1 => Control::Respond { id, answer: Answer::deny("no") },
                _ => Control::Respond { id, answer: Answer::NoOneToAsk },
            }
        }
        Event::HostToolCalled { id, .. } => {
            let result = if rng.bool() { Ok("done".into()) } else { Err("broken".into()) };
            Control::HostToolReturned { id: id.clone(), result }
        }
        Event::Ready { .. } => Control::NextTurn { prompt: "{}".into(), images: Vec::new() },
        _ => return None,
    })
}

/// A plain attempt, or one with the options that change what a codec does with a line.
fn attempt(has_options: bool) -> Attempt {
    // As a prompt, this is JSON too.
    let (task, schema) = (Task::new("{}"), json!({"type": "object"}));
    if !has_options {
        return Attempt::new(task);
    }
    let tool = HostTool::new("ticket", "", schema, |_| async { Ok(String::new()) });
    let mut attempt = Attempt::new(task.with_tool(tool));
    (attempt.stays_warm, attempt.has_answerer) = (true, true);
    attempt
}

pub(crate) fn fuzz(fuzzer: Fuzzer, codec: impl Fn(&Attempt) -> Box<dyn Codec>) {
    fuzzer.run_text(200, |text, rng| {
        let attempt = attempt(rng.bool());
        let (events, sent) = play(codec(&attempt), text, rng.clone(), &[]);

        assert!(sent.len() <= 4096 + 400 * text.len());
        for line in str::from_utf8(&sent).unwrap().lines() {
            serde_json::from_str::<&RawValue>(line).unwrap();
            let message: Value = serde_json::from_str(line).unwrap_or_default();
            assert_ne!(message["response"]["response"]["behavior"], "allow");
            assert_ne!(message["response"]["response"]["action"], "accept");
            assert!(["decision", "action"].iter().all(|key| message["result"][key] != "accept"));
            let chosen = message["result"]["outcome"]["optionId"].as_str();
            assert!(chosen.is_none_or(|_| text.contains("reject_once")));
            assert!(message["result"]["permissions"].as_object().is_none_or(|all| all.is_empty()));
        }

        // A line that is not protocol changes nothing.
        let (among_noise, _) = play(codec(&attempt), text, rng.clone(), &[r#"{"type":"resu"#]);
        let gist = |events: &[Event]| -> Vec<_> {
            let said = events.iter().filter(|event| !matches!(event, Event::Notice { .. }));
            said.map(std::mem::discriminant).collect()
        };
        assert_eq!(gist(&among_noise), gist(&events));
        check(events)
    });
}

/// Messages that no transcript has, to follow the start of one that does.
pub(crate) fn unrecorded(start: &str, lines: &str) -> String {
    start.lines().take(6).chain(lines.lines()).map(|line| format!("{line}\n")).collect()
}

#[test]
fn claude() {
    let mut corpus = transcripts(&["recorded/claude", "endings/claude", "long/claude"]);
    corpus.push(unrecorded(&corpus[0], include_str!("../../tests/golden/made/claude.jsonl")));
    let fuzzer = Fuzzer::new("claude codec", corpus)
        .words_quoted_in(include_str!("../claude/meanings.rs"))
        .words_quoted_in(include_str!("../claude/codec/system.rs"))
        .words_quoted_in(include_str!("../claude/tools.rs"))
        .words_quoted_in(include_str!("../claude/answers.rs"))
        .words_quoted_in(include_str!("../claude/host_tools.rs"))
        .words_quoted_in(include_str!("../claude/items/changes.rs"))
        .words_quoted_in(include_str!("../claude/items/checklist.rs"))
        .words_quoted_in(include_str!("../claude/items/outcome.rs"))
        .words_quoted_in(include_str!("../claude/failure.rs"));
    fuzz(fuzzer, |attempt| Claude::new().codec(attempt));
}

#[test]
fn codex_app_server() {
    let mut corpus = transcripts(&["recorded/codex_app_server"]);
    corpus.push(unrecorded(&corpus[0], include_str!("../../tests/golden/made/app_server.jsonl")));
    let fuzzer = Fuzzer::new("codex app-server codec", corpus)
        .words_quoted_in(include_str!("../codex/meanings.rs"))
        .words_quoted_in(include_str!("../codex/raw.rs"))
        .words_quoted_in(include_str!("../codex/calls.rs"))
        .words_quoted_in(include_str!("../codex/failure.rs"))
        .words_quoted_in(include_str!("../codex/requests/approvals.rs"));
    fuzz(fuzzer, |attempt| Codex::new().codec(attempt));
}

#[test]
fn codex_exec() {
    let corpus = transcripts(&["recorded/codex_exec", "endings/codex_exec", "long/codex_exec"]);
    let fuzzer = Fuzzer::new("codex exec codec", corpus)
        .words_quoted_in(include_str!("../codex/meanings.rs"))
        .words_quoted_in(include_str!("../codex/failure.rs"));
    fuzz(fuzzer, |attempt| Codex::exec().codec(attempt));
}
