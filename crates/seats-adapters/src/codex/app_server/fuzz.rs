//! A warm app-server codec on damaged transcripts, with every control at random.

use std::collections::HashSet;

use seats_core::transcript::Item;
use seats_core::{Answer, Attempt, Control, Event, Task};
use seats_fuzz::{Fuzzer, Rng};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Codex;
use crate::codec::Output;
use crate::codec::fuzz::{check, transcripts, unrecorded};

/// None of these allows a call.
fn refusal(rng: &mut Rng) -> Answer {
    match rng.u8(..4) {
        0 => Answer::deny("no \"$thanks\"\n"),
        1 => Answer::allow_command("ls"),
        2 => Answer::replies([("1", "blue")]),
        _ => Answer::NoOneToAsk,
    }
}

fn play(attempt: &Attempt, text: &str, rng: &mut Rng) -> (Vec<Event>, Vec<u8>) {
    let (mut codec, mut out, mut seen) = (Codex::new().codec(attempt), Output::default(), vec![]);
    codec.open(&mut out);
    for line in text.lines() {
        match rng.u8(..40) {
            0 => codec.control(Control::CancelTurn, &mut out),
            1 => codec.control(Control::Interrupt("stop".into()), &mut out),
            // An answer to whichever request of ours has that id.
            2..6 => codec.line(&format!(r#"{{"id":{},"result":{{}}}}"#, rng.u8(3..9)), &mut out),
            _ => {}
        }
        codec.line(line, &mut out);
        while let Some(event) = out.next_event_or_item() {
            let control = match &event {
                Event::ApprovalRequested(approval) => {
                    Some(Control::Respond { id: approval.id.clone(), answer: refusal(rng) })
                }
                Event::HostToolCalled { id, .. } => {
                    Some(Control::HostToolReturned { id: id.clone(), result: Err("\n".into()) })
                }
                Event::Ready { .. } => {
                    Some(Control::NextTurn { prompt: "more".into(), images: Vec::new() })
                }
                _ => None,
            };
            if let Some(control) = control.filter(|_| rng.u8(..4) > 0) {
                codec.control(control, &mut out);
            }
            seen.push(event);
        }
    }
    (seen, out.take_input())
}

#[test]
fn warm_turns() {
    let mut corpus = transcripts(&["recorded/codex_app_server"]);
    corpus
        .push(unrecorded(&corpus[0], include_str!("../../../tests/golden/made/app_server.jsonl")));
    let fuzzer = Fuzzer::new("warm codex app-server codec", corpus)
        .words_quoted_in(include_str!("../meanings.rs"))
        .words_quoted_in(include_str!("../transcript/changes.rs"));
    fuzzer.run_text(200, |text, rng| {
        let task = Task::new("go");
        let mut attempt = Attempt::new(if rng.bool() { task.planning_first() } else { task });
        (attempt.stays_warm, attempt.has_answerer) = (true, rng.bool());
        let (events, sent) = play(&attempt, text, rng);

        for line in str::from_utf8(&sent).unwrap().lines() {
            serde_json::from_str::<&RawValue>(line).unwrap();
            let message: Value = serde_json::from_str(line).unwrap_or_default();
            assert!(["decision", "action"].iter().all(|key| message["result"][key] != "accept"));
        }
        // Only an open call has output or an end.
        let mut open = HashSet::new();
        for event in &events {
            let Event::Item(item) = event else { continue };
            match &**item {
                Item::ToolStarted(call) => assert!(open.insert(&call.id), "{call:?}"),
                Item::ToolOutput(piece) => assert!(open.contains(&piece.id), "{piece:?}"),
                Item::ToolFinished(end) => assert!(open.remove(&end.id), "{end:?}"),
                _ => {}
            }
        }
        check(events)
    });
}
