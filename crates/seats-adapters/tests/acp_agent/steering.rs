//! Nudges, interrupts and cancels, each of which is a cancel to the agent.

use seats_adapters::Acp;
use seats_core::{Attempt, Control, Event};
use serde_json::json;

use crate::agent::{Agent, PROMPT, shell, task};

const MESSAGE: &str = "Change of plan.";

#[test]
fn a_nudge_waits_for_the_tool() {
    let mut agent = Agent::named("");
    agent.run("build");
    agent.control(Control::Nudge(MESSAGE.into()));
    assert_eq!(agent.next(), None);

    agent.tell_of_call(json!({"status": "completed"}));
    agent.read("session/cancel");
    agent.say("Half a");
    agent.end("cancelled");
    assert!(agent.read_prompt().starts_with(MESSAGE));
    agent.end("end_turn");
    assert_eq!(agent.verdict(), "empty_reply");
}

#[test]
fn a_nudge_never_makes_gemini_forget_work() {
    let mut agent = Agent::of(&Acp::gemini());
    agent.run("build");
    agent.control(Control::Nudge(MESSAGE.into()));
    agent.tell_of_call(json!({"status": "completed"}));
    agent.say("Now the tests.");
    assert_eq!(agent.next(), None);

    agent.ask(shell(json!({"command": "test"})));
    agent.read("session/cancel");
    assert_eq!((agent.read_choice(), agent.approval()), (json!("cancelled"), None));
    agent.end("cancelled");
    assert!(agent.read_prompt().starts_with(MESSAGE));
}

#[test]
fn an_interrupt_tells_gemini_its_task_again() {
    let mut agent = Agent::of(&Acp::gemini());
    agent.run("build");
    agent.tell_of_call(json!({"status": "completed"}));
    agent.control(Control::Interrupt(MESSAGE.into()));
    agent.read("session/cancel");
    agent.end("cancelled");
    let prompt = agent.read_prompt();
    assert!(prompt.starts_with(PROMPT) && prompt.ends_with(MESSAGE), "{prompt}");
    assert!(prompt.contains("no longer remember"), "{prompt}");
}

#[test]
fn a_stop_leaves_gemini_what_a_retry_needs() {
    let mut agent = Agent::of(&Acp::gemini());
    assert!(!agent.wind_down());
    assert_eq!((agent.next(), agent.out.is_input_closed()), (None, false));
}

#[test]
fn an_end_turn_that_answers_a_cancel_is_no_result() {
    let mut attempt = Attempt::new(task());
    attempt.stays_warm = true;
    let mut agent = Agent::prompted(&Acp::opencode(), &attempt, "");
    agent.ask(shell(json!({"command": "make"})));
    agent.control(Control::CancelTurn);
    agent.read("session/cancel");
    assert_eq!(agent.read_choice(), "cancelled");
    agent.end("end_turn");
    let events = agent.events();
    assert!(
        matches!(events[..], [.., Event::ToolFinished { .. }, Event::Ready { .. }]),
        "{events:?}"
    );

    agent.control(Control::NextTurn { prompt: MESSAGE.into(), images: Vec::new() });
    assert_eq!(agent.read_prompt(), MESSAGE);
}

#[test]
fn a_prompt_that_a_cancel_broke_is_sent_again() {
    let mut agent = Agent::of(&Acp::opencode());
    agent.control(Control::Interrupt(MESSAGE.into()));
    agent.read("session/cancel");
    agent.refuse(json!({"code": -32603, "message": "Internal service failure"}));
    assert_eq!(agent.read_prompt(), format!("{PROMPT}\n\n{MESSAGE}"));
}
