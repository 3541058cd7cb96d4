//! Turns that go well.

use std::path::{Path, PathBuf};
use std::{env, fs};

use seats_core::{Event, RunEvent, Task, ToolKind};
use seats_testkit::Response;
use serde_json::json;

use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};

test_on!(all:
    a_reply,
    a_tool_call,
    a_resume,
    a_model_that_changes_on_resume,
    a_relative_folder_that_changes_on_resume,
    a_prompt_that_looks_like_a_flag,
    a_prompt_of_a_megabyte,
);
test_on!([claude]: a_result_waits_for_a_background_task);

fn tokens(ran: &Ran) -> Option<(u64, u64)> {
    ran.record.usage.input_tokens.zip(ran.record.usage.output_tokens)
}

/// A model other than the CLI's default.
fn other_model(cli: Cli) -> &'static str {
    if cli == Cli::Claude { "claude-sonnet-4-5" } else { "gpt-5.4" }
}

/// At that model's list price of $3 and $15 a million tokens.
#[track_caller]
fn assert_cost(cli: Cli, ran: &Ran, microdollars: f64) {
    let cost = ran.record.usage.cost_usd.map(|cost| (cost * 1e6).round());
    assert_eq!(cost, (cli == Cli::Claude).then_some(microdollars));
}

async fn a_reply(cli: Cli) {
    let reply = Response::new().reasoning("Hm.").text("Hello 🦀").usage(1000, 200);
    let mut rig = Rig::new(cli, [reply]).await;
    rig.options.model = Some(other_model(cli));
    let ran = rig.run().await;

    ran.assert_reply("Hello 🦀");
    assert_eq!(rig.last_request().user_texts(), [PROMPT]);
    assert_eq!(tokens(&ran), Some((1000, 200)));
    assert_eq!(ran.record.usage.turns, (cli != Cli::CodexExec).then_some(1));
    assert_cost(cli, &ran, 6000.0);
    let streamed = ran.events.iter().any(|event| matches!(event, Event::Delta { .. }));
    assert_eq!(streamed, cli != Cli::CodexExec);
}

async fn a_tool_call(cli: Cli) {
    let rig = Rig::calling(cli, Response::new().shell("echo answer $((6 * 7))")).await;
    let ran = rig.run().await;

    ran.assert_reply(DONE);
    let is_edge =
        |event: &&Event| matches!(event, Event::ToolStarted(_) | Event::ToolFinished { .. });
    let edges: Vec<_> = ran.events.iter().filter(is_edge).collect();
    let [Event::ToolStarted(call), Event::ToolFinished { id, output }] = edges[..] else {
        panic!("{ran:#?}");
    };
    assert_eq!((call.kind, &call.id), (ToolKind::Command, id));
    assert!(call.input.contains("6 * 7") && output.contains("answer 42"), "{edges:#?}");
    // Two responses, whose cached input counts too.
    assert_eq!(tokens(&ran), Some((200, 20)));
    assert_eq!(ran.record.usage.turns, (cli != Cli::CodexExec).then_some(2));
}

async fn a_resume(cli: Cli) {
    let replies = [Response::reply("Noted.").usage(5000, 500), Response::reply(DONE).usage(70, 7)];
    let mut rig = Rig::new(cli, replies).await;
    rig.options.model = Some(other_model(cli));
    let first = rig.run().await;
    let second = rig.run_task(rig.task("And now?").resuming(first.conversation())).await;

    second.assert_reply(DONE);
    assert_eq!(second.conversation(), first.conversation());
    assert_eq!(rig.last_request().user_texts(), [PROMPT, "And now?"]);
    assert!(rig.last_request().mentions("Noted."));
    assert_eq!(tokens(&second), (cli != Cli::CodexExec).then_some((70, 7)));
    assert_cost(cli, &second, 315.0);
}

async fn a_model_that_changes_on_resume(cli: Cli) {
    let mut rig = Rig::scripted(cli, |request| Response::reply(request.model())).await;
    let first = rig.run().await;
    assert!(first.record.reply.as_ref().is_some_and(|model| model != other_model(cli)));

    rig.options.model = Some(other_model(cli));
    let second = rig.run_task(rig.task(PROMPT).resuming(first.conversation())).await;
    second.assert_reply(other_model(cli));
}

async fn a_relative_folder_that_changes_on_resume(cli: Cli) {
    let rig = Rig::calling(cli, Response::new().shell("touch was-here")).await;
    let task_in = |name| {
        fs::create_dir(rig.path(name)).unwrap();
        Task::new(PROMPT).in_folder(relative(&rig.path(name)))
    };

    let first = rig.run_task(task_in("one")).await;
    first.assert_reply(DONE);
    assert!(rig.path("one/was-here").exists(), "{first:#?}");

    let second = rig.run_task(task_in("two").resuming(first.conversation())).await;
    second.assert_reply(DONE);
    assert!(rig.path("two/was-here").exists(), "{second:#?}");
}

fn relative(absolute: &Path) -> PathBuf {
    let to_root: PathBuf = env::current_dir().unwrap().iter().skip(1).map(|_| "..").collect();
    to_root.join(absolute.strip_prefix("/").unwrap())
}

async fn a_prompt_that_looks_like_a_flag(cli: Cli) {
    arrives_whole(cli, "--help \"$(exit 1)\"\nsecond line").await;
}

async fn a_prompt_of_a_megabyte(cli: Cli) {
    arrives_whole(cli, &"ten bytes.".repeat(100_000)).await;
}

async fn arrives_whole(cli: Cli, prompt: &str) {
    let rig = Rig::new(cli, [Response::reply(DONE)]).await;
    rig.run_task(rig.task(prompt)).await.assert_reply(DONE);
    assert!(rig.last_request().prompt() == prompt, "the prompt changed on its way");
}

async fn a_result_waits_for_a_background_task(cli: Cli) {
    let task = json!({"command": "until [ -e go ]; do sleep 0.1; done", "run_in_background": true});
    let responses =
        [Response::new().tool("Bash", task), Response::reply("Started."), Response::reply(DONE)];
    let rig = Rig::new(cli, responses).await;
    let run = rig.prepare(rig.task(PROMPT));
    let mut feed = run.handle().events();
    let release = async {
        while let Some(event) = feed.recv().await {
            if matches!(event, RunEvent::Worker(Event::Interim { .. })) {
                fs::write(rig.path("go"), "").unwrap();
            }
        }
    };
    let (ran, ()) = tokio::join!(Ran::of(run), release);

    ran.assert_reply(DONE);
    assert!(ran.events.contains(&Event::Interim { reply: "Started.".into() }), "{ran:#?}");
    assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
    assert_eq!(tokens(&ran), Some((300, 30)));
}
