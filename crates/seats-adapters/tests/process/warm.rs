//! The driver over many turns of one process.

use std::alloc::System;

use seats_adapters::{Codec, Output, Program};
use seats_core::{
    Adapter, Attempt, Capability, Control, Conversation, Event, Failure, FailureKind, Task,
    ToolCall, ToolKind, Warning, Worker, async_trait,
};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::harness::*;
use crate::host::alone;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// A shell that runs each prompt. It prints `call ID` to begin a command, and `done` to reply.
struct Shell(Program);

impl Shell {
    fn new() -> Self {
        Self(Program::new("sh").args(["-c", r#"while read -r it; do echo turn; eval "$it"; done"#]))
    }
}

#[async_trait]
impl Adapter for Shell {
    fn name(&self) -> &str {
        "shell"
    }

    fn supports(&self, capability: Capability) -> bool {
        matches!(capability, Capability::StayWarm | Capability::Resume)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        self.0.start(attempt, Box::new(Prompts(attempt.task.prompt().into()))).await
    }
}

struct Prompts(String);

impl Codec for Prompts {
    fn open(&mut self, out: &mut Output) {
        out.emit(Event::Conversation { id: "only".into() });
        out.send_line(&self.0);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        match line.strip_prefix("call ") {
            Some(id) => out.emit(Event::ToolStarted(ToolCall::new(id, ToolKind::Command, id))),
            None if line == "turn" => out.emit(Event::TurnStarted),
            None => {
                out.emit(Event::Finished { reply: line.into() });
                out.ready();
            }
        }
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        if let Control::NextTurn { prompt, .. } = control {
            out.send_line(prompt);
        }
    }
}

async fn warm_turn(chat: &Conversation, script: &str) -> Vec<Warning> {
    let record = soon(chat.turn(Task::new(script)).supervise()).await;
    assert!(record.reply.is_some() && record.stays_warm, "{record:#?}");
    record.warnings
}

#[tokio::test]
async fn a_thousand_turns_hold_no_more_memory() {
    let test = async {
        let chat = Conversation::new(Shell::new()).policy(policy());
        let mut held = Vec::with_capacity(1000);
        for number in 0..1000 {
            warm_turn(&chat, &format!("echo call {number}; echo noise >&2; echo done")).await;
            let stats = HEAP.stats();
            held.push(stats.bytes_allocated - stats.bytes_deallocated);
        }
        let least = |turns: &[usize]| *turns.iter().min().unwrap();
        let (early, late) = (least(&held[300..400]), least(&held[900..]));
        assert!(late <= early + 2048, "{early} bytes became {late}");
    };
    alone(&[], test).await;
}

#[tokio::test]
async fn a_busy_shell_of_an_earlier_turn_is_not_taken_for_a_calls() {
    let chat = Conversation::new(Shell::new()).policy(policy().tool_stall(BRIEF * 5));
    let busy = "setsid sh -c 'while :; do sleep 0.01; done' >/dev/null </dev/null &";
    warm_turn(&chat, &format!("sleep 0.1; echo call server; {busy} sleep 0.1; echo done")).await;
    let record = soon(chat.turn(Task::new("echo call shellless")).supervise()).await;
    assert_eq!(record.failure_kind(), Some(FailureKind::Stuck), "{record:#?}");
}

#[tokio::test]
async fn each_turn_of_a_remote_worker_says_that_it_is_blind() {
    let chat = Conversation::new(Shell(Shell::new().0.via(["env"]).remote(true)));
    let chat = chat.policy(policy().tool_stall(BRIEF * 50));
    for _ in 0..2 {
        let warnings = warm_turn(&chat, "echo call quiet; sleep 2; echo done").await;
        assert_eq!(warnings, [Warning::EvidenceBlind]);
    }
}

#[tokio::test]
async fn a_worker_that_dies_before_its_next_turn_begins_is_replaced() {
    let chat = Conversation::new(Shell::new()).policy(policy());
    warm_turn(
        &chat,
        "echo old news >&2; sleep 0.2; echo done; read it; echo last words >&2; exit 1",
    )
    .await;
    let record = soon(chat.turn(Task::new("echo done")).supervise()).await;
    assert_eq!(record.reply.as_deref(), Some("done"), "{record:#?}");
    let detail = record.earlier_failures[0].detail();
    assert!(detail.ends_with("status 1 without a final event: last words"), "{detail}");
}
