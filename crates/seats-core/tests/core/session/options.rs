//! What a template may ask for, and what the operator sees of the agent's work.

use seats_core::session::{PassRequest, SessionError};
use seats_core::transcript::{Item, Text};
use seats_core::{Access, Event, HostTool, Image, McpServerSpec, Task};
use serde_json::json;

use super::*;
use crate::support::{done, ran, turn};

#[tokio::test(start_paused = true)]
async fn a_template_cannot_widen_the_agent_or_spoil_its_handback() {
    let tool = HostTool::new("deploy", "", json!({}), |_| async { Ok(String::new()) });
    let cases = [
        (Task::default().with_access(Access::Workspace), "access"),
        (Task::default().with_access(Access::Full), "access"),
        (Task::default().with_tool(tool), "host tools"),
        (Task::default().with_mcp_server("a", McpServerSpec::command("a", [""; 0])), "MCP"),
        (Task::default().with_schema(json!({})), "schema"),
        (Task::default().planning_first(), "plan"),
        (Task::default().resuming("c").forking(), "fork"),
    ];
    for (template, option) in cases {
        let supervisor = Rig::new([says("")]).supervisor.template(template);
        let refused = supervisor.submit(PassRequest::explicit("")).await;
        assert!(matches!(refused, Err(SessionError::BadTemplate(why)) if why.contains(option)));
    }
}

#[tokio::test(start_paused = true)]
async fn every_turn_has_the_options_and_only_the_first_has_the_images() {
    use Capability::{Images, Instructions, Resume};

    let agent = Scripted::new(says(&block("done")));
    let agent = agent.with_capabilities([Resume, Images, Instructions, Capability::Access]);
    let rig = Rig::on(Journal::in_memory().unwrap(), agent);
    let task = Task::default().with_instructions("Be brief.").with_access(Access::ReadOnly);
    let supervisor = rig.supervisor.template(task.with_image(Image::new(*b"GIF89a").unwrap()));
    let pass = supervisor.submit(PassRequest::session("")).await.unwrap();
    pass.chat().say("why?").unwrap();
    pass.chat().end();
    pass.run().await.unwrap();

    let attempts = rig.agent.attempts();
    let images: Vec<_> = attempts.iter().map(|it| it.task.images().len()).collect();
    assert_eq!(images, [1, 0, 0]);
    assert!(attempts.iter().all(|it| it.task.instructions().and(it.task.access()).is_some()));
}

#[tokio::test(start_paused = true)]
async fn the_chat_has_each_call_and_nothing_that_a_subagent_says() {
    let aside = Item::Message(Text::new("an aside", Some("call".into())));
    let script = turn().events(ran("grep hunter2 log", 1)).event(Event::Item(Box::new(aside)));
    let rig = Rig::new([script.event(done())]);
    let supervisor = rig.supervisor.template(Task::default().with_secret("hunter2"));
    let pass = supervisor.submit(PassRequest::explicit("")).await.unwrap();
    let chat = pass.chat();
    pass.run().await.unwrap();

    let call = json!({
        "name": "shell", "command": "grep [redacted] log", "path": null,
        "status": "failed", "exit_code": 1,
    });
    let entries = json!([
        {"kind": "working"}, {"kind": "called", "call": call}, {"kind": "agent", "text": "done"},
    ]);
    assert_eq!(json!(chat.read(0).await.entries), entries);
}
