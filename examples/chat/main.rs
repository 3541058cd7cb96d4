//! A chat with any agent, on one warm process. Nothing here knows a CLI's protocol.
//!
//!     cargo run --example chat -- claude chat.jsonl    # or codex
//!     cargo run --example chat -- replay chat.jsonl
//!
//! Each line that you type is a turn, or the answer to what the agent asks. Ctrl-C cancels a turn,
//! and Ctrl-D leaves.

#[cfg(all(test, feature = "testkit"))]
mod tests;
mod view;

use std::convert::Infallible;
use std::error::Error;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use seats_adapters::AgentSpec;
use seats_core::transcript::{self, JsonLines};
use seats_core::{Answer, Approval, Approvals, Conversation, Handle, HostTool, Inquiry};
use seats_core::{StallPolicy, Task};
use serde_json::json;
use tokio::sync::mpsc;

use self::view::View;

type Outcome = Result<(), Box<dyn Error>>;
type Keyboard = mpsc::Receiver<String>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [agent, file] = &arguments[..] else { Err("usage: chat AGENT|replay FILE")? };
    let view = View::new(io::stdout());
    if agent == "replay" {
        return replay(file.as_ref(), &view);
    }
    let (typed, keyboard) = mpsc::channel(1);
    std::thread::spawn(move || {
        io::stdin().lines().try_for_each(|l| typed.blocking_send(l.ok()?).ok())
    });

    let policy = StallPolicy::default().model_stall(Duration::from_secs(120));
    let conversation = Conversation::new(AgentSpec::new(agent.parse()?).adapter(None));
    chat(conversation.policy(policy), Task::default(), keyboard, view, file.as_ref()).await
}

async fn chat(
    conversation: Conversation,
    task: Task,
    mut keyboard: Keyboard,
    view: View,
    file: &Path,
) -> Outcome {
    let stored = JsonLines::append(file).await?;
    let task = task.with_instructions("You are in a chat. Be brief.").with_tool(word_count());
    loop {
        let prompt = tokio::select! {
            prompt = keyboard.recv() => prompt,
            _ = tokio::signal::ctrl_c() => None,
        };
        let Some(prompt) = prompt else { break };
        let turn = conversation.turn(task.clone().with_prompt(prompt));
        let mut turn = turn.sink(view.clone()).sink(stored.clone());
        let (requests, handle) = (turn.requests(), turn.handle());
        // The view shows the record, and after any failure the conversation goes on.
        tokio::select! {
            _record = turn.supervise() => {}
            never = attend(requests, handle, &mut keyboard) => match never {},
        }
    }
    conversation.close().await;
    Ok(())
}

/// Takes the user's answers during a turn. The view has shown what is asked.
async fn attend(mut requests: Approvals, turn: Handle, keyboard: &mut Keyboard) -> Infallible {
    let answers = async {
        while let Some(request) = requests.recv().await {
            if let Some(answer) = read_answer(request.approval(), keyboard).await {
                request.respond(answer);
            }
        }
    };
    tokio::select! {
        () = answers => {}
        _ = tokio::signal::ctrl_c() => turn.cancel(),
    }
    std::future::pending().await
}

async fn read_answer(approval: &Approval, keyboard: &mut Keyboard) -> Option<Answer> {
    if let Some(Inquiry::Questions { questions }) = &approval.inquiry {
        let mut replies = Vec::new();
        for question in questions {
            replies.push((&question.id, keyboard.recv().await?));
        }
        return Some(Answer::replies(replies));
    }
    let line = keyboard.recv().await?;
    Some(match (line.trim(), serde_json::from_str(&line)) {
        ("y", _) => Answer::Allow,
        ("always", _) => Answer::AllowForConversation,
        (_, Ok(values)) => Answer::Form { values },
        (reason, Err(_)) => Answer::deny(reason),
    })
}

fn word_count() -> HostTool {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    HostTool::new("word_count", "Counts the words of a text", schema, |input| async move {
        let text = input["text"].as_str().ok_or("give the `text`")?;
        Ok(format!("{} words", text.split_whitespace().count()))
    })
}

fn replay(file: &Path, view: &View) -> Outcome {
    for line in transcript::read(File::open(file)?) {
        view.show(&line?.item)?;
    }
    Ok(())
}
