//! A task's options hold through recovery, or are refused before anything starts.

use seats_core::Capability::{
    Access as TakesAccess, Effort as TakesEffort, Fork, HostTools, Images, Instructions,
    LiteralPrompt, McpServers, Plan, Resume, Schema,
};
use seats_core::FailureKind::{Exited, ProviderUnavailable};
use seats_core::{
    Access, Approval, Capability, Decision, Effort, Event, HostTool, Image, ImageError, Inquiry,
    McpServerSpec, Run, Task,
};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};

use crate::support::*;

const ALL: [Capability; 11] = [
    LiteralPrompt,
    Instructions,
    TakesEffort,
    Schema,
    Images,
    McpServers,
    HostTools,
    TakesAccess,
    Plan,
    Fork,
    Resume,
];

fn tool(name: &str, schema: Value) -> HostTool {
    HostTool::new(name, "", schema, |_| async { Ok(String::new()) })
}

fn with_every_option() -> Task {
    Task::new("go")
        .with_literal_prompt()
        .with_instructions("Be brief.")
        .with_effort(Effort::Low)
        .with_schema(json!({}))
        .with_image(Image::new(*b"GIF89a").unwrap())
        .with_mcp_server("docs", McpServerSpec::http("http://127.0.0.1:1"))
        .with_tool(tool("add", json!({"type": "object"})))
        .with_access(Access::ReadOnly)
        .planning_first()
        .resuming("original")
        .forking()
}

fn able(script: Script) -> Scripted {
    Scripted::new(script).with_capabilities(ALL)
}

#[tokio::test(start_paused = true)]
async fn an_option_that_the_agent_or_its_fallback_lacks_starts_nothing() {
    for lacking in ALL {
        let (sound, others) =
            (able(Script::new().reply("1")), ALL.into_iter().filter(|c| *c != lacking));
        let limited = Scripted::new(Script::new().reply("1")).with_capabilities(others);
        let alone = Run::new(&limited, with_every_option()).supervise().await;
        assert_eq!(end(&alone).0, "unsupported", "{lacking:?}");

        // A fallback begins a conversation of its own.
        let expected =
            if matches!(lacking, Fork | Resume) { ("ok", 1) } else { ("unsupported", 0) };
        let spare = Run::new(&sound, with_every_option()).fallback(&limited).supervise().await;
        assert_eq!((end(&spare).0, sound.attempts().len()), expected, "{lacking:?}");
        assert!(limited.attempts().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn options_hold_through_retries_and_a_fallback_and_a_fork_is_made_once() {
    let outage = Event::Failed(failure(ProviderUnavailable));
    let forks = turn().events([conversation("branch"), delta("a"), outage.clone()]);
    let agent = able(failing(Exited)).then(forks).then(turn().event(outage));
    let spare = able(Script::new().reply("1"));
    let run = Run::new(&agent, with_every_option()).policy(policy().retries(2)).fallback(&spare);
    assert_eq!(end(&run.supervise().await).0, "ok");

    let attempts = [agent.attempts(), spare.attempts()].concat();
    let tasks = || attempts.iter().map(|attempt| &attempt.task);
    let once: Vec<_> =
        tasks().map(|t| (t.conversation_id(), t.forks(), t.images().len())).collect();
    let original = (Some("original"), true, 1);
    assert_eq!(once, [original, original, (Some("branch"), false, 0), (None, false, 1)]);
    for task in tasks() {
        assert!(task.has_literal_prompt() && task.plans_first() && task.schema().is_some());
        assert_eq!((task.instructions(), task.effort()), (Some("Be brief."), Some(&Effort::Low)));
        assert_eq!((task.mcp_servers().len(), task.tools().len()), (1, 1));
        assert_eq!(task.access(), Some(&Access::ReadOnly));
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_does_not_plan_again_once_the_plan_was_accepted() {
    let plan =
        Approval::new("p", command("plan")).with_inquiry(Inquiry::Plan { text: "Go".into() });
    let script = turn().events([conversation("c"), Event::ApprovalRequested(plan)]).await_control();
    for (decision, plans_again) in [(Decision::Allow, false), (Decision::Deny, true)] {
        let agent = able(script.clone());
        let run = Run::new(&agent, Task::new("go").planning_first()).policy(policy().retries(1));
        drop(run.approver(move |_| std::future::ready(decision)).supervise().await);
        assert_eq!(agent.attempts()[1].task.plans_first(), plans_again);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fork_that_was_never_made_does_not_name_the_original() {
    let record = Run::new(able(failing(Exited)), with_every_option()).supervise().await;
    assert_eq!((end(&record).0, record.conversation_id), ("exited", None));
}

#[tokio::test(start_paused = true)]
async fn a_mistaken_option_is_named() {
    let (go, object) = (|| Task::new("go"), || json!({"type": "object"}));
    let mut streams_a_command = McpServerSpec::command("docs", ["--stdio"]);
    streams_a_command.transport = Some("sse".into());
    for (task, cause) in [
        (go().forking(), "nothing to fork"),
        (go().with_schema(json!("string")), "must be a JSON object"),
        (go().with_tool(tool("a b", object())), "name the tool `a b`"),
        (go().with_tool(tool("add", json!({}))), "the schema of an object"),
        (go().with_mcp_server("a.b", McpServerSpec::http("u")), "name the MCP server `a.b`"),
        (go().with_mcp_server("s", McpServerSpec::default()), "a `command` or a `url`"),
        (go().with_mcp_server("s", streams_a_command), "the `type` `stdio`"),
    ] {
        let record = Run::new(able(turn()), task).supervise().await;
        assert_eq!((end(&record).0, record.attempts), ("setup", 0));
        assert!(detail(&record).contains(cause), "{record:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_to_a_schema_is_the_output_or_a_failure_that_is_not_retried() {
    let ask = async |reply| {
        let run =
            Run::new(able(Script::new().reply(reply)), Task::new("go").with_schema(json!({})));
        run.policy(policy().retries(1)).supervise().await
    };
    assert_eq!(ask(r#"{"n": 1}"#).await.output, Some(json!({"n": 1})));
    let prose = ask("One.").await;
    assert_eq!(
        (end(&prose).0, prose.attempts, prose.output, prose.reply),
        ("bad_output", 1, None, None)
    );
}

#[test]
fn words_and_images_are_checked_as_they_are_read() {
    assert_eq!(("xhigh".parse(), "read-only".parse()), (Ok(Effort::XHigh), Ok(Access::ReadOnly)));
    assert!("most".parse::<Effort>().unwrap_err().to_string().contains("`minimal`, `low`"));
    assert_eq!(Image::new(*b"RIFF\0\0\0\0WEBPVP8").unwrap().media_type(), "image/webp");
    assert!(matches!(Image::new(*b"<svg/>"), Err(ImageError::UnknownFormat)));
    #[cfg(unix)]
    assert!(matches!(Image::read("/dev/zero"), Err(ImageError::TooLarge)));
}
