//! The checks of the capabilities that a chat needs: a transcript, answers and a warm worker.

use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use seats_core::transcript::{CallStatus, Item};
use seats_core::{Answer, Approval, Capability, Conversation, FailureKind, Inquiry, Record, Task};

use super::contract::{alongside, failed_as, replied};
use super::stage::{ALLOWED, MESSAGE, PROMPT, REPLY, Stage, policy};
use super::{Checked, ensure};

pub(super) async fn transcript(stage: &Stage) -> Checked {
    let (first, fresh) = outline(stage, stage.task(PROMPT)).await?;
    let id = first.conversation_id.filter(|_| stage.adapter.supports(Capability::Resume));
    let Some(id) = id else { return Ok(()) };
    let (_, resumed) = outline(stage, stage.task(PROMPT).resuming(id)).await?;
    ensure(fresh == resumed, format!("a fresh turn had {fresh:?}, and a resumed one {resumed:?}"))
}

/// Runs a turn whose calls all succeed, and gives its calls and messages.
async fn outline(stage: &Stage, task: Task) -> Result<(Record, Vec<String>), String> {
    let run = stage.run_task(task);
    let lines = run.handle().transcript().collect::<Vec<_>>();
    let (record, lines) = tokio::join!(run.supervise(), lines);
    replied(&record, REPLY)?;
    let (mut outline, mut calls, mut streamed) = (Vec::new(), Vec::new(), String::new());
    for line in lines {
        match line.item {
            Item::ToolStarted(call) => {
                outline.push(format!("{:?} {} {:?}", call.kind, call.name, call.command));
                calls.push(call.id);
            }
            Item::ToolFinished(call) => {
                let was_open = calls.extract_if(.., |id| *id == call.id).count() == 1;
                ensure(was_open, format!("{call:?} names no running call"))?;
                ensure(call.status == CallStatus::Ok, format!("{call:?} did not end well"))?;
                outline.push(format!("{:?} {:?}", call.exit_code, call.output));
            }
            Item::Delta(piece) => streamed += &piece.text,
            Item::Message(message) => {
                let streamed = std::mem::take(&mut streamed);
                let is_same = streamed.is_empty() || streamed.trim() == message.text.trim();
                ensure(is_same, format!("{:?} was streamed as {streamed:?}", message.text))?;
                outline.push(message.text);
            }
            _ => {}
        }
    }
    let has_reply = outline.last().is_some_and(|last| last.contains(REPLY));
    ensure(has_reply, format!("the transcript did not end with the reply: {outline:?}"))?;
    Ok((record, outline))
}

async fn answered(stage: &Stage, task: Task, answer: fn(Approval) -> Answer) -> Record {
    stage.run_task(task).answerer(move |asked| std::future::ready(answer(asked))).supervise().await
}

pub(super) async fn denial_reason(stage: &Stage) -> Checked {
    replied(&answered(stage, stage.task(PROMPT), |_| Answer::deny(MESSAGE)).await, MESSAGE)
}

pub(super) async fn questions(stage: &Stage) -> Checked {
    let reply = |asked: Approval| match asked.inquiry {
        Some(Inquiry::Questions { questions }) => {
            Answer::replies(questions.into_iter().map(|question| (question.id, MESSAGE)))
        }
        _ => Answer::NoOneToAsk,
    };
    replied(&answered(stage, stage.task(PROMPT), reply).await, MESSAGE)
}

pub(super) async fn plan(stage: &Stage) -> Checked {
    let task = || stage.task(PROMPT).planning_first();
    let accept = |asked: Approval| match asked.inquiry {
        Some(Inquiry::Plan { .. }) => Answer::Allow,
        _ => Answer::NoOneToAsk,
    };
    replied(&answered(stage, task(), accept).await, ALLOWED)?;
    replied(&answered(stage, task(), |_| Answer::deny(MESSAGE)).await, MESSAGE)
}

fn conversation(stage: &Stage) -> Conversation {
    Conversation::new(Arc::clone(&stage.adapter)).policy(policy())
}

fn kept_its_worker(record: &Record) -> Checked {
    ensure(record.stays_warm && record.attempts == 1, "the worker did not outlive its turn")
}

pub(super) async fn stay_warm(stage: &Stage) -> Checked {
    let (chat, prompts) = (conversation(stage), ["Remember the heron.", "What was the bird?"]);
    for prompt in prompts {
        let record = chat.turn(stage.task(prompt)).supervise().await;
        replied(&record, prompts[0])?;
        replied(&record, prompt)?;
        kept_its_worker(&record)?;
    }
    let ending = chat.close().await.ok_or("there was no worker to stop")?;
    ensure(ending.survivors.unwrap_or(0) == 0, "some of its processes survived")
}

pub(super) async fn cancel_turn(stage: &Stage) -> Checked {
    let chat = conversation(stage);
    let run = chat.turn(stage.task(PROMPT));
    let handle = run.handle();
    let cancel = stage.until_working(true).inspect(|_| handle.cancel());
    let cancelled = alongside(run.supervise(), cancel).await?;
    failed_as(&cancelled, FailureKind::Cancelled)?;
    kept_its_worker(&cancelled)?;
    stage.until_working(false).await?;
    let next = chat.turn(stage.task(MESSAGE)).supervise().await;
    chat.close().await;
    replied(&next, MESSAGE)?;
    kept_its_worker(&next)
}
